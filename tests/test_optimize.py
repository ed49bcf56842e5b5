"""Which files OPTIMIZE takes, what it commits, and how it gives way to other writers."""

import json
import os
import signal

import pyarrow as pa
import pytest

from compacting import VECTORS, Table, field
from harness import Deltad, Storage, wait_until
from jobs import await_job, result_of, run_job, submit, workers
from tables import add, ok, put, refused, remove, version_of

OUTPUT = ("PUT|POST", "/part-")


@pytest.fixture(scope="module")
def deltad(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("optimize")
    daemon = Deltad(build_dir, folder, [Storage.folder(folder / "lake")]).start()
    yield daemon
    daemon.close()


class Lake:
    """A deltad whose bucket is behind a proxy."""

    def __init__(self, deltad, bucket, proxy):
        self.deltad, self.bucket, self.proxy = deltad, bucket, proxy

    def table(self):
        """Partitions a and b, each with ids in three files; and the bodies of their adds."""
        options = {"bucket": self.bucket, "properties": VECTORS, "partitions": ["part"]}
        table = Table(self.deltad, "deletionVectors", **options)
        bodies = table.fill(3, part="a") + table.fill(3, part="b")
        return table.register(), bodies

    def stall(self, table, **request):
        """Submits a job, and returns it once it is writing, with what holds it up."""
        hold = self.proxy.hold(*OUTPUT)
        job = ok(submit(self.deltad, "optimize", table.name, **request), 202)
        hold.wait()
        return job, hold

    def finish(self, job, hold):
        hold.release()
        return await_job(self.deltad, job)


@pytest.fixture
def make_lake(minio, make_proxy, make_deltad):
    def make(**server):
        bucket = minio.new_bucket()
        proxy = make_proxy(bucket)
        return Lake(make_deltad([bucket.via(proxy.endpoint)], server=server), bucket, proxy)

    return make


def failure(table, **request):
    job = run_job(table.deltad, "optimize", table.name, **request)
    assert job["state"] == "failed" and not table.written(), job
    return f"{job['error']['code']}: {job['error']['message']}"


def check_compaction(deltad, bucket=None):
    table = Table(deltad, bucket=bucket, partitions=["part"])
    small = table.fill(3, part="a") + table.fill(2, part="b:c d")
    small += table.fill(2, partitionValues={"part": None})
    (alone,) = table.fill(1, part="")
    rows = table.register().rows()
    result_of(deltad, "checkpoint", table.name)

    stored, plan = table.stored(), table.run(dry_run=True)
    assert (table.stored(), table.version(), plan["versions"]) == (stored, 0, [])
    sizes = {bin["partition"]["part"]: bin["files"] for bin in plan["plan"]}
    assert sizes == {"a": 3, "b:c d": 2, None: 2}
    planned = sorted(path for bin in plan["plan"] for path in bin["paths"])
    assert planned == [body["path"] for body in small]

    result = table.run()
    adds, removes = table.logged(1, "add"), table.logged(1, "remove")
    assert sorted(action["path"] for action in removes) == planned
    assert {action["dataChange"] for action in adds + removes} == {False}
    assert table.paths() == {action["path"] for action in [*adds, alone]}
    assert result == {
        "dry_run": False,
        "versions": [1],
        "bins": 3,
        "bins_dropped": 0,
        "files_removed": 7,
        "files_added": 3,
        "bytes_removed": sum(body["size"] for body in small),
        "bytes_added": sum(action["size"] for action in adds),
        "rows": 35,
        "skipped": [],
    }
    foretold = ("bins", "files_removed", "bytes_removed", "rows")
    assert [plan[key] for key in foretold] == [result[key] for key in foretold]

    (info,) = table.delta_rs().history(1)
    assert (info["operation"], info["isBlindAppend"]) == ("OPTIMIZE", False)
    empty = dict.fromkeys(["predicate", "zOrderBy", "clusterBy"], "[]")
    assert info["operationParameters"] == empty | {"auto": "false"}
    metrics = {key: int(value) for key, value in info["operationMetrics"].items()}
    assert (metrics["numRemovedFiles"], metrics["numAddedBytes"]) == (7, result["bytes_added"])
    assert metrics["maxFileSize"] == max(action["size"] for action in adds)

    result_of(deltad, "checkpoint", table.name)
    assert (table.run()["versions"], table.version()) == ([], 1)
    assert table.rows() == rows


def test_small_files_are_merged_once_within_their_partitions(deltad):
    check_compaction(deltad)


def test_the_same_in_a_bucket(make_deltad, bucket):
    check_compaction(make_deltad([bucket]), bucket)


def test_output_that_is_small_again_is_merged_by_the_same_job(deltad):
    table = Table(deltad)
    size = table.fill(40)[0]["size"]
    result = table.register().run(target_size=4 * size)
    assert len(result["versions"]) > 1
    assert sum(file["size"] <= 4 * size // 3 for file in table.files()) <= 1
    assert table.run(target_size=4 * size)["versions"] == []
    assert table.ids() == list(range(200))


def test_the_target_is_the_requests_or_else_the_tables(deltad):
    table = Table(deltad, properties={"delta.targetFileSize": "4kb"})
    size = table.fill(20)[0]["size"]
    (large,) = table.fill(1, rows=1000)
    table.register()

    def bins(**request):
        return [bin["files"] for bin in table.run(dry_run=True, **request)["plan"]]

    assert large["size"] > 2048 and max(bins()) == 4096 // size and sum(bins()) <= 20
    assert bins(target_size=10**9) == [21]
    assert bins(target_size=size) == []

    odd = Table(deltad, properties={"delta.targetFileSize": "large"})
    odd.fill(2)
    assert "delta.targetFileSize is 'large'" in failure(odd.register())
    assert odd.run(target_size=10**6)["files_added"] == 1


def test_many_partitions_take_a_few_commits(deltad):
    table = Table(deltad, partitions=["part"])
    for part in range(260):
        table.fill(2, rows=1, part=str(part))
    result = table.register().run()
    assert (result["bins"], result["versions"]) == (260, [1, 2])
    assert table.ids() == list(range(520))


def test_where_chooses_by_partition_and_statistics(deltad):
    table = Table(deltad, partitions=["part"])
    bodies = table.fill(4, part="a") + table.fill(2, part="b")
    where = "part = 'a' AND id >= 10"
    assert table.register().run(where=where)["files_removed"] == 2
    assert [action["path"] for action in table.logged(1, "remove")] == [
        body["path"] for body in bodies[2:4]
    ]
    assert json.loads(table.logged(1, "commitInfo")[0]["operationParameters"]["predicate"]) == [
        where
    ]
    assert table.run(where=where)["versions"] == []


@pytest.mark.parametrize(
    "request_",
    [
        {"target_size": 0},
        {"target_size": "1GB"},
        {"where": 1},
        {"zorder_by": "id"},
        {"zorder_by": [""]},
        {"zorder_by": list("abcdefghi")},
        {"force": True},
    ],
    ids=str,
)
def test_a_bad_request_is_refused_at_once(deltad, request_):
    response = submit(deltad, "optimize", Table(deltad).register().name, **request_)
    refused(response, 400, "INVALID_ARGUMENT", next(iter(request_)))


def test_columns_that_cannot_order_or_choose_files_fail_the_job(deltad):
    list_type = {"type": "array", "elementType": "long", "containsNull": True}
    fields = [field("id"), field("part", "string"), field("list", list_type)]
    table = Table(deltad, fields=fields, partitions=["part"])
    table.fill(2, part="a")
    table.register()
    assert "no column 'di'" in failure(table, zorder_by=["di"])
    assert "'id' is named twice" in failure(table, zorder_by=["id", "ID"])
    assert "'part' is a partition column" in failure(table, zorder_by=["part"])
    assert "'list' is of a type that has no order" in failure(table, zorder_by=["list"])
    assert "inside an array" in failure(table, zorder_by=["list.element"])
    assert "di" in failure(table, where="di = 1")


def test_clustered_files_are_left_alone_until_small_cubes_pile_up(deltad):
    table = Table(deltad)
    table.fill(3)
    table.register()
    for cubes in (1, 2, 3):
        assert table.run(zorder_by=["ID"])["files_removed"] == 3
        assert table.run(zorder_by=["id"])["versions"] == table.run()["versions"] == []
        assert {file["tags"]["ZCUBE_ZORDER_BY"] for file in table.files()} == {'["id"]'}
        assert len({file["tags"]["ZCUBE_ID"] for file in table.files()}) == cubes
        table.append(3)
    table.run(zorder_by=["id"])
    (file,) = table.files()
    assert "clusteringProvider" not in file

    (version,) = table.run(zorder_by=["part", "id"])["versions"]
    assert (
        table.logged(version, "commitInfo")[0]["operationParameters"]["zOrderBy"] == '["part","id"]'
    )
    assert table.ids() == list(range(60))


def test_a_table_is_clustered_by_its_own_columns(deltad):
    table = Table(deltad, "clustering", "domainMetadata")
    columns = json.dumps({"clusteringColumns": [["id"]]})
    domain = {"domain": "delta.clustering", "configuration": columns, "removed": False}
    table.actions.append({"domainMetadata": domain})
    table.fill(2)
    (others,) = table.fill(1, clusteringProvider="another")
    assert 'clustered by ["id"]' in failure(table.register(), zorder_by=["part"])

    assert table.run()["files_removed"] == 2
    (action,) = table.logged(1, "add")
    assert (action["clusteringProvider"], action["tags"]["ZCUBE_ZORDER_BY"]) == ("liquid", '["id"]')
    assert table.logged(1, "commitInfo")[0]["operationParameters"]["clusterBy"] == '["id"]'
    assert table.paths() == {action["path"], others["path"]}
    assert table.run(zorder_by=["id"])["versions"] == []


def test_a_remove_carries_its_deletion_vector(deltad):
    table = Table(deltad, "deletionVectors", properties=VECTORS, partitions=["part"])
    vector = table.vector([1])
    table.fill(1, part="a", deletionVector=vector)
    (barely,) = table.fill(1, rows=100, part="b", deletionVector=table.vector([1]))
    assert table.register().run()["rows"] == 4
    assert [action["deletionVector"] for action in table.logged(1, "remove")] == [vector]
    assert barely["path"] in table.paths()
    assert table.ids() == [id for id in range(105) if id not in (1, 6)]


def test_rules_about_rows_do_not_stop_it(deltad):
    fields = [field("id"), field("twice", **{"delta.generationExpression": "id * 2"})]
    features = ["appendOnly", "changeDataFeed", "checkConstraints", "generatedColumns"]
    properties = {
        "delta.appendOnly": "true",
        "delta.enableChangeDataFeed": "true",
        "delta.constraints.positive": "id > 0",
    }
    table = Table(deltad, *features, fields=fields, properties=properties)
    for id in (1, 2):
        table.add({"id": [id], "twice": [id * 2]})
    assert table.register().run()["files_added"] == 1
    changes = table.delta_rs().load_cdf(starting_version=0).read_all()
    assert changes["_commit_version"].to_pylist() == [0, 0]


def test_files_without_rows_leave_an_append_only_table(deltad):
    table = Table(deltad, properties={"delta.appendOnly": "true"})
    for _ in range(2):
        table.add({"id": pa.array([], pa.int64())})
    assert table.register().run()["files_removed"] == 2
    assert table.files() == []


def test_row_ids_are_declared_preserved(deltad):
    properties = {
        "delta.enableRowTracking": "true",
        "delta.rowTracking.materializedRowIdColumnName": "_id",
        "delta.rowTracking.materializedRowCommitVersionColumnName": "_version",
    }
    table = Table(deltad, "rowTracking", "domainMetadata", properties=properties).register()
    table.append(2)
    (version,) = table.run()["versions"]
    assert table.logged(version, "commitInfo")[0]["tags"] == {"delta.rowTracking.preserved": "true"}
    assert table.output().read()["_id"].to_pylist() == list(range(10))
    assert table.files()[0]["baseRowId"] == 10


def test_an_unknown_feature_is_refused_by_name(deltad):
    table = Table(deltad, "novelty")
    table.fill(2)
    message = failure(table.register())
    assert message.startswith("UNSUPPORTED_FEATURE") and "novelty" in message


def test_files_that_cannot_be_rewritten_are_skipped_with_a_reason(deltad):
    table = Table(deltad)
    good = table.fill(2)
    foreign = table.add({"id": [-1]}, f"{table.root}/elsewhere/{table.name}.parquet")
    mistyped = table.add({"id": ["text"]})
    (damaged,) = table.fill(1)
    table.put(f"{table.url}/{damaged['path']}", bytes(damaged["size"]))
    table.actions.append(add("absent.parquet", 100))
    result = table.register().run()

    reasons = {file["path"]: file["reason"] for file in result["skipped"]}
    assert "outside the table" in reasons[foreign["path"]]
    assert "column 'id'" in reasons[mistyped["path"]]
    assert reasons[damaged["path"]] and reasons["absent.parquet"]
    assert "4 file(s)" in result["note"]
    assert [action["path"] for action in table.logged(1, "remove")] == [b["path"] for b in good]
    assert table.paths() == set(reasons) | table.written()
    assert table.run()["versions"] == []


def test_a_column_whose_name_has_a_nul_is_not_taken_for_absent(deltad):
    table = Table(deltad, fields=[field("id"), field("a\0b")])
    for id in range(2):
        table.add({"id": [id], "a\0b": [7]})
    assert "has a NUL" in failure(table.register())


def test_a_partition_value_that_cannot_be_copied_exactly_is_skipped(deltad):
    table = Table(deltad, partitions=["part"])
    table.fill(2, partitionValues={"part": "a\0b"})
    result = table.register().run()
    assert result["versions"] == [], table.logged(1, "add")
    assert ["NUL" in file["reason"] for file in result["skipped"]] == [True, True]


@pytest.mark.parametrize("request_", [{}, {"zorder_by": ["id"]}], ids=["compaction", "zorder"])
@pytest.mark.parametrize("deed", ["remove", "vector"])
def test_a_delete_meanwhile_drops_only_its_bin(make_lake, deed, request_):
    lake = make_lake()
    table, bodies = lake.table()
    job, hold = lake.stall(table, **request_)
    if deed == "remove":
        deleted, response = range(5), table.commit(remove(bodies[0]["path"]), read_version=0)
    else:
        deleted, response = [2], table.delete_rows(bodies[0], [2], read_version=0)
    assert version_of(response) == 1
    result = result_of(lake.finish(job, hold))

    assert (result["bins"], result["bins_dropped"], result["versions"]) == (1, 1, [2])
    assert [key.split("/")[0] for key in table.written()] == ["part=b"]
    assert table.ids() == [id for id in range(30) if id not in deleted]


@pytest.mark.parametrize("change", [{"partitionValues": {"part": "c"}}, {"modificationTime": 7}])
def test_a_path_that_returns_as_another_file_drops_its_bin(make_lake, change):
    lake = make_lake()
    table, bodies = lake.table()
    job, hold = lake.stall(table)
    assert version_of(table.commit(remove(bodies[0]["path"]), read_version=0)) == 1
    assert version_of(table.commit({"add": bodies[0] | change})) == 2
    result = result_of(lake.finish(job, hold))

    assert (result["bins"], result["bins_dropped"]) == (1, 1)
    assert bodies[0]["path"] in table.paths()


def test_a_delete_at_the_last_moment_drops_only_its_bin(make_lake):
    lake = make_lake()
    table, bodies = lake.table()
    job, hold = lake.stall(table)
    last_look = lake.proxy.hold("GET", "list-type=2", reply=True)
    hold.release()
    last_look.wait()
    assert len(table.written()) == 2
    assert version_of(table.commit(remove(bodies[0]["path"]), read_version=0)) == 1
    result = result_of(lake.finish(job, last_look))
    assert (result["bins"], result["bins_dropped"]) == (1, 1)
    assert table.ids() == list(range(5, 30))


def test_files_appended_meanwhile_are_for_the_next_job(make_lake):
    lake = make_lake()
    table, _ = lake.table()
    job, hold = lake.stall(table)
    appended = table.append(2, part="a")
    assert result_of(lake.finish(job, hold))["versions"] == [2]
    assert table.paths() == table.written() | {body["path"] for body in appended}


def test_progress_counts_the_files_to_rewrite(make_lake):
    lake = make_lake()
    job, hold = lake.stall(lake.table()[0])

    def rewriting():
        progress = ok(lake.deltad.get(f"/v1/jobs/{job['id']}")).get("progress") or {}
        return progress if progress.get("phase") == "rewriting files" else None

    progress = wait_until(rewriting, "a report of progress")
    assert progress["done"] < progress["total"] == 6
    assert lake.finish(job, hold)["state"] == "succeeded"


def test_a_change_of_metadata_makes_it_plan_again(make_lake):
    lake = make_lake()
    table, _ = lake.table()
    job, hold = lake.stall(table)
    change = {"set_properties": {"delta.parquet.compression.codec": "snappy"}}
    assert lake.deltad.post(table.route("alter"), change).ok
    assert result_of(lake.finish(job, hold))["versions"] == [2]
    assert table.written() == table.paths()
    assert all(path.endswith(".snappy.parquet") for path in table.paths())
    assert table.ids() == list(range(30))


def test_a_feature_that_arrives_meanwhile_stops_it(make_lake):
    lake = make_lake()
    table, _ = lake.table()
    job, hold = lake.stall(table)
    protocol = table.actions[0]["protocol"] | {"writerFeatures": ["deletionVectors", "novelty"]}
    ok(put(lake.deltad, table.url, 1, {"protocol": protocol}), 201)
    assert "novelty" in lake.finish(job, hold)["error"]["message"]
    assert (table.written(), table.version()) == (set(), 1)


def test_a_commit_that_only_read_the_moved_rows_lands(deltad):
    table = Table(deltad, "deletionVectors", properties=VECTORS, partitions=["part"])
    moved, _ = table.fill(2, part="a")
    kept = [table.fill(1, part=part)[0]["path"] for part in "bcd"]
    table.register().run()
    (merged,) = table.written()

    for response in (
        table.commit(remove(moved["path"]), read_version=0),
        table.delete_rows(moved, [0], read_version=0),
    ):
        refused(response, 409, "CONCURRENT_DELETE_DELETE", "rows have only moved")
    by_file = {"read_version": 0, "read": {"files": [moved["path"]]}}
    assert version_of(table.commit(remove(kept[0]), read_version=0)) == 2
    assert version_of(table.commit(remove(kept[1]), **by_file)) == 3
    assert version_of(table.commit(remove(merged), read_version=3)) == 4
    refused(table.commit(remove(kept[2]), **by_file), 409, "CONCURRENT_DELETE_READ", merged)


def test_nothing_is_deleted_after_an_unknown_outcome(make_lake):
    lake = make_lake(store_timeout="300ms")
    table, _ = lake.table()
    outage = lake.proxy.answer(".*", r"0001\.json$", 500, count=None, forward=True)
    job = ok(submit(lake.deltad, "optimize", table.name), 202)

    def error():
        return ok(lake.deltad.get(f"/v1/jobs/{job['id']}"))["error"]

    assert wait_until(error, "the attempt to fail")["code"] == "COMMIT_OUTCOME_UNKNOWN"
    outage.cancel()
    await_job(lake.deltad, job)
    assert table.written() == table.paths() and table.version() == 1
    assert table.ids() == list(range(30))


@pytest.mark.parametrize("moment", [OUTPUT, ("PUT", r"0001\.json$")], ids=["writing", "committing"])
def test_a_killed_worker_neither_loses_nor_doubles_rows(make_lake, moment):
    lake = make_lake()
    table, _ = lake.table()
    hold = lake.proxy.hold(*moment)
    job = ok(submit(lake.deltad, "optimize", table.name), 202)
    hold.wait()
    (pid,) = workers(lake.deltad)
    os.kill(pid, signal.SIGKILL)
    job = lake.finish(job, hold)

    assert (job["state"], job["attempts"], table.version()) == ("succeeded", 2, 1)
    assert table.ids() == list(range(30))
    assert len(table.paths()) == 2 and table.paths() <= table.stored()
