/* A round is one turn at a table: it ends a pending claim, answers retries, judges what is left and
 * publishes at most one version. It blocks, so it runs on a thread, one at a time for a table. */
#pragma once

#include "daemon/commit/ledger.h"
#include "daemon/commit/submission.h"

struct round {
    struct ledger *ledger;
    /* One submission, several batchable commits, or none. */
    struct submission **items;
    size_t count;

    /* If it has a kind, why the table takes no new commit. Retries are answered all the same. */
    struct error closed;
    enum management management;
    bool deleting; /* see the host's is_deleting() */

    bool head_confirmed; /* by the store, during this round */
    bool yields;         /* what it leaves open has long to go, and queues behind the others */
    /* The store, the journal or the ownership failed; others in the queue would fare no better. */
    bool outage;
    struct error err;
};

/* Gives each submission its verdict, or leaves it open for a later round. */
void round_run(struct round *round);

/* For the steps of a round. */

/* Asks the store, once a round. Returns 1 if the head has moved. */
int round_confirm_head(struct round *round, struct error *err);
/* The snapshot at the ledger's head. */
int round_load_base(struct round *round, struct table_state *base, struct error *err);
