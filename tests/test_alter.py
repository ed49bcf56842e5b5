"""POST /v1/tables/{name}/alter, with delta-rs as the reader."""

import json

import deltalake
import pyarrow as pa
import pytest

from tables import create, ok, refused, version_of

POINT = {"type": "struct", "fields": [{"name": "x", "type": "long"}]}


def alter(deltad, key=None, **changes):
    headers = {"Idempotency-Key": key} if key else {}
    return deltad.post("/v1/tables/t/alter", changes, headers=headers)


def snapshot(deltad):
    return ok(deltad.get("/v1/tables/t/snapshot"))


def fields(deltad):
    schema = json.loads(snapshot(deltad)["metadata"]["schemaString"])
    return {field["name"]: field for field in schema["fields"]}


def rows(location):
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(location))
    return pa.table(query.execute("SELECT * FROM t").read_all()).to_pylist()


@pytest.fixture
def location(deltad):
    location = create(deltad, properties={"old": "1"})
    deltalake.write_deltalake(location, pa.table({"id": [1]}), mode="append", schema_mode="merge")
    return location


def test_properties_and_comments(deltad, location):
    before = snapshot(deltad)
    changes = {"set_properties": {"delta.checkpointInterval": 5}, "unset_properties": ["old"]}
    assert version_of(alter(deltad, comment="<b>é", column_comments={"ID": "key"}, **changes)) == 2

    table = deltalake.DeltaTable(location)
    assert table.metadata().configuration == {"delta.checkpointInterval": "5"}
    assert table.metadata().description == "<b>é"
    assert table.schema().fields[0].metadata == {"comment": "key"}
    assert snapshot(deltad)["protocol"] == before["protocol"]

    version_of(alter(deltad, comment="", column_comments={"id": ""}))
    assert deltalake.DeltaTable(location).metadata().description is None
    assert fields(deltad)["id"]["metadata"] == {}


def test_added_columns_read_as_null_and_raise_the_protocol(deltad, location):
    version_of(alter(deltad, add_columns=[{"name": "a.b", "type": POINT}]))
    inner = {"name": "at", "type": "timestamp_ntz", "parent": "a.b"}
    version_of(alter(deltad, add_columns=[inner], column_comments={"a.b.at": "when"}))

    assert fields(deltad)["a.b"]["type"]["fields"][1]["metadata"] == {"comment": "when"}
    assert snapshot(deltad)["protocol"]["readerFeatures"] == ["timestampNtz"]
    assert rows(location) == [{"id": 1, "day": None, "a.b": None}]


def test_column_mapping_keeps_the_names_in_the_files(deltad, location):
    version_of(alter(deltad, set_properties={"delta.columnMapping.mode": "name"}))
    version_of(alter(deltad, add_columns=[{"name": "a b", "type": "string"}]))

    metadata = {name: field["metadata"] for name, field in fields(deltad).items()}
    assert metadata["id"]["delta.columnMapping.physicalName"] == "id"
    assert metadata["a b"]["delta.columnMapping.id"] == 3
    assert rows(location) == [{"id": 1, "day": None, "a b": None}]


def test_a_retry_gets_the_first_answer(deltad, location):
    column = [{"name": "n", "type": "long"}]
    assert version_of(alter(deltad, key="k", add_columns=column)) == 2
    assert version_of(alter(deltad, key="k", add_columns=column)) == 2
    refused(alter(deltad, key="k", comment="other"), 422, "IDEMPOTENCY_KEY_REUSED")
    refused(alter(deltad, add_columns=column), 400, "INVALID_SCHEMA", "'n' exists already")


def test_refusals_name_their_cause(deltad, location):
    for changes, cause in [
        ({}, "no change"),
        ({"rename": 1}, "rename"),
        ({"unset_properties": ["absent"]}, "absent"),
        ({"set_properties": {"delta.appendOnly": "perhaps"}}, "true or false"),
        ({"set_properties": {"delta.feature.unheardOf": "supported"}}, "unheardOf"),
        ({"set_properties": {"delta.constraints.c": "id > 1"}}, "checkConstraints"),
        ({"set_properties": {"delta.columnMapping.mode": "id"}}, "none to name"),
        ({"set_properties": {"delta.enableRowTracking": "true"}}, "row ids"),
        ({"add_columns": [{"type": "long"}]}, "name"),
        ({"add_columns": [{"name": "ID", "type": "long"}]}, "exists already"),
        ({"column_comments": {"absent": "x"}}, "absent"),
        ({"add_columns": [7]}, "add_columns[0]"),
        ({"add_columns": [{"name": "n", "type": "lung"}]}, "lung"),
        ({"add_columns": [{"name": "n", "type": "long", "nullable": False}]}, "nullable"),
        ({"add_columns": [{"name": "n", "type": "long", "parent": "id"}]}, "no struct"),
    ]:
        response = alter(deltad, **changes)
        assert response.status_code == 400, response.text
        assert cause in response.json()["error"]["message"]
    assert snapshot(deltad)["version"] == 1
