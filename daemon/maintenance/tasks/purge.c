/* REORG TABLE ... APPLY (PURGE): rewrites the files that hold deleted rows or dropped columns, and
 * says where else such values may remain. */
#include <inttypes.h>

#include "daemon/maintenance/deleting/retention.h"
#include "daemon/maintenance/iceberg/names.h"
#include "daemon/maintenance/optimize/campaign.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "lib/clock.h"

#define NO_END (-1)

struct report {
    const struct campaign *campaign;
    const json_t *properties;
    int64_t now_ms;
    json_t *remains;
};

static int check(const json_t *request, struct error *err)
{
    return campaign_request_read(request, &(struct campaign_request){.purges = true}, err);
}

/* Takes `detail`. The values may stay for `wait_ms` from now, or without end. */
static void add_place(struct report *report, const char *where, int64_t wait_ms, json_t *detail)
{
    json_array_append_new(
        report->remains,
        json_pack("{ss so ss?}", "where", where, "detail", detail, "until",
                  wait_ms == NO_END ? NULL : time_format(report->now_ms + wait_ms).text));
}

/* At least VACUUM's default, as without `force`. Nothing goes under one that cannot be read. */
static int64_t retention_ms(const struct report *report, const char *key, int64_t default_ms)
{
    int64_t duration_ms = 0;
    struct error ignored;

    if (property_duration_ms(report->properties, key, default_ms, &duration_ms, &ignored) < 0 ||
        duration_ms >= DURATION_MS_MAX)
        return NO_END;
    return MAX(duration_ms, FILE_RETENTION_MS_DEFAULT);
}

static void report_live_files(struct report *report)
{
    const struct campaign *campaign = report->campaign;
    const struct snapshot *snapshot = campaign->newest.snapshot;
    bool left_some_out = campaign->request.dry_run || campaign->request.where ||
                         campaign->spared.count > 0 || campaign->unfinished;
    struct live_entry file;
    int64_t with_vectors = 0;

    for (size_t cursor = 0; live_set_next(&snapshot->files, &cursor, &file);)
        with_vectors += file.variant.length > 0;
    if (with_vectors > 0)
        add_place(report, "deletion_vectors", NO_END,
                  json_sprintf("%" PRId64 " live file(s) still hold rows that only a deletion "
                               "vector hides",
                               with_vectors));
    if (left_some_out && snapshot->config->mapping != MAPPING_NONE)
        add_place(report, "dropped_columns", NO_END,
                  json_string("live files that this job left out may hold dropped columns"));
}

static bool note_any(void *found, UNUSED const struct store_entry *entry)
{
    *(bool *)found = true;
    return false;
}

/* Returns 1 if that folder of the table has a file, else 0. */
static int has_files(const struct report *report, const char *key, struct error *err)
{
    const struct table_log *log = &report->campaign->task->log;
    CLEANUP(freep) char *folder = xasprintf("%s/%s", log->table, key);
    bool found = false;
    const struct store_listing listing = {
        .folder = folder, .recursive = true, .visit = note_any, .context = &found};

    return store_list(log->store, &listing, err) < 0 ? -1 : found;
}

static int report_old_files(struct report *report, struct error *err)
{
    int64_t wait_ms = retention_ms(report, PROPERTY_FILE_RETENTION, FILE_RETENTION_MS_DEFAULT);
    int has_change_data = has_files(report, "_change_data", err);

    if (has_change_data < 0)
        return -1;
    add_place(report, "old_files", wait_ms,
              json_string("removed data files stay for time travel until a VACUUM "
                          "after " PROPERTY_FILE_RETENTION));
    if (has_change_data)
        add_place(report, "change_data", wait_ms,
                  json_string("_change_data holds rows as they were before a delete or an update, "
                              "until a VACUUM after " PROPERTY_FILE_RETENTION));
    return 0;
}

static void report_log(struct report *report)
{
    bool is_cleaned = !json_object_get(report->properties, PROPERTY_LOG_CLEANUP) ||
                      property_is(report->properties, PROPERTY_LOG_CLEANUP, "true");
    int64_t log_ms = retention_ms(report, PROPERTY_LOG_RETENTION, LOG_RETENTION_MS_DEFAULT);
    int64_t files_ms = retention_ms(report, PROPERTY_FILE_RETENTION, FILE_RETENTION_MS_DEFAULT);
    /* A cleanup's cutoff is a midnight. */
    int64_t wait_ms = MAX(log_ms, files_ms) + MS_PER_DAY;

    add_place(report, "log",
              is_cleaned && log_ms != NO_END && files_ms != NO_END ? wait_ms : NO_END,
              json_sprintf("commits and checkpoints hold each old file's least and greatest "
                           "values, partition values, and the conditions of deletes, %s",
                           is_cleaned ? "until a log cleanup cuts at a checkpoint made from now on"
                                      : "and " PROPERTY_LOG_CLEANUP " forbids cleaning them"));
}

static int report_export(struct report *report, struct error *err)
{
    int is_exported = has_files(report, EXPORT_FOLDER, err);

    if (is_exported > 0)
        add_place(report, "iceberg", NO_END,
                  json_string("Iceberg manifests hold exported files' least and greatest values "
                              "and partition values; delete " EXPORT_FOLDER
                              "/, which the next load makes anew"));
    return MIN(is_exported, 0);
}

static void report_copies(struct report *report)
{
    const struct task *task = report->campaign->task;

    if (task->pin_count > 0)
        add_place(report, "pins", NO_END,
                  json_sprintf("%zu pinned version(s), the oldest %" PRId64 ", keep their files "
                               "and their log until they are unpinned",
                               task->pin_count, task->pins[0]));
    if (!task->log.store->is_local)
        add_place(report, "bucket_versions", NO_END,
                  json_string("if the bucket is versioned or replicated, it keeps deleted objects "
                              "until a lifecycle rule expires them; deltad does not look"));
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(campaign_done) struct campaign campaign = {.task = task, .request.purges = true};
    json_auto_t *remains = json_array();
    json_auto_t *result = NULL;

    if (campaign_run(&campaign, &result, err) < 0)
        return -1;

    struct report report = {&campaign, campaign.newest.snapshot->config->properties,
                            clock_wall_ms(), remains};
    report_live_files(&report);
    if (report_old_files(&report, err) < 0)
        return -1;
    report_log(&report);
    if (report_export(&report, err) < 0)
        return -1;
    report_copies(&report);
    json_object_set(result, "remains", remains);
    *ret_result = TAKE(result);
    return 0;
}

const struct task_type task_purge = {"purge", TASK_ON_REQUEST, check, run};
