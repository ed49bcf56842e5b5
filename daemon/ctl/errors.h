/* deltactl's own kinds of error, and the exit status of every kind. */
#pragma once

#include "lib/json.h"

#define CTL_ERROR_KINDS(X) \
    X(USAGE, 400)          \
    X(CONFLICT, 409)       \
    X(UNHEALTHY, 422)      \
    X(CANCELLED, 409)      \
    X(IN_DOUBT, 503) /* a commit may have landed */

CTL_ERROR_KINDS(ERROR_KIND_DECLARE)

/* The kind that an HTTP status other than 2xx stands for. */
const struct error_kind *error_kind_of_status(long status);

/* Fails with deltad's `{code, message}`, where no HTTP status came with it. */
int error_of_failure(const json_t *failure, struct error *err);

int exit_status_of(const struct error_kind *kind);
void exit_statuses_print(void);
