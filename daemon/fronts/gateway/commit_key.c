#include "daemon/fronts/gateway/commit_key.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/commit/intake.h"
#include "daemon/fronts/gateway/store_reply.h"
#include "lib/clock.h"
#include "lib/digest.h"

#define METADATA_PREFIX "x-amz-meta-"
#define WRITE_ID_HEADER METADATA_PREFIX "delta-log-store-write-id"
#define SOURCE_PREFIX "x-amz-copy-source-"

int commit_key_check(const struct s3_call *call, struct error *err)
{
    for (size_t i = 0; i < call->headers.count; i++) {
        const struct sigv4_header *header = &call->headers.items[i];

        if (word_listed("if-match", header->name) ||
            (word_listed("if-none-match", header->name) && !text_equal(header->value, "*")))
            return error_set(err, ERR_S3_INVALID_REQUEST,
                             "a commit is written once, so its only condition is If-None-Match: *");
    }
    return 0;
}

static void note_outcome(void *context, const struct commit_answer *answer)
{
    struct s3_call *call = context;

    if (answer->err)
        call->err = *answer->err;
    else
        snprintf(call->etag, sizeof(call->etag), "%s", answer->etag);
    call->next(call);
}

/* Adds those that `names` lists as struct store_write wants them: name, value, ... */
static void collect_headers(const struct header_list *headers, const char *names,
                            struct text_list *kept)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (!word_listed(names, headers->items[i].name))
            continue;
        text_list_add(kept, xstrdup(headers->items[i].name));
        text_list_add(kept, xstrdup(headers->items[i].value));
    }
}

void commit_key_publish(struct s3_call *call, const struct header_list *headers, const char *token,
                        s3_call_step_fn *next)
{
    CLEANUP(text_list_done) struct text_list kept = {0};
    const char *write_id = header_list_get(headers, WRITE_ID_HEADER);
    /* The call may be gone by the time that intake_put() returns. */
    CLEANUP(buf_done) struct buf bytes = buf_move(&call->body);
    CLEANUP(freep) char *table = xstrdup(call->target.table);
    CLEANUP(freep) char *own_token = xstrdup(write_id && *write_id ? write_id : token);

    /* A copy is encrypted as its request says, not as its source was. */
    collect_headers(headers, METADATA_PREFIX "*", &kept);
    collect_headers(call->operation->copies ? &call->headers : headers,
                    "x-amz-server-side-encryption*", &kept);
    text_list_add(&kept, NULL);
    struct put_request request = {
        .front = FRONT_GATEWAY,
        .principal = call->principal,
        .table = table,
        .version = call->target.version,
        .token = own_token,
        .accept_identical = !http_header(call->exchange, "If-None-Match"),
        .headers = (const char *const *)kept.items,
    };
    call->next = next;
    intake_put(call->services, &request, &bytes, note_outcome, call);
}

void commit_key_read(struct s3_call *call, const char *key, const struct header_list *conditions,
                     s3_call_step_fn *next)
{
    struct transfer_plan plan = s3_call_plan(call);

    plan.request =
        (struct s3_request){"GET", key, NULL, conditions->items, conditions->count, NULL};
    plan.reply_bytes_max = COMMIT_BYTES_MAX;
    s3_call_fetch(call, plan, next);
}

void commit_key_append_etag(const struct s3_call *call, struct buf *out)
{
    CLEANUP(freep) char *quoted = xasprintf("\"%s\"", call->etag);

    xml_element(out, "ETag", quoted);
}

static void reply_to_put(struct s3_call *call)
{
    if (call->err.kind) {
        s3_call_fail(call, &call->err);
        return;
    }

    CLEANUP(freep) char *quoted = xasprintf("\"%s\"", call->etag);
    http_add_header(call->exchange, "ETag", quoted);
    http_reply(call->exchange, 200, NULL, NULL);
    s3_call_free(call);
}

static void publish_put(struct s3_call *call)
{
    commit_key_publish(call, &call->headers, NULL, reply_to_put);
}

void commit_key_put(struct s3_call *call)
{
    s3_call_read_body(call, COMMIT_BYTES_MAX, publish_put);
}

static void reply_to_copy(struct s3_call *call)
{
    struct buf content = {0};

    if (call->err.kind) {
        s3_call_fail(call, &call->err);
        return;
    }
    xml_element(&content, "LastModified", time_format(clock_wall_ms()).text);
    commit_key_append_etag(call, &content);
    s3_call_reply_xml(call, "CopyObjectResult", &content);
}

static void publish_copy(struct s3_call *call)
{
    struct transfer_reply *reply = transfer_reply(call->transfer);
    const char *directive = header_list_get(&call->headers, "x-amz-metadata-directive");
    struct store_fault fault;

    /* A 412 here would tell the writer that the version is taken. */
    if (reply->status == 304 || reply->status == 412) {
        s3_call_refuse(call, ERR_S3_INVALID_REQUEST,
                       "a condition on the copy's source does not hold");
    } else if ((reply->err || reply->status != 200) && store_reply_failed(call, &fault)) {
        store_fault_reply(call, &fault);
    } else {
        /* A writer may use one name for the sources of many commits. */
        struct digest digest = digest_of(reply->body.data, reply->body.length);
        CLEANUP(freep)
        char *token = xasprintf("%" PRId64 " %s %s", call->target.version, digest_hex(&digest).text,
                                call->source.key);

        call->body = buf_move(&reply->body);
        commit_key_publish(call,
                           text_equal(directive, "REPLACE") ? &call->headers : &reply->headers,
                           token, reply_to_copy);
    }
}

static void read_source(struct s3_call *call)
{
    CLEANUP(header_list_done) struct header_list conditions = {0};

    for (size_t i = 0; i < call->headers.count; i++) {
        const struct sigv4_header *header = &call->headers.items[i];
        if (word_listed(SOURCE_PREFIX "if-*", header->name))
            header_list_add(&conditions, header->name + strlen(SOURCE_PREFIX), header->value);
    }
    commit_key_read(call, call->source.key, &conditions, publish_copy);
}

void commit_key_copy(struct s3_call *call)
{
    call->storage = call->source_storage;
    s3_call_await_credentials(call, read_source);
}
