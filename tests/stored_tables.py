"""Tables as other writers leave them: Parquet by pyarrow, bitmaps by CRoaring, the log by hand."""

import io
import itertools
import json
import struct
import uuid
import zlib
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder
from pyroaring import BitMap64

from jobs import result_of
from random_tables import parquet, plain
from tables import add, creation, lines, ndjson, ok

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
WRITER_ONLY = {"rowTracking", "domainMetadata"}
NUMBERS = itertools.count()


def z85(data):
    data += bytes(-len(data) % 4)
    words = struct.unpack(f">{len(data) // 4}I", data)
    return "".join(Z85[word // 85**place % 85] for word in words for place in range(4, -1, -1))


def bitmap(rows, runs=True):
    marks = BitMap64(rows, optimize=False)
    if runs:
        marks.run_optimize()
    return struct.pack("<I", 1681511377) + marks.serialize()


def framed(data):
    return struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))


def inline_vector(data, cardinality):
    place = {"storageType": "i", "pathOrInlineDv": z85(data)}
    return place | {"sizeInBytes": len(data), "cardinality": cardinality}


class StoredTable:
    """In the first storage of a deltad: a folder, or else `bucket`."""

    def __init__(self, deltad, fields, *features, bucket=None, properties=None, partitions=()):
        self.deltad, self.bucket = deltad, bucket
        self.name = f"t{next(NUMBERS)}"
        self.root = deltad.storages[0].url
        self.url = f"{self.root}/{self.name}"
        self.actions = creation(
            str(uuid.uuid4()),
            schemaString=json.dumps({"type": "struct", "fields": fields}),
            configuration=properties or {},
            partitionColumns=partitions,
        )
        if features:
            self.actions[0]["protocol"] = {
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": [name for name in features if name not in WRITER_ONLY],
                "writerFeatures": features,
            }

    def put(self, url, content):
        if self.bucket:
            return self.bucket.put(url.removeprefix(f"{self.root}/"), content)
        path = Path(url.removeprefix("file://"))
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.write_bytes(content)

    def add(self, data, path=None, **fields):
        """`data` is a file's bytes, or what pyarrow makes a table of. Returns the add's body."""
        content = data if isinstance(data, bytes) else parquet(data)
        path = path or f"{len(self.actions):04}.parquet"
        self.put(unquote(path if "://" in path else f"{self.url}/{path}"), content)
        stats = json.dumps({"numRecords": pq.read_metadata(io.BytesIO(content)).num_rows})
        self.actions.append(add(path, len(content), **{"stats": stats} | fields))
        return self.actions[-1]["add"]

    def vector(self, rows, type="u", runs=True, damage=bytes):
        """A descriptor. In a file, the vector follows another; `damage` changes that file."""
        data = bitmap(rows, runs)
        if type == "i":
            return inline_vector(data, len(rows))
        id, before = uuid.uuid4(), b"\1" + framed(bitmap([0]))
        url = f"{self.url}/ab/deletion_vector_{id}.bin"
        self.put(url, damage(before + framed(data)))
        place = {
            "storageType": type,
            "pathOrInlineDv": f"ab{z85(id.bytes)}" if type == "u" else url,
        }
        return place | {"offset": len(before), "sizeInBytes": len(data), "cardinality": len(rows)}

    def register(self):
        self.put(f"{self.url}/_delta_log/{0:020}.json", ndjson(*self.actions))
        ok(self.deltad.post("/v1/tables", {"name": self.name, "location": self.url}), 201)
        return self

    def files(self):
        return lines(self.deltad.get(f"/v1/tables/{self.name}/files").content)

    def rewrite(self, type="optimize", **request):
        """Registers the table, and has every one of its files rewritten."""
        before = {file["path"] for file in self.register().files()}
        result = result_of(self.deltad, type, self.name, **request)
        assert result["skipped"] == [] and result["files_removed"] == len(before), result
        assert not before & {file["path"] for file in self.files()}
        return result

    def output(self):
        """The only file, in a folder."""
        (file,) = self.files()
        return pq.ParquetFile(f"{self.url.removeprefix('file://')}/{unquote(file['path'])}")

    def delta_rs(self):
        return DeltaTable(self.url, storage_options=self.bucket and self.bucket.storage_options)

    def query(self, sql="SELECT * FROM t ORDER BY id"):
        return pa.table(QueryBuilder().register("t", self.delta_rs()).execute(sql).read_all())

    def rows(self):
        return plain(self.query())
