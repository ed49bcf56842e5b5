/* The configuration of a warehouse, its namespaces, and their lists of tables. What the caller may
 * not see does not exist. */
#include "daemon/catalog/namespaces.h"

#include "daemon/fronts/iceberg/routes.h"

#define PAGE_ENTRIES_DEFAULT 1000

/* Everybody may open the warehouse `main`, if only to find it empty. A name that cannot be one of
 * ours, such as that of a nested namespace, is as missing as any other. */
static int find(const struct front_call *call, const char *catalog, const char *schema,
                struct namespace_info *ret_info, struct error *err)
{
    CLEANUP(freep) char *name = NULL;

    if (namespace_name_parse(catalog, schema, &name, err) == 0 &&
        namespace_find(call->services, call->principal, name, ret_info, err) == 0) {
        if (!schema || namespace_is_granted(call->services, call->principal, name))
            return 0;
        error_format(err, ERR_NOT_FOUND, "schema %s does not exist", name);
    }
    if (err->kind == ERR_NOT_FOUND || err->kind == ERR_INVALID_ARGUMENT)
        err->kind = schema ? &iceberg_no_namespace : &iceberg_no_warehouse;
    return -1;
}

static int find_in_path(const struct front_call *call, struct namespace_info *ret_info,
                        struct error *err)
{
    return find(call, api_of(call)->slots[0], api_of(call)->slots[1], ret_info, err);
}

int iceberg_get_config(struct front_call *call, struct error *err)
{
    const char *warehouse = call_query(call, "warehouse");
    struct namespace_info info;

    if (find(call, warehouse ? warehouse : "main", NULL, &info, err) < 0)
        return -1;
    return call_reply(call, 200,
                      json_pack("{s{} s{ss} so}", "defaults", "overrides", "prefix", info.name,
                                "endpoints", iceberg_endpoints()));
}

/* A page's token is the last part of its last name. */
struct page {
    const char *after;
    int64_t room;
    const char *last;
    bool has_more;
};

/* A client that gives neither parameter knows nothing of pages, and gets everything. */
static int page_begin(const struct front_call *call, struct page *page, struct error *err)
{
    const char *token = uri_query_get(&http_request(call->exchange)->query, "pageToken");

    *page = (struct page){.after = token ? token : "",
                          .room = token ? PAGE_ENTRIES_DEFAULT : INT64_MAX};
    return call_query_int(call, "pageSize", 1, INT32_MAX, &page->room, err);
}

static bool page_take(struct page *page, const char *part)
{
    page->has_more = page->room == 0;
    if (page->has_more)
        return false;
    page->room--;
    page->last = part;
    return true;
}

static int page_reply(struct front_call *call, const struct page *page, const char *key,
                      json_t *items)
{
    return call_reply(
        call, 200,
        json_pack("{so ss?}", key, items, "next-page-token", page->has_more ? page->last : NULL));
}

static const char *last_part(const char *name)
{
    return strrchr(name, '.') + 1;
}

int iceberg_list_namespaces(struct front_call *call, struct error *err)
{
    CLEANUP(text_list_done) struct text_list names = {0};
    const char *parent = call_query(call, "parent");
    struct namespace_info info;
    struct page page;

    if (page_begin(call, &page, err) < 0 ||
        find(call, api_of(call)->slots[0], parent, &info, err) < 0)
        return -1;
    if (!parent) /* Schemas do not nest. */
        namespaces_list(call->services, call->principal, info.name, &names);

    json_t *items = json_array();
    for (size_t i = 0; i < names.count && !page.has_more; i++) {
        const char *schema = last_part(names.items[i]);

        if (strcmp(schema, page.after) > 0 &&
            namespace_is_granted(call->services, call->principal, names.items[i]) &&
            page_take(&page, schema))
            json_array_append_new(items, json_pack("[s]", schema));
    }
    return page_reply(call, &page, "namespaces", items);
}

int iceberg_get_namespace(struct front_call *call, struct error *err)
{
    struct namespace_info info;

    if (find_in_path(call, &info, err) < 0)
        return -1;
    json_t *properties = info.properties ? json_copy(info.properties) : json_object();
    if (info.comment)
        json_object_set_new(properties, "comment", json_string(info.comment));
    return call_reply(
        call, 200,
        json_pack("{s[s] so}", "namespace", last_part(info.name), "properties", properties));
}

int iceberg_head_namespace(struct front_call *call, struct error *err)
{
    struct namespace_info info;

    return find_in_path(call, &info, err) < 0 ? -1 : api_reply_empty(call);
}

int iceberg_list_tables(struct front_call *call, struct error *err)
{
    const struct catalog *catalog = call->services->catalog;
    struct namespace_info info;
    struct page page;

    if (page_begin(call, &page, err) < 0 || find_in_path(call, &info, err) < 0)
        return -1;

    CLEANUP(freep) char *prefix = xasprintf("%s.", info.name);
    CLEANUP(freep) char *after = xasprintf("%s%s", prefix, page.after);
    json_t *items = json_array();
    for (const struct table *table = catalog_after(catalog, after);
         table && text_after(table->name, prefix) && !page.has_more;
         table = catalog_after(catalog, table->name))
        if (may_access_table(call->principal, VERB_READ, table) &&
            page_take(&page, last_part(table->name)))
            json_array_append_new(items, json_pack("{s[s] ss}", "namespace", last_part(info.name),
                                                   "name", page.last));
    return page_reply(call, &page, "identifiers", items);
}
