#include "lib/store/transport.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/text.h"

#define CONNECT_MS_MAX 5000
/* S3 closes a connection that has been idle for about this long. */
#define IDLE_CONNECTION_SECONDS_MAX 20L
#define POLL_MS_MAX 1000

struct transfer {
    struct exchange *exchange;
    size_t body_offset;
    size_t received;
    int64_t moved_at_ms;
    bool too_large;
};

struct channel *channel_new(void)
{
    struct channel *channel = xmalloc(sizeof(*channel));

    *channel = (struct channel){.curl = curl_easy_init(), .multi = curl_multi_init()};
    if (!channel->curl || !channel->multi)
        abort();
    return channel;
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    curl_easy_cleanup(channel->curl);
    curl_multi_cleanup(channel->multi);
    free(channel);
}

static void configure_certificates(CURL *curl, const char *ca_file)
{
    if (ca_file) {
        /* libcurl caches a parsed file only when there is no folder beside it. */
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    } else if (curl_version_info(CURLVERSION_NOW)->capath) {
        /* The hashed folder gives the one certificate needed; the bundle is parsed whole. */
        curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    }
}

void transport_configure(CURL *curl, const char *method, const char *url, const char *ca_file,
                         int64_t connect_timeout_ms)
{
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "deltad/" DELTAD_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_NODELAY, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, IDLE_CONNECTION_SECONDS_MAX);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
                     (long)MIN(connect_timeout_ms, CONNECT_MS_MAX));
    configure_certificates(curl, ca_file);

    if (strcmp(method, "HEAD") == 0) {
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    } else if (strcmp(method, "PUT") == 0 || strcmp(method, "POST") == 0) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)0);
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
}

int transport_add_header(struct curl_slist **headers, const char *name, const char *value,
                         struct error *err)
{
    if (!text_is_token(name))
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' cannot be the name of a header", name);
    for (const char *at = value; *at; at++)
        if (iscntrl((unsigned char)*at) && *at != '\t')
            return error_set(err, ERR_INVALID_ARGUMENT, "header %s has a control character", name);

    /* To libcurl, `name:` means "send none" and `name;` means "send it empty". */
    value += strspn(value, " \t");
    CLEANUP(freep) char *line = xasprintf("%s%s%s", name, *value ? ": " : ";", value);
    *headers = curl_slist_append(*headers, line);
    if (!*headers)
        abort();
    return 0;
}

static int on_request(void *context, UNUSED char *peer, UNUSED char *local, UNUSED int peer_port,
                      UNUSED int local_port)
{
    struct transfer *transfer = context;

    if (clock_steady_ms() >= transfer->exchange->deadline_ms)
        return CURL_PREREQFUNC_ABORT;
    transfer->exchange->sends++;
    return CURL_PREREQFUNC_OK;
}

static size_t on_read(char *out, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    size_t length = MIN(size * count, transfer->exchange->body_length - transfer->body_offset);

    if (length > 0)
        memcpy(out, (const char *)transfer->exchange->body + transfer->body_offset, length);
    /* The first piece only fills a socket's buffer, which says nothing of the server. */
    if (transfer->body_offset > 0)
        transfer->moved_at_ms = clock_steady_ms();
    transfer->body_offset += length;
    return length;
}

static int on_seek(void *context, curl_off_t offset, int origin)
{
    struct transfer *transfer = context;

    if (origin != SEEK_SET || offset < 0 || (size_t)offset > transfer->exchange->body_length)
        return CURL_SEEKFUNC_FAIL;
    transfer->body_offset = (size_t)offset;
    return CURL_SEEKFUNC_OK;
}

static size_t on_write(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;

    transfer->received += size * count;
    transfer->too_large = transfer->received > transfer->exchange->reply_bytes_max;
    if (transfer->too_large)
        return CURL_WRITEFUNC_ERROR;
    buf_append(transfer->exchange->reply, data, size * count);
    transfer->moved_at_ms = clock_steady_ms();
    return size * count;
}

static void attach(CURL *curl, struct transfer *transfer)
{
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, on_request);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(curl, CURLOPT_READDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, on_seek);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_write);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)transfer->exchange->body_length);
}

/* curl_easy_perform(), but noticing a stall to the millisecond rather than the second. */
static CURLcode perform(struct channel *channel, const struct transfer *transfer,
                        int64_t patience_ms)
{
    CURLcode result = CURLE_FAILED_INIT;
    int count = 0;

    if (curl_multi_add_handle(channel->multi, channel->curl) != CURLM_OK)
        return result;
    while (curl_multi_perform(channel->multi, &count) == CURLM_OK) {
        const CURLMsg *done = curl_multi_info_read(channel->multi, &count);
        int64_t left_ms = transfer->moved_at_ms + patience_ms - clock_steady_ms();

        if (done || left_ms <= 0) {
            result = done ? done->data.result : CURLE_OPERATION_TIMEDOUT;
            break;
        }
        if (curl_multi_poll(channel->multi, NULL, 0, (int)MIN(left_ms, POLL_MS_MAX), NULL) !=
            CURLM_OK)
            break;
    }
    curl_multi_remove_handle(channel->multi, channel->curl);
    return result;
}

int channel_exchange(struct channel *channel, struct exchange *exchange, struct error *err)
{
    struct transfer transfer = {.exchange = exchange, .moved_at_ms = clock_steady_ms()};
    char detail[CURL_ERROR_SIZE] = "";

    exchange->sends = 0;
    attach(channel->curl, &transfer);
    curl_easy_setopt(channel->curl, CURLOPT_ERRORBUFFER, detail);
    CURLcode result = perform(channel, &transfer, exchange->deadline_ms - transfer.moved_at_ms);
    curl_easy_setopt(channel->curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(channel->curl, CURLINFO_RESPONSE_CODE, &exchange->status);

    if (result == CURLE_OK)
        return 0;
    if (transfer.too_large)
        return error_set(err, ERR_TOO_LARGE, "the reply has more than %zu bytes",
                         exchange->reply_bytes_max);
    if (result == CURLE_OPERATION_TIMEDOUT || result == CURLE_ABORTED_BY_CALLBACK)
        return error_set(err, ERR_STORE_UNAVAILABLE, "timed out %s",
                         exchange->sends > 0 ? "waiting for the server" : "connecting");
    bool untrusted = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    return error_set(err, untrusted ? ERR_STORE_REFUSED : ERR_STORE_UNAVAILABLE, "%s",
                     *detail ? detail : curl_easy_strerror(result));
}

const char *channel_header(struct channel *channel, const char *name)
{
    struct curl_header *header = NULL;

    if (curl_easy_header(channel->curl, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return header->value;
}

void mask_secret(char *text, const char *secret)
{
    size_t length = secret ? strlen(secret) : 0;

    for (; length > 0 && (text = strstr(text, secret)); text += length)
        memset(text, '*', length);
}
