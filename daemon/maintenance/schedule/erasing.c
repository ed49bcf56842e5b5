/* The end of a dropped table, or of one that was staged and abandoned: it is marked, so that nobody
 * brings back half a table, a job deletes its files, and the catalog forgets it. After a crash the
 * mark is still there, and the job is submitted again. Each storage has one such job at a time. */
#include "daemon/catalog/staging.h"
#include "daemon/maintenance/schedule/internal.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "daemon/mirror/mirror.h"
#include "lib/clock.h"
#include "lib/location.h"
#include "lib/log.h"

#define RETRY_MS MS_PER_HOUR

static void put_off(struct scheduler *scheduler, const char *location)
{
    int64_t *until_ms = xmalloc(sizeof(*until_ms));

    *until_ms = clock_wall_ms() + RETRY_MS;
    free(map_put(&scheduler->erasures_put_off, location, until_ms));
}

struct erasing {
    struct scheduler *scheduler;
    char *location;
};

static struct erasing *begin_step(struct scheduler *scheduler, const struct table *table)
{
    struct erasing *erasing = xmalloc(sizeof(*erasing));

    *erasing = (struct erasing){scheduler, xstrdup(table->location)};
    scheduler->under_way++;
    scheduler->erasure_steps++;
    return erasing;
}

static void end_step(struct erasing *erasing, const struct error *err)
{
    if (err) {
        log_warning("erasing the table at %s will be tried again: %s", erasing->location,
                    err->message);
        put_off(erasing->scheduler, erasing->location);
    }
    erasing->scheduler->under_way--;
    erasing->scheduler->erasure_steps--;
    free(erasing->location);
    free(erasing);
}

static void changed(void *erasing, UNUSED const struct table *table, const struct error *err)
{
    end_step(erasing, err);
}

static void submitted(void *erasing, UNUSED const struct job *job, const struct error *err)
{
    end_step(erasing, err);
}

static void take_step(struct scheduler *scheduler, const struct table *table)
{
    const struct services *services = scheduler->services;

    if (table->phase != TABLE_ERASING) {
        catalog_begin_erasing(services->catalog, table, changed, begin_step(scheduler, table));
        return;
    }
    json_auto_t *request = json_pack("{sI sb}", "closed", (json_int_t)table->closed_ms, "staged",
                                     table->stager != NULL);
    const struct job_order order = {
        .type = &task_erase, .table = table->name, .location = table->location, .request = request};

    jobs_submit(services->jobs, &order, submitted, begin_step(scheduler, table));
}

static bool erases_in(void *storage, const struct job *job)
{
    return job->type == &task_erase &&
           location_contains(((struct storage *)storage)->config->url, job->location);
}

static bool is_allocated(const struct storage *storage, const struct table *table)
{
    const char *id =
        text_after(location_relative(storage->config->url, table->location), MANAGED_FOLDER "/");

    return table->managed && text_equal(id, table->id.text);
}

/* A released table is other writers' now. */
static bool may_erase(struct scheduler *scheduler, const struct table *table, int64_t now_ms)
{
    const struct services *services = scheduler->services;
    const int64_t *put_off_ms = map_get(&scheduler->erasures_put_off, table->location);
    struct storage *storage = NULL;
    struct error err;

    return (!put_off_ms || *put_off_ms <= now_ms) && table->standing == TABLE_REGISTERED &&
           table->mode != TABLE_RELEASED &&
           storages_find(services->storages, table->location, &storage, &err) == 0 &&
           scheduler->storage_health[storage - services->storages->items].usable &&
           !storage->recovering && !jobs_any(services->jobs, erases_in, storage) &&
           is_allocated(storage, table) &&
           mirrors_check_whole(services->mirrors, storage, &err) == 0 &&
           !restraints_next(scheduler->restraints, table->location, RESTRAINT_PIN, NULL) &&
           !restraints_next(scheduler->restraints, table->location, RESTRAINT_HOLD, NULL);
}

void erasures_tick(struct scheduler *scheduler)
{
    const struct catalog *catalog = scheduler->services->catalog;
    int64_t now_ms = clock_wall_ms();
    const struct table *due = NULL;

    if (scheduler->erasure_steps > 0 || !scheduler->services->config->maintenance.enabled)
        return;
    /* One that is marked goes first, so that the others can be brought back until their turn. */
    for (const struct table *table = catalog_unnamed_after(catalog, ""); table;
         table = catalog_unnamed_after(catalog, table->location))
        if ((table->phase == TABLE_ERASING || (!due && table->expires_ms <= now_ms)) &&
            may_erase(scheduler, table, now_ms))
            due = table;
    if (due)
        take_step(scheduler, due);
}

void erasure_ended(struct scheduler *scheduler, const struct job *job)
{
    struct catalog *catalog = scheduler->services->catalog;
    const struct table *table = catalog_unnamed_containing(catalog, job->location);
    bool is_wanted = job->state == JOB_FAILED && job->failure.kind == ERR_TABLE_CHANGED;

    if (scheduler->stopping || !table || table->phase != TABLE_ERASING)
        return;
    if (job->state != JOB_SUCCEEDED && !is_wanted) {
        put_off(scheduler, job->location);
        return;
    }
    if (is_wanted)
        log_warning("the files of table %s are left for good: %s", table->name,
                    job->failure.message);
    free(map_remove(&scheduler->erasures_put_off, job->location));
    catalog_drop(catalog, table, changed, begin_step(scheduler, table));
}

void erasures_done(struct scheduler *scheduler)
{
    size_t cursor = 0;

    for (int64_t *until_ms; (until_ms = map_next(&scheduler->erasures_put_off, &cursor));)
        free(until_ms);
    map_done(&scheduler->erasures_put_off);
}
