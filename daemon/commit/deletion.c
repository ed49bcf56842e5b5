#include "daemon/commit/deletion.h"

#include <inttypes.h>

#include "daemon/access.h"
#include "daemon/commit/sequencer.h"
#include "daemon/storage/storage.h"
#include "lib/map.h"

/* A table with commits that a mere writer wants to delete. */
struct guarded_table {
    struct table_log log;
    int64_t oldest; /* of those commits */
    int64_t checkpoint;
    int result;
    struct error err;
};

struct candidate {
    struct guarded_table *table; /* NULL if it is decided already */
    int64_t version;
};

struct check {
    size_t count;
    struct candidate *candidates;
    struct error **refusals;
    struct map tables;
    deletion_checked_fn *done;
    void *context;
};

/* NULL unless `url` is a commit's file. */
static char *table_of_commit(const char *url, int64_t *ret_version)
{
    char *table = NULL;
    bool canonical = false;

    return log_commit_url_parse(url, &table, ret_version, &canonical) ? table : NULL;
}

/* The newest whole checkpoint whose own commit is still there. */
static int64_t newest_checkpoint(const struct log_files *files)
{
    CLEANUP(log_choice_done) struct log_choice parts = {0};

    for (size_t cursor = 0; segment_next_checkpoint(files, INT64_MAX, &cursor, &parts);) {
        int64_t version = parts.items[0]->name.version;
        if (log_files_find(files, version)->name.kind == LOG_FILE_COMMIT)
            return version;
    }
    return NO_VERSION;
}

static void find_checkpoints(void *context)
{
    struct check *check = context;
    size_t cursor = 0;

    for (struct guarded_table *table; (table = map_next(&check->tables, &cursor));) {
        CLEANUP(log_files_done) struct log_files files = {0};
        table->result = table_log_list(&table->log, table->oldest, INT64_MAX, &files, &table->err);
        table->checkpoint = newest_checkpoint(&files);
    }
}

static void refuse(struct check *check, size_t index, const struct error *err)
{
    check->refusals[index] = xmalloc(sizeof(*err));
    *check->refusals[index] = *err;
}

static void decide(void *context)
{
    struct check *check = context;
    struct error err;
    size_t cursor = 0;

    for (size_t i = 0; i < check->count; i++) {
        const struct candidate *candidate = &check->candidates[i];
        if (candidate->table && candidate->table->result < 0) {
            refuse(check, i, &candidate->table->err);
        } else if (candidate->table && candidate->version >= candidate->table->checkpoint) {
            error_format(&err, ERR_PERMISSION_DENIED,
                         "version %" PRId64
                         " of %s is not below a checkpoint, so only an admin may "
                         "delete it",
                         candidate->version, candidate->table->log.table);
            refuse(check, i, &err);
        }
    }
    check->done(check->context, (const struct error *const *)check->refusals);

    for (struct guarded_table *table; (table = map_next(&check->tables, &cursor));) {
        free((char *)table->log.table);
        free(table);
    }
    map_done(&check->tables);
    for (size_t i = 0; i < check->count; i++)
        free(check->refusals[i]);
    free(check->refusals);
    free(check->candidates);
    free(check);
}

static void guard(struct check *check, struct candidate *candidate, struct store *store,
                  const char *location)
{
    struct guarded_table *table = map_get(&check->tables, location);

    if (!table) {
        table = xmalloc(sizeof(*table));
        *table = (struct guarded_table){.log = {store, xstrdup(location)}, .oldest = INT64_MAX};
        map_put(&check->tables, location, table);
    }
    table->oldest = MIN(table->oldest, candidate->version);
    candidate->table = table;
}

static int check_owned(const struct storage *storage, struct error *err)
{
    struct owner_status status = owner_status(storage->owner);

    if (status.ownership == OWNERSHIP_OWNED)
        return 0;
    *err = status.problem;
    return -1;
}

void deletion_check(const struct services *services, const struct principal *principal,
                    const char *const *urls, size_t count, deletion_checked_fn *done, void *context)
{
    struct check *check = xmalloc(sizeof(*check));
    struct storage *storage = NULL;
    struct error err;

    *check = (struct check){
        .count = count,
        .candidates = xcalloc(count, sizeof(*check->candidates)),
        .refusals = xcalloc(count, sizeof(*check->refusals)),
        .done = done,
        .context = context,
    };
    for (size_t i = 0; i < count; i++) {
        CLEANUP(freep) char *table = table_of_commit(urls[i], &check->candidates[i].version);

        if (storages_find(services->storages, urls[i], &storage, &err) < 0 ||
            authorize(services, principal, VERB_WRITE, urls[i], &err) < 0 ||
            (table && check_owned(storage, &err) < 0))
            refuse(check, i, &err);
        else if (table && authorize(services, principal, VERB_ADMIN, urls[i], &err) < 0)
            guard(check, &check->candidates[i], storage->store, table);
        else if (table)
            sequencer_distrust(services->sequencer, table);
    }
    if (storage && check->tables.count > 0)
        lane_run(storage->read_lane, find_checkpoints, decide, check);
    else
        decide(check);
}

void deletion_attempted(const struct services *services, const char *url)
{
    int64_t version = 0;
    CLEANUP(freep) char *table = table_of_commit(url, &version);

    if (table)
        sequencer_distrust(services->sequencer, table);
}
