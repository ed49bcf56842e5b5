"""Compaction of a table in a local folder, beside delta-rs's and a DuckDB COPY of the same files.

All write zstd at level 1, on the same number of threads. deltad's time takes in reading its output
back and committing it; DuckDB neither reads the log nor commits.
"""

import os
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from deltalake import DeltaTable, WriterProperties

from floors import THREADS
from rig import Floor, Goal, Result, Rig, WrongResult, note
from small_files import (
    EVENTS,
    PROFILES,
    Cost,
    Shape,
    check_rows,
    deltad_cost,
    duckdb,
    linked_table,
    live_files,
    peer_cost,
    rewrite_floor,
)

RUNS = 3
SPEEDUP_MIN = 1.5
BYTES_RATIO_MAX = 1.1
MEMORY_MB_MAX = 256
MEMORY_GROWTH_MAX = 1.25
TARGET_BYTES = 256 * 2**20
ZSTD_LEVEL = 1
REQUEST: dict[str, object] = {"type": "optimize", "target_size": TARGET_BYTES}

Side = Callable[[Rig, Path], tuple[Cost, list[str]]]
"""Compacts a table. Returns the cost, and the files that then hold the rows."""


class Outcome(NamedTuple):
    seconds: float
    peak_mb: float
    output_mb: float
    floor: Floor | None


def _with_deltad(rig: Rig, table: Path) -> tuple[Cost, list[str]]:
    return deltad_cost(rig, table, REQUEST), live_files(table)


def _compact(table: Path) -> None:
    properties = WriterProperties(compression="ZSTD", compression_level=ZSTD_LEVEL)
    DeltaTable(table).optimize.compact(
        target_size=TARGET_BYTES, max_concurrent_tasks=THREADS, writer_properties=properties
    )


def _with_delta_rs(_: Rig, table: Path) -> tuple[Cost, list[str]]:
    return peer_cost(_compact, table), live_files(table)


def _copy(files: list[str], output: str) -> None:
    options = f"FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL {ZSTD_LEVEL}"
    duckdb().execute(
        f"COPY (FROM read_parquet($files)) TO $output ({options})",
        {"files": files, "output": output},
    )


def _with_duckdb(_: Rig, table: Path) -> tuple[Cost, list[str]]:
    output = str(table / "copy.parquet")
    return peer_cost(_copy, sorted(live_files(table)), output), [output]


def _measure(rig: Rig, name: str, side: Side, shape: Shape, runs: int, copies: int = 1) -> Outcome:
    """The median time and the greatest memory. The rows of the first run are checked."""
    costs: list[Cost] = []
    floor = None
    for _ in range(runs):
        with linked_table(shape, copies) as table:
            cost, files = side(rig, table)
            if len(files) > shape.files * copies // 20:
                raise WrongResult(f"{name} left {len(files)} files of {shape.name}")
            if not costs:
                check_rows(files, shape, copies)
                floor = (
                    rewrite_floor(shape, files) if side is _with_deltad and copies == 1 else None
                )
            costs.append(cost)
            output_mb = sum(map(os.path.getsize, files)) / 1e6
    seconds = statistics.median(cost.seconds for cost in costs)
    cpu_seconds = statistics.median(cost.cpu_seconds for cost in costs)
    peak_mb = max(cost.peak_mb for cost in costs)
    note(
        f"{shape.files * copies:,} files of {shape.name}: {name} takes {seconds:.2f} s,"
        f" {cpu_seconds:.2f} s of CPU and {peak_mb:.0f} MB, and writes {output_mb:.1f} MB"
        f" in {len(files)} files"
    )
    return Outcome(seconds, peak_mb, output_mb, floor)


def _compare(rig: Rig, shape: Shape, what: str) -> list[Result]:
    own = _measure(rig, "deltad", _with_deltad, shape, RUNS)
    peer = _measure(rig, "delta-rs", _with_delta_rs, shape, RUNS)
    _measure(rig, "DuckDB", _with_duckdb, shape, 1)
    name = f"Compaction of {shape.files:,} {what}"
    return [
        Result(name, "s", own.seconds, peer.seconds, SPEEDUP_MIN, Goal.SHORTER, own.floor),
        Result(f"{name}: output", "MB", own.output_mb, peer.output_mb, BYTES_RATIO_MAX, Goal.NEAR),
        Result(f"{name}: worker's peak memory", "MB", own.peak_mb, None, MEMORY_MB_MAX),
    ]


def run(rig: Rig) -> list[Result]:
    return [*_compare(rig, EVENTS, "files"), *_compare(rig, PROFILES, "wide nested files")]


def run_memory(rig: Rig) -> list[Result]:
    once, tenfold = (_measure(rig, "deltad", _with_deltad, EVENTS, 1, n).peak_mb for n in (1, 10))
    name = f"Compaction of {10 * EVENTS.files:,} files: worker's peak memory"
    return [
        Result(name, "MB", tenfold, None, MEMORY_MB_MAX),
        Result(f"{name}, against a tenth", "MB", tenfold, once, MEMORY_GROWTH_MAX, Goal.NEAR),
    ]
