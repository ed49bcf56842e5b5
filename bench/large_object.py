"""A large object through the gateway, beside the same transfer going direct.

The client does as little as it can, since time spent in it would pull every ratio towards 1. The
object is one random block repeated, and payload hashes are worked out before the clock starts.
"""

import hashlib
import http.client
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from harness import S3Access
from rig import Floor, Result, Rig, WrongResult, note

KEY = "large-object"
BLOCK_BYTES = 1_000_000
PART_BLOCKS = 10
PARTS_AT_ONCE = 8
ROUNDS = 3
MEMORY_MB_MAX = 100


class Transfer:
    def __init__(self, access: S3Access, bucket: str, block: bytes, parts: int) -> None:
        self.access = access
        self.bucket = bucket
        self.block = block
        self.parts = parts
        self.blocks = parts * PART_BLOCKS
        self.part_hash = hashlib.sha256(block * PART_BLOCKS).hexdigest()

    def _connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(urlsplit(self.access.endpoint).netloc, timeout=300)

    def _request(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        query: str = "",
        blocks: int = 0,
        payload_hash: str = "UNSIGNED-PAYLOAD",
    ) -> http.client.HTTPResponse:
        access, target = self.access, f"/{self.bucket}/{KEY}{query}"
        request = AWSRequest(
            method, access.endpoint + target, {"X-Amz-Content-SHA256": payload_hash}
        )
        keys = Credentials(access.access_key_id, access.secret_access_key)
        SigV4Auth(keys, "s3", access.region).add_auth(request)
        headers = {**request.headers, "Content-Length": str(blocks * BLOCK_BYTES)}
        connection.request(method, target, [self.block] * blocks, headers)
        response = connection.getresponse()
        if response.status != 200:
            raise WrongResult(f"{method} {target}: {response.status} {response.read()!r}")
        return response

    def put(self) -> None:
        """One request with an unsigned payload."""
        with closing(self._connect()) as connection:
            self._request(connection, "PUT", blocks=self.blocks).read()

    def put_in_parts(self) -> None:
        """Parts with signed payloads, several at once, as engines write."""
        where = {"Bucket": self.bucket, "Key": KEY}
        upload = self.access.client.create_multipart_upload(**where)["UploadId"]
        etags = {}

        def send_share(first: int) -> None:
            with closing(self._connect()) as connection:
                for number in range(first + 1, self.parts + 1, PARTS_AT_ONCE):
                    query = f"?partNumber={number}&uploadId={quote(upload, safe='')}"
                    response = self._request(connection, "PUT", query, PART_BLOCKS, self.part_hash)
                    response.read()
                    etags[number] = response.getheader("ETag")

        with ThreadPoolExecutor(PARTS_AT_ONCE) as pool:
            list(pool.map(send_share, range(PARTS_AT_ONCE)))
        parts = [{"PartNumber": number, "ETag": etags[number]} for number in sorted(etags)]
        self.access.client.complete_multipart_upload(
            **where, UploadId=upload, MultipartUpload={"Parts": parts}
        )

    def get(self) -> None:
        """One request, with every byte compared."""
        received = bytearray(BLOCK_BYTES)
        with closing(self._connect()) as connection:
            response = self._request(connection, "GET")
            for number in range(self.blocks):
                if response.readinto(received) != BLOCK_BYTES or received != self.block:
                    raise WrongResult(f"block {number} of the object is not what was written")
            if response.read(1):
                raise WrongResult("the object is longer than what was written")


def run(rig: Rig) -> list[Result]:
    block = os.urandom(BLOCK_BYTES)
    parts = max(1, rig.object_bytes // (PART_BLOCKS * BLOCK_BYTES))
    megabytes = parts * PART_BLOCKS * BLOCK_BYTES / 1e6
    checker = Transfer(rig.near, rig.near.name, block, parts)

    def throughput(action: Callable[[Transfer], None], access: S3Access) -> float:
        transfer = Transfer(access, rig.near.name, block, parts)
        uploads = action is not Transfer.get
        if uploads:
            rig.near.delete(KEY)
        # Otherwise the disk's backlog from one transfer is charged to the next.
        os.sync()
        start = time.perf_counter()
        action(transfer)
        seconds = time.perf_counter() - start
        if uploads:
            checker.get()
        return megabytes / seconds

    results = []
    actions = {"PUT": Transfer.put, "multipart": Transfer.put_in_parts, "GET": Transfer.get}
    with rig.deltad() as daemon:
        for name, action in actions.items():
            rounds = [
                (throughput(action, daemon.gateway()), throughput(action, rig.far))
                for _ in range(ROUNDS)
            ]
            note(
                f"{name}, gateway/direct MB/s: " + ", ".join(f"{g:.0f}/{d:.0f}" for g, d in rounds)
            )
            gateway, direct = map(statistics.median, zip(*rounds, strict=True))
            title, floor = f"{megabytes:,.0f} MB object, {name}", Floor("going direct", direct)
            results.append(Result(title, "MB/s", gateway, direct, 0.7, floor=floor))
        peak_mb = daemon.peak_memory_bytes() / 1e6
    rig.near.delete(KEY)
    return [*results, Result("Peak memory in those transfers", "MB", peak_mb, None, MEMORY_MB_MAX)]
