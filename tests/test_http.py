"""The HTTP layer, through raw sockets."""

import contextlib
import http.client
import json
import resource
import socket
from pathlib import Path

import pytest

from harness import wait_until

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=20)


def head(method, target, *headers):
    return "\r\n".join(
        [f"{method} {target} HTTP/1.1", "Host: localhost", *headers, "", ""]
    ).encode()


def read_reply(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.read()


def open_files(deltad):
    return len(list(Path(f"/proc/{deltad.pid}/fd").iterdir()))


def test_one_connection_serves_requests_with_and_without_bodies(deltad):
    with connect(deltad.port) as connection:
        for request, status in [
            (HEALTH, 200),
            (head("GET", "/v1/tables/absent/snapshot"), 404),
            (head("POST", "/v1/tables", "Content-Length: 1") + b"{", 400),
            (head("POST", "/nowhere", "Content-Length: 5") + b"small", 404),
            (
                head("POST", "/v1/tables", "Transfer-Encoding: chunked") + b"1\r\n{\r\n0\r\n\r\n",
                400,
            ),
            (HEALTH, 200),
        ]:
            connection.sendall(request)
            assert read_reply(connection)[0] == status


def test_pipelined_requests_are_all_answered(deltad):
    with connect(deltad.port) as connection:
        connection.sendall(HEALTH * 20 + head("GET", "/healthz", "Connection: close"))
        assert connection.makefile("rb").read().count(b"HTTP/1.1 200") == 21


def test_doubtful_framing_is_refused_and_ends_the_connection(deltad):
    for headers in [
        ["Content-Length: 5", "Transfer-Encoding: chunked"],
        ["Content-Length: 0", "Content-Length: 44"],
        ["Transfer-Encoding: gzip"],
        ["Transfer-Encoding: chunked", "Transfer-Encoding: identity"],
        ["Content-Length : 44"],
        ["Content-Length: -1"],
        ["Content-Length: 99999999999999999999999"],
    ]:
        with connect(deltad.port) as connection:
            connection.sendall(head("POST", "/v1/tables", *headers) + HEALTH)
            replies = connection.makefile("rb").read()
        assert replies.startswith(b"HTTP/1.1 4"), headers
        assert b"HTTP/1.1 200" not in replies, headers


@pytest.mark.parametrize("target", ["/v1/tables?page_token=%zz", "/v1/tables?a=%00", "healthz"])
def test_a_broken_target_is_refused_in_each_front_s_own_shape(deltad, target):
    with connect(deltad.port) as api, connect(deltad.s3_port) as gateway:
        api.sendall(head("GET", target))
        gateway.sendall(head("GET", target))
        status, body = read_reply(api)
        assert (status, json.loads(body)["error"]["code"]) == (400, "INVALID_ARGUMENT")
        status, body = read_reply(gateway)
        assert status == 400
        assert b"<Code>InvalidRequest</Code>" in body


def test_oversized_headers_are_refused(deltad):
    with connect(deltad.port) as connection:
        connection.sendall(head("GET", "/healthz", "X-Padding: " + "x" * 33_000))
        assert read_reply(connection)[0] == 431


def test_continue_is_sent_only_for_a_body_that_is_wanted(deltad):
    with connect(deltad.port) as connection:
        connection.sendall(head("POST", "/v1/tables", "Content-Length: 1", "Expect: 100-continue"))
        assert connection.recv(4096) == b"HTTP/1.1 100 Continue\r\n\r\n"
    with connect(deltad.port) as connection:
        connection.sendall(
            head("POST", "/v1/tables", f"Content-Length: {1 << 40}", "Expect: 100-continue")
        )
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_client_that_sends_a_refused_body_whole_still_reads_the_refusal(deltad):
    body = bytes(64 << 20)
    with connect(deltad.s3_port) as connection:
        connection.sendall(head("PUT", "/absent/key", f"Content-Length: {len(body)}"))
        connection.sendall(body)
        status, reply = read_reply(connection)
    assert status == 404
    assert b"NoSuchBucket" in reply


def test_a_chunked_body_is_refused_when_it_passes_the_limit(deltad):
    with connect(deltad.port) as connection:
        connection.sendall(head("POST", "/v1/tables", "Transfer-Encoding: chunked"))
        for _ in range(80):
            connection.sendall(b"100000\r\n" + bytes(1 << 20) + b"\r\n")
        connection.sendall(b"0\r\n\r\n")
        assert read_reply(connection)[0] == 413


@pytest.mark.optimised
def test_buffered_bodies_share_a_budget_that_a_mere_claim_does_not_touch(deltad):
    log = f"/v1/log?path=file://{deltad.data_dir}/warehouse/t/_delta_log/{0:020}.json"
    request = head("PUT", log, f"Content-Length: {200 << 20}", "Expect: 100-continue")
    body = bytes(200 << 20)
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(deltad.port)) for _ in range(20)]
        for connection in connections:
            connection.sendall(request)
            assert connection.recv(4096).startswith(b"HTTP/1.1 100")
        for connection in connections[:4]:
            connection.sendall(memoryview(body)[1:])
        connections[4].sendall(body)
        assert read_reply(connections[4])[0] == 503
        assert deltad.post("/v1/tables", data=b"{").status_code == 400

        connections[0].sendall(b"x")
        assert read_reply(connections[0])[0] == 400
        connections[5].sendall(body)
        assert read_reply(connections[5])[0] == 400


def test_clients_that_leave_are_forgotten(deltad):
    before = open_files(deltad)
    for request in [
        b"GET /hea",
        HEALTH[:-2],
        head("POST", "/v1/tables", "Content-Length: 9") + b"{",
    ]:
        with connect(deltad.port) as connection:
            connection.sendall(request)
    assert deltad.get("/healthz").ok
    wait_until(lambda: open_files(deltad) <= before + 1, "the connections to close", 10)


def test_two_thousand_connections_are_served_at_once(deltad):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with contextlib.ExitStack() as stack:
        count = min(2000, hard // 4 - 10)
        connections = [stack.enter_context(connect(deltad.port)) for _ in range(count)]
        for connection in connections:
            connection.sendall(HEALTH)
        assert {read_reply(connection)[0] for connection in connections} == {200}


def test_clients_beyond_the_connection_limit_wait_their_turn(make_deltad):
    deltad = make_deltad(wrapper=["prlimit", "--nofile=128:128"])
    connections = [connect(deltad.port) for _ in range(100)]
    for connection in connections:
        connection.sendall(HEALTH)
    for connection in connections:
        with connection:
            assert read_reply(connection)[0] == 200


def test_a_restart_binds_the_port_that_had_open_connections(deltad):
    with connect(deltad.port) as connection:
        connection.sendall(HEALTH)
        assert read_reply(connection)[0] == 200
        deltad.stop()
        assert connection.recv(1) == b""
    assert deltad.start().get("/healthz").ok
