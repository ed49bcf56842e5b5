"""The feature `catalogManaged`: who may commit, staged commits, and deltad's own work."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from botocore.exceptions import ClientError

from harness import Storage
from jobs import result_of, run_job
from managed_tables import create_managed, stage
from random_tables import append
from tables import (
    SCHEMA,
    add,
    commit,
    commit_key,
    create,
    lines,
    ndjson,
    ok,
    paths,
    put,
    refused,
    version_of,
)
from test_dynamodb import INVALID, Spark, connect, fails

FEATURE = "catalogManaged"
TABLE_ID = "io.unitycatalog.tableId"
TIMESTAMPS = "delta.enableInCommitTimestamps"
PROTOCOL = {
    "protocol": {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": [FEATURE],
        "writerFeatures": [FEATURE, "inCommitTimestamp"],
    }
}


@pytest.fixture
def table(deltad):
    return create_managed(deltad)


def local(url):
    return Path(url.removeprefix("file://"))


def newest(deltad):
    return ok(deltad.get("/v1/tables/t/snapshot"))["version"]


def rejected(response, status, naming=""):
    assert response.status_code == status, response.text
    assert naming in response.json()["error"]["message"]


def unsupported(response):
    refused(response, 400, "UNSUPPORTED_FEATURE", FEATURE)


def test_a_staged_commit_is_published_once_however_often_it_is_sent(deltad, table):
    winner, loser = table.stage_commit(1, add("a")), table.stage_commit(1, add("b"))
    ok(table.add_commit(winner))
    assert table.read(commit_key(table.location, 1)) == table.read(table.staged_url(winner))
    rejected(table.add_commit(loser), 409)
    ok(table.commit(2, add("c")))
    ok(table.add_commit(winner))

    deltad.kill()
    deltad.start()
    ok(table.add_commit(winner))
    rejected(table.add_commit(loser), 409)
    local(table.staged_url(winner)).unlink()
    ok(table.add_commit(winner))
    assert (newest(deltad), paths(deltad)) == (2, ["a", "c"])


def test_of_many_who_stage_one_version_one_wins(deltad, table):
    commits = [table.stage_commit(1, add(f"f{i}")) for i in range(8)]
    with ThreadPoolExecutor(8) as pool:
        statuses = [reply.status_code for reply in pool.map(table.add_commit, commits)]
    assert sorted(statuses) == [200] + [409] * 7
    assert paths(deltad) == [f"f{statuses.index(200)}"]


def test_a_staged_commit_that_breaks_a_rule_is_refused(deltad, table):
    def info(**fields):
        body = table.commit_info()["commitInfo"] | fields
        return {"commitInfo": {name: value for name, value in body.items() if value is not None}}

    def protocol(without=None, plus=()):
        body = table.protocol()["protocol"]
        for names in ("readerFeatures", "writerFeatures"):
            body[names] = [name for name in body[names] if name != without] + list(plus)
        return {"protocol": body}

    nameless = table.metadata()
    del nameless["metaData"]["configuration"][TABLE_ID]
    first_ms = table.published(0)[0]["commitInfo"]["inCommitTimestamp"]
    for naming, content in [
        ("must be after", ndjson(info(inCommitTimestamp=first_ms))),
        ("inCommitTimestamp", ndjson(info(inCommitTimestamp=None))),
        ("must begin with", ndjson(add("a"), info())),
        ("txnId", ndjson(info(txnId=None))),
        ("txnId", ndjson(info(txnId=""))),
        (FEATURE, ndjson(info(), protocol(without=FEATURE))),
        (TIMESTAMPS, ndjson(info(), protocol(without="inCommitTimestamp"))),
        ("timeTravel2", ndjson(info(), protocol(plus=["timeTravel2"]))),
        (TIMESTAMPS, ndjson(info(), table.metadata({TIMESTAMPS: "false"}))),
        (TABLE_ID, ndjson(info(), table.metadata({TABLE_ID: "another"}))),
        (TABLE_ID, ndjson(info(), nameless)),
        ("line 2", ndjson(info()) + b"{"),
        ("no action", b""),
    ]:
        staged = table.stage_commit(1)
        table.write(table.staged_url(staged), content)
        rejected(table.add_commit(staged), 400, naming)

    good = table.stage_commit(1, table.metadata({"colour": "red"}))
    name = good["file-name"]
    for wrong in (f"../{0:020}.json", f"{1:020}.x.json", f"{2:020}{name[20:]}", f"{name}/x"):
        rejected(table.add_commit(good | {"file-name": wrong}), 400, "must be named")
    missing = table.stage_commit(1)
    local(table.staged_url(missing)).unlink()
    rejected(table.add_commit(missing), 400, "does not exist")
    huge = table.stage_commit(1)
    os.truncate(local(table.staged_url(huge)), 256 * 2**20 + 1)
    assert "256 MiB" in table.add_commit(huge).json()["error"]["message"]
    rejected(table.commit(2, add("a")), 400, "gap")
    assert newest(deltad) == 0
    ok(table.add_commit(good))


def test_fronts_that_commit_by_path_write_only_version_0_and_backfills(make_deltad, garage):
    bucket = garage.new_bucket()
    deltad = make_deltad([Storage.s3(bucket)])
    table = stage(deltad, bucket=bucket)
    folder = table.location.removeprefix(f"{bucket.url}/")
    gateway = deltad.s3_client()

    def write(version, content):
        key = commit_key(folder, version)
        gateway.put_object(Bucket=bucket.name, Key=key, Body=content, IfNoneMatch="*")

    write(0, ndjson(*table.version_0()))
    early = put(deltad, table.location, 1, table.commit_info())
    refused(early, 400, "INVALID_COMMIT", "only version 0")
    assert ok(deltad.get("/v1/tables"))["tables"] == []
    ok(table.finalize())

    staged = table.stage_commit(1, add("a"))
    content = table.read(table.staged_url(staged))
    with pytest.raises(ClientError, match=FEATURE) as caught:
        write(1, content)
    assert caught.value.response["ResponseMetadata"]["HTTPStatusCode"] == 400
    unsupported(put(deltad, table.location, 1, *lines(content)))
    lock_table = Spark(connect(deltad), bucket, folder)
    fails(INVALID, lock_table.write, 1, *lines(content), naming=FEATURE)
    assert newest(deltad) == 0

    ok(table.add_commit(staged))
    write(1, content)
    assert version_of(put(deltad, table.location, 1, *lines(content))) == 1
    with pytest.raises(ClientError, match="PreconditionFailed"):
        write(1, ndjson(table.commit_info(), add("b")))
    assert table.read(commit_key(table.location, 1)) == content


def test_an_ordinary_table_cannot_gain_the_feature(deltad):
    location = create(deltad)
    properties = {f"delta.feature.{FEATURE}": "supported"}
    unsupported(put(deltad, location, 1, PROTOCOL))
    unsupported(commit(deltad, PROTOCOL, read_version=0))
    unsupported(deltad.post("/v1/tables/t/alter", {"set_properties": properties}))
    definition = {"name": "u", "schema": SCHEMA, "properties": properties}
    unsupported(deltad.post("/v1/tables", definition))
    metadata = lines(local(commit_key(location, 0)).read_bytes())[-1]
    unsupported(put(deltad, f"{location}-new", 0, PROTOCOL, metadata))
    assert newest(deltad) == 0


def test_a_table_of_another_catalog_is_neither_read_nor_changed(deltad, table):
    location = table.location.rsplit("/", 2)[0] + "/copy"
    shutil.copytree(local(table.location), local(location))
    (local(location) / "ratified.parquet").write_bytes(b"x")
    before = sorted(local(location).rglob("*"))
    ok(deltad.post("/v1/tables", {"name": "copy", "location": location}), 201)

    for route in ("snapshot", "snapshot?version=0", "files"):
        unsupported(deltad.get(f"/v1/tables/copy/{route}"))
    unsupported(commit(deltad, add("a"), table="copy"))
    unsupported(append(deltad, {"id": [1]}, "copy"))
    unsupported(deltad.post("/v1/tables/copy/alter", {"set_properties": {"a": "b"}}))
    for type in ("checkpoint", "optimize", "cleanup", "vacuum"):
        assert FEATURE in run_job(deltad, type, "copy")["error"]["message"]
    assert sorted(local(location).rglob("*")) == before


def test_deltads_own_commits_and_jobs_keep_the_rules(deltad, table):
    def ids():
        files = [local(table.location) / path for path in paths(deltad)]
        return sorted(id for file in files for id in pq.read_table(file)["id"].to_pylist())

    def alter(**changes):
        return deltad.post("/v1/tables/t/alter", changes)

    for id in (1, 2, 3):
        assert version_of(append(deltad, {"id": [id]})) == id
    assert version_of(commit(deltad, {"txn": {"appId": "etl", "version": 1}})) == 4
    assert version_of(alter(set_properties={"colour": "red"})) == 5
    refused(alter(unset_properties=[TABLE_ID]), 400, "INVALID_COMMIT", TABLE_ID)
    refused(alter(set_properties={TIMESTAMPS: "false"}), 400, "INVALID_COMMIT", TIMESTAMPS)
    assert version_of(deltad.post("/v1/tables/t/restore", {"version": 2})) == 6
    result_of(deltad, "optimize")
    assert result_of(deltad, "checkpoint")["version"] == 7
    assert result_of(deltad, "vacuum", retention_hours=0, force=True)["files"] == 3

    deltad.stop()
    deltad.start()
    assert (len(paths(deltad)), ids()) == (1, [1, 2])
    version = newest(deltad) + 1
    ok(table.commit(version, add("a")))
    infos = [table.published(at)[0]["commitInfo"] for at in range(version + 1)]
    stamps = [info["inCommitTimestamp"] for info in infos]
    assert stamps == sorted(set(stamps))
    assert len({info["txnId"] for info in infos}) == len(infos)


def test_cleanup_deletes_staged_files_once_they_are_old(deltad, table):
    old = [table.stage_commit(1, add("a")), table.stage_commit(1, add("lost"))]
    young = [table.stage_commit(2, add("b")), table.stage_commit(2, add("lost"))]
    assert [table.add_commit(staged).status_code for staged in old + young] == [200, 409] * 2
    then = time.time() - 8 * 24 * 3600
    for staged in old:
        os.utime(local(table.staged_url(staged)), (then, then))

    result_of(deltad, "cleanup")
    left = {file.name for file in local(table.staged_url(old[0])).parent.iterdir()}
    assert left == {staged["file-name"] for staged in young}
    assert paths(deltad) == ["a", "b"]
