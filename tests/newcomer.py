"""Runs the manual's examples in a built clone, as an account without privileges."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from harness import ROOT, free_port
from harness.system import Process

NOBODY = 65534
AS_ROOT = os.geteuid() == 0
UNPRIVILEGED = (
    ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if AS_ROOT else []
)
PYTHON_PACKAGES = ["pyarrow", "deltalake", "arro3", "deprecated", "wrapt", "typing_extensions"]


def examples(page, language):
    """The page's fenced blocks in that language, which is a regular expression."""
    return re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```", (ROOT / page).read_text())


def make_clone(home, build_dir):
    """The tests' own clone and packages may lie where another user cannot go, so it has copies."""
    clone = home / "deltad"
    for folder in ("scripts", "demo"):
        shutil.copytree(ROOT / folder, clone / folder)
    (clone / "build").mkdir()
    (clone / "build/build.ninja").touch()
    for program in ("deltad", "deltactl"):
        shutil.copy(build_dir / program, clone / "build")

    venv = home / ".cache/deltad/venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (packages,) = venv.glob("lib/python*/site-packages")
    for spec in map(find_spec, PYTHON_PACKAGES):
        source = (spec.submodule_search_locations or [spec.origin])[0]
        subprocess.run(["cp", "-rL", source, packages], check=True)
    give_away(home)


def give_away(folder):
    if AS_ROOT:
        subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", folder], check=True)


class Newcomer:
    """Works in the clone of `home`. Free ports stand in for the default ones."""

    def __init__(self, home):
        self.clone = Path(home, "deltad")
        self.python = Path(home, ".cache/deltad/venv/bin/python")
        self.port, self.s3_port = free_port(), free_port()
        self.listen = f"--listen=127.0.0.1:{self.port} --s3-listen=127.0.0.1:{self.s3_port}"
        self.url = f"http://127.0.0.1:{self.port}"
        environment = {
            "HOME": home,
            "TMPDIR": home,
            "PATH": f"{self.clone}/build:/usr/bin:/bin",
            "DELTAD_URL": self.url,
            "DELTAD_CONFIG": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        settings = [f"{name}={value}" for name, value in environment.items()]
        self._prefix = [*UNPRIVILEGED, "env", "-i", f"--chdir={self.clone}", *settings]
        self._processes = []
        (self.clone.parent / ".curlrc").write_text("silent\nshow-error\nfail-with-body\n")

    def _localize(self, text):
        text = re.sub(r"(localhost|127\.0\.0\.1):7180", f"127.0.0.1:{self.port}", text)
        return text.replace("127.0.0.1:7181", f"127.0.0.1:{self.s3_port}")

    def start(self, command, until):
        """Runs a command that serves, and returns once it has printed `until`."""
        log = self.clone.parent / f"{self.port}-{len(self._processes)}.log"
        process = Process([*self._prefix, "bash", "-c", f"exec {command} {self.listen}"], log)
        self._processes.append(process)
        process.wait_for(lambda: until in process.log_tail(), repr(until), timeout=240)
        return process

    def _run(self, *command):
        done = subprocess.run([*self._prefix, *command], capture_output=True, text=True)
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
        return done.stdout

    def shell(self, script):
        return self._run("bash", "-euo", "pipefail", "-c", self._localize(script))

    def run_python(self, program):
        return self._run(self.python, "-c", self._localize(program))

    def close(self):
        for process in self._processes:
            process.popen.terminate()
            process.popen.wait(60)
        shutil.rmtree(self.clone / "deltad-data", ignore_errors=True)
