/* The /delta/v1 routes, but for updates and credentials. */
#include <strings.h>

#include "daemon/catalog/enrol.h"
#include "daemon/catalog/staging.h"
#include "daemon/fronts/unity/classic.h"
#include "daemon/fronts/unity/commits.h"
#include "daemon/fronts/unity/credentials.h"
#include "daemon/fronts/unity/delta_body.h"
#include "daemon/fronts/unity/routes.h"
#include "daemon/fronts/unity/unity.h"
#include "lib/location.h"
#include "proto/managed.h"

/* `versions` has the client's highest of each major version, as in `1.1,2.3`. */
static bool offers_version_1(const char *versions)
{
    for (const char *at = versions; at; at = strchr(at, ',')) {
        at += strspn(at, ", ");
        if (text_after(at, "1."))
            return true;
    }
    return false;
}

int get_delta_config(struct front_call *call, struct error *err)
{
    const char *versions = call_query(call, "protocol-versions");

    if (versions && !offers_version_1(versions))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "deltad speaks protocol version 1.0, and not '%.100s'", versions);
    json_t *endpoints = json_array();
    for (const struct api_route *route = unity_api.routes; route->path; route++) {
        const char *path = text_after(route->path, "/delta/v1/");
        if (path && route->handle != get_delta_config)
            json_array_append_new(endpoints, json_sprintf("%s /v1/%s", route->method, path));
    }
    return call_reply(call, 200,
                      json_pack("{so ss}", "endpoints", endpoints, "protocol-version", "1.0"));
}

/* Sets `name` from the path's schema and the body. */
static int read_new_name(struct front_call *call, struct error *err)
{
    char *const *slots = api_of(call)->slots;
    const char *name = NULL;
    struct namespace_info info;

    if (json_read_text(call->json, "name", JSON_REQUIRED, &name, err) < 0 ||
        api_set_name(call, slots[0], slots[1], name, err) < 0 ||
        authorize_name(call->principal, VERB_WRITE, call->name, err) < 0)
        return -1;
    return unity_find_namespace(call, slots[0], slots[1], &info, err);
}

/* No more is required than the feature catalogManaged itself needs. */
static json_t *describe_staged(const struct table *table, json_t *credentials)
{
    json_t *protocol =
        json_pack("{si si s[ss] s[sss]}", "min-reader-version", 3, "min-writer-version", 7,
                  "reader-features", "catalogManaged", "vacuumProtocolCheck", "writer-features",
                  "catalogManaged", "vacuumProtocolCheck", "inCommitTimestamp");
    json_t *properties = json_pack("{ss ss}", "delta.enableInCommitTimestamps", "true",
                                   MANAGED_ID_PROPERTY, table->id.text);

    return json_pack("{ss ss ss so so so}", "table-id", table->id.text, "table-type", "MANAGED",
                     "location", table->location, "storage-credentials", credentials,
                     "required-protocol", protocol, "required-properties", properties);
}

static void staged(void *context, const struct table *table, const struct error *err)
{
    struct front_call *call = context;

    if (err) {
        call_fail(call, err);
        return;
    }
    call->location = xstrdup(table->location);
    call_reply(call, 200,
               describe_staged(table, unity_storage_credentials(call, table, VERB_WRITE)));
}

int post_delta_staging(struct front_call *call, struct error *err)
{
    if (read_new_name(call, err) < 0)
        return -1;
    staging_create(call->services, call->principal, call->name, staged, call);
    return 0;
}

int get_delta_table(struct front_call *call, UNUSED struct error *err)
{
    return call_with_newest(call, reply_delta_table);
}

static void created(void *context, const struct table *table, const struct error *err)
{
    struct front_call *call = context;

    if (!table && err->kind == ERR_TABLE_NOT_FOUND) {
        error_format(&call->err, ERR_INVALID_ARGUMENT, "write version 0 first: %s", err->message);
        call_fail(call, &call->err);
    } else if (!table || call_open_log(call, &call->err) < 0) {
        call_fail(call, err ? err : &call->err);
    } else {
        call_with_newest(call, reply_delta_table);
    }
}

static int create_managed(struct front_call *call, struct error *err)
{
    const struct table *table = catalog_at(call->services->catalog, call->location);

    /* Only one staging ever had this location, so the request is a retry. */
    if (table && table->managed && text_equal(table->name, call->name)) {
        api_of(call)->effect = EFFECT_NONE;
        created(call, table, NULL);
        return 0;
    }
    table = staging_at(call->services->catalog, call->location);
    if (!table || !text_equal(table->name, call->name))
        return error_set(err, ERR_TABLE_NOT_FOUND,
                         "%s is not staged at %s; a managed table begins with staging-tables",
                         call->name, call->location);
    staging_finalize(call->services, call->principal, table, created, call);
    return 0;
}

/* The client has written version 0, which says all else that the request does. */
int post_delta_table(struct front_call *call, struct error *err)
{
    const char *location = NULL;
    const char *type = NULL;

    if (read_new_name(call, err) < 0 || check_no_uniform(call->json, err) < 0 ||
        json_read_text(call->json, "table-type", JSON_REQUIRED, &type, err) < 0 ||
        json_read_text(call->json, "location", JSON_REQUIRED, &location, err) < 0 ||
        location_parse(location, &call->location, err) < 0)
        return -1;
    if (text_equal(type, "MANAGED"))
        return create_managed(call, err);
    if (!text_equal(type, "EXTERNAL"))
        return error_set(err, ERR_INVALID_ARGUMENT, "'table-type' must be MANAGED or EXTERNAL");
    api_of(call)->action = "register";
    return unity_register_table(call, created, err);
}

int head_delta_table(struct front_call *call, UNUSED struct error *err)
{
    return api_reply_empty(call);
}

static void changed(void *call, UNUSED const struct table *table, const struct error *err)
{
    if (err)
        call_fail(call, err);
    else
        api_reply_empty(call);
}

int delete_delta_table(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;

    if (call_find_table(call, &table, err) < 0 || call_authorize_drop(call, table, err) < 0)
        return -1;
    catalog_drop(call->services->catalog, table, changed, call);
    return 0;
}

int post_delta_rename(struct front_call *call, struct error *err)
{
    char *const *slots = api_of(call)->slots;
    const struct table *table = NULL;
    CLEANUP(freep) char *name = NULL;
    const char *last = NULL;

    if (json_read_text(call->json, "new-name", JSON_REQUIRED, &last, err) < 0 ||
        call_find_table(call, &table, err) < 0)
        return -1;
    CLEANUP(freep) char *given = xasprintf("%s.%s.%s", slots[0], slots[1], last);
    if (table_name_parse(given, &name, err) < 0)
        return -1;
    api_of(call)->detail = json_pack("{ss}", "new_name", name);
    table_rename(call->services, call->principal, table, name, changed, call);
    return 0;
}

/* The report is not kept: deltad plans its maintenance from the log. */
int post_delta_metrics(struct front_call *call, struct error *err)
{
    const struct table *table = NULL;
    const char *id = NULL;

    if (json_read_text(call->json, "table-id", JSON_REQUIRED, &id, err) < 0 ||
        call_find_table(call, &table, err) < 0)
        return -1;
    if (strcasecmp(id, table->id.text) != 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "%s has the id %s, not %.100s", call->name,
                         table->id.text, id);
    return api_reply_empty(call);
}
