"""Secrets in files, two secrets for a principal, and SIGHUP."""

import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import ClientError

from harness import Principal, S3Access, Storage, certificates
from harness.s3 import REGION
from harness.system import HOST
from monitoring import scrape
from scheduling import Lake, append, await_scheduled, plan_of, register, scheduling
from tables import add, commit, create, ok, refused, version_of
from test_config import check  # noqa: F401
from test_deltactl import Deltactl
from test_dynamodb import connect
from test_tls import presented

ADMIN, ETL = Principal("admin"), Principal("etl", "write:*")
OLD, NEW = "hunter2-old", "hunter2-new"


def signs(call):
    try:
        call()
    except ClientError as error:
        assert "signature does not match" in str(error)
        return False
    return True


def fronts_accepting(deltad, secret):
    s3 = S3Access(deltad.s3_url, "etl", secret, REGION).new_client()
    dynamodb = connect(deltad, ETL, secret)
    return [
        deltad.get("/v1/tables", token=secret).ok,
        signs(s3.list_buckets),
        signs(lambda: dynamodb.describe_table(TableName="delta_log")),
    ].count(True)


def test_a_secret_is_rotated_on_every_front(make_deltad, tmp_path):
    current, previous = tmp_path / "etl.secret", tmp_path / "etl.previous"
    current.write_text(OLD + "\n")
    keys = {"secret_file": "etl.secret", "grants": "write:*"}
    env = {"CREDENTIALS_DIRECTORY": str(tmp_path)}
    deltad = make_deltad([], [ADMIN], sections={"principal etl": keys}, env=env)
    assert (fronts_accepting(deltad, OLD), fronts_accepting(deltad, NEW)) == (3, 0)

    current.rename(previous)
    current.write_text(NEW)
    deltad.config_path.with_name("etl.secret").write_text("the credential comes first")
    deltad.sections["principal etl"]["previous_secret_file"] = previous
    assert deltad.reload()["error"] is None
    assert (fronts_accepting(deltad, OLD), fronts_accepting(deltad, NEW)) == (3, 3)

    previous.write_text("hunter2-other")
    assert deltad.reload(write=False)["error"] is None
    assert (fronts_accepting(deltad, OLD), fronts_accepting(deltad, NEW)) == (0, 3)
    assert "hunter2" not in deltad.log


def test_a_storage_reads_its_key_from_a_file(make_deltad, minio, tmp_path):
    bucket, key = minio.new_bucket(), tmp_path / "key"
    key.write_bytes(f"\ufeff{bucket.secret_access_key} \r\n".encode())
    storage = Storage.s3(bucket, secret_access_key_file=str(key))
    del storage.keys["secret_access_key"]
    deltad = make_deltad([storage])
    create(deltad)
    key.write_text("hunter2")
    assert deltad.reload()["needs_restart"] == ["[storage lake] secret_access_key_file"]
    assert version_of(commit(deltad, add("a"))) == 1


@pytest.mark.parametrize(
    ("keys", "content", "naming"),
    [
        ("secret_file = s", b"\n", "it is empty"),
        ("secret_file = s", b"hunter2\nhunter2", "several lines"),
        ("secret_file = s", "hunter2".encode("utf-16"), "UTF-16"),
        ("secret_file = s", "hunter2\u00a0".encode(), "no-break space"),
        ("secret_file = s", b"hunter2" * 3000, "larger than 16 KiB"),
        ("secret_file = .", b"", "not a regular file"),
        ("secret_file = hunter2", b"", "cannot find the file"),
        ("secret = hunter2\nsecret_file = s", b"x", "not both"),
        ("previous_secret = hunter2", b"", "lacks 'secret'"),
        (
            "secret_file = s\n[principal b]\nsecret = x\nprevious_secret = hunter2",
            b"hunter2",
            "same",
        ),
        (
            "secret = x\nprevious_secret_file = s\n[principal b]\nsecret = hunter2",
            b"hunter2",
            "same",
        ),
    ],
    ids=range(11),
)
def test_a_bad_secret_is_refused_and_not_shown(check, tmp_path, keys, content, naming):  # noqa: F811
    (tmp_path / "s").write_bytes(content)
    status, output = check(f"[principal a]\n{keys}\n")
    assert status == 1
    assert naming in output
    assert "hunter2" not in output


def test_a_reload_is_all_or_nothing(make_deltad):
    deltad = make_deltad([], [ADMIN], tls=True)
    assert ok(deltad.get("/v1/status"))["reload"] is None
    before = presented(deltad)
    deltad.principals.append(ETL)
    deltad.key_path.write_text("not a key")
    assert scrape(deltad)["deltad_reload_failed"] == 0
    assert "tls_key" in deltad.reload()["error"]
    assert scrape(deltad)["deltad_reload_failed"] == 1
    refused(deltad.get("/v1/tables", principal=ETL), 401, "UNAUTHENTICATED")

    certificates.issue(deltad.cert_path, deltad.key_path)
    deltad.sections["policy p"] = {"tables": "*", "vacuum": "perhaps"}
    assert "vacuum: expected true or false" in deltad.reload()["error"]
    assert presented(deltad) == before

    del deltad.sections["policy p"]
    outcome = deltad.reload()
    assert (outcome["count"], outcome["error"], outcome["needs_restart"]) == (3, None, [])
    assert presented(deltad).isdisjoint(before)
    assert ok(deltad.get("/v1/status", principal=ETL))["reload"] is None


def test_a_reload_never_removes_the_last_principal(make_deltad):
    deltad = make_deltad([], [ADMIN])
    deltad.config_path.write_text("")
    assert "no [principal] is left" in deltad.reload(write=False)["error"]
    deltad.config_path.unlink()
    assert "cannot read" in deltad.reload(write=False)["error"]
    refused(deltad.get("/v1/tables", token=""), 401, "UNAUTHENTICATED")


def test_keys_that_need_a_restart_are_named(make_deltad, build_dir):
    deltad = make_deltad(server={"owner_lease": "9s"})
    deltad.server = {"cache_size": "1MB"}
    assert deltad.reload()["needs_restart"] == ["[server] cache_size", "[server] owner_lease"]
    assert "[server] cache_size needs a restart" in deltad.log
    deltad.sections = {
        "spark": {"command": "x"},
        "policy p": {"tables": "*", "optimize_with": "spark"},
    }
    assert "needs the new [spark] section" in deltad.reload()["error"]
    shown = Deltactl(build_dir, deltad.url)("status")
    assert "needs the new [spark] section" in shown
    assert "[server] owner_lease" in shown
    deltad.server, deltad.sections = {"owner_lease": "9s"}, {}
    assert deltad.reload()["needs_restart"] == []


def begin(deltad, path, body, *headers):
    """Returns, once deltad has let the request in, a function that sends its body."""
    connection = socket.create_connection((HOST, deltad.port), timeout=30)
    lines = [f"POST {path} HTTP/1.1", f"Host: {HOST}", f"Content-Length: {len(body)}", *headers]
    connection.sendall("\r\n".join([*lines, "Expect: 100-continue\r\n\r\n"]).encode())
    assert b" 100 " in connection.recv(100)

    def finish():
        with connection:
            connection.sendall(body.encode())
            return int(connection.recv(100).split()[1])

    return finish


def test_a_request_ends_as_the_principal_it_began_as(deltad):
    create(deltad)
    target = "X-Amz-Target: DynamoDB_20120810.DescribeTable"
    anonymous = begin(deltad, "/", '{"TableName": "delta_log"}', target)
    deltad.principals = [ADMIN, ETL]
    deltad.reload()
    body = json.dumps({"actions": [add("a")]})
    removed = begin(deltad, "/v1/tables/t/commits", body, f"Authorization: Bearer {ETL.secret}")
    deltad.principals = [ADMIN]
    deltad.reload()
    assert (anonymous(), removed()) == (200, 201)
    refused(commit(deltad, add("b"), principal=ETL), 401, "UNAUTHENTICATED")


def test_commits_and_jobs_go_on_through_reloads(make_deltad):
    deltad = make_deltad([], [ADMIN], sections=scheduling())
    create(deltad)
    enough = threading.Event()

    def write():
        while (version := append(deltad, 1)) < 20 or not enough.is_set():
            pass
        return version

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            for number in range(1, 11):
                deltad.principals = [ADMIN, Principal(f"p{number}")]
                deltad.sections = scheduling(p={"tables": "*", "checkpoint_commits": number})
                assert deltad.reload()["error"] is None
            for _ in range(20):
                os.kill(deltad.pid, signal.SIGHUP)
        finally:
            enough.set()
    assert ok(deltad.get("/v1/tables/t"))["version"] == writer.result()
    await_scheduled(deltad, "checkpoint")


def test_the_scheduler_follows_new_policies(make_deltad, tmp_path):
    lake = Lake(tmp_path / "lake")
    deltad = make_deltad([lake.storage], sections=scheduling())
    register(deltad, lake.rewritten())
    append(deltad, 3)
    assert plan_of(deltad)["policy"] is None

    policy = {"tables": "t", "checkpoint_commits": 2, "checkpoint_share": "100%"}
    deltad.sections = scheduling(p=policy)
    deltad.reload()
    await_scheduled(deltad, "checkpoint")

    deltad.sections = scheduling()
    deltad.reload()
    append(deltad, 3)
    plan = plan_of(deltad)
    assert (plan["policy"], plan["scheduled"], plan["steps"]) == (None, False, [])

    deltad.sections = scheduling(q=policy)
    deltad.reload()
    await_scheduled(deltad, "checkpoint", number=2)
