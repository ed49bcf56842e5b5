"""The `iceberg` job: what it writes, reuses and deletes. fastavro and pyiceberg read its files."""

import os
import random
import shutil
from pathlib import Path

import fastavro
import pytest
from pyiceberg.table import StaticTable

from compacting import Table
from harness import Storage
from jobs import run_job
from random_tables import parquet
from tables import add, remove, version_of

MANIFEST_FILES_MAX = 4096
SMALL_MANIFESTS_MAX = 8


@pytest.fixture
def deltad(make_deltad, tmp_path):
    return make_deltad([Storage.folder(tmp_path / "lake")])


def path_of(url):
    return Path(url.removeprefix("file://"))


def records(url):
    with path_of(url).open("rb") as file:
        return list(fastavro.reader(file))


def opened(result):
    return StaticTable.from_metadata(result["metadata_location"])


def manifests(result):
    listed = records(opened(result).current_snapshot().manifest_list)
    return [record["manifest_path"] for record in listed]


def listed_paths(table, result):
    entries = [entry for url in manifests(result) for entry in records(url)]
    urls = [entry["data_file"]["file_path"] for entry in entries]
    return sorted(url.removeprefix(f"{table.url}/") for url in urls)


def ids(result, **options):
    return sorted(opened(result).scan(**options).to_arrow()["id"].to_pylist())


def exported(table):
    return {key for key in table.stored() if key.startswith("_iceberg/")}


def age(table, hours):
    """Moves the times of the export's files back, and keeps their order."""
    for key in exported(table):
        path = path_of(f"{table.url}/{key}")
        then = path.stat().st_mtime - hours * 3600
        os.utime(path, (then, then))


def filled(deltad, files=2):
    table = Table(deltad)
    bodies = table.fill(files)
    return table.register(), bodies


def test_an_update_rewrites_only_the_manifests_that_lose_a_file(deltad):
    table, content = Table(deltad), parquet({"id": [0]})
    for number in range(MANIFEST_FILES_MAX + 1):
        table.put(f"{table.url}/{number}.parquet", content)
        table.actions.append(add(f"{number}.parquet", len(content)))
    first = table.register().run("iceberg")
    full, small = manifests(first)
    assert (first["incremental"], first["files"]) == (False, MANIFEST_FILES_MAX + 1)

    table.append(1)
    second = table.run("iceberg")
    assert (second["manifests_reused"], second["manifests_written"]) == (2, 1)
    assert manifests(second)[:2] == [full, small]

    gone = records(small)[0]["data_file"]["file_path"].rpartition("/")[2]
    version_of(table.commit(remove(gone), read_version=1))
    third = table.run("iceberg")
    assert manifests(third) == [full, manifests(second)[2]]
    assert listed_paths(table, third) == sorted(table.paths())

    again = table.run("iceberg")
    assert not again["written"] and again["metadata_location"] == third["metadata_location"]
    forced = table.run("iceberg", force=True)
    assert (forced["written"], forced["manifests_reused"]) == (True, 0)


@pytest.mark.parametrize("seed", range(2))
def test_updates_list_the_live_files_through_any_history(deltad, seed):
    chance = random.Random(seed)
    table, live = filled(deltad)
    removed = []
    table.run("iceberg")
    for _ in range(14):
        for step in chance.choices(
            ["add", "remove", "add again"], [4, 1, 1], k=chance.randint(1, 3)
        ):
            if step == "remove" and live:
                removed.append(live.pop(chance.randrange(len(live))))
                version_of(table.commit(remove(removed[-1]["path"]), read_version=table.version()))
            elif step == "add again" and removed:
                live.append(removed.pop(chance.randrange(len(removed))))
                version_of(table.commit({"add": live[-1]}))
            else:
                live += table.append(1)
        result = table.run("iceberg")
        assert result["incremental"] and len(manifests(result)) <= SMALL_MANIFESTS_MAX
        assert listed_paths(table, result) == sorted(body["path"] for body in live)
    assert ids(result) == table.ids()


def test_each_snapshot_names_its_delta_version_and_can_be_read(deltad):
    table, _ = filled(deltad, 1)
    table.run("iceberg")
    table.append(1)
    table.append(1)
    result = table.run("iceberg")
    old, new = opened(result).snapshots()
    assert [snapshot.summary["delta-version"] for snapshot in (old, new)] == ["0", "2"]
    assert new.parent_snapshot_id == old.snapshot_id
    assert ids(result, snapshot_id=old.snapshot_id) == list(range(5))
    assert ids(result) == list(range(15))


def test_data_and_uniforms_metadata_stay_as_they_are(deltad):
    table, _ = filled(deltad)
    for name in "v1.metadata.json", "version-hint.text", "snap-1.avro":
        table.put(f"{table.url}/metadata/{name}", b"by Spark")
    before = {key: table.get(key) for key in table.stored()}
    table.run("iceberg")
    age(table, 2)
    table.run("iceberg", force=True)
    table.run("vacuum", retention_hours=0, force=True)
    assert {key: table.get(key) for key in table.stored() - exported(table)} == before


def test_vacuum_spares_the_export(deltad):
    table, _ = filled(deltad)
    table.run("optimize")
    result = table.run("iceberg")
    age(table, 1000)
    files = exported(table)
    assert table.run("vacuum", retention_hours=0, force=True)["files"] == 2
    assert exported(table) == files and ids(result) == table.ids()


def test_replaced_exports_go_after_an_hour(deltad):
    table, _ = filled(deltad)
    table.run("iceberg")
    table.put(f"{table.url}/_iceberg/manifests/notes.avro", b"not deltad's")
    first = exported(table) - {"_iceberg/manifests/notes.avro"}
    age(table, 5)
    second = table.run("iceberg", force=True)
    assert table.run("iceberg")["files_deleted"] == 0, "a reader may have loaded it a moment ago"

    age(table, 2)
    table.append(1)
    before = exported(table)
    third = table.run("iceberg")
    assert before - exported(table) == first and third["files_deleted"] == len(first)
    assert ids(second) == list(range(10)) and ids(third) == list(range(15))


@pytest.mark.parametrize("suffix", [".metadata.json", "00000001.avro", "00000002.avro"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"Obj\1")])
def test_a_damaged_export_is_made_anew(deltad, suffix, damage):
    table, bodies = filled(deltad)
    table.run("iceberg")
    (key,) = (key for key in exported(table) if key.endswith(suffix))
    damage(path_of(f"{table.url}/{key}"))
    version_of(table.commit(remove(bodies[0]["path"]), read_version=0))
    result = table.run("iceberg")
    assert not result["incremental"] and ids(result) == list(range(5, 10))


def test_the_export_of_a_replaced_log_is_not_used(deltad):
    table, _ = filled(deltad)
    table.run("iceberg")
    assert deltad.delete(f"/v1/tables/{table.name}").ok
    shutil.rmtree(path_of(f"{table.url}/_delta_log"))
    table.actions.pop()
    result = table.register().run("iceberg")
    assert result["written"] and ids(result) == list(range(5))


def test_a_missing_file_fails_the_job_and_leaves_nothing(deltad):
    table, bodies = filled(deltad)
    path_of(f"{table.url}/{bodies[1]['path']}").unlink()
    error = run_job(deltad, "iceberg", table.name)["error"]
    assert f"{bodies[1]['path']} is missing" in error["message"] and not exported(table)


def test_a_file_outside_the_table_is_refused(deltad):
    table = Table(deltad)
    table.add({"id": [1]}, f"{table.root}/elsewhere/a.parquet")
    error = run_job(deltad, "iceberg", table.register().name)["error"]
    assert error["code"] == "UNSUPPORTED_FEATURE" and "outside the table" in error["message"]


def test_the_export_of_a_version_that_has_left_the_log_is_not_used(deltad):
    table, _ = filled(deltad)
    table.run("iceberg")
    table.append(1)
    table.append(1)
    table.run("checkpoint")
    for version in 0, 1:
        path_of(f"{table.url}/_delta_log/{version:020}.json").unlink()
    result = table.run("iceberg")
    assert not result["incremental"] and ids(result) == list(range(20))


def test_a_vacuum_ends_travel_to_earlier_snapshots(deltad):
    table, _ = filled(deltad)
    table.run("iceberg")
    table.run("optimize")
    assert len(opened(table.run("iceberg")).snapshots()) == 2
    table.run("vacuum", retention_hours=0, force=True)
    result = table.run("iceberg")
    assert result["incremental"] and len(opened(result).snapshots()) == 1


def test_a_purge_names_the_export_among_the_places_with_old_values(deltad):
    def places():
        return {place["where"]: place["until"] for place in table.run("purge")["remains"]}

    table, _ = filled(deltad)
    table.run("iceberg")
    assert places()["iceberg"] is None
    shutil.rmtree(path_of(f"{table.url}/_iceberg"))
    assert "iceberg" not in places()
    assert ids(table.run("iceberg")) == table.ids()
