"""The Unity Catalog's /delta/v1 routes and /delta/preview/commits, with hand-written commits."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Principal, Storage, wait_until
from managed_tables import DEFAULT_SCHEMA, UNITY, create_managed, stage
from tables import (
    SCHEMA,
    add,
    commit_key,
    create,
    creation,
    lines,
    ndjson,
    ok,
    paths,
    put,
    write_log,
)

PREVIEW = f"{UNITY}/delta/preview/commits"
TABLES = f"{DEFAULT_SCHEMA}/tables"
INVALID = "InvalidParameterValueException"
LOST = "CommitVersionConflictException"
UNMET = "UpdateRequirementConflictException"
MISSING = "NoSuchTableException"


def refused(response, status, kind, naming=""):
    error = ok(response, status)["error"]
    assert (error["code"], error["type"]) == (status, kind), error
    assert naming in error["message"]


def newest(response):
    body = ok(response)
    assert body["commits"] == []
    return body["latest-table-version"]


def etag_of(table):
    return ok(table.load())["metadata"]["etag"]


def field(name, kind, **metadata):
    return {"name": name, "type": kind, "nullable": True, "metadata": metadata}


@pytest.fixture(params=["file", "garage", "minio"])
def anywhere(request, make_deltad):
    """A managed table on each kind of storage."""
    if request.param == "file":
        return create_managed(make_deltad())
    bucket = request.getfixturevalue(request.param).new_bucket()
    return create_managed(make_deltad([bucket]), bucket=bucket)


@pytest.fixture
def table(deltad):
    return create_managed(deltad)


def test_config_lists_the_routes(deltad):
    route = f"{UNITY}/delta/v1/config?catalog=main&protocol-versions="
    config = ok(deltad.get(route + "2.3,1.1"))
    assert config["protocol-version"] == "1.0"
    assert "HEAD /v1/catalogs/{catalog}/schemas/{schema}/tables/{table}" in config["endpoints"]
    refused(deltad.get(route + "2.3,11.0"), 400, INVALID, "1.0")


def test_a_commit_is_published_before_its_answer(anywhere):
    table = anywhere
    loaded = ok(table.load())["metadata"]
    assert (loaded["table-uuid"], loaded["location"]) == (table.id, table.location)
    assert (loaded["table-type"], loaded["columns"]) == ("MANAGED", SCHEMA)
    assert loaded["properties"]["delta.feature.catalogManaged"] == "supported"

    commit = table.stage_commit(1, add("a"))
    published = {"action": "set-latest-backfilled-version", "latest-published-version": 0}
    assert newest(table.add_commit(commit, published)) == 1
    assert table.published(1) == lines(table.read(table.staged_url(commit)))
    assert newest(table.update(published | {"latest-published-version": 1})) == 1
    refused(table.update(published | {"latest-published-version": 2}), 400, INVALID, "newest is 1")

    refused(table.commit(1, add("b")), 409, LOST)
    refused(table.commit(3, add("b")), 400, INVALID, "gap")
    assert paths(table.deltad) == ["a"]


def test_one_of_many_wins_a_version(anywhere):
    commits = [anywhere.stage_commit(1, add(f"f{n}")) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        statuses = [reply.status_code for reply in pool.map(anywhere.add_commit, commits)]
    assert sorted(statuses) == [200] + [409] * 7
    assert paths(anywhere.deltad) == [f"f{statuses.index(200)}"]


def test_a_retry_is_known_before_its_etag_is_tested(table):
    first = etag_of(table)
    assert ok(table.commit(1, add("a"), etag=first))["metadata"]["etag"] == first
    change = table.stage_commit(2, table.metadata({"owner": "sales"}))
    changed = ok(table.add_commit(change, etag=first))["metadata"]
    assert changed["properties"]["owner"] == "sales"

    refused(table.commit(3, add("b"), etag=first), 409, UNMET, "assert-etag")
    refused(table.commit(4, add("b"), etag=changed["etag"]), 400, INVALID, "gap")
    assert newest(table.commit(3, add("c"), etag=changed["etag"])) == 3
    table.deltad.kill()
    table.deltad.start()
    assert newest(table.add_commit(change, etag=first)) == 3
    assert etag_of(table) == changed["etag"]
    assert paths(table.deltad) == ["a", "c"]


def test_an_unknown_outcome_is_no_conflict(make_deltad, make_proxy, minio):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)], server={"store_timeout": "1s"})
    table = create_managed(deltad, bucket=bucket)
    commit = table.stage_commit(1, add("a"))

    proxy.drop_reply("PUT|GET|HEAD", r"_delta_log/0+1\.json", count=None)
    refused(table.add_commit(commit), 500, "CommitStateUnknownException")
    proxy.clear()
    wait_until(lambda: table.add_commit(commit).status_code == 200, "the retry's success", 30)
    assert newest(table.load()) == 1
    assert paths(deltad) == ["a"]


def test_creation(deltad):
    table, rival = stage(deltad), stage(deltad)
    assert deltad.request("HEAD", table.route).status_code == 404
    refused(table.finalize(), 400, INVALID, "version 0")
    table.write_version_0()
    rival.write_version_0()
    refused(table.finalize(name="other"), 404, MISSING, "not staged")
    refused(table.finalize(**{"table-type": "VIEW"}), 400, INVALID, "table-type")
    refused(table.finalize(uniform={"iceberg": {}}), 400, INVALID, "UniForm")

    assert ok(table.finalize()) == ok(table.finalize()) == ok(table.load())
    assert deltad.request("HEAD", table.route).status_code == 204
    refused(rival.finalize(), 409, "AlreadyExistsException")
    refused(rival.commit(1, add("a")), 409, UNMET, "assert-table-uuid")
    elsewhere = f"{UNITY}/delta/v1/catalogs/main/schemas/none/staging-tables"
    refused(deltad.post(elsewhere, {"name": "t"}), 404, "NoSuchSchemaException")


def test_version_0_must_be_that_of_a_managed_table(deltad):
    plain, misnamed, unstamped = stage(deltad), stage(deltad), stage(deltad)
    plain.write(commit_key(plain.location, 0), ndjson(*creation()))
    misnamed.write_version_0(configuration={"io.unitycatalog.tableId": plain.id})
    unstamped.write_version_0(configuration={"delta.enableInCommitTimestamps": "false"})
    refused(plain.finalize(), 400, INVALID, "catalogManaged")
    refused(misnamed.finalize(), 400, INVALID, misnamed.id)
    refused(unstamped.finalize(), 400, INVALID, "inCommitTimestamp")
    refused(plain.load(), 404, MISSING)


def test_an_external_table_begun_through_deltad_gets_its_name(make_deltad, tmp_path):
    storage = Storage.folder(tmp_path / "lake")
    deltad = make_deltad([storage])
    ok(put(deltad, f"{storage.url}/folder", 0, *creation()), 201)
    request = {"name": "t", "location": f"{storage.url}/folder", "table-type": "EXTERNAL"}
    assert newest(deltad.post(TABLES, request)) == 0
    assert [table["name"] for table in ok(deltad.get("/v1/tables"))["tables"]] == ["main.default.t"]


def test_an_external_table_with_nested_types(make_deltad, tmp_path):
    storage = Storage.folder(tmp_path / "lake")
    deltad = make_deltad([storage])
    request = {"name": "t", "location": f"{storage.url}/t", "table-type": "EXTERNAL"}
    refused(deltad.post(TABLES, request), 400, INVALID, "version 0")

    inner = {"type": "struct", "fields": [field("keyType", "decimal(10,2)", valueType="kept")]}
    array = {"type": "array", "elementType": inner, "containsNull": False}
    nested = {"type": "map", "keyType": "string", "valueType": array, "valueContainsNull": True}
    schema = {"type": "struct", "fields": [field("day", "date"), field("m", nested)]}
    write_log(
        tmp_path / "lake/t", creation(schemaString=json.dumps(schema), partitionColumns=["day"])
    )

    metadata = ok(deltad.post(TABLES, request))["metadata"]
    assert (metadata["table-type"], metadata["partition-columns"]) == ("EXTERNAL", ["day"])
    assert metadata["columns"]["fields"][1]["type"] == {
        "type": "map",
        "key-type": "string",
        "value-type": {"type": "array", "element-type": inner, "contains-null": False},
        "value-contains-null": True,
    }


def test_a_report_on_an_external_table_commits_nothing(deltad):
    create(deltad)
    table_id = ok(deltad.get(f"{TABLES}/t"))["metadata"]["table-uuid"]

    def update(*updates):
        requirements = [{"type": "assert-table-uuid", "uuid": table_id}]
        return deltad.post(f"{TABLES}/t", {"requirements": requirements, "updates": updates})

    report = {"action": "update-metadata-snapshot-version", "last-commit-version": 0}
    assert newest(update(report, {"action": "set-properties", "updates": {"a": "b"}})) == 0
    refused(update(report | {"last-commit-version": 1}), 400, INVALID, "newest is 0")
    commit = {"version": 1, "file-name": f"{1:020}.{uuid.uuid4()}.json"}
    refused(update({"action": "add-commit", "commit": commit}), 400, INVALID, "external")


def test_properties_and_the_comment_change_without_a_staged_commit(table):
    before = etag_of(table)
    setting = {"action": "set-properties", "updates": {"a": "1", "b": "2"}}
    comment = {"action": "set-table-comment", "comment": "orders"}
    assert newest(table.update(setting, comment, etag=before)) == 1
    assert newest(table.update(setting, comment)) == 1
    [metadata] = [action["metaData"] for action in table.published(1) if "metaData" in action]
    assert (metadata["description"], metadata["configuration"]["a"]) == ("orders", "1")

    removal = {"action": "remove-properties", "removals": ["a", "never-set"]}
    refused(table.update(removal, etag=before), 409, UNMET)
    properties = ok(table.update(removal))["metadata"]["properties"]
    assert ("a" in properties, properties["b"]) == (False, "2")


def test_the_structure_changes_only_with_a_commit(table):
    wider = SCHEMA | {"fields": [*SCHEMA["fields"], field("note", "string")]}
    protocol = table.staging["required-protocol"]
    richer = protocol | {"writer-features": [*protocol["writer-features"], "domainMetadata"]}
    changes = [
        {"action": "set-columns", "columns": wider},
        {"action": "set-partition-columns", "partition-columns": ["day"]},
        {"action": "set-protocol", "protocol": richer},
        {"action": "set-domain-metadata", "updates": {"app": {"n": 1}}},
    ]
    for change in changes:
        refused(table.update(change), 400, INVALID, change["action"])

    commit = table.stage_commit(
        1,
        {"protocol": table.protocol()["protocol"] | {"writerFeatures": richer["writer-features"]}},
        table.metadata(schemaString=json.dumps(wider), partitionColumns=["day"]),
        {"domainMetadata": {"domain": "app", "configuration": '{"n": 1}', "removed": False}},
    )
    assert ok(table.add_commit(commit, *changes))["metadata"]["columns"] == wider
    removal = {"action": "remove-domain-metadata", "domains": ["other"]}
    assert newest(table.update(*changes, removal)) == 1
    refused(table.update(removal | {"domains": ["app"]}), 400, INVALID, removal["action"])


def test_malformed_updates(table):
    commit = table.stage_commit(1, add("a"))
    adding = {"action": "add-commit", "commit": commit}
    setting = {"action": "set-properties", "updates": {"a": "1"}}
    for updates, naming in [
        ([], "empty"),
        ([7], "action"),
        ([adding, adding], "twice"),
        ([adding, {"action": "truncate"}], "truncate"),
        ([adding, {"action": "remove-properties", "removals": [1]}], "removals"),
        ([adding, setting, {"action": "remove-properties", "removals": ["a"]}], "both"),
        ([adding | {"uniform": {"iceberg": {}}}], "UniForm"),
        ([adding | {"commit": {"version": 1}}], "file-name"),
        ([adding | {"commit": commit | {"version": 0}}], "version"),
        ([adding | {"commit": commit | {"file-name": f"../{commit['file-name']}"}}], "name"),
        ([{"action": "update-metadata-snapshot-version", "last-commit-version": 0}], "external"),
    ]:
        refused(table.update(*updates), 400, INVALID, naming)
    unguarded = {"requirements": [], "updates": [adding]}
    refused(table.deltad.post(table.route, unguarded), 400, INVALID, "assert-table-uuid")
    assert newest(table.load()) == 0


def test_rename_metrics_and_drop(deltad, table):
    create(deltad, "taken")
    rename = f"{table.route}/rename"
    refused(deltad.post(rename, {"new-name": "taken"}), 409, "AlreadyExistsException")
    refused(deltad.post(rename, {"new-name": "other.t"}), 400, INVALID)
    assert deltad.post(rename, {"new-name": "u"}).status_code == 204
    refused(table.load(), 404, MISSING)
    table.name = "u"
    assert newest(table.commit(1, add("a"))) == 1

    assert deltad.post(f"{table.route}/metrics", {"table-id": table.id}).status_code == 204
    refused(deltad.post(f"{table.route}/metrics", {"table-id": "another"}), 400, INVALID)
    assert deltad.delete(table.route).status_code == 204
    refused(table.commit(2, add("b")), 404, MISSING)


def preview_commit(table, version, *actions):
    commit = table.stage_commit(version, *actions)
    info = {key.replace("-", "_"): value for key, value in commit.items()}
    return {"table_id": table.id, "table_uri": table.location, "commit_info": info}


def test_preview_commits(anywhere):
    table, deltad = anywhere, anywhere.deltad
    named = {"table_id": table.id, "table_uri": table.location + "/"}
    first = preview_commit(table, 1, add("a"))
    assert ok(deltad.post(PREVIEW, first)) == ok(deltad.post(PREVIEW, first)) == {}
    ok(deltad.post(PREVIEW, preview_commit(table, 1, add("b"))), 409)
    listed = ok(deltad.get(PREVIEW, json=named | {"start_version": 0}))
    assert listed == {"commits": [], "latest_table_version": 1}
    ok(deltad.post(PREVIEW, named | {"latest_backfilled_version": 1}))

    second = preview_commit(table, 2, add("c"))
    for request, status, code in [
        (named, 400, "INVALID_ARGUMENT"),
        (named | {"latest_backfilled_version": 2}, 400, "INVALID_ARGUMENT"),
        (second | {"table_uri": table.location + "2"}, 400, "INVALID_ARGUMENT"),
        (second | {"table_id": str(uuid.uuid4())}, 404, "TABLE_NOT_FOUND"),
    ]:
        assert ok(deltad.post(PREVIEW, request), status)["error_code"] == code
    assert paths(deltad) == ["a"]


def test_grants(make_deltad):
    grants = {"root": "admin:*", "reader": "read:*", "stranger": "write:other.*"}
    deltad = make_deltad(principals=[Principal(*who) for who in grants.items()])
    table = create_managed(deltad)
    request = preview_commit(table, 1, add("a"))

    refused(deltad.get(table.route, token=""), 401, "NotAuthorizedException")
    assert newest(deltad.get(table.route, principal="reader")) == 0
    for response in [
        deltad.get(table.route, principal="stranger"),
        table.commit(1, add("a"), principal="reader"),
        deltad.post(f"{DEFAULT_SCHEMA}/staging-tables", {"name": "u"}, principal="reader"),
        deltad.post(f"{table.route}/rename", {"new-name": "u"}, principal="reader"),
        deltad.delete(table.route, principal="reader"),
    ]:
        refused(response, 403, "PermissionDeniedException")
    ok(deltad.post(PREVIEW, request, principal="reader"), 403)
    ok(deltad.get(PREVIEW, json=request, principal="stranger"), 404)
    assert newest(table.load()) == 0
