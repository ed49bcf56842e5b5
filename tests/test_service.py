"""deltad as systemd runs it. The tests play the service manager."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, Principal, Storage, wait_until
from harness.system import HOST
from jobs import result_of
from scheduling import append
from tables import add, added, await_status, commit, create, ok, paths, read_log, version_of
from test_spark_handoff import FakeSpark

UNITS = ROOT / "systemd"


def analyze(*arguments):
    done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_units_and_the_manuals_drop_ins_verify(build_dir, tmp_path):
    shutil.copytree(UNITS, tmp_path, dirs_exist_ok=True)
    service = tmp_path / "deltad.service"
    service.write_text(service.read_text().replace("/usr/bin/deltad", f"{build_dir}/deltad"))
    units = [*tmp_path.glob("*.socket"), service]
    assert analyze("verify", "--man=no", *units) == ""

    manual = (ROOT / "docs/service.md").read_text()
    drop_ins = re.findall(r"```ini\n# systemctl edit (\S+)\n(.*?)```", manual, re.S)
    assert drop_ins
    for number, (unit, text) in enumerate(drop_ins):
        (tmp_path / f"{unit}.d").mkdir(exist_ok=True)
        (tmp_path / f"{unit}.d/{number}.conf").write_text(text)
    assert analyze("verify", "--man=no", *units) == ""


def test_the_service_is_confined():
    report = analyze("security", "--offline=true", UNITS / "deltad.service")
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= 2.0


def system_calls(name):
    if not name.startswith("@"):
        return {name}
    members = re.findall(r"^ +([@\w-]+)$", analyze("syscall-filter", name), re.M)
    return set().union(*map(system_calls, members))


@pytest.mark.optimised
def test_the_filter_allows_what_the_daemon_and_its_workers_call(make_deltad, minio, tmp_path):
    allowed = set()
    unit = (UNITS / "deltad.service").read_text()
    for negated, group in re.findall(r"^SystemCallFilter=(~?)(\S+)$", unit, re.M):
        allowed = allowed - system_calls(group) if negated else allowed | system_calls(group)
    trace, folder = tmp_path / "trace", Storage.folder(tmp_path / "lake")
    strace = ["strace", "-D", "-f", "-o", str(trace)]
    deltad = make_deltad([folder, minio.new_bucket()], wrapper=strace, tls=True)
    for name, storage in zip("ab", deltad.storages, strict=True):
        create(deltad, name, location=f"{storage.url}/{name}")
        result_of(deltad, "optimize", name)
        append(deltad, 2, name)
        result_of(deltad, "checkpoint", name)
        result_of(deltad, "vacuum", name)
    deltad.reload()
    pid = deltad.pid
    deltad.stop()
    wait_until(lambda: re.search(rf"^{pid} +\+\+\+ exited", trace.read_text(), re.M), "strace")

    called = set(re.findall(r"^\d+ +(\w+)\(", trace.read_text(), re.M))
    assert {"setpriority", "ioprio_set", "prlimit64", "prctl"} <= called
    assert called - allowed <= ({"fchown"} if os.geteuid() == 0 else set())  # SQLite's, as root
    assert not re.search(r"PROT_WRITE\|PROT_EXEC|mprotect\(.*PROT_EXEC", trace.read_text())


class Manager:
    """The other end of $NOTIFY_SOCKET."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind("")
        self.env = {"NOTIFY_SOCKET": "@" + self.socket.getsockname()[1:].decode()}
        self.lines = []
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self):
        while message := self.socket.recv(4096):
            self.lines += message.decode().splitlines()

    def hear(self, line, count=1):
        wait_until(lambda: self.lines.count(line) >= count, line)

    def close(self):
        self.socket.sendto(b"", self.socket.getsockname())
        self.reader.join()
        self.socket.close()


@pytest.fixture
def manager():
    with contextlib.closing(Manager()) as manager:
        yield manager


def test_the_manager_hears_of_each_state(manager, make_deltad):
    deltad = make_deltad(env=manager.env | {"WATCHDOG_USEC": "200000"}, wait_for=None)
    manager.hear("READY=1")
    assert deltad.get("/readyz").ok
    manager.hear("WATCHDOG=1", manager.lines.count("WATCHDOG=1") + 3)
    deltad.server["cache_size"] = "much"
    deltad.reload()
    deltad.stop()
    manager.hear("STATUS=Finishing the requests in hand")
    assert [line for line in manager.lines if not line.startswith(("WATCHDOG", "MONOTONIC"))] == [
        "READY=1",
        "STATUS=Serving",
        "RELOADING=1",
        "READY=1",
        "STATUS=Serving; the last reload failed",
        "STOPPING=1",
        "STATUS=Finishing the requests in hand",
    ]


def test_troubled_storages_do_not_hold_up_the_start(
    manager, make_deltad, make_proxy, minio, tmp_path
):
    taken, bucket = Storage.folder(tmp_path / "lake"), minio.new_bucket()
    make_deltad([taken])
    proxy = make_proxy(bucket)
    proxy.go_down()
    storages = [taken, Storage.s3(bucket, endpoint=proxy.endpoint)]
    make_deltad(storages, server={"store_timeout": "300ms"}, env=manager.env, wait_for=None)
    manager.hear("READY=1")
    others = "STATUS=Serving; storage local has another owner"
    manager.hear(f"{others}; storage lake is unreachable")
    proxy.come_back()
    manager.hear(others)


@pytest.fixture
def hand_over():
    """Has each start of a Deltad inherit sockets that stay open, or those given."""
    with contextlib.ExitStack() as stack:

        def hand_over(deltad, names="s3:api", sockets=None):
            ports = (deltad.s3_port, deltad.port)
            sockets = sockets or [socket.create_server((HOST, port)) for port in ports]
            deltad.pass_fds = [stack.enter_context(each).fileno() for each in sockets]
            moves = " ".join(f"{to}<&{fd}" for to, fd in enumerate(deltad.pass_fds, 3))
            deltad.wrapper = ["bash", "-c", f'LISTEN_PID=$$ exec "$@" {moves}', "-"]
            deltad.env |= {"LISTEN_FDS": str(len(sockets)), "LISTEN_FDNAMES": names}
            return deltad

        yield hand_over


def test_a_restart_refuses_no_connection(make_deltad, hand_over):
    deltad = hand_over(make_deltad(start=False)).start()
    create(deltad)
    enough, acknowledged = threading.Event(), []

    def write():
        while not enough.is_set():
            path = os.urandom(8).hex()
            version_of(commit(deltad, add(path)))
            acknowledged.append(path)

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write) for _ in range(4)]
        try:
            for _ in range(5):
                await_status(deltad, lambda status: status["commits"]["acknowledged"] > 5)
                deltad.stop()
                waiting = pool.submit(
                    deltad.s3_client(retries={"total_max_attempts": 1}).list_buckets
                )
                deltad.start()
                assert "Buckets" in waiting.result()
        finally:
            enough.set()
            for writer in writers:
                writer.result()
    assert paths(deltad) == sorted(acknowledged)


def test_systemds_own_activator_starts_it(make_deltad, manager, tmp_path):
    spark = FakeSpark(tmp_path)
    sections = {
        "spark": {"command": spark.command},
        "policy p": {"tables": "t", "optimize_with": "spark"},
    }
    deltad = make_deltad(server={"listen": f"{HOST}:0"}, sections=sections, start=False)
    env = manager.env | {"WATCHDOG_USEC": "30000000", "CREDENTIALS_DIRECTORY": tmp_path}
    env |= {"AWS_EC2_METADATA_DISABLED": "true"}
    deltad.wrapper = ["systemd-socket-activate", f"--listen={HOST}:{deltad.port}"]
    deltad.wrapper += [f"--setenv={name}={value}" for name, value in env.items()]
    create(deltad.start())
    manager.hear("READY=1")
    assert ok(deltad.get("/v1/status"))["gateway_port"] == deltad.s3_port
    assert "the API has an inherited socket" in deltad.log

    result_of(deltad, "optimize")
    inherited = " ".join(spark.call()["environment"])
    assert "AWS_EC2_METADATA_DISABLED" in inherited
    assert not re.search("NOTIFY|WATCHDOG|LISTEN|CREDENTIALS_DIR", inherited)
    deltad.stop()


def refusal_of(deltad):
    with pytest.raises(RuntimeError, match="exited with status 1") as caught:
        deltad.start("/healthz")
    with pytest.raises(AssertionError, match="status 1"):
        deltad.stop()
    return str(caught.value)


@pytest.mark.parametrize(
    ("names", "naming"),
    [
        ("web", "FileDescriptorName=api"),
        ("api:api", "empty ListenStream="),
        ("s3", "not a listening"),
    ],
)
def test_a_wrong_socket_is_refused(make_deltad, hand_over, names, naming):
    make = socket.socket if names == "s3" else lambda: socket.create_server((HOST, 0))
    deltad = hand_over(make_deltad(start=False), names, [make() for _ in names.split(":")])
    assert naming in refusal_of(deltad)


SEEMS_EXPOSED = """
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>
int getsockname(int fd, struct sockaddr *address, socklen_t *length) {
    int result = syscall(SYS_getsockname, fd, address, length);
    if (result == 0 && address->sa_family == AF_INET)
        ((struct sockaddr_in *)address)->sin_addr.s_addr = INADDR_ANY;
    return result;
}
"""


@pytest.mark.optimised
def test_an_inherited_socket_beyond_loopback_needs_a_principal(make_deltad, hand_over, tmp_path):
    """The socket is on loopback, and only says otherwise."""
    shim = tmp_path / "shim.so"
    compiler = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", shim]
    subprocess.run(compiler, input=SEEMS_EXPOSED, text=True, check=True)
    deltad = make_deltad(env={"LD_PRELOAD": str(shim)}, start=False)
    hand_over(deltad, "s3", [socket.create_server((HOST, deltad.s3_port))])
    assert "refusing to listen on 0.0.0.0, beyond loopback" in refusal_of(deltad)
    deltad.principals = [Principal("admin")]
    create(deltad.start())


def test_sigterm_drains_commits_in_flight(make_deltad, make_proxy, minio):
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    deltad = make_deltad([bucket.via(proxy.endpoint)])
    create(deltad, location=f"{bucket.url}/t")
    hold = proxy.hold("PUT", r"1\.json")
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(commit, deltad, add("sent"))
        hold.wait()
        queued = pool.submit(commit, deltad, add("queued"))
        await_status(deltad, lambda status: status["commits"]["queued"] == 1)
        pid, stopped = deltad.pid, pool.submit(deltad.stop)
        wait_until(lambda: "stopping" in deltad.log, "the drain")
        os.kill(pid, signal.SIGHUP)
        hold.release()
        assert [version_of(sent.result()), version_of(queued.result())] == [1, 2]
        stopped.result()
    assert added(read_log(bucket, "t")) == [("sent", 1), ("queued", 2)]
