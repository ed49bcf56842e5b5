"""Spark commits through the jar, and through Delta's own S3DynamoDBLogStore."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from spark import VERSIONS
from tables import ok, read_log

APPENDS = 3


@pytest.mark.parametrize(
    "engine", ["spark", pytest.param("spark-dynamodb", marks=pytest.mark.needs_client)]
)
def test_spark_4_and_spark_3_share_a_table_and_neither_fails(lake, engine):
    drivers = [lake.spark(version, engine) for version in VERSIONS]
    own, shared = [lake.new_table() for _ in drivers], lake.new_table()
    before = lake.versions_committed()

    def create(driver, table):
        driver.sql(
            f"CREATE TABLE delta.`{table.s3a}` (id BIGINT) USING delta "
            "TBLPROPERTIES (delta.checkpointInterval = 5)"
        )

    def alone(driver, table):
        create(driver, table)
        driver.append(table.s3a, 1)
        return driver.ids(table.s3a)

    def together(driver, url, first):
        for row in range(first, first + APPENDS):
            driver.append(url, row)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(alone, drivers, own)) == [[1], [1]]
        create(drivers[0], shared)
        # To DynamoDB itself, these two spellings would be separate locks.
        list(pool.map(together, drivers, [shared.s3a, shared.s3], [0, APPENDS]))
        rows = list(pool.map(lambda driver: driver.ids(shared.s3a), drivers))

    assert rows == [list(range(2 * APPENDS))] * 2
    assert len(read_log(lake.bucket, shared.name)) == 1 + 2 * APPENDS
    assert lake.versions_committed() - before == 4 + 1 + 2 * APPENDS
    assert lake.bucket.keys(f"{shared.name}/_delta_log/{5:020}.checkpoint")
    assert ok(lake.deltad.get(f"/v1/tables/{shared.name}/snapshot"))["num_files"] == 2 * APPENDS
