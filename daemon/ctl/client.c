#include "daemon/ctl/client.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "daemon/ctl/errors.h"
#include "lib/clock.h"
#include "lib/text.h"
#include "lib/uri.h"

#define REPLY_BYTES_MAX (1024 * MIB)
#define PAGE_ENTRIES_MAX 1000
#define RETRY_MS_MIN 100
#define RETRY_MS_MAX 5000

struct client {
    CURL *curl;
    char *url; /* without a trailing slash */
    char *token;
    char *ca_file;
    int64_t timeout_s;
    bool token_is_local;
};

/* One request and its reply. */
struct exchange {
    struct client *client;
    const struct call *call;
    int64_t deadline_ms;       /* 0 for a stream or an upload */
    client_line_fn *take_line; /* NULL keeps the whole body */
    bool unsplit;              /* `take_line` gets the pieces as they come */
    void *context;
    struct error *err;
    struct buf body;
    int64_t uploaded_bytes;
    bool stopped; /* by us, with `err` filled */
    bool sent;    /* deltad may have seen the request */
    int64_t retry_after_ms;
};

static void exchange_done(struct exchange *exchange)
{
    buf_done(&exchange->body);
}

bool is_header_value(const char *text)
{
    for (const char *at = text; *at; at++)
        if (iscntrl((unsigned char)*at))
            return false;
    return *text != '\0' && *text != ' ' && !text_ends_with(text, " ");
}

int client_new(const struct client_options *options, struct client **ret_client, struct error *err)
{
    const char *url = options->url, *token = options->token;
    CLEANUP(freep) char *ca_file = NULL;
    size_t length = strlen(url);

    if (strpbrk(url, "@?#") ||
        (strstr(url, "://") && !text_after(url, "http://") && !text_after(url, "https://")))
        return error_set(err, ERR_USAGE, "the URL must look like http://host:port");
    if (token && !is_header_value(token))
        return error_set(err, ERR_USAGE, "the token must be one line of text, and not empty");
    if (options->ca_file && !(ca_file = realpath(options->ca_file, NULL)))
        return error_set(err, ERR_USAGE, "cannot read %s: %s", options->ca_file, strerror(errno));
    CURL *curl = curl_easy_init();
    if (!curl)
        return error_set(err, ERR_INTERNAL, "libcurl did not start");

    while (length > 0 && url[length - 1] == '/')
        length--;
    *ret_client = xmalloc(sizeof(**ret_client));
    **ret_client = (struct client){
        .curl = curl,
        .url = xasprintf("%s%.*s", strstr(url, "://") ? "" : "http://", (int)length, url),
        .token = xstrdup(token),
        .ca_file = TAKE(ca_file),
        .timeout_s = options->timeout_s,
        .token_is_local = options->token_is_local,
    };
    return 0;
}

struct client_options client_options(const struct client *client)
{
    return (struct client_options){.url = client->url,
                                   .token = client->token_is_local ? NULL : client->token,
                                   .ca_file = client->ca_file,
                                   .timeout_s = client->timeout_s};
}

void client_free(struct client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    free(client->url);
    free(client->token);
    free(client->ca_file);
    free(client);
}

static long reply_status(const struct client *client)
{
    long status = 0;

    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static int take_bytes(struct exchange *exchange, const char *data, size_t length)
{
    struct buf *body = &exchange->body;
    bool by_line = exchange->take_line && reply_status(exchange->client) / 100 == 2;

    if (by_line && exchange->unsplit)
        return exchange->take_line(exchange->context, data, length, exchange->err);
    for (const char *end; by_line && (end = memchr(data, '\n', length)); data = end + 1) {
        buf_append(body, data, (size_t)(end - data));
        if (exchange->take_line(exchange->context, buf_text(body), body->length, exchange->err) < 0)
            return -1;
        buf_truncate(body, 0);
        length -= (size_t)(end - data) + 1;
    }
    buf_append(body, data, length);
    if (body->length > REPLY_BYTES_MAX)
        return error_set(exchange->err, ERR_INTERNAL, "the reply is larger than %zu MiB",
                         REPLY_BYTES_MAX / MIB);
    return 0;
}

static size_t receive(char *data, UNUSED size_t one, size_t length, void *context)
{
    struct exchange *exchange = context;

    exchange->stopped = take_bytes(exchange, data, length) < 0;
    return exchange->stopped ? 0 : length;
}

static size_t supply(char *data, UNUSED size_t one, size_t room, void *context)
{
    struct exchange *exchange = context;
    const struct upload *upload = exchange->call->upload;
    size_t wanted = MIN(room, (size_t)(upload->size_bytes - exchange->uploaded_bytes));
    ssize_t got = pread(upload->fd, data, wanted, exchange->uploaded_bytes);

    if (got < 0 || (got == 0 && wanted > 0)) {
        error_format(exchange->err, ERR_INTERNAL, "cannot read the file: %s",
                     got < 0 ? strerror(errno) : "it has shrunk");
        exchange->stopped = true;
        return CURL_READFUNC_ABORT;
    }
    exchange->uploaded_bytes += got;
    return (size_t)got;
}

/* libcurl starts again if the connection that it reused has closed. */
static int seek_upload(void *context, curl_off_t offset, UNUSED int from_start)
{
    struct exchange *exchange = context;

    exchange->uploaded_bytes = offset;
    return CURL_SEEKFUNC_OK;
}

static void attach_body(struct exchange *exchange)
{
    const struct call *call = exchange->call;
    CURL *curl = exchange->client->curl;

    if (call->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body->length);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, buf_text(call->body));
        return;
    }
    exchange->uploaded_bytes = 0;
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)call->upload->size_bytes);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, supply);
    curl_easy_setopt(curl, CURLOPT_READDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, seek_upload);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, exchange);
}

static void add_header(struct curl_slist **headers, const char *start, const char *value)
{
    CLEANUP(freep) char *line = xasprintf("%s%s", start, value);

    *headers = curl_slist_append(*headers, line);
    if (!*headers)
        abort(); /* out of memory */
}

/* The caller frees the headers once the request is over. */
static struct curl_slist *prepare(struct exchange *exchange)
{
    const struct client *client = exchange->client;
    const struct call *call = exchange->call;
    CLEANUP(freep) char *url = xasprintf("%s%s", client->url, call->target);
    struct curl_slist *headers = NULL;
    CURL *curl = client->curl;

    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "deltactl/" DELTAD_VERSION);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)client->timeout_s);
    if (client->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca_file);
    /* A proxy's loopback is not ours. */
    if (client->token_is_local)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    else if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
    if (exchange->deadline_ms > 0) {
        int64_t left_ms = MAX(exchange->deadline_ms - clock_steady_ms(), RETRY_MS_MIN);
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)left_ms);
    } else {
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)(client->timeout_s + call->wait_s));
    }
    if (call->body || call->upload) {
        attach_body(exchange);
        add_header(&headers,
                   "Content-Type: ", call->content_type ? call->content_type : "application/json");
    }
    if (client->token)
        add_header(&headers, "Authorization: Bearer ", client->token);
    if (call->idempotency_key) {
        CLEANUP(buf_done) struct buf key = {0};
        buf_puts(&key, call->idempotency_key);
        if (call->key_part > 0)
            buf_printf(&key, ":%zu", call->key_part);
        add_header(&headers, "Idempotency-Key: ", buf_text(&key));
    }
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    return headers;
}

static int explain_refusal(const struct exchange *exchange, long status, struct error *err)
{
    json_auto_t *reply = json_loads(buf_text(&exchange->body), 0, NULL);
    const char *code = json_get_text(json_object_get(reply, "error"), "code");
    const char *message = json_get_text(json_object_get(reply, "error"), "message");
    const struct error_kind *kind = error_kind_of_status(status);
    bool lacks_token = status == 401 && !exchange->client->token;

    /* Another server's 404 says nothing about a table. */
    if (!code || !message)
        return error_set(err, kind == ERR_UNAVAILABLE ? kind : ERR_INTERNAL,
                         "%s answered HTTP %ld; is it deltad's API port?", exchange->client->url,
                         status);
    return error_set(err, kind, "%s: %s%s", code, message,
                     lacks_token ? " (set DELTAD_TOKEN or pass --token-file)" : "");
}

static int perform(struct exchange *exchange, struct error *err)
{
    const struct client *client = exchange->client;
    struct curl_slist *headers = prepare(exchange);
    curl_off_t retry_after_s = 0;

    exchange->err = err;
    buf_truncate(&exchange->body, 0);
    CURLcode code = curl_easy_perform(client->curl);
    curl_slist_free_all(headers);

    curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    exchange->retry_after_ms = MIN(MAX(retry_after_s, 0), client->timeout_s) * MS_PER_SECOND;
    long request_bytes = 0;
    curl_easy_getinfo(client->curl, CURLINFO_REQUEST_SIZE, &request_bytes);
    exchange->sent |= code == CURLE_OK || request_bytes > 0;

    if (exchange->stopped)
        return -1;
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(err, ERR_UNAVAILABLE,
                         "the certificate of %s has expired, is for another host, or is from an "
                         "unknown authority (set DELTAD_CA_FILE or pass --ca-file)",
                         client->url);
    if (code != CURLE_OK)
        return error_set(err, code == CURLE_URL_MALFORMAT ? ERR_USAGE : ERR_UNAVAILABLE,
                         "no answer from deltad at %s: %s", client->url, curl_easy_strerror(code));
    long status = reply_status(client);
    return status / 100 == 2 ? 0 : explain_refusal(exchange, status, err);
}

/* Once a commit may have landed, only deltad's verdict on that very commit settles the matter. */
static int perform_commit(struct exchange *exchange, struct error *err)
{
    const struct call *call = exchange->call;
    int64_t deadline_ms = exchange->deadline_ms;
    bool in_doubt = false;

    for (int64_t pause_ms = RETRY_MS_MIN;; pause_ms = MIN(2 * pause_ms, RETRY_MS_MAX)) {
        if (perform(exchange, err) == 0)
            return 0;
        in_doubt |= exchange->sent && (err->kind == ERR_UNAVAILABLE || err->kind == ERR_INTERNAL);
        if (!in_doubt || err->kind == ERR_CONFLICT || err->kind == ERR_INVALID_ARGUMENT)
            return -1;
        if (deadline_ms == 0)
            deadline_ms = clock_steady_ms() + exchange->client->timeout_s * MS_PER_SECOND;
        int64_t wait_ms = MAX(pause_ms, exchange->retry_after_ms);
        if (err->kind != ERR_UNAVAILABLE || clock_steady_ms() + wait_ms >= deadline_ms)
            return error_set(
                err, ERR_IN_DOUBT,
                "%s; to find out, run the same command with --idempotency-key '%s': %s",
                call->doubt ? call->doubt : "the commit may or may not have landed",
                call->idempotency_key, err->message);
        clock_sleep_ms(wait_ms);
    }
}

int client_call(struct client *client, const struct call *call, json_t **ret_reply,
                struct error *err)
{
    CLEANUP(exchange_done)
    struct exchange exchange = {
        .client = client,
        .call = call,
        .deadline_ms = call->upload
                           ? 0
                           : clock_steady_ms() + (client->timeout_s + call->wait_s) * MS_PER_SECOND,
    };

    if ((call->idempotency_key ? perform_commit(&exchange, err) : perform(&exchange, err)) < 0)
        return -1;
    /* Not json_parse_object(): a reply may hold whatever an engine wrote to the log. */
    json_auto_t *reply = json_loads(buf_text(&exchange.body), JSON_ALLOW_NUL, NULL);
    if (!json_is_object(reply))
        return error_set(err, ERR_INTERNAL, "%s did not answer with JSON; is it deltad's API port?",
                         client->url);
    *ret_reply = TAKE(reply);
    return 0;
}

int client_post(struct client *client, struct call call, const json_t *request, json_t **ret_reply,
                struct error *err)
{
    CLEANUP(buf_done) struct buf body = {0};

    json_append(&body, request);
    call.method = "POST";
    call.body = &body;
    return client_call(client, &call, ret_reply, err);
}

int client_get(struct client *client, const char *target, json_t **ret_reply, struct error *err)
{
    return client_call(client, &(struct call){.method = "GET", .target = target}, ret_reply, err);
}

int client_get_pages(struct client *client, const char *path, const char *member, int64_t count_max,
                     json_t **ret_entries, struct error *err)
{
    json_auto_t *entries = json_array();
    CLEANUP(freep) char *token = NULL;

    do {
        CLEANUP(buf_done) struct buf target = {0};
        int64_t wanted = MIN(count_max - (int64_t)json_array_size(entries), PAGE_ENTRIES_MAX);
        json_auto_t *page = NULL;

        buf_printf(&target, "%s%climit=%" PRId64, path, strchr(path, '?') ? '&' : '?', wanted);
        if (token) {
            buf_puts(&target, "&page_token=");
            uri_encode(&target, token, "");
        }
        if (client_get(client, target.data, &page, err) < 0)
            return -1;
        if (json_array_extend(entries, json_object_get(page, member)) < 0)
            return error_set(err, ERR_INTERNAL, "the reply from %s lacks '%s'", client->url,
                             member);
        free(token);
        token = xstrdup(json_get_text(page, "next_page_token"));
    } while (token && (int64_t)json_array_size(entries) < count_max);

    *ret_entries = TAKE(entries);
    return 0;
}

int client_call_lines(struct client *client, const struct call *call, client_line_fn *take_line,
                      void *context, struct error *err)
{
    CLEANUP(exchange_done)
    struct exchange exchange = {
        .client = client, .call = call, .take_line = take_line, .context = context};

    if (perform(&exchange, err) < 0)
        return -1;
    if (exchange.body.length > 0)
        return take_line(context, exchange.body.data, exchange.body.length, err);
    return 0;
}

int client_call_pieces(struct client *client, const struct call *call, client_line_fn *take_piece,
                       void *context, struct error *err)
{
    CLEANUP(exchange_done)
    struct exchange exchange = {.client = client,
                                .call = call,
                                .take_line = take_piece,
                                .unsplit = true,
                                .context = context};

    return perform(&exchange, err);
}
