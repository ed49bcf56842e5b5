/* What the sequencer keeps on disk. daemon/state implements it; the simulation has its own. Calls
 * block, come from any thread, and take effect in the order made. */
#pragma once

#include "daemon/catalog/table_log.h"
#include "lib/clock.h"
#include "lib/text.h"

/* A receipt goes at the greatest age, or from the least once so many newer ones exist. */
#define RECEIPT_AGE_MS_MAX (7 * MS_PER_DAY)
#define RECEIPT_AGE_MS_MIN (15 * MS_PER_MINUTE)
#define RECEIPTS_MAX 1000000
/* A file stays condemned until long after any writer that saw it has committed or given up. */
#define CONDEMNED_MS MS_PER_DAY

/* The right to write one version of a table, with all that is needed to finish doing so. A table
 * has at most one. */
struct claim {
    char *table;
    int64_t version;
    struct buf bytes;
    struct digest digest;     /* of the bytes */
    struct text_list headers; /* for the object, as in struct store_write: name, value, ... */
    /* The version before, which tells this table from another made at the same location. */
    struct log_anchor previous;
    struct digest mark; /* of its own anchor, once it is published */
};

void claim_free(struct claim *claim);
DEFINE_CLEANUP(struct claim *, claim_free)

struct claim_list {
    struct claim **items;
    size_t count;
    size_t capacity;
};

void claim_list_add(struct claim_list *claims, struct claim *claim);

enum claim_end {
    CLAIM_PUBLISHED,
    CLAIM_LOST,      /* other bytes have its version */
    CLAIM_RELEASED,  /* given up before its PUT was sent */
    CLAIM_ABANDONED, /* the table is no longer the same one; whether it landed is unknown */
};

/* The numbers are stored. */
enum receipt_standing {
    RECEIPT_SOUND = 0,     /* its claim was published, or has not ended */
    RECEIPT_UNSETTLED = 1, /* the end of its claim was never recorded */
    RECEIPT_ABANDONED = 2,
};

/* Says where a request went. It is written with the claim, so it is no proof that the request
 * landed: the log is. */
struct receipt {
    struct digest token;
    struct digest content; /* of what the request asked for */
    int64_t version;
    struct digest commit; /* of that version's bytes, if the claim was published */
    enum receipt_standing standing;
};

/* The last version of a table for which a PUT went unanswered, and until when that may land. */
struct stray_put {
    int64_t version;
    int64_t until_ms; /* since the epoch; 0 if there is none */
};

/* Up to this version the journal has been given every receipt of a table. */
struct seen_version {
    int64_t version;    /* or NO_VERSION */
    struct digest mark; /* as in its anchor */
};

bool seen_is_at(const struct seen_version *seen, const struct log_anchor *anchor);

struct journal_write;

struct journal {
    /* Starts to record `claim`, in place of any other of its table, with its receipts. They must
     * stay as they are until await_claim(), which tells whether they are durable. */
    struct journal_write *(*begin_claim)(struct journal *journal, const struct claim *claim,
                                         const struct receipt *receipts, size_t receipt_count);
    int (*await_claim)(struct journal *journal, struct journal_write *write, struct error *err);

    /* Removes the claim, and the receipts of one that was lost or released. It does not wait for
     * the disk if the claim was published, and reports no failure: a claim left behind ends the
     * same way when it is rolled forward. A published claim becomes the version seen if it is the
     * first, or follows that version. */
    void (*end_claim)(struct journal *journal, const struct claim *claim, enum claim_end end);

    /* Fills in each receipt from its token; `version` is NO_VERSION for an unknown one. */
    int (*find_receipts)(struct journal *journal, struct receipt *receipts, size_t count,
                         struct error *err);

    /* Whether any receipt is for these bytes as this version. */
    int (*has_receipt)(struct journal *journal, const char *table, int64_t version,
                       const struct digest *commit, bool *ret_found, struct error *err);

    /* Keeps the table's stray PUT, in place of any other, at least until its time is over. */
    int (*keep_stray)(struct journal *journal, const char *table, const struct stray_put *stray,
                      struct error *err);
    /* Leaves *stray as it is if the table has none. */
    int (*find_stray)(struct journal *journal, const char *table, struct stray_put *stray,
                      struct error *err);

    /* Keeps a table's marks (condemned.h) for CONDEMNED_MS, durably. */
    int (*condemn)(struct journal *journal, const char *table, int64_t now_ms,
                   const struct buf *marks, struct error *err);
    /* Appends those kept at `since_ms` or later. */
    int (*find_condemned)(struct journal *journal, const char *table, int64_t since_ms,
                          struct buf *marks, struct error *err);

    /* Adds each claim that has not ended. The caller owns those added, after a failure too. */
    int (*load_claims)(struct journal *journal, struct claim_list *claims, struct error *err);

    int (*find_seen)(struct journal *journal, const char *table, struct seen_version *ret_seen,
                     struct error *err);
    /* Keeps receipts read from the log, each in place of any other of its token, and `seen`. */
    int (*learn)(struct journal *journal, const char *table, const struct seen_version *seen,
                 const struct receipt *receipts, size_t count, struct error *err);
};
