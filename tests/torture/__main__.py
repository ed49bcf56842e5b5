"""Runs a campaign on each store at once, and gives the verdict."""

import multiprocessing
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import harness

from . import campaign, history, mutants
from .campaign import Outcome
from .coverage import REQUIRED
from .model import BrokenPromise, Model
from .options import Options, parse

CATCH_SECONDS = 300


def run_campaigns(options: Options, directory: Path) -> list[Outcome]:
    print(f"Seed {options.seed}, on {options.build}", flush=True)
    with ProcessPoolExecutor(len(options.stores), multiprocessing.get_context("fork")) as pool:
        running = [pool.submit(campaign.run, options, store, directory) for store in options.stores]
        return [each.result() for each in running]


def prove(options: Options, directory: Path) -> bool:
    outcomes = run_campaigns(options, directory)
    print(f"\n{'Times with an effect':28}" + "".join(f"{each.store:>8}" for each in outcomes))
    for effect in REQUIRED:
        print(f"{effect:28}" + "".join(f"{each.effects[effect] or 'NONE':>8}" for each in outcomes))
    for each in outcomes:
        print(f"\n{each.store}: {each.failure or 'the six promises held'}")
    return not any(each.failure for each in outcomes)


def catch(options: Options, step: str, directory: Path) -> bool:
    """On Garage, since a conditional PUT would stand in for the claim."""
    print(f"Building a copy without the {step} step", flush=True)
    build = mutants.build_without(step, directory)
    seconds = options.seconds or CATCH_SECONDS
    mutated = replace(options, build=build, seconds=seconds, stores=options.stores[:1])
    (outcome,) = run_campaigns(mutated, directory)
    if outcome.broken_promise != mutants.STEPS[step]:
        print(f"NOT CAUGHT as promise {mutants.STEPS[step]}: {outcome.failure or 'all held'}")
        return False
    print(f"Caught after {outcome.seconds:.0f} s: {str(outcome.failure).splitlines()[0]}")
    return True


def check(path: Path) -> bool:
    model = Model()
    for line, event in enumerate(history.read(path), 1):
        try:
            model.apply(event)
        except BrokenPromise as broken:
            print(f"{path}:{line}: {broken}")
            return False
    print(f"{path}: the six promises held")
    return True


def main() -> bool:
    options = parse()
    if options.check:
        return check(options.check)
    harness.isolate_environment()
    directory = Path(tempfile.mkdtemp(prefix="deltad-torture-"))
    step = options.without
    passed = catch(options, step, directory) if step else prove(options, directory)
    if passed:
        shutil.rmtree(directory)
    return passed


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
