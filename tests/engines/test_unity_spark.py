"""Spark finds its tables by name, through Unity Catalog's own connector."""

import contextlib
import os
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from pathlib import Path
from types import SimpleNamespace

import pytest

from connect import connect
from harness import Deltad, Principal, Storage
from jobs import result_of
from spark import ENGINES, Spark
from tables import ok

pytestmark = pytest.mark.needs_client

UNITY = "/api/2.1/unity-catalog"
APPENDS = 4
# With this provider and no keys, S3A can use nothing but what the connector brings.
NO_KEYS = {
    "spark.hadoop.fs.s3a.aws.credentials.provider": (
        "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    )
}


def connector_jars():
    if named := os.environ.get("DELTAD_UNITY_CONNECTOR_JAR"):
        jars = [Path(named).absolute()]
    elif not (jars := list((ENGINES / "spark-4.1-unity").glob("*.jar"))):
        pytest.skip(
            "Maven did not resolve io.unitycatalog:unitycatalog-spark; "
            "set DELTAD_UNITY_CONNECTOR_JAR to its jar"
        )
    return [*jars, *(ENGINES / "spark-4.1-unity-client").glob("*.jar")]


@pytest.fixture(scope="module")
def site(garage, optimised_build_dir, tmp_path_factory):
    """Two drivers that know two catalogs, each of its own deltad: "disk", with TLS, and "s3"."""
    jars, directory = connector_jars(), tmp_path_factory.mktemp("unity")
    storages = {"disk": Storage.folder(directory / "tables"), "s3": Storage.s3(garage.new_bucket())}
    with contextlib.ExitStack() as stack:
        daemons, settings = {}, ""
        for name, storage in storages.items():
            folder, tls = directory / name, name == "disk"
            deltad = Deltad(optimised_build_dir, folder, [storage], [Principal("etl")], tls=tls)
            stack.callback(deltad.close)
            daemons[name] = deltad.start()
            ok(deltad.post(f"{UNITY}/catalogs", {"name": name}))
            # The last gateway that the settings name is the one that counts.
            settings += connect(deltad, folder, "spark", "--via", "unity", "--catalog", name)
        drivers = []
        for number in range(2):
            drivers.append(Spark("4.1", directory / f"spark-{number}", settings, NO_KEYS, jars))
            stack.callback(drivers[-1].kill)
        yield SimpleNamespace(daemons=daemons, storages=storages, drivers=drivers)


@pytest.mark.parametrize("kind", ["managed", "external"])
@pytest.mark.parametrize("catalog", ["disk", "s3"])
def test_the_life_of_a_table_by_name(site, catalog, kind):
    deltad, sql = site.daemons[catalog], site.drivers[0].sql
    schema = f"{catalog}.of_{kind}"
    table = f"{schema}.orders"
    place = f"LOCATION '{site.storages[catalog].url}/orders'" if kind == "external" else ""

    def listed():
        return [name for _, name, _ in sql(f"SHOW TABLES IN {schema}")]

    sql(f"CREATE SCHEMA {schema}")
    assert listed() == []
    sql(f"CREATE TABLE {table} (id BIGINT, note STRING) USING delta {place}")
    assert listed() == ["orders"]
    assert ok(deltad.get(f"{UNITY}/tables/{table}"))["table_type"] == kind.upper()

    sql(f"INSERT INTO {table} VALUES (1, 'old'), (2, 'old')")
    sql(
        f"MERGE INTO {table} t USING (VALUES (2L, 'new'), (3L, 'new') AS v(id, note)) s "
        "ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    )
    assert sorted(sql(f"SELECT * FROM {table}")) == [[1, "old"], [2, "new"], [3, "new"]]
    assert sorted(sql(f"SELECT * FROM {table} VERSION AS OF 1")) == [[1, "old"], [2, "old"]]
    assert ok(deltad.get(f"/v1/tables/{table}/snapshot"))["version"] == 2

    sql(f"DROP TABLE {table}")
    assert listed() == []
    assert deltad.get(f"/v1/tables/{table}").status_code == 404


@pytest.mark.parametrize("catalog", ["disk", "s3"])
def test_two_drivers_commit_to_a_managed_table_while_deltad_compacts_it(site, catalog):
    deltad, first = site.daemons[catalog], site.drivers[0]
    table = f"{catalog}.shared.events"
    first.sql(f"CREATE SCHEMA {catalog}.shared")
    first.sql(f"CREATE TABLE {table} (id BIGINT) USING delta")

    compactions = []
    with ThreadPoolExecutor(2) as pool:
        for turn in range(APPENDS):
            inserts = [
                pool.submit(driver.sql, f"INSERT INTO {table} VALUES ({2 * turn + number})")
                for number, driver in enumerate(site.drivers)
            ]
            # Once one driver has committed, the other is likely to be in the middle of its own.
            wait(inserts, return_when=FIRST_COMPLETED)
            compactions += result_of(deltad, "optimize", table)["versions"]
            for insert in inserts:
                insert.result()

    assert len(compactions) >= APPENDS - 1
    newest = ok(deltad.get(f"/v1/tables/{table}/snapshot"))["version"]
    assert newest == 2 * APPENDS + len(compactions)
    result_of(deltad, "checkpoint", table)
    for driver in site.drivers:
        rows = driver.sql(f"SELECT id FROM {table}")
        assert sorted(rows) == [[row] for row in range(2 * APPENDS)]
