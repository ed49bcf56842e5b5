"""Valid inputs for each fuzz target, in the form that the target's source describes.

python -m fuzz.seeds TARGET FOLDER    writes FOLDER/seeds/ and the dictionary FOLDER/words
"""

import itertools
import json
import shutil
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pyroaring import BitMap64

from fuzz import parquet_seeds

FINDINGS = Path(__file__).parent / "findings"


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def actions() -> Iterator[bytes]:
    vector = {"storageType": "u", "pathOrInlineDv": 'a"b', "offset": 1, "cardinality": 2}
    file = {"path": "p=é/😀\n.parquet", "size": 9, "partitionValues": {"p": None}}
    log = [
        {"add": file | {"dataChange": False, "stats": compact({"numRecords": 7})}},
        {"add": file | {"deletionVector": vector, "stats": '{"n": {}, "numRecords": 7}'}},
        {"remove": file | {"deletionVector": vector}, "cdc": file, "add": None},
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": ["a"]}},
        {"metaData": {"id": "i", "schemaString": "{}"}},
        {"txn": {"appId": "a\0", "version": -(2**63)}},
        {"domainMetadata": {"domain": "d", "removed": True}},
        {"commitInfo": {"numbers": [0, -1.5e-7, 2**64], "lone": "\ud800"}, "future": [[{}]]},
    ]
    for line in log:
        yield compact(line).encode()
    yield "\r\n\n".join(json.dumps(line, ensure_ascii=False) for line in log[:-1]).encode()


def deletion_vector() -> Iterator[bytes]:
    marked = [
        [],
        [0, 1, 63, 64, 65535, 65536],
        range(10, 70000),
        range(0, 8400, 2),
        [3, 2**32 + 1, 2**40],
        [row for start in range(0, 400000, 65536) for row in range(start, start + 9)],
    ]
    for rows, form in itertools.product(marked, [0, 1]):
        bitmap = BitMap64(rows)
        bitmap.run_optimize()
        for row_count in (max(rows, default=0) + 1, 2**63 - 1):
            yield struct.pack("<BQII", form, row_count, len(rows), 1681511377) + bitmap.serialize()


def predicate() -> Iterator[bytes]:
    # A column, its partitioning twin, two literals, and two bounds.
    columns = [
        ("n", "p_n", "-1", "1.5e3", -5, 2**63 - 1),
        ("x", "p_x", "'NaN'", ".5", -0.0, 1e300),
        ("f", "p_x", "0.1", "'-Infinity'", 0.1, 7),
        ("e", "p_e", "0.0000000001", "1e27", -1.25, 3),
        ("s", "p_s", "'it''s'", "'é'", "a", "z" * 32),
        ("b", "p_b", "TRUE", "FALSE", False, True),
        ("date", "p_t", "DATE '2026-01-02'", "'2026-03-04'", "2026-01-01", "2026-02-01"),
        (
            "t",
            "p_t",
            "TIMESTAMP '2026-01-02 10:00:00.5+02:00'",
            "'2026-01-03'",
            "2026-01-01T00:00:00.000Z",
            "2026-02-01T00:00:00.123+01:00",
        ),
        (
            "l",
            "p_l",
            "TIMESTAMP_NTZ '2026-01-02 10:00:00'",
            "'2026-01-03'",
            "2026-01-01 00:00:00",
            "2026-02-01T00:00:00.123",
        ),
    ]
    for name, twin, one, other, low, high in columns:
        stats = {"minValues": {name: low}, "maxValues": {name: high}, "nullCount": {name: 1}}
        values = {twin: low if isinstance(low, str) else compact(low)}
        file = f"{compact(values)}\n{compact({'numRecords': 9, 'tightBounds': True} | stats)}"
        for condition in (
            f"{name} >= {one} AND NOT ({twin} < {other} OR {name} IS NULL)",
            f"{name} NOT IN ({one}, {other}, NULL) OR {twin} <=> {one}",
            f"{name} BETWEEN {one} AND {other}",
        ):
            yield f"{condition}\n{file}".encode()
    yield (
        b"s LIKE 'ab%' OR p_s NOT LIKE 'a_c' OR s LIKE 'a'\n"
        b'{"p_s":"abc"}\n{"numRecords":1,"minValues":{"s":"a"},"maxValues":{"s":"b"}}'
    )
    yield (
        b"mapped.`inner` != 1 OR \"a.b `c`\" = i OR b OR 1 < 2 OR padded = 'a' OR wide > 1\n"
        b'{"col-3":null}\n{"numRecords":1,"minValues":{"col-1":{"col-2":1}}}'
    )


def sigv4() -> Iterator[bytes]:
    time = "20260510T140000Z"
    for service in ("s3", "dynamodb"):
        yield (
            f"PUT\n/bucket/a%20b+%7e/c?partNumber=1&uploads&a=%2F+\nHost:localhost\n"
            f"X-Amz-Date:{time}\nx-amz-content-sha256:UNSIGNED-PAYLOAD\n"
            f"x-amz-meta-a: one  two\nX-Amz-Meta-A:three\nAccept:*/*\n"
            f"Authorization:AWS4-HMAC-SHA256 Credential=a/b/20260510/r/{service}/aws4_request, "
            f"SignedHeaders=host;x-amz-content-sha256;x-amz-date;x-amz-meta-a, Signature=00"
        ).encode()
    yield (
        f"GET\n/bucket/key?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Date={time}&X-Amz-Expires=60"
        f"&X-Amz-Credential=a%2F20260510%2Fr%2Fs3%2Faws4_request&X-Amz-SignedHeaders=host"
        f"&X-Amz-Signature={'0' * 64}\nhost:localhost"
    ).encode()


def chunked() -> Iterator[bytes]:
    for options in range(8):
        signed, has_trailer = options & 1, options & 2
        end = ";chunk-signature=@\r\n" if signed else "\r\n"
        body = f"5{end}hello\r\n1A{end}{'x' * 24}\r\n\r\n0{end}"
        if has_trailer:
            body += "x-amz-checksum-crc32:AAAAAA==\r\n" + "x-amz-trailer-signature:@\r\n" * signed
        yield bytes([options, 5]) + f"{body}\r\n".encode()


TARGETS: dict[str, Callable[[], Iterator[bytes]]] = {
    "actions": actions,
    "chunked": chunked,
    "deletion_vector": deletion_vector,
    "parquet": parquet_seeds.seeds,
    "predicate": predicate,
    "sigv4": sigv4,
}

# What the seeds lack, and a fuzzer would take long to spell.
WORDS = {
    "actions": r"\u0000 \ud83d \ude00 \u0061 1e999 9223372036854775808 null true [[[[[[[[",
    "chunked": "fffffffffffffff X-Amz-Checksum-Crc32:",
    "parquet": "PARE parquet-mr org.apache.spark.version org.apache.spark.legacyDateTime",
    "predicate": "LIKE UTC __HIVE_DEFAULT_PARTITION__ "
    "collated bytes p_bytes p_mapped list 1e999999999 9223372036854775808 9999-12-31",
    "sigv4": "AWSAccessKeyId= %00 %ff 604801 9223372036854775807 99991231T235959Z",
}


def write_seeds(target: str, folder: Path) -> list[Path]:
    folder.mkdir(parents=True)
    paths = []
    for number, seed in enumerate(TARGETS[target]()):
        paths.append(folder / str(number))
        paths[-1].write_bytes(seed)
    return paths


def findings(target: str) -> list[Path]:
    return sorted(FINDINGS.glob(f"{target}/*"))


def main(target: str, folder: Path) -> None:
    shutil.rmtree(folder / "seeds", ignore_errors=True)
    write_seeds(target, folder / "seeds")
    for finding in findings(target):
        shutil.copy(finding, folder / "seeds")
    words = WORDS.get(target, "").split()
    (folder / "words").write_text("# Words\n" + "".join(f"{json.dumps(w)}\n" for w in words))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
