"""Managed tables from staging to erasure, and what else the catalog keeps for Unity Catalog."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from harness import Principal, Storage, wait_until
from managed_tables import DEFAULT_SCHEMA, UNITY, create_managed, stage
from tables import add, commit_key, create, creation, ndjson, ok, put, refused, version_of
from test_deltactl import Deltactl
from test_recovery import QUICK, catalog, lose_data_directory

PRINCIPALS = [
    Principal("root"),
    Principal("etl", "write:main.default.*, admin:main.default.mine"),
    Principal("other", "write:main.default.t"),
    Principal("reader", "read:main.default.t"),
    Principal("stranger", "write:elsewhere.*"),
]


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def deltad(make_deltad, lake):
    return make_deltad([Storage.folder(lake, "lake")], PRINCIPALS, QUICK)


@pytest.fixture
def make_hasty(make_deltad):
    sections = {"maintenance": {"enabled": True, "drop_retention": "10ms"}}
    return lambda storage: make_deltad([storage], server=QUICK, sections=sections)


def drop(deltad, name="t"):
    return ok(deltad.delete(f"/v1/tables/{name}"))


def dropped(deltad, principal=None, **params):
    return ok(deltad.get("/v1/dropped", params=params, principal=principal))["tables"]


def undrop(deltad, table, principal=None, **request):
    return deltad.post(f"/v1/dropped/{table.id}/undrop", request, principal=principal)


def rename(deltad, name, new_name, principal=None):
    route = f"{DEFAULT_SCHEMA}/tables/{name}/rename"
    return deltad.post(route, {"new-name": new_name}, principal=principal)


def table_id(deltad, name):
    return ok(deltad.get(f"{UNITY}/tables/main.default.{name}"))["table_id"]


def folder_of(table):
    return Path(table.location.removeprefix("file://"))


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def erasure(deltad, name):
    def ended():
        jobs = ok(deltad.get("/v1/jobs"))["jobs"]
        mine = [j for j in jobs if (j["type"], j["table"]) == ("erase", f"main.default.{name}")]
        return [job for job in mine if job["state"] in ("succeeded", "failed")]

    (job,) = wait_until(ended, f"the erasure of {name}")
    return job


def records(lake):
    """The newest record of each table in the mirror, by path."""
    files = lake.glob("_deltad/catalog/*.ndjson")
    every = [json.loads(line) for file in files for line in file.read_text().splitlines()[1:]]
    return {record["path"]: record for record in sorted(every, key=lambda r: r["revision"])}


def write_records(lake, *lines):
    header = {"format": 1, "records": len(lines)}
    (lake / "_deltad/catalog").mkdir(parents=True, exist_ok=True)
    (lake / f"_deltad/catalog/{time.time_ns()}.ndjson").write_bytes(ndjson(header, *lines))


def test_a_dropped_table_is_closed_and_comes_back_after_the_data_directory_is_lost(deltad):
    table = create_managed(deltad)
    ok(table.commit(1, add("a")))
    gone = drop(deltad)
    assert gone["expires"] - gone["dropped"] == 7 * 86_400_000

    for upset in (lambda: None, lambda: (deltad.kill(), deltad.start())):
        upset()
        assert (catalog(deltad), dropped(deltad)) == ({}, [gone])
        late = put(deltad, table.location, 2, table.commit_info(), add("b"))
        refused(late, 404, "TABLE_NOT_FOUND")
        again = deltad.post("/v1/tables", {"name": "u", "location": table.location})
        refused(again, 409, "LOCATION_OVERLAP")
    lose_data_directory(deltad)
    assert dropped(deltad) == [gone]

    back = ok(undrop(deltad, table))
    assert (back["id"], back["version"], dropped(deltad)) == (table.id, 1, [])
    refused(undrop(deltad, table), 404, "TABLE_NOT_FOUND")
    ok(table.commit(2, add("b")))


def test_deltactl_chooses_among_tables_of_one_name(make_deltad, build_dir):
    deltad = make_deltad()
    ctl = Deltactl(build_dir, deltad.url)
    ids = []
    for _ in range(3):
        ids.append(create_managed(deltad).id)
        assert "undrop" in ctl("drop", "t")
    create(deltad, "external")
    drop(deltad, "external")
    page = ok(deltad.get("/v1/dropped?limit=2"))
    rest = dropped(deltad, page_token=page["next_page_token"])
    assert [table["id"] for table in page["tables"] + rest] == sorted(ids)
    assert ids[0] in ctl("dropped")

    assert ctl.json("undrop", "t")["id"] == ids[2]
    assert "already exists" in ctl.run("undrop", "t").stderr
    old = ctl.json("undrop", "t", "--id", ids[0], "--as", "old")
    assert (old["name"], old["id"]) == ("main.default.old", ids[0])
    assert "no dropped table" in ctl.run("undrop", "external").stderr


def test_a_new_name_needs_write_on_both_and_gives_no_more_rights(deltad):
    table = create_managed(deltad)
    for principal, name in [("reader", "u"), ("other", "u"), ("etl", "mine")]:
        assert rename(deltad, "t", name, principal).status_code == 403
    drop(deltad)
    assert dropped(deltad, "stranger") == [] and len(dropped(deltad, "reader")) == 1
    refused(undrop(deltad, table, "stranger", name="elsewhere.a.b"), 404, "TABLE_NOT_FOUND")
    for principal, name in [("reader", "t"), ("other", "u"), ("etl", "mine")]:
        refused(undrop(deltad, table, principal, name=name), 403, "PERMISSION_DENIED")
    refused(undrop(deltad, table, name="a b"), 400, "INVALID_ARGUMENT")
    ok(undrop(deltad, table, "etl", name="u"))


def test_ids_names_schemas_and_staging_outlive_the_data_directory(deltad):
    location = create(deltad, "a")
    create(deltad, "taken")
    id = table_id(deltad, "a")
    assert rename(deltad, "a", "taken").status_code == 409
    assert rename(deltad, "a", "b", "etl").ok
    ok(deltad.post(f"{UNITY}/catalogs", {"name": "sales", "comment": "Sales"}))
    for name in ("eu", "us"):
        ok(deltad.post(f"{UNITY}/schemas", {"catalog_name": "sales", "name": name}))
    assert deltad.delete(f"{UNITY}/schemas/sales.us").ok
    staged = stage(deltad, principal="etl")
    assert not staged.finalize().ok

    def state():
        schemas = ok(deltad.get(f"{UNITY}/schemas?catalog_name=sales"))["schemas"]
        return ok(deltad.get(f"{UNITY}/catalogs/sales")), schemas, catalog(deltad)

    before = state()
    assert (before[0]["comment"], [schema["name"] for schema in before[1]]) == ("Sales", ["eu"])
    for upset in (lambda _: (deltad.kill(), deltad.start()), lose_data_directory):
        upset(deltad)
        assert (state(), table_id(deltad, "b")) == (before, id)
    assert catalog(deltad)["default.b"] == (location, "active")

    actions = staged.version_0()
    refused(put(deltad, staged.location, 0, *actions, principal="other"), 403, "PERMISSION_DENIED")
    version_of(put(deltad, staged.location, 0, *actions, principal="etl"))
    assert sorted(catalog(deltad)) == ["default.b", "default.taken"]
    ok(staged.finalize())
    assert table_id(deltad, "t") == staged.id


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 1, 2)])
def test_a_contested_name_goes_to_the_latest_revision(make_deltad, tmp_path, order):
    """The records are as deltad wrote them before tables had ids."""
    for revision in order:
        record = {"kind": "table", "path": "t", "revision": revision, "removed": False}
        record |= {"name": "main.default.t", "mode": "active", "created_here": False}
        write_records(tmp_path / f"s{revision}", record | {"version": 0, "adopted_version": 0})
    deltad = make_deltad([], server=QUICK, start=False)
    for revision in order:
        deltad.storages.append(Storage.folder(tmp_path / f"s{revision}", f"s{revision}"))
        tables = catalog(deltad.start())
        deltad.stop()
    assert len(tables) == 3 and tables["default.t"][0] == f"file://{tmp_path}/s3/t"
    assert catalog(deltad.start()) == tables


def test_erasure_takes_the_tables_own_files_and_no_others(make_hasty, lake, tmp_path):
    deltad = make_hasty(Storage.folder(lake, "lake"))
    names = ("plain", "host", "pinned", "released", "written", "linked", "alive")
    tables = {name: create_managed(deltad, name) for name in names}
    folders = {name: folder_of(table) for name, table in tables.items()}
    for table in tables.values():
        table.write(f"{table.location}/day=1/a.parquet", b"rows")
    whole = files_in(folders["alive"])
    nested = ["inner/0.parquet", "inner/_delta_log/00000000000000000000.json"]
    for key in nested:
        tables["host"].write(f"{tables['host'].location}/{key}", ndjson(*creation()))
    (folders["host"] / "link").symlink_to(folders["alive"])
    ok(deltad.post("/v1/tables/pinned/pins", {"name": "report"}), 201)
    ok(deltad.post("/v1/tables/released/release"))
    later = time.time() + 3600
    os.utime(commit_key(str(folders["written"]), 0), (later, later))
    shutil.move(folders["linked"], tmp_path / "moved")
    folders["linked"].symlink_to(tmp_path / "moved")
    external = Path(create(deltad, "external").removeprefix("file://"))

    for name in ("pinned", "released", "external", "written", "linked", "host", "plain"):
        drop(deltad, name)
    assert erasure(deltad, "plain")["result"]["files"] == len(whole)
    assert erasure(deltad, "host")["state"] == "succeeded"
    for name in ("written", "linked"):
        assert erasure(deltad, name)["error"]["code"] == "TABLE_CHANGED"
    assert not folders["plain"].exists()
    assert files_in(folders["host"]) == nested
    for name in ("pinned", "released", "written", "linked", "alive"):
        assert files_in(folders[name]) == whole, name
    assert files_in(external) != []
    refused(undrop(deltad, tables["plain"]), 404, "TABLE_NOT_FOUND")
    ok(undrop(deltad, tables["pinned"]))
    ok(undrop(deltad, tables["released"]))


def test_erasure_resumes_and_takes_abandoned_staging_but_no_foreign_folder(make_hasty, lake):
    deltad = make_hasty(Storage.folder(lake, "lake"))
    halfway, abandoned = create_managed(deltad, "halfway"), stage(deltad, "abandoned")
    abandoned.write_version_0()
    create(deltad, "foreign", location=f"file://{lake}/foreign")
    deltad.stop()
    known, now = records(lake), time.time_ns() // 1_000_000
    due = {"revision": now + 1000, "removed": True, "closed_ms": now, "expires_ms": now}
    write_records(
        lake,
        known["foreign"] | due | {"phase": "dropped", "managed": True},
        known[f"_managed/{halfway.id}"] | due | {"phase": "erasing"},
        known[f"_managed/{abandoned.id}"] | due,
    )
    deltad.start()
    refused(undrop(deltad, halfway), 404, "TABLE_NOT_FOUND")
    assert not abandoned.finalize().ok
    for table in (halfway, abandoned):
        assert erasure(deltad, table.name)["state"] == "succeeded"
        assert not folder_of(table).exists()
        path = f"_managed/{table.id}"
        wait_until(lambda path=path: "phase" not in records(lake)[path], "the table's end")
    assert [table["name"] for table in dropped(deltad)] == ["main.default.foreign"]
    assert files_in(lake / "foreign") != []


def test_erasure_on_s3(make_hasty, garage):
    bucket = garage.new_bucket()
    deltad = make_hasty(bucket)
    table = create_managed(deltad, bucket=bucket)
    prefix = f"_managed/{table.id}"
    spared = [f"{prefix}-2/a", f"{prefix}/inner/0.parquet", f"{prefix}/inner/_delta_log/x"]
    for key in [*spared, f"{prefix}/day=1/a b.parquet"]:
        bucket.put(key, b"x")
    drop(deltad)
    result = erasure(deltad, "t")["result"]
    assert (result["files"], result["spared"]) == (2, 2)
    assert sorted(bucket.keys("_managed/")) == spared
