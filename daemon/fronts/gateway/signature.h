/* Verifies a request's SigV4 signature, from its Authorization header or its presigned URL. */
#pragma once

#include "daemon/http/server.h"
#include "lib/sigv4.h"

#define CLOCK_SKEW_MS_MAX (15 * 60 * 1000)
#define PRESIGNED_SECONDS_MAX (7 * 24 * 3600)

struct signature {
    /* What the request claims. All point into `text` or the request. */
    const char *key_id;
    struct sigv4_scope scope;
    const char *signed_headers;
    const char *claimed;
    bool presigned;
    char *text;

    /* Once verified: what the signatures of an aws-chunked body start from. */
    bool verified;
    struct digest key;
    struct digest seed;
};

/* Reads the claim and checks its time. `signature` starts as `{0}`; signature_done() follows even
 * a failure. */
int signature_parse(struct signature *signature, const struct http_request *request, int64_t now_ms,
                    struct error *err);
int signature_verify(struct signature *signature, const struct http_request *request,
                     const char *secret, struct error *err);
void signature_done(struct signature *signature);

/* Whether a query parameter belongs to a presigned URL's signature. */
bool signature_owns_parameter(const char *name);
