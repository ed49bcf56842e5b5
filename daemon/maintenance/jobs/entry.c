#include "daemon/catalog/catalog.h"
#include "daemon/maintenance/jobs/internal.h"
#include "daemon/maintenance/tasks/tasks.h"

struct job_entry *entry_new(struct jobs *jobs, const struct job *job, bool direct,
                            const char *token)
{
    struct job_entry *entry = xmalloc(sizeof(*entry));

    *entry =
        (struct job_entry){.job = *job, .jobs = jobs, .direct = direct, .token = xstrdup(token)};
    STAILQ_INIT(&entry->listeners);
    map_put(&jobs->by_id, job->id, entry);
    if (token)
        map_put(&jobs->by_token, token, entry);
    if (!direct)
        TAILQ_INSERT_TAIL(&jobs->history, entry, in_history);
    if (job_has_ended(job))
        entry->stage = STAGE_ENDED;
    else
        TAILQ_INSERT_TAIL(&jobs->open, entry, in_open);
    return entry;
}

void entry_free(struct job_entry *entry)
{
    struct jobs *jobs = entry->jobs;

    map_remove(&jobs->by_id, entry->job.id);
    if (entry->token)
        map_remove(&jobs->by_token, entry->token);
    if (!entry->direct)
        TAILQ_REMOVE(&jobs->history, entry, in_history);
    if (entry->stage != STAGE_ENDED)
        TAILQ_REMOVE(&jobs->open, entry, in_open);
    free(entry->job.id);
    free(entry->job.table);
    free(entry->job.location);
    free(entry->job.principal);
    free(entry->job.request_id);
    free(entry->job.waiting);
    json_decref(entry->job.request);
    json_decref(entry->job.result);
    free(entry->token);
    free(entry->input_path);
    free(entry);
}

void entry_listen(struct job_entry *entry, job_fn *done, void *context, int64_t deadline_ms)
{
    struct listener *listener = xmalloc(sizeof(*listener));

    *listener = (struct listener){.done = done, .context = context, .deadline_ms = deadline_ms};
    STAILQ_INSERT_TAIL(&entry->listeners, listener, link);
}

void entry_tell(struct job_entry *entry, int64_t now_ms, const struct error *err)
{
    struct listener *next = STAILQ_FIRST(&entry->listeners);

    STAILQ_INIT(&entry->listeners);
    for (struct listener *listener; (listener = next);) {
        next = STAILQ_NEXT(listener, link);
        if (listener->deadline_ms > now_ms) {
            STAILQ_INSERT_TAIL(&entry->listeners, listener, link);
            continue;
        }
        if (listener->done)
            listener->done(listener->context, err ? NULL : &entry->job, err);
        free(listener);
    }
}

static int check_erasing(const struct catalog *catalog, const char *location, struct error *err)
{
    const struct table *table = catalog_unnamed_containing(catalog, location);

    if (table && table->phase == TABLE_ERASING && text_equal(table->location, location))
        return 0;
    return error_set(err, ERR_TABLE_NOT_FOUND, "no table at %s is to be erased", location);
}

int job_check_table(const struct services *services, const struct job *job, struct error *err)
{
    const struct table *table = catalog_find(services->catalog, job->table);

    if (job->type == &task_erase)
        return check_erasing(services->catalog, job->location, err);
    if ((job->type->traits & TASK_REGISTERS) &&
        !(table && text_equal(table->location, job->location)))
        return catalog_check_free(services->catalog, job->table, job->location, err);
    if (!(job->type->traits & TASK_ON_REQUEST))
        return 0;
    if (!table)
        return error_set(err, ERR_TABLE_NOT_FOUND, "table %s has been dropped or renamed",
                         job->table);
    if (!text_equal(table->location, job->location))
        return error_set(err, ERR_TABLE_CHANGED, "table %s is no longer at %s", job->table,
                         job->location);
    return 0;
}
