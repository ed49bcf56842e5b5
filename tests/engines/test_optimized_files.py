"""What Spark and DuckDB make of tables that deltad has optimized, purged and vacuumed."""

import random

import pyarrow as pa
import pytest

from jobs import result_of
from random_tables import PRIMITIVES, append, parquet, random_field, random_rows
from tables import lines, ok
from worker import EngineError

ROWS, FILES = 600, 6
FEATURES = {
    "delta.enableDeletionVectors": "true",
    "delta.enableRowTracking": "true",
    "delta.columnMapping.mode": "name",
}


@pytest.fixture(scope="module")
def spark(lake):
    return lake.spark("4.1", "spark")


@pytest.fixture(scope="module")
def duckdb(lake):
    return lake.duckdb()


def new_table(lake, *fields, **request):
    """One that deltad creates, with an id and `fields`."""
    table = lake.new_table()
    schema = {"type": "struct", "fields": [{"name": "id", "type": "long"}, *fields]}
    request |= {"name": table.name, "location": table.s3, "schema": schema}
    ok(lake.deltad.post("/v1/tables", request), 201)
    return table


def append_rows(lake, table, rows):
    ok(append(lake.deltad, parquet(rows), table=table.name, merge_schema=True), 201)


def name_of(lake, table):
    """Of a table that Spark created."""
    tables = ok(lake.deltad.get("/v1/tables"))["tables"]
    return next(known["name"] for known in tables if known["location"] == table.s3)


def files_of(lake, name):
    return lines(lake.deltad.get(f"/v1/tables/{name}/files").content)


def test_both_read_the_same_rows_after_a_compaction_and_a_z_order(lake, spark, duckdb):
    rng = random.Random(11)
    columns = [("id", pa.int64()), *((f"c{i}", type) for i, type in enumerate(PRIMITIVES))]
    columns += [random_field(rng, f"nested{i}", 3) for i in range(4)]
    rows = random_rows(rng, pa.schema(columns), ROWS)
    rows = rows.append_column("k", pa.array([f"key-{rng.randrange(50)}" for _ in range(ROWS)]))
    table = new_table(lake, {"name": "c0", "type": "boolean"}, partition_columns=["c0"])
    for part in range(FILES):
        append_rows(lake, table, rows.slice(part * ROWS // FILES, ROWS // FILES))

    def read():
        """Also through filters, for which the engines trust our statistics."""
        by_spark = f"SELECT to_json(struct(*)) FROM delta.`{table.s3a}`"
        by_duckdb = f"SELECT t::VARCHAR FROM delta_scan('{table.s3}') t"
        return [
            engine.call("sql", f"{select} {where} ORDER BY id")
            for where in ("", "WHERE k = 'key-7' OR id BETWEEN 100 AND 120")
            for engine, select in ((spark, by_spark), (duckdb, by_duckdb))
        ]

    before = read()
    assert len(before[0]) == len(before[1]) == ROWS
    assert 21 < len(before[2]) == len(before[3]) < ROWS
    compacted = result_of(lake.deltad, "optimize", table.name)
    assert (compacted["rows"], compacted["skipped"]) == (ROWS, [])
    assert read() == before
    ordered = result_of(
        lake.deltad, "optimize", table.name, zorder_by=["id", "k"], target_size=20_000
    )
    assert (ordered["rows"], ordered["skipped"]) == (ROWS, [])
    assert ordered["files_added"] > compacted["files_added"]
    assert read() == before


@pytest.mark.parametrize("layout", ["CLUSTER BY (k, id)", "PARTITIONED BY (part)"])
def test_sparks_table_keeps_its_rows_and_row_ids(lake, spark, layout):
    table = lake.new_table()
    url = f"delta.`{table.s3a}`"
    properties = ", ".join(f"'{key}' = '{value}'" for key, value in FEATURES.items())
    columns = "id BIGINT, k STRING, part INT NOT NULL, at TIMESTAMP, s STRUCT<a: INT, b: STRING>"
    spark.sql(
        f"CREATE TABLE {url} ({columns}, gone STRING) USING delta {layout} "
        f"TBLPROPERTIES ({properties})"
    )
    spark.sql(
        f"INSERT INTO {url} SELECT id, concat('k', id % 7), id % 2, timestamp_seconds(id * 1e6), "
        "named_struct('a', id, 'b', string(id)), 'to erase' FROM range(0, 90, 1, 3)"
    )
    spark.sql(f"UPDATE {url} SET k = 'changed' WHERE id % 10 = 3")
    name = name_of(lake, table)

    def read():
        tracked = "_metadata.row_id, _metadata.row_commit_version"
        return spark.sql(f"SELECT *, {tracked} FROM {url} ORDER BY id")

    def rewrite(type):
        before = read()
        assert any(file.get("deletionVector") for file in files_of(lake, name))
        result = result_of(lake.deltad, type, name)
        assert (result["rows"], result["skipped"]) == (len(before), [])
        assert not any(file.get("deletionVector") for file in files_of(lake, name))
        assert read() == before
        return before

    assert len(rewrite("optimize")) == 90
    spark.sql(f"DELETE FROM {url} WHERE id IN (4, 13, 77)")
    spark.sql(f"ALTER TABLE {url} DROP COLUMN gone")
    purged = rewrite("purge")
    assert len(purged) == 87

    # Spark goes on from our files and our high-water mark.
    spark.sql(f"INSERT INTO {url} (id, part) VALUES (1000, 0)")
    spark.sql(f"OPTIMIZE {url}")
    *old, new = read()
    assert old == purged
    assert new[-2] > max(row[-2] for row in old)


def test_a_stream_gets_nothing_from_a_compaction_and_the_history_reads(lake, spark, tmp_path):
    table = new_table(lake)
    url = f"delta.`{table.s3a}`"
    for id in range(3):
        append_rows(lake, table, pa.table({"id": [id]}))
    assert spark.call("stream_ids", table.s3a, str(tmp_path)) == [0, 1, 2]
    assert result_of(lake.deltad, "optimize", table.name)["versions"] == [4]
    assert spark.call("stream_ids", table.s3a, str(tmp_path)) == []
    append_rows(lake, table, pa.table({"id": [3]}))
    assert result_of(lake.deltad, "optimize", table.name, zorder_by=["id"])["versions"] == [6]
    assert spark.call("stream_ids", table.s3a, str(tmp_path)) == [3]

    vacuumed = result_of(lake.deltad, "vacuum", table.name, retention_hours=0, force=True)
    assert vacuumed["files"] == 5
    history = spark.call("history", table.s3a)
    operations = [row["operation"] for row in history[4:]]
    assert operations == ["OPTIMIZE", "WRITE", "OPTIMIZE", "VACUUM START", "VACUUM END"]
    assert history[4]["operationMetrics"]["numRemovedFiles"] == "3"
    assert history[-1]["operationMetrics"]["numDeletedFiles"] == "5"
    assert spark.ids(table.s3a) == [0, 1, 2, 3]
    with pytest.raises(EngineError, match="FILE_NOT_EXIST"):
        spark.sql(f"SELECT id FROM {url} VERSION AS OF 3")
