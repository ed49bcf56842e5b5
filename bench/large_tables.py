"""Loading, reading and committing to tables of many files in a local folder, beside delta-rs.

A cold load is the first snapshot of a new deltad, or `DeltaTable()` in a new Python that has done
its imports. delta-rs reads all live files as it opens a table, so it is charged for nothing more.
"""

import contextlib
import http.client
import json
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from deltalake import DeltaTable

import floors
from big_tables import COMMITS, Source, add_line, link_table
from during_job import COMMIT_SLOWDOWN_MAX
from harness import Deltad, Storage
from harness.system import HOST, peak_memory_bytes
from rig import Floor, Goal, Result, Rig, WrongResult, note

COLD_RUNS = 3
WARM_REQUESTS = 300
REQUEST_TIMEOUT_S = 600
SPEEDUP_MIN = {Source.JSON: 2, Source.CHECKPOINT: 1.5}
LOAD_FLOORS = {Source.JSON: "a plain read", Source.CHECKPOINT: "a plain read, and the codec"}
WARM_SPEEDUP_MIN = 100
MEMORY_MB_MAX = 500
TIME_PER_FILE_GROWTH_MAX = 1.5
"""What counts as linear, over ten times the files."""
COMMIT_GROWTH_MAX = 1.25
"""What counts as the same cost."""


class Table:
    """A registered table, on a connection that stays open."""

    def __init__(self, daemon: Deltad, folder: Path, files: int) -> None:
        self.folder = folder
        self.files = files
        self._path = f"/v1/tables/{folder.name}"
        self._chance = random.Random(0)
        self.connection = http.client.HTTPConnection(HOST, daemon.port, REQUEST_TIMEOUT_S)
        self._request("POST", "/v1/tables", {"name": folder.name, "location": str(folder)})

    def _request(self, method: str, path: str, body: object = None) -> tuple[float, Any]:
        """Returns the milliseconds it took, and the reply."""
        content = json.dumps(body).encode() if body else None
        start = time.perf_counter()
        self.connection.request(method, path, content)
        response = self.connection.getresponse()
        reply = response.read()
        ms = (time.perf_counter() - start) * 1000
        if response.status not in (200, 201):
            raise WrongResult(f"{method} {path}: {response.status} {reply!r}")
        return ms, json.loads(reply)

    def snapshot_ms(self) -> float:
        ms, snapshot = self._request("GET", f"{self._path}/snapshot")
        if snapshot["num_files"] != self.files:
            raise WrongResult(f"deltad counts {snapshot['num_files']} of {self.files} files")
        return ms

    def commit_ms(self) -> float:
        action = json.loads(add_line(self._chance, COMMITS, self.files))
        self.files += 1
        return self._request("POST", f"{self._path}/commits", {"actions": [action]})[0]


@contextlib.contextmanager
def serve(rig: Rig, source: Source, *sizes: int) -> Iterator[tuple[Deltad, list[Table]]]:
    """A new deltad with a table of each size, none of them loaded."""
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=rig.directory)))
        daemon = Deltad(rig.build_dir, directory, [Storage.folder(directory / "lake")])
        stack.callback(daemon.close)
        daemon.start()
        tables = []
        for files in sizes:
            folder = directory / "lake" / f"t{files}"
            link_table(folder, files, source)
            tables.append(Table(daemon, folder, files))
            stack.callback(tables[-1].connection.close)
        yield daemon, tables


class Load(NamedTuple):
    """One run of each side."""

    cold_ms: float
    warm_ms: float
    peak_mb: float
    read_ms: float
    request_ms: float
    open_ms: float
    open_peak_mb: float
    listing_ms: float


def _open_with_delta_rs(folder: Path, files: int) -> tuple[float, float, float]:
    start = time.perf_counter()
    table = DeltaTable(folder)
    opened = time.perf_counter()
    peak_mb = peak_memory_bytes(os.getpid()) / 1e6
    if (found := len(table.file_uris())) != files:
        raise WrongResult(f"delta-rs counts {found} of {files} files")
    return (opened - start) * 1000, peak_mb, (time.perf_counter() - opened) * 1000


def floor_of_loading_ms(folder: Path) -> float:
    log = folder / "_delta_log"
    checkpoints = list(log.glob("*.parquet"))
    codec_ms = floors.codec_ms(checkpoints, "snappy", None) if checkpoints else 0
    return floors.read_ms(log.iterdir()) + codec_ms


def _load_once(rig: Rig, source: Source, files: int) -> Load:
    with serve(rig, source, files) as (daemon, [table]):
        cold_ms = table.snapshot_ms()
        warm_ms = statistics.median(table.snapshot_ms() for _ in range(WARM_REQUESTS))
        peak_mb = daemon.peak_memory_bytes() / 1e6
        bare = floor_of_loading_ms(table.folder), floors.request_ms(daemon.port)
        daemon.stop()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peer = pool.submit(_open_with_delta_rs, table.folder, files).result()
    return Load(cold_ms, warm_ms, peak_mb, *bare, *peer)


def _load(rig: Rig, source: Source, files: int) -> Load:
    runs = [_load_once(rig, source, files) for _ in range(COLD_RUNS)]
    load = Load(*map(statistics.median, zip(*runs, strict=True)))
    note(
        f"{files:,} files from {source.value}: deltad loads in {load.cold_ms:.0f} ms and"
        f" {load.peak_mb:.0f} MB; delta-rs opens in {load.open_ms:.0f} ms and"
        f" {load.open_peak_mb:.0f} MB, and lists the files in {load.listing_ms:.0f} ms more"
    )
    return load._replace(peak_mb=max(run.peak_mb for run in runs))


def _sizes(rig: Rig) -> tuple[int, int]:
    return rig.files // 10, rig.files


def run_loads(rig: Rig) -> list[Result]:
    small, large = _sizes(rig)
    loads = {(s, files): _load(rig, s, files) for s in Source for files in (small, large)}
    results = []
    for source in Source:
        for files in (small, large):
            load = loads[source, files]
            name = f"Cold load of {files:,} files from {source.value}"
            target = SPEEDUP_MIN[source]
            floor = Floor(LOAD_FLOORS[source], load.read_ms)
            results.append(
                Result(name, "ms", load.cold_ms, load.open_ms, target, Goal.SHORTER, floor)
            )
        name = f"Time a file from {source.value}, {large:,} against {small:,}"
        large_us, small_us = (loads[source, n].cold_ms * 1000 / n for n in (large, small))
        results.append(Result(name, "us", large_us, small_us, TIME_PER_FILE_GROWTH_MAX, Goal.NEAR))
        name = f"Peak memory for {large:,} files from {source.value}"
        results.append(Result(name, "MB", loads[source, large].peak_mb, None, MEMORY_MB_MAX))
    for files in (small, large):
        # Against the quicker of delta-rs's two ways to open it.
        load = min((loads[source, files] for source in Source), key=lambda load: load.open_ms)
        name = f"Warm snapshot of {files:,} files"
        floor = Floor("an empty request", load.request_ms)
        results.append(
            Result(name, "ms", load.warm_ms, load.open_ms, WARM_SPEEDUP_MIN, Goal.SHORTER, floor)
        )
    return results


def run_commit_cost(rig: Rig) -> list[Result]:
    with serve(rig, Source.CHECKPOINT, *_sizes(rig)) as (daemon, [small, large]):
        floor_ms = floors.request_ms(daemon.port) + floors.write_ms(rig.directory)
        for table in (small, large):
            note(f"the first commit to {table.files:,} files takes {table.commit_ms():.0f} ms")
        # In turns, so that both meet the same disk.
        pairs = [(large.commit_ms(), small.commit_ms()) for _ in range(WARM_REQUESTS)]
        for table in (small, large):
            table.snapshot_ms()  # checks that every commit landed
    large_ms, small_ms = map(statistics.median, zip(*pairs, strict=True))
    name = "A commit to {1:,} files against {0:,}".format(*_sizes(rig))
    floor = Floor("an empty request, and a durable write", floor_ms)
    return [Result(name, "ms", large_ms, small_ms, COMMIT_GROWTH_MAX, Goal.NEAR, floor)]


def _commits_beside_a_load(rig: Rig, source: Source) -> Result:
    idle: list[float] = []
    busy: list[float] = []
    for _ in range(COLD_RUNS):
        with (
            serve(rig, source, COMMITS, rig.files) as (_, [other, large]),
            ThreadPoolExecutor(1) as pool,
        ):
            other.commit_ms()
            idle += (other.commit_ms() for _ in range(WARM_REQUESTS))
            loading = pool.submit(large.snapshot_ms)
            while not loading.done():
                busy.append(other.commit_ms())
            loading.result()
            other.snapshot_ms()  # checks that every commit landed
    note(
        f"{len(busy)} commits during loads from {source.value}: {statistics.mean(busy):.2f} ms on"
        f" average and {max(busy):.1f} ms at worst; idle, {statistics.mean(idle):.2f} ms and"
        f" {max(idle):.1f} ms"
    )
    name = f"Median commit while {rig.files:,} files load from {source.value}, against idle"
    busy_ms, idle_ms = statistics.median(busy), statistics.median(idle)
    return Result(name, "ms", busy_ms, idle_ms, COMMIT_SLOWDOWN_MAX, Goal.NEAR)


def run_neighbour(rig: Rig) -> list[Result]:
    return [_commits_beside_a_load(rig, source) for source in Source]
