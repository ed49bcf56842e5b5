/* A task is the work of one job. It runs in a worker process, blocks as it likes, and has the store
 * to itself; only a change to the log, or leave to delete, goes through the daemon.
 *
 * A worker may be killed between any two steps and the task run again, so a task plans from what
 * the store holds. It fails with a 503 kind of error where another attempt may succeed. */
#pragma once

#include "daemon/catalog/loader.h"
#include "daemon/config/config.h"
#include "lib/json.h"

/* The `principal` of a job that nobody asked for. */
#define SCHEDULER_PRINCIPAL "deltad"

struct task {
    /* The job's UUID. While the job has not ended, no file with this in its name is deleted. */
    const char *id;
    const char *principal;
    int64_t submitted_ms;
    struct table_log log;
    const json_t *request; /* it has passed the type's `check` */
    /* The versions that must stay readable, ascending. A new pin interrupts a task that deletes. */
    const int64_t *pins;
    size_t pin_count;
    size_t memory_bytes; /* the process's cap */
    unsigned threads;    /* for computing; waiting for the store may take more */
    const char *scratch; /* a local folder, removed when the job ends */
    /* For TASK_RUNS_SPARK: the command, and what to blank out of its output. */
    const struct spark_config *spark;
    const struct text_list *secrets;
};

enum task_trait {
    TASK_ON_REQUEST = BIT(0), /* a `type` of POST /v1/tables/{name}/jobs */
    TASK_READ_ONLY = BIT(1),  /* it needs only a read grant, and ignores holds and freezes */
    TASK_DELETES = BIT(2),
    TASK_REGISTERS = BIT(3), /* its table's name and location must stay free until it has put */
    /* Its worker has the daemon's whole environment, and leads a process group that ends with it.
     */
    TASK_RUNS_SPARK = BIT(4),
};

struct task_type {
    const char *name;
    unsigned traits;
    /* Checks a request, which has no `type`, as far as needs no table. The daemon calls it. */
    int (*check)(const json_t *request, struct error *err);
    /* Sets the job's `result`, an object. */
    int (*run)(const struct task *task, json_t **ret_result, struct error *err);
};

/* NULL if there is none. */
const struct task_type *task_type_find(const char *name);

/* Any thread may call the rest. */

/* `phase` is a few words, such as "listing files"; `total` is 0 if unknown. It is cheap to call. */
void task_progress(const struct task *task, const char *phase, int64_t done, int64_t total);
/* Says that the task has not hung, though it neither computes nor progresses. */
void task_still_waiting(const struct task *task);

/* These ask again while the outcome is unknown. After a failure of a 4xx kind the commit has not
 * landed and never will; after any other it may have, so nothing may be cleaned up. */

struct task_commit {
    const json_t *body; /* as for POST /v1/tables/{name}/commits */
    /* A caller's Idempotency-Key, and the digest of what the caller sent, by which a retry is known
     * though its actions differ; or both NULL. */
    const char *idempotency_key;
    const struct digest *content;
};

int task_commit(const struct task *task, const struct task_commit *commit, int64_t *ret_version,
                struct error *err);
/* Publishes exactly that version, unless the same bytes are there; else ERR_VERSION_EXISTS. A table
 * that has no name gets the job's. */
int task_put(const struct task *task, int64_t version, const struct buf *bytes, struct error *err);

struct keyed_put {
    int64_t version;
    const struct buf *bytes;
    const char *idempotency_key; /* with `content`, as in struct task_commit */
    const struct digest *content;
};

/* As task_put(), unless the key has been committed before: then *ret_version is that commit's. */
int task_put_keyed(const struct task *task, const struct keyed_put *put, int64_t *ret_version,
                   struct error *err);

#define CONDEMN_KEYS_MAX 10000

/* Asks for leave to delete `keys`, paths below the table, which nothing needs as of `plan`. Takes
 * those that must be spared out of the list. Fails if the table is no longer the one planned for,
 * takes no commits, or is not this daemon's to write. */
int task_condemn(const struct task *task, const struct log_anchor *plan, struct text_list *keys,
                 struct error *err);

/* Fails unless the daemon may write to the table now. For files other than commits and uploads. */
int task_permit(const struct task *task, struct error *err);
