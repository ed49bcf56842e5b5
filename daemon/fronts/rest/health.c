/* A table's health: a thread counts its files and finds its checkpoint, and the loop adds what the
 * daemon knows. docs/reading.md gives the thresholds. */
#include <inttypes.h>

#include "daemon/fronts/rest/routes.h"
#include "daemon/maintenance/schedule/scheduler.h"
#include "proto/census.h"
#include "proto/optimize/packing.h"
#include "proto/properties.h"

#define MERGEABLE_FILES_WARNING 100
#define MERGEABLE_FILES_CRITICAL 10000
#define COMMITS_WARNING 100
#define CRITICAL_FACTOR 10
#define DELETED_PERCENT_WARNING 10
#define FAILURES_CRITICAL 3
#define FIRST_LISTED_VERSIONS 128

/* Takes `message`. `job` is the type of one that would mend it, or NULL. */
static void add_finding(json_t *health, bool critical, const char *kind, const char *job,
                        char *message)
{
    const char *severity = critical ? "critical" : "warning";

    utf8_repair(message);
    json_array_append_new(json_object_get(health, "findings"),
                          json_pack("{ss ss ss so*}", "severity", severity, "kind", kind, "message",
                                    message, "job", job ? json_pack("{ss}", "type", job) : NULL));
    free(message);
    if (!text_equal(json_get_text(health, "status"), "critical"))
        json_object_set_new(health, "status", json_string(severity));
}

/* Lists ever further back, since a checkpoint is usually near and a log may be long. */
static int count_commits_since_checkpoint(const struct table_log *log, int64_t version,
                                          int64_t *ret_commits, struct error *err)
{
    for (int64_t last = version, span = FIRST_LISTED_VERSIONS; last >= 0;) {
        CLEANUP(log_files_done) struct log_files files = {0};
        int64_t first = MAX(last - span, 0);

        if (table_log_list(log, first, last, &files, err) < 0)
            return -1;
        int64_t checkpoint = segment_newest_checkpoint(&files, last);
        if (checkpoint != NO_VERSION) {
            *ret_commits = version - checkpoint;
            return 0;
        }
        last = first - 1;
        span = MIN(span, INT64_MAX / 16) * 16;
    }
    *ret_commits = version;
    return 0;
}

static json_t *describe_sizes(const struct census *census)
{
    json_t *sizes = json_array();

    for (size_t i = 0; i < CENSUS_BUCKETS; i++) {
        const struct census_bucket *bucket = &census->buckets[i];
        json_t *up_to = i + 1 < CENSUS_BUCKETS ? json_integer(bucket->up_to_bytes) : json_null();

        json_array_append_new(sizes, json_pack("{so sI sI}", "up_to", up_to, "files",
                                               (json_int_t)bucket->files, "bytes",
                                               (json_int_t)bucket->bytes));
    }
    return sizes;
}

static void judge_files(json_t *health, const struct snapshot_summary *summary,
                        const struct census *census)
{
    double rows = (double)summary->num_records + (double)census->deleted_rows;
    double percent = 100 * (double)census->deleted_rows / MAX(rows, 1);

    if (census->mergeable_files >= MERGEABLE_FILES_WARNING)
        add_finding(health, census->mergeable_files >= MERGEABLE_FILES_CRITICAL, "small_files",
                    "optimize",
                    xasprintf("%" PRId64 " small files could be merged; a query opens each one",
                              census->mergeable_files));
    if (summary->num_records >= 0 && percent >= DELETED_PERCENT_WARNING)
        add_finding(health, false, "deleted_rows", "purge",
                    xasprintf("%.0f%% of the stored rows are deleted, and queries still read them",
                              percent));
}

static void judge_log(json_t *health, const struct table_config *config, int64_t commits)
{
    int64_t interval = property_number(config->properties, PROPERTY_CHECKPOINT_INTERVAL, 0);

    if (commits >= COMMITS_WARNING && commits / 2 >= interval)
        add_finding(health,
                    commits / CRITICAL_FACTOR >= COMMITS_WARNING &&
                        commits / CRITICAL_FACTOR >= interval,
                    "checkpoint_overdue", "checkpoint",
                    xasprintf("%" PRId64 " commits are in no checkpoint; a reader replays them all",
                              commits));
}

static int examine(struct front_call *call, struct error *err)
{
    const struct snapshot *snapshot = call->state.snapshot;
    const struct snapshot_summary *summary = snapshot_summary(snapshot);
    int64_t commits = 0, target_bytes = 0;
    struct error bad_target;

    if (count_commits_since_checkpoint(&call->log, summary->version, &commits, err) < 0)
        return -1;
    bool has_target = packing_target(snapshot->config, 0, &target_bytes, &bad_target) == 0;
    struct census census = census_take(snapshot, has_target ? target_bytes : TARGET_BYTES_DEFAULT);

    call->json = json_pack(
        "{sI ss s[] sI sI so sI sI sI sI so}", "version", (json_int_t)summary->version, "status",
        "good", "findings", "num_files", (json_int_t)summary->num_files, "size_bytes",
        (json_int_t)summary->size_bytes, "num_records",
        summary->num_records < 0 ? json_null() : json_integer(summary->num_records), "small_files",
        (json_int_t)census.small_files, "files_with_vectors", (json_int_t)census.files_with_vectors,
        "deleted_rows", (json_int_t)census.deleted_rows, "commits_since_checkpoint",
        (json_int_t)commits, "file_sizes", describe_sizes(&census));
    judge_files(call->json, summary, &census);
    judge_log(call->json, snapshot->config, commits);
    if (!has_target)
        add_finding(call->json, false, "bad_property", NULL, xstrdup(bad_target.message));
    return 0;
}

static void judge_maintenance(json_t *health, const struct scheduler *scheduler,
                              const struct table *table)
{
    json_auto_t *failing = scheduler_failures(scheduler, table);
    const json_t *step = NULL;
    size_t i = 0;

    json_array_foreach (failing, i, step) {
        json_int_t failures = json_integer_value(json_object_get(step, "failures"));

        add_finding(health, failures >= FAILURES_CRITICAL, "job_failing", NULL,
                    xasprintf("%s has failed %lld time%s in a row: %s", json_get_text(step, "type"),
                              failures, failures == 1 ? "" : "s", json_get_text(step, "message")));
    }
}

static int reply_health(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;
    struct error closed;

    if (call_find_table(call, &table, err) < 0)
        return -1;
    if (table_check_open(table, &closed) < 0)
        add_finding(call->json, false, closed.kind == ERR_TABLE_FROZEN ? "frozen" : "released",
                    NULL, xstrdup(closed.message));
    if (owner_status(call->storage->owner).ownership != OWNERSHIP_OWNED)
        add_finding(call->json, true, "storage_not_owned", NULL,
                    xasprintf("deltad may not write to storage %s; /v1/status says why",
                              call->storage->config->name));
    judge_maintenance(call->json, call->services->scheduler, table);
    return call_reply(call, 200, TAKE(call->json));
}

static int start_examining(struct front_call *call, struct error *err)
{
    return call_offload(call, examine, reply_health, err);
}

int get_table_health(struct front_call *call, struct error *err)
{
    return call_with_snapshot(call, start_examining, err);
}
