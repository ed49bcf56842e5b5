/* The catalog's routes. */
#include <string.h>

#include "daemon/catalog/enrol.h"
#include "daemon/catalog/name.h"
#include "daemon/fronts/rest/routes.h"
#include "lib/location.h"

json_t *describe_table(const struct table *table)
{
    static const char *const modes[] = {
        [TABLE_ACTIVE] = "active", [TABLE_FROZEN] = "frozen", [TABLE_RELEASED] = "released"};

    json_t *json = json_pack("{ss ss sI ss}", "name", table->name, "location", table->location,
                             "version", (json_int_t)table->version, "state", modes[table->mode]);

    if (table->managed)
        json_object_update_new(json, json_pack("{ss sb}", "id", table->id.text, "managed", true));
    if (table->phase == TABLE_DROPPED)
        json_object_update_new(json, json_pack("{sI sI}", "dropped", (json_int_t)table->closed_ms,
                                               "expires", (json_int_t)table->expires_ms));
    return json;
}

const struct table *next_readable_table(const struct front_call *call, const char *name)
{
    const struct catalog *catalog = call->services->catalog;
    const struct table *table = catalog_after(catalog, name);

    while (table && !may_access_table(call->principal, VERB_READ, table))
        table = catalog_after(catalog, table->name);
    return table;
}

int64_t count_readable_tables(const struct front_call *call)
{
    int64_t count = 0;

    for (const struct table *table = next_readable_table(call, ""); table;
         table = next_readable_table(call, table->name))
        count++;
    return count;
}

int call_read_table_page(struct front_call *call, struct error *err)
{
    const char *token = call_query(call, "page_token");

    call->asked.limit = PAGE_ENTRIES_MAX;
    if (call_query_int(call, "limit", 1, PAGE_ENTRIES_MAX, &call->asked.limit, err) < 0 ||
        storages_check_names(call->services->storages, NULL, err) < 0)
        return -1;
    if (!token)
        call->name = xstrdup("");
    else if (table_name_parse(token, &call->name, err) < 0 || strcmp(token, call->name) != 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "'page_token' is not one that a page gave");
    return 0;
}

int reply_table_page(struct front_call *call, table_describer *describe)
{
    json_t *tables = json_array();
    const struct table *table = next_readable_table(call, call->name);
    const char *last = NULL;

    for (int64_t left = call->asked.limit; table && left > 0; left--) {
        json_array_append_new(tables, describe(call, table));
        last = table->name;
        table = next_readable_table(call, last);
    }
    return call_reply(
        call, 200, json_pack("{so ss?}", "tables", tables, "next_page_token", table ? last : NULL));
}

static json_t *describe_listed(UNUSED const struct front_call *call, const struct table *table)
{
    return describe_table(table);
}

int get_tables(struct front_call *call, struct error *err)
{
    return call_read_table_page(call, err) < 0 ? -1 : reply_table_page(call, describe_listed);
}

void reply_table_change(struct front_call *call, unsigned status, const struct table *table,
                        const struct error *err)
{
    if (err)
        call_fail(call, err);
    else
        call_reply(call, status, describe_table(table));
}

static void enrolled(void *call, const struct table *table, const struct error *err)
{
    reply_table_change(call, 201, table, err);
}

static int read_definition(const json_t *request, struct table_definition *definition,
                           struct error *err)
{
    if (json_read_object(request, "schema", JSON_OPTIONAL, &definition->schema, err) < 0 ||
        json_read_array(request, "partition_columns", JSON_OPTIONAL, &definition->partition_columns,
                        err) < 0 ||
        json_read_object(request, "properties", JSON_OPTIONAL, &definition->properties, err) < 0)
        return -1;
    if (!definition->schema && (json_array_size(definition->partition_columns) > 0 ||
                                json_object_size(definition->properties) > 0))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'partition_columns' and 'properties' are for a new table, which needs a "
                         "'schema'; a registered table keeps its own");
    return 0;
}

static int enrol(struct front_call *call, struct error *err)
{
    static const char *const fields[] = {"name",       "location", "schema", "partition_columns",
                                         "properties", NULL};
    const char *name = NULL;
    const char *location = NULL;

    if (json_check_keys(call->json, fields, err) < 0 ||
        json_read_text(call->json, "name", JSON_REQUIRED, &name, err) < 0 ||
        json_read_text(call->json, "location", JSON_OPTIONAL, &location, err) < 0 ||
        read_definition(call->json, &call->definition, err) < 0 ||
        table_name_parse(name, &call->name, err) < 0 ||
        (location && location_parse(location, &call->location, err) < 0))
        return -1;
    if (!location && !call->definition.schema)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "give a 'schema' to create a table, or a 'location' to register one");

    const struct enrolment enrolment = {call->principal, call->name, call->location,
                                        call->definition.schema ? &call->definition : NULL};
    table_enrol(call->services, &enrolment, enrolled, call);
    return 0;
}

int post_table(struct front_call *call, struct error *err)
{
    return call_offload(call, call_parse_body, enrol, err);
}

static int reply_table(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;

    if (call_find_table(call, &table, err) < 0)
        return -1;
    return call_reply(call, 200, describe_table(table));
}

int get_table(struct front_call *call, struct error *err)
{
    return call_offload(call, call_find_newest, reply_table, err);
}

static void dropped(void *call, const struct table *table, const struct error *err)
{
    reply_table_change(call, 200, table, err);
}

int delete_table(struct front_call *call, struct error *err)
{
    struct catalog *catalog = call->services->catalog;
    const struct table *table = catalog_find(catalog, call->name);

    if (call_authorize_drop(call, table, err) < 0)
        return -1;
    catalog_drop(catalog, table, dropped, call);
    return 0;
}
