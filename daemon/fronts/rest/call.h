/* One REST request, from its route's handler to its reply. Each way of replying frees the call. */
#pragma once

#include "daemon/access.h"
#include "daemon/audit/trace.h"
#include "daemon/catalog/loader.h"
#include "daemon/http/server.h"
#include "daemon/storage/storage.h"
#include "lib/json.h"
#include "proto/create.h"

struct rest_call;

/* Fails before it has replied, and the caller replies with `err`. Otherwise it has replied or will.
 */
typedef int rest_handler(struct rest_call *call, struct error *err);

/* What differs between the APIs whose requests are calls. */
struct call_style {
    const struct trace_front *trace;
    /* The body of a refusal. It may change *status, which starts as that of the error's kind. */
    json_t *(*describe_error)(const struct rest_call *call, const struct error *err,
                              unsigned *status);
    void (*release)(struct rest_call *call); /* the memory that holds the call */
};

struct rest_call {
    const struct call_style *style;
    const struct services *services;
    const struct route *route;
    struct http_exchange *exchange;
    const struct principal *principal; /* NULL on a public route */
    bool by_previous_secret;           /* which of its secrets it showed */
    char *name;                        /* the path's slot; complete if it is a table's name */
    struct buf body;
    struct trace trace;
    const json_t *answer; /* the JSON of a success, while it is being sent */

    /* On a table's route: the table as the catalog had it when the request came. */
    struct storage *storage;
    struct table_log log;
    char *location;
    int64_t known_version;

    /* For a handler's own use, and released with the call. */
    struct {
        int64_t version;
        int64_t limit;
        int64_t wait_ms;
    } asked;
    json_t *json;
    struct table_definition definition;
    struct table_state state;
    int64_t newest_version; /* set it to tell the catalog what the store showed */
    struct buf reply;

    rest_handler *work;
    rest_handler *then;
    int64_t offloaded_ms;
    int result;
    struct error err;
};

/* In audit.c. */
extern const struct trace_front rest_trace_front;

struct rest_call *call_new(const struct services *services, struct http_exchange *exchange);
/* For a zeroed call inside another API's own. */
void call_init(struct rest_call *call, const struct call_style *style,
               const struct services *services, struct http_exchange *exchange);
void call_free(struct rest_call *call);

#define PATH_SLOTS_MAX 3

/* Gives what stands in each `{slot}` of the pattern; a last `{slot*}` takes slashes too. One
 * trailing slash makes no difference. */
bool path_matches(const char *pattern, const char *path, struct span ret_slots[PATH_SLOTS_MAX]);
/* Sets `principal` from the bearer token. */
int call_authenticate(struct rest_call *call, struct error *err);
/* Authorizes `verb` on the table called `name`, and sets `location` and `known_version`. */
int call_authorize_table(struct rest_call *call, enum verb verb, struct error *err);
/* Sets `storage` and `log` from `location`. */
int call_open_log(struct rest_call *call, struct error *err);
/* Work that sets `json` from `body`. */
int call_parse_body(struct rest_call *call, struct error *err);

/* Runs `work` on the read lane of the call's storage, or on the parse lane if it has none; then
 * `then` on the loop. `work` never replies. */
int call_offload(struct rest_call *call, rest_handler *work, rest_handler *then, struct error *err);

/* The call's table as it is now. It may have been dropped since the request came. */
int call_find_table(const struct rest_call *call, const struct table **ret_table,
                    struct error *err);
/* Sets `storage` from the path's {name}, for its admin. */
int call_find_storage(struct rest_call *call, struct error *err);

/* Sets `state` to the newest version of the table at `location` in `storage`, and calls `then`.
 * Returns 0. In snapshots.c. */
int call_with_newest(struct rest_call *call, rest_handler *then);
/* The same for the version `at`, or the one that was current at that time. */
int call_with_version(struct rest_call *call, bool by_time, int64_t at, rest_handler *then);

/* Work that sets `newest_version`. */
int call_find_newest(struct rest_call *call, struct error *err);

/* NULL if the query parameter is absent or empty. */
const char *call_query(const struct rest_call *call, const char *name);
/* Leaves *ret_value as it is if the parameter is absent or empty. */
int call_query_int(const struct rest_call *call, const char *name, int64_t least, int64_t most,
                   int64_t *ret_value, struct error *err);
/* Sets `asked.wait_ms` from the parameter `wait`. */
int call_query_wait(struct rest_call *call, struct error *err);

/* These return 0, so that a handler can end with them. call_reply() releases `body`. */
int call_reply(struct rest_call *call, unsigned status, json_t *body);
int call_reply_buffer(struct rest_call *call, const char *content_type);
void call_fail(struct rest_call *call, const struct error *err);
