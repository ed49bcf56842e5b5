"""Backups, and retries that outlive the daemon's own state."""

import contextlib
import hashlib
import io
import itertools
import json
import shutil
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests

from harness import Principal, wait_until
from tables import add, added, commit, create, ok, read_log, refused, version_of

QUICK = {"store_timeout": "1s", "owner_lease": "2s"}
TRAILER = b"\ndeltad backup, SHA-256 "
on_garage = pytest.mark.parametrize("bucket", ["garage"], indirect=True)


def ctl(deltad, *arguments, status=0, principal=None):
    who = deltad.principal(principal)
    done = subprocess.run(
        [deltad.build_dir / "deltactl", "--url", deltad.url, "--json", *arguments],
        env={"DELTAD_TOKEN": who.secret} if who else {},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stderr
    return done.stderr if status else json.loads(done.stdout)


def lake(make_deltad, bucket):
    deltad = make_deltad([bucket], server=QUICK)
    create(deltad, location=f"{bucket.url}/t")
    return deltad


def take_over(deltad, bucket):
    ctl(deltad, "takeover", "lake")
    if deltad.get("/v1/tables/t").status_code == 404:
        ok(deltad.post("/v1/tables", {"name": "t", "location": f"{bucket.url}/t"}), 201)


@contextlib.contextmanager
def load(deltad):
    """Yields the version of each keyed append so far. Each is sent until it is answered."""
    versions = {}
    stop = threading.Event()

    def write(client):
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            name = f"{client}-{number}"
            deadline = time.monotonic() + 60
            while name not in versions:
                assert time.monotonic() < deadline
                with contextlib.suppress(requests.RequestException):
                    response = commit(deltad, add(name), key=name)
                    if response.status_code not in (404, 503):
                        versions[name] = version_of(response)
                time.sleep(0.02)

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(write, client) for client in range(4)]
        try:
            yield versions
        finally:
            stop.set()
        for client in clients:
            client.result()


def await_more(versions):
    goal = len(versions) + 15
    wait_until(lambda: len(versions) >= goal, "commits", 60)


def assert_each_landed_once(deltad, bucket, versions):
    for name, version in versions.items():
        assert version_of(commit(deltad, add(name), key=name)) == version
    assert sorted(added(read_log(bucket, "t"))) == sorted(versions.items())


def edited(backup, script):
    """A sound backup of the database after `script`."""
    path = backup.with_name("edited")
    path.write_bytes(backup.read_bytes().rpartition(TRAILER)[0])
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    content = path.read_bytes()
    path.write_bytes(content + TRAILER + hashlib.sha256(content).hexdigest().encode() + b"\n")
    return path


def test_the_data_directory_deleted_under_load_doubles_nothing(make_deltad, bucket):
    deltad = lake(make_deltad, bucket)
    with load(deltad) as versions:
        await_more(versions)
        deltad.kill()
        shutil.rmtree(deltad.data_dir)
        take_over(deltad.start("/healthz"), bucket)
        await_more(versions)
    assert_each_landed_once(deltad, bucket, versions)


@on_garage
def test_an_old_backup_taken_under_load_doubles_nothing(make_deltad, bucket, tmp_path):
    deltad = lake(make_deltad, bucket)
    backup = tmp_path / "backup"
    with load(deltad) as versions:
        await_more(versions)
        assert ctl(deltad, "backup", backup)["size_bytes"] == backup.stat().st_size
        await_more(versions)
        deltad.kill()
        ctl(deltad, "restore-backup", backup, deltad.data_dir)
        deltad.start("/healthz")
        refused(commit(deltad, add("early"), key="early"), 503, "NOT_OWNER")
        ctl(deltad, "takeover", "lake")
        await_more(versions)
    assert_each_landed_once(deltad, bucket, versions)


def test_a_backup_of_many_steps_is_consistent_under_load(deltad, tmp_path):
    create(deltad)
    deltad.stop()
    with contextlib.closing(sqlite3.connect(deltad.data_dir / "deltad.db")) as database:
        database.executescript("CREATE TABLE ballast AS SELECT zeroblob(30000000)")
    with load(deltad.start()) as versions:
        await_more(versions)
        before = len(versions)
        ctl(deltad, "backup", tmp_path / "backup")
    ctl(deltad, "restore-backup", tmp_path / "backup", tmp_path / "new")
    with contextlib.closing(sqlite3.connect(tmp_path / "new/deltad.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT count(*) FROM receipts").fetchone()[0] > before
    assert not list(deltad.data_dir.glob("backup*"))


@on_garage
def test_every_kind_of_retry_is_known_to_each_later_owner(make_deltad, bucket):
    first = lake(make_deltad, bucket)
    rows = io.BytesIO()
    pq.write_table(pa.table({"id": [1, 2]}), rows)
    column = {"name": "extra", "type": "long", "nullable": True, "metadata": {}}

    def send_all(deltad):
        def post(route, **body):
            return deltad.post(f"/v1/tables/t/{route}", headers={"Idempotency-Key": route}, **body)

        return [
            version_of(post("append", data=rows.getvalue())),
            version_of(post("restore", json={"version": 0})),
            version_of(post("alter", json={"add_columns": [column]})),
            version_of(commit(deltad, add("a"), key="a")),
            version_of(commit(deltad, add("b"), {"txn": {"appId": "x", "version": 1}})),
        ]

    assert send_all(first) == [1, 2, 3, 4, 5]
    second = make_deltad([bucket], server=QUICK, wait_for="/healthz")
    take_over(second, bucket)
    assert send_all(second) == [1, 2, 3, 4, 5]
    refused(commit(second, add("other"), key="a"), 422, "IDEMPOTENCY_KEY_REUSED")
    assert version_of(commit(second, add("c"), key="c")) == 6

    take_over(first, bucket)
    assert version_of(commit(first, add("c"), key="c")) == 6
    assert len(read_log(bucket, "t")) == 7


def test_a_backup_is_private_and_for_admins(make_deltad, tmp_path):
    deltad = make_deltad(principals=[Principal("root"), Principal("etl", "write:*")])
    backup = tmp_path / "backups/state"
    backup.parent.mkdir()
    ctl(deltad, "backup", backup)
    content = backup.read_bytes()
    assert backup.stat().st_mode & 0o777 == 0o600

    assert "PERMISSION_DENIED" in ctl(deltad, "backup", backup, principal="etl", status=5)
    assert backup.read_bytes() == content
    assert list(backup.parent.iterdir()) == [backup]
    assert "not a regular file" in ctl(deltad, "backup", backup.parent, status=2)


def test_a_restore_refuses_what_is_unsafe_and_keeps_the_former_database(deltad, tmp_path):
    backup, bad = tmp_path / "backup", tmp_path / "bad"
    ctl(deltad, "backup", backup)
    create(deltad)
    assert "stop it first" in ctl(deltad, "restore-backup", backup, deltad.data_dir, status=1)
    deltad.kill()

    def files(folder):
        return {path.name: path.read_bytes() for path in folder.glob("*.db*")}

    former, sound = files(deltad.data_dir), backup.read_bytes()
    for content, status, message in [
        (b"", 7, "not a deltad backup"),
        (sound[:-5000], 7, "cut short"),
        (sound[:5000] + bytes([sound[5000] ^ 1]) + sound[5001:], 7, "damaged"),
        (edited(backup, "PRAGMA user_version = 999").read_bytes(), 1, "newer deltad"),
    ]:
        bad.write_bytes(content)
        assert message in ctl(deltad, "restore-backup", bad, deltad.data_dir, status=status)
        assert files(deltad.data_dir) == former

    replaced = ctl(deltad, "restore-backup", backup, deltad.data_dir)["replaced"]
    assert files(deltad.data_dir / replaced) == former


def test_what_a_backup_had_in_hand_is_not_taken_up(make_deltad, tmp_path):
    deltad = make_deltad(server=QUICK)
    location = create(deltad)
    job = ok(deltad.post("/v1/tables/t/jobs", {"type": "vacuum"}), 202)["id"]
    assert ok(deltad.get(f"/v1/jobs/{job}?wait=30"))["state"] == "succeeded"
    ctl(deltad, "backup", tmp_path / "backup")
    deltad.stop()
    backup = edited(
        tmp_path / "backup",
        "UPDATE jobs SET state = 0;"
        f"INSERT INTO claims VALUES ('{location}', 1, NULL, '', x'', x'', x'')",
    )
    outcome = ctl(deltad, "restore-backup", backup, deltad.data_dir)
    assert (outcome["cancelled_jobs"], outcome["dropped_claims"]) == (1, 1)
    deltad.start("/healthz")
    assert ok(deltad.get(f"/v1/jobs/{job}"))["state"] == "cancelled"
    assert ok(deltad.get("/v1/status"))["commits"]["pending_claims"] == 0
