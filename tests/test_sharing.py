"""Delta Sharing's routes over plain HTTP."""

import json
import operator
import os
import random
import uuid
from urllib.parse import unquote, urlsplit

import pytest
import requests

from compacting import field
from harness import Deltad, Principal, Storage
from jobs import result_of
from stored_tables import z85
from tables import add, commit_key, create, creation, lines, ndjson, ok, remove, write_log

ROOT = "/delta-sharing"
DELTA = "responseformat=delta;readerfeatures=deletionvectors,columnmapping,timestampntz"
FORMATS = pytest.mark.parametrize("capabilities", [None, DELTA], ids=["parquet", "delta"])
TWO_PM = 1_778_421_600_000  # 2026-05-10T14:00:00Z
HOUR = 3_600_000
FEED = {"delta.enableChangeDataFeed": "true"}
VECTOR_ID = uuid.UUID("d2c639aa-8816-431a-aaf6-d3fe2512ff61")
VECTOR_FILE = f"ab/deletion_vector_{VECTOR_ID}.bin"
VECTOR = {"storageType": "u", "pathOrInlineDv": f"ab{z85(VECTOR_ID.bytes)}", "offset": 1}
VECTOR |= {"sizeInBytes": 36, "cardinality": 2}
PRINCIPALS = [
    Principal("admin"),
    Principal("ann", "read:shop.eu.*, read:main.default.granted"),
    Principal("nobody", "read:other.*"),
]


@pytest.fixture(scope="module")
def deltad(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharing")
    daemon = Deltad(build_dir, folder / "deltad", [Storage.folder(folder / "lake")], PRINCIPALS)
    yield daemon.start()
    daemon.close()


def definition(*fields, features=(), **metadata):
    """A version 0. Each of the features is a reader's and a writer's."""
    if fields:
        metadata["schemaString"] = json.dumps({"type": "struct", "fields": fields})
    protocol, metadata = creation(str(uuid.uuid4()), **metadata)
    if features:
        protocol["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7}
        protocol["protocol"] |= {"readerFeatures": features, "writerFeatures": features}
    return [protocol, metadata]


def removed(path, **fields):
    return remove(path, **{"partitionValues": {}, "size": 1} | fields)


def cdc(path):
    return {"cdc": {"path": path, "partitionValues": {}, "size": 1, "dataChange": False}}


def counted(path, rows, **fields):
    return add(path, stats=json.dumps({"numRecords": rows}), **fields)


def key_of(url):
    """The path below its table of the file that a link is for."""
    return unquote(urlsplit(url).path.split("/", 4)[4])


class Reply:
    def __init__(self, response):
        assert response.status_code == 200, response.text
        self.headers = response.headers
        self.version = int(response.headers["Delta-Table-Version"])
        # As the Python client splits them.
        self.lines = [json.loads(line) for line in response.text.splitlines()]
        self.is_delta = "responseformat=delta" in response.headers["delta-sharing-capabilities"]
        protocol, metadata = self.lines[0]["protocol"], self.lines[1]["metaData"]
        self.protocol = protocol["deltaProtocol"] if self.is_delta else protocol
        self.metadata = metadata["deltaMetadata"] if self.is_delta else metadata

    @property
    def files(self):
        """Of either format, with the action's `kind`, and the `key` of its link."""
        files = []
        for ((kind, file),) in map(dict.items, self.lines):
            if kind in ("protocol", "metaData", "endStreamAction"):
                continue
            if self.is_delta:
                assert kind == "file"
                ((kind, action),) = file["deltaSingleAction"].items()
                file = file | action | {"url": action["path"]}
            kind = {"file": "add", "cdf": "cdc"}.get(kind, kind)
            files.append(file | {"kind": kind, "key": key_of(file["url"])})
        return files

    @property
    def keys(self):
        return sorted(file["key"] for file in self.files)

    @property
    def changes(self):
        return [(file["version"], file["kind"], file["key"]) for file in self.files]


class Shared:
    """A table of handwritten commits, an hour apart from TWO_PM on. Its files are empty."""

    def __init__(self, deltad, *commits, name=None, touch=True):
        self.deltad = deltad
        self.name = name or f"t{uuid.uuid4().hex}"
        self.folder = deltad.data_dir.parent.parent / "lake" / self.name
        self.route = f"{ROOT}/shares/main/schemas/default/tables/{self.name}"
        write_log(self.folder, *commits)
        for version, actions in enumerate(commits):
            os.utime(commit_key(self.folder, version), ns=(0, (TWO_PM + version * HOUR) * 10**6))
            for body in (body for action in actions for body in action.values()):
                if touch and "path" in body:
                    self.touch(unquote(body["path"]))
        ok(deltad.post("/v1/tables", {"name": self.name, "location": str(self.folder)}), 201)

    def touch(self, key):
        (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / key).touch()

    def get(self, route, capabilities=None, **params):
        headers = {"delta-sharing-capabilities": capabilities}
        return self.deltad.get(f"{self.route}/{route}", params=params, headers=headers)

    def post(self, capabilities=None, principal=None, **body):
        headers = {"delta-sharing-capabilities": capabilities}
        return self.deltad.post(f"{self.route}/query", body, headers=headers, principal=principal)

    def query(self, capabilities=None, **body):
        return Reply(self.post(capabilities, **body))

    def changes(self, capabilities=None, **params):
        return Reply(self.get("changes", capabilities, **params))


def refused(response, status, code, *naming):
    assert response.status_code == status, response.text
    assert response.json()["errorCode"] == code
    for text in naming:
        assert text in response.json()["message"]


@pytest.fixture(scope="module")
def shop(deltad):
    for name in ("shop.eu.a", "shop.eu.b", "shop.eu-2.c", "shop.us.d", "shop-2.eu.e", "zoo.x.f"):
        create(deltad, name)
    return deltad


def listed(deltad, route, principal=None, **params):
    """The names on each page."""
    pages = []
    while True:
        page = ok(deltad.get(ROOT + route, params=params, principal=principal))
        pages.append([item["name"] for item in page["items"]])
        if "nextPageToken" not in page:
            return pages
        params["pageToken"] = page["nextPageToken"]


def test_shares_schemas_and_tables_come_in_pages(shop):
    shares = listed(shop, "/shares", maxResults=1)
    assert [page for page in shares if page != ["main"]] == [["shop-2"], ["shop"], ["zoo"]]
    assert listed(shop, "/shares/shop/schemas") == [["eu-2", "eu", "us"]]
    assert listed(shop, "/shares/shop/schemas", maxResults=2) == [["eu-2", "eu"], ["us"]]
    assert listed(shop, "/shares/SHOP/schemas/Eu/tables", maxResults=1) == [["a"], ["b"]]
    assert listed(shop, "/shares/shop/all-tables", maxResults=2) == [["c", "a"], ["b", "d"]]
    assert ok(shop.get(f"{ROOT}/shares/Shop")) == {"share": {"name": "shop"}}
    assert ok(shop.get(f"{ROOT}/shares/zoo/schemas")) == {"items": [{"name": "x", "share": "zoo"}]}
    (table,) = ok(shop.get(f"{ROOT}/shares/zoo/all-tables"))["items"]
    assert (table["share"], table["schema"], table["name"]) == ("zoo", "x", "f")
    empty = ok(shop.get(f"{ROOT}/shares/zoo/all-tables?maxResults=0"))
    assert empty["items"] == [] and empty["nextPageToken"]


def test_a_page_goes_on_after_its_first_table_was_dropped(deltad):
    for name in "abc":
        create(deltad, f"main.paged.{name}")
    route = "/shares/main/schemas/paged/tables"
    token = ok(deltad.get(f"{ROOT}{route}?maxResults=1"))["nextPageToken"]
    assert deltad.delete("/v1/tables/main.paged.b").ok
    assert listed(deltad, route, pageToken=token) == [["c"]]


def test_a_principal_sees_only_what_it_may_read(shop):
    assert listed(shop, "/shares/shop/schemas", "ann", maxResults=1) == [["eu"]]
    assert listed(shop, "/shares/shop/all-tables", "ann", maxResults=2) == [["a", "b"]]
    assert listed(shop, "/shares/shop/all-tables", "ann", pageToken="shop.us.d") == [[]]
    assert "zoo" not in listed(shop, "/shares", "ann")[0]
    assert ok(shop.get(f"{ROOT}/shares", principal="nobody")) == {"items": []}
    assert shop.post(f"{ROOT}/shares/shop/schemas/eu/tables/a/query", {}, principal="ann").ok


@pytest.mark.parametrize(
    ("method", "route", "status"),
    [
        ("GET", "", 404),
        ("GET", "/schemas", 404),
        ("GET", "/all-tables", 404),
        ("GET", "/schemas/x/tables", 404),
        ("HEAD", "/schemas/x/tables/f", 403),
        ("GET", "/schemas/x/tables/f/version", 403),
        ("GET", "/schemas/x/tables/f/metadata", 403),
        ("POST", "/schemas/x/tables/f/query", 403),
        ("GET", "/schemas/x/tables/f/changes?startingVersion=0", 403),
    ],
)
def test_without_a_grant_what_exists_looks_like_what_does_not(shop, method, route, status):
    real, unreal = (
        shop.request(method, f"{ROOT}/shares/{share}{route}", principal="ann")
        for share in ("zoo", "qqq")
    )
    assert real.status_code == unreal.status_code == status
    assert real.text.replace("zoo", "qqq") == unreal.text
    assert "Delta-Table-Version" not in real.headers
    for token in ("", "wrong"):
        assert shop.request(method, f"{ROOT}/shares/zoo{route}", token=token).status_code == 401


@pytest.fixture(scope="module")
def history(deltad):
    """Two appends, an update with change files, a compaction, and a delete of a whole file."""
    quiet = {"dataChange": False}
    return Shared(
        deltad,
        [*definition(configuration=FEED), add("a")],
        [add("b%20%25.parquet", 7, stats='{"numRecords":3}')],
        [removed("a"), add("c"), cdc("_change_data/d")],
        [removed("c", **quiet), add("e", **quiet)],
        [removed("e")],
    )


def test_the_version(history):
    def since(time):
        return history.get("version", startingTimestamp=time)

    assert history.get("version").headers["Delta-Table-Version"] == "4"
    assert history.deltad.request("HEAD", history.route).headers["Delta-Table-Version"] == "4"
    versions = {"2020-01-01T00:00:00Z": "0", "2026-05-10T15:00:00Z": "1"}
    versions |= {"2026-05-10T15:00:00.001Z": "2", "2026-05-10T18:00:00Z": "4"}
    assert {time: since(time).headers["Delta-Table-Version"] for time in versions} == versions
    refused(since("2026-05-10T18:00:01Z"), 404, "VERSION_NOT_FOUND", "the newest is 4")
    refused(since("noon"), 400, "INVALID_ARGUMENT", "noon")


@FORMATS
def test_the_metadata(history, capabilities):
    reply = Reply(history.get("metadata", capabilities))
    assert (reply.version, len(reply.lines), reply.is_delta) == (4, 2, bool(capabilities))
    assert reply.protocol["minReaderVersion"] == 1
    assert reply.metadata["schemaString"] == creation()[1]["metaData"]["schemaString"]
    assert reply.metadata["configuration"].items() >= FEED.items()
    assert reply.lines[1]["metaData"].items() >= {"size": 7, "numFiles": 1}.items()
    assert Reply(history.get("metadata", capabilities, version=1)).version == 1


@FORMATS
def test_a_query_gives_a_link_and_a_lasting_id_for_each_file(history, capabilities):
    reply = history.query(capabilities)
    (file,) = reply.files
    assert reply.headers["Content-Type"] == "application/x-ndjson; charset=utf-8"
    assert (reply.version, file["key"], file["size"]) == (4, "b %.parquet", 7)
    assert (file["partitionValues"], file["stats"]) == ({}, '{"numRecords":3}')
    assert file["url"].startswith(f"{history.deltad.url}{ROOT}/files/")
    assert f"expires={file['expirationTimestamp']}&" in file["url"]
    ids = {file["key"]: file["id"] for file in history.query(version=1).files}
    assert ids["a"] != ids["b %.parquet"] == file["id"]


@FORMATS
def test_time_travel(history, capabilities):
    assert history.query(capabilities, version=0, timestamp=None).keys == ["a"]
    reply = history.query(capabilities, timestamp="2026-05-10T16:59:59Z")
    assert (reply.version, reply.keys) == (2, ["b %.parquet", "c"])
    assert {(file["version"], file["timestamp"]) for file in reply.files} == {
        (2, TWO_PM + 2 * HOUR)
    }
    refused(history.post(capabilities, version=5), 404, "VERSION_NOT_FOUND")
    refused(history.post(capabilities, timestamp="2020-01-01T00:00:00Z"), 404, "VERSION_NOT_FOUND")


def test_a_refresh_token_gives_the_same_files_after_a_commit(deltad):
    table = Shared(deltad, [*definition(), add("a")])
    end = table.query(includeRefreshToken=True).lines[-1]["endStreamAction"]
    write_log(table.folder, [removed("a"), add("b")], first=1)
    assert table.query().keys == ["b"]
    assert table.query(refreshToken=end["refreshToken"]).keys == ["a"]


def test_the_end_is_marked_for_a_client_that_asks(history):
    reply = history.query("includeEndStreamAction=true")
    assert "includeendstreamaction=true" in reply.headers["delta-sharing-capabilities"]
    expiry = reply.files[0]["expirationTimestamp"]
    assert reply.lines[-1] == {"endStreamAction": {"minUrlExpirationTimestamp": expiry}}
    assert "endStreamAction" not in history.query().lines[-1]


def test_the_scheme_of_file_ids_is_echoed(history):
    def query(scheme):
        return history.deltad.post(f"{history.route}/query", {}, headers={"fileidhash": scheme})

    assert query("Delta").headers["fileidhash"] == "delta"
    refused(query("md5"), 400, "INVALID_ARGUMENT", "fileidhash")


@FORMATS
def test_a_query_from_a_version_gives_the_files_that_change_rows(history, capabilities):
    reply = history.query(capabilities, startingVersion=1)
    changes = [(1, "add", "b %.parquet"), (2, "remove", "a"), (2, "add", "c"), (4, "remove", "e")]
    assert (reply.version, reply.changes) == (1, changes)
    assert history.query(capabilities, startingVersion=2, endingVersion=3).changes == changes[1:3]
    assert history.query(capabilities, startingVersion=4, endingVersion=99).changes == changes[3:]


@FORMATS
def test_the_change_feed_prefers_change_files(history, capabilities):
    reply = history.changes(capabilities, startingVersion=0)
    changes = [(0, "add", "a"), (1, "add", "b %.parquet"), (2, "cdc", "_change_data/d")]
    assert reply.changes == [*changes, (4, "remove", "e")]
    assert [file["timestamp"] for file in reply.files] == [TWO_PM + n * HOUR for n in (0, 1, 2, 4)]
    times = {"startingTimestamp": "2026-05-10T14:00:01Z", "endingTimestamp": "2026-05-10T17:59:59Z"}
    reply = history.changes(capabilities, **times)
    assert (reply.version, reply.changes) == (1, changes[1:])
    assert history.changes(capabilities, startingVersion=3, endingVersion=3).changes == []


def test_the_change_feed_needs_every_version_recorded(deltad):
    protocol, off = definition()
    on = {"metaData": off["metaData"] | {"configuration": FEED}}
    table = Shared(deltad, [protocol, off], [on], [add("a")], [off], [on])
    for first, last in ((0, 2), (1, 4)):
        response = table.get("changes", startingVersion=first, endingVersion=last)
        refused(response, 400, "INVALID_ARGUMENT", "delta.enableChangeDataFeed")
    assert table.changes(startingVersion=1, endingVersion=2).changes == [(2, "add", "a")]


def test_schemas_and_protocols_that_change_inside_a_range(deltad):
    first = definition(field("id"), configuration=FEED)
    wider = definition(field("id"), field("n"), features=["deletionVectors"], configuration=FEED)
    other = definition(field("id", "string"), configuration=FEED)[1]
    table = Shared(
        deltad, [*first, add("a")], [*wider, add("b")], [other, removed("a")], [add("c")]
    )

    def kinds(reply):
        return [(kind, body.get("version")) for line in reply.lines for kind, body in line.items()]

    both = {"startingVersion": 0, "endingVersion": 1}
    assert table.changes(**both).metadata["schemaString"] == wider[1]["metaData"]["schemaString"]
    told = [("metaData", 0), ("add", 0), ("metaData", 1), ("add", 1)]
    assert kinds(table.changes(**both, includeHistoricalMetadata=True))[1:] == told
    assert kinds(table.query(**both, includeHistoricalProtocol=True))[1:] == told
    assert kinds(table.query(DELTA, **both, includeHistoricalProtocol=True)) == [
        (kind, version) for version in (0, 1) for kind in ("protocol", "metaData", "file")
    ]
    for start in (0, 2):
        response = table.get("changes", startingVersion=start)
        refused(response, 400, "UNSUPPORTED_FEATURE", "version 2", "changes the schema")
    assert table.changes(startingVersion=3).keys == ["c"]


def test_a_remove_that_says_too_little_is_refused(deltad):
    day = {"partitionValues": {"day": "2026-01-01"}}
    first = [*definition(configuration=FEED, partitionColumns=["day"]), add("a", **day)]
    table = Shared(deltad, [*first, add("b", **day)], [remove("a", **day)], [remove("b")])
    only = {"startingVersion": 1, "endingVersion": 1}
    refused(table.get("changes", **only), 400, "UNSUPPORTED_FEATURE", "size", "=delta")
    assert table.changes(DELTA, **only).changes == [(1, "remove", "a")]
    response = table.get("changes", DELTA, startingVersion=2)
    refused(response, 400, "UNSUPPORTED_FEATURE", "partition values")


def test_what_vacuum_or_cleanup_took_is_refused(deltad):
    first = [*definition(configuration=FEED), add("a")]
    table = Shared(deltad, first, [removed("a"), add("b")], [add("c")])
    (table.folder / "a").unlink()
    for response in (table.post(version=0), table.get("changes", startingVersion=1)):
        refused(response, 404, "VERSION_NOT_FOUND", "the file a is gone", "VACUUM")
    assert table.query(version=1).keys == ["b"]
    assert table.query(startingVersion=1).keys == ["a", "b", "c"]

    result_of(deltad, "checkpoint", table.name)
    for version in range(3):
        os.remove(commit_key(table.folder, version))
    assert table.query().keys == ["b", "c"]
    for start in (1, 2):
        refused(table.get("changes", startingVersion=start), 404, "VERSION_NOT_FOUND")
    response = table.get("version", startingTimestamp="2020-01-01T00:00:00Z")
    refused(response, 404, "VERSION_NOT_FOUND", "cleaned up")


MAPPED = field("id", **{"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"})
WIDENED = field("id", **{"delta.typeChanges": [{"fromType": "integer", "toType": "long"}]})


@pytest.mark.parametrize(
    ("feature", "column", "properties", "file"),
    [
        ("deletionVectors", field("id"), {}, {"deletionVector": VECTOR}),
        ("columnMapping", MAPPED, {"delta.columnMapping.mode": "name"}, {}),
        ("timestampNtz", field("at", "timestamp_ntz"), {}, {}),
        ("typeWidening", WIDENED, {}, {}),
        ("variantType", field("v", "variant"), {}, {}),
    ],
)
def test_a_feature_in_use_needs_a_client_that_reads_it(deltad, feature, column, properties, file):
    first = definition(column, features=[feature], configuration=properties | FEED)
    table = Shared(deltad, [*first, add("a", **file)])
    table.touch(VECTOR_FILE)
    for ask in (table.post, lambda header: table.get("changes", header, startingVersion=0)):
        refused(ask(None), 400, "UNSUPPORTED_FEATURE", feature, "responseformat=delta")
        refused(ask("responseformat=delta"), 400, "UNSUPPORTED_FEATURE", feature, "readerfeatures")
        reply = Reply(ask(f"responseFormat=parquet,delta; readerFeatures={feature.lower()}"))
        assert (reply.protocol["readerFeatures"], reply.keys) == ([feature], ["a"])
        assert reply.metadata == first[1]["metaData"]


def test_a_feature_that_is_not_in_use_stops_no_client(deltad):
    features = ["deletionVectors", "columnMapping", "v2Checkpoint"]
    marked = [removed("a"), add("a", deletionVector=VECTOR)]
    purged = [removed("a", deletionVector=VECTOR), add("b")]
    table = Shared(deltad, [*definition(features=features), add("a")], marked, purged)
    table.touch(VECTOR_FILE)
    assert (table.query().keys, table.query(version=0).keys) == (["b"], ["a"])
    refused(table.post(version=1), 400, "UNSUPPORTED_FEATURE", "deltactl purge")
    assert table.query("responseformat=delta").protocol["readerFeatures"] == []
    assert table.query(DELTA).protocol["readerFeatures"] == features[:2]


def test_deletion_vector_files_get_links(deltad):
    inline = {"storageType": "i", "pathOrInlineDv": "wi5b=", "sizeInBytes": 4, "cardinality": 1}
    absolute = VECTOR | {"storageType": "p"}
    absolute["pathOrInlineDv"] = f"{deltad.storages[0].url}/vectors/x%20y.bin"
    vectors = {"u": VECTOR, "i": inline, "p": absolute}
    adds = [add(name, deletionVector=vector) for name, vector in vectors.items()]
    table = Shared(deltad, definition(features=["deletionVectors"]) + adds, name="vectors")
    files = {file["key"]: file for file in table.query(DELTA).files}
    assert files["i"]["deletionVector"] == inline and "deletionVectorFileId" not in files["i"]
    for name, key in (("u", VECTOR_FILE), ("p", "x y.bin")):
        shown = files[name]["deletionVector"]
        assert key_of(shown.pop("pathOrInlineDv")) == key
        assert shown == {"storageType": "p", "offset": 1, "sizeInBytes": 36, "cardinality": 2}
    assert files["u"]["deletionVectorFileId"] != files["p"]["deletionVectorFileId"]


def test_a_file_outside_the_table_takes_a_grant_of_its_own(deltad):
    outside = add(f"{deltad.storages[0].url}/elsewhere/a")
    table = Shared(deltad, [*definition(), outside], name="granted", touch=False)
    assert table.query().keys[0].endswith("/elsewhere/a")
    refused(table.post(principal="ann"), 403, "PERMISSION_DENIED", "outside its location")


@pytest.mark.parametrize("path", ["../other/a", "x/%2E%2E/%2E%2E/a"])
def test_a_path_that_climbs_is_refused(deltad, path):
    table = Shared(deltad, [*definition(), add(path)], touch=False)
    refused(table.post(), 422, "CORRUPT_LOG", "'..'")


@FORMATS
def test_text_never_breaks_a_line(deltad, capabilities):
    text = "a\u2028b\u2029c\x85dé€"
    first = definition(field("id"), field("s", "string"), partitionColumns=["s"], description=text)
    table = Shared(deltad, first)
    raw = json.dumps(add("a", partitionValues={"s": text}), ensure_ascii=False)
    (table.folder / commit_key(".", 1)).write_bytes(raw.replace('{"s"', '{\r"s"').encode())
    reply = table.query(capabilities)
    assert (reply.metadata["description"], reply.files[0]["partitionValues"]) == (text, {"s": text})


def leaves(column, value, type):
    column = {"op": "column", "name": column, "valueType": type}
    return [column, {"op": "literal", "value": str(value), "valueType": type}]


def node(op, *children):
    return {"op": op, "children": children}


REGIONS = ["north", "it's", None]
SPANS = {f"{r}-{low}": (REGIONS[r], range(low, low + 3)) for r in range(3) for low in (0, 3, 6)}


@pytest.fixture(scope="module")
def regions(deltad):
    """A file of three ids for each of SPANS."""
    actions = definition(field("id"), field("region", "string"), partitionColumns=["region"])
    for path, (region, ids) in SPANS.items():
        stats = {"numRecords": 3, "minValues": {"id": ids[0]}, "maxValues": {"id": ids[-1]}}
        stats["nullCount"] = {"id": 0}
        actions.append(add(path, partitionValues={"region": region}, stats=json.dumps(stats)))
    return Shared(deltad, actions)


@FORMATS
def test_hints_prune(regions, capabilities):
    def keys(**hints):
        return regions.query(capabilities, **hints).keys

    quoted = json.dumps(node("equal", *leaves("region", "it's", "string")))
    assert keys(predicateHints=["region = 'north'", "3 <= id"]) == ["0-3", "0-6"]
    assert keys(predicateHints=["(`region` IS NULL)", "what?"]) == ["2-0", "2-3", "2-6"]
    assert keys(jsonPredicateHints=quoted) == ["1-0", "1-3", "1-6"]
    assert keys(jsonPredicateHints=quoted, predicateHints=["id < 3"]) == ["1-0"]
    assert keys(predicateHints=["id > 8"]) == []


COMPARISONS = {
    "equal": operator.eq,
    "lessThan": operator.lt,
    "lessThanOrEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterThanOrEqual": operator.ge,
}


def random_hint(rng, depth):
    """A tree, and whether a row passes it. `odd` is an operation that deltad does not know."""
    op = rng.choice(["and", "or", "not"] if depth else [*COMPARISONS, "isNull", "odd"])
    if depth:
        parts = [random_hint(rng, rng.randrange(depth)) for _ in range(1 if op == "not" else 2)]
        join = {"and": all, "or": any, "not": lambda results: not any(results)}[op]
        tree = node(op, *(tree for tree, _ in parts))
        return tree, lambda row: join(passes(row) for _, passes in parts)
    name, value, type = rng.choice([("id", rng.randrange(9), "long"), ("region", "it's", "string")])
    pair, step = leaves(name, value, type), rng.choice([1, -1])
    if op == "odd":
        return node(op, *pair), lambda row: row["id"] % 2 == 1
    if op == "isNull":
        return node(op, pair[0]), lambda row: row[name] is None
    return (
        node(op, *pair[::step]),
        lambda row: row[name] is not None and COMPARISONS[op](*[row[name], value][::step]),
    )


def test_json_hints_lose_no_row(regions):
    rng, pruned = random.Random(1), 0
    for _ in range(150):
        tree, passes = random_hint(rng, rng.randrange(4))
        kept = set(regions.query(jsonPredicateHints=json.dumps(tree)).keys)
        for path, (region, ids) in SPANS.items():
            assert path in kept or not any(passes({"id": id, "region": region}) for id in ids), tree
        pruned += len(kept) < len(SPANS)
    assert pruned > 50


@pytest.mark.parametrize(
    "hints",
    [
        {"predicateHints": ["lower(region) = 'x'", "nowhere = 1", "id = 'x'", "", 7, None]},
        {"predicateHints": [r"region = 'nort\u0068'", "(" * 5000]},
        {"predicateHints": "id = 1", "limitHint": 1},
        {"jsonPredicateHints": "{", "limitHint": 1},
        {"jsonPredicateHints": '{"op":"not","children":[' * 900 + "{}" + "]}" * 900},
        {"jsonPredicateHints": json.dumps(node("or"))},
        {"jsonPredicateHints": json.dumps(node("equal", *leaves("nowhere", 1, "long")))},
        {"jsonPredicateHints": json.dumps(node("lessThan", *leaves("id", 1, "string")))},
        {"jsonPredicateHints": 7},
        {"limitHint": -1},
        {"limitHint": "1"},
    ],
    ids=lambda hints: str(hints)[:60],
)
def test_a_hint_that_cannot_be_understood_is_ignored(regions, hints):
    assert regions.query(**hints).keys == sorted(SPANS)


def test_a_limit_counts_only_rows_that_are_sure(deltad, regions):
    assert [len(regions.query(limitHint=n).keys) for n in (0, 1, 3, 4, 99)] == [0, 1, 1, 2, 9]
    assert regions.query(limitHint=3, predicateHints=["id = 4"]).keys == ["0-3", "1-3", "2-3"]
    marked = [counted(name, 3, deletionVector=VECTOR) for name in "abcd"]
    table = Shared(deltad, definition(features=["deletionVectors"]) + marked)
    assert len(table.query(DELTA, limitHint=3).keys) == 3
    table = Shared(deltad, [*definition(), add("a"), add("b", stats="{"), counted("c", 0)])
    assert table.query(limitHint=1).keys == ["a", "b", "c"]


def bulky(name):
    """300 of them are more than one piece of a reply."""
    return add(name, stats=json.dumps({"numRecords": 1, "minValues": {"note": "x" * 4000}}))


@FORMATS
def test_a_long_reply_has_each_file_once(deltad, capabilities):
    names = [f"{n:04}" for n in range(900)]
    commits = [list(map(bulky, part)) for part in (names[:600], names[600:])]
    table = Shared(deltad, definition(configuration=FEED), *commits)
    assert table.query(capabilities).keys == names
    assert len(table.query(capabilities, limitHint=700).keys) == 700
    changes = [(1 + (n >= 600), "add", name) for n, name in enumerate(names)]
    assert table.changes(capabilities, startingVersion=0).changes == changes
    with deltad.post(f"{table.route}/query", {}, stream=True) as abandoned:
        assert abandoned.status_code == 200


def test_a_failure_in_mid_reply_does_not_look_like_its_end(make_deltad, make_proxy, minio):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)])
    for version, actions in enumerate([definition(), [add("a")], [add("b")], [add("c")]]):
        bucket.put(commit_key("t", version), ndjson(*actions))
    for name in "abc":
        bucket.put(f"t/{name}", b"x")
    ok(deltad.post("/v1/tables", {"name": "t", "location": f"{bucket.url}/t"}), 201)

    def lose_version_2(request):
        """Files are looked for last of all before the status is sent."""
        bucket.delete(commit_key("t", 2))
        return proxy.forward(request)

    def query(**options):
        bucket.put(commit_key("t", 2), ndjson(add("b")))
        proxy.rule("GET", "/t/c$", lose_version_2)
        route = f"{ROOT}/shares/main/schemas/default/tables/t/query"
        return deltad.post(route, {"startingVersion": 0}, **options)

    reply = Reply(query(headers={"delta-sharing-capabilities": "includeendstreamaction=true"}))
    assert reply.keys == ["a"]
    assert "version 2" in reply.lines[-1]["endStreamAction"]["errorMessage"]
    received = b""
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        for chunk in query(stream=True).iter_content(None):
            received += chunk
    assert lines(received)[-1] == reply.lines[-1]


@pytest.mark.parametrize(
    ("body", "naming"),
    [
        ({"version": -1}, "version"),
        ({"version": "1"}, "version"),
        ({"version": 2**63 - 1}, "version"),
        ({"timestamp": "noon"}, "noon"),
        ({"version": 1, "timestamp": "2026-05-10T15:00:00Z"}, "at most one"),
        ({"version": 1, "startingVersion": 1}, "at most one"),
        ({"startingVersion": -1}, "startingVersion"),
        ({"startingVersion": 2, "endingVersion": 1}, "after its end"),
        ({"refreshToken": "x"}, "refreshToken"),
        ({"capabilities": "responseformat=csv"}, "responseformat"),
    ],
    ids=str,
)
def test_a_bad_query(history, body, naming):
    refused(history.post(**body), 400, "INVALID_ARGUMENT", naming)


@pytest.mark.parametrize(
    ("query", "naming"),
    [
        ("", "startingVersion"),
        ("startingVersion=x", "startingVersion"),
        ("startingVersion=1&startingTimestamp=2026-05-10", "not both"),
        ("startingVersion=2&endingVersion=1", "after its end"),
        ("startingVersion=1&endingTimestamp=noon", "noon"),
        ("startingVersion=1&includeHistoricalMetadata=yes", "includeHistoricalMetadata"),
    ],
)
def test_a_bad_request_for_changes(history, query, naming):
    refused(history.deltad.get(f"{history.route}/changes?{query}"), 400, "INVALID_ARGUMENT", naming)


def test_other_bad_requests(deltad, history):
    query = f"{history.route}/query"
    for route in ("/shares?maxResults=-1", "/shares?pageToken=x", "/shares/a%20b/schemas"):
        refused(deltad.get(ROOT + route), 400, "INVALID_ARGUMENT")
    for body in (b"{", b"[]"):
        refused(deltad.request("POST", query, data=body), 400, "INVALID_ARGUMENT", "body")
    assert history.post(predicateHints=[" " * 4 * 2**20]).status_code == 413
    refused(history.post(startingVersion=5), 404, "VERSION_NOT_FOUND", "newest version is 4")
    refused(deltad.get(f"{history.route}x/version"), 404, "TABLE_NOT_FOUND")
    refused(deltad.get(query), 405, "METHOD_NOT_ALLOWED", "POST")
    refused(deltad.post(f"{history.route}/temporary-table-credentials"), 404, "NOT_FOUND")
