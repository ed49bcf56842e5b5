"""The checkpoints, pointers and version checksums that deltad writes."""

import contextlib
import json
import re
import shutil
import time
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from checkpoints import assert_same_file
from harness import Storage
from jobs import await_job, result_of, run_job, submit
from tables import add, commit_key, creation, lines, ndjson, ok, paths, refused, remove, write_log
from test_checkpoints import lake, public_tables  # noqa: F401

DAY_MS = 86_400_000
V2 = {"delta.checkpointPolicy": "v2"}
STRUCT_ONLY = {
    "delta.checkpoint.writeStatsAsJson": "false",
    "delta.checkpoint.writeStatsAsStruct": "true",
}
READER_FEATURES = {"deletionVectors", "v2Checkpoint", "timestampNtz", "columnMapping"}
VECTOR = {
    "storageType": "u",
    "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^",
    "offset": 4,
    "sizeInBytes": 40,
    "cardinality": 6,
}


def days_ago(days):
    return int(time.time() * 1000) - days * DAY_MS


def field(name, type, **metadata):
    return {"name": name, "type": type, "nullable": True, "metadata": metadata}


def struct(*fields):
    return {"type": "struct", "fields": fields}


def table_with(*features, properties=None, **metadata):
    """The actions of a version 0."""
    protocol, metadata = creation(configuration=properties or {}, **metadata)
    if features:
        readers = [name for name in features if name in READER_FEATURES]
        protocol["protocol"] = {"minReaderVersion": 3, "minWriterVersion": 7}
        protocol["protocol"] |= {"readerFeatures": readers, "writerFeatures": features}
    return [protocol, metadata]


class Site:
    """The table `t` of a deltad, in a folder or a bucket."""

    def __init__(self, deltad, url, bucket=None):
        self.deltad, self.url, self.bucket = deltad, url, bucket
        self.options = bucket and bucket.storage_options
        self.log = Path(url.removeprefix("file://"), "_delta_log")
        self.is_registered = False

    def get(self, name):
        if self.bucket:
            return self.bucket.get(f"t/_delta_log/{name}")
        return (self.log / name).read_bytes()

    def put(self, name, content):
        if self.bucket:
            return self.bucket.put(f"t/_delta_log/{name}", content)
        self.log.mkdir(parents=True, exist_ok=True)
        return (self.log / name).write_bytes(content)

    def delete(self, name):
        self.bucket.delete(f"t/_delta_log/{name}") if self.bucket else (self.log / name).unlink()

    def names(self):
        if self.bucket:
            return [key.removeprefix("t/_delta_log/") for key in self.bucket.keys("t/_delta_log/")]
        return sorted(str(f.relative_to(self.log)) for f in self.log.rglob("*") if f.is_file())

    def write(self, *commits, first=0):
        for version, actions in enumerate(commits, first):
            self.put(f"{version:020}.json", ndjson(*actions))
        return self

    def register(self):
        if not self.is_registered:
            ok(self.deltad.post("/v1/tables", {"name": "t", "location": self.url}), 201)
        self.is_registered = True
        return self.deltad

    def checkpoint(self):
        """Also deletes all of the log before it, and has deltad forget what it knew."""
        result = result_of(self.register(), "checkpoint")
        for name in self.names():
            if name[:20].isdigit() and int(name[:20]) < result["version"]:
                self.delete(name)
        self.deltad.stop()
        self.deltad.start()
        return result

    def pointer(self):
        return json.loads(self.get("_last_checkpoint"))

    def actions(self):
        """Those of the checkpoint that the pointer names, by kind. Checks that it is exact."""
        pointer = self.pointer()
        name = f"{pointer['version']:020}.checkpoint.parquet"
        rows, contents = [], [self.get(pointer.get("v2Checkpoint", {}).get("path", name))]
        if "v2Checkpoint" in pointer:
            assert pointer["v2Checkpoint"]["sizeInBytes"] == len(contents[0])
            rows = lines(contents[0])
            for sidecar in (row["sidecar"] for row in rows if "sidecar" in row):
                contents.append(self.get(f"_sidecars/{sidecar['path']}"))
                assert sidecar["sizeInBytes"] == len(contents[-1])
        for content in contents[bool(rows) :]:
            rows += pq.read_table(pa.BufferReader(content)).to_pylist(maps_as_pydicts="strict")

        actions = {}
        for row in rows:
            [(kind, body)] = ((kind, body) for kind, body in row.items() if body is not None)
            actions.setdefault(kind, []).append({k: v for k, v in body.items() if v is not None})
        assert "parts" not in pointer
        assert pointer["size"] == len(rows)
        assert pointer["sizeInBytes"] == sum(map(len, contents))
        assert pointer["numOfAddFiles"] == len(actions.get("add", []))
        return actions

    def files(self, **query):
        return lines(self.deltad.get("/v1/tables/t/files", params=query).content)

    def append(self, **columns):
        write_deltalake(self.url, pa.table(columns), mode="append", storage_options=self.options)

    def open(self):
        return DeltaTable(self.url, storage_options=self.options)


def select(table, where="true"):
    rows = QueryBuilder().register("t", table).execute(f"SELECT * FROM t WHERE {where}")
    return pa.table(rows.read_all())


@pytest.fixture
def local(make_deltad, tmp_path):
    return Site(make_deltad([Storage.folder(tmp_path / "lake")]), f"file://{tmp_path}/lake/t")


@pytest.fixture(params=["folder", "garage", "minio"])
def site(request, make_deltad):
    if request.param == "folder":
        return request.getfixturevalue("local")
    bucket = request.getfixturevalue(request.param).new_bucket()
    return Site(make_deltad([bucket]), f"{bucket.url}/t", bucket)


@pytest.fixture
def proxied(bucket, make_deltad, make_proxy):
    """A site with versions 0 and 1, and the proxy through which its deltad reaches the store."""
    proxy = make_proxy(bucket)
    site = Site(make_deltad([bucket.via(proxy.endpoint)]), f"{bucket.url}/t", bucket)
    site.write(creation(), [add("a")]).register()
    return site, proxy


# What a checkpoint holds


@pytest.mark.parametrize("policy", [{}, V2], ids=["classic", "v2"])
def test_a_checkpoint_holds_the_whole_state(site, policy):
    features = ("deletionVectors", "domainMetadata", "rowTracking", "clustering", "v2Checkpoint")
    described = {"name": "é", "description": 'a "b"\n', "createdTime": 5}
    properties = policy | {"delta.setTransactionRetentionDuration": "interval 2 days"}
    start = table_with(*features, properties=properties, partitionColumns=["day"], **described)
    null_day = {"partitionValues": {"day": None}}
    plain = add("a%20b/ü", 2**40, partitionValues={"day": "2026-01-02"}, tags={})
    marked = add("f", deletionVector=VECTOR, stats='{"numRecords":9}', **null_day)
    marked["add"] |= {"baseRowId": 7, "defaultRowCommitVersion": 1, "clusteringProvider": "liquid"}
    marked["add"] |= {"tags": {"k": "v", "none": None, "": ""}, "dataChange": False}
    back = add("back", **null_day)
    fresh = {"deletionTimestamp": days_ago(6)}
    tombstones = [
        remove("f", **fresh),
        remove("f", deletionVector=VECTOR | {"offset": 1}, **fresh),
        remove("gone", size=3, extendedFileMetadata=True, **null_day, **fresh),
    ]
    transactions = [
        {"txn": {"appId": "new", "version": 2, "lastUpdated": days_ago(1)}},
        {"txn": {"appId": "timeless", "version": -1}},
    ]
    domain = {"domainMetadata": {"domain": "d", "configuration": '{"a":1}', "removed": False}}
    dropped = domain["domainMetadata"] | {"domain": "dropped"}
    site.write(
        [*start, plain, back, add("f"), add("gone"), add("old"), {"domainMetadata": dropped}],
        [marked, *tombstones, remove("back", **fresh), *transactions, domain],
        [back, remove("old", deletionTimestamp=days_ago(8)), {"cdc": add("change")["add"]}],
        [{"txn": {"appId": "old", "version": 1, "lastUpdated": days_ago(3)}}],
        [{"domainMetadata": dropped | {"removed": True}}],
    )
    # The second is made from the first alone.
    for version in (4, 5):
        result = site.checkpoint()
        pointer, actions = site.pointer(), site.actions()
        counts = {"actions": pointer["size"], "size_bytes": pointer["sizeInBytes"]}
        assert result == {"version": version, "written": True, **counts}
        assert ("v2Checkpoint" in pointer) == bool(policy)
        if policy:
            assert actions.pop("checkpointMetadata") == [{"version": version}]
            assert len(actions.pop("sidecar")) == 1
        expected = [plain, marked, back, *tombstones, *transactions, domain, *start]
        found = [{kind: body} for kind, bodies in actions.items() for body in bodies]
        assert sorted(json.dumps(action, sort_keys=True) for action in found) == sorted(
            json.dumps(action, sort_keys=True) for action in expected
        )
        assert site.files() == [plain["add"], marked["add"], back["add"]]
        site.write([{"commitInfo": {}}], first=version + 1)


def test_vectors_outlive_the_property_that_made_them(site):
    on, off = (
        table_with("deletionVectors", properties={"delta.enableDeletionVectors": value})
        for value in ("true", "false")
    )
    marked = add("f", deletionVector=VECTOR, stats='{"numRecords":9}')
    site.write([*on, add("f")], [marked, remove("f")]).checkpoint()
    site.write(off, first=2).checkpoint()
    assert site.files() == [marked["add"]]


def test_delta_rs_reads_compacts_and_checkpoints_after_us(site):
    site.append(id=[1])
    site.append(id=[2])
    site.checkpoint()
    assert len(site.actions()["add"]) == 2
    assert sorted(select(site.open())["id"].to_pylist()) == [1, 2]
    for _ in range(2):
        site.open().optimize.compact()
    assert site.checkpoint()["version"] == 2
    assert len(site.actions()["remove"]) == 2
    assert sorted(select(site.open())["id"].to_pylist()) == [1, 2]

    site.append(id=[3])
    site.open().create_checkpoint()
    theirs = site.get(f"{3:020}.checkpoint.parquet")
    assert site.checkpoint()["written"] is False
    assert site.get(f"{3:020}.checkpoint.parquet") == theirs
    site.append(id=[4])
    site.checkpoint()
    assert len(site.actions()["remove"]) == 2


def test_a_large_v2_checkpoint_has_several_sidecars(local):
    line = json.dumps(add("%d")) + "\n"
    local.write(table_with("v2Checkpoint", properties=V2))
    local.put(f"{1:020}.json", "".join(line % number for number in range(130_000)).encode())
    local.checkpoint()
    sidecars = [pq.read_table(file)["add"] for file in (local.log / "_sidecars").iterdir()]
    found = [int(p.as_py()) for adds in sidecars for p in adds.combine_chunks().field("path")]
    assert len(sidecars) == 2
    assert sorted(found) == list(range(130_000))
    assert ok(local.deltad.get("/v1/tables/t/snapshot"))["num_files"] == 130_000


@pytest.mark.parametrize("policy", [{}, V2], ids=["classic", "v2"])
def test_an_empty_table_with_sparse_metadata(local, policy):
    protocol, metadata = table_with("v2Checkpoint", properties=policy)
    del metadata["metaData"]["format"]["options"]
    local.write([protocol, metadata]).checkpoint()
    assert local.actions()["metaData"][0]["format"] == {"provider": "parquet", "options": {}}
    assert local.open().file_uris() == []


# Statistics


@pytest.mark.parametrize("properties", [{}, STRUCT_ONLY], ids=["json", "struct"])
def test_a_timestamp_maximum_is_never_rounded_down(site, properties):
    moment = datetime(2026, 1, 2, 3, 4, 5, 807126, UTC)
    rows = pa.table({"at": [moment]})
    write_deltalake(site.url, rows, configuration=properties, storage_options=site.options)
    site.checkpoint()
    where = "at = TIMESTAMP '2026-01-02T03:04:05.807126Z'"
    assert len(site.files(where=where)) == 1
    assert select(site.open(), where).num_rows == 1
    if properties:
        assert site.actions()["add"][0]["stats_parsed"]["maxValues"]["at"] >= moment


VALUES = {
    "byte": (-128, -128),
    "short": (300, 300),
    "integer": (-(2**31), -(2**31)),
    "long": (2**63 - 1, 2**63 - 1),
    "float": (-0.5, -0.5),
    "double": (0.1, 0.1),
    "decimal(5,2)": (-1.25, Decimal("-1.25")),
    "decimal(18,1)": (12345678901.5, Decimal("12345678901.5")),
    "decimal(38,3)": (-7.001, Decimal("-7.001")),
    "string": ('é"\n', 'é"\n'),
    "boolean": (True, True),
    "date": ("1969-12-31", date(1969, 12, 31)),
    "timestamp": ("2026-01-02T03:04:05.807126Z", datetime(2026, 1, 2, 3, 4, 5, 807126, UTC)),
    "timestamp_ntz": ("2026-01-02T03:04:05.000001", datetime(2026, 1, 2, 3, 4, 5, 1)),
}


def test_typed_statistics_and_partition_values(local):
    def columns(prefix):
        return [
            field(f"{prefix}{n}", kind, **{"delta.columnMapping.physicalName": prefix + kind})
            for n, kind in enumerate(VALUES)
        ]

    items = {"type": "array", "elementType": "long", "containsNull": True}
    schema = struct(*columns("p"), field("s", struct(*columns(""))), field("list", items))
    metadata = {
        "schemaString": json.dumps(schema),
        "partitionColumns": [column["name"] for column in columns("p")],
    }
    mapped = {"delta.columnMapping.mode": "name"}
    logged = {kind: value for kind, (value, _) in VALUES.items()}
    typed = {kind: value for kind, (_, value) in VALUES.items()}
    texts = {f"p{k}": v if isinstance(v, str) else json.dumps(v) for k, v in logged.items()}
    counts = {"numRecords": 3, "nullCount": {"s": {"long": 1}, "list": 2}, "tightBounds": False}
    stats = counts | {"minValues": {"s": logged}, "maxValues": {"s": logged}}
    odd = {"byte": 128, "double": "NaN", "date": "soon", "string": 5, "long": {}}
    files = [
        add("full", partitionValues=texts, stats=json.dumps(stats)),
        add("odd", partitionValues={"pdate": ""}, stats=json.dumps({"minValues": {"s": odd}})),
        add("torn", stats='{"numRecords":1'),
    ]
    features = ("columnMapping", "timestampNtz")
    local.write([*table_with(*features, properties=mapped | STRUCT_ONLY, **metadata), *files])

    local.checkpoint()
    full, odd, torn = local.actions()["add"]
    assert "stats" not in full
    assert full["stats_parsed"] == counts | {"minValues": {"s": typed}, "maxValues": {"s": typed}}
    assert full["partitionValues_parsed"] == {f"p{kind}": value for kind, value in typed.items()}
    assert set(odd["stats_parsed"]["minValues"]["s"].values()) == {None}
    assert set(odd["partitionValues_parsed"].values()) == {None}
    assert "stats_parsed" not in torn

    local.write(table_with(*features, properties=mapped, **metadata), first=1).checkpoint()
    full = local.actions()["add"][0]
    assert json.loads(full["stats"]) == stats
    assert not {"stats_parsed", "partitionValues_parsed"} & full.keys()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"Struct": "true"}, {"stats", "stats_parsed"}),
        ({"Json": "false"}, {"stats_parsed"}),
        ({"Json": "false", "Struct": "false"}, set()),
    ],
)
def test_the_forms_of_statistics(local, settings, expected):
    properties = {f"delta.checkpoint.writeStatsAs{key}": value for key, value in settings.items()}
    local.write([*table_with(properties=properties), add("a", stats='{"numRecords":1}')])
    local.checkpoint()
    assert {key for key in local.actions()["add"][0] if "stats" in key} == expected


# Refusals


@pytest.mark.parametrize(
    ("actions", "code", "naming"),
    [
        (table_with("futureFeature"), "UNSUPPORTED_FEATURE", "futureFeature"),
        (
            [*creation(), add("bad", modificationTime="noon")],
            "CORRUPT_LOG",
            "add 'bad': 'modificationTime'",
        ),
        (
            table_with(properties={"delta.deletedFileRetentionDuration": "1 month"}),
            "INVALID_ARGUMENT",
            "delta.deletedFileRetentionDuration",
        ),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(local, actions, code, naming):
    error = run_job(local.write(actions).register(), "checkpoint")["error"]
    assert error["code"] == code
    assert naming in error["message"]
    assert local.names() == [f"{0:020}.json"]


def test_a_request_takes_no_options(local):
    deltad = local.write(table_with("checkpointProtection")).register()
    refused(submit(deltad, "checkpoint", dry_run=True), 400, "INVALID_ARGUMENT", "dry_run")
    refused(submit(deltad, "checkpoint", version=0), 400, "INVALID_ARGUMENT", "version")
    assert result_of(deltad, "checkpoint", dry_run=False, force=False)["written"]


@pytest.mark.parametrize(
    ("duration", "kept"),
    [
        ("2 DAYS", 1),
        ("interval\t1 week -3 days", 2),
        ("+86400.5 seconds 71 hours", 2),
        ("0 day", 0),
    ],
)
def test_spellings_of_the_retention(local, duration, kept):
    tombstones = [remove(f"{days}", deletionTimestamp=days_ago(days)) for days in (1, 3, 5)]
    properties = {"delta.deletedFileRetentionDuration": duration}
    local.write([*table_with(properties=properties), *tombstones]).checkpoint()
    assert len(local.actions().get("remove", [])) == kept


# The pointer, and other writers


def test_the_pointer_is_mended(site):
    first = site.write(creation(), [add("a")]).checkpoint()
    exact, content = site.pointer(), site.get(f"{1:020}.checkpoint.parquet")
    wrong = [
        exact | change for change in ({"version": 0}, {"version": 9}, {"parts": 1}, {"size": 1})
    ]
    for pointer in [None, b"", b"{", *(json.dumps(pointer).encode() for pointer in wrong)]:
        site.delete("_last_checkpoint") if pointer is None else site.put(
            "_last_checkpoint", pointer
        )
        assert result_of(site.deltad, "checkpoint") == first | {"written": False}
        assert site.pointer() == exact
    assert site.get(f"{1:020}.checkpoint.parquet") == content


@pytest.mark.parametrize("content", [b"", b"PAR1 cut short"])
def test_a_damaged_checkpoint_is_replaced(site, content):
    site.write(creation(), [add("a")]).put(f"{1:020}.checkpoint.parquet", content)
    assert site.checkpoint()["written"]
    assert paths(site.deltad) == ["a"]


def test_a_checkpoint_that_an_engine_writes_meanwhile_stays(proxied):
    site, proxy = proxied
    hold = proxy.hold("GET", r"0{20}\.json", reply=True)
    job = ok(submit(site.deltad, "checkpoint"), 202)
    hold.wait()
    site.open().create_checkpoint()
    hold.release()
    assert result_of(await_job(site.deltad, job))["written"] is False
    assert not proxy.seen("PUT", r"checkpoint\.parquet")


def test_the_pointer_does_not_move_back(proxied):
    site, proxy = proxied
    hold = proxy.hold("PUT", "_last_checkpoint")
    job = ok(submit(site.deltad, "checkpoint"), 202)
    hold.wait()
    site.write([add("b")], first=2).open().create_checkpoint()
    hold.release()
    assert result_of(await_job(site.deltad, job))["version"] == 1
    assert site.pointer()["version"] == 2
    assert len(site.actions()["add"]) == 2


def test_a_table_made_anew_does_not_get_the_old_checkpoint(proxied):
    site, proxy = proxied
    hold = proxy.hold("GET", r"0{19}1\.json", reply=True)
    job = ok(submit(site.deltad, "checkpoint"), 202)
    hold.wait()
    site.write(creation("00000000-0000-4000-8000-000000000002"), [add("b")])
    hold.release()
    assert result_of(await_job(site.deltad, job))["written"]
    assert [file["path"] for file in site.actions()["add"]] == ["b"]


def test_a_store_that_rejects_the_condition(proxied):
    site, proxy = proxied
    proxy.answer("PUT", r"checkpoint\.parquet", 501)
    proxy.answer("PUT", r"\.crc", 501)
    site.checkpoint()
    assert len(site.actions()["add"]) == json.loads(site.get(f"{1:020}.crc"))["numFiles"] == 1


def test_the_version_checksum(site):
    stamped = {"delta.enableInCommitTimestamps": "true"}
    protocol, metadata = table_with("inCommitTimestamp", "domainMetadata", properties=stamped)
    transaction = {"appId": "app", "version": 3}
    domain = {"domain": "d", "configuration": "{}", "removed": False}
    stamps = [{"commitInfo": {"inCommitTimestamp": ms}} for ms in (10, 20, 30)]
    site.write(
        [stamps[0], protocol, metadata, add("a", 5), add("b", 7), add("c", 100)],
        [stamps[1], remove("c"), {"txn": transaction}, {"domainMetadata": domain}],
    ).checkpoint()
    assert json.loads(site.get(f"{1:020}.crc")) == {
        "tableSizeBytes": 12,
        "numFiles": 2,
        "numMetadata": 1,
        "numProtocol": 1,
        "inCommitTimestampOpt": 20,
        "setTransactions": [transaction],
        "domainMetadata": [domain],
        "metadata": metadata["metaData"],
        "protocol": json.loads(json.dumps(protocol["protocol"])),
    }
    site.write([stamps[2]], first=2).put(f"{2:020}.crc", b"an engine's")
    site.checkpoint()
    assert site.get(f"{2:020}.crc") == b"an engine's"


# Public tables


def has_data(folder, files):
    """Whether all that the rows need lies in the folder."""
    return all(
        not re.match(r"/|\w+:", path)
        and (folder / unquote(path)).is_file()
        and (file.get("deletionVector") or {}).get("storageType") != "p"
        for path, file in files.items()
    )


def read_with_delta_rs(folder, with_rows):
    """Its files and rows. Either is None where it cannot read them."""
    files = rows = None
    with contextlib.suppress(Exception):  # it raises no narrower type
        table = DeltaTable(folder)
        files = sorted(table.file_uris())
        rows = sorted(map(repr, select(table).to_pylist())) if with_rows else None
    return files, rows


@pytest.mark.needs_public_data
def test_public_tables_are_the_same_from_our_checkpoint_alone(lake, public_tables):  # noqa: F811
    compared = {"files": 0, "rows": 0}
    for table, expected in public_tables.items():
        if expected == "refuse":
            continue
        print(table)
        log, version = table / "_delta_log", expected["version"] + 1
        # One more version, since many have a checkpoint of their last.
        write_log(table, [{"commitInfo": {"inCommitTimestamp": days_ago(0)}}], first=version)
        before = lake.files(table)
        files, rows = read_with_delta_rs(table, has_data(table, before))
        assert result_of(lake.deltad, "checkpoint", lake.names[table])["written"]
        for file in log.glob("0*"):
            if not file.name.startswith(f"{version:020}.") or file.name.endswith(".compacted.json"):
                file.unlink()
        Site(lake.deltad, f"file://{table}").actions()

        copy = lake.folder / f"copy-{len(lake.names)}"
        shutil.copytree(log, copy / "_delta_log")
        Path(commit_key(copy, version)).unlink()
        after = lake.files(copy)
        assert after.keys() == before.keys()
        for path, file in after.items():
            assert_same_file(file, before[path])
        found_files, found_rows = read_with_delta_rs(table, rows is not None)
        if files is not None:
            assert len(found_files) == expected["live_files"]
            # In commits, delta-rs takes two spellings of a path for two files.
            assert found_files == files or table.parent.name.startswith("canonicalized-paths")
        assert rows in (None, found_rows)
        compared["files"] += files is not None
        compared["rows"] += bool(rows)
    print(compared)
    assert compared["files"] > len(public_tables) * 0.8
    assert compared["rows"] > 20
