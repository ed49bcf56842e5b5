"""Creating, registering, listing and dropping tables."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from deltalake import DeltaTable

from harness import Storage
from tables import SCHEMA, add, commit, create, creation, ok, paths, put, refused, write_log


def names(deltad, **query):
    return [table["name"] for table in ok(deltad.get("/v1/tables", params=query))["tables"]]


def test_a_created_table_opens_in_delta_rs(deltad):
    request = {
        "name": "Orders",
        "schema": SCHEMA,
        "partition_columns": ["day"],
        "properties": {"delta.appendOnly": "true"},
    }
    table = ok(deltad.post("/v1/tables", request), 201)
    location = f"file://{deltad.data_dir}/warehouse/main/default/orders"
    assert table == {
        "name": "main.default.orders",
        "location": location,
        "version": 0,
        "state": "active",
    }
    for spelling in ("orders", "default.orders", "MAIN.default.orders", "orders/"):
        assert ok(deltad.get(f"/v1/tables/{spelling}")) == table

    metadata = DeltaTable(location).metadata()
    assert metadata.partition_columns == ["day"]
    assert metadata.configuration == {"delta.appendOnly": "true"}


def test_names_and_versions_survive_a_crash(deltad):
    create(deltad, "a")
    create(deltad, "b")
    commit(deltad, add("f"), table="a")
    ok(deltad.delete("/v1/tables/b"))
    deltad.kill()
    deltad.start()
    tables = ok(deltad.get("/v1/tables"))["tables"]
    assert [(table["name"], table["version"]) for table in tables] == [("main.default.a", 1)]


def test_the_list_is_paged(deltad):
    for number in range(5):
        create(deltad, f"t{number}")
    pages, token = [], ""
    while token is not None:
        page = ok(deltad.get("/v1/tables", params={"limit": 2, "page_token": token}))
        pages.append([table["name"][-2:] for table in page["tables"]])
        token = page["next_page_token"]
    assert pages == [["t0", "t1"], ["t2", "t3"], ["t4"]]
    refused(deltad.get("/v1/tables?page_token=%3F"), 400, "INVALID_ARGUMENT", "page_token")


def test_a_drop_leaves_the_data_and_frees_the_name(deltad):
    old = create(deltad)
    commit(deltad, add("kept"))
    ok(deltad.delete("/v1/tables/t"))
    refused(deltad.get("/v1/tables/t"), 404, "TABLE_NOT_FOUND", "main.default.t")

    assert create(deltad) != old
    assert paths(deltad) == []
    again = ok(deltad.post("/v1/tables", {"name": "old", "location": old + "/"}), 201)
    assert again == {"name": "main.default.old", "location": old, "version": 1, "state": "active"}
    assert paths(deltad, "old") == ["kept"]


def test_locations_never_overlap(deltad):
    location = create(deltad)
    for other in (location, f"{location}/inner", location.rsplit("/", 1)[0]):
        request = {"name": "u", "location": other, "schema": SCHEMA}
        refused(deltad.post("/v1/tables", request), 409, "LOCATION_OVERLAP", "main.default.t")
    assert create(deltad, "u", location=f"{location}2") == f"{location}2"


def test_of_two_creates_at_one_location_the_winner_stays_intact(make_deltad, bucket):
    deltad = make_deltad([bucket])

    def attempt(number):
        request = {"name": f"t{number}", "location": f"{bucket.url}/t", "schema": SCHEMA}
        return deltad.post("/v1/tables", request | {"properties": {"by": str(number)}}).status_code

    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(attempt, range(8)))
    assert sorted(statuses) == [201] + [409] * 7
    winner = statuses.index(201)

    ok(deltad.delete(f"/v1/tables/t{winner}"))
    assert attempt(9) == 409
    table = DeltaTable(f"{bucket.url}/t", storage_options=bucket.storage_options)
    assert table.metadata().configuration == {"by": str(winner)}


def test_a_table_first_seen_at_a_front_gets_a_name_from_its_path(make_deltad, tmp_path):
    deltad = make_deltad([Storage.folder(tmp_path / "lake")])
    for path in ("orders", "Sales/2026 Q1", "sales/2026_q1", "a/b/c", "a/b/d/e", "orders/nested"):
        ok(put(deltad, f"{tmp_path}/lake/{path}", 0, *creation()), 201)
    assert names(deltad) == [
        "a.b.c",
        "main.a_b_d.e",
        "main.default.orders",
        "main.sales.2026_q1",
        "main.sales.2026_q1_2",
    ]


def test_a_table_outside_the_storages_can_only_be_dropped(make_deltad, tmp_path):
    deltad = make_deltad([Storage.folder(tmp_path / "old")])
    create(deltad)
    deltad.stop()
    deltad.storages = [Storage.folder(tmp_path / "new")]
    deltad.start()
    refused(commit(deltad, add("f")), 400, "LOCATION_OUTSIDE_STORAGE", f"{tmp_path}/old")
    ok(deltad.delete("/v1/tables/t"))


@pytest.mark.parametrize(
    ("request_body", "status", "code", "naming"),
    [
        ({"name": "t", "schema": SCHEMA}, 409, "TABLE_ALREADY_EXISTS", "main.default.t"),
        ({"schema": SCHEMA}, 400, "INVALID_ARGUMENT", "'name'"),
        ({"name": "u"}, 400, "INVALID_ARGUMENT", "'schema'"),
        ({"name": "a.b.c.d", "schema": SCHEMA}, 400, "INVALID_ARGUMENT", "a.b.c.d"),
        ({"name": "../u", "schema": SCHEMA}, 400, "INVALID_ARGUMENT", "../u"),
        ({"name": "u'; DROP TABLE tables", "schema": SCHEMA}, 400, "INVALID_ARGUMENT", "DROP"),
        ({"name": "u", "shema": SCHEMA}, 400, "INVALID_ARGUMENT", "shema"),
        ({"name": "u", "schema": {"type": "struct"}}, 400, "INVALID_SCHEMA", "fields"),
        ({"name": "u", "schema": SCHEMA, "partition_columns": ["x"]}, 400, "INVALID_SCHEMA", "x"),
        ({"name": "u", "location": "file:///etc"}, 400, "LOCATION_OUTSIDE_STORAGE", "/etc"),
        ({"name": "u", "location": "s3://other/t"}, 400, "LOCATION_OUTSIDE_STORAGE", "other"),
        ({"name": "u", "location": "gs://b/t"}, 400, "INVALID_ARGUMENT", "gs://b/t"),
        ({"name": "u", "location": "ROOT-2/t"}, 400, "LOCATION_OUTSIDE_STORAGE", "warehouse-2"),
        ({"name": "u", "location": "ROOT/../t"}, 400, "INVALID_ARGUMENT", "'..'"),
        ({"name": "u", "location": "ROOT/empty"}, 404, "TABLE_NOT_FOUND", "empty"),
        ({"name": "u", "location": "ROOT/_deltad"}, 403, "PERMISSION_DENIED", "_deltad"),
        ({"name": "u", "location": "ROOT/x/_delta_log"}, 400, "INVALID_ARGUMENT", "_delta_log"),
        ({"name": "u", "location": "ROOT/x", "schema": SCHEMA}, 409, "TABLE_ALREADY_EXISTS", "/x"),
        (
            {"name": "u", "location": "ROOT/x", "properties": {"a": "b"}},
            400,
            "INVALID_ARGUMENT",
            "",
        ),
    ],
)
def test_a_bad_request_for_a_table_changes_nothing(deltad, request_body, status, code, naming):
    root = deltad.data_dir / "warehouse"
    create(deltad)
    write_log(root / "x", creation())
    before = sorted(root.rglob("*.json"))
    if "location" in request_body:
        location = request_body["location"].replace("ROOT", f"file://{root}")
        request_body = request_body | {"location": location}
    refused(deltad.post("/v1/tables", request_body), status, code, naming)
    assert names(deltad) == ["main.default.t"]
    assert sorted(root.rglob("*.json")) == before


def test_a_data_directory_takes_one_daemon(deltad):
    listeners = ["--listen=127.0.0.1:0", "--s3-listen=127.0.0.1:0"]
    command = [Path(deltad.build_dir) / "deltad", f"--data-dir={deltad.data_dir}", *listeners]
    second = subprocess.run(command, capture_output=True, text=True, timeout=30, check=False)
    assert second.returncode == 1
    assert (
        second.stderr == f"deltad: data directory {deltad.data_dir}: another deltad is using it\n"
    )


def test_a_create_is_never_answered_with_a_used_table(deltad):
    request = {"name": "t", "location": f"{deltad.data_dir}/warehouse/t", "schema": SCHEMA}
    ok(deltad.post("/v1/tables", request), 201)
    commit(deltad, add("old"))
    ok(deltad.delete("/v1/tables/t"))
    refused(deltad.post("/v1/tables", request), 409, "TABLE_ALREADY_EXISTS", "register")


def test_property_values_are_stored_as_delta_rs_heeds_them(deltad):
    properties = {"delta.appendOnly": "TRUE", "delta.columnMapping.mode": "Name", "own": "TRUE"}
    stored = DeltaTable(create(deltad, properties=properties)).metadata().configuration
    assert [stored[key] for key in properties] == ["true", "name", "TRUE"]


def test_a_schema_too_deep_for_delta_rs_is_refused(deltad):
    def nested(levels):
        metadata = {}
        for _ in range(levels):
            metadata = {"k": metadata}
        return {"type": "struct", "fields": [{"name": "a", "type": "long", "metadata": metadata}]}

    assert DeltaTable(create(deltad, schema=nested(122))).version() == 0
    response = deltad.post("/v1/tables", {"name": "u", "schema": nested(123)})
    refused(response, 400, "INVALID_SCHEMA", "nested")
