"""The Unity Catalog API on a local folder: table lookups, commits to managed tables, and memory.

Nothing here starts the open-source Unity Catalog server, so deltad is measured alone unless
--unity-peer names a running one. That option has been tried only against a second deltad.
"""

import contextlib
import http.client
import json
import os
import re
import secrets
import shutil
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import requests

import floors
from harness import Deltad, Principal
from harness.system import HOST, peak_memory_bytes
from managed_tables import UNITY, ManagedTable, create_managed
from rig import Floor, Goal, Result, Rig, WrongResult, note
from tables import add, commit_key

TABLES = 100
LOOKUP_CONNECTIONS = 32
WRITERS = 10
WARM_UP_SHARE = 0.5
EACH_IN_TURN = """
local requests, sent = {}, 0
function init(paths)
  for i, path in ipairs(paths) do requests[i] = wrk.format("GET", path) end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
"""


@dataclass(frozen=True)
class Server:
    port: int
    pid: int
    token: str = "none"

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}

    def request(self, method: str, path: str, body: object = None) -> requests.Response:
        return requests.request(
            method, self.url + path, json=body, headers=self.headers, timeout=60
        )

    def post(self, path: str, body: object, principal: None = None) -> requests.Response:
        """As ManagedTable calls it."""
        return self.request("POST", path, body)


class Figures(NamedTuple):
    lookups: float
    memory_mb: float
    commits_on_one: float
    commits_on_many: float


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _lookup_rate(rig: Rig, server: Server, tables: Sequence[ManagedTable], seconds: float) -> float:
    paths = [f"{UNITY}/tables/main.default.{table.name}" for table in tables]
    for table, path in zip(tables, paths, strict=True):
        answer = server.request("GET", path).json()
        if answer.get("table_id") != table.id or not answer["columns"]:
            raise WrongResult(f"{path} answered {answer}")
    return _request_rate(rig, server, paths, seconds)


def _request_rate(rig: Rig, server: Server, paths: Sequence[str], seconds: float) -> float:
    script = rig.directory / "each_in_turn.lua"
    script.write_text(EACH_IN_TURN)
    command = ["wrk", "-t1", f"-c{LOOKUP_CONNECTIONS}", f"-d{max(1, round(seconds))}s"]
    command += ["-H", f"Authorization: Bearer {server.token}", "-s", str(script), server.url]
    cpu_before = _cpu_seconds(server.pid)
    report = subprocess.check_output([*command, "--", *paths], text=True)
    cpu_seconds = _cpu_seconds(server.pid) - cpu_before
    rate = re.search(r"(?s)(\d+) requests in .*Requests/sec: +([\d.]+)", report)
    if not rate or "Non-2xx" in report or "Socket errors" in report:
        raise WrongResult(f"lookups failed:\n{report}")
    note(
        f"{rate[1]} requests took the server {cpu_seconds / int(rate[1]) * 1e6:.0f} us of CPU each"
    )
    return float(rate[2])


def _published(table: ManagedTable, version: int) -> Path:
    return Path(commit_key(table.location, version).removeprefix("file://"))


def _commit(
    server: Server, connection: http.client.HTTPConnection, table: ManagedTable, version: int
) -> None:
    """As an engine does: stages the file, names it, and publishes it if the server has not."""
    commit = table.stage_commit(version, add(f"part-{version}.parquet"))
    updates: list[dict[str, Any]] = [{"action": "add-commit", "commit": commit}]
    if version > 1:
        updates.append(
            {"action": "set-latest-backfilled-version", "latest-published-version": version - 1}
        )
    body = {"requirements": [{"type": "assert-table-uuid", "uuid": table.id}], "updates": updates}
    connection.request("POST", table.route, json.dumps(body).encode(), server.headers)
    reply = connection.getresponse()
    answer = json.load(reply)
    if reply.status != 200 or answer["latest-table-version"] != version:
        raise WrongResult(f"version {version} of {table.name} was answered with {answer}")
    if answer["commits"]:
        staged = table.staged_url(commit).removeprefix("file://")
        shutil.copyfile(staged, _published(table, version))


def _commit_rate(server: Server, tables: Sequence[ManagedTable], seconds: float) -> float:
    """Each table has one writer, so none loses a race."""
    newest = dict.fromkeys((table.name for table in tables), 0)
    start = time.monotonic()

    def write(own: Sequence[ManagedTable]) -> None:
        with contextlib.closing(http.client.HTTPConnection(HOST, server.port)) as connection:
            while time.monotonic() < start + seconds:
                for table in own:
                    newest[table.name] += 1
                    _commit(server, connection, table, newest[table.name])

    writers = min(WRITERS, len(tables))
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(write, (tables[first::writers] for first in range(writers))))
    elapsed = time.monotonic() - start
    for table in tables:
        for version in range(1, newest[table.name] + 1):
            if f"part-{version}.parquet" not in _published(table, version).read_text():
                raise WrongResult(f"version {version} of {table.name} is another commit")
    return sum(newest.values()) / elapsed


def _measure(rig: Rig, server: Server) -> Figures:
    # Either may be there already; if not, the first table fails.
    server.post(f"{UNITY}/catalogs", {"name": "main"})
    server.post(f"{UNITY}/schemas", {"name": "default", "catalog_name": "main"})
    stem = f"bench_{secrets.token_hex(4)}"
    tables: list[ManagedTable] = []
    try:
        tables.extend(create_managed(server, f"{stem}_{n}") for n in range(TABLES + 1))
        one, *many = tables
        _lookup_rate(rig, server, many, rig.seconds * WARM_UP_SHARE)
        lookups = _lookup_rate(rig, server, many, rig.seconds)
        on_one = _commit_rate(server, [one], rig.seconds)
        on_many = _commit_rate(server, many, rig.seconds)
        return Figures(lookups, peak_memory_bytes(server.pid) / 1e6, on_one, on_many)
    finally:
        for table in tables:
            server.request("DELETE", table.route)


def run(rig: Rig) -> list[Result]:
    who = Principal("bench")
    with contextlib.closing(Deltad(rig.build_dir, rig.directory / "unity", [], [who])) as daemon:
        daemon.start()
        server = Server(daemon.port, daemon.pid, who.secret)
        ours = _measure(rig, server)
        empty = Floor("empty requests", _request_rate(rig, server, ["/healthz"], rig.seconds / 2))
        spare = create_managed(server, "floor")
        stage_ms = floors.median_ms(lambda: spare.stage_commit(1, add("part.parquet")), 100)
        commit_ms = stage_ms + floors.request_ms(daemon.port) + floors.write_ms(rig.directory)
    durable = Floor("staging, an empty request and a durable write", 1000 / commit_ms)
    floor_of = {"lookups": empty, "commits_on_one": durable}
    theirs = _measure(rig, Server(*rig.unity_peer)) if rig.unity_peer else None
    if not theirs:
        note("no Unity Catalog server was given: deltad ran alone, and no target is judged")

    def result(name: str, unit: str, field: str, target: float | None, goal: Goal) -> Result:
        peer, target = (getattr(theirs, field), target) if theirs else (None, None)
        return Result(name, unit, getattr(ours, field), peer, target, goal, floor_of.get(field))

    return [
        result(f"Unity lookups of {TABLES} tables", "lookups/s", "lookups", 10, Goal.HIGHER),
        result("Unity peak memory", "MB", "memory_mb", 0.1, Goal.NEAR),
        result("Unity commits on one table", "commits/s", "commits_on_one", None, Goal.HIGHER),
        result(
            f"Unity commits on {TABLES} tables", "commits/s", "commits_on_many", None, Goal.HIGHER
        ),
    ]
