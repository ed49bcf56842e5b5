"""Schemathesis against each operation of openapi.yaml: no 5xx, and no reply off the description.

Each operation but a GET has a daemon of its own, so that a freeze or a drop cannot fail another's
requests.
"""

import collections
import contextlib
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from harness import ROOT, Deltad, Storage
from jobs import await_job, run_job
from managed_tables import create_managed
from spark import ENGINES
from tables import SCHEMA, add, commit_key, create, ndjson, ok, remove
from worker import Worker

SEED = int(os.environ.get("DELTAD_API_SEED", 1))
EXAMPLES = int(os.environ.get("DELTAD_API_EXAMPLES", 20))
DESCRIPTION = ROOT / "openapi.yaml"
ROUTES = {
    operation["operationId"]: (method, route)
    for route, item in yaml.safe_load(DESCRIPTION.read_text())["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
TABLES = ("a", "b")
JOBS = [
    {"type": "optimize", "zorder_by": ["id"], "target_size": 1 << 20},
    {"type": "purge", "where": "id > 1"},
    {"type": "vacuum", "retention_hours": 1, "force": True},
    {"type": "check", "version": 1},
    *({"type": kind} for kind in ("cleanup", "checkpoint", "iceberg")),
]
PROPERTIES = {"delta.checkpointInterval": "5", "delta.logRetentionDuration": "interval 2 days"}
DEFINITION = {"schema": SCHEMA, "partition_columns": ["day"], "properties": PROPERTIES}


@pytest.fixture(scope="module")
def schemathesis(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schemathesis")
    worker = Worker(
        "schemathesis_driver.py",
        folder,
        DESCRIPTION,
        packages=ENGINES / "schemathesis",
        env={"PYTHONHASHSEED": "0"},
    )
    yield worker
    worker.kill()


def bodies(*values):
    return [{"body": value} for value in values]


def queries(*values):
    return [{"query": value} for value in values]


def dynamodb_calls(location):
    key = {"tablePath": {"S": location}, "fileName": {"S": f"{3:020}.json"}}
    item = key | {"tempPath": {"S": ".tmp/staged.json"}, "complete": {"S": "true"}}
    condition = {"ComparisonOperator": "EQ", "AttributeValueList": [key["tablePath"]]}
    return {
        "DescribeTable": {},
        "GetItem": {"Key": key, "ConsistentRead": True},
        "PutItem": {"Item": item},
        "Query": {"KeyConditions": {"tablePath": condition}, "ScanIndexForward": False, "Limit": 1},
    }


def commits():
    for i in range(20):
        txn = {"txn": {"appId": f"app{i}", "version": 1}}
        yield {"actions": [add(f"f{i}", stats='{"numRecords":1}'), txn]}
        yield {"actions": [remove("f0")], "read_version": 3, "read": {"files": ["f0"]}}


def populate(deltad, folder):
    """Fills the daemon. Gives, by operation, requests of which it must accept the first."""
    raw = folder / "raw/day=2026-01-02/rows.parquet"
    raw.parent.mkdir(parents=True)
    pq.write_table(pa.table({"id": [1, 2]}), raw)
    locations = [create(deltad, name) for name in TABLES]
    for name in TABLES:
        for _ in range(2):
            ok(deltad.post(f"/v1/tables/{name}/append", data=raw.read_bytes()), 201)
        ok(deltad.post(f"/v1/tables/{name}/pins", {"name": "p"}), 201)
        ok(deltad.post(f"/v1/tables/{name}/holds", {"name": "h", "seconds": 3600}), 201)
    jobs = [run_job(deltad, kind, "a") for kind in ("check", "checkpoint")]
    dropped = [create_managed(deltad, name) for name in ("x", "y")]
    for table in dropped:
        ok(deltad.delete(f"/v1/tables/{table.name}"))

    log = ndjson(add("put")).hex()
    real = {
        "dynamodb": [
            {
                "headers": {"X-Amz-Target": f"DynamoDB_20120810.{action}"},
                "body": {"TableName": "delta_log"} | body,
            }
            for action, body in dynamodb_calls(locations[0]).items()
        ],
        "createTable": bodies(*({"name": f"new{i}"} | DEFINITION for i in range(20))),
        "listFiles": queries({"where": "id > 1", "version": 1}),
        "getChanges": queries({"from": 0}),
        "commit": bodies(*commits()),
        "append": bodies(raw.read_bytes().hex()),
        "restoreTable": bodies({"version": 1}),
        "alterTable": bodies(
            {"set_properties": PROPERTIES},
            {"column_comments": {"id": "Its number"}},
            {"add_columns": [{"name": "zip", "type": "string"}]},
        ),
        "submitJob": bodies(*JOBS),
        "placeHold": bodies({"seconds": 60}),
        "placePin": bodies({"version": 1}),
        "removeHold": queries({"hold": "h"}),
        "removePin": queries({"pin": "p"}),
        "undropTable": bodies({}),
        "listJobs": queries({"table": "a"}),
        "convert": bodies({"location": f"{folder}/raw"}),
        "discoverTables": bodies({"location": str(folder)}),
        "putCommit": [
            {"query": {"path": commit_key(location, version)}, "body": log}
            for location in locations
            for version in (3, 4)
        ],
    }
    named = {
        "/ui/{file}": [{"file": "app.js"}],
        "/v1/storages/{name}": [{"name": "local"}],
        "/v1/tables/{name}": [{"name": name} for name in TABLES],
        "/v1/dropped/{id}": [{"id": table.id} for table in dropped],
        "/v1/jobs/{id}": [{"id": job["id"]} for job in jobs],
    }
    return {
        operation: [
            request | {"path_parameters": names}
            for names in next((named[at] for at in named if route.startswith(at)), [{}])
            for request in real.get(operation, [{}])
        ]
        for operation, (_, route) in ROUTES.items()
    }


@contextlib.contextmanager
def filled_daemon(build_dir, directory):
    folder = directory / "storage"
    deltad = Deltad(build_dir, directory / "deltad", [Storage.folder(folder)])
    with contextlib.closing(deltad):
        yield deltad.start(), folder, populate(deltad, folder)


@pytest.fixture(scope="module")
def shared_daemon(build_dir, tmp_path_factory):
    with filled_daemon(build_dir, tmp_path_factory.mktemp("reading")) as filled:
        yield filled


@pytest.fixture
def own_daemon(build_dir, tmp_path):
    with filled_daemon(build_dir, tmp_path) as filled:
        yield filled


@pytest.mark.parametrize("operation", ROUTES)
def test_generated_requests_get_the_described_replies(schemathesis, request, operation):
    method, _ = ROUTES[operation]
    daemon = "shared_daemon" if method == "get" else "own_daemon"
    deltad, folder, real = request.getfixturevalue(daemon)

    arguments = deltad.url, operation, str(folder), real[operation], SEED, EXAMPLES
    run = schemathesis.call("drive", *arguments)
    print(operation, dict(collections.Counter(run["statuses"])))
    assert not run["failures"], "\n\n".join(run["failures"][:5])
    assert 200 <= run["statuses"][0] < 300
    assert len(run["statuses"]) > 1
    for job in ok(deltad.get("/v1/jobs?limit=1000"))["jobs"]:
        error = await_job(deltad, job)["error"]
        assert not error or error["code"] not in ("INTERNAL", "WORKER_CRASHED"), job
