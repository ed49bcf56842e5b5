"""Commits while a thousand other connections are open, half of them slow."""

import contextlib
import http.client
import itertools
import json
import resource
import select
import socket
import statistics
import time
from collections.abc import Iterator

from footprint import SCHEMA
from harness import Deltad, Storage
from harness.system import HOST
from rig import Goal, Result, Rig, WrongResult, note

IDLE, SLOW_HEADERS, SLOW_BODIES, SLOW_READERS = 500, 200, 200, 100
CONNECTIONS = IDLE + SLOW_HEADERS + SLOW_BODIES + SLOW_READERS
LISTED_FILES = 30_000
"""Their listing is more than the kernel's buffers hold, so a slow reader holds its reply up."""
ROUNDS = 3
ROUND_S = 3
STIRRED_PER_COMMIT = 2
SLOWDOWN_MAX = 2


class Writer:
    def __init__(self, daemon: Deltad, table: str) -> None:
        daemon.post("/v1/tables", {"name": table, "schema": SCHEMA}).raise_for_status()
        self.table = table
        self.files = 0
        self.connection = http.client.HTTPConnection(HOST, daemon.port)

    def commit_ms(self, files: int = 1) -> float:
        numbers = range(self.files, self.files + files)
        body = {"actions": [{"add": {"path": f"{n:0200}.parquet", "size": 1}} for n in numbers]}
        self.files += files
        start = time.perf_counter()
        self.connection.request("POST", f"/v1/tables/{self.table}/commits", json.dumps(body))
        reply = self.connection.getresponse()
        text = reply.read()
        if reply.status // 100 != 2:
            raise WrongResult(f"a commit gave {reply.status}: {text!r}")
        return (time.perf_counter() - start) * 1000


class Crowd:
    """The slow ones each send a byte or read a little when their turn comes."""

    def __init__(self, daemon: Deltad, stack: contextlib.ExitStack) -> None:
        def connect(count: int, start: str) -> Iterator[socket.socket]:
            for _ in range(count):
                client = stack.enter_context(socket.socket())
                client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                client.settimeout(30)
                client.connect((HOST, daemon.port))
                client.sendall(start.encode())
                yield client

        head = f"HTTP/1.1\r\nHost: {HOST}\r\n"
        commit = f"POST /v1/tables/busy/commits {head}"
        self.waiting = [*connect(IDLE, "")]
        senders = [
            *connect(SLOW_HEADERS, f"{commit}User-Agent: "),
            *connect(SLOW_BODIES, f"{commit}Content-Length: 100000\r\n\r\n"),
        ]
        self.waiting += senders
        self.readers = {*connect(SLOW_READERS, f"GET /v1/tables/wide/files {head}\r\n")}
        for reader in self.readers:
            if reader.recv(12, socket.MSG_WAITALL) != b"HTTP/1.1 200":
                raise WrongResult("a slow reader was refused")
        self.turns = itertools.cycle([*senders, *self.readers])

    def stir(self) -> None:
        for client in itertools.islice(self.turns, STIRRED_PER_COMMIT):
            if client not in self.readers:
                client.send(b" ")
            elif not client.recv(1024):
                raise WrongResult("deltad closed a slow reader's connection")

    def check_open(self) -> None:
        poll = select.poll()
        for client in self.waiting:
            poll.register(client, select.POLLIN)
        if ended := poll.poll(0):
            raise WrongResult(f"deltad answered or closed {len(ended)} waiting connections")


def _commit_for_a_round(writer: Writer, crowd: Crowd | None) -> Iterator[float]:
    end = time.monotonic() + ROUND_S
    while time.monotonic() < end:
        if crowd:
            crowd.stir()
        yield writer.commit_ms()


def run(rig: Rig) -> list[Result]:
    _, files_max = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files_max, files_max))
    directory = rig.directory / "crowd"
    alone: list[float] = []
    crowded: list[float] = []
    daemon = Deltad(rig.build_dir, directory, [Storage.folder(directory / "lake")])
    with contextlib.closing(daemon):
        daemon.start()
        Writer(daemon, "wide").commit_ms(LISTED_FILES)
        writer = Writer(daemon, "busy")
        before_mb = daemon.peak_memory_bytes() / 1e6
        for _ in range(ROUNDS):
            alone += _commit_for_a_round(writer, None)
            with contextlib.ExitStack() as stack:
                crowd = Crowd(daemon, stack)
                crowded += _commit_for_a_round(writer, crowd)
                crowd.check_open()
        if daemon.get("/v1/tables/busy/snapshot").json()["num_files"] != writer.files:
            raise WrongResult("a commit is missing")
        peak_mb = daemon.peak_memory_bytes() / 1e6
        note(f"the crowd took deltad's peak memory from {before_mb:.0f} to {peak_mb:.0f} MB")
    note(f"the slowest commit took {max(crowded):.0f} ms in the crowd, {max(alone):.0f} ms alone")
    results = []
    for name, percent in (("Median", 50), ("99th percentile", 99)):
        busy, idle = (statistics.quantiles(ms, n=100)[percent - 1] for ms in (crowded, alone))
        title = f"{name} commit beside {CONNECTIONS:,} connections, against none"
        results.append(Result(title, "ms", busy, idle, SLOWDOWN_MAX, Goal.NEAR))
    return results
