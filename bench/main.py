"""Measures deltad beside clients that go straight to the store, and beside the machine's floors.

`commits`, `writer`, `object` and `vacuum` use MinIO behind a 20 ms round trip. The others use
large tables in a local folder, whose inputs stay in ${XDG_CACHE_HOME:-~/.cache}/deltad/bench.
Tables are rewritten in that cache, and the large object takes 25 GB of it for a while; all other
data goes under $TMPDIR. The exit status is 1 if a target is missed.
"""

import argparse
import contextlib
import os
import pickle
import re
import sys
import tempfile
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
import report
import scaling
import soak
import unity
import vacuum
import zorder
from rig import CACHE, Result, Rig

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
    "scaling": scaling.run,
    "soak": soak.run,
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
    parser.add_argument(
        "--write",
        action="store_true",
        help="put the last results of every benchmark, and their chart, in docs/performance.md",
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


def _kept(build_dir: Path, name: str) -> Path:
    return build_dir / f"bench/{name}.results"


def _write_manual(build_dir: Path) -> None:
    if missing := [name for name in BENCHMARKS if not _kept(build_dir, name).exists()]:
        sys.exit(f"The manual needs every benchmark. Run: bench/run --write {' '.join(missing)}")
    kept = (pickle.loads(_kept(build_dir, name).read_bytes()) for name in BENCHMARKS)
    report.write_manual([result for results in kept for result in results])


def _run(name: str, build_dir: Path, arguments: argparse.Namespace) -> list[Result]:
    """On a rig of its own, so that no benchmark's data or servers burden the next."""
    print(name, file=sys.stderr)
    # MinIO keeps each deleted copy of the large object for minutes, and $TMPDIR may be memory.
    parent = CACHE if name == "object" else None
    with (
        tempfile.TemporaryDirectory(prefix="deltad-bench-", dir=parent) as directory,
        contextlib.ExitStack() as servers,
    ):
        sizes = arguments.seconds, arguments.object_mb * 10**6, arguments.files
        results = BENCHMARKS[name](
            Rig(build_dir, Path(directory), *sizes, servers, arguments.unity_peer)
        )
    _kept(build_dir, name).write_bytes(pickle.dumps(results))
    return results


def main() -> int:
    arguments = parse_arguments()
    harness.isolate_environment()
    build_dir = Path(os.environ["DELTAD_BUILD"])
    names = dict.fromkeys(arguments.names or BENCHMARKS)
    results = [result for name in names for result in _run(name, build_dir, arguments)]
    print(f"\n{report.table(results)}")
    (chart := build_dir / "bench/chart.svg").write_text(report.chart(results))
    print(f"The chart is in {chart}")
    if arguments.write:
        _write_manual(build_dir)
    return 0 if all(result.met for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
