"""The main job: writers share a table on a store without conditional PUT, and lose nothing."""

import contextlib
import itertools
import json
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from deltalake import DeltaTable

from harness import Principal, wait_until
from tables import add, added, await_status, commit, create, ok, put, read_log

ID_SCHEMA = {"type": "struct", "fields": [{"name": "id", "type": "long", "nullable": True}]}


@contextlib.contextmanager
def engines(url, options, writers, commits):
    """Starts delta-rs writers together."""
    command = [
        sys.executable,
        Path(__file__).with_name("engine_writer.py"),
        url,
        json.dumps(options),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        processes = []
        for writer in range(writers):
            process = subprocess.Popen([*command, str(writer), str(commits)], **pipes)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        for process in processes:
            assert process.stdout.readline() == "ready\n"
        for process in processes:
            print(file=process.stdin, flush=True)
        yield processes


def outcomes(processes):
    """The acknowledged ids, and the others with their errors."""
    reports = [line.split(maxsplit=2) for process in processes for line in process.stdout]
    acknowledged = [int(report[1]) for report in reports if report[0] == "ok"]
    return acknowledged, {int(report[1]): report[2] for report in reports if report[0] != "ok"}


def rows_in(bucket, table):
    delta = DeltaTable(f"{bucket.url}/{table}", storage_options=bucket.storage_options)
    return sorted(delta.to_pyarrow_table(engine="datafusion")["id"].to_pylist())


@pytest.mark.parametrize(("writers", "commits"), [(8, 25), (32, 4)])
def test_delta_rs_writers_on_garage_lose_nothing_and_never_fail(
    make_deltad, garage, writers, commits
):
    bucket = garage.new_bucket()
    deltad = make_deltad([bucket], [Principal("root"), Principal("etl", "write:main.default.t")])
    url = create(deltad, location=f"{bucket.url}/t", schema=ID_SCHEMA)
    with engines(url, deltad.storage_options("etl"), writers, commits) as processes:
        acknowledged, failed = outcomes(processes)

    assert failed == {}
    assert len(acknowledged) == writers * commits
    assert rows_in(bucket, "t") == sorted(acknowledged)
    assert len(read_log(bucket, "t")) == writers * commits + 1
    assert ok(deltad.get("/v1/tables/t/snapshot"))["num_files"] == writers * commits
    assert ok(deltad.get("/v1/status"))["commits"]["conflicts"] > 0


def test_delta_rs_and_rest_share_a_folder(deltad):
    url = create(deltad, schema=ID_SCHEMA)
    with engines(url, {}, 1, 40) as processes:
        names = []
        while processes[0].poll() is None:
            names.append(f"rest-{len(names)}")
            ok(commit(deltad, add(names[-1])), 201)
            time.sleep(0.03)
        acknowledged, failed = outcomes(processes)
    files = [uri.rsplit("/", 1)[1] for uri in DeltaTable(url).file_uris()]
    assert len(acknowledged) > len(failed)
    assert len(files) == len(acknowledged) + len(names)
    assert set(names) <= set(files)


def insist(send):
    """Sends the same request until it has a definite answer."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with contextlib.suppress(requests.RequestException):
            if (response := send()).status_code != 503:
                return response
        time.sleep(0.02)
    raise TimeoutError


def test_sigkill_under_load_loses_and_doubles_nothing(make_deltad, garage):
    bucket = garage.new_bucket()
    deltad = make_deltad([bucket])
    url = create(deltad, location=f"{bucket.url}/t")
    engines_url = create(deltad, "engines", location=f"{bucket.url}/engines", schema=ID_SCHEMA)
    acknowledged = {}
    sends = Counter()
    stop = threading.Event()

    def append(name):
        def send():
            sends[name] += 1
            return commit(deltad, add(name), key=name)

        return insist(send)

    def choose_version(name):
        while True:
            version = ok(insist(lambda: deltad.get("/v1/tables/t")))["version"] + 1
            response = insist(lambda at=version: put(deltad, url, at, add(name)))
            if response.status_code != 409:
                return response

    def write(client):
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            name = f"{client}-{number}"
            acknowledged[name] = ok((choose_version if client < 2 else append)(name), 201)[
                "version"
            ]

    chance = random.Random(20)
    with (
        engines(engines_url, deltad.storage_options(), 2, 10_000) as processes,
        ThreadPoolExecutor(8) as pool,
    ):
        clients = [pool.submit(write, client) for client in range(8)]
        try:
            for _ in range(20):
                goal = len(acknowledged) + 10
                wait_until(lambda goal=goal: len(acknowledged) >= goal, "commits", 60)
                time.sleep(chance.uniform(0, 0.3))
                deltad.kill()
                deltad.start()
        finally:
            stop.set()
        for process in processes:
            process.stdin.close()
        rows, failed = outcomes(processes)
    for client in clients:
        client.result()
    await_status(deltad, lambda status: status["commits"]["pending_claims"] == 0)

    assert sorted(added(read_log(bucket, "t"))) == sorted(acknowledged.items())
    assert sum(count > 1 for count in sends.values()) >= 20
    assert any(name.startswith(("0-", "1-")) for name in acknowledged)
    # delta-rs reports an error for a commit whose outcome it could not learn.
    found = rows_in(bucket, "engines")
    assert len(rows) > 0
    assert [row for row in found if row not in failed] == sorted(rows)
    assert len(found) == len(set(found)) == len(read_log(bucket, "engines")) - 1
