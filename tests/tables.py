"""Requests and log files for tests of tables, written by hand."""

import json
from pathlib import Path

from harness import wait_until

SCHEMA = {
    "type": "struct",
    "fields": [
        {"name": "id", "type": "long", "nullable": True, "metadata": {}},
        {"name": "day", "type": "date", "nullable": True, "metadata": {}},
    ],
}


def add(path, size=1, **fields):
    action = {"path": path, "partitionValues": {}, "size": size, "modificationTime": 1}
    return {"add": action | {"dataChange": True} | fields}


def remove(path, **fields):
    return {"remove": {"path": path, "deletionTimestamp": 1, "dataChange": True} | fields}


def creation(table_id="00000000-0000-4000-8000-000000000001", **metadata):
    """The actions of a version 0."""
    body = {
        "id": table_id,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps(SCHEMA),
        "partitionColumns": [],
        "configuration": {},
    }
    protocol = {"minReaderVersion": 1, "minWriterVersion": 2}
    return [{"protocol": protocol}, {"metaData": body | metadata}]


def ndjson(*actions):
    return "".join(json.dumps(action) + "\n" for action in actions).encode()


def lines(content):
    return [json.loads(line) for line in content.splitlines()]


def commit_key(table, version):
    return f"{table}/_delta_log/{version:020}.json"


def write_log(folder, *commits, first=0):
    """Writes commits, each a list of actions, straight into a folder."""
    (Path(folder) / "_delta_log").mkdir(parents=True, exist_ok=True)
    for version, actions in enumerate(commits, first):
        Path(commit_key(folder, version)).write_bytes(ndjson(*actions))


def read_log(bucket, table):
    """Each commit's actions, straight from the bucket. There must be no gap."""
    keys = [key for key in bucket.keys(f"{table}/_delta_log/") if key.endswith(".json")]
    assert keys == [commit_key(table, version) for version in range(len(keys))]
    return [lines(bucket.get(key)) for key in keys]


def added(log):
    """Every (path, version) that the commits of read_log() add."""
    return [
        (action["add"]["path"], version)
        for version, actions in enumerate(log)
        for action in actions
        if "add" in action
    ]


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refused(response, status, code, naming=""):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert error["code"] == code, error
    assert naming in error["message"]
    if status == 503:
        assert int(response.headers["Retry-After"]) > 0


def create(deltad, name="t", principal=None, **fields):
    """Returns the new table's location."""
    request = {"name": name, "schema": SCHEMA} | fields
    return ok(deltad.post("/v1/tables", request, principal=principal), 201)["location"]


def commit(deltad, *actions, table="t", key=None, principal=None, **fields):
    headers = {"Idempotency-Key": key} if key else {}
    request = {"actions": actions} | fields
    return deltad.post(f"/v1/tables/{table}/commits", request, headers=headers, principal=principal)


def put(deltad, location, version, *actions, **options):
    path = commit_key(location, version)
    return deltad.put("/v1/log", ndjson(*actions), params={"path": path}, **options)


def version_of(response):
    return ok(response, 201)["version"]


def paths(deltad, table="t", **query):
    response = deltad.get(f"/v1/tables/{table}/files", params=query)
    assert response.status_code == 200, response.text
    return sorted(file["path"] for file in lines(response.content))


def await_status(deltad, condition):
    """Returns the first status that meets the condition."""
    seen = []
    wait_until(lambda: seen.append(ok(deltad.get("/v1/status"))) or condition(seen[-1]), "a status")
    return seen[-1]
