"""OPTIMIZE with `zorder_by`: the rows stay, and queries skip files. delta-rs is the reader."""

import itertools
import json
import math
import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jobs import result_of
from random_tables import (
    PRIMITIVES,
    append,
    parquet,
    query,
    random_field,
    random_rows,
    rows_of,
)
from tables import creation, lines, ok, write_log

ROWS = 40_000
FILES = 16


def fill(deltad, columns, table="t", parts=4):
    """Appends the rows, with an `id` unless they have one, in several files."""
    rows = pa.table(columns)
    if "id" not in rows.column_names:
        rows = rows.append_column("id", pa.array(range(len(rows))))
    size = math.ceil(len(rows) / parts)
    for first in range(0, len(rows), size):
        ok(append(deltad, rows.slice(first, size), table, create=True), 201)


def adds_of(deltad, table="t"):
    return lines(deltad.get(f"/v1/tables/{table}/files").content)


def files_of(deltad, table="t"):
    folder = Path(ok(deltad.get(f"/v1/tables/{table}"))["location"].removeprefix("file://"))
    return [pq.read_table(folder / add["path"]) for add in adds_of(deltad, table)]


def zorder(deltad, columns, table="t", files=FILES):
    """Aims at that many files, checks that the rows stay, and returns the target size."""
    rows_by_id = "SELECT * FROM t ORDER BY id"
    before = query(deltad, table, rows_by_id)
    target = sum(add["size"] for add in adds_of(deltad, table)) // files
    request = {"zorder_by": columns} if columns else {}
    result = result_of(deltad, "optimize", table, target_size=target, **request)
    assert result["rows"] == len(before)
    assert query(deltad, table, rows_by_id).equals(before)
    return target


def share_read(deltad, column, values):
    """The mean share of the files that the log's statistics leave for `column = value`."""
    bounds = []
    for add in adds_of(deltad):
        stats = json.loads(add["stats"])
        low, high = stats["minValues"], stats["maxValues"]
        for name in column.split("."):
            low, high = low[name], high[name]
        bounds.append((low, high))
    asked = values[:200]
    hits = sum(low <= value <= high for value in asked for low, high in bounds)
    return hits / len(asked) / len(bounds)


def draw(make, seed, count=ROWS):
    rng = random.Random(seed)
    return [make(rng) for _ in range(count)]


def even(rng):
    return rng.randrange(10**6)


KEYS = {
    "even": (even, even),
    "unlike ranges": (lambda rng: rng.randrange(-(2**62), 2**62), lambda rng: rng.randrange(100)),
    "skewed": (lambda rng: int(rng.paretovariate(0.5) * 100), lambda rng: -(rng.random() ** 20)),
    "common prefixes": (
        lambda rng: f"https://example.org/{even(rng)}",
        lambda rng: f"{rng.choice('ab')}/2026/customers/{even(rng)}",
    ),
}


@pytest.mark.parametrize("kind", KEYS)
def test_either_column_skips_files(deltad, kind):
    columns = {name: draw(make, name) for name, make in zip("xy", KEYS[kind], strict=True)}
    fill(deltad, columns | {"load": draw(lambda rng: rng.randbytes(40), 1)})
    assert share_read(deltad, "x", columns["x"]) > 0.9
    target = zorder(deltad, ["x", "y"])
    sizes = [add["size"] for add in adds_of(deltad)]
    assert target * 0.6 < min(sizes) and max(sizes) < target * 1.3
    # A square grid of 16 files would give a quarter.
    assert share_read(deltad, "x", columns["x"]) < 0.33
    assert share_read(deltad, "y", columns["y"]) < 0.33


def test_three_columns_of_which_two_are_nested(deltad):
    x, y, z = (draw(even, seed) for seed in range(3))
    fill(deltad, {"x": x, "s": [{"y": a, "t": {"z": b}} for a, b in zip(y, z, strict=True)]})
    zorder(deltad, ["x", "s.y", "s.t.z"], files=64)
    for column, values in [("x", x), ("s.y", y), ("s.t.z", z)]:
        assert share_read(deltad, column, values) < 0.35


def test_a_value_in_most_rows_leaves_the_other_column_to_order_them(deltad):
    x = draw(lambda rng: even(rng) if rng.random() < 0.2 else 500_000, 1)
    y = draw(even, 2)
    fill(deltad, {"x": x, "y": y, "load": draw(lambda rng: rng.randbytes(40), 3)})
    zorder(deltad, ["x", "y"])
    assert share_read(deltad, "x", [value for value in x if value != 500_000]) < 0.25
    assert share_read(deltad, "y", y) < 0.3


def place(value):
    """Null first, NaN last."""
    if value is None:
        return (0,)
    return (2,) if value != value else (1, value)


@pytest.mark.parametrize("type", PRIMITIVES, ids=str)
def test_files_of_one_column_do_not_overlap(deltad, type):
    rng = random.Random(str(type))
    schema = pa.schema([("id", pa.int64()), ("key", type)])
    rows = random_rows(rng, schema, 2000)
    fill(
        deltad, rows.append_column("load", [draw(lambda rng: rng.randbytes(100), 1, 2000)]), parts=2
    )
    before = rows_of(deltad)
    result_of(deltad, "optimize", zorder_by=["key"], target_size=100_000)
    assert rows_of(deltad) == before
    keys = [[place(key) for key in file["key"].to_pylist()] for file in files_of(deltad)]
    bounds = sorted((min(file), max(file)) for file in keys)
    assert len(bounds) > 1
    for (_, high), (low, _) in itertools.pairwise(bounds):
        assert high <= low


@pytest.mark.parametrize("seed", range(4))
def test_nested_rows_stay_whole(deltad, seed):
    rng = random.Random(seed)
    fields = [random_field(rng, f"c{i}", 3) for i in range(5)]
    schema = pa.schema([("id", pa.int64()), ("x", pa.int32()), ("y", pa.string()), *fields])
    fill(deltad, random_rows(rng, schema, 1500))
    before = rows_of(deltad)
    assert result_of(deltad, "optimize", zorder_by=["x", "y"], target_size=30_000)["rows"] == 1500
    assert rows_of(deltad) == before


@pytest.mark.parametrize("files", [1, FILES])
def test_many_threads_on_s3(make_deltad, minio, files):
    deltad = make_deltad([minio.new_bucket()], sections={"maintenance": {"worker_threads": 8}})
    x = draw(even, 1)
    fill(deltad, {"x": x, "y": draw(even, 2)}, parts=7)
    zorder(deltad, ["x", "y"], files=files)
    assert share_read(deltad, "x", x) <= 1.4 / math.sqrt(files)


def test_the_first_null_comes_late(deltad):
    late = [None if id > 9000 and id % 7 == 0 else id for id in range(ROWS)]
    fill(
        deltad, {"x": draw(even, 1), "n": late, "s": [None if n is None else str(n) for n in late]}
    )
    zorder(deltad, ["x", "n"])


def test_rows_within_one_file_are_ordered_too(deltad):
    fill(deltad, {"x": draw(even, 1)})
    result_of(deltad, "optimize", zorder_by=["x"])
    [file] = files_of(deltad)
    x = file["x"].to_pylist()
    assert max(abs(a - b) for a, b in zip(x, sorted(x), strict=True)) < 10**6 / 100


@pytest.mark.parametrize("keys", [1, 10**6], ids=["equal keys", "distinct keys"])
def test_a_partition_four_times_the_memory_cap(make_deltad, keys):
    """The files are small, but their rows take 520 MB."""
    deltad = make_deltad(sections={"maintenance": {"worker_memory": "128 MB"}})
    count = 130_000
    words = pa.array(draw(lambda rng: rng.randbytes(4000), 1, 20))
    x, y = (draw(lambda rng: rng.randrange(keys), seed, count) for seed in (2, 3))
    for first in range(0, count, count // 2):
        ids = range(first, first + count // 2)
        load = pa.DictionaryArray.from_arrays([id % 20 for id in ids], words)
        part = {"id": ids, "x": x[first : ids.stop], "y": y[first : ids.stop], "load": load}
        ok(append(deltad, parquet(part), create=True), 201)
    result = result_of(deltad, "optimize", zorder_by=["x", "y"], target_size=150_000)
    assert (result["rows"], result["files_removed"]) == (count, 2)
    assert result["files_added"] > 2
    found = query(deltad, sql="SELECT id, x, y FROM t ORDER BY id").to_pydict()
    assert found == {"id": list(range(count)), "x": x, "y": y}
    loads = query(deltad, sql="SELECT DISTINCT id % 20 AS n, load FROM t ORDER BY n")
    assert loads["load"].to_pylist() == words.to_pylist()
    if keys > 1:
        assert max(share_read(deltad, "x", x), share_read(deltad, "y", y)) < 0.5


def test_a_clustered_table_is_ordered_by_its_own_columns(deltad):
    fields = [
        {"name": n, "type": "long", "nullable": True, "metadata": {}} for n in ("x", "y", "id")
    ]
    features = ["clustering", "domainMetadata"]
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features}
    metadata = creation(schemaString=json.dumps({"type": "struct", "fields": fields}))[1]
    columns = json.dumps({"clusteringColumns": [["x"], ["y"]]})
    domain = {"domain": "delta.clustering", "configuration": columns, "removed": False}
    folder = deltad.data_dir / "warehouse/clustered"
    write_log(folder, [{"protocol": protocol}, metadata, {"domainMetadata": domain}])
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)
    x, y = draw(even, 1), draw(even, 2)
    fill(deltad, {"x": x, "y": y})
    target = zorder(deltad, None)
    assert max(share_read(deltad, "x", x), share_read(deltad, "y", y)) < 0.35
    assert result_of(deltad, "optimize", target_size=target)["versions"] == []
