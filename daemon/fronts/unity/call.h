/* One Unity Catalog request. It is a REST call with a little more, so its handlers are
 * rest_handlers, and all of rest/call.h serves them: call_offload(), call_with_newest(),
 * call_query(), call_reply() and call_fail(), which answers in the shape of the route's family.
 *
 * When a handler starts, `principal` is set; `json` is the body, or `{}` without one; and on a
 * table's route `name`, `location`, `storage` and `log` are set. Unknown fields and query
 * parameters are ignored, since clients of newer servers send them. */
#pragma once

#include "daemon/fronts/rest/routes.h"

struct unity_route {
    const char *method;
    const char *path; /* after UNITY_PREFIX; under /delta/v1 errors have that family's shape */
    /* A table's route names it by one slot, `catalog.schema.table`, or by three. */
    enum route_access access;
    size_t body_bytes_max;
    rest_handler *handle;
    const char *action; /* for the log and the audit trail */
    enum request_effect effect;
};

struct unity_call {
    struct rest_call rest;
    const struct unity_route *route;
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

static inline struct unity_call *unity_of(const struct rest_call *call)
{
    return CONTAINER_OF(call, struct unity_call, rest);
}

struct rest_call *unity_call_new(const struct services *services, struct http_exchange *exchange);

/* Sets `own` and `release_own`, releasing what was there. */
void unity_own(struct rest_call *call, void *own, void (*release_own)(void *own));

/* Sets `name` from its three parts. */
int unity_set_name(struct rest_call *call, const char *catalog, const char *schema,
                   const char *table, struct error *err);

/* Replies 204, and returns 0. */
int unity_reply_empty(struct rest_call *call);

/* In errors.c, whose table says what each kind of error is called in each family. */
json_t *unity_describe_error(const struct rest_call *call, const struct error *err,
                             unsigned *status);
