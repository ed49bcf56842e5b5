"""Finding a version by its time."""

import os
from datetime import UTC, datetime

import pyarrow
import pytest
from deltalake import DeltaTable, write_deltalake

from tables import add, commit, commit_key, create, creation, ok, paths, refused, write_log

TWO_PM = 1_778_421_600_000  # 2026-05-10T14:00:00Z
HOUR = 3_600_000
STAMPED = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["inCommitTimestamp"]}


@pytest.fixture
def folder(deltad):
    return deltad.data_dir / "warehouse/t"


def register(deltad, folder, *file_times):
    for version, time in enumerate(file_times):
        os.utime(commit_key(folder, version), ns=(0, time * 10**6))
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)


def at(deltad, timestamp):
    return deltad.get("/v1/tables/t/snapshot", params={"timestamp": timestamp})


def version_at(deltad, timestamp):
    return ok(at(deltad, timestamp))["version"]


def stamp(time):
    return {"commitInfo": {"inCommitTimestamp": time}}


def test_the_spellings_that_people_type(deltad, folder):
    write_log(folder, creation(), [add("a")], [add("b")], [add("c")])
    register(deltad, folder, TWO_PM - 14 * HOUR, TWO_PM, TWO_PM + 500, TWO_PM + HOUR)
    versions = {
        "2026-05-10": 0,
        "2026-05-10 13:59:59.999": 0,
        "2026-05-10 14:00": 1,
        "2026-05-10 14:00:00": 1,
        "2026-05-10T14:00:00Z": 1,
        "2026-05-10t14:00:00.499999z": 1,
        "2026-05-10T16:00:00.5+02:00": 2,
        "2026-05-10 09:30:00-0500": 2,
        "2026-05-10 14:30:00 UTC": 2,
        str(TWO_PM + 499): 1,
        "2026-05-11": 3,
    }
    assert {text: version_at(deltad, text) for text in versions} == versions
    unescaped = deltad.get("/v1/tables/t/snapshot?timestamp=2026-05-10T16:00:00+02:00")
    assert (ok(unescaped)["timestamp"], ok(unescaped)["timestamp_source"]) == (TWO_PM, "file")
    assert paths(deltad, timestamp="2026-05-10 14:30") == ["a", "b"]

    for text in ("yesterday", "10/05/2026", "2026-02-30", "2026-05-10 25:00", str(TWO_PM * 1000)):
        refused(at(deltad, text), 400, "INVALID_ARGUMENT", text)
    refused(
        deltad.get("/v1/tables/t/files?version=1&timestamp=2026-05-11"),
        400,
        "INVALID_ARGUMENT",
        "both",
    )
    there = "versions 0 (2026-05-10T00:00:00.000Z) to 3 (2026-05-10T15:00:00.000Z)"
    refused(at(deltad, "2026-05-09"), 404, "VERSION_NOT_FOUND", there)


def test_it_agrees_with_delta_rs_and_knows_where_the_log_starts(deltad, folder):
    for version in range(6):
        write_deltalake(folder, pyarrow.table({"id": [version]}), mode="append")
        if version == 3:
            DeltaTable(folder).create_checkpoint()
    register(deltad, folder, *(TWO_PM + version * HOUR for version in range(6)))
    delta = DeltaTable(folder)
    for time in range(TWO_PM, TWO_PM + 7 * HOUR, HOUR // 2):
        delta.load_as_version(datetime.fromtimestamp(time / 1000, UTC))
        assert version_at(deltad, time) == delta.version()

    os.unlink(commit_key(folder, 0))
    refused(at(deltad, TWO_PM + 2 * HOUR), 404, "VERSION_NOT_FOUND", "versions 3 (")
    assert version_at(deltad, TWO_PM + 3 * HOUR) == 3
    os.unlink(commit_key(folder, 3))
    assert version_at(deltad, TWO_PM + 4 * HOUR) == 4


def test_a_version_is_never_older_than_the_one_before(deltad, folder):
    write_log(folder, creation(), [add("a")], [add("b")])
    register(deltad, folder, TWO_PM, TWO_PM + 2 * HOUR, TWO_PM + HOUR)
    assert version_at(deltad, TWO_PM + HOUR) == 0
    assert version_at(deltad, TWO_PM + 2 * HOUR) == 2


def test_in_commit_timestamps_count_from_the_version_that_enabled_them(deltad, folder):
    properties = {
        "delta.enableInCommitTimestamps": "true",
        "delta.inCommitTimestampEnablementVersion": "2",
        "delta.inCommitTimestampEnablementTimestamp": str(TWO_PM + 100),
    }
    enabling = [stamp(TWO_PM + 100), {"protocol": STAMPED}, creation(configuration=properties)[1]]
    write_log(folder, creation(), [add("a")], enabling, [stamp(TWO_PM + 900), add("b")])
    copied = TWO_PM + 99 * HOUR
    register(deltad, folder, TWO_PM - 2 * HOUR, TWO_PM - HOUR, copied, copied)

    asked = [-2 * HOUR, 99, 100, 500, 900]
    assert [version_at(deltad, TWO_PM + offset) for offset in asked] == [0, 1, 2, 2, 3]
    assert ok(at(deltad, "2026-05-10 14:00:00.500"))["timestamp"] == TWO_PM + 100
    history = ok(deltad.get("/v1/tables/t/history"))["history"]
    assert [(entry["timestamp"] - TWO_PM, entry["timestamp_source"]) for entry in history] == [
        (900, "commit"),
        (100, "commit"),
        (-HOUR, "file"),
        (-2 * HOUR, "file"),
    ]


def test_a_stamp_grows_beyond_the_one_at_a_checkpoint(deltad, folder):
    future = 4_000_000_000_000
    metadata = creation(configuration={"delta.enableInCommitTimestamps": "true"})[1]
    write_log(folder, [stamp(future), {"protocol": STAMPED}, metadata])
    DeltaTable(folder).create_checkpoint()
    register(deltad, folder)
    commit(deltad, add("a"))
    assert ok(deltad.get("/v1/tables/t/snapshot"))["timestamp"] == future + 1


def test_each_time_in_the_history_leads_back_to_its_version(make_deltad, bucket):
    deltad = make_deltad([bucket])
    create(deltad)
    for name in "abc":
        commit(deltad, add(name))
    times = {
        e["version"]: e["timestamp"] for e in ok(deltad.get("/v1/tables/t/history"))["history"]
    }
    for version, time in [*times.items()] * 2:
        assert ok(deltad.get(f"/v1/tables/t/snapshot?version={version}"))["timestamp"] == time
        assert version_at(deltad, time) == max(other for other in times if times[other] == time)
