"""The model of scripts/torture on histories made by hand, and the patches that it must catch."""

import pytest

from harness import ROOT
from torture import history as h
from torture import mutants
from torture.coverage import REQUIRED, Coverage
from torture.model import RETENTION_S, BrokenPromise, Model, checkpoint_path, commit_path

NOW = 1000
LATER = NOW + RETENTION_S + 1


def committed(version, *marks, digest=None, **fields):
    return h.Committed("t", version, digest or f"digest-{version}", NOW, marks=[*marks], **fields)


def listing(**changes):
    digests = {commit_path(version): f"digest-{version}" for version in range(3)} | {"b": ""}
    return h.Listed(
        "t", {key: digest for key, digest in (digests | changes).items() if digest != 0}
    )


# Version 1 adds the file a, and version 2 compacts it into b. A second write is under way.
START = [
    h.Created("t", "main.default.t"),
    committed(0),
    h.Stored("t", "a", [1, 2]),
    h.Asked("t", "first", "REST commit", adds=[1, 2]),
    committed(1, "first", adds={"a": 0}),
    h.Acknowledged("first", 1),
    h.Stored("t", "b", [2, 1]),
    committed(2, operation="OPTIMIZE", adds={"b": 0}, removes=["a"]),
    h.Stored("t", "c", [3]),
    h.Asked("t", "second", "DynamoDB", adds=[3]),
]
SECOND = committed(3, "second", adds={"c": 0})
RESTORE = [
    h.Asked("t", "back", "restore", restores=1),
    committed(3, "back", adds={"a": 0}, removes=["b"]),
]
FUTURE = [h.Committed("f", 0, "digest", NOW), h.Created("f", "main.default.f", "unheardOf")]
PINNED = h.Pinned("t", "keep", 1)
NAMES = {"t": "main.default.t"}

GOOD = {
    "a late PUT of the same bytes": [committed(1, "first", adds={"a": 0})],
    "a retry": [h.Unanswered("second", "503"), SECOND, *[h.Acknowledged("second", 3)] * 2],
    "a conflict": [h.Refused("second", "409")],
    "a restore": [*RESTORE, h.Read("t", "REST read", 3, 3, ["a"], [1, 2])],
    "a deletion vector": [
        h.Asked("t", "hide", "REST commit", removes=[2]),
        committed(3, "hide", adds={"b": 1}, removes=["b"]),
    ],
    "an expired file goes": [h.Deleted("t", "a", LATER), listing()],
    "a late deletion of something else": [
        h.Deleted("t", "a", LATER),
        h.Deleted("t", "_delta_log/.tmp/probe", NOW),
    ],
    "an unpinned file goes": [PINNED, h.Unpinning("t", "keep"), h.Deleted("t", "a", LATER)],
    "the log before a checkpoint goes": [
        h.Checkpointed("t", 2),
        h.Deleted("t", commit_path(0), LATER),
    ],
    "a refusal by name": [*FUTURE, h.JobEnded("f", "vacuum", "it has unheardOf")],
    "a recovery": [PINNED, h.Wiped(), h.Recovered(NAMES, {"t": ["keep"]})],
    "a commit beside a worker": [h.CommittedBeside("t", True)],
}
BAD = {
    "an overwrite": (1, [committed(1, digest="other")]),
    "an overwrite around the proxy": (1, [listing(**{commit_path(1): "other"})]),
    "a gap": (2, [committed(4)]),
    "an answer without a commit": (2, [h.Acknowledged("second", 3)]),
    "a commit without its rows": (2, [committed(3, "second")]),
    "a commit that has vanished": (2, [listing(**{commit_path(1): 0})]),
    "a retry with another version": (3, [h.Acknowledged("first", 2)]),
    "a retry that lands again": (3, [committed(3, "first", adds={"a": 0})]),
    "a retry that is refused": (3, [h.Refused("first", "409")]),
    "a refused commit that lands": (3, [h.Refused("second", "409"), SECOND]),
    "a lost name": (4, [h.Wiped(), h.Recovered({}, {})]),
    "a lost pin": (4, [PINNED, h.Wiped(), h.Recovered(NAMES, {"t": []})]),
    "a stale read": (4, [h.Read("t", "Iceberg read", 1, at_least=2)]),
    "a read from the future": (4, [h.Read("t", "REST read", 3)]),
    "a read of other files": (4, [h.Read("t", "REST read", 2, paths=["a"])]),
    "a read of other rows": (5, [h.Read("t", "delta-rs read", 2, rows=[1])]),
    "a rewrite that loses rows": (5, [committed(3, removes=["b"])]),
    "a rewrite that doubles rows": (5, [committed(3, adds={"a": 0})]),
    "a live file goes": (5, [h.Deleted("t", "b", LATER)]),
    "a live file has vanished": (5, [listing(b=0)]),
    "a file goes too soon": (5, [h.Deleted("t", "a", NOW + RETENTION_S - 0.1)]),
    "a late deletion was sent too soon": (
        5,
        [h.Deleted("t", "a", LATER), h.Checkpointed("t", 2), h.Deleted("t", commit_path(1), NOW)],
    ),
    "a pinned file goes": (5, [PINNED, h.Deleted("t", "a", LATER)]),
    "a pin without its file": (5, [h.Deleted("t", "a", LATER), PINNED]),
    "a restored file goes": (5, [*RESTORE, h.Deleted("t", "a", LATER)]),
    "a restore of a deleted file": (5, [h.Deleted("t", "a", LATER), *RESTORE]),
    "the log goes without a checkpoint": (5, [h.Deleted("t", commit_path(0), LATER)]),
    "the only checkpoint goes": (
        5,
        [*GOOD["the log before a checkpoint goes"], h.Deleted("t", checkpoint_path(2), LATER)],
    ),
    "a job ignores a feature": (5, [*FUTURE, h.JobEnded("f", "vacuum", None)]),
    "a checkpoint despite a feature": (5, [*FUTURE, h.Checkpointed("f", 0)]),
    "a commit waits for a worker": (6, [h.CommittedBeside("t", False)]),
}


def model_after(events):
    model = Model()
    for event in [*START, *events]:
        model.apply(event)
    return model


@pytest.mark.parametrize("name", GOOD)
def test_a_good_history_passes(name):
    assert model_after(GOOD[name]).landed["first"] == 1


@pytest.mark.parametrize("name", BAD)
def test_the_last_event_of_a_bad_history_breaks_its_promise(name):
    promise, (*before, last) = BAD[name]
    model = model_after(before)
    with pytest.raises(BrokenPromise, match=f"promise {promise} is broken"):
        model.apply(last)


def test_a_history_reads_back_as_it_was_recorded(tmp_path):
    events, heard = [*START, *(event for good in GOOD.values() for event in good)], []
    history = h.History(tmp_path / "history", heard.append)
    for event in events:
        history.record(event)
    history.close()
    assert list(h.read(tmp_path / "history")) == heard == events


def test_only_an_effect_in_the_storm_counts():
    coverage = Coverage()
    idle = [h.JobEnded("t", "vacuum", None), committed(3, operation="OPTIMIZE")]
    refused = [h.Asked("t", "third", "gateway"), h.Refused("third", "409")]
    for event in [*START, h.Began(), *idle, *refused]:
        coverage.apply(event)
    assert coverage.missing() == list(REQUIRED)

    for event in START:
        coverage.apply(event)
    assert set(REQUIRED) - set(coverage.missing()) == {"REST commit", "optimize"}


@pytest.mark.parametrize("step", mutants.STEPS)
def test_each_patch_still_applies(step):
    mutants.patch(step, ROOT, "--dry-run")
