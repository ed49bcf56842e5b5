/* A request on its way through the sequencer. Making one parses it, so that happens off the loop.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/catalog/table_log.h"
#include "daemon/commit/request.h"
#include "daemon/errors.h"
#include "proto/create.h"
#include "proto/outline.h"

enum submission_kind {
    SUBMISSION_PUT,
    SUBMISSION_COMMIT,
    SUBMISSION_RECALL, /* a retry with its token, and its version or content, but no bytes */
    SUBMISSION_DRAIN,  /* answered with the head, once all before it has ended for good */
    SUBMISSION_CONDEMN,
};

enum token_kind {
    TOKEN_NONE,    /* a retry cannot be told from a new request */
    TOKEN_DERIVED, /* from the principal and the content */
    /* Derived too, but only a retry while the files that it adds are live: once they have been
     * removed, the same request may be meant to add them again. */
    TOKEN_TENTATIVE,
    TOKEN_GIVEN,
};

enum verdict {
    VERDICT_OPEN,
    VERDICT_ACCEPTED,
    VERDICT_REFUSED,
};

struct submission {
    enum submission_kind kind;
    char *table;
    enum token_kind token_kind;
    struct digest token;
    struct digest content; /* what a retry must ask for again */

    struct transaction *transaction; /* of a commit; a put has the next eight */
    int64_t version;
    struct buf bytes;
    struct digest digest;
    struct outline outline;
    struct text_list headers;
    bool accept_identical;
    bool token_in_log;
    bool by_catalog;

    struct log_anchor plan; /* of a condemnation */
    struct text_list keys;

    /* The round that has it writes these. */
    enum verdict verdict;
    int64_t accepted_version;
    char etag[STORE_ETAG_BYTES_MAX];
    struct error refusal;

    /* The sequencer's, on the loop. */
    TAILQ_ENTRY(submission) link;
    int64_t arrived_ms;
    commit_done_fn *done; /* NULL once answered */
    void *context;
};

/* One principal's token means nothing to another, or on another table. `given` may be NULL. */
struct digest token_of(const char *table, const char *principal, const char *given,
                       const struct digest *content);

/* These take the bytes of their buffer. */
int submission_for_put(const struct put_request *request, struct buf *bytes,
                       struct submission **ret_submission, struct error *err);
int submission_for_commit(const struct commit_request *request, struct buf *body,
                          struct submission **ret_submission, struct error *err);
int submission_for_create(const struct commit_request *request,
                          const struct table_definition *definition, int64_t now_ms,
                          struct submission **ret_submission, struct error *err);
struct submission *submission_for_recall(const struct put_request *request);
struct submission *submission_for_drain(const char *table);
/* Takes the keys. */
struct submission *submission_for_condemn(const char *table, const struct log_anchor *plan,
                                          struct text_list *keys);
void submission_free(struct submission *submission);
DEFINE_CLEANUP(struct submission *, submission_free)

/* The locations outside the table that its actions name. */
const struct text_list *submission_foreign_paths(const struct submission *submission);
bool submission_is_batchable(const struct submission *submission);

void submission_accept(struct submission *submission, int64_t version, const char *etag);
void submission_refuse(struct submission *submission, const struct error *refusal);
