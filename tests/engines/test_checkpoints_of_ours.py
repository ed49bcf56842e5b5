"""Spark and DuckDB on tables whose only log is a checkpoint that deltad wrote."""

import json

import pytest

from harness import Deltad, Storage
from jobs import result_of
from spark import ENGINES, VERSIONS, Spark
from tables import ok
from worker import EngineError, Worker

SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    # So that the only version checksums are deltad's, and each is checked.
    "spark.databricks.delta.writeChecksumFile.enabled": "false",
    "spark.databricks.delta.checksum.mismatch.fatal": "true",
}
FEATURES = {"enableDeletionVectors": "true", "enableRowTracking": "true"}
KINDS = {
    "classic": FEATURES | {"enableInCommitTimestamps": "true"},
    "v2": FEATURES
    | {
        "checkpointPolicy": "v2",
        "columnMapping.mode": "name",
        "checkpoint.writeStatsAsJson": "false",
        "checkpoint.writeStatsAsStruct": "true",
    },
}
MOMENT = "TIMESTAMP '2026-01-02 03:04:05.807126'"


def rows(first, last):
    return (
        f"SELECT id, {MOMENT} AS moment, CAST(id AS DECIMAL(20, 2)) AS amount,"
        f" IF(id % 2 = 0, DATE '2026-01-02', NULL) AS day FROM range({first}, {last + 1}, 1, 1)"
    )


@pytest.fixture(scope="module", params=VERSIONS)
def driver(request, tmp_path_factory):
    spark = Spark(request.param, tmp_path_factory.mktemp("spark"), "", SETTINGS)
    yield spark
    spark.kill()


@pytest.fixture(scope="module")
def duckdb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("duckdb")
    worker = Worker("duckdb_driver.py", folder, packages=ENGINES / "duckdb")
    yield worker
    worker.kill()


@pytest.fixture
def deltad(optimised_build_dir, tmp_path):
    daemon = Deltad(optimised_build_dir, tmp_path / "deltad", [Storage.folder(tmp_path / "lake")])
    yield daemon.start()
    daemon.close()


@pytest.mark.parametrize("kind", KINDS)
def test_engines_go_on_from_our_checkpoint(deltad, driver, duckdb, tmp_path, kind):
    folder = tmp_path / "lake/t"
    log, table = folder / "_delta_log", f"delta.`{folder}`"
    properties = ", ".join(f"'delta.{key}' = '{value}'" for key, value in KINDS[kind].items())
    driver.sql(
        f"CREATE TABLE {table} USING delta PARTITIONED BY (day) TBLPROPERTIES ({properties})"
        f" AS {rows(0, 3)}"
    )
    once = {"txnAppId": "app", "txnVersion": 1}
    driver.call("append", str(folder), rows(4, 4), **once)
    driver.sql(f"DELETE FROM {table} WHERE id IN (1, 4)")

    ok(deltad.post("/v1/tables", {"name": "t", "location": f"file://{folder}"}), 201)
    assert result_of(deltad, "checkpoint")["written"]
    for file in log.glob("0*"):
        if int(file.name[:20]) < 2:
            file.unlink()

    scan = f"SELECT id FROM delta_scan('{folder}')"
    assert sorted(duckdb.call("sql", scan)) == [[0], [2], [3]]
    assert sorted(duckdb.call("sql", f"{scan} WHERE amount >= 2")) == [[2], [3]]
    # DuckDB 1.5 reads a mapped partition column as null, from commits too.
    if "columnMapping.mode" not in KINDS[kind]:
        assert duckdb.call("sql", f"{scan} WHERE day IS NULL") == [[3]]

    checksum = log / f"{2:020}.crc"
    true = checksum.read_text()
    checksum.write_text(json.dumps(json.loads(true) | {"numFiles": 9}))
    with pytest.raises(EngineError, match="Number of files"):
        driver.call("validate_checksum", str(folder))
    checksum.write_text(true)
    assert driver.call("validate_checksum", str(folder))

    where = f"moment = {MOMENT} AND (amount = 0 OR day IS NULL)"
    assert sorted(driver.sql(f"SELECT id FROM {table} WHERE {where}")) == [[0], [3]]
    driver.call("append", str(folder), rows(4, 4), **once)
    driver.call("append", str(folder), rows(5, 5))
    found = driver.sql(f"SELECT id, _metadata.row_id FROM {table} ORDER BY id")
    assert [row for row, _ in found] == [0, 2, 3, 5]
    assert found[-1][1] == 5
