"""A store that fails, a full disk, lost replies and lost state, on real S3 servers."""

import json
import resource
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from botocore.exceptions import ClientError

from harness import Storage, wait_until
from harness.fault_proxy import Reply
from tables import (
    SCHEMA,
    add,
    added,
    await_status,
    commit,
    commit_key,
    create,
    creation,
    ndjson,
    ok,
    paths,
    put,
    read_log,
    refused,
    version_of,
)

QUICK = {"store_timeout": "1s", "owner_lease": "2s"}
VERSION_1 = r"0001\.json"
OWNER = "_deltad/owner.json"
QUICK_HANDOVER_S = 4


def s3_error(code):
    return f"<Error><Code>{code}</Code><Message>on purpose</Message></Error>"


@pytest.fixture
def proxy(make_proxy, bucket):
    return make_proxy(bucket)


@pytest.fixture
def deltad(make_deltad, bucket, proxy):
    """Has the table `t`, and reaches the bucket through the proxy."""
    daemon = make_deltad([bucket.via(proxy.endpoint)], server=QUICK)
    create(daemon, location=f"{bucket.url}/t")
    return daemon


def until_available(send):
    responses = []
    wait_until(lambda: responses.append(send()) or responses[-1].status_code != 503, "recovery", 30)
    return responses[-1]


def unavailable(response):
    assert response.status_code == 503, response.text
    assert int(response.headers["Retry-After"]) > 0


def test_a_write_that_collides_with_its_own_success_is_one_commit(deltad, bucket, proxy):
    proxy.drop_reply("PUT", VERSION_1)
    collision = proxy.answer("PUT", VERSION_1, 412, s3_error("PreconditionFailed"))
    assert version_of(commit(deltad, add("a"))) == 1
    assert collision.hits == 1
    assert added(read_log(bucket, "t")) == [("a", 1)]


def test_an_unknown_outcome_is_reported_as_unknown_and_deletes_nothing(deltad, bucket, proxy):
    bucket.put("t/a", b"data")
    proxy.requests.clear()
    proxy.drop_reply("PUT", VERSION_1, count=None)
    proxy.drop_request("GET", VERSION_1, count=None)
    refused(commit(deltad, add("a"), key="k"), 503, "COMMIT_OUTCOME_UNKNOWN")
    assert ok(deltad.get("/v1/status"))["commits"]["pending_claims"] == 1
    proxy.clear()
    assert version_of(until_available(lambda: commit(deltad, add("a"), key="k"))) == 1
    assert added(read_log(bucket, "t")) == [("a", 1)]
    assert proxy.seen("DELETE|POST") == []


def test_a_put_that_lands_after_a_crash_overwrites_nothing(deltad, bucket, proxy):
    hold = proxy.hold("PUT", VERSION_1)
    with ThreadPoolExecutor(1) as pool:
        doomed = pool.submit(put, deltad, f"{bucket.url}/t", 1, add("slow"))
        hold.wait()
        deltad.kill()
        assert isinstance(doomed.exception(), requests.ConnectionError)
    deltad.start()
    refused(put(deltad, f"{bucket.url}/t", 1, add("rival")), 409, "VERSION_EXISTS")
    hold.release()
    assert version_of(put(deltad, f"{bucket.url}/t", 1, add("slow"))) == 1
    assert added(read_log(bucket, "t")) == [("slow", 1)]


@pytest.mark.parametrize("landed", [True, False])
def test_a_restart_counts_only_the_versions_that_it_writes(deltad, proxy, landed):
    hold = proxy.hold("PUT", VERSION_1, reply=landed)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(commit, deltad, add("a"))
        hold.wait()
        deltad.kill()
    deltad.start()
    assert version_of(until_available(lambda: commit(deltad, add("b")))) == 2
    assert ok(deltad.get("/v1/status"))["commits"]["versions"] == (1 if landed else 2)


def test_a_create_with_an_unknown_outcome_can_be_sent_again(deltad, bucket, proxy):
    request = {"name": "u", "location": f"{bucket.url}/u", "schema": SCHEMA}
    proxy.drop_request("PUT", r"0000\.json", count=None)
    refused(deltad.post("/v1/tables", request), 503, "COMMIT_OUTCOME_UNKNOWN")
    proxy.clear()
    wait_until(lambda: bucket.keys("u/"), "the claim to be rolled forward", 30)
    assert version_of(deltad.post("/v1/tables", request)) == 0


@pytest.mark.parametrize("bucket", ["minio"], indirect=True)
@pytest.mark.parametrize("front", ["commit", "put"])
def test_a_direct_conditional_writer_may_win_the_race(deltad, bucket, proxy, front):
    def overtake(request):
        bucket.put(commit_key("t", 1), ndjson(add("direct")))
        return proxy.forward(request)

    proxy.rule("PUT", VERSION_1, overtake)
    if front == "commit":
        assert version_of(commit(deltad, add("a"))) == 2
    else:
        refused(put(deltad, f"{bucket.url}/t", 1, add("a")), 409, "VERSION_EXISTS")
        assert version_of(put(deltad, f"{bucket.url}/t", 2, add("a"))) == 2
    assert added(read_log(bucket, "t")) == [("direct", 1), ("a", 2)]
    assert ok(deltad.get("/v1/status"))["commits"]["bypassed"] == 1


def test_a_store_that_is_down_gets_503_until_it_is_back(deltad, bucket, proxy):
    proxy.go_down()
    with ThreadPoolExecutor(4) as pool:
        calls = [
            pool.submit(commit, deltad, add("a"), key="k"),
            pool.submit(deltad.get, "/v1/tables/t/snapshot"),
            pool.submit(deltad.get, "/v1/tables/t/history"),
            pool.submit(deltad.post, "/v1/tables", {"name": "u", "schema": SCHEMA}),
        ]
    for call in calls:
        unavailable(call.result())
    wait_until(lambda: deltad.get("/readyz").status_code == 503, "/readyz to notice")
    ok(deltad.get("/healthz"))

    proxy.come_back()
    deltad.wait_for("/readyz")
    assert version_of(until_available(lambda: commit(deltad, add("a"), key="k"))) == 1
    assert paths(deltad) == ["a"]


@pytest.mark.parametrize("bucket", ["minio"], indirect=True)
def test_a_store_that_is_down_at_the_start_holds_up_no_other(make_deltad, bucket, proxy, tmp_path):
    proxy.go_down()
    storages = [bucket.via(proxy.endpoint), Storage.folder(tmp_path / "local")]
    deltad = make_deltad(storages, server=QUICK, wait_for="/healthz")
    create(deltad, "local", location=f"{tmp_path}/local/t")
    status = await_status(deltad, lambda status: status["storages"][0]["state"] == "unreachable")
    assert status["storages"][1]["state"] == "owned"
    assert bucket.secret_access_key not in str(status) + deltad.log
    proxy.come_back()
    deltad.wait_for("/readyz")
    create(deltad)


def test_a_full_store_gets_503_until_it_has_room(deltad, bucket, proxy):
    proxy.answer("PUT", "", 507, s3_error("XMinioStorageFull"), count=None)
    unavailable(commit(deltad, add("a"), key="k"))
    proxy.clear()
    assert version_of(until_available(lambda: commit(deltad, add("a"), key="k"))) == 1
    assert added(read_log(bucket, "t")) == [("a", 1)]


def test_a_full_disk_gets_503_until_it_has_room(make_deltad):
    deltad = make_deltad()
    create(deltad)
    unlimited = resource.prlimit(deltad.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(deltad.pid, resource.RLIMIT_FSIZE, (4096, unlimited[1]))
    refused(commit(deltad, add("a"), key="k"), 503, "STATE_UNAVAILABLE", "data directory")
    unavailable(deltad.post("/v1/tables", {"name": "u", "schema": SCHEMA}))
    unavailable(deltad.delete("/v1/tables/t"))
    assert paths(deltad) == []

    resource.prlimit(deltad.pid, resource.RLIMIT_FSIZE, unlimited)
    assert version_of(commit(deltad, add("a"), key="k")) == 1
    create(deltad, "u")


def test_the_probe_reports_what_the_store_does(deltad, bucket, request):
    server = request.getfixturevalue(request.node.callspec.params["bucket"])
    (storage,) = ok(deltad.get("/v1/status"))["storages"]
    verdicts = {"garage": ["ignored"], "minio": ["honoured"], "moto": ["honoured", "ignored"]}
    assert storage["conditional_put"] in verdicts[server.kind]
    assert [key for key in bucket.keys("_deltad/") if "/catalog/" not in key] == [OWNER]


def test_a_store_that_rejects_the_condition_is_not_sent_it(make_deltad, bucket, proxy):
    def reject_condition(request):
        if "If-None-Match" in request.headers:
            return Reply(501, [], s3_error("NotImplemented").encode())
        return proxy.forward(request)

    proxy.rule("PUT", "", reject_condition, count=None)
    deltad = make_deltad([bucket.via(proxy.endpoint)])
    create(deltad)
    assert version_of(commit(deltad, add("a"))) == 1
    assert ok(deltad.get("/v1/status"))["storages"][0]["conditional_put"] == "rejected"


def test_a_listing_that_hides_the_log_is_not_believed(deltad, bucket, proxy):
    original = bucket.get(commit_key("t", 0))
    deltad.stop()
    deltad.start()
    empty = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"
    proxy.answer("GET", "list-type", 200, empty, count=None)
    refused(put(deltad, f"{bucket.url}/t", 0, *creation()), 422, "CORRUPT_LOG", "as empty")
    assert bucket.get(commit_key("t", 0)) == original


@pytest.mark.parametrize("bucket", ["minio"], indirect=True)
def test_readers_that_fill_their_lane_hold_up_no_commit(make_deltad, bucket, proxy):
    deltad = make_deltad([bucket.via(proxy.endpoint)], server={"store_timeout": "60s"})
    create(deltad, "slow")
    create(deltad)
    hold = proxy.hold("GET", "list-type.*slow|slow.*list-type", count=None)
    with ThreadPoolExecutor(40) as pool:
        for _ in range(40):
            pool.submit(deltad.get, "/v1/tables/slow/history")
        hold.wait(32)
        response = commit(deltad, add("a"))
        hold.released.set()
    assert version_of(response) == 1


def ownership(deltad, state):
    await_status(deltad, lambda status: status["storages"][0]["state"] == state)


def test_with_the_state_wiped_a_commit_keeps_its_bytes(deltad, bucket):
    location = f"{bucket.url}/t"
    ok(put(deltad, location, 1, add("original")), 201)
    deltad.kill()
    shutil.rmtree(deltad.data_dir)
    deltad.start(wait_for="/healthz")
    refused(put(deltad, location, 1, add("late")), 409, "VERSION_EXISTS")
    refused(put(deltad, location, 2, add("late")), 503, "NOT_OWNER", "deltactl takeover lake")

    with pytest.raises(ClientError, match="takeover"):
        deltad.s3_client().delete_object(Bucket=bucket.name, Key=commit_key("t", 1))

    assert ok(deltad.post("/v1/storages/lake/takeover"), 202)["state"] == "taking_over"
    deltad.kill()
    deltad.start(wait_for="/healthz")
    refused(put(deltad, location, 2, add("late")), 503, "NOT_OWNER", "being taken over")
    deltad.wait_for("/readyz")
    assert version_of(put(deltad, location, 2, add("late"))) == 2
    assert added(read_log(bucket, "t")) == [("original", 1), ("late", 2)]


@pytest.mark.parametrize("bucket", ["garage"], indirect=True)
def test_an_owner_that_is_cut_off_stops_before_its_successor_starts(
    make_deltad, deltad, bucket, proxy
):
    location = f"{bucket.url}/t"
    successor = make_deltad([bucket], server=QUICK, wait_for="/healthz")
    ownership(successor, "other_owner")
    assert version_of(put(deltad, location, 1, add("a"))) == 1

    proxy.drop_request("GET", "owner.json", count=None)
    ok(successor.post("/v1/storages/lake/takeover"), 202)
    successor.wait_for("/readyz")
    unavailable(put(deltad, location, 2, add("old owner")))
    proxy.clear()
    ownership(deltad, "other_owner")
    assert version_of(put(successor, location, 2, add("b"))) == 2
    assert added(read_log(bucket, "t")) == [("a", 1), ("b", 2)]


def take_over_amid(deltad, proxy, interfere):
    """Wipes the state and takes over. `interfere` runs once, before the wait's first check ends."""
    pending = [interfere]

    def read(request):
        if pending and "its old owner may write" in deltad.log:
            pending.pop()()
        return proxy.forward(request)

    deltad.kill()
    shutil.rmtree(deltad.data_dir)
    deltad.start(wait_for="/healthz")
    proxy.rule("GET", OWNER, read, count=None)
    ok(deltad.post("/v1/storages/lake/takeover"), 202)


def test_an_old_owners_late_record_only_prolongs_a_takeover(deltad, bucket, proxy):
    deltad.kill()
    late = proxy.hold("PUT", OWNER)
    deltad.start(wait_for="/healthz")
    late.wait()
    landed = []

    def land():
        time.sleep(0.1)  # so that the first wait's end cannot pass for the second's
        landed.append(time.time())
        late.release()

    take_over_amid(deltad, proxy, land)
    deltad.wait_for("/readyz")
    assert late.parked[0].status == 200
    record = json.loads(bucket.get(OWNER))
    assert record["daemon_id"] != json.loads(late.parked[0].body)["daemon_id"]
    assert time.time() >= record["writes_from_ms"] / 1000 >= landed[0] + QUICK_HANDOVER_S
    assert version_of(commit(deltad, add("a"))) == 1


@pytest.mark.parametrize("bucket", ["garage"], indirect=True)
def test_a_late_record_from_a_fast_clock_cannot_shorten_a_takeover(deltad, bucket, proxy):
    old = json.loads(bucket.get(OWNER)) | {"started_ms": int(time.time() + 3600) * 1000}
    bucket.put(OWNER, json.dumps(old | {"handover_ms": 6000}).encode())
    began = time.time()
    take_over_amid(deltad, proxy, lambda: bucket.put(OWNER, json.dumps(old).encode()))
    deltad.wait_for("/readyz")
    record = json.loads(bucket.get(OWNER))
    assert time.time() >= record["writes_from_ms"] / 1000 >= began + 6
    assert record["handover_ms"] == 6000, "a successor must wait for the first owner too"


@pytest.mark.parametrize("bucket", ["garage"], indirect=True)
@pytest.mark.parametrize("format, problem", [(1, "started on elsewhere"), (2, "newer deltad")])
def test_a_takeover_yields_to_a_later_one(deltad, bucket, proxy, format, problem):
    rival = json.loads(bucket.get(OWNER)) | {"format": format, "host": "elsewhere"}

    def take_back():
        rival["started_ms"] = int(time.time() * 1000)
        bucket.put(OWNER, json.dumps(rival).encode())

    take_over_amid(deltad, proxy, take_back)
    await_status(deltad, lambda status: problem in str(status["storages"]))
    ownership(deltad, "other_owner")
    assert json.loads(bucket.get(OWNER)) == rival


@pytest.mark.parametrize("bucket", ["garage"], indirect=True)
def test_a_daemon_on_a_copy_of_the_data_directory_displaces_the_first(make_deltad, deltad, bucket):
    copy = make_deltad([bucket], server=QUICK, start=False)
    shutil.copytree(deltad.data_dir, copy.data_dir)
    copy.start()
    ownership(deltad, "other_owner")
    refused(commit(deltad, add("a")), 503, "NOT_OWNER")
    assert version_of(commit(copy, add("b"))) == 1


@pytest.mark.parametrize("bucket", ["minio"], indirect=True)
def test_sigterm_lets_a_commit_in_flight_finish(deltad, bucket, proxy):
    hold = proxy.hold("PUT", VERSION_1)
    with ThreadPoolExecutor(2) as pool:
        answer = pool.submit(commit, deltad, add("a"))
        hold.wait()
        stopped = pool.submit(deltad.stop)
        wait_until(lambda: "stopping" in deltad.log, "deltad to stop")
        hold.release()
    stopped.result()
    assert version_of(answer.result()) == 1
