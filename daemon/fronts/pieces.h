/* A reply of any length, in little memory: a thread makes the next piece while the loop sends this
 * one. */
#pragma once

#include "daemon/fronts/call.h"

/* About how much to make in one trip to a thread. */
#define PIECE_BYTES MIB

enum piece_result {
    PIECE_MORE,
    PIECE_LAST,
    PIECE_FAILED, /* the connection is cut after it, so that the client sees the body is short */
};

struct piece_maker {
    /* Fills `out`, which is empty and may stay so. */
    enum piece_result (*make)(struct front_call *call, void *context, struct buf *out);
    void (*release)(void *context); /* may be NULL */
    void *context;
};

/* Replies 200, with pieces made on the read lane of the call's storage. Returns 0. */
int call_reply_pieces(struct front_call *call, const char *content_type,
                      const struct piece_maker *maker);
void call_reply_pieces_on(struct front_call *call, struct lane *lane, unsigned status,
                          const char *content_type, const struct piece_maker *maker);
