package io.deltad;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.junit.Before;
import org.junit.Rule;
import org.junit.function.ThrowingRunnable;
import org.junit.rules.TemporaryFolder;
import org.junit.rules.Timeout;

/** A log store, its settings and an empty log folder. */
public abstract class Fixture {
  static final String TOKEN = "0123-a-secret-token-4567";
  static final String COMMIT = "00000000000000000001.json";

  @Rule public final TemporaryFolder folder = new TemporaryFolder();
  @Rule public final Timeout timeout = Timeout.seconds(120);

  final Configuration conf = new Configuration();
  final DeltadLogStore store = new DeltadLogStore(conf);
  File log;

  @Before
  public void makeLog() throws IOException {
    log = folder.newFolder("lake", "table", "_delta_log");
    conf.set(Settings.TOKEN, TOKEN);
  }

  Path inLog(String name) {
    return new Path(log + "/" + name);
  }

  void write(Path path, boolean overwrite, String... lines) throws IOException {
    store.write(path, Arrays.asList(lines).iterator(), overwrite, conf);
  }

  void commit() throws IOException {
    write(inLog(COMMIT), false, "{}");
  }

  /** Writes as a program that knows nothing of Hadoop does. */
  static void putText(File file, String text) throws IOException {
    Files.write(file.toPath(), text.getBytes(UTF_8));
  }

  static String textOf(File file) throws IOException {
    return new String(Files.readAllBytes(file.toPath()), UTF_8);
  }

  /** Expects a plain IOException, so not a conflict, with these words and without the token. */
  static void assertFails(ThrowingRunnable action, String... words) {
    IOException failure = assertThrows(IOException.class, action);
    assertEquals(IOException.class, failure.getClass());
    for (String word : words) {
      assertTrue(failure.getMessage(), failure.getMessage().contains(word));
    }
    StringWriter trace = new StringWriter();
    failure.printStackTrace(new PrintWriter(trace));
    assertFalse(trace.toString(), trace.toString().contains(TOKEN));
  }
}
