"""Which files of a log make up a version, when some are missing, stale or broken."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, write_deltalake

from tables import (
    add,
    commit,
    commit_key,
    create,
    creation,
    ndjson,
    ok,
    paths,
    put,
    refused,
    version_of,
    write_log,
)


class Table:
    """Versions 0 to 8 by delta-rs, one file each, with checkpoints at 3 and 6."""

    def __init__(self, deltad):
        self.deltad = deltad
        self.folder = deltad.data_dir / "warehouse/t"
        self.log = self.folder / "_delta_log"
        self.files = []
        for version in range(9):
            write_deltalake(self.folder, pyarrow.table({"id": [version]}), mode="append")
            delta = DeltaTable(self.folder)
            self.files.append(sorted(uri.rsplit("/", 1)[1] for uri in delta.file_uris()))
            if version in (3, 6):
                delta.create_checkpoint()
        ok(deltad.post("/v1/tables", {"name": "t", "location": str(self.folder)}), 201)

    def checkpoint(self, version):
        return self.log / f"{version:020}.checkpoint.parquet"

    def delete_commits(self, *versions):
        for version in versions:
            os.unlink(commit_key(self.folder, version))

    def split_checkpoint(self, version, parts):
        rows = pyarrow.parquet.read_table(self.checkpoint(version))
        names = [f"{version:020}.checkpoint.{n + 1:010}.{parts:010}.parquet" for n in range(parts)]
        for number, name in enumerate(names):
            pyarrow.parquet.write_table(
                rows.take(list(range(number, len(rows), parts))), self.log / name
            )
        return [self.log / name for name in names]

    def assert_readable(self, *versions):
        assert paths(self.deltad) == self.files[-1]
        for version in versions:
            assert paths(self.deltad, version=version) == self.files[version]


@pytest.fixture
def table(deltad):
    return Table(deltad)


@pytest.mark.parametrize(
    "pointer",
    [
        None,
        "",
        '{"version": 6, "si',
        "\0\0\0",
        '{"version": 3, "size": 6}',
        '{"version": 7, "size": 10}',
        '{"version": 99, "size": 10}',
        '{"version": 9223372036854775807}',
        '{"version": -5}',
        '{"version": 6, "size": 9, "parts": 1}',
        '{"version": 6, "size": 9, "parts": 4}',
    ],
)
def test_last_checkpoint_is_only_a_hint(table, pointer):
    table.delete_commits(0, 1, 2)
    (table.log / "_last_checkpoint").unlink()
    if pointer is not None:
        (table.log / "_last_checkpoint").write_text(pointer)
    table.assert_readable(3, 5, 6, 7)


def test_a_version_before_the_oldest_checkpoint_gives_the_range(table):
    table.delete_commits(0, 1)
    for version in (0, 2, 9):
        response = table.deltad.get("/v1/tables/t/snapshot", params={"version": version})
        refused(response, 404, "VERSION_NOT_FOUND", "versions 3 to 8")


def test_a_log_of_one_checkpoint_can_be_read_and_committed_to(table):
    table.delete_commits(*range(9))
    assert paths(table.deltad) == table.files[6]
    assert ok(table.deltad.get("/v1/tables/t/history"))["history"] == []
    assert version_of(commit(table.deltad, add("new"))) == 7
    assert paths(table.deltad) == sorted([*table.files[6], "new"])


def test_a_multi_part_checkpoint_counts_only_when_whole(table):
    table.delete_commits(0, 1, 2)
    table.split_checkpoint(6, 2)[1].unlink()
    parts = table.split_checkpoint(6, 3)
    table.checkpoint(6).unlink()
    parts[2].rename(table.log / "aside")
    table.assert_readable(6)

    (table.log / "aside").rename(parts[2])
    table.checkpoint(3).unlink()
    table.deltad.stop()
    table.deltad.start()
    table.assert_readable(6, 7)


@pytest.mark.parametrize("kept_bytes", [0, 500])
def test_a_checkpoint_cut_short_is_passed_over(table, kept_bytes):
    table.delete_commits(0, 1, 2)
    os.truncate(table.checkpoint(6), kept_bytes)
    table.assert_readable(6)


def test_a_damaged_checkpoint_that_nothing_can_replace_is_named(table):
    table.delete_commits(*range(6))
    os.truncate(table.checkpoint(6), 500)
    response = table.deltad.get("/v1/tables/t/snapshot")
    assert response.status_code == 422
    assert table.checkpoint(6).name in response.json()["error"]["message"]
    assert version_of(put(table.deltad, table.folder, 9, add("engines-go-on"))) == 9


def test_a_gap_after_the_checkpoint_is_named(table):
    table.delete_commits(7)
    refused(table.deltad.get("/v1/tables/t/snapshot"), 422, "CORRUPT_LOG", "0007.json")
    assert paths(table.deltad, version=6) == table.files[6]


def test_a_compaction_stands_in_for_its_commits(table):
    for version in (3, 6):
        table.checkpoint(version).unlink()
    (table.log / "_last_checkpoint").unlink()
    DeltaTable(table.folder).compact_logs(2, 5)
    assert list(table.log.glob("*.compacted.json"))
    table.assert_readable(4)
    table.delete_commits(3)
    table.deltad.stop()
    table.deltad.start()
    table.assert_readable(2, 5, 7)


def test_a_broken_compaction_is_passed_over(table):
    (table.log / f"{7:020}.{8:020}.compacted.json").write_text('{"add": {"pa')
    (table.log / f"{7:020}.{99:020}.compacted.json").write_bytes(ndjson(add("never")))
    table.assert_readable(7)


def test_a_commit_larger_than_one_read_is_replayed_and_retried(make_deltad, bucket):
    deltad = make_deltad([bucket])
    location = create(deltad, location=f"{bucket.url}/t")
    adds = [
        add(f"f{number:06}", stats=json.dumps({"numRecords": 2, "pad": "x" * 200}))
        for number in range(30_000)
    ]
    actions = [*adds, {"commitInfo": {"operation": "LAST"}}]
    assert version_of(put(deltad, location, 1, *actions)) == 1
    deltad.stop()
    deltad.start()
    assert ok(deltad.get("/v1/tables/t/snapshot"))["num_records"] == 60_000
    assert ok(deltad.get("/v1/tables/t/history"))["history"][0]["operation"] == "LAST"
    assert version_of(put(deltad, location, 1, *actions)) == 1
    actions[-1] = {"commitInfo": {"operation": "ELSE"}}
    refused(put(deltad, location, 1, *actions), 409, "VERSION_EXISTS")
    assert version_of(commit(deltad, add("next"))) == 2


def test_a_table_is_loaded_once_for_all_and_moved_forward(make_deltad, make_proxy, minio):
    bucket = minio.new_bucket()
    for version, actions in enumerate([creation(), [add("a")], [add("b")]]):
        bucket.put(commit_key("t", version), ndjson(*actions))
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)])
    ok(deltad.post("/v1/tables", {"name": "t", "location": f"{bucket.url}/t"}), 201)
    create(deltad, "other")

    hold = proxy.hold("GET", r"/t/_delta_log/0+1\.json")
    with ThreadPoolExecutor(60) as pool:
        readers = [pool.submit(paths, deltad) for _ in range(60)]
        hold.wait()
        assert version_of(commit(deltad, add("x"), table="other")) == 1
        assert paths(deltad, "other") == ["x"]
        hold.release()
    assert [reader.result() for reader in readers] == [["a", "b"]] * 60

    assert version_of(commit(deltad, add("c"))) == 3
    bucket.put(commit_key("t", 4), ndjson(add("around")))
    assert paths(deltad) == ["a", "around", "b", "c"]
    reads = [int(request.path[-25:-5]) for request in proxy.seen("GET", r"/t/_delta_log/\d+\.json")]
    assert sorted(reads) == [0, 1, 2, 3, 4]

    proxy.requests.clear()
    assert paths(deltad, version=2) == ["a", "b"]
    assert len(proxy.seen("GET", r"\.json")) == len(proxy.seen("GET", r"owner|0002\.json"))


def test_a_table_made_anew_with_the_same_last_commit_is_noticed(deltad):
    folder = deltad.data_dir / "warehouse/t"
    write_log(folder, creation("old"), [add("a")], [add("b")])
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)
    for table_id in ("old", "new"):
        for query in ({}, {"version": 1}):
            assert (
                ok(deltad.get("/v1/tables/t/snapshot", params=query))["metadata"]["id"] == table_id
            )
        folder.rename(folder.with_name(table_id))
        write_log(folder, creation("new"), [add("a")], [add("b")])


def test_a_snapshot_has_row_counts_transactions_and_domains(deltad):
    features = {"delta.feature.domainMetadata": "supported", "delta.enableDeletionVectors": "true"}
    create(deltad, properties=features)
    vector = {"storageType": "i", "pathOrInlineDv": "x" * 50, "sizeInBytes": 40, "cardinality": 6}
    domain = {"domainMetadata": {"domain": "org.x", "configuration": "{}", "removed": False}}
    ten = '{"numRecords":10}'
    ok(commit(deltad, add("a", stats=ten), {"txn": {"appId": "app", "version": 7}}), 201)
    ok(commit(deltad, add("b", stats=ten, deletionVector=vector), domain, read_version=1), 201)
    snapshot = ok(deltad.get("/v1/tables/t/snapshot"))
    assert snapshot["num_records"] == 14
    assert snapshot["transactions"] == {"app": 7}
    assert snapshot["domain_metadata"] == {"org.x": "{}"}
    commit(deltad, add("uncounted"))
    assert ok(deltad.get("/v1/tables/t/snapshot"))["num_records"] is None


@pytest.mark.parametrize("cached_first", [False, True])
def test_a_table_replaced_during_a_load_is_not_mixed_in(
    make_deltad, make_proxy, minio, cached_first
):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)])

    def write(name, versions):
        for version in versions:
            actions = [add(f"{name}-{version}")] if version else creation(name)
            bucket.put(commit_key("t", version), ndjson(*actions))

    write("old", [0, 1])
    ok(deltad.post("/v1/tables", {"name": "t", "location": f"{bucket.url}/t"}), 201)
    if cached_first:
        assert paths(deltad) == ["old-1"]
    write("old", [2])
    hold = proxy.hold("GET", r"0002\.json")
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(deltad.get, "/v1/tables/t/files")
        hold.wait()
        write("new", [0, 1, 2])
        hold.release()
    assert first.result().status_code == 503 or b"old" not in first.result().content
    assert paths(deltad) == ["new-1", "new-2"]


def test_a_lone_checkpoint_that_is_replaced_is_noticed(table):
    table.delete_commits(*range(9))
    assert paths(table.deltad) == table.files[6]
    table.checkpoint(6).write_bytes(table.checkpoint(3).read_bytes())
    assert paths(table.deltad) == table.files[3]


def test_a_json_checkpoint_cut_short_is_passed_over(table):
    name = f"{7:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json"
    (table.log / name).write_bytes(ndjson(*creation())[:-20])
    table.assert_readable(7)
