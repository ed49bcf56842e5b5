/* One request to the REST front or to an API of api/api.h, from its route's handler to its reply.
 * Each way of replying frees the call. */
#pragma once

#include "daemon/access.h"
#include "daemon/audit/trace.h"
#include "daemon/catalog/loader.h"
#include "daemon/http/server.h"
#include "daemon/storage/storage.h"
#include "lib/json.h"
#include "proto/create.h"

struct front_call;

/* Fails before it has replied, and the caller replies with `err`. Otherwise it has replied or will.
 */
typedef int call_handler(struct front_call *call, struct error *err);

/* What differs between the APIs whose requests are calls. */
struct call_style {
    const struct trace_front *trace;
    /* The body of a refusal. It may change *status, which starts as that of the error's kind. */
    json_t *(*describe_error)(const struct front_call *call, const struct error *err,
                              unsigned *status);
    void (*release)(struct front_call *call); /* the memory that holds the call */
};

struct front_call {
    const struct call_style *style;
    const struct services *services;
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

    call_handler *work;
    call_handler *then;
    int64_t offloaded_ms;
    int result;
    struct error err;
};

/* For a zeroed call inside a front's own struct. */
void call_init(struct front_call *call, const struct call_style *style,
               const struct services *services, struct http_exchange *exchange);
void call_free(struct front_call *call);

#define PATH_SLOTS_MAX 3
#define PAGE_ENTRIES_MAX 1000

enum route_access {
    ACCESS_PUBLIC,
    ACCESS_PRINCIPAL, /* the handler authorizes */
    ACCESS_READ_TABLE,
    ACCESS_WRITE_TABLE,
    ACCESS_ADMIN_TABLE,
};

/* What a table's route needs on the table. */
enum verb route_access_verb(enum route_access access);

/* Gives what stands in each `{slot}` of the pattern; a last `{slot*}` takes slashes too. One
 * trailing slash makes no difference. */
bool path_matches(const char *pattern, const char *path, struct span ret_slots[PATH_SLOTS_MAX]);
/* Sets `principal` from the bearer token. */
int call_authenticate(struct front_call *call, struct error *err);
/* Authorizes `verb` on the table called `name`, and sets `location` and `known_version`. */
int call_authorize_table(struct front_call *call, enum verb verb, struct error *err);
/* What dropping a table takes beyond the grant to write it. */
int call_authorize_drop(const struct front_call *call, const struct table *table,
                        struct error *err);
/* Sets `storage` and `log` from `location`. */
int call_open_log(struct front_call *call, struct error *err);
/* Work that sets `json` from `body`. */
int call_parse_body(struct front_call *call, struct error *err);

/* Runs `work` on the read lane of the call's storage, or on the parse lane if it has none; then
 * `then` on the loop. `work` never replies. */
int call_offload(struct front_call *call, call_handler *work, call_handler *then,
                 struct error *err);

/* The call's table as it is now. It may have been dropped since the request came. */
int call_find_table(const struct front_call *call, const struct table **ret_table,
                    struct error *err);

/* Sets `state` to the newest version of the table at `location` in `storage`, and calls `then`.
 * Returns 0. */
int call_with_newest(struct front_call *call, call_handler *then);
/* The same for the version `at`, or the one that was current at that time. */
int call_with_version(struct front_call *call, bool by_time, int64_t at, call_handler *then);

/* Sets `state` to the version that the query asks for, or the newest, and calls `then`. */
int call_with_snapshot(struct front_call *call, call_handler *then, struct error *err);
/* Work that sets `newest_version`. */
int call_find_newest(struct front_call *call, struct error *err);

/* NULL if the query parameter is absent or empty. */
const char *call_query(const struct front_call *call, const char *name);
/* Leaves *ret_value as it is if the parameter is absent or empty. */
int call_query_int(const struct front_call *call, const char *name, int64_t least, int64_t most,
                   int64_t *ret_value, struct error *err);
/* Sets `asked.wait_ms` from the parameter `wait`. */
int call_query_wait(struct front_call *call, struct error *err);

/* These return 0, so that a handler can end with them. call_reply() releases `body`. */
int call_reply(struct front_call *call, unsigned status, json_t *body);
int call_reply_buffer(struct front_call *call, const char *content_type);
void call_fail(struct front_call *call, const struct error *err);
