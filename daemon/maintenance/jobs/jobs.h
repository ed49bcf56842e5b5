/* The queue of jobs, each run by a worker process (worker/task.h). For the loop thread.
 *
 * A durable job is in SQLite before its submission is answered, is tried again after a passing
 * fault or a restart, and stays in the history. A direct job serves a request that waits for it: it
 * has workers of its own, one attempt and no record. */
#pragma once

#include "daemon/maintenance/worker/task.h"
#include "daemon/services.h"

struct jobs;

/* The numbers are stored. */
enum job_state {
    JOB_QUEUED = 0,
    JOB_RUNNING = 1,
    JOB_SUCCEEDED = 2,
    JOB_FAILED = 3,
    JOB_CANCELLED = 4,
};

/* Read-only, and valid during the call that shows it. */
struct job {
    int64_t number; /* grows with time; 0 for a direct job */
    char *id;
    const struct task_type *type;
    char *table; /* its name */
    char *location;
    char *principal;
    char *request_id; /* of the request that submitted it, or NULL */
    bool scheduled;   /* not asked for by a principal */
    json_t *request;
    enum job_state state;
    char *waiting; /* why it was still queued at the last look, or NULL */
    unsigned attempts;
    int64_t created_ms, started_ms, finished_ms;
    json_t *result;       /* once it has succeeded; a durable job's is without its long lists */
    bool has_result_file; /* with the whole result; see folders.h */
    struct error failure; /* of the last attempt; no kind if there was none */
};

static inline bool job_has_ended(const struct job *job)
{
    return job->state >= JOB_SUCCEEDED;
}

static inline bool job_is_direct(const struct job *job)
{
    return job->number == 0;
}

const char *job_state_name(enum job_state state);
/* As the API shows it, with the summary of its result. Not for a copy of a job. */
json_t *job_describe(const struct job *job);

/* Loads the history, and clears the scratch folders. Jobs resume when the loop runs. */
int jobs_open(const struct services *services, struct jobs **ret_jobs, struct error *err);
/* Kills the workers of durable jobs, which stay queued, and ends every wait. Direct jobs go on. */
void jobs_quiesce(struct jobs *jobs);
/* Fails those too. Once the loop has run and jobs_busy() is false, jobs_free() may follow. */
void jobs_stop(struct jobs *jobs);
bool jobs_busy(const struct jobs *jobs);
void jobs_free(struct jobs *jobs);

struct job_order {
    const struct task_type *type;
    const char *table;
    const char *location;
    const struct principal *principal; /* who has been authorized; NULL for the scheduler */
    json_t *request;
    const char *request_id;      /* or NULL */
    const char *idempotency_key; /* of the submission; or NULL */
    const char
        *input_path; /* of a direct job: a file that it takes, as `input` in its scratch folder */
};

/* One of `job` and `err` is NULL. It may be called before the call that takes it returns. */
typedef void job_fn(void *context, const struct job *job, const struct error *err);

/* `done` hears of the job once it is durable. A known key gives its job instead of a new one, and
 * without a key so does an equal job that is still queued. */
void jobs_submit(struct jobs *jobs, const struct job_order *order, job_fn *done, void *context);
/* Runs a direct job. `done` gets the job if it succeeded, else its failure. */
void jobs_run(struct jobs *jobs, const struct job_order *order, job_fn *done, void *context);

/* A new name for a file that is to be an `input_path`. What a crash leaves there is removed at the
 * next start. The caller frees it. */
char *jobs_spool_path(const struct jobs *jobs);
/* For short work on such files, and on those of results. */
struct lane *jobs_file_lane(const struct jobs *jobs);

/* These give a durable job, valid until the loop next runs, or NULL. */
const struct job *jobs_find(const struct jobs *jobs, const char *id);
/* The one submitted before `job`; for NULL, the newest. */
const struct job *jobs_older(const struct jobs *jobs, const struct job *job);

/* `done` gets the job once it has ended, or the time is up. */
void jobs_await(struct jobs *jobs, const struct job *job, int64_t wait_ms, job_fn *done,
                void *context);
/* The job ends soon after: cancelled, unless it was about to end anyway. */
void jobs_cancel(struct jobs *jobs, const struct job *job);

/* The scheduler's say in the running of jobs. */
struct job_overseer {
    /* Why a queued job must not start now, or NULL. */
    const char *(*reason_to_wait)(void *context, const struct job *job);
    /* A new array of the table's pinned versions, ascending. */
    json_t *(*pins)(void *context, const char *location);
    /* A durable job has ended for good. */
    void (*ended)(void *context, const struct job *job);
    void *context;
};

void jobs_set_overseer(struct jobs *jobs, const struct job_overseer *overseer);
/* A reason to wait may have passed. */
void jobs_wake(struct jobs *jobs);

typedef bool job_filter(void *context, const struct job *job);

/* Whether a job that has not ended passes `filter`. */
bool jobs_any(const struct jobs *jobs, job_filter *filter, void *context);
/* Kills the workers of the durable jobs that pass `filter`, and queues those again at no cost in
 * attempts. `done` may be NULL; it is called once the processes have gone, perhaps at once. */
void jobs_interrupt(struct jobs *jobs, job_filter *filter, void (*done)(void *context),
                    void *context);

/* Whether a worker's request to delete from the table may yet take effect: one of TASK_DELETES is
 * running, or was until less than the life of a request ago, perhaps before a restart. */
bool jobs_may_be_deleting(const struct jobs *jobs, const char *location);
