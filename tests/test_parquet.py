"""The Parquet reader against pyarrow, on files of real writers."""

import base64
import decimal
import itertools
import os
import random
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe
import pytest

import harness
from parquet_tool import REFUSED, ParquetTool

PUBLIC_DATA = Path(os.environ.get("DELTAD_PUBLIC_DATA", harness.ROOT.parent / "shared/data"))
PUBLIC_FILES = sorted((PUBLIC_DATA / "parquet").glob("*.parquet"))
MIB = 1 << 20
TAIL_BYTES = 256 << 10

CODECS = ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]
PAGE_VERSIONS = ["1.0", "2.0"]
ENCODINGS = {
    "BOOLEAN": ["PLAIN", "RLE"],
    "INT32": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT64": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "FLOAT": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "DOUBLE": ["PLAIN", "BYTE_STREAM_SPLIT"],
    "BYTE_ARRAY": ["PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
    "FIXED_LEN_BYTE_ARRAY": ["PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
}


def integer(bits):
    top = (1 << bits - 1) - 1
    return lambda rng: rng.choice([rng.randint(-top - 1, top), rng.randrange(9), top, -top - 1])


def scaled(digits):
    return lambda rng: decimal.Decimal(f"{rng.randrange(1 - 10**digits, 10**digits)}e-2")


LEAVES = {
    pa.bool_(): lambda rng: rng.random() < 0.5,
    pa.int8(): integer(8),
    pa.int32(): integer(32),
    pa.int64(): integer(64),
    pa.uint32(): lambda rng: rng.getrandbits(32),
    pa.uint64(): lambda rng: rng.getrandbits(rng.choice([58, 61])) << rng.choice([0, 3]),
    pa.float32(): lambda rng: rng.choice([rng.random(), -0.0, float("nan")]),
    pa.float64(): lambda rng: rng.choice([rng.gauss(0, 1e9), float("inf")]),
    pa.string(): lambda rng: "part-é"[: rng.randrange(7)] + "x" * rng.randrange(20),
    pa.binary(): lambda rng: rng.randbytes(rng.randrange(12)),
    pa.binary(5): lambda rng: b"ab" + rng.randbytes(3),
    pa.date32(): lambda rng: rng.randrange(-9999, 99999),
    pa.timestamp("us", "UTC"): lambda rng: rng.randrange(-(10**15), 10**16),
    pa.decimal128(9, 2): scaled(9),
    pa.decimal128(30, 2): scaled(30),
}


def random_field(rng, name, depth):
    shape = rng.choice(["leaf", "list", "struct", "map"]) if depth else "leaf"
    if shape == "list":
        kind = pa.list_(random_field(rng, "element", depth - 1))
    elif shape == "struct":
        kind = pa.struct([random_field(rng, f"f{i}", depth - 1) for i in range(rng.randint(1, 3))])
    elif shape == "map":
        kind = pa.map_(pa.string(), random_field(rng, "value", depth - 1))
    else:
        kind = rng.choice(list(LEAVES))
    return pa.field(name, kind, nullable=rng.random() < 0.8)


def random_value(rng, field, nulls):
    kind = field.type
    if field.nullable and rng.random() < nulls:
        return None
    if pa.types.is_map(kind):
        return [
            (str(i), random_value(rng, kind.item_field, nulls)) for i in range(rng.randrange(3))
        ]
    if pa.types.is_list(kind):
        return [random_value(rng, kind.value_field, nulls) for _ in range(rng.randrange(4))]
    if pa.types.is_struct(kind):
        return {child.name: random_value(rng, child, nulls) for child in kind}
    return LEAVES[kind](rng)


def random_table(rng, rows, nested=4):
    """A column of each leaf type and some nested ones, with runs of equal values and of nulls."""
    fields = [pa.field(f"leaf{i}", kind, rng.random() < 0.7) for i, kind in enumerate(LEAVES)]
    fields += [random_field(rng, f"nested{i}", 3) for i in range(nested)]
    columns = []
    for field in fields:
        nulls, values = rng.choice([0, 0.1, 0.1, 0.5, 1]), []
        while len(values) < rows:
            values += [random_value(rng, field, nulls)] * (40 if rng.random() < 0.02 else 1)
        columns.append(pa.array(values[:rows], field.type))
    return pa.table(columns, pa.schema(fields))


def write_encoded(table, path, choice, **options):
    """Gives each column encoding number `choice` of its type, and checks that pyarrow obeyed."""
    pq.write_table(table.slice(0, 0), path)
    encodings = {
        column.path: ENCODINGS[column.physical_type][choice % len(ENCODINGS[column.physical_type])]
        for column in pq.ParquetFile(path).schema
    }
    pq.write_table(table, path, use_dictionary=False, column_encoding=encodings, **options)
    group = pq.read_metadata(path).row_group(0)
    for i, encoding in enumerate(encodings.values()):
        assert encoding in group.column(i).encodings


@pytest.fixture(scope="module")
def tool(build_dir):
    return ParquetTool(build_dir)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.parquet"


@pytest.mark.needs_public_data
@pytest.mark.parametrize("file", PUBLIC_FILES or [None], ids=lambda file: file and file.stem)
def test_public_files(tool, file):
    if not file:
        pytest.skip(f"no Parquet files in {PUBLIC_DATA / 'parquet'}; set DELTAD_PUBLIC_DATA")
    tool.assert_reads_as_pyarrow(file)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("version", PAGE_VERSIONS)
def test_every_encoding_from_pyarrow(tool, path, codec, version):
    rng = random.Random(codec + version)
    table = random_table(rng, 400)
    options = {
        "compression": codec,
        "data_page_version": version,
        "data_page_size": rng.choice([64, 1000]),
        "write_batch_size": rng.choice([7, 150]),
        "row_group_size": 333,
        "write_page_checksum": True,
    }
    for choice in range(3):
        write_encoded(table, path, choice, **options)
        tool.assert_reads_as_pyarrow(path)
    # The small limit makes chunks fall back from their dictionary to PLAIN.
    pq.write_table(table, path, dictionary_pagesize_limit=300, **options)
    tool.assert_reads_as_pyarrow(path)


@pytest.mark.parametrize("choice", [0, 1, 2, "dictionary"])
def test_pages_longer_than_a_batch(tool, path, choice):
    table = random_table(random.Random(choice), 4500, nested=1)
    if choice == "dictionary":
        pq.write_table(table, path)
    else:
        write_encoded(table, path, choice)
    tool.assert_reads_as_pyarrow(path)


@pytest.mark.parametrize(
    "options",
    [
        {"use_deprecated_int96_timestamps": True},
        {"use_deprecated_int96_timestamps": True, "use_dictionary": False},
        {"version": "1.0", "use_compliant_nested_type": False, "store_schema": False},
        {"store_decimal_as_integer": True, "write_page_index": True},
    ],
    ids=str,
)
def test_other_layouts_from_pyarrow(tool, path, options):
    pq.write_table(random_table(random.Random(str(options)), 300), path, **options)
    tool.assert_reads_as_pyarrow(path)


@pytest.mark.parametrize("codec", ["uncompressed", *CODECS[1:]])
def test_files_from_polars(tool, path, codec):
    frame = pl.from_arrow(random_table(random.Random(codec), 500))
    frame.write_parquet(path, compression=codec, row_group_size=300, data_page_size=500)
    tool.assert_reads_as_pyarrow(path)


def test_files_without_rows(tool, path):
    table = random_table(random.Random(0), 0)
    pq.ParquetWriter(path, table.schema).close()
    assert pq.read_metadata(path).num_row_groups == 0
    tool.assert_reads_as_pyarrow(path)
    pq.write_table(table, path)
    tool.assert_reads_as_pyarrow(path)


def test_field_ids(tool, path):
    fields = [pa.field("a", pa.int8(), metadata={"PARQUET:field_id": "7"}), ("b", pa.int8())]
    pq.write_table(pa.schema(fields).empty_table(), path)
    assert [column["id"] for column in tool.dump(path)[0]] == [7, None]


def test_a_small_file_costs_one_read(tool, path):
    pq.write_table(pa.table({"a": range(1000), "b": range(1000)}), path)
    assert tool.scan(path, 0, 1)["read"] == [(0, path.stat().st_size)]


def test_a_large_footer_costs_two_reads(tool, path):
    table = pa.table({"a": [1, 2]}, metadata={"note": "x" * 2 * MIB})
    pq.write_table(table, path)
    assert len(tool.scan(path)["read"]) == 2
    tool.assert_reads_as_pyarrow(path)


def write_wide(path):
    table = pa.table({f"c{i}": range(i, 100_000 + i) for i in range(8)})
    pq.write_table(table, path, compression="none", use_dictionary=False, row_group_size=50_000)


def test_only_the_asked_columns_are_read_and_neighbours_together(tool, path):
    write_wide(path)
    ranges = [(path.stat().st_size - TAIL_BYTES, TAIL_BYTES)]
    for group in map(pq.read_metadata(path).row_group, range(2)):
        for run in [1], [4, 5]:
            length = sum(group.column(i).total_compressed_size for i in run)
            ranges.append((group.column(run[0]).data_page_offset, length))
    report = tool.scan(path, 5, 1, 4)
    assert report["read"] == ranges
    assert [total for _, _, total in report["chunk"]] == [
        sum(range(start + i, start + i + 50_000)) for start in (0, 50_000) for i in (5, 1, 4)
    ]


def test_an_error_of_the_source_keeps_its_kind(tool, path):
    write_wide(path)
    for command, read in itertools.product([("dump", path), ("scan", path, 0)], "01"):
        message = tool.run(*command, status=REFUSED, PARQUET_FAIL_READ=read)
        assert message.startswith(f"503 STORE_UNAVAILABLE {path}: ")
        assert message.endswith("the store is down\n")


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY"])
def test_a_large_chunk_is_read_in_bounded_memory(tool, path, encoding):
    """The values make 125 MiB. As prefixes they take one small page."""
    rows = 4000
    table = pa.table({"a": pa.repeat(b"\1" * 32768, rows)})
    options = {"compression": "none", "use_dictionary": False, "write_batch_size": 16}
    pq.write_table(table, path, column_encoding=encoding, **options)
    [(idle_kib,)] = tool.scan(path)["peak_kib"]
    report = tool.scan(path, 0)
    assert report["chunk"] == [(rows, rows, 2 * rows)]
    assert report["peak_kib"][0][0] - idle_kib < 40 * 1024
    assert len(report["read"]) <= 2 + path.stat().st_size // (8 * MIB)
    assert sum(length for _, length in report["read"]) <= path.stat().st_size
    path.unlink()


def test_null_and_constant_columns_come_as_uniform_batches(tool, path):
    rows = 100_000
    table = pa.table({"a": pa.nulls(rows, pa.list_(pa.string())), "b": pa.repeat(3, rows)})
    pq.write_table(table, path)
    assert tool.scan(path, 0, 1)["chunk"] == [(0, rows, 0), (rows, rows, 3 * rows)]


class OpenKms(pe.KmsClient):
    def wrap_key(self, key_bytes, master_key_identifier):
        return base64.b64encode(key_bytes)


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_encrypted_files_are_refused(tool, path, plaintext_footer):
    properties = pe.CryptoFactory(lambda _: OpenKms()).file_encryption_properties(
        pe.KmsConnectionConfig(),
        pe.EncryptionConfiguration(
            footer_key="footer", column_keys={"column": ["b"]}, plaintext_footer=plaintext_footer
        ),
    )
    pq.write_table(pa.table({"a": [1], "b": [2]}), path, encryption_properties=properties)
    assert "encrypted" in tool.refusal(path)


def test_truncated_files_are_refused(tool, path):
    pq.write_table(pa.table({"a": range(1000)}), path)
    whole = path.read_bytes()
    for content, cause in [
        (b"", "too few"),
        (whole[:-1], "cut short"),
        (whole[: len(whole) // 2], "cut short"),
        (whole[:4] + whole[-20:], "does not fit"),
        (whole[:100] + whole[3000:], "column a of row group 0: the chunk lies outside the file"),
    ]:
        path.write_bytes(content)
        assert cause in tool.refusal(path)


@pytest.mark.parametrize("version", PAGE_VERSIONS)
@pytest.mark.parametrize("dictionary", [False, True])
def test_a_flipped_bit_fails_the_checksum(tool, path, version, dictionary):
    options = {"data_page_version": version, "use_dictionary": dictionary, "compression": "none"}
    pq.write_table(pa.table({"a": range(1000)}), path, write_page_checksum=True, **options)
    content = bytearray(path.read_bytes())
    content[4000] ^= 1
    path.write_bytes(content)
    assert "checksum" in tool.refusal(path)


@pytest.mark.parametrize("seed", range(12))
def test_damaged_files_are_read_or_refused(tool, path, seed):
    """The sanitizers and the tool judge each round."""
    table = random_table(random.Random(seed), 40, nested=2)
    options = {
        "compression": CODECS[seed - 6] if seed > 6 else "none",
        "data_page_version": PAGE_VERSIONS[seed // 4 % 2],
        "store_schema": False,
        "write_statistics": False,
    }
    if seed % 4 == 3:
        pq.write_table(table, path, **options)
    else:
        write_encoded(table, path, seed % 4, **options)
    rounds = 300
    assert 0 < int(tool.run("mutate", path, seed, rounds)) < rounds
