"""Rounds on one store, until the time is up or one fails."""

import contextlib
import itertools
import shutil
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import harness

from . import round
from .engine import Engine
from .lake import Lake
from .model import BrokenPromise
from .options import Options

SERVERS = {"garage": harness.start_garage, "minio": harness.start_minio}


@dataclass
class Outcome:
    store: str
    effects: Counter[str] = field(default_factory=Counter)
    failure: str | None = None
    broken_promise: int | None = None
    seconds: float = 0


def run(options: Options, store: str, directory: Path) -> Outcome:
    """A round that fails leaves its history and the daemon's log in `directory`."""
    outcome = Outcome(store)
    if not (program := harness.find_server(store)):
        outcome.failure = f"{store} is not installed"
        return outcome
    with contextlib.ExitStack() as stack:
        engine = stack.enter_context(contextlib.closing(Engine()))
        (directory / store).mkdir()
        stack.callback(shutil.rmtree, directory / store)
        server = SERVERS[store](program, directory / store)
        stack.callback(server.stop)

        began = time.monotonic()
        for seed in itertools.count(options.seed):
            folder = directory / f"{store}-{seed}"
            lake = Lake(options.build, folder, server.new_bucket(), engine, seed)
            round.play(lake, seed)
            outcome.effects += lake.coverage.effects
            outcome.seconds = time.monotonic() - began
            if lake.failure:
                _describe(outcome, lake.failure, seed, folder)
                break
            events = f"{lake.history.length} events"
            print(f"{outcome.seconds:5.0f} s  {store}, seed {seed}: {events} hold", flush=True)
            shutil.rmtree(folder)
            if outcome.seconds >= options.seconds:
                break
    return outcome


def _describe(outcome: Outcome, failure: Exception, seed: int, folder: Path) -> None:
    if isinstance(failure, BrokenPromise):
        outcome.broken_promise, text = failure.promise, f"{failure}\n"
    else:
        text = "".join(traceback.format_exception(failure))
    outcome.failure = (
        f"{text}The history and the daemon's log are in {folder}\n"
        f"To play the round again: scripts/torture --store {outcome.store} --seed {seed}"
    )
