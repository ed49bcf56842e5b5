"""scripts/run --demo."""

import signal

import pytest
import requests
from deltalake import DeltaTable

from harness import ROOT, free_port
from harness.system import Process
from tables import ok


@pytest.fixture
def run_demo(optimised_build_dir, tmp_path):
    processes = []

    def start(port, *arguments):
        (tmp_path / "tmp").mkdir()
        ports = [f"--listen=127.0.0.1:{port}", f"--s3-listen=127.0.0.1:{free_port()}"]
        env = {"DELTAD_BUILD": str(optimised_build_dir), "TMPDIR": str(tmp_path / "tmp")}
        command = [ROOT / "scripts/run", "--demo", *ports, *arguments]
        processes.append(Process(command, tmp_path / "demo.log", env))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()


def test_rows_are_serialized_checkpointed_and_compacted_and_nothing_is_left(run_demo, tmp_path):
    demo = run_demo(port := free_port(), "--seconds=12")
    demo.wait_for(lambda: "have finished" in demo.log_tail(), "the writers", timeout=240)
    url = f"http://127.0.0.1:{port}/v1"
    lines = (tmp_path / "demo.log").read_text().splitlines()
    told = {w[0]: [int(n) for n in w[1:4]] for w in map(str.split, lines[-5:-2])}

    def done():
        jobs = ok(requests.get(f"{url}/jobs?state=succeeded&limit=1000"))["jobs"]
        return {job["type"] for job in jobs}

    demo.wait_for(lambda: done() >= {"checkpoint", "optimize"}, "maintenance", timeout=60)
    tables = ok(requests.get(f"{url}/tables"))["tables"]
    assert len(tables) == 3
    for table in tables:
        _, _, rows = told[table["name"]]
        assert DeltaTable(table["location"]).to_pyarrow_dataset().to_table().num_rows == rows > 0
    assert told["main.depot.readings"][1] > 0, "no race was lost"

    demo.popen.send_signal(signal.SIGINT)
    assert demo.popen.wait(30) == 0
    assert not list((tmp_path / "tmp").iterdir())
    assert not (tmp_path / "deltad-data").exists()


def test_a_daemon_that_has_the_port_is_left_alone(run_demo, deltad):
    demo = run_demo(deltad.port)
    assert demo.popen.wait(240) == 1
    assert str(deltad.port) in demo.log_tail()
    assert ok(deltad.get("/v1/tables"))["tables"] == []


def test_it_takes_no_data_directory(run_demo):
    demo = run_demo(free_port(), "--data-dir=mine")
    assert demo.popen.wait(240) == 2
    assert "--data-dir" in demo.log_tail()
