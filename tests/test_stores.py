"""The s3:// driver on real servers, and behind a proxy that makes them misbehave."""

import base64
import contextlib
import hashlib
import random
import re
import select
import socket
import ssl
import subprocess
import threading
import time
from dataclasses import replace
from urllib.parse import quote

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import harness
from harness.fault_proxy import Reply
from store_tool import open_store_fixture, s3_error, store_environment  # noqa: F401

CONDITIONS = {"garage": "ignored", "minio": "honoured", "moto": "in-turn"}
UNAVAILABLE, REFUSED = "STORE_UNAVAILABLE", "STORE_REFUSED"
TWO_PARTS = 8 * 2**20 + 1
NOWHERE = harness.Bucket("", "id", "secret", "us-east-1", "lake")


def open_uploads(bucket):
    """MinIO lists those of its other buckets too."""
    uploads = bucket.client.list_multipart_uploads(Bucket=bucket.name).get("Uploads", [])
    return {upload["UploadId"] for upload in uploads}


def run_contract(build_dir, server, bucket, **overrides):
    environment = store_environment(bucket, STORE_CONDITION=CONDITIONS[server.kind], **overrides)
    program = build_dir / "tests/unit/test_store_contract"
    done = subprocess.run([program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextlib.contextmanager
def listening(serve):
    """Calls `serve(connection)` on a thread for each connection, and yields the port."""

    def guarded(connection):
        with connection, contextlib.suppress(OSError):
            serve(connection)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=guarded, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def direct(minio):
    return minio.new_bucket()


@pytest.fixture
def proxy(direct, make_proxy):
    return make_proxy(direct)


@pytest.fixture
def store(direct, proxy, open_store):
    return open_store(direct.via(proxy.endpoint))


@pytest.mark.parametrize("name", ["garage", "minio", "moto"])
def test_contract(name, request, build_dir):
    server = request.getfixturevalue(name)
    bucket = server.new_bucket()
    before = open_uploads(bucket)
    # One run has its root at the bucket, the others below it.
    root = bucket.url if name == "minio" else f"{bucket.url}/some prefix"
    few = 1 if server.kind == "moto" else None
    run_contract(build_dir, server, bucket, STORE_URL=root, STORE_FEW_OBJECTS=few)
    assert not open_uploads(bucket) - before


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A folder with a key and certificate for s3.localhost, which libcurl keeps on loopback."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        " -keyout key.pem -out cert.pem -subj /CN=test"
        " -addext subjectAltName=DNS:s3.localhost,DNS:*.s3.localhost"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def secure(tmp_path_factory, certificate):
    """A server that knows buckets by host name, and the https endpoint of a relay to it."""
    folder = tmp_path_factory.mktemp("virtual")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINIO_DOMAIN", "s3.localhost")
        program = harness.find_server("minio")
        server = harness.start_minio(program, folder) if program else harness.start_moto(folder)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate / "cert.pem", certificate / "key.pem")
    address = ("127.0.0.1", int(server.endpoint.rpartition(":")[2]))

    def relay(plain):
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            context.wrap_socket(plain, server_side=True) as client,
            socket.create_connection(address) as upstream,
        ):
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select([client, upstream], [], [])[0]:
                    if not (data := source.recv(2**16)):
                        return
                    (upstream if source is client else client).sendall(data)

    with listening(relay) as port:
        yield server, f"https://s3.localhost:{port}"
    server.stop()


def test_contract_with_tls_and_virtual_hosts(secure, certificate, build_dir):
    server, endpoint = secure
    bucket = server.new_bucket()
    options = {"STORE_ADDRESSING": "virtual", "STORE_CA_FILE": certificate / "cert.pem"}
    run_contract(build_dir, server, bucket.via(endpoint), STORE_FEW_OBJECTS=1, **options)
    assert bucket.keys()


def test_untrusted_certificates_are_refused(secure, certificate, open_store):
    server, endpoint = secure
    bucket = server.new_bucket()
    unknown_issuer = open_store(bucket.via(endpoint))
    wrong_name = open_store(
        bucket.via(endpoint.replace("s3.localhost", "127.0.0.1")),
        STORE_CA_FILE=certificate / "cert.pem",
    )
    for tool in unknown_issuer, wrong_name:
        assert not tool.fails(REFUSED, "certificate", "put")["unanswered"]
    assert bucket.keys() == []


def test_sigv4_agrees_with_botocore(open_store, tmp_path):
    tool = open_store(NOWHERE, STORE_URL=f"file://{tmp_path}")
    rng = random.Random(4)

    def text(alphabet="aZ09-_.~ +%=&/:;é🐟"):
        return "".join(rng.choices(alphabet, k=rng.randrange(6)))

    for _ in range(300):
        path = "/" + quote(text())
        pairs = [(rng.choice("ab") + text(), text()) for _ in range(rng.randrange(5))]
        query = "&".join(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in pairs)
        request = AWSRequest(rng.choice(["GET", "PUT"]), f"http://localhost{path}?{query}")
        request.headers["Host"] = "localhost"
        for _ in range(rng.randrange(5)):
            name = rng.choice(["X-Amz-Meta-A", "x-amz-meta-a", "x-amz-meta-a-b", "Range"])
            request.headers[name] = text("ab, \t")
        service, secret = rng.choice(["s3", "dynamodb"]), "k" + text()
        credentials = Credentials("id", secret, rng.choice([None, "token/+="]))
        S3SigV4Auth(credentials, service, "eu-west-3").add_auth(request)

        signed = [pair for pair in request.headers.items() if pair[0] != "Authorization"]
        assert request.headers["Authorization"] == tool.ok(
            "sign",
            method=request.method,
            path=path,
            query=query,
            headers=[part for pair in signed for part in pair],
            payload_hash=request.headers["X-Amz-Content-SHA256"],
            time=request.headers["X-Amz-Date"],
            region="eu-west-3",
            service=service,
            key_id="id",
            secret=secret,
        )


def test_a_missing_bucket_is_never_a_missing_object(bucket, open_store):
    tool = open_store(replace(bucket, name="no-such-bucket"))
    for operation in "stat", "get", "put", "list":
        tool.fails(REFUSED, "NoSuchBucket", operation)
    for keys in "a", "ab":
        tool.fails(REFUSED, "NoSuchBucket", "remove", urls=[f"{tool.root}/{key}" for key in keys])


def test_metadata_arrives_and_markers_are_skipped(bucket, open_store):
    tool = open_store(bucket)
    bucket.put("t/", b"")
    bucket.put("t/empty/", b"")
    tool.ok("put", "t/a", headers=["x-amz-meta-writer", "two  words", "x-amz-meta-id", "7"])
    stored = bucket.client.head_object(Bucket=bucket.name, Key="t/a")["Metadata"]
    assert {name.lower(): value for name, value in stored.items()} == {
        "writer": "two words",
        "id": "7",
    }
    assert tool.ok("list", "t") == ["a"]


@pytest.mark.parametrize(
    ("status", "code", "unanswered"),
    [
        (429, "TooManyRequests", False),
        (409, "ConditionalRequestConflict", False),
        (400, "RequestTimeout", False),
        (503, "SlowDown", True),
        (200, "InternalError", True),
    ],
)
def test_passing_faults_are_retried(store, proxy, direct, status, code, unanswered):
    proxy.answer("PUT", "/a", status, s3_error(code), count=2)
    assert store.call("put", text="x", if_absent=True) == {"unanswered": unanswered}
    assert direct.get("a") == b"x"
    assert [request.headers["Expect"] for request in proxy.requests] == [None] * 3


@pytest.mark.parametrize(
    ("status", "body", "headers", "text"),
    [
        (403, s3_error("AccessDenied", "Not you"), {}, "403 AccessDenied: Not you"),
        (404, "<html>no route</html>", {}, "404"),
        (301, "", {"x-amz-bucket-region": "eu-west-3", "Location": "/x"}, "region 'eu-west-3'"),
        (400, s3_error("Malformed", extra="<Region>garage</Region>"), {}, "region 'garage'"),
    ],
)
def test_refusals_are_not_retried(store, proxy, status, body, headers, text):
    proxy.answer(".*", "", status, body, headers=headers, count=None)
    store.fails(REFUSED, text, "stat")
    assert not store.fails(REFUSED, text, "put")["unanswered"]
    assert len(proxy.requests) == 2


def test_errors_never_repeat_secrets(direct, proxy, open_store):
    secrets = {"AWS_SECRET_ACCESS_KEY": "the-secret", "AWS_SESSION_TOKEN": "the-token"}
    keys = {"STORE_KEY_ID": None, "STORE_SECRET": None, "AWS_ACCESS_KEY_ID": "id", **secrets}

    def echo(request):
        said = f"{request.headers['Authorization']} {request.headers['X-Amz-Security-Token']}"
        extra = "<CanonicalRequest>private</CanonicalRequest>"
        return Reply(
            403, [], s3_error("SignatureDoesNotMatch", f"{said} the-secret", extra).encode()
        )

    proxy.rule("GET", "", echo)
    result = open_store(direct.via(proxy.endpoint), **keys).fails(REFUSED, "Signature=***", "get")
    assert not re.search("the-secret|the-token|private|[0-9a-f]{64}", result["message"])


@pytest.mark.parametrize("connection", ["new", "reused"])
def test_a_lost_reply_is_unanswered(store, proxy, direct, connection):
    """On a reused connection it is libcurl that repeats the PUT, without a word."""
    if connection == "reused":
        store.ok("put", "warm")
    proxy.drop_reply("PUT", "/a")
    assert store.fails("ALREADY_EXISTS", "412", "put", text="x", if_absent=True)["unanswered"]
    assert [request.body for request in proxy.seen("PUT", "/a")] == [b"x", b"x"]
    assert not store.fails("ALREADY_EXISTS", "412", "put", text="y", if_absent=True)["unanswered"]
    assert direct.get("a") == b"x"


def test_a_store_that_is_down_fails_early_and_recovers(direct, proxy, open_store):
    tool = open_store(direct.via(proxy.endpoint), STORE_TIMEOUT_MS=3_600_000)
    proxy.go_down()
    assert not tool.fails(UNAVAILABLE, "after 6 attempts", "put")["unanswered"]
    proxy.come_back()
    tool.ok("put")


def test_the_deadline_ends_retries_and_stalls(direct, proxy, open_store):
    tool = open_store(direct.via(proxy.endpoint), STORE_TIMEOUT_MS=600)
    proxy.answer("GET", "", 507, s3_error("XMinioStorageFull"), count=None)
    tool.fails(UNAVAILABLE, "", "get")
    assert 1 <= len(proxy.requests) <= 5

    hold = proxy.hold("PUT", "/a")
    assert tool.fails(UNAVAILABLE, "timed out", "put", text="late")["unanswered"]
    hold.release()
    assert direct.get("a") == b"late"
    assert len(proxy.seen("PUT")) == 1


def test_a_slow_transfer_outlives_the_deadline_and_a_cut_one_restarts(open_store):
    connections = []

    def serve(connection):
        connections.append(connection)
        while connection.recv(2**16):
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 15\r\n\r\n")
            if len(connections) == 1:
                connection.sendall(b"cut")
                return
            for _ in range(15):
                connection.sendall(b"x")
                time.sleep(0.1 if slow else 0)

    slow = True
    with listening(serve) as port:
        tool = open_store(NOWHERE.via(f"http://127.0.0.1:{port}"), STORE_TIMEOUT_MS=1000)
        assert tool.ok("get") == "x" * 15
        slow = False
        assert tool.ok("get") == "x" * 15
    assert len(connections) == 2, "the last call reuses its connection"


def test_ranges_are_checked(store, proxy):
    proxy.answer("GET", "", 200, "0123456789")
    assert store.ok("get", offset=2, length=3) == "234"
    for content_range in "bytes 0-2/10", "bytes 2-4/3", "nonsense":
        proxy.answer("GET", "", 206, "012", headers={"Content-Range": content_range})
        store.fails(UNAVAILABLE, "another range", "get", offset=2, length=3)


def page(keys, token=None, truncated=None, head="<EncodingType>url</EncodingType>"):
    facts = "<Size>1</Size><LastModified>2026-01-02T03:04:05.000Z</LastModified>"
    return (
        f"<ListBucketResult>{head}"
        + "".join(f"<Contents><Key>{key}</Key>{facts}</Contents>" for key in keys)
        + f"<IsTruncated>{'true' if token or truncated else 'false'}</IsTruncated>"
        + (f"<NextContinuationToken>{token}</NextContinuationToken>" if token else "")
        + "</ListBucketResult>"
    )


def test_paging_survives_empty_and_broken_pages(store, proxy):
    proxy.answer("GET", "token=3", 200, page(["t/e+%20"], head=""))
    proxy.answer("GET", "token=2", 200, page(["t/lost"])[:-5])
    proxy.answer("GET", "token=2", 200, page(["t/../up", "t//c", "t/d"], "3"))
    proxy.answer("GET", "token=1%2B%2F%3D", 200, page([], "2"))
    proxy.answer("GET", "", 200, page(["t/a+b", "t/a%2Bb"], "1+/="))
    assert store.ok("list", "t") == ["a b", "a+b", "d", "e+%20"]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (page(["t/a"], truncated=True), "incomplete"),
        (page(["t/a"], "same"), "incomplete"),
        (page(["other/a"]), "outside"),
        (page(["t/%zz"]), "key"),
        (page(["t/a"]).replace("2026", "soon"), "time"),
    ],
    ids=["no token", "endless", "foreign key", "bad escape", "bad time"],
)
def test_a_bad_listing_never_passes_for_a_whole_one(store, proxy, body, text):
    proxy.answer("GET", "", 200, body, count=None)
    store.fails(UNAVAILABLE, text, "list", "t")


def test_bulk_delete_reads_the_errors_of_each_key(store, proxy, direct):
    def result(code):
        return f"<DeleteResult>{s3_error(code, extra='<Key>k7</Key>')}</DeleteResult>"

    urls = [f"{store.root}/k{number}" for number in range(1002)]
    direct.put("k7", b"x")
    proxy.answer("POST", "delete", 200, result("AccessDenied"))
    store.fails(REFUSED, "AccessDenied for 'k7'", "remove", urls=urls)
    proxy.answer("POST", "delete", 200, result("InternalError"))
    store.ok("remove", urls=urls)

    assert direct.keys() == []
    assert [request.body.count(b"<Key>") for request in proxy.requests] == [1000, 1000, 1000, 2]
    for request in proxy.requests:
        assert (
            base64.b64decode(request.headers["Content-MD5"]) == hashlib.md5(request.body).digest()
        )


def test_multipart_completion_survives_faults(store, proxy, direct):
    before = open_uploads(direct)
    proxy.answer("POST", "uploadId", 200, "  \n" + s3_error("InternalError"))
    proxy.drop_reply("POST", "uploadId")
    proxy.answer("POST", "uploadId", 404, s3_error("NoSuchUpload"))
    store.ok("upload", size=TWO_PARTS)
    assert direct.get("a") == bytes(TWO_PARTS)

    # An older object of the same size is no proof that this upload landed.
    proxy.drop_request("POST", "uploadId")
    proxy.answer("POST", "uploadId", 404, s3_error("NoSuchUpload"))
    store.fails(REFUSED, "NoSuchUpload", "upload", size=TWO_PARTS)
    assert not open_uploads(direct) - before


@pytest.mark.parametrize("verdict", ["rejected", "ignored"])
def test_the_probe_sees_through_lesser_stores(store, proxy, direct, verdict):
    def lesser(request):
        """Refuses the condition, or checks it against a view that racing writers outrun."""
        if not request.headers["If-None-Match"]:
            written.add(request.path)
        elif verdict == "rejected":
            return Reply(501, [], s3_error("NotImplemented").encode())
        elif request.path in written:
            return Reply(412, [], s3_error("PreconditionFailed").encode())
        else:
            return replace(proxy.forward(request), status=200, body=b"")
        return proxy.forward(request)

    written = set()
    proxy.rule("PUT", "", lesser, count=None)
    assert store.ok("probe") == verdict
    assert direct.keys() == []


def test_the_probe_gives_no_verdict_without_access(store, proxy):
    proxy.answer("PUT", "", 403, s3_error("AccessDenied"), count=None)
    store.fails(REFUSED, "AccessDenied", "probe")
