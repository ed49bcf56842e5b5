"""deltactl connect. What it prints for Spark and DuckDB is run in tests/engines."""

import json
import os
import re
import shlex
import stat
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness import Principal, Storage, certificates
from random_tables import append
from tables import create, ok


class Awkward(Principal):
    """Its secret has what each format must escape."""

    @property
    def secret(self):
        return "=it's <a&b> \\n é😀 0123456789"


@pytest.fixture
def lake(garage):
    return garage.new_bucket()


@pytest.fixture
def connect(tmp_path):
    def run(daemon, *arguments, status=0, principal=None):
        who = daemon.principal(principal)
        env = {
            "DELTAD_URL": daemon.url,
            "DELTAD_TOKEN": who.secret if who else "",
            "DELTAD_CA_FILE": str(daemon.ca_file or ""),
        }
        done = subprocess.run(
            [daemon.build_dir / "deltactl", "connect", *arguments],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | env,
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def read_properties(text):
    def unescape(match):
        found = match[1]
        return chr(int(found[1:], 16)) if len(found) == 5 else {"n": "\n"}.get(found, found)

    assert text.isascii()
    settings = {}
    for key, value in re.findall(r"^([^ =]+) *[=:]? *(.*)$", text, re.M):
        units = re.sub(r"\\(u....|.)", unescape, value)
        settings[key] = units.encode("utf-16", "surrogatepass").decode("utf-16")
    return settings


@pytest.mark.parametrize(
    ("principals", "tls"), [([], False), ([Awkward("etl")], False), ([Principal("etl")], True)]
)
def test_delta_rs_and_polars_work_with_what_is_printed(make_deltad, lake, connect, principals, tls):
    daemon = make_deltad([lake], principals, tls=tls)
    url = f"{lake.url}/table"
    done = connect(daemon, "delta-rs")
    assert ("holds your secret" in done.stderr) == bool(principals)
    assert ("SSL_CERT_FILE" in done.stderr) == tls
    if tls:
        certificates.trust_through_environment()

    write_deltalake(url, pa.table({"id": [1]}), storage_options=json.loads(done.stdout))
    options = json.loads(connect(daemon, "polars").stdout)
    pl.DataFrame({"id": [2]}).write_delta(url, mode="append", storage_options=options)

    assert sorted(pl.read_delta(url, storage_options=options)["id"]) == [1, 2]
    assert daemon.get("/v1/status").json()["commits"]["versions"] == 2


# Each runs in a process of its own, since pyarrow reads whom to trust only once.
READ_ICEBERG = """
import json, sys
from pyiceberg.catalog import load_catalog
catalog = load_catalog("deltad", **json.load(open(sys.argv[1])))
print(catalog.load_table("sales.orders").scan().to_arrow()["id"].to_pylist())
"""


@pytest.mark.parametrize(
    ("arguments", "program"), [(("iceberg", "--catalog", "shop"), READ_ICEBERG)], ids=["iceberg"]
)
@pytest.mark.parametrize("tls", [False, True])
def test_other_readers_work_with_what_is_printed(
    make_deltad, lake, connect, tmp_path, arguments, program, tls
):
    principals = [Principal("etl"), Principal("reader", "read:shop.*")] if tls else []
    daemon = make_deltad([lake], principals, tls=tls)
    create(daemon, "shop.sales.orders")
    ok(append(daemon, pa.table({"id": [1, 2]}), "shop.sales.orders"), 201)
    done = connect(daemon, *arguments, principal="reader" if tls else None)
    (tmp_path / "settings").write_text(done.stdout)

    env = {name: text for name, text in os.environ.items() if not name.endswith("_CA_BUNDLE")}
    for name in "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE":
        if name in done.stderr:
            env[name] = str(daemon.ca_file)
    command = [sys.executable, "-c", program, tmp_path / "settings"]
    assert subprocess.check_output(command, env=env, text=True) == "[1, 2]\n"


def test_each_format_keeps_the_secret_whole(make_deltad, lake, connect):
    who = Awkward("etl")
    daemon = make_deltad([lake], [who])

    def printed(*arguments):
        whole = json.loads(connect(daemon, *arguments, "--json").stdout)
        done = connect(daemon, *arguments)
        assert whole["text"] == done.stdout
        assert who.secret in whole["settings"].values()
        assert lake.secret_access_key not in done.stdout + done.stderr
        assert all(note in done.stderr for note in whole["notes"])
        return done.stdout, whole["settings"], done.stderr

    text, settings, _ = printed("spark")
    assert read_properties(text) == settings
    assert settings["spark.delta.logStore.s3a.impl"] == "io.deltad.DeltadLogStore"
    assert settings["spark.hadoop.fs.deltad.url"] == daemon.url
    assert settings["spark.hadoop.fs.s3a.endpoint"] == lake.endpoint

    text, settings, notes = printed("spark", "--via", "gateway")
    assert read_properties(text) == settings
    assert settings["spark.hadoop.fs.s3a.endpoint"] == daemon.s3_url
    assert "fails the job" in notes

    text, settings, notes = printed("trino")
    assert read_properties(text) == settings
    assert "untested" in notes

    text, settings, notes = printed("flink")
    assert {name.text: value.text for name, value in ElementTree.fromstring(text)} == settings
    assert "untested" in notes

    text, settings, _ = printed("duckdb")
    pairs = re.findall(r"(\w+) '((?:[^']|'')*)'", text)
    assert {key: value.replace("''", "'") for key, value in pairs} == settings

    text, settings, _ = printed("iceberg", "--via", "duckdb")
    literals = [found.replace("''", "'") for found in re.findall(r"'((?:[^']|'')*)'", text)]
    assert literals == [who.secret, "main", f"{daemon.url}/iceberg"]
    assert printed("duckdb", "--via", "iceberg")[0] == text

    assert json.loads(printed("sharing")[0]) == {
        "shareCredentialsVersion": 1,
        "endpoint": f"{daemon.url}/delta-sharing",
        "bearerToken": who.secret,
    }

    text, settings, notes = printed("delta-rs", "--via", "dynamodb")
    assert json.loads(text) == settings
    assert settings["AWS_ENDPOINT_URL_DYNAMODB"] == daemon.url
    assert "1.6.1 and later ignores" in notes


def test_spark_dynamodb_gets_its_files(make_deltad, lake, connect, tmp_path):
    who = Awkward("etl")
    daemon = make_deltad([lake], [who], tls=True)
    out = "it's a/$folder"
    whole = json.loads(connect(daemon, "spark-dynamodb", "--out", out, "--json").stdout)
    regions, keys = map(Path, whole["files"])

    assert regions.parent == tmp_path / out
    endpoints = ElementTree.parse(regions).iter("Endpoint")
    hosts = {found.findtext("ServiceName"): found.findtext("Hostname") for found in endpoints}
    assert f"https://{hosts['dynamodb']}" == daemon.url
    assert "s3" in hosts
    assert read_properties(keys.read_text()) == {"accessKey": "etl", "secretKey": who.secret}
    assert stat.S_IMODE(keys.stat().st_mode) == 0o600
    assert "0123456789" not in json.dumps(whole)

    for jvm in "driver", "executor":
        assert whole["settings"][f"spark.{jvm}.extraClassPath"] == str(keys.parent)
        words = shlex.split(whole["settings"][f"spark.{jvm}.extraJavaOptions"])
        options = dict(word.split("=", 1) for word in words)
        assert options["-Dcom.amazonaws.regions.RegionUtils.fileOverride"] == str(regions)
        assert options["-Djavax.net.ssl.trustStore"] in shlex.split(whole["commands"][0])


def test_the_storage_is_chosen_by_name(make_deltad, lake, minio, connect):
    other = replace(minio.new_bucket(), region="eu-west-1")
    principals = [Principal("admin"), Principal("narrow", "write:main.sales.*")]
    daemon = make_deltad([lake, Storage.s3(other, "other")], principals)

    def store(*arguments, **options):
        done = connect(daemon, "spark", *arguments, **options)
        settings = read_properties(done.stdout)
        key = "spark.hadoop.fs.s3a.endpoint"
        return settings.get(key), settings.get(f"{key}.region")

    assert store() == (lake.endpoint, lake.region)
    assert store("--storage", "other") == (other.endpoint, "eu-west-1")
    assert store(principal="narrow") == (None, None)
    assert "lack the store's own" in connect(daemon, "spark", principal="narrow").stderr
    assert "'absent'" in connect(daemon, "spark", "--storage", "absent", status=3).stderr


def test_what_cannot_work_is_refused(make_deltad, deltad, lake, connect, tmp_path):
    daemon = make_deltad([lake])
    assert "tls_cert" in connect(daemon, "spark-dynamodb", status=7).stderr
    assert not list(tmp_path.glob("*.xml"))
    assert "unknown engine" in connect(daemon, "hive", status=2).stderr
    assert "--via gateway" in connect(daemon, "polars", "--via", "jar", status=2).stderr
    assert "has none" in connect(deltad, "polars", status=3).stderr
    assert "--via unity" in connect(daemon, "spark", "--catalog", "main", status=2).stderr
    unity = ("spark", "--via", "unity")
    assert "letters" in connect(daemon, *unity, "--catalog", "a b", status=2).stderr
    assert "leave out" in connect(daemon, *unity, "--storage", "lake", status=2).stderr
    assert "leave out" in connect(daemon, "iceberg", "--storage", "lake", status=2).stderr
    assert "--catalog" in connect(daemon, "sharing", "--catalog", "main", status=2).stderr
