#include "daemon/fronts/api/call.h"

#include "daemon/catalog/name.h"

static void describe(struct trace *trace, struct request_facts *facts)
{
    const struct front_call *call = CONTAINER_OF(trace, struct front_call, trace);
    const struct api_call *api_call = api_of(call);

    facts->principal = call->principal;
    facts->action = api_call->action;
    facts->effect = api_call->effect;
    facts->table = call->name;
    facts->location = call->location;
    facts->version = api_call->committed_version;
    /* Engines ask for a name to learn whether it is free. */
    facts->routine = api_call->effect == EFFECT_NONE && trace->error_code &&
                     text_ends_with(trace->error_code, "_NOT_FOUND");
}

static void add_detail(struct trace *trace, json_t *detail)
{
    const struct api_call *api_call = api_of(CONTAINER_OF(trace, struct front_call, trace));

    if (api_call->detail)
        json_object_update_missing(detail, api_call->detail);
}

void api_own(struct front_call *call, void *own, void (*release_own)(void *own))
{
    struct api_call *api_call = api_of(call);

    if (api_call->release_own)
        api_call->release_own(api_call->own);
    api_call->own = own;
    api_call->release_own = release_own;
}

static void release(struct front_call *call)
{
    struct api_call *api_call = api_of(call);

    api_own(call, NULL, NULL);
    json_decref(api_call->detail);
    for (size_t i = 0; i < PATH_SLOTS_MAX; i++)
        free(api_call->slots[i]);
    free(api_call);
}

struct front_call *api_call_new(const struct api *api, const struct services *services,
                                struct http_exchange *exchange)
{
    struct api_call *api_call = xcalloc(1, sizeof(*api_call));

    api_call->committed_version = NO_VERSION;
    api_call->api = api;
    api_call->trace_front = (struct trace_front){api->front, describe, add_detail};
    api_call->style = (struct call_style){&api_call->trace_front, api->describe_error, release};
    call_init(&api_call->base, &api_call->style, services, exchange);
    return &api_call->base;
}

int api_set_name(struct front_call *call, const char *catalog, const char *schema,
                 const char *table, struct error *err)
{
    CLEANUP(freep) char *given = xasprintf("%s.%s.%s", catalog, schema, table);

    free(TAKE(call->name));
    return table_name_parse(given, &call->name, err);
}

int api_reply_empty(struct front_call *call)
{
    http_reply(call->exchange, 204, NULL, NULL);
    call_free(call);
    return 0;
}
