"""Every kind of writer appends to one table at once, while deltad is killed and restarted."""

import contextlib
import io
import itertools
import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pyarrow.parquet
import pytest
import requests

from harness import wait_until
from tables import add, await_status, commit, create, ok, read_log
from worker import EngineError

ID_SCHEMA = {"type": "struct", "fields": [{"name": "id", "type": "long", "nullable": True}]}
PROGRESS_TIMEOUT_S = 240
PAUSE_S = 1.5  # between a writer's commits, which leaves Spark some of the processor
IDS_PER_WRITER = 1_000_000


def append_through_rest(lake, table, row):
    name, content = f"rest-{row}.parquet", io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"id": [row]}), content)
    lake.bucket.put(f"{table.name}/{name}", content.getvalue())

    def answered():
        with contextlib.suppress(requests.RequestException):
            response = commit(lake.deltad, add(name, content.tell()), table=table.name, key=name)
            return response.status_code != 503 and ok(response, 201)

    wait_until(answered, "a definite answer", PROGRESS_TIMEOUT_S)


def kill_while_publishing(lake, number, landed):
    """Kills deltad as it sends the store a commit of this writer, which has or has not landed."""
    its_row = re.compile(rb'(minValues\\":\{\\"id\\":|rest-)%d\d{6}' % number)
    caught, killed = threading.Event(), threading.Event()

    def catch(request):
        if caught.is_set() or not its_row.search(request.body):
            return lake.proxy.forward(request)
        if landed:
            lake.proxy.forward(request)
        caught.set()
        killed.wait()
        return None

    rule = lake.proxy.rule("PUT", r"/_delta_log/\d{20}\.json$", catch, count=None)
    try:
        assert caught.wait(PROGRESS_TIMEOUT_S), f"saw no commit of writer {number}"
        lake.deltad.kill()
    finally:
        rule.cancel()
        killed.set()
    lake.deltad.start()


def write_through_kills(lake, writers):
    """Returns the acknowledged ids, and those whose write was reported as failed.

    There is a kill for each writer, and all have a commit acknowledged before and after each kill.
    """
    acknowledged, failed = {name: [] for name in writers}, {}
    numbers = {name: number for number, name in enumerate(writers, 1)}
    stop = threading.Event()

    def write(name):
        for row in itertools.count(numbers[name] * IDS_PER_WRITER):
            try:
                writers[name](row)
                acknowledged[name].append(row)
            except EngineError as error:
                failed[row] = f"{name}: {str(error)[:600]}"
                print(failed[row])
            if stop.wait(PAUSE_S):
                return

    def await_everyone():
        counts = {name: len(rows) for name, rows in acknowledged.items()}
        for name, task in tasks.items():
            wait_until(
                lambda name=name, task=task: task.done() or len(acknowledged[name]) > counts[name],
                f"a commit by {name}",
                PROGRESS_TIMEOUT_S,
            )
            assert not task.done(), task.exception()

    with ThreadPoolExecutor(len(writers)) as pool:
        tasks = {name: pool.submit(write, name) for name in writers}
        try:
            for number in numbers.values():
                await_everyone()
                kill_while_publishing(lake, number, landed=number % 2 == 1)
            await_everyone()
        finally:
            stop.set()
    for task in tasks.values():
        task.result()
    print({name: len(rows) for name, rows in acknowledged.items()}, len(failed), "failed")
    return sorted(itertools.chain(*acknowledged.values())), failed


@pytest.mark.parametrize(
    "engine", ["spark", pytest.param("spark-dynamodb", marks=pytest.mark.needs_client)]
)
def test_every_acknowledged_row_is_there_once_for_every_reader(lake, engine):
    """`engine` is the route of Spark 3.5. Spark 4.1 uses the jar."""
    spark_3, spark_4 = lake.spark("3.5", engine), lake.spark("4.1", "spark")
    old, old_options = lake.rust("delta-rs", "--via", "dynamodb", release="1.6.0")
    current, options = lake.rust("delta-rs")
    polars, polars_options = lake.rust("polars")
    duckdb = lake.duckdb()
    assert old.call("version") == "1.6.0" != current.call("version")
    table = lake.new_table()
    create(lake.deltad, table.name, location=table.s3, schema=ID_SCHEMA)

    acknowledged, failed = write_through_kills(
        lake,
        {
            "Spark 4.1": lambda row: spark_4.append(table.s3a, row),
            "Spark 3.5": lambda row: spark_3.append(table.s3a, row),
            "delta-rs 1.6.0": lambda row: old.call("append", table.s3, row, old_options),
            "delta-rs": lambda row: current.call("append", table.s3, row, options),
            "Polars": lambda row: polars.call("append_with_polars", table.s3, row, polars_options),
            "REST": lambda row: append_through_rest(lake, table, row),
        },
    )
    await_status(lake.deltad, lambda status: status["commits"]["pending_claims"] == 0)

    found = current.call("ids", table.s3, options)
    assert [row for row, count in Counter(found).items() if count > 1] == []
    # A write that was reported as failed may have landed.
    assert [row for row in found if row not in failed] == acknowledged
    assert len(read_log(lake.bucket, table.name)) == 1 + len(found)
    assert spark_4.ids(table.s3a) == found
    assert spark_3.ids(table.s3a) == found
    assert old.call("ids", table.s3, old_options) == found
    assert polars.call("ids_with_polars", table.s3, polars_options) == found
    scanned = duckdb.call("sql", f"SELECT id FROM delta_scan('{table.s3}') ORDER BY id")
    assert [row for (row,) in scanned] == found
