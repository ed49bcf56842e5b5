#include "daemon/maintenance/worker/wire.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/commit/request.h"
#include "daemon/errors.h"
#include "lib/parquet/parquet.h"

#define PART_ABSENT UINT64_MAX
#define MESSAGE_BYTES_MAX (COMMIT_BYTES_MAX + MIB)
#define MADE_KINDS_MAX 64
#define KIND_LIST(name, status) ERR_##name,

struct frame_header {
    uint64_t kind;
    uint64_t lengths[MESSAGE_PARTS_MAX];
};

struct part part_of_text(const char *text)
{
    return (struct part){text, text ? strlen(text) : 0};
}

struct part part_of_buf(const struct buf *buf)
{
    return (struct part){buf_text(buf), buf->length};
}

void message_done(struct message *message)
{
    for (size_t i = 0; i < MESSAGE_PARTS_MAX; i++)
        buf_done(&message->parts[i]);
}

bool message_value(const struct message *message, size_t part, void *out, size_t size)
{
    if (message->parts[part].length != size)
        return false;
    memcpy(out, message->parts[part].data, size);
    return true;
}

int message_error(const struct message *message, struct error *err)
{
    unsigned status = 0;

    message_value(message, 1, &status, sizeof(status));
    return error_set(err, error_kind_find(buf_text(&message->parts[0]), status), "%s",
                     buf_text(&message->parts[2]));
}

static int send_all(int socket, const char *data, size_t length)
{
    while (length > 0) {
        ssize_t sent = send(socket, data, length, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return -1;
        data += MAX(sent, 0);
        length -= (size_t)MAX(sent, 0);
    }
    return 0;
}

static int receive_all(int socket, char *out, size_t length)
{
    while (length > 0) {
        ssize_t got = recv(socket, out, length, 0);
        if (got == 0)
            errno = EPIPE;
        if (got <= 0 && errno != EINTR)
            return -1;
        out += MAX(got, 0);
        length -= (size_t)MAX(got, 0);
    }
    return 0;
}

int wire_send(int socket, const struct outgoing *message)
{
    struct frame_header header = {.kind = message->kind};

    for (size_t i = 0; i < MESSAGE_PARTS_MAX; i++)
        header.lengths[i] = message->parts[i].data ? message->parts[i].length : PART_ABSENT;
    if (send_all(socket, (const char *)&header, sizeof(header)) < 0)
        return -1;
    for (size_t i = 0; i < MESSAGE_PARTS_MAX; i++)
        if (message->parts[i].data &&
            send_all(socket, message->parts[i].data, message->parts[i].length) < 0)
            return -1;
    return 0;
}

int wire_send_error(int socket, const struct error *err)
{
    const struct outgoing message = {
        MESSAGE_ERROR,
        {part_of_text(err->kind->code), PART_VALUE(err->kind->status), part_of_text(err->message)}};

    return wire_send(socket, &message);
}

int wire_receive(int socket, struct message *message)
{
    struct frame_header header;
    size_t room = MESSAGE_BYTES_MAX;

    if (receive_all(socket, (char *)&header, sizeof(header)) < 0)
        return -1;
    message->kind = (enum message_kind)header.kind;
    for (size_t i = 0; i < MESSAGE_PARTS_MAX; i++) {
        size_t length = header.lengths[i];
        if (length == PART_ABSENT)
            continue;
        if (length > room) {
            errno = EMSGSIZE;
            return -1;
        }
        room -= length;
        if (receive_all(socket, buf_reserve(&message->parts[i], length), length) < 0)
            return -1;
        buf_commit(&message->parts[i], length);
    }
    return 0;
}

static const struct error_kind *make_kind(const char *code, unsigned status)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        struct error_kind kind;
        char code[64];
    } made[MADE_KINDS_MAX];
    size_t at = 0;

    pthread_mutex_lock(&lock);
    while (at < MADE_KINDS_MAX && made[at].kind.code && !text_equal(made[at].code, code))
        at++;
    if (at < MADE_KINDS_MAX && !made[at].kind.code) {
        snprintf(made[at].code, sizeof(made[at].code), "%s", code);
        utf8_repair(made[at].code);
        made[at].kind = (struct error_kind){made[at].code, status};
    }
    pthread_mutex_unlock(&lock);
    return at < MADE_KINDS_MAX ? &made[at].kind : ERR_INTERNAL;
}

const struct error_kind *error_kind_find(const char *code, unsigned status)
{
    static const struct error_kind *const shared[] = {BASE_ERROR_KINDS(KIND_LIST) PROTO_ERROR_KINDS(
        KIND_LIST) DAEMON_ERROR_KINDS(KIND_LIST) PARQUET_ERROR_KINDS(KIND_LIST)};

    for (size_t i = 0; i < ARRAY_LEN(shared); i++)
        if (text_equal(shared[i]->code, code))
            return shared[i];
    return status >= 400 && status < 600 ? make_kind(code, status) : ERR_INTERNAL;
}
