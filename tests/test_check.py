"""The `check` job: gaps, missing files, and the oldest version that can be read."""

from pathlib import Path

import pytest

from jobs import result_of, run_job, submit
from tables import add, creation, refused, remove
from test_checkpoint_writing import VECTOR, local, select, site, table_with  # noqa: F401

# ruff: noqa: F811

VECTOR_FILE = "ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin"


def store(site, *keys, content=b"x"):
    for key in keys:
        if site.bucket:
            site.bucket.put(f"t/{key}", content)
        else:
            path = Path(site.log.parent, key)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def check(site, **request):
    return result_of(site.register(), "check", **request)


def test_a_table_of_delta_rs_is_readable_back_to_its_vacuum(site):
    site.append(id=[1])
    site.append(id=[2])
    assert check(site) == {
        "healthy": True,
        "version": 1,
        "oldest_readable_version": 0,
        "problems": [],
        "gaps": [],
        "missing_files": [],
        "missing_count": 0,
        "unchecked_count": 0,
    }

    site.open().delete("id = 1")
    [gone] = site.open().vacuum(0, dry_run=False, enforce_retention_duration=False)
    result = check(site)
    assert (result["healthy"], result["oldest_readable_version"]) == (True, 2)
    old = check(site, version=1)
    assert (old["healthy"], old["version"], old["missing_files"]) == (False, 1, [gone])
    assert check(site, version=2)["healthy"]
    assert select(site.open())["id"].to_pylist() == [2]


def test_missing_data_and_vector_files_are_named(site):
    files = [add("a%20b"), add("lost"), add("v", deletionVector=VECTOR), add("s3://elsewhere/f")]
    site.write(table_with("deletionVectors"), files)
    store(site, "a b", "v")
    result = check(site)
    assert (result["healthy"], result["oldest_readable_version"]) == (False, None)
    assert result["missing_files"] == [VECTOR_FILE, "lost"]
    assert (result["missing_count"], result["unchecked_count"]) == (2, 1)

    store(site, "lost", VECTOR_FILE)
    assert check(site)["healthy"]


def test_a_file_that_was_cut_short_is_a_problem(local):
    store(local.write(creation(), [add("a", size=5)]), "a")
    result = check(local, version=1)
    assert not result["healthy"]
    assert result["problems"] == ["a has 1 bytes, but the log says 5"]


def test_a_long_list_is_cut_but_counted(local):
    result = check(local.write(creation(), [add(f"f{n}") for n in range(1200)]))
    assert (len(result["missing_files"]), result["missing_count"]) == (1000, 1200)


@pytest.mark.parametrize(
    ("commits", "oldest"),
    [
        ([[add("a")], [add("lost")], [add("b")], [remove("lost")], [add("c")]], 4),
        ([[add("lost")], [remove("lost")], [add("lost")], [remove("lost")]], 4),
        ([[add("a"), remove("lost")], [add("b")]], 0),
        (
            [
                [add("a")],
                [add("a", deletionVector=VECTOR), remove("a")],
                [add("b")],
                [add("a"), remove("a", deletionVector=VECTOR)],
                [add("c")],
            ],
            4,
        ),
    ],
)
def test_the_oldest_readable_version_follows_the_last_that_lacks_a_file(local, commits, oldest):
    store(local.write(table_with("deletionVectors"), *commits), "a", "b", "c")
    assert check(local)["oldest_readable_version"] == oldest
    assert check(local, version=oldest)["healthy"]
    assert oldest == 0 or not check(local, version=oldest - 1)["healthy"]


def checkpointed_at_4(site):
    site.write(creation(), [], [], [], [])
    result_of(site.register(), "checkpoint")
    return site.write([], [], first=5)


def test_a_gap_is_reported_and_a_cleaned_up_start_is_not(site):
    checkpointed_at_4(site)
    for version in (1, 2):
        site.delete(f"{version:020}.json")
    result = check(site)
    assert (result["healthy"], result["gaps"]) == (False, [{"first": 1, "last": 2}])
    assert result["oldest_readable_version"] == 4

    site.delete(f"{0:020}.json")
    result = check(site)
    assert (result["healthy"], result["oldest_readable_version"]) == (True, 4)
    for version in (3, 7):
        [problem] = check(site, version=version)["problems"]
        assert "it has versions 4 to 6" in problem

    site.delete(f"{5:020}.json")
    result = check(site)
    assert (result["healthy"], result["oldest_readable_version"]) == (False, None)
    assert {"first": 5, "last": 5} in result["gaps"]


def test_a_damaged_commit_ends_the_readable_history(local):
    checkpointed_at_4(local).put(f"{2:020}.json", b'{"add": ')
    result = check(local)
    assert (result["healthy"], result["oldest_readable_version"]) == (False, 4)
    assert "version 2" in result["problems"][0]


def test_a_damaged_checkpoint_is_a_problem_though_the_commits_replace_it(local):
    checkpointed_at_4(local).put(f"{4:020}.checkpoint.parquet", b"PAR1")
    result = check(local)
    assert (result["healthy"], result["oldest_readable_version"]) == (False, 0)
    assert "checkpoint of version 4" in result["problems"][0]


def test_an_unknown_reader_feature_is_refused_by_name(local):
    deltad = local.write(creation()).register()
    features = {"readerFeatures": ["teleport"], "writerFeatures": ["teleport"]}
    local.write([{"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features}], first=1)
    error = run_job(deltad, "check")["error"]
    assert error["code"] == "UNSUPPORTED_FEATURE"
    assert "teleport" in error["message"]


def test_bad_requests_are_refused(local):
    deltad = local.write(creation()).register()
    for version in (-1, 2**63 - 1, "1"):
        refused(submit(deltad, "check", version=version), 400, "INVALID_ARGUMENT", "version")
    refused(submit(deltad, "check", deep=True), 400, "INVALID_ARGUMENT", "deep")
