/* What the daemon and a worker say over their socket. Both are the same program, so a message is a
 * kind and a few parts, each of them a text, plain bytes or a struct as it lies in memory.
 *
 * The daemon sends MESSAGE_START, and then speaks only to answer a request. Calls block. */
#pragma once

#include <stdint.h>

#include "lib/buf.h"
#include "lib/error.h"
#include "lib/log.h"
#include "lib/store/s3.h"
#include "lib/text.h"

#define WORKER_FLAG "--worker"
#define WORKER_SOCKET_FD 3
#define WORKER_EXIT_OUT_OF_MEMORY 75
/* In the scratch folder: a durable job's whole result, if its summary leaves something out. */
#define WORKER_RESULT_FILE "whole-result.json"

/* After each, its parts. */
enum message_kind {
    MESSAGE_START,   /* enum start_part */
    MESSAGE_ALIVE,   /* struct vital_signs */
    MESSAGE_COMMIT,  /* a request: body, idempotency key, struct digest */
    MESSAGE_PUT,     /* a request: bytes, idempotency key, struct digest, version */
    MESSAGE_CONDEMN, /* a request: keys, struct log_anchor */
    MESSAGE_PERMIT,  /* a request */
    MESSAGE_GRANTED, /* version, keys */
    MESSAGE_RESULT,  /* JSON, whether there is a WORKER_RESULT_FILE */
    MESSAGE_ERROR,   /* code, status, message: an answer, or the task's failure */
};

enum start_part {
    START_TERMS,
    START_ID,
    START_TYPE,
    START_PRINCIPAL,
    START_LOCATION,
    START_REQUEST,
    START_PINS,
    START_SCRATCH,
    START_STORAGE_URL,
    START_ENDPOINT,
    START_REGION,
    START_CA_FILE,
    START_ACCESS_KEY_ID,
    START_SECRET_ACCESS_KEY,
    START_SESSION_TOKEN,
    START_SPARK_COMMAND, /* a list, as is the next */
    START_SECRETS,
    MESSAGE_PARTS_MAX,
};

struct start_terms {
    enum log_format log_format;
    size_t memory_bytes;
    int64_t store_timeout_ms;
    enum s3_addressing addressing;
    unsigned threads;
    bool durable;
    bool managed; /* deltad is the table's catalog */
    int64_t submitted_ms;
    int64_t spark_timeout_ms;
};

struct progress {
    char phase[64]; /* "" before the task has told any */
    int64_t done;
    int64_t total;
};

struct vital_signs {
    struct progress progress;
    int64_t throttled_ms; /* as in struct store */
    uint64_t requests;    /* to the store, since the last message */
    uint64_t errors;
};

struct part {
    const void *data; /* NULL: the part is absent */
    size_t length;
};

#define PART_VALUE(value) ((struct part){&(value), sizeof(value)})
struct part part_of_text(const char *text);
struct part part_of_buf(const struct buf *buf);

struct outgoing {
    enum message_kind kind;
    struct part parts[MESSAGE_PARTS_MAX];
};

struct message {
    enum message_kind kind;
    struct buf parts[MESSAGE_PARTS_MAX]; /* an absent one has no `data` */
};

void message_done(struct message *message);
/* False, and `out` untouched, unless the part has exactly that size. */
bool message_value(const struct message *message, size_t part, void *out, size_t size);
/* Fills `err` from a MESSAGE_ERROR, and returns -1. */
int message_error(const struct message *message, struct error *err);

/* These fail with errno set: EAGAIN after the socket's timeout, EPIPE once the peer has gone. */
int wire_send(int socket, const struct outgoing *message);
int wire_send_error(int socket, const struct error *err);
/* `message` starts as `{0}`, and needs message_done() even after a failure. */
int wire_receive(int socket, struct message *message);

/* The kind with that code. One that no shared table lists is made, and lasts for ever. */
const struct error_kind *error_kind_find(const char *code, unsigned status);
