"""POST /v1/convert. Rows are compared as delta-rs reads them with what pyarrow wrote or reads."""

import io
import json
import os
import signal
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from harness import Deltad, Principal, Storage
from jobs import await_job, result_of, workers
from tables import commit_key, create, creation, lines, ndjson, ok, refused

NULL = "__HIVE_DEFAULT_PARTITION__"


def parquet(columns=None, **options):
    out = io.BytesIO()
    pq.write_table(pa.table(columns or {"id": [1]}), out, **options)
    return out.getvalue()


class Folder:
    def __init__(self, deltad, root, name, bucket=None):
        self.deltad, self.name, self.bucket = deltad, name, bucket
        self.url = f"{root}/{name}"
        self.path = Path(self.url.removeprefix("file://"))

    def put(self, files):
        for key, content in files.items():
            if self.bucket:
                self.bucket.put(f"{self.name}/{key}", content)
            else:
                (self.path / key).parent.mkdir(parents=True, exist_ok=True)
                (self.path / key).write_bytes(content)
        return self

    def submit(self, principal=None, key=None, **request):
        headers = {"Idempotency-Key": key} if key else {}
        body = {"location": self.url} | request
        return self.deltad.post("/v1/convert", body, principal=principal, headers=headers)

    def convert(self, **request):
        return result_of(await_job(self.deltad, ok(self.submit(**request), 202)))

    def failure(self, **request):
        job = await_job(self.deltad, ok(self.submit(**request), 202))
        assert job["state"] == "failed", job
        assert self.deltad.get(f"/v1/tables/{job['table']}").status_code == 404
        return f"{job['error']['code']}: {job['error']['message']}"

    def table(self):
        options = self.bucket.storage_options if self.bucket else None
        return deltalake.DeltaTable(self.url, storage_options=options)

    def rows(self, where="true"):
        query = deltalake.QueryBuilder().register("t", self.table())
        return pa.table(query.execute(f"select * from t where {where} order by id")).to_pylist()

    def types(self):
        fields = json.loads(self.table().schema().to_json())["fields"]
        return {field["name"]: field["type"] for field in fields}

    def actions(self, kind):
        log = lines(Path(commit_key(self.path, 0)).read_bytes())
        return [action[kind] for action in log if kind in action]


@pytest.fixture(scope="module")
def shared(build_dir, tmp_path_factory, garage, minio):
    directory = tmp_path_factory.mktemp("convert")
    buckets = {"garage": garage.new_bucket(), "minio": minio.new_bucket()}
    storages = [Storage.folder(directory / "lake")]
    storages += [Storage.s3(bucket, name) for name, bucket in buckets.items()]
    deltad = Deltad(build_dir, directory / "deltad", storages).start()
    yield deltad, buckets
    deltad.close()


@pytest.fixture
def folder(shared, tmp_path):
    deltad, _ = shared
    return Folder(deltad, deltad.storages[0].url, tmp_path.name)


@pytest.fixture(params=["folder", "garage", "minio"])
def anywhere(request, shared, folder):
    """Its own name and its parent's look like partitions, and are none."""
    deltad, buckets = shared
    bucket = buckets.get(request.param)
    root = bucket.url if bucket else deltad.storages[0].url
    return Folder(deltad, root, f"{folder.name}/era=new/year=2020", bucket)


def test_rows_are_those_that_pyarrow_reads(anywhere, tmp_path):
    cities = ["New York", "a/b=c", "50%", "%41", "Zürich", "a+b:c#?", None]
    ids = range(140)
    rows = {
        "id": ids,
        "price": [Decimal(i) / 4 for i in ids],
        "at": [datetime(2024, 1, 1, 0, 0, i % 60, i, UTC) for i in ids],
        "tags": [[str(i)] * (i % 3) for i in ids],
        "point": [{"x": i / 2, "label": f"p{i}"} if i % 5 else None for i in ids],
        "city": [cities[i % 7] for i in ids],
        "_batch": pa.array([i // 7 for i in ids], pa.int32()),
    }
    pq.write_to_dataset(pa.table(rows), tmp_path, partition_cols=["city", "_batch"])
    read = pyarrow.dataset.dataset(tmp_path, partitioning="hive", ignore_prefixes=["."])
    expected = read.to_table().sort_by("id").to_pylist()
    files = {str(p.relative_to(tmp_path)): p.read_bytes() for p in tmp_path.rglob("*.parquet")}
    markers = {"_SUCCESS": b"{}", "city=x/.a.crc": b"crc", "city=x_$folder$": b""}
    unfinished = {"_temporary/0/city=x/a.parquet": parquet(), "b.parquet._COPYING_": b"PAR1"}

    result = anywhere.put(files | markers | unfinished).convert()

    size = sum(map(len, files.values()))
    assert result == {
        "name": result["name"],
        "files": 140,
        "rows": 140,
        "bytes": size,
    }
    assert len(expected) == 140
    assert anywhere.rows() == expected
    assert anywhere.rows("id >= 137 or price = 0") == [expected[0], *expected[137:]]
    assert anywhere.table().metadata().partition_columns == ["city", "_batch"]
    assert next(iter(anywhere.table().history()))["operation"] == "CONVERT"
    assert ok(anywhere.deltad.get(f"/v1/tables/{result['name']}"))["location"] == anywhere.url


def test_schemas_merge_across_plain_folders(anywhere):
    first = parquet({"id": [1], "s": [{"a": 1}]})
    second = parquet({"note": ["x"], "s": [{"b": "y"}], "id": [2]})
    anywhere.put({"a b.parquet": first, "2020/01/000000_0": second}).convert()
    assert anywhere.rows() == [
        {"id": 1, "s": {"a": 1, "b": None}, "note": None},
        {"id": 2, "s": {"a": None, "b": "y"}, "note": "x"},
    ]


@pytest.mark.parametrize(
    ("declared", "texts", "type", "values"),
    [
        (False, ["-1", NULL, "7", ""], "integer", [-1, None, 7, None]),
        (False, ["1", "3000000000"], "long", [1, 3000000000]),
        (False, ["1", "01234"], "string", ["1", "01234"]),
        (False, ["2024-02-29"], "date", [date(2024, 2, 29)]),
        (False, ["2023-02-29"], "string", ["2023-02-29"]),
        (False, ["2024-02-29", "5", "1%", "%zz"], "string", ["2024-02-29", "5", "1%", "%zz"]),
        (False, [NULL], "string", [None]),
        (True, ["01", "+2"], "short", [1, 2]),
        (True, ["True", "false"], "boolean", [True, False]),
        (True, ["1.5", "-inf"], "double", [1.5, float("-inf")]),
        (True, ["1.5", "-.05", "0", "1E2"], "decimal(5,2)", [1.5, Decimal("-.05"), 0, 100]),
        (True, ["0", "120"], "decimal(3,0)", [0, 120]),
        (True, ["2024-01-01 02%3A00%3A00+01"], "timestamp", [datetime(2024, 1, 1, 1, tzinfo=UTC)]),
        (
            True,
            ["1969-12-31T23%3A59%3A00.5"],
            "timestamp_ntz",
            [datetime(1969, 12, 31, 23, 59, 0, 500000)],
        ),
    ],
)
def test_partition_types(folder, declared, texts, type, values):
    folder.put({f"p={text}/f.parquet": parquet({"id": [i]}) for i, text in enumerate(texts)})
    folder.convert(partition_columns=[{"name": "p", "type": type}] if declared else None)
    assert folder.types() == {"id": "long", "p": type}
    assert [row["p"] for row in folder.rows()] == values


@pytest.mark.parametrize(
    ("values", "held", "type"),
    [
        ([0, 255], pa.uint8(), "short"),
        ([0, 2**32 - 1], pa.uint32(), "long"),
        ([0, 2**64 - 1], pa.uint64(), "decimal(20,0)"),
        ([datetime(2024, 1, 1), datetime(2025, 1, 1)], pa.timestamp("ms"), "timestamp_ntz"),
        ([b"ab", b"\xff\x00"], pa.binary(2), "binary"),
        (["a", "b"], pa.dictionary(pa.int8(), pa.string()), "string"),
        ([[("k", 1)], []], pa.map_(pa.string(), pa.int8()), "map"),
        ([None, None], pa.null(), "void"),
    ],
)
def test_file_types_read_in_place(folder, values, held, type):
    folder.put({"a": parquet({"id": [1, 2], "x": pa.array(values, held)})}).convert()
    found = folder.types()["x"]
    assert (found["type"] if isinstance(found, dict) else found) == type
    assert [row["x"] for row in folder.rows()] == values


def test_a_column_of_nulls_takes_the_type_of_other_files(folder):
    files = {"a": parquet({"id": [1], "x": [None]}), "b": parquet({"id": [2], "x": ["y"]})}
    folder.put(files).convert()
    assert folder.rows() == [{"id": 1, "x": None}, {"id": 2, "x": "y"}]


def test_a_partition_column_that_the_files_hold_keeps_their_type(folder):
    folder.put({"p=1/f": parquet({"p": ["1"], "id": [5]})})
    wrong = [{"name": "p", "type": "long"}]
    assert "given as long, but the files hold it as string" in folder.failure(
        partition_columns=wrong
    )
    folder.convert()
    assert folder.rows() == [{"p": "1", "id": 5}]
    assert json.loads(folder.actions("add")[0]["stats"])["minValues"] == {"id": 5}


def test_statistics_hide_no_row(folder):
    columns = {"id": [3, None, 1], "real": [1.0, float("nan"), 2.0], "text": ["a", "z" * 40, "b"]}
    folder.put({"a": parquet(columns, row_group_size=2), "b": parquet(write_statistics=False)})
    folder.convert()
    with_stats, without = (json.loads(add["stats"]) for add in folder.actions("add"))
    assert with_stats == {
        "numRecords": 3,
        "minValues": {"id": 1, "text": "a"},
        "maxValues": {"id": 3, "text": "z" * 31 + "{"},
        "nullCount": {"id": 1, "real": 0, "text": 0},
    }
    assert without == {"numRecords": 1}
    assert len(folder.rows("id = 1")) == 2


def test_column_mapping_keeps_the_names_in_the_files(folder):
    folder.put({"the day=1/f": parquet({"id": [1], "full name": ["x"]})})
    assert "delta.columnMapping.mode = name" in folder.failure()
    folder.convert(properties={"delta.columnMapping.mode": "name"})
    assert folder.rows() == [{"id": 1, "full name": "x", "the day": 1}]


def test_row_tracking_gives_ids(folder):
    folder.put({"a": parquet({"id": [1, 2]}), "b": parquet({"id": [3]})})
    folder.convert(properties={"delta.enableRowTracking": True})
    assert [add["baseRowId"] for add in folder.actions("add")] == [0, 2]
    (domain,) = folder.actions("domainMetadata")
    assert json.loads(domain["configuration"]) == {"rowIdHighWaterMark": 2}
    assert len(folder.rows()) == 3


ONE = parquet()
UNFIT = {
    "nothing": ({"_SUCCESS": b""}, "NOT_FOUND: there is no data file"),
    "csv": (
        {"a": ONE, "notes.csv": b"id,name\n1,a\n2,b\n"},
        "notes.csv: it does not end with PAR1",
    ),
    "cut": ({"a": ONE, "b": ONE[:-5]}, "/b: it does not end with PAR1"),
    "types": (
        {"a": ONE, "b": parquet({"id": ["x"]})},
        "b clashes with a file before it: column 'id' is both long and string",
    ),
    "case": (
        {"a": parquet({"s": [[{"x": 1}]]}), "b": parquet({"s": [[{"X": 1}]]})},
        "both 'x' and 'X'",
    ),
    "nanos": (
        {"a": parquet({"at": pa.array([1], pa.timestamp("ns"))})},
        "a: column 'at' has timestamps in nanoseconds",
    ),
    "time": ({"a": parquet({"at": pa.array([1], pa.time64("us"))})}, "a: column 'at' has TIME"),
    "depth": (
        {"p=1/a": ONE, "z": ONE},
        "z: its folders give the partition columns [], unlike those of p=1/a",
    ),
    "order": ({"p=1/q=1/a": ONE, "q=1/p=1/a": ONE}, 'columns ["q","p"], unlike'),
    "twice": ({"p=1/p=2/a": ONE}, "'p' twice"),
    "twice in case": ({"p=1/P=2/a": ONE}, "twice"),
    "escape": ({"p=%FF/a": ONE}, "not UTF-8"),
    "control": ({"a\nb": ONE}, "control character"),
    "stream": ({"a": ONE, "_spark_metadata/0": b"v1"}, "UNSUPPORTED_FEATURE: _spark_metadata/0"),
    "table": ({"a": ONE, commit_key(".", 0): ndjson(*creation())}, "TABLE_ALREADY_EXISTS"),
    "nested": ({"a": ONE, commit_key("t", 0): ndjson(*creation())}, "LOCATION_OVERLAP"),
}


@pytest.mark.parametrize("case", UNFIT)
def test_an_unfit_folder_is_left_as_it_is(folder, case):
    files, message = UNFIT[case]
    before = sorted(folder.put(files).path.rglob("*"))
    assert message in folder.failure()
    assert sorted(folder.path.rglob("*")) == before


def test_declared_columns_must_fit_the_folders(folder):
    folder.put({"p=x/a": ONE})
    for columns in [], [{"name": "q", "type": "string"}]:
        assert "must name exactly those" in folder.failure(partition_columns=columns)
    message = folder.failure(partition_columns=[{"name": "p", "type": "date"}])
    assert "p=x/a: partition column 'p': 'x' is not a valid date" in message


def test_bad_requests(folder):
    for request, code in [
        ({"location": None}, "INVALID_ARGUMENT"),
        ({"location": f"{folder.url}/_delta_log"}, "INVALID_ARGUMENT"),
        ({"location": folder.deltad.storages[0].url + "-other"}, "LOCATION_OUTSIDE_STORAGE"),
        ({"partitions": []}, "INVALID_ARGUMENT"),
        ({"partition_columns": ["p"]}, "INVALID_ARGUMENT"),
        ({"partition_columns": [{"name": "p", "type": "number"}]}, "INVALID_SCHEMA"),
        ({"properties": {"delta.columnMapping.mode": "id"}}, "UNSUPPORTED_FEATURE"),
        ({"properties": {"delta.constraints.c": "id > 0"}}, "UNSUPPORTED_FEATURE"),
    ]:
        refused(folder.submit(**request), 400, code)


def test_names_and_locations_stay_apart(folder):
    inner = Folder(folder.deltad, folder.url, "t").put({"p=1/a": ONE})
    part = Folder(folder.deltad, inner.url, "p=1")
    job = await_job(folder.deltad, ok(inner.submit(key="k", name="Apart"), 202))
    assert result_of(job)["name"] == "main.default.apart"

    assert ok(inner.submit(key="k", name="Apart"), 202)["id"] == job["id"]
    refused(inner.submit(), 409, "TABLE_ALREADY_EXISTS")
    refused(folder.submit(location=folder.url + "2", name="apart"), 409, "TABLE_ALREADY_EXISTS")
    refused(folder.submit(), 409, "LOCATION_OVERLAP")
    refused(part.submit(), 409, "LOCATION_OVERLAP")
    ok(folder.deltad.delete("/v1/tables/apart"))
    assert "is inside the Delta table" in part.failure()
    assert "TABLE_ALREADY_EXISTS" in inner.failure()


def test_it_takes_an_admin_of_the_location(make_deltad, tmp_path):
    storage = Storage.folder(tmp_path / "lake")
    principals = [Principal("keeper", f"admin:{storage.url}/t"), Principal("writer", "write:*")]
    folder = Folder(make_deltad([storage], principals), storage.url, "t").put({"a": ONE})
    refused(folder.submit("writer"), 403, "PERMISSION_DENIED")
    refused(folder.submit("keeper", name="taken.t"), 403, "PERMISSION_DENIED")
    assert folder.convert()["rows"] == 1


@pytest.fixture
def proxied(make_deltad, make_proxy, minio):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)])
    return Folder(deltad, bucket.url, "t", bucket).put({"a.parquet": ONE}), proxy


@pytest.mark.parametrize("victim", ["worker", "daemon"])
@pytest.mark.parametrize(
    "step", [("GET", r"a\.parquet"), ("PUT", r"0{20}\.json")], ids=["reading", "publishing"]
)
def test_a_killed_attempt_is_taken_up(proxied, victim, step):
    folder, proxy = proxied
    deltad = folder.deltad
    hold = proxy.hold(*step, reply=True)
    job = ok(folder.submit(name="t"), 202)
    hold.wait()
    if victim == "worker":
        (worker,) = workers(deltad)
        os.kill(worker, signal.SIGKILL)
        hold.release()
    else:
        deltad.kill()
        hold.release()
        deltad.start()

    job = await_job(deltad, job)
    assert (result_of(job)["rows"], job["attempts"]) == (1, 2)
    assert ok(deltad.get("/v1/tables/t"))["version"] == 0
    assert folder.rows() == [{"id": 1}]


@pytest.mark.parametrize("change", ["file", "name", "table"])
def test_a_change_meanwhile_publishes_nothing(proxied, change):
    folder, proxy = proxied
    hold = proxy.hold("GET", r"a\.parquet")
    job = ok(folder.submit(name="t"), 202)
    hold.wait()
    refused(folder.submit(location=f"{folder.url}/below"), 409, "LOCATION_OVERLAP")
    theirs = ndjson(*creation())
    if change == "file":
        folder.put({"b.parquet": ONE})
    elif change == "name":
        create(folder.deltad)
    else:
        folder.bucket.put(commit_key("t", 0), theirs)
    hold.release()

    code = "TABLE_CHANGED" if change == "file" else "TABLE_ALREADY_EXISTS"
    assert await_job(folder.deltad, job)["error"]["code"] == code
    log = [folder.bucket.get(key) for key in folder.bucket.keys("t/_delta_log/")]
    assert log == ([theirs] if change == "table" else [])


def test_deltactl(folder, build_dir):
    folder.put({"month=01/a": ONE})
    command = [build_dir / "deltactl", "--url", folder.deltad.url, "convert", folder.path]
    command += ["--name", "web.clicks", "--partition-by", "month:integer"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Converted to the table main.web.clicks: 1 file, 1 row" in done.stdout
    assert folder.rows() == [{"id": 1, "month": 1}]
