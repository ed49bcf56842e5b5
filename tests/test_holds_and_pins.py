"""Holds keep maintenance off a table, and pins keep a version readable."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from deltalake import DeltaTable

from harness import Principal, wait_until
from jobs import await_job, result_of, submit
from scheduling import (
    Lake,
    append,
    await_scheduled,
    backdate,
    has_commit,
    plan_of,
    register,
    scheduled_jobs,
    scheduling,
    step_of,
)
from tables import add, commit, create, ok, paths, refused, remove, version_of

PRINCIPALS = [
    Principal("root"),
    Principal("ann", "write:*"),
    Principal("bob", "write:*"),
    Principal("reader", "read:*"),
]
# A pin waits for twice this after a job that deletes.
SERVER = {"store_timeout": "1s"}
EVERYTHING = {"retention_hours": 0, "force": True}


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")


@pytest.fixture
def deltad(make_deltad, lake):
    sections = scheduling(watched={"tables": "watched"})
    return make_deltad([lake.storage], PRINCIPALS, SERVER, sections=sections)


def place(deltad, kind, table="t", principal="ann", **request):
    return deltad.post(f"/v1/tables/{table}/{kind}s", request, principal=principal)


def lift(deltad, kind, name, table="t", principal="ann"):
    return deltad.delete(f"/v1/tables/{table}/{kind}s", params={kind: name}, principal=principal)


def listed(deltad, kind, table="t"):
    return ok(deltad.get(f"/v1/tables/{table}/{kind}s", principal="reader"))[f"{kind}s"]


def await_waiting(deltad, job):
    """Why the job is kept in the queue."""
    return wait_until(lambda: ok(deltad.get(f"/v1/jobs/{job['id']}"))["waiting"], "a job to wait")


def test_a_hold_keeps_the_scheduler_off_one_table_until_it_is_lifted(deltad):
    create(deltad)
    create(deltad, "free")
    hold = ok(place(deltad, "hold", seconds=600, reason="a backfill"), 201)
    append(deltad, 10)
    append(deltad, 10, "free")
    await_scheduled(deltad, "checkpoint", "free")

    deltad.kill()
    deltad.start()
    assert listed(deltad, "hold") == [hold]
    plan = plan_of(deltad)
    assert not plan["scheduled"]
    assert plan["reason"].startswith(f"ann has the hold '{hold['name']}' until ")
    assert plan["reason"].endswith(": a backfill")
    assert scheduled_jobs(deltad) == []

    assert ok(lift(deltad, "hold", hold["name"])) == hold
    await_scheduled(deltad, "checkpoint")


def test_a_hold_expires(deltad):
    create(deltad, properties={"delta.checkpointInterval": "1"})
    ok(place(deltad, "hold", name="h", seconds=600), 201)
    append(deltad, 1)
    hold = ok(place(deltad, "hold", name="h", seconds=1), 201)
    assert await_scheduled(deltad, "checkpoint")["started"] >= hold["expires"]
    assert listed(deltad, "hold") == []
    refused(lift(deltad, "hold", "h"), 404, "NOT_FOUND", "no hold 'h'")


def test_a_hold_bars_the_jobs_of_others_but_not_the_holders(deltad):
    create(deltad)
    append(deltad, 1)
    ok(place(deltad, "hold", name="h", seconds=600), 201)
    barred = ok(submit(deltad, "checkpoint", principal="bob"), 202)
    assert "ann has the hold 'h'" in await_waiting(deltad, barred)
    assert result_of(deltad, "checkpoint", principal="ann")["written"]
    result_of(deltad, "check", principal="bob")
    assert ok(deltad.get(f"/v1/jobs/{barred['id']}"))["state"] == "queued"
    ok(lift(deltad, "hold", "h"))
    assert not result_of(await_job(deltad, barred))["written"]


def test_a_hold_stops_a_running_job(make_deltad, minio, make_proxy):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)], PRINCIPALS, sections=scheduling())
    create(deltad, properties={"delta.checkpointInterval": "1"})
    parked = proxy.hold("PUT", "checkpoint.parquet")
    append(deltad, 1)
    parked.wait()
    [job] = scheduled_jobs(deltad)

    ok(place(deltad, "hold", name="h", seconds=600), 201)
    assert "ann has the hold 'h'" in await_waiting(deltad, job)
    parked.release()
    assert proxy.seen("PUT", "_last_checkpoint") == []
    ok(lift(deltad, "hold", "h"))
    assert await_scheduled(deltad, "checkpoint")["attempts"] == 1


@pytest.mark.parametrize("kind", ["hold", "pin"])
def test_they_belong_to_whoever_made_them(deltad, kind):
    create(deltad)
    name = "a b&c/é"
    assert place(deltad, kind, principal="reader", seconds=60).status_code == 403
    first = ok(place(deltad, kind, name=name, seconds=60), 201)
    renewed = ok(place(deltad, kind, name=name, seconds=600), 201)
    assert renewed["expires"] >= first["expires"] + 540_000

    taken = place(deltad, kind, principal="bob", name=name, seconds=1)
    refused(taken, 409, "ALREADY_EXISTS", "belongs to ann")
    refused(lift(deltad, kind, name, principal="bob"), 403, "PERMISSION_DENIED", "belongs to ann")
    assert listed(deltad, kind) == [renewed]
    ok(lift(deltad, kind, name, principal="root"))
    deltad.kill()
    deltad.start()
    assert listed(deltad, kind) == []


def test_bad_requests_place_nothing(deltad):
    create(deltad)
    for kind, request, naming in [
        ("hold", {}, "seconds"),
        ("hold", {"seconds": None}, "seconds"),
        ("hold", {"seconds": 0}, "seconds"),
        ("hold", {"seconds": 31 * 86_400}, "seconds"),
        ("hold", {"seconds": 1, "version": 0}, "version"),
        ("hold", {"seconds": 1, "name": ""}, "name"),
        ("pin", {"name": "n" * 201}, "name"),
        ("pin", {"reason": "r" * 1001}, "reason"),
        ("pin", {"seconds": 2**62}, "seconds"),
        ("pin", {"version": -1}, "version"),
    ]:
        refused(place(deltad, kind, **request), 400, "INVALID_ARGUMENT", naming)
    refused(place(deltad, "pin", version=1), 404, "VERSION_NOT_FOUND", "the newest is 0")
    refused(place(deltad, "pin", "absent"), 404, "TABLE_NOT_FOUND")
    refused(deltad.delete("/v1/tables/t/pins"), 400, "INVALID_ARGUMENT", "?pin=NAME")
    assert listed(deltad, "hold") == listed(deltad, "pin") == []


def test_a_pin_outlasts_a_crash_a_drop_and_a_forced_vacuum(deltad, lake):
    folder = register(deltad, lake.rewritten())
    pin = ok(place(deltad, "pin", name="p", version=0), 201)
    assert pin == {"name": "p", "principal": "ann", "reason": None, "expires": None, "version": 0}
    refused(place(deltad, "pin", name="p"), 409, "ALREADY_EXISTS", "is on version 0")
    deltad.kill()
    deltad.start()
    assert deltad.delete("/v1/tables/t").ok
    register(deltad, folder)
    assert listed(deltad, "pin") == [pin]

    result_of(deltad, "vacuum", **EVERYTHING)
    assert (folder / "old.parquet").exists()
    ok(lift(deltad, "pin", "p"))
    result_of(deltad, "vacuum", **EVERYTHING)
    assert not (folder / "old.parquet").exists()


def test_a_pin_expires(deltad, lake):
    folder = register(deltad, lake.rewritten())
    ok(place(deltad, "pin", version=0, seconds=1), 201)
    wait_until(lambda: listed(deltad, "pin") == [], "the pin to expire")
    result_of(deltad, "vacuum")
    assert not (folder / "old.parquet").exists()


def test_a_pin_keeps_its_log(deltad, lake):
    folder = lake.rewritten("watched")
    DeltaTable(folder).create_checkpoint()
    register(deltad, folder)
    ok(place(deltad, "pin", "watched", name="p", version=0), 201)
    backdate(40, *folder.rglob("*"))
    assert "the pin on version 0 needs the log" in step_of(deltad, "cleanup", "watched")["reason"]
    result_of(deltad, "cleanup", "watched")
    assert paths(deltad, "watched", version=0) == ["old.parquet"]
    assert has_commit(folder, 0)

    ok(lift(deltad, "pin", "p", "watched"))
    result_of(deltad, "cleanup", "watched")
    assert not has_commit(folder, 0)
    refused(
        place(deltad, "pin", "watched", version=0), 404, "VERSION_NOT_FOUND", "cannot be pinned"
    )


def test_a_version_without_its_files_cannot_be_pinned(deltad, lake):
    folder = register(deltad, lake.rewritten())
    (folder / "old.parquet").unlink()
    refused(place(deltad, "pin", version=0), 409, "FILES_MISSING", "old.parquet")
    assert listed(deltad, "pin") == []
    assert ok(place(deltad, "pin"), 201)["version"] == 1


def test_a_pin_overtakes_a_running_vacuum(make_deltad, minio, make_proxy):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)], PRINCIPALS, {"store_timeout": "2s"})
    create(deltad, location=f"{bucket.url}/t")
    for name in ("pinned.parquet", "loose.parquet"):
        bucket.put(f"t/{name}", b"x")
        version = version_of(commit(deltad, add(name)))
        version_of(commit(deltad, remove(name), read_version=version))
    parked = proxy.hold("PUT", "deltad-clock-", count=None)
    job = ok(submit(deltad, "vacuum", **EVERYTHING), 202)
    parked.wait()

    with ThreadPoolExecutor() as pool:
        pinning = pool.submit(place, deltad, "pin", name="p", version=1)
        assert "the pin 'p'" in await_waiting(deltad, job)
        proxy.clear()
        parked.release()
        ok(pinning.result(), 201)
    result_of(await_job(deltad, job))
    assert "t/pinned.parquet" in bucket.keys("t/")
    assert "t/loose.parquet" not in bucket.keys("t/")


def test_a_forced_vacuum_that_waited_spares_what_was_written_meanwhile(deltad):
    folder = Path(create(deltad).removeprefix("file://"))
    (folder / "before").write_bytes(b"x")
    os.utime(folder / "before", (1, 1))
    ok(deltad.post("/v1/tables/t/holds", {"name": "h", "seconds": 60}, principal="ann"), 201)
    job = ok(submit(deltad, "vacuum", principal="bob", **EVERYTHING), 202)
    (folder / "meanwhile").write_bytes(b"x")
    os.utime(folder / "meanwhile", ns=(0, (job["created"] + 1) * 10**6))
    wait_until(lambda: time.time() > job["created"] / 1000 + 0.1, "the file to age")
    assert deltad.delete("/v1/tables/t/holds", params={"hold": "h"}, principal="ann").ok

    assert result_of(await_job(deltad, job))["files"] == 1
    assert (folder / "meanwhile").exists()
