/* Commands about the catalog: which tables there are, and where. */
#include <stdio.h>

#include "daemon/ctl/columns.h"
#include "daemon/ctl/errors.h"
#include "daemon/ctl/input.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/request.h"
#include "daemon/ctl/send.h"

static void print_tables(const json_t *reply)
{
    static const char *const titles[] = {"NAME", ">VERSION", "STATE", "LOCATION", NULL};
    CLEANUP(grid_done) struct grid grid = grid_with_titles(titles);
    json_t *table = NULL;
    size_t index = 0;

    json_array_foreach (json_object_get(reply, "tables"), index, table) {
        grid_add(&grid, show_value(json_object_get(table, "name")));
        grid_add(&grid, show_value(json_object_get(table, "version")));
        grid_add(&grid, show_value(json_object_get(table, "state")));
        grid_add(&grid, show_value(json_object_get(table, "location")));
    }
    grid_print(&grid);
}

static int run_tables(const struct invocation *invocation, struct error *err)
{
    return send_listing(invocation, "/v1/tables", "tables", INT64_MAX, print_tables, err);
}

const struct command command_tables = {
    .name = "tables",
    .summary = "List the tables",
    .run = run_tables,
};

static void print_table(const json_t *table)
{
    CLEANUP(grid_done) struct grid facts = {.columns = 2};

    grid_add_pair(&facts, "Name", show_value(json_object_get(table, "name")));
    grid_add_pair(&facts, "Location", show_value(json_object_get(table, "location")));
    grid_add_pair(&facts, "Version", show_value(json_object_get(table, "version")));
    grid_add_pair(&facts, "State", show_value(json_object_get(table, "state")));
    grid_print(&facts);
}

/* Names `request` after the first operand and sends it. `location` may be NULL. */
static int post_table(const struct invocation *invocation, json_t *request, const char *location,
                      struct error *err)
{
    json_object_set_new(request, "name", json_string(operand(invocation, 0)));
    if (location)
        json_object_set_new(request, "location", json_string(location));
    return send_post(invocation, "/v1/tables", request, print_table, err);
}

static int read_schema(const struct invocation *invocation, json_t **ret_schema, struct error *err)
{
    const char *columns = option_text(invocation, "columns");
    const char *path = option_text(invocation, "schema");
    json_auto_t *values = NULL;

    if (!columns == !path)
        return error_set(err, ERR_USAGE, "create takes either --columns or --schema");
    if (columns)
        return columns_parse("columns", columns, COLUMN_NAMES, ret_schema, err);
    if (input_read_json(path, &values, err) < 0)
        return -1;
    if (json_array_size(values) != 1 || !json_is_object(json_array_get(values, 0)))
        return error_set(err, ERR_INVALID_ARGUMENT, "--schema must hold one Delta struct");
    *ret_schema = json_incref(json_array_get(values, 0));
    return 0;
}

static int run_create(const struct invocation *invocation, struct error *err)
{
    static const struct field fields[] = {
        {"property", "properties", read_pairs},
        {"partition-by", "partition_columns", read_names},
        {0},
    };
    json_auto_t *schema = NULL;
    json_auto_t *request = NULL;

    if (read_schema(invocation, &schema, err) < 0 ||
        request_of_options(invocation, fields, &request, err) < 0)
        return -1;
    json_object_set(request, "schema", schema);
    return post_table(invocation, request, option_text(invocation, "location"), err);
}

const struct command command_create = {
    .name = "create",
    .operands = "TABLE",
    .summary = "Create a table",
    .details =
        "A column is NAME:TYPE, optionally followed by 'not null'. A type is one of Delta's,\n"
        "such as long, string or decimal(10,2), or array<T>, map<K,V> or struct<COLUMNS>.\n\n"
        "  deltactl create orders --columns 'id:long,day:date' --partition-by day",
    .options =
        {
            {"columns", "COLUMNS", "the columns, separated by commas", false},
            {"schema", "FILE", "the schema as a Delta struct in JSON; - is standard input", false},
            {"partition-by", "NAMES", "partition columns, separated by commas", true},
            {"property", "KEY=VALUE", "a table property; may be repeated", true},
            {"location", "URL", "where to put it (default: under the first storage)", false},
        },
    .run = run_create,
};

static int run_register(const struct invocation *invocation, struct error *err)
{
    json_auto_t *request = json_object();

    return post_table(invocation, request, operand(invocation, 1), err);
}

const struct command command_register = {
    .name = "register",
    .operands = "TABLE LOCATION",
    .summary = "Give a name to a table that exists",
    .details = "  deltactl register sales.orders s3://lake/sales/orders",
    .run = run_register,
};

static int run_show(const struct invocation *invocation, struct error *err)
{
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/tables/", "");

    return send_get(invocation, target, print_table, err);
}

const struct command command_show = {
    .name = "show",
    .operands = "TABLE",
    .summary = "Show a table's location and newest version",
    .run = run_show,
};

static void print_dropped(const json_t *table)
{
    CLEANUP(freep) char *name = show_value(json_object_get(table, "name"));
    CLEANUP(freep) char *location = show_value(json_object_get(table, "location"));
    CLEANUP(freep) char *expires = show_time(json_object_get(table, "expires"));

    if (json_object_get(table, "expires"))
        printf("Dropped %s; until %s, deltactl undrop brings it back\n", name, expires);
    else
        printf("Dropped %s; its data stays at %s\n", name, location);
}

static int run_drop(const struct invocation *invocation, struct error *err)
{
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/tables/", "");

    return send_call(invocation, (struct call){.method = "DELETE", .target = target}, print_dropped,
                     err);
}

const struct command command_drop = {
    .name = "drop",
    .operands = "TABLE",
    .summary = "Forget a table's name and leave its data",
    .details = "A managed table's data is deleted after drop_retention; see undrop.",
    .run = run_drop,
};

static void print_dropped_tables(const json_t *reply)
{
    static const char *const titles[] = {"NAME", "ID", "DROPPED", "KEPT UNTIL", NULL};
    CLEANUP(grid_done) struct grid grid = grid_with_titles(titles);
    json_t *table = NULL;
    size_t index = 0;

    json_array_foreach (json_object_get(reply, "tables"), index, table) {
        grid_add(&grid, show_value(json_object_get(table, "name")));
        grid_add(&grid, show_value(json_object_get(table, "id")));
        grid_add(&grid, show_time(json_object_get(table, "dropped")));
        grid_add(&grid, show_time(json_object_get(table, "expires")));
    }
    grid_print(&grid);
}

static int run_dropped(const struct invocation *invocation, struct error *err)
{
    return send_listing(invocation, "/v1/dropped", "tables", INT64_MAX, print_dropped_tables, err);
}

const struct command command_dropped = {
    .name = "dropped",
    .summary = "List the dropped managed tables that can be brought back",
    .run = run_dropped,
};

/* The id of the one dropped last, of those with the id `wanted` unless that is NULL; or NULL. */
static const char *choose_dropped(const json_t *tables, const char *wanted)
{
    const json_t *chosen = NULL;
    json_t *table = NULL;
    size_t index = 0;

    json_array_foreach (tables, index, table)
        if ((!wanted || text_equal(json_get_text(table, "id"), wanted)) &&
            json_integer_value(json_object_get(table, "dropped")) >=
                json_integer_value(json_object_get(chosen, "dropped")))
            chosen = table;
    return json_get_text(chosen, "id");
}

static int run_undrop(const struct invocation *invocation, struct error *err)
{
    CLEANUP(freep) char *list = operand_target(invocation, "/v1/dropped?table=", "");
    const char *wanted = option_text(invocation, "id");
    json_auto_t *request = json_pack("{ss*}", "name", option_text(invocation, "as"));
    json_auto_t *tables = NULL;

    if (client_get_pages(invocation->client, list, "tables", INT64_MAX, &tables, err) < 0)
        return -1;
    const char *id = choose_dropped(tables, wanted);
    if (!id)
        return error_set(err, ERR_NOT_FOUND,
                         "no dropped table %s%s can be brought back; see: deltactl dropped",
                         operand(invocation, 0), wanted ? " with that id" : "");
    CLEANUP(freep) char *target = named_target("/v1/dropped/", id, "/undrop");
    return send_post(invocation, target, request, print_table, err);
}

const struct command command_undrop = {
    .name = "undrop",
    .operands = "TABLE",
    .summary = "Bring back a dropped managed table",
    .details = "  deltactl undrop sales.orders --as sales.old_orders",
    .options =
        {
            {"id", "ID", "which table of that name (default: the one dropped last)", false},
            {"as", "NAME", "another name for it", false},
        },
    .run = run_undrop,
};
