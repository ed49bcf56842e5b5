"""What the actors of a round share: a daemon, its bucket, the wire between them, and the checks."""

import itertools
import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
import requests

from harness import Bucket, Deltad, Principal, Storage
from tables import add

from . import history as h
from . import observer
from .coverage import Coverage
from .engine import Engine
from .model import BrokenPromise, Model
from .wire import STORE_TIMEOUT_S, Wire

OWNER_LEASE_S = 2
ROUND_SECONDS_MAX = 600

T = TypeVar("T")
Json = dict[str, Any]


class Stopped(Exception):
    """The round has failed elsewhere."""


class Unexpected(Exception):
    """deltad gave an answer that no fault explains."""

    def __init__(self, response: requests.Response) -> None:
        request = f"{response.request.method} {response.request.path_url}"
        super().__init__(f"{request} got {response.status_code} {response.text[:1000]}")


@dataclass
class Table:
    name: str
    folder: str
    acknowledged: int = 0

    def route(self, tail: str) -> str:
        return f"/v1/tables/{self.name}/{tail}"


class Lake:
    def __init__(
        self, build: Path, directory: Path, bucket: Bucket, engine: Engine, seed: int
    ) -> None:
        directory.mkdir(parents=True)
        self.bucket, self.engine = bucket, engine
        self.model, self.coverage = Model(), Coverage()
        self.failure: Exception | None = None
        self.history = h.History(directory / "history.jsonl", self._check)
        self.wire = Wire(bucket.endpoint, self.history, seed, self.fail)
        self.deltad = Deltad(
            build,
            directory,
            [Storage.s3(bucket, endpoint=self.wire.proxy.endpoint)],
            [Principal("torture")],
            {"store_timeout": STORE_TIMEOUT_S, "owner_lease": OWNER_LEASE_S},
            sections={"maintenance": {"enabled": True, "workers": 3, "throttle_pause": "50ms"}},
        )
        self.tables: dict[str, Table] = {}
        self.numbers = itertools.count(1)
        self.wiped, self.recovered = threading.Event(), threading.Event()
        self.noted_jobs: set[str] = set()
        self._deadline = time.monotonic() + ROUND_SECONDS_MAX

    def _check(self, event: h.Event) -> None:
        if not self.failure:
            try:
                self.model.apply(event)
            except BrokenPromise as broken:
                self.fail(broken)
            self.coverage.apply(event)

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error

    def pause(self, seconds: float = 0.05) -> None:
        """Every loop calls this, and so ends with the round."""
        if time.monotonic() > self._deadline:
            lacking = ", ".join(self.coverage.missing()) or "nothing"
            self.fail(TimeoutError(f"the round is stuck, and no proof. Without effect: {lacking}"))
        if self.failure:
            raise Stopped
        time.sleep(seconds)

    def until(self, attempt: Callable[[], T | None]) -> T:
        while (result := attempt()) is None:
            self.pause()
        return result

    def send(self, method: str, path: str, **options: Any) -> requests.Response | None:
        """None if the daemon could not answer. Without its data directory it knows no names to
        read by until the takeover."""
        recovered = self.recovered.is_set()
        try:
            response = self.deltad.request(method, path, **options)
        except requests.RequestException:
            return None
        nameless = response.status_code == 404 and self.wiped.is_set() and not recovered
        return None if response.status_code == 503 or nameless else response

    def call(self, method: str, path: str, *allowed: int, **options: Any) -> requests.Response:
        """Sends until there is an answer, which must be a success or have an allowed status."""
        response = self.until(lambda: self.send(method, path, **options))
        if not response.ok and response.status_code not in allowed:
            raise Unexpected(response)
        return response

    def get(self, path: str, **query: object) -> Json:
        return dict(self.call("GET", path, params=query).json())

    def names_vacuumed_file(self, table: Table, message: str) -> bool:
        """A reader that takes longer than the forced retention may lose its files."""
        known = self.model.tables[table.folder]
        return any(path in message and path not in known.objects for path in list(known.contents))

    def url(self, table: Table) -> str:
        return f"{self.bucket.url}/{table.folder}"

    def put(self, table: Table, path: str, content: bytes) -> None:
        """Writes straight to the bucket, as engines do."""
        key, sent = f"{table.folder}/{path}", time.time()
        # Recorded first, since a VACUUM may delete it at once.
        for event in observer.of_put(key, content, sent):
            self.history.record(event)
        self.bucket.put(key, content)

    def new_rows(self) -> list[int]:
        return [next(self.numbers) for _ in range(3)]

    def upload(self, table: Table) -> tuple[Json, list[int]]:
        """A new data file's add action, and its rows."""
        rows = self.new_rows()
        path, content = f"row-{rows[0]}.parquet", parquet(rows)
        self.put(table, path, content)
        bounds = {"minValues": {"id": rows[0]}, "maxValues": {"id": rows[-1]}}
        return add(path, len(content), stats=json.dumps({"numRecords": len(rows)} | bounds)), rows


def parquet(rows: list[int]) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": pa.array(rows, pa.int64())}), sink)
    return bytes(sink.getvalue())
