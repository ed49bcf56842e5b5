"""Spark and DuckDB read the integers that a rewrite stores as DELTA_BINARY_PACKED."""

import pytest

from harness import Storage
from spark import ENGINES, Spark
from test_appended_files import DELTA
from test_optimize_encodings import DELTAS, ROWS, encodings, integer_table
from worker import Worker


@pytest.fixture
def rewritten(make_deltad, tmp_path):
    """The table's location, and a pattern for the files that it had before."""
    table, _ = integer_table(make_deltad([Storage.folder(tmp_path / "lake")]), ROWS)
    table.rewrite()
    assert all(DELTAS in used for used in encodings(table))
    return table.url, f"{table.url.removeprefix('file://')}/0*.parquet"


def assert_same_rows(engine, row, table, files):
    """A condition makes an engine skip values."""
    try:
        for where, count in (("true", ROWS), ("id % 1000 = 999", ROWS // 1000)):
            query = f"SELECT count(*) AS n, bit_xor(hash({row})) AS h FROM {{}} t WHERE {where}"
            found = engine.call("sql", query.format(table))
            assert found == engine.call("sql", query.format(files))
            assert found[0][0] == count
    finally:
        engine.kill()


@pytest.mark.parametrize("version", ["3.5", "4.1"])
def test_spark(rewritten, tmp_path, version):
    location, files = rewritten
    spark = Spark(version, tmp_path / "spark", DELTA, {})
    assert_same_rows(spark, "t.*", f"delta.`{location}`", f"parquet.`{files}`")


def test_duckdb(rewritten, tmp_path):
    location, files = rewritten
    (tmp_path / "duckdb").mkdir()
    duckdb = Worker("duckdb_driver.py", tmp_path / "duckdb", packages=ENGINES / "duckdb")
    assert_same_rows(duckdb, "t", f"delta_scan('{location}')", f"'{files}'")
