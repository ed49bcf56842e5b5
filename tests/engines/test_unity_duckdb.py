"""DuckDB's unity_catalog extension lists tables, and reads them by name."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from connect import connect
from harness import Principal, Storage
from managed_tables import create_managed
from spark import ENGINES
from tables import add, commit, create, ok, version_of
from worker import EngineError, Worker


def parquet(*ids):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": ids, "day": pa.nulls(len(ids), pa.date32())}), sink)
    return sink.getvalue().to_pybytes()


def gateway_secret(deltad, name, location):
    """The remedy of docs/engines.md, for a secret of the extension's that has no endpoint."""
    who = deltad.principal()
    return (
        f"CREATE SECRET \"0_{name}\" (TYPE s3, SCOPE '{location}', REGION 'us-east-1', "
        f"ENDPOINT '{deltad.s3_url.removeprefix('http://')}', URL_STYLE 'path', USE_SSL false, "
        f"KEY_ID '{who.name}', SECRET '{who.secret}')"
    )


@pytest.fixture
def duckdb(tmp_path):
    worker = Worker("duckdb_driver.py", tmp_path / "duckdb", packages=ENGINES / "duckdb")
    yield worker
    worker.kill()


@pytest.mark.parametrize("store", ["file", "s3"])
def test_duckdb_lists_and_reads_by_name(store, garage, make_deltad, tmp_path, duckdb):
    bucket = garage.new_bucket() if store == "s3" else None
    deltad = make_deltad([bucket or Storage.folder(tmp_path / "tables")], [Principal("etl")])
    managed = create_managed(deltad, "managed", bucket)
    locations = {"external": create(deltad, "external"), "managed": managed.location}
    content = parquet(1, 2)
    for location in locations.values():
        managed.write(f"{location}/a.parquet", content)
    assert version_of(commit(deltad, add("a.parquet", len(content)), table="external")) == 1
    ok(managed.commit(1, add("a.parquet", len(content))))

    duckdb.call("sql", connect(deltad, tmp_path, "duckdb", "--via", "unity"))
    if bucket:
        for name, location in locations.items():
            duckdb.call("sql", gateway_secret(deltad, name, location))

    # The extension marks a schema as loaded before it is, so a second thread may find it empty.
    duckdb.call("sql", "SET threads = 1")
    listed = duckdb.call("sql", "SELECT name, column_types FROM (SHOW ALL TABLES) ORDER BY name")
    assert listed == [[name, ["BIGINT", "DATE"]] for name in locations]
    for name in locations:
        rows = duckdb.call("sql", f'SELECT id FROM deltad_main."default".{name} ORDER BY id')
        assert rows == [[1], [2]]


def test_a_timestamp_without_a_zone_keeps_duckdb_from_the_whole_schema(
    make_deltad, tmp_path, duckdb
):
    storage = Storage.folder(tmp_path / "tables")
    deltad = make_deltad([storage], [Principal("etl")])
    create(deltad, "plain")
    write_deltalake(f"{storage.url}/naive", pa.table({"at": pa.array([0], pa.timestamp("us"))}))
    ok(deltad.post("/v1/tables", {"name": "naive", "location": f"{storage.url}/naive"}), 201)
    duckdb.call("sql", connect(deltad, tmp_path, "duckdb", "--via", "unity"))

    with pytest.raises(EngineError, match="unknown type for 'timestamp_ntz'"):
        duckdb.call("sql", 'FROM deltad_main."default".plain')
