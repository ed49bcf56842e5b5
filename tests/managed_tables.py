"""Stages, creates and commits to managed tables by hand, as an engine does through /delta/v1."""

import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tables import SCHEMA, commit_key, creation, lines, ndjson, ok

UNITY = "/api/2.1/unity-catalog"
DEFAULT_SCHEMA = f"{UNITY}/delta/v1/catalogs/main/schemas/default"


def stage(deltad, name="t", bucket=None, principal=None):
    """A table that has an id and a location, and no log. `bucket` is the storage's, if on S3."""
    reply = deltad.post(f"{DEFAULT_SCHEMA}/staging-tables", {"name": name}, principal=principal)
    return ManagedTable(deltad, name, ok(reply), bucket, principal)


def create_managed(deltad, name="t", bucket=None, principal=None, **metadata):
    """A managed table at version 0. `metadata` goes to ManagedTable.metadata()."""
    table = stage(deltad, name, bucket, principal)
    table.write_version_0(**metadata)
    ok(table.finalize())
    return table


@dataclass
class ManagedTable:
    """Its files are written straight to the storage. Requests return the response."""

    deltad: Any
    name: str
    staging: dict
    bucket: Any = None
    principal: Any = None
    _timestamp_ms: int = 0

    @property
    def id(self):
        return self.staging["table-id"]

    @property
    def location(self):
        return self.staging["location"]

    @property
    def route(self):
        return f"{DEFAULT_SCHEMA}/tables/{self.name}"

    def _key(self, url):
        return url.removeprefix(f"{self.bucket.url}/" if self.bucket else "file://")

    def write(self, url, content):
        if self.bucket:
            self.bucket.put(self._key(url), content)
        else:
            Path(self._key(url)).parent.mkdir(parents=True, exist_ok=True)
            Path(self._key(url)).write_bytes(content)

    def read(self, url):
        key = self._key(url)
        return self.bucket.get(key) if self.bucket else Path(key).read_bytes()

    def published(self, version):
        return lines(self.read(commit_key(self.location, version)))

    def commit_info(self):
        self._timestamp_ms = max(self._timestamp_ms + 1, time.time_ns() // 1_000_000)
        info = {"inCommitTimestamp": self._timestamp_ms, "timestamp": self._timestamp_ms}
        return {"commitInfo": info | {"operation": "WRITE", "txnId": str(uuid.uuid4())}}

    def protocol(self):
        required = self.staging["required-protocol"]
        body = {
            "minReaderVersion": required["min-reader-version"],
            "minWriterVersion": required["min-writer-version"],
            "readerFeatures": required["reader-features"],
            "writerFeatures": required["writer-features"],
        }
        return {"protocol": body}

    def metadata(self, configuration=None, **fields):
        """A metaData action, with the required properties and those of `configuration`."""
        properties = self.staging["required-properties"] | (configuration or {})
        return creation(self.id, configuration=properties, **fields)[1]

    def version_0(self, **metadata):
        return [self.commit_info(), self.protocol(), self.metadata(**metadata)]

    def write_version_0(self, **metadata):
        self.write(commit_key(self.location, 0), ndjson(*self.version_0(**metadata)))

    def finalize(self, **fields):
        request = {
            "name": self.name,
            "location": self.location,
            "table-type": "MANAGED",
            "columns": SCHEMA,
            "protocol": self.staging["required-protocol"],
            "properties": self.staging["required-properties"],
            "last-commit-timestamp-ms": self._timestamp_ms,
        }
        route = f"{DEFAULT_SCHEMA}/tables"
        return self.deltad.post(route, request | fields, principal=self.principal)

    def staged_url(self, commit):
        return f"{self.location}/_delta_log/_staged_commits/{commit['file-name']}"

    def stage_commit(self, version, *actions):
        """Writes a commitInfo and the actions to a staged file, and returns what names it."""
        content = ndjson(self.commit_info(), *actions)
        commit = {
            "version": version,
            "timestamp": self._timestamp_ms,
            "file-name": f"{version:020}.{uuid.uuid4()}.json",
            "file-size": len(content),
            "file-modification-timestamp": self._timestamp_ms,
        }
        self.write(self.staged_url(commit), content)
        return commit

    def update(self, *updates, etag=None, principal=None):
        requirements = [{"type": "assert-table-uuid", "uuid": self.id}]
        if etag:
            requirements.append({"type": "assert-etag", "etag": etag})
        request = {"requirements": requirements, "updates": updates}
        return self.deltad.post(self.route, request, principal=principal or self.principal)

    def add_commit(self, commit, *updates, **options):
        return self.update({"action": "add-commit", "commit": commit}, *updates, **options)

    def commit(self, version, *actions, **options):
        return self.add_commit(self.stage_commit(version, *actions), **options)

    def load(self):
        return self.deltad.get(self.route, principal=self.principal)
