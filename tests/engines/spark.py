"""Spark drivers, made as small as they can be."""

import os
from pathlib import Path

from harness import ROOT
from worker import Worker

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ENGINES = CACHE / "deltad/engines"
DELTAD_JAR = ROOT / "clients/hadoop/target/deltad-logstore.jar"
VERSIONS = ("4.1", "3.5")

JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"
LOCAL = {
    "spark.master": "local[1]",
    "spark.driver.memory": "1g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.hadoop.fs.s3a.buffer.dir": "s3a-buffers",
    "spark.local.dir": "scratch",
}


def _for_bucket(bucket, settings):
    return {f"spark.hadoop.fs.s3a.bucket.{bucket.name}.{key}": v for key, v in settings.items()}


def detour(bucket, endpoint):
    """Has Hadoop reach one bucket at another endpoint, without TLS."""
    return _for_bucket(bucket, {"endpoint": endpoint, "connection.ssl.enabled": "false"})


def garage_settings(bucket):
    """What `deltactl connect` cannot know of the store."""
    # Garage calls a missing key in a bulk delete an error, which Hadoop retries for half a minute.
    settings = {
        "access.key": bucket.access_key_id,
        "secret.key": bucket.secret_access_key,
        "multiobjectdelete.enable": "false",
    }
    return _for_bucket(bucket, settings)


def install(version, directory, settings, more, jars=()):
    """Returns the environment for a Spark whose spark-defaults.conf has the text `settings`.

    `more` adds to that, and replaces nothing.
    """
    directory.mkdir(parents=True, exist_ok=True)
    jars = [*sorted((ENGINES / f"spark-{version}-jars").glob("*.jar")), *jars]
    lines = [f"{key} {value}\n" for key, value in (LOCAL | more).items()]
    (directory / "spark-defaults.conf").write_text("".join(lines) + settings)
    return {
        "SPARK_HOME": str(ENGINES / f"spark-{version}/pyspark"),
        "SPARK_CONF_DIR": str(directory),
        "SPARK_DIST_CLASSPATH": ":".join(map(str, jars)),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "JAVA_TOOL_OPTIONS": JAVA_OPTIONS,
    }


class Spark(Worker):
    """Takes the arguments of install()."""

    def __init__(self, version, directory, settings, more, jars=()):
        env = install(version, directory, settings, more, jars)
        packages = ENGINES / f"spark-{version}"
        super().__init__("spark_driver.py", directory, packages=packages, env=env)

    def sql(self, statement):
        return self.call("sql", statement)

    def append(self, url, row, **options):
        self.call("append", url, f"SELECT CAST({row} AS BIGINT) AS id", **options)

    def ids(self, url):
        return sorted(row for (row,) in self.sql(f"SELECT id FROM delta.`{url}`"))
