"""What a maintenance job costs: its time, its worker's memory, and the delay to commits."""

import contextlib
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

from harness import Deltad
from harness.system import peak_memory_bytes
from rig import Goal, Result, WrongResult, note

IDLE_COMMITS = 200
COMMIT_SLOWDOWN_MAX = 2
MEMORY_POLL_S = 0.05
JOB_POLL_S = 30


class JobRun(NamedTuple):
    seconds: float
    worker_peak_mb: float
    result: dict[str, Any]


def _run(daemon: Deltad, table: str, request: dict[str, object]) -> tuple[float, dict[str, Any]]:
    start = time.perf_counter()
    job = daemon.post(f"/v1/tables/{table}/jobs", request).json()
    while job.get("state") in ("queued", "running"):
        job = daemon.get(f"/v1/jobs/{job['id']}?wait={JOB_POLL_S}").json()
    if job.get("state") != "succeeded":
        raise WrongResult(f"the job {request} gave {job}")
    return time.perf_counter() - start, job["result"]


def workers_peak_bytes(daemon: Deltad) -> int:
    peak = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        # A process may end at any moment.
        with contextlib.suppress(OSError, IndexError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == daemon.pid:
                peak = max(peak, peak_memory_bytes(int(stat.parent.name)))
    return peak


def children_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def time_job(daemon: Deltad, table: str, request: dict[str, object]) -> JobRun:
    """From submission until the job has succeeded."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(_run, daemon, table, request)
        while not wait([job], MEMORY_POLL_S).done:
            peak = max(peak, workers_peak_bytes(daemon))
    seconds, result = job.result()
    return JobRun(seconds, peak / 1e6, result)


def commits_during_job(
    daemon: Deltad,
    table: str,
    request: dict[str, object],
    commit_ms: Callable[[], float],
    what: str,
) -> tuple[Result, dict[str, Any]]:
    """Holds the median of `commit_ms`, which commits once, during the job against that before it.

    `what` ends the name "Median commit during ...". Also returns the job's result.
    """
    commit_ms()
    idle = [commit_ms() for _ in range(IDLE_COMMITS)]
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(_run, daemon, table, request)
        busy = [commit_ms()]
        while not job.done():
            busy.append(commit_ms())
    _, result = job.result()
    note(
        f"{len(busy)} commits during {what}: {statistics.mean(busy):.2f} ms on average and"
        f" {max(busy):.1f} ms at worst; idle, {statistics.mean(idle):.2f} ms and {max(idle):.1f} ms"
    )
    name = f"Median commit during {what}, against idle"
    busy_ms, idle_ms = statistics.median(busy), statistics.median(idle)
    return Result(name, "ms", busy_ms, idle_ms, COMMIT_SLOWDOWN_MAX, Goal.NEAR), result
