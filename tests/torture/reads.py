"""A read of a table's newest version by each front that serves files."""

import io
import random
from typing import Any
from urllib.parse import unquote, urlsplit

import fastavro

from tables import lines

from . import history as h
from .lake import Json, Lake, Table, Unexpected


def by_rest(lake: Lake, table: Table) -> tuple[int, list[Json]]:
    at_least = table.acknowledged
    version = lake.get(table.route("snapshot"))["version"]
    files = lines(lake.call("GET", table.route("files"), params={"version": version}).content)
    paths = [unquote(file["path"]) for file in files]
    lake.history.record(h.Read(table.folder, "REST read", version, at_least, paths))
    return version, files


def by_iceberg(lake: Lake, table: Table) -> None:
    def records(url: str) -> list[Any]:
        content = lake.bucket.get(url.removeprefix(f"{lake.bucket.url}/"))
        return list(fastavro.reader(io.BytesIO(content)))

    at_least = table.acknowledged
    reply = lake.call("GET", f"/iceberg/v1/main/namespaces/default/tables/{table.name}", 400, 500)
    if not reply.ok:
        if lake.names_vacuumed_file(table, reply.text):
            return
        raise Unexpected(reply)
    metadata = reply.json()["metadata"]
    current = metadata["current-snapshot-id"]
    (snapshot,) = (each for each in metadata["snapshots"] if each["snapshot-id"] == current)
    paths = [
        entry["data_file"]["file_path"].removeprefix(f"{lake.url(table)}/")
        for manifest in records(snapshot["manifest-list"])
        for entry in records(manifest["manifest_path"])
        if entry["status"] != 2  # deleted
    ]
    version = int(snapshot["summary"]["delta-version"])
    lake.history.record(h.Read(table.folder, "Iceberg read", version, at_least, paths))


def by_sharing(lake: Lake, table: Table, draw: random.Random) -> None:
    at_least = table.acknowledged
    route = f"/delta-sharing/shares/main/schemas/default/tables/{table.name}/query"
    reply = lake.call("POST", route, json={})
    files = [line["file"] for line in lines(reply.content) if "file" in line]
    paths = [unquote(urlsplit(file["url"]).path.split("/", 4)[4]) for file in files]
    version = int(reply.headers["Delta-Table-Version"])
    lake.history.record(h.Read(table.folder, "Delta Sharing read", version, at_least, paths))

    # The file may be vacuumed meanwhile, and the link dies with the data directory.
    for file in draw.sample(files, min(1, len(files))):
        download = lake.call("GET", file["url"].removeprefix(lake.deltad.url), 403, 404, token="")
        if download.ok and len(download.content) != file["size"]:
            raise Unexpected(download)
