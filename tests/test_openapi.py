"""openapi.yaml against the route table, and against real replies."""

import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from openapi_schema_validator import OAS30Validator
from openapi_spec_validator import validate

from harness import ROOT
from jobs import await_job, result_of
from managed_tables import create_managed
from tables import SCHEMA, add, commit_key, create, ndjson

TEXT = (ROOT / "openapi.yaml").read_text()
SPEC = yaml.safe_load(TEXT)
JOB = {"$ref": "#/components/schemas/Job"}
OPERATIONS = {
    (method.upper(), path): operation
    for path, item in SPEC["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}


def resolve(node):
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return SPEC["components"][section][name]


def test_the_description_is_valid_and_served(deltad):
    validate(SPEC)
    assert deltad.get("/openapi.yaml").text == TEXT
    assert SPEC["info"]["version"] == deltad.get("/v1/status").json()["version"]


def test_it_has_exactly_the_routes_and_query_parameters_of_the_route_table(build_dir):
    listed = subprocess.check_output([build_dir / "deltad", "--list-routes"], text=True)
    routes = {(words[0], words[1]): set(words[2:]) for words in map(str.split, listed.splitlines())}
    described = {
        route: {p["name"] for p in map(resolve, op.get("parameters", [])) if p["in"] == "query"}
        for route, op in OPERATIONS.items()
    }
    assert routes == described


def conform(value, schema):
    OAS30Validator(schema | {"components": SPEC["components"]}).validate(value)


def test_every_route_replies_as_described(deltad):
    warehouse = deltad.data_dir / "warehouse"
    log = commit_key(f"{warehouse}/main/default/t", 2)
    describe = {"X-Amz-Target": "DynamoDB_20120810.DescribeTable"}
    rows = warehouse / "raw/rows.parquet"
    rows.parent.mkdir(parents=True)
    pq.write_table(pa.table({"id": [1]}), rows)
    table = "/v1/tables/{name}"
    first = {
        ("POST", "/"): {"json": {"TableName": "delta_log"}, "headers": describe},
        ("POST", "/v1/tables"): {"json": {"name": "t", "schema": SCHEMA}},
        ("POST", f"{table}/commits"): {"json": {"actions": [add("a")]}},
        ("POST", "/v1/discover"): {"json": {"location": str(warehouse)}},
        ("PUT", "/v1/log"): {"params": {"path": log}, "data": ndjson(add("b"))},
        ("POST", f"{table}/restore"): {"json": {"version": 0}},
        ("POST", f"{table}/append"): {"data": rows.read_bytes()},
        ("POST", f"{table}/alter"): {"json": {"comment": "Orders"}},
        ("POST", f"{table}/jobs"): {"json": {"type": "checkpoint"}},
        ("POST", f"{table}/pins"): {"json": {"name": "p"}},
        ("POST", f"{table}/holds"): {"json": {"name": "h", "seconds": 600}},
        ("POST", "/v1/convert"): {"json": {"location": str(rows.parent)}},
    }
    last = {
        ("DELETE", f"{table}/holds"): {"params": {"hold": "h"}},
        ("DELETE", f"{table}/pins"): {"params": {"pin": "p"}},
        ("DELETE", table): {},
    }
    requests = first | {route: {} for route in OPERATIONS if route not in first | last} | last
    job = {"id": None}
    dropped = create_managed(deltad, "dropped")
    assert deltad.delete("/v1/tables/dropped").ok

    for (method, path), request in requests.items():
        operation = OPERATIONS[method, path]
        if "json" in request and path != "/":
            body = operation["requestBody"]["content"]["application/json"]
            conform(request["json"], body["schema"])
        name = "warehouse" if "storages" in path else "t"
        id = dropped.id if "dropped" in path else job["id"]
        response = deltad.request(method, path.format(name=name, id=id, file="app.js"), **request)
        assert response.ok, (method, path, response.text)
        described = resolve(operation["responses"][str(response.status_code)])
        schema = described["content"][response.headers["Content-Type"]]["schema"]
        if response.headers["Content-Type"] == "application/json":
            conform(response.json(), schema)
        if schema == JOB:
            job = await_job(deltad, response.json())
            assert job["state"] == "succeeded", job
            conform(job, JOB)

    error = SPEC["components"]["responses"]["Error"]["content"]["application/json"]["schema"]
    conform(deltad.get("/v1/tables/t").json(), error)


def test_each_kind_of_job_has_the_described_result(deltad):
    create(deltad)
    schemas = SPEC["components"]["schemas"]
    results = {
        "checkpoint": schemas["CheckpointResult"],
        "cleanup": schemas["DeletionResult"],
        "vacuum": schemas["DeletionResult"],
        "optimize": schemas["RewriteResult"],
        "purge": schemas["RewriteResult"],
        "check": schemas["CheckResult"],
    }
    for kind, schema in results.items():
        conform(result_of(deltad, kind), schema | {"additionalProperties": False})
