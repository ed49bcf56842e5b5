"""Jobs and pins, as their submitters see them."""

import json

from jobs import ENDED

from . import history as h
from .lake import Json, Lake, Table
from .model import RETENTION_S

PASSING = {"WORKER_LOST", "STORE_UNAVAILABLE", "UNAVAILABLE", "COMMIT_OUTCOME_UNKNOWN", "NOT_OWNER"}
"""Errors that the faults explain."""


def submit(lake: Lake, table: Table, type: str, **request: object) -> str:
    headers = {"Idempotency-Key": f"job-{next(lake.numbers)}"}
    reply = lake.call("POST", table.route("jobs"), json={"type": type} | request, headers=headers)
    return str(reply.json()["id"])


def submit_vacuum(lake: Lake, table: Table, lite: bool) -> str:
    # A little over, so that no rounding makes it less.
    hours = (RETENTION_S + 0.01) / 3600
    return submit(lake, table, "vacuum", retention_hours=hours, force=True, lite=lite)


def has_ended(lake: Lake, table: Table, id: str, wait: int = 1) -> bool:
    """A job that is not found was lost with the data directory."""
    reply = lake.call("GET", f"/v1/jobs/{id}", 404, params={"wait": wait})
    if reply.ok and reply.json()["state"] in ENDED:
        note_end(lake, table, reply.json())
    return not reply.ok or reply.json()["state"] in ENDED


def finish(lake: Lake, table: Table, id: str) -> None:
    while not has_ended(lake, table, id):
        lake.pause(0)


def run(lake: Lake, table: Table, type: str, **request: object) -> None:
    finish(lake, table, submit(lake, table, type, **request))


def note_end(lake: Lake, table: Table, job: Json) -> None:
    code = job["error"]["code"] if job["state"] == "failed" else None
    if job["state"] == "cancelled" or code in PASSING:
        return
    error = json.dumps(job["error"]) if code else None
    if error and job["type"] == "iceberg" and lake.names_vacuumed_file(table, error):
        return
    lake.history.record(h.JobEnded(table.folder, job["type"], error, job["scheduled"]))
    if code and table.name != "future":
        raise RuntimeError(f"a job failed, and no fault explains it: {job}")


def pin(lake: Lake, table: Table, version: int) -> str | None:
    """Returns its name, unless the version has expired."""
    name = f"pin-{next(lake.numbers)}"
    if not lake.call("POST", table.route("pins"), 409, json={"name": name, "version": version}).ok:
        return None
    lake.history.record(h.Pinned(table.folder, name, version))
    return name


def unpin(lake: Lake, table: Table, name: str) -> None:
    lake.history.record(h.Unpinning(table.folder, name))
    lake.call("DELETE", table.route("pins"), 404, params={"pin": name})
