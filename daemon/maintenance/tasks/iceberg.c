/* Exports the newest version as Iceberg metadata: from the last export and the commits since if it
 * can, else from the whole snapshot. A worker that dies leaves files that no metadata names, for a
 * later job to delete. Two jobs may run at once; the one that finds the other's file gives way. */
#include <inttypes.h>

#include "daemon/maintenance/iceberg/expiry.h"
#include "daemon/maintenance/iceberg/names.h"
#include "daemon/maintenance/iceberg/output.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "proto/snapshot_state.h"

/* Beyond so many, a checkpoint is the shorter way. */
#define COMMITS_MAX 10000
#define ROUNDS_MAX 5
/* The first export in each such period deletes old files. */
#define EXPIRY_PERIOD_MS (10 * MS_PER_MINUTE)

/* One try at an export. */
struct round {
    const struct task *task;
    bool force;
    char *last_url;             /* the newest metadata file, or NULL */
    struct iceberg_export last; /* that file, if it can be read */
    struct iceberg_index base;  /* its index; without `state` if that cannot be read */

    int64_t version;
    struct digest_text commit;
    struct version_time time;
    struct changes changes;
    bool is_incremental;
    struct output output;
};

static void round_done(struct round *round)
{
    output_done(&round->output);
    changes_done(&round->changes);
    iceberg_index_done(&round->base);
    iceberg_export_done(&round->last);
    free(round->last_url);
}

static int read_request(const json_t *request, bool *force, struct error *err)
{
    bool dry_run = false;

    if (json_check_keys(request, (const char *[]){"force", "dry_run", NULL}, err) < 0 ||
        json_read_bool(request, "force", JSON_OPTIONAL, force, err) < 0 ||
        json_read_bool(request, "dry_run", JSON_OPTIONAL, &dry_run, err) < 0)
        return -1;
    return dry_run ? error_set(err, ERR_INVALID_ARGUMENT, "an export takes no 'dry_run'") : 0;
}

static int check_request(const json_t *request, struct error *err)
{
    return read_request(request, &(bool){false}, err);
}

static int find_newest_url(const struct table_log *log, char **ret_url, struct error *err)
{
    CLEANUP(text_list_done) struct text_list urls = {0};

    if (export_list_newest(log, 1, &urls, err) < 0)
        return -1;
    *ret_url = urls.count > 0 ? xstrdup(urls.items[0]) : NULL;
    return 0;
}

static int find_start(struct round *round, struct error *err)
{
    const struct table_log *log = &round->task->log;
    struct log_anchor anchor;

    if (find_newest_url(log, &round->last_url, err) < 0)
        return -1;
    if (round->last_url &&
        (iceberg_export_read(log, round->last_url, &round->last, err) < 0 ||
         iceberg_snapshot_index(log, round->last.snapshot, &round->base, err) < 0) &&
        err->kind != ERR_NOT_FOUND)
        return -1;
    if (table_log_newest(log, round->last.location ? round->last.version : NO_VERSION,
                         &round->version, err) < 0)
        return -1;
    if (round->version == NO_VERSION)
        return table_not_found(log->table, err);
    if (iceberg_commit_id(log, round->version, &round->commit, &anchor, err) < 0)
        return -1;
    round->time = version_time_of(anchor.stamp_ms, anchor.info.modified_ms);
    return 0;
}

static int start_output(struct round *round, struct table_config *config, struct error *err)
{
    const json_t *state = round->base.state;
    bool is_same_table = text_equal(json_get_text(json_object_get(state, "metaData"), "id"),
                                    json_get_text(config->metadata_action, "id"));
    int64_t sequence = round->last_url ? export_sequence_of(round->last_url) + 1 : 1;
    struct iceberg_mapping *mapping = NULL;

    if (sequence > EXPORT_NUMBER_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT, "no export can follow %s; delete that file",
                         round->last_url);
    if (iceberg_mapping_new(config, is_same_table ? json_object_get(state, "mapping") : NULL,
                            &mapping, err) < 0)
        return -1;
    output_done(&round->output);
    output_start(&round->output, round->task, mapping, sequence, round->last.metadata);
    return 0;
}

/* Returns 0 if it takes a whole export. */
static int write_update(struct round *round, struct error *err)
{
    const struct task *task = round->task;
    struct changes *changes = &round->changes;
    struct output *output = &round->output;
    int64_t first = round->last.version + 1;

    if (round->force || !round->base.state || first > round->version ||
        round->version - first >= COMMITS_MAX)
        return 0;
    int in_log = iceberg_export_in_log(&task->log, &round->last, err);
    if (in_log <= 0)
        return in_log;

    changes->protocol = json_incref(json_object_get(round->base.state, "protocol"));
    changes->metadata = json_incref(json_object_get(round->base.state, "metaData"));
    /* The loader may know a way around a bad commit, and else names the fault. */
    if (changes_read(changes, task, first, round->version, err) < 0 || !changes->protocol ||
        !changes->metadata)
        return 0;
    CLEANUP(table_config_unrefp)
    struct table_config *config = table_config_new(changes->protocol, changes->metadata);

    if (table_loads_check(changes->protocol, err) < 0 || start_output(round, config, err) < 0)
        return -1;
    if (!output->mapping->keeps_manifests)
        return 0;
    if (changes_each_add(changes, output_screen, output, err) < 0)
        return -1;
    if (output_inherit(output, &round->base, changes, err) < 0)
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    round->is_incremental = true;
    return changes_each_add(changes, output_add, output, err) < 0 ? -1 : 1;
}

static int write_whole(struct round *round, struct error *err)
{
    CLEANUP(table_state_done) struct table_state state = {0};

    changes_done(&round->changes);
    if (table_load(&round->task->log, round->version, &state, err) < 0 ||
        start_output(round, state.snapshot->config, err) < 0 ||
        snapshot_each_file(state.snapshot, output_screen, &round->output, err) < 0)
        return -1;
    round->time = table_state_time(&state);
    return snapshot_each_file(state.snapshot, output_add, &round->output, err);
}

static const char *operation_of(const struct round *round)
{
    if (round->output.removed.files == 0)
        return "append";
    if (!round->changes.changes_data)
        return "replace";
    return round->output.added.files == 0 ? "delete" : "overwrite";
}

/* Returns 0 if another job has published meanwhile, or the log was replaced. */
static int may_publish(const struct round *round, struct error *err)
{
    const struct table_log *log = &round->task->log;
    CLEANUP(freep) char *newest_url = NULL;
    struct digest_text commit;

    if (iceberg_commit_id(log, round->version, &commit, NULL, err) < 0 ||
        find_newest_url(log, &newest_url, err) < 0)
        return -1;
    return text_equal(commit.text, round->commit.text) && text_equal(newest_url, round->last_url);
}

struct outcome {
    struct iceberg_export export;
    bool written, is_incremental;
    size_t manifests_written, manifests_reused;
    bool expiry_is_due;
};

static void outcome_done(struct outcome *outcome)
{
    iceberg_export_done(&outcome->export);
}

static bool is_first_in_period(const struct round *round)
{
    struct store_info info;
    struct error ignored;

    return round->last_url &&
           store_stat(round->task->log.store, round->last_url, &info, &ignored) == 0 &&
           info.modified_ms / EXPIRY_PERIOD_MS != clock_wall_ms() / EXPIRY_PERIOD_MS;
}

/* Returns 1 with an export in `outcome`, or 0 to start over. */
static int play(struct round *round, struct outcome *outcome, struct error *err)
{
    struct output *output = &round->output;
    int result = 0;

    task_progress(round->task, "reading the log", 0, 0);
    if (find_start(round, err) < 0 || (result = write_update(round, err)) < 0 ||
        (result == 0 && write_whole(round, err) < 0))
        return -1;
    json_auto_t *summary =
        json_pack("{so so ss}", EXPORT_VERSION_KEY, json_sprintf("%" PRId64, round->version),
                  "delta-timestamp", json_sprintf("%" PRId64, round->time.epoch_ms),
                  EXPORT_COMMIT_KEY, round->commit.text);

    if (output_finish(output, summary, err) < 0)
        return -1;
    json_object_set_new(summary, "operation", json_string(operation_of(round)));
    if ((result = may_publish(round, err)) <= 0)
        return result;
    *outcome = (struct outcome){
        .written = true,
        .is_incremental = round->is_incremental,
        .manifests_written = output->manifests_written,
        .manifests_reused = output->index.count - output->manifests_written,
        .expiry_is_due = is_first_in_period(round),
    };
    /* Earlier snapshots stay only where the commits show that no VACUUM has taken their files. */
    bool keeps_history = round->is_incremental && !round->changes.has_vacuum;

    if (output_publish(output, round->version, round->time.epoch_ms, summary,
                       keeps_history ? round->last.metadata : NULL, &outcome->export, err) < 0)
        return -1;
    return 1;
}

static int export(const struct task *task, bool force, struct outcome *outcome, struct error *err)
{
    for (int i = 0; i < ROUNDS_MAX; i++) {
        CLEANUP(round_done) struct round round = {.task = task, .force = force};
        int result = force ? 0 : iceberg_export_current(&task->log, &outcome->export, err);

        if (result == 0)
            result = play(&round, outcome, err);
        if (result != 0)
            return MIN(result, 0);
    }
    return error_set(err, ERR_UNAVAILABLE,
                     "other exports of the table kept coming first, or its log was replaced");
}

static json_int_t summary_number(const struct iceberg_export *export, const char *key)
{
    const char *text = json_get_text(json_object_get(export->snapshot, "summary"), key);
    int64_t number = 0;

    return text && text_to_int64(text, &number) ? number : 0;
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(outcome_done) struct outcome outcome = {.expiry_is_due = true};
    const struct iceberg_export *made = &outcome.export;
    bool force = false;
    int64_t deleted = 0;

    if (read_request(task->request, &force, err) < 0 || export(task, force, &outcome, err) < 0)
        return -1;
    /* The export stands, and readers may be waiting for it. */
    if (outcome.expiry_is_due && iceberg_expire(task, &deleted, err) < 0)
        log_warning("old Iceberg metadata of %s stays: %s", task->log.table, err->message);
    *ret_result = json_pack(
        "{sI ss sO sb sb sI sI sI sI}", "version", (json_int_t)made->version, "metadata_location",
        made->location, "snapshot_id", json_object_get(made->snapshot, "snapshot-id"), "written",
        outcome.written, "incremental", outcome.is_incremental, "files",
        summary_number(made, "total-data-files"), "manifests_written",
        (json_int_t)outcome.manifests_written, "manifests_reused",
        (json_int_t)outcome.manifests_reused, "files_deleted", (json_int_t)deleted);
    return 0;
}

const struct task_type task_iceberg = {
    .name = "iceberg", .traits = TASK_ON_REQUEST, .check = check_request, .run = run};
