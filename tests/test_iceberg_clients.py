"""pyiceberg reads through the REST catalog what delta-rs reads from the log."""

import pytest
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import BadRequestError

from compacting import field
from harness import Principal, Storage
from iceberg_tables import (
    BUILDERS,
    FILTERS,
    REFUSALS,
    ForeignTable,
    mapped,
    older_files,
    with_partition_column_in_files,
)
from shown_tables import column_mapped, comparable, nested, sales, vacuumed

LAST_ID_9 = {"delta.columnMapping.maxColumnId": "9"}


@pytest.fixture
def deltad(request, make_deltad, tmp_path):
    """With its tables in a folder, unless its parameter is "s3"."""
    on_s3 = getattr(request, "param", None) == "s3"
    bucket = request.getfixturevalue("garage").new_bucket() if on_s3 else None
    return make_deltad([bucket or Storage.folder(tmp_path / "tables")], [Principal("etl")])


on_both_stores = pytest.mark.parametrize("deltad", ["file", "s3"], indirect=True)


def load(table):
    uri, token = f"{table.deltad.url}/iceberg", table.deltad.principal().secret
    catalog = load_catalog("deltad", type="rest", uri=uri, warehouse="main", token=token)
    return catalog.load_table(("default", table.name))


def read(table):
    """In batches, since to_arrow() cannot join the `string_view` files of delta-rs's DELETE."""
    return comparable(load(table).scan().to_arrow_batch_reader().read_all())


@on_both_stores
@pytest.mark.parametrize("build", [build for build in BUILDERS if build is not nested])
def test_rows_are_those_of_delta_rs(deltad, build):
    table = build(deltad)
    assert read(table) == table.rows()


@on_both_stores
def test_nested_rows_are_too_but_for_null_collections_of_structs(deltad):
    """pyiceberg makes those empty, in any Iceberg table."""
    table = nested(deltad)
    rows = table.rows()
    assert rows[2]["route"] is rows[2]["stops"] is None
    rows[2] |= {"route": [], "stops": []}
    assert read(table) == rows


def test_files_of_older_writers(deltad):
    table = older_files(deltad)
    assert read(table) == table.rows()


def test_the_log_overrules_a_files_own_partition_column(deltad):
    table = with_partition_column_in_files(deltad)
    assert read(table) == table.rows()
    assert load(table).scan(row_filter="part = 'new'").to_arrow()["id"].to_pylist() == [0, 1]


def test_an_export_follows_renames_and_a_column_that_is_dropped_and_added_again(deltad):
    def swap_names(fields):
        fields[1]["name"], fields[2]["name"] = fields[2]["name"], fields[1]["name"]

    table = column_mapped(deltad)
    assert read(table) == table.rows()
    assert read(table.edit_fields(swap_names)) == table.rows()
    assert read(table.edit_fields(lambda fields: fields.pop(1))) == table.rows()
    table.edit_fields(lambda fields: fields.append(mapped("address", 9)), LAST_ID_9)
    rows = read(table)
    assert rows == table.rows() and {row["address"] for row in rows} == {None}


@on_both_stores
def test_an_export_follows_appends_deletes_and_maintenance(deltad):
    table = vacuumed(deltad)
    assert read(table) == table.rows()
    table.write(sales(range(30, 33))).delta_rs().delete("id = 19")
    assert read(table) == table.rows()
    table.run("optimize")
    table.run("vacuum", retention_hours=0, force=True)
    assert read(table) == table.rows()


@pytest.mark.parametrize(("build", "filters"), FILTERS)
def test_a_filter_prunes_files_and_loses_no_row(deltad, build, filters):
    table = load(build(deltad))
    for condition, ids, file_count in filters:
        scan = table.scan(row_filter=condition)
        assert sorted(scan.to_arrow()["id"].to_pylist()) == ids, condition
        assert len(scan.plan_files()) == file_count, condition


@pytest.mark.parametrize(("build", "message", "remedy"), REFUSALS)
def test_a_table_is_refused_until_the_remedy_has_run(deltad, build, message, remedy):
    table = build(deltad)
    rows = table.rows()
    with pytest.raises(BadRequestError, match=message):
        load(table)
    table.run(**remedy)
    assert read(table) == rows


def test_a_type_that_iceberg_lacks_is_refused(deltad):
    table = ForeignTable(deltad, fields=[field("id"), field("payload", "variant")]).register()
    with pytest.raises(BadRequestError, match=r"'payload' has the type variant.*drop the column"):
        load(table)
