"""The limits that take many things or many bytes to reach. Those of queues are in tests/unit."""

import hashlib
import json
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from harness import wait_until
from jobs import result_of, run_job
from managed_tables import UNITY
from tables import (
    add,
    commit,
    commit_key,
    create,
    creation,
    ndjson,
    ok,
    refused,
    version_of,
    write_log,
)

pytestmark = pytest.mark.optimised

KIB, MIB = 2**10, 2**20


@contextmanager
def database(deltad):
    """Stops deltad meanwhile."""
    deltad.stop()
    with closing(sqlite3.connect(deltad.data_dir / "deltad.db")) as db, db:
        db.row_factory = sqlite3.Row
        yield db
    deltad.start()


def adds(count, size):
    """Actions of `size` bytes each, with a byte after them."""
    template = json.dumps(add("%08d", tags={"padding": ""})).encode()
    padding = b"p" * (size - 1 - len(template % 0))
    template = template.replace(b'""', b'"' + padding + b'"')
    return [template % number for number in range(count)]


def settled(send):
    """The commit's version. A slow machine may first answer that the outcome is unknown."""
    replies = (send() for _ in range(4))
    return version_of(next(reply for reply in replies if reply.status_code != 503))


def test_an_engines_commit_of_256_mib(deltad):
    path = commit_key(create(deltad), 1)
    body = b"\n".join([*adds(64 * KIB, 4 * KIB), b""])
    assert len(body) == 256 * MIB
    assert settled(lambda: deltad.put("/v1/log", body, params={"path": path})) == 1

    stored = Path(path.removeprefix("file://"))
    with stored.open("rb") as file:
        assert hashlib.file_digest(file, "sha1").digest() == hashlib.sha1(body).digest()
    assert version_of(commit(deltad, add("next"))) == 2
    assert ok(deltad.get("/v1/tables/t/snapshot"))["num_files"] == 64 * KIB + 1
    stored.unlink()


def test_a_commit_of_64_mib(deltad):
    create(deltad)
    body = (b'{"actions":[' + b",".join(adds(16 * KIB - 1, 4 * KIB)) + b"]}").ljust(64 * MIB)
    refused(deltad.post("/v1/tables/t/commits", data=body + b" "), 413, "TOO_LARGE", f"{64 * MIB}")
    key = {"Idempotency-Key": "large"}
    assert settled(lambda: deltad.post("/v1/tables/t/commits", data=body, headers=key)) == 1
    assert ok(deltad.get("/v1/tables/t/snapshot"))["num_files"] == 16 * KIB - 1


def test_a_page_ends_with_the_version_that_takes_it_over_32_mib(deltad):
    def versions(route, **query):
        page = ok(deltad.get(f"/v1/tables/t/{route}", params=query))
        return [entry["version"] for entry in page[route]], page

    folder = create(deltad).removeprefix("file://")
    write_log(folder, *[[{"commitInfo": {"padding": "p" * (MIB - KIB)}}]] * 34, first=1)

    newest, page = versions("history")
    assert newest == list(range(34, 1, -1))
    assert versions("history", page_token=page["next_page_token"])[0] == [1, 0]
    oldest, page = versions("changes", **{"from": 1})
    assert oldest == list(range(1, 34))
    assert versions("changes", **{"from": page["next_from"]})[0] == [34]


def test_a_page_of_unity_is_cut_rather_than_refused(deltad):
    def make_schema(name):
        ok(deltad.post(f"{UNITY}/schemas", {"catalog_name": "c", "name": name}))

    def page(**query):
        reply = ok(deltad.get(f"{UNITY}/schemas", params={"catalog_name": "c"} | query))
        return [schema["name"] for schema in reply["schemas"]], reply["next_page_token"]

    names = [f"s{number:04}" for number in range(10_000)]
    ok(deltad.post(f"{UNITY}/catalogs", {"name": "c"}))
    make_schema(names[0])
    with database(deltad) as db:
        (record,) = map(dict, db.execute("SELECT * FROM mirror_records WHERE key = 'c.s0000'"))
        db.executemany(
            "INSERT INTO mirror_records "
            "VALUES (:location, :kind, :key, :revision, json_set(:body, '$.name', :key))",
            [record | {"key": f"c.{name}"} for name in names[1:]],
        )
    assert page() == (names, None)

    make_schema("z")
    first, token = page(max_results=10_001)
    assert first == names
    assert page(page_token=token) == (["z"], None)


def test_folders_that_wait_to_be_searched(make_deltad, make_proxy, minio):
    def list_folders(count):
        """The store's next listing of `top` has the table and then further folders."""
        for first in range(0, count, 10_000):
            end = min(first + 10_000, count)
            page = "".join(
                f"<CommonPrefixes><Prefix>top/{number:06}/</Prefix></CommonPrefixes>"
                for number in range(first, end)
            )
            page += f"<IsTruncated>{json.dumps(end < count)}</IsTruncated>"
            page += f"<NextContinuationToken>{end}</NextContinuationToken>"
            reply = f"<ListBucketResult>{page}</ListBucketResult>"
            proxy.answer("GET", "prefix=top%2F(&|$)", 200, reply)

    def first_outcome():
        with deltad.post("/v1/discover", {"location": f"{bucket.url}/top"}, stream=True) as reply:
            events = map(json.loads, reply.iter_lines())
            return next(event for event in events if event["event"] != "progress")

    bucket = minio.new_bucket()
    bucket.put(commit_key("top/000000", 0), ndjson(*creation()))
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)])

    list_folders(250_001)
    over = first_outcome()
    assert over["code"] == "TOO_LARGE" and "more than 250000 folders" in over["message"]
    list_folders(250_000)
    assert first_outcome()["outcome"] == "registered"


def repeat_the_job(db, changes):
    """Replaces the only job by a copy for each of `changes`, oldest first."""
    (job,) = map(dict, db.execute("SELECT * FROM jobs"))
    db.execute("DELETE FROM jobs")
    db.executemany(
        f"INSERT INTO jobs VALUES ({', '.join(f':{column}' for column in job)})",
        [job | {"number": number} | change for number, change in enumerate(changes, 1)],
    )


def test_the_history_of_jobs(deltad):
    def is_known(job):
        return deltad.get(f"/v1/jobs/{job}").ok

    create(deltad)
    run_job(deltad, "check")
    with database(deltad) as db:
        requested = [{"id": f"requested-{number}"} for number in range(5001)]
        scheduled = [{"id": f"scheduled-{number}", "scheduled": 1} for number in range(2001)]
        repeat_the_job(db, requested + scheduled)

    wait_until(lambda: not is_known("requested-0"))
    assert not is_known("scheduled-0")
    assert is_known("requested-1") and is_known("scheduled-1")
    with database(deltad) as db:
        assert db.execute("SELECT count(*) FROM jobs").fetchone()[0] == 7000
    result_of(deltad, "check")


def test_results_with_long_lists(deltad):
    def result(number):
        return ok(deltad.get(f"/v1/jobs/{number}"))["result"]

    create(deltad)
    summary = result_of(deltad, "check")
    whole = summary | {"paths": ["a.parquet"]}
    results = deltad.data_dir / "jobs/results"
    with database(deltad) as db:
        repeat_the_job(db, [{"id": str(number), "has_result_file": 1} for number in range(101)])
        for number in range(101):
            (results / str(number)).write_text(json.dumps(whole))

    wait_until(lambda: not (results / "0").exists())
    assert (result(0), result(1)) == (summary, whole)
    assert len(list(results.iterdir())) == 100


@pytest.mark.parametrize(("action", "kept"), [("create", 100_000), ("commit", 200_000)])
def test_events_in_the_audit_trail(deltad, action, kept):
    def act(table):
        create(deltad, table)
        version_of(commit(deltad, add("a"), table=table))

    def tables():
        deltad.stop()  # which writes the events of commits
        deltad.start()
        events = ok(deltad.get("/v1/audit"))["events"]
        return [event["table"][-1] for event in events if event["action"] == action]

    act("a")
    with database(deltad) as db:
        # As if all but one of the events that are kept had passed since.
        db.execute(
            "INSERT INTO audit (shelf, place, table_name, principal, event) "
            "SELECT shelf, place + ?, '', '', json_set(event, '$.action', 'other') FROM audit "
            "WHERE event ->> 'action' = ?",
            (kept - 2, action),
        )
    act("b")
    assert tables() == ["b", "a"]
    act("c")
    assert tables() == ["c", "b"]
