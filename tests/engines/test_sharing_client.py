"""The delta-sharing Python client against deltad, with delta-rs as the judge of the rows."""

import base64
import contextlib
import datetime
import itertools
import json
import pickle
import re
import time
from functools import partial
from types import SimpleNamespace

import pyarrow as pa
import pytest

import shown_tables
from compacting import field
from connect import connect
from harness import Deltad, Principal, Storage, wait_until
from shown_tables import ShownTable, comparable, sales
from spark import ENGINES
from stored_tables import StoredTable
from tables import commit_key, create, ndjson, remove
from worker import EngineError, Worker

ROOT = Principal("root")
CHANGE_FEED = {"delta.enableChangeDataFeed": "true"}
NUMBERS = itertools.count()

each_format = pytest.mark.parametrize("delta", [False, True], ids=["parquet", "delta"])


class Recipient:
    """The client, with the profile that `deltactl connect sharing` prints."""

    def __init__(self, worker, deltad, directory, principal=None):
        self._worker, self.deltad = worker, deltad
        folder = directory / f"recipient-{next(NUMBERS)}"
        folder.mkdir()
        self.profile = folder / "deltad.share"
        self.profile.write_text(connect(deltad, folder, "sharing", principal=principal))

    def list(self, command):
        return self._worker.call(command, str(self.profile))

    def ask(self, command, table, **options):
        return self._worker.call(command, f"{self.profile}#main.default.{table.name}", **options)

    def records(self, command, table, delta=None, **options):
        pickled = self.ask(command, table, use_delta_format=delta, **options)
        return pickle.loads(base64.b64decode(pickled))

    def rows(self, table, delta=None, **options):
        """With `delta` None, the client and deltad agree on the response format."""
        return comparable(self.records("rows", table, delta, **options))

    def changes(self, table, delta, **options):
        return in_order(self.records("changes", table, delta, **options))


def in_order(changes):
    """Without timestamps, which the client gives in two types and delta-rs takes from elsewhere."""
    rows = [{k: v for k, v in row.items() if k != "_commit_timestamp"} for row in changes]
    return sorted(rows, key=lambda row: (row["_commit_version"], row["id"], row["_change_type"]))


def start_client(directory, env=None):
    return Worker("sharing_driver.py", directory, packages=ENGINES / "delta-sharing", env=env)


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    worker = start_client(tmp_path_factory.mktemp("delta-sharing"))
    yield worker
    worker.kill()


@pytest.fixture(scope="module", params=["folder", "garage"])
def client(request, worker, build_dir, tmp_path_factory):
    """Its `bucket` is None where the tables are in a folder."""
    directory = tmp_path_factory.mktemp("sharing")
    bucket = request.getfixturevalue("garage").new_bucket() if request.param == "garage" else None
    storage = bucket or Storage.folder(directory / "lake")
    with contextlib.closing(Deltad(build_dir, directory / "deltad", [storage], [ROOT])) as deltad:
        client = Recipient(worker, deltad.start(), directory)
        client.bucket = bucket
        yield client


@pytest.fixture
def in_folder(make_deltad, tmp_path):
    return partial(make_deltad, [Storage.folder(tmp_path / "lake")])


@pytest.mark.parametrize("kind", ["partitioned", "nested", "compacted", "vacuumed"])
def test_rows_in_both_formats(client, kind):
    table = getattr(shown_tables, kind)(client.deltad)
    expected = table.rows()
    assert len(expected) >= 4
    for delta in (None, False, True):
        assert client.rows(table, delta) == expected, delta
    assert client.rows(table, False, convert_in_batches=True) == expected


def test_an_evolved_table(client):
    table = shown_tables.evolved(client.deltad)
    expected = table.rows()
    assert client.rows(table, True) == expected

    # In the parquet format, the client fills in a column that a file lacks, but no nested field.
    for row in expected[:2]:
        assert row["item"].pop("colour") is None
    assert client.rows(table, False) == expected


@pytest.mark.parametrize("mode", ["name", "id"])
def test_a_column_mapped_table(client, mode):
    table = shown_tables.column_mapped(client.deltad, mode)
    assert client.rows(table) == client.rows(table, True) == table.rows()
    assert client.rows(table, version=1) == table.rows(version=1)
    with pytest.raises(EngineError, match=r"(?s)columnMapping.*use_delta_format=True"):
        client.rows(table, False)


def with_vectors(client, **options):
    """Ids 0 to 39 in four files; the first three lose two rows each, by a vector of each type."""
    table = StoredTable(
        client.deltad, [field("id")], "deletionVectors", bucket=client.bucket, **options
    )
    for first, type in zip(range(0, 40, 10), ["u", "p", "i", None], strict=True):
        vector = {"deletionVector": table.vector([1, 7], type)} if type else {}
        table.add({"id": list(range(first, first + 10))}, **vector)
    return table


def test_deleted_rows_stay_deleted(client):
    table = with_vectors(client).register()
    expected = comparable(table.query())
    assert {*range(40)} - {row["id"] for row in expected} == {1, 7, 11, 17, 21, 27}
    assert client.rows(table) == client.rows(table, True) == expected
    assert len(client.rows(table, limit=30)) == 30
    with pytest.raises(EngineError, match=r"(?s)deletionVectors.*use_delta_format=True"):
        client.rows(table, False)


@each_format
def test_an_empty_table(client, delta):
    table = ShownTable(client.deltad, "empty").create(field("id"))
    assert client.rows(table, delta) == []
    assert json.loads(client.ask("schema", table, use_delta_format=delta))["fields"] == [
        field("id")
    ]


@each_format
def test_time_travel(client, delta):
    table = shown_tables.compacted(client.deltad)
    assert client.ask("version", table) == table.delta_rs().version() == 4
    for version in range(5):
        assert client.rows(table, delta, version=version) == table.rows(version=version)
    with pytest.raises(EngineError, match="VERSION_NOT_FOUND"):
        client.rows(table, delta, version=5)


@each_format
def test_time_travel_by_timestamp(client, delta):
    table = ShownTable(client.deltad, "timed")
    table.create(field("id"), properties={"delta.enableInCommitTimestamps": "true"})
    table.append({"id": [1]}).append({"id": [2]}).append({"id": [3]})
    for entry in table.delta_rs().history():
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(
            milliseconds=entry["inCommitTimestamp"]
        )
        text = moment.isoformat(timespec="milliseconds") + "Z"
        assert client.rows(table, delta, timestamp=text) == table.rows(version=entry["version"])
        assert client.ask("version", table, starting_timestamp=text) == entry["version"]


def hint(op, column, value, type):
    children = [
        {"op": "column", "name": column, "valueType": type},
        {"op": "literal", "value": value, "valueType": type},
    ]
    return json.dumps({"op": op, "children": children})


@each_format
def test_hints(client, delta):
    """The client filters no rows, so what is missing was in files that deltad left out."""
    table = shown_tables.partitioned(client.deltad)
    for predicate, where in [
        (hint("equal", "day", "2026-01-02", "date"), "day = '2026-01-02'"),
        (hint("equal", "region", shown_tables.REGIONS[1], "string"), "region LIKE 'a b%'"),
        (hint("greaterThan", "id", "17", "long"), "id > 17"),
        (hint("equal", "unknown", "1", "long"), "true"),
    ]:
        assert client.rows(table, delta, jsonPredicateHints=predicate) == table.rows(where), where

    everything = table.rows()
    for limit in (0, 1, 10, 27, 100):
        some = client.rows(table, delta, limit=limit)
        assert len(some) == min(limit, 27) and all(row in everything for row in some)


def test_a_hint_on_a_renamed_column(client):
    table = shown_tables.column_mapped(client.deltad)
    predicate = hint("lessThan", "net amount", "40", "long")
    assert client.rows(table, jsonPredicateHints=predicate) == table.rows("id < 4")


@each_format
def test_the_change_feed(client, delta):
    table = ShownTable(client.deltad, "changing")
    table.write(sales(range(9)), partition_by=["day"], configuration=CHANGE_FEED)
    table.write(sales(range(9, 12)))
    table.delta_rs().update({"weight": "100.0"}, predicate="id = 4")
    table.delta_rs().delete("id = 6")
    table.run("optimize")
    table.delta_rs().delete("day = '2026-01-02'")

    for bounds in [(0, None), (1, 2), (3, 5)]:
        options = dict(zip(("starting_version", "ending_version"), bounds, strict=True))
        expected = in_order(pa.table(table.delta_rs().load_cdf(**options).read_all()).to_pylist())
        assert expected and client.changes(table, delta, **options) == expected, bounds
    assert client.changes(table, delta, starting_version=4, ending_version=4) == []


def test_the_change_feed_of_a_deletion_vector(client):
    table = with_vectors(client, properties=CHANGE_FEED | {"delta.enableDeletionVectors": "true"})
    table.actions[0]["protocol"]["writerFeatures"] += ("changeDataFeed",)
    table.register()
    file = table.actions[-1]["add"]
    marked = {"add": file | {"deletionVector": table.vector([2, 3])}}
    removed = remove(file["path"], partitionValues={}, size=file["size"])
    table.put(commit_key(table.url, 1), ndjson(removed, marked))

    assert client.changes(table, True, starting_version=1) == [
        {"id": id, "_change_type": "delete", "_commit_version": 1} for id in (32, 33)
    ]
    with pytest.raises(EngineError, match="deletionVectors"):
        client.changes(table, False, starting_version=1)


@each_format
def test_a_table_without_a_change_feed(client, delta):
    with pytest.raises(EngineError, match=r"delta\.enableChangeDataFeed"):
        client.changes(shown_tables.evolved(client.deltad), delta, starting_version=0)


def test_a_principal_sees_what_it_is_granted(worker, in_folder, tmp_path):
    some = Principal("some", "read:main.default.*")
    none = Principal("none", "read:other.default.t")
    deltad = in_folder([ROOT, some, none])
    table = shown_tables.nested(deltad)
    create(deltad, "sales.eu.orders")
    root, some, none = (Recipient(worker, deltad, tmp_path, who) for who in deltad.principals)

    assert root.list("all_tables") == [table.full_name, "sales.eu.orders"]
    assert root.list("walk")[-3:] == ["sales", "sales.eu", "sales.eu.orders"]
    assert some.list("all_tables") == [table.full_name]
    assert some.list("walk") == ["main", "main.default", table.full_name]
    assert some.rows(table) == table.rows()

    assert none.list("walk") == none.list("all_tables") == []
    for command in ("rows", "version", "schema"):
        with pytest.raises(EngineError, match="403"):
            none.ask(command, table)
    with pytest.raises(EngineError, match="403"):
        none.changes(table, False, starting_version=0)


@each_format
def test_an_expired_link_gives_no_rows(worker, in_folder, make_proxy, tmp_path, delta):
    """The links lead through a proxy that keeps each request until its link has expired."""
    deltad = in_folder([ROOT], start=False)
    proxy = make_proxy(SimpleNamespace(endpoint=deltad.url))
    deltad.server |= {"link_lifetime": "10ms", "public_url": proxy.endpoint}
    table = shown_tables.evolved(deltad.start())

    def forward_late(request):
        expires_ms = int(re.search(r"expires=(\d+)", request.path)[1])
        wait_until(lambda: time.time() * 1000 > expires_ms + 1, "the link's end")
        return proxy.forward(request)

    proxy.rule(".*", "", forward_late, count=None)
    with pytest.raises(EngineError):
        Recipient(worker, deltad, tmp_path).rows(table, delta)
    assert {request.status for request in proxy.requests} - {None} == {403}
    assert "the link has expired" in deltad.log


@each_format
def test_over_tls(in_folder, tmp_path, delta):
    deltad = in_folder([ROOT], tls=True)
    table = ShownTable(deltad, "private").create(field("id")).append({"id": [1, 2]})
    trust = dict.fromkeys(["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"], str(deltad.ca_file))
    worker = start_client(tmp_path / "client", trust)
    try:
        assert Recipient(worker, deltad, tmp_path).rows(table, delta) == table.rows()
    finally:
        worker.kill()
