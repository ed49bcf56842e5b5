/* Parses and verifies a request's signature, in its Authorization header or its presigned URL.
 *
 * The input's lines are the method, the target, and then headers as `name:value`. A request that is
 * refused only for its signature gets the right one, and must then pass as it is and no other way.
 */
#include "daemon/fronts/gateway/s3_error.h"
#include "tests/fuzz/fuzz.h"

#define NOW_MS INT64_C(1778421600000) /* 20260510T140000Z */
#define HEADERS_MAX 64
#define SECRET "the secret"

static bool refused_by_s3(const struct error *err)
{
    REQUIRE(err->kind->status == 400 || err->kind->status == 403);
    return refused(err, s3_error_kind(err->kind));
}

static void check_mismatch(struct signature signature, struct http_request request,
                           const char *secret)
{
    struct error err;

    REQUIRE(signature_verify(&signature, &request, secret, NULL, &err) < 0);
    refused(&err, ERR_S3_BAD_SIGNATURE);
    REQUIRE(!signature.verified);
}

static void check_changes(struct signature signature, const struct http_request *request)
{
    CLEANUP(freep) char *method = xasprintf("%sX", request->method);
    CLEANUP(freep) char *path = xasprintf("/x%s", request->raw_path);
    struct http_request changed = *request;

    check_mismatch(signature, *request, "another secret");
    changed.method = method;
    check_mismatch(signature, changed, SECRET);
    changed = *request;
    changed.raw_path = path;
    check_mismatch(signature, changed, SECRET);
}

static bool verify(const struct signed_service *service, const struct http_request *request)
{
    CLEANUP(signature_done) struct signature signature = {0};
    struct error err;

    if (signature_parse(&signature, service, request, NOW_MS, &err) < 0)
        return refused_by_s3(&err);
    if (!service->streams_bodies)
        signature.payload_hash = SIGV4_EMPTY_PAYLOAD;

    struct signature attempt = signature;
    if (signature_verify(&attempt, request, SECRET, NULL, &err) < 0 &&
        err.kind != ERR_S3_BAD_SIGNATURE)
        return refused_by_s3(&err);

    /* Even a failure leaves the signature that was expected. */
    struct digest_text right = digest_hex(&attempt.seed);
    signature.claimed = right.text;
    check_changes(signature, request);
    REQUIRE(signature_verify(&signature, request, "a newer secret", SECRET, &err) == 0);
    REQUIRE(signature.verified);
    return true;
}

static bool verify_for_each_service(const struct http_request *request)
{
    struct signed_service without_streams = s3_signing;

    without_streams.name = "dynamodb";
    without_streams.streams_bodies = false;
    return verify(&s3_signing, request) || verify(&without_streams, request);
}

bool fuzz_one(struct span input)
{
    CLEANUP(freep) char *text = xmemdup(input.data, input.length);
    CLEANUP(uri_query_done) struct uri_query query = {0};
    struct http_header headers[HEADERS_MAX];
    char *rest = text;
    struct http_request request = {.method = strsep(&rest, "\n"), .headers = headers};
    char *target = strsep(&rest, "\n");

    request.raw_path = strsep(&target, "?");
    if (!request.raw_path || (target && !uri_query_parse(&query, target)))
        return false;
    request.query = query;
    while (rest && request.header_count < HEADERS_MAX) {
        char *value = strsep(&rest, "\n");
        const char *name = strsep(&value, ":");

        if (value)
            headers[request.header_count++] = (struct http_header){name, value};
    }
    return verify_for_each_service(&request);
}
