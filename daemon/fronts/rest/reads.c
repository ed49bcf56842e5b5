/* The routes that read a table's log. */
#include <inttypes.h>
#include <string.h>

#include "daemon/catalog/cache.h"
#include "daemon/catalog/history.h"
#include "daemon/fronts/rest/routes.h"

#define HISTORY_ENTRIES_DEFAULT 100
#define FILES_PIECE_BYTES (128 * KIB)

static int load_state(struct rest_call *call, struct error *err)
{
    struct snapshot_cache *cache = call->services->cache;

    /* An old version stays readable when the newest is not, and is not worth loading that for. */
    if (call->asked.version == NEWEST_VERSION || call->asked.version == call->known_version) {
        if (cache_load(cache, &call->log, &call->state, err) == 0) {
            call->newest_version = call->state.anchor.version;
            if (call->asked.version == NEWEST_VERSION ||
                call->asked.version == call->newest_version)
                return 0;
            table_state_done(&call->state);
        } else if (call->asked.version == NEWEST_VERSION) {
            return -1;
        }
    }
    return table_load(&call->log, call->asked.version, &call->state, err);
}

static int with_snapshot(struct rest_call *call, rest_handler *then, struct error *err)
{
    call->asked.version = NEWEST_VERSION;
    if (call_query_int(call, "version", 0, NEWEST_VERSION - 1, &call->asked.version, err) < 0)
        return -1;
    return call_offload(call, load_state, then, err);
}

static int reply_snapshot(struct rest_call *call, UNUSED struct error *err)
{
    const struct snapshot_summary *summary = snapshot_summary(call->state.snapshot);

    return call_reply(call, 200,
                      json_pack("{sI sI sO sO sI sI}", "version", (json_int_t)summary->version,
                                "timestamp", (json_int_t)table_state_timestamp_ms(&call->state),
                                "protocol", summary->protocol, "metadata", summary->metadata,
                                "num_files", (json_int_t)summary->num_files, "size_bytes",
                                (json_int_t)summary->size_bytes));
}

int get_snapshot(struct rest_call *call, struct error *err)
{
    return with_snapshot(call, reply_snapshot, err);
}

struct file_stream {
    struct rest_call *call;
    size_t cursor;
    bool more;
    size_t sent; /* of the call's `reply` */
};

static ssize_t read_files(void *context, char *out, size_t capacity)
{
    struct file_stream *stream = context;
    struct buf *piece = &stream->call->reply;

    while (stream->sent == piece->length) {
        if (!stream->more)
            return HTTP_STREAM_END;
        buf_truncate(piece, 0);
        stream->sent = 0;
        stream->more = snapshot_write_files(stream->call->state.snapshot, &stream->cursor,
                                            FILES_PIECE_BYTES, piece);
    }
    size_t length = MIN(capacity, piece->length - stream->sent);
    memcpy(out, piece->data + stream->sent, length);
    stream->sent += length;
    return (ssize_t)length;
}

static void close_files(void *context)
{
    struct file_stream *stream = context;

    call_free(stream->call);
    free(stream);
}

static int reply_files(struct rest_call *call, UNUSED struct error *err)
{
    struct file_stream *stream = xmalloc(sizeof(*stream));
    CLEANUP(freep) char *version = xasprintf("%" PRId64, call->state.anchor.version);

    *stream = (struct file_stream){.call = call, .more = true};
    http_add_header(call->exchange, "Delta-Table-Version", version);
    http_reply_stream(call->exchange, 200, "application/x-ndjson", -1,
                      &(struct http_source){read_files, close_files, stream});
    return 0;
}

int get_files(struct rest_call *call, struct error *err)
{
    return with_snapshot(call, reply_files, err);
}

static int write_history(struct rest_call *call, struct error *err)
{
    int64_t next = NO_VERSION;

    if (call_find_newest(call, err) < 0)
        return -1;
    buf_puts(&call->reply, "{\"history\":");
    if (history_page(&call->log, MIN(call->asked.version, call->newest_version), call->asked.limit,
                     &call->reply, &next, err) < 0)
        return -1;
    if (next == NO_VERSION)
        buf_puts(&call->reply, ",\"next_page_token\":null}\n");
    else
        buf_printf(&call->reply, ",\"next_page_token\":\"%" PRId64 "\"}\n", next);
    return 0;
}

static int reply_written(struct rest_call *call, UNUSED struct error *err)
{
    return call_reply_buffer(call, "application/json");
}

int get_history(struct rest_call *call, struct error *err)
{
    call->asked.version = NEWEST_VERSION;
    call->asked.limit = HISTORY_ENTRIES_DEFAULT;
    if (call_query_int(call, "limit", 1, PAGE_ENTRIES_MAX, &call->asked.limit, err) < 0 ||
        call_query_int(call, "page_token", 0, NEWEST_VERSION, &call->asked.version, err) < 0)
        return -1;
    return call_offload(call, write_history, reply_written, err);
}
