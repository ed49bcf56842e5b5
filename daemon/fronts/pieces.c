#include "daemon/fronts/pieces.h"

struct piece_stream {
    struct front_call *call;
    struct lane *lane;
    struct piece_maker maker;
    struct buf sending;
    size_t sent;
    bool making;
    bool closed;

    /* The thread's while `making`. */
    enum piece_result result;
    struct buf made;
};

static void stream_free(struct piece_stream *stream)
{
    if (stream->maker.release)
        stream->maker.release(stream->maker.context);
    call_free(stream->call);
    buf_done(&stream->sending);
    buf_done(&stream->made);
    free(stream);
}

static void make_piece(void *context)
{
    struct piece_stream *stream = context;

    stream->result = stream->maker.make(stream->call, stream->maker.context, &stream->made);
}

static void piece_made(void *context)
{
    struct piece_stream *stream = context;

    stream->making = false;
    if (stream->closed)
        stream_free(stream);
    else
        http_resume_reply(stream->call->exchange);
}

static ssize_t read_pieces(void *context, char *out, size_t capacity)
{
    struct piece_stream *stream = context;

    if (stream->sent == stream->sending.length && !stream->making) {
        struct buf spent = stream->sending;
        stream->sending = stream->made;
        stream->sent = 0;
        stream->made = spent;
        buf_truncate(&stream->made, 0);
        stream->making = stream->result == PIECE_MORE;
        if (stream->making)
            lane_run(stream->lane, make_piece, piece_made, stream);
    }
    size_t length = MIN(capacity, stream->sending.length - stream->sent);
    if (length == 0 && stream->making)
        return HTTP_STREAM_WAIT;
    if (length == 0)
        return stream->result == PIECE_LAST ? HTTP_STREAM_END : HTTP_STREAM_ABORT;
    memcpy(out, stream->sending.data + stream->sent, length);
    stream->sent += length;
    return (ssize_t)length;
}

static void close_pieces(void *context)
{
    struct piece_stream *stream = context;

    stream->closed = true;
    if (!stream->making)
        stream_free(stream);
}

void call_reply_pieces_on(struct front_call *call, struct lane *lane, unsigned status,
                          const char *content_type, const struct piece_maker *maker)
{
    struct piece_stream *stream = xmalloc(sizeof(*stream));

    *stream =
        (struct piece_stream){.call = call, .lane = lane, .maker = *maker, .result = PIECE_MORE};
    http_reply_stream(call->exchange, status, content_type, -1,
                      &(struct http_source){read_pieces, close_pieces, stream});
}

int call_reply_pieces(struct front_call *call, const char *content_type,
                      const struct piece_maker *maker)
{
    call_reply_pieces_on(call, call->storage->read_lane, 200, content_type, maker);
    return 0;
}
