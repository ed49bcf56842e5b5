"""Small Parquet files of every type, encoding, codec and page version."""

import datetime
import decimal
import io
import itertools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from test_parquet_quirks import READABLE

FOOTER_MARK = b"<footer>"
NUMBERS = [3, None, -70000, 3, 3, 2**31 - 1, *range(30)]
TEXTS = ["pear", "peach", None, "", "é" * 40, "pear"] * 3
DECIMALS = [decimal.Decimal("-1.25"), None, decimal.Decimal("300.00")]
REALS = [1.5, None, float("nan"), -0.0, 1e30]
MOMENTS = [datetime.datetime(2026, 5, 10, 14), None, datetime.datetime(1969, 1, 1)]
THREE_COLUMNS = pa.struct({"x": pa.int32(), "y": pa.string(), "z": pa.float64()})

# Values, their type, and the encodings that suit them besides the plain and dictionary ones.
COLUMNS: list[tuple[list[Any], Any, list[str]]] = [
    ([True, None, False] * 9, pa.bool_(), ["RLE"]),
    (NUMBERS, pa.int32(), ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]),
    (NUMBERS, pa.int64(), ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"]),
    ([0, 200, None], pa.uint8(), []),
    ([0, 2**64 - 1], pa.uint64(), []),
    (REALS, pa.float32(), ["BYTE_STREAM_SPLIT"]),
    (REALS, pa.float64(), ["BYTE_STREAM_SPLIT"]),
    (TEXTS, pa.string(), ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"]),
    ([b"abc", None, b"abd"], pa.binary(3), ["DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"]),
    (DECIMALS, pa.decimal128(5, 2), []),
    (DECIMALS, pa.decimal128(38, 2), []),
    ([1, None, -1], pa.date32(), []),
    ([1, None], pa.time64("us"), []),
    (MOMENTS, pa.timestamp("us", "UTC"), []),
    ([[1, None], [], None, [2] * 20], pa.list_(pa.int32()), []),
    ([[("k", [1])], None, []], pa.map_(pa.string(), pa.list_(pa.int64())), []),
    ([{"x": 1, "y": "a"}, None, {}], pa.struct({"x": pa.int32(), "y": pa.string()}), []),
]


def _written(values: list[Any], kind: Any, nullable: bool = True, **options: Any) -> bytes:
    table = pa.table({"a": values}, pa.schema([pa.field("a", kind, nullable)]))
    sink = io.BytesIO()
    pq.write_table(table, sink, store_schema=False, **{"compression": "none"} | options)
    return sink.getvalue()


def _files() -> Iterator[bytes]:
    """Few are compressed or have checksums, behind which a mutation rarely gets."""
    for (values, kind, encodings), version in itertools.product(COLUMNS, ["1.0", "2.0"]):
        yield _written(values, kind, data_page_version=version)
        for encoding in ["PLAIN", *encodings]:
            yield _written(
                values,
                kind,
                data_page_version=version,
                use_dictionary=False,
                column_encoding=encoding,
            )
    for codec in ["snappy", "gzip", "brotli", "lz4", "zstd"]:
        yield _written(TEXTS, pa.string(), compression=codec)
        yield _written(NUMBERS, pa.int32(), compression=codec, data_page_version="2.0")
    yield _written(NUMBERS, pa.int32(), write_page_checksum=True)
    yield _written(NUMBERS, pa.int64(), row_group_size=13, data_page_size=1, write_batch_size=5)
    yield _written([1, 2] * 2500, pa.int32(), nullable=False)
    yield _written(DECIMALS, pa.decimal128(12, 2), store_decimal_as_integer=True)
    yield _written(MOMENTS, pa.timestamp("us"), use_deprecated_int96_timestamps=True)
    yield from (content for content, _ in READABLE.values())


def _marked(file: bytes, has_gap: bool = False) -> bytes:
    footer_at = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
    return file[:footer_at] + FOOTER_MARK + bytes([has_gap]) + file[footer_at:-8]


def seeds() -> Iterator[bytes]:
    yield _written(TEXTS, pa.string())
    yield from map(_marked, _files())
    # Few have the gap, which makes each run several times slower.
    row_groups = _written([{"x": 1, "y": "a", "z": 0.5}] * 4, THREE_COLUMNS, row_group_size=2)
    yield _marked(row_groups)
    yield _marked(row_groups, has_gap=True)
    yield _marked(READABLE["size without the dictionary's header"][0], has_gap=True)
