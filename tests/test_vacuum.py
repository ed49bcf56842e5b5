"""VACUUM: what goes, what stays, and what happens beside it."""

import contextlib
import itertools
import json
import time

import deltalake
import pyarrow as pa
import pytest

from harness import Deltad, FaultProxy
from jobs import await_job, result_of, run_job, submit
from tables import SCHEMA, add, commit, commit_key, creation, ok, paths, refused, remove, version_of
from vacuuming import DAY_S, AgedBucket, Folder, Table, protocol_with, removed

NOW = {"retention_hours": 0, "force": True}
STATS = {"stats": '{"numRecords":5}'}
NUMBERS = itertools.count()

both_sweeps = pytest.mark.parametrize("lite", [False, True], ids=["full", "lite"])


def only_on(*stores):
    return pytest.mark.parametrize("lake", stores, indirect=True)


@pytest.fixture(scope="module")
def lakes(request, tmp_path_factory, build_dir):
    """One daemon over all the stores."""
    directory = tmp_path_factory.mktemp("vacuum")
    with contextlib.ExitStack() as stack:
        stores = {"folder": Folder(directory / "lake")}
        for kind in ("garage", "minio"):
            bucket = request.getfixturevalue(kind).new_bucket()
            proxy = stack.enter_context(contextlib.closing(FaultProxy(bucket.endpoint)))
            stores[kind] = AgedBucket(bucket, proxy, kind)
        deltad = Deltad(build_dir, directory / "deltad", [s.storage for s in stores.values()])
        stack.callback(deltad.close)
        yield deltad.start(), stores


@pytest.fixture(params=["folder", "garage", "minio"])
def lake(request, lakes):
    return lakes[0], lakes[1][request.param]


@pytest.fixture
def table(lake):
    return Table(*lake, f"t{next(NUMBERS)}x")


def partitioned_by(name):
    column = {"name": name, "type": "string", "nullable": True, "metadata": {}}
    schema = SCHEMA | {"fields": [*SCHEMA["fields"], column]}
    return {"schemaString": json.dumps(schema), "partitionColumns": [name]}


def rewrite(table, days=10, **metadata):
    """Version 1 replaces `old` by `new`."""
    table.put("old", "new")
    table.create(add("old"), **metadata)
    table.log(removed("old", days), add("new"), days=days)


def failure_of(table, **request):
    before = table.files()
    job = run_job(table.deltad, "vacuum", table.register(), **request)
    assert job["state"] == "failed"
    assert table.files() == before
    return job["error"]


def restore(table, version):
    return table.deltad.post(f"/v1/tables/{table.name}/restore", {"version": version})


@both_sweeps
def test_delta_rs_reads_the_table_and_its_history_afterwards(table, lite):
    options = table.deltad.storage_options() if table.url.startswith("s3") else None
    for ids in ([1], [2, 3]):
        rows = pa.table({"id": ids, "at": ["0:00 +%"] * len(ids)})
        deltalake.write_deltalake(
            table.url, rows, mode="overwrite", partition_by="at", storage_options=options
        )
    listed = ok(table.deltad.get("/v1/tables"))["tables"]
    name = next((t["name"] for t in listed if t["location"] == table.url), None) or table.register()

    assert result_of(table.deltad, "vacuum", name, lite=lite)["files"] == 0
    result = result_of(table.deltad, "vacuum", name, lite=lite, **NOW)
    assert result["files"] == len(table.files()) == 1
    after = deltalake.DeltaTable(table.url, storage_options=options)
    assert after.to_pyarrow_dataset().to_table()["id"].to_pylist() == [2, 3]
    end, start = after.history(2)
    assert (start["operation"], end["operation"]) == ("VACUUM START", "VACUUM END")
    assert start["operationParameters"] == {
        "retentionCheckEnabled": "false",
        "defaultRetentionMillis": "604800000",
        "specifiedRetentionMillis": "0",
    }
    size = str(result["bytes"])
    assert start["operationMetrics"] == {"numFilesToDelete": "1", "sizeOfDataToDelete": size}
    assert end["operationParameters"] == {"status": "COMPLETED"}
    assert end["operationMetrics"] == {"numDeletedFiles": "1", "numVacuumedDirectories": "2"}


def test_a_dry_run_lists_every_path_and_writes_nothing(table):
    rewrite(table)
    strays = [f"stray/{number:02}" for number in range(25)]
    table.put(*strays, content=b"abc")
    before = sorted(table.store.keys(f"{table.name}/"))

    result = result_of(table.deltad, "vacuum", table.register(), dry_run=True)
    totals = {"dry_run": True, "files": 26, "bytes": 76, "retention_hours": 168}
    assert result == totals | {"paths": ["old", *strays]}
    assert sorted(table.store.keys(f"{table.name}/")) == before


def test_only_a_full_sweep_takes_what_the_log_never_named(table):
    rewrite(table)
    table.put("stray")
    assert table.vacuum(lite=True) == {"old"}
    assert table.vacuum(lite=True) == set()
    assert table.vacuum() == {"stray"}


@both_sweeps
def test_a_path_is_decoded_once(table, lite):
    table.put("at=00%3A00/a", "at=00:00/a", "a+b", "a b")
    table.create(add("at=00%253A00/a"), add("at=00%3A00/a"), add("a+b"), add("a%20b"))
    table.log(removed("at=00:00/a", 10), removed("a%20b", 10), days=10)
    table.put("at=00%3A00/b", "at=00%253A00/a")
    strays = set() if lite else {"at=00%3A00/b"}
    # The last stays since a writer that does not encode its paths would mean it.
    assert table.vacuum(lite=lite) == {"at=00:00/a", "a b"} | strays


@only_on("folder", "garage")
def test_an_odd_name_never_stands_for_another(table):
    odd = {"a\rb", "a\x01b", "a&amp;b", "<a>", "é ", "a?b#c"}
    table.put("a\nb", "a&b", "é", "a", *odd)
    table.create(add("a%0Ab"), add("a&b"), add("%C3%A9"), add("a"))
    assert table.vacuum() == odd


@both_sweeps
def test_an_old_file_that_was_removed_lately_stays(table, lite):
    rewrite(table, days=6.9)
    assert table.vacuum(lite=lite) == set()
    assert table.vacuum(lite=lite, retention_hours=24, force=True) == {"old"}


@both_sweeps
def test_the_later_of_a_tombstone_and_its_commit_counts(table, lite):
    table.put("early", "late", "undated", "gone")
    table.create(add("early"), add("late"), add("undated"), add("gone"))
    table.log(removed("late", 1), removed("gone", 10), days=10)
    table.log(removed("early", 10), {"remove": {"path": "undated", "dataChange": True}}, days=1)
    assert table.vacuum(lite=lite) == {"gone"}


@both_sweeps
def test_an_upload_survives_until_its_commit_even_under_an_old_name(table, lite):
    rewrite(table)
    table.put("upload", "old", days=0)
    assert table.vacuum(lite=lite) == set()
    version_of(commit(table.deltad, add("upload"), add("old"), table=table.name))
    assert table.vacuum(lite=lite, **NOW) == set()


def forget_tombstones(table):
    """Has delta-rs write a checkpoint, which holds those of the last 7 days."""
    bucket = getattr(table.store, "bucket", None)
    options = bucket.storage_options if bucket else None
    deltalake.DeltaTable(table.url, storage_options=options).create_checkpoint()


@both_sweeps
def test_a_retention_longer_than_the_tombstones_is_honoured(table, lite):
    rewrite(table, days=10)
    table.log({"commitInfo": {}}, days=1)
    forget_tombstones(table)
    assert table.vacuum(lite=lite, retention_hours=14 * 24) == set()
    assert table.vacuum(lite=lite) == {"old"}


def test_what_a_shortened_log_cannot_date_stays(table):
    rewrite(table, days=10)
    table.log({"commitInfo": {}}, days=1)
    forget_tombstones(table)
    for version in (0, 1):
        table.store.delete(commit_key(table.name, version))

    result = result_of(table.deltad, "vacuum", table.register(), retention_hours=14 * 24)
    assert "does not reach back" in result["note"]
    assert table.files() == {"old", "new"}
    assert table.vacuum() == {"old"}


@both_sweeps
def test_hidden_names_stay_but_for_partition_folders(table, lite):
    hidden = ["_SUCCESS", ".a.crc", "_keep/a", "_h=1/a", "_g=1/_a", "_g=1/.b/a", "_g=2"]
    hidden += ["_delta_log/notes", "_change_data/.a", "metadata/v1.metadata.json"]
    table.put("_g=1/old", "_g=1/new", *hidden)
    values = {"partitionValues": {"_g": "1"}}
    table.create(add("_g=1/old", **values), add("_keep/a", **values), **partitioned_by("_g"))
    table.log(removed("_g=1/old", 10), removed("_keep/a", 10), add("_g=1/new", **values), days=10)
    assert table.vacuum(lite=lite) == {"_g=1/old"}


@both_sweeps
def test_change_data_lasts_as_long_as_its_version(table, lite):
    table.create(features=["changeDataFeed"], configuration={"delta.enableChangeDataFeed": "true"})
    for name, days in [("expired", 20), ("current_then", 10), ("recent", 1)]:
        table.put(f"_change_data/{name}")
        file = {"path": f"_change_data/{name}", "partitionValues": {}, "size": 1}
        table.log({"cdc": file | {"dataChange": False}}, days=days)
    assert table.vacuum(lite=lite) == {"_change_data/expired"}


def test_an_expired_range_of_the_change_feed_fails_clearly(lakes):
    table = Table(lakes[0], lakes[1]["folder"], "feed")
    feed = {"delta.enableChangeDataFeed": "true"}
    deltalake.write_deltalake(table.url, pa.table({"id": [1]}), configuration=feed)
    for value in "23":
        deltalake.DeltaTable(table.url).update({"id": value})
    result_of(table.deltad, "vacuum", table.register(), **NOW)

    def changed_ids(version):
        changes = deltalake.DeltaTable(table.url).load_cdf(version, version).read_all()
        return sorted(pa.table(changes)["id"].to_pylist())

    assert changed_ids(2) == [2, 3]
    with pytest.raises(Exception, match=r"_change_data.*not found"):
        changed_ids(1)


@both_sweeps
def test_a_vector_file_stays_while_any_retained_entry_uses_it(table, lite):
    def vector(folder, offset):
        place = {"storageType": "u", "pathOrInlineDv": folder + "^-aqEH.-t@S}K{vb[*k^"}
        return {"deletionVector": place | {"offset": offset, "sizeInBytes": 34, "cardinality": 1}}

    name = "deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"
    table.put("a", "b", "c", f"ab/{name}", f"cd/{name}")
    vectors = {"a": vector("ab", 1), "b": vector("ab", 50), "c": vector("cd", 1)}
    table.create(*(add(p, **v, **STATS) for p, v in vectors.items()), features=["deletionVectors"])
    table.log(*(removed(p, 10, **vectors[p]) for p in "bc"), add("c", **STATS), days=10)
    assert table.vacuum(lite=lite) == {"b", f"cd/{name}"}


@both_sweeps
def test_absolute_paths_keep_files_inside_and_delete_none_outside(table, lite):
    other = table.url.replace("s3://", "s3a://").replace("file:///", "file:/")
    outside = [f"{table.url}2/f", f"../{table.name}2/g"]
    table.put("a", "b", "c", "d", "gone")
    sibling = Table(table.deltad, table.store, f"{table.name}2")
    sibling.put("f", "g", "stray")
    live = [f"{table.url}/a", f"{other}/b", "./c", f"../{table.name}/d"]
    table.create(*map(add, [*live, *outside, f"{other}/gone"]))
    table.log(*(removed(path, 10) for path in [*outside, f"{other}/gone"]), days=10)

    assert table.vacuum(lite=lite) == {"gone"}
    assert sibling.files() == {"f", "g", "stray"}


@both_sweeps
def test_a_nested_table_is_untouched(table, lite):
    table.put("in/child/A", "in/child/day=1/z", "in/child2/a", "in/a")
    Table(table.deltad, table.store, f"{table.name}/in/child").create(add("A"))
    named = ["in/child/A", "in/child/day=1/z", "in/child2/a", "in/a"]
    table.create(*map(add, named))
    table.log(*(removed(path, 10) for path in named), days=10)
    assert table.vacuum(lite=lite) == {"in/child2/a", "in/a"}


@only_on("folder")
@both_sweeps
def test_links_lead_to_no_loss(table, lite):
    folder = table.store.path / table.name
    away = Table(table.deltad, table.store, f"{table.name}_away")
    away.put("f")
    table.put("target", "real/f", "gone")
    (folder / "link").symlink_to("target")
    (folder / "alias").symlink_to("real")
    (folder / "out").symlink_to(folder.with_name(away.name))
    table.create(add("link"), add("alias/f"), add("out/f"), add("gone"))
    table.log(removed("out/f", 10), removed("gone", 10), days=10)

    assert table.vacuum(lite=lite) == {"gone"}
    assert away.files() == {"f"}


@only_on("folder")
def test_a_log_that_is_a_link_to_a_folder_of_the_table_stays(table):
    folder = table.store.path / table.name
    rewrite(table)
    (folder / "_delta_log").rename(folder / "log")
    (folder / "_delta_log").symlink_to("log")
    plan = result_of(table.deltad, "vacuum", table.register(), dry_run=True)
    assert plan["paths"] == ["old"]
    assert result_of(table.deltad, "vacuum", table.name)["files"] == 1


@only_on("folder")
def test_temporary_files_go_after_a_day_whatever_the_retention(table):
    stale = {".deltad-tmp-1", "day=1/.deltad-tmp-2", "_delta_log/.deltad-tmp-3"}
    table.create()
    table.put(*stale, "child/.deltad-tmp-4", "child/_delta_log/.deltad-tmp-5", days=1.1)
    table.put(".deltad-tmp-6", days=0.9)
    assert table.vacuum() == stale
    assert table.vacuum(**NOW) == set()


@only_on("folder")
def test_less_than_seven_days_takes_force(table):
    rewrite(table, days=2, configuration={"delta.deletedFileRetentionDuration": "interval 1 day"})
    short = submit(table.deltad, "vacuum", table.register(), retention_hours=167)
    refused(short, 400, "INVALID_ARGUMENT", "'force'")
    assert table.vacuum() == set()
    assert table.vacuum(force=True) == {"old"}


@only_on("folder")
def test_a_longer_retention_of_the_table_holds(table):
    rewrite(table, configuration={"delta.deletedFileRetentionDuration": "interval 2 weeks"})
    assert "deletedFileRetentionDuration" in failure_of(table, retention_hours=168)["message"]
    assert table.vacuum() == set()
    assert table.vacuum(retention_hours=1e300) == set()
    assert table.vacuum(retention_hours=168, force=True) == {"old"}


@only_on("folder")
@pytest.mark.parametrize(
    ("key", "value"),
    [("retention_hours", -1), ("retention_hours", "200"), ("dry_run", "true"), ("dryrun", True)],
)
def test_a_bad_request_is_refused(table, key, value):
    table.create()
    response = submit(table.deltad, "vacuum", table.register(), force=True, **{key: value})
    refused(response, 400, "INVALID_ARGUMENT", key)


@only_on("folder")
def test_in_commit_timestamps_date_the_versions(table):
    def stamp(days):
        return {"commitInfo": {"inCommitTimestamp": int((time.time() - days * DAY_S) * 1000)}}

    table.put("a", "b")
    table.create(add("a"), add("b"))
    enabled = {
        "delta.enableInCommitTimestamps": "true",
        "delta.inCommitTimestampEnablementVersion": "1",
        "delta.inCommitTimestampEnablementTimestamp": str(
            (first := stamp(20))["commitInfo"]["inCommitTimestamp"]
        ),
    }
    table.log(first, protocol_with("inCommitTimestamp"), creation(configuration=enabled)[1], days=0)
    table.log(stamp(10), remove("a"), days=0)
    table.log(stamp(1), remove("b"), days=30)
    assert table.vacuum() == {"a"}


@only_on("folder")
def test_rules_for_rows_do_not_stop_it(table):
    rules = {"delta.appendOnly": "true", "delta.constraints.positive": "id > 0"}
    table.put("stray")
    table.create(features=["appendOnly", "checkConstraints"], configuration=rules)
    assert table.vacuum() == {"stray"}


@pytest.mark.parametrize("dropped", [False, True])
def test_an_unknown_feature_of_any_retained_version_is_refused_by_name(table, dropped):
    rewrite(table)
    table.log(protocol_with("sideFiles"), days=2)
    if dropped:
        table.log(protocol_with("appendOnly"), days=1)
    for dry_run in (True, False):
        assert "sideFiles" in failure_of(table, dry_run=dry_run)["message"]


@only_on("folder")
def test_a_damaged_retained_commit_stops_it(table):
    rewrite(table, days=2)
    table.put("stray")
    table.log({"commitInfo": {}}, days=1)
    forget_tombstones(table)
    table.store.put(commit_key(table.name, 1), b'{"remove":{"path":"ol', 2)
    assert "version 1" in failure_of(table)["message"]


@both_sweeps
def test_a_pinned_version_keeps_its_files(table, lite):
    rewrite(table)
    table.put("newest")
    table.log(removed("new", 9), add("newest"), days=9)
    route = f"/v1/tables/{table.register()}/pins"
    ok(table.deltad.post(route, {"name": "p", "version": 0}), 201)

    assert table.vacuum(lite=lite, **NOW) == {"new"}
    assert table.deltad.delete(route, params={"pin": "p"}).ok
    assert table.vacuum(lite=lite) == {"old"}


@contextlib.contextmanager
def paused(table, method, path):
    """Parks a VACUUM at a request. Afterwards the job that it yields has ended."""
    hold = table.store.proxy.hold(method, path)
    job = ok(submit(table.deltad, "vacuum", table.register()), 202)
    hold.wait()
    try:
        yield job
    finally:
        hold.release()
    job.update(await_job(table.deltad, job))


def at_the_plan(table):
    """After the log was read, and before anything is condemned."""
    return paused(table, "PUT", f"{table.name}/_delta_log/.tmp/")


@only_on("garage", "minio")
def test_what_is_restored_or_committed_after_the_plan_stays(table):
    rewrite(table)
    table.put("adopted", "direct", "stray")
    with at_the_plan(table) as job:
        version_of(restore(table, 0))
        table.versions = version_of(commit(table.deltad, add("adopted"), table=table.name)) + 1
        table.log(add(f"{table.url}/direct"), days=0)
    assert result_of(job)["files"] == 1
    assert table.files() == {"old", "new", "adopted", "direct"}


@only_on("garage", "minio")
def test_a_condemned_file_cannot_come_back(table):
    rewrite(table)
    with paused(table, "DELETE", f"{table.name}/old") as job:
        assert "old" in table.files()
        refused(restore(table, 0), 409, "FILE_CONDEMNED", "old")
        refused(commit(table.deltad, add("old"), table=table.name), 409, "FILE_CONDEMNED", "old")
        version_of(commit(table.deltad, add("other"), table=table.name))
    assert result_of(job)["files"] == 1
    refused(restore(table, 0), 409, "FILES_MISSING", "old")
    assert paths(table.deltad, table.name) == ["new", "other"]


@only_on("garage", "minio")
def test_a_file_named_after_a_job_stays_until_that_ends(table):
    rewrite(table)
    with at_the_plan(table) as job:
        table.put(name := f"part-{job['id']}.parquet")
    assert table.files() == {"new", name}
    assert table.vacuum() == {name}


@only_on("minio")
def test_a_retention_raised_after_the_plan_counts(table):
    rewrite(table)
    longer = {"set_properties": {"delta.deletedFileRetentionDuration": "interval 30 days"}}
    with at_the_plan(table) as job:
        version_of(table.deltad.post(f"/v1/tables/{table.name}/alter", longer))
    assert result_of(job)["retention_hours"] == 30 * 24
    assert table.files() == {"old", "new"}


@only_on("minio")
def test_a_table_replaced_after_the_plan_loses_nothing(table):
    rewrite(table)
    with at_the_plan(table) as job:
        table.versions = 0
        table.create(add("old"), table_id="00000000-0000-4000-8000-000000000002", days=0)
        table.log({"commitInfo": {}}, days=0)
    assert job["error"]["code"] == "TABLE_CHANGED"
    assert table.files() == {"old", "new"}


@only_on("folder")
def test_more_files_than_one_batch(table):
    table.put(*(live := {f"{number}" for number in range(0, 10_500, 100)}))
    table.put(*(f"{number}" for number in range(10_500) if number % 100))
    table.create(*map(add, live))
    assert len(table.vacuum()) == 10_500 - len(live)
    assert table.files() == live
