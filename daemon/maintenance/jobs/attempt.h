/* One run of a job by one worker. A thread of the daemon attends the worker from its start to its
 * end, so that long messages are read and parsed off the loop. */
#pragma once

#include <pthread.h>

#include "daemon/maintenance/jobs/jobs.h"
#include "daemon/maintenance/worker/wire.h"
#include "daemon/storage/storage.h"

/* None of what this points to changes while the attempt lasts. */
struct attempt_order {
    const struct services *services;
    const struct job *job; /* only what it was submitted with may be read off the loop */
    const struct principal *principal;
    struct storage *storage;
    bool durable;
    const char *input_path;
    /* Called on the loop once the process and its scratch folder have gone. */
    void (*ended)(void *context);
    void *context;
};

struct attempt {
    struct attempt_order order;
    struct buf request;
    struct buf pins;
    bool managed; /* deltad is the table's catalog */

    /* For `ended`, which may take the result. */
    json_t *result; /* NULL after a failure */
    bool has_result_file;
    struct error failure;

    uv_async_t wake_loop;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    pid_t pid; /* 0 unless it may be signalled */
    bool killed;
    struct progress progress;
    lane_fn *errand; /* what the thread wants done on the loop */
    void *errand_context;
    bool errand_done;
};

/* For the loop. `lane` has a thread to spare. `pins` may be NULL. The attempt frees itself after
 * `ended`. */
struct attempt *attempt_start(struct lane *lane, const struct attempt_order *order,
                              const json_t *pins);
void attempt_kill(struct attempt *attempt);
struct progress attempt_progress(struct attempt *attempt);

/* For the attempt's thread: has the loop call `errand`, and waits for attempt_errand_done(). */
void attempt_run_errand(struct attempt *attempt, lane_fn *errand, void *context);
void attempt_errand_done(struct attempt *attempt);
/* For the attempt's thread. Returns false as soon as the attempt has been killed. */
bool attempt_pause(struct attempt *attempt, int64_t duration_ms);
