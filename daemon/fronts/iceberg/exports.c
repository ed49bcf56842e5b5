/* A flight serves those who asked before it took off:
 *
 *   look -> found, or refused as before -> land
 *        -> wait for a worker -> run the job -> read what it wrote -> land
 *
 * It reads the job's own file and does not look again, or a busy table would never be served. */
#include "daemon/fronts/iceberg/exports.h"

#include <sys/queue.h>

#include "daemon/catalog/catalog.h"
#include "daemon/maintenance/jobs/jobs.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/map.h"

/* A commit ends it sooner. The limit is for causes outside the log, such as a damaged data file. */
#define REFUSAL_LIFE_MS (5 * MS_PER_MINUTE)

struct waiter {
    STAILQ_ENTRY(waiter) link;
    export_ready_fn *ready;
    void *context;
};

STAILQ_HEAD(waiters, waiter);

struct flight {
    struct exports *exports;
    STAILQ_ENTRY(flight) in_queue;
    struct storage *storage;
    char *name;
    char *location;
    struct waiters aboard;
    /* The log may have been listed before these came, so they get the next. */
    struct waiters next;

    int64_t likely_version;
    struct digest_text commit; /* the newest, if the look found no export of it */
    char *written;             /* where the job put the metadata */
    struct iceberg_export export;
    int result; /* 1 once there is an `export` */
    struct error err;
};

struct refusal {
    STAILQ_ENTRY(refusal) link;
    struct digest_text commit;
    int64_t until_ms;
    struct error err;
};

struct exports {
    const struct services *services;
    struct map flights;          /* by location */
    STAILQ_HEAD(, flight) queue; /* of those that wait for a worker */
    unsigned running;
    bool dispatching;
    STAILQ_HEAD(, refusal) refusals; /* oldest first */
    struct map refusals_by_commit;
};

struct exports *exports_new(const struct services *services)
{
    struct exports *exports = xcalloc(1, sizeof(*exports));

    exports->services = services;
    STAILQ_INIT(&exports->queue);
    STAILQ_INIT(&exports->refusals);
    return exports;
}

static void forget_refusals(struct exports *exports, int64_t now_ms)
{
    struct refusal *oldest;

    while ((oldest = STAILQ_FIRST(&exports->refusals)) && oldest->until_ms <= now_ms) {
        STAILQ_REMOVE_HEAD(&exports->refusals, link);
        map_remove(&exports->refusals_by_commit, oldest->commit.text);
        free(oldest);
    }
}

void exports_free(struct exports *exports)
{
    if (!exports)
        return;
    forget_refusals(exports, INT64_MAX);
    map_done(&exports->refusals_by_commit);
    map_done(&exports->flights);
    free(exports);
}

/* Only what the same commit would meet again. */
static void note_refusal(const struct flight *flight, const struct error *err)
{
    struct exports *exports = flight->exports;

    if (err->kind->status != 400 && err->kind != ERR_CORRUPT_LOG && err->kind != ERR_OUT_OF_MEMORY)
        return;
    struct refusal *refusal = xmalloc(sizeof(*refusal));
    *refusal = (struct refusal){
        .commit = flight->commit, .until_ms = clock_steady_ms() + REFUSAL_LIFE_MS, .err = *err};
    STAILQ_INSERT_TAIL(&exports->refusals, refusal, link);
    map_put(&exports->refusals_by_commit, refusal->commit.text, refusal);
}

static void take_off(struct flight *flight);

static void land(void *context)
{
    struct flight *flight = context;
    bool found = flight->result > 0;

    for (struct waiter *waiter; (waiter = STAILQ_FIRST(&flight->aboard));) {
        STAILQ_REMOVE_HEAD(&flight->aboard, link);
        waiter->ready(waiter->context, found ? &flight->export : NULL, found ? NULL : &flight->err);
        free(waiter);
    }
    iceberg_export_done(&flight->export);
    flight->export = (struct iceberg_export){0};
    free(TAKE(flight->written));

    if (!STAILQ_EMPTY(&flight->next)) {
        take_off(flight);
        return;
    }
    map_remove(&flight->exports->flights, flight->location);
    free(flight->name);
    free(flight->location);
    free(flight);
}

static void fail(struct flight *flight, const struct error *err)
{
    flight->result = -1;
    flight->err = *err;
    land(flight);
}

static void read_written(void *context)
{
    struct flight *flight = context;
    const struct table_log log = {flight->storage->store, flight->location};

    flight->result =
        iceberg_export_read(&log, flight->written, &flight->export, &flight->err) < 0 ? -1 : 1;
}

static void dispatch(struct exports *exports);

static void exported(void *context, const struct job *job, const struct error *err)
{
    struct flight *flight = context;
    struct exports *exports = flight->exports;

    exports->running--;
    if (err) {
        note_refusal(flight, err);
        fail(flight, err);
    } else {
        flight->written = xstrdup(json_get_text(job->result, "metadata_location"));
        lane_run(flight->storage->read_lane, read_written, land, flight);
    }
    dispatch(exports);
}

/* Appends need the same workers, and so half are left to them. */
static void dispatch(struct exports *exports)
{
    unsigned most = MAX(exports->services->config->maintenance.direct_workers / 2, 1);
    struct flight *flight;

    if (exports->dispatching) /* jobs_run() has failed at once */
        return;
    exports->dispatching = true;
    while (exports->running < most && (flight = STAILQ_FIRST(&exports->queue))) {
        const struct job_order order = {
            .type = &task_iceberg, .table = flight->name, .location = flight->location};

        STAILQ_REMOVE_HEAD(&exports->queue, in_queue);
        STAILQ_CONCAT(&flight->aboard, &flight->next); /* the job has yet to list the log */
        exports->running++;
        log_fields(LEVEL_INFO, json_pack("{ss}", "table", flight->name),
                   "exporting to Iceberg for a load");
        jobs_run(exports->services->jobs, &order, exported, flight);
    }
    exports->dispatching = false;
}

static int look_for_export(struct flight *flight, struct error *err)
{
    const struct table_log log = {flight->storage->store, flight->location};
    int found = iceberg_export_current(&log, &flight->export, err);
    int64_t newest = NO_VERSION;

    if (found != 0)
        return found;
    if (table_log_newest(&log, flight->likely_version, &newest, err) < 0)
        return -1;
    if (newest == NO_VERSION)
        return table_not_found(flight->location, err);
    return iceberg_commit_id(&log, newest, &flight->commit, NULL, err) < 0 ? -1 : 0;
}

static void look(void *context)
{
    struct flight *flight = context;

    flight->result = look_for_export(flight, &flight->err);
}

static void looked(void *context)
{
    struct flight *flight = context;
    struct exports *exports = flight->exports;

    if (flight->result != 0) {
        land(flight);
        return;
    }
    forget_refusals(exports, clock_steady_ms());
    const struct refusal *refusal = map_get(&exports->refusals_by_commit, flight->commit.text);
    if (refusal) {
        fail(flight, &refusal->err);
        return;
    }
    STAILQ_INSERT_TAIL(&exports->queue, flight, in_queue);
    dispatch(exports);
}

static void take_off(struct flight *flight)
{
    const struct table *table = catalog_at(flight->exports->services->catalog, flight->location);

    flight->likely_version = table ? table->version : NO_VERSION;
    STAILQ_CONCAT(&flight->aboard, &flight->next);
    lane_run(flight->storage->read_lane, look, looked, flight);
}

void exports_get(struct exports *exports, const struct export_query *query, export_ready_fn *ready,
                 void *context)
{
    struct flight *flight = map_get(&exports->flights, query->location);
    struct waiter *waiter = xmalloc(sizeof(*waiter));
    bool running = flight != NULL;

    if (!flight) {
        flight = xmalloc(sizeof(*flight));
        *flight = (struct flight){.exports = exports,
                                  .storage = query->storage,
                                  .name = xstrdup(query->name),
                                  .location = xstrdup(query->location)};
        STAILQ_INIT(&flight->aboard);
        STAILQ_INIT(&flight->next);
        map_put(&exports->flights, flight->location, flight);
    }
    *waiter = (struct waiter){.ready = ready, .context = context};
    STAILQ_INSERT_TAIL(&flight->next, waiter, link);
    if (!running)
        take_off(flight);
}
