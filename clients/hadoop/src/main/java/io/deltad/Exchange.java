package io.deltad;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.net.URLEncoder;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import javax.net.ssl.HttpsURLConnection;

/**
 * One {@code PUT /v1/log}. It runs on a thread of its own, because HttpURLConnection ignores
 * interrupts and has no time limit for sending.
 */
final class Exchange {
  private static final int CONNECT_MS_MAX = 10_000;

  /** deltad answers within 25 s of having the request. */
  private static final int SILENCE_MS_MAX = 60_000;

  private static final int REPLY_BYTES_MAX = 64 * 1024;

  private static final ExecutorService THREADS =
      Executors.newCachedThreadPool(
          task -> {
            Thread thread = new Thread(task, "deltad-commit");
            thread.setDaemon(true);
            return thread;
          });

  private final HttpURLConnection connection;
  private boolean sending;
  private boolean abandoned;

  Exchange(Settings settings, String location, String idempotencyKey) throws IOException {
    String query = "path=" + URLEncoder.encode(location, "UTF-8").replace("+", "%20");
    URI uri = URI.create(settings.url + "/v1/log?" + query);
    connection = (HttpURLConnection) uri.toURL().openConnection();
    if (settings.tls != null && connection instanceof HttpsURLConnection) {
      ((HttpsURLConnection) connection).setSSLSocketFactory(settings.tls);
    }
    connection.setRequestMethod("PUT");
    connection.setDoOutput(true);
    connection.setInstanceFollowRedirects(false);
    connection.setConnectTimeout(CONNECT_MS_MAX);
    connection.setReadTimeout(SILENCE_MS_MAX);
    connection.setRequestProperty("Accept", "application/json");
    connection.setRequestProperty("Content-Type", "application/x-ndjson");
    connection.setRequestProperty("Idempotency-Key", idempotencyKey);
    if (settings.token != null) {
      connection.setRequestProperty("Authorization", "Bearer " + settings.token);
    }
  }

  /** Sends the body and waits at most {@code waitMs} for the whole reply. */
  Reply run(byte[] body, long waitMs) throws IOException, InterruptedException {
    Future<Reply> reply = THREADS.submit(() -> converse(body));
    try {
      return reply.get(waitMs, TimeUnit.MILLISECONDS);
    } catch (ExecutionException e) {
      Throwable cause = e.getCause();
      if (cause instanceof Error) {
        throw (Error) cause;
      }
      throw cause instanceof IOException ? (IOException) cause : new IOException(cause);
    } catch (TimeoutException e) {
      abandon();
      throw new SocketTimeoutException("no answer in time");
    } catch (InterruptedException e) {
      abandon();
      throw e;
    }
  }

  /** If false once {@link #run} has ended, deltad has not had the request and never will. */
  synchronized boolean mayHaveArrived() {
    return sending;
  }

  private synchronized void abandon() {
    abandoned = true;
    // Closing can wait for a blocked read or write.
    THREADS.execute(connection::disconnect);
  }

  private synchronized boolean beginSending() {
    sending = !abandoned;
    return sending;
  }

  private Reply converse(byte[] body) throws IOException {
    // Otherwise the JVM resends a broken request unseen, though the first may have landed.
    connection.setFixedLengthStreamingMode(body.length);
    connection.connect();
    if (!beginSending()) {
      connection.disconnect();
      throw new IOException("abandoned while connecting");
    }
    try (OutputStream out = connection.getOutputStream()) {
      out.write(body);
    }
    int status = connection.getResponseCode();
    if (status == HttpURLConnection.HTTP_UNAUTHORIZED) {
      // In streaming mode the JVM discards this one reply's body.
      return new Reply(status, null, "");
    }
    boolean failed = status >= HttpURLConnection.HTTP_BAD_REQUEST;
    try (InputStream in = failed ? connection.getErrorStream() : connection.getInputStream()) {
      return new Reply(status, connection.getHeaderField("Retry-After"), readReply(in));
    }
  }

  private String readReply(InputStream in) throws IOException {
    ByteArrayOutputStream reply = new ByteArrayOutputStream();
    byte[] chunk = new byte[4096];
    while (in != null && reply.size() < REPLY_BYTES_MAX) {
      int count = in.read(chunk);
      if (count < 0) {
        break;
      }
      reply.write(chunk, 0, count);
    }
    // HttpURLConnection reports a reply that was cut short as an ordinary end.
    if (reply.size() < Math.min(connection.getContentLengthLong(), REPLY_BYTES_MAX)) {
      throw new IOException("the reply was cut short");
    }
    return reply.toString("UTF-8");
  }
}
