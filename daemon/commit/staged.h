/* Commits to a managed table as engines make them: the engine writes a file into
 * `_delta_log/_staged_commits/`, and asks the catalog to make it a version. */
#pragma once

#include "daemon/commit/request.h"
#include "daemon/services.h"

struct staged_request {
    const struct principal *principal;
    const char *table; /* a location */
    int64_t version;
    const char *file_name; /* "<version, in 20 digits>.<UUID>.json", without its folder */
};

/* Authorizes the principal, reads the file, checks it and publishes it as that version. A retry
 * with the same file name gets the first answer. For the loop; `done` is called once, perhaps
 * before this returns. The request is copied. Among the refusals:
 *   ERR_VERSION_EXISTS  the version is another commit
 *   ERR_VERSION_GAP     the version before it does not exist
 *   ERR_INVALID_COMMIT  the table is not managed, or the file is misnamed, missing or breaks a rule
 * After one with a status of 500 or more, the commit may have landed. */
void staged_commit(const struct services *services, const struct staged_request *request,
                   commit_done_fn *done, void *context);
