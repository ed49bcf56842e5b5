"""deltactl against the real daemon, with a fault proxy between them where a test needs one."""

import contextlib
import json
import os
import pty
import re
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from deltalake import DeltaTable

from harness import ROOT, FaultProxy, Principal, Storage, free_port, wait_until
from tables import commit_key, creation, lines, write_log

OTHER, USAGE, NOT_FOUND, CONFLICT, DENIED, UNAVAILABLE, INVALID, IN_DOUBT = range(1, 9)
BUSY = json.dumps({"error": {"code": "UNAVAILABLE", "message": "busy"}})


class Deltactl:
    def __init__(self, build_dir, url):
        self.program = build_dir / "deltactl"
        self.url = url

    def run(self, *arguments, input="", env=None):
        return subprocess.run(
            [self.program, *arguments],
            input=input,
            env={**os.environ, "DELTAD_URL": self.url, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=200,
        )

    def __call__(self, *arguments, status=0, **options):
        """Returns standard output after a success, and standard error after a failure."""
        done = self.run(*arguments, **options)
        assert done.returncode == status and "Sanitizer" not in done.stderr, done.stderr
        return done.stderr if status else done.stdout

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options))


def add(path, **partitions):
    fields = {"size": 2048, "modificationTime": 0, "dataChange": True}
    return {"add": {"path": path, "partitionValues": partitions, **fields}}


def ndjson(*actions):
    return "".join(json.dumps(action) + "\n" for action in actions)


@pytest.fixture
def offline(build_dir):
    return Deltactl(build_dir, f"http://127.0.0.1:{free_port()}")


@pytest.fixture
def ctl(build_dir, deltad):
    return Deltactl(build_dir, deltad.url)


@pytest.fixture
def proxy(deltad, ctl):
    """Stands between `ctl` and the daemon, which has the table `t`."""
    ctl("create", "t", "--columns", "id:long")
    with closing(FaultProxy(deltad.url)) as proxy:
        ctl.url = proxy.endpoint
        yield proxy


def test_every_command_and_option_has_help_and_is_documented(offline):
    manual = (ROOT / "docs/deltactl.md").read_text()
    commands = re.findall(r"(?m)^  ([a-z][a-z-]*) ", offline("--help"))
    assert commands == re.findall(r"(?m)^\| `([a-z][a-z-]*)[ `]", manual)
    for command in commands:
        text = offline(command, "--help")
        assert text.startswith(f"Usage: deltactl {command} ")
        assert all(option in manual for option in re.findall(r"--[a-z-]+", text))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a command"),
        (["tabels"], "unknown command 'tabels'"),
        (["show"], "show takes TABLE"),
        (["drop", "a", "b"], "drop takes TABLE"),
        (["tables", "--token=hunter2"], "unknown option --token\n"),
        (["tables", "--url"], "--url needs a value"),
        (["tables", "--url", "file:///t"], "must look like http://"),
        (["files", "t", "--version", "-1"], "--version takes a whole number"),
        (["snapshot", "t", "--version=1", "--timestamp=2026-01-02"], "not both"),
        (["changes", "t"], "--from, --wait or --follow"),
        (["changes", "t", "--follow", "--wait=1"], "takes no --wait"),
        (["show", b"\xff"], "not UTF-8"),
        (["create", "t"], "either --columns or --schema"),
        (["create", "t", "--columns", "id"], "expected a type after 'id'"),
        (["create", "t", "--columns", "a:array<long"], "expected '>'"),
        (["create", "t", "--columns", "a:long b:long"], "expected ','"),
        (["create", "t", "--columns", "a:" + "array<" * 100], "nested less deeply"),
        (["create", "t", "--columns", "a:long", "--property", "x"], "KEY=VALUE"),
    ],
)
def test_a_wrong_command_line_is_explained(offline, arguments, message):
    assert message in offline(*arguments, status=USAGE)


def test_bad_input_is_named_before_anything_is_sent(offline):
    assert "line 3" in offline("commit", "t", input=ndjson(add("a")) + "\n{oops", status=INVALID)
    assert "empty" in offline("commit", "t", status=INVALID)
    assert "No such file" in offline("commit", "t", "absent.json", status=INVALID)


def test_a_daemon_that_is_not_there_leaves_no_doubt(offline):
    assert offline.url in offline("status", status=UNAVAILABLE)
    offline("commit", "t", input=ndjson(add("a")), status=UNAVAILABLE)


def test_a_table_from_creation_to_drop(ctl):
    columns = "id:BIGINT not null, day date, p:decimal(10, 2), m:map<string,array<struct<x:int>>>"
    table = ctl.json(
        "create", "sales.orders", "--columns", columns, "--partition-by=day", "--property", "k=a=b"
    )
    engine = DeltaTable(table["location"])
    assert [(f.name, f.nullable) for f in engine.schema().fields][:2] == [
        ("id", False),
        ("day", True),
    ]
    assert engine.metadata().partition_columns == ["day"]
    assert engine.metadata().configuration["k"] == "a=b"

    assert ctl("commit", "sales.orders", input=ndjson(add("a", day="2026-01-02"))) == (
        "Committed version 1\n"
    )
    snapshot = ctl("snapshot", "sales.orders")
    assert "2.0 KiB" in snapshot and "map<string,array<struct<x:integer>>>" in snapshot
    assert ctl.json("snapshot", "sales.orders", "--version", "0")["num_files"] == 0
    assert ctl("files", "sales.orders").splitlines() == [
        "   SIZE  MODIFIED                  PARTITION       PATH",
        "2.0 KiB  1970-01-01T00:00:00.000Z  day=2026-01-02  a",
    ]
    assert ctl("files", "sales.orders", "--version=0", "--json") == ""
    assert ctl("tables").split()[4:] == ["main.sales.orders", "1", "active", table["location"]]

    assert table["location"] in ctl("drop", "sales.orders")
    assert "TABLE_NOT_FOUND" in ctl("show", "sales.orders", status=NOT_FOUND)
    ctl("register", "again", table["location"])
    assert ctl.json("show", "again")["version"] == 1
    ctl("create", "again", "--schema", "-", input=engine.schema().to_json(), status=CONFLICT)
    ctl("create", "other", "--columns", "id:lnog", status=INVALID)


def test_status_health_and_openapi(ctl, deltad):
    assert re.search(r"warehouse +file://\S+ +owned", ctl("status"))
    assert ctl("health") == ctl("--url", deltad.url + "/", "health", "--live") == "ok\n"
    assert ctl("openapi") == (ROOT / "openapi.yaml").read_text()
    assert "API port" in ctl("tables", "--url", deltad.s3_url, status=OTHER)


def test_commit_reads_requests_arrays_and_lines(ctl, tmp_path):
    ctl("create", "t", "--columns", "id:long")
    (tmp_path / "saved").write_text("\ufeff" + ndjson(add("a"), add("b")), newline="\r\n")
    ctl("commit", "t", tmp_path / "saved")
    ctl("commit", "t", "-", "--operation", "LOAD", input=json.dumps([add("c")], indent=2))
    ctl("commit", "t", input=json.dumps({"actions": [add("d")], "operation": "MINE"}))
    files = map(json.loads, ctl("files", "t", "--json").splitlines())
    assert sorted(file["path"] for file in files) == ["a", "b", "c", "d"]
    rows = [line.split() for line in ctl("history", "t", "--limit", "2").splitlines()[1:]]
    assert [(row[0], row[-3]) for row in rows] == [("3", "MINE"), ("2", "LOAD")]

    remove = ndjson({"remove": {"path": "a", "dataChange": True, "deletionTimestamp": 1}})
    ctl("commit", "t", "--read-version", "3", input=remove)
    ctl("commit", "t", "--read-version", "3", input=remove, status=CONFLICT)


def test_put_publishes_the_bytes_once(ctl, tmp_path):
    location = ctl.json("create", "t", "--columns", "id:long")["location"]
    url = f"{location}/_delta_log/{1:020}.json"
    assert ctl.json("put", url, input=ndjson(add("a"))) == {"version": 1}
    ctl("put", url, input=ndjson(add("b")), status=CONFLICT)
    with open(url.removeprefix("file://")) as commit:
        assert commit.read() == ndjson(add("a"))


def test_control_characters_are_escaped_and_wide_ones_aligned(ctl):
    ctl("create", "t", "--columns", "id:long,p:string", "--partition-by", "p")
    ctl("commit", "t", input=ndjson(add("a", p="\x1b[2J\n\x9b\u202e"), add("b", p="東京")))
    rows = sorted(line.partition("Z  ")[2] for line in ctl("files", "t").splitlines()[1:])
    assert rows == [r"p=\x1b[2J\x0a\u009b\u202e  a", "p=東京" + " " * 21 + "b"]


def test_tokens(build_dir, make_deltad, tmp_path):
    reader = Principal("reader", "read:*")
    ctl = Deltactl(build_dir, make_deltad(principals=[reader]).url)
    (tmp_path / "token").write_text(reader.secret + "\r\n")
    assert "DELTAD_TOKEN" in ctl("tables", status=DENIED)
    ctl("tables", "--token-file", tmp_path / "token", env={"DELTAD_TOKEN": "wrong"})
    ctl("tables", env={"DELTAD_TOKEN": reader.secret})
    ctl("create", "t", "--columns", "id:long", env={"DELTAD_TOKEN": reader.secret}, status=DENIED)


def test_listings_follow_every_page(ctl, proxy):
    def one_a_page(request):
        request.path = re.sub(r"limit=\d+", "limit=1", request.path)
        return proxy.forward(request)

    proxy.rule("GET", "limit=", one_a_page, count=None)
    for name in "uv":
        ctl("create", name, "--columns", "id:long")
        ctl("commit", "t", input=ndjson(add(name)))
    assert [table["name"][-1] for table in ctl.json("tables")["tables"]] == ["t", "u", "v"]
    assert [entry["version"] for entry in ctl.json("history", "t")["history"]] == [2, 1, 0]
    assert len(proxy.seen("GET", "page_token=")) >= 4


def test_a_commit_is_retried_with_one_key_and_lands_once(ctl, proxy):
    proxy.answer("POST", "/commits", 503, BUSY)
    proxy.drop_reply("POST", "/commits", count=2)
    assert ctl.json("commit", "t", input=ndjson(add("a"))) == {"version": 1}
    keys = [request.headers["Idempotency-Key"] for request in proxy.seen("POST")]
    assert len(keys) == 4 and len(set(keys)) == 1
    assert ctl.json("show", "t")["version"] == 1


def test_an_unknown_outcome_gives_the_key_that_settles_it(ctl, proxy):
    proxy.drop_reply("POST", "/commits", count=None)
    message = ctl("commit", "t", "--timeout", "2", input=ndjson(add("a")), status=IN_DOUBT)
    proxy.clear()
    key = re.search(r"--idempotency-key '(.+?)'", message)[1]
    assert ctl.json("commit", "t", "--idempotency-key", key, input=ndjson(add("a")))["version"] == 1
    assert ctl.json("show", "t")["version"] == 1


def test_takeover_returns_once_the_storage_is_owned(build_dir, make_deltad, tmp_path):
    setup = {
        "storages": [Storage.folder(tmp_path / "lake")],
        "server": {"owner_lease": "1s", "store_timeout": "1s"},
    }
    make_deltad(**setup)
    ctl = Deltactl(build_dir, make_deltad(**setup, wait_for="/healthz").url)
    ctl("health", status=UNAVAILABLE)
    ctl("takeover", "absent", status=NOT_FOUND)
    assert ctl.json("takeover", "local")["state"] == "owned"
    ctl("health")


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def lake_ctl(build_dir, make_deltad, lake):
    return Deltactl(build_dir, make_deltad([Storage.folder(lake)]).url)


def test_discover_prints_a_table_or_events(lake_ctl, lake):
    for path in ("sales/orders", "odd\x1b", "outer", "outer/inner"):
        write_log(lake / path, creation())
    lake_ctl("register", "inner", lake / "outer/inner")
    assert [line.split() for line in lake_ctl("discover", lake, "--dry-run").splitlines()[:4]] == [
        ["OUTCOME", "NAME", "VERSION", "LOCATION"],
        ["would_register", "main.default.odd_", "0", rf"file://{lake}/odd\x1b"],
        ["skipped", "-", "0", f"file://{lake}/outer"],
        ["would_register", "main.sales.orders", "0", f"file://{lake}/sales/orders"],
    ]
    reason, totals = lake_ctl("discover", lake).splitlines()[-2:]
    assert reason.startswith(f"Skipped file://{lake}/outer: ") and "main.default.inner" in reason
    assert totals == "Folders searched: 5, tables found: 3, registered: 2"
    events = lines(lake_ctl("discover", lake, "--json"))
    assert [e["outcome"] for e in events if "outcome" in e] == ["known", "skipped", "known"]
    assert events[-1] == {"event": "done", "folders": 5, "tables": 3, "registered": 0}
    assert "OUTSIDE_STORAGE" in lake_ctl("discover", lake.parent, status=INVALID)


def test_discover_fails_unless_the_search_was_completed(ctl, proxy):
    progress = {"event": "progress", "folders": 7, "tables": 1, "registered": 1}
    error = {"event": "error", "code": "STORE_UNAVAILABLE", "message": "it is down"}
    proxy.answer("POST", "/discover", 200, ndjson(progress))
    assert "ended before" in ctl("discover", "s3://lake", status=UNAVAILABLE)
    proxy.answer("POST", "/discover", 200, ndjson(progress, error))
    assert ctl("discover", "s3://lake", status=UNAVAILABLE) == (
        "deltactl: STORE_UNAVAILABLE: it is down\n"
    )


@pytest.mark.parametrize("command", ["discover", "adopt"])
def test_a_search_that_fails_midway_exits_by_its_cause(ctl, proxy, command):
    error = {"event": "error", "code": "INTERNAL", "message": "it broke"}
    proxy.answer("POST", "/discover", 200, ndjson(error))
    assert ctl(command, "s3://lake/t", status=OTHER) == "deltactl: INTERNAL: it broke\n"


@pytest.mark.parametrize(
    ("kind", "columns", "progress"),
    [
        ("xterm", 80, b"\r\x1b[KFolders searched: 7, tables found: 0, registered: 0\r\x1b[K"),
        ("xterm", 20, b"\r\x1b[KFolders searched: 7\r\x1b[K"),
        ("dumb", 80, b""),
    ],
)
def test_discover_shows_progress_that_the_terminal_can_erase(ctl, proxy, kind, columns, progress):
    counts = {"folders": 7, "tables": 0, "registered": 0}
    events = ndjson({"event": "progress"} | counts, {"event": "done"} | counts | {"folders": 9})
    proxy.answer("POST", "/discover", 200, events)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    command = [ctl.program, "--url", ctl.url, "discover", "s3://lake"]
    env = os.environ | {"TERM": kind}
    output = subprocess.check_output(command, stderr=terminal, env=env, timeout=60)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # which is how a closed terminal ends
        while piece := os.read(screen, 1000):
            shown += piece
    os.close(screen)
    assert shown == progress
    assert output == b"Folders searched: 9, tables found: 0, registered: 0\n"


def test_time_travel_conditions_and_what_a_snapshot_counts(lake_ctl, lake):
    def day(path, value):
        return {"add": add(path, day=value)["add"] | {"stats": '{"numRecords":21}'}}

    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["domainMetadata"]}
    domain = {"domain": "team", "configuration": "blue", "removed": False}
    write_log(
        lake / "t",
        [{"protocol": protocol}, creation(partitionColumns=["day"])[1], day("a", "2026-01-01")],
        [day("b", "2026-01-02"), {"txn": {"appId": "etl", "version": 7}}],
        [{"domainMetadata": domain}],
    )
    for version in range(3):
        os.utime(commit_key(lake / "t", version), (0, 1767225600 + version * 86400))
    lake_ctl("register", "t", lake / "t")

    snapshot = lake_ctl("snapshot", "t")
    for fact in ("Rows +42", "Applications +etl=7", "Domains +team=blue"):
        assert re.search(f"(?m)^{fact}$", snapshot)
    assert lake_ctl.json("snapshot", "t", "--timestamp", "2026-01-02 00:30:00+01")["version"] == 0
    assert lake_ctl.json("files", "t", "--timestamp", "2026-01-01")["path"] == "a"
    later = ("--where", "day > '2026-01-01'")
    assert lake_ctl.json("files", "t", *later)["path"] == "b"
    assert lake_ctl("files", "t", *later, "--version=0", "--json") == ""
    assert "nope" in lake_ctl("files", "t", "--where", "nope = 1", status=INVALID)
    assert "2026-01-03T00:00:00.000Z (file)" in lake_ctl("history", "t")


def test_changes_reads_every_page_and_waits_beyond_the_timeout(ctl, proxy):
    def one_a_page(request):
        request.path += "&limit=1"
        return proxy.forward(request)

    proxy.rule("GET", "/changes", one_a_page, count=None)
    for path in "ab":
        ctl("commit", "t", "--operation", "LOAD", input=ndjson(add(path)))
    changes = lines(ctl("changes", "t", "--from=0", "--json"))
    assert [change["version"] for change in changes] == [0, 1, 2]
    assert re.fullmatch(r"Version 2 .*\n  add +b\n", ctl("changes", "t", "--from=2"))
    assert ctl("changes", "t", "--wait=2", "--timeout=1") == ""

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ctl.json, "changes", "t", "--from=3", "--wait=600")
        wait_until(lambda: proxy.seen("GET", "wait=50&from=3"))
        ctl("commit", "t", input=ndjson(add("c")))
        assert waiting.result(30)["version"] == 3


def test_changes_follows_a_table_into_a_pipe(ctl):
    ctl("create", "t", "--columns", "id:long")
    command = [ctl.program, "--url", ctl.url, "changes", "t", "--from=0", "--follow", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        try:
            for version in range(3):
                assert json.loads(follower.stdout.readline())["version"] == version
                ctl("commit", "t", input=ndjson(add(f"file-{version}")))
        finally:
            follower.terminate()
