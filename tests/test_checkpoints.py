"""Tables that others wrote: public ones, random ones by delta-rs, and checkpoints of odd shapes."""

import json
import os
import random
import shutil
import tarfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake

from checkpoints import Lake, assert_same_file, exact_stats
from harness import ROOT, Storage
from tables import add, commit_key, creation, lines, ndjson, refused, write_log

PUBLIC_TABLES = Path(os.environ.get("DELTAD_PUBLIC_DATA", ROOT.parent / "shared/data"), "tables")
CAUSES = {
    "deltalog-invalid-protocol-version": "reader version",
    "deltalog-state-reconstruction-from-checkpoint-missing-protocol": "no protocol",
    "deltalog-state-reconstruction-without-metadata": "no metaData",
}


@pytest.fixture
def lake(make_deltad, tmp_path):
    folder = tmp_path / "lake"
    return Lake(make_deltad([Storage.folder(folder)]), folder)


def copy_log(table, copy, keep):
    """Copies the log's files for whose names `keep` holds."""
    shutil.copytree(
        table / "_delta_log",
        copy / "_delta_log",
        ignore=lambda _, names: [name for name in names if not keep(name)],
    )
    return copy


def is_commit(name):
    return name[20:] == ".json"


def checkpoint_versions(table):
    return sorted({int(file.name[:20]) for file in table.glob("_delta_log/0*.checkpoint.*")})


# Public tables


@pytest.fixture
def public_tables(lake):
    """Each table's folder, with what is expected of it."""
    if not (PUBLIC_TABLES / "expected.json").exists():
        pytest.skip(f"no public tables in {PUBLIC_TABLES}; set DELTAD_PUBLIC_DATA")
    tables = {}
    for archive, inside in json.loads((PUBLIC_TABLES / "expected.json").read_text()).items():
        folder = lake.folder / archive.removesuffix(".tar.zst")
        with (
            pa.CompressedInputStream(str(PUBLIC_TABLES / archive), "zstd") as stream,
            tarfile.open(fileobj=stream, mode="r|") as tar,
        ):
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(folder)
        tables |= {folder / path: expected for path, expected in inside.items()}
    assert tables
    return tables


@pytest.mark.needs_public_data
def test_public_tables_give_what_is_expected(lake, public_tables):
    found = {}
    for table, expected in public_tables.items():
        response = lake.register(table)
        if response.ok:
            response = lake.get(table, "snapshot")
        if response.ok:
            snapshot = response.json()
            assert len(lake.files(table)) == snapshot["num_files"]
            found[table] = {"version": snapshot["version"], "live_files": snapshot["num_files"]}
        else:
            cause = CAUSES.get(table.relative_to(lake.folder).parts[0], "")
            is_refusal = response.status_code < 500 and cause in response.text
            found[table] = "refuse" if is_refusal and expected == "refuse" else response.text
    assert found == public_tables


@pytest.mark.needs_public_data
def test_public_checkpoints_hold_what_their_commits_do(lake, public_tables):
    compared = 0
    for number, (table, expected) in enumerate(public_tables.items()):
        for version in checkpoint_versions(table) if expected != "refuse" else []:
            if not all(Path(commit_key(table, v)).exists() for v in range(version + 1)):
                continue
            print(table, version)
            commits = copy_log(table, lake.folder / f"commits-{number}-{version}", is_commit)
            checkpoint = copy_log(
                table,
                lake.folder / f"checkpoint-{number}-{version}",
                lambda name, v=version: name.startswith(f"{v:020}.") or not name[:20].isdigit(),
            )
            logged, found = lake.files(commits, version=version), lake.files(checkpoint)
            assert found.keys() == logged.keys()
            for path, file in found.items():
                assert_same_file(file, logged[path])
            snapshots = lake.snapshot(commits, version=version), lake.snapshot(checkpoint)
            for key in ("size_bytes", "num_records", "transactions", "domain_metadata"):
                assert snapshots[0][key] == snapshots[1][key]
            compared += 1
    assert compared > 0


# Random tables

PARTITIONS = ["plain", "a b", "50%", "x=y/z", "%2F", "naïve 東京", "q\"'\\", "a+b#?", None]
START = datetime(2026, 1, 1, tzinfo=UTC)


class RandomTable:
    def __init__(self, folder, seed):
        self.folder = folder
        self.chance = random.Random(seed)
        self.extra_columns = 0
        as_struct = seed % 2 == 1
        configuration = {
            "delta.checkpoint.writeStatsAsStruct": str(as_struct).lower(),
            "delta.checkpoint.writeStatsAsJson": str(not as_struct).lower(),
        }
        partition_by = ["part"] if seed % 3 else None
        write_deltalake(folder, self.rows(), partition_by=partition_by, configuration=configuration)

    def rows(self):
        chance = self.chance
        count = chance.randint(1, 6)

        def column(kind, make):
            return pa.array([make() if chance.random() < 0.9 else None for _ in range(count)], kind)

        point = pa.struct([("x", pa.int32()), ("label", pa.string())])
        columns = {
            "id": pa.array([chance.randrange(100) for _ in range(count)], pa.int64()),
            "part": column(pa.string(), lambda: chance.choice(PARTITIONS)),
            "text": column(pa.string(), lambda: chance.choice(PARTITIONS)),
            "single": column(pa.float32(), lambda: chance.uniform(-9, 9)),
            "real": column(pa.float64(), lambda: chance.uniform(-9, 9)),
            "price": column(pa.decimal128(9, 2), lambda: Decimal(chance.randint(-999, 999)) / 100),
            "day": column(pa.date32(), lambda: chance.randint(-30_000, 30_000)),
            "at": column(
                pa.timestamp("us", "UTC"), lambda: chance.randint(-(10**12), 10**12) * 1000
            ),
            "point": column(point, lambda: {"x": chance.randint(-5, 5), "label": "p"}),
        }
        for number in range(self.extra_columns):
            columns[f"extra{number}"] = column(pa.int16(), lambda: chance.randrange(9))
        return pa.table(columns)

    def change(self):
        chance, table = self.chance, DeltaTable(self.folder)
        step = chance.choice(["append", "txn", "txn", "delete", "overwrite", "optimize", "column"])
        if step == "delete":
            table.delete(f"id < {chance.randrange(60)}")
        elif step == "optimize":
            table.optimize.compact()
        elif step == "overwrite":
            write_deltalake(table, self.rows(), mode="overwrite")
        elif step == "txn":
            transactions = [Transaction(chance.choice("ab"), table.version())]
            properties = CommitProperties(app_transactions=transactions)
            write_deltalake(table, self.rows(), mode="append", commit_properties=properties)
        else:
            self.extra_columns += step == "column"
            write_deltalake(table, self.rows(), mode="append", schema_mode="merge")

        table = DeltaTable(self.folder)
        if chance.random() < 0.25:
            table.create_checkpoint()
        elif chance.random() < 0.3 and table.version() > 2:
            table.compact_logs(table.version() - chance.randint(1, 3), table.version())


def assert_agrees_with_delta_rs(lake, folder, version):
    theirs = DeltaTable(folder, version=version)
    actions = pa.table(theirs.get_add_actions(flatten=True)).to_pylist()
    files, snapshot = lake.files(folder, version=version), lake.snapshot(folder, version=version)

    assert sorted(
        (unquote(path), file["size"], file["partitionValues"].get("part"))
        for path, file in files.items()
    ) == sorted((unquote(a["path"]), a["size_bytes"], a.get("partition.part")) for a in actions)
    counts = [action["num_records"] for action in actions]
    assert snapshot["num_records"] == (None if None in counts else sum(counts))
    assert json.loads(snapshot["metadata"]["schemaString"]) == json.loads(theirs.schema().to_json())
    assert snapshot["metadata"]["configuration"] == theirs.metadata().configuration
    assert snapshot["protocol"]["minReaderVersion"] == theirs.protocol().min_reader_version
    for application in "ab":
        assert snapshot["transactions"].get(application) == theirs.transaction_version(application)


@pytest.mark.parametrize("seed", range(6))
def test_random_tables_agree_with_delta_rs(lake, seed):
    folder = lake.folder / "random"
    table = RandomTable(folder, seed)
    for step in range(14):
        table.change()
        if step == 4:
            DeltaTable(folder).create_checkpoint()
    newest = DeltaTable(folder).version()
    logged = {
        action["add"]["path"]: action["add"]
        for version in range(newest + 1)
        for action in lines(Path(commit_key(folder, version)).read_bytes())
        if "add" in action
    }

    oldest = checkpoint_versions(folder)[0] if seed >= 2 else 0
    for file in folder.glob("_delta_log/0*"):
        if int(file.name[:20]) < oldest:
            file.unlink()
    for version in range(oldest, newest + 1):
        assert_agrees_with_delta_rs(lake, folder, version)
        for path, file in lake.files(folder, version=version).items():
            assert_same_file(file, logged[path])


# Checkpoints of odd shapes

TEXTS = pa.map_(pa.string(), pa.string())
OTHER_COLUMNS = {
    "protocol": pa.struct([("minReaderVersion", pa.int32()), ("minWriterVersion", pa.int32())]),
    "metaData": pa.struct(
        [
            ("id", pa.string()),
            ("name", pa.string()),
            ("format", pa.struct([("provider", pa.string()), ("options", TEXTS)])),
            ("schemaString", pa.string()),
            ("partitionColumns", pa.list_(pa.string())),
            ("configuration", TEXTS),
        ]
    ),
    "txn": pa.struct([("appId", pa.string()), ("version", pa.int64())]),
    "domainMetadata": pa.struct(
        [("domain", pa.string()), ("configuration", pa.string()), ("removed", pa.bool_())]
    ),
    "checkpointMetadata": pa.struct([("version", pa.int64())]),
    "sidecar": pa.struct([("path", pa.string())]),
}
ADD_FIELDS = {
    "path": pa.string(),
    "partitionValues": TEXTS,
    "size": pa.int64(),
    "modificationTime": pa.int64(),
    "dataChange": pa.bool_(),
}
VECTOR = pa.struct(
    [
        ("storageType", pa.string()),
        ("pathOrInlineDv", pa.string()),
        ("offset", pa.int32()),
        ("sizeInBytes", pa.int32()),
        ("cardinality", pa.int64()),
    ]
)
CLASSIC = f"{5:020}.checkpoint.parquet"
UUID_NAMED = f"{5:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11"


def write_rows(table, name, actions, fields=None, **options):
    """`fields` add to or replace those of an add; None takes one away."""
    add_type = pa.struct([(n, t) for n, t in (ADD_FIELDS | (fields or {})).items() if t])
    schema = pa.schema({"add": add_type} | OTHER_COLUMNS)
    file = table / "_delta_log" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(actions, schema), file, **options)
    return file


def table_at_5(lake, name="t"):
    """A table whose log is gone up to version 5, so that only a checkpoint can open it."""
    write_log(lake.folder / name, [{"commitInfo": {}}], first=5)
    return lake.folder / name


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"row_group_size": 700, "data_page_size": 500, "use_dictionary": False},
        {"data_page_version": "2.0", "compression": "zstd", "use_compliant_nested_type": False},
    ],
)
def test_rows_come_back_as_the_actions_they_were(lake, options):
    chance = random.Random(1)
    vector = {"storageType": "u", "pathOrInlineDv": "ab^", "sizeInBytes": 3, "cardinality": 2}
    optional = {
        "tags": {"a": "1", "b": None, "c\n": '"é"'},
        "deletionVector": vector,
        "baseRowId": 7,
        "defaultRowCommitVersion": 0,
        "clusteringProvider": "liquid",
    }
    adds = [
        add(
            f"d=%20/{number}" + chance.choice(["", "é", '"']),
            number,
            partitionValues={f"k{k}": chance.choice([None, "", "v"]) for k in range(number % 4)},
            stats=json.dumps({"minValues": {"s": "é\\" * (number % 9)}, "numRecords": 5}),
            **{key: value for key, value in optional.items() if chance.random() < 0.3},
        )
        for number in range(6000)
    ]
    start = creation(configuration={"a": "1", "b": ""}, partitionColumns=["day"])
    actions = [
        *adds,
        *start,
        {"txn": {"appId": "app", "version": 9}},
        {"domainMetadata": {"domain": "kept", "configuration": "{}", "removed": False}},
        {"domainMetadata": {"domain": "gone", "configuration": "{}", "removed": True}},
    ]
    chance.shuffle(actions)
    fields = {
        "clusteringProvider": pa.string(),
        "deletionVector": VECTOR,
        "stats": pa.string(),
        "tags": TEXTS,
        "baseRowId": pa.int64(),
        "defaultRowCommitVersion": pa.int64(),
    }
    table = table_at_5(lake)
    write_rows(table, CLASSIC, actions, fields, **options)

    assert lake.files(table) == {action["add"]["path"]: action["add"] for action in adds}
    snapshot = lake.snapshot(table)
    assert snapshot["protocol"] == start[0]["protocol"]
    assert snapshot["metadata"] == start[1]["metaData"]
    assert snapshot["transactions"] == {"app": 9}
    assert snapshot["domain_metadata"] == {"kept": "{}"}
    assert snapshot["num_records"] == sum(3 if "deletionVector" in a["add"] else 5 for a in adds)


def test_blank_and_required_structs_stand_for_null(lake):
    table = table_at_5(lake)
    blank = {"storageType": "", "pathOrInlineDv": "", "sizeInBytes": 0, "cardinality": 0}
    types = OTHER_COLUMNS | {"add": pa.struct(ADD_FIELDS | {"deletionVector": VECTOR})}
    rows = [{name: {} for name in types} | a for a in (add("f", deletionVector=blank), *creation())]
    schema = pa.schema([pa.field(name, kind, nullable=False) for name, kind in types.items()])
    pq.write_table(pa.Table.from_pylist(rows, schema), table / "_delta_log" / CLASSIC)
    assert lake.files(table) == {"f": add("f")["add"]}


BIG = Decimal("-9999999999999999999999999999.9999999999")
VARIANT = pa.struct([("metadata", pa.binary()), ("value", pa.binary()), ("typed_value", pa.int8())])
# A column's type and value, and the minimum and maximum that they must give.
BOUNDS = {
    "long": (pa.int64(), -(2**63), -(2**63), -(2**63)),
    "small": (pa.decimal128(5, 3), Decimal("-0.005"), Decimal("-0.005"), Decimal("-0.005")),
    "medium": (pa.decimal128(18, 0), Decimal(10**18 - 1), 10**18 - 1, 10**18 - 1),
    "big": (pa.decimal128(38, 10), BIG, BIG, BIG),
    "single": (pa.float32(), 0.1, Decimal("0.10000000149011612"), Decimal("0.10000000149011612")),
    "day": (pa.date32(), date(1, 1, 1), "0001-01-01", "0001-01-01"),
    "millis": (pa.timestamp("ms", "UTC"), -1, *["1969-12-31T23:59:59.999Z"] * 2),
    "micros": (pa.timestamp("us", "UTC"), 807126, *["1970-01-01T00:00:00.807126Z"] * 2),
    "nanos": (
        pa.timestamp("ns", "UTC"),
        -1500,
        "1969-12-31T23:59:59.999998Z",
        "1969-12-31T23:59:59.999999Z",
    ),
    'odd "name"': (pa.struct([("in", pa.string())]), {"in": "é\n"}, *[{"in": "é\n"}] * 2),
    "nan": (pa.float64(), float("nan"), None, None),
    "infinite": (pa.float32(), float("inf"), None, None),
    "bytes": (pa.binary(), b"abc", None, None),
    "variant": (VARIANT, {"metadata": b"\1", "value": b"\0", "typed_value": 1}, None, None),
}


@pytest.mark.parametrize(
    "options", [{}, {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True}]
)
def test_statistics_are_written_from_their_struct_only_where_they_lack(lake, options):
    bounds = pa.struct([(name, row[0]) for name, row in BOUNDS.items()])
    values = {name: row[1] for name, row in BOUNDS.items()}
    parsed_type = pa.struct(
        {
            "maxValues": bounds,
            "minValues": bounds,
            "numRecords": pa.int64(),
            "tightBounds": pa.bool_(),
        }
    )
    parsed = {"numRecords": 3, "minValues": values, "maxValues": values, "tightBounds": False}
    with_text = [
        add(f"text{n}", stats='{"numRecords":1}', stats_parsed={"numRecords": 2})
        for n in range(3000)
    ]
    actions = [*with_text, add("struct", stats_parsed=parsed), add("none"), *creation()]
    table = table_at_5(lake)
    write_rows(
        table, CLASSIC, actions, {"stats": pa.string(), "stats_parsed": parsed_type}, **options
    )

    files = lake.files(table)
    assert files["text2999"]["stats"] == '{"numRecords":1}'
    assert "stats" not in files["none"]
    assert exact_stats(files["struct"]) == {
        "numRecords": 3,
        "tightBounds": False,
        "minValues": {name: row[2] for name, row in BOUNDS.items() if row[2] is not None},
        "maxValues": {name: row[3] for name, row in BOUNDS.items() if row[3] is not None},
    }
    assert lake.snapshot(table)["num_records"] is None


def test_partition_values_come_from_their_struct_if_need_be(lake):
    columns = {
        "day": (pa.date32(), date(2026, 1, 2), "2026-01-02"),
        "count": (pa.int32(), -4, "-4"),
        "price": (pa.decimal128(20, 2), Decimal("1.50"), "1.50"),
        "flag": (pa.bool_(), True, "true"),
        "at": (
            pa.timestamp("us", "UTC"),
            START + timedelta(0, 0, 1),
            "2026-01-01T00:00:00.000001Z",
        ),
        "local": (pa.timestamp("us"), 0, "1970-01-01 00:00:00.000000"),
        "text": (pa.string(), None, None),
    }
    parsed_type = pa.struct([(name, row[0]) for name, row in columns.items()])
    file = add("f", partitionValues_parsed={name: row[1] for name, row in columns.items()})
    fields = {"partitionValues": None, "partitionValues_parsed": parsed_type}
    table = table_at_5(lake)
    write_rows(table, CLASSIC, [file, *creation()], fields)
    assert lake.files(table)["f"]["partitionValues"] == {n: row[2] for n, row in columns.items()}


def v2_actions(version=5, sidecars=("one.parquet", "s3://old/t/_delta_log/_sidecars/t%20wo")):
    named = [{"sidecar": {"path": path}} for path in sidecars]
    return [*named, *creation(), {"checkpointMetadata": {"version": version}}]


@pytest.mark.parametrize("name", [CLASSIC, f"{UUID_NAMED}.parquet", f"{UUID_NAMED}.json"])
def test_a_v2_checkpoint_reads_its_sidecars(lake, name):
    table = table_at_5(lake)
    write_rows(table, "_sidecars/one.parquet", [add("a"), add("b")])
    write_rows(table, "_sidecars/t wo", [add("c")])
    if name.endswith(".json"):
        (table / "_delta_log" / name).write_bytes(ndjson(*v2_actions()))
    else:
        write_rows(table, name, v2_actions())
    assert sorted(lake.files(table)) == ["a", "b", "c"]


def test_the_parts_of_a_checkpoint_may_hold_anything(lake):
    table = table_at_5(lake)
    protocol, metadata = creation()
    for part, actions in enumerate([[add("a"), metadata], [], [protocol, add("b")]], 1):
        write_rows(table, f"{5:020}.checkpoint.{part:010}.{3:010}.parquet", actions)
    assert sorted(lake.files(table)) == ["a", "b"]


def test_a_damaged_checkpoint_is_refused_by_name(lake):
    damaged = {
        "no protocol action": creation()[1:],
        "no metaData action": creation()[:1],
        "of version 4, not 5": v2_actions(4, ()),
        "no checkpointMetadata action": v2_actions()[:-1],
        "names no file": v2_actions(5, ["..%2F..%2Fother"]),
        "row 3: add: 'size'": [*creation(), add("f", -1)],
        "row 3: add: 'path'": [*creation(), add(None)],
    }
    for number, (cause, actions) in enumerate(damaged.items()):
        table = table_at_5(lake, f"damaged{number}")
        write_rows(table, CLASSIC, actions)
        response = lake.get(table, "snapshot")
        refused(response, 422, "CORRUPT_LOG", cause)
        assert CLASSIC in response.text

    table = table_at_5(lake, "cut")
    file = write_rows(table, CLASSIC, creation())
    file.write_bytes(file.read_bytes()[:-9])
    refused(lake.get(table, "snapshot"), 422, "UNREADABLE_PARQUET", CLASSIC)

    table = table_at_5(lake, "stranger")
    write_rows(table, CLASSIC, v2_actions(5, ["data.parquet"]))
    (table / "_delta_log/_sidecars").mkdir()
    pq.write_table(pa.table({"id": [1]}), table / "_delta_log/_sidecars/data.parquet")
    refused(lake.get(table, "snapshot"), 422, "CORRUPT_LOG", "data.parquet")
