/* The daemon's kinds of error. */
#pragma once

#include "proto/errors.h"

#define DAEMON_ERROR_KINDS(X)                                                 \
    X(LOCATION_OUTSIDE_STORAGE, 400)                                          \
    X(VERSION_GAP, 400) /* the version before it does not exist */            \
    X(TABLE_RELEASED, 403)                                                    \
    X(TABLE_NOT_FOUND, 404)                                                   \
    X(JOB_NOT_FOUND, 404)                                                     \
    X(TABLE_ALREADY_EXISTS, 409)                                              \
    X(LOCATION_OVERLAP, 409)                                                  \
    X(VERSION_EXISTS, 409) /* another writer's commit is there, readable */   \
    X(READ_VERSION_TOO_OLD, 409)                                              \
    X(FILE_CONDEMNED, 409) /* maintenance has deleted it, or is about to */   \
    X(FILES_MISSING, 409)                                                     \
    X(TABLE_CHANGED, 409)                                                     \
    X(MIRROR_DAMAGED, 409)                                                    \
    X(RANGE_NOT_SATISFIABLE, 416)                                             \
    X(IDEMPOTENCY_KEY_REUSED, 422)                                            \
    X(SPARK_FAILED, 424)                                                      \
    X(OUT_OF_MEMORY, 500) /* a worker reached its cap */                      \
    X(WORKER_CRASHED, 500)                                                    \
    X(WORKER_LOST, 503)            /* killed, or hung */                      \
    X(COMMIT_OUTCOME_UNKNOWN, 503) /* it may land yet: send the same again */ \
    X(TABLE_FROZEN, 503)                                                      \
    X(NOT_OWNER, 503)                                                         \
    X(STATE_UNAVAILABLE, 503)

DAEMON_ERROR_KINDS(ERROR_KIND_DECLARE)
