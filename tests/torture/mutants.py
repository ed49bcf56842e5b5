"""Builds of deltad that lack one step, to show that the model notices."""

import shutil
import subprocess
from pathlib import Path

from harness import ROOT

STEPS = {"claim": 1, "read-back": 2, "condemn": 5}
"""The promise that must break without each."""
NOT_SOURCE = shutil.ignore_patterns(".*", "build", "build-*", "target", "deltad-data")


def patch(step: str, source: Path, *options: str) -> None:
    file = Path(__file__).parent / "without" / f"{step}.patch"
    command = ["patch", "--quiet", "--force", "--fuzz=0", "-p1", f"--input={file}", *options]
    subprocess.run(command, cwd=source, check=True)


def build_without(step: str, directory: Path) -> Path:
    """Returns the build folder."""
    source = shutil.copytree(ROOT, directory / "source", ignore=NOT_SOURCE)
    patch(step, source)
    for command in (["meson", "setup", "build"], ["ninja", "-C", "build", "deltad"]):
        done = subprocess.run(command, cwd=source, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return source / "build"
