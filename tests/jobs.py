"""Submitting jobs and waiting for them."""

import contextlib
from pathlib import Path

from tables import ok

ENDED = ("succeeded", "failed", "cancelled")


def submit(deltad, type, table="t", *, key=None, principal=None, **request):
    """Returns the response."""
    headers = {"Idempotency-Key": key} if key else {}
    body = {"type": type} | request
    return deltad.post(f"/v1/tables/{table}/jobs", body, headers=headers, principal=principal)


def await_job(deltad, job, principal=None, seconds=120):
    """Returns the job once it has ended."""
    route = f"/v1/jobs/{job['id']}?wait={seconds}"
    job = ok(deltad.get(route, principal=principal, timeout=seconds + 30))
    assert job["state"] in ENDED, job
    return job


def run_job(deltad, type, table="t", *, principal=None, **request):
    """Returns the job once it has ended."""
    job = ok(submit(deltad, type, table, principal=principal, **request), 202)
    return await_job(deltad, job, principal)


def result_of(deltad, type=None, table="t", **request):
    """The result of a job that must succeed. Takes run_job()'s arguments, or an ended job."""
    job = run_job(deltad, type, table, **request) if type else deltad
    assert job["state"] == "succeeded", job
    return job["result"]


def proc_text(pid, name):
    """Empty once the process is gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


def process_state(pid):
    """The kernel's letter for it, or empty once the process is gone."""
    return proc_text(pid, "stat").rpartition(") ")[2][:1]


def is_running(pid):
    return process_state(pid) not in ("", "Z")


def workers(deltad):
    """Leaves out a child before its exec, which still has the daemon's command line."""
    pids, own = [], proc_text(deltad.pid, "cmdline")
    for children in Path(f"/proc/{deltad.pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            pids += map(int, children.read_text().split())
    return [pid for pid in pids if proc_text(pid, "cmdline") != own]
