"""The configuration as the binary reads it. tests/unit/config has the parser's own cases."""

import os
import re
import subprocess

import pytest

from harness import ROOT

SECRET = "hunter2-hunter2"
PRINCIPAL = f"[principal etl]\nsecret = {SECRET}\ngrants = write:main.sales.*, read:*\n"
STORAGE = (
    "[storage lake]\nurl = s3://lake/prefix\nendpoint = http://127.0.0.1:1\naccess_key_id = id\n"
    f"secret_access_key = {SECRET}-key\nsession_token = {SECRET}-token\n"
)


@pytest.fixture
def check(build_dir, tmp_path):
    """Runs --check-config, so nothing listens. Returns the exit status and all the output."""

    def run(text, *arguments):
        if text is not None:
            (tmp_path / "deltad.conf").write_bytes(text.encode())
            arguments = ("--config", "deltad.conf", *arguments)
        done = subprocess.run(
            [build_dir / "deltad", "--check-config", *arguments],
            cwd=tmp_path,
            env={**os.environ, "XDG_STATE_HOME": str(tmp_path / "state")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=30,
        )
        assert SECRET not in done.stdout
        assert "Sanitizer" not in done.stdout
        return done.returncode, done.stdout

    return run


def test_the_sample_gives_the_defaults_and_checking_writes_nothing(check, tmp_path):
    status, summary = check((ROOT / "config/deltad.conf").read_text())
    assert status == 0, summary
    assert f"{tmp_path}/state/deltad/warehouse" in summary
    assert check(None) == (0, summary)
    assert os.listdir(tmp_path) == ["deltad.conf"]


def test_the_samples_commented_lines_work_too(check, tmp_path):
    (tmp_path / "store-ca.pem").touch()
    status, summary = check(re.sub(r"(?m)^;(?=\S)", "", (ROOT / "config/deltad.conf").read_text()))
    assert status == 0, summary
    assert "s3://lake" in summary and "file:///srv/lake" in summary and "etl" in summary


def test_no_file_is_read_unasked(check, tmp_path):
    (tmp_path / "deltad.conf").write_text("not a configuration")
    assert check(None)[0] == 0


def test_crlf_bom_indents_and_quotes_change_nothing(check):
    plain = STORAGE + PRINCIPAL
    untidy = "\ufeff" + re.sub(r"(?m)^(\w+) = (.*)", r'\t\1 = "\2" ; why', plain)
    status, summary = check(plain)
    assert status == 0 and "s3://lake/prefix" in summary
    assert check(untidy.replace("\n", "\r\n")) == (0, summary)


def test_an_unknown_key_is_named_with_its_line(check):
    status, output = check(f"{PRINCIPAL}\nsecrt = {SECRET}\n")
    assert status != 0
    assert "deltad.conf:5: unknown key 'secrt'" in output


@pytest.mark.parametrize("key", ["listen", "s3_listen"])
@pytest.mark.parametrize("address", ["0.0.0.0:9", "[::]:9", "192.0.2.1:9"])
def test_listening_beyond_loopback_needs_a_principal(check, key, address):
    server = f"[server]\n{key} = {address}\n"
    option = "--" + key.replace("_", "-")
    status, output = check(server)
    assert status != 0 and "deltad.conf:2: refusing" in output and "principal" in output
    status, output = check(None, option, address)
    assert status != 0 and f"{option}: refusing" in output
    assert check(server + PRINCIPAL)[0] == 0
    assert check(server, option, "[::1]:9")[0] == 0


@pytest.mark.parametrize(
    "line",
    [
        "window = 25:00-26:00",
        "window = 01:00-01:00",
        "window = Mon,",
        "checkpoint_commits = 0",
        "checkpoint_share = 0%",
        "vacuum_threshold = lots",
        "sweep_interval = -1d",
        "optimize_with = flink",
        "optimize_quiet = 2d",
        "zorder_by = a, a",
        "zorder_by = ,",
    ],
)
def test_a_bad_policy_is_refused_by_its_line(check, line):
    status, output = check(f"[policy p]\ntables = *\n{line}\n")
    assert status != 0
    assert f"deltad.conf:3: {line.split()[0]}: expected" in output


def test_a_policy_is_shown_as_it_was_understood(check):
    keys = "tables = orders, main.sales.*\nvacuum_threshold = 1.5 kB\nsweep_interval = 2 days\n"
    status, summary = check(f"[policy p]\n{keys}cleanup = no\n")
    assert status == 0, summary
    assert "p for main.default.orders, main.sales.*\n" in summary
    assert "at 1500 expired bytes, at most every 1 h; a sweep every 48 h" in summary
    assert "Cleanup" not in summary


def test_the_webhook_is_shown_without_its_url(check):
    policy = "[policy p]\ntables = *\n"
    status, summary = check(f"{policy}iceberg = true\n[webhook]\nurl = http://127.0.0.1:1/hush\n")
    assert status == 0, summary
    assert "Webhook:" in summary and "Iceberg:" in summary and "hush" not in summary
    assert "Webhook:" not in check(policy)[1] and "Iceberg:" not in check(policy)[1]


def test_spark_is_shown_without_its_arguments(check):
    policy = "[policy p]\ntables = *\noptimize_with = spark\nzorder_by = a, b.c\n"
    status, summary = check(f"{policy}[spark]\ncommand = /opt/'my spark'/submit --conf k=hush\n")
    assert status == 0, summary
    assert "Spark:          /opt/my spark/submit, for at most 12 h\n" in summary
    assert "after 10 min of quiet; Z-order by a, b.c; with Spark\n" in summary
    assert "hush" not in summary


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[policy p]\ntables = *\noptimize_with = spark", ":3: optimize_with: there is no [spark]"),
        ("[spark]\ntimeout = 1h", ":1: [spark] lacks 'command'"),
        ("[spark]\ncommand = bin/spark-submit", ":2: command: expected a program's absolute path"),
        ("[spark]\ncommand = spark-submit --name 'a", ":2: command: a quote is not closed"),
    ],
)
def test_a_bad_spark_is_refused(check, text, complaint):
    status, output = check(f"{text}\n")
    assert status != 0 and complaint in output
