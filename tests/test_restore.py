"""POST /v1/tables/{name}/restore."""
# ruff: noqa: F811 (fixtures are imported)

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import deltalake
import pyarrow as pa
import pytest

from harness import Principal
from jobs import result_of
from tables import add, commit, commit_key, create, lines, ok, paths, refused, remove, version_of
from test_checkpoint_writing import local, proxied, site, table_with  # noqa: F401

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
    rows = table.to_pyarrow_table(engine="datafusion")
    assert rows.to_pydict() == {"id": [1, 2], "day": [None, None]}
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


def test_a_copied_log_goes_by_its_in_commit_timestamps(site):
    stamped = table_with("inCommitTimestamp", properties={"delta.enableInCommitTimestamps": "true"})
    first, second = ({"commitInfo": {"inCommitTimestamp": ms}} for ms in (1100, 1900))
    deltad = site.write([first, *stamped], [second, add("a")]).register()
    assert ok(restore(deltad, timestamp="1970-01-01T00:00:01.500Z"), 201)["restored_version"] == 0
    assert paths(deltad) == []
    refused(restore(deltad, timestamp=1900), 409, "FILES_MISSING", "gone: a")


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


@pytest.mark.parametrize("dropped", [False, True], ids=["suspended", "dropped"])
def test_row_tracking_that_was_given_up_stays_off(local, dropped):
    features, suspended = ("domainMetadata", "rowTracking"), {"delta.rowTrackingSuspended": "true"}
    tracked = table_with(*features, properties={"delta.enableRowTracking": "true"})
    later = table_with("domainMetadata") if dropped else table_with(*features, properties=suspended)
    file = add("a", baseRowId=0, defaultRowCommitVersion=0, **STATS)
    deltad = local.write([*tracked, file], [*later, remove("a")]).register()
    (local.log.parent / "a").write_bytes(b"x")

    before = snapshot(deltad)
    version_of(restore(deltad, version=0))
    assert all(snapshot(deltad)[part] == before[part] for part in ("protocol", "metadata"))
    assert files(deltad) == {"a": add("a", **STATS)["add"]}


def test_clustering_that_was_dropped_comes_back(local):
    domain = {"domain": "delta.clustering", "configuration": '{"clusteringColumns":[["id"]]}'}
    there, gone = ({"domainMetadata": domain | {"removed": removed}} for removed in (False, True))
    clustered = table_with("domainMetadata", "clustering")
    deltad = local.write([*clustered, there], [*table_with("domainMetadata"), gone]).register()

    version_of(restore(deltad, version=0))
    assert "clustering" in snapshot(deltad)["protocol"]["writerFeatures"]
    assert snapshot(deltad)["domain_metadata"] == {"delta.clustering": domain["configuration"]}


def overtaken(proxied, rival, key=None):
    """Restores a file that was removed, and runs `rival` while it is being looked for."""
    site, proxy = proxied
    site.bucket.put("t/a", b"x")
    version_of(commit(site.deltad, remove("a"), read_version=1))
    hold = proxy.hold("GET", "/t/a$", reply=True)
    with ThreadPoolExecutor() as pool:
        response = pool.submit(restore, site.deltad, key=key, version=1)
        hold.wait()
        try:
            rival(site.deltad)
        finally:
            hold.release()
    return response.result()


def test_a_lost_race_does_not_repeat_the_search_for_files(proxied):
    site, proxy = proxied
    assert version_of(overtaken(proxied, lambda deltad: commit(deltad, add("b")), "k")) == 4
    assert paths(site.deltad) == ["a"]
    assert len(proxy.seen("GET", "/t/a$")) == 1


def test_a_retry_that_overtakes_its_original_restores_once(proxied):
    def retry_and_go_on(deltad):
        assert version_of(restore(deltad, key="k", version=1)) == 3
        version_of(commit(deltad, add("b")))

    assert version_of(overtaken(proxied, retry_and_go_on, "k")) == 3
    assert paths(proxied[0].deltad) == ["a", "b"]


def test_a_file_that_vacuum_takes_meanwhile_is_not_restored(proxied):
    def vacuum(deltad):
        assert result_of(deltad, "vacuum", retention_hours=0, force=True)["files"] == 1

    refused(overtaken(proxied, vacuum), 409, "FILE_CONDEMNED", "'a'")
    assert paths(proxied[0].deltad) == []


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
