/* VACUUM: deletes the data files that no retained version needs. */
#include <inttypes.h>
#include <math.h>

#include "daemon/maintenance/deleting/deleter.h"
#include "daemon/maintenance/deleting/sweep.h"
#include "daemon/maintenance/tasks/tasks.h"
#include "proto/properties.h"

#define NOT_SPECIFIED (-1)

struct options {
    int64_t retention_ms; /* or NOT_SPECIFIED */
    bool dry_run;
    bool force;
    bool lite;
};

static double hours_of(int64_t duration_ms)
{
    return (double)duration_ms / MS_PER_HOUR;
}

static int check_retention(const struct options *options, int64_t least_ms, const char *reason,
                           struct error *err)
{
    if (options->force || options->retention_ms == NOT_SPECIFIED ||
        options->retention_ms >= least_ms)
        return 0;
    return error_set(err, ERR_INVALID_ARGUMENT,
                     "a retention of %g hours is less than %s, %g hours, and may delete files that "
                     "readers and writers still use; set 'force' if none is running",
                     hours_of(options->retention_ms), reason, hours_of(least_ms));
}

static int read_options(const json_t *request, struct options *ret_options, struct error *err)
{
    static const char *const keys[] = {"retention_hours", "dry_run", "force", "lite", NULL};
    const json_t *hours = json_object_get(request, "retention_hours");
    struct options options = {.retention_ms = NOT_SPECIFIED};

    if (json_check_keys(request, keys, err) < 0 ||
        json_read_bool(request, "dry_run", JSON_OPTIONAL, &options.dry_run, err) < 0 ||
        json_read_bool(request, "force", JSON_OPTIONAL, &options.force, err) < 0 ||
        json_read_bool(request, "lite", JSON_OPTIONAL, &options.lite, err) < 0)
        return -1;
    if (hours && !json_is_null(hours)) {
        if (!json_is_number(hours) || json_number_value(hours) < 0)
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "'retention_hours' must be a number that is not negative");
        double wanted_ms = round(json_number_value(hours) * MS_PER_HOUR);
        const int64_t most_ms = DURATION_MS_MAX;
        options.retention_ms = wanted_ms < (double)most_ms ? (int64_t)wanted_ms : most_ms;
    }
    if (check_retention(&options, FILE_RETENTION_MS_DEFAULT, "the safe minimum", err) < 0)
        return -1;
    *ret_options = options;
    return 0;
}

static int check_request(const json_t *request, struct error *err)
{
    struct options options;

    return read_options(request, &options, err);
}

struct vacuum {
    const struct task *task;
    struct options options;
    int64_t default_ms; /* the retention if none is specified */
    struct inventory inventory;
    struct needs needs;
    struct sweep sweep;
    struct deleter deleter;
    int64_t bytes_planned;
};

static void vacuum_done(struct vacuum *vacuum)
{
    deleter_done(&vacuum->deleter);
    sweep_done(&vacuum->sweep);
    needs_done(&vacuum->needs);
    inventory_done(&vacuum->inventory);
}

static int64_t retention_of(const struct vacuum *vacuum)
{
    int64_t specified_ms = vacuum->options.retention_ms;

    return specified_ms == NOT_SPECIFIED ? vacuum->default_ms : specified_ms;
}

/* Takes over both objects. */
static int record(const struct task *task, const char *operation, json_t *parameters,
                  json_t *metrics, struct error *err)
{
    json_auto_t *body =
        json_pack("{s[{s{so so}}] ss}", "actions", "commitInfo", "operationParameters", parameters,
                  "operationMetrics", metrics, "operation", operation);
    int64_t version = 0;

    if (task_commit(task, &(struct task_commit){.body = body}, &version, err) < 0)
        return error_wrap(err, "recording %s", operation);
    return 0;
}

static int record_start(const struct vacuum *vacuum, struct error *err)
{
    const struct options *options = &vacuum->options;
    json_t *parameters = json_pack("{sb sI}", "retentionCheckEnabled", !options->force,
                                   "defaultRetentionMillis", (json_int_t)vacuum->default_ms);

    if (options->retention_ms != NOT_SPECIFIED)
        json_object_set_new(parameters, "specifiedRetentionMillis",
                            json_integer(options->retention_ms));
    return record(vacuum->task, "VACUUM START", parameters,
                  json_pack("{sI sI}", "numFilesToDelete",
                            (json_int_t)vacuum->deleter.files_planned, "sizeOfDataToDelete",
                            (json_int_t)vacuum->bytes_planned),
                  err);
}

static int count_file(void *context, UNUSED const char *key, int64_t size, UNUSED struct error *err)
{
    struct vacuum *vacuum = context;

    vacuum->deleter.files_planned++;
    vacuum->bytes_planned += size;
    return 0;
}

static int delete_file(void *deleter, const char *key, int64_t size, struct error *err)
{
    return deleter_add(deleter, key, size, err);
}

static int delete_files(struct vacuum *vacuum, struct error *err)
{
    if (sweep_each(&vacuum->sweep, delete_file, &vacuum->deleter, err) < 0)
        return -1;
    return deleter_flush(&vacuum->deleter, err);
}

static int delete_on_record(struct vacuum *vacuum, struct error *err)
{
    const struct task *task = vacuum->task;
    struct error ignored; /* the first failure is the one to report */

    if (sweep_each(&vacuum->sweep, count_file, vacuum, err) < 0)
        return -1;
    if (vacuum->deleter.files_planned == 0 && text_equal(task->principal, SCHEDULER_PRINCIPAL))
        return 0;
    if (record_start(vacuum, err) < 0)
        return -1;
    if (delete_files(vacuum, err) == 0)
        return record(task, "VACUUM END", json_pack("{ss}", "status", "COMPLETED"),
                      json_pack("{sI sI}", "numDeletedFiles", (json_int_t)vacuum->deleter.files,
                                "numVacuumedDirectories", (json_int_t)vacuum->sweep.folders),
                      err);
    if (err->kind != ERR_STORE_UNAVAILABLE && err->kind != ERR_TABLE_CHANGED)
        record(task, "VACUUM END", json_pack("{ss}", "status", "FAILED"), json_object(), &ignored);
    return -1;
}

static int plan(struct vacuum *vacuum, struct error *err)
{
    const struct options *options = &vacuum->options;
    struct inventory *inventory = &vacuum->inventory;
    CLEANUP(table_state_done) struct table_state newest = {0};

    if (inventory_take(inventory, vacuum->task, options->dry_run, &newest, err) < 0 ||
        check_retention(options, inventory->retention_ms, "the table's " PROPERTY_FILE_RETENTION,
                        err) < 0)
        return -1;
    vacuum->default_ms = inventory->retention_ms;
    if (options->force &&
        property_duration_ms(inventory->config->properties, PROPERTY_FILE_RETENTION,
                             FILE_RETENTION_MS_DEFAULT, &vacuum->default_ms, err) < 0)
        return -1;

    if (needs_find(&vacuum->needs, inventory, &newest, retention_of(vacuum), options->lite, err) <
            0 ||
        sweep_run(&vacuum->sweep, inventory, &vacuum->needs, options->lite, err) < 0)
        return -1;
    vacuum->deleter = deleter_start(inventory, &vacuum->needs.kept, options->dry_run);
    return deleter_catch_up(&vacuum->deleter, err);
}

static json_t *describe(const struct vacuum *vacuum)
{
    json_t *result = deleter_result(&vacuum->deleter);
    int64_t retention_ms = retention_of(vacuum);

    json_object_set_new(result, "retention_hours",
                        retention_ms % MS_PER_HOUR == 0 ? json_integer(retention_ms / MS_PER_HOUR)
                                                        : json_real(hours_of(retention_ms)));
    if (vacuum->sweep.untracked_spared > 0)
        json_object_set_new(
            result, "note",
            json_sprintf("the log does not reach back to the start of the retention, so the old "
                         "files that it does not name were kept: %" PRId64,
                         vacuum->sweep.untracked_spared));
    return result;
}

static int run(const struct task *task, json_t **ret_result, struct error *err)
{
    CLEANUP(vacuum_done) struct vacuum vacuum = {.task = task};

    if (read_options(task->request, &vacuum.options, err) < 0 || plan(&vacuum, err) < 0)
        return -1;
    if ((vacuum.options.dry_run ? delete_files(&vacuum, err) : delete_on_record(&vacuum, err)) < 0)
        return -1;
    *ret_result = describe(&vacuum);
    return 0;
}

const struct task_type task_vacuum = {"vacuum", TASK_ON_REQUEST | TASK_DELETES, check_request, run};
