"""A round: a new daemon on a new bucket, every actor and fault at once, and then an audit.

It lasts until everything has had an effect, so its coverage does not depend on the machine's speed.
"""

import random
import threading
from collections.abc import Callable
from functools import partial

from . import faults, stock, workloads
from . import history as h
from .coverage import WEATHER
from .lake import Lake


def _guarded(lake: Lake, work: Callable[[], object]) -> None:
    try:
        work()
    except Exception as error:
        lake.fail(error)


def _storm(lake: Lake, seed: int) -> None:
    calm = threading.Event()
    actors = []
    for number, steps in enumerate(workloads.ACTORS):
        act = partial(workloads.act, lake, steps, random.Random(f"{seed} actor {number}"), calm)
        actors.append(threading.Thread(target=_guarded, args=(lake, act), daemon=True))
    lake.history.record(h.Began())
    stock.schedule(lake)
    lake.wire.stormy = True
    for actor in actors:
        actor.start()
    faults.inflict_all(lake, random.Random(f"{seed} faults"))
    calm.set()
    while any(actor.is_alive() for actor in actors):
        lake.wire.stormy = any(name in WEATHER for name in lake.coverage.missing())
        lake.pause()


def _audit(lake: Lake) -> None:
    """Holds the model to the bucket itself, and to delta-rs, which cannot read a managed table."""
    for table in lake.tables.values():
        prefix = f"{table.folder}/"
        pages = lake.bucket.client.get_paginator("list_objects_v2")
        objects = pages.paginate(Bucket=lake.bucket.name, Prefix=prefix).search("Contents[]")
        digests = {each["Key"].removeprefix(prefix): each["ETag"].strip('"') for each in objects}
        lake.history.record(h.Listed(table.folder, digests))
        if table.name not in ("managed", "future"):
            for version in lake.model.tables[table.folder].retained(now=float("inf")):
                rows = lake.engine.read(lake.url(table), lake.bucket.storage_options, version)
                lake.history.record(h.Read(table.folder, "delta-rs read", version, rows=rows))


def play(lake: Lake, seed: int) -> None:
    """Leaves the first thing that went wrong in `lake.failure`."""

    def work() -> None:
        lake.deltad.start()
        stock.fill(lake)
        _storm(lake, seed)
        lake.deltad.stop()
        lake.wire.drain()
        _audit(lake)

    _guarded(lake, work)
    _guarded(lake, lake.deltad.close)
    lake.wire.proxy.close()
    lake.history.close()
