"""The log's formats, request ids and the audit trail."""

import json
import os
import re
import signal
import sqlite3
from contextlib import closing

import pytest
import requests
from botocore.exceptions import ClientError

from harness import Principal, wait_until
from jobs import await_job
from tables import add, commit, commit_key, create, creation, ndjson, ok, put, refused, write_log
from test_deltactl import Deltactl
from test_dynamodb import Spark, connect

PRINCIPALS = [Principal("root"), Principal("etl", "write:*"), Principal("guest", "read:*")]
TABLE = "main.default.t"


@pytest.fixture
def deltad(make_deltad):
    return make_deltad(principals=PRINCIPALS, server={"log_format": "json"})


def events(deltad, **query):
    """Oldest first."""
    return ok(deltad.get("/v1/audit", params={"limit": 1000} | query))["events"][::-1]


def logged(deltad, **fields):
    lines = map(json.loads, deltad.log.splitlines())
    return [line for line in lines if fields.items() <= line.items()]


def brief(event):
    return event["principal"], event["action"], event["outcome"]


def test_every_reply_has_an_id_and_a_sane_one_is_kept(deltad):
    for url in (f"{deltad.url}/healthz", f"{deltad.url}/nowhere", f"{deltad.s3_url}/lake/key"):
        given = ["trace-1:a/b", "", "two words", 'a"b', "x" * 129]
        replies = [requests.get(url, headers={"X-Request-Id": text}) for text in given]
        kept, *made = (reply.headers["X-Request-Id"] for reply in replies)
        assert kept == given[0]
        assert len(set(made)) == 4 and all(re.fullmatch("[0-9a-f]{16}", text) for text in made)


def test_an_id_follows_a_request_into_its_job_and_survives_a_restart(deltad):
    create(deltad)
    reply = deltad.post("/v1/tables/t/jobs", {"type": "check"}, headers={"X-Request-Id": "r1"})
    job = await_job(deltad, ok(reply, 202))
    lines = logged(deltad, request_id="r1", job=job["id"], table=TABLE, principal="root")
    assert sorted(line["message"] for line in lines) == ["audit", "job succeeded"]
    deltad.stop()
    deltad.start()
    assert ok(deltad.get(f"/v1/jobs/{job['id']}"))["request_id"] == "r1"
    assert events(deltad)[-1]["detail"]["job"] == job["id"]


def test_changes_are_recorded_in_order(deltad):
    location = create(deltad)
    table = "/v1/tables/t"
    ok(commit(deltad, add("a")), 201)
    ok(deltad.post(f"{table}/alter", {"set_properties": {"key": "hunter2"}}), 201)
    ok(deltad.post(f"{table}/restore", {"version": 0}), 201)
    for kind in ("hold", "pin"):
        ok(deltad.post(f"{table}/{kind}s", {"name": "n", "seconds": 60, "reason": "why"}), 201)
        ok(deltad.delete(f"{table}/{kind}s?{kind}=n"))
    job = ok(deltad.post(f"{table}/jobs", {"type": "check"}), 202)
    ok(deltad.post(f"/v1/jobs/{job['id']}/cancel"))
    for verb in ("freeze", "unfreeze", "release", "adopt"):
        ok(deltad.post(f"{table}/{verb}"))
    ok(deltad.get(f"{table}/snapshot"))
    ok(deltad.delete(table))
    ok(deltad.post("/v1/tables", {"name": "t", "location": location}), 201)

    trail = events(deltad, table="t")
    assert " ".join(event["action"] for event in trail) == (
        "create commit alter restore hold unhold pin unpin submit_job cancel_job "
        "freeze unfreeze release adopt drop register"
    )
    assert {(e["principal"], e["front"], e["outcome"]) for e in trail} == {("root", "rest", "ok")}
    assert trail[4]["detail"]["request"] == {"name": "n", "seconds": 60, "reason": "why"}
    assert trail[-2]["detail"]["location"] == location
    assert [line["action"] for line in logged(deltad, message="audit", table=TABLE)] == [
        event["action"] for event in trail
    ]
    assert "hunter2" not in deltad.log + str(trail)


def test_what_names_no_table_in_its_path_is_recorded(deltad):
    warehouse = deltad.data_dir / "warehouse"
    write_log(warehouse / "found", creation())
    assert deltad.post("/v1/discover", {"location": str(warehouse)}).ok
    ok(put(deltad, f"{warehouse}/new", 0, *creation(), principal="etl"), 201)
    ok(deltad.post("/v1/storages/warehouse/takeover"), 202)
    trail = events(deltad)

    assert [(e["principal"], e["action"]) for e in trail] == [
        ("root", "discover"),
        ("root", "register"),
        ("etl", "register"),
        ("etl", "commit"),
        ("root", "takeover"),
    ]
    assert trail[0]["request_id"] == trail[1]["request_id"]
    assert trail[-1]["detail"]["storage"] == "warehouse"


def test_every_commit_is_attributed_though_not_every_one_is_logged(deltad):
    location = create(deltad)
    made = {"root": [], "etl": []}
    for version in range(1, 301):
        who = "etl" if version % 3 else "root"
        ok(put(deltad, location, version, add(f"f{version}"), principal=who), 201)
        made[who].append(version)
    deltad.stop()
    left_out = sum(line["count"] for line in logged(deltad, kind="commits"))
    assert len(logged(deltad, message="request", action="commit")) + left_out == 300

    deltad.start()
    for who, versions in made.items():
        tallies = [e["detail"] for e in events(deltad, principal=who) if e["action"] == "commit"]
        ranges = [range(first, last + 1) for t in tallies for first, last in t["versions"]]
        assert [version for run in ranges for version in run] == versions
        assert sum(tally["count"] for tally in tallies) == len(versions) > len(tallies)


def test_attempts_are_recorded_within_a_rate(deltad):
    create(deltad)
    for _ in range(150):
        refused(deltad.delete("/v1/tables/t", token="not-the-secret"), 401, "UNAUTHENTICATED")
    refused(deltad.delete("/v1/tables/t", principal="guest"), 403, "PERMISSION_DENIED")
    refused(deltad.get("/v1/audit", principal="etl"), 403, "PERMISSION_DENIED")
    refused(deltad.post("/v1/tables/t/holds", {}), 400, "INVALID_ARGUMENT")
    deltad.stop()
    deltad.start()
    trail = events(deltad)

    strangers = [e for e in trail if brief(e) == (None, "drop", "refused")]
    left_out = sum(e["detail"]["count"] for e in trail if e["action"] == "left_out")
    assert len(strangers) + left_out == 150 and left_out > 0
    assert [brief(e) for e in trail if e["principal"]][1:] == [
        ("guest", "drop", "refused"),
        ("etl", "read", "refused"),
        ("root", "hold", "failed"),
    ]
    assert "not-the-secret" not in deltad.log + str(trail)


def test_the_gateway_and_dynamodb_are_traced_without_secrets(make_deltad, minio):
    bucket = minio.new_bucket()
    deltad = make_deltad([bucket], PRINCIPALS, {"log_format": "json"})
    s3 = deltad.s3_client("etl")
    create(deltad, location=f"{bucket.url}/t")
    s3.put_object(Bucket=bucket.name, Key=commit_key("t", 1), Body=ndjson(add("a")))
    spark = Spark(connect(deltad, "etl"), bucket)
    spark.claim(2, spark.stage(2, add("b")))
    first = {"Bucket": bucket.name, "Key": commit_key("t", 0)}
    s3.delete_objects(Bucket=bucket.name, Delete={"Objects": [{"Key": first["Key"]}]})
    signed = s3.generate_presigned_url("get_object", first)
    assert requests.get(signed + "0").status_code == 403
    with pytest.raises(ClientError):
        connect(deltad, "etl", secret="wrong").describe_table(TableName="delta_log")
    with pytest.raises(ClientError):
        s3.get_object(Bucket=bucket.name, Key="t/absent")
    deltad.s3_client().delete_object(**first)
    trail = events(deltad)[1:]

    assert sorted((e["front"], *map(str, brief(e))) for e in trail) == [
        ("dynamodb", "None", "request", "refused"),
        ("dynamodb", "etl", "commit", "ok"),
        ("gateway", "None", "request", "refused"),
        ("gateway", "etl", "DeleteObjects", "refused"),
        ("gateway", "etl", "commit", "ok"),
        ("gateway", "root", "delete_log", "ok"),
    ]
    versions = [e["detail"]["versions"] for e in events(deltad, table="t")[1:] if "ok" in brief(e)]
    assert sorted(versions) == [[[0, 0]], [[1, 1]], [[2, 2]]]
    for absent in (signed[-40:], bucket.secret_access_key, "secret-of-", "t/absent"):
        assert absent not in deltad.log + str(trail)


def test_the_oldest_events_of_one_shelf_go(deltad):
    create(deltad)
    assert deltad.get("/v1/tables", token="").status_code == 401
    deltad.stop()
    with closing(sqlite3.connect(next(deltad.data_dir.glob("*.db")))) as db, db:
        db.execute(
            "INSERT INTO audit (shelf, place, table_name, principal, event) "
            "SELECT shelf, 20000, table_name, principal, event FROM audit WHERE shelf = 2"
        )
    deltad.start()
    assert [event["action"] for event in events(deltad)] == ["create", "read", "read"]
    assert deltad.delete("/v1/tables/t", token="").status_code == 401
    assert [event["action"] for event in events(deltad)] == ["create", "read", "drop"]


def test_pages_and_deltactl(deltad, build_dir):
    for name in "abc":
        create(deltad, name)
    page = ok(deltad.get("/v1/audit?limit=2"))
    rest = ok(deltad.get(f"/v1/audit?limit=1&page_token={page['next_page_token']}"))
    assert [event["table"][-1] for event in page["events"] + rest["events"]] == ["c", "b", "a"]
    assert rest["next_page_token"] is None

    deltactl = Deltactl(build_dir, deltad.url)
    shown = deltactl("audit", "--table=b", env={"DELTAD_TOKEN": PRINCIPALS[0].secret})
    _, row = shown.splitlines()
    assert re.search(r"root +create +ok +main\.default\.b +rest", row)


def test_text_lines_cannot_be_forged_and_the_journal_gets_priorities(make_deltad):
    deltad = make_deltad(start=False)
    deltad.log_path.touch()
    stream = deltad.log_path.stat()
    deltad.env["JOURNAL_STREAM"] = f"{stream.st_dev}:{stream.st_ino}"
    deltad.start()
    create(deltad)
    ok(deltad.post("/v1/tables/t/pins", {"name": 'a" table=x\n<3>error: forged'}), 201)
    assert deltad.delete("/v1/tables/%ff%0a").status_code == 400
    lines = deltad.log.splitlines()

    assert all(re.match("<6>info: |<4>warning: ", line) for line in lines)
    assert f' table={TABLE} version=0 name="a\\" table=x\\n<3>error: forged" ' in lines[-2]
    assert lines[-1].startswith("<4>warning: audit action=drop outcome=failed ")


def test_a_reload_is_recorded(deltad):
    os.kill(deltad.pid, signal.SIGHUP)
    (event,) = wait_until(lambda: events(deltad), "the reload")
    assert (event["action"], event["front"], event["outcome"]) == ("reload", "daemon", "ok")


def test_credentials_in_a_location_reach_no_log_or_reply(make_deltad):
    deltad = make_deltad()
    location = "s3://key:hunter2/x@lake/t"
    for response in (
        deltad.post("/v1/tables", {"name": "t", "location": location}),
        put(deltad, location, 0, *creation()),
    ):
        assert response.status_code == 400
        assert "hunter2" not in response.text
    deltad.stop()
    assert "action=register" in deltad.log
    assert "hunter2" not in deltad.log
