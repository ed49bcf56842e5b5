"""One deltad with TLS, Garage behind a FaultProxy, and the engines that all tests share."""

import contextlib
import itertools
import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from connect import connect
from harness import Deltad, FaultProxy, Principal
from harness.clients import delta_rs_env
from spark import DELTAD_JAR, ENGINES, Spark, garage_settings
from tables import ok
from worker import Worker


def dynamodb_store_jars(version):
    """Skips the test if Delta's own DynamoDB log store is not to be had."""
    variable = f"DELTAD_DYNAMODB_STORE_JAR_{version.replace('.', '_')}"
    if named := os.environ.get(variable):
        jars = [Path(named).absolute()]
    elif not (jars := list((ENGINES / f"spark-{version}-dynamodb").glob("*.jar"))):
        pytest.skip(
            f"Maven did not resolve io.delta:delta-storage-s3-dynamodb; set {variable} to its jar"
        )
    return [*jars, *(ENGINES / f"spark-{version}-sdk-v1").glob("*.jar")]


class Lake:
    def __init__(self, deltad, bucket, proxy, directory, stack):
        self.deltad, self.bucket, self.proxy = deltad, bucket, proxy
        self._directory, self._stack = directory, stack
        self._numbers = itertools.count()
        self._drivers = {}

    def new_table(self):
        name = f"t{next(self._numbers)}"
        path = f"{self.bucket.name}/{name}"
        return SimpleNamespace(name=name, s3=f"s3://{path}", s3a=f"s3a://{path}")

    def versions_committed(self):
        """By deltad's sequencer, since it last started."""
        return ok(self.deltad.get("/v1/status"))["commits"]["versions"]

    def _folder(self):
        return self._directory / f"engine-{next(self._numbers)}"

    def _keep(self, worker):
        self._stack.callback(worker.kill)
        return worker

    def spark(self, version, engine):
        """`engine` is "spark", for the jar, or "spark-dynamodb"."""
        if (version, engine) not in self._drivers:
            jars = [DELTAD_JAR] if engine == "spark" else dynamodb_store_jars(version)
            folder = self._folder()
            settings = connect(self.deltad, folder, engine)
            driver = Spark(version, folder, settings, garage_settings(self.bucket), jars)
            self._drivers[version, engine] = self._keep(driver)
        return self._drivers[version, engine]

    def rust(self, *arguments, release=None):
        """A process for delta-rs or Polars, and its storage options."""
        folder = self._folder()
        options = json.loads(connect(self.deltad, folder, *arguments))
        if "dynamodb" in arguments:
            options["AWS_ACCESS_KEY_ID"] = self.bucket.access_key_id
            options["AWS_SECRET_ACCESS_KEY"] = self.bucket.secret_access_key
        env = (delta_rs_env(release) if release else {}) | {
            "SSL_CERT_FILE": str(self.deltad.ca_file)
        }
        return self._keep(Worker("rust_driver.py", folder, env=env)), options

    def duckdb(self):
        folder = self._folder()
        env = {"SSL_CERT_FILE": str(self.deltad.ca_file)}
        duckdb = Worker("duckdb_driver.py", folder, packages=ENGINES / "duckdb", env=env)
        self._keep(duckdb).call("sql", connect(self.deltad, folder, "duckdb"))
        duckdb.call("sql", f"SET ca_cert_file = '{self.deltad.ca_file}'")
        return duckdb


@pytest.fixture(scope="session")
def lake(garage, optimised_build_dir, tmp_path_factory):
    directory, bucket = tmp_path_factory.mktemp("lake"), garage.new_bucket()
    with contextlib.ExitStack() as stack:
        proxy = stack.enter_context(contextlib.closing(FaultProxy(bucket.endpoint)))
        storages, principals = [bucket.via(proxy.endpoint)], [Principal("etl")]
        deltad = Deltad(optimised_build_dir, directory / "deltad", storages, principals, tls=True)
        stack.callback(deltad.close)
        yield Lake(deltad.start(), bucket, proxy, directory, stack)


@pytest.fixture
def spark(lake, request):
    """Takes the arguments of Lake.spark as its parameter."""
    return lake.spark(*request.param)
