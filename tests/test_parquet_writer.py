"""The Parquet writer against pyarrow and Polars, by copying files."""

import decimal
import json
import math
import random

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from parquet_tool import ParquetTool, exact_columns
from test_parquet import PUBLIC_DATA, PUBLIC_FILES, random_table


@pytest.fixture(scope="module")
def tool(build_dir):
    return ParquetTool(build_dir)


@pytest.fixture
def copied(tool, tmp_path):
    """Has pyarrow write a table, and gives the paths of that file and of our checked copy."""

    def copy(table, arrow=None, **options):
        original, ours = tmp_path / "original.parquet", tmp_path / "ours.parquet"
        pq.write_table(table, original, **arrow or {})
        tool.copy(original, ours, **options)
        assert pq.read_schema(ours).equals(pq.read_schema(original), check_metadata=True)
        if not pq.read_table(ours).equals(pq.read_table(original)):
            assert exact_columns(ours) == exact_columns(original)
        return original, ours

    return copy


def chunks(path):
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return [group.column(i) for group in groups for i in range(metadata.num_columns)]


def bounds(chunk):
    stats = chunk.statistics
    return (stats.min_raw, stats.max_raw) if stats.has_min_max else None


def describe(column):
    logical = json.loads(column.logical_type.to_json())
    logical.pop("is_from_converted_type", None)
    return column.path, column.physical_type, column.max_definition_level, logical


@pytest.mark.needs_public_data
@pytest.mark.parametrize("file", PUBLIC_FILES or [None], ids=lambda file: file and file.stem)
def test_public_files(tool, tmp_path, file):
    if not file:
        pytest.skip(f"no Parquet files in {PUBLIC_DATA / 'parquet'}; set DELTAD_PUBLIC_DATA")
    ours = tmp_path / "ours.parquet"
    tool.copy(file, ours, "zstd", deltas=True)
    assert exact_columns(ours) == exact_columns(file)
    schemas = [list(map(describe, pq.ParquetFile(path).schema)) for path in (ours, file)]
    assert schemas[0] == schemas[1]


@pytest.mark.parametrize("seed", range(18))
def test_random_schemas_keep_their_rows_and_statistics(tool, copied, seed):
    rng = random.Random(seed)
    table = random_table(rng, rng.choice([1, 9, 300, 1500]))
    arrow = {"row_group_size": 700, "store_decimal_as_integer": seed % 4 == 0}
    codec = ["none", "snappy", "zstd"][seed % 3]
    original, ours = copied(table, arrow, codec=codec, deltas=seed % 2)
    assert exact_columns(ours) == exact_columns(original)
    assert tool.dump(ours) == tool.dump(original)
    for mine, theirs in zip(chunks(ours), chunks(original), strict=True):
        assert mine.num_values == theirs.num_values
        assert mine.statistics.null_count == theirs.statistics.null_count
        if bounds(mine) or mine.physical_type != "FLOAT":  # only these hold NaN
            assert repr(bounds(mine)) == repr(bounds(theirs)), mine.path_in_schema


def long_table(rows=150_000):
    rng = random.Random(0)
    return pa.table(
        {
            "id": range(10**12, 10**12 + rows),
            "wrapping": pa.array([(i * 1001 + 2**31 - 9) % 2**32 for i in range(rows)], "uint32"),
            "few": [rng.choice(["a", "bb", "", None, "c" * 40]) for _ in range(rows)],
            "unique": [rng.randbytes(8).hex() for _ in range(rows)],
            "few_at_first": [f"value {i if i > 40_000 else i % 9:012}" for i in range(rows)],
            "late": [f"v{i % 7}" if i > 70_000 else None for i in range(rows)],
            "late_unique": [rng.random() if i > 70_000 else None for i in range(rows)],
            "null": pa.nulls(rows, pa.string()),
            "flag": [i % 1000 < 300 for i in range(rows)],
            "lists": [list(range(50_000 if i == 77 else i % 4)) for i in range(rows)],
        }
    )


@pytest.mark.parametrize("deltas", [False, True])
def test_chunks_of_many_pages(copied, deltas):
    table = long_table()
    _, ours = copied(table, {"row_group_size": 9999}, codec="zstd", merged=99, deltas=deltas)
    assert pl.read_parquet(ours).equals(pl.from_arrow(table))
    by_name = {chunk.path_in_schema: chunk for chunk in chunks(ours)}
    with_dictionary = {name for name, chunk in by_name.items() if chunk.has_dictionary_page}
    assert {"few", "few_at_first", "late"} <= with_dictionary
    assert not {"id", "unique", "flag"} & with_dictionary
    full = by_name["few_at_first"]
    assert full.data_page_offset - full.dictionary_page_offset < 1 << 20
    assert bounds(full) == (b"value 000000000000", b"value 000000149999")
    assert ("DELTA_BINARY_PACKED" in by_name["id"].encodings) == deltas
    assert deltas or not any("DELTA_BINARY_PACKED" in chunk.encodings for chunk in chunks(ours))


def test_files_are_about_as_small_as_pyarrows(copied):
    original, ours = copied(long_table(), {"compression": "zstd"}, codec="zstd")
    assert ours.stat().st_size < 1.05 * original.stat().st_size


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([1, 2**64 - 1], "uint64"), (1, -1)),
        ([0.0], (-0.0, 0.0)),
        ([-0.0], (-0.0, 0.0)),
        ([1.0, math.nan, 3.0], None),
        ([-math.inf, math.inf], (-math.inf, math.inf)),
        ([decimal.Decimal(-1), decimal.Decimal(1)], (b"\xff", b"\x01")),
        (["a", "é"], (b"a", "é".encode())),
        (["a" * 256], (b"a" * 256, b"a" * 256)),
        (["a" * 257], (b"a" * 256, b"a" * 255 + b"b")),
        (["€" * 99], (("€" * 85).encode(), ("€" * 84 + "₭").encode())),
        (["\ud7ff" * 99], (("\ud7ff" * 85).encode(), ("\ud7ff" * 84 + "\ue000").encode())),
        (["\x7f" + "\U0010ffff" * 99], (("\x7f" + "\U0010ffff" * 63).encode(), "\x80".encode())),
        ([b"a" + b"\xff" * 300], (b"a" + b"\xff" * 255, b"b")),
        ([b"\xff" * 300], None),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_bounds(copied, values, expected):
    [chunk] = chunks(copied(pa.table({"a": values}))[1])
    assert repr(bounds(chunk)) == repr(expected)


def test_annotations_ids_and_properties(copied):
    kinds = [pa.timestamp(unit, zone) for unit in ("ms", "us", "ns") for zone in (None, "UTC")]
    kinds += [pa.time32("ms"), pa.time64("us"), pa.uint8(), pa.int16(), pa.uuid(), pa.json_()]
    fields = [
        pa.field(f"é {i}", kind, metadata={"PARQUET:field_id": str(i)})
        for i, kind in enumerate(kinds)
    ]
    original, ours = copied(pa.schema(fields, {"key": "value"}).empty_table())
    assert pq.ParquetFile(ours).schema.equals(pq.ParquetFile(original).schema)
    assert pq.read_metadata(ours).metadata[b"key"] == b"value"
    ids = [field.metadata[b"PARQUET:field_id"] for field in pq.read_schema(ours)]
    assert list(map(int, ids)) == list(range(len(kinds)))


def test_memory_holds_one_row_group(tool, tmp_path):
    """The file has 64 MiB that do not compress, in row groups of 2 MiB."""
    rng = random.Random(0)
    original, ours = tmp_path / "original.parquet", tmp_path / "ours.parquet"
    table = pa.table({"a": [rng.randbytes(4096) for _ in range(16384)]})
    pq.write_table(table, original, row_group_size=512)
    [(idle_kib,)] = tool.scan(original)["peak_kib"]
    assert tool.copy(original, ours) - idle_kib < 40 * 1024
    assert pq.read_table(ours).equals(table)
    original.unlink()
    ours.unlink()
