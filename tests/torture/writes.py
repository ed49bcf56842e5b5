"""One write by each front, as a request that can be sent any number of times."""

import json
import re
import time
import uuid
from collections.abc import Callable
from typing import Any

import requests
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from managed_tables import DEFAULT_SCHEMA
from tables import commit_key, ndjson

from . import history as h
from .lake import Json, Lake, Table, Unexpected, parquet
from .model import commit_path

RACES = re.compile(
    "VERSION_EXISTS|CONCURRENT_|ConditionalCheckFailed|CommitVersionConflict"
    "|FILES_MISSING|VACUUM has deleted"
)
ALWAYS_UNKNOWN = "cannot be told"
"""A DynamoDB claim's retry once the data directory is lost."""


class Write:
    """`send` takes the mark. `version` is the one that an engine has chosen."""

    def __init__(
        self,
        lake: Lake,
        table: Table,
        front: str,
        send: Callable[[str], requests.Response],
        version: int | None = None,
        mark: str | None = None,
        **change: Any,
    ) -> None:
        self.lake, self.table, self.front = lake, table, front
        self.mark, self.version = mark or new_mark(lake), version
        self.landed = False
        self._send = send
        lake.history.record(h.Asked(table.folder, self.mark, front, **change))

    def attempt(self) -> bool:
        """Sends it once, and returns whether to stop sending."""
        record = self.lake.history.record
        try:
            response = self._send(self.mark)
        except requests.RequestException as error:
            record(h.Unanswered(self.mark, type(error).__name__))
            return False
        if response.status_code == 503 or "CommitStateUnknown" in response.text:
            record(h.Unanswered(self.mark, response.text))
            forgotten = self.front == "DynamoDB" and self.lake.wiped.is_set()
            return forgotten and ALWAYS_UNKNOWN in response.text
        if response.ok:
            version = response.json()["version"] if self.version is None else self.version
            record(h.Acknowledged(self.mark, version))
            self.table.acknowledged = max(self.table.acknowledged, version)
            self.landed = True
            return True
        record(h.Refused(self.mark, response.text))
        if not RACES.search(response.text):
            raise Unexpected(response)
        return True

    def settle(self) -> bool:
        """Sends it until its outcome is known, and returns whether it landed."""
        while not self.attempt():
            self.lake.pause(0.1)
        return self.landed


def new_mark(lake: Lake) -> str:
    return f"write-{next(lake.numbers)}"


def _keyed(lake: Lake, table: Table, tail: str, **body: Any) -> Callable[[str], requests.Response]:
    route = table.route(tail)
    return lambda mark: lake.deltad.post(route, headers={"Idempotency-Key": mark}, **body)


def commit(lake: Lake, table: Table, request: Json, **change: list[int]) -> Write:
    send = _keyed(lake, table, "commits", json=request)
    return Write(lake, table, "REST commit", send, None, None, **change)


def by_rest(lake: Lake, table: Table) -> Write:
    action, rows = lake.upload(table)
    return commit(lake, table, {"actions": [action]}, adds=rows)


def by_append(lake: Lake, table: Table) -> Write:
    rows = lake.new_rows()
    return Write(
        lake, table, "append", _keyed(lake, table, "append", data=parquet(rows)), adds=rows
    )


def restore(lake: Lake, table: Table, version: int) -> Write:
    send = _keyed(lake, table, "restore", json={"version": version})
    return Write(lake, table, "restore", send, restores=version)


def commit_info(mark: str, **fields: object) -> Json:
    return {"commitInfo": {"operation": "WRITE", "txnId": str(uuid.uuid4()), "mark": mark} | fields}


def put_log(
    lake: Lake, table: Table, version: int, mark: str, actions: list[Json], **change: list[int]
) -> Write:
    query = {"path": commit_key(lake.url(table), version)}

    def send(_: str) -> requests.Response:
        return lake.deltad.put("/v1/log", ndjson(*actions), params=query)

    return Write(lake, table, "PUT /v1/log", send, version, mark, **change)


def by_log(lake: Lake, table: Table) -> Write:
    (action, rows), mark = lake.upload(table), new_mark(lake)
    version = lake.get(table.route("snapshot"))["version"] + 1
    return put_log(lake, table, version, mark, [commit_info(mark), action], adds=rows)


def _dynamodb(lake: Lake, operation: str, body: Json) -> Json:
    """The options of a signed request."""
    who, data = lake.deltad.principals[0], json.dumps({"TableName": "delta_log"} | body)
    headers = {
        "Content-Type": "application/x-amz-json-1.0",
        "X-Amz-Target": f"DynamoDB_20120810.{operation}",
    }
    request = AWSRequest("POST", f"{lake.deltad.url}/", headers, data)
    SigV4Auth(Credentials(who.name, who.secret), "dynamodb", "us-east-1").add_auth(request)
    return {"data": data, "headers": dict(request.headers), "token": ""}


def by_dynamodb(lake: Lake, table: Table) -> Write:
    """As Spark's log store does it."""
    (action, rows), mark = lake.upload(table), new_mark(lake)
    path, at_least = {"S": lake.url(table).replace("s3:", "s3a:")}, table.acknowledged
    equal = {"tablePath": {"ComparisonOperator": "EQ", "AttributeValueList": [path]}}
    query = {"KeyConditions": equal, "ConsistentRead": True, "ScanIndexForward": False, "Limit": 1}
    (newest,) = lake.call("POST", "/", **_dynamodb(lake, "Query", query)).json()["Items"]
    version = int(newest["fileName"]["S"].removesuffix(".json")) + 1
    lake.history.record(h.Read(table.folder, "DynamoDB read", version - 1, at_least))

    name = commit_path(version).removeprefix("_delta_log/")
    temp = f".tmp/{name}.{uuid.uuid4()}"
    lake.put(table, f"_delta_log/{temp}", ndjson(commit_info(mark), action))
    item = {"fileName": {"S": name}, "tempPath": {"S": temp}, "complete": {"S": "false"}}
    claim = {"Item": item | {"tablePath": path}, "Expected": {"fileName": {"Exists": False}}}

    def send(_: str) -> requests.Response:
        return lake.deltad.post("/", **_dynamodb(lake, "PutItem", claim))

    return Write(lake, table, "DynamoDB", send, version, mark, adds=rows)


def by_unity(lake: Lake, table: Table) -> Write:
    (action, rows), mark = lake.upload(table), new_mark(lake)
    route, at_least = f"{DEFAULT_SCHEMA}/tables/{table.name}", table.acknowledged
    newest = lake.get(route)["latest-table-version"]
    lake.history.record(h.Read(table.folder, "Unity Catalog read", newest, at_least))

    before_ms = lake.get(table.route("snapshot"), version=newest)["timestamp"]
    at_ms = max(before_ms + 1, int(time.time() * 1000))
    content = ndjson(commit_info(mark, inCommitTimestamp=at_ms), action)
    name = f"{newest + 1:020}.{uuid.uuid4()}.json"
    lake.put(table, f"_delta_log/_staged_commits/{name}", content)
    staged = {"version": newest + 1, "timestamp": at_ms, "file-name": name}
    staged |= {"file-size": len(content), "file-modification-timestamp": at_ms}
    request = {
        "requirements": [{"type": "assert-table-uuid", "uuid": table.folder.split("/")[1]}],
        "updates": [{"action": "add-commit", "commit": staged}],
    }

    def send(_: str) -> requests.Response:
        return lake.deltad.post(route, request)

    return Write(lake, table, "Unity Catalog", send, newest + 1, mark, adds=rows)


def through_gateway(lake: Lake, table: Table) -> None:
    """delta-rs retries by itself, and its errors do not say whether the commit landed."""
    rows, mark = lake.new_rows(), new_mark(lake)
    lake.history.record(h.Asked(table.folder, mark, "gateway", adds=rows))
    error = lake.engine.append(lake.url(table), lake.deltad.storage_options(), rows, mark)
    lake.history.record(h.Unanswered(mark, error) if error else h.Acknowledged(mark, None))


ADDERS: list[tuple[Callable[[Lake, Table], Write], str]] = [
    (by_rest, "plain"),
    (by_log, "plain"),
    (by_dynamodb, "plain"),
    (by_append, "plain"),
    (by_unity, "managed"),
]
"""Each way to add rows, with a table that takes it and has other writers."""
