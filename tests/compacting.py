"""Tables of small files, and what their logs say of OPTIMIZE and purge."""

import json
from pathlib import Path

from jobs import result_of
from stored_tables import StoredTable
from tables import commit, commit_key, lines, ok, remove, version_of

VECTORS = {"delta.enableDeletionVectors": "true"}


def field(name, type="long", **metadata):
    return {"name": name, "type": type, "nullable": True, "metadata": metadata}


class Table(StoredTable):
    """By default of the columns id and part."""

    def __init__(self, deltad, *features, fields=None, **options):
        fields = fields or [field("id"), field("part", "string")]
        super().__init__(deltad, fields, *features, **options)
        if features:
            readers = self.actions[0]["protocol"]["readerFeatures"]
            readers[:] = [name for name in readers if name in ("deletionVectors", "columnMapping")]
        self.next_id = 0

    def fill(self, files, rows=5, part=None, **fields):
        """Adds files of consecutive ids, and returns the bodies of their adds."""
        bodies = []
        for _ in range(files):
            ids = range(self.next_id, self.next_id + rows)
            self.next_id += rows
            stats = {"numRecords": rows, "minValues": {"id": ids[0]}, "maxValues": {"id": ids[-1]}}
            place = {"partitionValues": {"part": part}} if part is not None else {}
            bodies.append(self.add({"id": ids}, stats=json.dumps(stats), **place | fields))
        return bodies

    def append(self, files, **options):
        """The same, once the table is registered."""
        bodies = self.fill(files, **options)
        version_of(self.commit(*({"add": body} for body in bodies)))
        return bodies

    def commit(self, *actions, **fields):
        return commit(self.deltad, *actions, table=self.name, **fields)

    def delete_rows(self, body, rows, **fields):
        marked = body | {"deletionVector": self.vector(rows, "i")}
        return self.commit(remove(body["path"]), {"add": marked}, **fields)

    def run(self, type="optimize", **request):
        return result_of(self.deltad, type, self.name, **request)

    def route(self, name):
        return f"/v1/tables/{self.name}/{name}"

    def version(self):
        return ok(self.deltad.get(self.route("snapshot")))["version"]

    def paths(self):
        return {file["path"] for file in self.files()}

    def ids(self):
        return self.query("SELECT id FROM t ORDER BY id")["id"].to_pylist()

    def get(self, key):
        if self.bucket:
            return self.bucket.get(f"{self.name}/{key}")
        return (Path(self.url.removeprefix("file://")) / key).read_bytes()

    def stored(self):
        """The keys of all but the log."""
        if self.bucket:
            keys = [key.partition("/")[2] for key in self.bucket.keys(f"{self.name}/")]
        else:
            folder = Path(self.url.removeprefix("file://"))
            keys = [str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()]
        return {key for key in keys if not key.startswith("_delta_log/")}

    def written(self):
        """Those that a worker wrote."""
        return {key for key in self.stored() if "part-" in key}

    def logged(self, version, kind):
        actions = lines(self.get(commit_key("", version)[1:]))
        return [action[kind] for action in actions if kind in action]
