/* Admits a request: who asks, for what, and whether they may. Then picks the way to serve it. */
#include "daemon/fronts/gateway/gateway.h"

#include "daemon/access.h"
#include "daemon/fronts/gateway/bucket.h"
#include "daemon/fronts/gateway/caller.h"
#include "daemon/fronts/gateway/commit_key.h"
#include "daemon/fronts/gateway/commit_upload.h"
#include "daemon/fronts/gateway/delete.h"
#include "daemon/fronts/gateway/parent_folder.h"
#include "daemon/fronts/gateway/relay.h"
#include "lib/location.h"
#include "proto/log_name.h"

/* Half of it takes one read of an upload. */
#define CONNECTION_BYTES (256 * KIB)

static void complete_upload(struct s3_call *call)
{
    payload_ignore_checksum(&call->payload);
    s3_call_read_body(call, REQUEST_XML_BYTES_MAX,
                      call->staged_key ? commit_upload_complete : relay_with_body);
}

static const struct {
    s3_call_step_fn *serve;
    s3_call_step_fn *serve_commit_key; /* where that differs */
} ways[OP_COUNT] = {
    [OP_LIST_BUCKETS] = {bucket_list, NULL},
    [OP_GET_BUCKET_LOCATION] = {bucket_location, NULL},
    [OP_LIST_UPLOADS] = {relay_request, NULL},
    [OP_LIST_OBJECTS] = {relay_request, NULL},
    [OP_HEAD_BUCKET] = {bucket_head, NULL},
    [OP_CREATE_BUCKET] = {bucket_create, NULL},
    [OP_DELETE_OBJECTS] = {delete_objects, NULL},
    [OP_LIST_PARTS] = {relay_request, commit_upload_describe},
    [OP_GET_OBJECT] = {relay_download, NULL},
    [OP_HEAD_OBJECT] = {relay_request, NULL},
    [OP_COPY_PART] = {relay_request, NULL},
    [OP_UPLOAD_PART] = {relay_upload, NULL},
    [OP_COPY_OBJECT] = {relay_request, commit_key_copy},
    [OP_PUT_OBJECT] = {relay_upload, commit_key_put},
    [OP_CREATE_UPLOAD] = {relay_request, commit_upload_describe},
    [OP_COMPLETE_UPLOAD] = {complete_upload, NULL},
    [OP_ABORT_UPLOAD] = {relay_request, NULL},
    [OP_DELETE_OBJECT] = {delete_object, NULL},
};

static int admit_target(struct s3_call *call, const struct target *target, enum verb verb,
                        struct storage **ret_storage, struct error *err)
{
    if (s3_call_find_storage(call, target, ret_storage, err) < 0)
        return -1;
    return authorize(call->services, call->principal, verb, target->location, err);
}

static int admit_listing(struct s3_call *call, struct error *err)
{
    const char *prefix = uri_query_get(&call->query, "prefix");
    CLEANUP(target_done) struct target folder = {0};

    if (target_from_prefix(&folder, call->target.bucket, prefix ? prefix : "", err) < 0)
        return -1;
    if (admit_target(call, &folder, VERB_READ, &call->storage, err) < 0)
        return error_wrap(err, "listing the prefix '%s'", prefix ? prefix : "");
    return 0;
}

/* The store makes a copy with one set of credentials, and could have a bucket of the same name. */
static bool share_account(const struct storage *a, const struct storage *b)
{
    const struct s3_options *first = &a->config->s3, *second = &b->config->s3;

    return text_equal(first->endpoint, second->endpoint) &&
           text_equal(first->access_key_id, second->access_key_id);
}

static int admit_source(struct s3_call *call, struct error *err)
{
    const char *header = http_header(call->exchange, "x-amz-copy-source");
    CLEANUP(buf_done) struct buf source = {0};

    if (target_parse_copy_source(&call->source, header, err) < 0 ||
        admit_target(call, &call->source, VERB_READ, &call->source_storage, err) < 0)
        return -1;
    if (!share_account(call->storage, call->source_storage))
        return error_set(err, ERR_S3_NOT_IMPLEMENTED,
                         "storages '%s' and '%s' differ in endpoint or credentials, so the store "
                         "cannot copy between them",
                         call->source_storage->config->name, call->storage->config->name);
    buf_printf(&source, "/%s/", call->source.bucket);
    uri_encode(&source, call->source.key, "/");
    header_list_add(&call->headers, "x-amz-copy-source", source.data);
    return 0;
}

static int admit_change(struct s3_call *call, struct error *err)
{
    enum operation_id id = call->operation->id;
    bool canonical;

    if (target_check_change(&call->target, &canonical, err) < 0)
        return -1;
    if (id != OP_DELETE_OBJECT && text_ends_with(call->target.key, LOG_FOLDER) &&
        text_ends_with(call->target.location, "/" LOG_FOLDER))
        return error_set(err, ERR_S3_INVALID_ARGUMENT,
                         "an object named " LOG_FOLDER
                         " would hide the table's log on some stores");
    if (!call->target.table || id == OP_DELETE_OBJECT)
        return 0;
    if (!canonical)
        return error_set(err, ERR_S3_INVALID_ARGUMENT,
                         "engines would read '%s' as a commit, whose name has exactly 20 digits",
                         call->target.key);
    if (commit_key_check(call, err) < 0)
        return -1;
    return id == OP_PUT_OBJECT || id == OP_COPY_OBJECT ? 0 : commit_upload_redirect(call, err);
}

static int admit_object(struct s3_call *call, struct error *err)
{
    const struct operation *operation = call->operation;

    if (admit_target(call, &call->target, operation->verb, &call->storage, err) < 0 ||
        (operation->copies && admit_source(call, err) < 0))
        return -1;
    if (operation->id == OP_GET_OBJECT || operation->id == OP_HEAD_OBJECT)
        return 0;
    return admit_change(call, err);
}

/* A bucket is served even when its storages are only folders in it. */
static int admit_bucket(const struct s3_call *call, struct error *err)
{
    struct storage *storage;

    if (s3_call_find_storage(call, &call->target, &storage, err) < 0 &&
        err->kind == ERR_S3_NO_SUCH_BUCKET)
        return -1;
    return 0;
}

static bool is_bucket_of(const struct target *target, const char *location)
{
    return target->location && location_contains(target->location, location);
}

static int admit(struct s3_call *call, struct error *err)
{
    const struct http_request *request = http_request(call->exchange);

    if (caller_authenticate(call, err) < 0 ||
        target_parse_path(&call->target, request->raw_path, err) < 0 ||
        operation_classify(request, &call->target, &call->operation, err) < 0 ||
        operation_select(call->operation, request, &call->query, &call->headers, err) < 0 ||
        payload_init(&call->payload, request, &call->signature, err) < 0)
        return -1;
    if (parent_folder_is_asked(call))
        return 0;
    if (call->operation->scope == SCOPE_OBJECT)
        return admit_object(call, err);
    if (call->operation->id == OP_LIST_OBJECTS || call->operation->id == OP_LIST_UPLOADS)
        return admit_listing(call, err);
    if (call->holder && !is_bucket_of(&call->target, call->holder->terms.location))
        return error_set(err, ERR_PERMISSION_DENIED, "the vended key is only for %s",
                         call->holder->terms.location);
    return call->operation->scope == SCOPE_BUCKET ? admit_bucket(call, err) : 0;
}

static void handle(void *context, struct http_exchange *exchange)
{
    struct s3_call *call = s3_call_new(context, exchange);
    struct error err;

    if (admit(call, &err) < 0) {
        s3_call_fail(call, &err);
        return;
    }

    s3_call_step_fn *serve = ways[call->operation->id].serve;
    if (parent_folder_is_asked(call))
        serve = parent_folder_answer;
    if (call->target.table && ways[call->operation->id].serve_commit_key)
        serve = ways[call->operation->id].serve_commit_key;
    if (call->storage && serve != commit_key_put)
        s3_call_await_credentials(call, serve);
    else
        serve(call);
}

static void refuse(void *context, struct http_exchange *exchange, const struct error *err)
{
    s3_call_fail(s3_call_new(context, exchange), err);
}

struct gateway *gateway_new(const struct services *services)
{
    struct gateway *gateway = xmalloc(sizeof(*gateway));

    *gateway = (struct gateway){.services = services, .transfers = transfers_new(services->loop)};
    return gateway;
}

struct http_front gateway_front(struct gateway *gateway)
{
    return (struct http_front){handle, refuse, gateway, CONNECTION_BYTES};
}

void gateway_free(struct gateway *gateway)
{
    if (!gateway)
        return;
    /* Counted as a call, so that the last real one does not free the gateway from under this. */
    gateway->calls++;
    gateway->closed = true;
    transfers_stop(gateway->transfers);
    gateway->calls--;
    gateway_collect(gateway);
}
