/* From a request's headers to its handler: route, principal, body, table. */
#include "daemon/fronts/api/api.h"

#include "daemon/catalog/name.h"
#include "daemon/fronts/iceberg/iceberg.h"
#include "daemon/fronts/links/links.h"
#include "daemon/fronts/sharing/sharing.h"
#include "daemon/fronts/unity/unity.h"

/* A larger body is parsed off the loop. */
#define LOOP_PARSE_BYTES_MAX (16 * KIB)

static const struct api *const apis[] = {
    &links_api, /* before Delta Sharing, whose prefix covers its own */
    &unity_api,
    &iceberg_api,
    &sharing_api,
};

const struct api *api_claiming(const struct http_exchange *exchange)
{
    const char *path = http_request(exchange)->raw_path;

    for (size_t i = 0; path && i < ARRAY_LEN(apis); i++) {
        const char *rest = text_after(path, apis[i]->prefix);

        if (rest && *rest == '/')
            return apis[i];
    }
    return NULL;
}

static int take_route(struct api_call *api_call, const struct api_route *route,
                      const struct span *slots, struct error *err)
{
    api_call->route = route;
    api_call->action = route->action;
    api_call->effect = route->effect;
    for (size_t i = 0; i < PATH_SLOTS_MAX && slots[i].data; i++) {
        api_call->slots[i] = uri_decode(slots[i].data, slots[i].length);
        if (!api_call->slots[i])
            return error_set(err, ERR_INVALID_ARGUMENT, "the path has a broken escape or a NUL");
    }
    return 0;
}

static int find_route(struct front_call *call, struct error *err)
{
    const struct http_request *request = http_request(call->exchange);
    const struct api *api = api_of(call)->api;
    const char *path = text_after(request->raw_path, api->prefix);
    CLEANUP(buf_done) struct buf allowed = {0};
    struct span slots[PATH_SLOTS_MAX];

    for (const struct api_route *route = api->routes; route->path; route++) {
        if (!path_matches(route->path, path, slots))
            continue;
        if (text_equal(route->method, request->method))
            return take_route(api_of(call), route, slots, err);
        buf_printf(&allowed, "%s%s", allowed.length > 0 ? ", " : "", route->method);
    }
    if (allowed.length == 0)
        return error_set(err, ERR_NOT_FOUND, "deltad does not serve the %s route %.300s",
                         api->title, path);
    http_add_header(call->exchange, "Allow", allowed.data);
    return error_set(err, ERR_METHOD_NOT_ALLOWED, "this route takes %s, not %.20s", allowed.data,
                     request->method);
}

static int find_table(struct front_call *call, struct error *err)
{
    const struct api_route *route = api_of(call)->route;
    char *const *slots = api_of(call)->slots;

    if (route->access < ACCESS_READ_TABLE)
        return 0;
    if ((slots[2] ? api_set_name(call, slots[0], slots[1], slots[2], err)
                  : table_name_parse(slots[0], &call->name, err)) < 0 ||
        call_authorize_table(call, route_access_verb(route->access), err) < 0)
        return -1;
    /* A table whose storage has left the configuration can still be dropped. */
    return call_open_log(call, err) < 0 && !text_equal(route->method, "DELETE") ? -1 : 0;
}

static int run_handler(struct front_call *call, struct error *err)
{
    return find_table(call, err) < 0 ? -1 : api_of(call)->route->handle(call, err);
}

static int parse_and_run(struct front_call *call, struct error *err)
{
    if (call->body.length > LOOP_PARSE_BYTES_MAX)
        return call_offload(call, call_parse_body, run_handler, err);
    if (call->body.length == 0)
        call->json = json_object();
    else if (call_parse_body(call, err) < 0)
        return -1;
    return run_handler(call, err);
}

static void body_read(void *context, struct buf *body, const struct error *body_err)
{
    struct front_call *call = context;

    if (body)
        call->body = buf_move(body);
    if (body_err || parse_and_run(call, &call->err) < 0)
        call_fail(call, body_err ? body_err : &call->err);
}

void api_handle(const struct api *api, const struct services *services,
                struct http_exchange *exchange)
{
    struct front_call *call = api_call_new(api, services, exchange);

    if (find_route(call, &call->err) < 0 ||
        (api_of(call)->route->access != ACCESS_PUBLIC && call_authenticate(call, &call->err) < 0))
        call_fail(call, &call->err);
    else if (http_request(exchange)->content_length == 0)
        body_read(call, NULL, NULL);
    else /* Some clients send `{}` where no body is wanted. */
        http_read_body(exchange, MAX(api_of(call)->route->body_bytes_max, KIB), body_read, call);
}

void api_refuse(const struct api *api, const struct services *services,
                struct http_exchange *exchange, const struct error *err)
{
    call_fail(api_call_new(api, services, exchange), err);
}
