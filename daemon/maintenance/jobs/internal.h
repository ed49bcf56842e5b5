/* What the files of the queue share.
 *
 * Every job, the history too, is in memory, and SQLite follows. A durable job goes
 *
 *   SUBMITTING -> QUEUED -> STARTING -> WORKING -> SETTLING -> ENDED, or QUEUED again
 *
 * and its record is being written in the stages that end in -ING, WORKING apart. So nobody hears of
 * a job or of its end before that is durable, and no worker runs that a restart would not know of.
 * A queued job that is cancelled or cannot start goes straight to SETTLING. */
#pragma once

#include <sys/queue.h>

#include "daemon/maintenance/jobs/jobs.h"
#include "daemon/state/jobs.h"
#include "lib/lane.h"
#include "lib/map.h"

#define ATTEMPTS_MAX 5

enum stage {
    STAGE_SUBMITTING,
    STAGE_QUEUED,
    STAGE_STARTING,
    STAGE_WORKING,
    STAGE_SETTLING,
    STAGE_ENDED,
};

struct listener {
    STAILQ_ENTRY(listener) link;
    job_fn *done;
    void *context;
    int64_t deadline_ms; /* of one that waits for the job's end */
};

STAILQ_HEAD(listeners, listener);

struct job_entry {
    struct job job;
    struct jobs *jobs;
    TAILQ_ENTRY(job_entry) in_open;
    TAILQ_ENTRY(job_entry) in_history;
    enum stage stage;
    char *token; /* stands for the submitter and the idempotency key; or NULL */
    struct listeners listeners;

    bool direct;
    const struct principal *principal; /* of a direct job */
    char *input_path;

    struct attempt *attempt; /* while WORKING */
    bool cancelled;
    bool interrupted;
    int64_t retry_ms;          /* by the steady clock */
    int64_t deleting_until_ms; /* by the wall clock */
};

TAILQ_HEAD(entries, job_entry);

struct jobs {
    const struct services *services;
    struct job_overseer overseer;
    struct map by_id;
    struct map by_token;
    struct entries open;    /* the jobs that have not ended, direct ones too; oldest first */
    struct entries history; /* every durable job; oldest first */
    int64_t next_number;
    struct map deleting; /* from a location to the steady time when its last delete has ended */
    STAILQ_HEAD(, interruption) interruptions;

    struct lane *record_lane; /* one thread, so that writes keep their order */
    struct lane *worker_lane;
    struct lane *file_lane;
    uv_timer_t timer;
    int64_t pruned_ms;
    bool quiesced;
    bool stopped;
};

/* Whether another attempt may succeed. */
static inline bool error_may_pass(const struct error *err)
{
    return err->kind->status >= 500 && err->kind != ERR_OUT_OF_MEMORY;
}

/* entry.c */

/* Takes `job`, whose texts and JSON are the entry's from now on. */
struct job_entry *entry_new(struct jobs *jobs, const struct job *job, bool direct,
                            const char *token);
void entry_free(struct job_entry *entry);
void entry_listen(struct job_entry *entry, job_fn *done, void *context, int64_t deadline_ms);
/* Calls, and forgets, the listeners whose deadline is no later than `now_ms`. */
void entry_tell(struct job_entry *entry, int64_t now_ms, const struct error *err);
/* Fails if the job is for a named table, and that is no longer where it was. */
int job_check_table(const struct services *services, const struct job *job, struct error *err);

/* records.c */

/* `err` is NULL if the record is durable. */
typedef void saved_fn(struct job_entry *entry, const struct job *saved, const struct error *err);

/* Writes the entry's record as if its job were `job`, of which `done` gets a shallow copy. */
void records_save(struct job_entry *entry, const struct job *job, saved_fn *done);
/* Makes an entry of each record. It blocks. */
int records_load(struct jobs *jobs, struct error *err);
/* Forgets the jobs and the result files that are too old or too many. */
void records_prune(struct jobs *jobs);
/* Removes a file in the background. */
void records_discard_file(struct jobs *jobs, const char *path);

/* queue.c */

/* Starts whatever may start now. */
void queue_dispatch(struct jobs *jobs);
/* Ends a queued job, or kills its worker, for the reason that the entry's flags give. */
void queue_halt(struct job_entry *entry);
/* Ends a queued job. */
void queue_fail(struct job_entry *entry, const struct error *err);
void queue_note_deleting(struct jobs *jobs, const char *location, int64_t duration_ms);
void queue_forget_deleting(struct jobs *jobs, int64_t now_ms);
