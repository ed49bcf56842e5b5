"""/metrics and /v1/overview: the numbers move as they should, and trouble is noticed."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from botocore.exceptions import ClientError

from harness import Principal, Storage, wait_until
from jobs import result_of, run_job
from monitoring import attention, overview, promtool, scrape
from tables import add, commit, commit_key, create, ndjson, ok, put, refused, version_of, write_log
from test_dynamodb import Spark, connect

QUICK = {"store_timeout": "1s", "owner_lease": "2s"}
T = "main.default.t"
REQUESTS = 'deltad_store_requests_total{storage="lake"}'
ERRORS = 'deltad_store_errors_total{storage="lake"}'


def by_front(numbers, name):
    prefix = f'deltad_{name}{{front="'
    return {k[len(prefix) : -2]: v for k, v in numbers.items() if k.startswith(prefix) and v}


def state(deltad, name, storage="lake"):
    return scrape(deltad)[f'deltad_storage_state{{storage="{storage}",state="{name}"}}']


@pytest.fixture
def proxied(make_deltad, make_proxy, minio):
    """Gives a daemon with a table `t`, and the proxy before its store."""

    def make(**server):
        bucket = minio.new_bucket()
        proxy = make_proxy(bucket)
        deltad = make_deltad([bucket.via(proxy.endpoint)], server=server)
        create(deltad, location=f"{bucket.url}/t")
        return deltad, proxy, bucket

    return make


def test_commits_and_conflicts_are_counted_by_front(make_deltad, minio):
    bucket = minio.new_bucket()
    deltad = make_deltad([bucket])
    location = create(deltad, location=f"{bucket.url}/t")
    version_of(commit(deltad, add("a")))
    assert commit(deltad, {"nonsense": 1}).status_code == 400
    version_of(put(deltad, location, 2, add("b")))
    assert put(deltad, location, 2, add("late")).status_code == 409
    gateway, key = deltad.s3_client(), {"Bucket": bucket.name, "Key": commit_key("t", 3)}
    gateway.put_object(**key, Body=ndjson(add("c")), IfNoneMatch="*")
    with pytest.raises(ClientError):
        gateway.put_object(**key, Body=ndjson(add("late")), IfNoneMatch="*")
    Spark(connect(deltad), bucket).write(4, add("d"))

    now, seen = scrape(deltad), overview(deltad)
    commits = {"rest": 2, "log": 1, "gateway": 1, "dynamodb": 1}
    assert by_front(now, "commits_total") == commits
    assert by_front(now, "commit_duration_seconds_count") == commits
    assert by_front(now, "commit_conflicts_total") == {"log": 1, "gateway": 1}
    assert by_front(now, "commit_refusals_total") == {"rest": 1}
    assert by_front(now, "commit_failures_total") == {}
    assert now["deltad_versions_total"] == 5
    assert {f["name"]: f["commits"] for f in seen["fronts"] if f["commits"]} == commits
    idle = {"bypassed": 0, "queued": 0, "pending_claims": 0}
    assert seen["totals"] == {"tables": 1, "commits": 5, "conflicts": 2} | idle
    assert seen["attention"] == []

    for span, step in (("15m", 5), ("24h", 300)):
        seen = overview(deltad, range=span)
        series = seen["series"]
        assert seen["step_seconds"] == step
        assert 0 <= seen["now"] - series[-1]["at"] < step * 1000
        assert all(b["at"] - a["at"] == step * 1000 for a, b in pairwise(series))
        assert [sum(p[name] for p in series) for name in ("commits", "conflicts")] == [5, 2]
        assert all((p["latency_p50_ms"] is None) == (p["commits"] == 0) for p in series)
    refused(deltad.get("/v1/overview?range=1y"), 400, "INVALID_ARGUMENT", "15m or 24h")
    promtool("check", "metrics", text=deltad.get("/metrics").text)


def test_a_workers_commit_is_maintenance_unless_a_request_waits_for_it(deltad, tmp_path):
    create(deltad)
    pq.write_table(pa.table({"id": [1]}), tmp_path / "row")
    for _ in range(2):
        ok(deltad.post("/v1/tables/t/append", data=(tmp_path / "row").read_bytes()), 201)
    result_of(deltad, "optimize")
    now = scrape(deltad)
    assert by_front(now, "commits_total") == {"rest": 3, "maintenance": 1}
    assert now['deltad_jobs_ended_total{type="optimize",state="succeeded"}'] == 1


def test_a_slow_store_shows_in_the_queue_and_the_latency(proxied):
    deltad, proxy, _ = proxied()
    hold = proxy.hold("PUT", r"0001\.json")
    with ThreadPoolExecutor() as pool:
        pool.submit(commit, deltad, add("a"))
        hold.wait()
        pool.submit(commit, deltad, add("b"))
        wait_until(lambda: scrape(deltad)["deltad_commits_queued"] == 1, "a queue")
        time.sleep(0.3)
        hold.release()
    now = scrape(deltad)
    assert now["deltad_commits_queued"] == 0
    assert now['deltad_commit_duration_seconds_bucket{front="rest",le="0.25"}'] <= 1
    assert now['deltad_commit_duration_seconds_bucket{front="rest",le="25"}'] == 3
    assert now['deltad_commit_duration_seconds_sum{front="rest"}'] >= 0.6
    last = [point for point in overview(deltad)["series"] if point["commits"]][-1]
    assert 250 <= last["latency_p50_ms"] <= last["latency_p99_ms"]


def test_store_requests_are_those_that_the_store_saw(proxied):
    deltad, proxy, bucket = proxied(owner_lease="1h")
    before = scrape(deltad)
    proxy.requests.clear()
    proxy.answer("PUT", r"0001\.json", 500, count=2)
    version_of(commit(deltad, add("a")))
    proxy.answer("PUT", "checkpoint", 500)
    result_of(deltad, "checkpoint")
    proxy.answer("PUT", "/t/data", 503, "<Error><Code>SlowDown</Code></Error>")
    with contextlib.suppress(ClientError):
        deltad.s3_client().put_object(Bucket=bucket.name, Key="t/data", Body=b"x")

    now = scrape(deltad)
    assert now[REQUESTS] - before[REQUESTS] == len(proxy.requests)
    assert now[ERRORS] - before[ERRORS] == 4
    assert [n['deltad_store_throttling{storage="lake"}'] for n in (before, now)] == [0, 1]
    assert attention(deltad) == [("store_throttling", "lake")]


def test_a_pending_claim_ages_until_the_store_is_back(proxied):
    deltad, proxy, _ = proxied(**QUICK)
    proxy.drop_request("PUT|GET", r"0001\.json", count=None)
    refused(commit(deltad, add("a")), 503, "COMMIT_OUTCOME_UNKNOWN")
    assert by_front(scrape(deltad), "commit_failures_total") == {"rest": 1}
    proxy.go_down()
    expected = [("storage_unreachable", "lake"), ("pending_claim", T)]
    wait_until(lambda: attention(deltad) == expected, "an old claim")
    now = scrape(deltad)
    assert now["deltad_claims_pending"] == 1
    assert now["deltad_oldest_claim_age_seconds"] >= 10
    assert (state(deltad, "unreachable"), state(deltad, "owned")) == (1, 0)

    proxy.clear()
    proxy.come_back()
    wait_until(lambda: attention(deltad) == [], "the claim to end")
    assert scrape(deltad)["deltad_oldest_claim_age_seconds"] == 0


def test_a_second_daemon_says_that_it_is_not_the_owner(make_deltad, tmp_path):
    storages = [Storage.folder(tmp_path / "lake", "lake")]
    principals = [Principal("root"), Principal("guest", "")]
    make_deltad(storages)
    second = make_deltad(storages, principals, wait_for="/healthz")
    wait_until(lambda: state(second, "other_owner"), "the owner record")
    assert attention(second) == [("storage_not_owned", "lake")]
    assert attention(second, "guest") == []


def test_a_bypass_is_critical_without_conditional_put(make_deltad, bucket):
    deltad = make_deltad([bucket])
    create(deltad, location=f"{bucket.url}/t")
    safe = ok(deltad.get("/v1/status"))["storages"][0]["conditional_put"] == "honoured"
    bucket.put(commit_key("t", 1), ndjson(add("around")))
    assert version_of(commit(deltad, add("a"))) == 2

    (item,) = overview(deltad)["attention"]
    expected = ("bypass", "warning") if safe else ("unsafe_bypass", "critical")
    assert (item["kind"], item["severity"], item["table"]) == (*expected, T)
    assert "version 1 " in item["message"]
    now = scrape(deltad)
    assert now['deltad_storage_conditional_put{storage="lake"}'] == safe
    assert now["deltad_bypassed_versions_total"] == 1
    assert now['deltad_storage_bypassed_tables{storage="lake"}'] == 1

    ok(deltad.post("/v1/tables/t/adopt"))
    assert attention(deltad) == []
    assert scrape(deltad)['deltad_storage_bypassed_tables{storage="lake"}'] == 0


def test_a_failed_job_needs_attention_until_a_later_one_succeeds(deltad):
    damaged = Path(commit_key(create(deltad).removeprefix("file://"), 1))
    damaged.write_text("not JSON\n")
    jobs = [run_job(deltad, "checkpoint") for _ in range(2)]
    (item,) = overview(deltad)["attention"]
    assert (item["kind"], item["table"], item["job"]) == ("job_failed", T, jobs[1]["id"])
    assert jobs[1]["error"]["message"] in item["message"]
    assert scrape(deltad)['deltad_jobs_ended_total{type="checkpoint",state="failed"}'] == 2

    damaged.unlink()
    result_of(deltad, "checkpoint")
    assert attention(deltad) == []


def test_a_caller_learns_of_no_table_that_it_may_not_read(make_deltad):
    narrow = Principal("narrow", "read:main.default.mine")
    deltad = make_deltad(principals=[Principal("root"), narrow, Principal("prometheus", "")])
    create(deltad, "mine")
    folder = create(deltad, "hidden").removeprefix("file://")
    write_log(folder, [add("around")], first=1)
    version_of(commit(deltad, add("a"), table="hidden"))
    Path(commit_key(folder, 3)).write_text("not JSON\n")
    run_job(deltad, "checkpoint", "hidden")
    for name in ("mine", "hidden"):
        ok(deltad.post(f"/v1/tables/{name}/freeze"))

    kinds = [kind for kind, table in attention(deltad) if "hidden" in table]
    assert kinds == ["bypass", "job_failed", "table_frozen"]
    assert attention(deltad, narrow) == [("table_frozen", "main.default.mine")]
    assert overview(deltad, narrow)["totals"]["tables"] == 1
    assert scrape(deltad, principal="prometheus")['deltad_tables{mode="frozen"}'] == 2
    assert "hidden" not in deltad.get("/metrics").text
    for route in ("/metrics", "/v1/overview"):
        refused(deltad.get(route, token=""), 401, "UNAUTHENTICATED")


def test_many_of_a_kind_are_summed_up(deltad):
    for n in range(23):
        create(deltad, f"t{n}")
        ok(deltad.post(f"/v1/tables/t{n}/freeze"))
    items = overview(deltad)["attention"]
    assert len(items) == 21
    assert items[-1]["message"] == "there are 23 frozen tables in all"


def test_the_cache_a_folder_and_the_process(make_deltad):
    deltad = make_deltad(server={"cache_size": "1"})
    create(deltad, "a")
    create(deltad, "b")
    before = scrape(deltad)
    for name in "aaab":
        ok(deltad.get(f"/v1/tables/{name}/snapshot"))
    now = scrape(deltad)
    moved = {name: now[name] - before[name] for name in now}
    assert [moved[f"deltad_cache_{n}_total"] for n in ("hits", "misses", "evictions")] == [2, 2, 1]
    assert now["deltad_cache_snapshots"] == now["deltad_cache_budget_bytes"] == 1
    assert now["deltad_cache_bytes"] > 0
    assert moved['deltad_store_requests_total{storage="warehouse"}'] >= 4
    assert now['deltad_store_errors_total{storage="warehouse"}'] == 0
    assert 2**20 < now["process_resident_memory_bytes"] < 2 * deltad.peak_memory_bytes()
    version = ok(deltad.get("/v1/status"))["version"]
    assert now[f'deltad_build_info{{version="{version}"}}'] == 1
