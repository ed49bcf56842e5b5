"""The actors. Each is a thread that takes its steps in a seeded order, every step once a pass.

A step first makes what it needs to have an effect.
"""

import random
import threading
import time
from collections.abc import Callable

from botocore.exceptions import ClientError

from stored_tables import bitmap, inline_vector
from tables import remove

from . import observer, reads, upkeep, writes
from .lake import Lake, Table
from .stock import OLD_VERSIONS

BUSY = ("plain", "aged", "managed")
PAUSE_S_MAX = 0.2

Step = Callable[[Lake, random.Random], object]


def _any_table(lake: Lake, draw: random.Random) -> Table:
    return lake.tables[draw.choice(BUSY)]


def adding(make: Callable[[Lake, Table], writes.Write], name: str) -> Step:
    def step(lake: Lake, draw: random.Random) -> None:
        write = make(lake, lake.tables[name])
        if write.settle() and draw.random() < 0.3:
            write.settle()

    return step


def append(lake: Lake, draw: random.Random) -> None:
    adding(writes.by_append, draw.choice(BUSY))(lake, draw)


def _take_rows(lake: Lake, table: Table, draw: random.Random, by_vector: bool) -> None:
    """Removes a file, or hides one more of its rows."""
    version, files = reads.by_rest(lake, table)
    if not files:
        return
    file = draw.choice(files)
    vector = {"deletionVector": file["deletionVector"]} if "deletionVector" in file else {}
    hidden = vector.get("deletionVector", {}).get("cardinality", 0)
    try:
        rows = observer.rows_of(lake.bucket.get(f"{table.folder}/{file['path']}"))[hidden:]
    except ClientError:  # VACUUM was faster
        return
    actions = [remove(file["path"], deletionTimestamp=int(time.time() * 1000), **vector)]
    if by_vector and len(rows) > 1:
        rows, longer = rows[:1], inline_vector(bitmap(range(hidden + 1)), hidden + 1)
        actions.append({"add": file | {"deletionVector": longer, "dataChange": True}})
    request = {"actions": actions, "read_version": version, "read": {}}
    writes.commit(lake, table, request, removes=rows).settle()


def delete_file(lake: Lake, draw: random.Random) -> None:
    _take_rows(lake, _any_table(lake, draw), draw, by_vector=False)


def _past_version(table: Table, draw: random.Random) -> int:
    """Often one whose files are just expiring, and never one that cleanup is to take."""
    oldest = OLD_VERSIONS - 1 if table.name == "aged" else 0
    return max(oldest, table.acknowledged - draw.choice([0, 1, 2, 4, 8, 16]))


def restore(lake: Lake, draw: random.Random) -> None:
    table = _any_table(lake, draw)
    writes.restore(lake, table, _past_version(table, draw)).settle()


def optimize(lake: Lake, draw: random.Random) -> None:
    table = _any_table(lake, draw)
    for _ in range(2):
        writes.by_rest(lake, table).settle()
    upkeep.run(lake, table, "optimize")


def z_order(lake: Lake, draw: random.Random) -> None:
    writes.by_rest(lake, table := _any_table(lake, draw)).settle()
    upkeep.run(lake, table, "optimize", zorder_by=["id"])


def purge(lake: Lake, draw: random.Random) -> None:
    writes.by_rest(lake, table := lake.tables["aged"]).settle()
    _take_rows(lake, table, draw, by_vector=True)
    upkeep.run(lake, table, "purge")


def vacuum(lake: Lake, draw: random.Random) -> None:
    """A sweep with so short a retention takes uploads, and the daemon then refuses their commits.
    It cannot if it has lost its data directory in between, so sweeps wait until that is past."""
    table, lite = _any_table(lake, draw), draw.random() < 0.3 or not lake.wiped.is_set()
    upkeep.finish(lake, table, upkeep.submit_vacuum(lake, table, lite))


def refused_job(lake: Lake, draw: random.Random) -> None:
    type = draw.choice(["checkpoint", "cleanup", "optimize", "purge", "vacuum"])
    upkeep.run(lake, lake.tables["future"], type)


def pin_for_a_while(lake: Lake, draw: random.Random) -> None:
    table = _any_table(lake, draw)
    name = upkeep.pin(lake, table, _past_version(table, draw))
    lake.pause(draw.uniform(1, 3))
    if name and draw.random() < 0.7:
        upkeep.unpin(lake, table, name)


def watch_scheduler(lake: Lake, _: random.Random) -> None:
    for job in lake.get("/v1/jobs", limit=30)["jobs"]:
        if job["scheduled"] and job["finished"] and job["id"] not in lake.noted_jobs:
            lake.noted_jobs.add(job["id"])
            upkeep.note_end(lake, lake.tables[job["table"].rpartition(".")[2]], job)


def job(type: str, name: str) -> Step:
    return lambda lake, _: upkeep.run(lake, lake.tables[name], type)


ACTORS: list[dict[str, Step]] = [
    {f"commit to {name}": adding(writes.by_rest, name) for name in BUSY} | {"delete": delete_file},
    {
        "PUT /v1/log": adding(writes.by_log, "plain"),
        "DynamoDB": adding(writes.by_dynamodb, "plain"),
    },
    {"Unity Catalog": adding(writes.by_unity, "managed")},
    {"gateway": lambda lake, _: writes.through_gateway(lake, lake.tables["plain"])},
    {"append": append, "restore": restore},
    {
        "REST read": lambda lake, draw: reads.by_rest(lake, _any_table(lake, draw)),
        "Iceberg read": lambda lake, _: reads.by_iceberg(lake, lake.tables["plain"]),
        "Delta Sharing read": lambda lake, draw: reads.by_sharing(lake, lake.tables["plain"], draw),
        "scheduler": watch_scheduler,
    },
    {"optimize": optimize, "Z-order": z_order},
    {"purge": purge, "cleanup": job("cleanup", "aged")},
    {"vacuum": vacuum},
    {
        "checkpoint": lambda lake, draw: upkeep.run(lake, _any_table(lake, draw), "checkpoint"),
        "iceberg": job("iceberg", "plain"),
        "refused feature": refused_job,
    },
    {"pin": pin_for_a_while},
]
"""Each step is under the name of its effect, if coverage asks for one."""


def _is_wanted(name: str, missing: list[str]) -> bool:
    """What no step is named for, such as the weather, comes of more commits."""
    unnamed = set(missing).difference(*ACTORS) or "scheduler" in missing
    return name in missing or (name.startswith("commit to") and bool(unnamed))


def act(lake: Lake, steps: dict[str, Step], draw: random.Random, calm: threading.Event) -> None:
    """Workers run at a low priority, so the actors leave them room: they rest longer on a slow
    machine, and once it is `calm` take only the steps that have yet to have an effect."""
    while True:
        for name in draw.sample(list(steps), len(steps)):
            began, missing = time.monotonic(), lake.coverage.missing()
            if calm.is_set() and not missing:
                return
            if not calm.is_set() or _is_wanted(name, missing):
                steps[name](lake, draw)
            took = min(time.monotonic() - began, 1)
            lake.pause(draw.uniform(0, PAUSE_S_MAX + 3 * took))
