package io.deltad;

import io.delta.storage.S3SingleDriverLogStore;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.FileAlreadyExistsException;
import java.util.Iterator;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * The log's files in S3. It reads and lists as Delta's own store does. Writing is its own, because
 * Delta's needs Guava, which Kernel does not bring along.
 */
final class BucketFiles extends S3SingleDriverLogStore {
  private static final int LOCK_COUNT = 64;

  /** S3A looks for a file and then writes it; these at least give one winner within a JVM. */
  private static final Object[] LOCKS = Stream.generate(Object::new).limit(LOCK_COUNT).toArray();

  BucketFiles(Configuration conf) {
    super(conf);
  }

  @Override
  public void write(Path path, Iterator<String> lines, Boolean overwrite, Configuration conf)
      throws IOException {
    // Closing a stream publishes it, so none is opened until the last line is in hand.
    byte[] body = DeltadLogStore.encode(lines);
    FileSystem fs = path.getFileSystem(conf);
    synchronized (LOCKS[Math.floorMod(path.hashCode(), LOCK_COUNT)]) {
      // S3A skips its own check when it is tuned for speed.
      if (!overwrite && fs.exists(path)) {
        throw new FileAlreadyExistsException(DeltadLogStore.location(path));
      }
      try (OutputStream out = fs.create(path, overwrite)) {
        out.write(body);
      } catch (org.apache.hadoop.fs.FileAlreadyExistsException e) {
        throw new FileAlreadyExistsException(DeltadLogStore.location(path));
      }
    }
  }
}
