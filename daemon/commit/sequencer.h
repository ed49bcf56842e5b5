/* The sequencer keeps one queue a table, and runs one round (round.h) at a time on each. All of
 * this is for the loop thread. */
#pragma once

#include "daemon/commit/host.h"
#include "daemon/commit/submission.h"

/* Clients give up after 30 s. From the first of these a request no longer waits for another's
 * turn; at the second it is answered with a 503, whatever has become of it. */
#define TURN_WAIT_MS_MAX 15000
#define ANSWER_MS_MAX 25000

#define QUEUED_PER_TABLE_MAX 16384
#define QUEUED_BYTES_MAX (2048 * MIB)
#define BATCH_COMMITS_MAX 2048
#define BATCH_BYTES_MAX (16 * MIB)

struct sequencer;

struct sequencer_stats {
    uint64_t versions;
    uint64_t acknowledged;
    uint64_t conflicts;
    uint64_t bypassed;
    size_t queued;
    size_t pending_claims;
};

/* Loads the claims that the last run left, and starts to roll them forward. */
int sequencer_open(struct sequencer_host *host, struct sequencer **ret_sequencer,
                   struct error *err);

/* Takes the submission. `done` is called once, perhaps before this returns. */
void sequencer_submit(struct sequencer *sequencer, struct submission *submission,
                      commit_done_fn *done, void *context);

/* Something has changed the table's log: its next commit must ask the store first. */
void sequencer_distrust(struct sequencer *sequencer, const char *table);

/* Looks after leases, deadlines and pending claims; see `request_tick` in the host. */
void sequencer_tick(struct sequencer *sequencer);

const struct sequencer_stats *sequencer_stats(const struct sequencer *sequencer);

/* `age_ms` counts from the end of the round that left the claim pending, or from the start. */
typedef void claim_visitor(void *context, const char *table, int64_t version, int64_t age_ms);
void sequencer_visit_claims(const struct sequencer *sequencer, claim_visitor *visit, void *context);

/* Refuses what is queued and what comes later. Rounds that are running finish. */
void sequencer_stop(struct sequencer *sequencer);
/* After sequencer_stop(), once no round is running. */
void sequencer_free(struct sequencer *sequencer);
