"""Seeded random tables, and the ways to send them to deltad and read them back with delta-rs."""

import datetime
import decimal
import io
import math

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder

EPOCH = datetime.datetime(1970, 1, 1)
PRIMITIVES = [
    *(pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64()),
    *(pa.string(), pa.binary(), pa.date32(), pa.timestamp("us", "UTC"), pa.timestamp("us")),
    *(pa.decimal128(5, 2), pa.decimal128(18, 0), pa.decimal128(19, 4), pa.decimal128(38, 10)),
]


def random_field(rng, name, depth):
    return pa.field(name, random_type(rng, depth), nullable=rng.random() < 0.7)


def random_type(rng, depth):
    """Structs, arrays and maps up to `depth` deep."""
    kind = rng.choice(["primitive", "struct", "struct", "array", "map"]) if depth else "primitive"
    if kind == "struct":
        return pa.struct([random_field(rng, f"f{i}", depth - 1) for i in range(rng.randint(1, 3))])
    if kind == "array":
        return pa.list_(random_field(rng, "element", depth - 1))
    if kind == "map":
        return pa.map_(pa.string(), random_field(rng, "value", depth - 1))
    return rng.choice(PRIMITIVES)


def random_primitive(rng, type):
    if pa.types.is_integer(type):
        most = 2 ** (type.bit_width - 1)
        return rng.choice([-most, most - 1, rng.randrange(-most, most)])
    if pa.types.is_decimal(type):
        most = 10**type.precision - 1
        return decimal.Decimal(f"{rng.choice([-most, rng.randint(-most, most)])}e-{type.scale}")
    if pa.types.is_timestamp(type):
        moment = EPOCH + datetime.timedelta(microseconds=rng.randint(-(2**54), 2**57))
        return moment.replace(tzinfo=datetime.UTC if type.tz else None)
    text = "".join(rng.choices("abé😀 ", k=rng.randrange(12)))
    return {
        pa.bool_(): rng.random() < 0.5,
        pa.float32(): rng.randint(-999, 999) / 8,
        pa.float64(): rng.choice([math.inf, math.nan, rng.random(), rng.random()]),
        pa.string(): text,
        pa.binary(): b"\xff\0" + text.encode(),
        pa.date32(): EPOCH.date() + datetime.timedelta(rng.randint(-9999, 99999)),
    }[type]


def random_value(rng, field):
    type = field.type
    if field.nullable and rng.random() < 0.2:
        return None
    if pa.types.is_struct(type):
        return {child.name: random_value(rng, child) for child in type}
    if pa.types.is_map(type):
        return [(f"k{i}", random_value(rng, type.item_field)) for i in range(rng.randrange(4))]
    if pa.types.is_list(type):
        return [random_value(rng, type.value_field) for _ in range(rng.randrange(4))]
    return random_primitive(rng, type)


def random_rows(rng, schema, count, first_id=0):
    """The column `id` counts up."""
    rows = [{field.name: random_value(rng, field) for field in schema} for _ in range(count)]
    return pa.Table.from_pylist(
        [row | {"id": id} for id, row in enumerate(rows, first_id)], schema=schema
    )


def parquet(table, **options):
    out = io.BytesIO()
    pq.write_table(pa.table(table), out, **options)
    return out.getvalue()


def append(deltad, data, table="t", *, key=None, principal=None, **flags):
    """`data` is a request's body, or what pyarrow makes a table of. Returns the response."""
    return deltad.post(
        f"/v1/tables/{table}/append",
        data=parquet(data) if isinstance(data, pa.Table | dict) else data,
        params={name: str(value).lower() for name, value in flags.items()},
        headers={"Idempotency-Key": key} if key else {},
        principal=principal,
    )


def query(deltad, table="t", sql="SELECT * FROM t"):
    """What delta-rs reads."""
    location = deltad.get(f"/v1/tables/{table}").json()["location"]
    options = deltad.storage_options() if location.startswith("s3:") else None
    builder = QueryBuilder().register("t", DeltaTable(location, storage_options=options))
    return pa.table(builder.execute(sql).read_all())


def plain(value):
    """For comparing rows: a null field is as good as an absent one, and NaN equals NaN."""
    if isinstance(value, pa.Table):
        return plain(value.to_pylist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return "NaN" if isinstance(value, float) and math.isnan(value) else value


def same_rows(found, wanted):
    """In any order: without ORDER BY, even the batches of one file come as they are ready."""
    return found.equals(wanted) or sorted(plain(found), key=repr) == sorted(plain(wanted), key=repr)


def rows_of(deltad, table="t"):
    """As plain() gives them, by `id`."""
    return sorted(plain(query(deltad, table)), key=lambda row: row["id"])
