"""The limits that the manual states: accepted at the limit, and refused by name just over it."""

import http.client
import io
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
from botocore.exceptions import ClientError

from harness import Deltad, Principal, Storage
from jobs import submit
from managed_tables import DEFAULT_SCHEMA, UNITY, stage
from tables import (
    SCHEMA,
    add,
    commit,
    commit_key,
    create,
    creation,
    ok,
    refused,
    version_of,
    write_log,
)

KIB, MIB, DAY_S = 2**10, 2**20, 86_400
PRINCIPALS = [Principal("ann"), Principal("bob")]


def columns(count, type="long"):
    fields = [
        {"name": f"c{i}", "type": type, "nullable": True, "metadata": {}} for i in range(count)
    ]
    return {"type": "struct", "fields": fields}


def arrays(levels):
    inner = "long"
    for _ in range(levels):
        inner = {"type": "array", "elementType": inner, "containsNull": True}
    return inner


def nested(levels):
    return json.loads('{"a":' * levels + "1" + "}" * levels)


def many(request, count):
    """The responses to request(0) up to request(count - 1), sent side by side."""
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(request, range(count)))


@pytest.fixture(scope="module")
def shared(build_dir, tmp_path_factory):
    """A daemon with the tables `t` and `wide` in a folder."""
    directory = tmp_path_factory.mktemp("limits")
    daemon = Deltad(build_dir, directory, [Storage.folder(directory / "lake")]).start()
    create(daemon)
    create(daemon, "wide", schema=columns(1025))
    yield daemon
    daemon.close()


def create_at_a_location_of(deltad, size):
    location = deltad.storages[0].url
    while size - len(location) > 200:
        location += "/" + "d" * 100
    location = (location + "/").ljust(size, "e")
    return deltad.post("/v1/tables", {"name": f"at{size}", "location": location, "schema": SCHEMA})


def files_where(deltad, condition):
    return deltad.get("/v1/tables/wide/files", params={"where": condition})


def restrain(deltad, kind, **request):
    return deltad.post(f"/v1/tables/t/{kind}s", request)


REQUESTS = {
    "bytes in a part of a name": (
        255,
        lambda d, n: d.post("/v1/tables", {"name": "n" * n, "schema": SCHEMA}),
    ),
    "bytes in a schema's name": (
        255,
        lambda d, n: d.post(f"{UNITY}/schemas", {"catalog_name": "main", "name": "s" * n}),
    ),
    "bytes in a location": (2048, create_at_a_location_of),
    "bytes in an idempotency key": (255, lambda d, n: commit(d, add("keyed"), key="k" * n)),
    "bytes in a job's idempotency key": (255, lambda d, n: submit(d, "check", key="j" * n)),
    "bytes in a file's path": (4096, lambda d, n: commit(d, add("p" * n))),
    "levels of a commitInfo": (32, lambda d, n: commit(d, add("info"), {"commitInfo": nested(n)})),
    "levels of a schema": (
        40,
        lambda d, n: d.post("/v1/tables", {"name": f"a{n}", "schema": columns(1, arrays(n - 1))}),
    ),
    "levels of JSON": (
        256,
        lambda d, n: d.post(f"{UNITY}/catalogs", {"name": f"c{n}", "unknown": nested(n - 1)}),
    ),
    "tables in a page": (1000, lambda d, n: d.get(f"/v1/tables?limit={n}")),
    "versions in a page": (1000, lambda d, n: d.get(f"/v1/tables/t/history?limit={n}")),
    "changes in a page": (1000, lambda d, n: d.get(f"/v1/tables/t/changes?from=0&limit={n}")),
    "jobs in a page": (1000, lambda d, n: d.get(f"/v1/jobs?limit={n}")),
    "events in a page": (1000, lambda d, n: d.get(f"/v1/audit?limit={n}")),
    "seconds of waiting for a change": (
        300,
        lambda d, n: d.get(f"/v1/tables/t/changes?from=0&wait={n}"),
    ),
    "seconds of waiting for a job": (
        300,
        lambda d, n: d.get(f"/v1/jobs/{ok(submit(d, 'check'), 202)['id']}?wait={n}"),
    ),
    "levels of a condition": (200, lambda d, n: files_where(d, "(" * n + "c0 = 1" + ")" * n)),
    "columns in a condition": (
        1024,
        lambda d, n: files_where(d, " OR ".join(f"c{i}<1" for i in range(n))),
    ),
    "columns to cluster by": (
        8,
        lambda d, n: submit(d, "optimize", "wide", zorder_by=[f"c{i}" for i in range(n)]),
    ),
    "bytes in a hold's name": (200, lambda d, n: restrain(d, "hold", seconds=1, name="n" * n)),
    "bytes in a reason": (1000, lambda d, n: restrain(d, "hold", seconds=1, reason="r" * n)),
    "seconds of a hold": (30 * DAY_S, lambda d, n: restrain(d, "hold", seconds=n)),
    "seconds of a pin": (36_500 * DAY_S, lambda d, n: restrain(d, "pin", seconds=n, version=0)),
}


@pytest.mark.parametrize(("limit", "send"), REQUESTS.values(), ids=REQUESTS)
def test_a_request(shared, limit, send):
    at_the_limit, over = send(shared, limit), send(shared, limit + 1)
    assert at_the_limit.ok, at_the_limit.text
    assert over.status_code == 400 and f" {limit}" in over.text, over.text


def announce(port, method, target, size):
    """The reply to a request whose body is announced and never sent."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, target, headers={"Content-Length": str(size)})
    with connection.getresponse() as reply:
        answer = reply.status, reply.read().decode()
    connection.close()
    return answer


BODIES = [
    ("PUT", "/v1/log?path={lake}/x/_delta_log/00000000000000000000.json", 256 * MIB),
    ("POST", "/v1/tables/t/commits", 64 * MIB),
    ("POST", "/v1/tables", 8 * MIB),
    ("POST", "/v1/tables/t/alter", 8 * MIB),
    ("POST", f"{UNITY}/catalogs", 64 * KIB),
    ("POST", f"{UNITY}/tables", 16 * MIB),
    ("POST", f"{DEFAULT_SCHEMA}/tables/t", 16 * MIB),
    ("POST", "/iceberg/v1/main/namespaces/default/tables/t/metrics", 4 * MIB),
    ("POST", "/delta-sharing/shares/main/schemas/default/tables/t/query", 4 * MIB),
]


@pytest.mark.parametrize(("method", "target", "limit"), BODIES)
def test_a_body(shared, method, target, limit):
    target = target.format(lake=shared.storages[0].url)
    status, text = announce(shared.port, method, target, limit + 1)
    assert status == 413 and f" {limit} bytes" in text, text
    if limit <= 16 * MIB:
        at_the_limit = shared.request(method, target, data=b"{}".ljust(limit))
        assert at_the_limit.status_code in (200, 204, 400) and "limit" not in at_the_limit.text


def test_the_comment_and_properties_of_a_catalog(shared):
    ok(shared.post(f"{UNITY}/catalogs", {"name": "brief", "comment": "c" * 16_000}))
    over = shared.post(f"{UNITY}/catalogs", {"name": "wordy", "comment": "c" * (16 * KIB + 1)})
    assert over.status_code == 413 and "16 KiB" in over.text


def test_a_request_id(shared):
    def echoed(size):
        return shared.get("/healthz", headers={"X-Request-Id": "x" * size}).headers["X-Request-Id"]

    assert echoed(128) == "x" * 128
    assert "x" not in echoed(129)


@pytest.mark.optimised
def test_actions_in_a_commit(deltad):
    create(deltad)
    over = deltad.post("/v1/tables/t/commits", {"actions": [{}] * 1_000_001})
    refused(over, 400, "INVALID_COMMIT", "at most 1000000 actions")


def test_bytes_in_a_file_to_append(shared):
    status, text = announce(shared.port, "POST", "/v1/tables/t/append", 8 * 2**30 + 1)
    assert status == 413 and "8 GiB" in text


def test_rows_in_a_file_to_append(shared):
    def count(rows):
        """A Thrift field of type i64 that follows the field before it."""
        encoded, rest = b"\x16", rows * 2
        while rest > 127:
            encoded, rest = encoded + bytes([rest & 127 | 128]), rest >> 7
        return encoded + bytes([rest])

    file = io.BytesIO()
    pq.write_table(pa.table({"id": pa.nulls(54_321, pa.int64())}), file, write_statistics=False)
    content = file.getvalue()
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    footer = content[start:-8].replace(count(54_321), count(4 * 10**9 + 1))
    content = content[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1"
    refused(shared.post("/v1/tables/t/append", data=content), 413, "TOO_LARGE", "4000000000")


@pytest.mark.optimised
def test_the_age_of_a_read_version(deltad):
    folder = create(deltad).removeprefix("file://")
    write_log(folder, *[[{"commitInfo": {}}]] * 10_001, first=1)
    refused(commit(deltad, add("a"), read_version=0), 409, "READ_VERSION_TOO_OLD", "10000")
    assert version_of(commit(deltad, add("a"), read_version=1)) == 10_002


@pytest.mark.optimised
def test_holds_on_a_table(deltad):
    def hold(number):
        return restrain(deltad, "hold", name=f"h{number}", seconds=3600)

    create(deltad)
    (over,) = [reply for reply in many(hold, 1001) if not reply.ok]
    refused(over, 400, "INVALID_ARGUMENT", "1000 holds")


@pytest.mark.optimised
def test_jobs_that_have_not_ended(make_deltad):
    deltad = make_deltad(principals=PRINCIPALS)
    create(deltad)
    ok(deltad.post("/v1/tables/t/holds", {"seconds": 3600}, principal="bob"), 201)
    replies = many(lambda number: submit(deltad, "vacuum", key=f"k{number}"), 1001)
    (over,) = [reply for reply in replies if not reply.ok]
    refused(over, 503, "UNAVAILABLE", "1000 jobs")


@pytest.mark.optimised
def test_tables_that_a_principal_has_staged(make_deltad):
    def stage_as(principal):
        return deltad.post(f"{DEFAULT_SCHEMA}/staging-tables", {"name": "u"}, principal=principal)

    deltad = make_deltad(principals=PRINCIPALS)
    first = stage(deltad)
    (over,) = [reply for reply in many(lambda _: stage_as("ann"), 1000) if not reply.ok]
    assert over.status_code == 400 and "1000 staged tables" in over.text
    ok(stage_as("bob"))
    first.write_version_0()
    ok(first.finalize())
    ok(stage_as("ann"))


@pytest.mark.optimised
def test_a_page_of_delta_sharing_is_cut_rather_than_refused(deltad):
    warehouse = deltad.data_dir / "warehouse"
    for number in range(1001):
        write_log(warehouse / f"t{number}", creation())
    assert deltad.post("/v1/discover", {"location": str(warehouse)}).ok
    route = "/delta-sharing/shares/main/all-tables"
    first = ok(deltad.get(route, params={"maxResults": 1001}))
    rest = ok(deltad.get(route, params={"pageToken": first["nextPageToken"]}))
    assert (len(first["items"]), len(rest["items"])) == (1000, 1)


@pytest.fixture
def lake(minio):
    return minio.new_bucket()


def test_the_gateway(make_deltad, lake):
    def delete(count):
        objects = [{"Key": f"k{number}"} for number in range(count)]
        return s3.delete_objects(Bucket=lake.name, Delete={"Objects": objects})

    def presigned(seconds):
        url = s3.generate_presigned_url("list_objects_v2", {"Bucket": lake.name}, seconds)
        return requests.get(url, timeout=60)

    s3 = make_deltad([lake], PRINCIPALS).s3_client()
    assert len(delete(1000)["Deleted"]) == 1000
    with pytest.raises(ClientError, match="1 to 1000"):
        delete(1001)

    longest = ("k" * 204 + "/") * 4 + "k" * 204
    with pytest.raises(ClientError, match="NoSuchKey"):
        s3.get_object(Bucket=lake.name, Key=longest)
    with pytest.raises(ClientError, match="at most 1024 bytes"):
        s3.get_object(Bucket=lake.name, Key=longest + "k")

    assert presigned(7 * DAY_S).status_code == 200
    over = presigned(7 * DAY_S + 1)
    assert over.status_code == 400 and f"{7 * DAY_S} seconds" in over.text


def test_bodies_at_the_gateway(make_deltad, lake):
    deltad = make_deltad([lake])
    for method, target, limit in [
        ("PUT", commit_key(f"/{lake.name}/t", 0), 256 * MIB),
        ("POST", f"/{lake.name}?delete", 8 * MIB),
        ("POST", f"/{lake.name}/k?uploadId=1", 8 * MIB),
    ]:
        status, text = announce(deltad.s3_port, method, target, limit + 1)
        assert status == 400 and f" {limit} bytes" in text, text


SETTINGS = [
    ("[server]\nvended_key_lifetime = {}s", DAY_S, DAY_S + 1, "24h"),
    ("[server]\nlink_lifetime = {}s", DAY_S, DAY_S + 1, "24h"),
    ("[server]\nstore_timeout = {}ms", 10, 9, "10ms"),
    ("[maintenance]\njob_history = {}s", 3650 * DAY_S, 3650 * DAY_S + 1, "3650d"),
    ("[policy p]\ntables = *\ncheckpoint_commits = {}", 10**6, 10**6 + 1, "1000000"),
    ("[policy {}]\ntables = *", "p" * 42, "p" * 43, "49"),
    ("[principal p]\nsecret_file = {}", 16 * KIB, 16 * KIB + 1, "16 KiB"),
]


@pytest.mark.parametrize(("template", "limit", "beyond", "naming"), SETTINGS)
def test_a_setting(build_dir, tmp_path, template, limit, beyond, naming):
    def check(value):
        if "secret_file" in template:
            (tmp_path / str(value)).write_text("s" * value)
        (tmp_path / "c").write_text(template.format(value))
        command = [build_dir / "deltad", "--check-config", "--config=c", "--data-dir=data"]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    at_the_limit, over = check(limit), check(beyond)
    assert at_the_limit.returncode == 0, at_the_limit.stderr
    assert over.returncode != 0 and naming in over.stderr, over.stderr
