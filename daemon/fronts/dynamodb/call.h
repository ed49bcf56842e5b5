/* One request to the DynamoDB front, from its headers to its reply. */
#pragma once

#include "daemon/audit/trace.h"
#include "daemon/fronts/dynamodb/fault.h"
#include "daemon/fronts/dynamodb/request.h"
#include "daemon/services.h"
#include "daemon/storage/storage.h"

struct ddb_call {
    const struct services *services;
    struct http_exchange *exchange;
    struct signature signature;
    const struct principal *principal;
    bool authenticated; /* the caller has proved to be that principal */
    struct trace trace;
    struct ddb_request request;
    struct storage *storage; /* the table's */
    struct error err;        /* of work on a lane; its kind is NULL if that went well */

    int64_t found_version; /* of a look at the log; NO_VERSION for none */

    /* Of a claim. */
    char *temp_url;
    struct buf commit;
    size_t reserved_bytes;
};

/* These reply, and free the call. ddb_call_reply() takes `body`. */
void ddb_call_reply(struct ddb_call *call, json_t *body);
void ddb_call_fail(struct ddb_call *call, const struct error *err);

/* lane_run() with the call, unless too much waits there already: then it fails the call. */
void ddb_call_run(struct ddb_call *call, struct lane *lane, lane_fn *work, lane_fn *done);

/* Each serves one intent of an authorized call, and replies in the end. */
void ddb_claim(struct ddb_call *call);
void ddb_get_entry(struct ddb_call *call);
void ddb_newest_entry(struct ddb_call *call);
void ddb_complete(struct ddb_call *call);
void ddb_abort(struct ddb_call *call);
