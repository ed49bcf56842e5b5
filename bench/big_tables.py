"""Logs of tables with many files. They take long to make, so they are kept in the tool cache."""

import json
import multiprocessing
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from enum import Enum
from pathlib import Path

from deltalake import DeltaTable

from rig import CACHE, note

FORMAT = 1
"""Part of a cached log's name: raise it when what is written changes."""
COMMITS = 100
FIRST_DAY = date(2026, 1, 1)
FIRST_MS = 1767225600000
DAY_MS = 86_400_000
COLUMNS = {"id": "long", "at": "timestamp", "user": "string", "amount": "double", "day": "date"}
ADD_LINE = (
    '{"add":{"path":"day=%(day)s/part-%(part)05d-%(uuid)s.c000.snappy.parquet",'
    '"partitionValues":{"day":"%(day)s"},"size":%(size)d,"modificationTime":%(ms)d,'
    '"dataChange":true,"stats":'
    + json.dumps(
        '{"numRecords":%(rows)d,'
        '"minValues":{"id":%(id)d,"at":"%(day)sT%(minute)s:00.000Z",'
        '"user":"user-0%(low)07x","amount":%(least).2f},'
        '"maxValues":{"id":%(last_id)d,"at":"%(day)sT%(minute)s:59.999Z",'
        '"user":"user-f%(high)07x","amount":%(most).2f},'
        '"nullCount":{"id":0,"at":0,"user":%(nulls)d,"amount":0}}'
    )
    + "}}\n"
)


class Source(Enum):
    JSON = "JSON"
    CHECKPOINT = "a checkpoint"


def add_line(chance: random.Random, version: int, number: int) -> str:
    """The `add` action of a table's file `number`, with its line end."""
    digits = f"{chance.getrandbits(128):032x}"
    rows = 50_000 + chance.getrandbits(15)
    return ADD_LINE % {
        "day": FIRST_DAY + timedelta(version),
        "part": number % 100_000,
        "uuid": f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}",
        "size": rows * 40 + chance.getrandbits(16),
        "ms": FIRST_MS + version * DAY_MS + chance.getrandbits(20),
        "rows": rows,
        "id": number * 100_000,
        "last_id": number * 100_000 + rows - 1,
        "minute": f"{number // 60 % 24:02}:{number % 60:02}",
        "low": chance.getrandbits(28),
        "high": chance.getrandbits(28),
        "least": chance.random() * 10,
        "most": 1000 + chance.random() * 9000,
        "nulls": chance.getrandbits(6),
    }


def _creation() -> list[dict[str, object]]:
    fields = [{"name": n, "type": t, "nullable": True, "metadata": {}} for n, t in COLUMNS.items()]
    metadata = {
        "id": "00000000-0000-4000-8000-000000000001",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": ["day"],
        "configuration": {},
        "createdTime": FIRST_MS,
    }
    return [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}]


def _write_log(log: Path, files: int) -> None:
    chance = random.Random(files)
    log.mkdir()
    for version in range(COMMITS):
        info = {"commitInfo": {"timestamp": FIRST_MS + version * DAY_MS, "operation": "WRITE"}}
        actions = [info, *(_creation() if version == 0 else [])]
        numbers = range(files * version // COMMITS, files * (version + 1) // COMMITS)
        with (log / f"{version:020}.json").open("w") as commit:
            commit.writelines(json.dumps(a, separators=(",", ":")) + "\n" for a in actions)
            commit.writelines(add_line(chance, version, number) for number in numbers)
    DeltaTable(log.parent).create_checkpoint()


def _cached_log(files: int) -> Path:
    cache = CACHE / "bench"
    log = cache / f"log-{FORMAT}-{files}"
    if not log.exists():
        note(f"writing a log of {files:,} files to {log}")
        cache.mkdir(parents=True, exist_ok=True)
        # In a process of its own, which gives back the memory that the checkpoint takes.
        with (
            tempfile.TemporaryDirectory(dir=cache) as table,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        ):
            pool.submit(_write_log, Path(table, "_delta_log"), files).result()
            Path(table, "_delta_log").rename(log)
    return log


def link_table(table: Path, files: int, source: Source) -> None:
    """Makes a table of links to the cached log, so that commits to it leave that as it is.

    With the checkpoint come no earlier commits, so a reader has only the one way to load it.
    """
    (table / "_delta_log").mkdir(parents=True)
    for file in _cached_log(files).iterdir():
        is_newest_commit = file.name == f"{COMMITS - 1:020}.json"
        if is_newest_commit or ("checkpoint" in file.name) == (source is Source.CHECKPOINT):
            (table / "_delta_log" / file.name).symlink_to(file)
            file.read_bytes()  # neither side should be the one to fill the page cache
