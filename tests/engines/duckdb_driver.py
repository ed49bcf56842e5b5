"""DuckDB, as a process that serves the commands below. See worker.py."""

from importlib.resources import files

import duckdb

from worker import serve

database = duckdb.connect(
    config={"autoinstall_known_extensions": False, "extension_directory": "."}
)


def load(*extensions):
    for name in extensions:
        [path] = files(f"duckdb_extension_{name}").rglob("*.duckdb_extension")
        database.install_extension(str(path))
        database.load_extension(name)


def sql(statements):
    return database.execute(statements).fetchall()


load("httpfs", "delta", "unity_catalog")
serve(load, sql)
