"""Tables with a past, and what the scheduler makes of them."""

import os
import time
from pathlib import Path

from harness import Storage, wait_until
from jobs import await_job
from tables import add, commit, commit_key, creation, ok, remove, version_of, write_log

DAY_S = 86_400


def scheduling(enabled=True, maintenance=None, **policies):
    """The `sections` of a Deltad."""
    sections = {f"policy {name}": keys for name, keys in policies.items()}
    return sections | {"maintenance": {"enabled": enabled} | (maintenance or {})}


def backdate(days, *paths):
    then = time.time() - days * DAY_S
    for path in paths:
        os.utime(path, (then, then))


class Lake:
    """A folder of tables that were written before deltad came."""

    def __init__(self, path):
        self.path = path
        self.storage = Storage.folder(path)

    def rewritten(self, name="t", days_ago=40, properties=None):
        """Version 0 has old.parquet, of 1,000 bytes. Version 1 replaces it with new.parquet."""
        folder = self.path / name
        removed_ms = int((time.time() - days_ago * DAY_S) * 1000)
        write_log(
            folder,
            [*creation(configuration=properties or {}), add("old.parquet", 1000)],
            [remove("old.parquet", size=1000, deletionTimestamp=removed_ms), add("new.parquet")],
        )
        (folder / "old.parquet").write_bytes(bytes(1000))
        (folder / "new.parquet").write_bytes(bytes(1))
        backdate(days_ago, *folder.rglob("*"))
        return folder


def register(deltad, folder):
    ok(deltad.post("/v1/tables", {"name": folder.name, "location": f"file://{folder}"}), 201)
    return folder


def has_commit(folder, version):
    return Path(commit_key(folder, version)).exists()


def append(deltad, count, table="t"):
    """Makes so many commits, and returns the last one's version."""
    files = [add(f"{os.urandom(8).hex()}.parquet") for _ in range(count)]
    return max(version_of(commit(deltad, file, table=table)) for file in files)


def plan_of(deltad, table="t"):
    """The scheduler has had its turn at the table by the time that this returns."""
    route = f"/v1/tables/{table}/plan"
    ok(deltad.get(route))
    return ok(deltad.get(route))


def step_of(deltad, type, table="t"):
    return next(step for step in plan_of(deltad, table)["steps"] if step["type"] == type)


def scheduled_jobs(deltad, table="t", type=None):
    """Oldest first."""
    jobs = ok(deltad.get("/v1/jobs", params={"table": table}))["jobs"]
    return [job for job in reversed(jobs) if job["scheduled"] and type in (None, job["type"])]


def await_scheduled(deltad, type, table="t", number=1, state="succeeded"):
    """Returns the table's `number`th scheduled job of that type, once it has ended."""
    jobs = wait_until(lambda: scheduled_jobs(deltad, table, type)[number - 1 :], f"a {type}")
    job = await_job(deltad, jobs[0])
    assert job["state"] == state, job
    return job
