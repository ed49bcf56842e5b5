#include "daemon/fronts/unity/call.h"

#include "daemon/catalog/name.h"

static void describe(struct trace *trace, struct request_facts *facts)
{
    const struct rest_call *call = CONTAINER_OF(trace, struct rest_call, trace);
    const struct unity_call *unity = unity_of(call);

    facts->principal = call->principal;
    facts->action = unity->action;
    facts->effect = unity->effect;
    facts->table = call->name;
    facts->location = call->location;
    facts->version = unity->committed_version;
    /* Engines ask for a name to learn whether it is free. */
    facts->routine = unity->effect == EFFECT_NONE && trace->error_code &&
                     text_ends_with(trace->error_code, "_NOT_FOUND");
}

static void add_detail(struct trace *trace, json_t *detail)
{
    const struct unity_call *unity = unity_of(CONTAINER_OF(trace, struct rest_call, trace));

    if (unity->detail)
        json_object_update_missing(detail, unity->detail);
}

void unity_own(struct rest_call *call, void *own, void (*release_own)(void *own))
{
    struct unity_call *unity = unity_of(call);

    if (unity->release_own)
        unity->release_own(unity->own);
    unity->own = own;
    unity->release_own = release_own;
}

static void release(struct rest_call *call)
{
    struct unity_call *unity = unity_of(call);

    unity_own(call, NULL, NULL);
    json_decref(unity->detail);
    for (size_t i = 0; i < PATH_SLOTS_MAX; i++)
        free(unity->slots[i]);
    free(unity);
}

struct rest_call *unity_call_new(const struct services *services, struct http_exchange *exchange)
{
    static const struct trace_front trace = {"unity", describe, add_detail};
    static const struct call_style style = {&trace, unity_describe_error, release};
    struct unity_call *unity = xcalloc(1, sizeof(*unity));

    unity->committed_version = NO_VERSION;
    call_init(&unity->rest, &style, services, exchange);
    return &unity->rest;
}

int unity_set_name(struct rest_call *call, const char *catalog, const char *schema,
                   const char *table, struct error *err)
{
    CLEANUP(freep) char *given = xasprintf("%s.%s.%s", catalog, schema, table);

    free(TAKE(call->name));
    return table_name_parse(given, &call->name, err);
}

int unity_reply_empty(struct rest_call *call)
{
    http_reply(call->exchange, 204, NULL, NULL);
    call_free(call);
    return 0;
}
