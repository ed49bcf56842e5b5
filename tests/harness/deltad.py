"""A deltad process with a configuration file, a data directory and ports of its own."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import requests

from . import certificates
from .s3 import REGION, Bucket, S3Access
from .system import HOST, Process, free_port, peak_memory_bytes

REQUEST_TIMEOUT_S = 60
STOP_TIMEOUT_S = 30
SANITIZER_REPORT = re.compile(
    r"^.*(ERROR: \w+Sanitizer|WARNING: \w+Sanitizer|runtime error:)", re.M
)


@dataclass(frozen=True)
class Storage:
    """A [storage] section."""

    name: str
    url: str
    keys: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def s3(bucket: Bucket, name: str = "lake", prefix: str = "", **keys: str) -> "Storage":
        """`keys` add to or replace the bucket's own, as in `endpoint=proxy.endpoint`."""
        access = {
            "endpoint": bucket.endpoint,
            "region": bucket.region,
            "access_key_id": bucket.access_key_id,
            "secret_access_key": bucket.secret_access_key,
        }
        return Storage(name, f"{bucket.url}/{prefix}".rstrip("/"), access | keys)

    @staticmethod
    def folder(path: Path, name: str = "local") -> "Storage":
        path.mkdir(parents=True, exist_ok=True)
        return Storage(name, f"file://{path}")


@dataclass(frozen=True)
class Principal:
    """A [principal] section."""

    name: str
    grants: str = "admin:*"

    @property
    def secret(self) -> str:
        return f"secret-of-{self.name}-0123456789"


class Deltad:
    """Requests act as the first principal unless they name another.

    start() writes the configuration anew, so `storages`, `principals`, `server`, `sections` and
    `env` may be changed between runs. A Bucket stands for `Storage.s3(bucket)`. `sections` are
    further ones by title, such as "policy x"; no job is scheduled unless "maintenance" has
    `enabled`. `wrapper` goes before the command, and must exec it. With `tls`, both ports present
    `cert_path`, which `ca_file` vouches for.
    """

    def __init__(
        self,
        build_dir: Path,
        directory: Path,
        storages: Sequence[Storage | Bucket] = (),
        principals: Sequence[Principal] = (),
        server: Mapping[str, object] | None = None,
        env: Mapping[str, str] | None = None,
        wrapper: Sequence[str] = (),
        tls: bool = False,
        sections: Mapping[str, Mapping[str, object]] | None = None,
    ) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.build_dir = build_dir
        self.data_dir = directory / "data"
        self.config_path = directory / "deltad.conf"
        self.log_path = directory / "deltad.log"
        self.storages = [Storage.s3(s) if isinstance(s, Bucket) else s for s in storages]
        self.principals = list(principals)
        self.server = dict(server or {})
        self.sections = {title: dict(keys) for title, keys in (sections or {}).items()}
        self.env = dict(env or {})
        self.wrapper = list(wrapper)
        self.pass_fds: list[int] = []
        self.port, self.s3_port = free_port(), free_port()
        self.cert_path, self.key_path = directory / "cert.pem", directory / "key.pem"
        self.ca_file = certificates.authority() if tls else None
        if tls:
            certificates.issue(self.cert_path, self.key_path)
            self.server |= {"tls_cert": self.cert_path, "tls_key": self.key_path}
        scheme = "https" if tls else "http"
        self.url = f"{scheme}://{HOST}:{self.port}"
        self.s3_url = f"{scheme}://{HOST}:{self.s3_port}"
        self._process: Process | None = None

    def _write_config(self) -> None:
        sections: dict[str, Mapping[str, object]] = {
            "server": {
                "listen": f"{HOST}:{self.port}",
                "s3_listen": f"{HOST}:{self.s3_port}",
                "data_dir": self.data_dir,
                **self.server,
            }
        }
        for storage in self.storages:
            sections[f"storage {storage.name}"] = {"url": storage.url, **storage.keys}
        for who in self.principals:
            sections[f"principal {who.name}"] = {"secret": who.secret, "grants": who.grants}
        sections |= self.sections
        sections["maintenance"] = {"enabled": False, **sections.get("maintenance", {})}
        with self.config_path.open("w") as file:
            for title, keys in sections.items():
                file.write(f"[{title}]\n")
                for key, value in keys.items():
                    text = str(value).lower() if isinstance(value, bool) else value
                    file.write(f'{key} = "{text}"\n')

    def start(self, wait_for: str | None = "/readyz") -> "Deltad":
        """Returns once the route `wait_for` answers 200, or at once if it is None."""
        assert self._process is None, "deltad is already running"
        self._write_config()
        command = [*self.wrapper, str(self.build_dir / "deltad"), f"--config={self.config_path}"]
        self._process = Process(command, self.log_path, self.env, self.pass_fds)
        if wait_for:
            self.wait_for(wait_for)
        return self

    def reload(self, write: bool = True) -> dict[str, Any]:
        """Writes the configuration anew, sends SIGHUP, and returns the status's `reload`."""
        ended = re.compile("reloaded (new|the same) principals|the reload failed")
        before = len(ended.findall(self.log))
        if write:
            self._write_config()
        os.kill(self.pid, signal.SIGHUP)
        self._running().wait_for(lambda: len(ended.findall(self.log)) > before, "a reload")
        outcome: dict[str, Any] = self.get("/v1/status").json()["reload"]
        return outcome

    def wait_for(self, route: str = "/readyz", timeout: float = 60) -> None:
        def answers() -> bool:
            try:
                return self.get(route, timeout=5).status_code == 200
            except requests.RequestException:
                return False

        self._running().wait_for(answers, f"deltad to answer {route}", timeout)

    def _running(self) -> Process:
        assert self._process, "deltad is not running"
        return self._process

    @property
    def pid(self) -> int:
        return self._running().popen.pid

    @property
    def log(self) -> str:
        """What every run so far has written."""
        return self.log_path.read_text(errors="replace") if self.log_path.exists() else ""

    def peak_memory_bytes(self) -> int:
        """The most that this run has had resident."""
        return peak_memory_bytes(self.pid)

    def kill(self) -> None:
        """Sends SIGKILL. Fails if deltad had already ended by itself."""
        process, self._process = self._running(), None
        status = process.popen.poll()
        process.kill()
        assert status is None, f"deltad had exited with status {status}:\n{process.log_tail()}"

    def stop(self) -> None:
        """Sends SIGTERM, and requires exit status 0."""
        process, self._process = self._running(), None
        process.popen.terminate()
        try:
            status = process.popen.wait(STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"deltad ignored SIGTERM:\n{process.log_tail()}") from None
        finally:
            process.kill()
        assert status == 0, f"deltad exited with status {status}:\n{process.log_tail()}"

    def close(self) -> None:
        """Stops deltad if it runs, and requires that no run left a sanitizer report."""
        if self._process:
            self.stop()
        report = SANITIZER_REPORT.search(log := self.log)
        assert not report, log[report.start() :][:8000]

    def principal(self, who: Principal | str | None = None) -> Principal | None:
        if isinstance(who, str):
            return next(known for known in self.principals if known.name == who)
        return who or next(iter(self.principals), None)

    def request(
        self,
        method: str,
        path: str,
        *,
        principal: Principal | str | None = None,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> requests.Response:
        """`token` replaces the principal's secret; "" sends none. `options` go to requests."""
        if token is None and (who := self.principal(principal)):
            token = who.secret
        bearer = {"Authorization": f"Bearer {token}".encode()} if token else {}
        options.setdefault("timeout", REQUEST_TIMEOUT_S)
        if self.ca_file:
            options.setdefault("verify", str(self.ca_file))
        return requests.request(
            method, self.url + path, headers={**bearer, **(headers or {})}, **options
        )

    def get(self, path: str, **options: Any) -> requests.Response:
        return self.request("GET", path, **options)

    def post(self, path: str, json: object = None, **options: Any) -> requests.Response:
        return self.request("POST", path, json=json, **options)

    def put(self, path: str, data: bytes = b"", **options: Any) -> requests.Response:
        return self.request("PUT", path, data=data, **options)

    def delete(self, path: str, **options: Any) -> requests.Response:
        return self.request("DELETE", path, **options)

    def gateway(self, principal: Principal | str | None = None) -> S3Access:
        who = self.principal(principal) or Principal("anyone")
        return S3Access(self.s3_url, who.name, who.secret, REGION, ca_file=self.ca_file)

    def storage_options(self, principal: Principal | str | None = None) -> dict[str, str]:
        """For delta-rs and Polars, through the gateway."""
        return self.gateway(principal).storage_options

    def s3_client(self, principal: Principal | str | None = None, **config: Any) -> Any:
        """A boto3 client of the gateway."""
        return self.gateway(principal).new_client(**config)
