"""DuckDB's iceberg extension reads through the REST catalog what delta-rs reads from the log."""

import contextlib
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from compacting import field
from connect import connect
from harness import Deltad, Principal, Storage
from iceberg_tables import BUILDERS, FILTERS, REFUSALS, older_files, with_partition_column_in_files
from shown_tables import ShownTable, comparable
from spark import ENGINES
from worker import EngineError, Worker

# DuckDB prunes neither by a lower bound alone nor by a nested field.
UNPRUNED = {"ratio < 1", "item.size = 3"}


class Reader:
    """A deltad, and a DuckDB that has attached its catalog."""

    def __init__(self, build_dir, folder, storage, stack):
        self.deltad = Deltad(build_dir, folder / "deltad", [storage], [Principal("etl")])
        stack.callback(self.deltad.close)
        self.deltad.start()
        self._result = folder / "result.parquet"
        self._duckdb = Worker("duckdb_driver.py", folder / "duckdb", packages=ENGINES / "duckdb")
        stack.callback(self._duckdb.kill)
        self._duckdb.call("load", "avro", "iceberg")
        self._duckdb.call("sql", "SET enable_external_file_cache = false")
        self._duckdb.call("sql", connect(self.deltad, folder, "iceberg", "--via", "duckdb"))

    def rows(self, table, where="true"):
        query = f'FROM iceberg_main."default".{table.name} WHERE {where}'
        self._duckdb.call("sql", f"COPY ({query}) TO '{self._result}'")
        return comparable(pq.read_table(self._result))

    def ids(self, table, where):
        return [row["id"] for row in self.rows(table, where)]


@pytest.fixture(scope="module")
def on_file(optimised_build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("iceberg")
    with contextlib.ExitStack() as stack:
        yield Reader(optimised_build_dir, folder, Storage.folder(folder / "tables"), stack)


@pytest.fixture(scope="module")
def on_s3(optimised_build_dir, tmp_path_factory, garage):
    folder = tmp_path_factory.mktemp("iceberg")
    with contextlib.ExitStack() as stack:
        yield Reader(optimised_build_dir, folder, garage.new_bucket(), stack)


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize("store", ["on_file", "on_s3"])
def test_rows_are_those_of_delta_rs(request, store, build):
    reader = request.getfixturevalue(store)
    table = build(reader.deltad)
    assert reader.rows(table) == table.rows()


def test_a_query_sees_the_commit_just_before_it(on_file):
    table = ShownTable(on_file.deltad, "fresh").create(field("id"))
    for id in range(3):
        assert on_file.ids(table.append({"id": [id]}), "true") == list(range(id + 1))


def test_files_of_older_writers(on_file):
    table = older_files(on_file.deltad)
    assert on_file.rows(table) == table.rows()
    assert on_file.ids(table, "ratio IS NULL") == [1, 2]
    assert on_file.ids(table, "ratio IS NOT NULL") == [0]


def test_the_log_overrules_a_files_own_partition_column(on_file):
    table = with_partition_column_in_files(on_file.deltad)
    assert on_file.rows(table) == table.rows()
    assert on_file.ids(table, "part = 'new'") == [0, 1]


@pytest.mark.parametrize(("build", "filters"), FILTERS)
def test_a_filter_prunes_files_and_loses_no_row(on_file, build, filters):
    """The files that have no row for a filter are out of reach while it runs."""
    table = build(on_file.deltad)
    on_file.rows(table)
    files = Path(table.location.removeprefix("file://")).rglob("part-*.parquet")
    ids_in = {file: set(pq.ParquetFile(file).read()["id"].to_pylist()) for file in files}
    for condition, ids, file_count in filters:
        if condition in UNPRUNED:
            assert on_file.ids(table, condition) == ids
            continue
        needless = [file for file, held in ids_in.items() if held.isdisjoint(ids)]
        assert len(needless) == len(ids_in) - file_count
        for file in needless:
            file.rename(f"{file}.away")
        assert on_file.ids(table, condition) == ids, condition
        for file in needless:
            Path(f"{file}.away").rename(file)


@pytest.mark.parametrize(("build", "message", "remedy"), REFUSALS)
def test_a_table_is_refused_until_the_remedy_has_run(on_file, build, message, remedy):
    table = build(on_file.deltad)
    rows = table.rows()
    with pytest.raises(EngineError, match=message):
        on_file.rows(table)
    table.run(**remedy)
    assert on_file.rows(table) == rows
