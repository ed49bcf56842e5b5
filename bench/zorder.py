"""Z-order of a table in a local folder, beside delta-rs's.

Both write zstd at level 1 on the same number of threads. deltad's worker has a cap on its memory,
and its time takes in reading its output back; delta-rs has no cap. The two columns have the same
range, since delta-rs interleaves the bits of values and would otherwise order by one column alone.
"""

import random
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from deltalake import DeltaTable, WriterProperties

from floors import THREADS
from rig import Floor, Goal, Result, Rig, note
from small_files import (
    PARTIES,
    SALES,
    Cost,
    check_rows,
    deltad_cost,
    linked_table,
    live_files,
    peer_cost,
    rewrite_floor,
)

SPEEDUP_MIN = 1.5
MEMORY_MB_MAX = 512
MEMORY_GROWTH_MAX = 1.25
TARGET_BYTES = 16 * 2**20
COLUMNS = ["customer", "merchant"]
QUERIES = 1000

Side = Callable[[Rig, Path], Cost]


class Outcome(NamedTuple):
    seconds: float
    peak_mb: float
    skipped_percent: dict[str, float]
    floor: Floor


def _with_deltad(rig: Rig, table: Path) -> Cost:
    request = {"type": "optimize", "zorder_by": COLUMNS, "target_size": TARGET_BYTES}
    return deltad_cost(rig, table, request, {"worker_memory": f"{MEMORY_MB_MAX} MB"})


def _z_order(table: Path) -> None:
    DeltaTable(table).optimize.z_order(
        COLUMNS,
        target_size=TARGET_BYTES,
        max_concurrent_tasks=THREADS,
        writer_properties=WriterProperties(compression="ZSTD", compression_level=1),
    )


def _with_delta_rs(_: Rig, table: Path) -> Cost:
    return peer_cost(_z_order, table)


def _skipped_percent(adds: list[dict[str, int]], column: str) -> float:
    """Of the files, by their statistics, for `column = value`."""
    values = random.Random(1).sample(range(PARTIES), QUERIES)
    return 100 * statistics.mean(
        not add[f"min.{column}"] <= value <= add[f"max.{column}"]
        for value in values
        for add in adds
    )


def _measure(rig: Rig, name: str, side: Side, copies: int = 1) -> Outcome:
    with linked_table(SALES, copies) as table:
        cost = side(rig, table)
        check_rows(live_files(table), SALES, copies)
        floor = rewrite_floor(SALES, live_files(table))
        adds = pa.table(DeltaTable(table).get_add_actions(flatten=True)).to_pylist()
    note(
        f"{SALES.files * copies:,} files: {name} takes {cost.seconds:.2f} s,"
        f" {cost.cpu_seconds:.2f} s of CPU and {cost.peak_mb:.0f} MB, and writes"
        f" {sum(add['size_bytes'] for add in adds) / 1e6:.1f} MB in {len(adds)} files"
    )
    skipped = {column: _skipped_percent(adds, column) for column in COLUMNS}
    return Outcome(cost.seconds, cost.peak_mb, skipped, floor)


def run(rig: Rig) -> list[Result]:
    own = _measure(rig, "deltad", _with_deltad)
    peer = _measure(rig, "delta-rs", _with_delta_rs)
    name = f"Z-order of {SALES.files:,} files"
    return [
        Result(name, "s", own.seconds, peer.seconds, SPEEDUP_MIN, Goal.SHORTER, own.floor),
        Result(f"{name}: worker's peak memory", "MB", own.peak_mb, None, MEMORY_MB_MAX),
        *(
            Result(f"{name}: skipped by {column}", "%", skipped, peer.skipped_percent[column], 1)
            for column, skipped in own.skipped_percent.items()
        ),
    ]


def run_memory(rig: Rig) -> list[Result]:
    once, tenfold = (_measure(rig, "deltad", _with_deltad, n).peak_mb for n in (1, 10))
    name = f"Z-order of {10 * SALES.files:,} files: worker's peak memory"
    return [
        Result(name, "MB", tenfold, None, MEMORY_MB_MAX),
        Result(f"{name}, against a tenth", "MB", tenfold, once, MEMORY_GROWTH_MAX, Goal.NEAR),
    ]
