"""Log cleanup: what it deletes, in which order, and what it must leave."""

import json
import os
import re
import shutil
import time
from datetime import UTC, datetime

import pytest
from deltalake import DeltaTable

from harness import Storage
from harness.fault_proxy import Reply
from jobs import await_job, result_of, run_job, submit
from tables import add, commit, creation, ok, paths, refused, version_of
from test_checkpoint_writing import V2, Site, select, table_with
from test_checkpoints import checkpoint_versions, lake, public_tables  # noqa: F401

NO_RETENTION = {"delta.logRetentionDuration": "interval 0 seconds"}
UUID = "3a0d65cd-4056-49b8-937b-95f9e3ee90e5"


class AgedSite(Site):
    """Its files can be made old: in a bucket, by a proxy that changes the dates in listings."""

    def __init__(self, deltad, url, bucket=None, proxy=None):
        super().__init__(deltad, url, bucket)
        self.proxy, self.times = proxy, {}
        if proxy:
            proxy.rule("GET", "list-type=2", self._list, count=None)

    def _list(self, request):
        def redate(entry):
            key = re.search("<Key>(.*?)</Key>", entry[0])[1].replace("%2F", "/")
            if moment := self.times.get(key.removeprefix("t/_delta_log/")):
                text = datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
                return re.sub("(?<=<LastModified>)[^<]*", text, entry[0])
            return entry[0]

        reply = self.proxy.forward(request)
        reply.body = re.sub("(?s)<Contents>.*?</Contents>", redate, reply.body.decode()).encode()
        return reply

    def put(self, name, content):
        if not self.bucket:
            (self.log / name).parent.mkdir(parents=True, exist_ok=True)
        return super().put(name, content)

    def age(self, days, names=None):
        moment = time.time() - days * 86_400
        for name in self.names() if names is None else names:
            self.times[name] = moment
            if not self.bucket:
                os.utime(self.log / name, (moment, moment))
        return self

    def grow(self, newest, checkpoints, first=None):
        """Version N adds the file fN."""
        self.write(first or creation()).register()
        for version in range(1, newest + 1):
            self.write([add(f"f{version}")], first=version)
            if version in checkpoints:
                result_of(self.deltad, "checkpoint")
        return self

    def clean(self, **request):
        """Returns the result, and the names that went. Checks the result's counts."""
        before = {name: len(self.get(name)) for name in self.names()}
        result = result_of(self.register(), "cleanup", **request)
        gone = before.keys() - set(self.names())
        if not result["dry_run"]:
            assert (result["files"], result["bytes"]) == (len(gone), sum(map(before.get, gone)))
        return result, gone

    def assert_readable(self, versions):
        """For a table of grow()."""
        for version in versions:
            wanted = sorted(f"f{n}" for n in range(1, version + 1))
            assert paths(self.deltad, version=version) == wanted
            uris = DeltaTable(self.url, version, self.options).file_uris()
            assert sorted(uri.rsplit("/", 1)[1] for uri in uris) == wanted


def commits(*versions):
    return {f"{version:020}.json" for version in versions}


def checkpoint(version):
    return {f"{version:020}.checkpoint.parquet", f"{version:020}.crc"}


@pytest.fixture
def local(make_deltad, tmp_path):
    return AgedSite(make_deltad([Storage.folder(tmp_path / "lake")]), f"file://{tmp_path}/lake/t")


def in_bucket(bucket, make_deltad, make_proxy):
    proxy = make_proxy(bucket)
    return AgedSite(make_deltad([bucket.via(proxy.endpoint)]), f"{bucket.url}/t", bucket, proxy)


@pytest.fixture
def remote(minio, make_deltad, make_proxy):
    return in_bucket(minio.new_bucket(), make_deltad, make_proxy)


@pytest.fixture
def unconditional(garage, make_deltad, make_proxy):
    return in_bucket(garage.new_bucket(), make_deltad, make_proxy)


@pytest.fixture(params=["local", "remote"])
def site(request):
    return request.getfixturevalue(request.param)


on_garage_too = pytest.mark.parametrize("site", ["local", "remote", "unconditional"], indirect=True)


# Where the log is cut


@on_garage_too
def test_delta_rs_reads_and_writes_its_table_after_everything_has_expired(site):
    for n in range(3):
        site.append(id=[n])
    site.open().create_checkpoint()
    site.append(id=[3])
    site.age(40)

    planned, gone = site.clean(dry_run=True)
    assert not gone
    result, gone = site.clean()
    assert gone == commits(0, 1)
    assert result["oldest_version"] == 2
    assert planned == result | {"dry_run": True, "paths": [f"_delta_log/{n}" for n in sorted(gone)]}

    site.append(id=[4])
    assert sorted(select(site.open())["id"].to_pylist()) == [0, 1, 2, 3, 4]
    assert result_of(site.deltad, "check")["oldest_readable_version"] == 2
    assert not site.clean()[1]


@on_garage_too
def test_without_a_checkpoint_nothing_goes_and_the_newest_one_stays(site):
    result, gone = site.grow(3, []).age(40).clean()
    assert (result["oldest_version"], gone) == (0, set())

    result_of(site.deltad, "checkpoint")
    assert site.age(40).clean()[1] == commits(0, 1, 2)
    site.assert_readable([3])
    assert version_of(commit(site.deltad, add("f4"))) == 4


def test_a_checkpoint_after_the_cutoff_lets_nothing_go(site):
    site.grow(10, [10]).age(40, commits(*range(10)))
    assert not site.clean()[1]
    site.assert_readable([0, 9, 10])


def test_the_version_that_was_current_at_the_cutoff_stays_readable(site):
    site.grow(7, [2, 4, 6]).age(40).age(29, commits(6, 7))
    assert site.clean()[1] == commits(0, 1, 2, 3) | checkpoint(2)
    site.assert_readable(range(4, 8))


@pytest.mark.parametrize(
    ("properties", "kept_days", "expired_days"),
    [
        ({}, 29.9, 31.1),
        ({"delta.logRetentionDuration": "interval 10 weeks"}, 69.9, 71.1),
        (NO_RETENTION | {"delta.deletedFileRetentionDuration": "interval 1 hour"}, 6.9, 8.1),
        ({"delta.deletedFileRetentionDuration": "interval 50 days"}, 49.9, 51.1),
    ],
)
def test_the_longer_of_the_two_retentions_counts(local, properties, kept_days, expired_days):
    local.grow(2, [2], creation(configuration=properties))
    assert not local.age(kept_days).clean()[1]
    assert local.age(expired_days).clean()[1] == commits(0, 1)


def test_a_pinned_version_stays_until_it_is_released(site):
    deltad = site.write(creation(), [], []).register()
    for version in range(3, 7):
        result_of(site.write([], first=version).deltad, "checkpoint")
    ok(deltad.post("/v1/tables/t/pins", {"name": "audit", "version": 4}), 201)
    result, gone = site.age(40).clean()
    assert gone == commits(0, 1, 2, 3) | checkpoint(3)
    assert result["note"] == "version 4 is pinned"
    assert DeltaTable(site.url, 4, site.options).version() == 4

    assert deltad.delete("/v1/tables/t/pins", params={"pin": "audit"}).status_code < 300
    assert site.clean()[0]["oldest_version"] == 6


def test_in_commit_timestamps_count_rather_than_the_files_dates(local):
    def stamped(days):
        return [{"commitInfo": {"inCommitTimestamp": int((time.time() - days * 86_400) * 1000)}}]

    first = table_with("inCommitTimestamp", properties={"delta.enableInCommitTimestamps": "true"})
    local.write(stamped(50) + first).register()
    for version, days in enumerate([45, 2, 1], 1):
        result_of(local.write(stamped(days), first=version).deltad, "checkpoint")
    assert local.clean()[1] == commits(0)
    assert not local.age(40).clean()[1]


def test_recent_versions_before_a_gap_stay(local):
    local.grow(4, [3]).delete(f"{2:020}.json")
    assert not local.clean()[1]
    assert local.age(40).clean()[1] == commits(0, 1)


def test_a_damaged_checkpoint_is_never_the_start_of_the_log(site):
    site.grow(5, [2, 4]).put(f"{4:020}.checkpoint.parquet", b"PAR1")
    result, gone = site.age(40).clean()
    assert gone == commits(0, 1)
    assert result["note"] == "the checkpoint of version 4 cannot be read"
    assert paths(site.deltad, version=4) == ["f1", "f2", "f3", "f4"]


@pytest.mark.parametrize("pointer", [b"", b'{"version":2,"size":4}', b'{"version":9,"size":4}'])
def test_the_pointer_is_left_true(site, pointer):
    site.grow(4, [2, 3]).put("_last_checkpoint", pointer)
    assert site.age(40).clean()[1] == commits(0, 1, 2) | checkpoint(2)
    assert site.pointer()["version"] == 3
    site.assert_readable([3, 4])


def test_checkpoint_protection_lets_the_log_go_only_in_one_piece(local):
    properties = {"delta.requireCheckpointProtectionBeforeVersion": "4"}
    local.grow(5, [2, 4], table_with("checkpointProtection", properties=properties))
    result, gone = local.age(40, commits(0, 1, 2, 3)).clean()
    assert not gone
    assert "checkpointProtection" in result["note"]
    assert local.age(40).clean()[1] == commits(0, 1, 2, 3) | checkpoint(2)
    assert version_of(commit(local.deltad, add("f6"))) == 6


def test_a_table_can_switch_cleanup_off(local):
    local.grow(2, [2], creation(configuration={"delta.enableExpiredLogCleanup": "FALSE"}))
    result, gone = local.age(40).clean()
    assert not gone
    assert "delta.enableExpiredLogCleanup" in result["note"]


# The other files of the log


@on_garage_too
def test_checksums_compactions_parts_and_leftovers(site):
    site.grow(5, [3])
    expired = {
        f"{1:020}.crc",
        f".{1:020}.json.crc",
        f"{1:020}.checkpoint.{1:010}.{2:010}.parquet",
        f"{1:020}.{2:020}.compacted.json",
        f"{3:020}.{4:020}.compacted.json",
        f".tmp/{5:020}.json.{UUID}",
        f"_commit_{UUID}.json.tmp",
        f".{2:020}.json.{UUID}.tmp",
        f"_staged_commits/{5:020}.{UUID}.json",
        f".deltad-tmp-{UUID}",
        f"_sidecars/.deltad-tmp-{UUID}",
    }
    needed_or_unknown = {
        f".{3:020}.json.crc",
        f"{4:020}.{5:020}.compacted.json",
        f".tmp/{6:020}.json.{UUID}",
        f"_staged_commits/{6:020}.{UUID}.json",
        f"backup/{1:020}.json",
        f"{1:020}.json.bak",
        "notes.txt",
    }
    young = {f".tmp/{4:020}.json.{UUID}", "_commit_1.json.tmp", f"_staged_commits/{4:020}.a.json"}
    young_but_cut = {f"_staged_commits/{3:020}.{UUID}.json"}
    for name in expired | needed_or_unknown | young | young_but_cut:
        site.put(name, b"x")
    site.age(40).age(6, young | young_but_cut)
    assert site.clean()[1] == commits(0, 1, 2) | expired | young_but_cut


def sidecar_of(site, version):
    [name] = (name for name in site.names() if name.startswith(f"{version:020}.checkpoint."))
    [path] = re.findall(r'"path":"([^"]*)"', site.get(name).decode())
    return name, f"_sidecars/{path}"


def test_a_sidecar_goes_once_it_is_old_and_no_checkpoint_names_it(site):
    site.grow(4, [1, 2, 3], table_with("v2Checkpoint", properties=V2))
    first = sidecar_of(site, 1)
    for name in ("orphan", "young"):
        site.put(f"_sidecars/{name}.parquet", b"x")
    site.age(40).age(2, commits(3, 4)).age(0.9, ["_sidecars/young.parquet"])
    assert site.clean()[1] == commits(0, 1) | {*first, f"{1:020}.crc", "_sidecars/orphan.parquet"}
    site.assert_readable([2, 3, 4])


def test_a_sidecar_that_a_later_checkpoint_shares_stays(local):
    local.write(table_with("v2Checkpoint", properties=V2), [add("f1")])
    result_of(local.register(), "checkpoint")
    name, sidecar = sidecar_of(local, 1)
    actions = [json.loads(line) for line in local.get(name).splitlines()]
    for action in actions:
        action.get("checkpointMetadata", {})["version"] = 2
    local.write([], first=2)
    local.put(f"{2:020}.checkpoint.{UUID}.json", "\n".join(map(json.dumps, actions)).encode())
    assert local.age(40).clean()[1] == commits(0, 1) | {name, f"{1:020}.crc"}
    assert sidecar in local.names()


def test_no_sidecar_goes_while_a_checkpoint_cannot_be_read(local):
    local.grow(3, [1, 2, 3], table_with("v2Checkpoint", properties=V2))
    local.put(sidecar_of(local, 2)[0], b"{")
    result, gone = local.age(40).age(1, commits(2, 3)).clean()
    assert gone == commits(0)
    assert "any sidecar may be in use" in result["note"]


@pytest.mark.needs_public_data
def test_public_tables_keep_their_files(lake, public_tables):  # noqa: F811
    shortened = 0
    for table, expected in public_tables.items():
        if expected == "refuse" or not checkpoint_versions(table):
            continue
        before = lake.files(table)
        AgedSite(lake.deltad, f"file://{table}").age(400)
        result = result_of(lake.deltad, "cleanup", lake.names[table])
        print(table, result)
        copy = shutil.copytree(table / "_delta_log", lake.folder / f"{len(lake.names)}/_delta_log")
        assert lake.files(copy.parent).keys() == before.keys()
        shortened += result["files"] > 0
    assert shortened > 10


# Faults and refusals


def test_commits_go_oldest_first_and_before_checkpoints_and_a_failure_stops_it(remote):
    remote.grow(4, [2, 4]).put("_last_checkpoint", b'{"version":2,"size":4}')
    remote.age(40)
    batches = []

    def delete(request):
        names = re.findall("t/_delta_log/([0-9][^<]*)", request.path + request.body.decode())
        if names:
            batches.append((names, remote.pointer()["version"]))
        if f"{0:020}.json" in names and len(batches) == 2:
            return Reply(403, [], b"<Error><Code>AccessDenied</Code></Error>")
        return remote.proxy.forward(request)

    remote.proxy.rule("POST|DELETE", "", delete, count=None)
    assert result_of(remote.deltad, "cleanup")["oldest_version"] == 4
    old = sorted(commits(0, 1, 2, 3))
    order = [[f"{2:020}.crc"], old, old, [f"{2:020}.checkpoint.parquet"]]
    assert batches == [(names, 4) for names in order]


def test_a_retention_that_grows_meanwhile_is_heeded(remote):
    remote.grow(2, [2]).age(40)
    hold = remote.proxy.hold("GET", r"2\.checkpoint\.parquet")
    job = ok(submit(remote.deltad, "cleanup"), 202)
    hold.wait()
    remote.write(creation(configuration={"delta.logRetentionDuration": "60 days"})[1:], first=3)
    hold.release()
    assert result_of(await_job(remote.deltad, job))["files"] == 0
    assert commits(0, 1) < set(remote.names())


@pytest.mark.parametrize(
    ("change", "code", "naming"),
    [
        (table_with("teleport"), "UNSUPPORTED_FEATURE", "teleport"),
        (
            creation(configuration={"delta.logRetentionDuration": "1 month"}),
            "INVALID_ARGUMENT",
            "delta.logRetentionDuration",
        ),
        (
            table_with(
                "checkpointProtection",
                properties={"delta.requireCheckpointProtectionBeforeVersion": "soon"},
            ),
            "INVALID_ARGUMENT",
            "soon",
        ),
    ],
)
def test_what_it_does_not_understand_is_refused_by_name(local, change, code, naming):
    before = local.grow(2, [2]).write(change, first=3).age(40).names()
    error = run_job(local.deltad, "cleanup")["error"]
    assert error["code"] == code
    assert naming in error["message"]
    assert local.names() == before


def test_bad_requests_are_refused(local):
    deltad = local.write(creation()).register()
    refused(submit(deltad, "cleanup", dry_run="yes"), 400, "INVALID_ARGUMENT", "dry_run")
    refused(submit(deltad, "cleanup", force=True), 400, "INVALID_ARGUMENT", "force")
