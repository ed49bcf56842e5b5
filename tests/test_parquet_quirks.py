"""The Parquet reader on files put together by hand: what old writers made, and what none should.

A Thrift struct is a dict from the field numbers of the format's parquet.thrift.
"""

import gzip
import struct

import pyarrow as pa
import pytest

from parquet_tool import ParquetTool

INT32, BYTE_ARRAY = 1, 6
REQUIRED, OPTIONAL, REPEATED = range(3)
MAP, MAP_KEY_VALUE, LIST = 1, 2, 3
PLAIN, RLE, BIT_PACKED, DELTA_BYTE_ARRAY, RLE_DICTIONARY = 0, 3, 4, 7, 8
SNAPPY, GZIP, LZO, LZ4 = 1, 2, 3, 5


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def zigzag(number):
    return varint(number * 2 if number >= 0 else -number * 2 - 1)


def thrift(value):
    """The compact protocol's type number and bytes."""
    if isinstance(value, bool):
        return 1 if value else 2, b""
    if isinstance(value, int):
        return 6, zigzag(value)
    if isinstance(value, float):
        return 7, struct.pack("<d", value)
    if isinstance(value, str):
        return 8, varint(len(value)) + value.encode()
    if isinstance(value, list):
        header = bytes([0xF0 | thrift(value[0])[0]]) + varint(len(value))
        return 9, header + b"".join(thrift(item)[1] for item in value)
    fields = [(number, *thrift(item)) for number, item in value.items()]
    return 12, b"".join(bytes([kind]) + zigzag(n) + body for n, kind, body in fields) + b"\0"


def ints(*values):
    return struct.pack(f"<{len(values)}i", *values)


def levels(*values):
    runs = b"".join(bytes([2, value]) for value in values)
    return ints(len(runs)) + runs


def page(count, body, encoding=PLAIN, level_encoding=RLE, header=None):
    details = {1: count, 2: encoding, 3: level_encoding, 4: level_encoding}
    return thrift({1: 0, 2: len(body), 3: len(body), 5: details} | (header or {}))[1] + body


def dictionary(count, body):
    return thrift({1: 2, 2: len(body), 3: len(body), 7: {1: count, 2: PLAIN}})[1] + body


def leaf(name="a", repetition=REQUIRED, kind=INT32):
    return {1: kind, 3: repetition, 4: name}


def group(name, repetition, children=1, converted=None):
    return {3: repetition, 4: name, 5: children} | ({} if converted is None else {6: converted})


def build(pages, schema=None, rows=1, slots=None, chunk=None, footer=None):
    """A file with one top-level field, all of whose columns have `pages`."""
    schema = schema or [leaf()]
    details = {4: 0, 5: slots or rows, 6: len(pages), 7: len(pages), 9: 4} | (chunk or {})
    chunks = [{2: 0, 3: {1: node[1]} | details} for node in schema if 1 in node]
    metadata = {1: 1, 2: [{4: "root", 5: 1}, *schema], 3: rows, 4: [{1: chunks, 2: 0, 3: rows}]}
    encoded = thrift(metadata | (footer or {}))[1]
    return b"PAR1" + pages + encoded + ints(len(encoded)) + b"PAR1"


def compressed(codec, body, values):
    pages = page(values, body, header={2: 4 * values})
    return build(pages, rows=values, chunk={4: codec})


def lz4(data):
    return pa.compress(data, "lz4_raw", asbytes=True)


def hadoop_frame(*parts):
    blocks = b"".join(len(lz4(part)).to_bytes(4) + lz4(part) for part in parts)
    return sum(map(len, parts)).to_bytes(4) + blocks


def two_items(*schema, definition=2):
    """One row whose repeated field has the items 7 and 8."""
    body = levels(0, 1) + levels(definition, definition) + ints(7, 8)
    return build(page(2, body), list(schema), slots=2)


def deltas(value):
    return varint(128) + varint(4) + varint(1) + zigzag(value)


def nest(depth):
    return {1: nest(depth - 1)} if depth else {}


ONE = page(1, ints(7))
DICTIONARY = dictionary(2, ints(7, 8))
INDEXED = DICTIONARY + page(1, bytes([1, 2, 1]), RLE_DICTIONARY)
SHORT = {7: len(INDEXED) - (len(DICTIONARY) - 8)}
A_LIST = group("a", OPTIONAL, converted=LIST)
NULLS_V2 = thrift({1: 3, 2: 2, 3: 2, 8: {1: 1, 2: 1, 3: 1, 4: PLAIN, 5: 2, 6: 0}})[1] + b"\2\0"

READABLE = {
    "bit-packed levels": (
        build(page(3, b"\xc0" + ints(7, 8), PLAIN, BIT_PACKED), [leaf("a", OPTIONAL)], rows=3),
        [7, 8, None],
    ),
    "gzip members": (compressed(GZIP, gzip.compress(ints(7)) + gzip.compress(ints(8)), 2), [7, 8]),
    "legacy lz4, raw": (compressed(LZ4, lz4(ints(7, 8)), 2), [7, 8]),
    "legacy lz4, framed": (
        compressed(LZ4, hadoop_frame(ints(7), ints(8)) + hadoop_frame(ints(9)), 3),
        [7, 8, 9],
    ),
    "dictionary offset 0": (build(INDEXED, chunk={11: 0}), [8]),
    "size without the dictionary's header": (build(INDEXED, chunk=SHORT), [8]),
    "empty compressed v2 page": (build(NULLS_V2, [leaf("a", OPTIONAL)], chunk={4: SNAPPY}), [None]),
    "empty and unknown pages": (build(page(0, b"") + page(1, b"??", header={1: 9}) + ONE), [7]),
    "unknown fields": (build(ONE, footer={99: [{1: 1.5, 2: True, 3: ["x"]}]}), [7]),
    "no rows by the footer": (build(ONE, footer={3: 0}), [7]),
    "list of a repeated leaf": (two_items(A_LIST, leaf("x", REPEATED)), [[7, 8]]),
    "list of a wide group": (
        two_items(A_LIST, group("e", REPEATED, 2), leaf("x"), leaf("y")),
        [[{"x": 7, "y": 7}, {"x": 8, "y": 8}]],
    ),
    "list of lists in two levels": (
        two_items(A_LIST, group("e", REPEATED, 1, LIST), leaf("x", REPEATED), definition=3),
        [[[7], [8]]],
    ),
    "list named array": (
        two_items(A_LIST, group("array", REPEATED), leaf("x")),
        [[{"x": 7}, {"x": 8}]],
    ),
    "list named tuple": (
        two_items(A_LIST, group("a_tuple", REPEATED), leaf("x")),
        [[{"x": 7}, {"x": 8}]],
    ),
    "list with other names": (two_items(A_LIST, group("bag", REPEATED), leaf("x")), [[7, 8]]),
    "map marked as its entries": (
        two_items(
            group("a", OPTIONAL, 1, MAP_KEY_VALUE), group("m", REPEATED, 2), leaf("k"), leaf("v")
        ),
        [[[7, 7], [8, 8]]],
    ),
    "map with marked entries": (
        two_items(
            group("a", OPTIONAL, 1, MAP), group("m", REPEATED, 2, MAP_KEY_VALUE), leaf(), leaf()
        ),
        [[[7, 7], [8, 8]]],
    ),
}

UNREADABLE = {
    "a level is 2": build(page(1, levels(2)), [leaf("a", OPTIONAL)]),
    "fewer levels": build(page(2, levels(0)), [leaf("a", OPTIONAL)], rows=2),
    "too short for its levels": build(page(1, ints(99)), [leaf("a", OPTIONAL)]),
    "middle of a row": build(page(1, levels(1) + levels(1) + ints(7)), [leaf("a", REPEATED)]),
    "more rows": build(page(2, ints(7, 8)), rows=1, slots=2),
    "lacks 1 of its rows": build(ONE, rows=2, slots=1),
    "more values than the footer": build(page(2, ints(7, 8))),
    "ends before its pages": build(ONE, rows=2),
    "fewer than it claims": build(page(1, ints(-1)), [leaf(kind=BYTE_ARRAY)]),
    "index 2 is outside": build(DICTIONARY + page(1, bytes([2, 2, 2]), RLE_DICTIONARY)),
    "needs a dictionary": build(page(1, bytes([1, 2, 0]), RLE_DICTIONARY)),
    "two dictionaries": build(DICTIONARY + INDEXED),
    "a dictionary has 2000000000 values": build(dictionary(2_000_000_000, b"") + ONE),
    "prefix is longer": build(
        page(1, deltas(5) + deltas(0), DELTA_BYTE_ARRAY), [leaf(kind=BYTE_ARRAY)]
    ),
    "encoding 42": build(page(1, ints(7), 42)),
    "LZO": build(ONE, chunk={4: LZO}),
    "codec 42": build(ONE, chunk={4: 42}),
    "gzip data is damaged": compressed(GZIP, gzip.compress(ints(7)), 2),
    "cannot hold a page": compressed(SNAPPY, b"tiny", 10_000_000),
    "a page has 2000000000 bytes": compressed(SNAPPY, b"tiny", 500_000_000),
    "page header is malformed": build(page(-1, ints(7))),
    "levels deep": build(ONE, [group("g", OPTIONAL)] * 300 + [leaf()]),
    "fewer fields": build(ONE, [group("g", OPTIONAL, 2_000_000_000), leaf()]),
    "footer is malformed": build(ONE, footer={99: nest(100)}),
    "not of the schema's type": build(ONE, chunk={1: BYTE_ARRAY}),
}


@pytest.fixture
def tool(build_dir):
    return ParquetTool(build_dir)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.parquet"


@pytest.mark.parametrize("name", READABLE)
def test_quirks_are_read(tool, path, name):
    content, values = READABLE[name]
    path.write_bytes(content)
    assert tool.dump(path)[1] == [{"a": value} for value in values]


@pytest.mark.parametrize("cause", UNREADABLE)
def test_damage_is_named(tool, path, cause):
    path.write_bytes(UNREADABLE[cause])
    assert cause in tool.refusal(path)


@pytest.mark.parametrize(
    ("annotations", "kind"),
    [({10: {2555: {}}}, "Other"), ({10: {2555: {}}, 6: 6}, "Date"), ({10: {1: {}}}, "Other")],
)
def test_unknown_and_unfit_logical_types_leave_the_values_readable(tool, path, annotations, kind):
    path.write_bytes(build(ONE, [leaf() | annotations]))
    [column], rows = tool.dump(path)
    assert (column["logical"]["Type"], rows) == (kind, [{"a": 7}])


def test_a_footer_beyond_the_limit_is_not_fetched(tool, path):
    with path.open("wb") as file:
        file.seek(1 << 30)
        file.write(ints(1 << 29) + b"PAR1")
    assert "the limit is" in tool.refusal(path)
