"""Spark sees the same rows, row ids and commit versions after deltad has rewritten its files."""

from harness import Storage
from jobs import result_of
from spark import Spark
from tables import ok
from test_appended_files import DELTA


def test_spark_3_reads_what_it_wrote(make_deltad, tmp_path):
    """It refuses ancient dates in a file that does not say which calendar it has."""
    lake = Storage.folder(tmp_path / "lake")
    deltad = make_deltad([lake])
    table = f"delta.`{lake.url}/t`"
    select = f"""SELECT to_json(struct(*, _metadata.row_id, _metadata.row_commit_version))
        FROM {table} ORDER BY id"""
    spark = Spark("3.5", tmp_path / "spark", DELTA, {})
    try:
        spark.sql("SET spark.sql.parquet.datetimeRebaseModeInWrite = CORRECTED")
        spark.sql("SET spark.sql.parquet.writeLegacyFormat = true")
        spark.sql(f"""CREATE TABLE {table} USING delta TBLPROPERTIES (
            delta.enableRowTracking = true, delta.enableDeletionVectors = true,
            delta.columnMapping.mode = 'id')
            AS SELECT id, DATE '0001-01-01' AS day, TIMESTAMP '9999-01-01 00:00:00.000001' AS at,
            array(id, 1) AS list, map(id, 1.5) AS map FROM range(0, 100, 1, 2)""")
        spark.sql(f"UPDATE {table} SET day = NULL WHERE id % 7 = 3")
        before = spark.sql(select)
        ok(deltad.post("/v1/tables", {"name": "t", "location": f"{lake.url}/t"}), 201)
        result = result_of(deltad, "optimize")
        assert (result["files_removed"], result["files_added"], result["rows"]) == (3, 1, 100)
        assert spark.sql(select) == before
        assert len(spark.sql(f"SELECT DISTINCT _metadata.file_name FROM {table}")) == 1
    finally:
        spark.kill()
