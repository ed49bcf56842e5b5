/* delay_proxy PORT UPSTREAM_PORT ROUND_TRIP_MS
 *
 * A TCP proxy on loopback that holds every byte for half a round trip each way, and a connection's
 * first bytes for a whole one more, as a handshake would. It goes on reading while bytes wait, so
 * it adds latency without limiting bandwidth. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND INT64_C(1000000000)
/* In flight each way. At a round trip of 20 ms that allows 6 GB/s. */
#define WINDOW_BYTES ((size_t)64 << 20)
#define CHUNK_BYTES ((size_t)256 << 10)
#define CHUNKS_MAX (WINDOW_BYTES / CHUNK_BYTES)

struct chunk {
    struct chunk *next;
    int64_t due_ns;
    size_t length;
    size_t sent;
    char data[CHUNK_BYTES];
};

struct direction {
    int from;
    int to;
    int64_t open_ns; /* nothing sets out earlier */
    struct chunk *first;
    struct chunk *last;
    struct chunk *spare; /* reused newest first, so that they stay in the CPU's cache */
    size_t chunks;
    bool ended;
};

static struct sockaddr_in upstream;
static int64_t round_trip_ns;

static int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void take_in(struct direction *way)
{
    struct chunk *chunk = way->spare ? way->spare : malloc(sizeof(*chunk));

    if (!chunk)
        err(EXIT_FAILURE, "malloc");
    way->spare = way->spare ? chunk->next : NULL;
    ssize_t got = recv(way->from, chunk->data, CHUNK_BYTES, 0);
    int64_t now = now_ns();

    /* The end of the stream travels as an empty chunk. */
    way->ended = got <= 0;
    chunk->next = NULL;
    chunk->due_ns = (now > way->open_ns ? now : way->open_ns) + round_trip_ns / 2;
    chunk->length = got > 0 ? (size_t)got : 0;
    chunk->sent = 0;
    *(way->first ? &way->last->next : &way->first) = chunk;
    way->last = chunk;
    way->chunks++;
}

/* False when this direction is over. */
static bool pass_on(struct direction *way)
{
    struct chunk *chunk = way->first;

    if (chunk->length == 0)
        return false;
    ssize_t sent = send(way->to, chunk->data + chunk->sent, chunk->length - chunk->sent,
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    chunk->sent += (size_t)sent;
    if (chunk->sent == chunk->length) {
        way->first = chunk->next;
        chunk->next = way->spare;
        way->spare = chunk;
        way->chunks--;
    }
    return true;
}

static void free_chunks(struct chunk *chunk)
{
    for (struct chunk *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
}

static void *relay(void *context)
{
    struct direction *way = context;

    for (bool open = true; open;) {
        int64_t wait_ns = way->first ? way->first->due_ns - now_ns() : 0;
        struct timespec wait = {wait_ns / NS_PER_SECOND, wait_ns % NS_PER_SECOND};
        struct pollfd fds[] = {
            {.fd = !way->ended && way->chunks < CHUNKS_MAX ? way->from : -1, .events = POLLIN},
            {.fd = way->first && wait_ns <= 0 ? way->to : -1, .events = POLLOUT},
        };

        ppoll(fds, 2, wait_ns > 0 ? &wait : NULL, NULL);
        if (fds[1].revents && way->first)
            open = pass_on(way);
        if (fds[0].revents)
            take_in(way);
    }
    shutdown(way->to, SHUT_WR);
    free_chunks(way->first);
    free_chunks(way->spare);
    return NULL;
}

static void *serve(void *context)
{
    int client = *(int *)context;
    int server = socket(AF_INET, SOCK_STREAM, 0);
    struct direction out = {.from = client, .to = server, .open_ns = now_ns() + round_trip_ns};
    struct direction back = {.from = server, .to = client};
    pthread_t thread;

    free(context);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(server, (struct sockaddr *)&upstream, sizeof(upstream)) == 0 &&
        pthread_create(&thread, NULL, relay, &back) == 0) {
        relay(&out);
        pthread_join(thread, NULL);
    }
    close(client);
    close(server);
    return NULL;
}

static struct sockaddr_in loopback(const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int main(int count, char **arguments)
{
    if (count != 4)
        errx(EXIT_FAILURE, "usage: delay_proxy PORT UPSTREAM_PORT ROUND_TRIP_MS");
    struct sockaddr_in address = loopback(arguments[1]);
    upstream = loopback(arguments[2]);
    round_trip_ns = strtol(arguments[3], NULL, 10) * (NS_PER_SECOND / 1000);

    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        err(EXIT_FAILURE, "listening on port %s", arguments[1]);
    for (;;) {
        int *client = malloc(sizeof(*client));
        pthread_t thread;

        if (!client || (*client = accept(listener, NULL, NULL)) < 0 ||
            pthread_create(&thread, NULL, serve, client) != 0)
            err(EXIT_FAILURE, "taking a connection");
        pthread_detach(thread);
    }
}
