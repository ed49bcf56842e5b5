/* Errors in S3's own words. Clients act on the code and the status, so both are S3's. */
#pragma once

#include "daemon/fronts/signature.h"
#include "lib/buf.h"
#include "lib/error.h"

#define S3_ERROR_KINDS(X)                                          \
    X(S3_BAD_AUTHORIZATION, "AuthorizationHeaderMalformed", 400)   \
    X(S3_BAD_DIGEST, "BadDigest", 400)                             \
    X(S3_BAD_PRESIGNING, "AuthorizationQueryParametersError", 400) \
    X(S3_ENTITY_TOO_LARGE, "EntityTooLarge", 400)                  \
    X(S3_EXPIRED_TOKEN, "ExpiredToken", 400)                       \
    X(S3_INCOMPLETE_BODY, "IncompleteBody", 400)                   \
    X(S3_INVALID_ARGUMENT, "InvalidArgument", 400)                 \
    X(S3_INVALID_DIGEST, "InvalidDigest", 400)                     \
    X(S3_INVALID_REQUEST, "InvalidRequest", 400)                   \
    X(S3_KEY_TOO_LONG, "KeyTooLongError", 400)                     \
    X(S3_MALFORMED_XML, "MalformedXML", 400)                       \
    X(S3_SHA256_MISMATCH, "XAmzContentSHA256Mismatch", 400)        \
    X(S3_ACCESS_DENIED, "AccessDenied", 403)                       \
    X(S3_BAD_SIGNATURE, "SignatureDoesNotMatch", 403)              \
    X(S3_CLOCK_SKEW, "RequestTimeTooSkewed", 403)                  \
    X(S3_UNKNOWN_KEY_ID, "InvalidAccessKeyId", 403)                \
    X(S3_NO_SUCH_BUCKET, "NoSuchBucket", 404)                      \
    X(S3_NO_SUCH_UPLOAD, "NoSuchUpload", 404)                      \
    X(S3_BUCKET_OWNED, "BucketAlreadyOwnedByYou", 409)             \
    X(S3_MISSING_LENGTH, "MissingContentLength", 411)              \
    X(S3_PRECONDITION_FAILED, "PreconditionFailed", 412)           \
    X(S3_INTERNAL, "InternalError", 500)                           \
    X(S3_NOT_IMPLEMENTED, "NotImplemented", 501)                   \
    X(S3_UNAVAILABLE, "ServiceUnavailable", 503)

#define S3_ERROR_KIND_DECLARE(name, code, status) ERROR_KIND_DECLARE(name, status)
S3_ERROR_KINDS(S3_ERROR_KIND_DECLARE)

extern const struct signed_service s3_signing;

/* The S3 kind for any kind. Writers take 409 and 412 to mean "try the next version", so of the
 * daemon's own kinds only ERR_VERSION_EXISTS becomes one of those. */
const struct error_kind *s3_error_kind(const struct error_kind *kind);

/* Appends `<Code>` and `<Message>`. */
void s3_error_fields(struct buf *out, const char *code, const char *message);
