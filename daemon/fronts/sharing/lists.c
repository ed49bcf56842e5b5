/* Shares, schemas and tables. A caller sees a share or a schema only by a table in it that it may
 * read. A page's token is the whole name of the table that the page starts with. */
#include "daemon/catalog/namespaces.h"
#include "daemon/fronts/sharing/sharing.h"

enum level {
    LEVEL_SHARE,
    LEVEL_SCHEMA,
    LEVEL_TABLE,
};

/* The first table from `table` on that the caller may read and whose name starts with `prefix`. */
static const struct table *first_readable(const struct front_call *call, const char *prefix,
                                          const struct table *table)
{
    for (; table && text_after(table->name, prefix);
         table = catalog_after(call->services->catalog, table->name))
        if (may_access_table(call->principal, VERB_READ, table))
            return table;
    return NULL;
}

/* What the names start with in the path's share or schema. The caller frees *ret_prefix. */
static int find_prefix(const struct front_call *call, char **ret_prefix, struct error *err)
{
    char *const *slots = api_of(call)->slots;
    CLEANUP(freep) char *name = NULL;

    if (storages_check_names(call->services->storages, NULL, err) < 0)
        return -1;
    if (!slots[0]) {
        *ret_prefix = xstrdup("");
        return 0;
    }
    if (namespace_name_parse(slots[0], slots[1], &name, err) < 0)
        return -1;
    CLEANUP(freep) char *prefix = xasprintf("%s.", name);
    if (!first_readable(call, prefix, catalog_after(call->services->catalog, prefix)))
        return error_set(err, ERR_NOT_FOUND, "there is no %s %s with a table that you may read",
                         slots[1] ? "schema" : "share", name);
    *ret_prefix = TAKE(prefix);
    return 0;
}

static json_t *describe(const struct table *table, enum level level)
{
    const char *share = table->name;
    size_t share_length = strcspn(share, ".");
    const char *schema = share + share_length + 1;
    size_t schema_length = strcspn(schema, ".");

    if (level == LEVEL_SHARE)
        return json_pack("{ss%}", "name", share, share_length);
    if (level == LEVEL_SCHEMA)
        return json_pack("{ss% ss%}", "name", schema, schema_length, "share", share, share_length);
    return json_pack("{ss ss% ss% ss s[s]}", "name", schema + schema_length + 1, "schema", schema,
                     schema_length, "share", share, share_length, "id", table->id.text,
                     "accessModes", "url");
}

/* The first table that is not of the same item. */
static const struct table *past_item(const struct catalog *catalog, const struct table *table,
                                     enum level level)
{
    CLEANUP(freep) char *name = xstrdup(table->name);
    char *dot = level == LEVEL_SHARE ? strchr(name, '.') : strrchr(name, '.');

    if (level != LEVEL_TABLE && dot)
        ++*dot;
    return catalog_after(catalog, name);
}

static int reply_page(struct front_call *call, enum level level, struct error *err)
{
    const struct catalog *catalog = call->services->catalog;
    const char *token = call_query(call, "pageToken");
    CLEANUP(freep) char *prefix = NULL;
    int64_t limit = PAGE_ENTRIES_MAX;

    if (call_query_int(call, "maxResults", 0, INT32_MAX, &limit, err) < 0 ||
        find_prefix(call, &prefix, err) < 0)
        return -1;
    if (token && !(text_after(token, prefix) && strchr(token, '.')))
        return error_set(err, ERR_INVALID_ARGUMENT, "'pageToken' is not one of this list's");

    const struct table *table = token ? catalog_find(catalog, token) : NULL;
    json_t *items = json_array();

    table = first_readable(call, prefix,
                           table ? table : catalog_after(catalog, token ? token : prefix));
    for (int64_t left = MIN(limit, PAGE_ENTRIES_MAX); table && left > 0; left--) {
        json_array_append_new(items, describe(table, level));
        table = first_readable(call, prefix, past_item(catalog, table, level));
    }
    return call_reply(
        call, 200,
        json_pack("{so ss*}", "items", items, "nextPageToken", table ? table->name : NULL));
}

int sharing_list_shares(struct front_call *call, struct error *err)
{
    return reply_page(call, LEVEL_SHARE, err);
}

int sharing_list_schemas(struct front_call *call, struct error *err)
{
    return reply_page(call, LEVEL_SCHEMA, err);
}

int sharing_list_tables(struct front_call *call, struct error *err)
{
    return reply_page(call, LEVEL_TABLE, err);
}

int sharing_get_share(struct front_call *call, struct error *err)
{
    CLEANUP(freep) char *prefix = NULL;

    if (find_prefix(call, &prefix, err) < 0)
        return -1;
    return call_reply(call, 200,
                      json_pack("{s{ss%}}", "share", "name", prefix, strlen(prefix) - 1));
}
