"""Tables of many small files, and the rewriting of them by deltad and by its peers.

The files take long to make, so they are kept in the tool cache. They are written as Spark would:
snappy, with dictionaries. Each side runs in a new process, with as many threads as there are CPUs.
"""

import contextlib
import functools
import importlib
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import pyarrow.parquet as pq
from deltalake import DeltaTable, convert_to_deltalake

from during_job import children_cpu_seconds, time_job
from floors import THREADS, codec_ms
from harness import Deltad, Storage
from harness.system import peak_memory_bytes
from rig import CACHE, Floor, Rig, WrongResult, note

FORMAT = 1
"""Part of a cached table's name: raise it when what is written changes."""
FIRST_COMMIT = f"_delta_log/{0:020}.json"
FIRST_MICROS = 1767225600 * 10**6
ROWS_AT_ONCE = 100_000
PARTIES = 1_000_000
ROW = pl.col("row")


def _below(limit: int, seed: int) -> pl.Expr:
    return (ROW.hash(seed) % limit).cast(pl.Int64)


def _word(prefix: str, choices: int, seed: int) -> pl.Expr:
    return pl.format(prefix + "-{}", _below(choices, seed))


def _sometimes(value: pl.Expr, seed: int) -> pl.Expr:
    return pl.when(_below(10, seed) > 0).then(value)


def _events() -> dict[str, pl.Expr]:
    """`id` and `at` rise; the others are spread evenly over every file."""
    return {
        "id": ROW,
        "at": (FIRST_MICROS + ROW * 10_000 + _below(10_000, 1)).cast(pl.Datetime("us", "UTC")),
        "customer": _below(PARTIES, 2),
        "session": _word("session", 10**12, 3),
        "country": _word("country", 50, 4),
        "product": _word("product", 2000, 5),
        "amount": _sometimes(_below(100_000, 6) / 100, 7),
        "score": _below(2**53, 8) / 2**53,
    }


def _sales() -> dict[str, pl.Expr]:
    return _events() | {"merchant": _below(PARTIES, 9)}


def _section(seed: int) -> pl.Expr:
    """Ten leaves, of which three are in lists."""
    tags = pl.concat_list([_word("tag", 200, seed + i) for i in range(4)])
    lines = pl.concat_list(
        pl.struct(item=_word("item", 1000, seed + i), count=_below(10, seed + i + 3))
        for i in range(4, 7)
    )
    return pl.struct(
        key=_below(10**9, seed + 10),
        kind=_word("kind", 12, seed + 11),
        level=_sometimes(_below(100, seed + 12).cast(pl.Int32), seed + 13),
        active=_below(2, seed + 14) == 0,
        place=_sometimes(
            pl.struct(
                city=_word("city", 500, seed + 15),
                x=_below(36_000, seed + 16) / 100,
                note=pl.when(_below(10, seed + 17) == 0).then(_word("note", 10**9, seed + 18)),
            ),
            seed + 19,
        ),
        tags=tags.list.head(_below(5, seed + 20)),
        lines=_sometimes(lines.list.head(_below(4, seed + 21)), seed + 22),
    )


def _profiles() -> dict[str, pl.Expr]:
    return {"id": ROW} | {f"section_{number}": _section(100 * number) for number in range(10)}


@dataclass(frozen=True)
class Shape:
    name: str
    columns: Callable[[], dict[str, pl.Expr]]
    files: int
    file_rows: int


EVENTS = Shape("events", _events, 1000, 10_000)
SALES = Shape("sales", _sales, 1000, 10_000)
PROFILES = Shape("profiles", _profiles, 200, 5000)


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _write_table(folder: Path, shape: Shape) -> None:
    files_at_once = ROWS_AT_ONCE // shape.file_rows
    for first in range(0, shape.files, files_at_once):
        end = min(first + files_at_once, shape.files)
        numbers = pl.int_range(first * shape.file_rows, end * shape.file_rows, eager=True)
        rows = pl.DataFrame({"row": numbers}).select(**shape.columns()).to_arrow()
        for number in range(first, end):
            part = rows.slice((number - first) * shape.file_rows, shape.file_rows)
            pq.write_table(part, folder / f"part-{number:05}.parquet", store_schema=False)
    convert_to_deltalake(folder)


def _cached_table(shape: Shape) -> Path:
    table = CACHE / f"bench/{shape.name}-{FORMAT}-{shape.files}x{shape.file_rows}"
    if not table.exists():
        note(f"writing {shape.files:,} files to {table}")
        table.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=table.parent) as directory:
            Path(directory, "table").mkdir()
            in_new_process(_write_table, Path(directory, "table"), shape)
            Path(directory, "table").rename(table)
    return table


@contextlib.contextmanager
def linked_table(shape: Shape, copies: int = 1) -> Iterator[Path]:
    """A new table of hard links, which has each cached file `copies` times. It is alone in its
    parent folder, which is in the cache since links cannot leave a file system."""
    cached = _cached_table(shape)
    actions = [json.loads(line) for line in (cached / FIRST_COMMIT).read_text().splitlines()]
    adds = sorted((each["add"] for each in actions if "add" in each), key=lambda add: add["path"])
    actions = [each for each in actions if "add" not in each]
    with tempfile.TemporaryDirectory(prefix="run-", dir=cached.parent) as directory:
        table = Path(directory, shape.name)
        (table / "_delta_log").mkdir(parents=True)
        for add in adds:
            (cached / add["path"]).read_bytes()  # no side should be the one to fill the page cache
        for copy in range(copies):
            for add in adds:
                path = f"{copy}-{add['path']}"
                (table / path).hardlink_to(cached / add["path"])
                written = {"path": path, "modificationTime": FIRST_MICROS // 1000 + len(actions)}
                actions.append({"add": add | written})
        (table / FIRST_COMMIT).write_text("".join(f"{json.dumps(each)}\n" for each in actions))
        yield table


def rewrite_floor(shape: Shape, written: list[str]) -> Floor:
    """Decompressing the shape's files, and compressing those that were made of them."""
    read_ms = codec_ms(sorted(_cached_table(shape).glob("*.parquet")), "snappy", None)
    write_ms = codec_ms([Path(file) for file in written[:2]], None, "zstd")
    share = sum(map(os.path.getsize, written[:2])) / sum(map(os.path.getsize, written))
    return Floor("the codecs", (read_ms + write_ms / share) / 1000)


def duckdb() -> Any:
    """A connection. DuckDB has a folder of its own, which bench/run fills."""
    sys.path.append(str(CACHE / "engines/duckdb"))
    config = {"threads": THREADS, "autoinstall_known_extensions": False}
    connection = importlib.import_module("duckdb").connect(config=config)
    connection.execute("SET enable_progress_bar = false")
    return connection


def live_files(table: Path) -> list[str]:
    return [uri.removeprefix("file://") for uri in DeltaTable(table).file_uris()]


def _fingerprint(files: list[str]) -> tuple[int, int]:
    with duckdb() as connection:
        query = "SELECT count(*), sum(hash(t)) FROM read_parquet(?) t"
        count, total = connection.execute(query, [files]).fetchone()
    return count, total


@functools.cache
def _expected_fingerprint(shape: Shape) -> tuple[int, int]:
    return _fingerprint(live_files(_cached_table(shape)))


def check_rows(files: list[str], shape: Shape, copies: int = 1) -> None:
    """The files hold the shape's rows, in any order, as DuckDB reads them."""
    expected = tuple(copies * part for part in _expected_fingerprint(shape))
    if (found := _fingerprint(files)) != expected:
        raise WrongResult(f"the count and hash of {shape.name} are {found}, not {expected}")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def _measure(work: Callable[..., object], *arguments: object) -> Cost:
    start, cpu_start = time.perf_counter(), time.process_time()
    work(*arguments)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    return Cost(seconds, cpu_seconds, peak_memory_bytes(os.getpid()) / 1e6)


def peer_cost(work: Callable[..., object], *arguments: object) -> Cost:
    """Of a call in a new Python that has done its imports."""
    cost: Cost = in_new_process(_measure, work, *arguments)
    return cost


def deltad_cost(
    rig: Rig, table: Path, request: dict[str, object], settings: Mapping[str, object] | None = None
) -> Cost:
    """Of a job in a new deltad, from submission to its end. `settings` are of [maintenance]."""
    sections = {"maintenance": {"worker_threads": THREADS, **(settings or {})}}
    with tempfile.TemporaryDirectory(dir=rig.directory) as directory:
        storages = [Storage.folder(table.parent)]
        daemon = Deltad(rig.build_dir, Path(directory), storages, sections=sections)
        with contextlib.closing(daemon):
            location = {"name": table.name, "location": f"file://{table}"}
            daemon.start().post("/v1/tables", location).raise_for_status()
            job = time_job(daemon, table.name, request)
            if job.worker_peak_mb == 0:
                raise WrongResult("no worker was seen: the table is too small to measure")
            return Cost(job.seconds, children_cpu_seconds(daemon.pid), job.worker_peak_mb)
