"""openapi.yaml against the route table, and against real replies."""

import subprocess

import yaml
from openapi_schema_validator import OAS30Validator
from openapi_spec_validator import validate

from harness import ROOT
from tables import SCHEMA, add, commit_key, ndjson

TEXT = (ROOT / "openapi.yaml").read_text()
SPEC = yaml.safe_load(TEXT)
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


def test_every_route_replies_as_described(deltad):
    log = commit_key(f"{deltad.data_dir}/warehouse/main/default/t", 2)
    describe = {"X-Amz-Target": "DynamoDB_20120810.DescribeTable"}
    first = {
        ("POST", "/"): {"json": {"TableName": "delta_log"}, "headers": describe},
        ("POST", "/v1/tables"): {"json": {"name": "t", "schema": SCHEMA}},
        ("POST", "/v1/tables/{name}/commits"): {"json": {"actions": [add("a")]}},
        ("POST", "/v1/discover"): {"json": {"location": f"{deltad.data_dir}/warehouse"}},
        ("PUT", "/v1/log"): {"params": {"path": log}, "data": ndjson(add("b"))},
    }
    drop = ("DELETE", "/v1/tables/{name}")
    order = [*first, *(route for route in OPERATIONS if route not in first and route != drop), drop]

    for method, path in order:
        name = "warehouse" if "storages" in path else "t"
        response = deltad.request(method, path.format(name=name), **first.get((method, path), {}))
        described = resolve(OPERATIONS[method, path]["responses"][str(response.status_code)])
        schema = described["content"][response.headers["Content-Type"]]["schema"]
        if response.headers["Content-Type"] == "application/json":
            OAS30Validator(schema | {"components": SPEC["components"]}).validate(response.json())

    error = SPEC["components"]["responses"]["Error"]["content"]["application/json"]["schema"]
    OAS30Validator(error).validate(deltad.get("/v1/tables/t").json())
