"""Commits through the gateway: real engines, and every way that S3 has of writing a key."""

import json

import polars as pl
import pyarrow as pa
import pytest
from botocore.exceptions import ClientError
from deltalake import DeltaTable, write_deltalake

from harness import Principal, Storage

ADMIN = Principal("admin")
WRITER = Principal("writer", "write:*")
TAKEN = (412, "PreconditionFailed")


def refusal(call, *positional, **arguments):
    with pytest.raises(ClientError) as caught:
        call(*positional, **arguments)
    response = caught.value.response
    return response["ResponseMetadata"]["HTTPStatusCode"], response["Error"]["Code"]


def commit(name):
    add = {"path": name, "size": 1, "modificationTime": 1, "dataChange": True}
    return json.dumps({"add": {**add, "partitionValues": {}}}).encode() + b"\n"


class Table:
    """A table at version 0, and a writer's boto3 client."""

    def __init__(self, deltad, bucket):
        self.deltad, self.bucket, self.s3 = deltad, bucket, deltad.s3_client(WRITER)
        options = deltad.storage_options(WRITER)
        write_deltalake(f"{bucket.url}/lake/t", pa.table({"n": [0]}), storage_options=options)

    def key(self, version):
        return f"lake/t/_delta_log/{version:020}.json"

    def at(self, version):
        return {"Bucket": self.bucket.name, "Key": self.key(version)}

    def stored(self, version):
        reply = self.bucket.client.get_object(**self.at(version))
        return reply["Body"].read(), reply["Metadata"]

    def upload(self, version, body, **options):
        """The arguments that complete a multipart upload of `body`."""
        upload = self.at(version)
        created = self.s3.create_multipart_upload(**upload, **options)
        assert created["Key"] == upload["Key"]
        upload["UploadId"] = created["UploadId"]
        etag = self.s3.upload_part(**upload, PartNumber=1, Body=body)["ETag"]
        return {**upload, "MultipartUpload": {"Parts": [{"PartNumber": 1, "ETag": etag}]}}


@pytest.fixture
def table(make_deltad, bucket):
    return Table(make_deltad([Storage.s3(bucket, prefix="lake")], [ADMIN, WRITER]), bucket)


def test_delta_rs_and_polars_do_their_work(make_deltad, bucket):
    options = make_deltad([bucket], [WRITER]).storage_options()
    url = f"{bucket.url}/t"
    rows = pl.DataFrame({"n": [1, 2, 3], "day": ["a b", "00:00", "x/ü%\\"]})
    rows.write_delta(url, storage_options=options, delta_write_options={"partition_by": ["day"]})
    write_deltalake(url, rows.to_arrow(), mode="append", storage_options=options)

    table = DeltaTable(url, storage_options=options)
    table.delete("n = 1")
    table.optimize.compact()
    table.create_checkpoint()
    assert len(table.vacuum(0, dry_run=False, enforce_retention_duration=False)) == 6

    expected = pl.concat([rows[1:]] * 2).sort("n")
    for access in [options, bucket.storage_options]:
        assert pl.read_delta(url, storage_options=access).sort("n").equals(expected)
    assert len([key for key in bucket.keys("t/day=") if key.endswith(".parquet")]) == 2


def test_a_put_writes_a_version_once(table):
    s3, first = table.s3, table.at(1)
    write_id = {"delta-log-store-write-id": "first"}
    put = s3.put_object(**first, Body=commit("a"), IfNoneMatch="*", Metadata=write_id)
    assert put["ETag"] == table.bucket.client.head_object(**first)["ETag"]
    retry = s3.put_object(**first, Body=commit("a"), IfNoneMatch="*", Metadata=write_id)
    assert retry["ETag"] == put["ETag"]

    rival = {"IfNoneMatch": "*", "Metadata": {"delta-log-store-write-id": "second"}}
    assert refusal(s3.put_object, **first, Body=commit("a"), **rival) == TAKEN
    assert refusal(s3.put_object, **first, Body=commit("b")) == TAKEN
    assert refusal(s3.put_object, **first, Body=commit("b"), IfMatch=put["ETag"])[0] == 400
    table.deltad.s3_client(ADMIN).put_object(**first, Body=commit("a"))
    assert table.stored(1) == (commit("a"), write_id)


def test_what_is_not_the_next_commit_is_refused_but_not_as_a_conflict(table):
    s3, name = table.s3, table.bucket.name
    for arguments in [
        {**table.at(5), "Body": commit("a")},
        {**table.at(1), "Body": b"not JSON"},
        {**table.at(1), "Body": commit("a"), "ContentMD5": "1B2M2Y8AsgTpgAmY7PhCfg=="},
        {**table.at(1), "Body": b"", "Key": "lake/t/_delta_log"},
        {"Bucket": name, "Key": "lake/t/_delta_log/1.json", "Body": commit("a")},
        {"Bucket": name, "Key": table.key(1) + "/"},
        {"Bucket": name, "Key": table.key(1) + "/x"},
    ]:
        assert refusal(s3.put_object, **arguments)[0] == 400
    assert table.bucket.keys("lake/t/_delta_log/") == [table.key(0)]


def test_a_copy_is_sequenced(table):
    s3, name = table.s3, table.bucket.name
    for source in "ab":
        s3.put_object(
            Bucket=name, Key=f"lake/{source}", Body=commit(source), Metadata={"m": source}
        )
    copy = {**table.at(1), "CopySource": f"{name}/lake/a"}
    assert refusal(s3.copy_object, **copy, CopySourceIfMatch='"other"')[0] == 400
    assert (
        s3.copy_object(**copy)["CopyObjectResult"]["ETag"] == s3.head_object(**table.at(1))["ETag"]
    )
    assert refusal(s3.copy_object, **table.at(1), CopySource=f"{name}/lake/b") == TAKEN
    assert refusal(s3.copy_object, **table.at(2), CopySource=f"{name}/lake/c") == (404, "NoSuchKey")
    assert table.stored(1) == (commit("a"), {"m": "a"})

    s3.put_object(Bucket=name, Key="lake/a", Body=commit("again"))
    assert refusal(s3.copy_object, **copy) == TAKEN
    s3.copy_object(**copy | table.at(2))
    assert table.stored(2)[0] == commit("again")


def test_a_commit_keeps_its_encryption_and_drops_a_private_acl(make_deltad, make_proxy, moto):
    bucket = moto.new_bucket()
    proxy = make_proxy(bucket)
    table = Table(make_deltad([bucket.via(proxy.endpoint)], [WRITER]), bucket)
    options = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "k", "ACL": "private"}
    table.s3.put_object(**table.at(1), Body=commit("a"), **options)
    table.s3.complete_multipart_upload(**table.upload(2, commit("b"), **options))
    for version in (1, 2):
        assert bucket.client.head_object(**table.at(version))["SSEKMSKeyId"] == "k"
    assert not any("x-amz-acl" in request.headers for request in proxy.requests)


def test_a_reply_that_proves_nothing_is_not_passed_on_as_an_outcome(make_deltad, make_proxy, minio):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    s3 = make_deltad([bucket.via(proxy.endpoint)]).s3_client()
    s3.put_object(Bucket=bucket.name, Key="opens-a-connection", Body=b"")
    proxy.drop_reply("PUT", "lock")
    assert (
        refusal(s3.put_object, Bucket=bucket.name, Key="lock", Body=b"x", IfNoneMatch="*")[0] == 503
    )
    proxy.answer("POST", "delete", 200, "<html>ok</html>")
    assert (
        refusal(s3.delete_objects, Bucket=bucket.name, Delete={"Objects": [{"Key": "lock"}]})[0]
        == 503
    )


def test_a_multipart_completion_is_sequenced(table):
    s3, complete = table.s3, table.s3.complete_multipart_upload
    winner, loser = table.upload(1, commit("a"), Metadata={"m": "a"}), table.upload(1, commit("b"))
    listed = s3.list_parts(**table.at(1), UploadId=winner["UploadId"])
    assert (listed["Key"], listed["UploadId"]) == (table.key(1), winner["UploadId"])
    assert refusal(complete, **{**winner, **table.at(2)}) == (404, "NoSuchUpload")

    etag = complete(**winner, IfNoneMatch="*")["ETag"]
    assert complete(**winner, IfNoneMatch="*")["ETag"] == etag
    assert refusal(complete, **loser) == TAKEN
    body, metadata = table.stored(1)
    assert (body, metadata["m"]) == (commit("a"), "a")
    assert table.bucket.keys("lake/_deltad/uploads/") == []

    aborted = table.upload(2, commit("c"))
    s3.abort_multipart_upload(**table.at(2), UploadId=aborted["UploadId"])
    assert refusal(complete, **aborted) == (404, "NoSuchUpload")


def test_an_upload_begun_behind_the_gateway_cannot_replace_a_commit(table):
    direct, before = table.bucket.client, table.stored(0)
    upload_id = direct.create_multipart_upload(**table.at(0))["UploadId"]
    part = direct.upload_part(**table.at(0), UploadId=upload_id, PartNumber=1, Body=commit("a"))
    parts = {"Parts": [{"PartNumber": 1, "ETag": part["ETag"]}]}
    for claimed in [upload_id, f"{'0' * 36}.{upload_id}"]:
        assert refusal(
            table.s3.complete_multipart_upload,
            **table.at(0),
            UploadId=claimed,
            MultipartUpload=parts,
        ) == (404, "NoSuchUpload")
    assert table.stored(0) == before


def test_a_commit_is_deleted_only_below_a_checkpoint_or_by_an_admin(table):
    s3, name = table.s3, table.bucket.name
    url, options = f"{table.bucket.url}/lake/t", table.deltad.storage_options(WRITER)
    write_deltalake(url, pa.table({"n": [1]}), mode="append", storage_options=options)
    assert refusal(s3.delete_object, **table.at(0)) == (403, "AccessDenied")

    DeltaTable(url, storage_options=options).create_checkpoint()
    write_deltalake(url, pa.table({"n": [2]}), mode="append", storage_options=options)
    objects = [{"Key": table.key(0)}, {"Key": table.key(2)}]
    result = s3.delete_objects(Bucket=name, Delete={"Objects": objects})
    assert result["Deleted"] == objects[:1]
    assert [(e["Key"], e["Code"]) for e in result["Errors"]] == [(table.key(2), "AccessDenied")]
    assert table.bucket.keys(table.key(2)) == [table.key(2)]

    table.deltad.s3_client(ADMIN).delete_object(**table.at(2))
    assert table.bucket.keys(table.key(2)) == []


def test_a_completion_with_an_unknown_outcome_can_be_repeated(make_deltad, make_proxy, garage):
    bucket = garage.new_bucket()
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)], [WRITER], {"store_timeout": "1s"})
    table = Table(deltad, bucket)
    upload = table.upload(1, commit("a"))
    proxy.answer("PUT|GET", r"01\.json$", 500, count=None)
    assert refusal(table.s3.complete_multipart_upload, **upload)[0] == 503
    proxy.clear()
    patient = deltad.s3_client(retries={"total_max_attempts": 6})
    patient.complete_multipart_upload(**upload, IfNoneMatch="*")
    assert table.stored(1)[0] == commit("a")
