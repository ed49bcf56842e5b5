#include "daemon/fronts/signature.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/fronts/headers.h"
#include "lib/clock.h"
#include "lib/text.h"

#define DATE_BYTES 8

bool signature_owns_parameter(const char *name)
{
    return word_listed("X-Amz-Algorithm X-Amz-Credential X-Amz-Date X-Amz-Expires "
                       "X-Amz-SignedHeaders X-Amz-Signature X-Amz-Security-Token "
                       "X-Amz-Content-Sha256 AWSAccessKeyId Signature Expires",
                       name);
}

static const struct error_kind *malformed(const struct signature *signature)
{
    return signature->presigned ? signature->service->malformed_url : signature->service->malformed;
}

/* Cuts up KEY/DATE/REGION/SERVICE/aws4_request, from the right. */
static int parse_credential(struct signature *signature, char *credential, struct error *err)
{
    const char *parts[4];

    for (size_t i = ARRAY_LEN(parts); i-- > 0;) {
        char *slash = strrchr(credential, '/');
        if (!slash)
            return error_set(err, malformed(signature),
                             "the credential is not KEY/DATE/REGION/%s/aws4_request",
                             signature->service->name);
        *slash = '\0';
        parts[i] = slash + 1;
    }
    if (!text_equal(parts[2], signature->service->name) || !text_equal(parts[3], "aws4_request"))
        return error_set(err, malformed(signature),
                         "the credential's scope must end in %s/aws4_request",
                         signature->service->name);
    if (strlen(parts[0]) != DATE_BYTES || !text_after(signature->scope.time, parts[0]))
        return error_set(err, malformed(signature),
                         "the credential's date is not that of X-Amz-Date");
    signature->key_id = credential;
    signature->scope.region = parts[1];
    signature->scope.service = parts[2];
    return 0;
}

static int only_version_4(const struct signature *signature, struct error *err)
{
    return error_set(err, signature->service->unsupported,
                     "sign with " SIGV4_ALGORITHM " (in boto3, signature_version='s3v4')");
}

static int parse_header(struct signature *signature, const struct http_request *request,
                        const char *authorization, struct error *err)
{
    const char *fields = text_after(authorization, SIGV4_ALGORITHM " ");
    char *credential = NULL;

    if (!fields)
        return only_version_4(signature, err);
    signature->text = xstrdup(fields);
    for (char *rest = signature->text; rest;) {
        char *value = strsep(&rest, ",");
        const char *name = text_trim(strsep(&value, "="));

        if (value && text_equal(name, "Credential"))
            credential = text_trim(value);
        else if (value && text_equal(name, "SignedHeaders"))
            signature->signed_headers = text_trim(value);
        else if (value && text_equal(name, "Signature"))
            signature->claimed = text_trim(value);
    }
    signature->scope.time = request_header(request, "x-amz-date");
    if (!credential || !signature->signed_headers || !signature->claimed || !signature->scope.time)
        return error_set(err, signature->service->malformed,
                         "a signed request needs Credential, SignedHeaders and Signature in its "
                         "Authorization header, and an X-Amz-Date header");
    signature->payload_hash = request_header(request, "x-amz-content-sha256");
    if (signature->service->streams_bodies && !signature->payload_hash)
        return error_set(err, signature->service->unsupported,
                         "the header x-amz-content-sha256 is missing");
    return parse_credential(signature, credential, err);
}

static int parse_query(struct signature *signature, const struct uri_query *query,
                       struct error *err)
{
    if (!text_equal(uri_query_get(query, "X-Amz-Algorithm"), SIGV4_ALGORITHM))
        return only_version_4(signature, err);
    signature->payload_hash = SIGV4_UNSIGNED_PAYLOAD;
    signature->text = xstrdup(uri_query_get(query, "X-Amz-Credential"));
    signature->signed_headers = uri_query_get(query, "X-Amz-SignedHeaders");
    signature->claimed = uri_query_get(query, "X-Amz-Signature");
    signature->scope.time = uri_query_get(query, "X-Amz-Date");
    if (!signature->text || !signature->signed_headers || !signature->claimed ||
        !signature->scope.time)
        return error_set(err, signature->service->malformed_url,
                         "a presigned URL needs X-Amz-Credential, X-Amz-Date, "
                         "X-Amz-SignedHeaders and X-Amz-Signature");
    return parse_credential(signature, signature->text, err);
}

static int check_time(const struct signature *signature, const struct uri_query *query,
                      int64_t now_ms, struct error *err)
{
    const char *expires = uri_query_get(query, "X-Amz-Expires");
    int64_t signed_ms, lifetime_s;

    if (!sigv4_time_parse(signature->scope.time, &signed_ms))
        return error_set(err, malformed(signature), "X-Amz-Date is not like 20260510T140000Z");
    if (signed_ms > now_ms + CLOCK_SKEW_MS_MAX ||
        (!signature->presigned && signed_ms < now_ms - CLOCK_SKEW_MS_MAX))
        return error_set(err, signature->service->skewed,
                         "the request was signed at %s, but it is %s here",
                         time_format(signed_ms).text, time_format(now_ms).text);
    if (!signature->presigned)
        return 0;
    if (!expires || !text_to_int64(expires, &lifetime_s) || lifetime_s < 0 ||
        lifetime_s > PRESIGNED_SECONDS_MAX)
        return error_set(err, signature->service->malformed_url,
                         "X-Amz-Expires must be from 0 to %" PRId64 " seconds",
                         PRESIGNED_SECONDS_MAX);
    if (now_ms > signed_ms + lifetime_s * 1000)
        return error_set(err, signature->service->denied, "the presigned URL has expired");
    return 0;
}

int signature_parse(struct signature *signature, const struct signed_service *service,
                    const struct http_request *request, int64_t now_ms, struct error *err)
{
    const char *authorization = request_header(request, "Authorization");

    signature->service = service;
    signature->presigned =
        service->streams_bodies && (uri_query_get(&request->query, "X-Amz-Algorithm") ||
                                    uri_query_get(&request->query, "AWSAccessKeyId"));
    if (!authorization && !signature->presigned)
        return error_set(err, signature->service->denied,
                         "the request is not signed; use a principal's name as the access key id "
                         "and its secret as the secret key");
    if (authorization && signature->presigned)
        return error_set(err, signature->service->ambiguous,
                         "sign in the Authorization header or in the URL, not in both");
    if ((authorization ? parse_header(signature, request, authorization, err)
                       : parse_query(signature, &request->query, err)) < 0)
        return -1;
    return check_time(signature, &request->query, now_ms, err);
}

static bool is_signed(const struct signature *signature, const char *name)
{
    size_t wanted = strlen(name);

    for (const char *at = signature->signed_headers; *at; at += strspn(at, ";")) {
        size_t length = strcspn(at, ";");
        if (length == wanted && strncasecmp(at, name, length) == 0)
            return true;
        at += length;
    }
    return false;
}

static int select_headers(const struct signature *signature, const struct http_request *request,
                          struct sigv4_header *selected, size_t *ret_count, struct error *err)
{
    size_t count = 0;

    if (!is_signed(signature, "host") || !request_header(request, "host"))
        return error_set(err, signature->service->denied,
                         "the header Host must be sent and signed");
    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];

        if (is_signed(signature, header->name))
            selected[count++] = (struct sigv4_header){header->name, header->value};
        else if (word_listed("x-amz-*", header->name))
            return error_set(err, signature->service->denied, "the header %s is not signed",
                             header->name);
    }
    *ret_count = count;
    return 0;
}

static bool matches(struct signature *signature, const struct sigv4_request *request)
{
    signature->seed = sigv4_sign(&signature->key, &signature->scope, request);
    return sigv4_matches(&signature->seed, signature->claimed);
}

/* Some clients sign the path as they send it, others its canonical spelling. Both name one key. */
static bool matches_either_path(struct signature *signature, struct sigv4_request request)
{
    if (matches(signature, &request))
        return true;

    CLEANUP(freep) char *decoded = uri_decode(request.path, strlen(request.path));
    CLEANUP(buf_done) struct buf canonical = {0};
    if (!decoded)
        return false;
    uri_encode(&canonical, decoded, "/");
    request.path = buf_text(&canonical);
    return matches(signature, &request);
}

/* Leaves the key in `signature`, for the chunks of the body. */
static bool is_made_with(struct signature *signature, struct sigv4_request request,
                         const char *secret)
{
    signature->key = sigv4_key(secret, &signature->scope);
    return matches_either_path(signature, request);
}

int signature_verify(struct signature *signature, const struct http_request *request,
                     const char *secret, const char *previous_secret, struct error *err)
{
    CLEANUP(freep)
    struct sigv4_header *headers = xcalloc(request->header_count + 1, sizeof(*headers));
    CLEANUP(uri_query_done) struct uri_query query = {0};
    struct sigv4_request covered = {
        .method = request->method,
        .path = request->raw_path,
        .query = &query,
        .headers = headers,
        .payload_hash = signature->payload_hash,
    };

    if (select_headers(signature, request, headers, &covered.header_count, err) < 0)
        return -1;
    for (size_t i = 0; i < request->query.count; i++) {
        const struct uri_parameter *parameter = &request->query.items[i];
        if (!signature->presigned || !text_equal(parameter->name, "X-Amz-Signature"))
            uri_query_add(&query, parameter->name, parameter->value);
    }
    if (!is_made_with(signature, covered, secret) &&
        !(previous_secret && is_made_with(signature, covered, previous_secret)))
        return error_set(err, signature->service->mismatched,
                         "the signature does not match; check the secret of principal '%s', and "
                         "that no proxy changes the Host header or the path",
                         signature->key_id);
    signature->verified = true;
    return 0;
}

void signature_done(struct signature *signature)
{
    free(signature->text);
    explicit_bzero(signature, sizeof(*signature));
}
