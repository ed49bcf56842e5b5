/* Drives libmicrohttpd's epoll descriptor from the loop. */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/http/internal.h"
#include "lib/clock.h"

#define CONNECTIONS_MAX 16384
#define CONNECTION_BYTES_DEFAULT (32 * KIB)
/* Longer than clients keep an idle connection, so that it is they who close it. */
#define IDLE_SECONDS_MAX 120
#define HANDSHAKE_MS_MAX 30000
#define SWEEP_PERIOD_MS 1000
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static void run(struct http_server *server);

static void run_when_idle(uv_idle_t *handle)
{
    run(handle->data);
}

static void run_when_due(uv_timer_t *handle)
{
    run(handle->data);
}

static void run_when_ready(uv_poll_t *handle, int status UNUSED, int events UNUSED)
{
    run(handle->data);
}

/* Not a zero timer: one that re-arms itself would keep the loop from polling. */
void server_run_soon(struct http_server *server)
{
    if (server->daemon)
        uv_idle_start(&server->soon, run_when_idle);
}

static void run(struct http_server *server)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;

    uv_idle_stop(&server->soon);
    MHD_run(server->daemon);
    if (MHD_get_timeout(server->daemon, &wait_ms) == MHD_NO)
        uv_timer_stop(&server->timeout);
    else if (wait_ms == 0)
        server_run_soon(server);
    else
        uv_timer_start(&server->timeout, run_when_due, wait_ms, 0);
}

static void sweep(uv_timer_t *handle)
{
    struct http_server *server = handle->data;
    struct http_exchange *exchange;

    LIST_FOREACH (exchange, &server->connected, link)
        exchange_sweep(exchange);
    linger_expire(server, clock_steady_ms() - DRAIN_MS_MAX);
    tls_expire_handshakes(server, clock_steady_ms() - HANDSHAKE_MS_MAX);
}

/* At the connection limit, libmicrohttpd only listens again at the start of its next run. */
static void note_connection(void *context, struct MHD_Connection *connection, void **state,
                            enum MHD_ConnectionNotificationCode code)
{
    struct http_server *server = context;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (*state)
            tls_link_close(TAKE(*state));
        server_run_soon(server);
    } else if (server->identity) {
        *state = tls_link_open(server, connection);
    }
}

/* libmicrohttpd will not start without a source of certificates. It never asks this one, because
 * tls_link_open() gives each connection its own. */
static int no_certificate(void)
{
    return -1;
}

/* A quarter leaves room for a second server, a connection to the store for each, and files. */
static unsigned connection_limit(void)
{
    struct rlimit files = {0};

    getrlimit(RLIMIT_NOFILE, &files);
    struct rlimit raised = {files.rlim_max, files.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        files = raised;
    return (unsigned)MIN(MAX(files.rlim_cur / 4, 1), CONNECTIONS_MAX);
}

/* Returns the socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *address)
{
    const int on = 1;
    int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (listener < 0)
        return -1;
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        bind(listener, address->ai_addr, address->ai_addrlen) < 0 ||
        listen(listener, SOMAXCONN) < 0) {
        int cause = errno;
        close(listener);
        errno = cause;
        return -1;
    }
    return listener;
}

int http_listen(const char *host, unsigned port, struct error *err)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
    struct addrinfo *address;
    char service[16];

    snprintf(service, sizeof(service), "%u", port);
    int result =
        getaddrinfo(text_equal(host, "localhost") ? "127.0.0.1" : host, service, &hints, &address);
    if (result != 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "cannot listen on %s:%u: %s", host, port,
                         gai_strerror(result));

    int listener = listen_at(address);
    if (listener < 0)
        error_format(err, ERR_UNAVAILABLE, "cannot listen on %s:%u: %s", host, port,
                     strerror(errno));
    freeaddrinfo(address);
    return listener;
}

static void attach_to_loop(struct http_server *server)
{
    int epoll = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;

    if (uv_poll_init(server->loop, &server->poll, epoll) < 0)
        abort();
    uv_idle_init(server->loop, &server->soon);
    uv_timer_init(server->loop, &server->timeout);
    uv_timer_init(server->loop, &server->sweep);
    server->poll.data = server->soon.data = server->timeout.data = server->sweep.data = server;
    server->references = 4;
    uv_poll_start(&server->poll, UV_READABLE, run_when_ready);
    uv_timer_start(&server->sweep, sweep, SWEEP_PERIOD_MS, SWEEP_PERIOD_MS);
    server_run_soon(server);
}

int http_server_start(uv_loop_t *loop, int listener, struct tls_identity *identity,
                      const struct http_front *front, struct http_server **ret_server,
                      struct error *err)
{
    const int on = 1;

    /* Accepted sockets inherit TCP_NODELAY. */
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    fcntl(listener, F_SETFL, fcntl(listener, F_GETFL) | O_NONBLOCK);

    struct http_server *server = xmalloc(sizeof(*server));
    *server = (struct http_server){.front = *front, .loop = loop};
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (identity ? MHD_USE_TLS : 0);
    /* Without TLS, the list of options ends before those of TLS. */
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, exchange_advance, server,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, connection_limit(),
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS_MAX,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX(front->connection_bytes, CONNECTION_BYTES_DEFAULT),
        MHD_OPTION_URI_LOG_CALLBACK, exchange_open, server,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_disconnect, server,
        MHD_OPTION_NOTIFY_CONNECTION, note_connection, server,
        identity ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, TLS_PRIORITIES,
        MHD_OPTION_HTTPS_CERT_CALLBACK, no_certificate,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon) {
        close(listener);
        free(server);
        return error_set(err, ERR_UNAVAILABLE, "cannot start the HTTP server");
    }
    server->identity = tls_identity_hold(identity);
    attach_to_loop(server);
    *ret_server = server;
    return 0;
}

void http_server_set_identity(struct http_server *server, struct tls_identity *identity)
{
    struct tls_identity *before = server->identity;

    server->identity = tls_identity_hold(identity);
    tls_identity_release(before);
}

void http_server_stop_accepting(struct http_server *server)
{
    if (server->closing)
        return;
    server->closing = true;

    int listener = MHD_quiesce_daemon(server->daemon);
    if (listener >= 0)
        close(listener);
}

size_t http_server_connections(const struct http_server *server)
{
    return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)
        ->num_connections;
}

void http_server_quiesce(struct http_server *server)
{
    http_server_stop_accepting(server);
    server->quiesced = true;
}

size_t http_server_busy(const struct http_server *server)
{
    return server->busy;
}

void server_release(struct http_server *server)
{
    if (--server->references == 0)
        free(server);
}

static void release_closed(uv_handle_t *handle)
{
    server_release(handle->data);
}

void http_server_free(struct http_server *server)
{
    struct http_exchange *exchange;

    if (!server)
        return;
    http_server_stop_accepting(server);
    uv_close((uv_handle_t *)&server->poll, release_closed);
    uv_close((uv_handle_t *)&server->soon, release_closed);
    uv_close((uv_handle_t *)&server->timeout, release_closed);
    uv_close((uv_handle_t *)&server->sweep, release_closed);

    /* libmicrohttpd aborts if it is stopped with a connection suspended. */
    struct MHD_Daemon *daemon = TAKE(server->daemon);
    LIST_FOREACH (exchange, &server->connected, link)
        exchange_resume(exchange);
    tls_expire_handshakes(server, INT64_MAX);
    MHD_stop_daemon(daemon);
    tls_identity_release(TAKE(server->identity));
    linger_expire(server, INT64_MAX);
}
