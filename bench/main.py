"""Measures deltad on MinIO behind a 20 ms round trip, beside clients that go straight to MinIO.

The exit status is 1 if a target is missed. MinIO's data goes under $TMPDIR.
"""

import argparse
import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import commit_rate
import gateway_writer
import harness
import large_object
from rig import ROUND_TRIP_MS, Result, open_rig

BENCHMARKS = {"commits": commit_rate.run, "writer": gateway_writer.run, "object": large_object.run}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/run", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)} (all)"
    )
    parser.add_argument("--seconds", type=float, default=10, help="for each commit rate (10)")
    parser.add_argument(
        "--object-mb", type=int, default=2000, help="the large object's size (2000)"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {unknown.pop()}")
    if arguments.seconds < 1:
        parser.error("--seconds is at least 1")
    return arguments


def row(result: Result) -> list[str]:
    if result.peer is None:
        comparison = ["", "", f"< {result.target:g} {result.unit}"]
    else:
        ratio = result.deltad / result.peer
        comparison = [f"{result.peer:.1f} {result.unit}", f"{ratio:.3f}", f">= {result.target:g}"]
    verdict = "met" if result.met else "MISSED"
    return [result.name, f"{result.deltad:.1f} {result.unit}", *comparison, verdict]


def print_table(results: list[Result]) -> None:
    rows = [["Benchmark", "deltad", "Direct", "Ratio", "Target", "Verdict"], *map(row, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    print(
        f"\n{len(os.sched_getaffinity(0))} CPUs shared by all processes, delta-rs "
        f"{version('deltalake')}, MinIO behind a {ROUND_TRIP_MS} ms round trip\n"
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
        open_rig(build_dir, Path(directory), arguments.seconds, arguments.object_mb * 10**6) as rig,
    ):
        for name in dict.fromkeys(arguments.names or BENCHMARKS):
            print(name, file=sys.stderr)
            results += BENCHMARKS[name](rig)
    print_table(results)
    return 0 if all(result.met for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
