"""The layers' rules in CONTRIBUTING.md, as far as includes and names show them."""

import re

import pytest

from harness import ROOT

SOURCES = {
    str(file.relative_to(ROOT)): re.sub(r"(?s)/\*.*?\*/", "", file.read_text())
    for layer in ("lib", "proto", "daemon")
    for file in (ROOT / layer).rglob("*.[ch]")
}
FRONTS = sorted({path.parent.name for path in ROOT.glob("daemon/fronts/*/*.c")} - {"api"})
# The REST front hands DynamoDB its `POST /`, and Delta Sharing gives out links.
ALSO_USED_BY = {"dynamodb": "rest", "links": "sharing"}


def includes(*headers):
    return rf'#include [<"]({"|".join(headers)})'


def offenders(files, pattern):
    chosen = {path: text for path, text in SOURCES.items() if re.match(files, path)}
    assert chosen
    return {path: found[0] for path, text in chosen.items() if (found := re.search(pattern, text))}


def test_lib_knows_nothing_of_delta():
    assert offenders("lib/", includes("proto/", "daemon/") + "|_delta_log") == {}


def test_proto_has_no_daemon_store_or_socket():
    ours = ["daemon/", "lib/store/", "lib/lane", "lib/sigv4"]
    system = ["uv.h", "curl/", "microhttpd", "sys/socket", "netdb", "fcntl", "unistd"]
    assert offenders("proto/", includes(*ours, *system)) == {}


def test_all_sql_is_in_state():
    sql = includes("sqlite3", "daemon/state/db.h") + r'|"(SELECT |INSERT |DELETE FROM |PRAGMA )'
    assert offenders("daemon/state/", sql)
    assert offenders("(?!daemon/state/)", sql) == {}


def test_only_the_server_sees_libmicrohttpd():
    library = includes("microhttpd", "daemon/http/internal.h")
    assert offenders("daemon/http/", library)
    assert offenders("(?!daemon/http/)", library) == {}


def test_a_front_has_no_commit_logic():
    inner = includes("daemon/commit/(condemned|host|journal|learning|ledger|retries|round|turns)")
    calls = r"\b(sequencer_submit|submission_for_\w+|store_put|store_upload_begin)\("
    assert offenders("daemon/fronts/", f"{inner}|{calls}") == {}


def test_only_the_daemons_assembly_includes_a_front():
    assert offenders(r"daemon/(?!fronts/|daemon\.c|main\.c)", includes("daemon/fronts/")) == {}


@pytest.mark.parametrize("front", FRONTS)
def test_no_front_includes_another(front):
    # api/api.c is the list of the APIs.
    outside = rf"daemon/fronts/(?!{front}/|{ALSO_USED_BY.get(front, front)}/|api/api\.c)"
    assert offenders(outside, includes(f"daemon/fronts/{front}/")) == {}
