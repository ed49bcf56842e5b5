/* The protocol's kinds of error. Those with status 409 are conflicts: ordinary outcomes. */
#pragma once

#include "lib/error.h"

#define PROTO_ERROR_KINDS(X)              \
    X(INVALID_COMMIT, 400)                \
    X(INVALID_SCHEMA, 400)                \
    X(SCHEMA_MISMATCH, 400)               \
    X(UNSUPPORTED_FEATURE, 400)           \
    X(VERSION_NOT_FOUND, 404)             \
    X(CONCURRENT_APPEND, 409)             \
    X(CONCURRENT_DELETE_READ, 409)        \
    X(CONCURRENT_DELETE_DELETE, 409)      \
    X(CONCURRENT_TRANSACTION, 409)        \
    X(CONCURRENT_DOMAIN_METADATA, 409)    \
    X(METADATA_CHANGED, 409)              \
    X(PROTOCOL_CHANGED, 409)              \
    X(TRANSACTION_ALREADY_COMMITTED, 409) \
    X(CORRUPT_LOG, 422)

PROTO_ERROR_KINDS(ERROR_KIND_DECLARE)
