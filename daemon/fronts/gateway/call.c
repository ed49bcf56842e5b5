#include "daemon/fronts/gateway/call.h"

#include <stdarg.h>
#include <stdio.h>

#include "daemon/fronts/gateway/delete.h"
#include "lib/log.h"

#define RETRY_AFTER_SECONDS "1"
/* A larger body is hashed off the loop. */
#define INLINE_BODY_BYTES_MAX (2 * MIB)
/* What the aws-chunked encoding may add, beside an eighth of the data. */
#define FRAMING_BYTES_MAX (64 * KIB)

static void describe(struct trace *trace, struct request_facts *facts)
{
    const struct s3_call *call = CONTAINER_OF(trace, struct s3_call, trace);
    const struct operation *operation = call->operation;

    facts->principal = call->authenticated ? call->principal : NULL;
    facts->location = call->target.location;
    facts->refused = text_equal(trace->error_code, ERR_S3_EXPIRED_TOKEN->code);
    if (!operation)
        return;
    enum operation_id id = operation->id;
    bool makes_object = id == OP_PUT_OBJECT || id == OP_COPY_OBJECT || id == OP_COMPLETE_UPLOAD;

    facts->action = operation->name;
    facts->routine = text_equal(trace->error_code, "NoSuchKey") && operation->verb == VERB_READ;
    if (makes_object && call->target.table) {
        facts->effect = EFFECT_COMMIT;
        facts->action = "commit";
        facts->location = call->target.table;
        facts->version = call->target.version;
    } else if (makes_object || id == OP_DELETE_OBJECT || id == OP_DELETE_OBJECTS) {
        facts->effect = EFFECT_WRITE;
    }
}

static void add_detail(struct trace *trace, json_t *detail)
{
    const struct s3_call *call = CONTAINER_OF(trace, struct s3_call, trace);

    if (call->holder)
        log_field_set(detail, "key_id", call->signature.key_id);
}

static const struct trace_front trace_front = {"gateway", describe, add_detail};

struct s3_call *s3_call_new(struct gateway *gateway, struct http_exchange *exchange)
{
    struct s3_call *call = xcalloc(1, sizeof(*call));

    call->gateway = gateway;
    call->services = gateway->services;
    call->exchange = exchange;
    trace_begin(&call->trace, call->services, &trace_front, exchange);
    gateway->calls++;
    return call;
}

void gateway_collect(struct gateway *gateway)
{
    if (!gateway->closed || gateway->calls > 0)
        return;
    transfers_free(gateway->transfers);
    free(gateway);
}

void s3_call_free(struct s3_call *call)
{
    struct gateway *gateway = call->gateway;

    trace_done(&call->trace);
    transfer_free(call->transfer);
    payload_done(&call->payload);
    signature_done(&call->signature);
    buf_done(&call->body);
    target_done(&call->target);
    target_done(&call->source);
    uri_query_done(&call->query);
    header_list_done(&call->headers);
    bulk_delete_free(call->bulk);
    key_holder_free(call->holder);
    free(call->staged_key);
    free(call);
    gateway->calls--;
    gateway_collect(gateway);
}

void s3_call_reply_error(struct s3_call *call, unsigned status, const char *code,
                         const char *message)
{
    struct buf body = {0};

    buf_puts(&body, S3_XML_DECLARATION "<Error>");
    s3_error_fields(&body, code, message);
    buf_puts(&body, "</Error>");
    if (status == 503)
        http_add_header(call->exchange, "Retry-After", RETRY_AFTER_SECONDS);
    call->trace.error_code = code;
    call->trace.error_message = message;
    http_reply(call->exchange, status, "application/xml", &body);
    s3_call_free(call);
}

void s3_call_fail(struct s3_call *call, const struct error *err)
{
    const struct error_kind *kind = s3_error_kind(err->kind);

    s3_call_reply_error(call, kind->status, kind->code, err->message);
}

void s3_call_refuse(struct s3_call *call, const struct error_kind *kind, const char *format, ...)
{
    struct error err = {.kind = kind};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(err.message, sizeof(err.message), format, arguments);
    va_end(arguments);
    utf8_repair(err.message);
    s3_call_fail(call, &err);
}

void s3_call_reply_xml(struct s3_call *call, const char *root, struct buf *content)
{
    struct buf body = {0};

    buf_printf(&body, S3_XML_DECLARATION "<%s" S3_XML_NAMESPACE ">%s</%s>", root, buf_text(content),
               root);
    buf_done(content);
    http_reply(call->exchange, 200, "application/xml", &body);
    s3_call_free(call);
}

int s3_call_find_storage(const struct s3_call *call, const struct target *target,
                         struct storage **ret_storage, struct error *err)
{
    const struct storages *storages = call->services->storages;

    for (size_t i = 0; i < storages->count; i++) {
        const struct store *store = storages->items[i].store;
        if (store_is_s3(store) && text_equal(s3_bucket(store), target->bucket))
            return storages_find(storages, target->location, ret_storage, err);
    }
    return error_set(err, ERR_S3_NO_SUCH_BUCKET,
                     "no [storage] in deltad's configuration has url = s3://%s; the gateway serves "
                     "only those buckets, and only with path-style addressing",
                     target->bucket);
}

static void proceed(void *context)
{
    struct s3_call *call = context;

    if (call->err.kind)
        s3_call_fail(call, &call->err);
    else
        call->next(call);
}

static void verify_body(void *context)
{
    struct s3_call *call = context;

    payload_verify(&call->payload, &call->body, &call->err);
}

static void take_body(void *context, struct buf *body, const struct error *err)
{
    struct s3_call *call = context;

    if (!body) {
        s3_call_fail(call, err);
        return;
    }
    call->body = buf_move(body);
    if (call->body.length > INLINE_BODY_BYTES_MAX) {
        lane_run(call->services->parse_lane, verify_body, proceed, call);
        return;
    }
    verify_body(call);
    proceed(call);
}

void s3_call_read_body(struct s3_call *call, size_t bytes_max, s3_call_step_fn *next)
{
    if (call->payload.length > (int64_t)bytes_max) {
        s3_call_refuse(call, ERR_TOO_LARGE, "this %s takes at most %zu bytes",
                       call->operation->name, bytes_max);
        return;
    }
    if (call->payload.decoder && call->payload.length >= 0)
        bytes_max += bytes_max / 8 + FRAMING_BYTES_MAX;
    call->next = next;
    http_read_body(call->exchange, bytes_max, take_body, call);
}

static void fetch_credentials(void *context)
{
    struct s3_call *call = context;
    struct error err;

    if (s3_credentials_refresh(call->storage->store, &err) < 0)
        call->err = err;
}

static void renew_credentials(void *context)
{
    struct error err;

    if (s3_credentials_refresh(context, &err) < 0)
        log_warning("gateway: %s", err.message);
}

static void note_renewal(void *context UNUSED)
{
}

void s3_call_await_credentials(struct s3_call *call, s3_call_step_fn *next)
{
    struct storage *storage = call->storage;
    enum s3_freshness freshness = s3_credentials_freshness(storage->store);

    call->next = next;
    if (freshness == S3_CREDENTIALS_MISSING && !call->gateway->closed) {
        lane_run(storage->read_lane, fetch_credentials, proceed, call);
        return;
    }
    if (freshness == S3_CREDENTIALS_AGEING && !call->gateway->closed)
        lane_run(storage->read_lane, renew_credentials, note_renewal, storage->store);
    next(call);
}

struct transfer_plan s3_call_plan(struct s3_call *call)
{
    const char *key = call->staged_key ? call->staged_key : call->target.key;

    return (struct transfer_plan){
        .store = call->storage->store,
        .request = {call->operation->method, key, &call->query, call->headers.items,
                    call->headers.count, NULL},
        .reply_bytes_max = XML_BYTES_MAX,
        .context = call,
    };
}

int s3_call_start_transfer(struct s3_call *call, const struct transfer_plan *plan,
                           struct error *err)
{
    transfer_free(TAKE(call->transfer));
    if (call->gateway->closed)
        return error_set(err, ERR_UNAVAILABLE, "deltad is stopping");
    return transfer_start(call->gateway->transfers, plan, &call->transfer, err);
}

static void proceed_if_ended(void *context)
{
    struct s3_call *call = context;

    if (transfer_reply(call->transfer)->ended)
        call->next(call);
}

void s3_call_fetch(struct s3_call *call, struct transfer_plan plan, s3_call_step_fn *next)
{
    struct digest_text hash;
    struct error err;

    if (plan.body && !plan.request.payload_hash) {
        struct digest digest = digest_of(buf_text(plan.body), plan.body->length);
        hash = digest_hex(&digest);
        plan.request.payload_hash = hash.text;
    }
    plan.changed = proceed_if_ended;
    call->next = next;
    if (s3_call_start_transfer(call, &plan, &err) < 0)
        s3_call_fail(call, &err);
}
