"""Many REST clients appending to one table, beside the best that delta-rs does on its own.

Neither side writes data files: each commit is one `add` action. delta-rs keeps its table open and
is spared checkpoints and log cleanup.
"""

import json
import multiprocessing
import statistics
import subprocess
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier
from typing import NamedTuple

from deltalake import DeltaTable, PostCommitHookProperties, Schema
from deltalake.exceptions import CommitFailedError
from deltalake.transaction import AddAction

import floors
from rig import Floor, Result, Rig, WrongResult, note

REST_CLIENTS = 256
DELTA_RS_WRITERS = (1, 2, 4, 8, 16)
SCHEMA = {
    "type": "struct",
    "fields": [{"name": "id", "type": "long", "nullable": True, "metadata": {}}],
}


class Acknowledgement(NamedTuple):
    path: str
    version: int
    sent_us: int
    answered_us: int


def _append_directly(
    url: str, options: dict[str, str], seconds: float, start: Barrier
) -> tuple[int, int]:
    """Returns how many commits succeeded in the time, and how many gave up."""
    table = DeltaTable(url, storage_options=options)
    schema = table.schema()
    hooks = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)
    writer = start.wait()
    deadline = time.monotonic() + seconds
    committed = failed = 0
    while time.monotonic() < deadline:
        path = f"part-{writer}-{committed + failed}.parquet"
        add = AddAction(path, 1024, {}, int(time.time() * 1000), True, '{"numRecords":1}')
        try:
            table.create_write_transaction(
                [add], "append", schema, post_commithook_properties=hooks
            )
            committed += time.monotonic() <= deadline
        except CommitFailedError:
            failed += 1
        table.update_incremental()
    return committed, failed


def _delta_rs_rate(rig: Rig, writers: int) -> float:
    url = f"{rig.near.url}/direct-{writers}"
    schema = Schema.from_json(json.dumps(SCHEMA))
    DeltaTable.create(url, schema, storage_options=rig.near.storage_options)
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(writers, context) as pool:
        arguments = (
            url,
            rig.far.storage_options,
            rig.seconds,
            manager.Barrier(writers, timeout=120),
        )
        futures = [pool.submit(_append_directly, *arguments) for _ in range(writers)]
        counts = [future.result() for future in futures]
    rate = sum(committed for committed, _ in counts) / rig.seconds
    note(f"delta-rs x {writers}: {rate:.1f} commits/s, {sum(n for _, n in counts)} gave up")
    return rate


def _check_log(rig: Rig, table: str, answers: list[Acknowledgement]) -> int:
    """Each commit is in the bucket once, at its version, since before its answer.

    Returns the number of versions. MinIO and the clients read the same clock.
    """
    pages = rig.near.client.get_paginator("list_objects_v2").paginate(
        Bucket=rig.near.name, Prefix=f"{table}/_delta_log/"
    )
    commits = [o for page in pages for o in page["Contents"] if o["Key"].endswith(".json")]
    found: Counter[tuple[str, int]] = Counter()
    for version, commit in enumerate(commits):
        if not commit["Key"].endswith(f"/{version:020}.json"):
            raise WrongResult(f"the log lacks version {version}")
        actions = map(json.loads, rig.near.get(commit["Key"]).splitlines())
        found.update((action["add"]["path"], version) for action in actions if "add" in action)
    expected = Counter((answer.path, answer.version) for answer in answers)
    if found != expected:
        raise WrongResult(
            f"the log and the answers differ: {(found - expected) + (expected - found)}"
        )
    for answer in answers:
        if commits[answer.version]["LastModified"].timestamp() * 1e6 > answer.answered_us:
            raise WrongResult(f"{answer} came before its version was written")
    return len(commits) - 1


def _deltad_rate(rig: Rig) -> float:
    table = "appends"
    with rig.deltad() as daemon:
        request = {"name": table, "location": f"{rig.near.url}/{table}", "schema": SCHEMA}
        daemon.post("/v1/tables", request).raise_for_status()
        arguments = (daemon.port, daemon.principals[0].secret, table, REST_CLIENTS, rig.seconds)
        command = [str(rig.build_dir / "bench/rest_load"), *map(str, arguments)]
        lines = subprocess.check_output(command, text=True).splitlines()

    answers = [Acknowledgement(path, *map(int, rest)) for path, *rest in map(str.split, lines)]
    versions = _check_log(rig, table, answers)
    seconds = (max(a.answered_us for a in answers) - min(a.sent_us for a in answers)) / 1e6
    ms = statistics.quantiles(((a.answered_us - a.sent_us) / 1000 for a in answers), n=100)
    note(
        f"deltad x {REST_CLIENTS}: {len(answers)} commits in {versions} versions, all checked;"
        f" answered in {ms[49]:.0f} ms at the median and {ms[98]:.0f} ms at the 99th percentile"
    )
    return len(answers) / seconds


def run(rig: Rig) -> list[Result]:
    best = max(_delta_rs_rate(rig, writers) for writers in DELTA_RS_WRITERS)
    floor = Floor("one PUT for all clients", REST_CLIENTS * 1000 / floors.put_ms(rig.far))
    name = f"{REST_CLIENTS} REST clients appending to one table"
    return [Result(name, "commits/s", _deltad_rate(rig), best, 100, floor=floor)]
