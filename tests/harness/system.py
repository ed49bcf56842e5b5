"""Ports, child processes and the environment they inherit."""

import atexit
import os
import random
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[2]
HOST = "127.0.0.1"
# Browsers refuse some ports, of which 10080 is the highest.
PORT_MIN = 10081
LOG_TAIL_CHARACTERS = 8000

T = TypeVar("T")

_port_claims: list[socket.socket] = []


def free_port() -> int:
    """Returns a port that stays free while its server restarts.

    It lies outside the range that the kernel gives to outgoing connections, and a name in the
    abstract socket namespace keeps other test processes off it until this one exits.
    """
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    candidates: list[int] = [*range(PORT_MIN, low), *range(high + 1, 65536)]
    candidates = candidates or [*range(low, high)]
    for port in random.SystemRandom().choices(candidates, k=1000):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0deltad-test-port-{port}")
            with socket.socket() as probe:
                probe.bind((HOST, port))
        except OSError:
            claim.close()
            continue
        _port_claims.append(claim)
        return port
    raise RuntimeError("found no free port")


def isolate_environment() -> None:
    """Keeps this process and its children away from the user's AWS account and proxies."""
    for name in list(os.environ):
        if (
            name.startswith(("AWS_", "WATCHDOG_", "NOTIFY_SOCKET", "CREDENTIALS_DIRECTORY"))
            or name.upper() in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
            or name in ("DELTAD_URL", "DELTAD_TOKEN", "DELTAD_CA_FILE", "STATE_DIRECTORY")
        ):
            del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        BOTO_CONFIG=os.devnull,
        NETRC=os.devnull,
        DELTAD_CONFIG=os.devnull,
    )
    os.environ.setdefault("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1")


def wait_until(check: Callable[[], T | None], what: str = "a condition", timeout: float = 30) -> T:
    """Polls until `check` returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return result


def peak_memory_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


class Process:
    """A child whose output is appended to a file. It is killed when Python exits."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.name = Path(command[0]).name
        self.log = log
        with log.open("ab") as output:
            self.popen = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                pass_fds=pass_fds,
                env={**os.environ, **(env or {})},
            )
        atexit.register(self.kill)

    def log_tail(self) -> str:
        return self.log.read_text(errors="replace")[-LOG_TAIL_CHARACTERS:]

    def wait_for(self, check: Callable[[], object], what: str, timeout: float = 60) -> None:
        """Like wait_until, but gives up with the log as soon as the process exits."""
        try:
            wait_until(lambda: self.popen.poll() is not None or check(), what, timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.log_tail()}") from None
        if self.popen.poll() is not None:
            status = self.popen.returncode
            raise RuntimeError(f"{self.name} exited with status {status}:\n{self.log_tail()}")

    def wait_for_port(self, port: int) -> None:
        def accepts() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex((HOST, port)) == 0

        self.wait_for(accepts, f"{self.name} to listen on port {port}")

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()
        atexit.unregister(self.kill)
