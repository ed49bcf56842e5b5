"""deltactl freeze, unfreeze, adopt, release and doctor. moto is the old DynamoDB."""

import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import boto3
import pyarrow
import pytest
from botocore.exceptions import ClientError
from deltalake import write_deltalake

from harness import Principal, Storage
from tables import (
    add,
    added,
    commit,
    commit_key,
    create,
    creation,
    ndjson,
    ok,
    put,
    read_log,
    refused,
    remove,
    version_of,
    write_log,
)
from test_deltactl import CONFLICT, DENIED, NOT_FOUND, OTHER, UNAVAILABLE, USAGE, Deltactl

ROOT, WRITER = Principal("root"), Principal("writer", "write:*")
ROWS = pyarrow.table({"id": [1]})


class Lake:
    def __init__(self, make_deltad, make_proxy, build_dir, server):
        self.bucket = server.new_bucket()
        self.proxy = make_proxy(self.bucket)
        storages = [self.bucket.via(self.proxy.endpoint)]
        self.deltad = make_deltad(storages, [ROOT, WRITER], server={"store_timeout": "2s"})
        self.deltactl = Deltactl(build_dir, self.deltad.url)
        self.url = f"{self.bucket.url}/t"

    def ctl(self, *arguments, principal=ROOT, env=None, **options):
        return self.deltactl(
            *arguments, env={"DELTAD_TOKEN": principal.secret, **(env or {})}, **options
        )


@pytest.fixture
def lake(make_deltad, make_proxy, build_dir, garage):
    return Lake(make_deltad, make_proxy, build_dir, garage)


def test_a_freeze_waits_for_the_commit_in_flight_and_stops_every_front(lake):
    deltad = lake.deltad
    create(deltad, location=lake.url)
    hold = lake.proxy.hold("PUT", r"0001\.json")
    with ThreadPoolExecutor(2) as pool:
        in_flight = pool.submit(commit, deltad, add("a"), key="k")
        hold.wait()
        freeze = pool.submit(lake.ctl, "freeze", "t")
        assert not wait([freeze], timeout=0.5).done
        hold.release()
    assert version_of(in_flight.result()) == 1
    assert freeze.result() == "Table main.default.t is frozen at version 1\n"

    deltad.kill()
    deltad.start()
    refused(commit(deltad, add("b")), 503, "TABLE_FROZEN", "main.default.t")
    refused(put(deltad, lake.url, 2, add("b")), 503, "TABLE_FROZEN")
    with pytest.raises(ClientError, match="frozen"):
        deltad.s3_client().put_object(
            Bucket=lake.bucket.name, Key=commit_key("t", 2), Body=ndjson(add("b"))
        )
    assert version_of(commit(deltad, add("a"), key="k")) == 1
    assert ok(deltad.get("/v1/tables/t/snapshot"))["version"] == 1
    assert "frozen" in lake.ctl("tables")

    for command in ("unfreeze", "release", "drop"):
        lake.ctl(command, "t", principal=WRITER, status=DENIED)
    assert "active at version 1" in lake.ctl("unfreeze", "t")
    assert version_of(commit(deltad, add("b"))) == 2


def test_a_release_succeeds_only_once_no_commit_is_in_doubt(lake):
    deltad = lake.deltad
    create(deltad, location=lake.url)
    lake.proxy.drop_request("PUT", r"0001\.json", count=None)
    refused(commit(deltad, add("a")), 503, "COMMIT_OUTCOME_UNKNOWN")
    assert "in flight" in lake.ctl("release", "t", status=UNAVAILABLE)
    lake.proxy.clear()
    assert lake.ctl("release", "t") == "Table main.default.t is released at version 1\n"

    refused(put(deltad, lake.url, 2, add("b")), 403, "TABLE_RELEASED", "adopted")
    for command in ("freeze", "unfreeze"):
        assert "released" in lake.ctl(command, "t", status=DENIED)
    lake.bucket.put(commit_key("t", 2), ndjson(add("by-others")))
    assert "active at version 2" in lake.ctl("adopt", "t", "--no-dynamodb")
    assert version_of(commit(deltad, add("b"))) == 3
    assert added(read_log(lake.bucket, "t")) == [("a", 1), ("by-others", 2), ("b", 3)]
    assert ok(deltad.get("/v1/tables/t/bypasses")) == {"examined": 1, "bypasses": []}


class OldLocks:
    def __init__(self, moto):
        self.name = f"locks-{secrets.token_hex(4)}"
        self.env = {
            key: value
            for key, value in moto.storage_options.items()
            if "KEY" in key or "REGION" in key
        }
        self.options = ["--dynamodb-table", self.name, "--dynamodb-endpoint", moto.endpoint]
        self.client = boto3.client(
            "dynamodb",
            endpoint_url=moto.endpoint,
            region_name=moto.region,
            aws_access_key_id=moto.access_key_id,
            aws_secret_access_key=moto.secret_access_key,
        )
        keys = {"tablePath": "HASH", "fileName": "RANGE"}
        self.client.create_table(
            TableName=self.name,
            KeySchema=[{"AttributeName": name, "KeyType": kind} for name, kind in keys.items()],
            AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in keys],
            BillingMode="PAY_PER_REQUEST",
        )

    def put(self, path, version, complete, temporary="t"):
        item = {
            "tablePath": path,
            "fileName": f"{version:020}.json",
            "tempPath": temporary,
            "complete": complete,
        }
        self.client.put_item(TableName=self.name, Item={k: {"S": v} for k, v in item.items()})


@pytest.mark.parametrize(
    "spelling", ["s3a://BUCKET/q1 é", "s3://BUCKET/q1%20%C3%A9", "s3n://BUCKET/q1 é/"]
)
def test_adopt_refuses_while_dynamodb_holds_an_incomplete_entry(lake, moto, spelling):
    locks = OldLocks(moto)
    path = spelling.replace("BUCKET", lake.bucket.name)
    for version, actions in enumerate([creation(), *([add(name)] for name in "abcd")]):
        lake.bucket.put(commit_key("q1 é", version), ndjson(*actions))
        # So large that the last is on a second page.
        locks.put(path, version, "true" if version < 4 else "false", "x" * 350_000)
    locks.put(f"{path}2", 0, "false")

    def adopt(**options):
        return lake.ctl(
            "adopt", f"s3a://{lake.bucket.name}/q1 é/", *locks.options, env=locks.env, **options
        )

    refusal = adopt(status=CONFLICT)
    assert "1 incomplete" in refusal and f"{4:020}.json" in refusal
    assert ok(lake.deltad.get("/v1/tables"))["tables"] == []
    locks.put(path, 4, "true")
    locks.put(path, 5, "true")
    assert "knows version 5, but the log ends at 4" in adopt(status=CONFLICT)
    lake.bucket.put(commit_key("q1 é", 5), ndjson(add("e")))
    assert adopt() == adopt() == "Table main.default.q1___ is active at version 5\n"


def test_adopt_never_takes_a_failed_check_for_a_clean_one(lake, moto):
    locks = OldLocks(moto)
    lake.bucket.put(commit_key("folder/t", 0), ndjson(*creation()))
    lake.ctl("register", "t", f"{lake.bucket.url}/folder/t")
    lake.ctl("freeze", "t")
    missing = ["--dynamodb-table", "missing", "--dynamodb-endpoint", moto.endpoint]
    assert "ResourceNotFound" in lake.ctl("adopt", "t", *missing, env=locks.env, status=NOT_FOUND)
    assert "--region" in lake.ctl("adopt", "t", *locks.options, status=USAGE)
    lake.ctl("adopt", "t", *locks.options, "--region", moto.region, status=OTHER)
    assert ok(lake.deltad.get("/v1/tables/t"))["state"] == "frozen"
    assert "folder of tables" in lake.ctl("adopt", f"{lake.bucket.url}/folder", status=NOT_FOUND)
    assert "no Delta table" in lake.ctl("adopt", f"{lake.bucket.url}/none", status=NOT_FOUND)

    assert "no entry" in lake.ctl("adopt", "t", *locks.options, env=locks.env, status=CONFLICT)
    second = OldLocks(moto)
    both = ["adopt", "t", *locks.options, "--dynamodb-table", second.name]
    locks.put(f"{lake.bucket.url}/folder/t", 0, "true")
    second.put(f"{lake.bucket.url}/folder/t", 0, "false")
    assert "incomplete" in lake.ctl(*both, env=locks.env, status=CONFLICT)
    assert ok(lake.deltad.get("/v1/tables/t"))["state"] == "frozen"
    second.put(f"{lake.bucket.url}/folder/t", 0, "true")
    assert "active" in lake.ctl(*both, env=locks.env)


def test_doctor_says_what_is_safe_and_who_bypasses_deltad(make_deltad, build_dir, bucket, tmp_path):
    deltad = make_deltad([bucket, Storage.folder(tmp_path / "local")])
    deltactl = Deltactl(build_dir, deltad.url)
    url = f"{bucket.url}/t"
    write_deltalake(url, ROWS, storage_options=bucket.storage_options)
    for _ in range(2):
        write_deltalake(url, ROWS, mode="append", storage_options=deltad.storage_options())
    ok(commit(deltad, add("f")), 201)
    ok(commit(deltad, remove("f"), read_version=3), 201)
    honoured = ok(deltad.get("/v1/status"))["storages"][0]["conditional_put"] == "honoured"

    text = deltactl("doctor")
    assert "Storage lake\n" in text and "Storage local\n" in text
    assert ("Every writer must go through deltad" in text) != honoured
    assert "3 version(s) of 1 table(s) all came through deltad" in text and "bypasses" not in text
    kept = [key for key in bucket.keys("_deltad/") if "/catalog/" not in key]
    assert kept == ["_deltad/owner.json"]

    for _ in range(2):
        write_deltalake(url, ROWS, mode="append", storage_options=bucket.storage_options)
    deltad.kill()
    deltad.start()
    assert [found["version"] for found in ok(deltad.get("/v1/tables/t/bypasses"))["bypasses"]] == [
        5,
        6,
    ]
    done = deltactl.run("doctor")
    (line,) = [line for line in done.stdout.splitlines() if "bypasses" in line]
    assert "delta-rs" in line and "main.default.t: 2 recent commit(s), the last version 6" in line
    assert (line.split()[0], done.returncode) == (("warning", 0) if honoured else ("danger", 1))


def test_doctor_sees_an_old_bypass_and_a_table_made_anew(deltad, build_dir):
    deltactl = Deltactl(build_dir, deltad.url)
    folder = create(deltad).removeprefix("file://")
    write_log(folder, [add("around")], first=1)
    for number in range(30):
        commit(deltad, add(f"f{number}"))
    text = deltactl("doctor")
    assert "the last version 1." in text and "come upon 1 version(s)" in text

    deltactl("adopt", "t", "--no-dynamodb")
    assert "came through" not in deltactl("doctor")
    shutil.rmtree(folder)
    write_log(folder, creation(), [add("a")])
    assert "2 recent commit(s)" in deltactl("doctor")


def test_doctor_finds_a_store_whose_listings_lag(lake):
    empty = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"
    lake.proxy.answer("GET", "list-type", 200, empty, count=None)
    done = lake.deltactl.run("doctor", "--json", env={"DELTAD_TOKEN": ROOT.secret})
    assert done.returncode == 1 and "did not show at once" in done.stdout
    lake.ctl("doctor", principal=WRITER, status=DENIED)
