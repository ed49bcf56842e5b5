"""Fixtures over tests/harness, and the rule that CI neither skips a test nor swaps a server."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

import harness
from harness import Bucket, Deltad, FaultProxy, S3Access, S3Server

IN_CI = os.environ.get("CI") == "true"
SERVERS = {"garage": harness.start_garage, "minio": harness.start_minio}
SKIP_EXCUSES = ("needs_public_data", "needs_client")

harness.isolate_environment()


def _without_skip(report: pytest.TestReport | pytest.CollectReport) -> None:
    if IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI=true allows a skip only under {SKIP_EXCUSES}: {report.longrepr}"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if not any(item.get_closest_marker(excuse) for excuse in SKIP_EXCUSES):
        _without_skip(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report() -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    _without_skip(report)
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    for name in SERVERS:
        if not IN_CI and not harness.find_server(name):
            terminalreporter.write_line(
                f"{name} is not installed, so moto stood in for it.", yellow=True, bold=True
            )


def _serve(name: str, tmp_path_factory: pytest.TempPathFactory) -> Iterator[S3Server]:
    program = harness.find_server(name) if name in SERVERS else None
    if IN_CI and name in SERVERS and not program:
        pytest.fail(f"{name} is not installed, and with CI=true nothing stands in for it")
    directory = tmp_path_factory.mktemp(name)
    server = SERVERS[name](program, directory) if program else harness.start_moto(directory)
    yield server
    server.stop()
    shutil.rmtree(directory / "data", ignore_errors=True)


@pytest.fixture(scope="session")
def garage(tmp_path_factory: pytest.TempPathFactory) -> Iterator[S3Server]:
    """A store without conditional PUT. Its `kind` is "moto" where moto stands in."""
    yield from _serve("garage", tmp_path_factory)


@pytest.fixture(scope="session")
def minio(tmp_path_factory: pytest.TempPathFactory) -> Iterator[S3Server]:
    """A store with conditional PUT. Its `kind` is "moto" where moto stands in."""
    yield from _serve("minio", tmp_path_factory)


@pytest.fixture(scope="session")
def moto(tmp_path_factory: pytest.TempPathFactory) -> Iterator[S3Server]:
    yield from _serve("moto", tmp_path_factory)


@pytest.fixture(params=list(SERVERS))
def bucket(request: pytest.FixtureRequest) -> Bucket:
    """An empty bucket. The test runs once on Garage and once on MinIO."""
    server: S3Server = request.getfixturevalue(request.param)
    return server.new_bucket()


@pytest.fixture(scope="session")
def build_dir() -> Path:
    return Path(os.environ.get("DELTAD_BUILD", harness.ROOT / "build")).absolute()


@pytest.fixture(scope="session")
def optimised_build_dir(build_dir: Path) -> Path:
    return Path(os.environ.get("DELTAD_BUILD_OPTIMISED", build_dir)).absolute()


@pytest.fixture
def make_proxy() -> Iterator[Callable[[S3Access], FaultProxy]]:
    """Puts a FaultProxy before a server or bucket; `bucket.via(proxy.endpoint)` goes through it."""
    with contextlib.ExitStack() as stack:
        yield lambda upstream: stack.enter_context(
            contextlib.closing(FaultProxy(upstream.endpoint))
        )


@pytest.fixture
def make_deltad(
    request: pytest.FixtureRequest,
    tmp_path: Path,
    build_dir: Path,
    optimised_build_dir: Path,
    make_proxy: object,  # requested so that proxies outlive the daemons behind them
) -> Iterator[Callable[..., Deltad]]:
    """Starts a Deltad from its arguments after `directory`, plus `wait_for` and `start=False`.

    After the test each one must stop cleanly.
    """
    build = optimised_build_dir if request.node.get_closest_marker("optimised") else build_dir
    numbers = itertools.count()

    def make(
        *arguments: Any, start: bool = True, wait_for: str | None = "/readyz", **options: Any
    ) -> Deltad:
        daemon = Deltad(build, tmp_path / f"deltad-{next(numbers)}", *arguments, **options)
        stack.callback(lambda: print(daemon.log[-8000:]))
        stack.callback(daemon.close)
        return daemon.start(wait_for) if start else daemon

    with contextlib.ExitStack() as stack:
        yield make


@pytest.fixture
def deltad(make_deltad: Callable[..., Deltad]) -> Deltad:
    """A running deltad with the embedded warehouse and no principals."""
    return make_deltad()
