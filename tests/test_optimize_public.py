"""Public tables and Parquet files have the same rows after OPTIMIZE has rewritten all of them."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from jobs import result_of
from random_tables import append, parquet, same_rows
from stored_tables import StoredTable
from tables import add, commit, ok
from test_append import snapshot_of
from test_append_types import PUBLIC_REFUSALS
from test_checkpoint_writing import has_data, select
from test_checkpoints import lake, public_tables  # noqa: F401
from test_parquet import PUBLIC_FILES

pytestmark = pytest.mark.needs_public_data

# Their logs name files that the archives lack. Every other table with files is rewritten.
WITHOUT_DATA = {
    "checkpoint",
    "delete-re-add-same-file-different-transactions",
    "log-replay-special-characters-b",
    "with_checkpoint_no_last_checkpoint",
}
# delta-rs refuses its feature, typeWidening-preview, so pyarrow reads the files.
WIDENED = "type-widening"
NO_ROWS = parquet({"none": pa.array([], pa.int64())})


def rows_in(table, files):
    if table.name == WIDENED:
        schema = pa.schema(DeltaTable(table).schema().to_arrow())
        rows = pa.concat_tables(pq.read_table(table / path).cast(schema) for path in files)
    else:
        rows = select(DeltaTable(table))
    return sorted(map(repr, rows.to_pylist()))


def force_rewrite(deltad, name, table, files):
    """Gives each partition a file without rows, so that even a lone file is compacted."""
    partitions = {json.dumps(file["partitionValues"], sort_keys=True) for file in files.values()}
    actions = []
    for number, values in enumerate(partitions):
        (table / f"empty-{number}").write_bytes(NO_ROWS)
        fields = {"partitionValues": json.loads(values), "stats": '{"numRecords":0}'}
        actions.append(add(f"empty-{number}", len(NO_ROWS), **fields))
    ok(commit(deltad, *actions, table=name), 201)
    return result_of(deltad, "optimize", name)


def test_public_tables(lake, public_tables):  # noqa: F811
    without_data, rewritten = set(), 0
    for table, expected in public_tables.items():
        if expected == "refuse" or expected["live_files"] == 0:
            continue
        print(table)
        files = lake.files(table)
        if not has_data(table, files):
            without_data.add(table.relative_to(lake.folder).parts[0])
            continue
        before = rows_in(table, files)
        result = force_rewrite(lake.deltad, lake.names[table], table, files)
        assert result["skipped"] == [] and result["rows"] == len(before)
        new_files = lake.files(table)
        assert not files.keys() & new_files.keys()
        assert rows_in(table, new_files) == before
        rewritten += 1
    assert without_data == WITHOUT_DATA
    assert rewritten > 70


def test_public_files(lake):  # noqa: F811
    """Each is a table's file as it stands, under the schema that append would give it. Delta has
    no type for the columns that PUBLIC_REFUSALS names."""
    if not PUBLIC_FILES:
        pytest.skip("no public Parquet files; set DELTAD_PUBLIC_DATA")
    for number, file in enumerate(PUBLIC_FILES):
        if file.stem in PUBLIC_REFUSALS:
            continue
        print(file.stem)
        ok(append(lake.deltad, file.read_bytes(), f"model{number}", create=True), 201)
        schema = json.loads(snapshot_of(lake.deltad, f"model{number}")["metadata"]["schemaString"])
        table = StoredTable(lake.deltad, schema["fields"], "timestampNtz")
        table.add(file.read_bytes())
        table.add(NO_ROWS)
        table.rewrite()
        found = table.query("SELECT * FROM t") if table.files() else None
        wanted = pq.read_table(file, coerce_int96_timestamp_unit="us")
        if found is None:
            assert wanted.num_rows == 0
        else:
            wanted = wanted.cast(found.schema)
            assert same_rows(found, wanted)
