"""One delta-rs writer, as a process: engine_writer.py URL OPTIONS_JSON WRITER COMMITS.

It opens the table, says "ready", waits for a line, and appends one row a commit until it has tried
COMMITS or its input ends. For each it prints "ok ID" or "failed ID why".
"""

import json
import os
import select
import sys

from arro3.core import Array, DataType, Table
from deltalake import DeltaTable, write_deltalake

url, options, writer, commits = sys.argv[1:]
table = DeltaTable(url, storage_options=json.loads(options))
print("ready", flush=True)
sys.stdin.readline()
for number in range(int(commits)):
    if select.select([sys.stdin], [], [], 0)[0]:
        break
    row = int(writer) * 1_000_000 + number
    try:
        write_deltalake(
            table, Table.from_pydict({"id": Array([row], DataType.int64())}), mode="append"
        )
        print("ok", row, flush=True)
    except Exception as error:
        print("failed", row, repr(error), flush=True)
os._exit(0)
