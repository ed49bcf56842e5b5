/* AWS Signature Version 4, in pieces that serve both to sign and to verify:
 *
 *     struct digest key = sigv4_key(secret, &scope);
 *     struct digest signature = sigv4_sign(&key, &scope, &request);
 *
 * A verifier rebuilds the request from the headers that the client says it signed (and, for a
 * presigned URL, the query without X-Amz-Signature) and calls sigv4_matches(). */
#pragma once

#include <stdint.h>

#include "lib/digest.h"
#include "lib/uri.h"

#define SIGV4_ALGORITHM "AWS4-HMAC-SHA256"
#define SIGV4_UNSIGNED_PAYLOAD "UNSIGNED-PAYLOAD"
#define SIGV4_EMPTY_PAYLOAD "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

struct sigv4_time {
    char text[17]; /* 20260510T140000Z */
};

struct sigv4_time sigv4_time_format(int64_t epoch_ms);
bool sigv4_time_parse(const char *text, int64_t *ret_epoch_ms);

struct sigv4_scope {
    const char *time; /* as in X-Amz-Date; its first 8 bytes are the scope's date */
    const char *region;
    const char *service;
};

struct sigv4_header {
    const char *name;
    const char *value;
};

struct sigv4_request {
    const char *method;
    /* Signed as it is, so already encoded: for S3, uri_encode(decoded path, "/"). */
    const char *path;
    const struct uri_query *query; /* decoded, in any order; or NULL */
    /* All are signed. Any order and case; the values of a repeated name are joined in order. */
    const struct sigv4_header *headers;
    size_t header_count;
    const char *payload_hash; /* hexadecimal, or a word such as SIGV4_UNSIGNED_PAYLOAD */
};

/* Appends the query encoded and sorted, which is also fit to send. `query` may be NULL. */
void sigv4_canonical_query(struct buf *out, const struct uri_query *query);
/* Appends a header's value trimmed, with each run of blanks as one space. */
void sigv4_canonical_value(struct buf *out, const char *value);
void sigv4_canonical_request(struct buf *out, const struct sigv4_request *request);

/* The signing key. It is as secret as `secret`, for the scope's day. */
struct digest sigv4_key(const char *secret, const struct sigv4_scope *scope);

struct digest sigv4_sign(const struct digest *key, const struct sigv4_scope *scope,
                         const struct sigv4_request *request);

/* In an aws-chunked body each signature covers the one before it, starting from the request's.
 * `data_hash` is of the chunk's bytes; `trailer_hash` is of the `name:value\n` lines. */
struct digest sigv4_sign_chunk(const struct digest *key, const struct sigv4_scope *scope,
                               const struct digest *previous, const struct digest *data_hash);
struct digest sigv4_sign_trailer(const struct digest *key, const struct sigv4_scope *scope,
                                 const struct digest *previous, const struct digest *trailer_hash);

/* Whether `claimed` is `signature` in lower-case hexadecimal, in constant time. */
bool sigv4_matches(const struct digest *signature, const char *claimed);

/* Signs `request` and appends the value of its Authorization header. */
void sigv4_authorization(struct buf *out, const char *access_key_id, const char *secret,
                         const struct sigv4_scope *scope, const struct sigv4_request *request);
