/* How fronts change a log. Each call authorizes the principal, for the table and for the paths
 * inside the actions, checks the request off the loop, and hands it to the sequencer. `done` is
 * called once, on the loop, perhaps before the call returns. The arguments are copied. */
#pragma once

#include "daemon/services.h"
#include "lib/buf.h"

#define COMMIT_BYTES_MAX (256 * MIB)
#define IDEMPOTENCY_KEY_BYTES_MAX 255

struct commit_answer {
    const struct error *err; /* NULL: the commit is in the bucket */
    int64_t version;
    const char *etag; /* of the commit's object; "" if that has been cleaned up */
};

typedef void commit_done_fn(void *context, const struct commit_answer *answer);

struct put_request {
    const struct principal *principal;
    const char *table; /* a location */
    int64_t version;
    const char *token; /* the front's own mark of a retry, or NULL */
    /* An unconditional write: the same bytes already there are a success, whoever wrote them. */
    bool accept_identical;
    const char *const *metadata; /* as in struct store_write */
};

/* Publishes `bytes`, which it takes, as exactly that version; else ERR_VERSION_EXISTS. A table that
 * the catalog does not know is registered once this succeeds. */
void intake_put(const struct services *services, const struct put_request *request,
                struct buf *bytes, commit_done_fn *done, void *context);

struct commit_request {
    const struct principal *principal;
    const char *table;           /* a location */
    const char *idempotency_key; /* or NULL */
};

/* Commits the transaction in `body`, which it takes, at the next version. */
void intake_commit(const struct services *services, const struct commit_request *request,
                   struct buf *body, commit_done_fn *done, void *context);
