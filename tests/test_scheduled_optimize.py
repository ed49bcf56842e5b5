"""When the scheduler submits an OPTIMIZE."""

import itertools
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import wait_until
from jobs import result_of
from scheduling import (
    Lake,
    append,
    await_scheduled,
    backdate,
    register,
    scheduled_jobs,
    scheduling,
    step_of,
)
from tables import add, commit, commit_key, create, creation, paths, remove, version_of, write_log

POLICY = {"tables": "*", "checkpoint": False, "optimize_small_files": 3}
numbers = itertools.count(1)


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")


@pytest.fixture
def start(make_deltad, lake):
    def start(enabled=True, **keys):
        return make_deltad([lake.storage], sections=scheduling(enabled, all=POLICY | keys))

    return start


def small_files(location, count, apart=False):
    """Writes them and returns their adds. With `apart`, each is in a partition of its own."""
    adds = []
    for number in itertools.islice(numbers, count):
        file = Path(location.removeprefix("file://"), f"{number}.parquet")
        pq.write_table(pa.table({"id": [number]}), file)
        values = {"day": f"{2000 + number}-01-01"} if apart else {}
        adds.append(add(file.name, file.stat().st_size, partitionValues=values))
    return adds


def reason(deltad):
    return step_of(deltad, "optimize")["reason"]


def test_small_files_are_joined_once_they_pile_up_and_then_not_too_often(start):
    deltad = start()
    location = create(deltad)
    version_of(commit(deltad, *small_files(location, 2)))
    assert reason(deltad) == "2 new small files; the threshold is 3"
    assert scheduled_jobs(deltad) == []

    version_of(commit(deltad, *small_files(location, 1)))
    reason(deltad)
    job = await_scheduled(deltad, "optimize")
    assert len(paths(deltad)) == 1
    assert reason(deltad) == "0 new small files; the threshold is 3"

    version_of(commit(deltad, *small_files(location, 3)))
    step = step_of(deltad, "optimize")
    assert step["reason"].startswith("3 new small files; the threshold is 3; the last OPTIMIZE")
    assert step["at"] == job["finished"] + 3_600_000
    deltad.stop()
    assert step_of(deltad.start(), "optimize") == step
    assert len(scheduled_jobs(deltad)) == 1


def test_a_table_on_which_it_can_do_nothing_is_tried_less_and_less(start):
    deltad = start(optimize_interval="10ms")
    location = create(deltad, partition_columns=["day"])
    for number, threshold in enumerate((3, 6), 1):
        version_of(commit(deltad, *small_files(location, threshold, apart=True)))
        reason(deltad)
        assert await_scheduled(deltad, "optimize", number=number)["result"]["versions"] == []
        assert reason(deltad).startswith(f"0 new small files; the threshold is {2 * threshold}, ")

    together = {"partitionValues": {"day": "1999-01-01"}}
    version_of(commit(deltad, *({"add": a["add"] | together} for a in small_files(location, 2))))
    assert result_of(deltad, "optimize")["files_removed"] == 2
    assert reason(deltad) == "0 new small files; the threshold is 3"


def test_what_counts_as_a_small_file(start, lake):
    deltad = start(enabled=False)
    write_log(
        lake.path / "t",
        [*creation(), add("a"), add("b"), add("large", 64_000_000)],
        [remove("a", size=1), add("replaces-a")],
        [remove("large", size=64_000_000, dataChange=False), add("moved", dataChange=False)],
    )
    register(deltad, lake.path / "t")
    assert reason(deltad) == "2 new small files; the threshold is 3"


def test_commits_that_were_not_read_count(start, lake):
    deltad = start(enabled=False)
    write_log(lake.path / "t", creation(), *([add(f"{n}.parquet")] for n in range(299)))
    register(deltad, lake.path / "t")
    assert reason(deltad) == "300 new small files; the threshold is 3"


@pytest.mark.parametrize(
    "edit", [[remove("a")], [{"commitInfo": {"operation": "MERGE"}}, add("inserted")]]
)
def test_it_waits_for_quiet(start, lake, edit):
    deltad = start(enabled=False)
    for name, days in (("t", 0), ("calm", 1)):
        write_log(lake.path / name, [*creation(), *map(add, "abcd")], edit)
        backdate(days, commit_key(lake.path / name, 1))
        register(deltad, lake.path / name)
    step = step_of(deltad, "optimize")
    edited = Path(commit_key(lake.path / "t", 1)).stat().st_mtime
    assert not step["due"]
    assert step["at"] / 1000 == pytest.approx(edited + 600, abs=2)
    assert "it waits for quiet after the MERGE, UPDATE or DELETE" in step["reason"]
    assert step_of(deltad, "optimize", "calm")["due"]


def test_it_starts_once_the_table_is_quiet_and_clusters_by_the_policys_columns(start):
    deltad = start(optimize_quiet="500ms", zorder_by="id, day")
    location = create(deltad)
    version_of(commit(deltad, *small_files(location, 3), operation="MERGE"))
    reason(deltad)
    [job] = wait_until(lambda: scheduled_jobs(deltad), "an OPTIMIZE")
    assert job["request"] == {"zorder_by": ["id", "day"]}
    assert job["created"] >= Path(commit_key(location[7:], 1)).stat().st_mtime * 1000 + 500


def test_a_requested_run_counts_unless_it_is_partial_or_dry(start):
    deltad = start(enabled=False)
    location = create(deltad)
    version_of(commit(deltad, *small_files(location, 3)))
    result_of(deltad, "optimize", dry_run=True)
    result_of(deltad, "optimize", where="false")
    assert step_of(deltad, "optimize")["due"]
    result_of(deltad, "optimize")
    assert reason(deltad) == "0 new small files; the threshold is 3"


def test_it_can_be_switched_off(start):
    deltad = start(optimize=False)
    create(deltad)
    append(deltad, 3)
    assert reason(deltad) == "[policy all] has optimize = false"
    assert scheduled_jobs(deltad) == []
