"""Turns what the store has done into events. It reads commits and Parquet without deltad."""

import hashlib
import json
import math
import re
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq

from harness.fault_proxy import Reply, Request

from . import history as h

IN_TABLE = re.compile(r"(_managed/[^/]+|[^_/][^/]*)/(.+)")
COMMIT = re.compile(r"_delta_log/(\d{20})\.json$")
CHECKPOINT = re.compile(r"_delta_log/(\d{20})\.checkpoint\.parquet")
MARK = re.compile(r'"(write-\d+)"')


def rows_of(content: bytes) -> list[int]:
    column = pq.ParquetFile(pa.BufferReader(content)).read(["id"], use_threads=False)["id"]
    return list(column.to_pylist())


def is_commit(request: Request) -> bool:
    return request.method == "PUT" and bool(COMMIT.search(urlsplit(request.path).path))


def is_write(request: Request) -> bool:
    return request.method not in ("GET", "HEAD")


def _commit(table: str, version: int, content: bytes, sent: float) -> h.Committed:
    # Without a timestamp of its own a commit is dated by the store, which may round down.
    event = h.Committed(table, version, hashlib.md5(content).hexdigest(), math.floor(sent))
    for action in map(json.loads, content.splitlines()):
        if add := action.get("add"):
            hidden = (add.get("deletionVector") or {}).get("cardinality", 0)
            event.adds[unquote(add["path"])] = hidden
        elif remove := action.get("remove"):
            event.removes.append(unquote(remove["path"]))
        elif info := action.get("commitInfo"):
            clustered = json.loads(info.get("operationParameters", {}).get("zOrderBy", "[]"))
            event.operation = "ZORDER" if clustered else info.get("operation", "WRITE")
            event.marks = sorted(set(MARK.findall(json.dumps(info))))
            event.date = info.get("inCommitTimestamp", event.date * 1000) / 1000
    return event


def of_put(key: str, content: bytes, sent: float) -> Iterator[h.Event]:
    if not (place := IN_TABLE.fullmatch(key)):
        return
    table, path = place.groups()
    if commit := COMMIT.fullmatch(path):
        yield _commit(table, int(commit[1]), content, sent)
    elif checkpoint := CHECKPOINT.fullmatch(path):
        yield h.Checkpointed(table, int(checkpoint[1]))
    elif path.endswith(".parquet") and not path.startswith("_"):
        yield h.Stored(table, path, rows_of(content))


def _keys(document: bytes, parent: str) -> list[str]:
    found = ElementTree.fromstring(document).iterfind(f"{{*}}{parent}/{{*}}Key")
    return [key.text or "" for key in found]


def of_exchange(request: Request, reply: Reply, sent: float) -> Iterator[h.Event]:
    if reply.status >= 300 or not is_write(request):
        return
    url = urlsplit(request.path)
    key = unquote(url.path).lstrip("/").partition("/")[2]
    if request.method == "PUT" and not url.query and "x-amz-copy-source" not in request.headers:
        yield from of_put(key, request.body, sent)
        return
    if request.method == "DELETE" and not url.query:
        keys = [key]
    elif request.method == "POST" and url.query.startswith("delete"):
        failed = _keys(reply.body, "Error")
        keys = [key for key in _keys(request.body, "Object") if key not in failed]
    else:
        raise NotImplementedError(f"the history has no event for {request.method} {request.path}")
    for place in filter(None, map(IN_TABLE.fullmatch, keys)):
        yield h.Deleted(place[1], place[2], sent)
