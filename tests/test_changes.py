"""The actions of each version, and waiting for the next."""

import json
import os
from concurrent.futures import ThreadPoolExecutor, wait

import pyarrow
import pyarrow.parquet
from deltalake import DeltaTable, write_deltalake

from tables import (
    add,
    commit,
    commit_key,
    create,
    creation,
    lines,
    ndjson,
    ok,
    put,
    refused,
    write_log,
)


def changes(deltad, first=None, **query):
    return deltad.get("/v1/tables/t/changes", params={"from": first, **query})


def versions(response):
    page = ok(response)
    return [change["version"] for change in page["changes"]], page["next_from"]


def test_changes_are_the_logs_actions_with_their_change_data_files(deltad):
    folder = deltad.data_dir / "warehouse/t"
    rows = pyarrow.table({"id": [1, 2, 3]})
    write_deltalake(folder, rows, configuration={"delta.enableChangeDataFeed": "true"})
    DeltaTable(folder).update(updates={"id": "20"}, predicate="id = 2")
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)

    created, updated = ok(changes(deltad, 0))["changes"]
    for version, change in enumerate((created, updated)):
        assert change["actions"] == lines((folder / commit_key(".", version)).read_bytes())
    assert created["change_data_files"] == []
    changed = [
        (row["_change_type"], row["id"])
        for file in updated["change_data_files"]
        for row in pyarrow.parquet.read_table(folder / file["path"]).to_pylist()
    ]
    assert sorted(changed) == [("update_postimage", 20), ("update_preimage", 2)]
    assert updated["timestamp"] == ok(deltad.get("/v1/tables/t/snapshot"))["timestamp"]


def test_pages_follow_one_another_and_a_cleaned_version_gives_the_range(deltad):
    folder = deltad.data_dir / "warehouse/t"
    write_log(folder, creation(), *([add(name)] for name in "abcd"))
    (folder / commit_key(".", 4)).write_bytes(
        b"\r\n" + ndjson(add("d"), add("e")).replace(b"\n", b"\r\n\n")
    )
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)
    assert versions(changes(deltad, 1, limit=3)) == ([1, 2, 3], 4)
    assert ok(changes(deltad, 4))["changes"][0]["actions"] == [add("d"), add("e")]
    assert versions(changes(deltad)) == ([], 5)
    assert versions(changes(deltad, 5, wait=0.05)) == ([], 5)
    refused(changes(deltad, 6, wait=60), 404, "VERSION_NOT_FOUND", "newest version is 4")

    os.unlink(commit_key(folder, 2))
    assert versions(changes(deltad, 0)) == ([0, 1], 2)
    refused(changes(deltad, 2), 404, "VERSION_NOT_FOUND", "versions 3 to 4")
    for bad in ("-1", "301", "soon", "nan"):
        refused(changes(deltad, 5, wait=bad), 400, "INVALID_ARGUMENT", "wait")


def test_a_page_ends_at_its_size(deltad):
    folder = deltad.data_dir / "warehouse/t"
    large = json.dumps({"pad": "x" * 17 * 2**20})
    write_log(folder, creation(), *([add(name, stats=large)] for name in "abc"))
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)
    assert versions(changes(deltad, 0)) == ([0, 1, 2], 3)


def test_a_long_poll_ends_with_the_commit_however_it_is_made(make_deltad, bucket):
    deltad = make_deltad([bucket])
    location = create(deltad, location=f"{bucket.url}/t")
    writers = {
        1: lambda: commit(deltad, add("a")),
        2: lambda: put(deltad, location, 2, add("b")),
        3: lambda: bucket.put(commit_key("t", 3), ndjson(add("around"))),
    }
    with ThreadPoolExecutor(40) as pool:
        for version, write in writers.items():
            polls = [pool.submit(changes, deltad, version, wait=300) for _ in range(40)]
            assert not wait(polls, timeout=0.3).done
            write()
            assert [versions(poll.result()) for poll in polls] == [([version], version + 1)] * 40


def test_stopping_answers_those_who_wait(deltad):
    create(deltad)
    with ThreadPoolExecutor(1) as pool:
        poll = pool.submit(changes, deltad, 1, wait=300)
        assert not wait([poll], timeout=1).done
        deltad.stop()
    assert versions(poll.result()) == ([], 1)
