package io.deltad;

import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.URLConnection;

/** A real deltad from the folder that DELTAD_BUILD names, over a storage on the local disk. */
final class Daemon {
  private static final long POLL_MS = 20;

  final String url;
  private final ProcessBuilder command;
  private final File output;
  private Process process;

  Daemon(File home, File storage) throws IOException {
    String build = System.getenv("DELTAD_BUILD");
    assertNotNull("set DELTAD_BUILD to the folder that holds the deltad binary", build);
    String address = "127.0.0.1:" + freePort();
    url = "http://" + address;
    File config = new File(home, "deltad.conf");
    Fixture.putText(
        config,
        String.join(
            "\n",
            "[server]",
            "listen = " + address,
            "s3_listen = 127.0.0.1:0",
            "data_dir = " + new File(home, "state"),
            "[storage lake]",
            "url = file://" + storage,
            "[principal etl]",
            "secret = " + Fixture.TOKEN,
            "grants = write:*\n"));
    output = new File(home, "deltad.log");
    command = new ProcessBuilder(build + "/deltad", "--config", config.getPath());
    command.redirectErrorStream(true).redirectOutput(output);
    command.environment().put("AWS_EC2_METADATA_DISABLED", "true");
  }

  /** Returns once the daemon may write. */
  void start() throws IOException, InterruptedException {
    process = command.start();
    while (true) {
      try {
        get("/readyz");
        return;
      } catch (IOException notYet) {
        assertTrue(Fixture.textOf(output), process.isAlive());
        Thread.sleep(POLL_MS);
      }
    }
  }

  void kill() throws InterruptedException {
    if (process != null) {
      process.destroyForcibly().waitFor();
    }
  }

  /** One of the counts of commits in /v1/status. */
  long count(String name) throws IOException {
    return get("/v1/status").get("commits").get(name).asLong();
  }

  JsonNode get(String route) throws IOException {
    URLConnection connection = URI.create(url + route).toURL().openConnection();
    connection.setRequestProperty("Authorization", "Bearer " + Fixture.TOKEN);
    try (InputStream in = connection.getInputStream()) {
      return new ObjectMapper().readTree(in);
    }
  }

  private static int freePort() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
      return socket.getLocalPort();
    }
  }
}
