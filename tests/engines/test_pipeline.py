"""A customer pipeline in Spark 4.1, step by step, with every commit going through deltad."""

import json

import pytest

from tables import ok, read_log
from worker import EngineError

pytestmark = pytest.mark.parametrize(
    "spark",
    [("4.1", "spark"), pytest.param(("4.1", "spark-dynamodb"), marks=pytest.mark.needs_client)],
    ids="-".join,
    indirect=True,
)


def test_a_stream_that_restarts_appends_each_row_once(lake, spark, tmp_path):
    table, source, checkpoint = lake.new_table(), tmp_path / "source", tmp_path / "checkpoint"
    source.mkdir()

    def arrive(*ids):
        (source / f"{ids[0]}.json").write_text("\n".join(json.dumps({"id": i}) for i in ids))

    def run():
        return spark.call("stream", str(source), "id LONG", table.s3a, str(checkpoint))

    arrive(1, 2)
    arrive(3, 4)
    assert run() == [0, 1]

    # What a crash leaves once batch 1 is in the table, and before Spark has noted that it is.
    for note in [*checkpoint.glob("commits/1*"), *checkpoint.glob("commits/.1*")]:
        note.unlink()
    lake.deltad.kill()
    lake.deltad.start()
    arrive(5, 6)
    assert run() == [1, 2]

    assert spark.ids(table.s3a) == [1, 2, 3, 4, 5, 6]
    log = read_log(lake.bucket, table.name)
    assert [a["txn"]["version"] for actions in log for a in actions if "txn" in a] == [0, 1, 2]
    assert lake.versions_committed() == 1


def test_upsert_update_delete_schema_changes_and_time_travel(lake, spark):
    table, before = lake.new_table(), lake.versions_committed()
    customers = f"delta.`{table.s3a}`"

    def rows(clause=""):
        return sorted(spark.sql(f"SELECT * FROM {customers} {clause}"))

    spark.call("append", table.s3a, "VALUES (1, 'Oslo'), (2, 'Lima'), (3, 'Pune') AS t(id, city)")
    spark.sql(f"""
        MERGE INTO {customers} c USING (VALUES (2, 'Kyiv'), (4, 'Graz') AS s(id, city)) s
        ON c.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""")
    spark.sql(f"UPDATE {customers} SET city = 'Nice' WHERE id = 1")
    spark.sql(f"DELETE FROM {customers} WHERE id = 3")

    wider = "VALUES (5, 'Cork', 'gold') AS t(id, city, tier)"
    with pytest.raises(EngineError, match="schema mismatch"):
        spark.call("append", table.s3a, wider)
    assert len(read_log(lake.bucket, table.name)) == 4
    spark.call("append", table.s3a, wider, mergeSchema="true")

    assert rows() == [[1, "Nice", None], [2, "Kyiv", None], [4, "Graz", None], [5, "Cork", "gold"]]
    assert rows("VERSION AS OF 0") == [[1, "Oslo"], [2, "Lima"], [3, "Pune"]]
    assert rows("VERSION AS OF 1") == [[1, "Oslo"], [2, "Kyiv"], [3, "Pune"], [4, "Graz"]]
    assert lake.versions_committed() - before == 5
    snapshot = ok(lake.deltad.get(f"/v1/tables/{table.name}/snapshot"))
    assert snapshot["version"] == 4
    schema = json.loads(snapshot["metadata"]["schemaString"])
    assert [field["name"] for field in schema["fields"]] == ["id", "city", "tier"]


def test_a_slowly_changing_dimension(lake, spark):
    table, before = lake.new_table(), lake.versions_committed()
    addresses = f"delta.`{table.s3a}`"
    first = "SELECT *, 1 AS since, CAST(NULL AS INT) AS until FROM VALUES (1, 'Oslo'), (2, 'Lima')"
    spark.call("append", table.s3a, f"{first} AS t(id, city)")

    # A move comes twice: with its key to close the old row, and without to open the new one.
    news = "(VALUES (1, 'Nice'), (2, 'Lima'), (3, 'Pune') AS t(id, city))"
    spark.sql(f"""
        MERGE INTO {addresses} a USING (
            SELECT n.id AS key, n.* FROM {news} n
            UNION ALL
            SELECT NULL, n.* FROM {news} n JOIN {addresses} old
            ON old.id = n.id AND old.until IS NULL AND old.city <> n.city
        ) s ON a.id = s.key AND a.until IS NULL
        WHEN MATCHED AND a.city <> s.city THEN UPDATE SET until = 2
        WHEN NOT MATCHED THEN INSERT (id, city, since, until) VALUES (s.id, s.city, 2, NULL)""")

    assert sorted(spark.sql(f"SELECT id, since, until, city FROM {addresses}")) == [
        [1, 1, 2, "Oslo"],
        [1, 2, None, "Nice"],
        [2, 1, None, "Lima"],
        [3, 2, None, "Pune"],
    ]
    assert lake.versions_committed() - before == 2
