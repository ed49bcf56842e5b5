"""What append makes of each type and layout of Parquet. pyarrow writes, and delta-rs reads."""

import datetime
import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from random_tables import (
    append,
    parquet,
    plain,
    query,
    random_field,
    random_rows,
    rows_of,
    same_rows,
)
from tables import create, ok, refused
from test_append import ID, data_files, field, snapshot_of, struct
from test_parquet import PUBLIC_FILES

UTC = pa.timestamp("us", "UTC")
MOMENT = datetime.datetime(1969, 12, 31, 23, 59, 59, 123000, datetime.UTC)
DECLARED = "__CHAR_VARCHAR_TYPE_STRING"


def array(element, nullable=True):
    return {"type": "array", "elementType": element, "containsNull": nullable}


def decimals(precision, scale, *texts):
    return pa.array(map(Decimal, texts), pa.decimal128(precision, scale))


def send_column(deltad, name, type, values, **options):
    column = type if isinstance(type, dict) and "name" in type else field("x", type)
    location = create(deltad, name, schema=struct(ID, column))
    body = parquet({"id": range(len(values)), "x": values}, **options)
    return location, append(deltad, body, name)


def test_safe_upcasts(deltad):
    int96 = {"use_deprecated_int96_timestamps": True}
    cases = [
        ("long", pa.array([-128, None, 127], pa.int8()), {}),
        ("short", pa.array([255], pa.uint8()), {}),
        ("long", pa.array([2**32 - 1], pa.uint32()), {}),
        ("decimal(20,0)", pa.array([2**64 - 1], pa.uint64()), {}),
        ("decimal(21,2)", pa.array([-(2**63)]), {}),
        ("double", pa.array([-(2**31)], pa.int32()), {}),
        ("double", pa.array([0.1], pa.float32()), {}),
        ("decimal(9,2)", decimals(9, 2, "-9999999.99"), {}),
        ("decimal(30,5)", decimals(4, 2, "-1.25", "99.99"), {"store_decimal_as_integer": True}),
        ("decimal(38,20)", decimals(20, 2, "-999999999999999999.99"), {}),
        ("binary", pa.array([b"abc"], pa.binary(3)), {}),
        ("timestamp", pa.array([MOMENT], pa.timestamp("ms", "UTC")), {}),
        ("timestamp", pa.array([MOMENT], pa.timestamp("ns", "UTC")), {}),
        ("timestamp", pa.array([MOMENT, MOMENT.replace(year=9999, microsecond=1)], UTC), int96),
        ("string", pa.nulls(2), {}),
        (array("long"), pa.array([[None, None], [], None], pa.list_(pa.null())), {}),
        (array("long", False), pa.array([[1], [], None], pa.list_(pa.int32())), {}),
        (field("x", "string", **{DECLARED: "varchar(2)"}), pa.array(["é😀"]), {}),
    ]
    for number, (type, values, options) in enumerate(cases):
        ok(send_column(deltad, f"t{number}", type, values, **options)[1], 201)
        assert [row.get("x") for row in rows_of(deltad, f"t{number}")] == values.to_pylist(), type
    ok(send_column(deltad, "t", "timestamp_ntz", [datetime.date(1969, 1, 2)])[1], 201)
    assert rows_of(deltad)[0]["x"] == datetime.datetime(1969, 1, 2)


def test_mismatches_name_the_column_and_leave_no_file(deltad):
    def recast(values, type):
        return pa.Array.from_buffers(type, len(values), values.buffers())

    pair = struct(field("a", "long", False), field("b", "long"))
    tags = {"type": "map", "keyType": "string", "valueType": struct(field("v", "string"))}
    tags = field("x", tags, **{DECLARED: "map<varchar(9),struct<v:char(2)>>"})
    tags_type = pa.map_(pa.string(), pa.struct({"v": pa.string()}))
    cases = [
        ("integer", [1], "'x' is integer in the table but long in the file"),
        ("double", [1], "double in the table but long in"),
        ("integer", pa.array([1], pa.uint32()), "integer in the table but long in"),
        ("string", [b"a"], "string in the table but binary in"),
        ("decimal(9,1)", decimals(4, 2, "1"), "decimal(9,1) in the table but decimal(4,2) in"),
        ("timestamp", pa.array([0], pa.timestamp("us")), "but timestamp_ntz in"),
        ("long", [datetime.time(1)], "long in the table but TIME in"),
        ("long", [[1]], "long in the table but array in"),
        (array("long"), [["a"]], "'x.element' is long in the table but string in"),
        (pair, [1], "struct in the table but long in"),
        (pair, [{"a": 1, "c": 1}], "'x.c' (long) is not in the table"),
        (pair, [{"a": 1, "A": 1}], "column 'x.A' twice"),
        (pair, [{"b": 1}], "lacks column 'x.a' (long), which is NOT NULL"),
        (pair, [None, {"a": 1}, {"a": None}], "'x.a' is NOT NULL"),
        (field("x", "long", False), [1] * 9000 + [None], "'x' is NOT NULL"),
        (array("long", False), [[1, None]], "'x.element' is NOT NULL"),
        ("timestamp", pa.array([1001], pa.timestamp("ns", "UTC")), "finer than a microsecond"),
        ("timestamp", pa.array([2**62], pa.timestamp("ms", "UTC")), "does not fit"),
        ("decimal(3,0)", recast(decimals(4, 0, "1000"), pa.decimal128(3, 0)), "does not fit"),
        ("string", recast(pa.array([b"fine", b"0123456\xc3"]), pa.string()), "not valid UTF-8"),
        (tags, pa.array([[("key", {"v": "abc"})]], tags_type), "'x.value.v' takes at most 2"),
        ("variant", [{"value": b"\0"}], "variant in the table but struct in"),
    ]
    for number, (type, values, naming) in enumerate(cases):
        location, response = send_column(deltad, f"t{number}", type, values)
        refused(response, 400, "SCHEMA_MISMATCH", naming)
        assert data_files(location) == []


def test_decimals_are_stored_as_spark_stores_them(deltad):
    precisions = (9, 10, 18, 19, 38)
    ok(append(deltad, {f"d{p}": decimals(p, 0, "-1") for p in precisions}, create=True), 201)
    stored = pq.read_metadata(data_files(ok(deltad.get("/v1/tables/t"))["location"])[0])
    assert [(column.physical_type[:5], column.length) for column in stored.schema] == [
        *[("INT32", 0), ("INT64", 0), ("INT64", 0), ("FIXED", 9), ("FIXED", 16)]
    ]
    assert stored.row_group(0).column(0).compression == "ZSTD"


def test_variant_and_void(deltad):
    location = create(deltad, schema=struct(ID, field("v", "variant"), field("n", "void")))
    rows = [{"id": 1, "v": {"metadata": b"\1\0\0", "value": b"\4"}}, {"id": 2, "v": None}]
    ok(append(deltad, pa.Table.from_pylist([row | {"n": None} for row in rows])), 201)
    assert pq.read_table(data_files(location)[0]).to_pylist() == rows

    shredded = {"v": [rows[0]["v"] | {"typed_value": 1}]}
    refused(append(deltad, shredded), 400, "UNSUPPORTED_FEATURE", "'v' is a shredded variant")
    refused(append(deltad, {"n": [1]}), 400, "SCHEMA_MISMATCH", "void in the table but long")
    ok(append(deltad, {"n": [1]}, merge_schema=True), 201)
    assert (
        json.loads(snapshot_of(deltad)["metadata"]["schemaString"])["fields"][2]["type"] == "long"
    )


def test_a_column_of_only_nulls_gets_its_type_later(deltad):
    ok(append(deltad, {"id": [1], "x": [None]}, create=True), 201)
    assert rows_of(deltad) == [{"id": 1}]
    ok(append(deltad, {"id": [2], "x": ["a"]}, merge_schema=True), 201)
    assert rows_of(deltad) == [{"id": 1}, {"id": 2, "x": "a"}]


def test_dates_that_sparks_old_calendar_shifts_are_refused(deltad):
    def written_by(version, year):
        table = pa.table({"id": [year], "day": [datetime.date(year, 1, 1)]})
        return table.replace_schema_metadata({"org.apache.spark.version": version})

    create(deltad)
    refused(append(deltad, written_by("2.4.8", 1500)), 400, "SCHEMA_MISMATCH", "legacy calendar")
    ok(append(deltad, written_by("2.4.8", 1600)), 201)
    ok(append(deltad, written_by("3.5.0", 1500)), 201)


def test_statistics_hide_no_row(deltad):
    """Each value has a file of its own, so it is both bounds. delta-rs skips files by them."""
    last = "\U0010ffff"
    micros = [-1, 807126, 253402300799999999]
    columns = {
        "text": [
            "",
            "a\0b",
            "a" * 32 + "z",
            "é" * 99,
            "a" * 31 + "\ud7ffz",
            "a" + last * 40,
            last * 40,
        ],
        "real": [-0.0, 0.1, 5e-324, 1.7976931348623157e308, float("inf")],
        "single": pa.array([0.1, 16777217.0], pa.float32()),
        "whole": [-(2**63), 2**53 + 1, 2**63 - 1],
        "exact": decimals(38, 10, "0", "-0.0000000001", "9" * 28 + "." + "9" * 10),
        "utc": pa.array(micros, UTC),
        "local": pa.array(micros, pa.timestamp("us")),
    }
    for name, values in columns.items():
        table = pa.table({"id": range(len(values)), "x": values})
        for id in range(len(values)):
            ok(append(deltad, table.slice(id, 1), name, create=True), 201)
        dataset = DeltaTable(ok(deltad.get(f"/v1/tables/{name}"))["location"]).to_pyarrow_dataset()
        for id, value in enumerate(table["x"]):
            found = dataset.to_table(filter=pc.field("x") == value)
            assert found["id"].to_pylist() == [id], (name, id)


def thinned(rng, column, in_maps=True):
    """The field with some of the fields inside it left out, and the rest in another order."""
    type = column.type
    if pa.types.is_struct(type):
        kept = rng.sample(list(type), rng.randint(1, type.num_fields))
        type = pa.struct([thinned(rng, child, in_maps) for child in kept])
    elif pa.types.is_map(type) and in_maps:
        type = pa.map_(type.key_type, thinned(rng, type.item_field))
    elif pa.types.is_list(type):
        type = pa.list_(thinned(rng, type.value_field, in_maps))
    return column.with_type(type)


@pytest.mark.parametrize("seed", range(12))
def test_random_nested_schemas(deltad, seed):
    rng = random.Random(seed)
    whole = pa.field("", pa.struct([random_field(rng, f"c{i}", 4) for i in range(5)]))
    properties = {"delta.columnMapping.mode": "name"} if seed % 3 == 0 else {}
    schema = struct(ID, field("p", "boolean"))
    create(deltad, schema=schema, properties=properties, partition_columns=["p"] * (seed % 2))
    wanted = []
    # delta-rs cannot read the older files once a struct inside a map has gained a field.
    first = thinned(rng, whole, in_maps=False)
    for shape in (first, whole, thinned(rng, whole), thinned(rng, whole)):
        columns = pa.schema([("id", pa.int64()), ("p", pa.bool_()), *shape.type])
        table = random_rows(rng, columns, rng.choice([1, 50, 400]), len(wanted))
        body = parquet(
            table,
            row_group_size=rng.choice([7, 1000]),
            data_page_size=64,
            write_batch_size=5,
            data_page_version=rng.choice(["1.0", "2.0"]),
            use_dictionary=rng.random() < 0.5,
            store_decimal_as_integer=rng.random() < 0.5,
        )
        ok(append(deltad, body, merge_schema=True), 201)
        wanted += plain(table)
    assert rows_of(deltad) == wanted


def test_columns_that_disagree_about_their_list_are_refused(deltad):
    def body(*lengths):
        rows = [[{"a": 1, "b": 2}] * length for length in lengths]
        return parquet({"x": rows}, compression="none", use_dictionary=False)

    ours, theirs = body(1, 2), body(2, 1)
    second = pq.read_metadata(pa.BufferReader(ours)).row_group(0).column(1).data_page_offset
    response = append(deltad, ours[:second] + theirs[second:], create=True)
    refused(response, 422, "UNREADABLE_PARQUET", "'x.element.a' and 'x.element.b' disagree")
    refused(deltad.get("/v1/tables/t"), 404, "TABLE_NOT_FOUND")


def test_a_damaged_file_is_refused_or_gives_a_readable_table(deltad):
    rng = random.Random(5)
    columns = [("id", pa.int64()), *(random_field(rng, f"c{i}", 3) for i in range(3))]
    sound = parquet(
        random_rows(rng, pa.schema(columns), 40), compression="none", store_schema=False
    )
    statuses = set()
    for number in range(50):
        damaged = bytearray(sound)
        for _ in range(3):
            damaged[rng.randrange(len(sound))] ^= 1 << rng.randrange(8)
        response = append(deltad, bytes(damaged), f"t{number}", create=True)
        statuses.add(response.status_code)
        if response.ok:
            assert query(deltad, f"t{number}").num_rows == 40
        else:
            refused(deltad.get(f"/v1/tables/t{number}"), 404, "TABLE_NOT_FOUND")
    assert statuses == {201, 400, 422}


PUBLIC_REFUSALS = {"map_no_value": "'my_map_no_v' has void", "null_list": "'emptylist' has void"}


@pytest.mark.needs_public_data
def test_public_files(deltad):
    if not PUBLIC_FILES:
        pytest.skip("no public Parquet files; set DELTAD_PUBLIC_DATA")
    for number, file in enumerate(PUBLIC_FILES):
        response = append(deltad, file.read_bytes(), f"t{number}", create=True)
        if file.stem in PUBLIC_REFUSALS:
            refused(response, 400, "INVALID_SCHEMA", PUBLIC_REFUSALS[file.stem])
            continue
        ok(response, 201)
        found = query(deltad, f"t{number}")
        wanted = pq.read_table(file, coerce_int96_timestamp_unit="us")
        wanted = wanted.cast(found.schema)
        assert same_rows(found, wanted), file.stem
