/* rest_load PORT TOKEN TABLE CLIENTS SECONDS
 *
 * Each client keeps one connection to deltad on loopback, and appends one file at a time. For each
 * acknowledged commit it prints the file's path, the version, and when the request left and its
 * answer came, in microseconds since the epoch. Any answer but 201 ends the run.
 *
 * It speaks HTTP over plain sockets because it shares the CPUs with what it measures. */
#include <arpa/inet.h>
#include <err.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CLIENTS_MAX 1000
#define MESSAGE_BYTES_MAX 4096
#define ANSWER_SECONDS_MAX 120

static struct sockaddr_in address;
static const char *token;
static const char *table;
static int64_t end_us;

static int64_t now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

static void send_commit(int connection, const char *path)
{
    char body[MESSAGE_BYTES_MAX / 4];
    char request[MESSAGE_BYTES_MAX];
    int body_length =
        snprintf(body, sizeof(body),
                 "{\"actions\":[{\"add\":{\"path\":\"%s\",\"partitionValues\":{},\"size\":1024,"
                 "\"modificationTime\":%" PRId64 ",\"dataChange\":true,"
                 "\"stats\":\"{\\\"numRecords\\\":1}\"}}]}",
                 path, now_us() / 1000);
    int length = snprintf(request, sizeof(request),
                          "POST /v1/tables/%.800s/commits HTTP/1.1\r\nHost: 127.0.0.1:%u\r\n"
                          "Authorization: Bearer %.800s\r\nIdempotency-Key: %s\r\n"
                          "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
                          table, ntohs(address.sin_port), token, path, body_length, body);

    if (send(connection, request, (size_t)length, MSG_NOSIGNAL) != length)
        err(EXIT_FAILURE, "sending %s", path);
}

/* The number after `label` in `text`, which is in `reply`. */
static int64_t number_after(const char *label, const char *text, const char *reply)
{
    const char *at = strcasestr(text, label);

    if (!at)
        errx(EXIT_FAILURE, "no %s in the answer:\n%s", label, reply);
    return strtoll(at + strlen(label), NULL, 10);
}

static int64_t receive_version(int connection)
{
    static const char created[] = "HTTP/1.1 201 ";
    char reply[MESSAGE_BYTES_MAX];
    const char *blank = NULL;
    size_t length = 0;

    while (!blank || reply + length - (blank + 4) < number_after("Content-Length:", reply, reply)) {
        ssize_t got = recv(connection, reply + length, sizeof(reply) - length - 1, 0);
        if (got <= 0)
            errx(EXIT_FAILURE, "deltad closed the connection or did not answer");
        length += (size_t)got;
        reply[length] = '\0';
        blank = strstr(reply, "\r\n\r\n");
    }
    if (strncmp(reply, created, strlen(created)) != 0)
        errx(EXIT_FAILURE, "a commit was refused:\n%s", reply);
    return number_after("\"version\":", blank, reply);
}

static void *run_client(void *context)
{
    const struct timeval patience = {.tv_sec = ANSWER_SECONDS_MAX};
    int connection = socket(AF_INET, SOCK_STREAM, 0);

    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    if (connect(connection, (struct sockaddr *)&address, sizeof(address)) < 0)
        err(EXIT_FAILURE, "connecting to deltad");

    for (int64_t sent_us = now_us(), sequence = 0; sent_us < end_us; sent_us = now_us()) {
        char path[64];
        snprintf(path, sizeof(path), "part-%d-%" PRId64 ".parquet", *(int *)context, sequence++);
        send_commit(connection, path);
        int64_t version = receive_version(connection);
        printf("%s %" PRId64 " %" PRId64 " %" PRId64 "\n", path, version, sent_us, now_us());
    }
    close(connection);
    return NULL;
}

int main(int count, char **arguments)
{
    static pthread_t threads[CLIENTS_MAX];
    static int numbers[CLIENTS_MAX];
    long clients = count == 6 ? strtol(arguments[4], NULL, 10) : 0;

    if (clients < 1 || clients > CLIENTS_MAX)
        errx(EXIT_FAILURE, "usage: rest_load PORT TOKEN TABLE CLIENTS SECONDS");
    address = (struct sockaddr_in){.sin_family = AF_INET,
                                   .sin_port = htons((uint16_t)strtol(arguments[1], NULL, 10)),
                                   .sin_addr = {htonl(INADDR_LOOPBACK)}};
    token = arguments[2];
    table = arguments[3];
    end_us = now_us() + (int64_t)(strtod(arguments[5], NULL) * 1e6);

    for (int i = 0; i < clients; i++) {
        numbers[i] = i;
        if (pthread_create(&threads[i], NULL, run_client, &numbers[i]) != 0)
            errx(EXIT_FAILURE, "cannot start client %d", i);
    }
    for (int i = 0; i < clients; i++)
        pthread_join(threads[i], NULL);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
