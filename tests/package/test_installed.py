"""The .deb that $DELTAD_DEB names and `meson install`, each in a temporary root.

No systemd runs here: the tests run the installed units' commands as it would.
"""

import json
import os
import re
import shlex
import shutil
import stat
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import ROOT, free_port
from harness.system import Process
from newcomer import AS_ROOT, NOBODY, UNPRIVILEGED


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, cwd="/", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def give_away(*paths):
    for path in paths if AS_ROOT else ():
        os.chown(path, NOBODY, NOBODY)


@pytest.fixture(scope="module")
def deb():
    return Path(os.environ["DELTAD_DEB"])


@pytest.fixture
def scratch():
    """Unlike tmp_path, another user can enter it."""
    with tempfile.TemporaryDirectory(prefix="deltad-install-") as name:
        os.chmod(name, 0o755)
        yield Path(name)


@dataclass
class Installation:
    root: Path
    """What the units' paths are relative to."""
    prefix: Path
    etc: Path
    units: Path

    def setting(self, unit, key):
        return re.search(rf"(?m)^{key}=(.*)", (self.units / unit).read_text())[1]

    def command(self, unit):
        words = shlex.split(self.setting(unit, "ExecStart"))
        return [self.root / word[1:] if word.startswith("/") else word for word in words]


class Dpkg(Installation):
    """Runs dpkg and the maintainer scripts without the privilege to change this machine."""

    def __init__(self, scratch, deb):
        root = scratch / "root"
        super().__init__(root, root / "usr", root / "etc/deltad", root / "lib/systemd/system")
        self.deb = shutil.copy(deb, scratch)
        os.chmod(self.deb, 0o644)
        root.mkdir()
        give_away(root)
        run(*UNPRIVILEGED, "mkdir", "-p", root / "var/lib/dpkg", root / "etc")
        # debhelper's scripts would ask this machine's systemd to start the service.
        self.inert = scratch / "inert"
        self.inert.mkdir()
        for name in ("systemctl", "deb-systemd-invoke"):
            (self.inert / name).symlink_to("/bin/true")

    def __call__(self, *arguments):
        options = ["--force-script-chrootless", "--force-depends", "--log=/dev/null"]
        env = {"PATH": f"{self.inert}:/usr/sbin:/usr/bin:/sbin:/bin"}
        dpkg = [*UNPRIVILEGED, "fakeroot", "dpkg", f"--root={self.root}"]
        return run(*dpkg, *options, *arguments, env=env)


@pytest.fixture
def dpkg(scratch, deb):
    dpkg = Dpkg(scratch, deb)
    dpkg("--install", dpkg.deb)
    return dpkg


@pytest.fixture
def meson(scratch, deb):
    """From the package's build folder with another prefix, which saves compiling again."""
    build, prefix = deb.parent / "source/build-debian", scratch / "prefix"
    folders = ["--sysconfdir=etc", "-Dunitdir=lib/systemd/system"]
    run("meson", "configure", build, f"--prefix={prefix}", *folders)
    run("meson", "install", "-C", build)
    return Installation(Path("/"), prefix, prefix / "etc/deltad", prefix / "lib/systemd/system")


def start_service(installed, scratch):
    """Returns the daemon, once the unit that makes its secret has run."""
    assert (installed.units / "deltad.service.wants/deltad-secret.service").is_file()
    output = run(*installed.command("deltad-secret.service"))
    name, _, source = installed.setting("deltad.service", "LoadCredential").partition(":")
    secret = installed.root / source[1:]
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600 and secret.stat().st_uid == os.geteuid()
    assert re.fullmatch("[0-9a-f]{64}\n", secret.read_text())
    assert secret.read_text().strip() not in output

    state, credentials = scratch / "state", scratch / "credentials"
    for folder in (state, credentials):
        folder.mkdir(mode=0o700)
    give_away(state, credentials, shutil.copy(secret, credentials / name))
    env = {"STATE_DIRECTORY": str(state), "CREDENTIALS_DIRECTORY": str(credentials)}
    return Process([*UNPRIVILEGED, *installed.command("deltad.service")], scratch / "log", env)


@pytest.mark.parametrize("way", ["dpkg", "meson"])
def test_the_main_job(request, scratch, way):
    installed = request.getfixturevalue(way)
    config, port = installed.etc / "deltad.conf", free_port()
    text = config.read_text().replace(":7180", f":{port}").replace(":7181", f":{free_port()}")
    config.write_text(text)
    # A deltactl that was installed under its own prefix needs no hint.
    env = {"DELTAD_CONFIG": str(config)} if way == "dpkg" else {}
    program = installed.prefix / "bin/deltactl"

    def deltactl(*arguments):
        return json.loads(run(program, "--json", *arguments, env=env))

    daemon = start_service(installed, scratch)
    request.addfinalizer(daemon.kill)
    daemon.wait_for_port(port)
    deltactl("create", "orders", "--columns", "id:long")
    for first in (0, 10, 20):
        pq.write_table(pa.table({"id": range(first, first + 10)}), scratch / "rows.parquet")
        deltactl("append", "orders", scratch / "rows.parquet")
    deltactl("optimize", "orders")

    table = deltalake.DeltaTable(deltactl("show", "orders")["location"])
    assert len(table.file_uris()) == 1 and str(scratch / "state") in table.file_uris()[0]
    assert sorted(pq.read_table(table.file_uris()[0])["id"].to_pylist()) == [*range(30)]
    if AS_ROOT:
        stranger = [*UNPRIVILEGED, program, f"--url=http://127.0.0.1:{port}", "tables"]
        assert subprocess.run(stranger, env=env, capture_output=True).returncode == 5
    daemon.popen.terminate()
    assert daemon.popen.wait(30) == 0
    assert (installed.etc / "admin.secret").read_text().strip() not in daemon.log.read_text()

    for page in ("man8/deltad.8", "man1/deltactl.1", "man5/deltad.conf.5"):
        assert list(installed.prefix.glob(f"share/man/{page}*"))
    for file in ("bash-completion/completions/deltactl", "doc/deltad/docs/install.md"):
        assert (installed.prefix / "share" / file).is_file()
    examples = installed.prefix / "share/doc/deltad/config"
    assert set(os.listdir(examples)) == set(os.listdir(ROOT / "config"))


def test_an_upgrade_keeps_everything_and_a_purge_keeps_the_tables(dpkg):
    assert re.search(r"(?m)^deltad:.*nologin$", (dpkg.root / "etc/passwd").read_text())
    assert (dpkg.root / "etc/systemd/system/multi-user.target.wants/deltad.service").is_symlink()
    config, secret = dpkg.etc / "deltad.conf", dpkg.etc / "admin.secret"
    assert not secret.exists(), "an image with the package must not share its secret"
    run(*dpkg.command("deltad-secret.service"))
    config.write_text(config.read_text() + "; edited\n")
    table = dpkg.root / "var/lib/deltad/warehouse/orders"
    run(*UNPRIVILEGED, "mkdir", "-p", table)
    before = config.read_text(), secret.read_text()

    dpkg("--install", dpkg.deb)
    run(*dpkg.command("deltad-secret.service"))
    assert (config.read_text(), secret.read_text()) == before
    dpkg("--remove", "deltad")
    assert not (dpkg.prefix / "bin/deltad").exists()
    assert (config.read_text(), secret.read_text()) == before
    assert "Keeping /var/lib/deltad" in dpkg("--purge", "deltad")
    assert table.is_dir() and not config.exists() and not secret.exists()


def test_installing_again_keeps_an_edited_configuration(meson, deb):
    (meson.etc / "deltad.conf").write_text("; mine\n")
    run("meson", "install", "-C", deb.parent / "source/build-debian")
    assert (meson.etc / "deltad.conf").read_text() == "; mine\n"


def test_systemd_accepts_the_installed_units(meson):
    units = [unit for unit in meson.units.iterdir() if unit.is_file()]
    verify = ["systemd-analyze", "verify", "--man=no", *units]
    assert run(*verify) == "" and len(units) == 4


def test_the_package_has_the_programs_version(dpkg):
    version = run("dpkg-deb", "--field", dpkg.deb, "Version")
    assert run(dpkg.prefix / "bin/deltad", "--version") == f"deltad {version}"


def test_lintian_has_no_warning(deb):
    run("lintian", "--fail-on=error,warning", deb)


def test_an_upgrade_restarts_the_service_and_not_its_sockets(deb):
    script = run("dpkg-deb", "--info", deb, "postinst")
    assert re.findall(r"deb-systemd-invoke (\S+) (.*?) >", script) == [
        ("start", "'deltad-s3.socket' 'deltad.service' 'deltad.socket'"),
        ("try-restart", "deltad.service"),
    ]
