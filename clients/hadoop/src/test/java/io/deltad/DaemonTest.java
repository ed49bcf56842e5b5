package io.deltad;

import static io.delta.kernel.internal.util.Utils.singletonCloseableIterator;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import io.delta.kernel.DataWriteContext;
import io.delta.kernel.Operation;
import io.delta.kernel.Table;
import io.delta.kernel.Transaction;
import io.delta.kernel.data.Row;
import io.delta.kernel.defaults.engine.DefaultEngine;
import io.delta.kernel.engine.Engine;
import io.delta.kernel.types.LongType;
import io.delta.kernel.types.StructType;
import io.delta.kernel.utils.CloseableIterable;
import io.delta.kernel.utils.CloseableIterator;
import io.delta.kernel.utils.DataFileStatus;
import java.io.File;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.fs.Path;
import org.junit.After;
import org.junit.Before;
import org.junit.Test;

/** Delta Kernel commits through the jar to a real deltad. */
public class DaemonTest extends Fixture {
  private static final int WRITERS = 4;
  private static final int APPENDS = 24;
  private static final String EMPTY_COMMIT = "{\"commitInfo\":{\"operation\":\"WRITE\"}}";

  private final ExecutorService writers = Executors.newFixedThreadPool(WRITERS);
  private Daemon daemon;
  private Engine engine;
  private Table table;

  @Before
  public void createTable() throws Exception {
    daemon = new Daemon(folder.getRoot(), new File(folder.getRoot(), "lake"));
    daemon.start();
    conf.set(Settings.URL, daemon.url);
    conf.set("io.delta.kernel.logStore.file.impl", DeltadLogStore.class.getName());
    engine = DefaultEngine.create(conf);
    table = Table.forPath(engine, "file://" + log.getParent());
    table
        .createTransactionBuilder(engine, "test", Operation.CREATE_TABLE)
        .withSchema(engine, new StructType().add("id", LongType.LONG))
        .build(engine)
        .commit(engine, CloseableIterable.emptyIterable());
  }

  @After
  public void stop() throws InterruptedException {
    writers.shutdownNow();
    if (daemon != null) {
      daemon.kill();
    }
  }

  private Transaction begin() {
    return table.createTransactionBuilder(engine, "test", Operation.WRITE).build(engine);
  }

  /** Adds a file of one byte, which is never opened, and returns the version. */
  private long append(Transaction transaction) {
    Row state = transaction.getTransactionState(engine);
    DataWriteContext context = Transaction.getWriteContext(engine, state, Collections.emptyMap());
    String path = context.getTargetDirectory() + "/" + UUID.randomUUID() + ".parquet";
    DataFileStatus file = new DataFileStatus(path, 1, 0, Optional.empty());
    CloseableIterator<Row> actions =
        Transaction.generateAppendActions(engine, state, singletonCloseableIterator(file), context);
    return transaction.commit(engine, CloseableIterable.inMemoryIterable(actions)).getVersion();
  }

  private List<Future<Long>> startAppends(CountDownLatch done) {
    List<Future<Long>> appends = new ArrayList<>();
    for (int i = 0; i < APPENDS; i++) {
      appends.add(
          writers.submit(
              () -> {
                try {
                  return append(begin());
                } finally {
                  done.countDown();
                }
              }));
    }
    return appends;
  }

  private void assertEachLandedOnce(List<Future<Long>> appends) throws Exception {
    Set<Long> versions = new TreeSet<>();
    for (Future<Long> append : appends) {
      versions.add(append.get());
    }
    assertEquals(APPENDS, versions.size());
    assertEquals(APPENDS, table.getLatestSnapshot(engine).getVersion());
    JsonNode snapshot = daemon.get("/v1/tables/table/snapshot");
    assertEquals(APPENDS, snapshot.get("version").asLong());
    assertEquals(APPENDS, snapshot.get("num_files").asLong());
    assertEquals(0, daemon.count("bypassed"));
  }

  @Test
  public void deltadPublishesEveryVersionOfConcurrentWriters() throws Exception {
    assertEachLandedOnce(startAppends(new CountDownLatch(0)));
    assertEquals(1 + APPENDS, daemon.count("versions"));
  }

  @Test
  public void writersRideOutACrash() throws Exception {
    CountDownLatch someDone = new CountDownLatch(WRITERS);
    List<Future<Long>> appends = startAppends(someDone);
    someDone.await();
    daemon.kill();
    daemon.start();
    assertEachLandedOnce(appends);
    assertTrue(daemon.count("versions") > 0);
  }

  @Test
  public void theLoserTakesTheNextVersionAfterACheckpoint() throws Exception {
    Transaction loser = begin();
    assertEquals(1, append(begin()));
    table.checkpoint(engine, 1);
    assertEquals(2, append(loser));
    assertEquals(1, daemon.count("conflicts"));
    assertEquals(3, daemon.count("versions"));
    assertTrue(textOf(new File(log, "_last_checkpoint")).contains("\"version\":1"));
  }

  @Test
  public void oddCharactersNameTheSameFolderOnBothSides() throws IOException {
    String first = "00000000000000000000.json";
    File copy = new File(folder.getRoot(), "lake/a b+%20&#?=/_delta_log/" + first);
    String text = textOf(new File(log, first));
    write(new Path(copy.getPath()), false, text.split("\n"));
    assertEquals(text, textOf(copy));
  }

  @Test
  public void overwriteReplacesNoCommit() throws IOException {
    write(inLog(COMMIT), true, EMPTY_COMMIT);
    write(inLog(COMMIT), true, EMPTY_COMMIT);
    String other = EMPTY_COMMIT.replace("WRITE", "MERGE");
    assertThrows(FileAlreadyExistsException.class, () -> write(inLog(COMMIT), true, other));
    assertEquals(EMPTY_COMMIT + "\n", textOf(new File(log, COMMIT)));
    assertEquals(2, daemon.count("versions"));
  }

  @Test
  public void refusalsSayWhy() {
    conf.set(Settings.TIMEOUT, "10s");
    Path ahead = inLog("00000000000000000009.json");
    assertFails(() -> write(ahead, false, EMPTY_COMMIT), "VERSION_GAP");
    conf.set(Settings.TOKEN, TOKEN + "-wrong");
    assertFails(this::commit, "was not committed", "UNAUTHENTICATED");
    // More than the sockets buffer, so the refusal is decided while the commit is being sent.
    String[] large = Collections.nCopies(500_000, EMPTY_COMMIT).toArray(new String[0]);
    assertFails(() -> write(inLog(COMMIT), false, large), "was not committed", "UNAUTHENTICATED");
  }

  @Test
  public void withoutTheDaemonNothingIsCommitted() throws InterruptedException {
    daemon.kill();
    conf.set(Settings.TIMEOUT, "500ms");
    // The JVM may try a connection that it had kept, and then the outcome counts as unknown.
    assertFails(this::commit, Settings.TIMEOUT);
    assertFails(this::commit, "was not committed", "ConnectException");
    assertEquals(0, table.getLatestSnapshot(engine).getVersion());
  }
}
