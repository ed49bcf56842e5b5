"""deltactl's commands of maintenance, against the real daemon and its workers."""

import contextlib
import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder

from harness import FaultProxy, Principal, Storage, free_port
from tables import commit_key, creation, write_log
from test_deltactl import CONFLICT, DENIED, INVALID, NOT_FOUND, USAGE, Deltactl, add

DAMAGED, CANCELLED = 9, 10
ERASE = b"\r\x1b[K"
AT_ONCE = ("--retention-hours", "0", "--force")
OWNER, HOLDER = Principal("owner"), Principal("holder", "write:*")
AS_HOLDER = {"DELTAD_TOKEN": HOLDER.secret}


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def deltad(make_deltad, lake, monkeypatch):
    monkeypatch.setenv("DELTAD_TOKEN", OWNER.secret)
    return make_deltad([Storage.folder(lake)], [OWNER, HOLDER])


@pytest.fixture
def ctl(build_dir, deltad, tmp_path, monkeypatch):
    """Runs in a folder that has a.parquet, b.parquet and, with one more column, wide.parquet."""
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"id": [1, 2]}), "a.parquet")
    pq.write_table(pa.table({"id": [3]}), "b.parquet")
    pq.write_table(pa.table({"id": [4], "note": ["x"]}), "wide.parquet")
    return Deltactl(build_dir, deltad.url)


@pytest.fixture
def table(ctl, lake):
    """The folder of `t`, whose versions 1 and 2 each added a file."""
    ctl("append", "t", "--create", "a.parquet", "b.parquet")
    return lake / "main/default/t"


@pytest.fixture
def held(ctl, table):
    """Another principal's hold keeps the jobs of `t` queued."""
    ctl("hold", "t", "--for", "1h", "--name", "backfill", env=AS_HOLDER)


@pytest.fixture
def proxy(deltad, ctl):
    with contextlib.closing(FaultProxy(deltad.url)) as proxy:
        ctl.url = proxy.endpoint
        yield proxy


def ids(table):
    query = QueryBuilder().register("t", DeltaTable(table))
    return pa.table(query.execute("select id from t order by id").read_all())["id"].to_pylist()


class Terminal:
    """A deltactl whose standard error is a pseudo-terminal."""

    def __init__(self, ctl, *arguments, columns=200):
        self.screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (24, columns))
        self.shown = b""
        self.process = subprocess.Popen(
            [ctl.program, "--url", ctl.url, *arguments],
            stdout=subprocess.PIPE,
            stderr=terminal,
            env=os.environ | {"TERM": "xterm"},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(terminal)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        os.close(self.screen)

    def read(self):
        assert select.select([self.screen], [], [], 60)[0], self.shown
        self.shown += os.read(self.screen, 4096)

    def expect(self, pattern):
        while not re.search(pattern, self.shown):
            self.read()

    def finish(self):
        """Returns the exit status and standard output."""
        with contextlib.suppress(OSError):  # how a closed terminal reads
            while True:
                self.read()
        return self.process.wait(60), self.process.stdout.read().decode()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("append t", "append takes TABLE FILE..."),
        ("alter t", "says what to change"),
        ("alter t --set a", "KEY=VALUE, not 'a'"),
        ("alter t --comment a --no-comment", "not both"),
        ("restore t", "either --version or --timestamp"),
        ("restore t --version 1 --timestamp 2026-01-01", "either --version or --timestamp"),
        ("vacuum t --retention-hours -1", "a number from 0 up, not '-1'"),
        ("vacuum t --retention-hours 7d", "a number from 0 up, not '7d'"),
        ("checkpoint t --dry-run", "--dry-run"),
        ("hold t", "hold needs --for"),
        ("pin t --for soon", "a duration such as"),
        ("jobs --no-wait", "needs a job's ID"),
        ("jobs x --state failed", "take no job's ID"),
    ],
)
def test_a_wrong_command_line_is_refused_before_any_request(build_dir, arguments, message):
    offline = Deltactl(build_dir, f"http://127.0.0.1:{free_port()}")
    assert message in offline(*arguments.split(), status=USAGE)


def test_append_resumes_after_a_refused_file(ctl, lake):
    command = ("append", "t", "--create", "a.parquet", "wide.parquet", "b.parquet")
    error = ctl(*command, status=INVALID)
    assert error.startswith("deltactl: wide.parquet: SCHEMA_MISMATCH: column 'note'")
    assert "the first 1 of 3 files landed" in error
    key = re.search("--idempotency-key '(.+?)'", error)[1]

    assert ctl(*command, "--merge-schema", "--idempotency-key", key).splitlines() == [
        "Appended a.parquet in version 1: 2 rows",
        "Appended wide.parquet in version 2: 1 row",
        "Appended b.parquet in version 3: 1 row",
    ]
    assert ids(lake / "main/default/t") == [1, 2, 3, 4]


def test_append_looks_at_every_file_before_it_sends_one(ctl, table):
    Path("cut.parquet").write_bytes(Path("a.parquet").read_bytes()[:-1])
    causes = {"cut.parquet": "cut short", "gone": "No such file", ".": "folder", "-": "regular"}
    for path, cause in causes.items():
        error = ctl("append", "t", "a.parquet", path, status=INVALID)
        assert "nothing was appended" in error and cause in error
    assert ids(table) == [1, 2, 3]


def test_a_lost_reply_repeats_nothing(ctl, table, proxy):
    lost = [proxy.drop_reply("POST", route) for route in ("/append", "/alter", "/restore", "/jobs")]
    appended = {"file": "b.parquet", "version": 3, "files": 1, "rows": 1}
    assert ctl.json("append", "t", "b.parquet") == appended
    assert ctl("alter", "t", "--add-columns", "n:int") == "Committed version 4\n"
    assert ctl("restore", "t", "--version", "1") == "Committed version 5\n"
    assert ctl("checkpoint", "t").startswith("Wrote the checkpoint of version 5: ")
    assert len(ctl.json("jobs")["jobs"]) == 1
    assert [rule.hits for rule in lost] == [1, 1, 1, 1]


def test_alter(ctl, table):
    ctl("alter", "t", "--set", "a=1=2", "--set", "b=", "--add-columns", "at:struct<x:int>")
    ctl(
        *("alter", "t", "--unset", "b", "--comment", "All orders"),
        *("--add-columns", "at.y:string, n:bigint", "--column-comment", "n=How many"),
    )
    metadata = DeltaTable(table).metadata()
    assert (metadata.configuration, metadata.description) == ({"a": "1=2"}, "All orders")
    shown = ctl("snapshot", "t")
    for fact in ("Comment +All orders", "at +yes +struct<x:integer,y:string>", "long +How many"):
        assert re.search(fact, shown), shown
    ctl("alter", "t", "--no-comment")
    assert DeltaTable(table).metadata().description is None
    assert "exists already" in ctl("alter", "t", "--add-columns", "n:int", status=INVALID)


def test_restore_then_vacuum(ctl, table):
    restored = ctl("restore", "t", "--version", "1")
    assert restored == "Restored version 1 as version 3: 0 files added, 1 removed\n"
    assert ctl("vacuum", "t") == "Deleted 0 files (0 B), with a retention of 168 h\n"
    assert "force" in ctl("vacuum", "t", "--retention-hours", "0", status=INVALID)

    path, summary = ctl("vacuum", "t", *AT_ONCE, "--dry-run").splitlines()
    size = (table / path).stat().st_size
    assert summary == f"Would delete 1 file ({size} B), with a retention of 0 h"
    assert ctl.json("vacuum", "t", *AT_ONCE, "--lite")["result"]["bytes"] == size
    assert not (table / path).exists() and ids(table) == [1, 2]
    assert path in ctl("restore", "t", "--version", "2", status=CONFLICT)


def test_checkpoint(ctl, table):
    assert ctl("checkpoint", "t").startswith("Wrote the checkpoint of version 2: 4 actions, ")
    assert json.loads((table / "_delta_log/_last_checkpoint").read_text())["version"] == 2
    assert ctl("checkpoint", "t") == "Version 2 has a checkpoint already\n"
    assert "TABLE_NOT_FOUND" in ctl("checkpoint", "nope", status=NOT_FOUND)


def test_cleanup(ctl, lake):
    log = lake / "old/_delta_log"
    write_log(log.parent, creation(), [add("a")], [add("b")])
    ctl("register", "old", log.parent)
    ctl("checkpoint", "old")
    ctl("commit", "old", input=json.dumps(add("c")))
    for age, file in enumerate(sorted(log.glob("0*"))):
        os.utime(file, (1e9 + age, 1e9 + age))
    first = Path(commit_key(log.parent, 0))

    planned = ctl("cleanup", "old", "--dry-run")
    assert first.name in planned and "Would delete 2 files" in planned and first.exists()
    deleted = ctl("cleanup", "old")
    assert re.fullmatch(r"Deleted 2 files \(.*\), leaving the log from version 2 on\n", deleted)
    assert not first.exists()


def test_check_names_what_is_missing(ctl, table):
    assert re.search("Healthy +yes", ctl("check", "t"))
    (newest,) = set(DeltaTable(table).file_uris()) - set(DeltaTable(table, version=1).file_uris())
    os.remove(newest)
    done = ctl.run("check", "t")
    assert done.returncode == DAMAGED
    assert re.search(f"Missing: .*{Path(newest).name}", done.stdout)
    assert ctl("check", "t", "--version", "1").split() == ["Healthy", "yes", "Version", "1"]
    assert "version 2 cannot be read" in ctl("check", "t", "--version", "2", status=DAMAGED)


def test_convert_takes_a_relative_path(ctl, lake):
    rows = pa.table({"id": [1, 2, 3], "day": ["2026-01-01", "2026-01-01", "2026-01-02"]})
    pq.write_to_dataset(rows, lake / "raw", partition_cols=["day"])
    options = ("--name", "web.clicks", "--partition-by", "day:date", "--property", "team=blue")
    converted = ctl("convert", "lake/raw", *options)
    assert converted.startswith("Converted to the table main.web.clicks: 2 files, 3 rows, ")
    metadata = DeltaTable(lake / "raw").metadata()
    assert (metadata.partition_columns, metadata.configuration) == (["day"], {"team": "blue"})
    assert ids(lake / "raw") == [1, 2, 3]
    assert "cannot find nowhere" in ctl("convert", "nowhere", status=INVALID)


def test_a_pin_keeps_a_version_from_vacuum(ctl, table):
    pinned = ctl("pin", "t", "--name", "audit & co", "--reason", "year's end")
    assert pinned.split() == ["Name", "audit", "&", "co", "Version", "2", "Expires", "never"]
    assert re.search("audit & co +2 +never +owner +year's end", ctl("pins", "t"))
    ctl("restore", "t", "--version", "0")
    assert ctl("vacuum", "t", *AT_ONCE).startswith("Deleted 0 files")

    assert "admin" in ctl("unpin", "t", "audit & co", env=AS_HOLDER, status=DENIED)
    assert ctl("unpin", "t", "audit & co") == "Removed audit & co\n"
    assert "no pin" in ctl("unpin", "t", "audit & co", status=NOT_FOUND)
    assert ctl("vacuum", "t", *AT_ONCE).startswith("Deleted 2 files")


def test_plan_says_why_a_table_is_not_scheduled(ctl, table):
    plan = ctl.json("plan", "t")
    shown = ctl("plan", "t")
    assert re.search(f"main.default.t .* not scheduled +{re.escape(plan['reason'])}", shown)
    assert re.findall(r"default +(checkpoint|vacuum|cleanup|optimize) ", shown) == [
        step["type"] for step in plan["steps"]
    ]
    assert [each["table"] for each in ctl.json("plan")["tables"]] == ["main.default.t"]


def test_a_job_waits_for_a_hold(ctl, held):
    assert re.search(r"backfill +20\S+Z +holder", ctl("holds", "t"))
    job = ctl("vacuum", "t", "--no-wait", "--retention-hours", "200.1").strip()
    assert re.search(f"{job} +vacuum .* queued .* owner +waiting: .*backfill", ctl("jobs"))
    assert "retention_hours=200.1\n" in ctl("jobs", job, "--no-wait")
    assert re.search("Jobs queued +1\nJobs running +0\n", ctl("status"))
    assert ctl("unhold", "t", "backfill") == "Removed backfill\n"
    assert ctl("jobs", job).endswith("Deleted 0 files (0 B), with a retention of 200.1 h\n")
    assert ctl("cancel", job) == f"Job {job} had already succeeded\n"
    assert ctl.json("jobs", "--state", "queued") == {"jobs": []}


def test_a_failed_job_exits_with_the_status_of_its_error(ctl, table):
    ctl("alter", "t", "--set", "delta.deletedFileRetentionDuration=interval 30 days")
    error = ctl("vacuum", "t", "--retention-hours", "200", status=INVALID)
    job = re.match(r"deltactl: job (\S+) failed: INVALID_ARGUMENT: .*720 hours", error)[1]
    assert ctl("jobs", job, status=INVALID) == error
    assert "JOB_NOT_FOUND" in ctl("jobs", "nope", status=NOT_FOUND)


def test_an_interrupt_leaves_the_job_to_be_cancelled(ctl, held):
    with Terminal(ctl, "vacuum", "t") as terminal:
        terminal.expect(b"waiting: .*backfill")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.finish() == (-signal.SIGINT, "")
    job = re.search(r"the job goes on.*'deltactl cancel (\S+)'", terminal.shown.decode())[1]
    assert ctl("cancel", job) == f"Job {job} is cancelled\n"
    assert "was cancelled" in ctl("jobs", job, status=CANCELLED)


def test_the_wait_outlasts_a_restart(deltad, ctl, held):
    with Terminal(ctl, "vacuum", "t") as terminal:
        terminal.expect(b"waiting: ")
        deltad.kill()
        terminal.expect(b"waiting for deltad to answer again")
        deltad.start()
        ctl("unhold", "t", "backfill")
        assert terminal.finish() == (0, "Deleted 0 files (0 B), with a retention of 168 h\n")
    assert terminal.shown.endswith(ERASE)


def test_a_terminal_shows_the_progress_of_a_worker(make_deltad, make_proxy, minio, build_dir):
    bucket = minio.new_bucket()
    store = make_proxy(bucket)
    deltad = make_deltad([Storage.s3(bucket, endpoint=store.endpoint)])
    ctl = Deltactl(build_dir, deltad.url)
    ctl("create", "t", "--columns", "id:long")
    bucket.put("main/default/t/stray.parquet", b"x")
    deleting = store.hold("POST|DELETE", r"\?delete|stray")

    with Terminal(ctl, "vacuum", "t", *AT_ONCE) as terminal:
        terminal.expect(rb"\[-{20}\]   0% deleting[a-z ]*: 0 of 1")
        deleting.release()
        assert terminal.finish() == (0, "Deleted 1 file (1 B), with a retention of 0 h\n")
    assert terminal.shown.endswith(ERASE) and b"\n" not in terminal.shown


def test_the_bar_fits_the_terminal_and_stays_out_of_a_pipe(ctl, table, proxy):
    job = ctl.json("checkpoint", "t")
    progress = {"phase": "reading\x1b a very long name", "done": 3, "total": 4}
    running = json.dumps(job | {"state": "running", "progress": progress, "result": None})

    proxy.answer("GET", "/v1/jobs/", 200, running)
    with Terminal(ctl, "jobs", job["id"], columns=44) as terminal:
        assert terminal.finish()[0] == 0
    assert terminal.shown == ERASE + rb"[###############-----]  75% reading\x1b a v" + ERASE

    proxy.answer("GET", "/v1/jobs/", 200, running)
    done = ctl.run("jobs", job["id"])
    assert (done.returncode, done.stderr) == (0, "")


def test_optimize_shows_its_plan_and_then_what_it_did(ctl, lake):
    ctl("create", "p", "--columns", "id:long,note:string", "--partition-by", "note")
    ctl("append", "p", "wide.parquet", "wide.parquet", "a.parquet", "b.parquet")
    title, only, summary = ctl("optimize", "p", "--where", "note = 'x'", "--dry-run").splitlines()
    assert title.split() == ["PARTITION", "FILES", "SIZE"]
    assert only.split()[:2] == ["note=x", "2"]
    assert re.fullmatch(r"Would rewrite 2 files \(.*B\) in 1 bin", summary)

    assert ctl("optimize", "p", "--target-size", "10") == "Rewrote nothing\n"
    done = ctl("optimize", "p")
    assert re.fullmatch(r"Rewrote 4 files \(.*B\) as 2 files \(.*B\), in version 5\n", done)
    assert ids(lake / "main/default/p") == [1, 2, 3, 4, 4]


def test_optimize_passes_its_options_on(ctl, table):
    job = ctl.json("optimize", "t", "--zorder-by", "id", "--target-size", "1.5MB")
    assert job["request"] == {"zorder_by": ["id"], "target_size": 1_500_000}
    assert "takes a size" in ctl("optimize", "t", "--target-size", "big", status=USAGE)
    assert "nope" in ctl("optimize", "t", "--zorder-by", "id,nope", status=INVALID)


def test_optimize_names_the_files_that_it_skips(ctl, table):
    broken = next(table.glob("*.parquet"))
    broken.write_bytes(bytes(broken.stat().st_size))
    assert f"\nSkipped {broken.name}: " in ctl("optimize", "t")


def test_purge_says_where_deleted_values_may_remain(ctl, table):
    ctl("pin", "t")
    shown = ctl("purge", "t")
    assert shown.startswith("Rewrote nothing\n\nDeleted values may remain in:\n")
    assert re.search(r"\n  old_files, until \d{4}-.*\n    removed data files", shown)
    assert "\n  pins, until you act\n" in shown
