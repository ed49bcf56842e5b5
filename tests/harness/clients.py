"""Releases of a client other than the one that the tests import."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "deltad" / "clients"


def delta_rs_env(version: str) -> dict[str, str]:
    """The environment of a Python child that is to import that release of deltalake.

    Installs it on first use, and skips the test if it cannot: mark the test `needs_client`.
    """
    target = CACHE / f"deltalake-{version}"
    if not target.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            staged = Path(scratch) / "packages"
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
            result = subprocess.run(
                [*pip, f"--target={staged}", f"deltalake=={version}"],
                capture_output=True,
                text=True,
            )
            if result.returncode != 0:
                pytest.skip(f"cannot install deltalake {version}: {result.stderr[-500:]}")
            try:
                staged.rename(target)
            except OSError:
                if not target.exists():  # else another test process was faster
                    raise
    return {**os.environ, "PYTHONPATH": str(target)}
