"""The demo's tables, and three ways of writing to them. Every row is made up."""

import json
import random
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pyarrow as pa
import pyarrow.parquet as pq

Row = dict[str, Any]
ARROW_TYPES = {
    "long": pa.int64(),
    "double": pa.float64(),
    "string": pa.string(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
}
PRODUCTS = {"kettle": 34.0, "teapot": 21.5, "mug": 8.9, "grinder": 59.0, "filter": 4.25}


class Api:
    def __init__(self, url: str) -> None:
        self.url = url
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, method: str, path: str, body: bytes | Row | None = None) -> Any:
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        request = urllib.request.Request(self.url + path, data, method=method)
        with self._opener.open(request, timeout=30) as response:
            return json.load(response)


def order() -> Row:
    product, quantity = random.choice(list(PRODUCTS)), random.randint(1, 4)
    return {
        "order_id": random.getrandbits(40),
        "placed_at": datetime.now(UTC),
        "product": product,
        "quantity": quantity,
        "total": round(PRODUCTS[product] * quantity, 2),
        "region": random.choices(["europe", "americas", "asia"], [5, 3, 2])[0],
    }


def page_view() -> Row:
    return {
        "viewed_at": datetime.now(UTC) - timedelta(seconds=random.random()),
        "visit": f"{random.getrandbits(32):08x}",
        "page": random.choice(["/", "/cart", *(f"/products/{name}" for name in PRODUCTS)]),
        "load_ms": int(random.lognormvariate(5, 0.6)),
    }


def reading() -> Row:
    return {
        "read_at": datetime.now(UTC),
        "sensor": f"aisle-{random.randint(1, 12):02}",
        "celsius": round(random.gauss(18, 1.5), 2),
    }


@dataclass
class Table:
    name: str
    columns: dict[str, str]
    new_row: Callable[[], Row]
    partition_by: tuple[str, ...] = ()
    location: str = ""

    def create(self, api: Api) -> None:
        fields = [
            {"name": name, "type": kind, "nullable": True, "metadata": {}}
            for name, kind in self.columns.items()
        ]
        request = {
            "name": self.name,
            "schema": {"type": "struct", "fields": fields},
            "partition_columns": self.partition_by,
            "properties": {"delta.targetFileSize": "1mb"},
        }
        self.location = api.call("POST", "/v1/tables", request)["location"]

    def new_parquet(self) -> tuple[bytes, int]:
        """A file of new rows, and their number."""
        schema = pa.schema({name: ARROW_TYPES[kind] for name, kind in self.columns.items()})
        rows = [self.new_row() for _ in range(random.randint(20, 200))]
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(rows, schema), sink)
        return sink.getvalue().to_pybytes(), len(rows)

    def store_file(self) -> tuple[Row, int]:
        """Writes a data file, and returns the action that adds it and its number of rows."""
        content, rows = self.new_parquet()
        name = f"part-{uuid.uuid4()}.parquet"
        (Path(self.location.removeprefix("file://")) / name).write_bytes(content)
        add = {
            "path": name,
            "size": len(content),
            "partitionValues": {},
            "modificationTime": int(time.time() * 1000),
            "dataChange": True,
            "stats": json.dumps({"numRecords": rows}),
        }
        return {"add": add}, rows


@dataclass(frozen=True)
class Written:
    rows: int
    races_lost: int = 0


def upload(api: Api, table: Table) -> Written:
    """Sends rows; deltad partitions them, writes the files and commits."""
    content, rows = table.new_parquet()
    api.call("POST", f"/v1/tables/{table.name}/append", content)
    return Written(rows)


def commit(api: Api, table: Table) -> Written:
    """Writes a file and leaves the version to deltad, which lets concurrent appends share one."""
    action, rows = table.store_file()
    api.call("POST", f"/v1/tables/{table.name}/commits", {"actions": [action]})
    return Written(rows)


def race(api: Api, table: Table) -> Written:
    """Does as an engine does: tries for the next version, and the one after if another won."""
    version = api.call("GET", f"/v1/tables/{table.name}/snapshot")["version"] + 1
    action, rows = table.store_file()
    info = {"timestamp": int(time.time() * 1000), "operation": "WRITE", "engineInfo": "deltad demo"}
    entry = f"{json.dumps({'commitInfo': info})}\n{json.dumps(action)}\n".encode()
    lost = 0
    while True:
        query = urlencode({"path": f"{table.location}/_delta_log/{version + lost:020}.json"})
        try:
            api.call("PUT", f"/v1/log?{query}", entry)
            return Written(rows, lost)
        except urllib.error.HTTPError as refusal:
            if refusal.code != 409:
                raise
            lost += 1


@dataclass(frozen=True)
class Team:
    """Writers that all wake on the same beat, so that their commits meet."""

    table: Table
    write: Callable[[Api, Table], Written]
    writers: int
    beat_s: float
    description: str


ORDERS = Table(
    "main.shop.orders",
    {
        "order_id": "long",
        "placed_at": "timestamp",
        "product": "string",
        "quantity": "long",
        "total": "double",
        "region": "string",
    },
    order,
    partition_by=("region",),
)
PAGE_VIEWS = Table(
    "main.shop.page_views",
    {"viewed_at": "timestamp", "visit": "string", "page": "string", "load_ms": "long"},
    page_view,
)
READINGS = Table(
    "main.depot.readings",
    {"read_at": "timestamp", "sensor": "string", "celsius": "double"},
    reading,
)
TEAMS = (
    Team(ORDERS, upload, 2, 1, "upload Parquet, which deltad partitions by region"),
    Team(PAGE_VIEWS, commit, 8, 0.5, "commit at once, and share versions"),
    Team(READINGS, race, 4, 1, "race for each version, as engines do"),
)
