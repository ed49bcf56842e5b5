"""Stands in for spark-submit: fake_spark_submit.py FOLDER [OPTION]... JOB REQUEST.

It describes its call in FOLDER/call.json, starts a child as Spark starts a JVM, and does what
FOLDER/script.json says.
"""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

folder, job, request = Path(sys.argv[1]), Path(sys.argv[-2]), Path(sys.argv[-1])
script = json.loads((folder / "script.json").read_text())
call = {
    "options": sys.argv[2:-2],
    "job": job.read_text(),
    "request": json.loads(request.read_text()),
    "environment": dict(os.environ),
    "memory_limit": resource.getrlimit(resource.RLIMIT_DATA),
    "pids": [os.getpid(), subprocess.Popen(["sleep", "300"]).pid],
}
(folder / "call.new").write_text(json.dumps(call))
(folder / "call.new").replace(folder / "call.json")
request.with_name("progress").write_text('{"done": 3, "total": 8}')
print(script.get("output", ""), file=sys.stderr, flush=True)
time.sleep(script.get("seconds", 0))
if "result" in script:
    request.with_name("result.json").write_text(json.dumps(script["result"]))
sys.exit(script.get("status", 0))
