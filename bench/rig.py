"""What every benchmark runs on, and what it reports."""

import contextlib
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from harness import Bucket, Deltad, Principal, find_server, free_port, start_minio
from harness.system import HOST, Process

ROUND_TRIP_MS = 20


class WrongResult(Exception):
    """What was measured did not do its job, so its speed means nothing."""


@dataclass(frozen=True)
class Result:
    """Its ratio to the peer must reach `target`. With no peer, it must stay below `target`."""

    name: str
    unit: str
    deltad: float
    peer: float | None
    target: float

    @property
    def met(self) -> bool:
        if self.peer is None:
            return self.deltad < self.target
        return self.deltad / self.peer >= self.target


@dataclass(frozen=True)
class Rig:
    build_dir: Path
    directory: Path
    near: Bucket
    """Without the delay: for setting up and checking."""
    far: Bucket
    """The same bucket behind the delay, as deltad and its peers reach it."""
    seconds: float
    object_bytes: int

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


@contextlib.contextmanager
def open_rig(build_dir: Path, directory: Path, seconds: float, object_bytes: int) -> Iterator[Rig]:
    program = find_server("minio")
    if not program:
        sys.exit("The benchmarks need MinIO: install micromamba, or put minio on PATH.")
    with contextlib.ExitStack() as stack:
        minio = start_minio(program, directory)
        stack.callback(minio.stop)
        port = free_port()
        arguments = map(str, (port, urlsplit(minio.endpoint).port, ROUND_TRIP_MS))
        proxy = Process([build_dir / "bench/delay_proxy", *arguments], directory / "proxy.log")
        stack.callback(proxy.kill)
        proxy.wait_for_port(port)

        near = minio.new_bucket()
        far = near.via(f"http://{HOST}:{port}")
        added_ms = _median_request_ms(far) - _median_request_ms(near)
        note(f"the proxy adds {added_ms:.1f} ms to a request")
        yield Rig(build_dir, directory, near, far, seconds, object_bytes)
