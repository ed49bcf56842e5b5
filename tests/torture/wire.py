"""The proxy between deltad and the store: it records each write, and spoils requests.

It spoils some by a seeded deck, the *weather*, and others by the traps that faults.py sets.
"""

import contextlib
import random
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import FaultProxy
from harness.fault_proxy import Action, Reply, Request

from . import history as h
from . import observer
from .coverage import WEATHER

STORE_TIMEOUT_S = 1
WRITE_LIFE_S = 1.8 * STORE_TIMEOUT_S
"""The promises assume that a write lands within twice `store_timeout`, or never."""
SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>"
FAIR_CARDS = {"commit": 25, "write": 50, "read": 250}


def _deck(draw: random.Random, kind: str) -> Iterator[str | None]:
    """Each pass deals every kind of weather once, so none is left to luck."""
    spoils = [name for name in WEATHER if kind != "read" or name != "late write"]
    while True:
        cards = [*spoils, *[None] * FAIR_CARDS[kind]]
        yield from draw.sample(cards, len(cards))


@dataclass(eq=False)
class _Write:
    sent: float
    is_commit: bool


class Wire:
    def __init__(
        self, upstream: str, history: h.History, seed: int, fail: Callable[[Exception], None]
    ) -> None:
        self.proxy = FaultProxy(upstream)
        self.stormy = False
        self._history, self._fail = history, fail
        self._draw = random.Random(f"{seed} pauses")
        self._decks = {kind: _deck(random.Random(f"{seed} {kind}"), kind) for kind in FAIR_CARDS}
        self._trap: tuple[Callable[[Request], bool], Action] | None = None
        self._in_flight: set[_Write] = set()
        self._changed = threading.Condition()
        self.proxy.rule(".*", "", self._respond, count=None)

    @contextlib.contextmanager
    def trap(self, catches: Callable[[Request], bool], action: Action) -> Iterator[None]:
        self._trap = catches, action
        try:
            yield
        finally:
            self._trap = None

    def deliver(self, request: Request, sent: float | None = None) -> Reply | None:
        """Has the store act on the request, and records what it did.

        A write that has outlived WRITE_LIFE_S since `sent` is dropped. While the store is slow
        with one, new requests wait. So a loaded machine cannot break the promises' assumption.
        """
        write = _Write(sent or time.time(), observer.is_commit(request))
        with self._changed:
            self._changed.wait_for(lambda: not any(map(self._is_overdue, self._in_flight)))
            if observer.is_write(request):
                if self._is_overdue(write):
                    return None
                self._in_flight.add(write)
        try:
            reply = self.proxy.forward(request)
            for event in observer.of_exchange(request, reply, write.sent):
                self._history.record(event)
        except Exception as error:
            self._fail(error)
            return None
        finally:
            with self._changed:
                self._in_flight.discard(write)
                self._changed.notify_all()
        # The reply may show a commit or a deletion that the history does not have yet.
        missed = reply.status == 404
        self._await({other for other in self._in_flight.copy() if other.is_commit or missed})
        return reply

    def _is_overdue(self, write: _Write) -> bool:
        return time.time() - write.sent > WRITE_LIFE_S

    def _await(self, writes: set[_Write]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: writes.isdisjoint(self._in_flight))

    def drain(self) -> None:
        """Returns once no write of a daemon that has just ended can land."""
        time.sleep(WRITE_LIFE_S)
        self._await(self._in_flight.copy())

    def _respond(self, request: Request) -> Reply | None:
        self.proxy.requests.clear()
        if (trap := self._trap) and trap[0](request):
            return trap[1](request)
        if not self.stormy:
            return self.deliver(request)
        kind = "write" if observer.is_write(request) else "read"
        with self._changed:
            card = next(self._decks["commit" if observer.is_commit(request) else kind])
            pause = self._draw.random()
        return self._spoil(request, card, pause) if card else self.deliver(request)

    def _spoil(self, request: Request, weather: str, pause: float) -> Reply | None:
        sent, reply = time.time(), None

        def land_late() -> None:
            if self.deliver(request, sent):
                self._history.record(h.Fault(weather))

        match weather:
            case "late write":
                threading.Timer(pause * 1.5 * STORE_TIMEOUT_S, land_late).start()
                return None
            case "delay":
                time.sleep(pause**3 * 1.2 * STORE_TIMEOUT_S)
                reply = self.deliver(request, sent)
            case "dropped reply":
                self.deliver(request)
            case "SlowDown":
                reply = Reply(503, [("Content-Type", "application/xml")], SLOW_DOWN)
        self._history.record(h.Fault(weather))
        return reply
