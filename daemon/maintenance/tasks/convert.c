/* CONVERT TO DELTA: list the folder, read every footer, list it again, and publish version 0. That
 * is the only write. It holds the job's id, by which a later attempt knows it for its own. */
#include "proto/convert.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/maintenance/tasks/tasks.h"
#include "lib/clock.h"
#include "lib/location.h"
#include "lib/map.h"
#include "lib/parallel.h"
#include "proto/data/hive.h"

#define FOOTERS_AT_ONCE 16
/* Their schemas are held until all of them have been read. */
#define FOOTERS_PER_BATCH 128

struct sweep {
    const struct task *task;
    struct conversion *conversion; /* takes the files; or NULL */
    int64_t files, skipped;
    uint64_t mark;    /* of the files' names and contents */
    struct error err; /* no kind while all is well */
};

struct batch {
    const struct task *task;
    struct conversion *conversion;
    size_t first;
    struct error *errors; /* one for each file */
};

static int check_request(const json_t *request, struct error *err)
{
    static const char *const fields[] = {"location", "name", "partition_columns", "properties",
                                         NULL};
    CLEANUP(conversion_done) struct conversion conversion = {0};

    if (json_check_keys(request, fields, err) < 0)
        return -1;
    return conversion_begin(&conversion, request, err);
}

/* That table's VACUUM would delete the files. */
static int check_not_inside_table(const struct table_log *log, struct error *err)
{
    CLEANUP(freep) char *above = xstrdup(log->table);

    while (strlen(above) > strlen(log->store->root)) {
        int64_t newest = NO_VERSION;

        *strrchr(above, '/') = '\0';
        if (table_log_newest(&(struct table_log){log->store, above}, NO_VERSION, &newest, err) < 0)
            return -1;
        if (newest != NO_VERSION)
            return error_set(err, ERR_LOCATION_OVERLAP, "%s is inside the Delta table at %s",
                             log->table, above);
    }
    return 0;
}

/* Where a log says which files count, the others may be outdated or half written. */
static int check_no_log(const char *key, struct error *err)
{
    if (path_has_segment(key, LOG_FOLDER) && !text_after(key, LOG_FOLDER "/"))
        return error_set(err, ERR_LOCATION_OVERLAP, "the folder holds a Delta table: see %.500s",
                         key);
    if (path_has_segment(key, "_spark_metadata") || path_has_segment(key, ".hoodie"))
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "%.500s is part of a log of Spark streaming or Hudi, by which only some "
                         "of the files count; have that engine copy the rows",
                         key);
    return 0;
}

static bool visit_object(void *context, const struct store_entry *entry)
{
    struct sweep *sweep = context;
    const struct store_info *info = &entry->info;

    if (check_no_log(entry->name, &sweep->err) < 0)
        return false;
    /* An empty object holds no rows, and is how tools mark a folder in a bucket. */
    if (info->size == 0 || hive_is_hidden(entry->name)) {
        sweep->skipped++;
        return true;
    }
    CLEANUP(freep) char *line = xasprintf("%s %" PRId64 " %s", entry->name, info->size, info->etag);

    sweep->mark += hash_bytes(line, strlen(line));
    task_progress(sweep->task, "listing files", ++sweep->files, 0);
    return !sweep->conversion || conversion_add(sweep->conversion, entry->name, info->size,
                                                info->modified_ms, &sweep->err) == 0;
}

static int sweep_folder(struct sweep *sweep, struct error *err)
{
    const struct table_log *log = &sweep->task->log;
    const struct store_listing listing = {
        .folder = log->table, .recursive = true, .visit = visit_object, .context = sweep};

    if (store_list(log->store, &listing, err) < 0)
        return -1;
    if (!sweep->err.kind)
        return 0;
    *err = sweep->err;
    return -1;
}

static void read_footer(void *context, size_t number)
{
    const struct batch *batch = context;
    const struct table_log *log = &batch->task->log;
    const struct convert_file *found = &batch->conversion->files[batch->first + number];
    struct error *err = &batch->errors[number];
    CLEANUP(stored_object_done) struct stored_object object = {0};
    CLEANUP(parquet_closep) struct parquet_file *file = NULL;

    stored_object_assume(&object, log->store, xasprintf("%s/%s", log->table, found->key),
                         found->size);
    if (parquet_open(&object.source, &file, err) == 0 &&
        conversion_survey(batch->conversion, batch->first + number, file, err) == 0)
        err->kind = NULL;
}

static int read_footers(const struct task *task, struct conversion *conversion, struct error *err)
{
    CLEANUP(freep) struct error *errors = xcalloc(FOOTERS_PER_BATCH, sizeof(*errors));
    unsigned threads = task->log.store->is_local ? task->threads : FOOTERS_AT_ONCE;

    for (size_t first = 0; first < conversion->file_count; first += FOOTERS_PER_BATCH) {
        size_t count = MIN(conversion->file_count - first, FOOTERS_PER_BATCH);

        task_progress(task, "reading footers", (int64_t)first, (int64_t)conversion->file_count);
        run_in_parallel(count, threads, read_footer,
                        &(struct batch){task, conversion, first, errors});
        for (size_t i = 0; i < count; i++) {
            if (errors[i].kind) {
                *err = errors[i];
                return -1;
            }
            if (conversion_merge(conversion, first + i, err) < 0)
                return -1;
        }
    }
    return 0;
}

static int draft(const struct task *task, const struct author *author, struct buf *commit,
                 struct error *err)
{
    CLEANUP(conversion_done) struct conversion conversion = {0};
    struct sweep before = {.task = task, .conversion = &conversion};
    struct sweep after = {.task = task};

    if (conversion_begin(&conversion, task->request, err) < 0 ||
        check_not_inside_table(&task->log, err) < 0 || sweep_folder(&before, err) < 0)
        return -1;
    if (before.files == 0)
        return error_set(err, ERR_NOT_FOUND,
                         "there is no data file in %s; %" PRId64 " hidden or empty files were "
                         "skipped",
                         task->log.table, before.skipped);
    if (read_footers(task, &conversion, err) < 0 ||
        conversion_write(&conversion, task->log.table, author, clock_wall_ms(), commit, err) < 0 ||
        sweep_folder(&after, err) < 0)
        return -1;
    /* A file that the table missed would in time be vacuumed. */
    if (after.mark != before.mark)
        return error_set(err, ERR_TABLE_CHANGED,
                         "the files in %s changed during the conversion; stop their writers and "
                         "convert again",
                         task->log.table);
    return 0;
}

/* Publishing the same bytes again gives the table the name that a crash may have kept from it. */
static int take_up(const struct task *task, const struct author *author, json_t **ret_result,
                   struct error *err)
{
    CLEANUP(freep) char *url = log_commit_url(task->log.table, 0);
    CLEANUP(buf_done) struct buf commit = {0};

    if (store_get(task->log.store, url, NULL, &commit, NULL, err) < 0 && err->kind != ERR_NOT_FOUND)
        return -1;
    json_auto_t *result =
        conversion_recognize((struct span){buf_text(&commit), commit.length}, author);
    if (!result)
        return error_set(err, ERR_TABLE_ALREADY_EXISTS,
                         "there is already a Delta table at %s; register it instead",
                         task->log.table);
    if (task_put(task, 0, &commit, err) < 0)
        return -1;
    *ret_result = TAKE(result);
    return 0;
}

static int publish(const struct task *task, const struct author *author, json_t **ret_result,
                   struct error *err)
{
    CLEANUP(buf_done) struct buf commit = {0};

    if (draft(task, author, &commit, err) < 0)
        return -1;
    task_progress(task, "committing", 0, 0);
    if (task_put(task, 0, &commit, err) < 0)
        return err->kind == ERR_VERSION_EXISTS ? take_up(task, author, ret_result, err) : -1;
    *ret_result = conversion_recognize((struct span){commit.data, commit.length}, author);
    return 0;
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    const struct author author = {
        .principal = task->principal, .idempotency_key = task->id, .is_worker = true};
    json_t *result = NULL;
    int64_t newest = NO_VERSION;

    if (table_log_newest(&task->log, NO_VERSION, &newest, err) < 0 ||
        (newest == NO_VERSION ? publish : take_up)(task, &author, &result, err) < 0)
        return -1;
    json_object_set(result, "name", json_object_get(task->request, "name"));
    *ret_result = result;
    return 0;
}

const struct task_type task_convert = {
    .name = "convert", .traits = TASK_REGISTERS, .check = check_request, .run = run};
