"""A million commits with idempotency keys to one table in a local folder, under the scheduler.

Each commit adds a file, and the files are removed soon after, so the table itself does not grow.
deltad keeps the receipts of the last million commits. The run starts with that many from an hour
ago, as on a daemon that has long been in use, so each new receipt must displace an old one.
"""

import contextlib
import itertools
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import Deltad, Principal, Storage
from rig import Goal, Result, Rig, WrongResult, note
from tables import SCHEMA, commit, ok, version_of

RECEIPTS_KEPT = 10**6
CLIENTS = 256
STEPS = 100
STEPS_AVERAGED = 5
GROWTH_MAX = 1.2
LOAD_SECONDS_MAX = 24 * 3600


class Sample(NamedTuple):
    resident_mb: float
    database_mb: float


def _sample(daemon: Deltad) -> Sample:
    status = Path(f"/proc/{daemon.pid}/status").read_text()
    resident = int(status.split("VmRSS:")[1].split()[0]) * 1024
    stored = sum(file.stat().st_size for file in daemon.data_dir.glob("deltad.db*"))
    return Sample(resident / 1e6, stored / 1e6)


def _fill_receipts(daemon: Deltad, location: str) -> None:
    with contextlib.closing(sqlite3.connect(daemon.data_dir / "deltad.db")) as database, database:
        database.execute("PRAGMA cache_size = -300000")
        database.execute("UPDATE receipts SET created_ms = created_ms - 3600000")
        database.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
            " INSERT INTO receipts"
            " (token, content_digest, location, version, commit_digest, created_ms)"
            " SELECT randomblob(32), randomblob(32), ?, i / 100, randomblob(32), ? FROM n",
            (RECEIPTS_KEPT, location, int(time.time() - 3600) * 1000),
        )


@contextlib.contextmanager
def _acknowledgements(rig: Rig, daemon: Deltad) -> Iterator[Iterator[list[str]]]:
    """The clients pause while their output is not read."""
    arguments = (daemon.port, daemon.principals[0].secret, "t", CLIENTS, LOAD_SECONDS_MAX)
    command = [str(rig.build_dir / "bench/rest_load"), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as load:
        assert load.stdout
        try:
            yield map(str.split, load.stdout)
        finally:
            load.kill()


def _soak(rig: Rig, daemon: Deltad, commits: int) -> list[Sample]:
    samples = []
    with _acknowledgements(rig, daemon) as answers:
        for _ in range(STEPS):
            step = list(itertools.islice(answers, commits // STEPS))
            if len(step) < commits // STEPS:
                raise WrongResult("the clients stopped early")
            removes = [{"remove": {"path": path}} for path, *_ in step]
            newest = max(int(version) for _, version, *_ in step)
            version_of(commit(daemon, *removes, read_version=newest, read={}, operation="DELETE"))
            samples.append(_sample(daemon))
    return samples


def _level(samples: list[Sample], percent: int) -> Sample:
    end = STEPS * percent // 100
    return Sample(*map(statistics.median, zip(*samples[end - STEPS_AVERAGED : end], strict=True)))


def run(rig: Rig) -> list[Result]:
    commits = rig.files
    with tempfile.TemporaryDirectory(dir=rig.directory) as directory:
        lake = Path(directory, "lake")
        daemon = Deltad(
            rig.build_dir,
            Path(directory),
            [Storage.folder(lake)],
            [Principal("bench")],
            sections={"maintenance": {"enabled": True}},
        )
        with contextlib.closing(daemon):
            # Checkpoints would otherwise keep a tombstone of each file for a week.
            properties = {"delta.deletedFileRetentionDuration": "interval 1 second"}
            table = {"name": "t", "schema": SCHEMA, "properties": properties}
            location = ok(daemon.start().post("/v1/tables", table), 201)["location"]
            daemon.stop()
            _fill_receipts(daemon, location[:-1] + "u")
            start = time.monotonic()
            samples = _soak(rig, daemon.start(), commits)
            seconds = time.monotonic() - start
            checkpoints = len(list(lake.glob("*/*/t/_delta_log/*.checkpoint.parquet")))
    if checkpoints == 0:
        raise WrongResult("the scheduler wrote no checkpoint")
    note(f"{commits:,} commits in {seconds:.0f} s, and {checkpoints} checkpoints")
    for percent in range(20, 101, 20):
        resident, stored = _level(samples, percent)
        note(f"at {percent}%: {resident:.0f} MB resident, {stored:.0f} MB of SQLite")
    return [
        Result(
            f"{what} after {commits:,} commits, against at 20%", "MB", *mb, GROWTH_MAX, Goal.NEAR
        )
        for what, mb in zip(
            ("Memory", "SQLite"),
            zip(_level(samples, 100), _level(samples, 20), strict=True),
            strict=True,
        )
    ]
