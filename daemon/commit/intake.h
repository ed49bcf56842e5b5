/* How fronts change a log. Each call authorizes the principal, for the table and for the paths
 * inside the actions, checks the request off the loop, and hands it to the sequencer. `done` is
 * called once, on the loop, perhaps before the call returns. The arguments are copied. */
#pragma once

#include "daemon/catalog/table_log.h"
#include "daemon/commit/request.h"
#include "daemon/services.h"
#include "lib/buf.h"
#include "proto/create.h"

/* Publishes `bytes`, which it takes, as exactly that version; else ERR_VERSION_EXISTS. A table that
 * the catalog does not know is registered once this succeeds. */
void intake_put(const struct services *services, const struct put_request *request,
                struct buf *bytes, commit_done_fn *done, void *context);

/* For a retry that no longer has its bytes. Gives the first answer if `request->token` landed as
 * that version; else ERR_COMMIT_OUTCOME_UNKNOWN if the version is taken, else ERR_NOT_FOUND. With
 * `request->content` it asks after any version, by that. */
void intake_recall(const struct services *services, const struct put_request *request,
                   commit_done_fn *done, void *context);

/* Gives the table's newest version, once every commit that came before has ended for good. The
 * caller has authorized this. */
void intake_drain(const struct services *services, const char *table, commit_done_fn *done,
                  void *context);

/* Commits the transaction in `body`, which it takes, at the next version. */
void intake_commit(const struct services *services, const struct commit_request *request,
                   struct buf *body, commit_done_fn *done, void *context);

/* Writes version 0 of a new table, whose location the caller has authorized and reserved. A retry
 * with the same definition gets the first answer. */
void intake_create(const struct services *services, const struct commit_request *request,
                   const struct table_definition *definition, commit_done_fn *done, void *context);

/* Has the sequencer condemn `keys`, which must last until `done`: see task_condemn(). By then those
 * to be spared are out of the list. The caller has authorized this. */
void intake_condemn(const struct services *services, const char *table,
                    const struct log_anchor *plan, struct text_list *keys, commit_done_fn *done,
                    void *context);
