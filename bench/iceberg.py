"""The Iceberg export of a table of many files in a local folder: the first, and an update.

Each is timed from the job's submission to its end. An export reads footers, so every data file
exists, as a link to one small file.
"""

import io
import json
import statistics
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from big_tables import COMMITS, Source, link_table
from during_job import time_job
from harness import Deltad, Storage
from rig import Floor, Goal, Result, Rig, WrongResult

UPDATES = 5
UPDATE_SHARE_MAX = 0.1
REQUEST: dict[str, object] = {"type": "iceberg"}


def _small_file() -> bytes:
    at = pa.array([0], pa.timestamp("us", "UTC"))
    content = io.BytesIO()
    pq.write_table(pa.table({"id": [1], "at": at, "user": ["a"], "amount": [1.5]}), content)
    return content.getvalue()


def _make_table(folder: Path, files: int, data: Path) -> dict[str, object]:
    """Returns the body of one of its add actions."""
    link_table(folder, files, Source.JSON)
    for commit in sorted((folder / "_delta_log").iterdir()):
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        for add in (action["add"] for action in actions if "add" in action):
            add["size"] = data.stat().st_size
            (folder / add["path"]).parent.mkdir(exist_ok=True)
            (folder / add["path"]).symlink_to(data)
        commit.unlink()
        commit.write_text("".join(json.dumps(action) + "\n" for action in actions))
    return dict(add)


def _export_seconds(daemon: Deltad, version: int, files: int) -> float:
    job = time_job(daemon, "t", REQUEST)
    if (job.result["written"], job.result["version"], job.result["files"]) != (
        True,
        version,
        files,
    ):
        raise WrongResult(f"the export of {files} files at version {version} gave {job.result}")
    return job.seconds


def run(rig: Rig) -> list[Result]:
    files = rig.files // 10
    with tempfile.TemporaryDirectory(dir=rig.directory) as directory:
        folder = Path(directory, "lake/t")
        daemon = Deltad(rig.build_dir, Path(directory), [Storage.folder(folder.parent)])
        folder.mkdir()
        (data := folder / "data.parquet").write_bytes(_small_file())
        add = _make_table(folder, files, data)
        try:
            daemon.start().post("/v1/tables", {"name": "t", "location": str(folder)})
            first = _export_seconds(daemon, COMMITS - 1, files)
            updates = []
            for number in range(UPDATES):
                (folder / f"new-{number}.parquet").symlink_to(data)
                action = {"add": add | {"path": f"new-{number}.parquet"}}
                daemon.post("/v1/tables/t/commits", {"actions": [action]})
                updates.append(_export_seconds(daemon, COMMITS + number, files + number + 1))
            floor_ms = 1000 * statistics.median(
                time_job(daemon, "t", REQUEST).seconds for _ in updates
            )
        finally:
            daemon.close()
    name = f"Iceberg update of {files:,} files by one, against the first export"
    update = statistics.median(updates)
    floor = Floor("a job that finds nothing to do", floor_ms)
    return [Result(name, "ms", update * 1000, first * 1000, UPDATE_SHARE_MAX, Goal.NEAR, floor)]
