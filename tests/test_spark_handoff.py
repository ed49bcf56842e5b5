"""How deltad runs spark-submit, with a stand-in. tests/engines has the real one."""

import json
import resource
import sys

import pytest

from harness import ROOT, Principal, wait_until
from jobs import await_job, is_running, result_of, run_job, submit
from scheduling import append, await_scheduled, step_of
from tables import create, ok, refused
from test_deltactl import Deltactl

OWNER = Principal("owner")
RESULT = {
    "versions": [7],
    "bins": 1,
    "files_removed": 5,
    "files_added": 1,
    "bytes_removed": 500,
    "bytes_added": 300,
}
COLUMNS = [{"name": name, "type": "string"} for name in ("id", "región", "a`b")]


class FakeSpark:
    def __init__(self, folder):
        self.folder = folder
        self.command = f"{sys.executable} {ROOT}/tests/fake_spark_submit.py {folder}"
        self.will(result=RESULT)

    def will(self, **script):
        (self.folder / "script.json").write_text(json.dumps(script))

    def was_called(self):
        return (self.folder / "call.json").exists()

    def call(self):
        wait_until(self.was_called, "spark-submit")
        return json.loads((self.folder / "call.json").read_text())

    def await_end(self):
        pids = self.call()["pids"]
        wait_until(lambda: not any(map(is_running, pids)), "the end of Spark's processes")


@pytest.fixture
def spark(tmp_path):
    return FakeSpark(tmp_path)


@pytest.fixture
def start(make_deltad, spark):
    def start(keys=None, policy=None, scheduled=False, **options):
        sections = {
            "spark": {"command": spark.command} | (keys or {}),
            "policy big": {"tables": "t", "optimize_with": "spark"} | (policy or {}),
            "maintenance": {"enabled": scheduled},
        }
        deltad = make_deltad([], [OWNER], sections=sections, **options)
        create(deltad, schema={"type": "struct", "fields": COLUMNS})
        return deltad

    return start


def failure_of(deltad, **request):
    job = run_job(deltad, "optimize", **request)
    assert (job["state"], job["attempts"]) == ("failed", 1), job
    return job["error"]


def test_the_command_gets_our_job_and_the_request(start, spark):
    options = "--name 'two words' $HOME;*"
    deltad = start({"command": f"{spark.command} {options}"}, env={"SPARK_CONF_DIR": "/conf"})
    job = run_job(deltad, "optimize", zorder_by=["id"], target_size=5_000_000)
    assert (job["type"], job["result"]) == ("spark_optimize", RESULT | {"dry_run": False})

    call = spark.call()
    assert call["options"] == ["--name", "two words", "$HOME;*"]
    assert call["job"] == (ROOT / "clients/spark/optimize.py").read_text()
    assert call["request"] == {
        "label": f"deltad job {job['id']}",
        "path": job["location"],
        "target_size": 5_000_000,
        "zorder_by": ["id"],
    }
    assert call["environment"]["SPARK_CONF_DIR"] == "/conf"
    assert tuple(call["memory_limit"]) == resource.getrlimit(resource.RLIMIT_DATA)
    assert OWNER.secret not in json.dumps(call)
    spark.await_end()


def test_only_a_real_optimize_of_the_policys_tables_goes_to_spark(start, spark):
    deltad = start()
    create(deltad, "small")
    assert run_job(deltad, "optimize", "small")["type"] == "optimize"
    assert result_of(deltad, "optimize", dry_run=True)["plan"] == []
    assert result_of(deltad, "purge")["versions"] == []
    refused(submit(deltad, "spark_optimize", "small"), 400, "INVALID_ARGUMENT")
    refused(submit(deltad, "optimize", target_size="big"), 400, "INVALID_ARGUMENT", "target_size")
    assert not spark.was_called()


def test_the_scheduler_hands_off_too(start, spark):
    deltad = start(policy={"optimize_small_files": 3, "zorder_by": "id"}, scheduled=True)
    append(deltad, 3)
    step_of(deltad, "optimize")
    await_scheduled(deltad, "spark_optimize")
    assert spark.call()["request"]["zorder_by"] == ["id"]
    assert step_of(deltad, "optimize")["reason"] == "0 new files; the threshold is 3"


def test_a_condition_is_checked_and_spelled_in_sparks_way(start, spark):
    deltad = start()
    assert failure_of(deltad, where="id = upper('a')")["code"] == "INVALID_ARGUMENT"
    assert not spark.was_called()
    result_of(deltad, "optimize", where=r"""id='C:\' OR región IN('it''s') AND "a`b" IS NULL""")
    expected = r"id = 'C:\\' OR `región` IN ( 'it\'s' ) AND `a``b` IS NULL"
    assert spark.call()["request"]["where"] == expected


def test_a_failure_shows_the_end_of_the_output_without_secrets(start, spark):
    deltad = start(env={"AWS_SECRET_ACCESS_KEY": "key-of-the-store"})
    last = f"token {OWNER.secret} key-of-the-store\n\x1b[31mOutOfMemoryError"
    spark.will(output="first\n" + "chatter\n" * 50_000 + last, status=3)
    error = failure_of(deltad)
    assert error["code"] == "SPARK_FAILED"
    assert error["message"].startswith("spark-submit exited with status 3; its output ends: chat")
    assert error["message"].endswith(f"token {'*' * 26} {'*' * 16} | [31mOutOfMemoryError")
    assert "Spark: chatter" in deltad.log
    assert OWNER.secret not in deltad.log
    spark.await_end()


def test_deltactl_prints_sparks_result(start, build_dir, monkeypatch):
    monkeypatch.setenv("DELTAD_TOKEN", OWNER.secret)
    output = Deltactl(build_dir, start().url)("optimize", "t")
    assert output == "Rewrote 5 files (500 B) as 1 file (300 B), in version 7\n"


def test_a_run_without_a_result_is_a_failure(start, spark):
    spark.will(output="submitted to the cluster")
    assert "left no result" in failure_of(start())["message"]


def test_a_missing_program_is_named(start, tmp_path):
    error = failure_of(start({"command": f"{tmp_path}/spark-submit"}))
    assert f"cannot run {tmp_path}/spark-submit" in error["message"]


def test_a_pinned_table_is_not_left_to_sparks_log_cleanup(start, spark):
    deltad = start()
    ok(deltad.post("/v1/tables/t/pins", {"name": "audit"}), 201)
    assert "has a pin" in failure_of(deltad)["message"]
    assert not spark.was_called()


def test_a_silent_spark_has_not_hung(start, spark):
    spark.will(seconds=4, result=RESULT)
    job = run_job(start(server={"store_timeout": "40ms"}), "optimize")
    assert (job["state"], job["attempts"]) == ("succeeded", 1)


def test_the_timeout_ends_it(start, spark):
    spark.will(seconds=300, output="waiting for executors")
    message = failure_of(start({"timeout": "3s"}))["message"]
    assert message.endswith("the timeout in [spark]; its output ends: waiting for executors")
    spark.await_end()


@pytest.mark.parametrize("end", ["cancel", "stop", "kill"])
def test_its_processes_end_with_the_job_or_the_daemon(start, spark, end):
    spark.will(seconds=300)
    deltad = start()
    job = ok(submit(deltad, "optimize"), 202)
    route = f"/v1/jobs/{job['id']}"
    progress = {"phase": "running Spark's tasks", "done": 3, "total": 8}
    wait_until(lambda: ok(deltad.get(route))["progress"] == progress, "progress")
    assert all(map(is_running, spark.call()["pids"]))

    if end == "cancel":
        assert ok(deltad.post(f"{route}/cancel"))["state"] == "cancelled"
        spark.await_end()
        return
    getattr(deltad, end)()
    spark.await_end()
    spark.will(result=RESULT)
    assert result_of(await_job(deltad.start(), job))["versions"] == [7]
