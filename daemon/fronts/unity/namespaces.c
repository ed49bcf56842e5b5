/* The classic routes for the metastore, catalogs and schemas. A schema's name is the one with a
 * dot, so most handlers serve both. */
#include <strings.h>

#include "daemon/fronts/unity/classic.h"

/* The API tells these apart, and the catalog does not. */
static const struct error_kind no_catalog = {"CATALOG_NOT_FOUND", 404};
static const struct error_kind no_schema = {"SCHEMA_NOT_FOUND", 404};
static const struct error_kind catalog_exists = {"CATALOG_ALREADY_EXISTS", 409};
static const struct error_kind schema_exists = {"SCHEMA_ALREADY_EXISTS", 409};

/* Made from the first storage's URL, so that it outlasts the state and a takeover. */
static json_t *metastore_id(const struct services *services)
{
    const char *const texts[] = {"metastore", services->config->storages[0].url};
    struct digest digest = digest_of_texts(texts, ARRAY_LEN(texts));
    struct digest_text hex = digest_hex(&digest);

    return json_sprintf("%.8s-%.4s-8%.3s-8%.3s-%.12s", hex.text, hex.text + 8, hex.text + 12,
                        hex.text + 15, hex.text + 18);
}

int unity_get_metastore(struct front_call *call, UNUSED struct error *err)
{
    return call_reply(call, 200, json_pack("{so}", "metastore_id", metastore_id(call->services)));
}

int unity_read_page(struct front_call *call, const char **ret_after, struct error *err)
{
    const char *token = call_query(call, "page_token");

    if (call_query_int(call, "max_results", 0, INT32_MAX, &call->asked.limit, err) < 0 ||
        storages_check_names(call->services->storages, NULL, err) < 0)
        return -1;
    if (call->asked.limit == 0 || call->asked.limit > UNITY_PAGE_ENTRIES_MAX)
        call->asked.limit = UNITY_PAGE_ENTRIES_MAX;
    *ret_after = token ? token : "";
    return 0;
}

int unity_find_namespace(const struct front_call *call, const char *catalog, const char *schema,
                         struct namespace_info *ret_info, struct error *err)
{
    CLEANUP(freep) char *name = NULL;

    if ((schema && unity_find_namespace(call, catalog, NULL, ret_info, err) < 0) ||
        namespace_name_parse(catalog, schema, &name, err) < 0 ||
        storages_check_names(call->services->storages, NULL, err) < 0)
        return -1;
    if (namespace_find(call->services, call->principal, name, ret_info, err) == 0)
        return 0;
    if (err->kind == ERR_NOT_FOUND)
        err->kind = schema ? &no_schema : &no_catalog;
    return -1;
}

/* Never a null, which delta-rs takes for none of these. */
static json_t *describe(const struct front_call *call, const struct namespace_info *info)
{
    const char *dot = strchr(info->name, '.');
    json_t *described = json_pack(
        "{ss ss ss ss so ss* so ss* ss* sI sI}", "name", dot ? dot + 1 : info->name, "full_name",
        info->name, dot ? "schema_id" : "id", info->id.text, "catalog_type", "MANAGED_CATALOG",
        "metastore_id", metastore_id(call->services), "comment", info->comment, "properties",
        info->properties ? json_incref(info->properties) : json_object(), "owner", info->creator,
        "created_by", info->creator, "created_at", (json_int_t)info->created_ms, "updated_at",
        (json_int_t)info->created_ms);

    if (dot)
        json_object_set_new(described, "catalog_name",
                            json_stringn(info->name, (size_t)(dot - info->name)));
    return described;
}

static int reply_page(struct front_call *call, const char *catalog, struct error *err)
{
    CLEANUP(text_list_done) struct text_list names = {0};
    const char *after = NULL;
    const char *token = NULL;

    if (unity_read_page(call, &after, err) < 0)
        return -1;
    json_t *page = json_array();
    namespaces_list(call->services, call->principal, catalog, &names);
    for (size_t i = 0; i < names.count && !token; i++) {
        struct namespace_info info;
        if (strcmp(names.items[i], after) <= 0)
            continue;
        if ((int64_t)json_array_size(page) == call->asked.limit)
            token = names.items[i - 1];
        else if (namespace_find(call->services, call->principal, names.items[i], &info, err) == 0)
            json_array_append_new(page, describe(call, &info));
    }
    return call_reply(
        call, 200,
        json_pack("{so ss?}", catalog ? "schemas" : "catalogs", page, "next_page_token", token));
}

int unity_list_catalogs(struct front_call *call, struct error *err)
{
    return reply_page(call, NULL, err);
}

int unity_list_schemas(struct front_call *call, struct error *err)
{
    const char *catalog = call_query(call, "catalog_name");
    struct namespace_info info;

    if (!catalog)
        return error_set(err, ERR_INVALID_ARGUMENT, "give the parameter 'catalog_name'");
    if (unity_find_namespace(call, catalog, NULL, &info, err) < 0)
        return -1;
    return reply_page(call, info.name, err);
}

static void set_subject(struct front_call *call, const char *name)
{
    json_t **detail = &api_of(call)->detail;

    json_decref(*detail);
    *detail = json_pack("{ss}", "name", name);
}

static int find_in_path(struct front_call *call, struct namespace_info *ret_info, struct error *err)
{
    CLEANUP(freep) char *catalog = xstrdup(api_of(call)->slots[0]);
    char *schema = NULL;

    if (text_after(api_of(call)->route->path, "/schemas/")) {
        schema = strchr(catalog, '.');
        if (!schema)
            return error_set(err, ERR_INVALID_ARGUMENT, "write catalog.schema, not '%.300s'",
                             catalog);
        *schema++ = '\0';
    }
    if (unity_find_namespace(call, catalog, schema, ret_info, err) < 0)
        return -1;
    set_subject(call, ret_info->name);
    return 0;
}

int unity_get_namespace(struct front_call *call, struct error *err)
{
    struct namespace_info info;

    return find_in_path(call, &info, err) < 0 ? -1 : call_reply(call, 200, describe(call, &info));
}

static void changed(void *context, const struct namespace_info *info, const struct error *err)
{
    struct front_call *call = context;

    if (!err) {
        call_reply(call, 200, info ? describe(call, info) : json_object());
        return;
    }
    struct error worded = *err;
    if (err->kind == ERR_ALREADY_EXISTS)
        worded.kind =
            text_after(api_of(call)->route->path, "/schemas") ? &schema_exists : &catalog_exists;
    call_fail(call, &worded);
}

static int read_change(const struct front_call *call, const char *name,
                       struct namespace_change *ret_change, struct error *err)
{
    *ret_change = (struct namespace_change){.principal = call->principal, .name = name};
    if (json_get_text(call->json, "storage_root"))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "leave out 'storage_root': managed tables are in the first storage");
    if (json_read_text(call->json, "comment", JSON_OPTIONAL, &ret_change->comment, err) < 0)
        return -1;
    return json_read_object(call->json, "properties", JSON_OPTIONAL, &ret_change->properties, err);
}

static int create(struct front_call *call, const char *catalog, const char *schema,
                  struct error *err)
{
    CLEANUP(freep) char *name = NULL;
    struct namespace_change change;

    if (namespace_name_parse(catalog, schema, &name, err) < 0 ||
        read_change(call, name, &change, err) < 0)
        return -1;
    set_subject(call, name);
    namespace_create(call->services, &change, changed, call);
    return 0;
}

int unity_create_catalog(struct front_call *call, struct error *err)
{
    const char *catalog = NULL;

    if (json_read_text(call->json, "name", JSON_REQUIRED, &catalog, err) < 0)
        return -1;
    return create(call, catalog, NULL, err);
}

int unity_create_schema(struct front_call *call, struct error *err)
{
    const char *catalog = NULL;
    const char *schema = NULL;
    struct namespace_info info;

    if (json_read_text(call->json, "name", JSON_REQUIRED, &schema, err) < 0 ||
        json_read_text(call->json, "catalog_name", JSON_REQUIRED, &catalog, err) < 0 ||
        unity_find_namespace(call, catalog, NULL, &info, err) < 0)
        return -1;
    return create(call, catalog, schema, err);
}

static void update(struct front_call *call, const char *name)
{
    struct namespace_change change;

    if (read_change(call, name, &change, &call->err) < 0)
        call_fail(call, &call->err);
    else
        namespace_update(call->services, &change, changed, call);
}

static void renamed(void *call, UNUSED const struct namespace_info *info, const struct error *err)
{
    if (err)
        changed(call, NULL, err);
    else
        update(call, json_get_text(api_of(call)->detail, "new_name"));
}

int unity_update_namespace(struct front_call *call, struct error *err)
{
    CLEANUP(freep) char *new_name = NULL;
    const char *given = NULL;
    struct namespace_info info;
    struct namespace_change change;

    if (find_in_path(call, &info, err) < 0 || read_change(call, info.name, &change, err) < 0 ||
        json_read_text(call->json, "new_name", JSON_OPTIONAL, &given, err) < 0)
        return -1;
    const char *dot = strchr(info.name, '.');
    CLEANUP(freep) char *catalog = dot ? xmemdup(info.name, (size_t)(dot - info.name)) : NULL;

    if (given &&
        namespace_name_parse(dot ? catalog : given, dot ? given : NULL, &new_name, err) < 0)
        return -1;
    if (!new_name || text_equal(new_name, info.name)) {
        update(call, info.name);
        return 0;
    }
    json_object_set_new(api_of(call)->detail, "new_name", json_string(new_name));
    return unity_empty_namespace(call, info.name, new_name, renamed, err);
}

int unity_drop_namespace(struct front_call *call, struct error *err)
{
    const char *force = call_query(call, "force");
    struct namespace_info info;

    if (find_in_path(call, &info, err) < 0)
        return -1;
    if (force && strcasecmp(force, "true") == 0) {
        json_object_set_new(api_of(call)->detail, "force", json_true());
        return unity_empty_namespace(call, info.name, NULL, changed, err);
    }
    const struct namespace_change change = {.principal = call->principal, .name = info.name};
    namespace_drop(call->services, &change, changed, call);
    return 0;
}
