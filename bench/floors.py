"""The least that a piece of work can take on this machine, done with no logic at all."""

import http.client
import io
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harness import Bucket
from harness.system import HOST

THREADS = len(os.sched_getaffinity(0))
BLOCK_BYTES = 2**20
DELTAS = "DELTA_BINARY_PACKED"
SAMPLED_FILES = 20
SAMPLED_ROWS = 500_000


def median_ms(action: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        action()
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def put_ms(bucket: Bucket) -> float:
    return median_ms(lambda: bucket.put("floor", bytes(1000)), 30)


def request_ms(port: int) -> float:
    """Of `/healthz`, on a connection that stays open."""
    with closing(http.client.HTTPConnection(HOST, port)) as connection:

        def request() -> None:
            connection.request("GET", "/healthz")
            connection.getresponse().read()

        return median_ms(request, 300)


def write_ms(parent: Path) -> float:
    """Of a small new file, durable along with its name."""
    with tempfile.TemporaryDirectory(dir=parent) as directory:

        def write() -> None:
            file, folder = tempfile.mkstemp(dir=directory)[0], os.open(directory, os.O_RDONLY)
            os.write(file, bytes(1000))
            for descriptor in file, folder:
                os.fsync(descriptor)
                os.close(descriptor)

        return median_ms(write, 100)


def read_ms(files: Iterable[Path]) -> float:
    """From the page cache, on one thread."""
    paths, block = list(files), bytearray(BLOCK_BYTES)

    def read() -> None:
        for path in paths:
            with path.open("rb", buffering=0) as file:
                while file.readinto(block):
                    pass

    return median_ms(read, 3)


def _encodings_of(file: pq.ParquetFile) -> dict[str, object]:
    """Options with which pyarrow encodes each column as the file does."""
    group = file.metadata.row_group(file.num_row_groups - 1)
    chunks = [group.column(index) for index in range(group.num_columns)]
    plain = [chunk for chunk in chunks if not chunk.has_dictionary_page]
    return {
        "use_dictionary": [chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page],
        "column_encoding": {c.path_in_schema: DELTAS for c in plain if DELTAS in c.encodings},
    }


def _encoded_blocks(files: Sequence[Path]) -> tuple[list[bytes], float]:
    """A sample of the files' pages before compression, and how many times it goes into them."""
    blocks, rows = [], 0
    for path in files[:: max(1, len(files) // SAMPLED_FILES)]:
        file = pq.ParquetFile(path)
        sample = pa.table(next(file.iter_batches(SAMPLED_ROWS)))
        pq.write_table(sample, content := io.BytesIO(), compression="none", **_encodings_of(file))
        encoded = content.getvalue()
        blocks += [encoded[at : at + BLOCK_BYTES] for at in range(0, len(encoded), BLOCK_BYTES)]
        rows += len(sample)
    return blocks, sum(pq.read_metadata(path).num_rows for path in files) / rows


def codec_ms(files: Sequence[Path], decompress: str | None, compress: str | None) -> float:
    """Of Arrow's codecs alone on the pages of Parquet files, if all CPUs shared the work evenly."""
    blocks, scale = _encoded_blocks(files)
    ms = 0.0
    if decompress:
        reader = pa.Codec(decompress)
        packed = [(reader.compress(block), len(block)) for block in blocks]
        ms += median_ms(lambda: [len(reader.decompress(*block)) for block in packed], 3)
    if compress:
        writer = pa.Codec(compress, 1 if compress == "zstd" else None)
        ms += median_ms(lambda: [len(writer.compress(block)) for block in blocks], 3)
    return ms * scale / THREADS
