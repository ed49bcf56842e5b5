"""Reading /metrics and /v1/overview, and running promtool."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tables import ok


def promtool(*arguments, text=None):
    """Looks where scripts/test unpacks it, then on PATH. It must find no fault."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    program = shutil.which("promtool", path=cache / "deltad/tools") or shutil.which("promtool")
    if not program:
        pytest.skip("promtool is not installed")
    run = subprocess.run([program, *arguments], input=text, text=True, capture_output=True)
    assert run.returncode == 0, run.stdout + run.stderr


def scrape(deltad, **options):
    """Each sample's value, by its name and labels as written."""
    response = deltad.get("/metrics", **options)
    assert response.status_code == 200, response.text
    samples = [line.rsplit(" ", 1) for line in response.text.splitlines() if line[0] != "#"]
    assert len(dict(samples)) == len(samples)
    return {name: float(value) for name, value in samples}


def overview(deltad, principal=None, **query):
    return ok(deltad.get("/v1/overview", params=query, principal=principal))


def attention(deltad, principal=None):
    """Each item's kind and what it is about."""
    items = overview(deltad, principal)["attention"]
    return [(item["kind"], item.get("table") or item.get("storage")) for item in items]
