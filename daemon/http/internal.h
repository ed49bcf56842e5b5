/* What the files of the HTTP server share. */
#pragma once

#include <microhttpd.h>
#include <sys/queue.h>

#include "daemon/http/server.h"
#include "lib/text.h"

struct lingerer;
LIST_HEAD(linger_list, lingerer);

struct http_server {
    struct MHD_Daemon *daemon; /* NULL once the server is closed */
    struct http_front front;
    uv_loop_t *loop;
    uv_poll_t poll;
    uv_idle_t soon;
    uv_timer_t timeout;
    uv_timer_t sweep;
    struct tls_identity *identity; /* for new connections; NULL without TLS */
    LIST_HEAD(, tls_link) handshaking;
    bool closing; /* it accepts no more */
    bool quiesced;
    size_t references; /* the handles above, and each exchange */
    size_t busy;
    LIST_HEAD(, http_exchange) connected;
    struct linger_list lingering;
};

/* Which call libmicrohttpd makes next. */
enum phase {
    PHASE_HEADERS,
    PHASE_BODY,
    PHASE_RECEIVED,
};

/* An exchange lives until its connection is done with it and its handler is too. */
struct http_exchange {
    struct http_server *server;
    LIST_ENTRY(http_exchange) link;
    struct MHD_Connection *connection; /* NULL once the reply is out or the client has gone */
    enum phase phase;
    bool parsed, handled, suspended, replied;
    bool broken_framing; /* where the request ends is in doubt, so the connection must close */

    struct http_request request;
    char *target;
    struct buf strings; /* the method, then each header's name and value */
    struct http_header *headers;

    struct http_sink sink; /* `write` is NULL while nobody reads the body */
    bool sink_full;
    struct {
        struct buf bytes;
        size_t bytes_max;
        size_t charged_bytes;
        http_body_fn *done;
        void *context;
    } gathered;
    size_t drained_bytes;
    int64_t replied_ms;

    void (*on_reply)(void *context, unsigned status);
    void *on_reply_context;
    struct text_list reply_headers; /* name, value, ... */
    unsigned status;
    struct MHD_Response *response; /* until it is queued */
    struct http_source source;
    uv_idle_t deferral;
};

/* Has libmicrohttpd run on the loop's next turn. */
void server_run_soon(struct http_server *server);
void server_release(struct http_server *server);

int socket_of(struct MHD_Connection *connection);

/* Gives a connection that has just been accepted the server's identity. */
struct tls_link *tls_link_open(struct http_server *server, struct MHD_Connection *connection);
void tls_link_close(struct tls_link *link);
/* Cuts those that began before `before_ms`, and leaves them not suspended. */
void tls_expire_handshakes(struct http_server *server, int64_t before_ms);

/* libmicrohttpd's callbacks. */
void *exchange_open(void *context, const char *target, struct MHD_Connection *connection);
enum MHD_Result exchange_advance(void *context, struct MHD_Connection *connection, const char *url,
                                 const char *method, const char *version, const char *data,
                                 size_t *length, void **state);
void exchange_disconnect(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code);

/* Only from inside a callback of libmicrohttpd for this exchange. */
void exchange_suspend(struct http_exchange *exchange);
void exchange_resume(struct http_exchange *exchange);
/* Cuts the connection if its client has left unnoticed, or a refused upload goes on too long. */
void exchange_sweep(struct http_exchange *exchange);
/* Closes the source, if there is one, and frees the exchange. */
void exchange_free(struct http_exchange *exchange);

/* Fills `exchange->request`, as far as it can even when it fails. */
int request_parse(struct http_exchange *exchange, const char *method, struct error *err);

/* Tells the sink, if there is one, that the body is over. That may free the exchange. */
void body_end(struct http_exchange *exchange, const struct error *err);
/* The same, because the client has gone. */
void body_cut_short(struct http_exchange *exchange);
/* Frees what was gathered, and gives its share of the budget back. */
void body_release(struct http_exchange *exchange);

/* How much of a refused upload is read and dropped, so that its sender gets to read the reply. */
#define DRAIN_BYTES_MAX (1024 * MIB)
#define DRAIN_MS_MAX 10000

/* Keeps a copy of `socket` open and drains it. Closing a socket with unread input resets the
 * connection, and a client that is still sending would never see the reply. */
void linger_start(struct http_server *server, int socket);
/* Ends those that began before `before_ms`. */
void linger_expire(struct http_server *server, int64_t before_ms);
