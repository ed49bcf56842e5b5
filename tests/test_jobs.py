"""The queue of jobs and its worker processes, seen through checkpoints and VACUUM."""

import contextlib
import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import Principal, Storage, wait_until
from jobs import await_job, is_running, result_of, run_job, submit, workers
from tables import add, commit, create, creation, ok, read_log, refused, version_of, write_log

SWEEP = {"retention_hours": 0, "force": True}


class Lake:
    """A deltad whose tables are in a bucket, behind a proxy."""

    def __init__(self, make_deltad, bucket, proxy, tables="t", timeout="10s", **maintenance):
        self.bucket, self.proxy = bucket, proxy
        self.deltad = make_deltad(
            [Storage.s3(bucket, endpoint=proxy.endpoint)],
            server={"store_timeout": timeout},
            sections={"maintenance": maintenance},
            env={"UNRELATED_PASSWORD": "of-another-program"},
        )
        for name in tables:
            create(self.deltad, name, location=f"{bucket.url}/table-{name}")
            version_of(commit(self.deltad, add("first"), table=name))

    def stall(self, type="checkpoint", table="t", **request):
        """Returns a job whose worker is waiting for the store, and the hold on its request."""
        hold = self.proxy.hold("GET|HEAD", f"table-{table}")
        job = ok(submit(self.deltad, type, table, **request), 202)
        hold.wait()
        return job, hold


@pytest.fixture
def make_lake(make_deltad, make_proxy, minio):
    bucket = minio.new_bucket()
    return lambda *arguments, **options: Lake(
        make_deltad, bucket, make_proxy(bucket), *arguments, **options
    )


def look(deltad, job, **options):
    return ok(deltad.get(f"/v1/jobs/{job['id']}", **options))


def cancel(deltad, job, **options):
    return deltad.post(f"/v1/jobs/{job['id']}/cancel", **options)


def listed(deltad, principal=None, **query):
    return [
        job["id"] for job in ok(deltad.get("/v1/jobs", params=query, principal=principal))["jobs"]
    ]


def await_waiting(deltad, job):
    return wait_until(lambda: look(deltad, job)["waiting"], "a reason to wait")


def litter(location, names):
    folder = Path(location.removeprefix("file://"))
    for name in names:
        (folder / name).touch()
        os.utime(folder / name, (1, 1))
    return folder


def test_the_history_is_listed_and_outlives_a_restart(deltad):
    create(deltad), create(deltad, "u")
    first, second, third = (run_job(deltad, "checkpoint", table) for table in "tut")
    assert result_of(first)["version"] == 0
    assert first["created"] <= first["started"] <= first["finished"]
    assert (first["table"], first["attempts"], first["error"]) == ("main.default.t", 1, None)

    deltad.kill()
    deltad.start()
    assert look(deltad, first) == first
    assert listed(deltad, table="t") == [third["id"], first["id"]]
    assert listed(deltad, state="failed") == []
    page = ok(deltad.get("/v1/jobs?limit=2"))
    assert page["jobs"] == [third, second]
    rest = ok(deltad.get("/v1/jobs", params={"page_token": page["next_page_token"]}))
    assert rest == {"jobs": [first], "next_page_token": None}
    assert ok(deltad.get("/v1/status"))["jobs"]["succeeded"] == 3

    deltad.stop()
    deltad.sections["maintenance"] = {"job_history": "1s"}
    deltad.start()
    wait_until(lambda: not listed(deltad), "the history to be pruned")
    deltad.stop()
    deltad.sections.clear()
    assert listed(deltad.start()) == []


def test_bad_requests_are_refused(deltad):
    create(deltad)
    refused(deltad.post("/v1/tables/t/jobs", {}), 400, "INVALID_ARGUMENT", "type")
    refused(submit(deltad, "polish"), 400, "INVALID_ARGUMENT", "polish")
    refused(submit(deltad, "restore", version=0), 400, "INVALID_ARGUMENT", "restore")
    refused(submit(deltad, "checkpoint", dry_run=True), 400, "INVALID_ARGUMENT", "dry_run")
    refused(submit(deltad, "checkpoint", "absent"), 404, "TABLE_NOT_FOUND")
    refused(deltad.get("/v1/jobs/absent"), 404, "JOB_NOT_FOUND")
    refused(cancel(deltad, {"id": "%ff"}), 404, "JOB_NOT_FOUND")
    for query in ("?state=done", "?limit=0", "?page_token=x", "/x?wait=-1"):
        refused(deltad.get(f"/v1/jobs{query}"), 400, "INVALID_ARGUMENT")
    assert listed(deltad) == []
    assert run_job(deltad, "checkpoint", dry_run=False, force=False, where=None)["request"] == {}


def test_a_key_gives_the_same_job(deltad):
    create(deltad)
    with ThreadPoolExecutor(8) as pool:
        jobs = list(pool.map(lambda _: ok(submit(deltad, "checkpoint", key="k"), 202), range(8)))
    ended = await_job(deltad, jobs[0])
    assert {job["id"] for job in jobs} == {ended["id"]}
    deltad.kill()
    deltad.start()
    assert ok(submit(deltad, "checkpoint", key="k"), 202) == ended
    refused(submit(deltad, "vacuum", key="k"), 422, "IDEMPOTENCY_KEY_REUSED")
    assert run_job(deltad, "checkpoint", key="other")["id"] != ended["id"]


def test_a_long_result_is_kept_in_a_file(deltad):
    names = [f"{'long' * 40}-{n}.parquet" for n in range(4000)]
    litter(create(deltad), names)
    job = run_job(deltad, "vacuum", dry_run=True)
    assert len(result_of(job)["paths"]) == len(names)
    summary = ok(deltad.get("/v1/jobs"))["jobs"][0]["result"]
    assert summary["files"] == len(names)
    assert "paths" not in summary

    deltad.stop()
    assert (deltad.data_dir / "deltad.db").stat().st_size < len("".join(names)) / 2
    assert look(deltad.start(), job) == job
    (deltad.data_dir / "jobs/results" / job["id"]).unlink()
    assert look(deltad, job)["result"] == summary


def test_grants_decide_who_sees_submits_and_cancels(make_deltad):
    principals = [
        Principal("root"),
        Principal("writer", "write:main.default.t"),
        Principal("reader", "read:main.default.t"),
        Principal("stranger", "write:main.other.*"),
    ]
    deltad = make_deltad(principals=principals)
    create(deltad)
    ok(deltad.post("/v1/tables/t/holds", {"name": "h", "seconds": 600}), 201)
    refused(submit(deltad, "checkpoint", principal="reader"), 403, "PERMISSION_DENIED")
    job = ok(submit(deltad, "vacuum", principal="writer"), 202)

    assert look(deltad, job, principal="reader")["principal"] == "writer"
    refused(cancel(deltad, job, principal="reader"), 403, "PERMISSION_DENIED")
    refused(deltad.get(f"/v1/jobs/{job['id']}", principal="stranger"), 404, "JOB_NOT_FOUND")
    refused(cancel(deltad, job, principal="stranger"), 404, "JOB_NOT_FOUND")
    assert listed(deltad, "stranger") == []
    assert not any(ok(deltad.get("/v1/status", principal="stranger"))["jobs"].values())
    own = run_job(deltad, "check", principal="reader")
    assert ok(cancel(deltad, own, principal="reader"))["state"] == "succeeded"

    deltad.stop()
    deltad.principals[1] = Principal("writer", "read:main.default.t")
    ok(deltad.start().delete("/v1/tables/t/holds?hold=h"))
    assert await_job(deltad, job)["error"]["code"] == "PERMISSION_DENIED"


def test_a_worker_is_confined_and_shows_no_secret(make_lake):
    lake = make_lake()
    lake.stall()
    (pid,) = workers(lake.deltad)
    process = Path(f"/proc/{pid}")
    assert (process / "cmdline").read_bytes() == b"deltad\0--worker\0"
    environment = (process / "environ").read_text()
    assert "AWS_EC2_METADATA_DISABLED=true" in environment
    assert lake.bucket.secret_access_key not in environment
    assert "UNRELATED_PASSWORD" not in environment
    files = [os.readlink(link) for link in (process / "fd").iterdir()]
    assert not [file for file in files if str(lake.deltad.data_dir) in file or "eventpoll" in file]
    niceness = os.getpriority(os.PRIO_PROCESS, lake.deltad.pid)
    assert os.getpriority(os.PRIO_PROCESS, pid) == min(niceness + 10, 19)
    assert int((process / "oom_score_adj").read_text()) == 1000


def test_commits_go_on_while_a_worker_is_stopped_and_killed(make_lake):
    lake = make_lake()
    deltad = lake.deltad
    job, _ = lake.stall()
    (pid,) = workers(deltad)
    os.kill(pid, signal.SIGSTOP)
    assert [version_of(commit(deltad, add(f"f{n}"))) for n in range(3)] == [2, 3, 4]
    assert look(deltad, job, params={"wait": "0.1"})["state"] == "running"
    os.kill(pid, signal.SIGKILL)
    job = await_job(deltad, job)
    assert (result_of(job)["version"], job["attempts"], job["error"]) == (4, 2, None)
    assert "SIGKILL" in deltad.log
    assert workers(deltad) == []
    assert list((deltad.data_dir / "jobs/scratch").iterdir()) == []


def test_a_hung_worker_is_ended(make_deltad, tmp_path):
    deltad = make_deltad([Storage.folder(tmp_path / "lake")], server={"store_timeout": "100ms"})
    write_log(tmp_path / "lake/t", [*creation(), *(add(f"f{n}") for n in range(20000))])
    ok(deltad.post("/v1/tables", {"name": "t", "location": f"file://{tmp_path}/lake/t"}), 201)

    def stop_a_worker():
        job = ok(submit(deltad, "check"), 202)
        while look(deltad, job)["state"] != "succeeded":
            for pid in workers(deltad):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
                ended = await_job(deltad, job)
                return ended if ended["attempts"] > 1 else None
        return None

    assert wait_until(stop_a_worker, "a worker to catch", 120)["state"] == "succeeded"
    assert "after 6 s without progress" in deltad.log


def test_running_out_of_memory_fails_the_job_at_once(make_deltad, tmp_path):
    sections = {"maintenance": {"worker_memory": "32MiB"}}
    deltad = make_deltad([Storage.folder(tmp_path / "lake")], sections=sections)
    wide = (add(f"{n}-{os.urandom(500).hex()}") for n in range(50000))
    write_log(tmp_path / "lake/t", creation(), wide)
    ok(deltad.post("/v1/tables", {"name": "t", "location": f"file://{tmp_path}/lake/t"}), 201)
    job = run_job(deltad, "checkpoint")
    assert (job["state"], job["attempts"], job["error"]["code"]) == ("failed", 1, "OUT_OF_MEMORY")
    assert "32 MiB" in job["error"]["message"]
    assert "worker_memory" in job["error"]["message"]
    create(deltad, "small")
    assert result_of(deltad, "checkpoint", "small")["version"] == 0


def test_a_passing_fault_is_retried_and_a_lasting_one_is_not_for_ever(make_lake):
    lake = make_lake(timeout="1s")
    denial = "<Error><Code>AccessDenied</Code></Error>"
    rule = lake.proxy.answer("PUT|POST", r"checkpoint\.parquet", 403, denial, count=None)
    job = run_job(lake.deltad, "checkpoint")
    assert (job["state"], job["attempts"]) == ("failed", 5)
    assert job["error"]["code"] == "STORE_REFUSED"

    rule.count = rule.hits + rule.hits // 5
    job = run_job(lake.deltad, "checkpoint")
    assert result_of(job)["written"]
    assert job["attempts"] >= 2


def test_a_refusal_is_not_retried(deltad):
    write_log(create(deltad).removeprefix("file://"), [{"add": {"path": 7}}], first=1)
    job = run_job(deltad, "checkpoint")
    assert (job["state"], job["attempts"], job["error"]["code"]) == ("failed", 1, "CORRUPT_LOG")


def test_a_commit_of_unknown_outcome_is_asked_after(make_lake):
    lake = make_lake(timeout="2s")
    lake.bucket.put("table-t/stray.parquet", b"x")
    outage = lake.proxy.answer(".*", r"0002\.json$", 500, count=None, forward=True)
    job = ok(submit(lake.deltad, "vacuum", **SWEEP), 202)
    wait_until(lambda: lake.proxy.seen("PUT", r"0002\.json$"), "the worker's commit")
    assert commit(lake.deltad, add("rival")).status_code == 503
    outage.cancel()
    job = await_job(lake.deltad, job)
    assert (job["state"], job["attempts"]) == ("succeeded", 1)
    log = read_log(lake.bucket, "table-t")
    operations = [actions[0]["commitInfo"]["operation"] for actions in log]
    assert operations.count("VACUUM START") == 1


def test_jobs_take_turns_but_a_checkpoint_never_starves(make_lake):
    lake = make_lake("tu", workers=1)
    deltad = lake.deltad
    long_job, hold = lake.stall("vacuum")
    behind = ok(submit(deltad, "vacuum", lite=True), 202)
    elsewhere = ok(submit(deltad, "vacuum", "u"), 202)
    assert "another job" in await_waiting(deltad, behind)
    assert "every worker" in await_waiting(deltad, elsewhere)
    assert ok(submit(deltad, "vacuum", lite=True), 202)["id"] == behind["id"]
    assert all(result_of(deltad, "checkpoint", table)["written"] for table in "tu")

    hold.release()
    ended = [await_job(deltad, job) for job in (long_job, behind, elsewhere)]
    assert [job["state"] for job in ended] == ["succeeded"] * 3
    times = [job[moment] for job in ended for moment in ("started", "finished")]
    assert times == sorted(times)


def test_queued_and_running_jobs_can_be_cancelled(make_lake):
    lake = make_lake()
    running, _ = lake.stall()
    queued = ok(submit(lake.deltad, "checkpoint"), 202)
    for job, attempts in ((queued, 0), (running, 1)):
        job = ok(cancel(lake.deltad, job))
        assert (job["state"], job["attempts"], job["error"]) == ("cancelled", attempts, None)
    assert workers(lake.deltad) == []
    lake.deltad.kill()
    assert listed(lake.deltad.start(), state="cancelled") == [queued["id"], running["id"]]


def test_the_jobs_of_a_dropped_table_fail(make_lake):
    lake = make_lake()
    lake.bucket.put("table-t/stray.parquet", b"x")
    running, hold = lake.stall("vacuum", **SWEEP)
    queued = ok(submit(lake.deltad, "vacuum", lite=True), 202)
    ok(lake.deltad.delete("/v1/tables/t"))
    assert await_job(lake.deltad, queued)["error"]["code"] == "TABLE_NOT_FOUND"
    create(lake.deltad, location=f"{lake.bucket.url}/elsewhere")
    hold.release()
    assert await_job(lake.deltad, running)["error"]["code"] == "TABLE_CHANGED"
    assert lake.bucket.get("table-t/stray.parquet") == b"x"


def test_files_of_a_job_that_has_not_ended_are_spared(make_deltad):
    deltad = make_deltad(principals=[Principal("root"), Principal("other")])
    location = create(deltad)
    create(deltad, "held")
    ok(deltad.post("/v1/tables/held/holds", {"seconds": 600}), 201)
    waiting = ok(submit(deltad, "vacuum", "held", principal="other"), 202)
    ended = run_job(deltad, "checkpoint")
    names = [f"part-0-{job['id']}.parquet" for job in (waiting, ended)]
    folder = litter(location, names)
    assert result_of(deltad, "vacuum", **SWEEP)["files"] == 1
    assert [file.name for file in folder.glob("*.parquet")] == names[:1]


@pytest.mark.parametrize(("ending", "attempts"), [("stop", 1), ("kill", 2)])
def test_a_job_resumes_after_a_restart(make_lake, ending, attempts):
    lake = make_lake()
    deltad = lake.deltad
    job, _ = lake.stall()
    (pid,) = workers(deltad)
    os.kill(pid, signal.SIGSTOP)
    getattr(deltad, ending)()
    wait_until(lambda: not is_running(pid), "the worker to die with deltad")
    (deltad.data_dir / "jobs/scratch/an-upload").touch()

    job = await_job(deltad.start(), job)
    assert (result_of(job)["written"], job["attempts"]) == (True, attempts)
    assert list((deltad.data_dir / "jobs/scratch").iterdir()) == []


def test_a_job_that_every_run_died_with_fails(make_lake):
    lake = make_lake()
    job, _ = lake.stall()
    for _ in range(4):
        lake.deltad.kill()
        hold = lake.proxy.hold("PUT|POST", r"checkpoint\.parquet")
        lake.deltad.start()
        hold.wait()
    lake.deltad.kill()
    job = await_job(lake.deltad.start(), job)
    assert (job["state"], job["attempts"], job["error"]["code"]) == ("failed", 5, "WORKER_LOST")


def test_a_database_of_format_1_is_upgraded(deltad):
    create(deltad)
    deltad.stop()
    with contextlib.closing(sqlite3.connect(deltad.data_dir / "deltad.db")) as db:
        tables = {
            name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type='table'")
        }
        for name in tables - {"daemon", "tables", "claims", "stray_puts", "receipts"}:
            db.execute(f"DROP TABLE {name}")
        for column in ("created_here", "id", "managed", "created_ms", "revision"):
            db.execute(f"ALTER TABLE tables DROP COLUMN {column}")
        db.execute("PRAGMA user_version = 1")
    assert version_of(commit(deltad.start(), add("a"))) == 1
    assert result_of(deltad, "checkpoint")["version"] == 1
