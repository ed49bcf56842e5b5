"""What purge rewrites, what it reports, and an erasure from start to end."""

import json
import time
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from compacting import VECTORS, Table, field
from harness import Storage, wait_until
from jobs import submit
from tables import ok, refused, version_of

DAY_S = 86400
MAPPED = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "9"}


@pytest.fixture
def deltad(make_deltad, tmp_path):
    return make_deltad([Storage.folder(tmp_path / "lake")])


def mapped(name, id, type="long"):
    metadata = {"delta.columnMapping.id": id, "delta.columnMapping.physicalName": f"col-{name}"}
    return field(name, type, **metadata)


def days_left(result):
    """By place; None for no end."""

    def days(until):
        return until and round((datetime.fromisoformat(until).timestamp() - time.time()) / DAY_S)

    assert all(place["detail"] for place in result["remains"])
    return {place["where"]: days(place["until"]) for place in result["remains"]}


def test_only_files_with_deletion_vectors_are_rewritten(make_deltad, bucket):
    table = Table(make_deltad([bucket]), "deletionVectors", bucket=bucket, properties=VECTORS)
    clean = {body["path"] for body in table.fill(2)}
    table.fill(1, rows=100, deletionVector=table.vector([0]))
    table.fill(1, deletionVector=table.vector(range(5), "i"))
    rows = table.register().rows()

    plan = table.run("purge", dry_run=True)
    assert (plan["files_removed"], table.version(), table.written()) == (2, 0, set())
    assert days_left(plan)["deletion_vectors"] is None

    result = table.run("purge")
    assert (result["files_removed"], result["rows"]) == (2, 99)
    assert days_left(result) == {"old_files": 7, "log": 31, "bucket_versions": None}
    assert table.paths() == clean | table.written()
    assert not any("deletionVector" in file for file in table.files())
    actions = table.logged(1, "add") + table.logged(1, "remove")
    assert {action["dataChange"] for action in actions} == {False}
    (info,) = table.logged(1, "commitInfo")
    assert (info["operation"], info["operationParameters"]["applyPurge"]) == ("REORG", "true")
    assert info["operationMetrics"]["numDeletionVectorsRemoved"] == "2"
    assert table.run("purge")["versions"] == []
    assert table.rows() == rows


def test_dropped_columns_and_fields_are_left_behind(deltad):
    person = {"type": "struct", "fields": [mapped("age", 3)]}
    fields = [mapped("id", 1), mapped("person", 2, person), mapped("later", 4)]
    table = Table(deltad, "columnMapping", fields=fields, properties=MAPPED)
    clean = table.add({"col-id": [1], "col-person": [{"col-age": 1}]})
    table.add({"col-id": [2], "col-gone": ["secret"]})
    table.add({"col-id": [3], "col-person": [{"col-age": 3, "col-name": "secret"}]})
    table.add({"col-id": [4], "col-person": [{"col-name": "secret"}]})
    table.register()

    assert "dropped_columns" in days_left(table.run("purge", dry_run=True))
    result = table.run("purge")
    assert result["files_removed"] == 3 and "dropped_columns" not in days_left(result)
    (path,) = table.paths() - {clean["path"]}
    schema = pq.read_metadata(pa.BufferReader(table.get(path))).schema
    assert [column.path for column in schema] == ["col-id", "col-person.col-age", "col-later"]
    assert table.run("purge")["versions"] == []
    people = [{"age": 1}, None, {"age": 3}, {"age": None}]
    assert table.query()["person"].to_pylist() == people


def test_a_clustered_file_keeps_its_marks(deltad):
    table = Table(deltad, "deletionVectors", properties=VECTORS)
    for cube in "ab":
        tags = {"ZCUBE_ID": cube, "ZCUBE_ZORDER_BY": json.dumps(["id"])}
        table.fill(1, tags=tags, deletionVector=table.vector([0]))
    assert table.register().run("purge")["files_added"] == 2
    assert sorted(file["tags"]["ZCUBE_ID"] for file in table.files()) == ["a", "b"]
    assert table.run(zorder_by=["id"])["versions"] == []


def test_it_says_where_values_remain_and_until_when(deltad):
    properties = VECTORS | {
        "delta.deletedFileRetentionDuration": "interval 40 days",
        "delta.logRetentionDuration": "interval 10 days",
    }
    table = Table(deltad, "deletionVectors", properties=properties, partitions=["part"])
    for part in "ab":
        table.fill(1, part=part, deletionVector=table.vector([0]))
    elsewhere = table.vector([0], "p") | {"pathOrInlineDv": f"{table.root}/source/vector.bin"}
    table.put(elsewhere["pathOrInlineDv"], b"never read")
    (foreign,) = table.fill(1, part="a", deletionVector=elsewhere)
    table.put(f"{table.url}/_change_data/part=a/changes.parquet", b"rows")
    ok(deltad.post(table.register().route("pins"), {"name": "audit", "version": 0}), 201)

    result = table.run("purge", where="part = 'a'")
    assert [file["path"] for file in result["skipped"]] == [foreign["path"]]
    assert result["remains"][0]["detail"].startswith("2 live file(s)")
    expected = {"deletion_vectors": None, "old_files": 40, "change_data": 40, "pins": None}
    assert days_left(result) == expected | {"log": 41}

    change = {"set_properties": {"delta.enableExpiredLogCleanup": "false"}}
    assert deltad.post(table.route("alter"), change).ok
    assert days_left(table.run("purge")) == expected | {"log": None}


def test_purge_and_vacuum_erase_a_value_from_the_data_files(deltad):
    properties = VECTORS | {"delta.parquet.compression.codec": "uncompressed"}
    table = Table(deltad, "deletionVectors", properties=properties)
    body = table.add({"id": [1, 2, 3], "part": ["a", "my-secret", "z"]})
    version_of(table.register().delete_rows(body, [1], read_version=0))

    def holders():
        return {key for key in table.stored() if b"my-secret" in table.get(key)}

    def vacuumed():
        table.run("vacuum", retention_hours=0, force=True)
        return not holders()

    assert not vacuumed()
    table.run("purge")
    assert holders() == {body["path"]}
    wait_until(vacuumed, "the old file to go")
    assert table.ids() == [1, 3]


def test_purge_takes_no_order(deltad):
    response = submit(deltad, "purge", Table(deltad).register().name, zorder_by=["id"])
    refused(response, 400, "INVALID_ARGUMENT", "zorder_by")
