"""The last releases of delta-rs that lock through DynamoDB, writing straight to Garage.

After a claim, 1.5.0 copies its temporary file over the commit unconditionally, and 1.6.0 does so
with a condition that Garage ignores.
"""

import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from arro3.core import Array, DataType, Table
from deltalake import DeltaTable, write_deltalake

from harness import FaultProxy, Principal
from harness.clients import delta_rs_env
from tables import create, ok, read_log
from test_many_writers import ID_SCHEMA, outcomes, rows_in

pytestmark = pytest.mark.needs_client

RELEASES = ["1.5.0", "1.6.0"]
PRELUDE = """
import json, os, sys
import deltalake
from arro3.core import Array, DataType, Table

release, url, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
assert deltalake.__version__ == release

def write(row, mode="append"):
    rows = Table.from_pydict({"id": Array([row], DataType.int64())})
    deltalake.write_deltalake(url, rows, mode=mode, storage_options=options)
"""


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def bucket(garage):
    return garage.new_bucket()


@pytest.fixture
def deltad(make_deltad, bucket):
    return make_deltad([bucket], [Principal("root")])


@pytest.fixture
def proxy(deltad):
    """Stands between a client and the DynamoDB front."""
    with contextlib.closing(FaultProxy(deltad.url)) as proxy:
        yield proxy


def locking_options(deltad, bucket, endpoint=None):
    who = deltad.principal()
    return bucket.storage_options | {
        "AWS_S3_LOCKING_PROVIDER": "dynamodb",
        "AWS_ENDPOINT_URL_DYNAMODB": endpoint or deltad.url,
        "AWS_ACCESS_KEY_ID_DYNAMODB": who.name,
        "AWS_SECRET_ACCESS_KEY_DYNAMODB": who.secret,
    }


def run(release, url, options, script):
    """Returns what the script wrote to standard error if it failed, else None."""
    program = f"{PRELUDE}\n{script}\nos._exit(0)"
    command = [sys.executable, "-c", program, release, url, json.dumps(options)]
    result = subprocess.run(command, env=delta_rs_env(release), capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr
    assert "panicked" not in result.stderr
    return result.stderr if result.returncode else None


def on_first_claim(proxy, action):
    """Calls `action(request)` for the reply to the first PutItem, and returns the claims seen."""
    claims = []

    def intercept(request):
        if request.headers["X-Amz-Target"].endswith(".PutItem"):
            claims.append(request)
            if len(claims) == 1:
                return action(request)
        return proxy.forward(request)

    proxy.rule("POST", "/", intercept, count=None)
    return claims


def append(url, options, row):
    rows = Table.from_pydict({"id": Array([row], DataType.int64())})
    write_deltalake(url, rows, mode="append", storage_options=options)


def test_old_and_new_writers_share_a_table_and_lose_nothing(deltad, bucket):
    commits = 8
    url = create(deltad, location=f"{bucket.url}/t", schema=ID_SCHEMA)
    writers = [(delta_rs_env(release), locking_options(deltad, bucket)) for release in RELEASES]
    writers.append((None, deltad.storage_options()))
    script = Path(__file__).with_name("engine_writer.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        processes = []
        for number, (env, options) in enumerate(writers * 2):
            command = [sys.executable, script, url, json.dumps(options), str(number), str(commits)]
            processes.append(stack.enter_context(subprocess.Popen(command, env=env, **pipes)))
            stack.callback(processes[-1].kill)
        for process in processes:
            assert process.stdout.readline() == "ready\n"
        for process in processes:
            print(file=process.stdin, flush=True)
        acknowledged, failed = outcomes(processes)

    assert failed == {}
    assert len(acknowledged) == len(processes) * commits == len(read_log(bucket, "t")) - 1
    assert rows_in(bucket, "t") == sorted(acknowledged)
    assert [key for key in bucket.keys("t/") if key.endswith(".tmp")] == []
    assert ok(deltad.get("/v1/status"))["commits"]["conflicts"] > 0


def test_the_client_never_writes_a_commit_itself(release, deltad, bucket, make_proxy):
    store = make_proxy(bucket)
    options = locking_options(deltad, bucket.via(store.endpoint))
    assert run(release, f"{bucket.url}/a b/é", options, "write(1); write(2)") is None
    assert len(read_log(bucket, "a b/é")) == 2
    copies = [r for r in store.requests if r.method == "PUT" and re.search(r"\d{20}\.json", r.path)]
    assert [copy.status for copy in copies] == [404, 404]


def test_a_reply_lost_in_a_crash_commits_once(release, deltad, bucket, proxy):
    def crash(request):
        assert proxy.forward(request).status == 200
        deltad.kill()
        deltad.start()

    url = create(deltad, location=f"{bucket.url}/t", schema=ID_SCHEMA)
    claims = on_first_claim(proxy, crash)
    assert run(release, url, locking_options(deltad, bucket, proxy.endpoint), "write(1)") is None
    assert [claim.status for claim in claims] == [200, 200]
    assert rows_in(bucket, "t") == [1]
    assert len(read_log(bucket, "t")) == 2


def test_a_commit_by_another_route_is_checked_for_conflicts(release, deltad, bucket, proxy):
    def delete_first(request):
        DeltaTable(url, storage_options=deltad.storage_options()).delete("id = 1")
        return proxy.forward(request)

    url = create(deltad, location=f"{bucket.url}/t", schema=ID_SCHEMA)
    append(url, deltad.storage_options(), 1)
    on_first_claim(proxy, delete_first)
    update = (
        "deltalake.DeltaTable(url, storage_options=options).update({'id': '2'}, None, 'id = 1')"
    )
    failure = run(release, url, locking_options(deltad, bucket, proxy.endpoint), update)
    assert "concurrent" in failure.lower()
    assert rows_in(bucket, "t") == []
    assert len(read_log(bucket, "t")) == 3


def test_a_frozen_table_fails_the_write_cleanly(release, deltad, bucket):
    url = create(deltad, location=f"{bucket.url}/t", schema=ID_SCHEMA)
    options = locking_options(deltad, bucket)
    ok(deltad.post("/v1/tables/t/freeze", {}))
    assert "dynamodb client failed to write" in run(release, url, options, "write(1)")
    ok(deltad.post("/v1/tables/t/unfreeze", {}))
    assert run(release, url, options, "write(2)") is None
    assert rows_in(bucket, "t") == [2]
    assert [key for key in bucket.keys("t/") if key.endswith(".tmp")] == []


def test_a_writer_barred_from_the_log_must_copy_through_the_gateway(
    release, deltad, bucket, make_proxy
):
    url = create(deltad, location=f"{bucket.url}/t", schema=ID_SCHEMA)
    policy = make_proxy(bucket)
    policy.answer("PUT|POST", r"\d{20}\.json", 403, count=None)
    barred = locking_options(deltad, bucket.via(policy.endpoint))
    assert "trying to abort a completed log entry" in run(release, url, barred, "write(1)")
    assert run(release, url, locking_options(deltad, deltad.gateway()), "write(2)") is None
    assert rows_in(bucket, "t") == [1, 2]
