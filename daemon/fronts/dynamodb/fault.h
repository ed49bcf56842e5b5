/* Errors in DynamoDB's own words. Only names that both clients handle well are here: delta-rs
 * panics on those of throttling, and recurses without end on InternalServerError and
 * TransactionConflictException. */
#pragma once

#include "daemon/fronts/signature.h"

#define DDB_ERROR_KINDS(X)                                           \
    X(DDB_ACCESS_DENIED, "AccessDeniedException", 400)               \
    X(DDB_BAD_SIGNATURE, "InvalidSignatureException", 400)           \
    X(DDB_CONDITION_FAILED, "ConditionalCheckFailedException", 400)  \
    X(DDB_INCOMPLETE_SIGNATURE, "IncompleteSignatureException", 400) \
    X(DDB_UNKNOWN_KEY_ID, "UnrecognizedClientException", 400)        \
    X(DDB_VALIDATION, "ValidationException", 400)                    \
    X(DDB_UNAVAILABLE, "ServiceUnavailable", 503)

#define DDB_ERROR_KIND_DECLARE(name, code, status) ERROR_KIND_DECLARE(name, status)
DDB_ERROR_KINDS(DDB_ERROR_KIND_DECLARE)

extern const struct signed_service ddb_signing;

/* The DynamoDB kind for any kind. Writers take a failed condition to mean "try the next version",
 * so of the daemon's own kinds only ERR_VERSION_EXISTS becomes that. */
const struct error_kind *ddb_error_kind(const struct error_kind *kind);
