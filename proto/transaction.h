/* A transaction is a set of actions for which deltad is the writer: it checks them by the
 * protocol's writer rules, looks for conflicts, and chooses their version. */
#pragma once

#include "lib/digest.h"
#include "lib/map.h"
#include "lib/text.h"
#include "proto/file_keys.h"
#include "proto/snapshot.h"

#define NO_READ_VERSION (-1)
#define TRANSACTION_ACTIONS_MAX 1000000

struct transaction;

/* Who asked, as recorded in `commitInfo`. */
struct author {
    const char *principal;
    const char *idempotency_key; /* or NULL */
    /* It is deltad's own maintenance, which keeps row ids, and may commit a commitInfo alone. */
    bool is_worker;
    /* Of the request, if the actions were worked out from it; else NULL. */
    const struct digest *content;
};

struct transaction_traits {
    int64_t read_version; /* or NO_READ_VERSION */
    bool batchable;       /* a blind append that may share its version */
    bool has_adds;        /* it has an `add` action */
    bool has_txn;         /* it has a `txn` action */
    size_t size_bytes;    /* about what it adds to a commit */
    /* Of the actions and the read version; the same however the JSON was spaced or ordered. */
    struct digest digest;
    struct text_list foreign_paths; /* as in struct outline */
};

/* Reads `{actions, read_version?, read?, operation?, batch?}`, and checks all that needs no
 * snapshot. It keeps copies or references of its arguments. */
int transaction_parse(json_t *request, const char *table, const struct author *author,
                      struct transaction **ret_transaction, struct error *err);
void transaction_free(struct transaction *transaction);
DEFINE_CLEANUP(struct transaction *, transaction_free)

const struct transaction_traits *transaction_traits(const struct transaction *transaction);

/* Checks against `winner`, one of the commits after the read version, and fails with the conflict's
 * kind. `latest` is the newest snapshot. Winners come in order, and share `moved`, which starts
 * empty: the files to which compactions have moved rows that the transaction read. */
int transaction_check_conflict(const struct transaction *transaction, const struct snapshot *latest,
                               const struct log_commit *winner, struct map *moved,
                               struct error *err);

/* Whether every file that it adds is in `snapshot`. */
bool transaction_adds_are_live(const struct transaction *transaction,
                               const struct snapshot *snapshot);

/* Visits the keys of the files that it adds, as KEYS_ADDED; those outside the table too. */
void transaction_each_key(const struct transaction *transaction, file_key_fn *visit, void *context);

/* The next version of a table in the making: one transaction, or several batchable ones. */
struct draft;

enum draft_result {
    DRAFT_REFUSED = -1, /* it breaks a rule; `err` says which, and the draft is unchanged */
    DRAFT_ADDED,
    DRAFT_LATER, /* it cannot share a version with those already added */
};

/* `base` is the newest snapshot. It and the transactions added must outlive the draft. */
struct draft *draft_new(const struct snapshot *base, int64_t now_ms);
/* Never changes the transaction, which may go into another draft if this one loses its version. */
enum draft_result draft_add(struct draft *draft, const struct transaction *transaction,
                            struct error *err);
/* Appends the commit's bytes, with `commitInfo`, in-commit timestamp and row ids stamped. At least
 * one transaction must have been added. */
void draft_write(const struct draft *draft, struct buf *out);
void draft_free(struct draft *draft);
DEFINE_CLEANUP(struct draft *, draft_free)
