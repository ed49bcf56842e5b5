"""The DynamoDB front, with boto3 sending what Spark and delta-rs send."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from harness import Principal, Storage
from tables import add, added, commit, commit_key, create, creation, ndjson, ok, read_log

TAKEN = "ConditionalCheckFailedException"
INVALID = "ValidationException"
DENIED = "AccessDeniedException"
IF_ABSENT = "attribute_not_exists(tablePath) and attribute_not_exists(fileName)"


def connect(deltad, who=None, secret=None, region="eu-north-1"):
    who = deltad.principal(who) or Principal("anyone")
    return boto3.client(
        "dynamodb",
        endpoint_url=deltad.url,
        aws_access_key_id=who.name,
        aws_secret_access_key=secret or who.secret,
        region_name=region,
        config=Config(retries={"total_max_attempts": 1}),
    )


def fails(code, call, *arguments, naming="", **options):
    with pytest.raises(ClientError) as caught:
        call(*arguments, **options)
    error, reply = caught.value.response["Error"], caught.value.response["ResponseMetadata"]
    assert error["Code"] == code, error
    assert naming in error["Message"]
    assert reply["HTTPStatusCode"] == (503 if code == "ServiceUnavailable" else 400)
    assert ("retry-after" in reply["HTTPHeaders"]) == (code == "ServiceUnavailable")


class LogStore:
    """One client's requests about one table."""

    def __init__(self, client, bucket, table="t", lock_table="delta_log"):
        self.client, self.bucket, self.table = client, bucket, table
        self.lock_table = {"TableName": lock_table}
        self.path = self.spell(f"{bucket.name}/{table}")

    def key(self, version):
        return {"tablePath": {"S": self.path}, "fileName": {"S": f"{version:020}.json"}}

    def item(self, version, temp, complete="false"):
        return self.key(version) | {"tempPath": {"S": temp}, "complete": {"S": complete}}

    def stage(self, version, *actions):
        temp = self.temp_path(version)
        self.bucket.put(f"{self.table}/_delta_log/{temp}", ndjson(*actions))
        return temp

    def claim(self, version, temp):
        self.client.put_item(**self.lock_table, Item=self.item(version, temp), **self.condition)

    def write(self, version, *actions):
        temp = self.stage(version, *actions)
        self.claim(version, temp)
        return temp

    def get(self, version):
        reply = self.client.get_item(**self.lock_table, Key=self.key(version), ConsistentRead=True)
        return reply.get("Item")

    def newest(self):
        order = {"ConsistentRead": True, "ScanIndexForward": False, "Limit": 1}
        items = self.client.query(**self.lock_table, **order, **self.key_condition)["Items"]
        if not items:
            return None
        assert items[0]["tablePath"] == {"S": self.path}
        assert items[0]["complete"] == {"S": "true"}
        return int(items[0]["fileName"]["S"].removesuffix(".json"))

    def temp_files(self):
        return [key for key in self.bucket.keys(f"{self.table}/") if ".tmp" in key]


class Spark(LogStore):
    def spell(self, path):
        return f"s3a://{path}"

    def temp_path(self, version):
        return f".tmp/{version:020}.json.{uuid.uuid4()}"

    @property
    def condition(self):
        return {"Expected": {"fileName": {"Exists": False}}}

    @property
    def key_condition(self):
        equal = {"ComparisonOperator": "EQ", "AttributeValueList": [{"S": self.path}]}
        return {"KeyConditions": {"tablePath": equal}}

    def complete(self, version, temp, expiry="expireTime"):
        item = self.item(version, temp, "true") | {expiry: {"N": "1"}}
        self.client.put_item(**self.lock_table, Item=item)


class DeltaRs(LogStore):
    def spell(self, path):
        return f"s3://{quote(path)}"

    def temp_path(self, _version):
        return f"_commit_{uuid.uuid4()}.json.tmp"

    @property
    def condition(self):
        return {"ConditionExpression": IF_ABSENT}

    @property
    def key_condition(self):
        values = {":tn": {"S": self.path}}
        return {"KeyConditionExpression": "tablePath = :tn", "ExpressionAttributeValues": values}

    def complete(self, version, _temp):
        self.client.update_item(
            **self.lock_table,
            Key=self.key(version),
            UpdateExpression="SET complete = :c, expireTime = :e",
            ConditionExpression="complete = :f",
            ExpressionAttributeValues={":c": {"S": "true"}, ":e": {"N": "1"}, ":f": {"S": "false"}},
        )

    def abort(self, version):
        self.client.delete_item(
            **self.lock_table,
            Key=self.key(version),
            ConditionExpression=f"(complete = :f) or ({IF_ABSENT})",
            ExpressionAttributeValues={":f": {"S": "false"}},
        )


@pytest.fixture
def bucket(garage):
    return garage.new_bucket()


@pytest.fixture
def deltad(make_deltad, bucket):
    principals = [
        Principal("root"),
        Principal("etl", f"write:{bucket.url}/t/"),
        Principal("viewer", "read:*"),
    ]
    return make_deltad([bucket], principals)


@pytest.fixture
def client(deltad):
    return connect(deltad)


@pytest.fixture(params=[Spark, DeltaRs])
def dialect(request):
    return request.param


@pytest.fixture
def store(dialect, client, bucket):
    return dialect(client, bucket)


@pytest.fixture
def faulty(make_deltad, make_proxy, bucket):
    """A client of a deltad whose store is behind a proxy, and that proxy."""
    proxy = make_proxy(bucket)
    return connect(make_deltad([Storage.s3(bucket, endpoint=proxy.endpoint)])), proxy


def wipe(bucket, table="t"):
    for key in bucket.keys(f"{table}/"):
        bucket.delete(key)


def test_a_claim_is_the_whole_commit(deltad, store, bucket):
    assert store.newest() is None
    assert store.get(0) is None
    store.write(0, *creation())
    temp = store.write(1, add("a"))
    assert added(read_log(bucket, "t")) == [("a", 1)]
    assert store.temp_files() == []
    assert store.get(1).items() >= (store.key(1) | {"complete": {"S": "true"}}).items()
    store.complete(1, temp)
    assert store.newest() == 1
    assert store.get(2) is None
    assert [table["version"] for table in ok(deltad.get("/v1/tables"))["tables"]] == [1]


def test_every_lock_table_exists(client):
    assert client.describe_table(TableName="any")["Table"]["TableStatus"] == "ACTIVE"
    made = client.create_table(
        TableName="other",
        AttributeDefinitions=[{"AttributeName": "tablePath", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "tablePath", "KeyType": "HASH"}],
        BillingMode="PAY_PER_REQUEST",
    )["TableDescription"]
    assert (made["TableName"], made["TableStatus"]) == ("other", "ACTIVE")


def test_one_of_many_claims_wins_and_losers_keep_their_files(client, bucket):
    stores = [dialect(client, bucket) for dialect in (Spark, DeltaRs) * 4]
    stores[0].write(0, *creation())
    temps = [store.stage(1, add(str(number))) for number, store in enumerate(stores)]
    with ThreadPoolExecutor(len(stores)) as pool:
        claims = [pool.submit(s.claim, 1, temp) for s, temp in zip(stores, temps, strict=True)]
    (winner,) = [number for number, claim in enumerate(claims) if not claim.exception()]
    assert {c.exception().response["Error"]["Code"] for c in claims if c.exception()} == {TAKEN}
    assert added(read_log(bucket, "t")) == [(str(winner), 1)]
    assert len(stores[0].temp_files()) == len(stores) - 1


def test_a_large_commit_arrives_whole(store, bucket):
    store.write(0, *creation(), *(add(f"{number:0200}") for number in range(3000)))
    assert len(added(read_log(bucket, "t"))) == 3000


def test_a_stalled_writer_cannot_reclaim_a_version(store, bucket):
    store.write(0, *creation())
    stalled = store.stage(1, add("stalled"))
    store.complete(1, store.write(1, add("a")))  # with an expiry long past
    store.write(2, add("b"))
    fails(TAKEN, store.claim, 1, stalled)
    bucket.delete(commit_key("t", 1))  # as log cleanup does
    fails(TAKEN, store.claim, 1, stalled)
    assert commit_key("t", 1) not in bucket.keys("t/")


def test_a_table_made_anew_has_no_old_entries(store, bucket):
    store.write(0, *creation())
    store.write(1, add("old"))
    wipe(bucket)
    assert store.newest() is None
    assert store.get(0) is None
    store.write(0, *creation(str(uuid.uuid4())))
    assert store.newest() == 0
    store.write(1, add("new"))
    assert added(read_log(bucket, "t")) == [("new", 1)]


def test_a_retried_claim_succeeds_again_and_no_other_does(deltad, store, bucket):
    store.write(0, *creation())
    temp = store.write(1, add("a"))
    store.claim(1, temp)
    store.write(2, add("b"))
    deltad.kill()
    deltad.start()
    store.claim(1, temp)
    fails("ServiceUnavailable", store.claim, 1, store.temp_path(1))
    fails(TAKEN, store.claim, 1, store.stage(1, add("a")))
    fails("ServiceUnavailable", type(store)(connect(deltad, "etl"), bucket).claim, 1, temp)
    assert added(read_log(bucket, "t")) == [("a", 1), ("b", 2)]


def test_a_missing_temporary_file_leaves_no_gap(store, bucket):
    store.write(0, *creation())
    temp = store.temp_path(1)
    fails(INVALID, store.claim, 1, temp, naming="does not exist")
    fails(INVALID, store.complete, 1, temp, naming="not in the log")
    fails(INVALID, store.write, 2, add("a"), naming="gap")
    assert store.newest() == 0
    assert len(read_log(bucket, "t")) == 1


def test_an_abort_never_frees_a_version(faulty, bucket):
    client, proxy = faulty
    store = DeltaRs(client, bucket)
    store.write(0, *creation())
    hold = proxy.hold("PUT", r"0001\.json")
    store.abort(1)
    with ThreadPoolExecutor(3) as pool:
        first = pool.submit(store.write, 1, add("first"))
        hold.wait()
        abort = pool.submit(store.abort, 1)
        second = pool.submit(store.write, 1, add("second"))
        hold.release()
        first.result()
        fails(TAKEN, second.result)
        fails(TAKEN, abort.result)
    assert added(read_log(bucket, "t")) == [("first", 1)]


def test_a_recovery_that_rewrites_the_same_bytes_does_no_harm(store, bucket):
    store.write(0, *creation())
    temp = store.write(1, add("a"))
    where = {"Bucket": bucket.name, "Key": commit_key("t", 1)}
    before = bucket.client.head_object(**where)["ETag"]
    upload = where | {"UploadId": bucket.client.create_multipart_upload(**where)["UploadId"]}
    part = bucket.client.upload_part(**upload, PartNumber=1, Body=ndjson(add("a")))
    parts = {"Parts": [{"PartNumber": 1, "ETag": part["ETag"]}]}
    assert (
        bucket.client.complete_multipart_upload(**upload, MultipartUpload=parts)["ETag"] != before
    )
    store.claim(1, temp)
    store.write(2, add("b"))
    assert added(read_log(bucket, "t")) == [("a", 1), ("b", 2)]


def test_delta_rs_gets_no_success_while_both_files_exist(faulty, bucket):
    client, proxy = faulty
    refusal = proxy.answer("DELETE|POST", "", 403, count=None)
    Spark(client, bucket).write(0, *creation())
    store = DeltaRs(client, bucket)
    temp = store.stage(1, add("a"))
    fails("ServiceUnavailable", store.claim, 1, temp, naming="version 1 is committed")
    assert store.newest() == 1
    refusal.cancel()
    store.claim(1, temp)
    assert f"t/_delta_log/{temp}" not in store.temp_files()
    assert added(read_log(bucket, "t")) == [("a", 1)]


def test_a_late_completion_resurrects_nothing(client, bucket):
    store = Spark(client, bucket)
    temp = store.write(0, *creation())
    store.complete(0, temp, expiry="commitTime")
    wipe(bucket)
    fails(INVALID, store.complete, 0, temp, naming="not in the log")
    assert store.get(0) is None
    assert store.newest() is None


def test_the_newest_entry_counts_commits_by_any_route(deltad, store, bucket):
    create(deltad, location=f"{bucket.url}/t")
    ok(commit(deltad, add("rest")), 201)
    assert store.newest() == 1
    bucket.put(commit_key("t", 2), ndjson(add("direct")))
    assert store.newest() == 2


def test_schemes_slashes_and_lock_tables_share_one_lock(client, bucket):
    Spark(client, bucket).write(0, *creation())
    for dialect in (Spark, DeltaRs):
        for path in ("s3://{}/t", "s3a://{}/t", "s3n://{}/t", "s3://{}/t/"):
            store = dialect(client, bucket, lock_table=f"locks-{uuid.uuid4()}")
            store.path = path.format(bucket.name)
            assert store.newest() == 0
            assert store.get(0)["tablePath"] == {"S": store.path}
            fails(TAKEN, store.write, 0, *creation())


def test_escapes_are_read_as_each_client_means_them(client, bucket):
    tables = ["a b", "a%20b", "größe+1"]
    for table in tables:
        spark, delta_rs = Spark(client, bucket, table), DeltaRs(client, bucket, table)
        assert spark.get(0) is None
        spark.write(0, *creation())
        assert delta_rs.newest() == 0
        delta_rs.complete(1, delta_rs.write(1, add(f"{len(table)}")))
        fails(TAKEN, spark.write, 1, add("late"))
        assert spark.newest() == 1
    for table in tables:
        assert added(read_log(bucket, table)) == [(f"{len(table)}", 1)]
    spark, delta_rs = Spark(client, bucket, "a%20b"), DeltaRs(client, bucket, "a%20b")
    fails(INVALID, spark.claim, 2, delta_rs.stage(2, add("x")), naming="unclear")


def test_either_temporary_name_goes_with_either_condition(client, bucket):
    spark, delta_rs = Spark(client, bucket), DeltaRs(client, bucket)
    spark.claim(0, delta_rs.stage(0, *creation()))
    delta_rs.claim(1, spark.stage(1, add("a")))
    assert added(read_log(bucket, "t")) == [("a", 1)]


def test_a_store_that_refuses_is_an_outage_and_not_an_answer(faulty, dialect, bucket):
    client, proxy = faulty
    store = dialect(client, bucket)
    store.write(0, *creation())
    temp = store.stage(1, add("a"))
    outage = proxy.answer(".*", "_delta_log", 403, count=None)
    fails("ServiceUnavailable", store.claim, 1, temp)
    fails("ServiceUnavailable", store.complete, 0, temp)
    fails("ServiceUnavailable", store.get, 0)
    fails("ServiceUnavailable", store.newest)
    outage.cancel()
    store.claim(1, temp)
    assert added(read_log(bucket, "t")) == [("a", 1)]


def test_grants(deltad, dialect, bucket):
    etl, viewer = connect(deltad, "etl"), connect(deltad, "viewer")
    temp = dialect(etl, bucket).write(0, *creation())
    other = dialect(etl, bucket, "t2")
    fails(DENIED, other.write, 0, *creation())
    fails(DENIED, other.newest)
    fails(DENIED, other.get, 0)
    reader = dialect(viewer, bucket)
    assert reader.newest() == 0
    fails(DENIED, reader.write, 1, add("a"))
    fails(DENIED, reader.complete, 0, temp)
    fails(DENIED, DeltaRs(viewer, bucket).abort, 0)
    assert len(other.temp_files()) == len(reader.temp_files()) == 1
    assert len(read_log(bucket, "t")) == 1


def test_signatures(deltad, client):
    def describe(caller):
        return caller.describe_table(TableName="delta_log")

    fails("InvalidSignatureException", describe, connect(deltad, secret="wrong"))
    fails("UnrecognizedClientException", describe, connect(deltad, Principal("stranger")))
    unsigned = deltad.post("/", {}, token="", headers={"X-Amz-Target": "DynamoDB_20120810.Query"})
    assert unsigned.status_code == 400
    assert unsigned.headers["Content-Type"] == "application/x-amz-json-1.0"
    kind = "com.amazonaws.dynamodb.v20120810#IncompleteSignatureException"
    assert unsigned.json()["__type"] == kind

    def change_body(request, **_):
        request.body = request.body.replace(b"delta_log", b"other_log")

    assert describe(client)["Table"]["TableName"] == "delta_log"
    client.meta.events.register("before-send", change_body)
    fails("InvalidSignatureException", describe, client)


def test_a_table_outside_the_storages_has_no_entries_and_takes_no_claim(store):
    store.path = "s3://elsewhere/t"
    assert store.newest() is None
    assert store.get(0) is None
    fails(INVALID, store.claim, 0, store.temp_path(0), naming="storage")


def test_only_a_temporary_file_with_a_valid_commit_is_taken(store, bucket):
    store.write(0, *creation())
    name = uuid.uuid4()
    for temp in (
        f"{0:020}.json",
        f".tmp/{2:020}.json.{name}",
        f"../_commit_{name}.json.tmp",
        f"_commit_{name}.json.tmp/x",
        "_commit_1.json.tmp",
        "",
    ):
        fails(INVALID, store.claim, 1, temp, naming="tempPath")
    fails(INVALID, store.write, 1, "no action")
    assert len(read_log(bucket, "t")) == len(store.temp_files()) == 1


def test_what_is_not_understood_is_refused(make_deltad, bucket):
    deltad = make_deltad([bucket])
    store = DeltaRs(connect(deltad), bucket)
    temp = store.stage(0, *creation())
    item, key = store.item(0, temp), {"Key": store.key(0)}
    claim = {"Item": item, "ConditionExpression": IF_ABSENT}
    query = store.key_condition | {"Limit": 1, "ScanIndexForward": False}
    for operation, request, naming in [
        ("Scan", {}, "Scan"),
        ("DeleteTable", {}, "DeleteTable"),
        ("DescribeTable", {"TableName": 1}, "TableName"),
        ("GetItem", {}, "Key"),
        ("GetItem", key | {"ProjectionExpression": "x"}, "ProjectionExpression"),
        ("Query", query | {"Limit": 2}, "Limit"),
        ("Query", query | {"ScanIndexForward": True}, "newest"),
        ("Query", query | {"KeyConditionExpression": "tablePath > :tn"}, "tablePath = :tn"),
        ("Query", query | {"ExpressionAttributeValues": []}, ":tn"),
        ("Query", {"Limit": 1, "ScanIndexForward": False, "KeyConditions": {}}, "EQ"),
        ("PutItem", {"Item": item}, "complete"),
        ("PutItem", claim | {"ConditionExpression": "attribute_exists(fileName)"}, IF_ABSENT),
        ("PutItem", {"Item": item, "Expected": {"fileName": {"Exists": True}}}, "Expected"),
        ("PutItem", claim | {"Expected": {"fileName": {"Exists": False}}}, "Expected"),
        ("PutItem", claim | {"Item": item | {"owner": {"S": "me"}}}, "owner"),
        ("PutItem", claim | {"Item": item | {"complete": {"BOOL": False}}}, "type S"),
        ("PutItem", claim | {"Item": item | {"fileName": {"S": "0.json"}}}, "20 digits"),
        ("PutItem", claim | {"Item": item | {"tablePath": {"S": "s3://b/%2E%2E/t"}}}, "tablePath"),
        ("PutItem", claim | {"Item": item | {"tablePath": {"S": "s3://b/%FF"}}}, "tablePath"),
        ("PutItem", claim | {"Padding": "x" * 70_000}, ""),
        ("UpdateItem", key | {"UpdateExpression": "REMOVE tempPath"}, "UpdateExpression"),
        ("DeleteItem", key, "ConditionExpression"),
    ]:
        target = {"X-Amz-Target": f"DynamoDB_20120810.{operation}"}
        error = ok(deltad.post("/", store.lock_table | request, headers=target), 400)
        assert error["__type"].endswith("#" + INVALID), error
        assert naming in error["message"]
    for body in (b"", b"[]", b'{"TableName":', b"\xff"):
        assert INVALID in ok(deltad.post("/", data=body, headers=target), 400)["__type"]
    assert INVALID in ok(deltad.post("/", {}), 400)["__type"]
    assert DENIED in ok(deltad.post("/", {}, headers={"Origin": "http://x.test"}), 400)["__type"]
    assert store.newest() is None
    store.claim(0, temp)
    assert store.newest() == 0


def test_a_frozen_table_is_an_outage_and_a_released_one_is_denied(deltad, store, bucket):
    create(deltad, location=f"{bucket.url}/t")
    temp = store.stage(1, add("a"))
    ok(deltad.post("/v1/tables/t/freeze", {}))
    fails("ServiceUnavailable", store.claim, 1, temp, naming="frozen")
    assert store.newest() == 0
    ok(deltad.post("/v1/tables/t/release", {}))
    fails(DENIED, store.claim, 1, temp, naming="released")
    assert len(read_log(bucket, "t")) == len(store.temp_files()) == 1


def test_a_file_over_the_limit_is_refused(make_deltad, tmp_path, bucket):
    store = Spark(connect(make_deltad([Storage.folder(tmp_path / "lake")])), bucket)
    store.path = f"file:{tmp_path}/lake/t"
    temp = store.temp_path(0)
    file = tmp_path / "lake/t/_delta_log" / temp
    file.parent.mkdir(parents=True)
    with file.open("wb") as sparse:
        sparse.truncate(256 * 2**20 + 1)
    fails(INVALID, store.claim, 0, temp, naming="256 MiB")
    file.write_bytes(ndjson(*creation()))
    store.claim(0, temp)
    assert store.newest() == 0
