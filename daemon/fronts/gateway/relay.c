#include "daemon/fronts/gateway/relay.h"

#include "daemon/fronts/gateway/store_reply.h"

/* Bodies up to these sizes are handled whole, so that a fault of the store's can still be mended
 * or reported. */
#define WHOLE_UPLOAD_BYTES_MAX MIB
#define WHOLE_DOWNLOAD_BYTES_MAX (256 * KIB)

#define REPLY_HEADERS                                                                           \
    "etag last-modified accept-ranges content-range content-type content-encoding "             \
    "content-language content-disposition cache-control expires x-amz-meta-* x-amz-checksum-* " \
    "x-amz-version-id x-amz-delete-marker x-amz-storage-class x-amz-mp-parts-count "            \
    "x-amz-server-side-encryption*"

static void relay_headers(struct s3_call *call)
{
    const struct header_list *headers = &transfer_reply(call->transfer)->headers;

    for (size_t i = 0; i < headers->count; i++)
        if (word_listed(REPLY_HEADERS, headers->items[i].name))
            http_add_header(call->exchange, headers->items[i].name, headers->items[i].value);
}

static ssize_t read_reply(void *context, char *out, size_t capacity)
{
    struct s3_call *call = context;
    size_t length = transfer_read(call->transfer, out, capacity);
    const struct transfer_reply *reply = transfer_reply(call->transfer);

    if (length > 0)
        return (ssize_t)length;
    if (!reply->ended)
        return HTTP_STREAM_WAIT;
    return reply->err ? HTTP_STREAM_ABORT : HTTP_STREAM_END;
}

static void close_reply(void *context)
{
    s3_call_free(context);
}

static void stream_reply(struct s3_call *call)
{
    const struct transfer_reply *reply = transfer_reply(call->transfer);

    call->streams_reply = true;
    relay_headers(call);
    http_reply_stream(call->exchange, reply->status, NULL, reply->length,
                      &(struct http_source){read_reply, close_reply, call});
}

void relay_reply(struct s3_call *call)
{
    struct transfer_reply *reply = transfer_reply(call->transfer);
    struct store_fault fault;

    if ((reply->err || reply->status != 304) && store_reply_failed(call, &fault)) {
        store_fault_reply(call, &fault);
    } else if (call->operation->id == OP_HEAD_OBJECT && reply->length > 0) {
        stream_reply(call);
    } else {
        relay_headers(call);
        http_reply(call->exchange, reply->status, NULL, &reply->body);
        s3_call_free(call);
    }
}

void relay_request(struct s3_call *call)
{
    s3_call_fetch(call, s3_call_plan(call), relay_reply);
}

void relay_with_body(struct s3_call *call)
{
    if (call->payload.trailer)
        header_list_add(&call->headers, call->payload.trailer, call->payload.trailer_value);

    struct transfer_plan plan = s3_call_plan(call);
    plan.body = &call->body;
    plan.request.payload_hash = call->payload.sha256;
    s3_call_fetch(call, plan, relay_reply);
}

static void download_changed(void *context)
{
    struct s3_call *call = context;
    const struct transfer_reply *reply = transfer_reply(call->transfer);

    if (call->streams_reply)
        http_resume_reply(call->exchange);
    else if (reply->ended)
        relay_reply(call);
    else
        stream_reply(call);
}

void relay_download(struct s3_call *call)
{
    struct transfer_plan plan = s3_call_plan(call);
    struct error err;

    plan.reply_bytes_max = WHOLE_DOWNLOAD_BYTES_MAX;
    plan.may_stream_reply = true;
    plan.changed = download_changed;
    if (s3_call_start_transfer(call, &plan, &err) < 0)
        s3_call_fail(call, &err);
}

static void send_data(struct s3_call *call, struct span data)
{
    struct buf *queue = transfer_queue(call->transfer);

    if (call->payload.trailer)
        chunked_encode(&call->upload.encoder, data, queue);
    else
        buf_append(queue, data.data, data.length);
}

static bool upload_write(void *context, const char *bytes, size_t length)
{
    struct s3_call *call = context;
    struct span input = {bytes, length}, data;
    struct error err;

    while (input.length > 0) {
        if (payload_read(&call->payload, &input, &data, &err) < 0) {
            s3_call_fail(call, &err);
            return false;
        }
        if (data.length > 0 && call->payload.seen_bytes == call->payload.length)
            call->upload.last_byte = data.data[--data.length];
        send_data(call, data);
    }
    transfer_queued(call->transfer);
    return transfer_has_room(call->transfer);
}

/* A failure cuts the connection to the store, which is then a byte short of an object. */
static void upload_end(void *context, const struct error *cut_short)
{
    struct s3_call *call = context;
    struct error err;

    if (cut_short || payload_finish(&call->payload, &err) < 0) {
        s3_call_fail(call, cut_short ? cut_short : &err);
        return;
    }
    call->upload.verified = true;
    send_data(call, (struct span){&call->upload.last_byte, 1});
    if (call->payload.trailer)
        chunked_encode_trailer(call->payload.trailer, call->payload.trailer_value,
                               transfer_queue(call->transfer));
    transfer_queued(call->transfer);
}

static void upload_changed(void *context)
{
    struct s3_call *call = context;
    const struct transfer_reply *reply = transfer_reply(call->transfer);

    if (!reply->ended) {
        if (transfer_has_room(call->transfer))
            http_resume_body(call->exchange);
    } else if (!reply->err && reply->status / 100 == 2 && !call->upload.verified) {
        s3_call_refuse(call, ERR_STORE_UNAVAILABLE, "storage '%s' answered before it had the body",
                       call->storage->config->name);
    } else {
        relay_reply(call);
    }
}

/* A checksum that comes after the data can only reach the store in the same way. */
static struct transfer_plan plan_with_trailer(struct s3_call *call)
{
    const struct payload *payload = &call->payload;
    CLEANUP(freep) char *length = xasprintf("%lld", (long long)payload->length);
    const char *codings = header_list_get(&call->headers, "content-encoding");
    CLEANUP(freep)
    char *encoding = xasprintf("%s%saws-chunked", codings ? codings : "", codings ? "," : "");

    header_list_remove(&call->headers, "content-encoding");
    header_list_add(&call->headers, "content-encoding", encoding);
    header_list_add(&call->headers, "x-amz-decoded-content-length", length);
    header_list_add(&call->headers, "x-amz-trailer", payload->trailer);
    call->upload.encoder.remaining_bytes = payload->length;

    struct transfer_plan plan = s3_call_plan(call);
    plan.request.payload_hash = "STREAMING-UNSIGNED-PAYLOAD-TRAILER";
    plan.streamed_bytes = chunked_encoded_length(payload->length, payload->trailer,
                                                 checksum_text_length(payload->checksum));
    return plan;
}

/* The SHA-256 is checked here, since not every store does; so the store is spared it. */
static struct transfer_plan plan_plain(struct s3_call *call)
{
    struct transfer_plan plan = s3_call_plan(call);

    plan.request.payload_hash = SIGV4_UNSIGNED_PAYLOAD;
    plan.streamed_bytes = call->payload.length;
    return plan;
}

void relay_upload(struct s3_call *call)
{
    struct error err;

    if (call->payload.length < 0) {
        s3_call_refuse(call, ERR_S3_MISSING_LENGTH,
                       "%s needs Content-Length, or x-amz-decoded-content-length with aws-chunked",
                       call->operation->name);
        return;
    }
    if (call->payload.length <= (int64_t)WHOLE_UPLOAD_BYTES_MAX) {
        s3_call_read_body(call, WHOLE_UPLOAD_BYTES_MAX, relay_with_body);
        return;
    }

    struct transfer_plan plan = call->payload.trailer ? plan_with_trailer(call) : plan_plain(call);
    plan.changed = upload_changed;
    payload_leave_to_store(&call->payload);
    if (s3_call_start_transfer(call, &plan, &err) < 0)
        s3_call_fail(call, &err);
    else
        http_stream_body(call->exchange, &(struct http_sink){upload_write, upload_end, call});
}
