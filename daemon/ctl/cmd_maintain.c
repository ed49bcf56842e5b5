/* Commands that submit a job. */
#include <errno.h>
#include <string.h>

#include "daemon/ctl/columns.h"
#include "daemon/ctl/errors.h"
#include "daemon/ctl/job.h"

#define DRY_RUN_HELP "list what would be deleted, and delete nothing"
#define REWRITE_OPTIONS                                                                       \
    {"where", "CONDITION", "only the files that may hold a matching row", false},             \
        {"target-size", "SIZE", "of the new files (default: the table's, or 256MiB)", false}, \
    {                                                                                         \
        "dry-run", NULL, "show the plan, and change nothing", false                           \
    }

static int run_table_job(const struct invocation *invocation, struct error *err)
{
    static const struct field fields[] = {
        {"dry-run", "dry_run", read_flag},
        {"force", "force", read_flag},
        {"lite", "lite", read_flag},
        {"retention-hours", "retention_hours", read_amount},
        {"version", "version", read_version},
        {"where", "where", read_text},
        {"zorder-by", "zorder_by", read_names},
        {"target-size", "target_size", read_size},
        {0},
    };

    return job_submit_for_table(invocation, fields, err);
}

const struct command command_checkpoint = {
    .name = "checkpoint",
    .operands = "TABLE",
    .summary = "Write a checkpoint of a table's newest version",
    .options = {JOB_OPTIONS},
    .run = run_table_job,
};

const struct command command_cleanup = {
    .name = "cleanup",
    .operands = "TABLE",
    .summary = "Delete the expired part of a table's log",
    .options = {{"dry-run", NULL, DRY_RUN_HELP, false}, JOB_OPTIONS},
    .run = run_table_job,
};

const struct command command_vacuum = {
    .name = "vacuum",
    .operands = "TABLE",
    .summary = "Delete the data files that no retained version needs",
    .details = "A short retention ends time travel before it, and can delete files that a writer\n"
               "has yet to commit.\n\n"
               "  deltactl vacuum sales.orders --dry-run",
    .options =
        {
            {"retention-hours", "HOURS", "how much history to keep (default: the table's, or 168)",
             false},
            {"dry-run", NULL, DRY_RUN_HELP, false},
            {"force", NULL, "allow a retention below the table's, or below 168 hours", false},
            {"lite", NULL, "delete only files that the log removed, without listing the folder",
             false},
            JOB_OPTIONS,
        },
    .run = run_table_job,
};

const struct command command_optimize = {
    .name = "optimize",
    .operands = "TABLE",
    .summary = "Join a table's small files, or cluster its rows",
    .details =
        "  deltactl optimize sales.orders --where \"day >= '2026-01-01'\" --zorder-by customer",
    .options =
        {
            {"zorder-by", "COLUMNS", "cluster the rows by these, such as a,b", true},
            REWRITE_OPTIONS,
            JOB_OPTIONS,
        },
    .run = run_table_job,
};

const struct command command_purge = {
    .name = "purge",
    .operands = "TABLE",
    .summary = "Rewrite the files that still hold deleted rows or dropped columns",
    .details = "It then lists where deleted values may remain, and until when.",
    .options = {REWRITE_OPTIONS, JOB_OPTIONS},
    .run = run_table_job,
};

const struct command command_check = {
    .name = "check",
    .operands = "TABLE",
    .summary = "Look for gaps in a table's log, and for missing files",
    .details = "Exits with status 9 if it finds damage.",
    .options = {{"version", "N", "check only that this version can be read", false}, JOB_OPTIONS},
    .run = run_table_job,
};

const struct command command_iceberg = {
    .name = "iceberg",
    .operands = "TABLE",
    .summary = "Write Iceberg metadata for a table's newest version",
    .details = "Loading the table from the Iceberg catalog does the same when it is needed.",
    .options = {JOB_OPTIONS},
    .run = run_table_job,
};

static int read_partitioning(const char *option, const char *text, json_t **value,
                             struct error *err)
{
    json_auto_t *schema = NULL;
    json_t *field = NULL;
    size_t index = 0;

    if (columns_parse(option, text, COLUMN_NAMES, &schema, err) < 0)
        return -1;
    if (!*value)
        *value = json_array();
    json_array_foreach (json_object_get(schema, "fields"), index, field) {
        if (json_is_false(json_object_get(field, "nullable")))
            return error_set(err, ERR_USAGE, "--%s takes no 'not null'", option);
        json_array_append_new(*value, json_pack("{sO sO}", "name", json_object_get(field, "name"),
                                                "type", json_object_get(field, "type")));
    }
    return 0;
}

/* deltad does not know our working directory. The caller releases *ret_location. */
static int absolute_location(const char *text, json_t **ret_location, struct error *err)
{
    bool is_relative = *text != '/' && !strstr(text, ":/");
    CLEANUP(freep) char *path = is_relative ? realpath(text, NULL) : xstrdup(text);

    if (!path)
        return error_set(err, ERR_INVALID_ARGUMENT, "cannot find %s: %s", text, strerror(errno));
    if (!utf8_valid(path, strlen(path)))
        return error_set(err, ERR_INVALID_ARGUMENT, "the whole path of %s is not UTF-8", text);
    *ret_location = json_string(path);
    return 0;
}

static int run_convert(const struct invocation *invocation, struct error *err)
{
    static const struct field fields[] = {
        {"name", "name", read_text},
        {"partition-by", "partition_columns", read_partitioning},
        {"property", "properties", read_pairs},
        {0},
    };
    json_auto_t *request = NULL;
    json_auto_t *location = NULL;

    if (request_of_options(invocation, fields, &request, err) < 0 ||
        absolute_location(operand(invocation, 0), &location, err) < 0)
        return -1;
    json_object_set(request, "location", location);
    return job_submit(invocation, "/v1/convert", request, err);
}

const struct command command_convert = {
    .name = "convert",
    .operands = "LOCATION",
    .summary = "Make a table of a folder of Parquet files, without rewriting them",
    .details = "  deltactl convert s3://lake/raw/clicks --name web.clicks --partition-by day:date",
    .options =
        {
            {"name", "TABLE", "the table's name (default: one made from its path)", false},
            {"partition-by", "COLUMNS", "NAME:TYPE of each partition (default: inferred)", true},
            {"property", "KEY=VALUE", "a table property; may be repeated", true},
            JOB_OPTIONS,
        },
    .run = run_convert,
};
