"""Each kind of input at a usual size and at ten times that, each on a new daemon.

CPU time is that of the daemon and its workers. Memory is what the input adds to the daemon's peak,
and the peak of its largest worker. Tables are in a local folder; the bulk delete goes to MinIO.
"""

import contextlib
import ctypes
import io
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from during_job import MEMORY_POLL_S, children_cpu_seconds, time_job, workers_peak_bytes
from harness import Deltad, Storage
from rig import Goal, Result, Rig, WrongResult
from tables import add, commit, create, ok, paths, remove, version_of, write_log

FACTOR = 10
# An item costs more once the input outgrows the CPU's caches. Quadratic work would give 100.
GROWTH_MAX = 1.5 * FACTOR
# Less than this is a thread's stack or an allocator's arena, and says nothing of the input.
MEMORY_MB_MIN = 1.0
REPEATS = 20

Work = Callable[[], None]


class Case(NamedTuple):
    what: str
    usual: int
    prepare: Callable[[Deltad, int], Work]
    """Makes an input of that size, and returns what is measured."""
    on_s3: bool = False


def _expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise WrongResult(f"expected {wanted}, not {found}")


def _struct(types: list[Any]) -> dict[str, Any]:
    fields = [
        {"name": f"c{i}", "type": type, "nullable": True, "metadata": {}}
        for i, type in enumerate(types)
    ]
    return {"type": "struct", "fields": fields}


def _actions(daemon: Deltad, count: int) -> Work:
    def work() -> None:
        version_of(commit(daemon, *(add(f"f{i}") for i in range(count))))
        _expect(len(paths(daemon)), count)
        version_of(commit(daemon, *(remove(f"f{i}") for i in range(count)), read_version=1))
        _expect(paths(daemon), [])

    create(daemon)
    return work


def _life_of_a_table(daemon: Deltad, **definition: object) -> Work:
    def work() -> None:
        create(daemon, **definition)
        version_of(commit(daemon, add("f")))
        ok(daemon.post("/v1/tables/t/alter", {"comment": "changed"}), 201)
        ok(daemon.get("/api/2.1/unity-catalog/tables/main.default.t"))
        ok(daemon.get("/api/2.1/unity-catalog/delta/v1/catalogs/main/schemas/default/tables/t"))
        _expect(time_job(daemon, "t", {"type": "checkpoint"}).result["version"], 2)

    return work


def _columns(daemon: Deltad, count: int) -> Work:
    return _life_of_a_table(daemon, schema=_struct(["long"] * count))


def _mapped_columns(daemon: Deltad, count: int) -> Work:
    properties = {"delta.columnMapping.mode": "name"}
    return _life_of_a_table(daemon, schema=_struct(["long"] * count), properties=properties)


def _nesting(daemon: Deltad, levels: int) -> Work:
    type: Any = "long"
    for _ in range(levels):
        type = _struct([type, "long"])
    return _life_of_a_table(daemon, schema=_struct([type] * 100))


def _properties(daemon: Deltad, count: int) -> Work:
    return _life_of_a_table(daemon, properties={f"key.{i}": "value" for i in range(count)})


def _terms(daemon: Deltad, count: int) -> Work:
    def work() -> None:
        condition = " OR ".join(f"id={-i}" for i in range(count))
        for _ in range(REPEATS):
            _expect(paths(daemon, where=condition), ["f0"])

    stats = '{{"numRecords":1,"minValues":{{"id":{0}}},"maxValues":{{"id":{0}}}}}'
    create(daemon)
    version_of(commit(daemon, *(add(f"f{i}", stats=stats.format(i)) for i in range(1000))))
    return work


def _tables(daemon: Deltad, count: int) -> Work:
    def work() -> None:
        for number in range(count):
            create(daemon, f"t{number}")
        listed = ok(
            daemon.get("/api/2.1/unity-catalog/tables?catalog_name=main&schema_name=default")
        )
        _expect(len(listed["tables"]), count)

    return work


def _keys(daemon: Deltad, count: int) -> Work:
    def work() -> None:
        for _ in range(REPEATS):
            _expect(len(s3.delete_objects(Bucket=bucket, Delete=request)["Deleted"]), count)

    s3, bucket = daemon.s3_client(), daemon.storages[0].url.split("/")[2]
    request = {"Objects": [{"Key": f"scaling-{count}/t/f{i}"} for i in range(count)]}
    return work


def _commits(daemon: Deltad, count: int) -> Work:
    def work() -> None:
        _expect(len(paths(daemon)), count)
        _expect(version_of(commit(daemon, add("last"), key="k")), count + 1)
        _expect(time_job(daemon, "t", {"type": "checkpoint"}).result["version"], count + 1)

    folder = create(daemon).removeprefix("file://")
    write_log(folder, *([add(f"f{i}")] for i in range(count)), first=1)
    return work


def _append(daemon: Deltad, rows: pa.Table, files: int) -> Work:
    content = io.BytesIO()
    pq.write_table(rows, content)

    def work() -> None:
        result = ok(daemon.post("/v1/tables/t/append", data=content.getvalue(), timeout=600), 201)
        _expect((result["files"], result["rows"]), (files, rows.num_rows))

    return work


def _partitions(daemon: Deltad, count: int) -> Work:
    create(daemon, schema=_struct(["long", "long"]), partition_columns=["c0"])
    return _append(daemon, pa.table({"c0": [*range(count)] * 10, "c1": range(count * 10)}), count)


def _appended_columns(daemon: Deltad, count: int) -> Work:
    create(daemon, schema=_struct(["long"] * count), partition_columns=[f"c{count - 1}"])
    return _append(daemon, pa.table({f"c{i}": [i] * 10 for i in range(count)}), 1)


def _altered_columns(daemon: Deltad, count: int) -> Work:
    def work() -> None:
        time_job(daemon, "t", {"type": "iceberg"})
        ok(daemon.post("/v1/tables/t/alter", changes), 201)
        _expect(time_job(daemon, "t", {"type": "iceberg"}).result["version"], 2)

    changes = {
        "add_columns": [{"name": f"new{i}", "type": "long"} for i in range(count)],
        "column_comments": {f"c{i}": "changed" for i in range(count)},
    }
    _appended_columns(daemon, count)()
    return work


CASES = [
    Case("actions in a commit", 10_000, _actions),
    Case("columns", 2000, _columns),
    Case("mapped columns", 2000, _mapped_columns),
    Case("levels of nesting", 3, _nesting),
    Case("properties", 10_000, _properties),
    Case("terms of a condition", 150, _terms),
    Case("tables", 1000, _tables),
    Case("keys in a bulk delete", 100, _keys, on_s3=True),
    Case("commits in a log", 5000, _commits),
    Case("partitions in an append", 1000, _partitions),
    Case("columns in an append", 1000, _appended_columns),
    Case("columns altered between Iceberg exports", 1000, _altered_columns),
]


def _cpu_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    _expect(ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)), 0)
    return time.clock_gettime(clock.value) + children_cpu_seconds(pid)


def _cost(rig: Rig, case: Case, size: int) -> tuple[float, float]:
    """Milliseconds of CPU, and megabytes."""
    with tempfile.TemporaryDirectory(dir=rig.directory) as directory:
        storages = [Storage.s3(rig.near, prefix=f"scaling-{size}")] if case.on_s3 else []
        daemon = Deltad(rig.build_dir, Path(directory), storages)
        with contextlib.closing(daemon), ThreadPoolExecutor(1) as pool:
            work = case.prepare(daemon.start(), size)
            cpu, memory, worker = _cpu_seconds(daemon.pid), daemon.peak_memory_bytes(), 0
            running = pool.submit(work)
            while not wait([running], MEMORY_POLL_S / 5).done:
                worker = max(worker, workers_peak_bytes(daemon))
            running.result()
            grown_mb = (daemon.peak_memory_bytes() - memory + worker) / 1e6
            return (_cpu_seconds(daemon.pid) - cpu) * 1000, max(grown_mb, MEMORY_MB_MIN)


def run(rig: Rig) -> list[Result]:
    results = []
    for case in CASES:
        usual, large = _cost(rig, case, case.usual), _cost(rig, case, case.usual * FACTOR)
        sizes = f"{case.usual * FACTOR:,} {case.what}, against {case.usual:,}"
        results += [
            Result(f"CPU for {sizes}", "ms", large[0], usual[0], GROWTH_MAX, Goal.NEAR),
            Result(f"Memory for {sizes}", "MB", large[1], usual[1], GROWTH_MAX, Goal.NEAR),
        ]
    return results
