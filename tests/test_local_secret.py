"""deltactl finds the installed daemon's admin secret, and gives it to nobody else."""

import subprocess

import pytest

from harness import Principal, free_port

ADMIN = Principal("admin")
DENIED = 5


@pytest.fixture
def daemon(make_deltad):
    daemon = make_deltad(principals=[ADMIN])
    (daemon.config_path.parent / "admin.secret").write_text(ADMIN.secret + "\n")
    return daemon


@pytest.fixture
def deltactl(build_dir, daemon):
    def run(*arguments, **env):
        env["DELTAD_CONFIG"] = str(daemon.config_path)
        command = [build_dir / "deltactl", "--timeout=5", *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return run


def test_it_goes_to_the_configured_address(deltactl, daemon):
    assert deltactl("create", "t", "--columns=id:long").returncode == 0
    assert deltactl("show", "t", f"--url={daemon.url}/").returncode == 0


def test_it_does_not_go_to_another_local_port(deltactl, make_deltad):
    other = make_deltad(principals=[ADMIN])
    assert deltactl("tables", f"--url={other.url}").returncode == DENIED
    assert deltactl("tables", DELTAD_URL=other.url).returncode == DENIED


def test_it_passes_no_proxy(deltactl):
    proxy = f"http://127.0.0.1:{free_port()}"
    assert deltactl("tables", http_proxy=proxy, no_proxy="example.org").returncode == 0


def test_a_given_token_comes_first(deltactl, daemon):
    assert deltactl("tables", DELTAD_URL=daemon.url, DELTAD_TOKEN="wrong").returncode == DENIED


def test_it_is_not_put_in_an_engines_settings(deltactl):
    done = deltactl("connect", "polars")
    assert done.returncode == 2 and "--token-file" in done.stderr and done.stdout == ""
