"""Principals and grants on the REST front."""

import pytest

from harness import Principal, Storage
from tables import SCHEMA, add, commit, create, creation, ok, put, refused, version_of, write_log


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def guarded(make_deltad, lake):
    principals = [
        Principal("root"),
        Principal("sales", "write:main.sales.*"),
        Principal("raw", f"write:file://{lake}/raw/, write:main.raw.*"),
        Principal("viewer", "read:*"),
    ]
    deltad = make_deltad([Storage.folder(lake)], principals)
    create(deltad, "sales.orders")
    create(deltad, "sales2.orders")
    create(deltad, "hr.events", location=f"{lake}/raw/events")
    return deltad


def denied(response):
    refused(response, 403, "PERMISSION_DENIED")


def test_only_health_and_the_description_need_no_token(guarded):
    for path in ("/", "/healthz", "/readyz", "/openapi.yaml"):
        assert guarded.get(path, token="").status_code == 200
    secret = guarded.principal("root").secret
    for token in ("", "root", secret[:-1], secret + "x"):
        for path in ("/v1/status", "/v1/tables", "/v1/tables/sales.orders/files"):
            response = guarded.get(path, token=token)
            refused(response, 401, "UNAUTHENTICATED")
            assert response.headers["WWW-Authenticate"] == "Bearer"
            assert secret[:-1] not in response.text
    assert secret[:-1] not in guarded.log


@pytest.mark.parametrize(
    ("principal", "readable", "writable"),
    [
        ("sales", ["sales.orders"], ["sales.orders"]),
        ("raw", ["hr.events"], ["hr.events"]),
        ("viewer", ["hr.events", "sales.orders", "sales2.orders"], []),
    ],
)
def test_grants_cover_names_and_locations_by_whole_segments(guarded, principal, readable, writable):
    listed = ok(guarded.get("/v1/tables", principal=principal))["tables"]
    assert [table["name"] for table in listed] == [f"main.{name}" for name in readable]
    assert ok(guarded.get("/v1/status", principal=principal))["tables"] == len(readable)

    for table in ok(guarded.get("/v1/tables"))["tables"]:
        name = table["name"].removeprefix("main.")
        for route in ("", "/snapshot", "/files", "/history", "/changes"):
            response = guarded.get(f"/v1/tables/{name}{route}", principal=principal)
            assert response.status_code == (200 if name in readable else 403)
        changes = [
            commit(guarded, add("a"), table=name, principal=principal),
            put(guarded, table["location"], 2, add("b"), principal=principal),
            guarded.delete(f"/v1/tables/{name}", principal=principal),
        ]
        statuses = [response.status_code for response in changes]
        assert statuses == ([201, 201, 200] if name in writable else [403] * 3)


def test_a_stranger_cannot_tell_whether_a_table_exists(guarded):
    there, absent = (guarded.get(f"/v1/tables/hr.{t}", principal="sales") for t in ("events", "x"))
    denied(absent)
    assert there.text.replace("events", "x") == absent.text
    refused(guarded.get("/v1/tables/sales.x", principal="sales"), 404, "TABLE_NOT_FOUND")


def test_a_name_cannot_be_put_over_others_data(guarded, lake):
    write_log(lake / "raw/found", creation())
    (lake / "raw/files").mkdir()
    (lake / "raw/files/payroll.csv").write_text("x")

    def enrol(principal, name, path=None, **fields):
        request = {"name": name} | ({"location": f"{lake}/{path}"} if path else {}) | fields
        return guarded.post("/v1/tables", request, principal=principal)

    denied(enrol("sales", "hr.new", schema=SCHEMA))
    denied(enrol("sales", "sales.new", "raw/new", schema=SCHEMA))
    denied(enrol("raw", "raw.new", "raw2/new", schema=SCHEMA))
    denied(enrol("raw", "raw.found", "raw/found"))
    denied(enrol("raw", "raw.files", "raw/files", schema=SCHEMA))
    ok(enrol("sales", "sales.new", schema=SCHEMA), 201)
    ok(enrol("raw", "raw.new", "raw/new", schema=SCHEMA), 201)
    ok(enrol("root", "raw.found", "raw/found"), 201)


def test_paths_inside_actions_need_a_read_grant(guarded, lake):
    orders = ok(guarded.get("/v1/tables/sales.orders"))["location"]
    for path in (f"file://{lake}/raw/events/f", f"{lake}/raw/events/f", "s3://elsewhere/f"):
        denied(commit(guarded, add(path), table="sales.orders", principal="sales"))
        denied(put(guarded, orders, 1, add(path), principal="sales"))
    own = add(f"{orders}/f")
    assert version_of(commit(guarded, own, table="sales.orders", principal="sales")) == 1
    assert (
        version_of(commit(guarded, add(f"file://{lake}/raw/events/f"), table="sales.orders")) == 2
    )


def test_an_idempotency_key_is_its_principals_own(guarded):
    for version, principal in enumerate(("root", "sales"), 1):
        response = commit(
            guarded, add(principal), table="sales.orders", key="k", principal=principal
        )
        assert version_of(response) == version
    entry = ok(guarded.get("/v1/tables/sales.orders/history"))["history"][0]
    assert entry["transactions"] == [
        {"principal": "sales", "idempotency_key": "k", "operation": "WRITE"}
    ]


def test_storages_are_shown_to_readers_and_taken_over_by_admins(guarded):
    assert ok(guarded.get("/v1/status", principal="sales"))["storages"] == []
    assert len(ok(guarded.get("/v1/status", principal="viewer"))["storages"]) == 1
    denied(guarded.post("/v1/storages/local/takeover", principal="viewer"))
    assert ok(guarded.post("/v1/storages/local/takeover"), 202)["state"] == "owned"
    refused(guarded.post("/v1/storages/other/takeover"), 404, "NOT_FOUND", "other")


def test_without_principals_a_web_page_elsewhere_is_refused(deltad):
    for host in ("localhost", f"localhost:{deltad.port}", "[::1]:7180"):
        ok(deltad.get("/v1/tables", headers={"Host": host, "Origin": f"http://{host}"}))
    for host in ("example.org", "127.0.0.1.example.org", "localhost.example.org:7180"):
        denied(deltad.get("/v1/tables", headers={"Host": host}))
    for origin in ("http://example.org", "null", "http://127.0.0.1:1"):
        denied(deltad.get("/v1/tables", headers={"Origin": origin}))
