"""`files?where=` on tables that delta-rs wrote, judged by a query engine that reads every row."""

import datetime as dt
import math
import random
import shutil
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from harness import Storage
from tables import ok, paths, refused

FILES = 12
CONDITIONS = 150
EPOCH = dt.datetime(1970, 1, 1)


def quoted(value):
    return "'" + str(value).replace("'", "''") + "'"


@dataclass
class Column:
    """`value` maps small integers to values in order, so that files cover different ranges."""

    type: pa.DataType
    value: object
    literal: object = str
    oddities: tuple = ()
    # The judge would read a bare literal of the type as a double.
    cast: str = ""


def moment(step):
    return EPOCH + dt.timedelta(microseconds=337 * step)


REAL_ODDITIES = (math.nan, math.inf, -math.inf)
COLUMNS = {
    "tiny": Column(pa.int8(), lambda k: k),
    "id": Column(pa.int64(), lambda k: 2**60 + k),
    "flag": Column(pa.bool_(), lambda k: k > 0),
    "day": Column(
        pa.date32(), lambda k: EPOCH.date() + dt.timedelta(k), lambda v: f"DATE {quoted(v)}"
    ),
    "nest.deep.n": Column(pa.int32(), lambda k: 3 * k),
    "price": Column(pa.decimal128(7, 2), lambda k: Decimal(7 * k) / 100, cast="DECIMAL(7,2)"),
    "huge": Column(pa.decimal128(38, 0), lambda k: Decimal(10**37 + k), cast="DECIMAL(38,0)"),
    "fine": Column(
        pa.decimal128(38, 18),
        lambda k: Decimal(f"{k // 4}.{k % 4:018}"),
        "{:f}".format,
        cast="DECIMAL(38,18)",
    ),
    "single": Column(pa.float32(), lambda k: k / 10, oddities=REAL_ODDITIES, cast="FLOAT"),
    "ratio": Column(pa.float64(), lambda k: k / 10, oddities=REAL_ODDITIES, cast="DOUBLE"),
    "name": Column(pa.string(), lambda k: f"o'{k + 500}", quoted, ("", "é", "😀", "\ufffd")),
    "essay": Column(pa.string(), lambda k: f"{k // 8 + 50}{'é' * 70}{k % 8}", quoted),
    "seen": Column(pa.timestamp("us", "UTC"), moment, lambda v: quoted(f"{v.isoformat()}Z")),
    "wall": Column(pa.timestamp("us"), moment, lambda v: f"TIMESTAMP {quoted(v)}"),
}
PARTITIONS = {
    "part": Column(pa.int32(), lambda k: k // 20),
    "region": Column(pa.string(), lambda k: f"r{k // 30}", quoted),
    "hour": COLUMNS["seen"],
}
EVERY_COLUMN = COLUMNS | PARTITIONS
# Those whose bounds are neither cut nor rounded.
ORDINARY = ["tiny", "id", "day", "nest.deep.n", "price", "part", "region"]


def random_values(rng, column, count):
    centre = rng.randint(-50, 50)
    spread = rng.choice([0, 3, 10])
    null_share = rng.choice([0, 0, 0, 0.3, 0.3, 1])
    values = [column.value(centre + rng.randint(0, spread)) for _ in range(count)]
    if column.oddities and rng.random() < 0.3:
        values[0] = rng.choice(column.oddities)
    return [None if rng.random() < null_share else value for value in values]


def random_file(rng, number):
    count = rng.randint(1, 6)
    arrays = {"source": pa.array([number] * count)}
    for name, column in COLUMNS.items():
        arrays[name] = pa.array(random_values(rng, column, count), column.type)
    for name, column in PARTITIONS.items():
        arrays[name] = pa.array(random_values(rng, column, 1) * count, column.type)
    deep = pa.StructArray.from_arrays([arrays.pop("nest.deep.n")], ["n"])
    arrays["nest"] = pa.StructArray.from_arrays([deep], ["deep"])
    return pa.table(arrays)


def random_condition(rng, names, depth):
    """The condition as deltad gets it, and as the judge does."""
    if depth > 0 and rng.random() < 0.5:
        form = rng.choice(["({} AND {})", "({} OR {})", "NOT ({} AND {})", "NOT ({} OR {})"])
        sides = [random_condition(rng, names, depth - 1) for _ in range(2)]
        return tuple(form.format(*spellings) for spellings in zip(*sides, strict=True))

    name = rng.choice(names)
    column = EVERY_COLUMN[name]
    forms = [f"{{c}} {operator} {{0}}" for operator in ("=", "!=", "<", "<=", ">", ">=")]
    forms += ["{0} < {c}", "{c} IS NULL", "{c} IS NOT NULL", "{c} IN ({0}, {1}, {2})"]
    forms += ["{c} NOT IN ({0}, {1})", "{c} BETWEEN {0} AND {1}", "{c} NOT BETWEEN {0} AND {1}"]
    if name in ("name", "essay"):
        prefix = column.value(rng.randint(-50, 60))[: rng.randint(1, 4)]
        forms += [f"{{c}} {like} {quoted(prefix + '%')}" for like in ("LIKE", "NOT LIKE")]
    form = rng.choice(forms)
    plain = [column.literal(column.value(rng.randint(-50, 60))) for _ in range(3)]
    typed = [f"CAST('{text}' AS {column.cast})" if column.cast else text for text in plain]
    return form.format(*plain, c=name), form.format(*typed, c=name)


@dataclass
class Lake:
    folder: Path
    table: DeltaTable
    rows: QueryBuilder
    file_names: list

    def matching(self, conditions):
        """For each condition, the files with a row that meets it. No WHERE, so no skipping."""
        tests = ", ".join(f"({text}) AS c{i}" for i, text in enumerate(conditions))
        rows = pa.table(self.rows.execute(f"SELECT source, {tests} FROM t").read_all()).to_pylist()
        return [
            {self.file_names[row["source"]] for row in rows if row[f"c{i}"]}
            for i in range(len(conditions))
        ]


def base_names(files):
    return {Path(file).name for file in files}


@pytest.fixture(scope="module", params=[1, 2, 3])
def seed(request):
    return request.param


@pytest.fixture(scope="module")
def lake(seed, tmp_path_factory):
    rng = random.Random(seed)
    folder = tmp_path_factory.mktemp("lake") / "t"
    file_names = []
    for number in range(FILES):
        rows = random_file(rng, number)
        write_deltalake(folder, rows, mode="append", partition_by=list(PARTITIONS))
        (new,) = base_names(folder.rglob("*.parquet")) - set(file_names)
        file_names.append(new)
    table = DeltaTable(folder)
    return Lake(folder, table, QueryBuilder().register("t", table), file_names)


@pytest.fixture
def served(make_deltad, lake, tmp_path):
    """Serves a copy, since a storage belongs to the first daemon that uses it."""
    folder = shutil.copytree(lake.folder, tmp_path / "lake" / "t")
    deltad = make_deltad([Storage("lake", f"file://{folder.parent}/")])
    ok(deltad.post("/v1/tables", {"name": "t", "location": f"file://{folder}"}), 201)
    return deltad


def test_no_file_with_a_matching_row_is_skipped(served, lake, seed):
    rng = random.Random(seed)
    conditions = [random_condition(rng, list(EVERY_COLUMN), 2) for _ in range(CONDITIONS)]
    wanted = lake.matching([typed for _, typed in conditions])
    skipped = 0
    for (text, _), matching in zip(conditions, wanted, strict=True):
        kept = base_names(paths(served, where=text))
        assert kept >= matching, text
        skipped += FILES - len(kept)
    assert skipped > 0.7 * sum(FILES - len(matching) for matching in wanted) > 0


def test_ordinary_types_are_skipped_as_well_as_delta_rs_does(served, lake, seed):
    rng = random.Random(seed)
    skipped_by_peer = 0
    for _ in range(CONDITIONS):
        text, _ = random_condition(rng, ORDINARY, 2)
        peer = base_names(lake.table.file_uris(file_pruning_predicate=text))
        assert base_names(paths(served, where=text)) <= peer, text
        skipped_by_peer += FILES - len(peer)
    assert skipped_by_peer > CONDITIONS


@pytest.mark.parametrize("seed", [1], indirect=True)
def test_a_bad_condition_is_refused_and_a_long_one_is_not(served):
    for text, naming in [
        ("tiny = 1 AND nope = 2", "character 14"),
        ("day = 'soon'", "'soon' does not fit 'day'"),
        ("year(day) = 2026", "functions are not supported"),
    ]:
        response = served.get("/v1/tables/t/files", params={"where": text})
        refused(response, 400, "INVALID_ARGUMENT", naming)
    listed = ",".join(map(str, range(2000)))
    assert paths(served, where=f"tiny IN ({listed})") == paths(served, where="tiny >= 0")
