/* The classic routes for tables. */
#include <fnmatch.h>

#include "daemon/catalog/enrol.h"
#include "daemon/catalog/staging.h"
#include "daemon/fronts/unity/classic.h"
#include "daemon/fronts/unity/columns.h"
#include "daemon/fronts/unity/table_info.h"
#include "lib/location.h"

/* The tables of a catalog or schema that the caller may read, a page at a time. */
struct listing {
    struct front_call *call;
    char prefix[sizeof(((struct namespace_info *)NULL)->name) + 1];
    const char *schema_pattern, *table_pattern; /* NULL for all */
    const char *after;
    const char *next_page_token; /* once listing_next() has returned NULL */
};

static int listing_begin(struct listing *listing, const char *schema, struct error *err)
{
    const char *catalog = call_query(listing->call, "catalog_name");
    struct namespace_info info;

    if (!catalog)
        return error_set(err, ERR_INVALID_ARGUMENT, "give the parameter 'catalog_name'");
    if (unity_read_page(listing->call, &listing->after, err) < 0 ||
        unity_find_namespace(listing->call, catalog, schema, &info, err) < 0)
        return -1;
    snprintf(listing->prefix, sizeof(listing->prefix), "%s.", info.name);
    if (!*listing->after)
        listing->after = listing->prefix;
    if (!text_after(listing->after, listing->prefix))
        return error_set(err, ERR_INVALID_ARGUMENT, "'page_token' is not one that a page gave");
    return 0;
}

/* SQL's LIKE, for the first `length` bytes of a name. */
static bool is_like(const char *pattern, const char *name, size_t length)
{
    CLEANUP(buf_done) struct buf glob = {0};

    if (!pattern)
        return true;
    for (; *pattern; pattern++) {
        if (*pattern == '%' || *pattern == '_') {
            buf_putc(&glob, *pattern == '%' ? '*' : '?');
            continue;
        }
        pattern += pattern[0] == '\\' && pattern[1];
        buf_printf(&glob, "\\%c", *pattern);
    }
    CLEANUP(freep) char *part = xmemdup(name, length);
    return fnmatch(buf_text(&glob), part, FNM_CASEFOLD) == 0;
}

static bool is_listed(const struct listing *listing, const struct table *table)
{
    const char *schema = strchr(table->name, '.') + 1;
    const char *own = strchr(schema, '.') + 1;

    return may_access_table(listing->call->principal, VERB_READ, table) &&
           is_like(listing->schema_pattern, schema, (size_t)(own - schema - 1)) &&
           is_like(listing->table_pattern, own, strlen(own));
}

static const struct table *listing_next(struct listing *listing)
{
    const struct catalog *catalog = listing->call->services->catalog;

    for (const struct table *table = catalog_after(catalog, listing->after);
         table && text_after(table->name, listing->prefix);
         table = catalog_after(catalog, table->name)) {
        if (!is_listed(listing, table))
            continue;
        if (listing->call->asked.limit-- == 0) {
            listing->next_page_token = listing->after;
            break;
        }
        listing->after = table->name;
        return table;
    }
    return NULL;
}

int unity_list_tables(struct front_call *call, struct error *err)
{
    const char *schema = call_query(call, "schema_name");
    struct listing listing = {.call = call};

    if (!schema)
        return error_set(err, ERR_INVALID_ARGUMENT, "give the parameter 'schema_name'");
    if (listing_begin(&listing, schema, err) < 0)
        return -1;
    struct table_infos *infos = table_infos_new(call, INFO_PAGE);
    for (const struct table *table; (table = listing_next(&listing));)
        table_infos_add(infos, table);
    return table_infos_reply(infos, listing.next_page_token);
}

int unity_list_summaries(struct front_call *call, struct error *err)
{
    struct listing listing = {.call = call,
                              .schema_pattern = call_query(call, "schema_name_pattern"),
                              .table_pattern = call_query(call, "table_name_pattern")};

    if ((listing.schema_pattern && strlen(listing.schema_pattern) > NAME_PART_BYTES_MAX) ||
        (listing.table_pattern && strlen(listing.table_pattern) > NAME_PART_BYTES_MAX))
        return error_set(err, ERR_INVALID_ARGUMENT, "a pattern has at most %d bytes",
                         NAME_PART_BYTES_MAX);
    if (listing_begin(&listing, NULL, err) < 0)
        return -1;
    json_t *tables = json_array();
    for (const struct table *table; (table = listing_next(&listing));)
        json_array_append_new(tables, json_pack("{ss ss}", "full_name", table->name, "table_type",
                                                table_type_word(table->managed)));
    return call_reply(
        call, 200,
        json_pack("{so ss?}", "tables", tables, "next_page_token", listing.next_page_token));
}

static int reply_table(struct front_call *call, const struct table *table, enum info_reply reply)
{
    struct table_infos *infos = table_infos_new(call, reply);

    table_infos_add(infos, table);
    return table_infos_reply(infos, NULL);
}

int unity_get_table(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;

    return call_find_table(call, &table, err) < 0 ? -1 : reply_table(call, table, INFO_LOOKUP);
}

static void named(void *call, const struct table *table, const struct error *err)
{
    if (err)
        call_fail(call, err);
    else
        reply_table(call, table, INFO_CHANGED);
}

static void dropped(void *call, UNUSED const struct table *table, const struct error *err)
{
    if (err)
        call_fail(call, err);
    else
        call_reply(call, 200, json_object());
}

int unity_drop_table(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;

    if (call_find_table(call, &table, err) < 0 || call_authorize_drop(call, table, err) < 0)
        return -1;
    catalog_drop(call->services->catalog, table, dropped, call);
    return 0;
}

int unity_patch_table(struct front_call *call, struct error *err)
{
    static const char *const fields[] = {"new_name", NULL};
    CLEANUP(freep) char *new_name = NULL;
    const struct table *table = NULL;
    const char *given = NULL;

    if (json_check_keys(call->json, fields, err) < 0 ||
        json_read_text(call->json, "new_name", JSON_REQUIRED, &given, err) < 0 ||
        call_find_table(call, &table, err) < 0)
        return -1;
    /* The parts that it leaves out stay as they are. */
    size_t kept = strchr(given, '.') != strrchr(given, '.') ? 0
                  : strchr(given, '.')                      ? strcspn(call->name, ".") + 1
                                       : (size_t)(strrchr(call->name, '.') + 1 - call->name);
    CLEANUP(freep) char *whole = xasprintf("%.*s%s", (int)kept, call->name, given);

    if (table_name_parse(whole, &new_name, err) < 0)
        return -1;
    api_of(call)->detail = json_pack("{ss}", "new_name", new_name);
    table_rename(call->services, call->principal, table, new_name, named, call);
    return 0;
}

/* Sets `name` from the body: one that the caller may write, in a schema that exists. */
static int read_new_name(struct front_call *call, struct error *err)
{
    const char *catalog = NULL;
    const char *schema = NULL;
    const char *table = NULL;
    struct namespace_info info;

    if (json_read_text(call->json, "catalog_name", JSON_REQUIRED, &catalog, err) < 0 ||
        json_read_text(call->json, "schema_name", JSON_REQUIRED, &schema, err) < 0 ||
        json_read_text(call->json, "name", JSON_REQUIRED, &table, err) < 0 ||
        api_set_name(call, catalog, schema, table, err) < 0 ||
        authorize_name(call->principal, VERB_WRITE, call->name, err) < 0)
        return -1;
    return unity_find_namespace(call, catalog, schema, &info, err);
}

static void staged(void *call, const struct table *table, const struct error *err)
{
    if (err) {
        call_fail(call, err);
        return;
    }
    json_t *described = describe_name_parts(table->name);
    json_object_update_new(
        described, json_pack("{ss ss}", "id", table->id.text, "staging_location", table->location));
    call_reply(call, 200, described);
}

int unity_post_staging(struct front_call *call, struct error *err)
{
    if (read_new_name(call, err) < 0)
        return -1;
    staging_create(call->services, call->principal, call->name, staged, call);
    return 0;
}

static int finalize(struct front_call *call, struct error *err)
{
    const struct table *table =
        call->location ? staging_at(call->services->catalog, call->location) : NULL;

    if (!table && catalog_find(call->services->catalog, call->name))
        return error_set(err, ERR_TABLE_ALREADY_EXISTS, "table %s already exists", call->name);
    if (!table || !text_equal(table->name, call->name))
        return error_set(
            err, ERR_INVALID_ARGUMENT,
            "a MANAGED table's 'storage_location' is one that /staging-tables gave for "
            "its name, with version 0 written; or create an EXTERNAL table");
    staging_finalize(call->services, call->principal, table, named, call);
    return 0;
}

static void definition_release(void *own)
{
    struct table_definition *definition = own;

    json_decref(definition->schema);
    json_decref(definition->partition_columns);
}

static int read_definition(struct front_call *call, struct error *err)
{
    struct table_definition *definition = &call->definition;
    const char *comment = "";

    if (json_read_object(call->json, "properties", JSON_OPTIONAL, &definition->properties, err) <
            0 ||
        json_read_text(call->json, "comment", JSON_OPTIONAL, &comment, err) < 0)
        return -1;
    definition->description = *comment ? json_object_get(call->json, "comment") : NULL;
    return unity_read_columns(json_object_get(call->json, "columns"), &definition->schema,
                              &definition->partition_columns, err);
}

static void created(void *context, const struct table *table, const struct error *err)
{
    struct front_call *call = context;

    /* There is a table at the location, so what counts is why it could not be registered. */
    if (err && err->kind == ERR_TABLE_ALREADY_EXISTS &&
        !catalog_find(call->services->catalog, call->name) &&
        authorize(call->services, call->principal, VERB_ADMIN, call->location, &call->err) < 0)
        err = &call->err;
    named(call, table, err);
}

static int create(struct front_call *call, UNUSED struct error *err)
{
    const struct enrolment enrolment = {call->principal, call->name, call->location,
                                        &call->definition};

    table_enrol(call->services, &enrolment, created, call);
    return 0;
}

/* To create takes less of a grant than to register, so a refusal is not the end either. */
static void registered(void *context, const struct table *table, const struct error *err)
{
    struct front_call *call = context;

    if (!err || (err->kind != ERR_TABLE_NOT_FOUND && err->kind != ERR_PERMISSION_DENIED)) {
        if (!err)
            api_of(call)->action = "register";
        named(call, table, err);
    } else if (json_array_size(json_object_get(call->json, "columns")) == 0) {
        call->err = *err;
        if (err->kind == ERR_TABLE_NOT_FOUND)
            error_format(&call->err, ERR_INVALID_ARGUMENT,
                         "there is no Delta table at %s; give 'columns' to create one",
                         call->location);
        call_fail(call, &call->err);
    } else {
        api_own(call, &call->definition, definition_release);
        if (call_offload(call, read_definition, create, &call->err) < 0)
            call_fail(call, &call->err);
    }
}

/* An engine writes version 0 first and asks for the name afterwards. If that commit came through
 * deltad, the table has been named after its path meanwhile. One that deltad created has its path
 * from its name instead. */
static bool is_named_by_path(const struct services *services, const struct table *table)
{
    struct storage *storage = NULL;
    struct error err;

    if (table->managed || table->created_here ||
        storages_find(services->storages, table->location, &storage, &err) < 0)
        return false;
    CLEANUP(freep)
    char *made = table_name_from_path(storage->config->name,
                                      location_relative(storage->config->url, table->location));
    return text_equal(made, table->name);
}

int unity_register_table(struct front_call *call, catalog_done_fn *done, struct error *err)
{
    const struct table *there = catalog_at(call->services->catalog, call->location);
    const struct enrolment enrolment = {call->principal, call->name, call->location, NULL};

    if (!there || text_equal(there->name, call->name) || !is_named_by_path(call->services, there)) {
        table_enrol(call->services, &enrolment, done, call);
        return 0;
    }
    if (authorize(call->services, call->principal, VERB_ADMIN, call->location, err) < 0)
        return -1;
    api_of(call)->action = "register";
    api_of(call)->detail = json_pack("{ss}", "old_name", there->name);
    table_rename(call->services, call->principal, there, call->name, done, call);
    return 0;
}

int unity_post_table(struct front_call *call, struct error *err)
{
    const char *type = NULL;
    const char *format = "DELTA";
    const char *location = NULL;
    json_t *columns = NULL;

    if (read_new_name(call, err) < 0 ||
        json_read_text(call->json, "table_type", JSON_REQUIRED, &type, err) < 0 ||
        json_read_text(call->json, "data_source_format", JSON_OPTIONAL, &format, err) < 0 ||
        json_read_text(call->json, "storage_location", JSON_OPTIONAL, &location, err) < 0 ||
        json_read_array(call->json, "columns", JSON_OPTIONAL, &columns, err) < 0 ||
        (location && location_parse(location, &call->location, err) < 0))
        return -1;
    if (!text_equal(format, "DELTA"))
        return error_set(err, ERR_INVALID_ARGUMENT, "deltad keeps DELTA tables only, not %.50s",
                         format);
    if (text_equal(type, table_type_word(true)))
        return finalize(call, err);
    if (!text_equal(type, table_type_word(false)))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "'table_type' must be MANAGED or EXTERNAL, not %.50s", type);
    if (!location)
        return error_set(err, ERR_INVALID_ARGUMENT, "an EXTERNAL table needs a 'storage_location'");
    return unity_register_table(call, registered, err);
}
