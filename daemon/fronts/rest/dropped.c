/* The routes for managed tables that were dropped and can be brought back. */
#include "daemon/catalog/enrol.h"
#include "daemon/catalog/name.h"
#include "daemon/fronts/rest/routes.h"

static bool is_shown(const struct front_call *call, const struct table *table)
{
    return table->phase == TABLE_DROPPED && may_access_table(call->principal, VERB_READ, table);
}

/* `name` is NULL for any. */
static const struct table *next_shown(const struct front_call *call, const char *location,
                                      const char *name)
{
    const struct catalog *catalog = call->services->catalog;
    const struct table *table = catalog_unnamed_after(catalog, location);

    while (table && !(is_shown(call, table) && (!name || text_equal(table->name, name))))
        table = catalog_unnamed_after(catalog, table->location);
    return table;
}

int get_dropped(struct front_call *call, struct error *err)
{
    const char *token = call_query(call, "page_token");
    const char *name = call_query(call, "table");
    const char *last = NULL;
    int64_t left = PAGE_ENTRIES_MAX;

    if (call_query_int(call, "limit", 1, PAGE_ENTRIES_MAX, &left, err) < 0 ||
        (name && table_name_parse(name, &call->name, err) < 0) ||
        storages_check_names(call->services->storages, NULL, err) < 0)
        return -1;
    json_t *tables = json_array();
    const struct table *table = next_shown(call, token ? token : "", call->name);

    for (; table && left > 0; left--) {
        json_array_append_new(tables, describe_table(table));
        last = table->location;
        table = next_shown(call, last, call->name);
    }
    return call_reply(
        call, 200, json_pack("{so ss?}", "tables", tables, "next_page_token", table ? last : NULL));
}

static void undropped(void *call, const struct table *table, const struct error *err)
{
    reply_table_change(call, 200, table, err);
}

int post_undrop(struct front_call *call, struct error *err)
{
    static const char *const fields[] = {"name", NULL};
    const struct table *table = catalog_unnamed_by_id(call->services->catalog, call->name);
    const char *text = NULL;
    char *name = NULL;

    if (call->body.length > 0 &&
        (json_parse_object(buf_text(&call->body), call->body.length, &call->json, err) < 0 ||
         json_check_keys(call->json, fields, err) < 0 ||
         json_read_text(call->json, "name", JSON_OPTIONAL, &text, err) < 0))
        return error_wrap(err, "the request's body");
    if (storages_check_names(call->services->storages, NULL, err) < 0)
        return -1;
    if (!table || !is_shown(call, table))
        return error_set(err, ERR_TABLE_NOT_FOUND,
                         "no table with the id '%.100s' can be brought back", call->name);
    if (table_name_parse(text ? text : table->name, &name, err) < 0)
        return -1;
    free(call->name);
    call->name = name;
    call->location = xstrdup(table->location);
    table_rename(call->services, call->principal, table, name, undropped, call);
    return 0;
}
