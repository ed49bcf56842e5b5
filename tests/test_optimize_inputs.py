"""OPTIMIZE keeps the rows of whatever files a table has, or leaves those files alone."""

import datetime
import json
import random
import struct as binary
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import Schema

from checkpoints import exact_stats
from harness import Deltad, Storage, wait_until
from jobs import await_job, result_of, submit
from random_tables import parquet, plain, random_field, random_rows
from stored_tables import StoredTable, bitmap, inline_vector
from tables import ok
from test_append import ID, field, struct
from test_append_types import UTC, array, decimals, thinned

DV = "deletionVectors"
TRACKED = {
    "delta.enableRowTracking": "true",
    "delta.rowTracking.materializedRowIdColumnName": "_id",
    "delta.rowTracking.materializedRowCommitVersionColumnName": "_version",
}


@pytest.fixture(scope="module")
def deltad(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    daemon = Deltad(build_dir, folder / "deltad", [Storage.folder(folder / "lake")]).start()
    yield daemon
    daemon.close()


def assert_left_alone(table, path, naming):
    """The file stays in the table, the result says why, and no output is left behind."""
    folder = Path(table.register().url.removeprefix("file://"))
    before = set(folder.rglob("*.parquet"))
    result = result_of(table.deltad, "optimize", table.name)
    assert naming in {file["path"]: file["reason"] for file in result["skipped"]}[path], result
    live = {file["path"] for file in table.files()}
    assert path in live
    assert {file.name for file in set(folder.rglob("*.parquet")) - before} <= live


def mapped(name, type, id):
    keys = {"delta.columnMapping.id": id, "delta.columnMapping.physicalName": f"col-{id}"}
    return field(name, type, **keys)


def mapping(mode):
    return {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "9"}


def numbered(name, id, type=None):
    return pa.field(name, type or pa.int64(), metadata={"PARQUET:field_id": str(id)})


# Schemas


def test_files_from_before_a_schema_change(deltad):
    point = struct(field("x", "long"), field("y", "long"))
    table = StoredTable(deltad, [ID, field("a", "string"), field("b", array(point))])
    table.add({"id": [1], "a": ["only a"]})
    table.add({"b": [[{"x": 1}, None], []], "id": [2, 3]})
    table.add(
        pa.table({"ID": [4], "gone": [0]}, pa.schema([("ID", "int64", False), ("gone", "int8")]))
    )
    table.add({"id": pa.array([], pa.int64())})
    assert table.rewrite()["rows"] == 4
    assert table.rows() == [
        *({"id": 1, "a": "only a"}, {"id": 2, "b": [{"x": 1}, None]}, {"id": 3, "b": []}, {"id": 4})
    ]
    assert table.output().schema_arrow.names == ["id", "a", "b"]


def test_int96_beside_int64(deltad):
    moments = [
        datetime.datetime(9999, 12, 31, 23, 59, 59, 999999, datetime.UTC),
        datetime.datetime(1, 1, 1, 0, 0, 0, 1, datetime.UTC),
        datetime.datetime(1969, 12, 31, 23, 59, 59, 807126, datetime.UTC),
        datetime.datetime(2020, 1, 1, 0, 0, 0, 5000, datetime.UTC),
    ]
    table = StoredTable(deltad, [ID, field("at", "timestamp")])
    old = {"id": [0, 1], "at": pa.array(moments[:2], UTC)}
    table.add(parquet(old, use_deprecated_int96_timestamps=True))
    table.add({"id": [2], "at": pa.array(moments[2:3], UTC)})
    table.add({"id": [3], "at": pa.array(moments[3:], pa.timestamp("ms", "UTC"))})
    table.rewrite()
    assert [row["at"] for row in table.rows()] == moments
    assert table.output().schema.column(1).physical_type == "INT64"


def test_widened_types_and_legacy_decimals(deltad):
    day = datetime.date(1969, 1, 2)
    cases = [
        ("long", pa.array([-128], pa.int8()), -128),
        ("double", pa.array([0.5], pa.float32()), 0.5),
        ("double", pa.array([-(2**31)], pa.int32()), -(2.0**31)),
        ("decimal(30,5)", decimals(4, 2, "-1.25"), Decimal("-1.25")),
        ("decimal(9,2)", decimals(9, 2, "-9999999.99"), Decimal("-9999999.99")),
        ("decimal(22,2)", pa.array([-(2**63)]), Decimal(-(2**63))),
        ("timestamp_ntz", pa.array([day]), datetime.datetime(1969, 1, 2)),
        (array("long"), pa.array([[7, None]], pa.list_(pa.int16())), [7, None]),
    ]
    fields = [field(f"c{i}", case[0]) for i, case in enumerate(cases)]
    table = StoredTable(deltad, fields, "typeWidening", "timestampNtz")
    for as_integer in (False, True):
        columns = {f"c{i}": case[1] for i, case in enumerate(cases)}
        table.add(parquet(columns, store_decimal_as_integer=as_integer))
    table.rewrite()
    wanted = {f"c{i}": case[2] for i, case in enumerate(cases)}
    assert table.output().read().to_pylist() == [wanted] * 2


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping(deltad, mode):
    """Column 2 was dropped, and its name given to column 3."""
    fields = [mapped("id", "long", 1), mapped("x", "long", 3)]
    table = StoredTable(deltad, fields, "columnMapping", properties=mapping(mode))
    prefix = "col-" if mode == "name" else "any-"
    for ids, values in ([(2, 1), ([99], [1])], [(3, 1), ([5], [2])]):
        table.add(pa.table(list(values), pa.schema(numbered(f"{prefix}{id}", id) for id in ids)))
    table.rewrite()
    assert table.rows() == [{"id": 1}, {"id": 2, "x": 5}]
    wanted = pa.schema([numbered("col-1", 1), numbered("col-3", 3)])
    assert table.output().schema_arrow.equals(wanted, check_metadata=False)
    assert [column.metadata for column in table.output().schema_arrow] == [
        column.metadata for column in wanted
    ]


def test_clustering_by_one_field_keeps_the_required_ones_beside_it(deltad):
    pair = struct(field("key", "long", False), field("rest", array("long"), False))
    table = StoredTable(deltad, [field("id", "long", False), field("s", pair, False)])
    rows = [{"id": id, "s": {"key": -id, "rest": [id] * (id % 3)}} for id in range(100)]
    table.add(pa.Table.from_pylist(rows))
    table.rewrite(zorder_by=["s.key"])
    assert table.rows() == rows


def test_variants_are_copied(deltad):
    rows = [{"id": 1, "v": {"metadata": b"\1\0\0", "value": b"\4"}}, {"id": 2, "v": None}]
    table = StoredTable(deltad, [ID, field("v", "variant")], "variantType")
    table.add(pa.Table.from_pylist(rows))
    table.add({"id": [3]})
    table.rewrite()
    assert sorted(plain(table.output().read()), key=lambda row: row["id"]) == plain(
        [*rows, {"id": 3}]
    )


def test_partition_values_come_from_the_log(deltad):
    table = StoredTable(deltad, [field("p", "string", False), ID], partitions=["p"])
    table.add({"id": [1]}, partitionValues={"p": "a/b"})
    table.add({"id": [2], "p": [404]}, partitionValues={"p": "a/b"})
    table.rewrite()
    assert table.rows() == [{"id": 1, "p": "a/b"}, {"id": 2, "p": "a/b"}]
    assert table.output().schema_arrow.names == ["id"]


@pytest.mark.parametrize("seed", range(12))
def test_random_nested_schemas(deltad, seed):
    rng = random.Random(seed)
    whole = pa.field("", pa.struct([random_field(rng, f"c{i}", 4) for i in range(5)]))
    schema = Schema.from_arrow(pa.schema([("id", pa.int64()), *whole.type])).to_json()
    fields = json.loads(schema.replace('"nullable":false', '"nullable":true'))["fields"]
    table = StoredTable(deltad, fields, DV, "timestampNtz")
    wanted = []
    for number, shape in enumerate([whole, *(thinned(rng, whole) for _ in range(3))]):
        columns = pa.schema([("id", pa.int64()), *shape.type])
        rows = random_rows(rng, columns, rng.choice([1, 50, 300]), 1000 * number)
        deleted = set(rng.sample(range(len(rows)), int(len(rows) * rng.choice([0, 0.1, 0.9]))))
        content = parquet(
            rows,
            row_group_size=rng.choice([7, 1000]),
            data_page_size=64,
            write_batch_size=5,
            data_page_version=rng.choice(["1.0", "2.0"]),
            use_dictionary=rng.random() < 0.5,
            use_compliant_nested_type=rng.random() < 0.5,
            store_decimal_as_integer=rng.random() < 0.5,
        )
        table.add(content, deletionVector=table.vector(deleted) if deleted else None)
        wanted += [row for at, row in enumerate(plain(rows)) if at not in deleted]
    table.rewrite()
    assert table.rows() == wanted


def test_files_that_cannot_be_rewritten_exactly_are_left_alone(deltad):
    ancient = pa.table({"x": [datetime.date(1500, 1, 1)]})
    shredded = {"x": [{"metadata": b"\1\0\0", "value": b"\4", "typed_value": 1}]}
    cases = [
        (field("x", "long"), {"x": ["a"]}, {}, "'x' is long in the table but string"),
        (field("x", "integer"), {"x": [2**31]}, {}, "does not fit"),
        (field("x", "long", False), {"x": [1, None]}, {}, "'x' is NOT NULL"),
        (field("x", "variant"), shredded, {}, "shredded variant"),
        (
            field("x", "date"),
            ancient.replace_schema_metadata({"org.apache.spark.version": "2.4.8"}),
            {},
            "legacy calendar",
        ),
        (ID, {"id": [1]}, {"size": 9}, "bytes, but the log says 9"),
        (ID, {"id": [1]}, {"stats": '{"numRecords":2}'}, "1 rows, but the log says 2"),
    ]
    for column, data, fields, naming in cases:
        table = StoredTable(deltad, [column], "variantType")
        table.add({"other": pa.array([], pa.int64())})
        table.add(data, "odd.parquet").update(fields)
        assert_left_alone(table, "odd.parquet", naming)


def test_a_column_without_its_id_is_not_taken_for_absent(deltad):
    fields = [mapped("id", "long", 1), mapped("x", "long", 2)]
    table = StoredTable(deltad, fields, "columnMapping", properties=mapping("id"))
    table.add(pa.table([[1]], pa.schema([numbered("col-1", 1)])))
    table.add(pa.table([[2], [5]], pa.schema([numbered("col-1", 1), ("col-2", "int64")])), "odd")
    assert_left_alone(table, "odd", "gives 'x' none")


# Paths


def test_absolute_and_encoded_paths(deltad):
    table = StoredTable(deltad, [ID])
    table.add({"id": [1]}, f"{table.url}/a%20b.parquet")
    table.add({"id": [2]}, "own.parquet")["path"] = f"{table.url}/own.parquet".replace("///", "/")
    table.add({"id": [3]}, "50%25/x%20y.parquet")
    table.rewrite()
    assert table.query()["id"].to_pylist() == [1, 2, 3]


def test_files_that_are_absent_or_outside_the_table(deltad):
    outside = f"{deltad.storages[0].url}/source.parquet"
    for path, naming in [
        (outside, "outside the table"),
        ("../source.parquet", "'..'"),
        ("absent.parquet", "the store does not have"),
    ]:
        table = StoredTable(deltad, [ID])
        table.add({"id": [1]})
        table.add({"id": [2]}, outside)["path"] = path
        assert_left_alone(table, path, naming)
        assert Path(outside.removeprefix("file://")).exists()


# Deletion vectors


@pytest.mark.parametrize("type", "iup")
def test_deletion_vectors_of_every_container(deltad, type):
    rng = random.Random(1)
    count = 5 * 65536 + 10
    shapes = [
        ({0, 63, 64, 65535, 65536, count - 1}, False),
        (set(rng.sample(range(65536), 4096)) | set(rng.sample(range(65536, 131072), 4097)), False),
        (set(range(100, 140000)), True),
        (set(range(0, count, 2)) | set(range(60000, 200000)), True),
        (set(range(count)), True),
        (set(), False),
    ]
    table = StoredTable(deltad, [ID], DV)
    wanted = []
    for number, (deleted, runs) in enumerate(shapes):
        ids = pa.arange(number * count, (number + 1) * count)
        content = parquet({"id": ids}, row_group_size=50000, use_dictionary=False)
        table.add(content, deletionVector=table.vector(deleted, type, runs))
        wanted.append(
            ids.filter(pc.invert(pc.is_in(pa.arange(0, count), pa.array(deleted, "int64"))))
        )
    wanted = pa.chunked_array(wanted)
    assert table.rewrite()["rows"] == len(wanted)
    assert table.output().read()["id"].sort().equals(wanted)
    assert not table.files()[0].get("deletionVector")


def test_a_file_without_live_rows_gets_no_successor(deltad):
    table = StoredTable(deltad, [field("p", "long"), ID], DV, partitions=["p"])
    vectors = [table.vector([2]), table.vector(range(5), "i")]
    for p, vector in enumerate(vectors):
        table.add({"id": range(5)}, partitionValues={"p": str(p)}, deletionVector=vector)
    assert table.rewrite("purge")["files_added"] == 1
    assert table.query()["id"].to_pylist() == [0, 1, 3, 4]
    assert len(list(Path(table.url.removeprefix("file://")).rglob("part-*"))) == 1


def test_damaged_deletion_vectors(deltad):
    def edited(rows, at, content, runs=False):
        data = bitmap(rows, runs)
        at %= len(data)
        return inline_vector(data[:at] + content + data[at + len(content) :], len(rows))

    sound = inline_vector(bitmap([1, 2]), 2)
    cases = [
        (lambda t: t.vector([1], damage=lambda b: b[:-6] + b"\2" + b[-5:]), "checksum is wrong"),
        (lambda t: t.vector([1], damage=lambda b: b[:-1]), "file is cut short"),
        (lambda t: t.vector([1]) | {"sizeInBytes": 20}, "another size"),
        (lambda t: t.vector([1]) | {"pathOrInlineDv": "0" * 20}, "the store does not have"),
        (lambda t: t.vector([1]) | {"pathOrInlineDv": "short"}, "names no file"),
        (lambda t: t.vector([100]), "beyond the file's 100"),
        (lambda t: t.vector([2**32]), "beyond the file's 100"),
        (sound | {"cardinality": 3}, "marks 2 rows, but its cardinality is 3"),
        (sound | {"sizeInBytes": 400}, "not 400 bytes in Z85"),
        (sound | {"storageType": "x"}, "storageType 'x'"),
        (inline_vector(bitmap([1, 2])[:-1], 2), "bitmap is cut short"),
        (inline_vector(bitmap([1, 2]) + b"\0", 2), "more bytes follow"),
        (edited([1], 0, b"\0"), "magic number"),
        (edited([1], 16, b"\0"), "wrong header"),
        (edited([1, 2], -2, binary.pack("<H", 1)), "out of order"),
        (edited(range(1, 50), -2, binary.pack("<H", 65535), True), "out of order"),
        (edited(range(1, 50), -2, binary.pack("<H", 9), True), "claims 49 rows and holds 10"),
    ]
    for vector, naming in cases:
        table = StoredTable(deltad, [ID], DV)
        table.add({"id": [0]})
        descriptor = vector(table) if callable(vector) else vector
        table.add({"id": range(100)}, "marked.parquet", deletionVector=descriptor)
        assert_left_alone(table, "marked.parquet", naming)


def test_a_flipped_bit_is_refused_or_marks_as_many_rows(deltad):
    """An inline vector has no checksum."""
    rng = random.Random(3)
    deleted = {*range(5, 900), *range(65536, 65600, 3)}
    content = parquet({"id": pa.repeat(0, 66000)})
    table = StoredTable(deltad, [ID], DV)
    for _ in range(200):
        data = bytearray(bitmap(deleted, runs=True))
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        table.add(content, deletionVector=inline_vector(bytes(data), len(deleted)))
    result = result_of(deltad, "purge", table.register().name)
    assert 0 < len(result["skipped"]) == 200 - result["files_removed"] < 200
    assert result["rows"] == result["files_removed"] * (66000 - len(deleted))


# Row tracking


@pytest.mark.parametrize("request_", [{}, {"zorder_by": ["id"]}], ids=["compact", "zorder"])
def test_row_ids_and_commit_versions_are_kept(deltad, request_):
    features = DV, "rowTracking", "domainMetadata", "columnMapping"
    table = StoredTable(
        deltad, [mapped("id", "long", 1)], *features, properties=TRACKED | mapping("id")
    )
    mark = {"domain": "delta.rowTracking", "configuration": '{"rowIdHighWaterMark":99999}'}
    table.actions.append({"domainMetadata": mark | {"removed": False}})
    deleted = {0, 5, 6, 4096, 8999}
    columns = [numbered("col-1", 1), numbered("_id", 2**31 - 108), ("_version", "int64")]
    table.add(
        parquet(pa.table([range(9000)], pa.schema(columns[:1])), row_group_size=5000),
        baseRowId=1000,
        defaultRowCommitVersion=0,
        deletionVector=table.vector(deleted),
    )
    table.add(
        pa.table([[-1, -2, -3, -4], [7, 8, None, 9], [None, 1, 2, None]], pa.schema(columns)),
        baseRowId=50000,
        defaultRowCommitVersion=3,
        deletionVector=table.vector([1]),
    )
    table.rewrite(**request_)
    found = {row["col-1"]: (row["_id"], row["_version"]) for row in plain(table.output().read())}
    wanted = {id: (1000 + id, 0) for id in range(9000) if id not in deleted}
    assert found == wanted | {-1: (7, 3), -3: (50002, 2), -4: (9, 3)}
    assert table.files()[0]["baseRowId"] == 100000


# What is written


def test_statistics_hide_no_row(deltad):
    """Spark's NaN is above every number, so a finite maximum would hide it."""
    columns = {
        "at": ("timestamp", pa.array([807126, -1], UTC)),
        "nan": ("double", pa.array([1, float("nan")])),
        "endless": ("double", pa.array([1, float("inf")])),
        "big": ("decimal(18,0)", decimals(18, 0, "999999999999999999", "1")),
        "zero": ("decimal(38,10)", decimals(38, 10, "0E-10", "0E-10")),
        "text": ("string", pa.array(["a" * 32 + "z", "é" * 99])),
    }
    table = StoredTable(deltad, [ID, *(field(name, type) for name, (type, _) in columns.items())])
    rows = pa.table({"id": [0, 1]} | {name: values for name, (_, values) in columns.items()})
    table.add(rows.slice(0, 1))
    table.add(rows.slice(1))
    table.rewrite()
    stats = exact_stats(table.files()[0])
    assert stats["numRecords"] == 2 and set(stats["nullCount"].values()) == {0}
    assert (
        stats["maxValues"].keys()
        == stats["minValues"].keys()
        == {"id", "at", "big", "zero", "text"}
    )
    assert stats["maxValues"]["big"] == 999999999999999999 and stats["minValues"]["zero"] == 0
    dataset = table.delta_rs().to_pyarrow_dataset()
    for name in columns.keys() - {"nan"}:
        for id, value in enumerate(rows[name]):
            assert id in dataset.to_table(filter=pc.field(name) == value)["id"].to_pylist(), name


@pytest.mark.parametrize(("property", "codec"), [(None, "ZSTD"), ("snappy", "SNAPPY")])
def test_small_row_groups_become_one(deltad, property, codec):
    properties = {"delta.parquet.compression.codec": property} if property else {}
    table = StoredTable(deltad, [ID], properties=properties)
    for _ in range(10):
        table.add(parquet({"id": range(20000)}, row_group_size=1000))
    table.rewrite()
    footer = table.output().metadata
    assert (footer.num_row_groups, footer.num_rows) == (1, 200000)
    assert footer.row_group(0).column(0).compression == codec


# In a bucket


def test_files_are_fetched_ahead_with_one_request_each(make_deltad, make_proxy, garage):
    bucket = garage.new_bucket()
    proxy = make_proxy(bucket)
    table = StoredTable(make_deltad([bucket.via(proxy.endpoint)]), [ID], DV, bucket=bucket)
    table.add(parquet({"id": range(-300000, 0)}, compression="none"), "in-large.parquet")
    for id in range(80):
        vector = table.vector([1], "iup"[id % 3])
        table.add({"id": [id, 404]}, f"in-{id}.parquet", deletionVector=vector)
    hold = proxy.hold("GET", "/in-", 4)
    job = ok(submit(table.register().deltad, "optimize", table.name), 202)
    hold.wait(4)
    hold.release()
    assert result_of(await_job(table.deltad, job))["files_removed"] == 81
    assert len(proxy.seen("GET", "/in-")) == 81
    assert table.query()["id"].to_pylist() == list(range(-300000, 80))


@pytest.mark.parametrize("request_", [{}, {"zorder_by": ["id"]}], ids=["compact", "zorder"])
def test_output_that_reads_back_differently_is_not_committed(
    make_deltad, make_proxy, garage, request_
):
    """The store gives back a well-formed file in which one value has changed."""
    bucket = garage.new_bucket()
    proxy = make_proxy(bucket)
    table = StoredTable(
        make_deltad([bucket.via(proxy.endpoint)]),
        [ID, field("word", "string")],
        bucket=bucket,
        properties={"delta.parquet.compression.codec": "uncompressed"},
    )
    table.add({"id": [1], "word": ["right"]})
    table.add({"id": [2], "word": ["other"]})

    def garble(request):
        reply = proxy.forward(request)
        reply.body = reply.body.replace(b"right", b"wrong")
        return reply

    garbling = proxy.rule("GET", "/part-", garble, None)
    deltad = table.register().deltad
    job = ok(submit(deltad, "optimize", table.name, **request_), 202)
    error = wait_until(lambda: ok(deltad.get(f"/v1/jobs/{job['id']}"))["error"], "a failure")
    assert "reading the new files back" in error["message"]
    assert len(table.files()) == 2
    garbling.cancel()
    assert result_of(await_job(deltad, job))["versions"] == [1]
    assert table.query()["word"].to_pylist() == ["right", "other"]
    assert len(bucket.keys(f"{table.name}/part-")) == 1
