"""Names, modes, holds and pins outlive the data directory, in each storage's catalog mirror."""

import contextlib
import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from harness import Principal, Storage, wait_until
from jobs import result_of, run_job
from tables import (
    SCHEMA,
    add,
    commit,
    create,
    creation,
    ndjson,
    ok,
    paths,
    put,
    refused,
    remove,
    version_of,
)
from vacuuming import Folder

QUICK = {"store_timeout": "1s", "owner_lease": "1s"}
PRINCIPALS = [Principal("root"), Principal("etl", "write:main.sales.*")]
EVERYTHING = {"retention_hours": 0, "force": True}
MIRROR = "_deltad/catalog/"
only_folder = pytest.mark.parametrize("lake", ["folder"], indirect=True)


class Lake:
    """A storage called `lake`, and a way to its objects that goes around deltad."""

    def __init__(self, bucket, path):
        self.bucket, self.path = bucket, path
        self.storage = Storage.s3(bucket) if bucket else Storage.folder(path, "lake")
        self.url = self.storage.url

    def keys(self, prefix):
        return (self.bucket or Folder(self.path)).keys(prefix)

    def put(self, key, content):
        if self.bucket:
            self.bucket.put(key, content)
        else:
            (self.path / key).parent.mkdir(parents=True, exist_ok=True)
            (self.path / key).write_bytes(content)


@pytest.fixture(params=["folder", "garage", "minio"])
def lake(request, tmp_path):
    if request.param == "folder":
        return Lake(None, tmp_path / "lake")
    return Lake(request.getfixturevalue(request.param).new_bucket(), None)


@pytest.fixture
def deltad(make_deltad, lake):
    return make_deltad([lake.storage], PRINCIPALS, QUICK)


def take_over(deltad, storage="lake"):
    ok(deltad.post(f"/v1/storages/{storage}/takeover"), 202)
    deltad.wait_for("/readyz")


def lose_data_directory(deltad):
    deltad.kill()
    shutil.rmtree(deltad.data_dir)
    deltad.start(wait_for="/healthz")
    take_over(deltad)


def catalog(deltad):
    return {
        table["name"].removeprefix("main."): (table["location"], table["state"])
        for table in ok(deltad.get("/v1/tables"))["tables"]
    }


def restraints(deltad, kind, table="t"):
    return ok(deltad.get(f"/v1/tables/{table}/{kind}s"))[f"{kind}s"]


def make_changes(deltad, lake):
    """One of each kind, after `prepare`. Returns what should come of them."""
    ok(deltad.delete("/v1/tables/dropped"))
    ok(deltad.delete("/v1/tables/sales.orders"))
    create(deltad, "sales.orders", location=f"{lake.url}/elsewhere")
    ok(deltad.post("/v1/tables/frozen/freeze"))
    ok(deltad.delete("/v1/tables/t/holds", params={"hold": "lifted"}))
    ok(deltad.post("/v1/tables/frozen/holds", {"seconds": 600, "reason": 'a "fill"\n'}), 201)
    ok(deltad.post("/v1/tables/t/pins", {"name": "report", "version": 1}), 201)
    return catalog(deltad), restraints(deltad, "pin"), restraints(deltad, "hold", "frozen")


def prepare(deltad, lake):
    for name in ("dropped", "frozen", "sales.orders"):
        create(deltad, name)
    create(deltad, location=f"{lake.url}/t")
    lake.put("t/pinned", b"x")
    lake.put("t/loose", b"x")
    version_of(commit(deltad, add("pinned")))
    version_of(commit(deltad, remove("pinned"), add("loose"), read_version=1))
    version_of(commit(deltad, remove("loose"), read_version=2))
    ok(deltad.post("/v1/tables/t/holds", {"name": "lifted", "seconds": 600}), 201)


def check_changes(deltad, lake, expected):
    tables, pins, holds = expected
    assert sorted(tables) == ["default.frozen", "default.t", "sales.orders"]
    assert catalog(deltad) == tables
    assert (restraints(deltad, "pin"), restraints(deltad, "hold", "frozen")) == (pins, holds)
    assert restraints(deltad, "hold") == []
    refused(commit(deltad, add("a"), table="frozen"), 503, "TABLE_FROZEN")
    version_of(put(deltad, f"{lake.url}/elsewhere", 1, add("a"), principal="etl"))
    former = f"{lake.url}/main/sales/orders"
    refused(put(deltad, former, 1, add("a"), principal="etl"), 403, "PERMISSION_DENIED")
    result_of(deltad, "vacuum", **EVERYTHING)
    assert [key for key in lake.keys("t/") if "_delta_log" not in key] == ["t/pinned"]


def test_the_data_directory_is_deleted_under_load(deltad, lake):
    prepare(deltad, lake)
    expected = make_changes(deltad, lake)
    create(deltad, "busy")
    commits, tables, stop = [], [], threading.Event()

    def write(writer):
        with contextlib.suppress(requests.RequestException):
            while not stop.is_set():
                name = f"w{writer}_{len(commits)}_{len(tables)}"
                if writer % 2:
                    response = deltad.post("/v1/tables", {"name": name, "schema": SCHEMA})
                else:
                    response = commit(deltad, add(name), table="busy")
                if response.status_code == 201:
                    (tables if writer % 2 else commits).append(name)

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write, writer) for writer in range(4)]
        try:
            wait_until(lambda: min(len(commits), len(tables)) >= 5, "some load")
            shutil.rmtree(deltad.data_dir)
            so_far = len(tables)
            wait_until(lambda: len(tables) >= so_far + 2, "more load")
            deltad.kill()
        finally:
            stop.set()
    for writer in writers:
        writer.result()

    deltad.start(wait_for="/healthz")
    ok(deltad.post("/v1/storages/lake/takeover"), 202)
    refused(deltad.get("/v1/tables/t"), 503, "NOT_OWNER", "being taken over")
    deltad.wait_for("/readyz")
    assert set(commits) <= set(paths(deltad, "busy"))
    recovered = set(catalog(deltad)) - set(expected[0])
    assert {f"default.{name}" for name in tables} <= recovered
    for name in recovered:
        ok(deltad.delete(f"/v1/tables/{name}"))
    check_changes(deltad, lake, expected)


def test_an_old_copy_of_the_data_directory_is_brought_back(deltad, lake, tmp_path):
    prepare(deltad, lake)
    deltad.stop()
    shutil.copytree(deltad.data_dir, tmp_path / "copy")
    deltad.start()
    expected = make_changes(deltad, lake)
    deltad.kill()
    shutil.rmtree(deltad.data_dir)
    shutil.copytree(tmp_path / "copy", deltad.data_dir)

    deltad.start(wait_for="/healthz")
    assert commit(deltad, add("early"), table="frozen").status_code == 503
    assert deltad.get("/v1/tables/dropped").status_code in (404, 503)
    deltad.wait_for("/readyz")
    assert catalog(deltad) == expected[0]
    deltad.stop()
    deltad.start()
    check_changes(deltad, lake, expected)


def test_a_second_daemon_takes_over_and_the_first_takes_back(make_deltad, deltad, lake):
    prepare(deltad, lake)
    before = lake.keys("")
    second = make_deltad([lake.storage], PRINCIPALS, QUICK, wait_for="/healthz")
    request = {"name": "mine", "location": f"{lake.url}/t"}
    refused(second.post("/v1/tables", request), 503, "NOT_OWNER")
    assert lake.keys("") == before

    take_over(second)
    assert catalog(second) == catalog(deltad)
    refused(deltad.delete("/v1/tables/t"), 503, "NOT_OWNER")
    refused(deltad.post("/v1/tables/t/pins", {"name": "late"}), 503, "NOT_OWNER")
    version_of(commit(second, add("second"), table="frozen"))
    expected = make_changes(second, lake)

    take_over(deltad)
    refused(second.post("/v1/tables/frozen/unfreeze"), 503, "NOT_OWNER")
    assert paths(deltad, "frozen") == ["second"]
    check_changes(deltad, lake, expected)


@only_folder
def test_only_the_owner_judges_a_write_by_its_names(make_deltad, deltad, lake):
    location = create(deltad, "sales.orders")
    second = make_deltad([lake.storage], PRINCIPALS, QUICK, wait_for="/healthz")
    refused(commit(second, add("a"), table="sales.orders"), 503, "NOT_OWNER")
    refused(put(second, location, 1, add("a"), principal="etl"), 503, "NOT_OWNER")

    take_over(second)
    version_of(put(second, location, 1, add("a"), principal="etl"))
    refused(commit(second, add("a"), table="absent"), 404, "TABLE_NOT_FOUND")


@pytest.fixture
def proxied(make_deltad, make_proxy, minio):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)], server=QUICK)
    create(deltad)
    return deltad, proxy, bucket


def test_a_change_that_the_mirror_did_not_confirm_does_not_count(proxied):
    deltad, proxy, bucket = proxied
    proxy.drop_reply("PUT", MIRROR, count=None)
    refused(deltad.delete("/v1/tables/t"), 503, "STORE_UNAVAILABLE")
    assert version_of(put(deltad, f"{bucket.url}/new", 0, *creation())) == 0
    proxy.clear()
    assert version_of(put(deltad, f"{bucket.url}/new", 1, add("a"))) == 1
    lose_data_directory(deltad)
    assert list(catalog(deltad)) == ["default.new", "default.t"]


def test_a_crash_between_the_two_writes_heals_and_a_restart_reads_no_file(proxied):
    deltad, proxy, _ = proxied
    hold = proxy.hold("PUT", MIRROR, reply=True)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(deltad.post, "/v1/tables/t/freeze")
        hold.wait()
        deltad.kill()
        hold.release()
    for _ in range(2):
        deltad.start()
        refused(commit(deltad, add("a")), 503, "TABLE_FROZEN")
        assert len(proxy.seen("GET", r"\.ndjson")) == 1
        deltad.stop()


PIN = {"kind": "pin", "path": "t", "revision": 1, "removed": False, "name": "p", "version": 1}
PIN |= {"principal": "root", "reason": "", "expires_ms": 0}
ONE = {"format": 1, "records": 1}


@only_folder
def test_a_damaged_or_newer_record_is_reported_and_nothing_is_deleted(deltad, lake):
    prepare(deltad, lake)
    tables = catalog(deltad)
    for content, naming in [
        (b"", "line 1"),
        (ndjson({"format": 2}), "format 2"),
        (ndjson(ONE), "0 of 1 records"),
        (ndjson(ONE, PIN)[:-20], "line 2"),
        (ndjson(ONE, PIN | {"kind": "lease"}), "'lease' is from a newer deltad"),
        (ndjson(ONE, PIN | {"path": "../t"}), "line 2"),
        (ndjson(ONE, PIN | {"revision": 2**63 - 1}), "revision"),
    ]:
        lake.put(f"{MIRROR}odd.ndjson", content)
        deltad.stop()
        deltad.start()
        problem = ok(deltad.get("/v1/status"))["storages"][0]["problem"]
        assert "odd.ndjson" in problem
        assert naming in problem
        assert "mirror_damaged" in [a["kind"] for a in ok(deltad.get("/v1/overview"))["attention"]]
        assert run_job(deltad, "vacuum", **EVERYTHING)["error"]["code"] == "MIRROR_DAMAGED"
        assert (lake.path / MIRROR / "odd.ndjson").read_bytes() == content
    assert catalog(deltad) == tables
    version_of(commit(deltad, add("a"), table="frozen"))

    lake.put(f"{MIRROR}odd.ndjson", ndjson(ONE, PIN | {"later": "addition"}))
    take_over(deltad)
    assert ok(deltad.get("/v1/status"))["storages"][0]["problem"] is None
    result_of(deltad, "vacuum", **EVERYTHING)
    assert [key for key in lake.keys("t/") if "_delta_log" not in key] == ["t/pinned"]
    wait_until(lambda: f"{MIRROR}odd.ndjson" not in lake.keys(MIRROR), "a rewrite")
    assert any(b'"later":"addition"' in (lake.path / key).read_bytes() for key in lake.keys(MIRROR))


@pytest.mark.parametrize("lake", ["folder", "garage"], indirect=True)
def test_many_files_become_one_that_still_knows_the_drops(deltad, lake, tmp_path):
    create(deltad)
    create(deltad, "dropped")
    deltad.stop()
    shutil.copytree(deltad.data_dir, tmp_path / "copy")
    deltad.start()
    ok(deltad.delete("/v1/tables/dropped"))
    for turn in range(97):
        ok(deltad.post(f"/v1/tables/t/{'unfreeze' if turn % 2 else 'freeze'}"))
    wait_until(lambda: len(lake.keys(MIRROR)) == 1, "a rewrite")
    tables = catalog(deltad)
    deltad.stop()
    shutil.rmtree(deltad.data_dir)
    shutil.copytree(tmp_path / "copy", deltad.data_dir)
    assert catalog(deltad.start()) == tables


@only_folder
def test_a_database_from_before_the_mirror_fills_it(deltad, lake):
    prepare(deltad, lake)
    expected = make_changes(deltad, lake)
    deltad.stop()
    shutil.rmtree(lake.path / MIRROR)
    with contextlib.closing(sqlite3.connect(deltad.data_dir / "deltad.db")) as db:
        kept = "daemon tables claims stray_puts receipts condemnations holds pins jobs upkeep"
        for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            if name not in kept.split() and not name.startswith("sqlite_"):
                db.execute(f"DROP TABLE {name}")
        db.execute("ALTER TABLE jobs DROP COLUMN request_id")
        for column in ("id", "managed", "created_ms", "revision"):
            db.execute(f"ALTER TABLE tables DROP COLUMN {column}")
        db.execute("PRAGMA user_version = 2")
    deltad.start()
    wait_until(lambda: any(key.endswith(".ndjson") for key in lake.keys(MIRROR)), "the mirror")
    lose_data_directory(deltad)
    check_changes(deltad, lake, expected)


@only_folder
def test_a_moved_storage_keeps_its_names_and_a_contested_one_is_settled(
    make_deltad, deltad, lake, tmp_path
):
    create(deltad, location=f"{lake.url}/t")
    deltad.stop()
    lake.path.rename(tmp_path / "moved")
    other = make_deltad([Storage.folder(tmp_path / "other")], server=QUICK)
    own = create(other)
    ok(other.post("/v1/tables/t/freeze"))
    other.stop()
    other.storages.append(Storage.folder(tmp_path / "moved", "lake"))
    take_over(other.start(wait_for="/healthz"))
    tables = catalog(other)
    assert list(tables.values()) == [(own, "frozen"), (f"file://{tmp_path}/moved/t", "active")]
    assert f"is now main.{list(tables)[1]}" in other.log
    other.stop()
    assert catalog(other.start()) == tables


@only_folder
def test_policies_are_kept_and_a_table_created_here_is_still_looked_after(make_deltad, lake):
    policy = {"tables": "main.sales.*", "vacuum_interval": "2h"}
    deltad = make_deltad([lake.storage], server=QUICK, sections={"policy sales": policy})
    create(deltad, location=f"{lake.url}/t")
    folder = lake.path / "_deltad/policies"
    (file,) = wait_until(lambda: list(folder.glob("*.json")), "the policies")
    deltad.sections = {"maintenance": {"enabled": True}}
    lose_data_directory(deltad)
    (kept,) = json.loads(file.read_bytes())["policies"]
    assert (kept["tables"], kept["vacuum_interval_ms"]) == (["main.sales.*"], 7_200_000)
    for number in range(10):
        version_of(commit(deltad, add(f"f{number}")))
    wait_until(lambda: any("checkpoint" in key for key in lake.keys("t/")), "a checkpoint")


def test_a_retry_is_not_refused_while_the_names_cannot_be_read(make_deltad, make_proxy, garage):
    bucket = garage.new_bucket()
    proxy = make_proxy(bucket)
    deltad = make_deltad([Storage.s3(bucket, endpoint=proxy.endpoint)], PRINCIPALS, QUICK)
    create(deltad)
    assert version_of(commit(deltad, add("a"), key="k")) == 1
    deltad.kill()
    shutil.rmtree(deltad.data_dir)
    proxy.go_down()
    deltad.start(wait_for="/healthz")

    retry = commit(deltad, add("a"), key="k")
    assert retry.status_code == 503, retry.text
    proxy.come_back()
    take_over(deltad)
    assert version_of(commit(deltad, add("a"), key="k")) == 1
    refused(commit(deltad, add("a"), table="absent"), 404, "TABLE_NOT_FOUND")


def test_a_deposed_daemon_that_loses_the_store_refuses_no_retry(make_deltad, make_proxy, garage):
    bucket = garage.new_bucket()
    proxy = make_proxy(bucket)
    deposed = make_deltad([Storage.s3(bucket, endpoint=proxy.endpoint)], PRINCIPALS, QUICK)
    owner = make_deltad([bucket], PRINCIPALS, QUICK, wait_for="/healthz")
    take_over(owner)
    create(owner)
    assert version_of(commit(owner, add("a"), key="k")) == 1

    def await_ownership(state):
        def reached():
            return ok(deposed.get("/v1/status"))["storages"][0]["state"] == state

        wait_until(reached, state, 60)

    await_ownership("other_owner")
    proxy.go_down()
    await_ownership("unreachable")
    refused(commit(deposed, add("a"), key="k"), 503, "NOT_OWNER")
