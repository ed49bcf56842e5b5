"""What the scheduler does unasked, what it leaves alone, and the reasons that plans give."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from deltalake import DeltaTable

from harness import Principal, Storage, wait_until
from jobs import result_of
from scheduling import (
    DAY_S,
    Lake,
    append,
    await_scheduled,
    backdate,
    has_commit,
    plan_of,
    register,
    scheduled_jobs,
    scheduling,
    step_of,
)
from tables import add, commit, create, creation, ok, version_of, write_log

EVERY_TABLE = {"tables": "*"}
EAGER = EVERY_TABLE | {"vacuum_threshold": "1kB", "checkpoint_share": "100%"}
SLOW_DOWN = "<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")


@pytest.fixture
def start(make_deltad, lake):
    """Takes the arguments of scheduling()."""
    return lambda **options: make_deltad([lake.storage], sections=scheduling(**options))


def days_until(step):
    return round((step["at"] / 1000 - time.time()) / DAY_S)


def test_a_table_created_here_is_checkpointed_every_ten_commits(make_deltad, bucket):
    deltad = make_deltad([bucket], sections=scheduling())
    location = create(deltad)
    append(deltad, 9)
    plan = plan_of(deltad)
    assert (plan["policy"], plan["scheduled"], plan["reason"]) == ("default", True, None)
    assert [(step["type"], step["due"]) for step in plan["steps"]] == [
        ("checkpoint", False),
        ("vacuum", False),
        ("cleanup", False),
        ("optimize", False),
    ]
    assert scheduled_jobs(deltad) == []

    append(deltad, 1)
    job = await_scheduled(deltad, "checkpoint")
    assert (job["principal"], job["result"]["version"]) == ("deltad", 10)
    append(deltad, 9)
    step = step_of(deltad, "checkpoint")
    assert (step["at"], step["reason"]) == (
        None,
        "9 commits since checkpoint 10; the threshold is 10",
    )
    assert len(DeltaTable(location, storage_options=bucket.storage_options).file_uris()) == 19


def test_a_table_created_among_other_files_is_not_swept_unasked(start, lake, tmp_path):
    folder = tmp_path / "lake" / "exports"
    folder.mkdir(parents=True)
    (folder / "2019.parquet").write_bytes(b"the only copy")
    deltad = start()
    create(deltad, location=f"{lake.storage.url}/exports")
    create(deltad, "alone", location=f"{lake.storage.url}/empty")
    plan = plan_of(deltad)
    assert (plan["policy"], plan["scheduled"], plan["steps"]) == (None, False, [])
    assert "in an empty location" in plan["reason"]
    assert plan_of(deltad, "alone")["policy"] == "default"


def test_the_tables_interval_comes_before_the_policys(start):
    deltad = start(all=EAGER | {"checkpoint_commits": 2})
    create(deltad, "plain")
    create(deltad, properties={"delta.checkpointInterval": "4"})
    append(deltad, 3)
    for number in (1, 2):
        version = append(deltad, 2, "plain")
        job = await_scheduled(deltad, "checkpoint", "plain", number)
        assert job["result"]["version"] == version
    assert "the threshold is 4" in step_of(deltad, "checkpoint")["reason"]
    assert scheduled_jobs(deltad) == []
    append(deltad, 1)
    assert await_scheduled(deltad, "checkpoint")["result"]["version"] == 4


def test_a_slow_checkpoint_puts_off_the_next(make_deltad, minio, make_proxy):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    policy = EVERY_TABLE | {"checkpoint_commits": 1, "checkpoint_share": "1%"}
    deltad = make_deltad([bucket.via(proxy.endpoint)], sections=scheduling(all=policy))
    create(deltad)
    proxy.rule("PUT", "checkpoint.parquet", lambda put: time.sleep(1) or proxy.forward(put))
    append(deltad, 1)
    job = await_scheduled(deltad, "checkpoint")
    append(deltad, 3)

    step = step_of(deltad, "checkpoint")
    assert step["at"] == job["finished"] + 99 * (job["finished"] - job["started"])
    assert "checkpoints get 1% of the time" in step["reason"]
    assert len(scheduled_jobs(deltad)) == 1


def test_an_engines_checkpoint_counts(start, lake):
    deltad = start(all=EVERY_TABLE)
    folder = lake.path / "t"
    write_log(folder, creation(), *([add(f"{n}.parquet")] for n in range(12)))
    DeltaTable(folder, version=8).create_checkpoint()
    register(deltad, folder)
    assert "4 commits since checkpoint 8" in step_of(deltad, "checkpoint")["reason"]
    assert scheduled_jobs(deltad) == []


def test_commits_written_around_deltad_are_found(start, lake):
    deltad = start(maintenance={"survey_interval": "100ms"}, all=EAGER | {"checkpoint_commits": 3})
    folder = register(deltad, lake.rewritten(days_ago=0))
    plan_of(deltad)
    write_log(folder, [add("a")], [add("b")], first=2)
    assert await_scheduled(deltad, "checkpoint")["result"]["version"] == 3


def test_properties_are_found_behind_a_long_log(start, lake):
    deltad = start(all=EVERY_TABLE | {"optimize": False})
    first = creation(configuration={"delta.checkpointInterval": "1000"})
    write_log(lake.path / "t", first, *([add(f"{n}.parquet")] for n in range(300)))
    register(deltad, lake.path / "t")
    assert "the threshold is 1000" in step_of(deltad, "checkpoint")["reason"]
    assert scheduled_jobs(deltad) == []


def test_a_table_from_elsewhere_gets_nothing_until_a_policy_names_it(start, lake):
    deltad = start(other=EAGER | {"tables": "main.other.*"})
    folder = register(deltad, lake.rewritten())
    append(deltad, 10)
    plan = plan_of(deltad)
    assert (plan["policy"], plan["scheduled"], plan["steps"]) == (None, False, [])
    assert "no [policy] names it" in plan["reason"]
    assert scheduled_jobs(deltad) == []

    deltad.stop()
    deltad.sections["policy other"]["tables"] = "t"
    deltad.start()
    await_scheduled(deltad, "checkpoint")
    await_scheduled(deltad, "vacuum")
    assert not (folder / "old.parquet").exists()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"enabled": False}, "[maintenance] has enabled = false"),
        ({"off": EVERY_TABLE | {"enabled": False}}, "[policy off] has enabled = false"),
        ({"off": EVERY_TABLE | {"checkpoint": False}}, "[policy off] has checkpoint = false"),
    ],
)
def test_work_that_is_switched_off_runs_only_on_request(start, options, reason):
    deltad = start(**options)
    create(deltad)
    append(deltad, 10)
    plan = plan_of(deltad)
    assert reason in (plan["reason"] or plan["steps"][0]["reason"])
    assert scheduled_jobs(deltad) == []
    assert result_of(deltad, "checkpoint")["written"]


def test_the_most_specific_policy_applies(start):
    deltad = start(
        all=EVERY_TABLE,
        ledger={"tables": "main.sales.ledger"},
        sales={"tables": "main.sales.*"},
        again={"tables": "main.sales.*"},
    )
    expected = {"main.hr.staff": "all", "main.sales.ledger": "ledger", "main.sales.x": "sales"}
    for name in expected:
        create(deltad, name)
    assert {name: plan_of(deltad, name)["policy"] for name in expected} == expected


def test_plans_are_paged_and_show_only_readable_tables(make_deltad):
    deltad = make_deltad(principals=[Principal("root"), Principal("ann", "read:a, read:c")])
    for name in "abc":
        create(deltad, name)
    first = ok(deltad.get("/v1/plan?limit=1", principal="ann"))
    query = {"page_token": first["next_page_token"]}
    second = ok(deltad.get("/v1/plan", params=query, principal="ann"))
    assert [[plan["table"] for plan in page["tables"]] for page in (first, second)] == [
        ["main.default.a"],
        ["main.default.c"],
    ]
    assert deltad.get("/v1/tables/b/plan", principal="ann").status_code == 403


def test_expired_bytes_call_for_a_vacuum_from_the_log(start, lake):
    deltad = start(all=EAGER, lax=EAGER | {"tables": "lax", "vacuum_threshold": 1001})
    folder, lax = (register(deltad, lake.rewritten(name)) for name in ("t", "lax"))
    assert await_scheduled(deltad, "vacuum")["request"] == {"lite": True}
    assert [path.name for path in folder.glob("*.parquet")] == ["new.parquet"]
    assert step_of(deltad, "vacuum")["reason"].startswith("0 B of removed files have expired")

    step = step_of(deltad, "vacuum", "lax")
    assert step["reason"].startswith("1 kB of removed files have expired")
    assert days_until(step) == 7
    assert (lax / "old.parquet").exists()


@pytest.mark.parametrize(("retention", "days_left"), [("20 days", 18), ("1 hour", 5)])
def test_a_vacuum_waits_for_the_retention_and_at_least_seven_days(
    start, lake, retention, days_left
):
    deltad = start(all=EAGER | {"sweep_interval": "100d"})
    properties = {"delta.deletedFileRetentionDuration": f"interval {retention}"}
    register(deltad, lake.rewritten(days_ago=2, properties=properties))
    assert days_until(step_of(deltad, "vacuum")) == days_left
    assert scheduled_jobs(deltad) == []


def test_an_unchanged_table_is_swept_once(start, lake):
    deltad = start(all=EVERY_TABLE | {"sweep_interval": "10ms", "vacuum_interval": "1d"})
    folder = lake.rewritten()
    (folder / "orphan.parquet").touch()
    backdate(40, folder / "orphan.parquet")
    register(deltad, folder)
    await_scheduled(deltad, "vacuum")
    assert [path.name for path in folder.glob("*.parquet")] == ["new.parquet"]

    deltad.stop()
    deltad.start()
    step = step_of(deltad, "vacuum")
    assert step["at"] is None
    assert "nothing has changed since the last full sweep" in step["reason"]

    append(deltad, 1)
    step = step_of(deltad, "vacuum")
    assert days_until(step) == 1
    assert "the last VACUUM ended at" in step["reason"]
    assert len(scheduled_jobs(deltad)) == 1


def checkpointed(lake, name, days_ago, properties=None):
    folder = lake.rewritten(name, days_ago, properties)
    DeltaTable(folder).create_checkpoint()
    backdate(days_ago, *folder.rglob("*"))
    return folder


def test_an_expired_log_is_cleaned_up(start, lake):
    deltad = start(all=EVERY_TABLE)
    folder = register(deltad, checkpointed(lake, "t", 40))
    await_scheduled(deltad, "cleanup")
    assert not has_commit(folder, 0)
    assert DeltaTable(folder).version() == 1
    assert step_of(deltad, "cleanup")["reason"] == "the log has no commit below a checkpoint"


def test_a_restart_just_after_the_first_checkpoint_does_not_lose_the_cleanup(start, lake):
    deltad = start(enabled=False, all=EVERY_TABLE)
    register(deltad, lake.rewritten())
    plan_of(deltad)
    result_of(deltad, "checkpoint")
    deltad.stop()
    deltad.start()
    assert "the log below checkpoint 1 has expired" in step_of(deltad, "cleanup")["reason"]


def test_cleanup_heeds_the_tables_properties(start, lake):
    deltad = start(all=EVERY_TABLE)

    def cleanup_of(name, days_ago, properties):
        register(deltad, checkpointed(lake, name, days_ago, properties))
        step = step_of(deltad, "cleanup", name)
        assert scheduled_jobs(deltad, name) == []
        return step

    long = {"delta.logRetentionDuration": "interval 50 days"}
    short = {
        "delta.logRetentionDuration": "interval 1 hour",
        "delta.deletedFileRetentionDuration": "interval 1 hour",
    }
    assert days_until(cleanup_of("plain", 10, {})) == 20
    assert days_until(cleanup_of("long", 40, long)) == 10
    assert days_until(cleanup_of("short", 2, short)) == 5
    kept = cleanup_of("kept", 40, {"delta.enableExpiredLogCleanup": "false"})
    assert kept["reason"] == "the table's delta.enableExpiredLogCleanup is false"


def test_an_unreadable_retention_stops_deleting(start, lake):
    deltad = start(all=EAGER)
    register(deltad, lake.rewritten(properties={"delta.deletedFileRetentionDuration": "soon"}))
    for step in plan_of(deltad)["steps"][1:3]:
        assert step["at"] is None
        assert "delta.deletedFileRetentionDuration is not a duration" in step["reason"]
    assert scheduled_jobs(deltad) == []


def test_a_window_holds_back_a_vacuum_but_no_checkpoint(start, lake):
    now = datetime.now(UTC)
    opens = (now + timedelta(days=3)).replace(hour=22, minute=30, second=0, microsecond=0)
    window = f"{opens:%a} 22:30-02:00"
    around_now = f"{now - timedelta(hours=1):%a %H:%M}-{now + timedelta(hours=1):%H:%M}"
    deltad = start(
        shut=EAGER | {"window": window, "checkpoint_commits": 1},
        open=EAGER | {"tables": "open", "window": f"{window}, {around_now}"},
    )
    register(deltad, lake.rewritten())
    register(deltad, lake.rewritten("open"))
    await_scheduled(deltad, "vacuum", "open")
    await_scheduled(deltad, "checkpoint")

    step = step_of(deltad, "vacuum")
    assert step["at"] == opens.timestamp() * 1000
    assert step["reason"].endswith(f"it waits for the window {window} UTC")
    assert scheduled_jobs(deltad, type="vacuum") == []


def test_a_failed_job_is_not_repeated_at_once(start, lake):
    deltad = start(all=EAGER | {"checkpoint_commits": 1})
    properties = {"delta.setTransactionRetentionDuration": "soon"}
    register(deltad, lake.rewritten(days_ago=0, properties=properties))
    job = await_scheduled(deltad, "checkpoint", state="failed")
    step = step_of(deltad, "checkpoint")
    assert step["at"] >= job["finished"] + 60_000
    assert step["reason"].endswith(f"it has failed 1 time in a row: {job['error']['message']}")
    assert len(scheduled_jobs(deltad)) == 1


def test_a_log_that_has_gone_is_reported(start, lake):
    deltad = start(all=EVERY_TABLE)
    folder = register(deltad, lake.rewritten(days_ago=0))
    (folder / "_delta_log").rename(folder / "aside")
    plan = plan_of(deltad)
    assert not plan["scheduled"]
    assert "the table's log cannot be read" in plan["reason"]
    (folder / "aside").rename(folder / "_delta_log")
    assert plan_of(deltad)["scheduled"]


def throttled(make_deltad, minio, make_proxy, pause):
    """A deltad whose table is due a checkpoint by a commit that the store throttled."""
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    sections = scheduling(maintenance={"throttle_pause": pause})
    deltad = make_deltad([bucket.via(proxy.endpoint)], sections=sections)
    create(deltad, properties={"delta.checkpointInterval": "1"})
    proxy.answer("PUT", r"1\.json", 503, SLOW_DOWN)
    assert version_of(commit(deltad, add("a"))) == 1
    return deltad


def test_throttling_stops_only_scheduled_work(make_deltad, minio, make_proxy):
    deltad = throttled(make_deltad, minio, make_proxy, "1h")
    plan = plan_of(deltad)
    assert (plan["scheduled"], plan["reason"]) == (False, "storage lake is throttling requests")
    assert plan["steps"][0]["due"]
    assert scheduled_jobs(deltad) == []
    assert result_of(deltad, "checkpoint")["written"]


def test_scheduled_work_resumes_after_throttling(make_deltad, minio, make_proxy):
    await_scheduled(throttled(make_deltad, minio, make_proxy, "1s"), "checkpoint")


def test_lasting_throttling_stops_a_running_job(make_deltad, minio, make_proxy):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    sections = scheduling(maintenance={"throttle_pause": "3s"})
    deltad = make_deltad([bucket.via(proxy.endpoint)], sections=sections)
    create(deltad, properties={"delta.checkpointInterval": "1"})
    rule = proxy.answer("PUT", "checkpoint.parquet", 503, SLOW_DOWN, count=None)
    append(deltad, 1)
    rule.wait()
    job = wait_until(lambda: next((j for j in scheduled_jobs(deltad) if j["waiting"]), None))
    assert (job["waiting"], job["attempts"]) == ("storage lake is throttling requests", 0)
    rule.cancel()
    assert await_scheduled(deltad, "checkpoint")["id"] == job["id"]


def test_idle_tables_cost_one_listing_a_survey_and_none_at_a_restart(
    make_deltad, minio, make_proxy
):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    sections = scheduling(maintenance={"survey_interval": "3650d"})
    deltad = make_deltad([Storage.s3(bucket, endpoint=proxy.endpoint)], sections=sections)
    for number in range(20):
        create(deltad, f"idle{number}")
    before = ok(deltad.get("/v1/plan"))
    deltad.stop()
    requests = len(proxy.seen(path="idle"))

    deltad.start()
    assert ok(deltad.get("/v1/plan")) == before
    ok(deltad.get("/v1/tables/idle7/plan"))
    [listing] = proxy.seen(path="idle")[requests:]
    assert "list-type=2" in listing.path
