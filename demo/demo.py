"""Runs deltad in a temporary folder, writes to it concurrently, and reports what it does."""

import argparse
import contextlib
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from writers import TEAMS, Api, Team, Written

DISK_BYTES_MAX = 500_000_000
REPORT_EVERY_S = 5
SKIPPED_BEATS = 0.2

stopping = threading.Event()
enough = threading.Event()
written: dict[str, list[Written]] = {team.table.name: [] for team in TEAMS}


class DemoError(Exception):
    pass


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/run --demo", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--listen", default="127.0.0.1:7180", metavar="HOST:PORT")
    parser.add_argument("--s3-listen", default="127.0.0.1:7181", metavar="HOST:PORT")
    parser.add_argument("--seconds", type=float, default=600, help="how long to write (600)")
    options = parser.parse_args()
    if options.listen.endswith(":0"):
        parser.error("--listen needs a port other than 0")
    return options


@contextlib.contextmanager
def serving(options: argparse.Namespace, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [
        *("setpriv", "--pdeathsig=TERM"),  # so that deltad ends even if this process is killed
        options.build / "deltad",
        f"--config={Path(__file__).with_name('deltad.conf')}",
        f"--data-dir={folder}",
        f"--listen={options.listen}",
        f"--s3-listen={options.s3_listen}",
    ]
    with (folder / "deltad.log").open("wb") as log:
        daemon = subprocess.Popen(command, stderr=log)
    try:
        yield daemon
    finally:
        daemon.terminate()
        daemon.wait()


def check_running(daemon: subprocess.Popen[bytes], folder: Path) -> None:
    if daemon.poll() is not None:
        raise DemoError((folder / "deltad.log").read_text(errors="replace")[-2000:].strip())


def await_ready(api: Api, daemon: subprocess.Popen[bytes], folder: Path) -> None:
    """Another deltad may have the port, and must not get the demo's tables."""
    while not stopping.wait(0.1):
        check_running(daemon, folder)
        with contextlib.suppress(OSError, ValueError, LookupError):
            url = api.call("GET", "/v1/status")["storages"][0]["url"]
            if url == f"file://{folder}/warehouse" and api.call("GET", "/readyz"):
                return


def keep_writing(api: Api, team: Team) -> None:
    while not enough.wait(team.beat_s - time.monotonic() % team.beat_s):
        if random.random() >= SKIPPED_BEATS:
            written[team.table.name].append(team.write(api, team.table))


def introduce(api: Api, build: Path, folder: Path, seconds: float) -> None:
    deltactl = f"{'build' if build == Path.cwd() / 'build' else build}/deltactl --url {api.url}"
    print(f"\nThe demo is running. Watch it at {api.url}/\n")
    for team in TEAMS:
        print(f"  {team.table.name:22}{team.writers} writers {team.description}")
    print(f"\nIn another terminal, try:\n\n  {deltactl} history shop.orders\n  {deltactl} jobs\n")
    print(f"The writers rest after {seconds:g} s, or at {DISK_BYTES_MAX // 10**6} MB.")
    print(f"Ctrl-C stops deltad and deletes {folder}, which has the tables and deltad.log.")


def report(api: Api) -> None:
    titles = ("commits", "races lost", "rows", "version", "files", "checkpoints", "compactions")
    print(f"\n{time.strftime('%X'):22}" + "".join(f"{title:>12}" for title in titles))
    for name, so_far in written.items():
        commits = list(so_far)
        snapshot = api.call("GET", f"/v1/tables/{name}/snapshot")
        jobs = api.call("GET", f"/v1/jobs?table={name}&state=succeeded&limit=1000")["jobs"]
        kinds = [job["type"] for job in jobs]
        figures = (
            len(commits),
            sum(commit.races_lost for commit in commits),
            sum(commit.rows for commit in commits),
            snapshot["version"],
            snapshot["num_files"],
            kinds.count("checkpoint"),
            kinds.count("optimize"),
        )
        print(f"{name:22}" + "".join(f"{figure:12}" for figure in figures))


def disk_bytes(folder: Path) -> int:
    """du, since files come and go during the walk."""
    output = subprocess.run(["du", "-sk", folder], capture_output=True, check=False).stdout
    return int(output.split()[0]) * 1024 if output else 0


def write_for_a_while(api: Api, folder: Path, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    writers: list[Future[None]] = []
    with ThreadPoolExecutor(sum(team.writers for team in TEAMS)) as pool:
        try:
            for team in TEAMS:
                writers += [pool.submit(keep_writing, api, team) for _ in range(team.writers)]
            while not stopping.wait(min(REPORT_EVERY_S, deadline - time.monotonic())):
                if (
                    time.monotonic() >= deadline
                    or disk_bytes(folder) >= DISK_BYTES_MAX
                    or any(writer.done() for writer in writers)
                ):
                    break
                report(api)
        finally:
            enough.set()
    for writer in writers:
        writer.result()


def run(options: argparse.Namespace, folder: Path) -> None:
    api = Api(f"http://{options.listen}")
    with serving(options, folder) as daemon:
        await_ready(api, daemon, folder)
        if stopping.is_set():
            return
        for team in TEAMS:
            team.table.create(api)
        introduce(api, options.build, folder, options.seconds)
        write_for_a_while(api, folder, options.seconds)
        if not stopping.is_set():
            report(api)
            print("\nThe writers have finished. deltad serves until Ctrl-C.")
        while not stopping.wait(1):
            check_running(daemon, folder)


def main() -> None:
    options = parse_arguments()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    with tempfile.TemporaryDirectory(prefix="deltad-demo-") as folder:
        try:
            run(options, Path(folder).resolve())
        except (DemoError, OSError) as error:
            # Ctrl-C reaches deltad too, which then fails the requests that are under way.
            if not stopping.is_set():
                sys.exit(f"The demo stopped: {error}")


if __name__ == "__main__":
    main()
