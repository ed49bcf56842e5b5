"""The job that deltad hands to spark-submit: optimize.py REQUEST_FILE.

It is compiled into deltad; see docs/spark-optimize.md. Beside the request it keeps `progress` up to
date, and leaves `result.json`. It calls Delta's JVM interface, so it needs no Python package but
Spark's own.
"""

import json
import sys
import threading
import time
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

LOG_STORE = "io.deltad.DeltadLogStore"
PROGRESS_INTERVAL_S = 1
# Commits of others that may land between two looks at the history.
HISTORY_MARGIN = 100
MESSAGE_CHARACTERS_MAX = 600


def open_session(request: dict[str, Any]) -> Any:
    # Whatever else is configured, no commit goes around deltad.
    settings = {f"spark.delta.logStore.{s}.impl": LOG_STORE for s in ("s3", "s3a", "file")}
    settings["spark.databricks.delta.commitInfo.userMetadata"] = request["label"]
    settings["spark.databricks.delta.optimize.maxFileSize"] = str(request["target_size"])
    settings["spark.databricks.delta.optimize.minFileSize"] = str(request["target_size"] // 2)
    # With these, a string in `where` means what deltad took it to mean.
    settings["spark.sql.variable.substitute"] = "false"
    settings["spark.sql.parser.escapedStringLiterals"] = "false"
    builder = SparkSession.builder.appName(request["label"])
    for key, value in settings.items():
        builder = builder.config(key, value)
    spark = builder.getOrCreate()
    spark.sparkContext.setLogLevel("WARN")
    return spark


def report_progress(spark: Any, file: Path) -> None:
    """Writes the finished and the total tasks of the stages that are running."""
    tracker = spark.sparkContext.statusTracker()
    draft = file.with_suffix(".new")
    while True:
        stages = list(filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())))
        done = sum(stage.numCompletedTasks for stage in stages)
        draft.write_text(json.dumps({"done": done, "total": sum(s.numTasks for s in stages)}))
        draft.replace(file)
        time.sleep(PROGRESS_INTERVAL_S)


def rows_of(frame: Any) -> list[dict[str, Any]]:
    return [json.loads(row) for row in frame.toJSON().collectAsList()]


def newest_version(table: Any) -> int:
    return int(rows_of(table.history(1))[0]["version"])


def versions_labelled(table: Any, label: str, after: int) -> list[int]:
    history = rows_of(table.history(newest_version(table) - after + HISTORY_MARGIN))
    ours = (row["version"] for row in history if row.get("userMetadata") == label)
    return sorted(version for version in ours if version > after)


def optimize(spark: Any, request: dict[str, Any]) -> dict[str, Any]:
    table = spark._jvm.io.delta.tables.DeltaTable.forPath(spark._jsparkSession, request["path"])
    before = newest_version(table)
    builder = table.optimize()
    if "where" in request:
        builder = builder.where(request["where"])
    if columns := request.get("zorder_by"):
        outcome = builder.executeZOrderBy(spark._jvm.PythonUtils.toSeq(columns))
    else:
        outcome = builder.executeCompaction()
    metrics = rows_of(outcome)[0]["metrics"]
    committed = metrics["numFilesRemoved"] > 0
    return {
        "versions": versions_labelled(table, request["label"], before) if committed else [],
        "bins": metrics["numBins"],
        "files_removed": metrics["numFilesRemoved"],
        "files_added": metrics["numFilesAdded"],
        "bytes_removed": metrics["filesRemoved"]["totalSize"],
        "bytes_added": metrics["filesAdded"]["totalSize"],
    }


def summary_of(error: Exception) -> str:
    """The message and its causes, without Java's stack frames."""
    lines = [line for line in str(error).splitlines() if line and not line.startswith("\t")]
    kept = [lines.pop(0)] if lines else []
    # Whole lines only: deltad could not recognise half of a secret.
    kept += [line for line in lines if len(line) <= MESSAGE_CHARACTERS_MAX][:3]
    return f"{type(error).__name__}: {' '.join(kept)}"


def main(request_file: Path) -> None:
    request = json.loads(request_file.read_bytes())
    spark = open_session(request)
    progress = request_file.with_name("progress")
    threading.Thread(target=report_progress, args=(spark, progress), daemon=True).start()
    try:
        result = optimize(spark, request)
    except Exception as error:
        sys.exit(summary_of(error))  # deltad shows the end of the output
    request_file.with_name("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
