#include "daemon/fronts/gateway/delete.h"

#include <ctype.h>
#include <string.h>

#include "daemon/catalog/catalog.h"
#include "daemon/commit/deletion.h"
#include "daemon/fronts/gateway/relay.h"
#include "daemon/fronts/gateway/store_reply.h"
#include "lib/log.h"
#include "proto/segment.h"

/* What was sent to the store counts, since it may have taken effect whatever the answer. */
static void note_attempt(const struct s3_call *call, const struct target *target)
{
    const struct services *services = call->services;
    const char *folder = strstr(target->location, "/" LOG_FOLDER "/");

    deletion_attempted(services, target->location);
    if (!folder || !services->audit)
        return;
    const struct log_name name = log_name_parse(folder + strlen("/" LOG_FOLDER "/"));
    if (name.kind == LOG_FILE_OTHER)
        return;
    CLEANUP(freep) char *location = xmemdup(target->location, (size_t)(folder - target->location));
    const struct table *table = catalog_at(services->catalog, location);
    const struct audit_event event = {.action = "delete_log",
                                      .front = "gateway",
                                      .principal = call->principal->name,
                                      .table = table ? table->name : NULL,
                                      .request_id = http_request(call->exchange)->id};
    audit_tally(services->audit, &event, location,
                name.kind == LOG_FILE_COMMIT ? name.version : NO_VERSION);
}

static void object_attempted(struct s3_call *call)
{
    note_attempt(call, &call->target);
    relay_reply(call);
}

static void object_checked(void *context, const struct error *const *refusals)
{
    struct s3_call *call = context;

    if (refusals[0])
        s3_call_fail(call, refusals[0]);
    else
        s3_call_fetch(call, s3_call_plan(call), object_attempted);
}

void delete_object(struct s3_call *call)
{
    deletion_check(call->services, call->principal, (const char *const *)&call->target.location, 1,
                   object_checked, call);
}

struct entry {
    struct target target;
    struct storage *storage; /* NULL once nothing is left to do */
    char *failure;           /* `<Code>` and `<Message>`, or NULL */
};

/* The keys may lie in several storages of one bucket, so they go in one request for each. */
struct bulk_delete {
    struct entry *entries;
    size_t count;
    const char **urls; /* of the entries that have a storage */
    bool quiet;
};

void bulk_delete_free(struct bulk_delete *bulk)
{
    if (!bulk)
        return;
    for (size_t i = 0; i < bulk->count; i++) {
        target_done(&bulk->entries[i].target);
        free(bulk->entries[i].failure);
    }
    free(bulk->entries);
    free(bulk->urls);
    free(bulk);
}

static void record_failure(struct entry *entry, const char *code, const char *message)
{
    struct buf fields = {0};

    s3_error_fields(&fields, code, message);
    free(entry->failure);
    entry->failure = buf_take(&fields);
}

static void refuse_entry(struct entry *entry, const struct error *err)
{
    record_failure(entry, s3_error_kind(err->kind)->code, err->message);
    entry->storage = NULL;
}

static int read_entry(const struct s3_call *call, const struct xml_node *object,
                      struct entry *entry, struct error *err)
{
    const char *key = xml_text(object, "Key");
    size_t length = strlen(key);
    bool canonical;

    if (target_from_key(&entry->target, call->target.bucket, key, err) < 0 ||
        target_check_change(&entry->target, &canonical, err) < 0)
        return -1;
    if (length == 0)
        return error_set(err, ERR_S3_INVALID_ARGUMENT, "the key is empty");
    if (isspace((unsigned char)key[0]) || isspace((unsigned char)key[length - 1]))
        return error_set(err, ERR_S3_INVALID_ARGUMENT,
                         "some stores trim white space off a key in XML; use DeleteObject");
    if (object->children->next)
        return error_set(err, ERR_S3_NOT_IMPLEMENTED,
                         "the gateway deletes by Key alone, without a VersionId or a condition");
    return s3_call_find_storage(call, &entry->target, &entry->storage, err);
}

static int read_entries(struct s3_call *call, struct error *err)
{
    CLEANUP(xml_freep) struct xml_node *root = NULL;
    size_t count = 0;

    if (xml_parse(buf_text(&call->body), call->body.length, &root, err) < 0) {
        err->kind = ERR_S3_MALFORMED_XML;
        return -1;
    }
    for (const struct xml_node *at = xml_child(root, "Object"); at; at = xml_next(at), count++)
        if (!xml_child(at, "Key"))
            return error_set(err, ERR_S3_MALFORMED_XML, "an <Object> has no <Key>");
    if (!text_equal(root->name, "Delete") || count == 0 || count > DELETE_KEYS_MAX)
        return error_set(err, ERR_S3_MALFORMED_XML, "send a <Delete> with 1 to %d of <Object>",
                         DELETE_KEYS_MAX);

    struct bulk_delete *bulk = call->bulk = xcalloc(1, sizeof(*bulk));
    bulk->entries = xcalloc(count, sizeof(*bulk->entries));
    bulk->urls = xcalloc(count, sizeof(*bulk->urls));
    bulk->quiet = text_equal(xml_text(root, "Quiet"), "true");
    for (const struct xml_node *at = xml_child(root, "Object"); at; at = xml_next(at)) {
        struct entry *entry = &bulk->entries[bulk->count++];
        struct error refusal;

        if (read_entry(call, at, entry, &refusal) < 0)
            refuse_entry(entry, &refusal);
    }
    return 0;
}

static void reply_deleted(struct s3_call *call)
{
    struct buf content = {0};

    for (size_t i = 0; i < call->bulk->count; i++) {
        const struct entry *entry = &call->bulk->entries[i];
        const char *element = entry->failure ? "Error" : "Deleted";

        if (!entry->failure && call->bulk->quiet)
            continue;
        buf_printf(&content, "<%s>", element);
        xml_element(&content, "Key", entry->target.key);
        buf_printf(&content, "%s</%s>", entry->failure ? entry->failure : "", element);
    }
    s3_call_reply_xml(call, "DeleteResult", &content);
}

/* Stores disagree on whether an absent key is an error; in S3 it is not. */
static int note_store_errors(struct s3_call *call, const struct xml_node *root, struct error *err)
{
    if (!text_equal(root->name, "DeleteResult"))
        return error_set(err, ERR_STORE_UNAVAILABLE, "storage '%s' did not confirm the deletion",
                         call->storage->config->name);
    for (const struct xml_node *at = xml_child(root, "Error"); at; at = xml_next(at)) {
        const char *key = xml_text(at, "Key");
        struct store_fault fault;
        bool known = false;

        store_fault_read(call, 400, at, &fault);
        if (text_equal(fault.code, "NoSuchKey"))
            continue;
        for (size_t i = 0; i < call->bulk->count; i++) {
            struct entry *entry = &call->bulk->entries[i];
            if (text_equal(entry->target.key, key)) {
                record_failure(entry, fault.code, fault.err.message);
                known = true;
            }
        }
        if (!known)
            return error_set(err, ERR_STORE_UNAVAILABLE, "storage '%s' failed to delete a key: %s",
                             call->storage->config->name, fault.code);
    }
    return 0;
}

static void next_batch(struct s3_call *call);

static void batch_attempted(struct s3_call *call)
{
    CLEANUP(xml_freep) struct xml_node *root = NULL;
    struct store_fault fault;

    for (size_t i = 0; i < call->bulk->count; i++) {
        struct entry *entry = &call->bulk->entries[i];
        if (entry->storage == call->storage) {
            note_attempt(call, &entry->target);
            entry->storage = NULL;
        }
    }
    if (store_reply_failed(call, &fault) || store_reply_parse(call, &root, &fault.err) < 0 ||
        note_store_errors(call, root, &fault.err) < 0)
        store_fault_reply(call, &fault);
    else
        next_batch(call);
}

/* Built anew, so that the store cannot read into the client's XML a key that was not checked. */
static void send_batch(struct s3_call *call)
{
    CLEANUP(buf_done) struct buf body = {0};

    buf_puts(&body, S3_XML_DECLARATION "<Delete" S3_XML_NAMESPACE "><Quiet>true</Quiet>");
    for (size_t i = 0; i < call->bulk->count; i++) {
        if (call->bulk->entries[i].storage != call->storage)
            continue;
        buf_puts(&body, "<Object>");
        xml_element(&body, "Key", call->bulk->entries[i].target.key);
        buf_puts(&body, "</Object>");
    }
    buf_puts(&body, "</Delete>");

    struct checksum *md5 = checksum_new("content-md5");
    checksum_add(md5, body.data, body.length);
    header_list_done(&call->headers);
    header_list_add(&call->headers, "content-md5", checksum_finish(md5).text);
    header_list_add(&call->headers, "content-type", "application/xml");
    checksum_free(md5);

    struct transfer_plan plan = s3_call_plan(call);
    plan.body = &body;
    s3_call_fetch(call, plan, batch_attempted);
}

static void next_batch(struct s3_call *call)
{
    for (size_t i = 0; i < call->bulk->count; i++) {
        call->storage = call->bulk->entries[i].storage;
        if (call->storage) {
            s3_call_await_credentials(call, send_batch);
            return;
        }
    }
    reply_deleted(call);
}

/* The reply is a 200 all the same, so its trace would not tell. */
static void audit_refusal(const struct s3_call *call, const struct entry *entry,
                          const struct error *refusal)
{
    const struct table *table = catalog_containing(call->services->catalog, entry->target.location);
    json_t *detail = json_object();

    log_field_set(detail, "location", entry->target.location);
    log_field_set(detail, "error", refusal->message);
    audit_record(call->services->audit,
                 &(struct audit_event){.action = call->operation->name,
                                       .front = "gateway",
                                       .principal = call->principal->name,
                                       .table = table ? table->name : NULL,
                                       .request_id = http_request(call->exchange)->id,
                                       .outcome = AUDIT_REFUSED,
                                       .detail = detail});
}

static void entries_checked(void *context, const struct error *const *refusals)
{
    struct s3_call *call = context;
    bool audited = false;

    for (size_t i = 0; i < call->bulk->count; i++) {
        struct entry *entry = &call->bulk->entries[i];
        const struct error *refusal = entry->storage ? *refusals++ : NULL;

        if (refusal && refusal->kind == ERR_PERMISSION_DENIED && !audited) {
            audit_refusal(call, entry, refusal);
            audited = true;
        }
        if (refusal)
            refuse_entry(entry, refusal);
    }
    next_batch(call);
}

static void check_entries(struct s3_call *call)
{
    struct error err;
    size_t count = 0;

    if (read_entries(call, &err) < 0) {
        s3_call_fail(call, &err);
        return;
    }
    for (size_t i = 0; i < call->bulk->count; i++)
        if (call->bulk->entries[i].storage)
            call->bulk->urls[count++] = call->bulk->entries[i].target.location;
    if (count == 0)
        reply_deleted(call);
    else
        deletion_check(call->services, call->principal, call->bulk->urls, count, entries_checked,
                       call);
}

void delete_objects(struct s3_call *call)
{
    s3_call_read_body(call, REQUEST_XML_BYTES_MAX, check_entries);
}
