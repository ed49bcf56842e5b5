"""TLS on both listeners, and the reload of its certificate."""

import hashlib
import http.client
import os
import random
import signal
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest
import requests
from botocore.exceptions import ClientError
from deltalake import DeltaTable, write_deltalake

from harness import Principal, certificates
from harness.system import HOST, wait_until

PRINCIPALS = [Principal("etl"), Principal("reader", "read:*")]


@pytest.fixture
def lake(garage):
    return garage.new_bucket()


@pytest.fixture
def secure(make_deltad, lake):
    return make_deltad([lake], PRINCIPALS, tls=True)


def trusting():
    return ssl.create_default_context(cafile=certificates.authority())


def presented(daemon):
    """The certificates that new connections to the two ports get."""
    found = set()
    for port in daemon.port, daemon.s3_port:
        plain = socket.create_connection((HOST, port), timeout=10)
        with trusting().wrap_socket(plain, server_hostname="localhost") as connection:
            found.add(connection.getpeercert(binary_form=True))
    return found


def hang_up(daemon, expected):
    before = daemon.log.count(expected)
    os.kill(daemon.pid, signal.SIGHUP)
    wait_until(lambda: daemon.log.count(expected) > before, expected)


def run(*command, **env):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | env, input="")


def test_status_says_how_to_reach_the_daemon(secure, lake, deltad):
    status = secure.get("/v1/status", principal="reader").json()
    assert (status["principal"], status["tls"]) == ("reader", True)
    assert status["gateway_port"] == secure.s3_port
    assert status["storages"][0]["endpoint"] == lake.endpoint
    assert status["storages"][0]["region"] == lake.region

    status = deltad.get("/v1/status").json()
    assert (status["principal"], status["tls"]) == (None, False)
    assert status["storages"][0]["endpoint"] is status["storages"][0]["region"] is None


def test_objects_go_both_ways(secure, lake):
    client = secure.s3_client(read_timeout=20)
    for size in 0, 1, 16384, 16385, 300_000, 48 * 2**20:
        body = random.Random(size).randbytes(size)
        client.put_object(Bucket=lake.name, Key="object", Body=body)
        back = client.get_object(Bucket=lake.name, Key="object")["Body"].read()
        assert hashlib.sha256(back).digest() == hashlib.sha256(body).digest()


def test_a_refused_upload_gets_its_answer(secure, lake):
    body = bytes(16 * 2**20)
    assert secure.request("POST", "/v1/tables", data=body, token="wrong").status_code == 401
    with pytest.raises(ClientError, match="AccessDenied"):
        secure.s3_client("reader").put_object(Bucket=lake.name, Key="object", Body=body)


def test_requests_that_share_a_record_are_all_answered(secure):
    request = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
    plain = socket.create_connection((HOST, secure.port), timeout=10)
    with trusting().wrap_socket(plain, server_hostname=HOST) as connection:
        connection.sendall((request + b"\r\n") * 999 + request + b"Connection: close\r\n\r\n")
        assert connection.makefile("rb").read().count(b"200 OK") == 1000


def test_delta_rs_commits_through_reloads(secure, lake):
    url, options = f"{lake.url}/table", secure.storage_options()
    kept = http.client.HTTPSConnection(HOST, secure.port, context=trusting())
    kept.connect()
    seen = presented(secure)

    def write():
        for number in range(12):
            rows = pa.table({"id": [number]})
            write_deltalake(url, rows, mode="append", storage_options=options)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        while True:
            certificates.issue(secure.cert_path, secure.key_path)
            hang_up(secure, "and the TLS certificate")
            (new,) = presented(secure)
            assert new not in seen
            seen.add(new)
            if writer.done():
                break
        writer.result()

    rows = DeltaTable(url, storage_options=options).to_pyarrow_dataset().to_table()
    assert sorted(rows["id"].to_pylist()) == list(range(12))
    kept.request("GET", "/healthz")
    assert kept.getresponse().status == 200
    kept.close()


DAMAGE = {
    "does not match": lambda d: certificates.issue(d.cert_path.with_name("other"), d.key_path),
    "not PEM": lambda d: d.cert_path.write_text("text"),
    "no PEM private key": lambda d: d.key_path.write_text(d.cert_path.read_text()),
    "cannot": lambda d: d.key_path.unlink(),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_bad_pair_is_refused_and_the_old_one_stays(make_deltad, cause):
    daemon = make_deltad(tls=True)
    check = (daemon.build_dir / "deltad", "--config", daemon.config_path, "--check-config")
    assert str(daemon.cert_path) in run(*check).stdout
    before = presented(daemon)

    DAMAGE[cause](daemon)
    done = run(*check)
    assert done.returncode == 1
    assert cause in done.stderr
    assert str(daemon.key_path) in done.stderr
    hang_up(daemon, "the reload failed")
    assert cause in daemon.log
    assert presented(daemon) == before


def test_a_certificate_needs_its_key(build_dir, tmp_path):
    config = tmp_path / "deltad.conf"
    config.write_text(f"[server]\ntls_cert = {certificates.authority()}\n")
    done = run(build_dir / "deltad", "--config", config, "--check-config")
    assert done.returncode == 1
    assert "lacks 'tls_key'" in done.stderr


def test_sighup_without_tls_changes_nothing(deltad):
    hang_up(deltad, "reloaded the same principals")
    assert deltad.get("/readyz").ok


def test_only_tls_1_2_and_later(secure):
    for port in secure.port, secure.s3_port:
        reply = requests.put(f"http://{HOST}:{port}/", data=bytes(2**22), timeout=10)
        assert reply.status_code == 400
        assert "https://" in reply.json()["error"]["message"]
        client = f"openssl s_client -connect {HOST}:{port} -cipher DEFAULT@SECLEVEL=0".split()
        versions = ("-tls1_1", "-tls1_2", "-tls1_3")
        assert [run(*client, version).returncode for version in versions] == [1, 0, 0]


def test_a_stalled_handshake_costs_no_processor_time(make_deltad):
    def busy_seconds():
        fields = Path(f"/proc/{daemon.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    daemon = make_deltad(tls=True)
    with socket.create_connection((HOST, daemon.port)) as stalled:
        stalled.sendall(b"\x16\x03\x01")
        before = busy_seconds()
        time.sleep(1)
        assert busy_seconds() - before < 0.2
        daemon.stop()


def test_without_principals_only_the_own_origin_is_served(make_deltad):
    daemon = make_deltad(tls=True)
    assert daemon.get("/v1/status", headers={"Origin": daemon.url}).ok
    assert daemon.get("/v1/status", headers={"Origin": daemon.s3_url}).status_code == 403


def test_deltactl_checks_the_certificate(make_deltad):
    daemon = make_deltad(tls=True)
    health = (daemon.build_dir / "deltactl", "health", "--url", daemon.url)
    assert run(*health, "--ca-file", daemon.ca_file).returncode == 0
    assert run(*health, DELTAD_CA_FILE=str(daemon.ca_file)).returncode == 0
    done = run(*health, DELTAD_CA_FILE="")
    assert done.returncode == 6
    assert "--ca-file" in done.stderr
