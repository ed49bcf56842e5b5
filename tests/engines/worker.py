"""An engine in a process of its own, which takes one command at a time as a line of JSON.

Engines need versions of Python packages that cannot share a process, and Spark is slow to start.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

LOG_TAIL_CHARACTERS = 6000


class EngineError(Exception):
    """The engine reported that a command failed."""


class Worker:
    """Runs `script` from this folder. It starts in the background; the first call waits for it."""

    def __init__(self, script, directory, *arguments, packages=None, env=None):
        directory.mkdir(parents=True, exist_ok=True)
        self._command = [sys.executable, Path(__file__).with_name(script), *arguments]
        self._env = os.environ | (env or {}) | ({"PYTHONPATH": str(packages)} if packages else {})
        self._log = directory / "engine.log"
        self.start()

    def start(self):
        # Replies have a pipe of their own, since engines write to standard output.
        reading, writing = os.pipe()
        self._replies = os.fdopen(reading)
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._log.parent,
                env=self._env | {"REPLY_FD": str(writing)},
                pass_fds=[writing],
                text=True,
                start_new_session=True,
            )
        os.close(writing)

    def call(self, command, *arguments, **options):
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps([command, arguments, options]), file=self._process.stdin, flush=True)
        if not (line := self._replies.readline()):
            tail = self._log.read_text(errors="replace")[-LOG_TAIL_CHARACTERS:]
            raise RuntimeError(f"the engine exited:\n{tail}")
        reply = json.loads(line)
        if "error" in reply:
            raise EngineError(reply["error"])
        return reply["result"]

    def kill(self):
        """Sends SIGKILL to the process and its JVM."""
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def serve(*functions):
    """The process's side. It ends with its input."""
    commands = {function.__name__: function for function in functions}
    replies = os.fdopen(int(os.environ["REPLY_FD"]), "w")
    for line in sys.stdin:
        command, arguments, options = json.loads(line)
        try:
            reply = {"result": commands[command](*arguments, **options)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply, default=str), file=replies, flush=True)
    os._exit(0)
