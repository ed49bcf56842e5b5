/* An HTTP server on the event loop. Handlers see exchanges, never libmicrohttpd. Everything here is
 * for the loop thread, and may be called from a handler, a callback, or at any later time.
 *
 * A handler replies exactly once. Its exchange stays valid until then, even if the client has gone;
 * the reply is then dropped. A reply before the body has been read refuses the upload. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <uv.h>

#include "daemon/http/tls.h"
#include "lib/buf.h"
#include "lib/error.h"
#include "lib/uri.h"

#define REQUEST_ID_BYTES_MAX 128

struct http_server;
struct http_exchange;

struct http_header {
    const char *name;
    const char *value;
};

struct http_request {
    char id[REQUEST_ID_BYTES_MAX +
            1]; /* the caller's X-Request-Id if that is sane, else a new one */
    const char *method;
    const char *raw_path; /* as sent: split it, then decode once */
    struct uri_query query;
    const struct http_header *headers;
    size_t header_count;
    int64_t content_length; /* 0 without a body, -1 when chunked */
};

struct http_front {
    /* Called when a request's headers are in. */
    void (*handle)(void *context, struct http_exchange *exchange);
    /* Replies with `err` in the front's own shape: for a request that the server refuses itself. */
    void (*refuse)(void *context, struct http_exchange *exchange, const struct error *err);
    void *context;
    /* Each connection's buffer, which bounds a request's headers and one read; 0 for 32 KiB. */
    size_t connection_bytes;
};

/* Returns a listening socket, or -1. */
int http_listen(const char *host, unsigned port, struct error *err);

/* Takes `listener`, even when it fails. Other processes may share it: it is never shut down.
 * Also raises the process's limit on open files as far as it may, and takes up to a quarter.
 * With an `identity` the server speaks only TLS 1.2 and later; with NULL, only plain HTTP. */
int http_server_start(uv_loop_t *loop, int listener, struct tls_identity *identity,
                      const struct http_front *front, struct http_server **ret_server,
                      struct error *err);
/* For a server that was started with one. Open connections keep theirs. */
void http_server_set_identity(struct http_server *server, struct tls_identity *identity);
/* Stops accepting, and closes each open connection after its next reply. */
void http_server_stop_accepting(struct http_server *server);
size_t http_server_connections(const struct http_server *server);
/* Stops accepting; later requests on open connections are refused with ERR_UNAVAILABLE. */
void http_server_quiesce(struct http_server *server);
/* How many exchanges are open. */
size_t http_server_busy(const struct http_server *server);
/* Closes every connection, which ends the bodies being read and closes the sources being sent.
 * Handlers may still reply afterwards. Not for a handler or a callback of this module. */
void http_server_free(struct http_server *server);

const struct http_request *http_request(const struct http_exchange *exchange);
/* The first header of that name in any case, or NULL. */
const char *http_header(const struct http_exchange *exchange, const char *name);

/* Whether the server has been quiesced: a reply that goes on for long should end. */
bool http_is_stopping(const struct http_exchange *exchange);

/* Gets the whole body, which it may take with buf_move(); or NULL and why not: ERR_TOO_LARGE, the
 * server's budget for buffered bodies (ERR_UNAVAILABLE), or a client that left. It must reply.
 * It may be called before http_read_body() returns. */
typedef void http_body_fn(void *context, struct buf *body, const struct error *err);
void http_read_body(struct http_exchange *exchange, size_t bytes_max, http_body_fn *done,
                    void *context);

/* For a body of any size. Neither function is called once the handler has replied. */
struct http_sink {
    /* Takes all of `data`. After false, no more comes until http_resume_body(). */
    bool (*write)(void *context, const char *data, size_t length);
    /* The body is complete, or `err` says why it never will be. It may be called before
     * http_stream_body() returns. */
    void (*end)(void *context, const struct error *err);
    void *context;
};

void http_stream_body(struct http_exchange *exchange, const struct http_sink *sink);
void http_resume_body(struct http_exchange *exchange);

/* Has `replied` called as the handler replies, in place of any given before. NULL for none. */
void http_on_reply(struct http_exchange *exchange, void (*replied)(void *context, unsigned status),
                   void *context);

/* Adds a header to the reply to come. One with a control character is left out. */
void http_add_header(struct http_exchange *exchange, const char *name, const char *value);

/* Takes the bytes of `body`. `content_type` and `body` may be NULL. */
void http_reply(struct http_exchange *exchange, unsigned status, const char *content_type,
                struct buf *body);

enum {
    HTTP_STREAM_WAIT = 0, /* nothing now: http_resume_reply() follows */
    HTTP_STREAM_END = -1,
    HTTP_STREAM_ABORT = -2, /* cut the connection, so that the client sees the body is short */
};

struct http_source {
    /* Fills `out` and returns how many bytes, or one of the above. */
    ssize_t (*read)(void *context, char *out, size_t capacity);
    /* Called once and last, however the reply ends, but never from inside a call on an exchange.
     * The exchange is valid until then. */
    void (*close)(void *context);
    void *context;
};

/* `length` is -1 when unknown. For HEAD the length is sent and the source is not read. */
void http_reply_stream(struct http_exchange *exchange, unsigned status, const char *content_type,
                       int64_t length, const struct http_source *source);
void http_resume_reply(struct http_exchange *exchange);
