#include "daemon/fronts/gateway/commit_upload.h"

#include <stdio.h>
#include <string.h>

#include "daemon/fronts/gateway/commit_key.h"
#include "daemon/fronts/gateway/store_reply.h"

/* Passes to the commit, so that a repeated completion knows it after the scratch object is gone. */
#define STAGING_ID_HEADER "x-amz-meta-deltad-upload"

static int no_such_upload(const struct s3_call *call, struct error *err)
{
    return error_set(err, ERR_S3_NO_SUCH_UPLOAD, "no upload to '%s' through deltad has this id",
                     call->target.key);
}

static int split_upload_id(struct s3_call *call, struct error *err)
{
    const size_t length = sizeof(call->staging_id.text) - 1;

    for (size_t i = 0; i < call->query.count; i++) {
        char *id = call->query.items[i].value;

        if (!text_equal(call->query.items[i].name, "uploadId") ||
            strspn(id, "0123456789abcdef-") != length || id[length] != '.' || !id[length + 1])
            continue;
        memcpy(call->staging_id.text, id, length);
        memmove(id, id + length + 1, strlen(id + length));
        return 0;
    }
    return no_such_upload(call, err);
}

int commit_upload_redirect(struct s3_call *call, struct error *err)
{
    const struct store *store = call->storage->store;
    const char *root = s3_key(store, store->root);
    struct digest digest = digest_of(call->target.location, strlen(call->target.location));

    if (call->operation->id == OP_CREATE_UPLOAD) {
        call->staging_id = random_uuid();
        header_list_remove(&call->headers, STAGING_ID_HEADER " x-amz-storage-class");
        header_list_add(&call->headers, STAGING_ID_HEADER, call->staging_id.text);
    } else if (split_upload_id(call, err) < 0) {
        return -1;
    }
    header_list_remove(&call->headers, "if-none-match");
    call->staged_key = xasprintf("%s%s" STORAGE_PRIVATE_FOLDER "/uploads/%s.%s", root,
                                 *root ? "/" : "", digest_hex(&digest).text, call->staging_id.text);
    return 0;
}

/* Appends `node` and its siblings as the client is to see them. */
static void append_translated(const struct s3_call *call, const struct xml_node *node,
                              struct buf *out)
{
    for (; node; node = node->next) {
        if (text_equal(node->name, "Key")) {
            xml_element(out, node->name, call->target.key);
        } else if (text_equal(node->name, "UploadId")) {
            CLEANUP(freep) char *id = xasprintf("%s.%s", call->staging_id.text, node->text);
            xml_element(out, node->name, id);
        } else if (node->children) {
            buf_printf(out, "<%s>", node->name);
            append_translated(call, node->children, out);
            buf_printf(out, "</%s>", node->name);
        } else {
            xml_element(out, node->name, node->text);
        }
    }
}

static void reply_translated(struct s3_call *call)
{
    CLEANUP(xml_freep) struct xml_node *root = NULL;
    struct buf content = {0};
    struct store_fault fault;

    if (store_reply_failed(call, &fault) || store_reply_parse(call, &root, &fault.err) < 0) {
        store_fault_reply(call, &fault);
        return;
    }
    append_translated(call, root->children, &content);
    s3_call_reply_xml(call, root->name, &content);
}

void commit_upload_describe(struct s3_call *call)
{
    s3_call_fetch(call, s3_call_plan(call), reply_translated);
}

static void reply_completed(struct s3_call *call)
{
    struct buf content = {0};

    if (call->err.kind) {
        s3_call_fail(call, &call->err);
        return;
    }
    xml_element(&content, "Bucket", call->target.bucket);
    xml_element(&content, "Key", call->target.key);
    commit_key_append_etag(call, &content);
    s3_call_reply_xml(call, "CompleteMultipartUploadResult", &content);
}

static void reply_once_discarded(void *context)
{
    struct s3_call *call = context;

    if (transfer_reply(call->transfer)->ended)
        reply_completed(call);
}

/* The scratch object stays while a retry could need it. Failing to delete it changes no outcome. */
static void discard_scratch(struct s3_call *call)
{
    struct transfer_plan plan = s3_call_plan(call);
    struct error ignored;

    plan.request = (struct s3_request){.method = "DELETE", .key = call->staged_key};
    plan.changed = reply_once_discarded;
    if ((call->err.kind && call->err.kind->status >= 500) ||
        s3_call_start_transfer(call, &plan, &ignored) < 0)
        reply_completed(call);
}

static void recognise_commit(struct s3_call *call)
{
    const struct transfer_reply *reply = transfer_reply(call->transfer);
    const char *etag = header_list_get(&reply->headers, "etag");
    struct store_fault fault;

    if ((reply->err || reply->status != 404) && store_reply_failed(call, &fault)) {
        store_fault_reply(call, &fault);
        return;
    }
    if (etag &&
        text_equal(header_list_get(&reply->headers, STAGING_ID_HEADER), call->staging_id.text)) {
        etag += strspn(etag, "\"");
        snprintf(call->etag, sizeof(call->etag), "%.*s", (int)strcspn(etag, "\""), etag);
    } else {
        no_such_upload(call, &call->err);
    }
    reply_completed(call);
}

static void publish_scratch(struct s3_call *call)
{
    struct transfer_reply *reply = transfer_reply(call->transfer);
    struct store_fault fault;

    if ((!reply->err && reply->status == 200) || !store_reply_failed(call, &fault)) {
        call->body = buf_move(&reply->body);
        commit_key_publish(call, &reply->headers, call->staging_id.text, discard_scratch);
    } else if (fault.err.kind == ERR_TOO_LARGE) {
        call->err = fault.err;
        discard_scratch(call);
    } else if (!fault.err.kind && fault.status == 404) {
        struct transfer_plan plan = s3_call_plan(call);
        plan.request = (struct s3_request){.method = "HEAD", .key = call->target.key};
        s3_call_fetch(call, plan, recognise_commit);
    } else {
        store_fault_reply(call, &fault);
    }
}

static void read_scratch(struct s3_call *call)
{
    struct store_fault fault;

    /* An upload that is gone may have been completed by an earlier attempt. */
    if (!store_reply_failed(call, &fault) || (!fault.err.kind && fault.status == 404))
        commit_key_read(call, call->staged_key, &(struct header_list){0}, publish_scratch);
    else if (!fault.err.kind && (fault.status == 409 || fault.status == 412))
        s3_call_refuse(call, ERR_UNAVAILABLE, "the upload is being completed by another request");
    else
        store_fault_reply(call, &fault);
}

void commit_upload_complete(struct s3_call *call)
{
    struct transfer_plan plan = s3_call_plan(call);

    plan.body = &call->body;
    s3_call_fetch(call, plan, read_scratch);
}
