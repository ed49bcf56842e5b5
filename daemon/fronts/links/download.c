/* The first piece is read before the reply begins, so that its status is right. From then on one
 * piece is sent while the next is read, on a lane that nothing else uses, and no thread waits for
 * a client. If a later read fails or meets other bytes, the connection is cut short. */
#include "daemon/fronts/links/download.h"

#include <inttypes.h>

#include "daemon/fronts/links/range.h"
#include "lib/log.h"

/* Large enough that a store's round trips matter little. */
#define PIECE_BYTES (4 * MIB)
/* Once a storage's downloads hold so much, further pieces are small. */
#define HELD_BYTES_MAX (64 * MIB)
#define SMALL_PIECE_BYTES (128 * KIB)
#define PIECES_WAITING_MAX 4096

struct piece {
    struct buf bytes;
    size_t counted; /* in the storage's `link_bytes` */
};

struct download {
    struct front_call *call;        /* until the reply begins */
    struct http_exchange *exchange; /* NULL once the reply has ended */
    struct storage *storage;
    char *location;
    bool wants_body;
    struct piece sending;
    size_t sent;
    bool is_reading;

    /* The lane's while `is_reading`. */
    struct byte_range range; /* `first` moves on as pieces are read */
    bool is_satisfiable;
    struct store_info info;
    struct piece next;
    int result;
    struct error err;
};

static void piece_done(struct download *download, struct piece *piece)
{
    download->storage->link_bytes -= piece->counted;
    piece->counted = 0;
    buf_done(&piece->bytes);
}

static void download_free(struct download *download)
{
    piece_done(download, &download->sending);
    piece_done(download, &download->next);
    free(download->location);
    free(download);
}

static int read_range(struct download *download, int64_t offset, int64_t length,
                      struct store_info *ret_info)
{
    buf_truncate(&download->next.bytes, 0);
    return store_get_confined(download->storage->store, download->location,
                              &(struct store_range){offset, length}, &download->next.bytes,
                              ret_info, &download->err);
}

static void work_next(void *context)
{
    struct download *download = context;
    struct byte_range *range = &download->range;
    int64_t length = MIN(range->end - range->first, (int64_t)download->next.counted);
    struct store_info info;

    download->result = read_range(download, range->first, length, &info);
    if (download->result == 0 &&
        (info.size != download->info.size || !text_equal(info.etag, download->info.etag)))
        download->result = error_set(&download->err, ERR_UNAVAILABLE,
                                     "%s was replaced while it was being sent", download->location);
}

static void work_first(void *context)
{
    struct download *download = context;
    struct byte_range *range = &download->range;
    bool needs_size = range->suffix >= 0;

    download->result = read_range(
        download, range->first, needs_size ? 1 : (int64_t)download->next.counted, &download->info);
    if (download->result < 0)
        return;
    download->is_satisfiable = byte_range_fit(range, download->info.size);
    if (needs_size && download->is_satisfiable)
        work_next(download);
}

static void start_reading(struct download *download, lane_fn *work, lane_fn *done)
{
    struct storage *storage = download->storage;
    const struct byte_range *range = &download->range;
    int64_t wanted = MAX(range->end - range->first, range->suffix);
    size_t most = storage->link_bytes < HELD_BYTES_MAX ? PIECE_BYTES : SMALL_PIECE_BYTES;

    download->next.counted = download->wants_body ? MIN((size_t)MAX(wanted, 1), most) : 1;
    storage->link_bytes += download->next.counted;
    download->is_reading = true;
    lane_run(storage->link_lane, work, done, download);
}

static void next_done(void *context)
{
    struct download *download = context;

    download->is_reading = false;
    if (!download->exchange) {
        download_free(download);
        return;
    }
    if (download->result < 0)
        log_warning("a download was cut short: %s", download->err.message);
    http_resume_reply(download->exchange);
}

static void take_next(struct download *download)
{
    piece_done(download, &download->sending);
    download->sending = download->next;
    download->sent = 0;
    download->next = (struct piece){0};
    download->range.first += (int64_t)download->sending.bytes.length;
    if (download->range.first < download->range.end)
        start_reading(download, work_next, next_done);
}

static ssize_t read_body(void *context, char *out, size_t capacity)
{
    struct download *download = context;

    if (download->sent == download->sending.bytes.length) {
        if (download->is_reading)
            return HTTP_STREAM_WAIT;
        if (download->result < 0)
            return HTTP_STREAM_ABORT;
        if (download->next.bytes.length == 0)
            return HTTP_STREAM_END;
        take_next(download);
    }
    size_t length = MIN(capacity, download->sending.bytes.length - download->sent);
    memcpy(out, download->sending.bytes.data + download->sent, length);
    download->sent += length;
    return (ssize_t)length;
}

static void close_body(void *context)
{
    struct download *download = context;

    download->exchange = NULL;
    if (!download->is_reading)
        download_free(download);
}

static void refuse(struct download *download)
{
    const int64_t size = download->info.size;

    if (download->result == 0) {
        CLEANUP(freep) char *content_range = xasprintf("bytes */%" PRId64, size);

        http_add_header(download->exchange, "Content-Range", content_range);
        error_set(&download->err, ERR_RANGE_NOT_SATISFIABLE,
                  "the range has none of the file's %" PRId64 " bytes", size);
    }
    call_fail(download->call, &download->err);
    download_free(download);
}

static void first_done(void *context)
{
    struct download *download = context;
    struct http_exchange *exchange = download->exchange;
    const struct byte_range *range = &download->range;

    download->is_reading = false;
    if (download->result < 0 || !download->is_satisfiable) {
        refuse(download);
        return;
    }
    if (range->is_partial) {
        CLEANUP(freep)
        char *content_range = xasprintf("bytes %" PRId64 "-%" PRId64 "/%" PRId64, range->first,
                                        range->end - 1, download->info.size);
        http_add_header(exchange, "Content-Range", content_range);
    }
    http_add_header(exchange, "Accept-Ranges", "bytes");
    http_add_header(exchange, "Cache-Control", "no-store");
    /* The bytes are a user's, and the dashboard has the same origin. */
    http_add_header(exchange, "X-Content-Type-Options", "nosniff");

    struct front_call *call = TAKE(download->call);
    http_reply_stream(exchange, range->is_partial ? 206 : 200, "application/octet-stream",
                      range->end - range->first,
                      &(struct http_source){read_body, close_body, download});
    call_free(call);
}

int download_start(struct front_call *call, struct error *err)
{
    struct http_exchange *exchange = call->exchange;
    bool wants_body = !text_equal(http_request(exchange)->method, "HEAD");
    /* No reply has a validator, so none that `If-Range` gives can match. */
    bool takes_range = wants_body && !http_header(exchange, "If-Range");

    if (lane_pending(call->storage->link_lane) >= PIECES_WAITING_MAX)
        return error_set(err, ERR_UNAVAILABLE, "%d downloads are already waiting for the store",
                         PIECES_WAITING_MAX);
    struct download *download = xcalloc(1, sizeof(*download));
    download->call = call;
    download->exchange = exchange;
    download->storage = call->storage;
    download->location = xstrdup(call->location);
    download->wants_body = wants_body;
    download->range = byte_range_parse(takes_range ? http_header(exchange, "Range") : NULL);
    start_reading(download, work_first, first_done);
    return 0;
}
