"""One Spark driver, as a process that serves the commands below. See worker.py."""

from pyspark.sql import SparkSession

from worker import serve

spark = SparkSession.builder.getOrCreate()
spark.sparkContext.setLogLevel("WARN")


def sql(statement):
    return [list(row) for row in spark.sql(statement).collect()]


def append(url, query, **options):
    spark.sql(query).coalesce(1).write.format("delta").mode("append").options(**options).save(url)


def stream(source, schema, url, checkpoint):
    """Appends each new JSON file in `source` as a batch, and returns the batches' ids."""
    rows = spark.readStream.schema(schema).option("maxFilesPerTrigger", 1).json(source)
    writer = rows.writeStream.format("delta").option("checkpointLocation", checkpoint)
    query = writer.trigger(availableNow=True).start(url)
    query.awaitTermination()
    return [progress["batchId"] for progress in query.recentProgress]


def stream_ids(url, checkpoint):
    """The ids that a stream from the table gets in one run."""
    ids = []
    writer = spark.readStream.format("delta").load(url).writeStream
    writer = writer.foreachBatch(lambda rows, _: ids.extend(row.id for row in rows.collect()))
    query = writer.option("checkpointLocation", checkpoint).trigger(availableNow=True).start()
    query.awaitTermination()
    return sorted(ids)


def history(url):
    """Oldest first."""
    return [
        row.asDict() for row in reversed(spark.sql(f"DESCRIBE HISTORY delta.`{url}`").collect())
    ]


def rename(source, target):
    path = spark._jvm.org.apache.hadoop.fs.Path
    files = path(source).getFileSystem(spark._jsc.hadoopConfiguration())
    return files.rename(path(source), path(target))


def validate_checksum(url):
    """Holds the newest version's checksum file against the table, loaded afresh."""
    logs = spark._jvm.org.apache.spark.sql.delta.DeltaLog
    logs.clearCache()
    snapshot = logs.forTable(spark._jsparkSession, url).unsafeVolatileSnapshot()
    no_context = spark._jvm.PythonUtils.toScalaMap({})
    return snapshot.checksumOpt().isDefined() and snapshot.validateChecksum(no_context)


serve(sql, append, stream, stream_ids, history, rename, validate_checksum)
