"""The command line of scripts/torture."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT

from .mutants import STEPS

STORES = ("garage", "minio")


@dataclass(frozen=True)
class Options:
    seed: int
    seconds: float
    stores: tuple[str, ...]
    without: str | None
    check: Path | None
    build: Path


def parse() -> Options:
    parser = argparse.ArgumentParser(
        prog="scripts/torture",
        description="Checks the six promises on real daemons under faults. See docs/torture.md.",
    )
    add = parser.add_argument
    add("--seed", type=int, default=1, help="of the first round; later ones count up (default: 1)")
    add("--seconds", type=float, default=0, help="start rounds for this long (default: one round)")
    add("--store", choices=STORES, help="only this store (default: both at once)")
    add("--without", choices=STEPS, help="take this step out of a copy, and expect to catch it")
    add("--check", type=Path, metavar="HISTORY", help="only check a recorded history")
    given = parser.parse_args()
    return Options(
        seed=given.seed,
        seconds=given.seconds,
        stores=(given.store,) if given.store else STORES,
        without=given.without,
        check=given.check,
        build=Path(os.environ.get("DELTAD_BUILD", ROOT / "build-sanitized")).absolute(),
    )
