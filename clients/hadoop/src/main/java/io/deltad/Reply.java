package io.deltad;

import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** An answer to {@code PUT /v1/log}, from deltad or from whatever stands in its place. */
final class Reply {
  private static final Pattern VERSION = Pattern.compile("\"version\"\\s*:\\s*[0-9]+");
  private static final Pattern ESCAPE = Pattern.compile("\\\\(?:u(\\p{XDigit}{4})|(.))");

  final int status;

  /** Zero unless Retry-After gave a number of seconds. */
  final long retryAfterMs;

  private final String body;

  Reply(int status, String retryAfter, String body) {
    this.status = status;
    this.body = body;
    boolean inSeconds = retryAfter != null && retryAfter.matches("[0-9]{1,9}");
    retryAfterMs = inSeconds ? TimeUnit.SECONDS.toMillis(Long.parseLong(retryAfter)) : 0;
  }

  /** Any web server may say 200 or 201; only deltad's own answer means that a commit is stored. */
  boolean isCommitted() {
    return status == 201 && VERSION.matcher(body).find();
  }

  boolean isConflict() {
    return status == 409 && "VERSION_EXISTS".equals(field("code"));
  }

  /** deltad says 503. The others come from a proxy while deltad restarts. */
  boolean isTransient() {
    return status == 503 || status == 502 || status == 504;
  }

  boolean isRefusal() {
    return status >= 300 && status < 500;
  }

  /** The status with deltad's code and message. A body of any other shape is left out. */
  String describe() {
    if (status == 401) {
      return "HTTP 401 UNAUTHENTICATED: " + Settings.TOKEN + " or DELTAD_TOKEN is missing or wrong";
    }
    String code = field("code");
    String message = field("message");
    if (code != null && message != null) {
      return "HTTP " + status + " " + code + ": " + message;
    }
    String kind = status / 100 == 3 ? "a redirect, which is never followed" : "not deltad's answer";
    return "HTTP " + status + ", " + kind + "; check " + Settings.URL;
  }

  private String field(String name) {
    Matcher match =
        Pattern.compile("\"" + name + "\"\\s*:\\s*\"((?:[^\"\\\\]++|\\\\.)*+)\"").matcher(body);
    return match.find() ? unescape(match.group(1)) : null;
  }

  private static String unescape(String json) {
    StringBuilder text = new StringBuilder();
    Matcher escape = ESCAPE.matcher(json);
    int end = 0;
    while (escape.find()) {
      text.append(json, end, escape.start());
      if (escape.group(1) != null) {
        text.append((char) Integer.parseInt(escape.group(1), 16));
      } else {
        // A line break or a tab becomes a space, to keep the message on one line of a log.
        text.append("bfnrt".contains(escape.group(2)) ? " " : escape.group(2));
      }
      end = escape.end();
    }
    return text.append(json, end, json.length()).toString();
  }
}
