/* The routes that give a version of a table: its snapshot and its files. */
#include <inttypes.h>
#include <string.h>

#include "daemon/catalog/reader.h"
#include "daemon/catalog/time_travel.h"
#include "daemon/fronts/rest/routes.h"
#include "proto/predicate/predicate.h"

/* How much of the list is made, and filtered, in one trip to a thread. */
#define FILES_PIECE_BYTES MIB

static void snapshot_ready(void *context, const struct table_state *state, const struct error *err)
{
    struct rest_call *call = context;

    if (state)
        call->state = (struct table_state){snapshot_ref(state->snapshot), state->anchor};
    if (err || call->then(call, &call->err) < 0)
        call_fail(call, err ? err : &call->err);
}

int call_with_newest(struct rest_call *call, rest_handler *then)
{
    const struct snapshot_query query = {call->storage, call->location, false, NEWEST_VERSION};

    table_state_done(&call->state);
    call->then = then;
    readers_get(call->services->readers, &query, snapshot_ready, call);
    return 0;
}

int call_with_snapshot(struct rest_call *call, rest_handler *then, struct error *err)
{
    const char *timestamp = call_query(call, "timestamp");
    struct snapshot_query query = {call->storage, call->location, timestamp != NULL,
                                   NEWEST_VERSION};

    if (timestamp && call_query(call, "version"))
        return error_set(err, ERR_INVALID_ARGUMENT, "give 'version' or 'timestamp', not both");
    if (call_query_int(call, "version", 0, NEWEST_VERSION - 1, &query.at, err) < 0 ||
        (timestamp && timestamp_parse(timestamp, &query.at, err) < 0))
        return -1;
    call->then = then;
    readers_get(call->services->readers, &query, snapshot_ready, call);
    return 0;
}

static int reply_snapshot(struct rest_call *call, UNUSED struct error *err)
{
    const struct snapshot *snapshot = call->state.snapshot;
    const struct snapshot_summary *summary = snapshot_summary(snapshot);
    struct version_time time = table_state_time(&call->state);
    json_t *records = summary->num_records < 0 ? json_null() : json_integer(summary->num_records);

    return call_reply(
        call, 200,
        json_pack("{sI sI ss sO sO sI sI so so so}", "version", (json_int_t)summary->version,
                  "timestamp", (json_int_t)time.epoch_ms, "timestamp_source", time.source,
                  "protocol", summary->protocol, "metadata", summary->metadata, "num_files",
                  (json_int_t)summary->num_files, "size_bytes", (json_int_t)summary->size_bytes,
                  "num_records", records, "transactions", snapshot_transactions(snapshot),
                  "domain_metadata", snapshot_domains(snapshot)));
}

int get_snapshot(struct rest_call *call, struct error *err)
{
    return call_with_snapshot(call, reply_snapshot, err);
}

/* A thread makes the next piece while the loop sends this one. */
struct file_stream {
    struct rest_call *call;
    struct buf sending;
    size_t sent;
    bool making;
    bool closed;

    /* The thread's while `making`. */
    struct predicate *predicate;
    size_t cursor;
    bool more;
    struct buf made;
};

static void stream_free(struct file_stream *stream)
{
    predicate_free(stream->predicate);
    call_free(stream->call);
    buf_done(&stream->sending);
    buf_done(&stream->made);
    free(stream);
}

static void make_piece(void *context)
{
    struct file_stream *stream = context;

    buf_truncate(&stream->made, 0);
    stream->more = snapshot_write_files(stream->call->state.snapshot, &stream->cursor,
                                        FILES_PIECE_BYTES, &stream->made);
    if (stream->predicate)
        predicate_filter(stream->predicate, &stream->made);
}

static void piece_made(void *context)
{
    struct file_stream *stream = context;

    stream->making = false;
    if (stream->closed)
        stream_free(stream);
    else
        http_resume_reply(stream->call->exchange);
}

static ssize_t read_files(void *context, char *out, size_t capacity)
{
    struct file_stream *stream = context;

    if (stream->sent == stream->sending.length && !stream->making) {
        struct buf spent = stream->sending;
        stream->sending = stream->made;
        stream->sent = 0;
        stream->made = spent;
        buf_truncate(&stream->made, 0);
        stream->making = stream->more;
        if (stream->making)
            lane_run(stream->call->storage->read_lane, make_piece, piece_made, stream);
    }
    size_t length = MIN(capacity, stream->sending.length - stream->sent);
    if (length == 0)
        return stream->making ? HTTP_STREAM_WAIT : HTTP_STREAM_END;
    memcpy(out, stream->sending.data + stream->sent, length);
    stream->sent += length;
    return (ssize_t)length;
}

static void close_files(void *context)
{
    struct file_stream *stream = context;

    stream->closed = true;
    if (!stream->making)
        stream_free(stream);
}

static int reply_files(struct rest_call *call, struct error *err)
{
    const char *where = call_query(call, "where");
    CLEANUP(freep) char *version = xasprintf("%" PRId64, call->state.anchor.version);
    struct predicate *predicate = NULL;

    if (where && predicate_parse(where, call->state.snapshot, &predicate, err) < 0)
        return -1;
    struct file_stream *stream = xmalloc(sizeof(*stream));
    *stream = (struct file_stream){.call = call, .predicate = predicate, .more = true};
    http_add_header(call->exchange, "Delta-Table-Version", version);
    http_reply_stream(call->exchange, 200, "application/x-ndjson", -1,
                      &(struct http_source){read_files, close_files, stream});
    return 0;
}

int get_files(struct rest_call *call, struct error *err)
{
    return call_with_snapshot(call, reply_files, err);
}
