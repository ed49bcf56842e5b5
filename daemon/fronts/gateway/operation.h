/* The allow-list: which S3 operations are served, and what of each request may reach the store. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/fronts/gateway/target.h"
#include "daemon/fronts/headers.h"

enum operation_id {
    OP_LIST_BUCKETS,
    OP_GET_BUCKET_LOCATION,
    OP_LIST_UPLOADS,
    OP_LIST_OBJECTS,
    OP_HEAD_BUCKET,
    OP_CREATE_BUCKET,
    OP_DELETE_OBJECTS,
    OP_LIST_PARTS,
    OP_GET_OBJECT,
    OP_HEAD_OBJECT,
    OP_COPY_PART,
    OP_UPLOAD_PART,
    OP_COPY_OBJECT,
    OP_PUT_OBJECT,
    OP_CREATE_UPLOAD,
    OP_COMPLETE_UPLOAD,
    OP_ABORT_UPLOAD,
    OP_DELETE_OBJECT,
    OP_COUNT,
};

enum operation_scope {
    SCOPE_SERVICE,
    SCOPE_BUCKET,
    SCOPE_OBJECT,
};

struct operation {
    enum operation_id id;
    const char *name;
    const char *method;
    enum operation_scope scope;
    enum verb verb;
    const char *selector; /* the query parameter that tells it from those after it, or NULL */
    bool copies;
    /* For word_listed(). */
    const char *parameters;
    const char *headers;
};

int operation_classify(const struct http_request *request, const struct target *target,
                       const struct operation **ret_operation, struct error *err);

/* Adds what the store is to see of `request` to `query` and `headers`, apart from the copy's
 * source. An unknown parameter or x-amz-* header could change the meaning, so it is refused, not
 * dropped. */
int operation_select(const struct operation *operation, const struct http_request *request,
                     struct uri_query *query, struct header_list *headers, struct error *err);
