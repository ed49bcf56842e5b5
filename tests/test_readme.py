"""The examples of the README and of the manual's pages on tables, as they are written."""

import contextlib
import json
import os
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
from deltalake import DeltaTable

from harness import wait_until
from newcomer import Newcomer, example, examples, give_away, installed_files, new_home, quoted
from tables import commit_key, ok, write_log

# Their shell examples need no more than the table of make_orders().
PAGES = [
    "append",
    "checkpoints",
    "cleanup",
    "editing",
    "filtering",
    "jobs",
    "logs",
    "optimize",
    "reading",
    "scheduler",
    "unity",
    "vacuum",
]


@pytest.fixture(scope="module")
def home(optimised_build_dir):
    with new_home(optimised_build_dir, installed_files(["pyarrow", "deltalake"])) as home:
        yield home


@pytest.fixture
def user(home):
    with contextlib.closing(Newcomer(home)) as newcomer:
        yield newcomer


def test_the_first_table(user):
    daemon = user.start(example("README.md", "scripts/run").split("#")[0], "Ctrl-C")
    snapshot = json.loads(user.shell(example("README.md", "deltactl history")).splitlines()[-1])
    assert (snapshot["version"], snapshot["num_files"]) == (1, 1)
    assert Path(f"/proc/{daemon.popen.pid}").stat().st_uid != 0
    assert "<html" in requests.get(user.url, headers={"Accept": "text/html"}, timeout=60).text


def test_the_demo(user):
    user.start(f"{quoted('README.md', 'scripts/run --demo')} --seconds=1", "have finished")
    assert len(ok(requests.get(f"{user.url}/v1/tables", timeout=60))["tables"]) == 3


def test_sharing_a_table_on_s3(user, garage):
    def localize(text):
        return text.replace("s3://lake", bucket.url)

    bucket = garage.new_bucket()
    text = localize(example("README.md", "[storage")).replace(
        "http://127.0.0.1:9000", bucket.endpoint
    )
    for value in (bucket.access_key_id, bucket.secret_access_key, "a-secret-of-etl"):
        text = text.replace("...", value, 1)
    (user.clone / "deltad.conf").write_text(text.replace("us-east-1", bucket.region))
    give_away(user.clone / "deltad.conf")
    user.start(quoted("README.md", "scripts/run --config"), "Ctrl-C")

    user.run_python(
        localize(example("README.md", "write_deltalake")).replace("...", "a-secret-of-etl")
    )
    table = DeltaTable(f"{bucket.url}/orders", storage_options=bucket.storage_options)
    assert table.to_pyarrow_dataset().to_table()["id"].to_pylist() == [1, 2, 3]
    user.shell("DELTAD_TOKEN=a-secret-of-etl deltactl create demo --columns id:long")
    settings = user.shell(
        f"DELTAD_TOKEN=a-secret-of-etl {quoted('README.md', 'build/deltactl connect')}"
    )
    assert json.loads(settings)["AWS_ENDPOINT_URL"] == f"http://127.0.0.1:{user.s3_port}"


def make_orders(user):
    """A table with the columns, versions and times that the pages mention."""
    rows = {"id": [7], "day": [date(2026, 1, 2)], "customer": [7], "product": ["tea"]}
    pq.write_table(pa.table(rows), user.clone / "orders.parquet")
    give_away(user.clone / "orders.parquet")
    user.shell("deltactl append --create orders orders.parquet")
    user.shell("deltactl hold orders --for 1h --name setup")
    table = ok(requests.get(f"{user.url}/v1/tables/orders", timeout=60))
    folder = table["location"].removeprefix("file://")
    write_log(folder, *[[{"commitInfo": {}}]] * 20, first=table["version"] + 1)
    for version in range(15):
        os.utime(commit_key(folder, version), (datetime(2026, 5, 9, tzinfo=UTC).timestamp(),) * 2)
    give_away(folder)
    user.shell("deltactl unhold orders setup")


@pytest.mark.parametrize("page", PAGES)
def test_a_page(user, page):
    def jobs():
        listed = ok(requests.get(f"{user.url}/v1/jobs", timeout=60))["jobs"]
        return {job["state"] for job in listed if not job["scheduled"]}

    user.start("scripts/run", "Ctrl-C")
    make_orders(user)
    assert user.shell("".join(examples(f"docs/{page}.md", "sh")))
    wait_until(lambda: not jobs() & {"queued", "running"}, "the jobs to end", timeout=120)
    assert jobs() <= {"succeeded"}
