/* One request's way through libmicrohttpd, which calls once for the headers, once for each piece of
 * the body, and once at its end. A reply can be queued in the first call, which closes the
 * connection, or in the last. Whenever the handler is not ready for a call, the connection is
 * suspended, and the same call comes again after it is resumed. */
#include "daemon/http/internal.h"
#include "lib/clock.h"

/* A refused body up to this size is read and dropped, which keeps the connection. */
#define SKIPPED_BYTES_MAX (64 * KIB)

void *exchange_open(void *context, const char *target, struct MHD_Connection *connection)
{
    struct http_exchange *exchange = xcalloc(1, sizeof(*exchange));

    exchange->server = context;
    exchange->connection = connection;
    exchange->target = xstrdup(target ? target : "");
    exchange->server->references++;
    LIST_INSERT_HEAD(&exchange->server->connected, exchange, link);
    return exchange;
}

void exchange_free(struct http_exchange *exchange)
{
    if (exchange->source.close)
        exchange->source.close(exchange->source.context);
    if (exchange->handled)
        exchange->server->busy--;
    server_release(exchange->server);
    body_release(exchange);
    text_list_done(&exchange->reply_headers);
    uri_query_done(&exchange->request.query);
    buf_done(&exchange->strings);
    free(exchange->headers);
    free(exchange->target);
    free(exchange);
}

void exchange_suspend(struct http_exchange *exchange)
{
    if (exchange->suspended)
        return;
    exchange->suspended = true;
    MHD_suspend_connection(exchange->connection);
}

void exchange_resume(struct http_exchange *exchange)
{
    if (!exchange->suspended)
        return;
    exchange->suspended = false;
    MHD_resume_connection(exchange->connection);
    server_run_soon(exchange->server);
}

/* Gives the exchange to the front, with `refusal` if the server has one. */
static void hand_over(struct http_exchange *exchange, const struct error *refusal)
{
    const struct http_front *front = &exchange->server->front;
    struct error stopping;

    exchange->handled = true;
    exchange->server->busy++;
    if (!refusal && exchange->server->quiesced) {
        error_format(&stopping, ERR_UNAVAILABLE, "deltad is stopping");
        refusal = &stopping;
    }
    if (refusal)
        front->refuse(front->context, exchange, refusal);
    else
        front->handle(front->context, exchange);
}

static enum MHD_Result queue_reply(struct http_exchange *exchange)
{
    struct MHD_Response *response = TAKE(exchange->response);

    if (!response)
        return MHD_NO;
    if (exchange->server->closing)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");

    enum MHD_Result result = MHD_queue_response(exchange->connection, exchange->status, response);
    MHD_destroy_response(response);
    return result;
}

static bool body_is_skippable(const struct http_exchange *exchange)
{
    int64_t length = exchange->request.content_length;

    if (exchange->broken_framing)
        return false;
    return length == 0 || (length > 0 && length <= (int64_t)SKIPPED_BYTES_MAX &&
                           !http_header(exchange, MHD_HTTP_HEADER_EXPECT));
}

static enum MHD_Result on_headers(struct http_exchange *exchange, const char *method)
{
    struct error err;

    if (!exchange->parsed) {
        exchange->parsed = true;
        if (request_parse(exchange, method, &err) < 0)
            hand_over(exchange, &err);
        else if (exchange->request.content_length != 0)
            hand_over(exchange, NULL);
    }
    if (exchange->replied && !body_is_skippable(exchange))
        return queue_reply(exchange);
    if (exchange->handled && !exchange->replied && !exchange->sink.write)
        exchange_suspend(exchange);
    else
        exchange->phase = PHASE_BODY;
    return MHD_YES;
}

static enum MHD_Result on_data(struct http_exchange *exchange, const char *data, size_t *length)
{
    if (exchange->replied) {
        exchange->drained_bytes += *length;
        *length = 0;
        return exchange->drained_bytes > DRAIN_BYTES_MAX ? MHD_NO : MHD_YES;
    }
    /* Only ever suspend with the data untaken: after a chunk taken whole, the next comes anyway. */
    if (exchange->sink_full || !exchange->sink.write) {
        exchange_suspend(exchange);
        return MHD_YES;
    }
    exchange->sink_full = !exchange->sink.write(exchange->sink.context, data, *length);
    *length = 0;
    return MHD_YES;
}

static enum MHD_Result on_end(struct http_exchange *exchange)
{
    exchange->phase = PHASE_RECEIVED;
    if (!exchange->handled)
        hand_over(exchange, NULL);
    body_end(exchange, NULL);
    if (exchange->replied)
        return queue_reply(exchange);
    exchange_suspend(exchange);
    return MHD_YES;
}

enum MHD_Result exchange_advance(void *context UNUSED, struct MHD_Connection *connection UNUSED,
                                 const char *url UNUSED, const char *method,
                                 const char *version UNUSED, const char *data, size_t *length,
                                 void **state)
{
    struct http_exchange *exchange = *state;

    if (exchange->phase == PHASE_HEADERS)
        return on_headers(exchange, method);
    return *length > 0 ? on_data(exchange, data, length) : on_end(exchange);
}

int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

void exchange_disconnect(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    struct http_exchange *exchange = TAKE(*state);
    struct http_server *server = context;

    if (!exchange)
        return;
    if (code == MHD_REQUEST_TERMINATED_COMPLETED_OK && exchange->phase != PHASE_RECEIVED &&
        server->daemon)
        linger_start(server, socket_of(connection));
    LIST_REMOVE(exchange, link);
    exchange->connection = NULL;
    exchange->suspended = false;
    if (exchange->response)
        MHD_destroy_response(TAKE(exchange->response));
    if (exchange->replied || !exchange->handled)
        exchange_free(exchange);
    else
        body_cut_short(exchange);
}

/* libmicrohttpd polls edge-triggered and stops at a short read, so it misses an end of input that
 * arrives together with the last bytes. Shutting the socket down gives it a new edge. With TLS it
 * reads on until the socket is empty, and GnuTLS may hold bytes that the socket no longer has. */
void exchange_sweep(struct http_exchange *exchange)
{
    char byte;

    if (exchange->suspended || exchange->phase == PHASE_RECEIVED)
        return;

    int socket = socket_of(exchange->connection);
    if ((exchange->replied && clock_steady_ms() - exchange->replied_ms > DRAIN_MS_MAX) ||
        (!exchange->server->identity && recv(socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 0))
        shutdown(socket, SHUT_RDWR);
}

bool http_is_stopping(const struct http_exchange *exchange)
{
    return exchange->server && exchange->server->quiesced;
}
