package io.deltad;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.FileAlreadyExistsException;
import java.security.cert.CertificateException;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.logging.Logger;

/**
 * One commit file, sent until deltad gives a verdict or time runs out.
 *
 * <p>Every attempt carries the same idempotency key, so one that follows a lost reply gets the
 * first answer. A conflict therefore always means another writer's commit, and Delta may safely
 * try the next version.
 */
final class Commit {
  private static final Logger LOG = Logger.getLogger(Commit.class.getName());

  private static final long PAUSE_MS_MIN = 50;
  private static final long PAUSE_MS_MAX = 2_000;

  private final Settings settings;
  private final String location;
  private final byte[] body;
  private final String idempotencyKey = UUID.randomUUID().toString();
  private final long startNs = System.nanoTime();

  /** Whether some attempt may have been accepted without our hearing of it. */
  private boolean inDoubt;

  /** Why the last attempt failed. */
  private String problem;

  Commit(Settings settings, String location, byte[] body) {
    this.settings = settings;
    this.location = location;
    this.body = body;
  }

  /** Returns once the commit is in the store. Only a conflict is a FileAlreadyExistsException. */
  void publish() throws IOException {
    try {
      for (long pauseMs = PAUSE_MS_MIN; ; pauseMs = Math.min(2 * pauseMs, PAUSE_MS_MAX)) {
        Reply reply = attempt();
        if (reply != null && settles(reply)) {
          return;
        }
        long jitteredMs = ThreadLocalRandom.current().nextLong(pauseMs / 2, pauseMs);
        long waitMs = Math.max(jitteredMs, reply == null ? 0 : reply.retryAfterMs);
        if (waitMs >= remainingMs()) {
          String limit = Settings.TIMEOUT + " (" + settings.timeoutMs + " ms)";
          throw new IOException(failure("gave up within " + limit + ": " + problem));
        }
        if (pauseMs == PAUSE_MS_MIN) {
          LOG.warning(redact("retrying " + location + " at " + settings.url + ": " + problem));
        }
        Thread.sleep(waitMs);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException(failure("interrupted"));
    }
  }

  /** Returns null if the connection failed in a way that may pass. */
  private Reply attempt() throws IOException, InterruptedException {
    if (Thread.interrupted()) {
      throw new InterruptedException();
    }
    Exchange exchange = new Exchange(settings, location, idempotencyKey);
    try {
      return exchange.run(body, remainingMs());
    } catch (InterruptedException e) {
      inDoubt |= exchange.mayHaveArrived();
      throw e;
    } catch (IOException e) {
      inDoubt |= exchange.mayHaveArrived();
      problem = e.toString();
      if (isUntrusted(e)) {
        throw new IOException(failure(problem + "; check " + Settings.CA_FILE));
      }
      return null;
    }
  }

  /** Returns true if the commit is stored and false if it is worth sending again, or throws. */
  private boolean settles(Reply reply) throws IOException {
    if (reply.isCommitted()) {
      return true;
    }
    problem = reply.describe();
    if (reply.isConflict()) {
      throw new FileAlreadyExistsException(location, null, redact(problem));
    }
    inDoubt |= !reply.isRefusal();
    if (!reply.isTransient()) {
      throw new IOException(failure(problem));
    }
    return false;
  }

  private static boolean isUntrusted(Throwable failure) {
    return failure != null
        && (failure instanceof CertificateException || isUntrusted(failure.getCause()));
  }

  private long remainingMs() {
    return settings.timeoutMs - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNs);
  }

  private String failure(String reason) {
    String format =
        inDoubt
            ? "the outcome of committing %s through deltad at %s is unknown, so check the table's"
                + " history before writing the data again: %s"
            : "%s was not committed through deltad at %s: %s";
    return redact(String.format(format, location, settings.url, reason));
  }

  /** A proxy may quote the request's headers in its error. */
  private String redact(String text) {
    return settings.token == null ? text : text.replace(settings.token, "[token]");
  }
}
