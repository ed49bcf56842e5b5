"""What happened in a round, in one order, and its file of one JSON object a line.

A table is known by its folder in the bucket. A row is its `id`, and a write by its *mark*, which
its commit's `commitInfo` repeats. Times are epoch seconds.
"""

import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path


class Event:
    pass


# What the bucket did.


@dataclass
class Committed(Event):
    """A commit's key was written, for the first time or not."""

    table: str
    version: int
    digest: str
    date: float
    operation: str = "WRITE"
    marks: list[str] = field(default_factory=list)
    adds: dict[str, int] = field(default_factory=dict)
    """By path, how many leading rows a deletion vector hides."""
    removes: list[str] = field(default_factory=list)


@dataclass
class Stored(Event):
    table: str
    path: str
    rows: list[int]


@dataclass
class Checkpointed(Event):
    table: str
    version: int


@dataclass
class Deleted(Event):
    table: str
    path: str
    at: float


@dataclass
class Listed(Event):
    """The digest of each object, from the store itself, once all else has stopped."""

    table: str
    digests: dict[str, str]


# What clients asked, and were told.


@dataclass
class Created(Event):
    table: str
    name: str
    unknown_feature: str | None = None


@dataclass
class Asked(Event):
    table: str
    mark: str
    front: str
    adds: list[int] = field(default_factory=list)
    removes: list[int] = field(default_factory=list)
    restores: int | None = None


@dataclass
class Acknowledged(Event):
    mark: str
    version: int | None
    """None if the client does not tell."""


@dataclass
class Refused(Event):
    mark: str
    reason: str


@dataclass
class Unanswered(Event):
    mark: str
    reason: str


@dataclass
class Read(Event):
    table: str
    front: str
    version: int
    at_least: int = 0
    """The newest version that had been acknowledged when a read of the newest began."""
    paths: list[str] | None = None
    rows: list[int] | None = None


@dataclass
class Pinned(Event):
    table: str
    name: str
    version: int


@dataclass
class Unpinning(Event):
    table: str
    name: str


@dataclass
class JobEnded(Event):
    table: str
    type: str
    error: str | None
    scheduled: bool = False


# What was done to deltad.


@dataclass
class Began(Event):
    """The tables are set up, and the workloads and faults start."""


@dataclass
class Fault(Event):
    """It has taken effect."""

    name: str


@dataclass
class Wiped(Event):
    """The daemon is dead, and its data directory is gone."""


@dataclass
class Recovered(Event):
    names: dict[str, str]
    pins: dict[str, list[str]]


@dataclass
class CommittedBeside(Event):
    """A commit was tried while a worker was stopped or had just been killed."""

    table: str
    answered: bool


KINDS = {kind.__name__: kind for kind in Event.__subclasses__()}


class History:
    """Any thread may record. `listener` sees the events one at a time, in the file's order."""

    def __init__(self, path: Path, listener: Callable[[Event], None]) -> None:
        self._file = path.open("w", buffering=1)
        self._listener = listener
        self._lock = threading.Lock()
        self.length = 0

    def record(self, event: Event) -> None:
        line = json.dumps({"event": type(event).__name__} | vars(event))
        with self._lock:
            if not self._file.closed:
                print(line, file=self._file)
                self.length += 1
                self._listener(event)

    def close(self) -> None:
        with self._lock:
            self._file.close()


def read(path: Path) -> Iterator[Event]:
    with path.open() as file:
        for line in file:
            fields = json.loads(line)
            yield KINDS[fields.pop("event")](**fields)
