"""Runs the manual's examples in a built clone, as an account without privileges."""

import contextlib
import json
import os
import re
import select
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
from importlib import metadata
from pathlib import Path

import requests
from packaging.requirements import Requirement

from harness import ROOT, Storage, free_port
from harness.system import Process

NOBODY = 65534
AS_ROOT = os.geteuid() == 0
UNPRIVILEGED = (
    ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if AS_ROOT else []
)
PACKAGED_CONFIGURATION = ["config/deltad.conf", "packaging/admin.conf"]


def examples(page, language=r"\w*"):
    """The page's fenced blocks in that language, which is a regular expression."""
    blocks = re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", (ROOT / page).read_text())
    return [textwrap.dedent(text) for name, text in blocks if re.fullmatch(language, name)]


def example(page, phrase):
    """The page's one block with that phrase. test_examples.py looks for these calls."""
    (block,) = [block for block in examples(page) if phrase in block]
    return block


def quoted(page, start):
    """The command in the page's prose that starts so."""
    return re.search(f"`({start}[^`]*)`", (ROOT / page).read_text())[1]


def installed_files(packages):
    """What these Python packages, and those that they require, have in site-packages."""
    files, wanted, seen = set(), list(packages), set()
    while wanted:
        package = metadata.distribution(wanted.pop())
        if package.name not in seen:
            seen.add(package.name)
            tops = {file.parts[0] for file in package.files} - {"..", "__pycache__"}
            files |= {package.locate_file(top) for top in tops}
            for needed in map(Requirement, package.requires or []):
                if not needed.marker or needed.marker.evaluate({"extra": ""}):
                    wanted.append(needed.name)
    return sorted(files)


@contextlib.contextmanager
def new_home(build_dir, python_files):
    """The tests' own clone and packages may lie where another user cannot go, so it has copies."""
    with tempfile.TemporaryDirectory(prefix="deltad-newcomer-", dir="/tmp") as home:
        clone = Path(home, "deltad")
        for folder in ("scripts", "demo"):
            shutil.copytree(ROOT / folder, clone / folder)
        (clone / "build").mkdir()
        (clone / "build/build.ninja").touch()
        for program in ("deltad", "deltactl"):
            shutil.copy(build_dir / program, clone / "build")

        venv = Path(home, ".cache/deltad/venv")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        (packages,) = venv.glob("lib/python*/site-packages")
        subprocess.run(["cp", "-rL", "--preserve=timestamps", *python_files, packages], check=True)
        give_away(home)
        yield home


def give_away(folder):
    if AS_ROOT:
        subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", folder], check=True)


class Newcomer:
    """Works in the clone of `home`.

    `stand_ins` has what replaces a text of the manual, as free ports do the default ones.
    """

    def __init__(self, home):
        self.clone = Path(home, "deltad")
        self.python = Path(home, ".cache/deltad/venv/bin/python")
        self.port, self.s3_port = free_port(), free_port()
        self.listen = f"--listen=127.0.0.1:{self.port} --s3-listen=127.0.0.1:{self.s3_port}"
        self.url = f"http://127.0.0.1:{self.port}"
        self.stand_ins = {
            "localhost:7180": f"127.0.0.1:{self.port}",
            "127.0.0.1:7180": f"127.0.0.1:{self.port}",
            "127.0.0.1:7181": f"127.0.0.1:{self.s3_port}",
        }
        self.environment = {
            "HOME": home,
            "TMPDIR": home,
            "PATH": f"{self.clone}/build:/usr/bin:/bin",
            "DELTAD_URL": self.url,
            "DELTAD_CONFIG": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._processes = []
        (self.clone.parent / ".curlrc").write_text("silent\nshow-error\nfail-with-body\n")

    def localize(self, text):
        pattern = "|".join(map(re.escape, self.stand_ins))
        text = re.sub(pattern, lambda found: self.stand_ins[found[0]], text)
        assert not re.search(r"example\.com|:9000\b", text), f"a host has no stand-in:\n{text}"
        return text

    def _as_user(self, *command):
        settings = [f"{name}={value}" for name, value in self.environment.items()]
        return [*UNPRIVILEGED, "env", "-i", f"--chdir={self.clone}", *settings, *command]

    def spawn(self, command):
        log = self.clone.parent / f"{self.port}-{len(self._processes)}.log"
        self._processes.append(Process(self._as_user("bash", "-c", f"exec {command}"), log))
        return self._processes[-1]

    def start(self, command, until):
        """Runs a command that serves, and returns once it has printed `until`."""
        process = self.spawn(f"{command} {self.listen}")
        process.wait_for(lambda: until in process.log_tail(), repr(until), timeout=240)
        return process

    def _run(self, *command):
        done = subprocess.run(self._as_user(*command), capture_output=True, text=True)
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
        return done.stdout

    def shell(self, script):
        return self._run("bash", "-euo", "pipefail", "-c", self.localize(script))

    def run_python(self, program):
        return self._run(self.python, "-c", self.localize(program))

    def close(self):
        for process in self._processes:
            process.popen.terminate()
            process.popen.wait(60)
        shutil.rmtree(self.clone / "deltad-data", ignore_errors=True)


class Operator(Newcomer):
    """Has deltad as the package installs it, but under a folder `root`, and plays systemd's part.

    `sudo` gives no privilege here. It drops the token and shows deltactl the admin secret.
    """

    def __init__(self, home):
        super().__init__(home)
        self.root = Path(home, f"root-{self.port}")
        self.config = self.root / "etc/deltad/deltad.conf"
        self.data_dir = self.root / "var/lib/deltad"
        self.stand_ins |= {
            f"/{top}/": f"{self.root}/{top}/" for top in ("etc", "opt", "srv", "var")
        }
        self.stand_ins["sudo "] = f"env -u DELTAD_TOKEN -u DELTAD_URL DELTAD_CONFIG={self.config} "
        self.data_dir.mkdir(parents=True)
        give_away(self.root)
        self.write("/etc/deltad/admin.secret", "a-secret-of-admin")
        self.configure("")
        self._daemon = None

    def write(self, path, text):
        file = self.root / path.removeprefix("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(self.localize(text))
        give_away(self.root / path.split("/")[1])
        return file

    def configure(self, sections, **keys):
        """The package's configuration, with these sections added and these keys changed."""
        text = "".join((ROOT / file).read_text() for file in PACKAGED_CONFIGURATION)
        text = re.sub(r"(?m)^\s*[#;].*\n", "", text)
        for key, value in keys.items():
            text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value}", text)
        self.write("/etc/deltad/deltad.conf", f"{text}\n{sections}")

    def use_bucket(self, bucket):
        """Makes it `s3://lake`, and returns its section."""
        self.stand_ins["s3://lake"] = bucket.url
        keys = {"url": "s3://lake", **Storage.s3(bucket).keys}
        return "[storage lake]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())

    def start_service(self):
        """Returns when `systemctl start` would: once deltad has said that it is ready."""
        address = f"deltad-newcomer-{self.port}"
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(f"\0{address}")
            settings = f"NOTIFY_SOCKET=@{address} STATE_DIRECTORY={self.data_dir}"
            self._daemon = self.spawn(f"env {settings} deltad --config {self.config} {self.listen}")
            self._daemon.wait_for(
                lambda: select.select([systemd], [], [], 0)[0] and b"READY=1" in systemd.recv(4096),
                "deltad to be ready",
            )

    def serve(self, sections, **keys):
        """Configures and starts deltad, and waits until it owns its storages."""
        self.configure(sections, **keys)
        self.start_service()
        self.await_ownership()

    def await_ownership(self):
        self._daemon.wait_for(lambda: requests.get(f"{self.url}/readyz", timeout=60).ok, "/readyz")

    def stop_service(self):
        self._daemon.popen.terminate()
        assert self._daemon.popen.wait(60) == 0, self._daemon.log_tail()

    def follow(self, script):
        """Runs a recipe line by line, with its own starts and stops for those of systemd."""
        output = ""
        for line in script.splitlines():
            if verb := re.fullmatch(r"sudo systemctl (start|stop|restart) .*", line):
                if verb[1] != "start":
                    self.stop_service()
                if verb[1] != "stop":
                    self.start_service()
            else:
                assert not re.search(r"\b(systemctl|apt|sudoedit)\b", line), line
                output += self.shell(line)
        return output

    def ask(self, command):
        """What deltactl tells the administrator."""
        return json.loads(self.shell(f"sudo deltactl --json {command}"))
