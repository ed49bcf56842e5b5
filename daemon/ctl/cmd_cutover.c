/* Commands that move a table to deltad and away. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/ctl/errors.h"
#include "daemon/ctl/old_locks.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/send.h"
#include "lib/location.h"

#define LOCK_TABLE_DEFAULT "delta_log"

static void print_state(const json_t *table)
{
    CLEANUP(freep) char *name = show_value(json_object_get(table, "name"));
    CLEANUP(freep) char *state = show_value(json_object_get(table, "state"));
    CLEANUP(freep) char *version = show_value(json_object_get(table, "version"));

    printf("Table %s is %s at version %s\n", name, state, version);
}

static int change_state(const struct invocation *invocation, const char *table, struct error *err)
{
    CLEANUP(freep) char *route = xasprintf("/%s", invocation->command->name);
    CLEANUP(freep) char *target = named_target("/v1/tables/", table, route);
    const struct call call = {.method = "POST", .target = target, .body = &(struct buf){0}};

    return send_call(invocation, call, print_state, err);
}

static int run_change(const struct invocation *invocation, struct error *err)
{
    return change_state(invocation, operand(invocation, 0), err);
}

const struct command command_freeze = {
    .name = "freeze",
    .operands = "TABLE",
    .summary = "Stop a table's commits",
    .details =
        "Returns once no commit is in flight. Writers get a 503 until the table is unfrozen.",
    .run = run_change,
};

const struct command command_unfreeze = {
    .name = "unfreeze",
    .operands = "TABLE",
    .summary = "Resume a frozen table's commits",
    .run = run_change,
};

const struct command command_release = {
    .name = "release",
    .operands = "TABLE",
    .summary = "Drain a table and hand it back to other writers",
    .details =
        "deltad then refuses its commits until it is adopted again. Before going back to "
        "DynamoDB,\n"
        "delete the table's old entries there or use a new DynamoDB table: delta-rs takes the\n"
        "newest entry for the newest version, and can overwrite what deltad committed since.",
    .run = run_change,
};

struct sighting {
    const char *location;
    json_t *table;
};

static int note_table(void *context, const char *line, size_t length, struct error *err)
{
    struct sighting *sighting = context;
    json_auto_t *event = NULL;

    if (json_parse_object(line, length, &event, err) < 0)
        return -1;
    const char *kind = json_get_text(event, "event");
    if (text_equal(kind, "error"))
        return error_of_failure(event, err);
    if (!text_equal(kind, "table") || sighting->table)
        return 0;
    if (!text_equal(json_get_text(event, "location"), sighting->location))
        return error_set(err, ERR_NOT_FOUND, "%s is a folder of tables, not a table",
                         sighting->location);
    if (!json_get_text(event, "name"))
        return error_set(err, ERR_CONFLICT, "%s", json_get_text(event, "reason"));
    sighting->table = TAKE(event);
    return 0;
}

static int find_table_at(struct client *client, const char *location, json_t **ret_table,
                         struct error *err)
{
    json_auto_t *request = json_pack("{ss sb}", "location", location, "dry_run", true);
    CLEANUP(buf_done) struct buf body = {0};
    const struct call call = {.method = "POST", .target = "/v1/discover", .body = &body};
    struct sighting sighting = {.location = location};

    json_append(&body, request);
    if (client_call_lines(client, &call, note_table, &sighting, err) < 0) {
        json_decref(sighting.table);
        return -1;
    }
    if (!sighting.table)
        return error_set(err, ERR_NOT_FOUND, "there is no Delta table at %s", location);
    *ret_table = sighting.table;
    return 0;
}

/* Gives `{name, location, version}`, with an `outcome` if the operand is a location. */
static int find_table(const struct invocation *invocation, json_t **ret_table, struct error *err)
{
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/tables/", "");
    CLEANUP(freep) char *location = NULL;

    if (!strchr(operand(invocation, 0), '/'))
        return client_get(invocation->client, target, ret_table, err);
    if (location_parse(operand(invocation, 0), &location, err) < 0)
        return -1;
    return find_table_at(invocation->client, location, ret_table, err);
}

/* Adds up the entries of every lock table named. */
static int read_lock_tables(const struct invocation *invocation, const char *location,
                            struct old_locks *locks, struct error *err)
{
    struct lock_table table = {LOCK_TABLE_DEFAULT, option_text(invocation, "region"),
                               option_text(invocation, "dynamodb-endpoint")};
    size_t cursor = 0;

    if (!option_text(invocation, "dynamodb-table"))
        return old_locks_read(&table, location, locks, err);
    while ((table.name = option_next(invocation, "dynamodb-table", &cursor)))
        if (old_locks_read(&table, location, locks, err) < 0)
            return -1;
    return 0;
}

static int check_old_locks(const struct invocation *invocation, const json_t *table,
                           struct error *err)
{
    const char *location = json_get_text(table, "location");
    int64_t version = json_integer_value(json_object_get(table, "version"));
    CLEANUP(old_locks_done) struct old_locks locks = {0};

    if (!location)
        return error_set(err, ERR_UNAVAILABLE, "deltad did not say where the table is");
    if (read_lock_tables(invocation, location, &locks, err) < 0)
        return -1;
    if (locks.incomplete.count > 0)
        return error_set(
            err, ERR_CONFLICT,
            "DynamoDB holds %zu incomplete commit(s), such as %s. Stop the old writers, read the "
            "table once with their settings so that they repair it, and adopt it again",
            locks.incomplete.count, locks.incomplete.items[0]);
    if (locks.entries > 0 && locks.newest_version > version)
        return error_set(err, ERR_CONFLICT,
                         "DynamoDB knows version %" PRId64 ", but the log ends at %" PRId64
                         ". An old writer is still at work, or the entries are of an earlier table",
                         locks.newest_version, version);
    if (locks.entries == 0)
        return error_set(
            err, ERR_CONFLICT,
            "DynamoDB has no entry for this table. Check the lock table's name, region and "
            "account; if they are right, the entries have expired: pass --no-dynamodb");
    return 0;
}

static int register_table(struct client *client, const char *name, const char *location,
                          struct error *err)
{
    json_auto_t *request = json_pack("{ss ss}", "name", name, "location", location);
    json_auto_t *reply = NULL;

    return client_post(client, (struct call){.target = "/v1/tables"}, request, &reply, err);
}

static int run_adopt(const struct invocation *invocation, struct error *err)
{
    json_auto_t *table = NULL;

    if (find_table(invocation, &table, err) < 0 ||
        (!option_text(invocation, "no-dynamodb") && check_old_locks(invocation, table, err) < 0))
        return -1;
    const char *name = json_get_text(table, "name");
    if (!name)
        return error_set(err, ERR_UNAVAILABLE, "deltad did not name the table");
    if (text_equal(json_get_text(table, "outcome"), "would_register") &&
        register_table(invocation->client, name, json_get_text(table, "location"), err) < 0)
        return -1;
    return change_state(invocation, name, err);
}

const struct command command_adopt = {
    .name = "adopt",
    .operands = "TABLE",
    .summary = "Take over a table's commits from DynamoDB",
    .details = "TABLE is a name, or a location to register. It refuses while the old DynamoDB "
               "table holds an\n"
               "incomplete entry for it. DynamoDB is read with credentials from the AWS chain.",
    .options =
        {
            {.name = "dynamodb-table",
             .value = "NAME",
             .help = "the old lock table (" LOCK_TABLE_DEFAULT "); may be repeated",
             .repeats = true},
            {.name = "region",
             .value = "REGION",
             .help = "its region, if not AWS_REGION or the profile's"},
            {.name = "dynamodb-endpoint", .value = "URL", .help = "its endpoint, if not AWS"},
            {.name = "no-dynamodb", .help = "check no lock table"},
        },
    .run = run_adopt,
};
