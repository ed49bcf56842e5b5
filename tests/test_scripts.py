"""scripts/run, as the README has a new user run it."""

import subprocess

import pytest

from harness import ROOT, free_port
from harness.system import Process


@pytest.fixture
def run_script(optimised_build_dir, tmp_path):
    processes = []

    def start(*arguments):
        ports = [f"--listen=127.0.0.1:{free_port()}", "--s3-listen", f"127.0.0.1:{free_port()}"]
        log = tmp_path / f"run-{len(processes)}.log"
        env = {"DELTAD_BUILD": str(optimised_build_dir)}
        processes.append(process := Process([ROOT / "scripts/run", *ports, *arguments], log, env))
        process.wait_for(lambda: "Ctrl-C" in process.log_tail(), "the suggestions", timeout=240)
        return process

    yield start
    for process in processes:
        process.kill()


def test_every_suggested_command_works(run_script, tmp_path):
    process = run_script()
    suggestions = process.log_tail().partition("try:")[2].splitlines()
    commands = [line for line in suggestions if line.startswith("  ")]
    outputs = [subprocess.check_output(c, shell=True, cwd=tmp_path, text=True) for c in commands]

    assert len(outputs) == 4
    assert f"{tmp_path}/deltad-data/warehouse" in outputs[0]
    assert '"history"' in outputs[-1]
    process.popen.terminate()
    assert process.popen.wait(30) == 0


def test_a_configured_data_directory_wins(run_script, tmp_path):
    (tmp_path / "my.conf").write_text("[server]\ndata_dir = mine\n")
    run_script("--config", "my.conf")
    assert (tmp_path / "mine").is_dir()
    assert not (tmp_path / "deltad-data").exists()
