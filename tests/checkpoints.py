"""Opens tables that lie in a folder, and compares what different readers say of their files."""

import json
import re
import struct
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from tables import lines, ok

MOMENT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?")


class Lake:
    """A deltad over one folder. A table is named after its place in the order of registration."""

    def __init__(self, deltad, folder):
        self.deltad = deltad
        self.folder = folder
        self.names = {}

    def register(self, table):
        name = self.names.setdefault(Path(table), f"t{len(self.names)}")
        return self.deltad.post("/v1/tables", {"name": name, "location": f"file://{table}"})

    def get(self, table, route, **query):
        if Path(table) not in self.names:
            ok(self.register(table), 201)
        return self.deltad.get(f"/v1/tables/{self.names[Path(table)]}/{route}", params=query)

    def snapshot(self, table, **query):
        return ok(self.get(table, "snapshot", **query))

    def files(self, table, **query):
        """The add actions' fields, by path."""
        response = self.get(table, "files", **query)
        assert response.status_code == 200, response.text
        files = lines(response.content)
        by_path = {file["path"]: file for file in files}
        assert len(by_path) == len(files)
        return by_path


def exact_stats(file):
    return json.loads(file.get("stats") or "{}", parse_float=Decimal, parse_constant=Decimal)


def _leaves(value, path=()):
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(member, (*path, key))
    elif isinstance(value, str) and MOMENT.fullmatch(value):
        moment = datetime.fromisoformat(value)
        yield path, moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    elif value is not None:
        yield path, value


def _same_bound(found, logged):
    """A commit gives a float by its shortest digits, and a checkpoint gives the float itself."""
    if found == logged or not isinstance(found, Decimal):
        return found == logged
    single = struct.unpack("f", struct.pack("f", logged))[0] if abs(logged) < 1e38 else None
    return float(found) in (float(logged), single) and len(found.as_tuple().digits) <= 17


def _without_nulls(value):
    """An empty object counts as null, since writers give absent tags either way."""
    if not isinstance(value, dict):
        return value
    members = {key: _without_nulls(member) for key, member in value.items()}
    return {key: member for key, member in members.items() if member not in (None, {})}


def assert_same_file(found, logged):
    """`found` came through a checkpoint, which may respell statistics and reset `dataChange`."""
    found_stats, logged_stats = (dict(_leaves(exact_stats(file))) for file in (found, logged))
    assert found_stats.keys() == logged_stats.keys(), (found, logged)
    for path, value in logged_stats.items():
        assert _same_bound(found_stats[path], value), (path, found_stats[path], value)

    # In a log compaction file, delta-rs drops even null partition values.
    ignored = {"stats": None, "dataChange": None}
    assert _without_nulls(found | ignored) == _without_nulls(logged | ignored), (found, logged)
