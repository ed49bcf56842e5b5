package io.deltad;

import io.delta.storage.CloseableIterator;
import io.delta.storage.HadoopFileSystemLogStore;
import io.delta.storage.LineCloseableIterator;
import java.io.BufferedWriter;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.Iterator;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/**
 * The log's files on a local disk, without Hadoop's {@code .NAME.crc} checksum files. Writers that
 * are not Hadoop do not keep those up to date, and a stale one makes a good file unreadable.
 */
final class LocalFiles extends HadoopFileSystemLogStore {
  LocalFiles(Configuration conf) {
    super(conf);
  }

  @Override
  public CloseableIterator<String> read(Path path, Configuration conf) throws IOException {
    Path file = resolvePathOnPhysicalStorage(path, conf);
    FileInputStream in = new FileInputStream(onDisk(file).toFile());
    return new LineCloseableIterator(new InputStreamReader(in, StandardCharsets.UTF_8));
  }

  /** Writes the file at a qualified path, whole or not at all, with one winner among processes. */
  @Override
  public void write(Path path, Iterator<String> lines, Boolean overwrite, Configuration conf)
      throws IOException {
    java.nio.file.Path draft = onDisk(createTempPath(path));
    Files.createDirectories(draft.getParent());
    try {
      writeDurably(draft, lines);
      if (overwrite) {
        Files.deleteIfExists(checksumOf(path));
        Files.move(draft, onDisk(path), StandardCopyOption.ATOMIC_MOVE);
      } else {
        dropOrphanChecksum(path);
        // Unlike a rename, a link fails if the name is taken.
        Files.createLink(onDisk(path), draft);
      }
    } finally {
      Files.deleteIfExists(draft);
    }
  }

  @Override
  public Boolean isPartialWriteVisible(Path path, Configuration conf) {
    return true;
  }

  /** Removes the checksum that an earlier file at this qualified path left behind. */
  static void dropOrphanChecksum(Path path) throws IOException {
    if (Files.notExists(onDisk(path))) {
      Files.deleteIfExists(checksumOf(path));
    }
  }

  private static void writeDurably(java.nio.file.Path file, Iterator<String> lines)
      throws IOException {
    try (FileOutputStream out = new FileOutputStream(file.toFile())) {
      Writer writer = new BufferedWriter(new OutputStreamWriter(out, StandardCharsets.UTF_8));
      while (lines.hasNext()) {
        writer.append(lines.next()).append('\n');
      }
      writer.flush();
      out.getFD().sync();
    }
  }

  private static java.nio.file.Path checksumOf(Path path) {
    return onDisk(path).resolveSibling("." + path.getName() + ".crc");
  }

  private static java.nio.file.Path onDisk(Path path) {
    return Paths.get(path.toUri().getPath());
  }
}
