package io.deltad;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.security.KeyStore;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.alias.CredentialProvider;
import org.apache.hadoop.security.alias.CredentialProviderFactory;
import org.junit.Test;

public class SettingsTest extends Fixture {
  private static final String URL = "http://127.0.0.1:7180";
  private static final String KEY_PASSWORD = "only-a-test";

  private final Map<String, String> environment = new HashMap<>();

  private Settings settings() throws IOException {
    return Settings.from(environment, conf);
  }

  @Test
  public void theCallComesBeforeTheConstructorAndTheEnvironment() throws IOException {
    Configuration call = new Configuration(false);
    conf.unset(Settings.TOKEN);
    environment.put("DELTAD_URL", URL + "/environment");
    assertNull(settings().token);
    environment.put("DELTAD_TOKEN", "environment\n");
    assertEquals(URL + "/environment", settings().url);
    assertEquals("environment", settings().token);

    conf.set(Settings.URL, URL + "/constructor");
    conf.set(Settings.TOKEN, "constructor");
    call.set(Settings.TOKEN, "call");
    assertEquals(URL + "/constructor", Settings.from(environment, call, conf).url);
    assertEquals("call", Settings.from(environment, call, conf).token);
  }

  @Test
  public void theTokenMayBeInACredentialProvider() throws IOException {
    conf.set(Settings.URL, URL);
    conf.set(CredentialProviderFactory.CREDENTIAL_PROVIDER_PATH, "jceks://file" + log + "/a.jceks");
    CredentialProvider provider = CredentialProviderFactory.getProviders(conf).get(0);
    provider.createCredentialEntry(Settings.TOKEN, "stored".toCharArray());
    provider.flush();
    assertEquals("stored", settings().token);
  }

  @Test
  public void aTimeoutWithoutAUnitIsInSeconds() throws IOException {
    conf.set(Settings.URL, URL);
    conf.set(Settings.TIMEOUT, "90");
    assertEquals(90_000, settings().timeoutMs);
    conf.set(Settings.TIMEOUT, "2m");
    assertEquals(120_000, settings().timeoutMs);
  }

  @Test
  public void aBadSettingIsNamedWithoutItsSecret() throws IOException {
    putText(new File(log, "empty.pem"), "");
    String[][] cases = {
      {Settings.URL, " "},
      {Settings.URL, "127.0.0.1:7180"},
      {Settings.URL, "http://127.0.0.1:71800"},
      {Settings.URL, "http://etl:" + TOKEN + "@127.0.0.1"},
      {Settings.URL, URL + "?token=" + TOKEN},
      {Settings.TOKEN, TOKEN + "\nmore"},
      {Settings.TIMEOUT, "soon"},
      {Settings.TIMEOUT, "0"},
      {Settings.CA_FILE, log + "/missing.pem"},
      {Settings.CA_FILE, log + "/empty.pem"},
    };
    for (String[] setting : cases) {
      conf.clear();
      conf.set(Settings.URL, URL);
      conf.set(setting[0], setting[1]);
      assertFails(this::settings, setting[0]);
    }
  }

  @Test
  public void aPrivateAuthorityIsTrustedOnlyOnceNamed() throws Exception {
    KeyStore keys = selfSigned();
    KeyManagerFactory managers = KeyManagerFactory.getInstance("PKIX");
    managers.init(keys, KEY_PASSWORD.toCharArray());
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(managers.getKeyManagers(), null, null);
    String der = Base64.getMimeEncoder().encodeToString(keys.getCertificate("a").getEncoded());
    File pem = folder.newFile();
    putText(pem, "-----BEGIN CERTIFICATE-----\n" + der + "\n-----END CERTIFICATE-----\n");

    try (ScriptedServer server = ScriptedServer.withTls(context)) {
      conf.set(Settings.URL, server.url());
      assertFails(this::commit, "was not committed", Settings.CA_FILE);
      assertEquals(0, server.requests.size());
      conf.set(Settings.CA_FILE, pem.getPath());
      commit();
      assertEquals(1, server.requests.size());
    }
  }

  private KeyStore selfSigned() throws Exception {
    String keytool = System.getProperty("java.home") + "/bin/keytool";
    String options = "-genkeypair -alias a -keyalg EC -dname CN=deltad -ext san=ip:127.0.0.1";
    String output = " -storetype PKCS12 -keystore keys.p12 -storepass " + KEY_PASSWORD;
    ProcessBuilder command = new ProcessBuilder((options + output).split(" ")).directory(log);
    command.command().add(0, keytool);
    assertEquals(0, command.start().waitFor());
    KeyStore keys = KeyStore.getInstance("PKCS12");
    try (InputStream in = new FileInputStream(new File(log, "keys.p12"))) {
      keys.load(in, KEY_PASSWORD.toCharArray());
    }
    return keys;
  }
}
