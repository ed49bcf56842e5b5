/* What a DynamoDB request means for a log. Only what the two log stores send is understood: a
 * condition that was passed over would be a lock that did not hold. */
#pragma once

#include "lib/json.h"

enum ddb_intent {
    DDB_DESCRIBE_TABLE,
    DDB_CREATE_TABLE,
    DDB_GET_ENTRY,    /* GetItem */
    DDB_NEWEST_ENTRY, /* Query */
    DDB_CLAIM,        /* a conditional PutItem */
    DDB_COMPLETE,     /* an unconditional PutItem, or UpdateItem */
    DDB_ABORT,        /* DeleteItem */
    DDB_INTENT_COUNT,
};

enum ddb_client {
    DDB_SPARK,    /* spells a path as it is */
    DDB_DELTA_RS, /* spells it as a URL, with escapes */
};

/* `{0}` is an empty one. The constant strings point into `body`. */
struct ddb_request {
    json_t *body;
    enum ddb_intent intent;
    enum ddb_client client;
    const char *lock_table;
    const char *table_path; /* as the client spells it */
    char *table;            /* its location; NULL when the request is about the lock table */
    int64_t version;
    const char *temp_path; /* of a claim: relative to the log's folder, and inside it */
};

/* `target` is the header X-Amz-Target, or NULL. ddb_request_done() follows even a failure. */
int ddb_request_parse(struct ddb_request *request, const char *target, const struct buf *body,
                      struct error *err);
void ddb_request_done(struct ddb_request *request);
