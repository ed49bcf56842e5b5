"""GET /v1/tables/{name}/health."""

import json

import pyarrow as pa
from deltalake import write_deltalake

from harness import Principal
from jobs import result_of
from tables import add, commit, create, creation, ok, refused, write_log


def health(deltad):
    return ok(deltad.get("/v1/tables/t/health"))


def findings(report):
    return {f["kind"]: (f["severity"], f.get("job")) for f in report["findings"]}


def register(deltad, *commits):
    folder = deltad.data_dir / "warehouse/t"
    write_log(folder, *commits)
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)


def test_files_are_counted_by_size(deltad):
    create(deltad)
    assert health(deltad)["num_files"] == 0
    sizes = [1, 16384, 16385, 100 << 20, 2 << 30]
    ok(commit(deltad, *(add(f"f{size}", size) for size in sizes)), 201)
    report = health(deltad)

    assert (report["version"], report["status"], report["findings"]) == (1, "good", [])
    assert (report["num_files"], report["small_files"]) == (5, 3)
    assert (report["size_bytes"], report["num_records"]) == (sum(sizes), None)
    assert [tuple(bucket.values()) for bucket in report["file_sizes"] if bucket["files"]] == [
        (16384, 2, 16385),
        (65536, 1, 16385),
        (256 << 20, 1, 100 << 20),
        (None, 1, 2 << 30),
    ]


def test_small_files_count_only_where_they_can_be_merged_and_the_job_mends_it(deltad):
    folder = deltad.data_dir / "warehouse/t"
    rows = pa.table({"id": range(100), "part": range(100)})
    write_deltalake(folder, rows, partition_by=["part"])
    ok(deltad.post("/v1/tables", {"name": "t", "location": str(folder)}), 201)
    assert (health(deltad)["small_files"], health(deltad)["status"]) == (100, "good")

    write_deltalake(folder, rows.slice(0, 50), mode="append")
    assert findings(health(deltad)) == {"small_files": ("warning", {"type": "optimize"})}
    result_of(deltad, "optimize")
    assert health(deltad)["status"] == "good"


def test_a_long_log_needs_a_checkpoint(deltad):
    register(deltad, creation(), *[[{"commitInfo": {}}]] * 1000)
    report = health(deltad)
    assert (report["status"], report["commits_since_checkpoint"]) == ("critical", 1000)
    assert findings(report) == {"checkpoint_overdue": ("critical", {"type": "checkpoint"})}

    result_of(deltad, "checkpoint")
    assert health(deltad)["status"] == "good"
    write_log(deltad.data_dir / "warehouse/t", *[[{"commitInfo": {}}]] * 200, first=1001)
    report = health(deltad)
    assert (report["status"], report["commits_since_checkpoint"]) == ("warning", 200)


def test_deleted_rows_a_bad_property_and_a_freeze_are_findings(deltad):
    vector = {"storageType": "i", "pathOrInlineDv": "00000", "sizeInBytes": 4, "cardinality": 30}
    file = add("a", stats=json.dumps({"numRecords": 100}), deletionVector=vector)
    register(deltad, [*creation(configuration={"delta.targetFileSize": "big"}), file])
    ok(deltad.post("/v1/tables/t/freeze"))
    report = health(deltad)

    assert [report[k] for k in ("files_with_vectors", "deleted_rows", "num_records")] == [1, 30, 70]
    assert findings(report) == {
        "deleted_rows": ("warning", {"type": "purge"}),
        "bad_property": ("warning", None),
        "frozen": ("warning", None),
    }


def test_it_needs_a_read_grant(make_deltad):
    deltad = make_deltad(principals=[Principal("root"), Principal("other", "read:x.*")])
    create(deltad)
    refused(deltad.get("/v1/tables/t/health", principal="other"), 403, "PERMISSION_DENIED")
