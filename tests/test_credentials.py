"""The AWS credential chain. One mock on loopback plays S3, STS, the container agent and IMDS."""

import json
import re
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs

import pytest

from harness import Bucket, FaultProxy, free_port, wait_until
from harness.fault_proxy import Reply
from store_tool import open_store_fixture, s3_error  # noqa: F401

UNAVAILABLE, REFUSED = "STORE_UNAVAILABLE", "STORE_REFUSED"
ROLE = "arn:aws:iam::123456789012:role/lake"
IMDS_ROLES = "/latest/meta-data/iam/security-credentials/"


class Cloud:
    """Issues the keys id-1, id-2, ... and accepts any write to its bucket."""

    def __init__(self, folder):
        self.folder = folder
        self.token_file = folder / "token"
        self.token_file.write_text("first+token\n")
        self.lifetime_s = 3600
        self.issued = 0
        self.outage = None
        self.expired = set()
        self.server = FaultProxy(f"http://127.0.0.1:{free_port()}")
        self.server.rule(".*", "", self.respond, count=None)
        self.sources = {
            "web identity": {"AWS_WEB_IDENTITY_TOKEN_FILE": self.token_file, "AWS_ROLE_ARN": ROLE},
            "container": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.server.endpoint}/container",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": self.token_file,
            },
            "instance": {"AWS_EC2_METADATA_DISABLED": None},
        }

    def issue(self, token_name):
        self.issued += 1
        return {
            "AccessKeyId": f"id-{self.issued}",
            "SecretAccessKey": f"secret-{self.issued}",
            token_name: f"session-{self.issued}",
            "Expiration": (datetime.now(UTC) + timedelta(seconds=self.lifetime_s)).isoformat(),
        }

    def respond(self, request):
        if request.path.startswith("/lake/"):
            if signer_of(request)[0] in self.expired:
                return Reply(400, [], s3_error("ExpiredToken").encode())
            return Reply(200, [], b"")
        body = None if self.outage else self.credentials_for(request)
        return Reply(200, [], body.encode()) if body else self.outage or Reply(401, [], b"")

    def credentials_for(self, request):
        token, headers = self.token_file.read_text().strip(), request.headers
        has_session = headers["X-aws-ec2-metadata-token"] == "imds-session"
        match request.method, request.path:
            case "POST", "/sts":
                form = {name: value[0] for name, value in parse_qs(request.body.decode()).items()}
                wanted = {"Action": "AssumeRoleWithWebIdentity", "RoleArn": ROLE}
                if form.items() >= {**wanted, "WebIdentityToken": token}.items():
                    keys = "".join(f"<{k}>{v}</{k}>" for k, v in self.issue("SessionToken").items())
                    name = "AssumeRoleWithWebIdentity"
                    result = f"<{name}Result><Credentials>{keys}</Credentials></{name}Result>"
                    return f"<{name}Response>{result}</{name}Response>"
            case "GET", "/container" if headers["Authorization"] == token:
                return json.dumps(self.issue("Token"))
            case "PUT", "/latest/api/token" if headers["X-aws-ec2-metadata-token-ttl-seconds"]:
                return "imds-session"
            case "GET", path if has_session and path == IMDS_ROLES:
                return "lake-role\n"
            case "GET", path if has_session and path == f"{IMDS_ROLES}lake-role":
                return json.dumps({"Code": "Success", **self.issue("Token")})
        return None

    def signer(self, tool):
        """Writes, and returns the key id, session token and region that the write came with."""
        tool.ok("put")
        return signer_of(self.server.seen("PUT", "^/lake/")[-1])


def signer_of(request):
    scope = re.search("Credential=(.*?)/.*?/(.*?)/", request.headers["Authorization"])
    return scope[1], request.headers["X-Amz-Security-Token"], scope[2]


@pytest.fixture
def cloud(tmp_path):
    (tmp_path / ".aws").mkdir()
    mock = Cloud(tmp_path)
    yield mock
    mock.server.close()


@pytest.fixture
def chain(cloud, open_store):
    """Opens a store without keys. Whatever the chain decides, it can reach only the mock."""
    endpoint = cloud.server.endpoint
    defaults = {
        "HOME": cloud.folder,
        "AWS_CONFIG_FILE": None,
        "AWS_SHARED_CREDENTIALS_FILE": None,
        "AWS_ENDPOINT_URL_STS": f"{endpoint}/sts",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"{endpoint}/",
    }
    bucket = Bucket(endpoint, None, None, None, "lake")
    return lambda **variables: open_store(bucket, **{**defaults, **variables})


@pytest.fixture(params=["web identity", "container", "instance"])
def source(request, cloud):
    return cloud.sources[request.param]


def write_profile(cloud, key_id):
    text = f"[default]\naws_access_key_id={key_id}\naws_secret_access_key=s\n"
    (cloud.folder / ".aws/credentials").write_text(text)


def test_sources_are_tried_in_order(cloud, chain):
    variables = {}
    for name, path in ("instance", "/latest"), ("container", "/cont"), ("web identity", "/sts"):
        variables |= cloud.sources[name]
        cloud.server.requests.clear()
        assert cloud.signer(chain(**variables))[0] == f"id-{cloud.issued}"
        assert all(request.path.startswith(path) for request in cloud.server.requests[:-1])

    write_profile(cloud, "profile")
    assert cloud.signer(chain(**variables)) == ("profile", None, "us-east-1")
    variables |= {"AWS_ACCESS_KEY_ID": "env", "AWS_SECRET_ACCESS_KEY": "s"}
    variables |= {"AWS_SESSION_TOKEN": "t", "AWS_DEFAULT_REGION": "eu-west-1"}
    assert cloud.signer(chain(**variables)) == ("env", "t", "eu-west-1")
    variables |= {"STORE_KEY_ID": "own", "STORE_SECRET": "s", "AWS_REGION": "eu-west-2"}
    assert cloud.signer(chain(**variables)) == ("own", None, "eu-west-2")


def test_both_profile_files_are_read(cloud, chain):
    token = "t ;" + "x" * 2000
    (cloud.folder / ".aws/config").write_text(
        "[profile etl]\nregion = eu-north-1\naws_access_key_id = loses\ns3 =\n  region = nested\n"
        "[default]\nregion = other\n[etl]\nregion = not-a-profile\n"
    )
    (cloud.folder / "keys").write_text(
        "\ufeff[etl]\r\n# a comment\r\n  aws_access_key_id = wins\r\n  aws_secret_access_key=s\r\n"
        f"  aws_session_token = {token}\r\n[etl2]\r\naws_access_key_id = other\r\n"
    )
    tool = chain(AWS_PROFILE="etl", AWS_SHARED_CREDENTIALS_FILE="~/keys")
    assert cloud.signer(tool) == ("wins", token, "eu-north-1")


def test_a_profile_may_name_a_web_identity(cloud, chain):
    text = f"[default]\nrole_arn = {ROLE}\nweb_identity_token_file = {cloud.token_file}\n"
    (cloud.folder / ".aws/config").write_text(text)
    assert cloud.signer(chain())[:2] == ("id-1", "session-1")


@pytest.mark.parametrize("key", ["sso_session", "source_profile", "credential_process"])
def test_unsupported_profiles_are_refused_by_name(cloud, chain, key):
    write_profile(cloud, "not-the-role")
    (cloud.folder / ".aws/config").write_text(f"[default]\n{key} = x\n")
    chain(**cloud.sources["instance"]).fails(REFUSED, f"{key} is not supported", "put")
    assert cloud.server.requests == []


def test_a_broken_source_ends_the_chain(cloud, chain):
    # A name for the mock itself, but not one that the chain trusts without TLS.
    untrusted = cloud.server.endpoint.replace("127.0.0.1", "agent.localhost")
    for variables, text in [
        ({"AWS_ACCESS_KEY_ID": "alone"}, "AWS_SECRET_ACCESS_KEY"),
        ({"AWS_PROFILE": "absent"}, "profile 'absent'"),
        ({"AWS_WEB_IDENTITY_TOKEN_FILE": cloud.token_file}, "role ARN"),
        ({"AWS_WEB_IDENTITY_TOKEN_FILE": cloud.folder / "gone", "AWS_ROLE_ARN": ROLE}, "gone"),
        ({"AWS_CONTAINER_CREDENTIALS_FULL_URI": untrusted}, "https"),
        ({"AWS_EC2_METADATA_DISABLED": "TRUE"}, "no AWS credentials"),
    ]:
        chain(**{**cloud.sources["instance"], **variables}).fails(REFUSED, text, "get")
    assert cloud.server.requests == []


def test_threads_share_one_fetch(cloud, chain, source):
    tool = chain(**source)
    assert tool.ok("freshness") == "missing"
    assert cloud.server.requests == []
    tool.ok("put_at_once", threads=16)
    signers = [signer_of(request)[:2] for request in cloud.server.seen("PUT", "^/lake/")]
    assert signers == [("id-1", "session-1")] * 16
    assert (cloud.issued, tool.ok("freshness")) == (1, "fresh")


def test_credentials_are_renewed_before_they_expire(cloud, chain, source):
    cloud.lifetime_s = 2
    tool = chain(**source)
    assert cloud.signer(tool)[0] == "id-1"
    cloud.token_file.write_text("rotated")
    cloud.lifetime_s = 3600
    wait_until(lambda: tool.ok("freshness") == "ageing")
    assert cloud.signer(tool)[:2] == ("id-2", "session-2")


def test_old_credentials_serve_until_they_expire(cloud, chain):
    cloud.lifetime_s = 3
    tool = chain(**cloud.sources["container"], STORE_TIMEOUT_MS=1000)
    tool.ok("put")
    cloud.outage, cloud.lifetime_s = Reply(500, [], b""), 3600
    wait_until(lambda: tool.ok("freshness") == "ageing")
    assert cloud.signer(tool)[0] == "id-1"
    assert len(cloud.server.seen("GET", "/container")) == 2

    wait_until(lambda: tool.ok("freshness") == "missing")
    assert not tool.fails(UNAVAILABLE, "container", "put")["unanswered"]
    cloud.outage = None
    assert cloud.signer(tool)[0] == "id-2"


def test_keys_that_the_store_refuses_are_read_again(cloud, chain):
    write_profile(cloud, "old")
    tool = chain()
    tool.ok("put")
    cloud.expired.add("old")
    tool.fails(REFUSED, "ExpiredToken", "put")
    write_profile(cloud, "new")
    time.sleep(0.3)  # the pause between two reads
    assert cloud.signer(tool)[0] == "new"


def test_bad_answers_are_explained_without_secrets(cloud, chain):
    refusal = f"<ErrorResponse>{s3_error('InvalidIdentityToken', 'first+token')}</ErrorResponse>"
    cloud.outage = Reply(400, [], refusal.encode())
    chain(**cloud.sources["web identity"]).fails(REFUSED, "InvalidIdentityToken: ****", "get")

    cloud.outage = Reply(200, [], b'{"SecretAccessKey": hush}')
    tool = chain(**cloud.sources["container"], STORE_TIMEOUT_MS=250)
    assert "hush" not in tool.fails(UNAVAILABLE, "container", "get")["message"]

    cloud.outage, cloud.lifetime_s = None, -60
    chain(**cloud.sources["instance"]).fails(REFUSED, "clock", "get")
