/* Request bodies: streamed to a sink, or gathered within a budget that all servers share. */
#include <assert.h>

#include "daemon/http/internal.h"

#define BUDGET_BYTES (1024 * MIB)
/* Large bodies leave this much of the budget to the small ones, which is what most commits are. */
#define BUDGET_RESERVED_BYTES (128 * MIB)
#define SMALL_BODY_BYTES_MAX MIB

static size_t budget_used_bytes;

void body_end(struct http_exchange *exchange, const struct error *err)
{
    struct http_sink sink = exchange->sink;

    exchange->sink = (struct http_sink){0};
    if (sink.end)
        sink.end(sink.context, err);
}

void body_cut_short(struct http_exchange *exchange)
{
    struct error err;

    error_format(&err, ERR_INVALID_ARGUMENT, "the connection ended before the request's body did");
    body_end(exchange, &err);
}

void http_stream_body(struct http_exchange *exchange, const struct http_sink *sink)
{
    assert(!exchange->replied && !exchange->sink.write);
    exchange->sink = *sink;
    if (exchange->phase == PHASE_RECEIVED)
        body_end(exchange, NULL);
    else if (!exchange->connection)
        body_cut_short(exchange);
    else
        exchange_resume(exchange);
}

void http_resume_body(struct http_exchange *exchange)
{
    if (!exchange->sink_full)
        return;
    exchange->sink_full = false;
    if (exchange->sink.write)
        exchange_resume(exchange);
}

void body_release(struct http_exchange *exchange)
{
    budget_used_bytes -= exchange->gathered.charged_bytes;
    exchange->gathered.charged_bytes = 0;
    buf_done(&exchange->gathered.bytes);
}

static int too_large(size_t bytes_max, struct error *err)
{
    return error_set(err, ERR_TOO_LARGE, "the request's body is larger than the limit of %zu bytes",
                     bytes_max);
}

/* The charge stands until the reply, since whoever takes the bytes holds them until then. */
static int charge(struct http_exchange *exchange, size_t length, struct error *err)
{
    size_t total = exchange->gathered.charged_bytes + length;
    size_t budget = BUDGET_BYTES - (total > SMALL_BODY_BYTES_MAX ? BUDGET_RESERVED_BYTES : 0);

    if (total > exchange->gathered.bytes_max)
        return too_large(exchange->gathered.bytes_max, err);
    if (budget_used_bytes + length > budget)
        return error_set(err, ERR_UNAVAILABLE, "too many large requests are in progress");
    budget_used_bytes += length;
    exchange->gathered.charged_bytes = total;
    return 0;
}

static bool gather(void *context, const char *data, size_t length)
{
    struct http_exchange *exchange = context;
    struct error err;

    if (charge(exchange, length, &err) < 0)
        body_end(exchange, &err);
    else
        buf_append(&exchange->gathered.bytes, data, length);
    return true;
}

static void deliver(void *context, const struct error *err)
{
    struct http_exchange *exchange = context;
    CLEANUP(buf_done) struct buf body = buf_move(&exchange->gathered.bytes);

    exchange->gathered.done(exchange->gathered.context, err ? NULL : &body, err);
}

void http_read_body(struct http_exchange *exchange, size_t bytes_max, http_body_fn *done,
                    void *context)
{
    int64_t claimed = exchange->request.content_length;
    struct error err;

    if (claimed > 0 && (uint64_t)claimed > bytes_max) {
        too_large(bytes_max, &err);
        done(context, NULL, &err);
        return;
    }
    exchange->gathered.bytes_max = bytes_max;
    exchange->gathered.done = done;
    exchange->gathered.context = context;
    http_stream_body(exchange, &(struct http_sink){gather, deliver, exchange});
}
