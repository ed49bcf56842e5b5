"""Sends generated requests to one operation of openapi.yaml, and checks each reply against it."""

import contextlib
import re
import sys
from random import Random

import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from worker import serve

SCHEMA = schemathesis.openapi.from_path(sys.argv[1])
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_headers_conformance,
    response_schema_conformance,
]
PARTS = ("path_parameters", "query", "headers", "body")
ABSOLUTE = re.compile(r"\s*(/|%2f|(file|s3[an]?):|\w+://)", re.I)
WAIT_SECONDS_MAX = 300
SCALARS = (
    st.none()
    | st.booleans()
    | st.sampled_from([0, -1, 2**31, 2**63 - 1, -(2**63), 1e308, "9223372036854775807"])
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
)

schemathesis.serializer.alias("application/x-amz-json-1.0", "application/json")


@schemathesis.serializer("application/x-ndjson", "application/vnd.apache.parquet")
def raw_bytes(_context, value):
    value = getattr(value, "data", value)
    return value if isinstance(value, bytes) else str(value).encode(errors="replace")


def confined(value, folder):
    """With no text that names a place outside the folder."""
    if isinstance(value, dict):
        return {key: confined(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [confined(item, folder) for item in value]
    if not isinstance(value, str):
        return value
    value = re.sub(r"(\.|%2e){2}", "__", value, flags=re.I)
    return f"{folder}/{value.lstrip('/')}" if ABSOLUTE.match(value) else value


def shorten_wait(query):
    with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
        wait = query["wait"]
        if 0.01 < float(wait[0] if isinstance(wait, list) and wait else wait) <= WAIT_SECONDS_MAX:
            query["wait"] = 0.01


def mixed(generated, real, random):
    """Most often with real values, without which few requests would find a table or a job."""
    if not isinstance(real, dict):
        return real if random.random() < 0.3 else generated
    if not isinstance(generated, dict | requests.structures.CaseInsensitiveDict):
        return generated
    kept = {key: item for key, item in generated.items() if random.random() < 0.8}
    return kept | {key: item for key, item in real.items() if random.random() < 0.8}


def altered(value, scalar, random):
    """With `scalar` for one member. It reaches inside actions and schemas, which are only objects
    to the description."""
    if not isinstance(value, dict | list) or not value:
        return scalar
    copy = value.copy()
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = scalar if random.random() < 0.1 else altered(copy[key], scalar, random)
    return copy


def decoded(request):
    """JSON cannot carry bytes, so a body of them comes as hexadecimal."""
    body = request.get("body")
    return request | {"body": bytes.fromhex(body)} if isinstance(body, str) else request


class Run:
    def __init__(self, url, operation):
        self.url, self.operation = url, operation
        self.session = requests.Session()
        self.statuses, self.failures = [], []

    def send(self, case):
        response = case.call(
            base_url=self.url, session=self.session, allow_redirects=False, timeout=120
        )
        self.statuses.append(response.status_code)
        try:
            case.validate_response(response, checks=CHECKS)
        except FailureGroup as group:
            causes = "; ".join(f"{cause.title}: {cause.message}" for cause in group.exceptions)
            request = response.request
            self.failures.append(
                f"{request.method} {request.url[:500]} {request.body!r:.1000}\n"
                f"{response.status_code} {response.content[:500]}\n{causes[:1000]}"
            )

    def generate(self, mode, folder, real, seed_number, examples):
        random = Random(seed_number)

        @seed(seed_number)
        @settings(
            max_examples=examples,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(self.operation.as_strategy(mode), SCALARS)
        def attempt(case, scalar):
            request = random.choice(real)
            for part in PARTS:
                value = confined(getattr(case, part), folder)
                if part == "path_parameters":
                    value = request[part] if part in request and random.random() < 0.8 else value
                elif part in request and random.random() < 0.7:
                    value = mixed(value, request[part], random)
                setattr(case, part, value)
            if isinstance(request.get("body"), dict) and random.random() < 0.3:
                case.body = altered(request["body"], confined(scalar, folder), random)
            # Most generated keys are not UTF-8, and would hide the rest of the request.
            if random.random() < 0.6:
                case.headers.pop("Idempotency-Key", None)
            shorten_wait(case.query)
            self.send(case)

        attempt()


def drive(url, operation_id, folder, real, seed_number, examples):
    """Sends the first of the `real` requests as it is, then generated ones with parts of any."""
    operation = SCHEMA.find_operation_by_id(operation_id)
    real = [decoded(request) for request in real]
    run = Run(url, operation)

    media_type = next((body.media_type for body in operation.body), None)
    run.send(operation.Case(**real[0], media_type=media_type))
    if not (operation.body or operation.query or operation.path_parameters):
        examples = 1
    run.generate(GenerationMode.POSITIVE, folder, real, seed_number, examples)
    if operation.body or operation.query:
        run.generate(GenerationMode.NEGATIVE, folder, real, seed_number, examples)
    return {"statuses": run.statuses, "failures": run.failures}


serve(drive)
