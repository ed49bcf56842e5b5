"""Replays each fuzz target, built without libFuzzer, on its seeds and on what it once found."""

import subprocess

import pytest

from fuzz import seeds


def replay(build_dir, target, paths):
    """Whether the parser accepted each input."""
    program = build_dir / f"tests/fuzz/fuzz_{target}"
    done = subprocess.run([program, *paths], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-5000:]
    return dict(zip(paths, done.stdout.split(), strict=True))


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_every_seed_is_accepted_and_no_finding_returns(build_dir, tmp_path, target):
    paths = seeds.write_seeds(target, tmp_path / "seeds")
    verdicts = replay(build_dir, target, paths + seeds.findings(target))
    assert [path.name for path in paths if verdicts[path] != "accepted"] == []
    assert paths


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_seeds_that_are_cut_short_break_no_promise(build_dir, tmp_path, target):
    paths = seeds.write_seeds(target, tmp_path / "seeds")
    for number, path in enumerate(paths):
        content = path.read_bytes()
        path.write_bytes(content[: len(content) * (number % 7) // 7])
    assert "refused" in replay(build_dir, target, paths).values()
