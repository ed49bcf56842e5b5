"""The manual's recipes for DuckDB and the Delta Sharing client, as they are written."""

import contextlib
import json
import re

import pyarrow as pa
from deltalake import write_deltalake

from newcomer import Operator, example, new_home
from spark import ENGINES

SECRET = "a-secret-of-analyst"


@contextlib.contextmanager
def analyst(build_dir, garage, engine, table):
    """A user who has the engine's packages, and may read a table of three rows."""
    bucket = garage.new_bucket()
    rows = pa.table({"id": [1, 2, 3]})
    write_deltalake(f"{bucket.url}/orders", rows, storage_options=bucket.storage_options)
    with (
        new_home(build_dir, (ENGINES / engine).iterdir()) as home,
        contextlib.closing(Operator(home)) as user,
    ):
        principal = f"[principal analyst]\nsecret = {SECRET}\ngrants = read:{table}\n"
        user.serve(user.use_bucket(bucket) + principal)
        user.shell(f"sudo deltactl register {table} s3://lake/orders")
        yield user


def test_duckdb_reads_through_the_iceberg_catalog(optimised_build_dir, garage):
    def included(command):
        """`.read` is a command of DuckDB's shell, which its Python package lacks."""
        return (user.clone / command[1]).read_text()

    with analyst(optimised_build_dir, garage, "duckdb", "sales.orders") as user:
        user.environment["DELTAD_TOKEN"] = SECRET
        user.shell(example("docs/iceberg.md", "deltactl connect"))
        script = re.sub(r"(?m)^\.read (.*)", included, example("docs/iceberg.md", ".read"))
        program = f"""
import duckdb
from importlib.resources import files

database = duckdb.connect(config={{"autoinstall_known_extensions": False}})
for name in ("httpfs", "avro", "iceberg"):
    [path] = files("duckdb_extension_" + name).rglob("*.duckdb_extension")
    database.install_extension(str(path))
    database.load_extension(name)
print(database.execute({script!r}).fetchall())
"""
        assert user.run_python(program) == "[(3,)]\n"


def test_a_recipient_reads_a_share(optimised_build_dir, garage):
    with analyst(optimised_build_dir, garage, "delta-sharing", "orders") as user:
        user.stand_ins["DELTAD_TOKEN=..."] = f"DELTAD_TOKEN={SECRET}"
        user.shell(example("docs/sharing.md", "deltactl connect"))
        program = example("docs/sharing.md", "load_as_pandas") + "print(orders['id'].tolist())"
        assert json.loads(user.run_python(program)) == [1, 2, 3]
