package io.deltad;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URISyntaxException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import org.apache.hadoop.conf.Configuration;

/** Where deltad is and how to talk to it. No error repeats a value that may hold a secret. */
final class Settings {
  static final String URL = "fs.deltad.url";
  static final String TOKEN = "fs.deltad.token";
  static final String CA_FILE = "fs.deltad.ca.file";
  static final String TIMEOUT = "fs.deltad.timeout";

  private static final long TIMEOUT_MS_DEFAULT = TimeUnit.MINUTES.toMillis(5);

  /** The JVM reuses a connection only for the very factory that made it. */
  private static final Map<List<Certificate>, SSLSocketFactory> FACTORIES =
      new ConcurrentHashMap<>();

  /** Has no trailing slash. */
  final String url;

  /** Null for a daemon without principals. */
  final String token;

  /** Null for the JVM's own trust. */
  final SSLSocketFactory tls;

  final long timeoutMs;

  private Settings(String url, String token, SSLSocketFactory tls, long timeoutMs) {
    this.url = url;
    this.token = token;
    this.tls = tls;
    this.timeoutMs = timeoutMs;
  }

  /** Takes each setting from the first configuration that has it, then from the environment. */
  static Settings from(Map<String, String> environment, Configuration... confs) throws IOException {
    String url = first(URL, confs);
    String token = password(confs);
    String caFile = first(CA_FILE, confs);
    return new Settings(
        checkUrl(url != null ? url : trimmed(environment.get("DELTAD_URL"))),
        checkToken(token != null ? token : trimmed(environment.get("DELTAD_TOKEN"))),
        caFile == null ? null : trusting(caFile),
        parseTimeoutMs(first(TIMEOUT, confs)));
  }

  private static String first(String key, Configuration[] confs) {
    for (Configuration conf : confs) {
      String value = trimmed(conf.get(key));
      if (value != null) {
        return value;
      }
    }
    return null;
  }

  private static String password(Configuration[] confs) throws IOException {
    for (Configuration conf : confs) {
      char[] password = conf.getPassword(TOKEN);
      String value = password == null ? null : trimmed(new String(password));
      if (value != null) {
        return value;
      }
    }
    return null;
  }

  private static String trimmed(String text) {
    return text == null || text.trim().isEmpty() ? null : text.trim();
  }

  private static String checkUrl(String url) throws IOException {
    if (url == null) {
      throw new IOException(
          "set " + URL + " (in Spark, spark.hadoop." + URL + ") or DELTAD_URL to deltad's address");
    }
    if (!isBaseUrl(url)) {
      throw new IOException(URL + " or DELTAD_URL must look like https://host:7180");
    }
    return url.replaceAll("/+$", "");
  }

  private static boolean isBaseUrl(String url) {
    try {
      URI uri = new URI(url);
      // Not getHost(), which is null for a name with an underscore, as containers often have.
      return ("http".equals(uri.getScheme()) || "https".equals(uri.getScheme()))
          && uri.getRawAuthority() != null
          && uri.getRawAuthority().matches("(\\[[^\\]]+\\]|[^:@]+)(:[0-9]{1,5})?")
          && uri.getPort() <= 0xffff
          && uri.getRawQuery() == null
          && uri.getRawFragment() == null;
    } catch (URISyntaxException malformed) {
      return false;
    }
  }

  private static String checkToken(String token) throws IOException {
    if (token != null && !token.matches("[ -~]+")) {
      throw new IOException(TOKEN + " or DELTAD_TOKEN must be printable ASCII on one line");
    }
    return token;
  }

  private static long parseTimeoutMs(String text) throws IOException {
    if (text == null) {
      return TIMEOUT_MS_DEFAULT;
    }
    if (!text.matches("[1-9][0-9]{0,8}(ms|s|m|h|d)?")) {
      throw new IOException(TIMEOUT + " is '" + text + "', not a duration such as 90s or 5m");
    }
    String withUnit = text.matches("[0-9]+") ? text + "s" : text;
    return new Configuration(false).getTimeDurationHelper(TIMEOUT, withUnit, TimeUnit.MILLISECONDS);
  }

  private static SSLSocketFactory trusting(String caFile) throws IOException {
    try (InputStream pem = new FileInputStream(caFile)) {
      List<Certificate> authorities =
          new ArrayList<>(CertificateFactory.getInstance("X.509").generateCertificates(pem));
      if (authorities.isEmpty()) {
        throw new CertificateException("it holds no certificate");
      }
      if (!FACTORIES.containsKey(authorities)) {
        FACTORIES.putIfAbsent(authorities, socketFactory(authorities));
      }
      return FACTORIES.get(authorities);
    } catch (GeneralSecurityException | IOException e) {
      throw new IOException("cannot use " + CA_FILE + " " + caFile + ": " + e.getMessage(), e);
    }
  }

  private static SSLSocketFactory socketFactory(List<Certificate> authorities)
      throws GeneralSecurityException, IOException {
    KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
    store.load(null, null);
    for (Certificate authority : authorities) {
      store.setCertificateEntry("authority-" + store.size(), authority);
    }
    TrustManagerFactory trust =
        TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    trust.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    return context.getSocketFactory();
  }
}
