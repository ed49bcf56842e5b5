/* The files of one table that maintenance has had leave to delete. A commit that adds one would
 * refer to nothing. Calls block, and belong to the round that has the ledger. */
#pragma once

#include "daemon/commit/submission.h"
#include "lib/mark_set.h"

/* In one commit. Each costs a request to the store while the table's other commits wait. */
#define CONDEMNED_LOOKUPS_MAX 1000

struct ledger;

/* A hash set of marks. `{0}` has not been loaded from the journal. */
struct condemned {
    struct mark_set marks;
    int64_t reload_at_ms;
};

void condemned_done(struct condemned *condemned);

/* 64 bits of the digest of a file's key, never 0. Marks are stored. */
uint64_t condemned_mark(struct span key);

/* Takes out of the submission's keys those that a commit after its plan names, and records the
 * rest. The ledger has no claim, and its head is confirmed. */
int condemned_add(struct ledger *ledger, struct submission *condemnation, struct error *err);

/* Fails with ERR_FILE_CONDEMNED if the put or commit adds a condemned file, unless nothing is
 * `deleting` any more and the file is there: spared after all, or written anew. */
int condemned_check(struct ledger *ledger, const struct submission *submission, bool deleting,
                    struct error *err);
