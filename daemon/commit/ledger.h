/* One table's head and its claim: the only code that writes a commit to a store. Calls block, and
 * one thread at a time has the ledger. */
#pragma once

#include "daemon/commit/condemned.h"
#include "daemon/commit/host.h"

struct ledger {
    struct sequencer_host *host;
    struct table_log log;

    bool head_known;
    struct log_anchor head;
    int64_t trusted_until_ms; /* a conditional store needs no listing before then */

    /* Its PUT may have been sent and its end is not known. Nothing else happens until it is. */
    struct claim *claim;
    bool claim_inherited; /* from before a restart, and not sent since */

    bool stray_known; /* else the journal may have one */
    struct stray_put stray;

    bool seen_known; /* else the journal has it */
    struct seen_version seen;

    struct condemned condemned;

    /* Counts of versions, for the sequencer to collect. */
    uint64_t published;
    uint64_t bypassed;
    int64_t bypassed_version; /* the newest of those */
};

/* Takes a claim from before a restart. */
void ledger_recover(struct ledger *ledger, struct claim *claim);

/* Ends the claim, if there is one. It stays on failure. */
int ledger_roll_forward(struct ledger *ledger, struct error *err);

/* Asks the store for the head. Returns 1 if it is not the one known before, else 0. */
int ledger_refresh(struct ledger *ledger, struct error *err);

/* Takes a head that a listing begun at `listed_ms` found. */
void ledger_set_head(struct ledger *ledger, const struct log_anchor *head, int64_t listed_ms);

/* Fails while an unanswered PUT could still land past the head, which must be known. */
int ledger_check_no_stray_put(struct ledger *ledger, struct error *err);

enum publish_result {
    PUBLISH_FAILED = -1, /* with ERR_COMMIT_OUTCOME_UNKNOWN if the claim stays */
    PUBLISH_DONE,        /* it is the head now */
    PUBLISH_OVERTAKEN,   /* the head was another, known now; the bytes are not in the log */
};

/* Publishes the claim, which it takes, as the version after the head. The caller has filled in its
 * bytes, digest and headers. */
enum publish_result ledger_publish(struct ledger *ledger, struct claim *claim,
                                   const struct receipt *receipts, size_t receipt_count,
                                   struct error *err);
