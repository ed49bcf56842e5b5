"""POST /v1/discover, on folders and on real S3 servers."""

import json
import os
import socket
import time
from urllib.parse import unquote

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import Principal, Storage, wait_until
from tables import add, commit_key, create, creation, lines, ndjson, ok, refused, write_log

DENIED = "<Error><Code>AccessDenied</Code><Message>no</Message></Error>"


def post(deltad, location, dry_run=False, **options):
    return deltad.post("/v1/discover", {"location": str(location), "dry_run": dry_run}, **options)


def discover(deltad, location, **options):
    """Returns the `table` events and the last event."""
    response = post(deltad, location, **options)
    assert response.status_code == 200, response.text
    *events, last = lines(response.content)
    assert {event["event"] for event in events} <= {"table", "progress"}
    return [event for event in events if event["event"] == "table"], last


def column(tables, key):
    return [table[key] for table in tables]


def catalog(deltad):
    return {table["name"]: table["location"] for table in ok(deltad.get("/v1/tables"))["tables"]}


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def local(make_deltad, lake):
    return make_deltad([Storage.folder(lake)])


@pytest.fixture
def remote(minio, make_proxy, make_deltad):
    """A daemon, the proxy before its store, and a bucket with the tables t00 to t19."""
    bucket = minio.new_bucket()
    for number in range(20):
        bucket.put(commit_key(f"t{number:02}", 0), ndjson(*creation()))
    proxy = make_proxy(bucket)
    return make_deltad([bucket.via(proxy.endpoint)]), proxy, bucket


def test_tables_in_a_bucket_are_found_without_listing_them(bucket, make_proxy, make_deltad):
    for path in ("a b+c", "sales/orders", "sales/orders/inner", "_tmp/t", ".trash/t", "w/x/y/z"):
        bucket.put(commit_key(path, 0), ndjson(*creation()))
    bucket.put(commit_key("sales/orders", 1), ndjson(add("a")))
    bucket.put("raw/_delta_log/_last_checkpoint", b"{}")
    bucket.put("raw/day=1/part.parquet", b"")
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)])

    tables, last = discover(deltad, bucket.url + "/")
    assert [(t["name"], t["location"], t["version"], t["outcome"]) for t in tables] == [
        ("main.default.a_b_c", f"{bucket.url}/a b+c", 0, "registered"),
        ("main.sales.orders", f"{bucket.url}/sales/orders", 1, "registered"),
        ("main.w_x_y.z", f"{bucket.url}/w/x/y/z", 0, "registered"),
    ]
    assert last == {"event": "done", "folders": 10, "tables": 3, "registered": 3}
    listed = {
        unquote(r.path).split("prefix=")[1].split("&")[0] for r in proxy.seen("GET", "prefix=")
    }
    assert "sales/" in listed and "sales/orders/" not in listed
    assert ok(deltad.get("/v1/tables/sales.orders/snapshot"))["num_files"] == 1


def test_a_dry_run_gives_the_real_names_and_a_second_run_changes_nothing(local, lake):
    create(local, "a_b", location=str(lake / "mine"))
    for path in ("A_B", "a b", "a.b", "a_b_2", "default/a_b"):
        write_log(lake / path, creation())
    before = catalog(local)

    planned, last = discover(local, lake, dry_run=True)
    assert column(planned, "outcome") == ["would_register"] * 5 + ["known"]
    assert (last["tables"], last["registered"]) == (6, 0) and catalog(local) == before
    names = [name.removeprefix("main.default.") for name in column(planned, "name")]
    assert names == ["a_b_2", "a_b_3", "a_b_4", "a_b_2_2", "a_b_5", "a_b"]

    expected = {table["name"]: table["location"] for table in planned}
    assert discover(local, lake)[1]["registered"] == 5 and catalog(local) == expected
    local.kill()
    again, last = discover(local.start(), lake)
    assert again == [table | {"outcome": "known"} for table in planned]
    assert last["registered"] == 0 and catalog(local) == expected


def test_the_location_may_be_a_table_of_which_only_a_checkpoint_is_left(local, lake):
    for _ in range(2):
        write_deltalake(lake / "t", pa.table({"id": [1]}), mode="append")
    DeltaTable(lake / "t").create_checkpoint()
    for commit in lake.glob("t/_delta_log/*.json"):
        commit.unlink()
    [table], last = discover(local, lake / "t")
    assert (table["name"], table["version"], last["folders"]) == ("main.default.t", 1, 1)
    assert discover(local, lake / "absent")[1]["tables"] == 0


def test_a_table_that_overlaps_a_registered_one_is_skipped(local, lake):
    for path in ("a", "a/b", "a/b/c"):
        write_log(lake / path, creation())
    ok(local.post("/v1/tables", {"name": "b", "location": str(lake / "a/b")}), 201)
    for location in (lake, lake / "a/b/c"):
        [table], last = discover(local, location)
        assert (table["outcome"], table["name"], last["registered"]) == ("skipped", None, 0)
        assert "overlaps the location of table main.default.b" in table["reason"]


def test_folders_that_cannot_be_searched_are_reported(local, lake):
    write_log(lake.joinpath(*"a" * 32), creation())
    write_log(lake.joinpath(*"b" * 33), creation())
    write_log(lake / os.fsdecode(b"c\xff"), creation())
    (lake / "loop").symlink_to(lake)
    (deepest, too_deep, misnamed), last = discover(local, lake)
    assert deepest["outcome"] == "registered" and last["tables"] == 1
    assert "32 folders deep" in too_deep["reason"] and too_deep["version"] is None
    assert "UTF-8" in misnamed["reason"] and misnamed["outcome"] == "skipped"


def test_bad_requests_and_missing_grants_are_refused(make_deltad, lake):
    principals = [
        Principal("root"),
        Principal("writer", "write:*"),
        Principal("sales", f"admin:file://{lake}/sales"),
    ]
    deltad = make_deltad([Storage.folder(lake)], principals)
    write_log(lake / "sales/t", creation())
    refused(post(deltad, lake, principal="writer"), 403, "PERMISSION_DENIED", "admin")
    refused(post(deltad, lake, principal="sales"), 403, "PERMISSION_DENIED", "admin")
    refused(post(deltad, lake / "_deltad"), 403, "PERMISSION_DENIED", "deltad's own")
    refused(post(deltad, lake.parent), 400, "LOCATION_OUTSIDE_STORAGE")
    refused(post(deltad, lake / "sales/t/_delta_log"), 400, "INVALID_ARGUMENT", "_delta_log")
    refused(post(deltad, lake, dry_run="yes"), 400, "INVALID_ARGUMENT", "dry_run")
    refused(deltad.post("/v1/discover", {}), 400, "INVALID_ARGUMENT", "location")
    misspelt = {"location": str(lake), "dryrun": True}
    refused(deltad.post("/v1/discover", misspelt), 400, "INVALID_ARGUMENT", "dryrun")
    assert discover(deltad, lake / "sales", principal="sales")[1]["registered"] == 1


def test_a_slow_folder_brings_progress_and_leaves_the_order(remote):
    deltad, proxy, bucket = remote
    slow = proxy.hold("GET", "t00")
    events = map(json.loads, post(deltad, bucket.url, stream=True).iter_lines())
    for event in events:
        assert event["event"] == "progress"
        if event["folders"] == 20:
            break
    slow.release()
    names = [event["name"] for event in events if event["event"] == "table"]
    assert names == [f"main.default.t{number:02}" for number in range(20)]


def test_a_search_leaves_room_for_readers_and_stops_with_its_client(remote):
    deltad, proxy, bucket = remote
    ok(deltad.post("/v1/tables", {"name": "t", "location": f"{bucket.url}/t19"}), 201)
    held = proxy.hold("GET", "t0", count=None)
    with post(deltad, bucket.url, stream=True):
        held.wait(8)
        assert ok(deltad.get("/v1/tables/t/snapshot"))["version"] == 0
    time.sleep(1.5)  # deltad learns of it by writing progress
    held.release()
    time.sleep(0.3)
    assert len(held.parked) == 8 and list(catalog(deltad)) == ["main.default.t"]


def test_a_refused_folder_is_skipped_and_a_failing_store_ends_the_search(remote):
    deltad, proxy, bucket = remote
    proxy.answer("GET", "t03", 403, DENIED, count=None)
    tables, last = discover(deltad, bucket.url, dry_run=True)
    assert tables[3]["outcome"] == "skipped" and "AccessDenied" in tables[3]["reason"]
    assert (last["event"], last["tables"]) == ("done", 19)
    assert discover(deltad, f"{bucket.url}/t03")[1]["code"] == "STORE_REFUSED"

    proxy.clear()
    proxy.answer("GET", "t05", 200, "<ListBucketResult></ListBucketResult>", count=None)
    tables, last = discover(deltad, bucket.url)
    assert (last["event"], last["code"]) == ("error", "STORE_UNAVAILABLE")
    assert f"{bucket.url}/t05" in last["message"]
    proxy.clear()
    assert discover(deltad, bucket.url)[1]["event"] == "done" and len(catalog(deltad)) == 20


def test_a_client_that_does_not_read_holds_the_search_back(local, lake):
    # JSON takes six bytes for each of these, so few tables fill the sockets' buffers.
    folder = lake.joinpath(*["\x01" * 250] * 7)
    for number in range(800):
        write_log(folder / f"t{number:03}", [])
    body = json.dumps({"location": str(lake)})
    head = f"POST /v1/discover HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n\r\n"

    def stalled():
        before = ok(local.get("/v1/status"))["tables"]
        time.sleep(0.5)
        return before == ok(local.get("/v1/status"))["tables"] and before

    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", local.port))
        client.sendall(f"{head}{body}".encode())
        assert wait_until(stalled) < 800
        with client.makefile("rb") as reply:
            assert json.loads(reply.readlines()[-1])["registered"] == 800


def test_deltad_stops_cleanly_during_a_search(remote):
    deltad, proxy, bucket = remote

    def slowly(request):
        time.sleep(0.5)
        return proxy.forward(request)

    bucket.put("t00a/" + "deep/" * 30 + "file", b"")
    proxy.rule("GET", "deep", slowly, count=None)
    with post(deltad, bucket.url, stream=True) as response:
        wait_until(lambda: catalog(deltad))
        deltad.stop()
        assert lines(response.content)[-1]["code"] == "UNAVAILABLE"
    assert list(catalog(deltad.start())) == ["main.default.t00"]
