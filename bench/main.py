"""Measures deltad beside clients that go straight to the store.

`commits`, `writer`, `object` and `vacuum` use MinIO behind a 20 ms round trip. The others use
large tables in a local folder, whose inputs stay in ${XDG_CACHE_HOME:-~/.cache}/deltad/bench.
Tables are rewritten there too; all other data goes under $TMPDIR. The exit status is 1 if a target
is missed.
"""

import argparse
import contextlib
import os
import re
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import checkpoint
import commit_rate
import compaction
import crowd
import footprint
import gateway_writer
import harness
import iceberg
import large_object
import large_tables
import unity
import vacuum
import zorder
from rig import ROUND_TRIP_MS, Goal, Result, Rig

BENCHMARKS = {
    "commits": commit_rate.run,
    "writer": gateway_writer.run,
    "object": large_object.run,
    "loads": large_tables.run_loads,
    "commit-cost": large_tables.run_commit_cost,
    "neighbour": large_tables.run_neighbour,
    "checkpoint": checkpoint.run,
    "vacuum": vacuum.run,
    "optimize": compaction.run,
    "optimize-memory": compaction.run_memory,
    "zorder": zorder.run,
    "zorder-memory": zorder.run_memory,
    "footprint": footprint.run,
    "crowd": crowd.run,
    "unity": unity.run,
    "iceberg": iceberg.run,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/run", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)} (all)"
    )
    parser.add_argument("--seconds", type=float, default=10, help="for each commit rate (10)")
    parser.add_argument(
        "--object-mb", type=int, default=2000, help="the large object's size (2000)"
    )
    parser.add_argument(
        "--files",
        type=int,
        default=10**6,
        help="in the large table; the small has a tenth (1000000)",
    )
    parser.add_argument(
        "--unity-peer",
        nargs=2,
        metavar=("URL", "PID"),
        help="a Unity Catalog server on this machine, without authorization and with managed tables"
        " in a local folder; tables are made and dropped in its main.default (untested)",
    )
    arguments = parser.parse_args()
    if arguments.unity_peer:
        url, pid = arguments.unity_peer
        local = re.fullmatch(r"http://(?:localhost|127\.0\.0\.1):(\d+)/?", url)
        if not local or not pid.isdigit() or not Path("/proc", pid).exists():
            parser.error("--unity-peer takes http://127.0.0.1:PORT and the pid of its process")
        arguments.unity_peer = int(local[1]), int(pid)
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {unknown.pop()}")
    if arguments.seconds < 1:
        parser.error("--seconds is at least 1")
    if arguments.files < 1000:
        parser.error("--files is at least 1000")
    return arguments


def figure(value: float, unit: str) -> str:
    return f"{value:.{2 if value < 10 else 1}f} {unit}"


def row(result: Result) -> list[str]:
    if result.target is None:
        beside = ["", ""]
        if result.peer is not None:
            beside = [figure(result.peer, result.unit), f"{result.ratio:.3f}"]
        return [result.name, figure(result.deltad, result.unit), *beside, "", "not judged"]
    if result.peer is None:
        comparison = ["", "", f"< {result.target:g} {result.unit}"]
    else:
        ratio = f"{result.ratio:.3f}{'x faster' if result.goal is Goal.SHORTER else ''}"
        target = f"{'<=' if result.goal is Goal.NEAR else '>='} {result.target:g}"
        comparison = [figure(result.peer, result.unit), ratio, target]
    verdict = "met" if result.met else "MISSED"
    return [result.name, figure(result.deltad, result.unit), *comparison, verdict]


def print_table(results: list[Result]) -> None:
    rows = [["Benchmark", "deltad", "Against", "Ratio", "Target", "Verdict"], *map(row, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    print(
        f"\n{len(os.sched_getaffinity(0))} CPUs shared by all processes, delta-rs "
        f"{version('deltalake')}, a {ROUND_TRIP_MS} ms round trip where MinIO is used\n"
    )
    for cells in rows:
        print("|", " | ".join(map(str.ljust, cells, widths)), "|")


def main() -> int:
    arguments = parse_arguments()
    harness.isolate_environment()
    build_dir = Path(os.environ["DELTAD_BUILD"])
    results = []
    with (
        tempfile.TemporaryDirectory(prefix="deltad-bench-") as directory,
        contextlib.ExitStack() as servers,
    ):
        object_bytes = arguments.object_mb * 10**6
        rig = Rig(
            build_dir,
            Path(directory),
            arguments.seconds,
            object_bytes,
            arguments.files,
            servers,
            arguments.unity_peer,
        )
        for name in dict.fromkeys(arguments.names or BENCHMARKS):
            print(name, file=sys.stderr)
            results += BENCHMARKS[name](rig)
    print_table(results)
    return 0 if all(result.met for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
