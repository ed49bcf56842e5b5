"""A full VACUUM of a table on MinIO whose files have nearly all been removed, beside delta-rs's.

Each side loads the log, lists the table, deletes, and records the start and the end.
"""

import itertools
import json
import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from deltalake import DeltaTable, PostCommitHookProperties

from commit_rate import SCHEMA
from during_job import commits_during_job, time_job
from harness import Deltad
from rig import Floor, Goal, Result, Rig, WrongResult, note

LIVE_FILES = 100
FILES_PER_FOLDER = 1000
KEYS_PER_DELETE = 250
DELETES_AT_ONCE = 8
REQUEST: dict[str, object] = {"type": "vacuum", "retention_hours": 0, "force": True}


def _add(path: str) -> dict[str, object]:
    fields = {"partitionValues": {}, "size": 1, "modificationTime": 1, "dataChange": True}
    return {"add": {"path": path, **fields}}


def _write_log(rig: Rig, name: str, paths: list[str]) -> None:
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(SCHEMA),
        "partitionColumns": [],
        "configuration": {},
    }
    removal = {"deletionTimestamp": int(time.time() * 1000), "dataChange": True}
    log: list[list[dict[str, object]]] = [
        [{"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}, {"metaData": metadata}],
        [_add(path) for path in paths],
        [{"remove": {"path": path, **removal}} for path in paths[LIVE_FILES:]],
    ]
    for version, actions in enumerate(log):
        text = "".join(f"{json.dumps(action)}\n" for action in actions)
        rig.near.put(f"{name}/_delta_log/{version:020}.json", text.encode())


def _make_table(rig: Rig, name: str, expired: int) -> list[str]:
    """Returns the keys of the live files."""
    paths = [
        f"{number // FILES_PER_FOLDER:03}/part-{uuid.uuid4()}.snappy.parquet"
        for number in range(LIVE_FILES + expired)
    ]
    # So many PUTs would take far longer than what is measured. On one drive a small object is a
    # folder with one file, which does not hold the object's name.
    rig.near.put(f"{name}/{paths[0]}", b"x")
    folder = rig.directory / "data" / rig.near.name / name
    stored = (folder / paths[0] / "xl.meta").read_bytes()
    for path in paths[1:]:
        (folder / path).mkdir(parents=True)
        (folder / path / "xl.meta").write_bytes(stored)
    os.sync()
    _write_log(rig, name, paths)
    return sorted(f"{name}/{path}" for path in paths[:LIVE_FILES])


def _check(rig: Rig, name: str, live: list[str], deleted: int, expired: int) -> None:
    left = [key for key in rig.near.keys(f"{name}/") if "/_delta_log/" not in key]
    if deleted != expired or left != live:
        raise WrongResult(f"{name} deleted {deleted} of {expired} files, and left {len(left)}")


def _register(rig: Rig, daemon: Deltad, name: str) -> None:
    request = {"name": name, "location": f"{rig.far.url}/{name}"}
    daemon.post("/v1/tables", request).raise_for_status()


def _peer_seconds(rig: Rig, expired: int) -> float:
    live = _make_table(rig, "vacuum_peer", expired)
    # Its many bulk deletes at once can outlast the default of 30 s.
    options = rig.far.storage_options | {"timeout": "600s"}
    start = time.perf_counter()
    table = DeltaTable(f"{rig.far.url}/vacuum_peer", storage_options=options)
    deleted = table.vacuum(
        retention_hours=0,
        dry_run=False,
        enforce_retention_duration=False,
        full=True,
        post_commithook_properties=PostCommitHookProperties(False, False),
    )
    seconds = time.perf_counter() - start
    _check(rig, "vacuum_peer", live, len(deleted), expired)
    note(f"delta-rs took {seconds:.1f} s")
    return seconds


def _own_seconds(rig: Rig, daemon: Deltad, expired: int) -> float:
    live = _make_table(rig, "vacuum_own", expired)
    _register(rig, daemon, "vacuum_own")
    job = time_job(daemon, "vacuum_own", REQUEST)
    _check(rig, "vacuum_own", live, job.result["files"], expired)
    note(f"deltad took {job.seconds:.1f} s, and its worker {job.worker_peak_mb:.0f} MB")
    return job.seconds


def _floor(rig: Rig, expired: int) -> Floor:
    """Deletes keys that it is handed, so it neither reads the log nor lists."""
    live = _make_table(rig, "vacuum_floor", expired)
    keys = sorted(
        {key for key in rig.near.keys("vacuum_floor/") if "_delta_log" not in key} - {*live}
    )

    def delete(first: int) -> None:
        objects = [{"Key": key} for key in keys[first : first + KEYS_PER_DELETE]]
        rig.far.client.delete_objects(
            Bucket=rig.far.name, Delete={"Objects": objects, "Quiet": True}
        )

    start = time.perf_counter()
    with ThreadPoolExecutor(DELETES_AT_ONCE) as pool:
        list(pool.map(delete, range(0, len(keys), KEYS_PER_DELETE)))
    seconds = time.perf_counter() - start
    _check(rig, "vacuum_floor", live, len(keys), expired)
    return Floor("the deletions alone", seconds)


def _commits_meanwhile(rig: Rig, daemon: Deltad, expired: int) -> Result:
    live = _make_table(rig, "vacuum_busy", expired)
    _register(rig, daemon, "vacuum_busy")
    numbers = itertools.count()

    def commit_ms() -> float:
        request = {"actions": [_add(f"new-{next(numbers)}")]}
        start = time.perf_counter()
        daemon.post("/v1/tables/vacuum_busy/commits", request).raise_for_status()
        return (time.perf_counter() - start) * 1000

    latency, result = commits_during_job(daemon, "vacuum_busy", REQUEST, commit_ms, "a VACUUM")
    _check(rig, "vacuum_busy", live, result["files"], expired)
    return latency


def run(rig: Rig) -> list[Result]:
    expired = rig.files // 10
    with rig.deltad() as daemon:
        own, peer = _own_seconds(rig, daemon, expired), _peer_seconds(rig, expired)
        return [
            Result(
                f"VACUUM of {expired:,} objects",
                "s",
                own,
                peer,
                1,
                Goal.SHORTER,
                _floor(rig, expired),
            ),
            _commits_meanwhile(rig, daemon, expired),
        ]
