"""Calls lib/store through tests/unit/store/tool.c."""

import contextlib
import json
import os
import subprocess

import pytest


def store_environment(bucket, **overrides):
    """The variables of tests/unit/store/environment.h. An override of None unsets one."""
    variables = {
        **os.environ,
        "STORE_URL": bucket.url,
        "STORE_ENDPOINT": bucket.endpoint,
        "STORE_REGION": bucket.region,
        "STORE_KEY_ID": bucket.access_key_id,
        "STORE_SECRET": bucket.secret_access_key,
        **overrides,
    }
    return {name: str(value) for name, value in variables.items() if value is not None}


def s3_error(code, message="", extra=""):
    return f"<Error><Code>{code}</Code><Message>{message}</Message>{extra}</Error>"


class StoreTool:
    def __init__(self, build_dir, environment):
        self.root = environment["STORE_URL"]
        self.process = subprocess.Popen(
            [build_dir / "tests/unit/store/store_tool"],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def call(self, operation, key="a", **arguments):
        request = {"operation": operation, "url": f"{self.root}/{key}", **arguments}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def ok(self, operation, key="a", **arguments):
        result = self.call(operation, key, **arguments)
        assert "error" not in result, result
        return result.get("value")

    def fails(self, error, text, operation, key="a", /, **arguments):
        result = self.call(operation, key, **arguments)
        assert result.get("error") == error and text in result["message"], result
        return result

    def close(self):
        self.process.communicate(timeout=30)
        assert self.process.returncode == 0


@pytest.fixture(name="open_store")
def open_store_fixture(build_dir):
    """Takes the arguments of store_environment. After the test each tool must exit cleanly."""
    with contextlib.ExitStack() as stack:
        yield lambda bucket, **overrides: stack.enter_context(
            contextlib.closing(StoreTool(build_dir, store_environment(bucket, **overrides)))
        )
