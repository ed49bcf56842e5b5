/* Verifies a request's SigV4 signature, from its Authorization header or its presigned URL. */
#pragma once

#include "daemon/http/server.h"
#include "lib/clock.h"
#include "lib/sigv4.h"

#define CLOCK_SKEW_MS_MAX (15 * MS_PER_MINUTE)
#define PRESIGNED_SECONDS_MAX (7 * SECONDS_PER_DAY)

/* What differs between AWS services: the name in the scope, and the words for each refusal. */
struct signed_service {
    const char *name;
    /* As S3 does: it takes presigned URLs, and the body's hash from x-amz-content-sha256. Otherwise
     * the caller sets the signature's `payload_hash` before it verifies. */
    bool streams_bodies;
    const struct error_kind *denied, *unsupported, *ambiguous, *malformed, *malformed_url, *skewed,
        *mismatched;
};

struct signature {
    const struct signed_service *service;

    /* What the request claims. All point into `text` or the request. */
    const char *key_id;
    struct sigv4_scope scope;
    const char *signed_headers;
    const char *claimed;
    const char *payload_hash;
    bool presigned;
    char *text;

    /* Once verified: what the signatures of an aws-chunked body start from. */
    bool verified;
    struct digest key;
    struct digest seed;
};

/* Reads the claim and checks its time. `signature` starts as `{0}`; signature_done() follows even
 * a failure. */
int signature_parse(struct signature *signature, const struct signed_service *service,
                    const struct http_request *request, int64_t now_ms, struct error *err);
/* It may have been made with either secret. `previous_secret` may be NULL. */
int signature_verify(struct signature *signature, const struct http_request *request,
                     const char *secret, const char *previous_secret, struct error *err);
void signature_done(struct signature *signature);

/* Whether a query parameter belongs to a presigned URL's signature. */
bool signature_owns_parameter(const char *name);
