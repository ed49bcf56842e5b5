"""The manual's recipes for an installed deltad, as they are written, and what each achieves."""

import contextlib
import json
import os
import shutil
import stat
import uuid
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
import yaml
from deltalake import DeltaTable, write_deltalake

from harness import ROOT
from harness.clients import delta_rs_env
from managed_tables import create_managed
from monitoring import promtool
from newcomer import Operator, example, give_away, installed_files, new_home, quoted
from tables import add, commit_key, creation, ndjson, ok, read_log, refused, write_log
from test_cutover import OldLocks
from test_spark_handoff import FakeSpark

SECRET = "a-secret-of-etl"
ROWS = pa.table({"id": [100, 101, 102]})


@pytest.fixture(scope="module")
def home(optimised_build_dir):
    packages = installed_files(["boto3", "pyarrow", "pyiceberg", "arro3-core", "deprecated"])
    with new_home(optimised_build_dir, packages) as home:
        yield home


@pytest.fixture
def user(home):
    with contextlib.closing(Operator(home)) as operator:
        operator.environment["DELTAD_TOKEN"] = SECRET
        yield operator


@pytest.fixture
def bucket(garage):
    return garage.new_bucket()


def etl(grants="admin:*"):
    return f"[principal etl]\nsecret = {SECRET}\ngrants = {grants}\n"


class Api:
    """The REST API as the principal etl, for the helpers that take a Deltad."""

    def __init__(self, user):
        self._url = user.url

    def post(self, path, body, principal=None):
        headers = {"Authorization": f"Bearer {SECRET}"}
        return requests.post(self._url + path, json=body, headers=headers, timeout=60)


def locations(user):
    return {table["name"]: table["location"] for table in user.ask("tables")["tables"]}


def write_orders(bucket, folder="sales/orders"):
    write_deltalake(f"{bucket.url}/{folder}", ROWS, storage_options=bucket.storage_options)


def ids_in(location, bucket):
    table = DeltaTable(location, storage_options=bucket.storage_options)
    return sorted(table.to_pyarrow_dataset().to_table()["id"].to_pylist())


def test_installing_and_adding_a_bucket(user, bucket):
    """tests/package has what `apt install` does."""
    install, first_steps = example("docs/install.md", "apt install").split("\n", 1)
    assert example("README.md", "apt install").startswith(install)
    user.start_service()
    user.follow(first_steps)
    assert locations(user)["main.default.orders"].startswith(f"file://{user.data_dir}/warehouse/")

    user.configure(user.use_bucket(bucket) + etl())
    _, check_and_restart = example("docs/install.md", "sudoedit").split("\n", 1)
    assert bucket.url in user.follow(check_and_restart)
    user.await_ownership()
    user.shell("deltactl create visits --columns id:long")
    assert locations(user)["main.default.visits"] == f"{bucket.url}/main/default/visits"


def test_the_configuration_of_a_shared_installation(user, bucket):
    user.stand_ins |= {
        "s3://lake": bucket.url,
        "http://127.0.0.1:9000": bucket.endpoint,
        "access_key_id = deltad": f"access_key_id = {bucket.access_key_id}",
        'secret_access_key = "..."': f'secret_access_key = "{bucket.secret_access_key}"',
        'secret = "..."': f'secret = "{SECRET}"',
    }
    text = example("docs/configuration.md", "[server]") + example(
        "docs/configuration.md", "[policy"
    )
    user.write("/etc/deltad/deltad.conf", text)
    user.start_service()
    user.await_ownership()
    for name in ("orders", "ledger"):
        user.shell(f"deltactl create sales.{name} --columns id:long")
        assert len(read_log(bucket, f"main/sales/{name}")) == 1
    plans = [
        json.loads(user.shell(f"deltactl plan sales.{t} --json")) for t in ("orders", "ledger")
    ]
    assert [plan["policy"] for plan in plans] == ["sales", "ledger"]
    refused(
        Api(user).post("/v1/tables", {"name": "t", "location": bucket.url}),
        403,
        "PERMISSION_DENIED",
    )


def test_a_folder_and_a_bucket_with_keys_from_the_environment(user, bucket):
    user.stand_ins |= {"s3://lake": bucket.url, "https://s3.example.com:9000": bucket.endpoint}
    user.environment |= {key: v for key, v in bucket.storage_options.items() if "KEY" in key}
    user.write("/srv/lake/.keep", "")
    user.serve(example("docs/storages.md", "file://") + example("docs/storages.md", "s3://lake"))
    user.shell("sudo deltactl create near --columns id:long")
    user.shell("sudo deltactl create far --columns id:long --location s3://lake/prefix/far")
    assert DeltaTable(user.root / "srv/lake/main/default/near").version() == 0
    assert len(read_log(bucket, "prefix/far")) == 1


def test_the_mirrors_format(user):
    records = example("docs/storages.md", '"format"')
    name = "1767225700000-00000000-0000-4000-8000-000000000001.ndjson"
    write_log(user.root / "srv/lake/sales/orders", creation())
    user.write(f"/srv/lake/_deltad/catalog/{name}", records)
    user.serve("[storage local]\nurl = /srv/lake\n")
    assert list(locations(user)) == ["main.sales.orders"]
    (pin,) = user.ask("pins sales.orders")["pins"]
    assert (pin["name"], pin["version"]) == ("q1", 812)


def serve_orders(user, bucket):
    """A table whose name does not follow from its path, with a pin and a job."""
    write_orders(bucket, "a/b")
    user.serve(user.use_bucket(bucket) + etl())
    user.shell("deltactl register sales.orders s3://lake/a/b")
    user.shell("deltactl pin sales.orders --name q1 && deltactl checkpoint sales.orders")


@contextlib.contextmanager
def quick_takeover(user, bucket):
    """Shortens its wait by timeouts that would be too short for the rest on a slow machine."""
    sections = user.use_bucket(bucket) + etl()
    user.stop_service()
    user.serve(sections, store_timeout="2s", owner_lease="1s")
    yield
    user.stop_service()
    user.serve(sections)


def append(user, path):
    reply = user.shell(f"echo '{json.dumps(add(path))}' | deltactl commit sales.orders --json")
    return json.loads(reply)["version"]


def test_a_backup_is_restored(user, bucket):
    serve_orders(user, bucket)
    user.write("/srv/backups/.keep", "")
    user.follow(example("docs/operations.md", "deltactl backup"))
    assert stat.S_IMODE((user.root / "srv/backups/deltad.backup").stat().st_mode) == 0o600
    user.shell("deltactl check sales.orders && deltactl create later --columns id:long")
    append(user, "a")

    with quick_takeover(user, bucket):
        user.follow(example("docs/operations.md", "restore-backup"))
    assert [job["type"] for job in user.ask("jobs")["jobs"]] == ["checkpoint"]
    assert sorted(locations(user)) == ["main.default.later", "main.sales.orders"]
    assert append(user, "b") == 2
    assert len(list(user.data_dir.glob("replaced-*/deltad.db"))) == 1


def test_a_disk_dies(user, bucket):
    serve_orders(user, bucket)
    with quick_takeover(user, bucket):
        user.stop_service()
        shutil.rmtree(user.data_dir)
        user.start_service()
        user.follow(example("docs/storages.md", "takeover"))
    user.shell(quoted("docs/operations.md", "deltactl health"))
    assert "main.sales.orders" in user.shell(quoted("docs/operations.md", "deltactl tables"))
    assert [pin["name"] for pin in user.ask("pins sales.orders")["pins"]] == ["q1"]
    assert append(user, "a") == 1


def test_the_cutover_from_dynamodb_and_the_rollback(user, bucket, moto):
    def commit():
        return Api(user).post("/v1/tables/sales.orders/commits", {"actions": [add("f")]})

    write_orders(bucket)
    locks = OldLocks(moto)
    locks.put(f"s3a://{bucket.name}/sales/orders", 0, "true")
    user.serve(user.use_bucket(bucket) + etl())
    user.follow(example("docs/migrating.md", "deltactl freeze"))
    refused(commit(), 503, "TABLE_FROZEN")

    settings = json.loads(user.shell(f"{quoted('docs/migrating.md', 'deltactl connect')} delta-rs"))
    user.stand_ins["delta_log"] = locks.name
    user.environment |= locks.env | {"AWS_ENDPOINT_URL_DYNAMODB": moto.endpoint}
    user.follow(example("docs/migrating.md", "deltactl adopt"))
    write_deltalake(f"{bucket.url}/sales/orders", ROWS, mode="append", storage_options=settings)
    assert "1 version(s) of 1 table(s) all came through deltad" in user.shell("deltactl doctor")

    user.follow(example("docs/migrating.md", "deltactl release"))
    refused(commit(), 403, "TABLE_RELEASED")
    assert len(read_log(bucket, "sales/orders")) == 2


@pytest.mark.needs_client
def test_delta_rs_locks_through_the_dynamodb_front(user, bucket):
    release = user.root / "opt/delta-rs"
    shutil.copytree(
        delta_rs_env("1.6.0")["PYTHONPATH"], release, ignore=shutil.ignore_patterns("arro3*")
    )
    write_orders(bucket)
    user.serve(user.use_bucket(bucket) + etl("write:*"))
    user.environment["PYTHONPATH"] = release
    user.stand_ins |= {"https://deltad.example.com:7180": user.url, '"..."': f'"{SECRET}"'}
    user.run_python(
        "import deltalake, os, pyarrow\n"
        f"options = {bucket.storage_options} | {example('docs/dynamodb.md', 'LOCKING')}"
        "rows = pyarrow.table({'id': [7]})\n"
        "url = 's3://lake/sales/orders'\n"
        "deltalake.write_deltalake(url, rows, mode='append', storage_options=options)\n"
        "os._exit(0)"
    )
    assert ids_in(f"{bucket.url}/sales/orders", bucket) == [7, 100, 101, 102]
    assert user.ask("status")["commits"]["versions"] == 1


def test_boto3_reaches_the_gateway(user, bucket):
    user.serve(user.use_bucket(bucket) + etl("write:*"))
    user.stand_ins['"..."'] = f'"{SECRET}"'
    put = f"s3.put_object(Bucket='{bucket.name}', Key='notes', Body=b'hello')"
    user.run_python(example("docs/gateway.md", "boto3") + put)
    assert bucket.get("notes") == b"hello"


def test_pyiceberg_reads_a_table(user, bucket):
    write_orders(bucket)
    user.serve(user.use_bucket(bucket) + etl("read:main.sales.*"))
    user.shell("sudo deltactl register sales.orders s3://lake/sales/orders")
    user.shell(example("docs/iceberg.md", "deltactl connect"))
    program = example("docs/iceberg.md", "pyiceberg") + "print(rows['id'].to_pylist())"
    assert json.loads(user.run_python(program)) == [101, 102]


def test_converting_parquet(user, bucket):
    content = pa.BufferOutputStream()
    pq.write_table(ROWS, content)
    for folder in ("clicks", "views"):
        bucket.put(f"raw/{folder}/day=2026-01-02/a.parquet", content.getvalue().to_pybytes())
    user.serve(user.use_bucket(bucket) + etl())
    user.stand_ins["curl "] = 'curl --oauth2-bearer "$DELTAD_TOKEN" '
    job = json.loads(user.shell(example("docs/convert.md", "convert")).splitlines()[-1])
    assert user.ask(f"jobs {job['id']}")["result"]["rows"] == 3

    assert sorted(locations(user)) == ["main.raw.views", "main.web.clicks"]
    for location in locations(user).values():
        table = DeltaTable(location, storage_options=bucket.storage_options)
        rows = table.to_pyarrow_dataset().to_table().to_pylist()
        assert rows == [{"id": id, "day": date(2026, 1, 2)} for id in (100, 101, 102)]


def test_a_dropped_table_is_brought_back(user, bucket):
    list_them, undrop, undrop_as = example("docs/api.md", "undrop").splitlines()
    user.serve(user.use_bucket(bucket) + etl())
    table = create_managed(Api(user), "orders", bucket)
    user.shell("deltactl drop orders")
    assert "main.default.orders" in user.shell(list_them)
    user.shell(undrop)
    assert locations(user) == {"main.default.orders": table.location}

    user.shell("deltactl drop orders && deltactl create orders --columns id:long")
    user.shell(undrop_as)
    assert locations(user)["main.default.old_orders"] == table.location


def test_a_commit_that_says_what_it_read(user):
    def on(day, name):
        return add(f"day={day}/{name}.parquet", partitionValues={"day": day})

    commits = [[on("2026-01-02", "a")], *([on("2026-01-03", name)] for name in "bcdefgh")]
    write_log(user.root / "srv/lake/t", creation(partitionColumns=["day"]), *commits)
    give_away(user.root)
    user.serve("[storage local]\nurl = /srv/lake\n" + etl())
    user.shell("deltactl register t /srv/lake/t")
    request = json.loads(example("docs/commit-rules.md", "read_version"))
    assert ok(Api(user).post("/v1/tables/t/commits", request), 201)["version"] == 9
    assert user.ask("snapshot t")["num_files"] == 7


def test_deltactl_creates_commits_and_reads(user):
    user.serve(etl(), enabled="false")
    user.stand_ins["DELTAD_TOKEN=..."] = f"DELTAD_TOKEN={SECRET}"
    first = add("day=2026-01-03/first.parquet", partitionValues={"day": "2026-01-03"})
    (user.clone / "actions.json").write_bytes(ndjson(first))
    give_away(user.clone / "actions.json")
    assert "WRITE" in user.shell(example("docs/deltactl.md", "export DELTAD_URL"))
    user.shell(example("docs/deltactl.md", "echo"))
    folder = locations(user)["main.sales.orders"].removeprefix("file://")
    write_log(folder, *[[{"commitInfo": {}}]] * 10, first=3)
    for version in range(2):
        os.utime(commit_key(folder, version), (datetime(2026, 5, 9, tzinfo=UTC).timestamp(),) * 2)
    give_away(folder)

    snapshot, files, changes, follow = example("docs/deltactl.md", "--follow").splitlines()
    assert json.loads(user.shell(f"{snapshot} --json"))["version"] == 1
    assert "a.parquet" in user.shell(files) and "first.parquet" not in user.shell(files)
    assert json.loads(user.shell(changes))["version"] == 12
    follower = user.spawn(follow)

    def sees_a_new_commit():
        """It follows from its own start, which it does not announce."""
        late = add(f"late-{uuid.uuid4()}", partitionValues={"day": None})
        ok(Api(user).post("/v1/tables/sales.orders/commits", {"actions": [late]}), 201)
        return "late-" in follower.log_tail()

    follower.wait_for(sees_a_new_commit, "a change")

    user.shell(example("docs/deltactl.md", "--no-wait"))
    jobs = user.ask("jobs")["jobs"]
    assert [(job["type"], job["state"]) for job in jobs] == [("vacuum", "succeeded")] * 2

    columns = example("docs/deltactl.md", "decimal(10,2)").strip()
    user.shell(f"deltactl create typed --columns '{columns}'")
    fields = DeltaTable(locations(user)["main.default.typed"]).schema().fields
    assert [field.name for field in fields] == ["id", "price", "tags", "counts", "at"]


def test_deltactl_discovers_a_table_and_connects_engines(user, bucket):
    write_orders(bucket)
    user.serve(user.use_bucket(bucket) + etl())
    dry_run, discover = example("docs/deltactl.md", "discover").splitlines()
    assert "main.sales.orders" in user.shell(dry_run) and locations(user) == {}
    user.shell(discover)
    assert locations(user) == {"main.sales.orders": f"{bucket.url}/sales/orders"}

    defaults = user.write("/opt/spark/conf/spark-defaults.conf", "spark.master local\n")
    user.environment["SPARK_HOME"] = user.root / "opt/spark"
    user.shell(example("docs/deltactl.md", "deltactl connect"))
    settings = dict(line.split(None, 1) for line in defaults.read_text().splitlines())
    assert (settings["spark.master"], settings["spark.hadoop.fs.deltad.url"]) == ("local", user.url)
    options = json.loads((user.clone / "storage-options.json").read_text())
    write_deltalake(f"{bucket.url}/sales/orders", ROWS, mode="append", storage_options=options)
    assert user.ask("status")["commits"]["versions"] == 1


def test_prometheus_is_let_in(user):
    for path in ("/etc/deltad/prometheus.secret", "/etc/prometheus/deltad.secret"):
        user.write(path, "a-secret-of-prometheus\n")
    user.serve(example("docs/monitoring.md", "[principal"))
    config = user.write("/etc/prometheus/prometheus.yml", example("docs/monitoring.md", "scrape_"))
    shutil.copy(ROOT / "config/alerts.yml", config.with_name("deltad-alerts.yml"))
    promtool("check", "config", config)

    (job,) = yaml.safe_load(config.read_text())["scrape_configs"]
    secret = Path(job["authorization"]["credentials_file"]).read_text().strip()
    url = f"http://{job['static_configs'][0]['targets'][0]}/metrics"
    scrape = requests.get(url, headers={"Authorization": f"Bearer {secret}"}, timeout=60)
    assert "deltad_build_info" in scrape.text


def test_optimize_is_handed_to_spark(user, bucket):
    """With a stand-in for Spark. tests/engines/test_spark_submit.py has the real one."""
    sections = user.use_bucket(bucket) + etl("write:*")
    user.serve(sections)
    user.stand_ins |= {"DELTAD_TOKEN=...": f"DELTAD_TOKEN={SECRET}", "-g deltad": '-g "$(id -g)"'}
    user.shell(example("docs/spark-optimize.md", "deltactl connect"))
    settings = user.root / "etc/deltad/spark.conf"
    assert SECRET in settings.read_text() and stat.S_IMODE(settings.stat().st_mode) == 0o640

    fake = user.write("/opt/spark/fake.py", (ROOT / "tests/fake_spark_submit.py").read_text())
    spark = FakeSpark(fake.parent)
    script = f'#!/bin/sh\nexec {user.python} /opt/spark/fake.py /opt/spark "$@"\n'
    user.write("/opt/spark/bin/spark-submit", script).chmod(0o755)
    user.stop_service()
    user.serve(sections + example("docs/spark-optimize.md", "[spark]"))
    user.shell("deltactl create web.events --columns id:long")
    assert user.ask("optimize web.events")["type"] == "spark_optimize"
    assert spark.call()["options"] == ["--properties-file", str(settings)]
