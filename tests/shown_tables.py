"""Tables that Iceberg and Delta Sharing must show as delta-rs reads them.

Each builder takes a running deltad, whose first principal is an admin, and makes a new table in its
first storage, a folder or a bucket. Every table has a unique `id` column.
"""

import datetime
import decimal
import itertools
import json
import math

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from compacting import field
from jobs import result_of
from random_tables import append
from tables import commit, create, ok, version_of

NUMBERS = itertools.count()
DAYS = [datetime.date(2026, 1, 1), datetime.date(2026, 1, 2), None]
REGIONS = ["north", "a b/c=d%20é+?#&", None]
NOON = datetime.datetime(2026, 1, 1, 12, tzinfo=datetime.UTC)


def struct(*fields):
    return {"type": "struct", "fields": list(fields)}


class ShownTable:
    """`name` is the last part of `full_name`; `location` is in the first storage."""

    def __init__(self, deltad, kind):
        self.deltad = deltad
        self.name = f"{kind}_{next(NUMBERS)}"
        self.full_name = f"main.default.{self.name}"
        self.location = f"{deltad.storages[0].url}/{self.name}"
        self.options = deltad.storage_options() if self.location.startswith("s3:") else None
        self._is_registered = False

    def create(self, *fields, **request):
        """By deltad."""
        create(self.deltad, self.name, schema=struct(*fields), location=self.location, **request)
        self._is_registered = True
        return self

    def append(self, rows, **flags):
        """By deltad."""
        ok(append(self.deltad, rows, self.name, **flags), 201)
        return self

    def write(self, rows, **options):
        """By delta-rs, which creates the table if need be."""
        write_deltalake(self.location, rows, mode="append", storage_options=self.options, **options)
        if not self._is_registered:
            self._register()
        return self

    def _register(self):
        """The gateway has already given a table in a bucket a name of its own making."""
        for table in ok(self.deltad.get("/v1/tables"))["tables"]:
            if table["location"] == self.location:
                assert self.deltad.delete(f"/v1/tables/{table['name']}").ok
        ok(self.deltad.post("/v1/tables", {"name": self.name, "location": self.location}), 201)
        self._is_registered = True

    def run(self, type, **request):
        return result_of(self.deltad, type, self.name, **request)

    def snapshot(self):
        return ok(self.deltad.get(f"/v1/tables/{self.name}/snapshot"))

    def edit_fields(self, edit, properties=None):
        """Commits the schema after `edit` has changed its list of fields."""
        snapshot = self.snapshot()
        schema = json.loads(snapshot["metadata"]["schemaString"])
        edit(schema["fields"])
        snapshot["metadata"]["configuration"] |= properties or {}
        action = {"metaData": snapshot["metadata"] | {"schemaString": json.dumps(schema)}}
        version_of(commit(self.deltad, action, table=self.name, read_version=snapshot["version"]))
        return self

    def delta_rs(self, version=None):
        return DeltaTable(self.location, version=version, storage_options=self.options)

    def rows(self, where="true", version=None):
        """What delta-rs reads, as comparable() gives it."""
        builder = QueryBuilder().register("t", self.delta_rs(version))
        return comparable(pa.table(builder.execute(f"SELECT * FROM t WHERE {where}").read_all()))


def _comparable_value(value):
    if isinstance(value, dict):
        return {key: _comparable_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_comparable_value(item) for item in value]
    return "NaN" if isinstance(value, float) and math.isnan(value) else value


def comparable(rows):
    """A pyarrow table or a list of dicts, as dicts in the order of `id`. A map is a list of pairs.

    A null stays, so a missing column makes a difference.
    """
    rows = rows.to_pylist() if isinstance(rows, pa.Table) else rows
    return sorted(_comparable_value(rows), key=lambda row: row["id"])


def sales(ids):
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "day": pa.array([DAYS[id % 3] for id in ids], pa.date32()),
            "region": pa.array([REGIONS[id // 3 % 3] for id in ids], pa.string()),
            "price": pa.array([decimal.Decimal(id - 5) / 4 for id in ids], pa.decimal128(10, 2)),
            "at": pa.array([NOON + datetime.timedelta(microseconds=id) for id in ids]),
            "weight": [id / 8 for id in ids],
            "paid": [id % 2 == 0 for id in ids],
            "code": [bytes([255, id % 256]) for id in ids],
        }
    )


def partitioned(deltad):
    """Ids 0 to 26 in two versions, by `day` and `region`, with nulls and awkward characters."""
    table = ShownTable(deltad, "partitioned")
    return table.write(sales(range(18)), partition_by=["day", "region"]).write(sales(range(18, 27)))


def nested(deltad):
    """Structs, arrays and maps inside each other, with nulls at each level."""
    point = pa.struct({"x": pa.float64(), "label": pa.string()})
    schema = pa.schema(
        {
            "id": pa.int64(),
            "owner": pa.struct({"name": pa.string(), "home": point}),
            "route": pa.list_(point),
            "grid": pa.list_(pa.list_(pa.int32())),
            "stops": pa.map_(pa.string(), point),
        }
    )
    here, nowhere = {"x": 1.5, "label": "here"}, {"x": None, "label": None}
    rows = [
        (0, {"name": "ann", "home": here}, [here, nowhere], [[1, 2], [3]], [("a", here)]),
        (1, {"name": None, "home": None}, [], [[], None], []),
        (2, None, None, None, None),
        (3, {"name": "bo", "home": nowhere}, [None, here], [[4]], [("b", None)]),
    ]
    table = ShownTable(deltad, "nested")
    for half in (rows[:2], rows[2:]):
        named = [dict(zip(schema.names, row, strict=True)) for row in half]
        table.write(pa.Table.from_pylist(named, schema))
    return table


def column_mapped(deltad, mode="name"):
    """Partitioned by `region`. Between two appends, columns are renamed and one is dropped."""

    def rows(ids, amount, city, **more):
        return {
            "id": list(ids),
            amount: [id * 10 for id in ids],
            "address": [{city: f"city {id}", "zip": id} for id in ids],
            "region": [("north", "south")[id % 2] for id in ids],
        } | more

    def rename_and_drop(fields):
        fields[1]["name"] = "net amount"
        fields[2]["type"]["fields"][0]["name"] = "town"
        del fields[4]

    table = ShownTable(deltad, "mapped").create(
        field("id"),
        field("amount"),
        field("address", struct(field("city", "string"), field("zip"))),
        field("region", "string"),
        field("scrap"),
        partition_columns=["region"],
        properties={"delta.columnMapping.mode": mode},
    )
    table.append(rows(range(4), "amount", "city", scrap=[7] * 4)).edit_fields(rename_and_drop)
    return table.append(rows(range(4, 8), "net amount", "town"))


def evolved(deltad):
    """Version 1 adds a column, and version 2 a field inside a struct."""
    table = ShownTable(deltad, "evolved").write(pa.table({"id": [0], "item": [{"size": 1.5}]}))
    table.write(pa.table({"id": [1], "item": [{"size": 2.5}], "note": ["b"]}), schema_mode="merge")
    wider = {"id": [2], "item": [{"size": 3.5, "colour": "red"}], "note": ["c"]}
    return table.write(pa.table(wider), schema_mode="merge")


def compacted(deltad, kind="compacted"):
    """Three appends to three partitions, rewritten by OPTIMIZE and checkpointed; then one more."""
    table = ShownTable(deltad, kind)
    for first in (0, 6, 12):
        table.write(sales(range(first, first + 6)), partition_by=["day"])
    assert table.run("optimize")["files_removed"] == 9
    table.run("checkpoint")
    return table.write(sales(range(18, 21)))


def vacuumed(deltad):
    """As compacted(), less the ids below 4; VACUUM has deleted every file that is not live."""
    table = compacted(deltad, "vacuumed")
    table.delta_rs().delete("id < 4")
    assert table.run("vacuum", retention_hours=0, force=True)["files"] >= 9
    return table


BUILDERS = [partitioned, nested, column_mapped, evolved, compacted, vacuumed]
