"""Commits and reads over REST. tests/unit/proto holds the writer rules one by one."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import polars
import pyarrow
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, write_deltalake

from tables import (
    SCHEMA,
    add,
    added,
    await_status,
    commit,
    commit_key,
    create,
    creation,
    lines,
    ndjson,
    ok,
    paths,
    put,
    read_log,
    refused,
    remove,
    version_of,
    write_log,
)


def folder_of(location):
    return Path(location.removeprefix("file://"))


def write_rows(location, name, **columns):
    file = folder_of(location) / name
    pyarrow.parquet.write_table(pyarrow.table(columns), file)
    return add(name, file.stat().st_size)


def ids(location):
    return sorted(polars.read_delta(location)["id"])


def history(deltad, **query):
    return ok(deltad.get("/v1/tables/t/history", params=query))


def test_engines_read_what_rest_commits_and_rest_reads_what_they_commit(deltad):
    location = create(deltad)
    first = write_rows(location, "a.parquet", id=[1, 2])
    assert version_of(commit(deltad, first)) == 1
    rows = pyarrow.table({"id": [3], "day": pyarrow.array([None], pyarrow.date32())})
    write_deltalake(location, rows, mode="append")
    assert ids(location) == [1, 2, 3]
    assert version_of(commit(deltad, remove("a.parquet"), read_version=2, operation="DELETE")) == 3
    assert ids(location) == [3]

    for version in range(4):
        files = pyarrow.table(DeltaTable(location, version=version).get_add_actions())
        snapshot = ok(deltad.get("/v1/tables/t/snapshot", params={"version": version}))
        assert paths(deltad, version=version) == sorted(files["path"].to_pylist())
        assert snapshot["version"] == version
        assert snapshot["num_files"] == len(files)
        assert snapshot["size_bytes"] == sum(files["size_bytes"].to_pylist())
    assert json.loads(snapshot["metadata"]["schemaString"]) == SCHEMA
    assert snapshot["protocol"] == {"minReaderVersion": 1, "minWriterVersion": 2}
    operations = [entry["operation"] for entry in history(deltad)["history"]]
    assert operations == ["DELETE", "WRITE", "WRITE", "CREATE TABLE"]
    assert operations == [entry["operation"] for entry in DeltaTable(location).history()]
    refused(deltad.get("/v1/tables/t/snapshot?version=4"), 404, "VERSION_NOT_FOUND", "3")


def test_a_non_null_timestamp_ntz_column_opens_in_each_engine(deltad):
    fields = [{"name": "at", "type": "timestamp_ntz", "nullable": False, "metadata": {}}]
    location = create(deltad, schema={"type": "struct", "fields": fields})
    moment = datetime(2026, 1, 2, 3, 4, 5)
    commit(deltad, write_rows(location, "a.parquet", at=[moment]))

    table = DeltaTable(location)
    assert sorted(table.protocol().writer_features) == ["invariants", "timestampNtz"]
    assert table.to_pyarrow_table(engine="datafusion")["at"].to_pylist() == [moment]
    assert polars.read_delta(location)["at"].to_list() == [moment]


def test_a_long_file_list_streams_whole(deltad):
    create(deltad)
    stats = json.dumps({"numRecords": 1, "minValues": {"id": 10**30}})
    actions = [add(f"f{number:05}%20x", stats=stats) for number in range(20_000)]
    ok(commit(deltad, *actions), 201)
    response = deltad.get("/v1/tables/t/files")
    assert response.headers["Content-Type"] == "application/x-ndjson"
    assert response.headers["Delta-Table-Version"] == "1"
    files = sorted(lines(response.content), key=lambda file: file["path"])
    assert files == [action["add"] for action in actions]


def test_history_is_paged_newest_first(deltad):
    create(deltad)
    for number in range(4):
        commit(deltad, add(f"f{number}"))
    pages, token = [], ""
    while token is not None:
        page = history(deltad, limit=2, page_token=token)
        pages.append([entry["version"] for entry in page["history"]])
        token = page["next_page_token"]
    assert pages == [[4, 3], [2, 1], [0]]
    newest = ok(deltad.get("/v1/tables/t/snapshot"))["timestamp"]
    assert newest == history(deltad)["history"][0]["timestamp"]


def test_appends_during_a_publish_share_the_next_version(make_deltad, make_proxy, bucket):
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)])
    create(deltad, location=f"{bucket.url}/t")
    hold = proxy.hold("PUT", r"0001\.json")
    with ThreadPoolExecutor(12) as pool:
        first = pool.submit(commit, deltad, add("first"))
        hold.wait()
        batch = [pool.submit(commit, deltad, add(f"f{n}"), key=f"k{n}") for n in range(10)]
        alone = pool.submit(commit, deltad, add("alone"), batch=False)
        await_status(deltad, lambda status: status["commits"]["queued"] == 11)
        assert not first.done()
        hold.release()

    assert version_of(first.result()) == 1
    (shared,) = {version_of(future.result()) for future in batch}
    assert {shared, version_of(alone.result())} == {2, 3}
    log = read_log(bucket, "t")
    assert sorted(path for path, at in added(log) if at == shared) == [f"f{n}" for n in range(10)]
    assert sum("commitInfo" in action for action in log[shared]) == 1
    (entry,) = [entry for entry in history(deltad)["history"] if entry["version"] == shared]
    keys = sorted(transaction["idempotency_key"] for transaction in entry["transactions"])
    assert keys == [f"k{n}" for n in range(10)]
    table = DeltaTable(f"{bucket.url}/t", storage_options=bucket.storage_options)
    assert len(table.file_uris()) == 12
    assert len(list(table.history())) == 4


def test_a_retry_gets_the_first_answer_after_a_crash_too(deltad):
    location = create(deltad)
    assert version_of(commit(deltad, add("a"), key="k")) == 1
    assert version_of(put(deltad, location, 2, add("b"))) == 2
    assert version_of(commit(deltad, remove("a"), read_version=2, key="delete")) == 3
    deltad.kill()
    deltad.start()
    assert version_of(commit(deltad, add("a"), key="k")) == 1
    assert version_of(put(deltad, location, 2, add("b"))) == 2
    assert version_of(commit(deltad, remove("a"), read_version=2, key="delete")) == 3
    refused(commit(deltad, add("other"), key="k"), 422, "IDEMPOTENCY_KEY_REUSED", "version 1")
    assert ok(deltad.get("/v1/tables/t"))["version"] == 3


def test_a_retry_without_a_key_is_known_by_the_files_it_adds(deltad):
    create(deltad)
    for _ in range(2):
        assert version_of(commit(deltad, add("a"))) == 1
    for _ in range(2):
        assert version_of(commit(deltad, remove("a"), add("b"), read_version=1)) == 2
    assert version_of(commit(deltad, add("a"))) == 3
    assert paths(deltad) == ["a", "b"]


def test_a_column_name_that_an_engine_chose_does_not_block_other_changes(deltad):
    folder = deltad.data_dir / "warehouse/t"
    write_deltalake(folder, pyarrow.table({"a b": [1]}))
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)
    metadata = ok(deltad.get("/v1/tables/t/snapshot"))["metadata"] | {"description": "new"}
    assert version_of(commit(deltad, {"metaData": metadata}, read_version=0)) == 1
    metadata["schemaString"] = metadata["schemaString"].replace("a b", "c d")
    refused(commit(deltad, {"metaData": metadata}, read_version=1), 400, "INVALID_SCHEMA", "c d")


def test_an_application_transaction_lands_once(deltad):
    create(deltad)
    txn = {"txn": {"appId": "A", "version": 7}}
    assert version_of(commit(deltad, add("a"), txn)) == 1
    deltad.kill()
    deltad.start()
    assert version_of(commit(deltad, add("a"), txn)) == 1
    refused(commit(deltad, add("rewritten"), txn), 409, "TRANSACTION_ALREADY_COMMITTED", "A")
    assert paths(deltad) == ["a"]


def test_conflicts_are_named_and_a_mere_race_is_none(deltad):
    create(deltad, partition_columns=["day"])
    monday, tuesday = {"day": "2026-01-05"}, {"day": "2026-01-06"}
    commit(deltad, add("m", partitionValues=monday), add("n", partitionValues=monday))
    commit(deltad, add("t", partitionValues=tuesday))

    refused(commit(deltad, remove("m"), read_version=1), 409, "CONCURRENT_APPEND", "version 2")
    only_monday = {"read_version": 1, "read": {"partitions": [monday]}}
    assert version_of(commit(deltad, remove("m"), **only_monday)) == 3
    refused(commit(deltad, remove("m"), **only_monday), 409, "CONCURRENT_DELETE_DELETE")
    refused(commit(deltad, remove("n"), **only_monday), 409, "CONCURRENT_DELETE_READ")

    metadata = ok(deltad.get("/v1/tables/t/snapshot"))["metadata"] | {"description": "new"}
    assert version_of(commit(deltad, {"metaData": metadata}, read_version=3)) == 4
    refused(commit(deltad, remove("n"), read_version=3), 409, "METADATA_CHANGED")
    assert paths(deltad) == ["n", "t"]


def test_writer_rules_hold_against_the_newest_version(deltad):
    location = create(deltad)
    commit(deltad, add("a"))
    metadata = ok(deltad.get("/v1/tables/t/snapshot"))["metadata"]
    narrowed = metadata | {"schemaString": json.dumps(SCHEMA).replace("long", "integer")}
    downgrade = {"protocol": {"minReaderVersion": 1, "minWriterVersion": 1}}
    refused(commit(deltad, {"metaData": narrowed}, read_version=1), 400, "INVALID_SCHEMA", "id")
    refused(commit(deltad, downgrade, read_version=1), 400, "INVALID_COMMIT", "downgrade")
    refused(commit(deltad, remove("a")), 400, "INVALID_COMMIT", "read_version")
    refused(commit(deltad, remove("a"), read_version=9), 400, "INVALID_COMMIT", "9")
    refused(commit(deltad, add("b%0A")), 400, "INVALID_COMMIT", "control character")
    refused(commit(deltad, add("../b")), 400, "INVALID_COMMIT", "..")
    refused(commit(deltad, add("b", partitionValues={"x": "1"})), 400, "INVALID_COMMIT", "x")

    append_only = metadata | {"configuration": {"delta.appendOnly": "true"}}
    write_log(folder_of(location), [{"metaData": append_only}], first=2)
    refused(commit(deltad, remove("a"), read_version=2), 400, "INVALID_COMMIT", "append")
    future = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["timeCrystals"]}
    write_log(folder_of(location), [{"protocol": future}], first=3)
    refused(commit(deltad, add("b")), 400, "UNSUPPORTED_FEATURE", "timeCrystals")
    assert paths(deltad) == ["a"]


def test_put_publishes_the_bytes_as_they_are_under_any_spelling(make_deltad, bucket):
    deltad = make_deltad([bucket])
    table = "a b/c+d%20é"
    assert version_of(put(deltad, f"s3a://{bucket.name}/{table}", 0, *creation())) == 0
    assert version_of(put(deltad, f"s3n://{bucket.name}/{table}", 1, add("a"))) == 1
    refused(put(deltad, f"{bucket.url}/{table}", 1, add("b")), 409, "VERSION_EXISTS")
    refused(put(deltad, f"{bucket.url}/{table}", 3, add("b")), 400, "VERSION_GAP", "is 2")
    assert bucket.get(commit_key(table, 1)) == ndjson(add("a"))
    assert len(ok(deltad.get("/v1/tables"))["tables"]) == 1


def test_a_version_is_not_published_over_a_missing_one(deltad):
    location = create(deltad)
    commit(deltad, add("a"))
    commit(deltad, add("b"))
    Path(commit_key(folder_of(location), 2)).unlink()
    refused(put(deltad, location, 3, add("c")), 400, "VERSION_GAP")
    assert not Path(commit_key(folder_of(location), 3)).exists()


def test_a_gap_in_a_log_is_named(deltad):
    folder = deltad.data_dir / "warehouse/t"
    write_log(folder, creation(), [add("a")])
    write_log(folder, [add("c")], first=3)
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)
    refused(deltad.get("/v1/tables/t/snapshot"), 422, "CORRUPT_LOG", "0002.json")
    refused(commit(deltad, add("d")), 422, "CORRUPT_LOG")
    assert paths(deltad, version=1) == ["a"]


@pytest.mark.parametrize("first_call", ["read", "commit"])
def test_a_table_made_anew_at_the_same_version_is_noticed(deltad, first_call):
    folder = folder_of(create(deltad))
    commit(deltad, add("old"))
    assert paths(deltad) == ["old"]
    shutil.rmtree(folder)
    write_log(folder, creation("new-id", partitionColumns=["day"]), [])
    write_log(folder, [add("new", partitionValues={"day": None})], first=1)
    if first_call == "commit":
        assert version_of(commit(deltad, add("x", partitionValues={"day": None}))) == 2
    assert paths(deltad, version=1) == ["new"]
    assert ok(deltad.get("/v1/tables/t/snapshot"))["metadata"]["id"] == "new-id"

    shutil.rmtree(folder)
    refused(deltad.get("/v1/tables/t/snapshot"), 404, "TABLE_NOT_FOUND", str(folder))


def test_tables_work_with_a_cache_that_holds_only_one(make_deltad):
    deltad = make_deltad(server={"cache_size": "1MiB"})
    tables = [f"t{number}" for number in range(4)]
    stats = json.dumps({"minValues": {"text": "x" * 2**20}})

    def fill(table):
        create(deltad, table)
        for number in range(4):
            assert version_of(commit(deltad, add(f"f{number}", stats=stats), table=table))
            assert len(paths(deltad, table)) == number + 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, tables))


@pytest.mark.parametrize(
    ("target", "body", "status", "naming"),
    [
        ("POST /v1/tables/t/commits", b"", 400, "JSON"),
        ("POST /v1/tables/t/commits", b'{"actions": [', 400, "line 1"),
        ("POST /v1/tables/t/commits", b"[]", 400, "object"),
        ("POST /v1/tables/t/commits", b'{"actions": []}', 400, "actions"),
        ("POST /v1/tables/t/commits", b'{"actions": [], "actions": []}', 400, "duplicate"),
        ("POST /v1/tables/t/commits", b'{"actions": [{"add": {}}]}', 400, "path"),
        ("POST /v1/tables/t/commits", b'{"actions": "\xff"}', 400, "JSON"),
        ("POST /v1/tables/t/commits", b'{"actions":' + b"[" * 100_000, 400, "nested"),
        ("POST /v1/tables/t/commits", b" " * (64 * 2**20 + 1), 413, ""),
        ("POST /v1/tables/none/commits", b"{}", 404, "main.default.none"),
        ("POST /v1/tables", b" " * (8 * 2**20 + 1), 413, ""),
        ("GET /v1/tables/none/files", b"", 404, "main.default.none"),
        ("GET /v1/tables/t%2Fx/files", b"", 400, "t/x"),
        ("GET /v1/tables/t%00x", b"", 400, "NUL"),
        ("GET /v1/tables/t/snapshot?version=-1", b"", 400, "version"),
        ("GET /v1/tables/t/snapshot?version=99999999999999999999", b"", 400, "version"),
        ("GET /v1/tables/t/snapshot?version=0&version=1", b"", 400, "twice"),
        ("GET /v1/tables/t/snapshot?verison=0", b"", 400, "verison"),
        ("GET /v1/tables/t/history?limit=0", b"", 400, "limit"),
        ("GET /v2/tables", b"", 404, "/v2/tables"),
        ("PATCH /v1/tables/t", b"", 405, "GET, DELETE"),
        ("PUT /v1/log", b"{}", 400, "path"),
        ("PUT /v1/log?path=TABLE/_delta_log/1.json", b"{}", 400, "20 digits"),
        ("PUT /v1/log?path=TABLE/data.parquet", b"{}", 400, "_delta_log"),
        (f"PUT /v1/log?path={commit_key('TABLE', 10**20 - 1)}", b"{}", 400, "_delta_log"),
        (f"PUT /v1/log?path={commit_key('TABLE', 1)}", b"", 400, "no action"),
        (f"PUT /v1/log?path={commit_key('TABLE', 1)}", b"PAR1", 400, "line 1"),
        (f"PUT /v1/log?path={commit_key('TABLE/../u', 0)}", ndjson(*creation()), 400, "'..'"),
        (f"PUT /v1/log?path={commit_key('TABLE-2', 0)}", ndjson(add("a")), 400, "protocol"),
        (f"PUT /v1/log?path={commit_key('s3://b/t', 0)}", ndjson(*creation()), 400, "outside"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_request_is_refused_by_its_cause(deltad, target, body, status, naming):
    method, path = target.replace("TABLE", create(deltad)).split()
    response = deltad.request(method, path, data=body)
    assert response.status_code == status, response.text
    assert naming in response.json()["error"]["message"]
    assert version_of(commit(deltad, add("a"))) == 1
