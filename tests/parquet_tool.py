"""Runs the Parquet test program, and puts pyarrow's values in the form that it prints."""

import collections
import json
import os
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq

REFUSED = 3


class ParquetTool:
    def __init__(self, build_dir):
        self.program = build_dir / "tests/unit/parquet/parquet_tool"

    def run(self, *arguments, status=0, **environment):
        command = [self.program, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, env=os.environ | environment)
        assert done.returncode == status, done.stderr.decode()
        return (done.stderr if status else done.stdout).decode()

    def dump(self, path):
        """The columns and the rows."""
        columns, *rows = map(json.loads, self.run("dump", path).splitlines())
        return columns, rows

    def refusal(self, path):
        """The cause of an error, which must have the right kind and name the file."""
        message = self.run("dump", path, status=REFUSED)
        prefix = f"422 UNREADABLE_PARQUET {path}: "
        assert message.startswith(prefix)
        return message.removeprefix(prefix)

    def copy(self, path, to, codec="snappy", merged=1, deltas=False):
        """Writes the file anew, with `merged` row groups to each one. Returns the peak in KiB."""
        number = {"none": 0, "snappy": 1, "zstd": 6}[codec]
        extra = ["deltas"] * deltas
        return self._report("copy", path, to, number, merged, *extra)["peak_kib"][0][0]

    def scan(self, path, *columns):
        """Tuples by name: read (offset, length), chunk (values, uniform slots, sum), peak_kib."""
        return self._report("scan", path, *columns)

    def _report(self, *arguments):
        # AddressSanitizer's quarantine would count freed memory towards the peak.
        options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
        report = collections.defaultdict(list)
        for line in self.run(*arguments, ASAN_OPTIONS=options).splitlines():
            word, *numbers = line.split()
            report[word].append(tuple(map(int, numbers)))
        return report

    def assert_reads_as_pyarrow(self, path):
        file = pq.ParquetFile(path, coerce_int96_timestamp_unit="us")
        columns, rows = self.dump(path)
        for column, expected in zip(columns, file.schema, strict=True):
            _assert_same_column(column, expected)
        table = file.read()
        assert len(rows) == table.num_rows
        for name, column in zip(table.column_names, table.columns, strict=True):
            values = [value for chunk in column.chunks for value in _printed(chunk)]
            assert [row[name] for row in rows] == values, name


def exact_columns(path):
    """What pyarrow reads, in a form in which NaN equals itself and the zeros differ."""
    table = pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
    return [[value for chunk in column.chunks for value in _printed(chunk)] for column in table]


def _assert_same_column(column, expected):
    assert column["path"] == expected.path
    assert column["type"] == expected.physical_type
    assert column["definition"] == expected.max_definition_level
    assert column["repetition"] == expected.max_repetition_level
    logical = json.loads(expected.logical_type.to_json())
    shared = logical.keys() & column["logical"].keys()
    assert {key: column["logical"][key] for key in shared} == {key: logical[key] for key in shared}


def _printed(array):
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _printed(array.storage)
    if pa.types.is_nested(kind):
        valid = array.is_valid().to_pylist()
        return [item if ok else None for item, ok in zip(_nested(array), valid, strict=True)]
    if pa.types.is_float16(kind):
        array = array.view(pa.binary(2))
    elif pa.types.is_floating(kind) or pa.types.is_temporal(kind):
        array = array.view(pa.int32() if kind.bit_width == 32 else pa.int64())
    return [_scalar(value, kind) for value in array.to_pylist()]


def _nested(array):
    kind = array.type
    if pa.types.is_struct(kind):
        names = [field.name for field in kind]
        fields = [_printed(array.field(i)) for i in range(len(names))]
        return [dict(zip(names, values, strict=True)) for values in zip(*fields, strict=True)]
    items = _printed(array.values)
    if pa.types.is_map(kind):
        items = [list(entry.values()) for entry in items]
    offsets = array.offsets.to_pylist()
    return [items[offsets[i] : offsets[i + 1]] for i in range(len(array))]


def _scalar(value, kind):
    if value is not None and pa.types.is_decimal(kind):
        numerator, denominator = value.as_integer_ratio()
        return (numerator * 10**kind.scale // denominator).to_bytes(32, signed=True).hex()
    if isinstance(value, str):
        value = value.encode()
    return value.hex() if isinstance(value, bytes) else value
