"""The tables that a round starts with. No one table can take every front and every job."""

import json
import time
import uuid

from managed_tables import DEFAULT_SCHEMA, ManagedTable
from tables import creation, ndjson, remove

from . import history as h
from . import upkeep, writes
from .lake import Json, Lake, Table, Unexpected
from .model import commit_path

SCHEMA = {
    "type": "struct",
    "fields": [{"name": "id", "type": "long", "nullable": True, "metadata": {}}],
}
OLD_VERSIONS = 6
UNKNOWN_FEATURE = "fromTheFuture"
POLICY = {
    "checkpoint_commits": 8,
    "optimize_small_files": 8,
    "optimize_interval": "3s",
    "optimize_quiet": "10ms",
    "vacuum_threshold": 1,
    "vacuum_interval": "3s",
    "cleanup_interval": "3s",
}


def _enter(lake: Lake, table: Table, unknown_feature: str | None = None) -> None:
    lake.tables[table.name] = table
    lake.history.record(h.Created(table.folder, f"main.default.{table.name}", unknown_feature))


def _definition(readers: list[str], writers: list[str], **properties: str) -> list[Json]:
    protocol, metadata = creation(
        str(uuid.uuid4()), schemaString=json.dumps(SCHEMA), configuration=properties
    )
    if writers:
        protocol["protocol"] |= {"minWriterVersion": 7, "writerFeatures": readers + writers}
    if readers:
        protocol["protocol"] |= {"minReaderVersion": 3, "readerFeatures": readers}
    return [protocol, metadata]


def _put(
    lake: Lake, table: Table, version: int, actions: list[Json], at_ms: int = 0, **change: list[int]
) -> None:
    mark = writes.new_mark(lake)
    info = writes.commit_info(mark, **({"inCommitTimestamp": at_ms} if at_ms else {}))
    writes.put_log(lake, table, version, mark, [info, *actions], **change).settle()


def _register(lake: Lake, name: str, folder: str, actions: list[Json]) -> Table:
    """Under a name that cannot be made again from the folder's. A retry may find it taken."""
    table = Table(name, folder)
    lake.put(table, commit_path(0), ndjson(*actions))
    lake.call("POST", "/v1/tables", 409, json={"name": name, "location": lake.url(table)})
    return table


def _plain(lake: Lake) -> None:
    """For delta-rs and the Iceberg and Sharing readers."""
    _enter(lake, table := _register(lake, "plain", "first", _definition([], [])))
    writes.by_rest(lake, table).settle()


def _aged(lake: Lake) -> None:
    """Has deletion vectors for purge, and a log of two months ago for cleanup."""
    long_ago_ms = int(time.time() - 60 * 86400) * 1000
    properties = {"delta.enableInCommitTimestamps": "true", "delta.enableDeletionVectors": "true"}
    actions = _definition(["deletionVectors"], ["inCommitTimestamp"], **properties)
    first = {"commitInfo": {"inCommitTimestamp": long_ago_ms}}
    _enter(lake, table := _register(lake, "aged", "second", [first, *actions]))
    removal: list[Json] = []
    old_rows: list[int] = []
    for version in range(1, OLD_VERSIONS):
        (action, rows), at_ms = lake.upload(table), long_ago_ms + version
        _put(lake, table, version, [action, *removal], at_ms, adds=rows, removes=old_rows)
        removal, old_rows = [remove(action["add"]["path"], deletionTimestamp=at_ms)], rows
        if version in (2, OLD_VERSIONS - 1):
            while not lake.bucket.keys(f"{table.folder}/_delta_log/{version:020}.checkpoint"):
                upkeep.run(lake, table, "checkpoint")
    upkeep.pin(lake, table, 3)


def _managed(lake: Lake) -> None:
    staging = lake.call("POST", f"{DEFAULT_SCHEMA}/staging-tables", json={"name": "managed"}).json()
    managed = ManagedTable(lake.deltad, "managed", staging)
    table = Table("managed", managed.location.removeprefix(f"{lake.bucket.url}/"))
    lake.put(table, commit_path(0), ndjson(*managed.version_0(schemaString=json.dumps(SCHEMA))))
    while (reply := managed.finalize(columns=SCHEMA)).status_code == 503:
        lake.pause()
    if not reply.ok and reply.status_code != 409:
        raise Unexpected(reply)
    _enter(lake, table)


def fill(lake: Lake) -> None:
    """`contested` is left to the fault that races a RESTORE with a VACUUM."""
    _enter(lake, _register(lake, "contested", "third", _definition([], [])))
    future = _register(lake, "future", "fourth", _definition([], [UNKNOWN_FEATURE]))
    _enter(lake, future, UNKNOWN_FEATURE)
    _plain(lake)
    _aged(lake)
    _managed(lake)


def schedule(lake: Lake) -> None:
    lake.deltad.sections["policy plain"] = POLICY | {"tables": "plain", "iceberg": True}
    lake.deltad.sections["policy others"] = POLICY | {"tables": "aged, managed"}
    lake.deltad.reload()
