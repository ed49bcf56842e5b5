"""The Iceberg REST catalog: its routes and grants, and when it exports."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg import exceptions
from pyiceberg.catalog import load_catalog

from compacting import VECTORS, Table
from harness import Principal, Storage, wait_until
from harness.system import HOST
from jobs import await_job, result_of, submit
from managed_tables import UNITY
from random_tables import append
from scheduling import await_scheduled, plan_of, scheduled_jobs, scheduling, step_of
from tables import create, ok
from test_deltactl import INVALID, Deltactl
from test_vending import DENIED, Holder

ROOT = Principal("root")
READER = Principal("reader", "read:main.default.t")
STRANGER = Principal("stranger", "read:elsewhere.*")
PRINCIPALS = [ROOT, READER, STRANGER]
MAIN = "/iceberg/v1/main"
TABLES = f"{MAIN}/namespaces/default/tables"


@pytest.fixture
def make_lake(make_deltad, tmp_path):
    """Starts a deltad that has the table t, with the id 1 in version 1."""

    def make(storage=None, store_timeout="10s", **options):
        storages = [storage or Storage.folder(tmp_path / "lake")]
        server = {"log_format": "json", "store_timeout": store_timeout}
        daemon = make_deltad(storages, PRINCIPALS, server=server, **options)
        create(daemon, location=f"{daemon.storages[0].url}/t")
        add_row(daemon, 1)
        return daemon

    return make


@pytest.fixture
def deltad(make_lake):
    return make_lake()


@pytest.fixture
def stalled(make_lake, minio, make_proxy):
    """A deltad, and the hold in which its first export stops just before its end."""
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    return make_lake(bucket.via(proxy.endpoint)), proxy.hold("PUT", r".*\.metadata\.json")


def add_row(deltad, id, table="t"):
    ok(append(deltad, pa.table({"id": [id]}), table), 201)


def catalog_of(deltad, who=ROOT, warehouse="main"):
    uri = f"{deltad.url}/iceberg"
    return load_catalog("deltad", type="rest", uri=uri, warehouse=warehouse, token=who.secret)


def ids(catalog, table="t"):
    return sorted(catalog.load_table(("default", table)).scan().to_arrow()["id"].to_pylist())


def load(deltad, table="t", **options):
    return deltad.get(f"{TABLES}/{table}", **options)


def version_in(response):
    metadata = ok(response)["metadata"]
    snapshots = {snapshot["snapshot-id"]: snapshot for snapshot in metadata["snapshots"]}
    return int(snapshots[metadata["current-snapshot-id"]]["summary"]["delta-version"])


def exports_for_loads(deltad):
    records = [json.loads(line) for line in deltad.log.splitlines() if line.startswith("{")]
    return sum(record["message"] == "exporting to Iceberg for a load" for record in records)


def await_export(deltad, version, table="t"):
    reason = f"version {version} has been exported"
    wait_until(lambda: step_of(deltad, "iceberg", table)["reason"] == reason, reason, 120)


def refused(response, status, type):
    """Returns the message."""
    error = ok(response, status)["error"]
    assert (error["code"], error["type"]) == (status, type), error
    return error["message"]


def with_deleted_rows(deltad):
    """Returns the table's name, and the ids that are left."""
    table = Table(deltad, "deletionVectors", properties=VECTORS)
    body = table.add({"id": [1, 2, 3], "part": ["a", "b", "c"]})
    ok(table.register().delete_rows(body, [1], read_version=0), 201)
    return table.name, [1, 3]


def test_every_advertised_endpoint_answers(deltad):
    config = ok(deltad.get("/iceberg/v1/config"))
    assert config["overrides"] == {"prefix": "main"}
    assert "HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}" in config["endpoints"]
    for endpoint in config["endpoints"]:
        method, path = endpoint.format(prefix="main", namespace="default", table="t").split()
        response = deltad.request(method, f"/iceberg{path}", principal=READER)
        assert response.status_code == (200 if method == "GET" else 204), endpoint
        assert deltad.request(method, f"/iceberg{path}", token="wrong").status_code == 401
    refused(deltad.get("/iceberg/v1/config", token=""), 401, "NotAuthorizedException")


def test_pyiceberg_finds_namespaces_and_tables(deltad):
    create(deltad, "other.sales.orders")
    schema = {"catalog_name": "main", "name": "empty", "comment": "é", "properties": {"a": "b"}}
    ok(deltad.post(f"{UNITY}/schemas", schema))

    catalog = catalog_of(deltad)
    assert catalog.list_namespaces() == [("default",), ("empty",)]
    assert catalog.list_namespaces("default") == catalog.list_tables("empty") == []
    assert catalog.load_namespace_properties("empty") == {"a": "b", "comment": "é"}
    assert catalog.list_tables("default") == [("default", "t")]
    assert catalog_of(deltad, warehouse="other").list_tables("sales") == [("sales", "orders")]
    assert catalog.namespace_exists("empty") and catalog.table_exists("default.t")
    assert exports_for_loads(deltad) == 0

    for namespace in "sales", "no such", ("default", "nested"):
        assert not catalog.namespace_exists(namespace)
        with pytest.raises(exceptions.NoSuchNamespaceError):
            catalog.list_tables(namespace)
    for table in "default.absent", "sales.orders", "default.no such", "default.nested.t":
        assert not catalog.table_exists(table)
        with pytest.raises(exceptions.NoSuchTableError):
            catalog.load_table(table)
    refused(deltad.get("/iceberg/v1/config?warehouse=absent"), 404, "NoSuchWarehouseException")


def test_lists_come_in_pages_of_what_the_caller_may_read(make_deltad):
    some = Principal("some", "read:main.a.*, read:main.c.t, read:main.c.v, read:main.c.w")
    deltad = make_deltad(principals=[ROOT, some])
    for name in "a.t", "a_b.t", "b.t", "c.t", "c.u", "c.v", "c.w", "c.x":
        create(deltad, name)

    def pages(path, key, size, who):
        found, token = [], ""
        while token is not None:
            query = {"pageSize": size, "pageToken": token}
            page = ok(deltad.get(f"{MAIN}/{path}", params=query, principal=who))
            found.append([item["name"] if "name" in item else item[0] for item in page[key]])
            token = page["next-page-token"]
        return found

    assert pages("namespaces", "namespaces", 2, ROOT) == [["a", "a_b"], ["b", "c"], ["default"]]
    assert pages("namespaces", "namespaces", 1, some) == [["a"], ["c"]]
    tables = "namespaces/c/tables"
    assert pages(tables, "identifiers", 2, some) == [["t", "v"], ["w"]]
    assert pages(tables, "identifiers", 3, some) == [["t", "v", "w"]]
    whole = ok(deltad.get(f"{MAIN}/{tables}"))
    assert (len(whole["identifiers"]), whole["next-page-token"]) == (5, None)
    for size in "0", "-1", "many":
        response = deltad.get(f"{MAIN}/{tables}?pageSize={size}")
        assert "pageSize" in refused(response, 400, "BadRequestException")


def test_a_principal_without_a_grant_learns_no_name(deltad):
    create(deltad, "hidden")
    create(deltad, "secret.plans.t")
    assert catalog_of(deltad, STRANGER).list_namespaces() == []
    assert catalog_of(deltad, READER).list_tables("default") == [("default", "t")]

    for path, known in [
        ("config?warehouse=NAME", "secret"),
        ("NAME/namespaces", "secret"),
        ("main/namespaces?parent=NAME", "default"),
        ("main/namespaces/NAME", "default"),
        ("secret/namespaces/NAME/tables", "plans"),
        ("main/namespaces/default/tables/NAME", "hidden"),
        ("main/namespaces/default/tables/NAME/credentials", "hidden"),
    ]:
        answers = set()
        for name in known, "absent":
            response = deltad.get(f"/iceberg/v1/{path.replace('NAME', name)}", principal=STRANGER)
            assert response.status_code in (403, 404), path
            answers.add(response.text.replace(name, "NAME"))
        assert len(answers) == 1, answers
    refused(load(deltad, "hidden", principal=READER), 403, "ForbiddenException")
    assert exports_for_loads(deltad) == 0


def test_every_write_is_refused(deltad):
    for method, path in [
        ("POST", f"{MAIN}/namespaces"),
        ("DELETE", f"{MAIN}/namespaces/default"),
        ("POST", f"{MAIN}/namespaces/default/properties"),
        ("POST", f"{MAIN}/namespaces/default/register"),
        ("POST", f"{MAIN}/namespaces/default/views"),
        ("POST", TABLES),
        ("POST", f"{TABLES}/t"),
        ("DELETE", f"{TABLES}/t?purgeRequested=true"),
        ("POST", f"{MAIN}/tables/rename"),
        ("POST", f"{MAIN}/transactions/commit"),
    ]:
        response = deltad.request(method, path, json={"name": "u"})
        assert "read-only" in refused(response, 405, "UnsupportedOperationException"), path
    response = deltad.post("/iceberg/v1/oauth/tokens", token="")
    assert "as the token" in refused(response, 405, "UnsupportedOperationException")
    refused(deltad.get(f"{MAIN}/namespaces/default/views"), 404, "NotFoundException")

    with pytest.raises(NotImplementedError, match="does not support"):
        catalog_of(deltad).drop_table("default.t")
    assert ids(catalog_of(deltad)) == [1]


def test_a_readers_load_exports_each_new_version_once(deltad):
    catalog = catalog_of(deltad, READER)
    assert ids(catalog) == ids(catalog) == [1]
    add_row(deltad, 2)
    assert ids(catalog) == [1, 2]

    deltad.stop()
    deltad.start()
    reply = ok(load(deltad))
    stored = Path(reply["metadata-location"].removeprefix("file://"))
    assert json.loads(stored.read_text()) == reply["metadata"]
    assert reply["config"] == {}
    assert exports_for_loads(deltad) == 2


def test_loads_share_a_job_but_never_get_an_older_version(stalled):
    deltad, hold = stalled
    with ThreadPoolExecutor(8) as pool:
        first = pool.submit(load, deltad)
        hold.wait()
        add_row(deltad, 2)
        later = [pool.submit(load, deltad) for _ in range(7)]
        ok(deltad.get("/v1/status"))
        hold.release()
    assert version_in(first.result()) in (1, 2)
    assert [version_in(each.result()) for each in later] == [2] * 7
    assert exports_for_loads(deltad) <= 2


def test_a_table_dropped_during_a_load_gets_no_key(stalled):
    deltad, hold = stalled
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(load, deltad)
        hold.wait()
        assert deltad.delete("/v1/tables/t").ok
        hold.release()
    refused(waiting.result(), 404, "NoSuchTableException")


def test_the_daemon_stops_cleanly_during_an_abandoned_load(stalled):
    """The load gets the 10 seconds of any request in hand."""
    deltad, hold = stalled
    with socket.create_connection((HOST, deltad.port)) as client:
        head = f"GET {TABLES}/t HTTP/1.1\r\nHost: {HOST}\r\nAuthorization: Bearer {ROOT.secret}"
        client.sendall(f"{head}\r\n\r\n".encode())
        hold.wait()
    deltad.stop()
    hold.release()
    deltad.start()
    assert ids(catalog_of(deltad)) == [1]


def test_a_hold_does_not_bar_a_load_but_a_freeze_bars_its_export(deltad):
    ok(deltad.post("/v1/tables/t/holds", {"seconds": 3600}), 201)
    assert version_in(load(deltad)) == 1
    add_row(deltad, 2)
    ok(deltad.post("/v1/tables/t/freeze"))
    assert "frozen" in refused(load(deltad), 503, "ServiceUnavailableException")
    ok(deltad.post("/v1/tables/t/unfreeze"))
    assert version_in(load(deltad)) == 2


def test_a_refused_table_costs_one_job_until_it_is_mended(deltad, build_dir):
    name, left = with_deleted_rows(deltad)
    for _ in range(3):
        message = refused(load(deltad, name), 400, "BadRequestException")
        assert "deletion vector" in message and "purge" in message
    assert exports_for_loads(deltad) == 1
    ctl = Deltactl(build_dir, deltad.url)
    assert "purge" in ctl("iceberg", name, status=INVALID, env={"DELTAD_TOKEN": ROOT.secret})

    result_of(deltad, "purge", name)
    assert ids(catalog_of(deltad), name) == left


def test_a_load_on_s3_vends_a_key_that_only_reads_that_table(make_lake, minio):
    bucket = minio.new_bucket()
    deltad = make_lake(bucket)
    create(deltad, "t2", location=f"{bucket.url}/t2")
    for table in "t", "t2":
        bucket.put(f"{table}/a", b"a")
    assert ids(catalog_of(deltad, READER)) == [1]

    loaded, renewed = load(deltad), deltad.get(f"{TABLES}/t/credentials")
    assert ok(loaded)["config"] == ok(loaded)["storage-credentials"][0]["config"]
    for response in loaded, renewed:
        assert response.headers["Cache-Control"] == "no-store"
        assert bucket.secret_access_key not in response.text and ROOT.secret not in response.text
        (credential,) = ok(response)["storage-credentials"]
        assert credential["prefix"] == f"{bucket.url}/t"
        key = {name[3:].replace("-", "_"): text for name, text in credential["config"].items()}
        assert key["endpoint"] == deltad.s3_url
        holder = Holder(key | {"access_point": key["endpoint"]}, bucket)
        assert (holder.get("t/a"), holder.get("t2/a")) == ("ok", DENIED)
        assert holder.call("put_object", Key="t/b", Body=b"b") == DENIED


def test_a_policy_exports_after_commits(make_lake):
    deltad = make_lake(sections=scheduling(open={"tables": "main.default.t", "iceberg": True}))
    create(deltad, "plain")

    for version in 2, 3:
        add_row(deltad, version)
        await_export(deltad, version)
        assert version_in(load(deltad)) == version
    assert exports_for_loads(deltad) == 0
    assert "iceberg" not in [step["type"] for step in plan_of(deltad, "plain")["steps"]]

    jobs = len(scheduled_jobs(deltad, type="iceberg"))
    deltad.stop()
    deltad.start()
    assert not step_of(deltad, "iceberg")["due"]
    assert len(scheduled_jobs(deltad, type="iceberg")) == jobs


def test_an_export_runs_beside_another_job_on_its_table(make_lake, minio, make_proxy):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    sections = scheduling(open={"tables": "main.default.t", "iceberg": True})
    deltad = make_lake(bucket.via(proxy.endpoint), store_timeout="5m", sections=sections)
    add_row(deltad, 2)
    await_export(deltad, 2)

    hold = proxy.hold("PUT", r".*\.parquet.*")
    optimize = ok(submit(deltad, "optimize"), 202)
    hold.wait()
    add_row(deltad, 3)
    await_export(deltad, 3)
    assert ok(deltad.get(f"/v1/jobs/{optimize['id']}"))["state"] == "running"
    hold.release()
    result_of(await_job(deltad, optimize))
    assert ids(catalog_of(deltad)) == [1, 2, 3]


def test_a_policy_tries_a_refused_table_again_after_a_purge(make_lake):
    deltad = make_lake(sections=scheduling(False, open={"tables": "main.*", "iceberg": True}))
    name, _ = with_deleted_rows(deltad)
    deltad.stop()
    deltad.sections["maintenance"]["enabled"] = True
    deltad.start()

    await_scheduled(deltad, "iceberg", name, state="failed")
    assert "deletion vector" in step_of(deltad, "iceberg", name)["reason"]
    result_of(deltad, "purge", name)
    await_export(deltad, 2, name)


def test_deltactl_exports_what_a_load_then_serves(deltad, build_dir):
    ctl = Deltactl(build_dir, deltad.url)
    summary, location = ctl("iceberg", "t", env={"DELTAD_TOKEN": ROOT.secret}).splitlines()
    assert summary == "Version 1 is exported: 1 manifest written, 0 reused"
    assert ok(load(deltad))["metadata-location"] == location
    assert exports_for_loads(deltad) == 0
