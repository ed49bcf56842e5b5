/* Commands that read a table's log. */
#include <stdio.h>

#include "daemon/ctl/columns.h"
#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/send.h"

#define VERSION_HELP "at this version (default: the newest)"
#define TIMESTAMP_HELP "as it was then: a date, '2026-05-10 14:00:00', RFC 3339 or epoch ms"

/* The table's `route`, with the options given as its query. The caller frees *ret_target. */
static int versioned_target(const struct invocation *invocation, const char *route,
                            char **ret_target, struct error *err)
{
    static const char *const parameters[] = {"version", "timestamp", "where", NULL};
    CLEANUP(buf_done) struct buf suffix = {0};
    int64_t version = -1;

    if (option_number(invocation, "version", 0, INT64_MAX, &version, err) < 0)
        return -1;
    if (version >= 0 && option_text(invocation, "timestamp"))
        return error_set(err, ERR_USAGE, "give --version or --timestamp, not both");
    buf_puts(&suffix, route);
    options_to_query(invocation, parameters, &suffix);
    *ret_target = operand_target(invocation, "/v1/tables/", buf_text(&suffix));
    return 0;
}

static void print_columns(const char *schema_text)
{
    static const char *const titles[] = {"COLUMN", "NULLABLE", "TYPE", "COMMENT", NULL};
    CLEANUP(grid_done) struct grid grid = grid_with_titles(titles);
    json_auto_t *schema = json_loads(schema_text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    json_t *field = NULL;
    size_t index = 0;

    json_array_foreach (json_object_get(schema, "fields"), index, field) {
        struct buf type = {0};
        columns_format_type(&type, json_object_get(field, "type"));
        grid_add(&grid, show_value(json_object_get(field, "name")));
        grid_add(&grid, xstrdup(json_is_false(json_object_get(field, "nullable")) ? "no" : "yes"));
        grid_add(&grid, buf_take(&type));
        grid_add(&grid, show_value(json_object_get(json_object_get(field, "metadata"), "comment")));
    }
    grid_print(&grid);
}

static void print_snapshot(const json_t *snapshot)
{
    const json_t *protocol = json_object_get(snapshot, "protocol");
    const json_t *metadata = json_object_get(snapshot, "metadata");
    const json_t *properties = json_object_get(metadata, "configuration");
    CLEANUP(grid_done) struct grid facts = {.columns = 2};

    grid_add_pair(&facts, "Version", show_value(json_object_get(snapshot, "version")));
    grid_add_pair(&facts, "Timestamp", show_version_time(snapshot));
    grid_add_pair(&facts, "Table id", show_value(json_object_get(metadata, "id")));
    grid_add_pair(&facts, "Comment", show_value(json_object_get(metadata, "description")));
    grid_add_pair(&facts, "Files", show_value(json_object_get(snapshot, "num_files")));
    grid_add_pair(&facts, "Rows", show_value(json_object_get(snapshot, "num_records")));
    grid_add_pair(&facts, "Size", show_size(json_object_get(snapshot, "size_bytes")));
    grid_add_pair(&facts, "Protocol",
                  xasprintf("reader %lld, writer %lld",
                            json_integer_value(json_object_get(protocol, "minReaderVersion")),
                            json_integer_value(json_object_get(protocol, "minWriterVersion"))));
    grid_add_pair(&facts, "Features", show_list(json_object_get(protocol, "writerFeatures")));
    grid_add_pair(&facts, "Partitions", show_list(json_object_get(metadata, "partitionColumns")));
    grid_add_pair(&facts, "Properties", show_list(properties));
    grid_add_pair(&facts, "Applications", show_list(json_object_get(snapshot, "transactions")));
    grid_add_pair(&facts, "Domains", show_list(json_object_get(snapshot, "domain_metadata")));
    grid_print(&facts);
    putchar('\n');
    print_columns(json_get_text(metadata, "schemaString"));
}

static int run_snapshot(const struct invocation *invocation, struct error *err)
{
    CLEANUP(freep) char *target = NULL;

    if (versioned_target(invocation, "/snapshot", &target, err) < 0)
        return -1;
    return send_get(invocation, target, print_snapshot, err);
}

const struct command command_snapshot = {
    .name = "snapshot",
    .operands = "TABLE",
    .summary = "Show a table's schema, protocol, properties and size",
    .options = {{"version", "N", VERSION_HELP, false},
                {"timestamp", "TIME", TIMESTAMP_HELP, false}},
    .run = run_snapshot,
};

/* Adds a row to the grid in `context`, or prints the line if that is NULL. */
static int take_file(void *context, const char *line, size_t length, struct error *err)
{
    struct grid *grid = context;

    if (!grid) {
        puts(line);
        return 0;
    }
    json_auto_t *file = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(file))
        return error_set(err, ERR_INTERNAL, "a line of the reply is not a JSON object");
    grid_add(grid, show_size(json_object_get(file, "size")));
    grid_add(grid, show_time(json_object_get(file, "modificationTime")));
    grid_add(grid, show_list(json_object_get(file, "partitionValues")));
    grid_add(grid, show_value(json_object_get(file, "path")));
    return 0;
}

static int run_files(const struct invocation *invocation, struct error *err)
{
    static const char *const titles[] = {">SIZE", "MODIFIED", "PARTITION", "PATH", NULL};
    CLEANUP(grid_done) struct grid grid = grid_with_titles(titles);
    CLEANUP(freep) char *target = NULL;
    struct grid *rows = option_text(invocation, "json") ? NULL : &grid;

    if (versioned_target(invocation, "/files", &target, err) < 0 ||
        client_call_lines(invocation->client, &(struct call){.method = "GET", .target = target},
                          take_file, rows, err) < 0)
        return -1;
    if (rows)
        grid_print(rows);
    return 0;
}

const struct command command_files = {
    .name = "files",
    .operands = "TABLE",
    .summary = "List a table's live files",
    .details = "With --json it streams one add action's fields a line.",
    .options = {{"version", "N", VERSION_HELP, false},
                {"timestamp", "TIME", TIMESTAMP_HELP, false},
                {"where", "CONDITION", "leave out files in which no row can match this SQL",
                 false}},
    .run = run_files,
};

/* `request` is NULL for a version that an engine wrote. */
static void add_history_row(struct grid *grid, const json_t *entry, const json_t *request)
{
    grid_add(grid, show_value(json_object_get(entry, "version")));
    grid_add(grid, show_version_time(entry));
    grid_add(grid, show_value(json_object_get(request ? request : entry, "operation")));
    grid_add(grid, show_value(json_object_get(request, "principal")));
    grid_add(grid, show_value(json_object_get(request, "idempotency_key")));
}

static void print_history(const json_t *reply)
{
    static const char *const titles[] = {">VERSION",  "TIMESTAMP",       "OPERATION",
                                         "PRINCIPAL", "IDEMPOTENCY KEY", NULL};
    CLEANUP(grid_done) struct grid grid = grid_with_titles(titles);
    json_t *entry = NULL;
    size_t index = 0;

    json_array_foreach (json_object_get(reply, "history"), index, entry) {
        const json_t *requests = json_object_get(entry, "transactions");
        for (size_t i = 0; i < MAX(json_array_size(requests), 1); i++)
            add_history_row(&grid, entry, json_array_get(requests, i));
    }
    grid_print(&grid);
}

static int run_history(const struct invocation *invocation, struct error *err)
{
    CLEANUP(freep) char *path = operand_target(invocation, "/v1/tables/", "/history");

    return send_listing(invocation, path, "history", INT64_MAX, print_history, err);
}

const struct command command_history = {
    .name = "history",
    .operands = "TABLE",
    .summary = "List a table's versions, newest first",
    .details = "A version that several appends share has a row for each. A time marked (file)\n"
               "is that of the log's file, which copying the table changes.",
    .options = {{"limit", "N", "only the newest N versions", false}},
    .run = run_history,
};
