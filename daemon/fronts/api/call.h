/* One request to an API of api.h. It is a front_call with a little more, so all of fronts/call.h
 * serves its handlers: call_offload(), call_with_newest(), call_query(), call_reply() and
 * call_fail(), which answers in the API's shape.
 *
 * When a handler starts, `principal` is set unless the route is public; `json` is the body, or `{}`
 * without one; and on a table's route `name`, `location`, `storage` and `log` are set. Unknown
 * fields and query parameters are ignored, since clients of newer servers send them. */
#pragma once

#include "daemon/fronts/call.h"

struct api_route {
    const char *method;
    const char *path; /* after the API's prefix */
    /* A table's route names it by one slot, `catalog.schema.table`, or by three. */
    enum route_access access;
    size_t body_bytes_max;
    call_handler *handle;
    const char *action; /* for the log and the audit trail */
    enum request_effect effect;
};

struct api {
    const char *title; /* for messages */
    const char *prefix;
    const struct api_route *routes; /* ends with a row of zeros */
    const char *front;              /* its name in the log and the audit trail */
    /* As in struct call_style. */
    json_t *(*describe_error)(const struct front_call *call, const struct error *err,
                              unsigned *status);
};

struct api_call {
    struct front_call base;
    struct call_style style;
    struct trace_front trace_front;
    const struct api *api;
    const struct api_route *route;
    char *slots[PATH_SLOTS_MAX]; /* the path's, decoded, in order */

    /* For the log and the audit trail. A handler may change them. */
    const char *action;
    enum request_effect effect;
    int64_t committed_version;
    json_t *detail; /* NULL, or an object of more to record; released with the call */

    /* For a handler's own use. `release_own`, if set, gets `own` as the call is freed. */
    void *own;
    void (*release_own)(void *own);
};

static inline struct api_call *api_of(const struct front_call *call)
{
    return CONTAINER_OF(call, struct api_call, base);
}

struct front_call *api_call_new(const struct api *api, const struct services *services,
                                struct http_exchange *exchange);

/* Sets `own` and `release_own`, releasing what was there. */
void api_own(struct front_call *call, void *own, void (*release_own)(void *own));

/* Sets `name` from its three parts. */
int api_set_name(struct front_call *call, const char *catalog, const char *schema,
                 const char *table, struct error *err);

/* Replies 204, and returns 0. */
int api_reply_empty(struct front_call *call);
