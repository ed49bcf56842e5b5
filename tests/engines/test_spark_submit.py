"""deltad hands an OPTIMIZE to a real spark-submit, set up as docs/spark-optimize.md says."""

import sys

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

from connect import connect
from harness import Principal
from jobs import await_job, submit
from random_tables import append, parquet
from spark import DELTAD_JAR, ENGINES, garage_settings, install
from tables import create, ok, paths

# Spark would read a backslash as an escape, and fill in the variable.
AWKWARD = "it's ${env:HOME} \\"
SCHEMA = {
    "type": "struct",
    "fields": [{"name": "id", "type": "long"}, {"name": "the part", "type": "string"}],
}


def test_spark_optimizes_and_commits_through_deltad(make_deltad, garage, tmp_path):
    bucket, folder = garage.new_bucket(), tmp_path / "spark"
    sections = {
        "spark": {"command": ENGINES / "spark-4.1/pyspark/bin/spark-submit"},
        "policy big": {"tables": "t", "optimize_with": "spark"},
    }
    deltad = make_deltad([bucket], [Principal("etl")], sections=sections)
    settings = connect(deltad, folder, "spark")
    deltad.stop()
    deltad.env = install("4.1", folder, settings, garage_settings(bucket), [DELTAD_JAR])
    deltad.env["PYSPARK_PYTHON"] = sys.executable
    deltad.start()
    mapping = {"delta.columnMapping.mode": "name"}
    location = create(deltad, schema=SCHEMA, partition_columns=["the part"], properties=mapping)
    for n in range(3):
        ok(append(deltad, parquet(pa.table({"id": [n, n], "the part": [AWKWARD, "other"]}))), 201)

    def optimize(**request):
        return await_job(deltad, ok(submit(deltad, "optimize", **request), 202), seconds=300)

    def committed():
        return ok(deltad.get("/v1/status"))["commits"]["versions"]

    before = committed()
    literal = AWKWARD.replace("'", "''")
    job = optimize(where=f""""the part" = '{literal}'""", zorder_by=["id"])
    assert (job["type"], job["state"]) == ("spark_optimize", "succeeded"), job
    result = job["result"]
    assert (result["versions"], result["files_removed"], result["files_added"]) == ([4], 3, 1)
    assert (committed(), len(paths(deltad))) == (before + 1, 4)
    table = QueryBuilder().register(
        "t", DeltaTable(location, storage_options=bucket.storage_options)
    )
    ids = pa.table(table.execute("select id from t order by id").read_all())["id"]
    assert ids.to_pylist() == [0, 0, 1, 1, 2, 2]

    error = optimize(where="id = 1")["error"]
    assert error["code"] == "SPARK_FAILED"
    assert "non-partition column" in error["message"]

    assert optimize()["result"]["versions"] == [5]
    assert len(paths(deltad)) == 2
