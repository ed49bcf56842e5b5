/* From a request's headers to its handler: route, principal, query, table, body. */
#include "daemon/fronts/rest/rest.h"

#include <string.h>

#include "daemon/catalog/name.h"
#include "daemon/fronts/api/api.h"
#include "daemon/fronts/rest/routes.h"

static json_t *describe_error(UNUSED const struct front_call *call, const struct error *err,
                              UNUSED unsigned *status)
{
    return json_pack("{s{ss ss}}", "error", "code", err->kind->code, "message", err->message);
}

static void release(struct front_call *call)
{
    free(rest_of(call));
}

static struct front_call *call_new(const struct services *services, struct http_exchange *exchange)
{
    static const struct call_style style = {&rest_trace_front, describe_error, release};
    struct rest_call *rest_call = xcalloc(1, sizeof(*rest_call));

    call_init(&rest_call->base, &style, services, exchange);
    return &rest_call->base;
}

static int find_route(struct front_call *call, struct error *err)
{
    const struct http_request *request = http_request(call->exchange);
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;
    CLEANUP(buf_done) struct buf allowed = {0};
    struct span slots[PATH_SLOTS_MAX];

    for (size_t i = 0; i < route_count; i++) {
        if (!path_matches(routes[i].path, request->raw_path, slots))
            continue;
        if (strcmp(routes[i].method, method) != 0) {
            buf_printf(&allowed, "%s%s", allowed.length > 0 ? ", " : "", routes[i].method);
            continue;
        }
        struct span name = slots[0];
        rest_of(call)->route = &routes[i];
        call->name = name.data ? uri_decode(name.data, name.length) : NULL;
        if (name.data && !call->name)
            return error_set(err, ERR_INVALID_ARGUMENT, "the path has a broken escape or a NUL");
        return 0;
    }
    if (allowed.length == 0)
        return error_set(err, ERR_NOT_FOUND, "there is no route %.300s; /openapi.yaml lists them",
                         request->raw_path);
    http_add_header(call->exchange, "Allow", allowed.data);
    return error_set(err, ERR_METHOD_NOT_ALLOWED, "this route takes %s, not %.20s", allowed.data,
                     request->method);
}

static bool takes_parameter(const struct route *route, const char *name)
{
    for (const char *at = route->query; *at; at += strcspn(at, " ") + 1)
        if (strcspn(at, " ") == strlen(name) && text_after(at, name))
            return true;
    return false;
}

/* A misspelt `version` would otherwise get the newest one without a word. */
static int check_query(const struct front_call *call, struct error *err)
{
    const struct uri_query *query = &http_request(call->exchange)->query;
    const char *known = rest_of(call)->route->query;

    for (size_t i = 0; rest_of(call)->route->access != ACCESS_PUBLIC && i < query->count; i++) {
        const struct uri_parameter *parameter = &query->items[i];
        if (!takes_parameter(rest_of(call)->route, parameter->name))
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "unknown query parameter '%.100s'; this route takes: %.*s",
                             parameter->name, *known ? (int)strlen(known) - 1 : 4,
                             *known ? known : "none");
        if (uri_query_get(query, parameter->name) != parameter->value)
            return error_set(err, ERR_INVALID_ARGUMENT, "the query has '%s' twice",
                             parameter->name);
    }
    return 0;
}

static int find_table(struct front_call *call, struct error *err)
{
    enum route_access access = rest_of(call)->route->access;

    if (access < ACCESS_READ_TABLE)
        return 0;
    CLEANUP(freep) char *given = TAKE(call->name);
    if (table_name_parse(given, &call->name, err) < 0 ||
        call_authorize_table(call, route_access_verb(access), err) < 0)
        return -1;

    /* A table whose storage has left the configuration can still be dropped. */
    return call_open_log(call, err) < 0 && rest_of(call)->route->handle != delete_table ? -1 : 0;
}

static void run_handler(void *context, struct buf *body, const struct error *body_err)
{
    struct front_call *call = context;

    if (body)
        call->body = buf_move(body);
    if (body_err || rest_of(call)->route->handle(call, &call->err) < 0)
        call_fail(call, body_err ? body_err : &call->err);
}

static void handle(void *services, struct http_exchange *exchange)
{
    const struct api *api = api_claiming(exchange);

    if (api) {
        api_handle(api, services, exchange);
        return;
    }
    struct front_call *call = call_new(services, exchange);
    struct error *err = &call->err;

    if (find_route(call, err) < 0 ||
        (rest_of(call)->route->access != ACCESS_PUBLIC && call_authenticate(call, err) < 0) ||
        check_query(call, err) < 0 || find_table(call, err) < 0)
        call_fail(call, err);
    else if (rest_of(call)->route->body_bytes_max > 0)
        http_read_body(exchange, rest_of(call)->route->body_bytes_max, run_handler, call);
    else
        run_handler(call, NULL, NULL);
}

static void refuse(void *services, struct http_exchange *exchange, const struct error *err)
{
    const struct api *api = api_claiming(exchange);

    if (api)
        api_refuse(api, services, exchange, err);
    else
        call_fail(call_new(services, exchange), err);
}

struct http_front rest_front(const struct services *services)
{
    return (struct http_front){.handle = handle, .refuse = refuse, .context = (void *)services};
}

void rest_print_routes(FILE *out)
{
    for (size_t i = 0; i < route_count; i++)
        fprintf(out, "%s %s %s\n", routes[i].method, routes[i].path, routes[i].query);
}
