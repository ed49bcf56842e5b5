"""The six promises, as checks on a history. It does no I/O and asks deltad nothing."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from . import history as h

RETENTION_S = 2
"""The shortest that any VACUUM is given."""

PROMISES = {
    1: "a version is written once",
    2: "an acknowledged commit is in the bucket, with no gap before it",
    3: "a retry gets the first answer, and an unknown outcome is not a conflict",
    4: "the bucket is the truth",
    5: "maintenance changes no row and deletes nothing that is retained",
    6: "maintenance does not hold up a commit",
}


class BrokenPromise(Exception):
    def __init__(self, promise: int, evidence: str) -> None:
        super().__init__(f"promise {promise} is broken ({PROMISES[promise]}): {evidence}")
        self.promise = promise


def require(holds: object, promise: int, evidence: str) -> None:
    if not holds:
        raise BrokenPromise(promise, evidence)


def require_kept(folder: str, number: int, gone: set[str]) -> None:
    require(not gone, 5, f"version {number} of {folder} is retained, but lacks {sorted(gone)}")


def commit_path(version: int) -> str:
    return f"_delta_log/{version:020}.json"


def checkpoint_path(version: int) -> str:
    return f"_delta_log/{version:020}.checkpoint.parquet"


@dataclass
class Version:
    digest: str
    date: float
    files: dict[str, int]
    rows: Counter[int]


@dataclass
class Table:
    name: str | None = None
    unknown_feature: str | None = None
    versions: list[Version] = field(default_factory=list)
    objects: set[str] = field(default_factory=set)
    contents: dict[str, list[int]] = field(default_factory=dict)
    pins: dict[str, int] = field(default_factory=dict)
    pins_when_wiped: set[str] = field(default_factory=set)

    def retained(self, now: float) -> set[int]:
        successors = enumerate(self.versions[1:])
        recent = {number for number, after in successors if after.date > now - RETENTION_S}
        newest = {len(self.versions) - 1} if self.versions else set()
        return newest | recent | set(self.pins.values())

    def lacks(self, number: int) -> set[str]:
        """The objects that are gone, and without which the version cannot be read."""
        needed = set(self.versions[number].files)
        for earlier in range(number, -1, -1):
            if checkpoint_path(earlier) in self.objects:
                break
            needed.add(commit_path(earlier))
        return needed - self.objects


class Model:
    def __init__(self) -> None:
        self.tables: defaultdict[str, Table] = defaultdict(Table)
        self.asked: dict[str, h.Asked] = {}
        self.landed: dict[str, int] = {}
        self.refused: dict[str, str] = {}

    def apply(self, event: h.Event) -> None:
        """Raises BrokenPromise."""
        match event:
            case h.Created():
                self.tables[event.table].name = event.name
                self.tables[event.table].unknown_feature = event.unknown_feature
            case h.Stored():
                self.tables[event.table].objects.add(event.path)
                self.tables[event.table].contents[event.path] = event.rows
            case h.Checkpointed():
                self.changed(event.table).objects.add(checkpoint_path(event.version))
            case h.Asked():
                self.asked[event.mark] = event
            case h.Committed():
                self.committed(event)
            case h.Acknowledged():
                self.acknowledged(event)
            case h.Refused():
                self.refused[event.mark] = event.reason
                self.check_not_both(event.mark)
            case h.Deleted():
                self.deleted(event)
            case h.Pinned():
                self.tables[event.table].pins[event.name] = event.version
                self.check_readable(event.table, {event.version})
            case h.Unpinning():
                self.tables[event.table].pins.pop(event.name, None)
            case h.Read():
                self.read(event)
            case h.Listed():
                self.listed(event)
            case h.JobEnded() if feature := self.tables[event.table].unknown_feature:
                named = feature in (event.error or "")
                require(named, 5, f"{event.type} did not refuse {feature} by name: {event.error}")
            case h.Wiped():
                for table in self.tables.values():
                    table.pins_when_wiped = set(table.pins)
            case h.Recovered():
                self.recovered(event)
            case h.CommittedBeside():
                require(event.answered, 6, f"a commit to {event.table} waited for a worker")

    def changed(self, folder: str) -> Table:
        table = self.tables[folder]
        require(not table.unknown_feature, 5, f"{folder} was changed despite an unknown feature")
        return table

    def committed(self, event: h.Committed) -> None:
        table, what = self.changed(event.table), f"version {event.version} of {event.table}"
        table.objects.add(commit_path(event.version))
        if event.version < len(table.versions):
            same = table.versions[event.version].digest == event.digest
            require(same, 1, f"{what} was overwritten with other bytes")
            return
        require(event.version == len(table.versions), 2, f"{what} has a gap before it")
        for mark in event.marks:
            first = self.landed.setdefault(mark, event.version)
            require(first == event.version, 3, f"{mark} landed as version {first} and as {what}")
            self.check_not_both(mark)

        before = table.versions[-1] if table.versions else Version("", 0, {}, Counter())
        files = {path: hidden for path, hidden in before.files.items() if path not in event.removes}
        files |= event.adds
        for path in event.adds:
            require(path in table.objects, 5, f"{what} adds {path}, which is not in the bucket")
        rows = Counter(row for path in files for row in table.contents[path][files[path] :])
        table.versions.append(Version(event.digest, event.date, files, rows))

        due = before.rows.copy()
        for write in (self.asked[mark] for mark in event.marks):
            if write.restores is not None:
                due = table.versions[write.restores].rows.copy()
            due.update(write.adds)
            due.subtract(write.removes)
        wrong = f"gains rows {list(rows - due)} and loses {list(due - rows)} unasked"
        require(rows == due, 2 if event.marks else 5, f"{what}, a {event.operation}, {wrong}")

    def acknowledged(self, event: h.Acknowledged) -> None:
        what = f"{event.mark} was acknowledged as version {event.version}"
        require(event.mark in self.landed, 2, f"{what}, but is not in the bucket")
        landed = self.landed[event.mark]
        require(event.version in (None, landed), 3, f"{what}, but is version {landed}")

    def check_not_both(self, mark: str) -> None:
        if mark in self.landed and mark in self.refused:
            what = f"{mark} is version {self.landed[mark]}"
            raise BrokenPromise(3, f"{what}, but was refused: {self.refused[mark]}")

    def deleted(self, event: h.Deleted) -> None:
        """It is judged as of its sending, so it does not answer for deletions that overtook it."""
        table = self.changed(event.table)
        lacked = {number: table.lacks(number) for number in table.retained(event.at)}
        table.objects.discard(event.path)
        for number, before in lacked.items():
            require_kept(event.table, number, table.lacks(number) - before)

    def check_readable(self, folder: str, versions: set[int]) -> None:
        for number in versions:
            require_kept(folder, number, self.tables[folder].lacks(number))

    def read(self, event: h.Read) -> None:
        versions = self.tables[event.table].versions
        what = f"{event.front} gave version {event.version} of {event.table}"
        require(event.version < len(versions), 4, f"{what}, which is not in the bucket")
        require(event.version >= event.at_least, 4, f"{what} after version {event.at_least}")
        version = versions[event.version]
        if event.paths is not None:
            require(sorted(event.paths) == sorted(version.files), 4, f"{what} with other files")
        if event.rows is not None:
            require(Counter(event.rows) == version.rows, 5, f"{what} with other rows")

    def recovered(self, event: h.Recovered) -> None:
        for folder, table in self.tables.items():
            name = event.names.get(folder)
            require(name == table.name, 4, f"{table.name} came back as {name}")
            lost = (table.pins_when_wiped & set(table.pins)) - set(event.pins.get(folder, []))
            require(not lost, 4, f"{table.name} came back without the pins {sorted(lost)}")

    def listed(self, event: h.Listed) -> None:
        table = self.tables[event.table]
        for number, version in enumerate(table.versions):
            if (path := commit_path(number)) in table.objects:
                what = f"version {number} of {event.table}"
                require(path in event.digests, 2, f"{what} is not in the bucket")
                require(event.digests[path] == version.digest, 1, f"{what} has other bytes")
        table.objects &= set(event.digests)
        self.check_readable(event.table, table.retained(now=float("inf")))
