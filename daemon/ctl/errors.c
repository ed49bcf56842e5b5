#include "daemon/ctl/errors.h"

#include <stdio.h>

#include "daemon/errors.h"
#include "lib/parquet/parquet.h"
#include "lib/text.h"

CTL_ERROR_KINDS(ERROR_KIND_DEFINE)

/* Scripts depend on these numbers. */
static const struct {
    int status;
    const struct error_kind *kind;
    const char *meaning;
} exits[] = {
    {1, ERR_INTERNAL, "any other failure"},
    {2, ERR_USAGE, "the command line is wrong"},
    {3, ERR_NOT_FOUND, "no such table, version, storage, job, hold or pin"},
    {4, ERR_CONFLICT, "a conflict, or it already exists"},
    {5, ERR_PERMISSION_DENIED, "the token is missing or wrong, or lacks a grant"},
    {6, ERR_UNAVAILABLE, "deltad cannot be reached or is not ready"},
    {7, ERR_INVALID_ARGUMENT, "the input is invalid"},
    {8, ERR_IN_DOUBT, "the commit may or may not have landed"},
    {9, ERR_UNHEALTHY, "check found damage"},
    {10, ERR_CANCELLED, "the job was cancelled"},
};

const struct error_kind *error_kind_of_status(long status)
{
    switch (status) {
    case 401:
    case 403:
        return ERR_PERMISSION_DENIED;
    case 404:
    case 410:
        return ERR_NOT_FOUND;
    case 409:
        return ERR_CONFLICT;
    case 424:
        return ERR_INTERNAL;
    case 429:
    case 502:
    case 503:
    case 504:
        return ERR_UNAVAILABLE;
    default:
        return status / 100 == 4 ? ERR_INVALID_ARGUMENT : ERR_INTERNAL;
    }
}

#define KIND_ROW(name, status) {#name, status},
#define API_ERROR_KINDS(X) \
    BASE_ERROR_KINDS(X) PARQUET_ERROR_KINDS(X) PROTO_ERROR_KINDS(X) DAEMON_ERROR_KINDS(X)

int error_of_failure(const json_t *failure, struct error *err)
{
    static const struct error_kind known[] = {API_ERROR_KINDS(KIND_ROW)};
    const char *code = json_get_text(failure, "code");
    const char *message = json_get_text(failure, "message");
    const struct error_kind *kind = ERR_INTERNAL;

    if (!code || !message)
        return error_set(err, kind, "deltad reported a failure without its cause");
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (text_equal(code, known[i].code))
            kind = error_kind_of_status(known[i].status);
    if (text_equal(code, "COMMIT_OUTCOME_UNKNOWN"))
        kind = ERR_IN_DOUBT;
    return error_set(err, kind, "%s: %s", code, message);
}

int exit_status_of(const struct error_kind *kind)
{
    for (size_t i = 0; i < ARRAY_LEN(exits); i++)
        if (exits[i].kind == kind)
            return exits[i].status;
    return EXIT_FAILURE;
}

void exit_statuses_print(void)
{
    puts("  0  success");
    for (size_t i = 0; i < ARRAY_LEN(exits); i++)
        printf("%3d  %s\n", exits[i].status, exits[i].meaning);
}
