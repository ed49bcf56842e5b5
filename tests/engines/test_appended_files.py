"""Spark and DuckDB read the same rows from an appended table as from the file that was sent."""

import random

import pyarrow as pa
import pytest

from random_tables import PRIMITIVES, append, parquet, random_field, random_rows
from spark import ENGINES, Spark
from tables import create, ok
from worker import Worker

DELTA = """spark.sql.extensions io.delta.sql.DeltaSparkSessionExtension
spark.sql.catalog.spark_catalog org.apache.spark.sql.delta.catalog.DeltaCatalog
"""


@pytest.fixture
def appended(deltad, tmp_path, request):
    """The file's path, and the location of a partitioned table. Takes a column mapping mode."""
    rng = random.Random(7)
    columns = [("id", pa.int64()), *((f"c{i}", type) for i, type in enumerate(PRIMITIVES))]
    columns += [random_field(rng, f"nested{i}", 3) for i in range(4)]
    file = tmp_path / "sent.parquet"
    file.write_bytes(parquet(random_rows(rng, pa.schema(columns), 200)))
    fields = [{"name": "id", "type": "long"}, {"name": "c0", "type": "boolean"}]
    location = create(
        deltad,
        schema={"type": "struct", "fields": fields},
        partition_columns=["c0"],
        properties={"delta.columnMapping.mode": request.param},
    )
    ok(append(deltad, file.read_bytes(), merge_schema=True), 201)
    return file, location


def assert_same_rows(engine, select, table, file):
    try:
        found = engine.call("sql", f"{select} FROM {table} t ORDER BY id")
        assert len(found) == 200
        assert found == engine.call("sql", f"{select} FROM {file} t ORDER BY id")
    finally:
        engine.kill()


@pytest.mark.parametrize("appended", ["id"], indirect=True)
def test_spark(appended, tmp_path):
    file, location = appended
    spark = Spark("4.1", tmp_path / "spark", DELTA, {})
    assert_same_rows(spark, "SELECT to_json(struct(*))", f"delta.`{location}`", f"parquet.`{file}`")


# Under column mapping DuckDB reads a partition column as null, even in a table that Spark wrote.
@pytest.mark.parametrize("appended", ["none"], indirect=True)
def test_duckdb(appended, tmp_path):
    file, location = appended
    (tmp_path / "duckdb").mkdir()
    duckdb = Worker("duckdb_driver.py", tmp_path / "duckdb", packages=ENGINES / "duckdb")
    assert_same_rows(duckdb, "SELECT t::VARCHAR", f"delta_scan('{location}')", f"'{file}'")
