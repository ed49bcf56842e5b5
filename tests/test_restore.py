"""POST /v1/tables/{name}/restore."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import deltalake
import pyarrow as pa
import pytest

from harness import Principal
from tables import add, commit, commit_key, create, lines, ok, paths, refused, remove, version_of

STATS = {"stats": '{"numRecords":5}'}


def restore(deltad, key=None, principal=None, **request):
    headers = {"Idempotency-Key": key} if key else {}
    return deltad.post("/v1/tables/t/restore", request, headers=headers, principal=principal)


def alter(deltad, **changes):
    return version_of(deltad.post("/v1/tables/t/alter", changes))


def snapshot(deltad, **query):
    return ok(deltad.get("/v1/tables/t/snapshot", params=query))


def files(deltad):
    return {file["path"]: file for file in lines(deltad.get("/v1/tables/t/files").content)}


def folder_with(deltad, *names, **fields):
    folder = Path(create(deltad, **fields).removeprefix("file://"))
    for name in names:
        (folder / name).write_bytes(b"x")
    return folder


@pytest.mark.parametrize("store", ["folder", "garage", "minio"])
def test_rows_and_schema_come_back_and_the_protocol_stays(make_deltad, request, store):
    storages = [] if store == "folder" else [request.getfixturevalue(store).new_bucket()]
    deltad = make_deltad(storages)
    location = create(deltad)
    options = deltad.storage_options() if storages else None
    for ids, mode in [([1, 2], "append"), ([3], "overwrite")]:
        rows = pa.table({"id": ids, "day": pa.nulls(len(ids), pa.date32())})
        deltalake.write_deltalake(location, rows, mode=mode, storage_options=options)
    alter(deltad, add_columns=[{"name": "at", "type": "timestamp_ntz"}])

    counts = {"added_files": 1, "removed_files": 1}
    assert ok(restore(deltad, version=1), 201) == {"version": 4, "restored_version": 1} | counts
    table = deltalake.DeltaTable(location, storage_options=options)
    assert table.to_pyarrow_table().to_pydict() == {"id": [1, 2], "day": [None, None]}
    assert table.protocol().reader_features == ["timestampNtz"]
    assert next(iter(table.history(1)))["operation"] == "RESTORE"


def test_by_timestamp_to_the_millisecond(deltad):
    folder_with(deltad, "a", "b", properties={"delta.enableInCommitTimestamps": "true"})
    for name in "ab":
        version_of(commit(deltad, add(name)))
    second_ms = snapshot(deltad)["timestamp"]

    assert ok(restore(deltad, timestamp=second_ms - 1), 201)["restored_version"] == 1
    assert paths(deltad) == ["a"]
    assert snapshot(deltad)["timestamp"] > second_ms
    assert ok(restore(deltad, timestamp=str(second_ms)), 201)["restored_version"] == 2
    refused(restore(deltad, timestamp="2001-01-01"), 404, "VERSION_NOT_FOUND")


def test_files_that_are_gone_are_named(deltad):
    folder_with(deltad, "here", properties={"delta.enableDeletionVectors": "true"})
    place = {"storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^", "offset": 1}
    vector = {"deletionVector": place | {"sizeInBytes": 34, "cardinality": 1}}
    version_of(commit(deltad, add("here", **vector, **STATS), add("go%20ne")))
    version_of(commit(deltad, remove("here", **vector), remove("go%20ne"), read_version=1))

    names = "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin, go ne"
    refused(restore(deltad, version=1), 409, "FILES_MISSING", names)
    assert snapshot(deltad)["version"] == 2


def test_a_deletion_vector_is_taken_away_again(deltad):
    folder = folder_with(deltad, "a", properties={"delta.enableDeletionVectors": "true"})
    place = {
        "storageType": "i",
        "pathOrInlineDv": "wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L",
    }
    vector = place | {"sizeInBytes": 40, "cardinality": 5}
    version_of(commit(deltad, add("a", **STATS)))
    version_of(
        commit(deltad, remove("a"), add("a", deletionVector=vector, **STATS), read_version=1)
    )

    version_of(restore(deltad, version=1))
    assert "deletionVector" not in files(deltad)["a"]
    removal = lines(Path(commit_key(folder, 3)).read_bytes())[1]["remove"]
    assert removal["deletionVector"] == vector


def test_what_only_grows_is_kept(deltad):
    folder_with(deltad, "a", "b", properties={"delta.columnMapping.mode": "name"})
    version_of(commit(deltad, add("a", **STATS)))
    version_of(commit(deltad, remove("a"), read_version=1))
    features = {"delta.enableRowTracking": True, "delta.enableInCommitTimestamps": True}
    alter(deltad, set_properties=features, add_columns=[{"name": "n", "type": "long"}])
    version_of(commit(deltad, add("b", **STATS), {"txn": {"appId": "app", "version": 7}}))

    version_of(restore(deltad, version=1))
    now = snapshot(deltad)
    assert (
        now["metadata"]["schemaString"] == snapshot(deltad, version=1)["metadata"]["schemaString"]
    )
    assert now["metadata"]["configuration"]["delta.columnMapping.maxColumnId"] == "3"
    assert now["timestamp_source"] == "commit"
    assert now["transactions"] == {"app": 7}
    assert files(deltad)["a"]["baseRowId"] == 5
    assert now["domain_metadata"] == {"delta.rowTracking": '{"rowIdHighWaterMark":9}'}


def test_a_retry_does_not_undo_later_commits(deltad):
    folder_with(deltad, "a", "b")
    version_of(commit(deltad, add("a")))
    assert version_of(restore(deltad, key="k", version=0)) == 2
    version_of(commit(deltad, add("b")))
    assert version_of(restore(deltad, key="k", version=0)) == 2
    assert paths(deltad) == ["b"]
    refused(restore(deltad, key="k", version=1), 422, "IDEMPOTENCY_KEY_REUSED")


def test_beside_writers_the_new_version_has_exactly_the_old_files(deltad):
    folder_with(deltad, "a")
    version_of(commit(deltad, add("a")))
    stop = threading.Event()

    def write(writer):
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            version_of(commit(deltad, add(f"{writer}-{number}")))

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, writer) for writer in range(3)]
        try:
            versions = [version_of(restore(deltad, version=1)) for _ in range(3)]
        finally:
            stop.set()
        for writer in writers:
            writer.result()
    assert [paths(deltad, version=version) for version in versions] == [["a"]] * 3


def test_refusals(make_deltad):
    deltad = make_deltad(principals=[Principal("root"), Principal("reader", "read:*")])
    folder_with(deltad, "a", properties={"delta.appendOnly": "true"})
    version_of(commit(deltad, add("a")))

    refused(restore(deltad, version=0, principal="reader"), 403, "PERMISSION_DENIED")
    refused(restore(deltad, version=0), 400, "INVALID_COMMIT", "append-only")
    refused(restore(deltad, version=2), 404, "VERSION_NOT_FOUND", "newest is 1")
    for request in [{}, {"version": -1}, {"version": "1"}, {"version": 1, "timestamp": 1}]:
        refused(restore(deltad, **request), 400, "INVALID_ARGUMENT", "'version'")
    refused(restore(deltad, timestamp="soon"), 400, "INVALID_ARGUMENT", "soon")
