"""Spark with its default log store, through the gateway.

Spark 4.1 brings version 2 of the AWS SDK, and Spark 3.5 version 1.
"""

import contextlib
import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from connect import connect
from harness import Deltad, FaultProxy, Principal, Storage
from spark import VERSIONS, Spark, detour, garage_settings
from tables import commit_key, ok, read_log
from worker import EngineError

PART_BYTES = 5 << 20
SPARK_TIMEOUT_S = 200
table_names = (f"t{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def site(garage, optimised_build_dir, tmp_path_factory):
    """Two drivers and a bucket for each way to the store: "http" and "https" through a gateway,
    "proxied" through a FaultProxy and a gateway, "bypass" through a FaultProxy alone."""
    directory = tmp_path_factory.mktemp("default-spark")
    buckets = {way: garage.new_bucket() for way in ("http", "https", "proxied", "bypass")}
    with contextlib.ExitStack() as stack:

        def start(*ways, **options):
            storages = [Storage.s3(buckets[way], way) for way in ways]
            home = directory / ways[0]
            deltad = Deltad(optimised_build_dir, home, storages, [Principal("etl")], **options)
            stack.callback(deltad.close)
            return deltad.start()

        plain, secure = start("http", "proxied"), start("https", tls=True)
        proxies = {"proxied": FaultProxy(plain.s3_url), "bypass": FaultProxy(garage.endpoint)}
        for proxy in proxies.values():
            stack.callback(proxy.close)
        settings = connect(secure, directory, "spark", "--via", "gateway")
        detours = {
            **detour(buckets["http"], plain.s3_url),
            **detour(buckets["proxied"], proxies["proxied"].endpoint),
            **detour(buckets["bypass"], proxies["bypass"].endpoint),
            **garage_settings(buckets["bypass"]),
            # Hadoop 3.3 repeats a PUT that got 412, by default for minutes.
            "spark.hadoop.fs.s3a.retry.interval": "10ms",
            "spark.hadoop.fs.s3a.multipart.size": PART_BYTES,
            "spark.hadoop.fs.s3a.multipart.threshold": PART_BYTES,
        }
        drivers = {}
        for version in VERSIONS:
            drivers[version] = Spark(version, directory / version, settings, detours)
            stack.callback(drivers[version].kill)
        daemons = {"http": plain, "https": secure}
        yield SimpleNamespace(buckets=buckets, proxies=proxies, drivers=drivers, daemons=daemons)


def race(site, way, slow, multipart=False):
    """Parks one driver's write of version 1, after all its checks, while the other commits it."""
    bucket, proxy, table = site.buckets[way], site.proxies[way], next(table_names)
    url, key = f"s3a://{bucket.name}/{table}", commit_key(table, 1)
    [fast] = [driver for version, driver in site.drivers.items() if version != slow]
    fast.append(url, 0)
    if multipart:
        hold = proxy.hold("POST", re.escape(key) + r"\?uploadId=")
    else:
        hold = proxy.hold("PUT", re.escape(key))
    padding = {"userMetadata": "x" * (PART_BYTES + 1000)} if multipart else {}
    with ThreadPoolExecutor(1) as pool:
        late = pool.submit(site.drivers[slow].append, url, 2, **padding)
        try:
            request = hold.wait(timeout=SPARK_TIMEOUT_S)
            fast.append(url, 1)
            winner = bucket.get(key)
        finally:
            hold.release()
    assert "If-None-Match" not in request.headers
    overwritten = bucket.get(key) != winner
    return SimpleNamespace(url=url, request=request, late=late, overwritten=overwritten)


def test_without_deltad_the_race_loses_an_acknowledged_commit(site):
    outcome = race(site, "bypass", "4.1")
    assert outcome.late.exception() is None
    assert outcome.overwritten


@pytest.mark.parametrize("multipart", [False, True], ids=["put", "multipart"])
@pytest.mark.parametrize("slow", VERSIONS)
def test_the_loser_of_a_race_fails_and_overwrites_nothing(site, slow, multipart):
    outcome = race(site, "proxied", slow, multipart)
    assert not outcome.overwritten
    assert outcome.request.status == 412
    assert isinstance(outcome.late.exception(), EngineError)

    site.drivers[slow].append(outcome.url, 3)
    assert site.drivers[slow].ids(outcome.url) == [0, 1, 3]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_commit_whose_reply_is_lost_lands_once(site, version):
    bucket, proxy, table = site.buckets["proxied"], site.proxies["proxied"], next(table_names)
    key = re.escape(commit_key(table, 0))
    proxy.drop_reply("PUT", key)
    site.drivers[version].append(f"s3a://{bucket.name}/{table}", 7)
    assert [request.status for request in proxy.seen("PUT", key)] == [200, 200]
    assert len(read_log(bucket, table)) == 1


@pytest.mark.parametrize("way", ["http", "https"])
@pytest.mark.parametrize("version", VERSIONS)
def test_uploads_in_parts_copies_and_user_metadata(site, version, way):
    bucket, spark, table = site.buckets[way], site.drivers[version], next(table_names)
    url, rows = f"s3a://{bucket.name}/{table}", 100_000
    digest = "sha2(CAST(id AS STRING), 256)"
    spark.call("append", url, f"SELECT id, {digest} AS h FROM range({rows})", compression="none")
    assert ok(site.daemons[way].get(f"/v1/tables/{table}/snapshot"))["num_files"] == 1

    [key] = [key for key in bucket.keys(f"{table}/") if key.endswith(".parquet")]
    assert "-" in bucket.client.head_object(Bucket=bucket.name, Key=key)["ETag"], "only one part"
    assert spark.sql(f"SELECT count(*) FROM delta.`{url}` WHERE h = {digest}") == [[rows]]

    for name, content in (("large", bucket.get(key)), ("small", b"small")):
        source, target = f"{table}-files/{name}", f"{table}-files/{name}-moved"
        # Garage has no default type, and SDK 1 cannot copy an object in parts without one.
        headers = {"ContentType": "text/plain", "Metadata": {"a": "b"}}
        bucket.client.put_object(Bucket=bucket.name, Key=source, Body=content, **headers)
        assert spark.call("rename", *(f"s3a://{bucket.name}/{key}" for key in (source, target)))
        assert bucket.keys(source) == [target]
        assert bucket.get(target) == content
        if name == "small":
            assert bucket.client.head_object(Bucket=bucket.name, Key=target)["Metadata"]["a"] == "b"
