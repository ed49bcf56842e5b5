"""The webhook for failed jobs, against a mock."""

import base64
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import certificates, free_port, wait_until
from jobs import result_of, run_job, submit
from monitoring import scrape
from tables import create, ok, write_log

SECRET = "T0KEN-of-the-hook"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.headers, body))
        self.server.may_answer.wait()
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status:
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    """Answers with its `statuses`, where None is no answer, and then with 200."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.seen, server.statuses, server.may_answer = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/hooks/{SECRET}"
        server.may_answer.set()
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture
def start(make_deltad):
    """A daemon on whose table `t` a checkpoint fails."""
    daemons = []

    def start(url, timeout="500ms", **keys):
        keys |= {"url": url} if url else {}
        daemons.append(make_deltad(sections={"webhook": {"timeout": timeout, **keys}}))
        protocol = {"minReaderVersion": 1, "minWriterVersion": 7}
        unknown = {"protocol": protocol | {"writerFeatures": ["<!channel>`&"]}}
        write_log(create(daemons[-1]).removeprefix("file://"), [unknown], first=1)
        return daemons[-1]

    yield start
    assert not any(SECRET in daemon.log for daemon in daemons)


def notices(deltad):
    """How many were delivered, and how many dropped."""
    now = scrape(deltad)
    name = 'deltad_webhook_notices_total{{outcome="{}"}}'.format
    return now[name("delivered")], now[name("dropped")]


def await_notices(deltad, delivered, dropped):
    wait_until(lambda: notices(deltad) == (delivered, dropped), "the notices")


def test_only_a_failed_job_is_posted(start, hook):
    deltad = start(hook.url.replace("//", f"//user:{SECRET}@"), timeout="10s")
    create(deltad, "sound")
    result_of(deltad, "checkpoint", "sound")
    job = run_job(deltad, "checkpoint")
    await_notices(deltad, 1, 0)

    ((path, headers, body),) = hook.seen
    assert path == f"/hooks/{SECRET}"
    assert headers["Content-Type"] == "application/json"
    assert base64.b64decode(headers["Authorization"].split()[1]).decode() == f"user:{SECRET}"
    del job["request"]
    assert (body["event"], body["job"]) == ("job_failed", job)
    assert body["text"].startswith("deltad: checkpoint of `main.default.t` failed")
    assert "&lt;!channel&gt;'&amp;" in body["text"]


@pytest.mark.optimised
def test_a_notice_beyond_the_hundred_that_wait_is_dropped(start, hook):
    hook.may_answer.clear()
    deltad = start(hook.url, timeout="1h")
    for _ in range(1 + 100 + 1):
        run_job(deltad, "checkpoint")
    await_notices(deltad, 0, 1)
    hook.may_answer.set()
    await_notices(deltad, 101, 1)
    assert "too many notices" in deltad.log


@pytest.mark.parametrize(
    ("statuses", "attempts", "complaint"),
    [([503, None, 429], 4, None), ([500] * 9, 5, 500), ([404], 1, 404), ([307], 1, 307)],
)
def test_only_passing_faults_are_retried_and_not_for_ever(
    start, hook, statuses, attempts, complaint
):
    hook.statuses += statuses
    deltad = start(hook.url)
    job = run_job(deltad, "checkpoint")
    await_notices(deltad, not complaint, bool(complaint))
    assert len(hook.seen) == attempts
    assert (f"not told of job {job['id']}: it answered {complaint}" in deltad.log) == bool(
        complaint
    )


def test_a_receiver_that_is_down_is_not_named_in_the_log(start):
    deltad = start(f"http://127.0.0.1:{free_port()}/{SECRET}", timeout="50ms")
    run_job(deltad, "checkpoint")
    await_notices(deltad, 0, 1)
    assert "127.0.0.1" not in deltad.log.partition("the webhook was not told")[2]


def test_a_receiver_that_hangs_times_out(start, hook):
    hook.may_answer.clear()
    deltad = start(hook.url, timeout="100ms")
    run_job(deltad, "checkpoint")
    await_notices(deltad, 0, 1)
    assert "Timeout" in deltad.log


def test_the_queue_is_bounded_and_keeps_its_order(start, hook):
    hook.may_answer.clear()
    deltad = start(hook.url, timeout="10m")
    for n in range(104):
        ok(submit(deltad, "vacuum", key=str(n)), 202)
    assert deltad.delete("/v1/tables/t").ok
    await_notices(deltad, 0, 3)
    hook.may_answer.set()
    await_notices(deltad, 101, 3)
    failed = re.findall(r"failed.* job=([-0-9a-f]+)", deltad.log)
    assert [body["job"]["id"] for *_, body in hook.seen] == failed[:101]


def test_the_url_may_come_from_a_file(start, hook, tmp_path):
    (tmp_path / "url").write_text(hook.url + "\n")
    deltad = start(None, timeout="10s", url_file=tmp_path / "url")
    run_job(deltad, "checkpoint")
    await_notices(deltad, 1, 0)


@pytest.mark.parametrize("waiting_for", ["an answer", "a retry"])
def test_a_notice_does_not_hold_up_a_stop(start, hook, waiting_for):
    hook.statuses.append(503)
    if waiting_for == "an answer":
        hook.may_answer.clear()
    deltad = start(hook.url, timeout="1h")
    jobs = [run_job(deltad, "checkpoint") for _ in range(2)]
    wait_until(lambda: hook.seen, "the first attempt")
    deltad.stop()
    assert all(f"job {job['id']}: deltad is stopping" in deltad.log for job in jobs)


def test_https_needs_a_trusted_certificate(start, hook, tmp_path):
    certificates.issue(tmp_path / "cert", tmp_path / "key")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    hook.socket = context.wrap_socket(hook.socket, server_side=True)
    url = hook.url.replace("http", "https")

    wary = start(url, timeout="200ms")
    run_job(wary, "checkpoint")
    await_notices(wary, 0, 1)
    assert hook.seen == []
    trusting = start(url, timeout="10s", ca_file=certificates.authority())
    run_job(trusting, "checkpoint")
    await_notices(trusting, 1, 0)


@pytest.mark.parametrize(
    "url", ["ftp://127.0.0.1/", "127.0.0.1/", "http:///", "http://127.0.0.1/ "]
)
def test_a_bad_url_is_refused_without_being_shown(make_deltad, url):
    deltad = make_deltad(sections={"webhook": {"url": url + SECRET}}, wait_for=None)
    wait_until(lambda: "not a valid http:// or https:// URL" in deltad.log, "the refusal")
    with pytest.raises(AssertionError, match="exited"):
        deltad.stop()
    assert SECRET not in deltad.log
