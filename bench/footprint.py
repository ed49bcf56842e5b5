"""A daemon with many tables: how soon it is ready, and what it holds while idle."""

import contextlib
import http.client
import json
import shutil
import sqlite3
import statistics
import time
from pathlib import Path

from harness import Deltad, Storage
from harness.system import HOST, wait_until
from rig import Floor, Result, Rig, WrongResult, note

TABLES = 10_000
STARTS = 5
IDLE_S = 5
READY_MS_MAX = 1000
IDLE_MB_MAX = 30
SCHEMA = {
    "type": "struct",
    "fields": [{"name": "id", "type": "long", "nullable": True, "metadata": {}}],
}


def _write_tables(lake: Path) -> None:
    for number in range(TABLES):
        metadata = {
            "id": f"00000000-0000-4000-8000-{number:012}",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps(SCHEMA),
            "partitionColumns": [],
            "configuration": {},
        }
        protocol = {"minReaderVersion": 1, "minWriterVersion": 2}
        log = lake / f"team_{number % 100}/orders_{number}/_delta_log"
        log.mkdir(parents=True)
        actions = [{"protocol": protocol}, {"metaData": metadata}]
        (log / f"{0:020}.json").write_text("".join(json.dumps(a) + "\n" for a in actions))


def _give_each_table_a_record(daemon: Deltad) -> None:
    """The scheduler would take minutes to survey them all, so those left get a copy of one."""
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "deltad.db")) as state, state:
        (record,) = state.execute("SELECT record FROM upkeep").fetchone()
        state.execute("INSERT OR IGNORE INTO upkeep SELECT location, ? FROM tables", [record])


def _is_ready(daemon: Deltad) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, daemon.port)) as connection:
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except ConnectionError:
            return False


def _restart_ms(daemon: Deltad) -> float:
    daemon.stop()
    start = time.perf_counter()
    daemon.start(wait_for=None)
    wait_until(lambda: _is_ready(daemon), "deltad to be ready")
    return (time.perf_counter() - start) * 1000


def _count_tables(daemon: Deltad) -> int:
    count, query = 0, {"limit": "1000"}
    while True:
        page = daemon.get("/v1/tables", params=query).json()
        count += len(page["tables"])
        if not page.get("next_page_token"):
            return count
        query["page_token"] = page["next_page_token"]


def _idle_mb(daemon: Deltad, when: str) -> float:
    time.sleep(IDLE_S)
    lines = Path(f"/proc/{daemon.pid}/status").read_text().splitlines()
    mb = {line.split(":")[0]: int(line.split()[1]) * 1024 / 1e6 for line in lines if " kB" in line}
    note(f"{when}: {mb['RssAnon']:.1f} MB of its own, {mb['RssFile']:.1f} MB of mapped files")
    return mb["VmRSS"]


def run(rig: Rig) -> list[Result]:
    directory = rig.directory / "footprint"
    lake = Storage.folder(directory / "lake")
    _write_tables(directory / "lake")
    scheduled: dict[str, dict[str, object]] = {
        "maintenance": {"enabled": True},
        "policy all": {"tables": "*"},
    }
    with contextlib.closing(Deltad(rig.build_dir, directory, [lake], sections=scheduled)) as daemon:
        daemon.start()
        floor = Floor("no tables", statistics.median(_restart_ms(daemon) for _ in range(STARTS)))
        daemon.post("/v1/discover", {"location": lake.url}).raise_for_status()
        daemon.get("/v1/tables/team_0.orders_0/plan").raise_for_status()
        _idle_mb(daemon, "after registering them all")
        daemon.stop()
        _give_each_table_a_record(daemon)
        daemon.start()
        ready_ms = [_restart_ms(daemon) for _ in range(STARTS)]
        note(f"starts took {min(ready_ms):.0f} to {max(ready_ms):.0f} ms")
        idle_mb = _idle_mb(daemon, "after a start")
        if (count := _count_tables(daemon)) != TABLES:
            raise WrongResult(f"deltad has {count} of {TABLES} tables")
    shutil.rmtree(directory)
    return [
        Result(
            f"Ready with {TABLES:,} tables",
            "ms",
            statistics.median(ready_ms),
            None,
            READY_MS_MAX,
            floor=floor,
        ),
        Result("Resident while idle, with the scheduler on", "MB", idle_mb, None, IDLE_MB_MAX),
    ]
