#include "daemon/maintenance/deleting/deleter.h"

#include <inttypes.h>

#include "daemon/maintenance/deleting/commit_walk.h"
#include "lib/location.h"
#include "lib/map.h"
#include "lib/parallel.h"
#include "proto/properties.h"

/* A busy store shares its time among the requests, and each must end within `store_timeout`. */
#define KEYS_PER_REQUEST 250
#define REQUESTS_AT_ONCE 10

struct deleter deleter_start(const struct inventory *inventory, struct kept *kept, bool dry_run)
{
    return (struct deleter){
        .inventory = inventory,
        .kept = kept,
        .anchor = inventory->newest,
        .paths = dry_run ? json_array() : NULL,
        .sizes = xcalloc(CONDEMN_KEYS_MAX, sizeof(int64_t)),
    };
}

void deleter_done(struct deleter *deleter)
{
    json_decref(deleter->paths);
    text_list_done(&deleter->batch);
    free(deleter->sizes);
}

static int check_properties(const json_t *planned, const json_t *now, struct error *err)
{
    static const char *const keys[] = {PROPERTY_FILE_RETENTION, PROPERTY_LOG_RETENTION,
                                       PROPERTY_LOG_CLEANUP, PROPERTY_PROTECTED_BEFORE};

    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (!text_equal(json_get_text(planned, keys[i]), json_get_text(now, keys[i])))
            return error_set(err, ERR_UNAVAILABLE, "%s changed after the job had made its plan",
                             keys[i]);
    return 0;
}

static int read_new_action(void *context, const struct action *action, struct error *err)
{
    const struct deleter *deleter = context;

    if (action->kind != ACTION_METADATA)
        return kept_add_action(deleter->kept, action, err);

    json_auto_t *body = json_parse_lenient(action->body);
    if (!body)
        return error_set(err, ERR_CORRUPT_LOG, "metaData cannot be read");
    return check_properties(deleter->inventory->config->properties,
                            json_object_get(body, "configuration"), err);
}

static int check_anchor(const struct deleter *deleter, struct log_tail *ret_tail, struct error *err)
{
    const struct table_log *log = &deleter->inventory->task->log;

    if (table_log_check(log, &deleter->anchor, ret_tail, err) < 0)
        return -1;
    if (!ret_tail->intact)
        return error_set(err, ERR_TABLE_CHANGED,
                         "version %" PRId64 " of %s was replaced after the job had made its plan",
                         deleter->anchor.version, log->table);
    if (ret_tail->rewritten)
        return error_set(err, ERR_STORE_UNAVAILABLE,
                         "version %" PRId64 " of %s was written again after the job had read it",
                         deleter->anchor.version, log->table);
    return 0;
}

int deleter_catch_up(struct deleter *deleter, struct error *err)
{
    struct commit_walk walk = {
        .task = deleter->inventory->task, .visit = read_new_action, .context = deleter};
    struct log_tail tail;

    if (check_anchor(deleter, &tail, err) < 0)
        return -1;
    if (tail.newest <= deleter->anchor.version)
        return 0;
    /* Checked again, since the commits may have come from a table that has replaced this one. */
    if (commits_walk(&walk, deleter->anchor.version + 1, tail.newest, err) < 0 ||
        check_anchor(deleter, &tail, err) < 0)
        return -1;
    deleter->anchor = walk.anchor;
    return 0;
}

struct removal {
    struct store *store;
    struct text_list urls;
    size_t share;
};

static void removal_done(struct removal *removal)
{
    text_list_done(&removal->urls);
}

/* Each share is a run of neighbours, so that the requests in flight seldom meet in one folder. */
static int remove_share(void *context, size_t index, struct error *err)
{
    struct removal *removal = context;
    size_t end = MIN((index + 1) * removal->share, removal->urls.count);

    for (size_t at = index * removal->share; at < end; at += KEYS_PER_REQUEST)
        if (store_remove(removal->store, (const char *const *)removal->urls.items + at,
                         MIN(KEYS_PER_REQUEST, end - at), err) < 0)
            return -1;
    return 0;
}

static int remove_all(struct removal *removal, bool in_order, struct error *err)
{
    size_t count = removal->urls.count;
    size_t shares = in_order ? 1 : MIN(count / KEYS_PER_REQUEST + 1, REQUESTS_AT_ONCE);

    removal->share = (count + shares - 1) / shares;
    return try_in_parallel(shares, shares, remove_share, removal, err);
}

/* Sets `allowed` to the keys of the batch that may go. */
static int ask_leave(struct deleter *deleter, struct map *allowed, struct error *err)
{
    CLEANUP(text_list_done) struct text_list keys = {0};

    if (!deleter->paths && deleter_catch_up(deleter, err) < 0)
        return -1;
    for (size_t i = 0; i < deleter->batch.count; i++)
        if (!kept_has(deleter->kept, deleter->batch.items[i]))
            text_list_add(&keys, xstrdup(deleter->batch.items[i]));
    if (!deleter->paths && keys.count > 0 &&
        task_condemn(deleter->inventory->task, &deleter->anchor, &keys, err) < 0)
        return -1;
    for (size_t i = 0; i < keys.count; i++)
        map_put(allowed, keys.items[i], allowed);
    return 0;
}

int deleter_flush(struct deleter *deleter, struct error *err)
{
    const struct task *task = deleter->inventory->task;
    CLEANUP(map_done) struct map allowed = {0};
    CLEANUP(removal_done)
    struct removal removal = {.store = task->log.store};

    if (deleter->batch.count == 0)
        return 0;
    task_progress(task, "deleting files", deleter->files, deleter->files_planned);
    if (ask_leave(deleter, &allowed, err) < 0)
        return -1;
    for (size_t i = 0; i < deleter->batch.count; i++) {
        const char *key = deleter->batch.items[i];

        if (!map_get(&allowed, key)) {
            if (deleter->in_order)
                return error_set(err, ERR_CORRUPT_LOG, "%s has expired, but is still in use", key);
            continue;
        }
        if (deleter->paths)
            json_array_append_new(deleter->paths, json_string(key));
        else
            text_list_add(&removal.urls, xasprintf("%s/%s", task->log.table, key));
        deleter->files++;
        deleter->bytes += deleter->sizes[i];
    }
    text_list_done(&deleter->batch);
    if (remove_all(&removal, deleter->in_order, err) < 0)
        return -1;
    task_progress(task, "deleting files", deleter->files, deleter->files_planned);
    return 0;
}

int deleter_add(struct deleter *deleter, const char *key, int64_t size, struct error *err)
{
    size_t length = strlen(key);

    /* No location names such a file. */
    if (!utf8_valid(key, length) ||
        strlen(deleter->inventory->task->log.table) + length >= LOCATION_BYTES_MAX)
        return 0;
    deleter->sizes[deleter->batch.count] = size;
    text_list_add(&deleter->batch, xstrdup(key));
    return deleter->batch.count < CONDEMN_KEYS_MAX ? 0 : deleter_flush(deleter, err);
}

json_t *deleter_result(const struct deleter *deleter)
{
    return json_pack("{sb sI sI sO*}", "dry_run", deleter->paths != NULL, "files",
                     (json_int_t)deleter->files, "bytes", (json_int_t)deleter->bytes, "paths",
                     deleter->paths);
}
