/* What the log and the audit trail say of a REST request.
 *
 * A route needs nothing for this: any but a GET is a change, named by the last word of its path. */
#include "daemon/fronts/rest/routes.h"
#include "lib/location.h"
#include "lib/log.h"

#define FIELD_NAMES_MAX 16

/* The routes for which that rule would mislead. */
static const struct {
    call_handler *handle;
    const char *action;
    enum request_effect effect;
} exceptions[] = {
    {post_commit, "commit", EFFECT_COMMIT},     {put_log, "commit", EFFECT_COMMIT},
    {post_append, "commit", EFFECT_COMMIT},     {post_table, "create", EFFECT_CHANGE},
    {delete_table, "drop", EFFECT_CHANGE},      {post_hold, "hold", EFFECT_CHANGE},
    {delete_hold, "unhold", EFFECT_CHANGE},     {post_pin, "pin", EFFECT_CHANGE},
    {delete_pin, "unpin", EFFECT_CHANGE},       {post_job, "submit_job", EFFECT_CHANGE},
    {post_cancel, "cancel_job", EFFECT_CHANGE},
};

/* Of other fields only the name is kept: a property may be a secret, and a `where` personal. */
static const char *const recorded_fields[] = {
    "name",    "location",        "version", "timestamp", "seconds", "reason",
    "dry_run", "retention_hours", "force",   "lite",      "path",
};

static bool names_table(const struct front_call *call)
{
    const struct route *route = rest_of(call)->route;

    return text_after(route->path, "/v1/tables/{") || route->handle == post_table ||
           route->handle == post_convert || (route->handle == post_undrop && call->location);
}

static void describe(struct trace *trace, struct request_facts *facts)
{
    const struct front_call *call = CONTAINER_OF(trace, struct front_call, trace);
    const struct route *route = rest_of(call)->route;

    facts->principal = call->principal;
    if (!route)
        return;
    bool reads = text_equal(route->method, "GET");
    facts->effect = reads ? EFFECT_NONE : EFFECT_CHANGE;
    facts->action = reads ? "read" : strrchr(route->path, '/') + 1;
    facts->routine = route->handle == get_readiness;
    for (size_t i = 0; i < ARRAY_LEN(exceptions); i++) {
        if (exceptions[i].handle == route->handle) {
            facts->action = exceptions[i].action;
            facts->effect = exceptions[i].effect;
        }
    }
    if (route->handle == post_table && call->json && !json_is_object(call->definition.schema) &&
        json_get_text(call->json, "location"))
        facts->action = "register";
    facts->table = names_table(call) ? call->name : json_get_text(call->answer, "table");
    facts->location = call->location;
    if (json_is_integer(json_object_get(call->answer, "version")))
        facts->version = json_integer_value(json_object_get(call->answer, "version"));
}

static bool is_recorded(const char *key, const json_t *value)
{
    for (size_t i = 0; i < ARRAY_LEN(recorded_fields); i++)
        if (text_equal(key, recorded_fields[i]))
            return json_is_string(value) ? !url_has_credentials(json_string_value(value))
                                         : !json_is_object(value) && !json_is_array(value);
    return false;
}

static json_t *summarize_request(json_t *request)
{
    json_t *summary = json_object();
    const char *key;
    json_t *value;

    json_object_foreach (request, key, value) {
        if (json_object_size(summary) == FIELD_NAMES_MAX || strlen(key) > 64)
            continue;
        if (!is_recorded(key, value))
            json_object_set_new(summary, key, json_string("..."));
        else if (json_is_string(value))
            log_field_set(summary, key, json_string_value(value));
        else
            json_object_set(summary, key, value);
    }
    return summary;
}

static void add_detail(struct trace *trace, json_t *detail)
{
    const struct front_call *call = CONTAINER_OF(trace, struct front_call, trace);
    const struct route *route = rest_of(call)->route;
    const json_t *answer = call->answer;

    if (!route || text_equal(route->method, "GET"))
        return;
    if (text_after(route->path, "/v1/storages/"))
        log_field_set(detail, "storage", call->name);
    log_field_set(detail, "job", json_get_text(answer, "id"));
    log_field_set(detail, "type", json_get_text(answer, "type"));
    log_field_set(detail, "location", json_get_text(answer, "location"));
    if (!text_equal(json_get_text(answer, "name"), call->name))
        log_field_set(detail, "name", json_get_text(answer, "name"));
    if (call->json != answer && route->handle != post_probe && json_object_size(call->json) > 0)
        json_object_set_new(detail, "request", summarize_request(call->json));
}

const struct trace_front rest_trace_front = {"rest", describe, add_detail};
