#include "daemon/fronts/gateway/transfer.h"

#include <string.h>
#include <sys/queue.h>

#include "daemon/fronts/gateway/curl_loop.h"
#include "lib/text.h"

#define BLOCK_BYTES (256 * KIB) /* one read or write of a streamed body */
#define QUEUE_BYTES_MAX (2 * BLOCK_BYTES)
#define ERROR_BODY_BYTES_MAX (64 * KIB)
#define REPLY_HEADERS_MAX 1024
#define GATHERED_BYTES_MAX (1024 * MIB) /* of all replies together */
#define WATCHDOG_PERIOD_MS 200

struct transfers {
    struct curl_loop *driver;
    uv_timer_t watchdog;
    LIST_HEAD(, transfer) running;
    TAILQ_HEAD(, transfer) changed;
    size_t gathered_bytes;
};

struct transfer {
    struct transfers *transfers;
    LIST_ENTRY(transfer) running_link;
    TAILQ_ENTRY(transfer) changed_link;
    bool is_changed;
    void (*changed)(void *context);
    void *context;

    struct store *store;
    CURL *curl;
    struct curl_slist *sent_headers;
    int paused;
    unsigned sends;
    uint64_t progress_ms;

    struct buf outgoing;
    size_t outgoing_taken;
    int64_t unsent_bytes;
    bool streams_body;

    struct transfer_reply reply;
    size_t reply_taken;
    struct {
        char *at;
        size_t room;
    } reader; /* the rest of the buffer of a transfer_read() in progress */
    size_t reply_bytes_max;
    bool may_stream_reply;
    size_t gathered_bytes;
    struct error err;
};

static void note_progress(struct transfer *transfer)
{
    transfer->progress_ms = uv_now(transfer->transfers->watchdog.loop);
}

static void note_change(struct transfer *transfer)
{
    if (!transfer->is_changed)
        TAILQ_INSERT_TAIL(&transfer->transfers->changed, transfer, changed_link);
    transfer->is_changed = true;
}

static void set_paused(struct transfer *transfer, int paused)
{
    if (transfer->paused == paused || transfer->reply.ended)
        return;
    transfer->paused = paused;
    note_progress(transfer);
    curl_easy_pause(transfer->curl, paused);
}

/* Drops what has been taken from a queue, once that costs little next to what went through. */
static void compact(struct buf *queue, size_t *taken)
{
    size_t rest = queue->length - *taken;

    if (*taken == 0 || *taken < rest)
        return;
    memmove(queue->data, queue->data + *taken, rest);
    buf_truncate(queue, rest);
    *taken = 0;
}

static size_t queued_bytes(const struct transfer *transfer)
{
    return transfer->outgoing.length - transfer->outgoing_taken;
}

static size_t send_body(char *out, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t length = MIN(size * count, queued_bytes(transfer));

    note_progress(transfer);
    if (length == 0 && transfer->unsent_bytes > 0) {
        transfer->paused |= CURLPAUSE_SEND;
        return CURL_READFUNC_PAUSE;
    }
    memcpy(out, buf_text(&transfer->outgoing) + transfer->outgoing_taken, length);
    transfer->outgoing_taken += length;
    transfer->unsent_bytes -= (int64_t)length;
    if (transfer->streams_body) {
        compact(&transfer->outgoing, &transfer->outgoing_taken);
        note_change(transfer);
    }
    return length;
}

static int rewind_body(void *context, curl_off_t offset, int origin)
{
    struct transfer *transfer = context;

    if (transfer->streams_body || offset != 0 || origin != SEEK_SET)
        return CURL_SEEKFUNC_FAIL;
    transfer->outgoing_taken = 0;
    transfer->unsent_bytes = (int64_t)transfer->outgoing.length;
    return CURL_SEEKFUNC_OK;
}

/* curl sends a request again, unasked, when a reused connection dies without an answer. */
static int count_send(void *context, UNUSED char *peer, UNUSED char *local, UNUSED int peer_port,
                      UNUSED int local_port)
{
    ((struct transfer *)context)->sends++;
    return CURL_PREREQFUNC_OK;
}

static bool streams_reply(const struct transfer *transfer)
{
    const struct transfer_reply *reply = &transfer->reply;

    return transfer->may_stream_reply && reply->status / 100 == 2 &&
           (reply->length < 0 || reply->length > (int64_t)transfer->reply_bytes_max);
}

static void end_headers(struct transfer *transfer)
{
    curl_off_t length = -1;
    const char *text = header_list_get(&transfer->reply.headers, "content-length");
    long status = 0;

    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status < 200) {
        header_list_done(&transfer->reply.headers);
        return;
    }
    if (text && !header_list_get(&transfer->reply.headers, "transfer-encoding"))
        text_to_int64(text, &length);
    if (transfer->sends > 1 && (status == 409 || status == 412))
        error_format(&transfer->err, ERR_STORE_UNAVAILABLE,
                     "the store's answer was lost, and the request may have taken effect");
    transfer->reply.status = (unsigned)status;
    transfer->reply.length = MAX(length, -1);
    if (streams_reply(transfer))
        note_change(transfer);
}

static size_t receive_header(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    CLEANUP(freep) char *line = xmemdup(data, size * count);
    char *value = text_trim(line);

    note_progress(transfer);
    if (transfer->reply.headers.count > REPLY_HEADERS_MAX)
        return 0;
    if (transfer->reply.status == 0 && *value == '\0') {
        end_headers(transfer);
    } else if (transfer->reply.status == 0) {
        const char *name = strsep(&value, ":");
        if (value)
            header_list_add(&transfer->reply.headers, name, text_trim(value));
    }
    return size * count;
}

static int charge(struct transfer *transfer, size_t length)
{
    bool succeeded = transfer->reply.status / 100 == 2;
    size_t bytes_max = succeeded ? transfer->reply_bytes_max : ERROR_BODY_BYTES_MAX;

    if (transfer->gathered_bytes + length > bytes_max ||
        (succeeded && transfer->reply.length > (int64_t)bytes_max))
        return error_set(&transfer->err, succeeded ? ERR_TOO_LARGE : ERR_STORE_UNAVAILABLE,
                         "the store's reply is larger than the limit of %zu bytes", bytes_max);
    if (transfer->transfers->gathered_bytes + length > GATHERED_BYTES_MAX)
        return error_set(&transfer->err, ERR_UNAVAILABLE,
                         "too many large requests are in progress");
    transfer->gathered_bytes += length;
    transfer->transfers->gathered_bytes += length;
    return 0;
}

static size_t receive_body(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t length = size * count;

    note_progress(transfer);
    if (!streams_reply(transfer) && charge(transfer, length) < 0)
        return 0;

    size_t direct = MIN(length, transfer->reader.room);
    if (direct > 0)
        transfer->reader.at = mempcpy(transfer->reader.at, data, direct);
    transfer->reader.room -= direct;
    buf_append(&transfer->reply.body, data + direct, length - direct);
    if (!streams_reply(transfer))
        return length;
    if (direct < length)
        note_change(transfer);
    /* Unless paused from in here, libcurl reads up to a hundred blocks in a turn. It still hands
     * over the rest of this one. It answers a pause of receiving alone with a further read. */
    if (transfer->reader.room < BLOCK_BYTES / 2)
        set_paused(transfer, CURLPAUSE_ALL);
    return length;
}

static void count_request(const struct transfer *transfer)
{
    unsigned status = transfer->reply.status;

    store_count_request(transfer->store, &transfer->err);
    if (!transfer->err.kind &&
        ((status >= 500 && status != 501) || status == 401 || status == 403 || status == 429))
        transfer->store->errors++;
}

/* `transfer->err` is set if it failed. */
static void end(struct transfer *transfer)
{
    count_request(transfer);
    curl_multi_remove_handle(curl_loop_multi(transfer->transfers->driver), transfer->curl);
    LIST_REMOVE(transfer, running_link);
    transfer->reply.ended = true;
    transfer->reply.err = transfer->err.kind ? &transfer->err : NULL;
    note_change(transfer);
}

static void forget_change(struct transfer *transfer)
{
    if (transfer->is_changed)
        TAILQ_REMOVE(&transfer->transfers->changed, transfer, changed_link);
    transfer->is_changed = false;
}

static void report_changes(void *context)
{
    struct transfers *transfers = context;
    struct transfer *transfer;
    const CURLMsg *message;
    int waiting;

    while ((message = curl_multi_info_read(curl_loop_multi(transfers->driver), &waiting))) {
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&transfer);
        if (message->data.result != CURLE_OK && !transfer->err.kind)
            error_format(&transfer->err, ERR_STORE_UNAVAILABLE, "the store did not answer: %s",
                         curl_easy_strerror(message->data.result));
        end(transfer);
    }
    while ((transfer = TAILQ_FIRST(&transfers->changed))) {
        forget_change(transfer);
        transfer->changed(transfer->context);
    }
}

static void watch_progress(uv_timer_t *handle)
{
    struct transfers *transfers = handle->data;

    for (struct transfer *transfer = LIST_FIRST(&transfers->running), *next; transfer;
         transfer = next) {
        int64_t timeout_ms = s3_timeout_ms(transfer->store);

        next = LIST_NEXT(transfer, running_link);
        /* A slow client's bytes go on without filling a block, lest the store give up. */
        if (queued_bytes(transfer) > 0)
            set_paused(transfer, transfer->paused & ~CURLPAUSE_SEND);
        if (transfer->paused ||
            (int64_t)(uv_now(handle->loop) - transfer->progress_ms) < timeout_ms)
            continue;
        error_format(&transfer->err, ERR_STORE_UNAVAILABLE, "the store stood still for %lld ms",
                     (long long)timeout_ms);
        end(transfer);
    }
    if (LIST_EMPTY(&transfers->running))
        uv_timer_stop(handle);
    curl_loop_wake(transfers->driver);
}

static void configure(struct transfer *transfer)
{
    CURL *curl = transfer->curl;

    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, send_body);
    curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, count_send);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, rewind_body);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)transfer->unsent_bytes);
    if (transfer->streams_body)
        curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)BLOCK_BYTES);
    if (transfer->may_stream_reply)
        curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BLOCK_BYTES);
}

int transfer_start(struct transfers *transfers, const struct transfer_plan *plan,
                   struct transfer **ret_transfer, struct error *err)
{
    struct curl_slist *headers = NULL;
    CURL *curl = curl_easy_init();

    if (!curl)
        abort();
    if (s3_request_prepare(plan->store, &plan->request, curl, &headers, err) < 0) {
        curl_easy_cleanup(curl);
        return -1;
    }

    struct transfer *transfer = xmalloc(sizeof(*transfer));
    *transfer = (struct transfer){
        .transfers = transfers,
        .changed = plan->changed,
        .context = plan->context,
        .store = plan->store,
        .curl = curl,
        .sent_headers = headers,
        .outgoing = plan->body ? buf_move(plan->body) : (struct buf){0},
        .streams_body = plan->streamed_bytes > 0,
        .reply_bytes_max = plan->reply_bytes_max,
        .may_stream_reply = plan->may_stream_reply,
    };
    transfer->unsent_bytes = plan->streamed_bytes + (int64_t)transfer->outgoing.length;
    configure(transfer);
    note_progress(transfer);
    if (curl_multi_add_handle(curl_loop_multi(transfers->driver), curl) != CURLM_OK)
        abort(); /* out of memory */
    LIST_INSERT_HEAD(&transfers->running, transfer, running_link);
    if (!uv_is_active((uv_handle_t *)&transfers->watchdog))
        uv_timer_start(&transfers->watchdog, watch_progress, WATCHDOG_PERIOD_MS,
                       WATCHDOG_PERIOD_MS);
    *ret_transfer = transfer;
    return 0;
}

struct transfer_reply *transfer_reply(struct transfer *transfer)
{
    return &transfer->reply;
}

struct buf *transfer_queue(struct transfer *transfer)
{
    return &transfer->outgoing;
}

void transfer_queued(struct transfer *transfer)
{
    if ((int64_t)queued_bytes(transfer) >= MIN((int64_t)BLOCK_BYTES, transfer->unsent_bytes))
        set_paused(transfer, transfer->paused & ~CURLPAUSE_SEND);
}

bool transfer_has_room(const struct transfer *transfer)
{
    return queued_bytes(transfer) < QUEUE_BYTES_MAX;
}

/* While the store is ahead, its bytes wait in the socket and go from there straight to the reader,
 * which saves a copy through the queue. */
static size_t read_direct(struct transfer *transfer, char *out, size_t capacity)
{
    transfer->reader.at = out;
    transfer->reader.room = capacity;
    set_paused(transfer, CURLPAUSE_CONT);
    curl_loop_read_now(transfer->transfers->driver, transfer->curl);
    transfer->reader.room = 0;
    return (size_t)(transfer->reader.at - out);
}

size_t transfer_read(struct transfer *transfer, char *out, size_t capacity)
{
    struct buf *queue = &transfer->reply.body;
    size_t length = MIN(capacity, queue->length - transfer->reply_taken);

    if (length == 0)
        return transfer->reply.ended ? 0 : read_direct(transfer, out, capacity);
    memcpy(out, queue->data + transfer->reply_taken, length);
    transfer->reply_taken += length;
    compact(queue, &transfer->reply_taken);
    return length;
}

static bool quotes_field(const char *text, const char *header, const char *label, const char *ends)
{
    const char *field = strcasestr(header, label);

    if (!field)
        return false;
    field += strlen(label);
    field += strspn(field, " ");
    return memmem(text, strlen(text), field, strcspn(field, ends)) != NULL;
}

bool transfer_is_quoted(const struct transfer *transfer, const char *text)
{
    for (const struct curl_slist *line = transfer->sent_headers; line; line = line->next)
        if (quotes_field(text, line->data, "Credential=", "/") ||
            quotes_field(text, line->data, "Signature=", ",") ||
            quotes_field(text, line->data, "x-amz-security-token:", ""))
            return true;
    return false;
}

void transfer_free(struct transfer *transfer)
{
    if (!transfer)
        return;
    if (!transfer->reply.ended)
        end(transfer);
    curl_easy_cleanup(transfer->curl);
    forget_change(transfer);
    transfer->transfers->gathered_bytes -= transfer->gathered_bytes;
    curl_slist_free_all(transfer->sent_headers);
    header_list_done(&transfer->reply.headers);
    buf_done(&transfer->reply.body);
    buf_done(&transfer->outgoing);
    free(transfer);
}

struct transfers *transfers_new(uv_loop_t *loop)
{
    struct transfers *transfers = xcalloc(1, sizeof(*transfers));

    transfers->driver = curl_loop_new(loop, report_changes, transfers);
    TAILQ_INIT(&transfers->changed);
    uv_timer_init(loop, &transfers->watchdog);
    transfers->watchdog.data = transfers;
    return transfers;
}

void transfers_stop(struct transfers *transfers)
{
    struct transfer *transfer;

    while ((transfer = LIST_FIRST(&transfers->running))) {
        error_format(&transfer->err, ERR_UNAVAILABLE, "deltad is stopping");
        end(transfer);
    }
    report_changes(transfers);
}

static void free_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void transfers_free(struct transfers *transfers)
{
    if (!transfers)
        return;
    curl_loop_free(transfers->driver);
    uv_close((uv_handle_t *)&transfers->watchdog, free_closed);
}
