"""Vended gateway keys: how they are asked for, what they reach, and when they end."""

import json
import time
from urllib.parse import quote

import boto3
import polars
import pyarrow as pa
import pytest
import requests
from botocore.config import Config
from botocore.exceptions import ClientError
from deltalake import write_deltalake

from harness import Principal, Storage, wait_until
from managed_tables import DEFAULT_SCHEMA, UNITY, stage
from tables import add, commit_key, create, creation, ndjson, ok

ROOT = Principal("root")
WRITER = Principal("writer", "write:main.default.*")
READER = Principal("reader", "read:main.default.t")
DENIED = "AccessDenied"


@pytest.fixture
def bucket(minio):
    return minio.new_bucket()


@pytest.fixture
def deltad(make_deltad, bucket):
    """It has the tables t and t2, whose keys both start with `sales/t`."""
    daemon = make_deltad([bucket], [ROOT, WRITER, READER], server={"log_format": "json"})
    for name in ("t", "t2"):
        create(daemon, name, location=f"{bucket.url}/sales/{name}")
        bucket.put(f"sales/{name}/a", name.encode())
    return daemon


def ask(deltad, operation="READ_WRITE", table_id=None, **options):
    table_id = table_id or ok(deltad.get(f"{UNITY}/tables/main.default.t"))["table_id"]
    request = {"table_id": table_id, "operation": operation}
    return deltad.post(f"{UNITY}/temporary-table-credentials", request, **options)


def ask_path(deltad, url, operation="PATH_CREATE_TABLE", **options):
    request = {"url": url, "operation": operation}
    return deltad.post(f"{UNITY}/temporary-path-credentials", request, **options)


def key_in(reply):
    return ok(reply)["aws_temp_credentials"]


def key_in_v1(deltad, answer):
    (credential,) = answer["storage-credentials"]
    fields = {name[3:].replace("-", "_"): text for name, text in credential["config"].items()}
    return fields | {"access_point": deltad.s3_url}


class Holder:
    """boto3 with a vended key. Its calls return "ok" or S3's error code."""

    def __init__(self, key, bucket):
        self.bucket = bucket.name
        self.s3 = boto3.client(
            "s3",
            endpoint_url=key["access_point"],
            aws_access_key_id=key["access_key_id"],
            aws_secret_access_key=key["secret_access_key"],
            aws_session_token=key["session_token"],
            region_name="us-east-1",
            config=Config(
                signature_version="s3v4",
                s3={"addressing_style": "path"},
                retries={"total_max_attempts": 1},
            ),
        )

    def call(self, operation, **arguments):
        try:
            getattr(self.s3, operation)(**{"Bucket": self.bucket} | arguments)
        except ClientError as error:
            return error.response["Error"]["Code"]
        return "ok"

    def get(self, key="sales/t/a"):
        return self.call("get_object", Key=key)

    def put(self, key, body=b"new"):
        return self.call("put_object", Key=key, Body=body)

    def list(self, prefix, **arguments):
        return self.call("list_objects_v2", Prefix=prefix, **arguments)

    def copy(self, source, key):
        return self.call("copy_object", Key=key, CopySource=f"{self.bucket}/{source}")

    def delete_all(self, *keys):
        """The keys that were refused."""
        request = {"Objects": [{"Key": key} for key in keys]}
        reply = self.s3.delete_objects(Bucket=self.bucket, Delete=request)
        return [error["Key"] for error in reply.get("Errors", []) if error["Code"] == DENIED]


def test_a_key_reaches_its_table_and_no_other(deltad, bucket):
    reply = ask(deltad)
    assert bucket.access_key_id not in reply.text and bucket.secret_access_key not in reply.text
    assert ROOT.secret not in reply.text and reply.headers["Cache-Control"] == "no-store"
    holder = Holder(key_in(reply), bucket)
    assert holder.get() == holder.put("sales/t/b") == holder.list("sales/t/") == "ok"
    assert holder.copy("sales/t/a", "sales/t/c") == "ok"

    for key in ("sales/t2/a", "sales/t.x", "sales/a", "_deltad/owner.json"):
        assert holder.get(key) == holder.put(key) == DENIED
        assert holder.copy(key, "sales/t/d") == holder.copy("sales/t/a", key) == DENIED
        assert holder.call("delete_object", Key=key) == DENIED
        assert holder.call("create_multipart_upload", Key=key) == DENIED
    for prefix in ("", "sales/", "sales/t", "sales/t2/"):
        assert holder.list(prefix) == holder.list(prefix, Delimiter="/") == DENIED
        assert holder.call("list_multipart_uploads", Prefix=prefix) == DENIED
    assert holder.put(commit_key("sales/t2", 1), ndjson(add("a"))) == DENIED
    assert holder.put(commit_key("sales/t", 1), ndjson(add(f"{bucket.url}/sales/t2/a"))) == DENIED
    assert holder.delete_all("sales/t/b", "sales/t2/a") == ["sales/t2/a"]
    # Its grantor is an admin, and could.
    assert holder.call("delete_object", Key=commit_key("sales/t", 0)) == DENIED

    logs = [commit_key(f"sales/{name}", 0) for name in ("t", "t2")]
    assert set(bucket.keys("sales/")) == {"sales/t/a", "sales/t/c", "sales/t2/a", *logs}
    assert bucket.get("sales/t2/a") == b"t2"


def test_a_read_grant_or_a_read_key_cannot_write(deltad, bucket):
    route = f"{DEFAULT_SCHEMA}/tables/t/credentials?operation="
    assert ok(ask(deltad, principal=READER), 403)["error_code"] == "PERMISSION_DENIED"
    refusal = ok(deltad.get(route + "READ_WRITE", principal=READER), 403)
    assert refusal["error"]["type"] == "PermissionDeniedException"
    ok(ask_path(deltad, f"{bucket.url}/sales/t", principal=READER), 403)
    other = ok(deltad.get(f"{UNITY}/tables/main.default.t2"))["table_id"]
    assert "t2" not in ok(ask(deltad, "READ", other, principal=READER), 403)["message"]

    before = bucket.keys("sales/")
    for key in (
        key_in(ask(deltad, "READ")),
        key_in_v1(deltad, ok(deltad.get(route + "READ", principal=READER))),
    ):
        holder = Holder(key, bucket)
        assert holder.get() == holder.list("sales/t/_delta_log/") == "ok"
        assert holder.put("sales/t/b") == holder.copy("sales/t/a", "sales/t/b") == DENIED
        assert holder.put(commit_key("sales/t", 1), ndjson(add("a"))) == DENIED
        assert holder.delete_all("sales/t/a") == ["sales/t/a"]
    assert bucket.keys("sales/") == before


def test_a_key_outlasts_a_restart_but_not_its_time(deltad, bucket):
    lasting = Holder(key_in(ask(deltad)), bucket)
    deltad.stop()
    deltad.server["vended_key_lifetime"] = "200ms"
    deltad.start()
    reply = ask(deltad, principal=WRITER)
    brief = Holder(key_in(reply), bucket)
    url = brief.s3.generate_presigned_url("get_object", {"Bucket": bucket.name, "Key": "sales/t/a"})
    wait_until(lambda: time.time() * 1000 > reply.json()["expiration_time"], "the key to expire")

    assert brief.get() == brief.put("sales/t/b") == "ExpiredToken"
    assert "ExpiredToken" in requests.get(url).text
    assert lasting.get() == "ok"
    events = ok(deltad.get("/v1/audit", params={"principal": "writer"}))["events"]
    assert {event["outcome"] for event in events} == {"refused"}


def test_a_key_needs_its_own_token(deltad, bucket):
    key, other = key_in(ask(deltad, "READ")), key_in(ask(deltad))
    for token in (None, "junk", other["session_token"], key["session_token"] + "2"):
        assert Holder(key | {"session_token": token}, bucket).get() == DENIED
    mixed = other | {"secret_access_key": key["secret_access_key"]}
    assert Holder(mixed, bucket).put("sales/t/b") == "SignatureDoesNotMatch"
    request = {"Bucket": bucket.name, "Key": "sales/t/a"}
    url = Holder(key, bucket).s3.generate_presigned_url("get_object", request)
    assert requests.get(url).content == b"t"


def test_a_key_ends_with_the_grant_the_secret_or_the_principal(deltad, bucket):
    def become(**keys):
        deltad.principals = [ROOT]
        deltad.sections = {"principal writer": keys} if keys else {}
        assert deltad.reload()["error"] is None

    holder = Holder(key_in(ask(deltad, principal=WRITER)), bucket)
    become(secret=WRITER.secret, grants="read:main.default.t")
    assert (holder.get(), holder.put("sales/t/b")) == ("ok", DENIED)
    become(secret=WRITER.secret, grants="read:main.default.t2")
    assert holder.get() == DENIED

    become(secret="a-new-secret", previous_secret=WRITER.secret, grants=WRITER.grants)
    by_old = Holder(key_in(ask(deltad, token=WRITER.secret)), bucket)
    by_new = Holder(key_in(ask(deltad, token="a-new-secret")), bucket)
    assert holder.get() == by_old.get() == by_new.get() == "ok"
    become(secret="a-new-secret", grants=WRITER.grants)
    assert holder.get() == by_old.get() == "SignatureDoesNotMatch"
    assert by_new.get() == "ok"
    become()
    assert by_new.get() == DENIED


def test_a_key_ends_with_its_table(deltad, bucket):
    holder = Holder(key_in(ask(deltad)), bucket)
    assert deltad.delete("/v1/tables/t").ok
    assert holder.get() == DENIED
    bucket.delete(commit_key("sales/t", 0))
    create(deltad, "successor", location=f"{bucket.url}/sales/t")
    assert holder.get() == DENIED


def test_a_key_is_for_the_gateway_alone(deltad, bucket):
    key = key_in(ask(deltad))
    for token in (key["access_key_id"], key["secret_access_key"], key["session_token"]):
        assert deltad.get("/v1/tables/t", token=token).status_code == 401
        assert ask(deltad, token=token).status_code == 401
    dynamodb = boto3.client(
        "dynamodb",
        endpoint_url=deltad.url,
        aws_access_key_id=key["access_key_id"],
        aws_secret_access_key=key["secret_access_key"],
        aws_session_token=key["session_token"],
        region_name="us-east-1",
    )
    with pytest.raises(ClientError, match="UnrecognizedClient"):
        dynamodb.describe_table(TableName="delta_log")


def test_delta_rs_commits_in_the_name_of_the_grantor(deltad, bucket):
    url = f"{bucket.url}/sales/new"
    deltad.principals.append(Principal("maker", f"write:{bucket.url}/sales"))
    deltad.reload()
    key = key_in(ask_path(deltad, url, principal="maker"))
    options = deltad.storage_options() | {
        "AWS_ACCESS_KEY_ID": key["access_key_id"],
        "AWS_SECRET_ACCESS_KEY": key["secret_access_key"],
        "AWS_SESSION_TOKEN": key["session_token"],
    }
    for number in (1, 2):
        write_deltalake(url, pa.table({"n": [number]}), mode="append", storage_options=options)
    rows = polars.read_delta(url, storage_options=options)
    assert sorted(rows["n"]) == [1, 2]
    assert not any(e["outcome"] == "refused" for e in ok(deltad.get("/v1/audit"))["events"])

    assert Holder(key, bucket).get() == DENIED
    event = ok(deltad.get("/v1/audit", params={"limit": 1}))["events"][0]
    assert (event["principal"], event["detail"]["key_id"]) == ("maker", key["access_key_id"])
    lines = [json.loads(line) for line in deltad.log.splitlines()]
    assert {"vend", "commit"} <= {e.get("action") for e in lines if e.get("principal") == "maker"}
    assert key["secret_access_key"] not in deltad.log and key["session_token"] not in deltad.log


def test_a_path_key_stays_out_of_tables(deltad, bucket):
    for path, status in (
        ("sales", 400),
        ("sales/t/part", 400),
        ("_deltad/x", 403),
        ("a/../b", 400),
    ):
        ok(ask_path(deltad, f"{bucket.url}/{path}", "PATH_READ"), status)
    ok(ask_path(deltad, "s3://elsewhere/t"), 400)
    ok(ask_path(deltad, f"{bucket.url}/fresh", principal=WRITER), 403)

    query = f"location={quote(f's3a://{bucket.name}/a b:ü/')}&operation=READ_WRITE"
    answer = ok(deltad.get(f"{UNITY}/delta/v1/temporary-path-credentials?{query}"))
    holder = Holder(key_in_v1(deltad, answer), bucket)
    assert holder.put("a b:ü/x") == holder.list("a b:ü/") == "ok"
    create(deltad, "inner", location=f"{bucket.url}/a b:ü/inner")
    assert holder.get(commit_key("a b:ü/inner", 0)) == holder.list("a b:ü/") == DENIED


def test_a_staged_table_is_vended_to_its_stager(deltad, bucket):
    table = stage(deltad, "m", bucket, WRITER)
    route = f"{UNITY}/delta/v1/staging-tables/{table.id}/credentials"
    ok(deltad.get(route, principal=READER), 403)
    ok(ask(deltad, "READ", table.id, principal=READER), 403)
    folder = table.location.removeprefix(f"{bucket.url}/")
    holders = [
        Holder(key, bucket)
        for key in (
            key_in_v1(deltad, table.staging),
            key_in_v1(deltad, ok(deltad.get(route, principal=WRITER))),
            key_in(ask(deltad, table_id=table.id, principal=WRITER)),
        )
    ]
    assert {(h.put(f"{folder}/a"), h.get()) for h in holders} == {("ok", DENIED)}
    assert holders[0].put(commit_key(folder, 0), ndjson(*table.version_0())) == "ok"
    ok(table.finalize())
    assert {holder.get(f"{folder}/a") for holder in holders} == {"ok"}
    assert deltad.delete(table.route).ok
    assert {holder.get(f"{folder}/a") for holder in holders} == {DENIED}


def test_probes_above_the_table_show_only_the_way_to_it(deltad, bucket):
    holder = Holder(key_in(ask(deltad, "READ")), bucket)
    assert holder.call("head_bucket") == holder.call("get_bucket_location") == "ok"
    for prefix, folder in (("", "sales/"), ("sales/", "sales/t/")):
        page = holder.s3.list_objects_v2(
            Bucket=bucket.name, Prefix=prefix, Delimiter="/", MaxKeys=2
        )
        assert page["CommonPrefixes"] == [{"Prefix": folder}] and "Contents" not in page
    assert holder.list("sales/t", Delimiter="/", MaxKeys=2) == DENIED
    assert holder.list("sales/t2/", Delimiter="/", MaxKeys=2) == DENIED
    heads = [holder.call("head_object", Key=key) for key in ("sales", "sales/t", "sales/t2")]
    assert heads == ["404", "404", "403"]
    with pytest.raises(ClientError, match=DENIED):
        holder.s3.list_buckets()


def test_without_principals_a_key_keeps_to_its_terms(make_deltad, bucket):
    deltad = make_deltad([bucket])
    holder = Holder(key_in(ask_path(deltad, f"{bucket.url}/t")), bucket)
    assert holder.put(commit_key("t", 0), ndjson(*creation())) == "ok"
    assert holder.put("t2/a") == DENIED
    deltad.stop()
    deltad.principals = [ROOT, Principal("anonymous")]
    deltad.start()
    assert holder.put("t/a") == "SignatureDoesNotMatch"


def test_a_folder_needs_no_key_and_bad_requests_are_named(make_deltad, bucket, tmp_path):
    public = "https://lake.example.com"
    deltad = make_deltad(
        [Storage.folder(tmp_path / "lake"), bucket], server={"s3_public_url": public}
    )
    location = create(deltad)
    answer = ok(ask(deltad))
    assert answer["url"] == location and answer["expiration_time"] > time.time() * 1000
    assert set(answer["aws_temp_credentials"].values()) == {"unused"}
    route = f"{DEFAULT_SCHEMA}/tables/t/credentials"
    (credential,) = ok(deltad.get(f"{route}?operation=READ"))["storage-credentials"]
    assert credential.items() >= {"prefix": location, "operation": "READ"}.items()
    assert credential["config"] == {}
    assert key_in(ask_path(deltad, f"{bucket.url}/t"))["access_point"] == public

    assert "READ or READ_WRITE" in ok(deltad.get(route), 400)["error"]["message"]
    assert "READ or READ_WRITE" in ok(ask(deltad, "PATH_READ"), 400)["message"]
    assert "table_id" in ok(ask(deltad, table_id=7), 400)["message"]
    assert ok(ask(deltad, table_id="ü" * 300), 404)["error_code"] == "TABLE_NOT_FOUND"
