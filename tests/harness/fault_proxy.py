"""An HTTP proxy that makes the server behind it misbehave on cue.

    proxy = FaultProxy(bucket.endpoint)
    proxy.answer("PUT", r"/_delta_log/", status=500, count=2)
    hold = proxy.hold("PUT", r"0001\\.json")

Headers pass unchanged, Host included, so signatures hold. Bodies are buffered whole.
"""

import contextlib
import http.client
import re
import socket
import socketserver
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from email.message import Message
from urllib.parse import urlsplit

from .system import HOST, free_port, wait_until

UPSTREAM_TIMEOUT_S = 120
HOP_HEADERS = frozenset({"connection", "content-length", "expect", "transfer-encoding"})


@dataclass
class Request:
    method: str
    path: str
    """As sent: percent-encoded, with the query."""
    headers: Message
    body: bytes
    status: int | None = None
    """What the server or a rule answered, whether or not the client heard it."""


@dataclass
class Reply:
    status: int
    headers: list[tuple[str, str]]
    body: bytes


Action = Callable[[Request], Reply | None]
"""Returns the reply, or None to close the connection without one."""


@dataclass
class Rule:
    """Applies to the first `count` requests (None: all) whose method matches `method` whole and
    whose path contains a match of `path`. The oldest rule that applies wins."""

    method: str
    path: str
    count: int | None
    action: Action
    hits: int = 0

    def applies(self, request: Request) -> bool:
        return bool(
            (self.count is None or self.hits < self.count)
            and re.fullmatch(self.method, request.method)
            and re.search(self.path, request.path)
        )

    def wait(self, hits: int = 1, timeout: float = 30) -> None:
        wait_until(lambda: self.hits >= hits, f"{self.method} {self.path}", timeout)

    def cancel(self) -> None:
        self.count = 0


@dataclass
class Hold:
    """Requests parked in the proxy."""

    parked: list[Request] = field(default_factory=list)
    released: threading.Event = field(default_factory=threading.Event)

    def wait(self, count: int = 1, timeout: float = 30) -> Request:
        """Returns the `count`th request once it is parked."""
        wait_until(lambda: len(self.parked) >= count, "a request to hold", timeout)
        return self.parked[count - 1]

    def release(self) -> None:
        """Lets them go, even if their clients have left, and waits for the server's answers."""
        self.released.set()
        wait_until(lambda: all(request.status for request in self.parked), "held requests to land")


class FaultProxy:
    def __init__(self, upstream: str) -> None:
        self.port = free_port()
        self.endpoint = f"http://{HOST}:{self.port}"
        self.requests: list[Request] = []
        self._upstream = urlsplit(upstream).netloc
        self._rules: list[Rule] = []
        self._holds: list[Hold] = []
        self._lock = threading.Lock()
        self._server: _Server | None = None
        self.come_back()

    def rule(self, method: str, path: str, action: Action, count: int | None = 1) -> Rule:
        """A rule with an action of the caller's, which may call forward()."""
        rule = Rule(method, path, count, action)
        with self._lock:
            self._rules.append(rule)
        return rule

    def answer(
        self,
        method: str,
        path: str,
        status: int,
        body: bytes | str = b"",
        *,
        headers: Mapping[str, str] | None = None,
        count: int | None = 1,
        forward: bool = False,
    ) -> Rule:
        """Answers in the server's place. With `forward` the server acts on the request first."""
        content = body.encode() if isinstance(body, str) else body

        def action(request: Request) -> Reply:
            if forward:
                self.forward(request)
            return Reply(status, list((headers or {}).items()), content)

        return self.rule(method, path, action, count)

    def drop_request(self, method: str, path: str, count: int | None = 1) -> Rule:
        """Closes the connection; the server never sees the request."""
        return self.rule(method, path, lambda _: None, count)

    def drop_reply(self, method: str, path: str, count: int | None = 1) -> Rule:
        """Lets the server act, then closes the connection without a reply."""

        def action(request: Request) -> None:
            self.forward(request)

        return self.rule(method, path, action, count)

    def hold(self, method: str, path: str, count: int | None = 1, *, reply: bool = False) -> Hold:
        """Parks requests before the server sees them or, with `reply`, after it has answered."""
        hold = Hold()

        def action(request: Request) -> Reply | None:
            answered = self.forward(request) if reply else None
            hold.parked.append(request)
            hold.released.wait()
            return answered or self.forward(request)

        self._holds.append(hold)
        self.rule(method, path, action, count)
        return hold

    def clear(self) -> None:
        """Forgets every rule. Parked requests stay parked."""
        with self._lock:
            self._rules.clear()

    def seen(self, method: str = ".*", path: str = "") -> list[Request]:
        """The recorded requests that a rule with these patterns would match."""
        return list(filter(Rule(method, path, None, self.forward).applies, self.requests))

    def go_down(self) -> None:
        """Cuts every connection and refuses new ones."""
        if server := self._server:
            self._server = None
            server.shutdown()
            server.server_close()
            for connection in list(server.connections):
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def come_back(self) -> None:
        if not self._server:
            self._server = _Server(self.port, self._respond)
            threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.go_down()
        for hold in self._holds:
            hold.released.set()

    def forward(self, request: Request) -> Reply:
        """Sends the request to the server. A server that cannot be reached makes a 502."""
        connection = http.client.HTTPConnection(self._upstream, timeout=UPSTREAM_TIMEOUT_S)
        try:
            connection.putrequest(
                request.method, request.path, skip_host=True, skip_accept_encoding=True
            )
            for name, value in request.headers.items():
                if name.lower() not in HOP_HEADERS:
                    connection.putheader(name, value)
            if request.body or "Content-Length" in request.headers:
                connection.putheader("Content-Length", str(len(request.body)))
            connection.endheaders(request.body)
            response = connection.getresponse()
            reply = Reply(response.status, response.getheaders(), response.read())
        except (OSError, http.client.HTTPException) as error:
            reply = Reply(502, [], str(error).encode())
        finally:
            connection.close()
        request.status = reply.status
        return reply

    def _respond(self, request: Request) -> Reply | None:
        with self._lock:
            self.requests.append(request)
            rule = next((rule for rule in self._rules if rule.applies(request)), None)
            if rule:
                rule.hits += 1
        reply = rule.action(request) if rule else self.forward(request)
        if reply and request.status is None:
            request.status = reply.status
        return reply


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, port: int, respond: Action) -> None:
        self.respond = respond
        self.connections: set[socket.socket] = set()
        super().__init__((HOST, port), _Connection)

    def get_request(self) -> tuple[socket.socket, object]:
        connection, address = super().get_request()
        self.connections.add(connection)
        return connection, address


class _Connection(socketserver.StreamRequestHandler):
    server: _Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A client may leave at any point, as when a test kills it.
        with contextlib.suppress(OSError, EOFError):
            while reply := self.server.respond(request := self._read_request()):
                self._write_reply(request, reply)
        self.server.connections.discard(self.connection)

    def _read_line(self) -> str:
        line = self.rfile.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        return line.decode("latin-1").strip()

    def _read_exactly(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def _read_request(self) -> Request:
        method, path, _ = self._read_line().split(" ")
        headers = Message()
        while line := self._read_line():
            name, _, value = line.partition(":")
            headers[name] = value.strip()
        if headers.get("Expect", "").lower() == "100-continue":
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if "Transfer-Encoding" not in headers:
            body = self._read_exactly(int(headers.get("Content-Length", 0)))
            return Request(method, path, headers, body)
        chunks = []
        while size := int(self._read_line().partition(";")[0], 16):
            chunks.append(self._read_exactly(size))
            self._read_line()
        while self._read_line():
            pass
        return Request(method, path, headers, b"".join(chunks))

    def _write_reply(self, request: Request, reply: Reply) -> None:
        length, body = str(len(reply.body)), reply.body
        if request.method == "HEAD":
            lengths = (value for name, value in reply.headers if name.lower() == "content-length")
            length, body = next(lengths, length), b""
        lines = [
            f"HTTP/1.1 {reply.status} {http.client.responses.get(reply.status, 'Unknown')}",
            *(
                f"{name}: {value}"
                for name, value in reply.headers
                if name.lower() not in HOP_HEADERS
            ),
            f"Content-Length: {length}",
        ]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode("latin-1") + body)
