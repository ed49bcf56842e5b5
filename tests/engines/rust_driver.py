"""delta-rs and Polars, as a process that serves the commands below. See worker.py."""

import deltalake
from arro3.core import Array, DataType, Table

from worker import serve


def version():
    return deltalake.__version__


def append(url, row, options):
    rows = Table.from_pydict({"id": Array([row], DataType.int64())})
    deltalake.write_deltalake(url, rows, mode="append", storage_options=options)


def append_with_polars(url, row, options):
    import polars

    polars.DataFrame({"id": [row]}).write_delta(url, mode="append", storage_options=options)


def ids(url, options):
    table = deltalake.DeltaTable(url, storage_options=options)
    rows = deltalake.QueryBuilder().register("t", table).execute("SELECT id FROM t").read_all()
    return sorted(rows["id"].to_pylist())


def ids_with_polars(url, options):
    import polars

    return sorted(polars.read_delta(url, storage_options=options)["id"])


serve(version, append, append_with_polars, ids, ids_with_polars)
