"""Ordinary objects through the gateway: operations, payload integrity, access and faults."""

import base64
import hashlib
import http.client
import io
import random
import socket
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar
from urllib.parse import urlsplit

import pytest
import requests
from boto3.s3.transfer import TransferConfig
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.exceptions import ClientError

from harness import Principal, Storage, wait_until

MIB = 1 << 20
ADMIN = Principal("admin")
SIZES = [1000, 3 * MIB + 1]  # one that the gateway holds whole, and one that it streams


def noise(size):
    return random.Random(size).randbytes(size)


def refusal(call, **arguments):
    with pytest.raises(ClientError) as caught:
        call(**arguments)
    response = caught.value.response
    return response["ResponseMetadata"]["HTTPStatusCode"], response["Error"]["Code"]


def crc32(data):
    return base64.b64encode(zlib.crc32(data).to_bytes(4, "big")).decode()


class Signed:
    """A request signed by botocore over whatever headers it is given, and sent exactly so."""

    def __init__(self, deltad, method, path, headers=None):
        self.port, self.method, self.path = deltad.s3_port, method, path
        headers = {"X-Amz-Content-SHA256": "UNSIGNED-PAYLOAD", **(headers or {})}
        self.request = AWSRequest(method, deltad.s3_url + path, headers)
        self.auth = SigV4Auth(Credentials(ADMIN.name, ADMIN.secret), "s3", "eu-north-1")
        self.auth._normalize_url_path = lambda path: path
        self.auth.add_auth(self.request)

    def chunks(self, data):
        """`data` as aws-chunked with signatures."""
        previous = self.request.headers["Authorization"].rpartition("=")[2]
        scope = self.auth.credential_scope(self.request)
        encoded = []
        for chunk in [*(data[at : at + 65536] for at in range(0, len(data), 65536)), b""]:
            hashes = [hashlib.sha256(part).hexdigest() for part in (b"", chunk)]
            lines = ["AWS4-HMAC-SHA256-PAYLOAD", self.request.context["timestamp"], scope]
            previous = self.auth.signature("\n".join([*lines, previous, *hashes]), self.request)
            encoded += [f"{len(chunk):x};chunk-signature={previous}\r\n".encode(), chunk, b"\r\n"]
        return b"".join(encoded)

    def start(self, body=b"", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        connection.request(self.method, self.path, body, {**self.request.headers, **headers})
        return connection

    def send(self, body=b"", **headers):
        connection = self.start(body, **headers)
        reply = connection.getresponse()
        outcome = reply.status, reply.read().decode()
        connection.close()
        return outcome


@pytest.fixture
def served(make_deltad, bucket):
    return make_deltad([bucket], [ADMIN])


@pytest.fixture
def lake(minio):
    """A bucket, for tests where the kind of store makes no difference."""
    return minio.new_bucket()


@pytest.fixture
def proxied(make_deltad, make_proxy, lake):
    proxy = make_proxy(lake)
    return make_deltad([lake.via(proxy.endpoint)], [ADMIN], {"store_timeout": "2s"}), proxy


def test_objects_pass_unchanged(served, bucket):
    s3 = served.s3_client()
    keys = ["a b+c", "day=2026-01-02 00%3A00/ü&?#.parquet", "folder/", "~!*'()"]
    for key, size in zip(keys, [1, 3 * MIB, 0, MIB], strict=True):
        where = {"Bucket": bucket.name, "Key": key}
        put = s3.put_object(**where, Body=noise(size), Metadata={"a": "b c"}, ContentType="x/y")
        assert bucket.get(key) == noise(size)
        got, head = s3.get_object(**where), s3.head_object(**where)
        assert got["Body"].read() == noise(size)
        assert got["ETag"] == head["ETag"] == put["ETag"]
        assert (head["ContentLength"], head["ContentType"]) == (size, "x/y")
        assert head["Metadata"] == {"a": "b c"}

    s3.copy_object(Bucket=bucket.name, Key="copy", CopySource=f"{bucket.name}/{keys[1]}")
    assert bucket.get("copy") == noise(3 * MIB)
    for name in ["list_objects", "list_objects_v2"]:
        pages = s3.get_paginator(name).paginate(
            Bucket=bucket.name, PaginationConfig={"PageSize": 2}
        )
        listed = [entry["Key"] for page in pages for entry in page.get("Contents", [])]
        assert [key for key in listed if not key.startswith("_deltad/")] == sorted([*keys, "copy"])

    s3.delete_object(Bucket=bucket.name, Key="copy")
    objects = [{"Key": key} for key in [*keys, "absent"]]
    deleted = s3.delete_objects(Bucket=bucket.name, Delete={"Objects": objects})
    assert deleted["Deleted"] == objects
    assert bucket.keys() == bucket.keys("_deltad/")


def test_ranges_conditions_and_misses(served, bucket):
    s3, where = served.s3_client(), {"Bucket": bucket.name, "Key": "k"}
    assert refusal(s3.get_object, **where) == (404, "NoSuchKey")
    assert refusal(s3.head_object, **where)[0] == 404
    bucket.put("k", b"0123456789")
    got = s3.get_object(**where, Range="bytes=-3")
    assert (got["Body"].read(), got["ContentRange"]) == (b"789", "bytes 7-9/10")
    assert s3.get_object(**where, ResponseContentType="a/b")["ContentType"] == "a/b"
    assert refusal(s3.get_object, **where, IfNoneMatch=got["ETag"])[0] == 304
    assert refusal(s3.get_object, **where, IfMatch='"other"')[0] == 412
    assert refusal(s3.get_object, **where, Range="bytes=20-") == (416, "InvalidRange")


def test_multipart_uploads(served, bucket):
    s3, data = served.s3_client(), noise(11 * MIB)
    parts = TransferConfig(multipart_threshold=5 * MIB, multipart_chunksize=5 * MIB)
    s3.upload_fileobj(io.BytesIO(data), bucket.name, "big", Config=parts)
    s3.copy({"Bucket": bucket.name, "Key": "big"}, bucket.name, "copy", Config=parts)
    assert bucket.get("copy") == data

    upload = {"Bucket": bucket.name, "Key": "left"}
    upload["UploadId"] = s3.create_multipart_upload(**upload)["UploadId"]
    s3.upload_part(**upload, PartNumber=2, Body=b"part")
    assert [part["Size"] for part in s3.list_parts(**upload)["Parts"]] == [4]
    assert len(s3.list_multipart_uploads(Bucket=bucket.name, Prefix="left")["Uploads"]) == 1
    s3.abort_multipart_upload(**upload)
    assert refusal(s3.list_parts, **upload) == (404, "NoSuchUpload")
    assert refusal(s3.upload_part, **upload, PartNumber=1, Body=b"part") == (404, "NoSuchUpload")
    # A store that refuses a long body unread may reset the connection before its answer arrives.
    assert refusal(s3.upload_part, **upload, PartNumber=1, Body=data)[0] in (404, 503)


def test_checksum_trailers_as_boto3_sends_them_over_tls(served, bucket):
    s3, encodings = served.s3_client(), []
    # Garage gives a multipart object's checksum without the suffix that marks it as composite.
    direct = bucket.new_client(response_checksum_validation="when_required")

    def use_trailer(params, **_):
        params["context"]["checksum"]["request_algorithm"]["in"] = "trailer"

    def record(request, **_):
        encodings.append(request.headers["X-Amz-Content-SHA256"])

    for operation in ["PutObject", "UploadPart"]:
        s3.meta.events.register(f"before-call.s3.{operation}", use_trailer)
        s3.meta.events.register(f"before-send.s3.{operation}", record)
    for size in [*SIZES, 11 * MIB]:
        s3.upload_fileobj(io.BytesIO(noise(size)), bucket.name, "k")
        assert direct.get_object(Bucket=bucket.name, Key="k")["Body"].read() == noise(size)
        assert "ContentEncoding" not in s3.head_object(Bucket=bucket.name, Key="k")
    assert set(encodings) == {b"STREAMING-UNSIGNED-PAYLOAD-TRAILER"}


def test_a_body_that_fails_its_check_never_becomes_an_object(served, bucket):
    def put(headers):
        return Signed(served, "PUT", f"/{bucket.name}/k", headers)

    for size in SIZES:
        data = noise(size)
        other = data[:-1] + bytes([data[-1] ^ 1])
        streaming = {"Content-Encoding": "aws-chunked", "X-Amz-Decoded-Content-Length": str(size)}
        chunked = put({**streaming, "X-Amz-Content-SHA256": "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"})
        trailing = put(
            {
                **streaming,
                "X-Amz-Content-SHA256": "STREAMING-UNSIGNED-PAYLOAD-TRAILER",
                "X-Amz-Trailer": "x-amz-checksum-crc32",
            }
        )
        trailer = f"\r\n0\r\nx-amz-checksum-crc32:{crc32(data)}\r\n\r\n".encode()
        md5 = base64.b64encode(hashlib.md5(data).digest()).decode()
        bucket.put("k", b"old")
        for request, body, code in [
            (put({"X-Amz-Content-SHA256": hashlib.sha256(data).hexdigest()}), other, "Mismatch"),
            (put({"Content-MD5": md5}), other, "Digest"),
            (put({"X-Amz-Checksum-CRC32": crc32(data)}), other, "BadDigest"),
            (trailing, b"%x\r\n" % size + other + trailer, "BadDigest"),
            (chunked, chunked.chunks(data).replace(data[:50], bytes(50)), "SignatureDoesNotMatch"),
            (chunked, chunked.chunks(data)[:-86], "IncompleteBody"),
            (chunked, chunked.chunks(data + b"more"), "IncompleteBody"),
            (chunked, chunked.chunks(data[:-1]), "IncompleteBody"),
        ]:
            status, reply = request.send(body)
            assert status in (400, 403), reply
            assert f"{code}</Code>" in reply
        put({"Content-Length": str(size)}).start(data[:-1]).close()
        assert bucket.get("k") == b"old"
        assert chunked.send(chunked.chunks(data))[0] == 200
        assert bucket.get("k") == data


def test_signatures(make_deltad, lake):
    deltad = make_deltad([lake], [ADMIN])
    s3, where = deltad.s3_client(), {"Bucket": lake.name, "Key": "a b/c=d"}
    assert requests.put(s3.generate_presigned_url("put_object", where), b"hello").ok
    url = s3.generate_presigned_url("get_object", where)
    assert requests.get(url).content == b"hello"
    assert requests.delete(url).status_code == 403
    assert requests.get(url, headers={"x-amz-checksum-mode": "ENABLED"}).status_code == 403
    assert requests.get(url.partition("?")[0]).status_code == 403

    old = deltad.s3_client(signature_version="s3").generate_presigned_url("get_object", where)
    assert "s3v4" in requests.get(old).text
    stranger = deltad.s3_client(Principal("stranger"))
    assert refusal(stranger.get_object, **where) == (403, "InvalidAccessKeyId")
    forged = Signed(deltad, "GET", urlsplit(url).path, {"Range": "bytes=0-1"})
    assert "SignatureDoesNotMatch" in forged.send(Range="bytes=0-2")[1]


def test_without_principals_any_local_caller_is_served(make_deltad, lake):
    deltad = make_deltad([lake])
    deltad.s3_client().put_object(Bucket=lake.name, Key="k", Body=b"hello")
    url = f"{deltad.s3_url}/{lake.name}/k"
    assert requests.get(url).content == b"hello"
    assert requests.get(url, headers={"Origin": "http://elsewhere.example"}).status_code == 403


def test_the_storage_s_credentials_may_come_from_the_chain(make_deltad, lake):
    env = {"AWS_ACCESS_KEY_ID": lake.access_key_id, "AWS_SECRET_ACCESS_KEY": lake.secret_access_key}
    deltad = make_deltad([Storage("lake", lake.url, {"endpoint": lake.endpoint})], [ADMIN], env=env)
    deltad.s3_client().put_object(Bucket=lake.name, Key="k", Body=b"hello")
    assert lake.get("k") == b"hello"


def test_transfers_do_not_mix_or_mind_clients_that_leave(make_deltad, lake):
    deltad = make_deltad([lake], [ADMIN])
    s3 = deltad.s3_client(max_pool_connections=16)

    def exercise(number):
        chance = random.Random(number)
        data = chance.randbytes(chance.randrange(1 << chance.randrange(16, 24)))
        where, path = {"Bucket": lake.name, "Key": str(number)}, f"/{lake.name}/{number}"
        s3.put_object(**where, Body=data)
        Signed(deltad, "PUT", path, {"Content-Length": str(len(data) + 1)}).start(data).close()
        Signed(deltad, "GET", path).start().close()
        s3.get_object(**where)["Body"].close()
        return s3.get_object(**where)["Body"].read() == data

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(exercise, range(48)))


def test_grants_hold_on_whole_segments(make_deltad, lake):
    writer = Principal("writer", f"write:{lake.url}/t, read:{lake.url}/shared")
    deltad = make_deltad([lake], [ADMIN, writer])
    s3, name, denied = deltad.s3_client(writer), lake.name, (403, "AccessDenied")
    for key in ["t/a", "t2/a", "shared/a"]:
        lake.put(key, key.encode())

    assert s3.list_objects_v2(Bucket=name, Prefix="t/")["KeyCount"] == 1
    for prefix in ["", "t", "t2/"]:
        assert refusal(s3.list_objects_v2, Bucket=name, Prefix=prefix) == denied
        assert refusal(s3.list_multipart_uploads, Bucket=name, Prefix=prefix) == denied
    assert refusal(s3.get_object, Bucket=name, Key="t2/a") == denied
    assert refusal(s3.put_object, Bucket=name, Key="shared/a") == denied
    assert refusal(s3.delete_object, Bucket=name, Key="shared/a") == denied
    assert refusal(s3.copy_object, Bucket=name, Key="t/b", CopySource=f"{name}/t2/a") == denied
    assert refusal(s3.copy_object, Bucket=name, Key="t/b", CopySource=f"{name}/t/../t2/a")[0] == 400
    assert refusal(deltad.s3_client().put_object, Bucket=name, Key="_deltad/x") == denied
    s3.copy_object(Bucket=name, Key="t/b", CopySource=f"{name}/shared/a")

    objects = [{"Key": key} for key in ["t2/a", "t/a", "t/../t2/a", "t/b "]]
    objects.append({"Key": "t/b", "VersionId": "1"})
    result = s3.delete_objects(Bucket=name, Delete={"Objects": objects})
    assert result["Deleted"] == [{"Key": "t/a"}]
    codes = [error["Code"] for error in result["Errors"]]
    assert codes == ["AccessDenied", "InvalidArgument", "InvalidArgument", "NotImplemented"]
    assert lake.keys("t") == ["t/b", "t2/a"]


def test_storages_that_share_a_bucket(make_deltad, lake):
    deltad = make_deltad(
        [Storage.s3(lake, "one", "one"), Storage.s3(lake, "two", "x/two")], [ADMIN]
    )
    s3, name = deltad.s3_client(), lake.name
    assert [entry["Name"] for entry in s3.list_buckets()["Buckets"]] == [name]
    assert s3.head_bucket(Bucket=name)["BucketRegion"] == "us-east-1"
    assert s3.get_bucket_location(Bucket=name)["LocationConstraint"] is None
    assert refusal(s3.create_bucket, Bucket=name) == (409, "BucketAlreadyOwnedByYou")
    assert refusal(s3.list_objects_v2, Bucket="other") == (404, "NoSuchBucket")
    assert refusal(s3.list_objects_v2, Bucket=name) == (403, "AccessDenied")
    assert refusal(s3.put_object, Bucket=name, Key="x/k") == (403, "AccessDenied")

    lake.put("x/k", b"outside")
    s3.put_object(Bucket=name, Key="one/k", Body=b"k")
    s3.copy_object(Bucket=name, Key="x/two/k", CopySource=f"{name}/one/k")
    objects = [{"Key": key} for key in ["one/k", "x/k", "x/two/k"]]
    result = s3.delete_objects(Bucket=name, Delete={"Objects": objects, "Quiet": True})
    assert ("Deleted" in result, [error["Key"] for error in result["Errors"]]) == (False, ["x/k"])
    assert [key for key in lake.keys("") if key.endswith("/k")] == ["x/k"]


def test_what_is_refused_never_reaches_the_store(proxied, lake):
    deltad, proxy = proxied
    s3, where = deltad.s3_client(), {"Bucket": lake.name, "Key": "k"}
    for call, arguments in [
        (s3.put_object, {**where, "ACL": "public-read"}),
        (s3.put_object, {**where, "GrantRead": "id=someone"}),
        (s3.put_object, {**where, "ObjectLockLegalHoldStatus": "ON"}),
        (s3.put_object, {**where, "WriteOffsetBytes": 1}),
        (s3.put_object_acl, {**where, "ACL": "public-read"}),
        (s3.delete_object, {**where, "VersionId": "1"}),
        (s3.put_bucket_policy, {"Bucket": lake.name, "Policy": "{}"}),
        (s3.delete_bucket, {"Bucket": lake.name}),
    ]:
        assert refusal(call, **arguments) == (501, "NotImplemented")
    for key in ["a//k", "a/../k", "./k", "a\\k", "k" * 1025]:
        assert refusal(s3.put_object, Bucket=lake.name, Key=key)[0] == 400
    assert "MalformedXML" in Signed(deltad, "POST", f"/{lake.name}?delete").send(b"<Delete>")[1]
    assert [request.path for request in proxy.seen(path="/k$|/k\\?|policy")] == []


def test_a_small_request_is_one_request_to_the_store(proxied, lake):
    deltad, proxy = proxied
    s3, where = deltad.s3_client(), {"Bucket": lake.name, "Key": "k"}
    s3.put_object(**where, Body=b"one")
    s3.head_object(**where)
    assert s3.get_object(**where)["Body"].read() == b"one"
    assert [request.method for request in proxy.seen(path="/k$")] == ["PUT", "HEAD", "GET"]

    # Only on a reused connection is the request sent again.
    proxy.drop_request("PUT", "/k$")
    s3.put_object(**where, Body=b"two")
    assert lake.get("k") == b"two"


def test_the_store_s_faults_are_503_and_quote_no_credentials(proxied, lake):
    deltad, proxy = proxied
    s3, where = deltad.s3_client(), {"Bucket": lake.name, "Key": "k"}

    def attempt(operation):
        url = s3.generate_presigned_url(f"{operation}_object", where)
        reply = requests.request(operation, url)
        assert lake.access_key_id not in reply.text
        return reply.status_code, reply.headers.get("Retry-After")

    for status, code, expected in [
        (403, "SignatureDoesNotMatch", (503, "1")),
        (400, "ExpiredToken", (503, "1")),
        (404, "NoSuchBucket", (503, "1")),
        (507, "XMinioStorageFull", (503, "1")),
        (400, "InvalidArgument", (400, None)),
    ]:
        error = f"<Error><Code>{code}</Code><Message>{lake.access_key_id}</Message></Error>"
        proxy.answer("PUT", "/k$", status, error)
        assert attempt("put") == expected

    proxy.answer("PUT", "/k$", 200, "  <Error><Code>InternalError</Code></Error>")
    assert refusal(s3.copy_object, **where, CopySource=f"{lake.name}/j")[0] == 503
    proxy.hold("GET", "/k$")
    assert attempt("get") == (503, "1")
    proxy.go_down()
    assert attempt("get") == (503, "1")
    assert refusal(s3.put_object, **where, Body=noise(20 * MIB))[0] == 503
    proxy.come_back()
    assert attempt("put") == (200, None)


class StalledStore:
    """Sends one of these replies or none, then nothing more, and reads no upload."""

    CHUNKED = b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
    REPLIES: ClassVar = {
        b"GET /lake/k": b"HTTP/1.1 200 OK\r\nContent-Length: 9000000\r\n\r\nstart",
        b"GET /lake/c": CHUNKED + b"5\r\nstart\r\n",
        b"GET /lake/w": CHUNKED + b"5\r\nwhole\r\n" * 50_000 + b"0\r\n\r\n",
    }

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.connections = []
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        while True:
            try:
                connection, _ = self.listener.accept()
                self.connections.append(connection)
                connection.sendall(self.REPLIES.get(connection.recv(4096)[:11], b""))
            except OSError:
                return

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        for connection in [self.listener, *self.connections]:
            connection.close()


@pytest.mark.optimised
def test_a_store_that_stalls_midway_holds_up_the_client_and_times_out(make_deltad, request):
    store = StalledStore()
    request.addfinalizer(store.close)
    keys = {"endpoint": store.endpoint, "access_key_id": "id", "secret_access_key": "secret"}
    storages = [Storage("lake", "s3://lake", keys)]
    deltad = make_deltad(storages, [ADMIN], {"store_timeout": "1s"}, wait_for="/healthz")

    upload = Signed(deltad, "PUT", "/lake/k", {"Content-Length": str(300 * MIB)})
    assert upload.send(bytes(MIB) for _ in range(300))[0] == 503
    assert deltad.peak_memory_bytes() < 50 * MIB
    for key in "kc":
        with pytest.raises(http.client.IncompleteRead):
            Signed(deltad, "GET", f"/lake/{key}").send()
    assert Signed(deltad, "GET", "/lake/w").send() == (200, "whole" * 50_000)


@pytest.mark.optimised
def test_a_slow_reader_costs_no_memory_and_no_timeout(make_deltad, lake):
    deltad = make_deltad([lake], [ADMIN], {"store_timeout": "1s"})
    data = noise(MIB) * 128
    lake.put("k", data)
    connection = Signed(deltad, "GET", f"/{lake.name}/k").start()
    threading.Event().wait(1.5)
    assert connection.getresponse().read() == data
    connection.close()
    assert deltad.peak_memory_bytes() < 50 * MIB


def test_stopping_with_transfers_under_way_is_clean(make_deltad, make_proxy, lake):
    proxy = make_proxy(lake)
    deltad = make_deltad([lake.via(proxy.endpoint)], [ADMIN])
    lake.put("big", bytes(40 * MIB))
    hold = proxy.hold("GET", "/held$")
    connections = [
        Signed(deltad, "GET", f"/{lake.name}/big").start(),
        Signed(deltad, "GET", f"/{lake.name}/held").start(),
        Signed(deltad, "PUT", f"/{lake.name}/k", {"Content-Length": str(9 * MIB)}).start(b"x"),
    ]
    hold.wait()
    wait_until(lambda: any(seen.status for seen in proxy.seen("GET", "/big$")), "the download")
    deltad.stop()
    for connection in connections:
        connection.close()
    assert lake.keys("k") == []
