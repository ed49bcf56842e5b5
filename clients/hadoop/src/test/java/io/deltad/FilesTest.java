package io.deltad;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import io.delta.storage.CloseableIterator;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.nio.file.FileAlreadyExistsException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.junit.Test;

/** Everything but commits. No URL is set, so a request to deltad would fail the test. */
public class FilesTest extends Fixture {
  /** The local disk under the name of a bucket. */
  public static class Bucket extends RawLocalFileSystem {
    @Override
    public URI getUri() {
      return URI.create("s3a://bucket");
    }
  }

  private List<String> read(Path path) throws IOException {
    List<String> lines = new ArrayList<>();
    try (CloseableIterator<String> reader = store.read(path, conf)) {
      reader.forEachRemaining(lines::add);
    }
    return lines;
  }

  private void checkOverwriteContract(Path path) throws IOException {
    write(path, false, "é", "b");
    assertThrows(FileAlreadyExistsException.class, () -> write(path, false, "c"));
    assertEquals(Arrays.asList("é", "b"), read(path));
    write(path, true, "d");
    assertEquals(Arrays.asList("d"), read(path));
  }

  @Test
  public void otherFilesGoToTheFileSystem() throws IOException {
    checkOverwriteContract(inLog("_last_checkpoint"));
    checkOverwriteContract(inLog("00000000000000000001.crc"));
    checkOverwriteContract(inLog("00000000000000000001.checkpoint.80a083e8.json"));
    checkOverwriteContract(inLog("00000000000000000001.00000000000000000004.compacted.json"));
    checkOverwriteContract(inLog("_staged_commits/" + COMMIT));
    assertEquals("no draft or checksum is left", 5, log.list().length);
  }

  @Test
  public void aBucketIsWrittenInPlaceExceptForCommits() throws IOException {
    conf.set("fs.s3a.impl", Bucket.class.getName());
    Path inBucket = new Path("s3a://bucket" + log);
    checkOverwriteContract(new Path(inBucket, "_last_checkpoint"));
    assertFails(() -> write(new Path(inBucket, COMMIT), true, "{}"), Settings.URL);
    assertFalse(store.isPartialWriteVisible(inBucket, conf));
    assertTrue(store.isPartialWriteVisible(inLog(COMMIT), conf));
  }

  @Test
  public void aFailedOverwriteKeepsTheOldFile() throws IOException {
    write(inLog("file"), false, "old");
    Iterator<String> failing = Stream.of("new", null).map(String::trim).iterator();
    assertThrows(NullPointerException.class, () -> store.write(inLog("file"), failing, true, conf));
    assertEquals(Arrays.asList("old"), read(inLog("file")));
    assertArrayEquals(new String[] {"file"}, log.list());
  }

  @Test
  public void aStaleChecksumIsIgnoredAndThenRemoved() throws IOException {
    Path path = inLog("_last_checkpoint");
    try (OutputStream out = path.getFileSystem(conf).create(path)) {
      out.write('1');
    }
    assertEquals(2, log.list().length);
    putText(new File(log, path.getName()), "2");
    assertEquals(Arrays.asList("2"), read(path));
    write(path, true, "3");
    assertArrayEquals(new String[] {path.getName()}, log.list());
  }

  @Test
  public void listsInOrderFromAName() throws IOException {
    for (String name : new String[] {"3", "1", "4", "2"}) {
      write(inLog(name), false, name);
    }
    List<String> names = new ArrayList<>();
    store.listFrom(inLog("2"), conf).forEachRemaining(file -> names.add(file.getPath().getName()));
    assertEquals(Arrays.asList("2", "3", "4"), names);
  }

  @Test
  public void whatIsMissingIsFileNotFound() {
    assertThrows(FileNotFoundException.class, () -> store.listFrom(inLog("no/1"), conf));
    assertThrows(FileNotFoundException.class, () -> read(inLog(COMMIT)));
  }
}
