"""How a rewrite encodes what it writes."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import Storage
from random_tables import parquet
from stored_tables import StoredTable

DELTAS = "DELTA_BINARY_PACKED"
ROWS = 170_000
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


@pytest.fixture
def deltad(make_deltad, tmp_path):
    return make_deltad([Storage.folder(tmp_path / "lake")])


def fields(**types):
    return [{"name": n, "type": t, "nullable": True, "metadata": {}} for n, t in types.items()]


def integer_table(deltad, rows, properties=None):
    """A table of two files, and its rows. Each column is best stored as differences."""
    rng = random.Random(1)

    def column(type, value):
        return pa.array([value(i) for i in range(rows)], type)

    def leaping(bits):
        """Wraps around, and now and then has a difference that needs every bit."""
        half = 2 ** (bits - 1)
        return lambda i: rng.randrange(-half, half) if i % 999 < 3 else (i - 99) % (2 * half) - half

    data = pa.table(
        {
            "id": column(pa.int64(), lambda i: i),
            "wide": column(pa.int64(), leaping(64)),
            "narrow": column(pa.int32(), leaping(32)),
            "short": column(pa.int16(), lambda i: i % 2**16 - 2**15),
            "day": column(pa.date32(), lambda i: date(1950, 1, 1) + timedelta(i)),
            "at": column(
                pa.timestamp("us", "UTC"),
                lambda i: NOON + timedelta(0, i, rng.randrange(999)) if i % 7 else None,
            ),
            "price": column(pa.decimal128(15, 2), lambda i: Decimal(i) / 100),
            # It starts with a dictionary, which fills up.
            "late": column(pa.int64(), lambda i: i % 3 * 2**40 if i < rows // 5 - 1000 else i),
            "list": column(pa.list_(pa.int32()), lambda i: [2 * i, None, 2 * i + 1][: i % 4]),
        }
    )
    types = {"id": "long", "wide": "long", "narrow": "integer", "short": "short", "day": "date"}
    types |= {"at": "timestamp", "price": "decimal(15,2)", "late": "long"}
    types |= {"list": {"type": "array", "elementType": "integer", "containsNull": True}}
    table = StoredTable(deltad, fields(**types), properties=properties)
    table.add(data.slice(0, rows // 2))
    table.add(data.slice(rows // 2))
    return table, data


def encodings(table):
    group = table.output().metadata.row_group(0)
    return [set(group.column(i).encodings) for i in range(group.num_columns)]


def test_integers_become_differences(deltad):
    table, data = integer_table(deltad, ROWS)
    table.rewrite()
    assert all(DELTAS in used for used in encodings(table))
    assert "RLE_DICTIONARY" in encodings(table)[data.column_names.index("late")]
    assert table.query().cast(data.schema).equals(data)


def test_a_table_can_keep_to_the_first_encodings(deltad):
    table, _ = integer_table(deltad, 2000, {"delta.parquet.format.version": "1.0.0"})
    table.rewrite()
    assert not any(DELTAS in used for used in encodings(table))


@pytest.mark.parametrize("value", ["secret-{:03}".format, lambda n: 0x0101_0101_0101 * (n + 1)])
def test_dictionaries_are_merged_without_deleted_entries(deltad, value):
    rng = random.Random(2)
    type = "string" if isinstance(value(0), str) else "long"
    properties = {"delta.parquet.compression.codec": "uncompressed"}
    table = StoredTable(deltad, fields(v=type), "deletionVectors", properties=properties)
    kept = []
    for first in (0, 20, 40):
        numbers = [rng.choice([None, 99, *range(first, first + 30)]) for _ in range(9000)]
        values = [None if n is None else value(n) for n in numbers]
        deleted = [row for row, n in enumerate(numbers) if n == 99]
        content = parquet(pa.table({"v": values}), row_group_size=5000)
        table.add(content, deletionVector=table.vector(deleted))
        kept += [v for v in values if v != value(99)]
    table.rewrite()

    (file,) = table.files()
    path = f"{table.url.removeprefix('file://')}/{file['path']}"
    assert pq.read_table(path)["v"].to_pylist() == kept
    assert "RLE_DICTIONARY" in encodings(table)[0]
    with open(path, "rb") as output:
        stored = output.read()
    gone, left = (
        value(n).encode() if type == "string" else value(n).to_bytes(8, "little") for n in (99, 5)
    )
    assert left in stored and gone not in stored
