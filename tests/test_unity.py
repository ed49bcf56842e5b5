"""The Unity Catalog front's classic routes, mostly through the API's own Python client."""

import asyncio
import json
from pathlib import Path

import polars
import pytest
from deltalake import DeltaTable
from unitycatalog import client as uc

from harness import Principal, Storage
from managed_tables import UNITY
from tables import SCHEMA, commit_key, create, creation, ndjson, ok, put, write_log

COLUMNS = [{"name": "id", "type_name": "LONG"}]


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def deltad(make_deltad, lake):
    principals = [
        Principal("root"),
        Principal("sales", f"write:shop.sales.*, write:file://{lake}/sales/"),
        Principal("one", "read:shop.hr.people"),
    ]
    return make_deltad([Storage.folder(lake)], principals)


class Client:
    """Any method of unitycatalog-client's catalog, schema and table APIs, made blocking."""

    def __init__(self, deltad, principal="root"):
        self.host = deltad.url + UNITY
        self.bearer = f"Bearer {deltad.principal(principal).secret}"

    def __getattr__(self, method):
        apis = (uc.CatalogsApi, uc.SchemasApi, uc.TablesApi, uc.MetastoresApi)
        api = next(api for api in apis if hasattr(api, method))

        async def call(*arguments, **options):
            config = uc.Configuration(host=self.host)
            async with uc.ApiClient(config, "Authorization", self.bearer) as client:
                return await getattr(api(client), method)(*arguments, **options)

        return lambda *arguments, **options: asyncio.run(call(*arguments, **options))


@pytest.fixture
def client(deltad):
    return Client(deltad)


def names(items):
    return [item.name for item in items]


def refused(response, status, code, naming=""):
    error = ok(response, status)
    assert error["error_code"] == code, error
    assert naming in error["message"]


def post_table(deltad, name, location, principal=None, **fields):
    catalog, schema, table = name.split(".")
    request = {"catalog_name": catalog, "schema_name": schema, "name": table, "columns": COLUMNS}
    request |= {"table_type": "EXTERNAL", "storage_location": str(location)}
    return deltad.post(f"{UNITY}/tables", request | fields, principal=principal)


def rest_names(deltad):
    return [table["name"] for table in ok(deltad.get("/v1/tables"))["tables"]]


def field(name, type_, nullable=True, **metadata):
    return {"name": name, "type": type_, "nullable": nullable, "metadata": metadata}


def test_catalogs_and_schemas_are_created_changed_and_dropped(deltad, client):
    client.create_catalog(uc.CreateCatalog(name="Shop", comment="ours"))
    client.create_schema(uc.CreateSchema(name="eu", catalog_name="shop", properties={"a": "b"}))
    assert names(client.list_catalogs().catalogs) == ["main", "shop"]
    assert client.get_catalog("shop").comment == "ours"
    schema = client.update_schema("shop.eu", uc.UpdateSchema(comment="Europe"))
    assert (schema.full_name, schema.comment, schema.properties) == (
        "shop.eu",
        "Europe",
        {"a": "b"},
    )
    raw = ok(deltad.get(f"{UNITY}/schemas/shop.eu"))
    assert raw["metastore_id"] == client.summary().metastore_id
    assert raw["catalog_type"] == "MANAGED_CATALOG"

    refused(deltad.post(f"{UNITY}/catalogs", {"name": "shop"}), 400, "CATALOG_ALREADY_EXISTS")
    again = {"name": "eu", "catalog_name": "shop"}
    refused(deltad.post(f"{UNITY}/schemas", again), 400, "SCHEMA_ALREADY_EXISTS")
    assert deltad.delete(f"{UNITY}/catalogs/shop").status_code == 400
    client.delete_schema("shop.eu")
    refused(deltad.get(f"{UNITY}/schemas/shop.eu"), 404, "SCHEMA_NOT_FOUND")
    client.delete_catalog("shop")
    refused(deltad.post(f"{UNITY}/schemas", again), 404, "CATALOG_NOT_FOUND")


def test_a_rename_and_a_forced_drop_take_the_tables_along(deltad, client):
    locations = [create(deltad, name) for name in ("shop.eu.a", "shop.eu.b", "shop.us.c")]
    create(deltad, "shop2.eu.d")
    create(deltad, "kept")
    client.create_schema(uc.CreateSchema(name="empty", catalog_name="shop", comment="soon"))
    table_id = client.get_table("shop.eu.a").table_id

    taken = deltad.request("PATCH", f"{UNITY}/schemas/shop.eu", json={"new_name": "us"})
    refused(taken, 400, "SCHEMA_ALREADY_EXISTS")
    assert client.update_schema("shop.eu", uc.UpdateSchema(new_name="uk")).full_name == "shop.uk"
    assert client.update_catalog("shop", uc.UpdateCatalog(new_name="mall")).name == "mall"
    assert names(client.list_catalogs().catalogs) == ["main", "mall", "shop2"]
    assert names(client.list_schemas("mall").schemas) == ["empty", "uk", "us"]
    assert client.get_schema("mall.empty").comment == "soon"
    assert client.get_table("mall.uk.a").table_id == table_id

    refused(deltad.delete(f"{UNITY}/catalogs/main?force=true"), 400, "INVALID_ARGUMENT")
    client.delete_catalog("mall", force=True)
    assert rest_names(deltad) == ["main.default.kept", "shop2.eu.d"]
    assert names(client.list_catalogs().catalogs) == ["main", "shop2"]
    assert [DeltaTable(location).version() for location in locations] == [0, 0, 0]


def test_columns_and_properties_follow_the_log(deltad, client, lake):
    tags = {"type": "array", "elementType": "short", "containsNull": True}
    counts = {"type": "map", "keyType": "string", "valueType": tags, "valueContainsNull": True}
    fields = [
        field("id", "long", False, comment="the key"),
        field("price", "decimal(12,3)"),
        field("day", "date"),
        field("more", {"type": "struct", "fields": [field("a`b", "byte"), field("n", counts)]}),
    ]
    write_log(lake / "t", creation())
    ok(post_table(deltad, "main.default.t", lake / "t", columns=None))
    assert names(client.get_table("main.default.t").columns) == ["id", "day"]

    changed = creation(
        schemaString=json.dumps({"type": "struct", "fields": fields}),
        partitionColumns=["day", "id"],
        configuration={"team": "web"},
        description="Orders",
    )
    write_log(lake / "t", changed, first=1)
    table = client.get_table("main.default.t")
    assert [
        (c.position, c.type_name, c.type_text, c.type_precision, c.type_scale, c.partition_index)
        for c in table.columns
    ] == [
        (0, "LONG", "bigint", 0, 0, 1),
        (1, "DECIMAL", "decimal(12,3)", 12, 3, None),
        (2, "DATE", "date", 0, 0, 0),
        (3, "STRUCT", "struct<`a``b`:tinyint,n:map<string,array<smallint>>>", 0, 0, None),
    ]
    assert [json.loads(column.type_json) for column in table.columns] == fields
    assert (table.columns[0].nullable, table.columns[0].comment) == (False, "the key")
    assert (table.properties["team"], table.comment) == ("web", "Orders")
    assert (table.table_type, table.storage_location) == ("EXTERNAL", f"file://{lake}/t")
    assert client.list_tables("main", "default").tables == [table]


def test_an_external_table_is_created_renamed_and_dropped(deltad, client, lake):
    columns = [
        uc.ColumnInfo(name="id", type_json='"long"', nullable=False, comment="key"),
        uc.ColumnInfo(name="day", type_json=json.dumps(field("day", "date")), partition_index=0),
        uc.ColumnInfo(name="price", type_name="DECIMAL", type_precision=9, type_scale=2),
    ]
    made = client.create_table(
        uc.CreateTable(
            name="t",
            catalog_name="main",
            schema_name="default",
            table_type="EXTERNAL",
            data_source_format="DELTA",
            columns=columns,
            storage_location=f"file://{lake}/t",
            properties={"team": "web"},
            comment="Orders",
        )
    )
    stored = DeltaTable(lake / "t")
    assert json.loads(stored.schema().to_json())["fields"] == [
        field("id", "long", False, comment="key"),
        field("day", "date"),
        field("price", "decimal(9,2)"),
    ]
    metadata = stored.metadata()
    assert (metadata.partition_columns, metadata.description) == (["day"], "Orders")
    assert metadata.configuration == {"team": "web"}
    refused(post_table(deltad, "main.default.t", lake / "u"), 400, "TABLE_ALREADY_EXISTS")

    assert [client.get_table("main.default.t").columns for _ in range(2)] == [made.columns] * 2
    for old, given, new in [("main.default.t", "u", "main.default.u"), ("u", "eu.v", "main.eu.v")]:
        moved = ok(deltad.request("PATCH", f"{UNITY}/tables/{old}", json={"new_name": given}))
        assert (moved["full_name"], moved["table_id"]) == (new, made.table_id)
        assert ok(deltad.get(f"{UNITY}/tables/{new}"))["full_name"] == new
    client.delete_table("main.eu.v")
    refused(deltad.get(f"{UNITY}/tables/main.eu.v"), 404, "TABLE_NOT_FOUND")
    assert DeltaTable(lake / "t").version() == 0
    events = ok(deltad.get("/v1/audit"))["events"]
    actions = [event["action"] for event in events if event["front"] == "unity"]
    assert sorted(set(actions)) == ["create", "drop", "rename"]


def test_a_table_named_after_its_path_takes_the_name_asked_for(deltad, lake):
    ok(put(deltad, f"file://{lake}/raw/t", 0, *creation()), 201)
    assert rest_names(deltad) == ["main.raw.t"]
    ok(post_table(deltad, "main.default.orders", lake / "raw/t"))
    refused(post_table(deltad, "main.default.other", lake / "raw/t"), 400, "INVALID_ARGUMENT")
    assert rest_names(deltad) == ["main.default.orders"]


def test_a_table_that_was_created_by_name_keeps_it(deltad):
    """Its default location is the path from which deltad would make that very name."""
    folder = Path(create(deltad, "orders").removeprefix("file://"))
    refused(post_table(deltad, "main.default.other", folder), 400, "INVALID_ARGUMENT")
    assert rest_names(deltad) == ["main.default.orders"]


def test_a_staged_table_becomes_a_managed_one(deltad, client):
    staged = client.create_staging_table(
        uc.CreateStagingTable(name="t", catalog_name="main", schema_name="default")
    )
    location = staged.staging_location
    finalize = {"location": location, "table_type": "MANAGED"}
    refused(post_table(deltad, "main.default.t", **finalize), 400, "INVALID_ARGUMENT")

    features = ["catalogManaged", "vacuumProtocolCheck"]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features}
    protocol["writerFeatures"] = [*features, "inCommitTimestamp"]
    properties = {"delta.enableInCommitTimestamps": "true", "io.unitycatalog.tableId": staged.id}
    first = Path(commit_key(location.removeprefix("file://"), 0))
    first.parent.mkdir(parents=True, exist_ok=True)
    info = {"commitInfo": {"inCommitTimestamp": 1, "txnId": "first"}}
    first.write_bytes(ndjson(info, {"protocol": protocol}, creation(configuration=properties)[1]))
    refused(post_table(deltad, "main.default.other", **finalize), 400, "INVALID_ARGUMENT")
    ok(post_table(deltad, "main.default.t", **finalize))

    table = client.get_table("main.default.t")
    assert (table.table_type, table.table_id) == ("MANAGED", staged.id)
    assert table.properties["delta.feature.catalogManaged"] == "supported"


def test_listings_come_in_pages_and_survive_an_unreadable_table(deltad, client, lake):
    expected = [f"t{number:02}" for number in range(12)]
    for name in expected:
        write_log(lake / name, creation())
        ok(
            deltad.post("/v1/tables", {"name": f"shop.eu.{name}", "location": str(lake / name)}),
            201,
        )
    create(deltad, "shop.eu2.beyond")
    Path(commit_key(lake / "t03", 1)).write_text("{broken\n")

    whole = client.list_tables("shop", "eu", max_results=0)
    assert (names(whole.tables), whole.next_page_token) == (expected, None)
    assert [table.name for table in whole.tables if not table.columns] == ["t03"]
    assert "00001.json" in whole.tables[3].properties["deltad.unreadable"]

    first = client.list_tables("shop", "eu", max_results=6)
    second = client.list_tables("shop", "eu", max_results=6, page_token=first.next_page_token)
    assert (names(first.tables + second.tables), second.next_page_token) == (expected, None)
    page = client.list_schemas("shop", max_results=1)
    rest = client.list_schemas("shop", max_results=1, page_token=page.next_page_token)
    assert (names(page.schemas + rest.schemas), rest.next_page_token) == (["eu", "eu2"], None)

    query = {"catalog_name": "shop", "schema_name_pattern": "EU", "table_name_pattern": "%1_"}
    assert ok(deltad.get(f"{UNITY}/table-summaries", params=query))["tables"] == [
        {"full_name": f"shop.eu.{name}", "table_type": "EXTERNAL"} for name in ("t10", "t11")
    ]


def test_a_principal_sees_and_changes_only_what_it_may(deltad, lake):
    for name in ("shop.sales.orders", "shop.hr.people", "shop.hr.pay", "secret.x.y"):
        create(deltad, name)
    one = Client(deltad, "one")
    assert names(one.list_catalogs().catalogs) == ["main", "shop"]
    assert names(one.list_schemas("shop").schemas) == ["hr"]
    assert names(one.list_tables("shop", "hr").tables) == ["people"]
    summaries = ok(deltad.get(f"{UNITY}/table-summaries?catalog_name=shop", principal="one"))
    assert [table["full_name"] for table in summaries["tables"]] == ["shop.hr.people"]
    refused(deltad.get(f"{UNITY}/catalogs/secret", principal="one"), 404, "CATALOG_NOT_FOUND")

    ok(post_table(deltad, "shop.sales.new", lake / "sales/new", "sales"))
    write_log(lake / "sales/old", creation())
    ok(put(deltad, f"file://{lake}/sales/by_path", 0, *creation()), 201)
    before = rest_names(deltad)
    for response in [
        deltad.get(f"{UNITY}/tables/shop.hr.pay", principal="one"),
        deltad.get(f"{UNITY}/tables/shop.hr.absent", principal="one"),
        deltad.delete(f"{UNITY}/tables/shop.hr.people", principal="one"),
        deltad.delete(f"{UNITY}/catalogs/shop?force=true", principal="sales"),
        deltad.post(f"{UNITY}/catalogs", {"name": "mine"}, principal="sales"),
        post_table(deltad, "shop.hr.new", lake / "sales/other", "sales"),
        post_table(deltad, "shop.sales.out", lake / "elsewhere", "sales"),
        post_table(deltad, "shop.sales.old", lake / "sales/old", "sales"),
        post_table(deltad, "shop.sales.by_path", lake / "sales/by_path", "sales"),
    ]:
        refused(response, 403, "PERMISSION_DENIED")
    assert rest_names(deltad) == before


def test_bad_requests_are_refused_in_their_family_s_shape(deltad, lake):
    refused(deltad.get(f"{UNITY}/catalogs", token=""), 401, "UNAUTHENTICATED")
    refused(deltad.get(f"{UNITY}/volumes"), 404, "NOT_FOUND", "/volumes")
    error = ok(deltad.get(f"{UNITY}/delta/v1/nothing"), 404)["error"]
    assert (error["type"], error["code"]) == ("NotFoundException", 404)
    refused(post_table(deltad, "main.absent.t", lake / "t"), 404, "SCHEMA_NOT_FOUND")
    for fields, naming in [
        ({"data_source_format": "CSV"}, "CSV"),
        ({"table_type": "VIEW"}, "VIEW"),
        ({"storage_location": None}, "storage_location"),
        ({"columns": []}, "columns"),
        ({"columns": [7]}, "columns[0]"),
        ({"columns": [{"name": "a", "type_name": "ARRAY"}]}, "type_json"),
        ({"columns": [{"name": "a", "type_json": "{"}]}, "type_json"),
        ({"columns": [{"name": "a", "type_json": '"huge"'}]}, "huge"),
        ({"columns": [COLUMNS[0] | {"partition_index": 1}]}, "partition_index"),
    ]:
        response = post_table(deltad, "main.default.t", lake / "t", **fields)
        refused(response, 400, "INVALID_ARGUMENT", naming)
    listing = f"{UNITY}/tables?catalog_name=main&schema_name=default"
    for extra in ("max_results=-1", "page_token=x"):
        refused(deltad.get(f"{listing}&{extra}"), 400, "INVALID_ARGUMENT", extra.split("=")[0])
    assert ok(deltad.get(listing))["tables"] == []


def test_an_h2c_offer_is_ignored_and_a_get_may_have_a_body(deltad):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAE"}
    assert ok(deltad.post(f"{UNITY}/catalogs", {"name": "shop"}, headers=offer))["name"] == "shop"
    assert ok(deltad.get(f"{UNITY}/catalogs/shop", json={}, headers=offer))["name"] == "shop"
    refused(deltad.get(f"{UNITY}/catalogs/shop", data="{"), 400, "INVALID_ARGUMENT", "body")


def test_a_wide_table_is_created_and_described(deltad, lake):
    columns = [{"name": f"c{number}", "type_name": "INT"} for number in range(2000)]
    table = ok(post_table(deltad, "main.default.t", lake / "t", columns=columns))
    assert [column["name"] for column in table["columns"]] == [c["name"] for c in columns]


def test_polars_creates_a_table_and_parses_mapped_columns(deltad, lake):
    secret = deltad.principal("root").secret
    catalog = polars.Catalog(deltad.url, bearer_token=secret, require_https=False)
    schema = {"id": polars.Int64, "more": polars.Struct({"tags": polars.List(polars.String)})}
    options = {"table_type": "EXTERNAL", "data_source_format": "DELTA"}
    catalog.create_table("main", "default", "t", schema=schema, storage_root=f"{lake}/t", **options)
    create(deltad, "u", schema=SCHEMA, properties={"delta.columnMapping.mode": "name"})
    assert [table.get_polars_schema() for table in catalog.list_tables("main", "default")] == [
        schema,
        {"id": polars.Int64, "day": polars.Date},
    ]
