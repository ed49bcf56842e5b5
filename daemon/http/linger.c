#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/http/internal.h"
#include "lib/clock.h"

#define DISCARD_BYTES MIB

struct lingerer {
    LIST_ENTRY(lingerer) link;
    uv_poll_t poll;
    int socket;
    int64_t began_ms;
    size_t drained_bytes;
};

/* Bounded, because these are not counted among the connections. */
#define LINGERING_MAX 256
static unsigned lingering;

static void free_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void linger_end(struct lingerer *linger)
{
    LIST_REMOVE(linger, link);
    lingering--;
    uv_close((uv_handle_t *)&linger->poll, free_closed);
    close(linger->socket);
}

static void drain(uv_poll_t *handle, int status, int events UNUSED)
{
    /* With MSG_TRUNC the kernel drops the bytes, so these pages are never touched. */
    static char nowhere[DISCARD_BYTES];
    struct lingerer *linger = handle->data;
    ssize_t length = recv(linger->socket, nowhere, sizeof(nowhere), MSG_TRUNC | MSG_DONTWAIT);

    if (length > 0)
        linger->drained_bytes += (size_t)length;
    if (status < 0 || length == 0 || (length < 0 && errno != EAGAIN) ||
        linger->drained_bytes > DRAIN_BYTES_MAX)
        linger_end(linger);
}

void linger_start(struct http_server *server, int socket)
{
    int copy = lingering < LINGERING_MAX ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return;

    struct lingerer *linger = xmalloc(sizeof(*linger));
    *linger = (struct lingerer){.socket = copy, .began_ms = clock_steady_ms()};
    if (uv_poll_init(server->loop, &linger->poll, copy) < 0) {
        close(copy);
        free(linger);
        return;
    }
    linger->poll.data = linger;
    lingering++;
    LIST_INSERT_HEAD(&server->lingering, linger, link);
    uv_poll_start(&linger->poll, UV_READABLE, drain);
}

void linger_expire(struct http_server *server, int64_t before_ms)
{
    for (struct lingerer *linger = LIST_FIRST(&server->lingering), *next; linger; linger = next) {
        next = LIST_NEXT(linger, link);
        if (linger->began_ms < before_ms)
            linger_end(linger);
    }
}
