"""POST /v1/tables/{name}/append: the request, the commit and partitions. delta-rs is the reader."""

import datetime
import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import Principal, wait_until
from random_tables import append, parquet, plain, query, rows_of
from tables import commit, commit_key, create, creation, lines, ok, refused, write_log

MAPPED = {"delta.columnMapping.mode": "name"}


def field(name, type, nullable=True, **metadata):
    return {"name": name, "type": type, "nullable": nullable, "metadata": metadata}


def struct(*fields):
    return {"type": "struct", "fields": list(fields)}


ID = field("id", "long")


def files_of(deltad, table="t"):
    return lines(deltad.get(f"/v1/tables/{table}/files").content)


def snapshot_of(deltad, table="t"):
    return ok(deltad.get(f"/v1/tables/{table}/snapshot"))


def data_files(location):
    return sorted(Path(location.removeprefix("file://")).rglob("*.parquet"))


def scratch_of(deltad):
    return list((deltad.data_dir / "jobs/scratch").iterdir())


@pytest.fixture(params=["file", "garage", "minio"])
def anywhere(request, make_deltad):
    if request.param == "file":
        return make_deltad()
    return make_deltad([request.getfixturevalue(request.param).new_bucket()])


def test_create_append_and_merge(anywhere):
    first = {"id": [1, 2], "name": ["b", None]}
    refused(append(anywhere, first), 404, "TABLE_NOT_FOUND")
    assert ok(append(anywhere, first, create=True), 201) == {"version": 1, "files": 1, "rows": 2}
    assert json.loads(files_of(anywhere)[0]["stats"]) == {
        "numRecords": 2,
        "minValues": {"id": 1, "name": "b"},
        "maxValues": {"id": 2, "name": "b"},
        "nullCount": {"id": 0, "name": 1},
    }
    ok(append(anywhere, {"NAME": ["c"], "Id": [3]}, create=True), 201)
    wider = {"id": [4], "at": [datetime.datetime(2026, 1, 2)]}
    refused(append(anywhere, wider), 400, "SCHEMA_MISMATCH", "'at' (timestamp_ntz) is not in")
    assert ok(append(anywhere, wider, merge_schema=True), 201)["version"] == 3
    assert snapshot_of(anywhere)["protocol"]["readerFeatures"] == ["timestampNtz"]
    assert rows_of(anywhere) == [
        {"id": 1, "name": "b"},
        {"id": 2},
        {"id": 3, "name": "c"},
        {"id": 4, "at": wider["at"][0]},
    ]


def test_a_file_of_many_parts_in_chunks(anywhere):
    rng = random.Random(1)
    table = pa.table({"id": range(3000), "noise": [rng.randbytes(4000) for _ in range(3000)]})
    body = parquet(table)
    chunks = (body[at : at + 100_000] for at in range(0, len(body), 100_000))
    ok(append(anywhere, chunks, create=True), 201)
    assert rows_of(anywhere) == plain(table)


def test_it_is_a_blind_append_with_row_ids_and_the_tables_codec(deltad):
    properties = {"delta.enableRowTracking": "true", "delta.parquet.compression.codec": "SNAPPY"}
    location = create(deltad, schema=struct(ID), properties=properties)
    for ids in ([1, 2, 3], [4]):
        ok(append(deltad, {"id": ids}), 201)
    assert sorted(file["baseRowId"] for file in files_of(deltad)) == [0, 3]
    log = Path(commit_key(location.removeprefix("file://"), 1)).read_bytes()
    info = lines(log)[0]["commitInfo"]
    assert (info["isBlindAppend"], info["operationParameters"]) == (True, {"mode": "Append"})
    assert pq.read_metadata(data_files(location)[0]).row_group(0).column(0).compression == "SNAPPY"
    assert len(rows_of(deltad)) == 4


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping(deltad, mode):
    schema = struct(ID, field("a b", struct(field("x", "long"))), field("p", "string"))
    properties = {"delta.columnMapping.mode": mode}
    location = create(deltad, schema=schema, properties=properties, partition_columns=["p"])
    rows = [{"id": 1, "a b": {"x": 1, "y": [{"z": 2}]}, "p": "q", "new, too": 0.5}]
    ok(append(deltad, pa.Table.from_pylist(rows), merge_schema=True), 201)
    assert rows_of(deltad) == rows

    metadata = snapshot_of(deltad)["metadata"]
    assert metadata["configuration"]["delta.columnMapping.maxColumnId"] == "7"
    stored = [f["metadata"] for f in json.loads(metadata["schemaString"])["fields"]]
    assert [
        (column.name, int(column.metadata[b"PARQUET:field_id"]))
        for column in pq.read_schema(data_files(location)[0])
    ] == [
        (column["delta.columnMapping.physicalName"], column["delta.columnMapping.id"])
        for column in (stored[0], stored[1], stored[3])
    ]


def test_a_retry_gets_the_first_answer(deltad):
    location = create(deltad, schema=struct(ID, field("x", "long")), properties=MAPPED)
    body = parquet({"id": [1], "x": [2]})
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: ok(append(deltad, body, key="k"), 201), range(4)))
    assert answers == [{"version": 1, "files": 1, "rows": 1}] * 4

    metadata = snapshot_of(deltad)["metadata"]
    without_x = struct(json.loads(metadata["schemaString"])["fields"][0])
    change = {"metaData": metadata | {"schemaString": json.dumps(without_x)}}
    ok(commit(deltad, change, read_version=1), 201)
    before = data_files(location)
    assert ok(append(deltad, body, key="k"), 201) == answers[0]
    refused(append(deltad, {"id": [9]}, key="k"), 422, "IDEMPOTENCY_KEY_REUSED")
    assert (data_files(location), rows_of(deltad)) == (before, [{"id": 1}])


def test_concurrent_creates_and_merges_all_succeed(anywhere):
    def send(id):
        rows = {"id": [id], f"c{id % 6}": [id]}
        return ok(append(anywhere, rows, create=True, merge_schema=True), 201)

    with ThreadPoolExecutor(8) as pool:
        versions = [answer["version"] for answer in pool.map(send, range(12))]
    assert sorted(versions) == list(range(1, 13))
    assert rows_of(anywhere) == [{"id": id, f"c{id % 6}": id} for id in range(12)]


def test_an_empty_file_is_checked_and_adds_no_file(deltad):
    empty = pa.table({"id": pa.array([], pa.int64())})
    assert ok(append(deltad, empty, create=True), 201) == {"version": 0, "files": 0, "rows": 0}
    refused(append(deltad, {"id": pa.array([], pa.string())}), 400, "SCHEMA_MISMATCH")
    wider = empty.append_column("x", pa.array([], pa.string()))
    assert ok(append(deltad, wider, merge_schema=True), 201)["version"] == 1
    assert query(deltad).column_names == ["id", "x"]


@pytest.mark.parametrize(
    ("metadata", "properties", "naming"),
    [
        ({}, {"delta.constraints.positive": "x > 0"}, "constraint 'positive'"),
        ({"delta.invariants": "{}"}, {}, "'x' uses the feature 'invariants'"),
        ({"delta.generationExpression": "id"}, {}, "'x' uses the feature 'generatedColumns'"),
        ({"delta.identity.start": 1}, {}, "'x' uses the feature 'identityColumns'"),
        ({"CURRENT_DEFAULT": "1"}, {}, "lacks column 'x', and deltad cannot compute its default"),
    ],
)
def test_rules_that_need_an_engine_are_refused_by_name(deltad, metadata, properties, naming):
    create(deltad, schema=struct(ID, field("x", "long", **metadata)), properties=properties)
    refused(append(deltad, {"id": [1]}), 400, "UNSUPPORTED_FEATURE", naming)
    if "CURRENT_DEFAULT" in metadata:
        ok(append(deltad, {"id": [1], "x": [2]}), 201)


def test_an_unknown_feature_is_refused_by_name(deltad):
    folder = deltad.data_dir / "warehouse/odd"
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["novelty"]}
    write_log(folder, [{"protocol": protocol}, creation()[1]])
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)
    refused(append(deltad, {"id": [1]}), 400, "UNSUPPORTED_FEATURE", "novelty")


def test_access_and_bad_requests(make_deltad):
    who = [Principal("boss"), Principal("etl", "write:main.etl.*"), Principal("eye", "read:*")]
    deltad = make_deltad(principals=who)
    rows = {"id": [1]}
    location = create(deltad)
    for name in ("etl", "eye"):
        refused(append(deltad, rows, principal=name), 403, "PERMISSION_DENIED")
        refused(append(deltad, rows, "u", principal=name, create=True), 403, "PERMISSION_DENIED")
    ok(append(deltad, rows, "main.etl.u", principal="etl", create=True), 201)
    refused(append(deltad, rows, create="yes"), 400, "INVALID_ARGUMENT", "'create'")
    refused(append(deltad, rows, "a.b.c.d"), 400, "INVALID_ARGUMENT")
    refused(append(deltad, b""), 422, "UNREADABLE_PARQUET", "the uploaded file")
    ok(deltad.post("/v1/tables/t/freeze"))
    refused(append(deltad, rows), 503, "TABLE_FROZEN")
    assert data_files(location) == []


def test_uploads_that_are_too_large_or_cut_short_leave_nothing(deltad):
    def start(length):
        client = socket.create_connection(("127.0.0.1", deltad.port))
        head = "POST /v1/tables/t/append?create=true HTTP/1.1\r\nHost: localhost\r\n"
        client.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode())
        return client

    with start(2**33 + 1) as client:
        assert b" 413 " in client.recv(1000)
    with start(10**7) as client:
        client.sendall(bytes(10**6))
        wait_until(lambda: scratch_of(deltad), "the spool")
    refused(append(deltad, {"a b": [1]}, create=True), 400, "INVALID_SCHEMA", "'a b'")
    wait_until(lambda: not scratch_of(deltad), "the spool to go")
    assert ok(deltad.get("/v1/tables"))["tables"] == []


def test_partition_values(anywhere):
    texts = ["a b", "x/y=z%3A", "..", "é😀", "q?#[]{}^\"'*:\\<>|`~+&", "tab\t\n"]
    texts += ["l" * 2000, "é" * 300]
    moment = datetime.datetime(1969, 12, 31, 23, 59, 59, 123456)
    columns = {
        "string": pa.array([*texts, "__HIVE_DEFAULT_PARTITION__", "", None]),
        "long": pa.array([-(2**63), None]),
        "byte": pa.array([-1], pa.int8()),
        "boolean": pa.array([True, False]),
        "float": pa.array([0.1, float("inf")], pa.float32()),
        "double": pa.array([1e-300, -2.5, float("nan")]),
        "decimal(5,2)": pa.array([Decimal("1.50"), Decimal("0.00")], pa.decimal128(5, 2)),
        "decimal(38,0)": pa.array([Decimal(1 - 10**38)], pa.decimal128(38, 0)),
        "date": pa.array([datetime.date(1, 1, 1), datetime.date(9999, 12, 31)]),
        "timestamp": pa.array([moment, moment.replace(microsecond=0)], pa.timestamp("us", "UTC")),
        "timestamp_ntz": pa.array([moment], pa.timestamp("us")),
        "binary": pa.array([b"bytes"]),
    }
    for number, (type, values) in enumerate(columns.items()):
        name = f"t{number}"
        create(anywhere, name, schema=struct(field("p", type), ID), partition_columns=["p"])
        table = pa.table({"id": range(len(values)), "p": values})
        ok(append(anywhere, table, name), 201)
        wanted = [{key: value for key, value in row.items() if value != ""} for row in plain(table)]
        assert rows_of(anywhere, name) == wanted, type

    def folders(name):
        files = files_of(anywhere, name)
        return {f["partitionValues"]["p"]: unquote(f["path"]).split("/")[0] for f in files}

    assert folders("t0")["x/y=z%3A"] == "p=x%2Fy%3Dz%253A"
    assert folders("t0")[None] == "p=__HIVE_DEFAULT_PARTITION__"
    assert folders("t6") == {"1.50": "p=1.50", "0.00": "p=0.00"}
    assert folders("t10") == {"1969-12-31 23:59:59.123456": "p=1969-12-31 23%3A59%3A59.123456"}


def test_partitions_that_are_refused_write_nothing(deltad):
    schema = struct(ID, field("p", "string", False), field("day", "date"))
    location = create(deltad, schema=schema, partition_columns=["p", "day"])
    for columns, naming in [
        ({"p": ["a", ""]}, "'p' is NOT NULL"),
        ({"p": ["a", "b\0"]}, "'p' has a value that the log cannot hold"),
        ({"p": ["a", "b"], "day": pa.array([0, 10**7], pa.date32())}, "'day'"),
    ]:
        refused(append(deltad, {"id": [1, 2]} | columns), 400, "SCHEMA_MISMATCH", naming)
    refused(append(deltad, {"p": [str(i) for i in range(20001)]}), 413, "TOO_LARGE", "partitions")
    assert data_files(location) == []


@pytest.mark.parametrize("partitions", [0, 2000])
def test_more_rows_than_the_worker_has_memory(make_deltad, partitions):
    deltad = make_deltad(sections={"maintenance": {"worker_memory": "128 MB"}})
    count = 200_000
    words = pa.array([f"{word:03}" * 400 for word in range(100)])
    table = pa.table(
        {
            "id": range(count),
            "p": [id * 7 % (partitions or 1) for id in range(count)],
            "text": pa.DictionaryArray.from_arrays([id % 100 for id in range(count)], words),
            "list": [[id] * (id % 3) if id % 5 else None for id in range(count)],
        }
    )
    longs = {"type": "array", "elementType": "long"}
    schema = struct(ID, field("p", "long"), field("text", "string"), field("list", longs))
    create(deltad, schema=schema, partition_columns=["p"] if partitions else [])
    assert ok(append(deltad, table), 201)["files"] == (partitions or 1)
    sql = "SELECT id, p, list, CAST(right(text, 3) AS INT) AS word FROM t ORDER BY id"
    wanted = table.drop_columns("text").to_pydict() | {"word": [id % 100 for id in range(count)]}
    assert query(deltad, sql=sql).to_pydict() == wanted


def test_large_partitions_share_the_workers_memory(make_deltad):
    """Two writers work at once, so each has a twelfth of it, and may pass that by a quarter."""
    deltad = make_deltad(sections={"maintenance": {"worker_memory": "210 MB"}})
    rng = random.Random(2)
    ids = range(6000)
    table = {"id": ids, "p": [id // 3000 for id in ids], "x": [rng.randbytes(10**4) for _ in ids]}
    schema = struct(ID, field("p", "long"), field("x", "binary"))
    location = create(deltad, schema=schema, partition_columns=["p"])
    assert ok(append(deltad, parquet(table, use_dictionary=False)), 201)["files"] == 2
    for file in data_files(location):
        groups = pq.read_metadata(file).to_dict()["row_groups"]
        assert max(group["total_byte_size"] for group in groups) < 23 * 10**6
    assert query(deltad, sql="SELECT x FROM t ORDER BY id")["x"].to_pylist() == table["x"]


@pytest.mark.parametrize(
    ("named", "counts"),
    [
        ("a", {"a": 0}),
        (" ID ,s.Y", {"id": 0, "s": {"y": 0}}),
        ("s", {"s": {"x": 0, "y": 0}}),
        ("`s.x`, é", {"s.x": 0, "É": 0}),
    ],
)
def test_only_the_named_columns_get_statistics(deltad, named, counts):
    inner = struct(field("x", "long"), field("y", "long"))
    schema = struct(ID, *(field(name, "long") for name in ("a", "s.x", "É")), field("s", inner))
    create(deltad, schema=schema, properties={"delta.dataSkippingStatsColumns": named})
    ok(append(deltad, {"id": [1], "a": [2], "s.x": [3], "É": [4], "s": [{"x": 5, "y": 6}]}), 201)
    stats = json.loads(files_of(deltad)[0]["stats"])
    assert stats["nullCount"] == counts
    assert stats["minValues"].keys() == stats["maxValues"].keys() == counts.keys()


def test_a_name_beyond_ascii_is_found_in_any_case(deltad):
    create(deltad, schema=struct(field("Été", "long")))
    for value in (1, 2):
        ok(append(deltad, {"ÉTÉ": [value]}), 201)
    [file] = lines(deltad.get("/v1/tables/t/files", params={"where": "été = 2"}).content)
    assert json.loads(file["stats"])["minValues"] == {"Été": 2}


def test_clustering_columns_always_get_statistics(deltad):
    features = ["clustering", "domainMetadata"]
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features}
    metadata = creation()[1]["metaData"] | {
        "schemaString": json.dumps(struct(ID, field("x", "long"))),
        "configuration": {"delta.dataSkippingNumIndexedCols": "0"},
    }
    columns = json.dumps({"clusteringColumns": [["x"]]})
    domain = {"domain": "delta.clustering", "configuration": columns, "removed": False}
    folder = deltad.data_dir / "warehouse/clustered"
    write_log(folder, [{"protocol": protocol}, {"metaData": metadata}, {"domainMetadata": domain}])
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)
    ok(append(deltad, {"id": [1, 2], "x": [4, 3]}), 201)
    assert json.loads(files_of(deltad)[0]["stats"]) == {
        "numRecords": 2,
        "minValues": {"x": 3},
        "maxValues": {"x": 4},
        "nullCount": {"x": 0},
    }


def test_a_large_dictionary_whose_strings_exceed_the_workers_memory(make_deltad):
    deltad = make_deltad(sections={"maintenance": {"worker_memory": "128 MB"}})
    rng = random.Random(3)
    words = [rng.randbytes(2000) for _ in range(2000)]
    column = pa.DictionaryArray.from_arrays(list(range(2000)) * 40, words)
    ok(append(deltad, parquet({"x": column}, dictionary_pagesize_limit=10**8), create=True), 201)
    counts = query(deltad, sql="SELECT x, count(*) AS n FROM t GROUP BY x")
    assert sorted(counts["x"].to_pylist()) == sorted(words)
    assert set(counts["n"].to_pylist()) == {40}
