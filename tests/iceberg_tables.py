"""What every Iceberg client is held to: tables beyond those of shown_tables, filters, refusals."""

import datetime
import decimal
import json
import math

import pyarrow as pa

import shown_tables
from compacting import VECTORS, Table, field
from random_tables import parquet
from shown_tables import NOON, ShownTable, comparable, struct

PARTITION_VALUES = {
    "boolean": pa.array([True, False, None]),
    "byte": pa.array([-128, 0, None], pa.int8()),
    "integer": pa.array([2**31 - 1, 0, None], pa.int32()),
    "long": pa.array([-(2**63), 0, None]),
    "float": pa.array([0.1, 0.0, None], pa.float32()),
    "double": pa.array([-(2.0**100), 0.0, None]),
    "decimal(20,2)": pa.array([decimal.Decimal("-1.28"), 0, None], pa.decimal128(20, 2)),
    "string": pa.array(["a/b=%20 é", "null", None]),
    "binary": pa.array([b"abc", b"0", None]),
    "date": pa.array([datetime.date(1969, 12, 31), datetime.date(1970, 1, 1), None]),
    "timestamp": pa.array([-1, 0, None], pa.timestamp("us", "UTC")),
    "timestamp_ntz": pa.array([2**50, 0, None], pa.timestamp("us")),
}


def array(element):
    return {"type": "array", "elementType": element, "containsNull": True}


def partitioned_by_every_type(deltad):
    """The columns have names that Avro does not allow."""
    fields = [field(f"{index}-key", type) for index, type in enumerate(PARTITION_VALUES)]
    keys = {f"{index}-key": values for index, values in enumerate(PARTITION_VALUES.values())}
    table = ShownTable(deltad, "keys").create(field("id"), *fields, partition_columns=list(keys))
    return table.append({"id": [0, 1, 2]} | keys)


def mapped_by_id(deltad):
    return shown_tables.column_mapped(deltad, "id")


def mapped_collections(deltad):
    tags = {"type": "map", "keyType": "string", "valueType": array("long")}
    table = ShownTable(deltad, "collections").create(
        field("id"),
        field("route", array(struct(field("x")))),
        field("tags", tags | {"valueContainsNull": True}),
        properties={"delta.columnMapping.mode": "name"},
    )
    tags = pa.array([[("a", [1, None])], None], pa.map_(pa.string(), pa.list_(pa.int64())))
    return table.append({"id": [0, 1], "route": [[{"x": 1}, None], []], "tags": tags})


def empty(deltad):
    return ShownTable(deltad, "empty").create(field("id"))


BUILDERS = [
    *shown_tables.BUILDERS,
    *(partitioned_by_every_type, mapped_by_id, mapped_collections, empty),
]


class ForeignTable(Table):
    """Files as other writers leave them, in a folder."""

    def rows(self):
        return comparable(self.query())


def with_ids(columns, *ids):
    rows = pa.table(columns)
    numbered = zip(rows.schema, ids, strict=True)
    fields = [column.with_metadata({"PARQUET:field_id": str(id)}) for column, id in numbered]
    return rows.cast(pa.schema(fields))


def mapped(name, id, type="long"):
    ids = {"delta.columnMapping.id": id, "delta.columnMapping.physicalName": f"col-{id}"}
    return field(name, type, **ids)


def older_files(deltad):
    """Narrower types, INT96, an older name for elements, a stray column, and no statistics."""
    fields = [field("id"), field("ratio", "double"), field("at", "timestamp")]
    table = ForeignTable(deltad, fields=[*fields, field("tags", array("string"))])
    rows = {
        "id": pa.array([0, 1], pa.int32()),
        "stray": [{"x": 1}, None],
        "ratio": pa.array([0.1, None], pa.float32()),
        "at": [NOON, None],
        "tags": [["a", None], None],
    }
    options = {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False}
    table.add(parquet(rows, store_schema=False, **options), stats=None)
    table.add({"id": [2]})
    return table.register()


def with_partition_column_in_files(deltad):
    """The log's value counts. Ids 0 and 1 are in the partition `new`."""
    table = ForeignTable(deltad, partitions=["part"])
    table.add({"id": [0, 1], "part": ["old", None]}, partitionValues={"part": "new"})
    table.add({"id": [2], "part": ["new"]}, partitionValues={"part": None})
    return table.register()


def with_deleted_rows(deltad):
    table = ForeignTable(deltad, "deletionVectors", properties=VECTORS)
    table.add({"id": [0, 1, 2]}, deletionVector=table.vector([1]))
    return table.register()


def widened_to_double(deltad):
    changes = {"delta.typeChanges": [{"fromType": "integer", "toType": "double"}]}
    table = ForeignTable(deltad, fields=[field("id"), field("size", "double", **changes)])
    table.add({"id": [0], "size": pa.array([7], pa.int32())})
    return table.register()


def with_foreign_ids(deltad):
    table = ForeignTable(deltad, fields=[field("id"), field("size")])
    table.add(with_ids({"id": [0], "size": [7]}, 2, 1))
    return table.register()


def with_elements_without_ids(deltad):
    """As Spark writes the arrays of a column-mapped table."""
    table = ForeignTable(
        deltad,
        "columnMapping",
        fields=[mapped("id", 1), mapped("sizes", 2, array("long"))],
        properties={"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "2"},
    )
    table.add(with_ids({"col-1": [0], "col-2": [[7, 8]]}, 1, 2))
    return table.register()


def with_distant_int96(deltad):
    table = ForeignTable(deltad, fields=[field("id"), field("until", "timestamp")])
    rows = {"id": [0], "until": [NOON.replace(year=9999)]}
    stats = {"numRecords": 1, "maxValues": {"until": "9999-01-01T12:00:00.000Z"}}
    content = parquet(rows, store_schema=False, use_deprecated_int96_timestamps=True)
    table.add(content, stats=json.dumps(stats))
    return table.register()


REWRITE = {"type": "optimize", "zorder_by": ["id"]}
# A builder, what the refusal says, and the job that it recommends.
REFUSALS = [
    (with_deleted_rows, "deletion vector.*deltactl purge", {"type": "purge"}),
    (widened_to_double, "'size'.*not promote to double.*--zorder-by", REWRITE),
    (with_distant_int96, "'until'.*INT96.*--zorder-by", REWRITE),
    (with_foreign_ids, "'id'.*field id 2.*--zorder-by", REWRITE),
    (with_elements_without_ids, "no field id.*--zorder-by", REWRITE),
]


def extremes(deltad):
    """Ids 0 to 3, a file for each pair, with values that delta-rs's statistics cut or round."""
    digits = decimal.Decimal(10**25)
    rows = pa.table(
        {
            "id": range(4),
            "name": ["a", "m" * 100 + "é", "x" * 100, None],
            "at": [NOON + datetime.timedelta(microseconds=us) for us in (0, 999, 5001, 5999)],
            "amount": pa.array([1, digits + 1, 3 * digits - 1, None], pa.decimal128(30, 0)),
            "ratio": [0.5, math.nan, 2.5, 3.5],
            "item": [{"size": 1}, {"size": 2}, {"size": 3}, None],
        }
    )
    return ShownTable(deltad, "extremes").write(rows[:2]).write(rows[2:])


# A condition on extremes(), the ids that meet it, and how many files a reader must open.
BOUND_FILTERS = [
    ("id >= 2", [2, 3], 1),
    (f"name = '{'m' * 100}é'", [1], 1),
    (f"name >= '{'x' * 100}'", [2], 1),
    ("name IS NULL", [3], 1),
    ("\"at\" = '2026-01-01T12:00:00.000999+00:00'", [1], 1),
    ("\"at\" > '2026-01-01T12:00:00.005998+00:00'", [3], 1),
    (f"amount = {10**25 + 1}", [1], 1),
    (f"amount = {3 * 10**25 - 1}", [2], 1),
    ("ratio < 1", [0], 1),
    ("item.size = 3", [2], 1),
]
# The same on shown_tables.partitioned(), which has 18 files.
PARTITION_FILTERS = [
    ("day = '2026-01-02'", [id for id in range(27) if id % 3 == 1], 6),
    ("day IS NULL AND region = 'north'", [2, 11, 20], 2),
    ("region = 'a b/c=d%20é+?#&'", [id for id in range(27) if id // 3 % 3 == 1], 6),
    ("region IS NULL AND id >= 18", [24, 25, 26], 3),
]
FILTERS = [(extremes, BOUND_FILTERS), (shown_tables.partitioned, PARTITION_FILTERS)]
