package io.deltad;

import static io.deltad.ScriptedServer.COMMITTED;
import static io.deltad.ScriptedServer.HANG_UP;
import static io.deltad.ScriptedServer.SILENCE;
import static io.deltad.ScriptedServer.error;
import static io.deltad.ScriptedServer.reply;
import static io.deltad.ScriptedServer.withHeader;
import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.sun.net.httpserver.HttpHandler;
import java.io.File;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.FileAlreadyExistsException;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.fs.Path;
import org.junit.After;
import org.junit.Before;
import org.junit.Test;

/** What is sent for a commit, and what each answer becomes. */
public class CommitTest extends Fixture {
  private static final HttpHandler CONFLICT = error(409, "VERSION_EXISTS", "taken");
  private static final HttpHandler BUSY = error(503, "STORE_UNAVAILABLE", "the store is away");
  private static final String UNKNOWN = "is unknown";
  private static final String REFUSED = "was not committed";

  private ScriptedServer server;

  @Before
  public void startServer() throws IOException {
    server = new ScriptedServer();
    conf.set(Settings.URL, server.url() + "/");
  }

  @After
  public void stopServer() {
    server.close();
  }

  private String key(int request) {
    return server.requests.get(request).headers.getFirst("Idempotency-Key");
  }

  @Test
  public void sendsTheLinesToDeltadAndNothingToTheStore() throws IOException {
    write(inLog(COMMIT), false, "{\"a\":\"é\"}", "{}");
    assertEquals(1, server.requests.size());
    assertEquals("{\"a\":\"é\"}\n{}\n", server.requests.get(0).body);
    assertEquals("Bearer " + TOKEN, server.requests.get(0).headers.getFirst("Authorization"));
    assertArrayEquals(new String[0], log.list());
  }

  @Test
  public void encodesTheLocationOnce() throws IOException {
    write(new Path(log + "/a b+%20&#?/_delta_log/" + COMMIT), false, "{}");
    String line = server.requests.get(0).line;
    assertTrue(line, line.startsWith("PUT /v1/log?path=file%3A%2F%2F%2F"));
    assertTrue(line, line.endsWith("%2Fa%20b%2B%2520%26%23%3F%2F_delta_log%2F" + COMMIT));
  }

  @Test
  public void leavesCredentialsOutOfTheLocation() {
    assertEquals("s3a://a_b/é %", DeltadLogStore.location(new Path("s3a://id:key@a_b/é %")));
  }

  @Test
  public void retriesWithOneKeyAndGivesTheNextCommitAnother() throws IOException {
    HttpHandler cutShort =
        exchange -> {
          exchange.sendResponseHeaders(409, 100);
          exchange.getResponseBody().write('{');
          exchange.getResponseBody().flush();
          throw new IOException("makes the server drop the connection");
        };
    server.script(BUSY, HANG_UP, HANG_UP, cutShort, reply(502, "<html>"), COMMITTED);
    commit();
    assertEquals(6, server.requests.size());
    for (int i = 0; i < 6; i++) {
      assertEquals(key(0), key(i));
      assertEquals("{}\n", server.requests.get(i).body);
    }
    commit();
    assertNotEquals(key(0), key(6));
  }

  @Test
  public void waitsAsRetryAfterSays() throws IOException {
    server.script(withHeader("Retry-After", "1", BUSY), COMMITTED);
    long startNs = System.nanoTime();
    commit();
    assertTrue(System.nanoTime() - startNs >= TimeUnit.SECONDS.toNanos(1));
  }

  @Test
  public void onlyVersionExistsIsAConflict() {
    server.script(BUSY, CONFLICT);
    assertThrows(FileAlreadyExistsException.class, this::commit);
    server.script(error(409, "LOCATION_OVERLAP", "not \\\"code\\\":\\\"VERSION_EXISTS\\\""));
    assertFails(this::commit, REFUSED, "LOCATION_OVERLAP");
    server.script(reply(409, "VERSION_EXISTS"));
    assertFails(this::commit, "HTTP 409");
  }

  @Test
  public void aRefusalCarriesItsMessageAndIsNotRetried() {
    for (int status : new int[] {400, 403, 413, 422}) {
      server.script(error(status, "NO", "\\\"caf\\u00e9\\\"\\nfor " + TOKEN));
      assertFails(this::commit, REFUSED, status + " NO: \"café\" for [token]");
      assertEquals(1, server.requests.size());
    }
  }

  @Test
  public void aRefusalDoesNotSettleAnEarlierAttempt() {
    for (HttpHandler earlier : new HttpHandler[] {BUSY, HANG_UP}) {
      server.script(earlier, error(403, "PERMISSION_DENIED", "no"));
      assertFails(this::commit, UNKNOWN, "PERMISSION_DENIED");
    }
  }

  @Test
  public void anotherServersSuccessIsNotACommit() {
    for (int status : new int[] {200, 201, 500}) {
      server.script(reply(status, "<html>"));
      assertFails(this::commit, UNKNOWN, Settings.URL);
    }
  }

  @Test
  public void runningOutOfTimeIsAnUnknownOutcome() {
    conf.set(Settings.TIMEOUT, "700ms");
    for (HttpHandler step : new HttpHandler[] {BUSY, HANG_UP, SILENCE}) {
      server.script(step);
      assertFails(this::commit, UNKNOWN, Settings.TIMEOUT);
    }
  }

  @Test
  public void followsNoRedirect() throws IOException {
    try (ScriptedServer other = new ScriptedServer()) {
      server.script(withHeader("Location", other.url() + "/v1/log", reply(307, "moved")));
      assertFails(this::commit, "redirect");
      assertEquals(0, other.requests.size());
    }
  }

  @Test
  public void anInterruptEndsARequestOrAPause() {
    Thread committer = Thread.currentThread();
    for (HttpHandler step : new HttpHandler[] {withHeader("Retry-After", "200", BUSY), SILENCE}) {
      server.script(
          exchange -> {
            step.handle(exchange);
            committer.interrupt();
          });
      IOException failure = assertThrows(InterruptedIOException.class, this::commit);
      assertTrue(Thread.interrupted());
      assertTrue(failure.getMessage(), failure.getMessage().contains(UNKNOWN));
      assertEquals(1, server.requests.size());
    }
  }

  @Test
  public void overwriteGoesThroughDeltadAndReplacesNothing() throws IOException {
    write(inLog(COMMIT), true, "{}");
    assertEquals(1, server.requests.size());
    assertArrayEquals(new String[0], log.list());

    server.script(CONFLICT);
    putText(new File(log, COMMIT), "a\nb\n");
    write(inLog(COMMIT), true, "a", "b");
    for (String other : new String[] {"a", "a\nc", "a\nb\nc"}) {
      assertThrows(FileAlreadyExistsException.class, () -> write(inLog(COMMIT), true, other));
    }
    assertThrows(FileAlreadyExistsException.class, () -> write(inLog(COMMIT), false, "a", "b"));
    assertEquals("a\nb\n", textOf(new File(log, COMMIT)));
  }

  @Test
  public void removesTheChecksumOfAnEarlierTablesCommit() throws IOException {
    putText(new File(log, "." + COMMIT + ".crc"), "stale");
    commit();
    assertArrayEquals(new String[0], log.list());
  }
}
