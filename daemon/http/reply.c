/* Replies. They are built here and queued by exchange.c, when libmicrohttpd next calls. */
#include <assert.h>
#include <ctype.h>

#include "daemon/http/internal.h"
#include "lib/clock.h"

#define STREAM_BLOCK_BYTES (256 * KIB)

static bool is_printable(const char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            return false;
    return true;
}

void http_add_header(struct http_exchange *exchange, const char *name, const char *value)
{
    if (!is_printable(name) || !is_printable(value))
        return;
    text_list_add(&exchange->reply_headers, xstrdup(name));
    /* libmicrohttpd refuses an empty value; a space reads as one. */
    text_list_add(&exchange->reply_headers, xstrdup(*value ? value : " "));
}

void http_on_reply(struct http_exchange *exchange, void (*replied)(void *context, unsigned status),
                   void *context)
{
    exchange->on_reply = replied;
    exchange->on_reply_context = context;
}

static void mark_replied(struct http_exchange *exchange, unsigned status)
{
    assert(!exchange->replied);
    if (exchange->on_reply)
        exchange->on_reply(exchange->on_reply_context, status);
    exchange->replied = true;
    exchange->replied_ms = clock_steady_ms();
    exchange->sink = (struct http_sink){0};
    body_release(exchange);
}

static void offer(struct http_exchange *exchange, unsigned status, const char *content_type,
                  struct MHD_Response *response)
{
    const struct text_list *headers = &exchange->reply_headers;

    if (!response)
        abort(); /* out of memory */
    if (content_type)
        http_add_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    MHD_add_response_header(response, "X-Request-Id", exchange->request.id);
    for (size_t i = 0; i < headers->count; i += 2)
        MHD_add_response_header(response, headers->items[i], headers->items[i + 1]);
    exchange->status = status;
    exchange->response = response;
    exchange_resume(exchange);
}

void http_reply(struct http_exchange *exchange, unsigned status, const char *content_type,
                struct buf *body)
{
    struct buf bytes = body ? buf_move(body) : (struct buf){0};

    mark_replied(exchange, status);
    if (!exchange->connection) {
        buf_done(&bytes);
        exchange_free(exchange);
        return;
    }
    offer(exchange, status, content_type,
          MHD_create_response_from_buffer_with_free_callback(bytes.length, bytes.data, free));
}

static ssize_t read_source(void *context, uint64_t position UNUSED, char *out, size_t capacity)
{
    struct http_exchange *exchange = context;
    ssize_t length = exchange->source.read(exchange->source.context, out, capacity);

    if (length == HTTP_STREAM_WAIT)
        exchange_suspend(exchange);
    if (length == HTTP_STREAM_END)
        return MHD_CONTENT_READER_END_OF_STREAM;
    return length == HTTP_STREAM_ABORT ? MHD_CONTENT_READER_END_WITH_ERROR : length;
}

static void free_deferred(uv_handle_t *handle)
{
    exchange_free(handle->data);
}

void http_reply_stream(struct http_exchange *exchange, unsigned status, const char *content_type,
                       int64_t length, const struct http_source *source)
{
    mark_replied(exchange, status);
    exchange->source = *source;
    if (!exchange->connection) {
        /* A handle's close callback comes later on the loop even when the server is gone. */
        uv_idle_init(exchange->server->loop, &exchange->deferral);
        exchange->deferral.data = exchange;
        uv_close((uv_handle_t *)&exchange->deferral, free_deferred);
        return;
    }

    /* A reply of unknown length is read straight into the connection's own buffer. */
    bool needs_block = length > 0 && !text_equal(exchange->request.method, "HEAD");
    size_t block_bytes = needs_block ? MIN((size_t)length, STREAM_BLOCK_BYTES) : 16 * KIB;
    offer(exchange, status, content_type,
          MHD_create_response_from_callback(length < 0 ? MHD_SIZE_UNKNOWN : (uint64_t)length,
                                            block_bytes, read_source, exchange, NULL));
}

void http_resume_reply(struct http_exchange *exchange)
{
    exchange_resume(exchange);
}
