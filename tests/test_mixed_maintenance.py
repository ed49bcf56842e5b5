"""Writers, RESTORE, OPTIMIZE, VACUUM, cleanup and killed workers at once, against a model of rows.

Each actor draws its steps from the seed; their interleaving is the machine's.
"""

import contextlib
import itertools
import json
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from botocore.exceptions import ClientError

from harness import Storage
from jobs import await_job, result_of, submit, workers
from random_tables import parquet
from tables import add, commit, creation, lines, ok, put, remove

SEEDS = [int(seed) for seed in os.environ.get("DELTAD_SEEDS", "1").split()]
RETENTION_S = 2
ROUNDS = 3
STEPS = 8
OLD_VERSIONS = 10
OLD_PIN = 6
KILLS_A_ROUND = 8
CONFLICTS = ("CONCURRENT_APPEND", "CONCURRENT_DELETE_DELETE", "CONCURRENT_DELETE_READ")
ID_ONLY = {
    "type": "struct",
    "fields": [{"name": "id", "type": "long", "nullable": True, "metadata": {}}],
}


class Lake:
    """One table, written a row to a file, and what deltad has acknowledged of it."""

    def __init__(self, deltad, location, write, fetch, options):
        self.deltad, self.location, self.options = deltad, location, options
        self.write, self.fetch = write, fetch
        self.changes = []  # (version, kind, argument)
        self.pins = set()
        self.deleted = {"vacuum": 0, "cleanup": 0}
        self.kills = self.compacted = 0
        self.ids = itertools.count(1000)
        self.keys = itertools.count()

    def route(self, name):
        return f"/v1/tables/t/{name}"

    def snapshot(self, **query):
        return ok(self.deltad.get(self.route("snapshot"), params=query))

    def settle(self, send):
        """Sends a request with one key until its outcome is known."""
        headers = {"Idempotency-Key": f"key-{next(self.keys)}"}
        for _ in range(200):
            response = send(headers)
            if response.status_code != 503:
                return response
            time.sleep(0.05)
        raise AssertionError(response.text)

    def record(self, response, kind, argument, *refusals):
        if response.status_code == 201:
            self.changes.append((response.json()["version"], kind, argument))
        else:
            assert response.json()["error"]["code"] in refusals, response.text

    def upload(self, row):
        content = parquet({"id": [row]})
        self.write(f"row-{row}.parquet", content)
        stats = {"numRecords": 1, "minValues": {"id": row}, "maxValues": {"id": row}}
        return add(f"row-{row}.parquet", len(content), stats=json.dumps(stats))

    def rows_by_version(self, newest):
        versions = []
        for version in range(newest + 1):
            rows = set(versions[-1]) if versions else set()
            for _, kind, argument in (c for c in self.changes if c[0] == version):
                if kind == "restore":
                    rows = set(versions[argument])
                elif kind == "add":
                    rows.add(argument)
                else:
                    assert rows >= set(argument), version
                    rows -= set(argument)
            versions.append(rows)
        return versions

    def rows_in(self, path):
        """None if VACUUM was faster."""
        try:
            return pq.read_table(pa.BufferReader(self.fetch(path)))["id"].to_pylist()
        except (FileNotFoundError, ClientError):
            return None

    def read(self, version):
        table = deltalake.DeltaTable(self.location, version, self.options)
        rows = deltalake.QueryBuilder().register("t", table).execute("SELECT id FROM t")
        return sorted(pa.table(rows.read_all())["id"].to_pylist())


def write_old_history(lake):
    """Versions of two months ago, each of which replaces the file of the one before."""
    long_ago_ms = int(time.time() - 60 * 86400) * 1000
    _, metadata = creation(
        schemaString=json.dumps(ID_ONLY), configuration={"delta.enableInCommitTimestamps": "true"}
    )
    features = {"writerFeatures": ["inCommitTimestamp"]}
    protocol = {"protocol": {"minReaderVersion": 1, "minWriterVersion": 7} | features}
    for version in range(OLD_VERSIONS):
        at_ms = long_ago_ms + version
        actions = [lake.upload(version)]
        lake.changes.append((version, "add", version))
        if version == 0:
            actions = [protocol, metadata, *actions]
        else:
            actions.append(remove(f"row-{version - 1}.parquet", deletionTimestamp=at_ms))
            lake.changes.append((version, "remove", [version - 1]))
        info = {"commitInfo": {"inCommitTimestamp": at_ms, "timestamp": at_ms}}
        ok(put(lake.deltad, lake.location, version, info, *actions), 201)
        if version % 5 == 4:
            result_of(lake.deltad, "checkpoint")


def append_in_worker(lake, _):
    row = next(lake.ids)
    content = parquet({"id": [row]})
    route = lake.route("append")
    response = lake.settle(lambda headers: lake.deltad.post(route, data=content, headers=headers))
    lake.record(response, "add", row)


def upload_and_commit(lake, _):
    row = next(lake.ids)
    lake.record(commit(lake.deltad, lake.upload(row)), "add", row, "FILE_CONDEMNED")


def delete_a_file(lake, draw):
    version = lake.snapshot()["version"]
    files = lines(lake.deltad.get(lake.route("files"), params={"version": version}).content)
    if files:
        file = draw.choice(files)
        action = remove(file["path"], deletionTimestamp=int(time.time() * 1000))
        rows = lake.rows_in(file["path"])
        lake.record(commit(lake.deltad, action, read_version=version), "remove", rows, *CONFLICTS)


def restore(lake, draw):
    """Often to a version whose files are expiring, which is the race that matters."""
    target = draw.randint(OLD_VERSIONS - 1, lake.snapshot()["version"])
    route, request = lake.route("restore"), {"version": target}
    response = lake.settle(lambda headers: lake.deltad.post(route, request, headers=headers))
    lake.record(response, "restore", target, "FILES_MISSING", "FILE_CONDEMNED")


def pin(lake, draw):
    version = draw.randint(OLD_VERSIONS, max(OLD_VERSIONS, lake.snapshot()["version"]))
    request = {"name": f"pin-{next(lake.keys)}", "version": version}
    response = lake.deltad.post(lake.route("pins"), request)
    if response.ok:
        lake.pins.add(version)
    else:
        assert response.status_code in (404, 409, 410, 422, 503), response.text


def run(lake, type, **request):
    job = await_job(lake.deltad, ok(submit(lake.deltad, type, **request), 202))
    if job["state"] != "succeeded":
        assert job["error"]["code"] == "WORKER_LOST", job
    elif type in lake.deleted:
        lake.deleted[type] += job["result"]["files"]
    elif type == "optimize":
        lake.compacted += job["result"]["files_removed"]


def optimize(lake, draw):
    run(lake, "optimize", **draw.choice([{"target_size": 1500}, {}, {"zorder_by": ["id"]}]))


def vacuum(lake, draw):
    hours = RETENTION_S / 3600
    run(lake, "vacuum", retention_hours=hours, force=True, lite=draw.random() < 0.3)


def tidy_log(lake, draw):
    run(lake, draw.choice(["checkpoint", "cleanup"]))


def kill_workers(lake, draw, stop):
    enough = lake.kills + KILLS_A_ROUND
    while lake.kills < enough and not stop.wait(draw.uniform(0.02, 0.4)):
        for pid in workers(lake.deltad):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                lake.kills += 1


def act(lake, draw, steps):
    for _ in range(STEPS):
        draw.choice(steps)(lake, draw)
        time.sleep(draw.uniform(0, 0.2))


def play_round(lake, draw):
    """Returns a time that no VACUUM of the round started after."""
    actors = [
        [append_in_worker, upload_and_commit],
        [upload_and_commit, delete_a_file, delete_a_file],
        [delete_a_file] * 4 + [restore] * 4 + [pin],
        [vacuum, vacuum, tidy_log],
        [optimize],
    ]
    stop = threading.Event()
    with ThreadPoolExecutor(len(actors) + 1) as pool:
        killer = pool.submit(kill_workers, lake, random.Random(draw.random()), stop)
        try:
            acts = [pool.submit(act, lake, random.Random(draw.random()), s) for s in actors]
            for done in acts:
                done.result()
        finally:
            stop.set()
        killer.result()
    vacuum(lake, draw)
    return time.time()


def assert_retained_versions_read(lake, vacuumed_s):
    newest = lake.snapshot()["version"]
    first = lake.snapshot(timestamp=int((vacuumed_s - RETENTION_S) * 1000))["version"]
    expected = lake.rows_by_version(newest)
    for version in sorted(lake.pins | set(range(first, newest + 1))):
        assert lake.read(version) == sorted(expected[version]), version


@pytest.fixture(params=["folder", "garage", "minio"])
def lake(request, make_deltad, tmp_path):
    quick_retries = {"store_timeout": "2s"}
    if request.param == "folder":
        storage = Storage.folder(tmp_path / "lake")
        (folder := tmp_path / "lake/t").mkdir()
        deltad = make_deltad([storage], server=quick_retries)
        access = (lambda k, v: (folder / k).write_bytes(v), lambda k: (folder / k).read_bytes())
        return Lake(deltad, f"{storage.url}/t", *access, None)
    bucket = request.getfixturevalue(request.param).new_bucket()
    deltad = make_deltad([bucket], server=quick_retries)
    access = (lambda k, v: bucket.put(f"t/{k}", v), lambda k: bucket.get(f"t/{k}"))
    return Lake(deltad, f"{bucket.url}/t", *access, bucket.storage_options)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_retained_version_stays_readable(lake, seed):
    draw = random.Random(seed)
    write_old_history(lake)
    ok(lake.deltad.post(lake.route("pins"), {"name": "old", "version": OLD_PIN}), 201)
    lake.pins.add(OLD_PIN)

    for number in range(ROUNDS):
        if number == ROUNDS - 1:
            assert lake.deltad.delete(lake.route("pins"), params={"pin": "old"}).ok
            lake.pins.remove(OLD_PIN)
        assert_retained_versions_read(lake, play_round(lake, draw))

    run(lake, "cleanup")
    assert_retained_versions_read(lake, time.time())
    assert lake.deleted["vacuum"] and lake.deleted["cleanup"] and lake.kills and lake.compacted
    assert {kind for _, kind, _ in lake.changes} == {"add", "remove", "restore"}
