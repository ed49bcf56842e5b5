"""Polars and delta-rs find tables by name, with what `deltactl connect --via unity` prints."""

import json
import os
import subprocess
from types import SimpleNamespace

import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError

from harness import Principal, Storage
from managed_tables import create_managed
from tables import create, ok

ORDERS = "uc://main.sales.orders"


def settings(deltad, engine, principal=None):
    env = os.environ | {
        "DELTAD_URL": deltad.url,
        "DELTAD_TOKEN": deltad.principal(principal).secret,
    }
    command = [deltad.build_dir / "deltactl", "connect", engine, "--via", "unity"]
    return json.loads(subprocess.check_output(command, env=env))


def polars_catalog(deltad, principal=None):
    printed = settings(deltad, "polars", principal)
    return pl.Catalog(**printed["catalog"]), {"storage_options": printed["storage_options"]}


@pytest.fixture(params=["file", "s3"])
def site(request, make_deltad, tmp_path):
    """Has the rows 1 and 2 in main.sales.orders, at version 1."""
    on_s3 = request.param == "s3"
    bucket = request.getfixturevalue("garage").new_bucket() if on_s3 else None
    storage = bucket or Storage.folder(tmp_path / "tables")
    deltad = make_deltad([storage], [Principal("etl"), Principal("analyst", "read:main.sales.*")])
    location = create(deltad, "sales.orders")
    options = deltad.storage_options() if on_s3 else None
    write_deltalake(location, rows(1, 2), mode="append", storage_options=options)
    return SimpleNamespace(deltad=deltad, bucket=bucket, location=location)


def rows(*ids):
    return pa.table({"id": ids, "day": pa.nulls(len(ids), pa.date32())})


def version(site):
    return ok(site.deltad.get("/v1/tables/sales.orders/snapshot"))["version"]


def test_polars_lists_reads_and_writes(site):
    catalog, options = polars_catalog(site.deltad)
    name = ("main", "sales", "orders")

    assert [found.name for found in catalog.list_catalogs()] == ["main"]
    assert [found.name for found in catalog.list_namespaces("main")] == ["default", "sales"]
    [table] = catalog.list_tables("main", "sales")
    assert (table.name, table.storage_location) == ("orders", site.location)
    assert table.get_polars_schema() == {"id": pl.Int64, "day": pl.Date}

    catalog.write_table(pl.DataFrame(rows(3)), *name, delta_mode="append", **options)
    assert version(site) == 2
    assert sorted(catalog.scan_table(*name, **options).collect()["id"]) == [1, 2, 3]
    earlier = catalog.scan_table(*name, delta_table_version=1, **options)
    assert sorted(earlier.collect()["id"]) == [1, 2]


def test_delta_rs_reads_and_writes(site):
    options = settings(site.deltad, "delta-rs")

    write_deltalake(ORDERS, rows(3), mode="append", storage_options=options)
    assert version(site) == 2
    table = DeltaTable(ORDERS, storage_options=options).to_pyarrow_table(engine="datafusion")
    assert sorted(table["id"].to_pylist()) == [1, 2, 3]


def test_a_read_grant_is_enough_to_read(site):
    catalog, options = polars_catalog(site.deltad, "analyst")
    assert len(catalog.scan_table("main", "sales", "orders", **options).collect()) == 2

    options = settings(site.deltad, "delta-rs", "analyst")
    assert (
        len(DeltaTable(ORDERS, storage_options=options).to_pyarrow_table(engine="datafusion")) == 2
    )
    if site.bucket:
        with pytest.raises(DeltaError, match="only to read"):
            write_deltalake(ORDERS, rows(3), mode="append", storage_options=options)
        assert version(site) == 1


def test_delta_rs_commits_to_a_managed_table_through_the_catalog(site):
    managed = create_managed(site.deltad, "managed", site.bucket)
    url, options = "uc://main.default.managed", settings(site.deltad, "delta-rs")
    before = ok(site.deltad.get("/v1/status"))["commits"]["versions"]

    for row in (1, 2):
        write_deltalake(url, rows(row), mode="append", storage_options=options)

    assert ok(site.deltad.get("/v1/status"))["commits"]["versions"] == before + 2
    assert ok(managed.load())["latest-table-version"] == 2
    table = DeltaTable(url, storage_options=options).to_pyarrow_table(engine="datafusion")
    assert sorted(table["id"].to_pylist()) == [1, 2]


def test_polars_finds_a_managed_table_but_cannot_read_it(site):
    create_managed(site.deltad, "managed", site.bucket)
    catalog, options = polars_catalog(site.deltad)

    assert [table.table_type for table in catalog.list_tables("main", "default")] == ["MANAGED"]
    with pytest.raises(DeltaError, match="catalog-managed"):
        catalog.scan_table("main", "default", "managed", **options).collect()
