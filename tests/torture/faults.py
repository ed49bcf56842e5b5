"""The faults that are aimed. Each tries until it has hit, and a round has each once."""

import contextlib
import os
import random
import shutil
import signal
import threading
import time
from collections.abc import Callable

from harness.fault_proxy import Action, Reply, Request
from jobs import proc_text, process_state, workers
from tables import remove

from . import history as h
from . import observer, upkeep, writes
from .lake import OWNER_LEASE_S, Lake
from .model import RETENTION_S
from .wire import STORE_TIMEOUT_S
from .workloads import BUSY

HELD_UP_S = 50
"""Just short of when deltad gives up on a worker that stands still."""


def _ambush(lake: Lake, draw: random.Random, action: Action) -> writes.Write:
    """Returns a write by any front, once `action` has had its commit's PUT and it has an answer."""
    caught = threading.Event()

    def spring(request: Request) -> Reply | None:
        caught.set()
        return action(request)

    def attempt() -> writes.Write | None:
        make, name = draw.choice(writes.ADDERS)
        write = make(lake, lake.tables[name])
        mark = f'"{write.mark}"'.encode()
        with lake.wire.trap(lambda put: observer.is_commit(put) and mark in put.body, spring):
            while not write.attempt() and not caught.is_set():
                lake.pause()
        return write if caught.is_set() else None

    return lake.until(attempt)


def _kill_in_mid_commit(lake: Lake, draw: random.Random) -> tuple[writes.Write, Request, float]:
    """Also returns the PUT, which the store has not seen, and when it was sent."""
    puts: list[tuple[Request, float]] = []
    lock = threading.Lock()

    def kill(request: Request) -> None:
        with lock:
            if not puts:
                sent = time.time()
                lake.deltad.kill()
                puts.append((request, sent))

    write = _ambush(lake, draw, kill)
    return write, *lake.until(lambda: puts[0] if puts else None)


def commit_never_arrives(lake: Lake, draw: random.Random) -> None:
    """Only reading back tells this from the next."""
    _ambush(lake, draw, lambda _: None).settle()


def commit_never_answered(lake: Lake, draw: random.Random) -> None:
    def swallow_reply(request: Request) -> None:
        lake.wire.deliver(request)

    write = _ambush(lake, draw, swallow_reply)
    write.settle()


def commit_lands_after_kill(lake: Lake, draw: random.Random) -> None:
    """The PUT lands once the next daemon has written its version, however late that is. Only the
    claim makes the two the same."""
    write, put, _ = _kill_in_mid_commit(lake, draw)
    lake.deltad.start(wait_for="/healthz")
    while not lake.bucket.keys(put.path.split("/", 2)[2]):
        lake.pause()
    lake.until(lambda: lake.wire.deliver(put))
    write.settle()


def lose_data_directory(lake: Lake, draw: random.Random) -> None:
    """With a PUT in flight, and a commit whose key the next daemon must learn from the log."""
    earlier = writes.by_rest(lake, lake.tables["plain"])
    earlier.settle()
    write, put, sent = _kill_in_mid_commit(lake, draw)
    threading.Timer(1.5 * STORE_TIMEOUT_S, lake.wire.deliver, (put, sent)).start()
    shutil.rmtree(lake.deltad.data_dir)
    lake.history.record(h.Wiped())
    lake.wiped.set()
    lake.deltad.start(wait_for="/healthz")
    lake.call("POST", "/v1/storages/lake/takeover")
    lake.call("GET", "/readyz")
    lake.recovered.set()

    listed = lake.get("/v1/tables")["tables"]
    names = {each["location"].removeprefix(f"{lake.bucket.url}/"): each["name"] for each in listed}
    pins = {
        folder: [pin["name"] for pin in lake.get(f"/v1/tables/{name}/pins")["pins"]]
        for folder, name in names.items()
    }
    lake.history.record(h.Recovered(names, pins))
    earlier.settle()
    write.settle()


def restore_during_delete(lake: Lake, draw: random.Random) -> None:
    """A RESTORE finds its file in the bucket while the request to delete it is on its way. Only
    condemning the file stops it."""
    table = lake.tables["contested"]
    action, rows = lake.upload(table)
    path = action["add"]["path"]
    writes.commit(lake, table, {"actions": [action]}, adds=rows).settle()
    version = table.acknowledged
    removal = remove(path, deletionTimestamp=int(time.time() * 1000))
    writes.commit(
        lake, table, {"actions": [removal], "read_version": version}, removes=rows
    ).settle()
    lake.pause(RETENTION_S)

    deletes: list[tuple[Request, float]] = []

    def deletes_it(request: Request) -> bool:
        return observer.is_write(request) and path.encode() in request.path.encode() + request.body

    def keep(request: Request) -> None:
        deletes.append((request, time.time()))

    with lake.wire.trap(lambda sent: deletes_it(sent) and not observer.is_commit(sent), keep):
        job = upkeep.submit_vacuum(lake, table, lite=True)
        while not deletes:
            lake.pause()
            if upkeep.has_ended(lake, table, job, wait=0):
                job = upkeep.submit_vacuum(lake, table, lite=True)
        restored = writes.restore(lake, table, version).settle()
        deleted = lake.wire.deliver(*deletes[-1])
    if restored and not deleted:  # the job had given up before the RESTORE came
        restore_during_delete(lake, draw)


def cut_connections(lake: Lake, draw: random.Random) -> None:
    """In mid-commit, and the store is then down for a while."""
    first, down = threading.Semaphore(), threading.Event()

    def cut(request: Request) -> None:
        if first.acquire(blocking=False):
            lake.wire.deliver(request)
            lake.wire.proxy.go_down()
            down.set()

    write = _ambush(lake, draw, cut)
    while not down.is_set():
        lake.pause()
    lake.pause(draw.uniform(0, 0.5))
    lake.wire.proxy.come_back()
    write.settle()


def kill_daemon(lake: Lake, _: random.Random) -> None:
    lake.deltad.kill()
    lake.deltad.start(wait_for="/healthz")


def stop_daemon(lake: Lake, draw: random.Random) -> None:
    """For longer than `store_timeout`, and sometimes than its lease."""
    os.kill(lake.deltad.pid, signal.SIGSTOP)
    try:
        lake.pause(draw.uniform(STORE_TIMEOUT_S, OWNER_LEASE_S + 0.5))
    finally:
        os.kill(lake.deltad.pid, signal.SIGCONT)


def _signal_workers(lake: Lake, number: signal.Signals) -> list[int]:
    pids = [pid for pid in workers(lake.deltad) if "--worker" in proc_text(pid, "cmdline")]
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
    return pids


def _any_stopped(pids: list[int]) -> bool:
    return any(process_state(pid) == "T" for pid in pids)


def _stop_a_job(lake: Lake) -> list[int]:
    """Stops every worker, at a moment when one of them runs a job."""
    while True:
        pids = _signal_workers(lake, signal.SIGSTOP)
        if pids and lake.get("/v1/jobs", state="running")["jobs"] and _any_stopped(pids):
            return pids
        _signal_workers(lake, signal.SIGCONT)
        lake.pause(0.02)


def _commit_beside(lake: Lake) -> None:
    for table in (lake.tables[name] for name in BUSY):
        write, deadline = writes.by_rest(lake, table), time.monotonic() + HELD_UP_S
        while not (answered := write.attempt()) and time.monotonic() < deadline:
            lake.pause()
        lake.history.record(h.CommittedBeside(table.folder, answered))


def kill_workers(lake: Lake, _: random.Random) -> None:
    _stop_a_job(lake)
    _signal_workers(lake, signal.SIGKILL)
    _commit_beside(lake)


def stop_workers(lake: Lake, _: random.Random) -> None:
    """deltad may end a stopped worker for a pin's sake, and then the commits have shown nothing."""
    outlasted = False
    while not outlasted:
        try:
            pids = _stop_a_job(lake)
            _commit_beside(lake)
            outlasted = _any_stopped(pids)
        finally:
            _signal_workers(lake, signal.SIGCONT)


FAULTS: dict[str, Callable[[Lake, random.Random], None]] = {
    "cut connections": cut_connections,
    "commit never arrives": commit_never_arrives,
    "commit never answered": commit_never_answered,
    "commit lands after SIGKILL": commit_lands_after_kill,
    "restore during a delete": restore_during_delete,
    "SIGKILL daemon": kill_daemon,
    "SIGSTOP daemon": stop_daemon,
    "SIGKILL worker": kill_workers,
    "SIGSTOP worker": stop_workers,
    "lost data directory": lose_data_directory,
}


def inflict_all(lake: Lake, draw: random.Random) -> None:
    for name in draw.sample(list(FAULTS), len(FAULTS)):
        lake.pause(draw.uniform(0, 0.6))
        FAULTS[name](lake, random.Random(draw.random()))
        lake.history.record(h.Fault(name))
