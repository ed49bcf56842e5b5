package io.deltad;

import io.delta.storage.CloseableIterator;
import io.delta.storage.HDFSLogStore;
import io.delta.storage.LogStore;
import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.FileAlreadyExistsException;
import java.util.Iterator;
import java.util.Locale;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;

/**
 * Sends Delta's commit files to deltad, and leaves all else to the table's file system.
 *
 * <p>deltad publishes a version before it answers either the winner or a loser, so reading and
 * listing need no word from it.
 */
public final class DeltadLogStore extends LogStore {
  private static final Pattern COMMIT_NAME = Pattern.compile("[0-9]{20}\\.json");

  private final LogStore s3;
  private final LogStore hdfs;
  private final LocalFiles local;

  /** Contacts nothing and needs no setting, so that a job that only reads works without deltad. */
  public DeltadLogStore(Configuration conf) {
    super(conf);
    s3 = new BucketFiles(conf);
    hdfs = new HDFSLogStore(conf);
    local = new LocalFiles(conf);
  }

  /**
   * Writes a file. A commit is never replaced: with {@code overwrite}, one that is already there
   * is accepted only if it has the same bytes.
   *
   * @throws FileAlreadyExistsException if the file is another writer's
   * @throws IOException for a refusal, or for an unknown outcome, which its message then says
   */
  @Override
  public void write(Path path, Iterator<String> actions, Boolean overwrite, Configuration conf)
      throws IOException {
    Path file = resolvePathOnPhysicalStorage(path, conf);
    LogStore files = filesAt(file, conf);
    if (!isCommit(file)) {
      files.write(file, actions, overwrite, conf);
      return;
    }

    Settings settings = Settings.from(System.getenv(), conf, initHadoopConf());
    byte[] body = encode(actions);
    if (files == local) {
      LocalFiles.dropOrphanChecksum(file);
    }
    try {
      new Commit(settings, location(file), body).publish();
    } catch (FileAlreadyExistsException conflict) {
      if (!overwrite || !holds(file, body, conf)) {
        throw conflict;
      }
    }
  }

  @Override
  public CloseableIterator<String> read(Path path, Configuration conf) throws IOException {
    return filesAt(path, conf).read(path, conf);
  }

  @Override
  public Iterator<FileStatus> listFrom(Path path, Configuration conf) throws IOException {
    return filesAt(path, conf).listFrom(path, conf);
  }

  @Override
  public Path resolvePathOnPhysicalStorage(Path path, Configuration conf) throws IOException {
    return path.getFileSystem(conf).makeQualified(path);
  }

  /** Delta asks this about the checkpoints that it writes itself, so the file system answers. */
  @Override
  public Boolean isPartialWriteVisible(Path path, Configuration conf) throws IOException {
    return filesAt(path, conf).isPartialWriteVisible(path, conf);
  }

  private LogStore filesAt(Path path, Configuration conf) throws IOException {
    switch (resolvePathOnPhysicalStorage(path, conf).toUri().getScheme().toLowerCase(Locale.ROOT)) {
      case "s3":
      case "s3a":
      case "s3n":
        return s3;
      case "file":
        return local;
      default:
        return hdfs;
    }
  }

  private static boolean isCommit(Path file) {
    return COMMIT_NAME.matcher(file.getName()).matches()
        && file.getParent().getName().equals("_delta_log");
  }

  /** A qualified path as deltad spells it: not percent-encoded, and without credentials. */
  static String location(Path file) {
    URI uri = file.toUri();
    String authority = uri.getAuthority() == null ? "" : uri.getAuthority();
    String bucket = authority.substring(authority.lastIndexOf('@') + 1);
    return uri.getScheme() + "://" + bucket + uri.getPath();
  }

  static byte[] encode(Iterator<String> actions) throws IOException {
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    while (actions.hasNext()) {
      body.write(actions.next().getBytes(StandardCharsets.UTF_8));
      body.write('\n');
    }
    return body.toByteArray();
  }

  private static boolean holds(Path file, byte[] body, Configuration conf) throws IOException {
    try (InputStream stored = new BufferedInputStream(file.getFileSystem(conf).open(file))) {
      for (byte expected : body) {
        if (stored.read() != (expected & 0xff)) {
          return false;
        }
      }
      return stored.read() < 0;
    }
  }
}
