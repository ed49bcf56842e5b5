"""S3 servers, and the clients that talk to them."""

import os
import secrets
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import boto3
import requests
from botocore.config import Config

from . import certificates
from .system import HOST, Process, free_port

REGION = "us-east-1"


@dataclass(frozen=True)
class S3Access:
    """An endpoint and the keys to it."""

    endpoint: str
    access_key_id: str
    secret_access_key: str
    region: str
    ca_file: Path | None = field(default=None, kw_only=True)

    def new_client(self, **config: Any) -> Any:
        """A boto3 client that does not retry. `config` goes to botocore's Config."""
        defaults = {"s3": {"addressing_style": "path"}, "retries": {"total_max_attempts": 1}}
        return boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=self.access_key_id,
            aws_secret_access_key=self.secret_access_key,
            region_name=self.region,
            verify=str(self.ca_file) if self.ca_file else None,
            config=Config(**{"signature_version": "s3v4", **defaults, **config}),
        )

    @cached_property
    def client(self) -> Any:
        return self.new_client()

    @property
    def storage_options(self) -> dict[str, str]:
        """For delta-rs and Polars."""
        if self.ca_file:
            certificates.trust_through_environment()
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key_id,
            "AWS_SECRET_ACCESS_KEY": self.secret_access_key,
            "AWS_REGION": self.region,
            "AWS_ALLOW_HTTP": "true",
        }

    def via(self, endpoint: str) -> Self:
        """The same, reached through a proxy at `endpoint`."""
        return replace(self, endpoint=endpoint)


@dataclass(frozen=True)
class Bucket(S3Access):
    name: str

    @property
    def url(self) -> str:
        return f"s3://{self.name}"

    def get(self, key: str) -> bytes:
        return bytes(self.client.get_object(Bucket=self.name, Key=key)["Body"].read())

    def put(self, key: str, body: bytes) -> None:
        self.client.put_object(Bucket=self.name, Key=key, Body=body)

    def delete(self, key: str) -> None:
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self, prefix: str = "") -> list[str]:
        paginator = self.client.get_paginator("list_objects_v2")
        pages = paginator.paginate(Bucket=self.name, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]


@dataclass(frozen=True)
class S3Server(S3Access):
    kind: str
    """What really runs: "garage", "minio" or "moto"."""
    process: Process

    def new_bucket(self) -> Bucket:
        name = f"lake-{secrets.token_hex(6)}"
        self.client.create_bucket(Bucket=name)
        return Bucket(self.endpoint, self.access_key_id, self.secret_access_key, self.region, name)

    def stop(self) -> None:
        self.process.kill()


def find_server(name: str) -> Path | None:
    """Looks at $DELTAD_GARAGE or $DELTAD_MINIO, then where scripts/test installs, then on PATH."""
    if chosen := os.environ.get(f"DELTAD_{name.upper()}"):
        found = shutil.which(chosen)
    else:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        found = shutil.which(name, path=cache / "deltad/servers/bin") or shutil.which(name)
    return Path(found).absolute() if found else None


def start_garage(program: Path, directory: Path) -> S3Server:
    """Garage accepts `If-None-Match: *` and overwrites anyway."""
    port, rpc_port = free_port(), free_port()
    key_id, secret = f"GK{secrets.token_hex(12)}", secrets.token_hex(32)
    config = directory / "garage.toml"
    config.write_text(
        f'metadata_dir = "{directory}/meta"\n'
        f'data_dir = "{directory}/data"\n'
        'db_engine = "sqlite"\n'
        "replication_factor = 1\n"
        'compression_level = "none"\n'
        f'rpc_bind_addr = "{HOST}:{rpc_port}"\n'
        f'rpc_public_addr = "{HOST}:{rpc_port}"\n'
        f'rpc_secret = "{secrets.token_hex(32)}"\n'
        "[s3_api]\n"
        f's3_region = "{REGION}"\n'
        f'api_bind_addr = "{HOST}:{port}"\n'
    )

    def garage(*arguments: str) -> str:
        done = subprocess.run([program, "-c", config, *arguments], capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"garage {arguments[0]} failed:\n{done.stderr}")
        return done.stdout

    log = directory / "garage.log"
    process = Process([program, "-c", config, "server"], log, {"RUST_LOG": "warn"})
    process.wait_for_port(rpc_port)
    process.wait_for_port(port)
    node = garage("node", "id", "--quiet").split("@")[0]
    garage("layout", "assign", "--zone", "test", "--capacity", "100G", node)
    garage("layout", "apply", "--version", "1")
    garage("key", "import", "--yes", key_id, secret)
    garage("key", "allow", "--create-bucket", key_id)
    return S3Server(f"http://{HOST}:{port}", key_id, secret, REGION, "garage", process)


def start_minio(program: Path, directory: Path) -> S3Server:
    """MinIO honours `If-None-Match: *`."""
    port = free_port()
    endpoint = f"http://{HOST}:{port}"
    key_id, secret = "minio-test", secrets.token_hex(20)
    options = ["--quiet", f"--address={HOST}:{port}", f"--certs-dir={directory}/certs"]
    env = {
        "MINIO_ROOT_USER": key_id,
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    process = Process(
        [program, "server", *options, directory / "data"], directory / "minio.log", env
    )
    process.wait_for_port(port)
    process.wait_for(
        lambda: requests.get(f"{endpoint}/minio/health/cluster", timeout=30).ok, "MinIO to be ready"
    )
    return S3Server(endpoint, key_id, secret, REGION, "minio", process)


def start_moto(directory: Path) -> S3Server:
    """moto honours `If-None-Match: *` and checks no signature."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host", HOST, "--port", str(port)]
    process = Process(command, directory / "moto.log")
    process.wait_for_port(port)
    endpoint = f"http://{HOST}:{port}"
    return S3Server(endpoint, "moto-test", secrets.token_hex(20), REGION, "moto", process)
