"""Tables with a past, in a folder or a bucket, for tests of VACUUM."""

import os
import re
import time
from datetime import UTC, datetime
from urllib.parse import unquote_plus

from harness import Storage
from jobs import result_of
from tables import commit_key, creation, ndjson, ok, remove

DAY_S = 24 * 3600


def removed(path, days, **fields):
    return remove(path, deletionTimestamp=int((time.time() - days * DAY_S) * 1000), **fields)


class Folder:
    def __init__(self, path):
        self.path = path
        self.storage = Storage.folder(path)

    def put(self, key, content, days):
        (self.path / key).parent.mkdir(parents=True, exist_ok=True)
        (self.path / key).write_bytes(content)
        if days:
            os.utime(self.path / key, (time.time() - days * DAY_S,) * 2)

    def delete(self, key):
        (self.path / key).unlink()

    def keys(self, prefix):
        files = (path for path in (self.path / prefix).rglob("*") if not path.is_dir())
        return [str(path.relative_to(self.path)) for path in files]


class AgedBucket:
    """S3 cannot backdate an object, so a proxy changes the times that the server reports."""

    def __init__(self, bucket, proxy, name):
        self.bucket, self.proxy = bucket, proxy
        self.storage = Storage.s3(bucket.via(proxy.endpoint), name)
        self.delete, self.keys = bucket.delete, bucket.keys
        self.times = {}
        proxy.rule("GET", "list-type=2", self._list, None)
        proxy.rule("GET|HEAD", "", self._stat, None)

    def put(self, key, content, days):
        self.bucket.put(key, content)
        self.times.pop(key, None)
        if days:
            self.times[key] = datetime.fromtimestamp(time.time() - days * DAY_S, UTC)

    def _list(self, request):
        def backdate(entry):
            key = unquote_plus(re.search("<Key>(.*?)</Key>", entry[0])[1])
            if key not in self.times:
                return entry[0]
            text = self.times[key].strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"
            return re.sub("(?<=<LastModified>)[^<]*", text, entry[0])

        reply = self.proxy.forward(request)
        reply.body = re.sub("(?s)<Contents>.*?</Contents>", backdate, reply.body.decode()).encode()
        return reply

    def _stat(self, request):
        reply = self.proxy.forward(request)
        if then := self.times.get(unquote_plus(request.path).split("/", 2)[-1]):
            reply.headers = [pair for pair in reply.headers if pair[0].lower() != "last-modified"]
            reply.headers.append(("Last-Modified", then.strftime("%a, %d %b %Y %H:%M:%S GMT")))
        return reply


class Table:
    """Written straight to the store. Every `days` is an age."""

    def __init__(self, deltad, store, name):
        self.deltad, self.store, self.name = deltad, store, name
        self.url = f"{store.storage.url}/{name}"
        self.versions = 0
        self.registered = False

    def put(self, *paths, days=40, content=b"x"):
        for path in paths:
            self.store.put(f"{self.name}/{path}", content, days)

    def log(self, *actions, days):
        self.store.put(commit_key(self.name, self.versions), ndjson(*actions), days)
        self.versions += 1

    def create(self, *actions, features=(), days=40, **metadata):
        protocol, description = creation(**metadata)
        if features:
            protocol = protocol_with(*features)
        self.log(protocol, description, *actions, days=days)

    def register(self):
        if not self.registered:
            ok(self.deltad.post("/v1/tables", {"name": self.name, "location": self.url}), 201)
        self.registered = True
        return self.name

    def files(self):
        """All but the table's own log."""
        paths = {key.removeprefix(f"{self.name}/") for key in self.store.keys(f"{self.name}/")}
        return {path for path in paths if not re.match(r"_delta_log/(\d|_last)", path)}

    def vacuum(self, **request):
        """Returns the paths that went, which a dry run must have foretold."""
        before = self.files()
        plan = result_of(self.deltad, "vacuum", self.register(), dry_run=True, **request)
        assert self.files() == before
        result = result_of(self.deltad, "vacuum", self.name, **request)
        gone = before - self.files()
        assert plan["paths"] == sorted(gone)
        assert (result["files"], result["bytes"]) == (len(gone), plan["bytes"])
        return gone


def protocol_with(*features):
    for_readers = [name for name in features if name == "deletionVectors"]
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": for_readers, "writerFeatures": features}}
