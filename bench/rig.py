"""What every benchmark runs on, and what it reports."""

import contextlib
import os
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from harness import Bucket, Deltad, Principal, find_server, free_port, start_minio
from harness.system import HOST, Process

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "deltad"
ROUND_TRIP_MS = 20


class WrongResult(Exception):
    """What was measured did not do its job, so its speed means nothing."""


class Goal(Enum):
    """How a figure is held against the one beside it."""

    HIGHER = auto()
    """A rate, at least `target` times the peer's."""
    SHORTER = auto()
    """A time, of which the peer's is at least `target` times as long."""
    NEAR = auto()
    """A time or a size, at most `target` times the peer's, or deltad's own in an easier case."""


class Floor(NamedTuple):
    """What the machine does without deltad's logic, in the unit of the result."""

    what: str
    value: float


@dataclass(frozen=True)
class Result:
    """With no peer, it must stay below `target`. With no target, it is only reported."""

    name: str
    unit: str
    deltad: float
    peer: float | None
    target: float | None
    goal: Goal = Goal.HIGHER
    floor: Floor | None = None

    def times_floor(self, value: float) -> float:
        """How many times as slow as the floor a figure is."""
        assert self.floor
        return self.floor.value / value if self.unit.endswith("/s") else value / self.floor.value

    @property
    def ratio(self) -> float:
        assert self.peer is not None
        return self.peer / self.deltad if self.goal is Goal.SHORTER else self.deltad / self.peer

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        if self.peer is None:
            return self.deltad < self.target
        return self.ratio <= self.target if self.goal is Goal.NEAR else self.ratio >= self.target


@dataclass(frozen=True)
class Rig:
    """MinIO and its delay start when a benchmark first asks for a bucket."""

    build_dir: Path
    directory: Path
    seconds: float
    object_bytes: int
    files: int
    servers: contextlib.ExitStack
    unity_peer: tuple[int, int] | None = None
    """The port on loopback, and the pid, of a running Unity Catalog server."""

    @cached_property
    def near(self) -> Bucket:
        """Without the delay: for setting up and checking."""
        program = find_server("minio")
        if not program:
            sys.exit("This benchmark needs MinIO: install micromamba, or put minio on PATH.")
        minio = start_minio(program, self.directory)
        self.servers.callback(minio.stop)
        return minio.new_bucket()

    @cached_property
    def far(self) -> Bucket:
        """The same bucket behind the delay, as deltad and its peers reach it."""
        port = free_port()
        arguments = map(str, (port, urlsplit(self.near.endpoint).port, ROUND_TRIP_MS))
        program = self.build_dir / "bench/delay_proxy"
        proxy = Process([program, *arguments], self.directory / "proxy.log")
        self.servers.callback(proxy.kill)
        proxy.wait_for_port(port)

        far = self.near.via(f"http://{HOST}:{port}")
        added_ms = _median_request_ms(far) - _median_request_ms(self.near)
        note(f"the proxy adds {added_ms:.1f} ms to a request")
        return far

    @contextlib.contextmanager
    def deltad(self) -> Iterator[Deltad]:
        """Each benchmark gets a new process, so that peak memory is its own."""
        daemon = Deltad(self.build_dir, self.directory / "deltad", [self.far], [Principal("bench")])
        with contextlib.closing(daemon):
            yield daemon.start()


def note(text: str) -> None:
    print(f"  {text}", file=sys.stderr, flush=True)


def _median_request_ms(bucket: Bucket) -> float:
    def request_ms() -> float:
        start = time.perf_counter()
        bucket.client.head_bucket(Bucket=bucket.name)
        return (time.perf_counter() - start) * 1000

    return statistics.median(request_ms() for _ in range(15))
