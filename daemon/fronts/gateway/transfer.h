/* One request to a store, on the event loop. Either body may stream through a bounded queue: a full
 * queue holds up whoever fills it. A transfer fails when the store keeps it waiting for the
 * storage's timeout; time spent waiting for the client does not count. */
#pragma once

#include "daemon/fronts/headers.h"
#include "lib/store/s3_request.h"

struct transfers;
struct transfer;

struct transfers *transfers_new(uv_loop_t *loop);
/* Fails the transfers that are running, and tells their owners. */
void transfers_stop(struct transfers *transfers);
/* Every transfer must have been freed. The memory goes when the loop next runs. */
void transfers_free(struct transfers *transfers);

struct transfer_plan {
    struct store *store;
    struct s3_request request;
    /* A whole body, which is taken, and sent again if a reused connection turns out dead. */
    struct buf *body;
    /* Otherwise the length of a body to come through transfer_queue(); 0 for none. */
    int64_t streamed_bytes;
    /* The reply's body is gathered up to this size. */
    size_t reply_bytes_max;
    /* A success that is larger, or of unknown length, then comes through transfer_read(). */
    bool may_stream_reply;
    /* Called when the transfer has ended or a queue has moved, never from inside a call to this
     * module. It may free the transfer. */
    void (*changed)(void *context);
    void *context;
};

struct transfer_reply {
    unsigned status; /* 0 until the headers are in */
    struct header_list headers;
    int64_t length;  /* -1 if the store does not say */
    struct buf body; /* when gathered; it may be taken once the transfer has ended */
    bool ended;
    const struct error *err; /* why it ended without a whole reply, or NULL */
};

int transfer_start(struct transfers *transfers, const struct transfer_plan *plan,
                   struct transfer **ret_transfer, struct error *err);
struct transfer_reply *transfer_reply(struct transfer *transfer);

/* Append the next bytes of a streamed body to this buffer, then call transfer_queued(). */
struct buf *transfer_queue(struct transfer *transfer);
void transfer_queued(struct transfer *transfer);
bool transfer_has_room(const struct transfer *transfer);

/* Takes bytes of a streamed reply; 0 when there are none now. */
size_t transfer_read(struct transfer *transfer, char *out, size_t capacity);

/* Whether `text` quotes the key id, signature or token that the request was sent with. */
bool transfer_is_quoted(const struct transfer *transfer, const char *text);

/* Cuts the connection if the transfer has not ended. */
void transfer_free(struct transfer *transfer);
