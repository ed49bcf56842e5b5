package io.deltad;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.net.ssl.SSLContext;

/** Answers requests with the steps of a script in turn, repeating the last, and records them. */
final class ScriptedServer implements AutoCloseable {
  static final HttpHandler COMMITTED = reply(201, "{\"version\":1}");
  static final HttpHandler HANG_UP = HttpExchange::close;
  static final HttpHandler SILENCE = exchange -> {};

  static final class Request {
    final String line;
    final Headers headers;
    final String body;

    Request(HttpExchange exchange) throws IOException {
      line = exchange.getRequestMethod() + " " + exchange.getRequestURI();
      headers = exchange.getRequestHeaders();
      byte[] bytes = new byte[Integer.parseInt(headers.getFirst("Content-Length"))];
      new DataInputStream(exchange.getRequestBody()).readFully(bytes);
      body = new String(bytes, UTF_8);
    }
  }

  final List<Request> requests = new CopyOnWriteArrayList<>();
  private final HttpServer server;
  private volatile List<HttpHandler> steps = Arrays.asList(COMMITTED);

  ScriptedServer() throws IOException {
    this(HttpServer.create());
  }

  private ScriptedServer(HttpServer server) throws IOException {
    this.server = server;
    server.bind(new InetSocketAddress("127.0.0.1", 0), 0);
    server.createContext(
        "/",
        exchange -> {
          requests.add(new Request(exchange));
          steps.get(Math.min(requests.size(), steps.size()) - 1).handle(exchange);
        });
    server.start();
  }

  static ScriptedServer withTls(SSLContext context) throws IOException {
    HttpsServer server = HttpsServer.create();
    server.setHttpsConfigurator(new HttpsConfigurator(context));
    return new ScriptedServer(server);
  }

  static HttpHandler reply(int status, String body) {
    return exchange -> {
      byte[] bytes = body.getBytes(UTF_8);
      exchange.sendResponseHeaders(status, bytes.length);
      exchange.getResponseBody().write(bytes);
      exchange.close();
    };
  }

  /** The message is JSON text, without its quotes. */
  static HttpHandler error(int status, String code, String message) {
    return reply(status, "{\"error\":{\"code\":\"" + code + "\",\"message\":\"" + message + "\"}}");
  }

  static HttpHandler withHeader(String name, String value, HttpHandler step) {
    return exchange -> {
      exchange.getResponseHeaders().set(name, value);
      step.handle(exchange);
    };
  }

  void script(HttpHandler... script) {
    requests.clear();
    steps = Arrays.asList(script);
  }

  String url() {
    String scheme = server instanceof HttpsServer ? "https" : "http";
    return scheme + "://127.0.0.1:" + server.getAddress().getPort();
  }

  @Override
  public void close() {
    server.stop(0);
  }
}
