"""Checkpointing a table of many files in a local folder, beside delta-rs.

Both start with nothing loaded. deltad is timed from the job's submission to its end, which takes in
reading its checkpoint back; delta-rs from `DeltaTable()` in a new Python that has done its imports.
"""

import json
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from deltalake import DeltaTable

import floors
from big_tables import COMMITS, Source, link_table
from during_job import children_cpu_seconds, commits_during_job, time_job
from harness.system import peak_memory_bytes
from large_tables import floor_of_loading_ms, serve
from rig import Floor, Goal, Result, Rig, WrongResult, note

RUNS = 3
SPEEDUP_MIN = 2
MEMORY_MB_MAX = 600
REQUEST: dict[str, object] = {"type": "checkpoint"}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def _advance(folder: Path) -> None:
    """Adds a version, so that the newest has no checkpoint yet."""
    info = {"commitInfo": {"timestamp": int(time.time() * 1000), "operation": "WRITE"}}
    (folder / f"_delta_log/{COMMITS:020}.json").write_text(json.dumps(info) + "\n")


def _check(folder: Path, files: int) -> None:
    pointer = json.loads((folder / "_delta_log/_last_checkpoint").read_text())
    if (pointer["version"], pointer["size"]) != (COMMITS, files + 2):
        raise WrongResult(f"the checkpoint of {files} files is {pointer}")


def _with_deltad(rig: Rig, source: Source) -> Cost:
    with serve(rig, source, rig.files) as (daemon, [table]):
        _advance(table.folder)
        job = time_job(daemon, table.folder.name, REQUEST)
        _check(table.folder, rig.files)
        return Cost(job.seconds, children_cpu_seconds(daemon.pid), job.worker_peak_mb)


def _create_checkpoint(folder: Path) -> Cost:
    start, cpu_start = time.perf_counter(), time.process_time()
    DeltaTable(folder, without_files=True).create_checkpoint()
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    return Cost(seconds, cpu_seconds, peak_memory_bytes(os.getpid()) / 1e6)


def _with_delta_rs(rig: Rig, source: Source) -> Cost:
    with (
        tempfile.TemporaryDirectory(dir=rig.directory) as directory,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        folder = Path(directory)
        link_table(folder, rig.files, source)
        _advance(folder)
        measured = pool.submit(_create_checkpoint, folder).result()
        _check(folder, rig.files)
        return measured


def _floor(rig: Rig, source: Source) -> Floor:
    with tempfile.TemporaryDirectory(dir=rig.directory) as directory:
        before, after = Path(directory, "before"), Path(directory, "after")
        link_table(before, rig.files, source)
        link_table(after, rig.files, Source.CHECKPOINT)
        write_ms = floors.codec_ms(list(after.glob("_delta_log/*.parquet")), None, "snappy")
        return Floor("a plain read, and the codec", (floor_of_loading_ms(before) + write_ms) / 1000)


def _compare(rig: Rig, source: Source) -> list[Result]:
    runs = [(_with_deltad(rig, source), _with_delta_rs(rig, source)) for _ in range(RUNS)]
    seconds = statistics.median(job.seconds for job, _ in runs)
    peer_seconds = statistics.median(peer.seconds for _, peer in runs)
    peak_mb = max(job.peak_mb for job, _ in runs)
    if peak_mb == 0:
        raise WrongResult("no worker was seen: the table is too small to measure")
    for name, costs in zip(("deltad", "delta-rs"), zip(*runs, strict=True), strict=True):
        note(
            f"from {source.value}, {name} takes {max(cost.peak_mb for cost in costs):.0f} MB and"
            f" {statistics.median(cost.cpu_seconds for cost in costs):.2f} s of CPU"
        )
    what = f"{rig.files:,} files from {source.value}"
    floor = _floor(rig, source)
    return [
        Result(
            f"Checkpoint of {what}", "s", seconds, peer_seconds, SPEEDUP_MIN, Goal.SHORTER, floor
        ),
        Result(f"Worker's peak memory for {what}", "MB", peak_mb, None, MEMORY_MB_MAX),
    ]


def _commit_latency(rig: Rig) -> Result:
    with serve(rig, Source.CHECKPOINT, rig.files) as (daemon, [table]):
        what = f"a checkpoint of {rig.files:,} files"
        latency, job = commits_during_job(daemon, table.folder.name, REQUEST, table.commit_ms, what)
        if not job["written"]:
            raise WrongResult(f"the job wrote no checkpoint: {job}")
        table.snapshot_ms()  # checks that every commit landed
        return latency


def run(rig: Rig) -> list[Result]:
    return [
        *(result for source in Source for result in _compare(rig, source)),
        _commit_latency(rig),
    ]
