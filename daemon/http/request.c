/* Copies a request out of libmicrohttpd, whose memory goes when the client does, and checks it. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/http/internal.h"
#include "lib/random.h"
#include "lib/text.h"

static enum MHD_Result copy_header(void *context, enum MHD_ValueKind kind UNUSED, const char *name,
                                   const char *value)
{
    struct http_exchange *exchange = context;
    size_t length = value ? strlen(value) : 0;

    while (length > 0 && isblank((unsigned char)value[length - 1]))
        length--;
    buf_append(&exchange->strings, name, strlen(name) + 1);
    buf_append(&exchange->strings, value, length);
    buf_putc(&exchange->strings, '\0');
    exchange->request.header_count++;
    return MHD_YES;
}

static const char *next_string(const char **cursor)
{
    const char *string = *cursor;

    *cursor += strlen(string) + 1;
    return string;
}

static void copy_request(struct http_exchange *exchange, const char *method)
{
    struct http_request *request = &exchange->request;

    buf_append(&exchange->strings, method, strlen(method) + 1);
    MHD_get_connection_values(exchange->connection, MHD_HEADER_KIND, copy_header, exchange);

    const char *cursor = exchange->strings.data;
    request->method = next_string(&cursor);
    exchange->headers = xcalloc(request->header_count + 1, sizeof(*exchange->headers));
    for (size_t i = 0; i < request->header_count; i++) {
        exchange->headers[i].name = next_string(&cursor);
        exchange->headers[i].value = next_string(&cursor);
    }
    request->headers = exchange->headers;
    request->raw_path = exchange->target;
}

static bool has_control(const char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text) && *text != '\t')
            return true;
    return false;
}

/* Refuses whatever a proxy in front could read as another length than libmicrohttpd does. */
static int read_framing(struct http_request *request, struct error *err)
{
    unsigned lengths = 0;

    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];

        if (!text_is_token(header->name) || has_control(header->value))
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "a header has a character that HTTP does not allow there");
        if (strcasecmp(header->name, "Transfer-Encoding") == 0) {
            if (strcasecmp(header->value, "chunked") != 0)
                return error_set(err, ERR_INVALID_ARGUMENT,
                                 "the only Transfer-Encoding served is chunked");
            request->content_length = -1;
            lengths++;
        } else if (strcasecmp(header->name, "Content-Length") == 0) {
            if (*header->value == '-' || !text_to_int64(header->value, &request->content_length))
                return error_set(err, ERR_INVALID_ARGUMENT, "Content-Length is not a length");
            lengths++;
        }
    }
    if (lengths > 1)
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "send one Content-Length or one Transfer-Encoding, not several");
    return 0;
}

static bool is_sane_id(const char *id)
{
    size_t length = 0;

    while (isalnum((unsigned char)id[length]) || (id[length] && strchr("-_.:=+/", id[length])))
        length++;
    return id[length] == '\0' && length > 0 && length <= REQUEST_ID_BYTES_MAX;
}

/* A new one counts on from a random start, which spares each request a system call. */
static void choose_id(struct http_exchange *exchange)
{
    static uint64_t next;
    const char *given = http_header(exchange, "X-Request-Id");
    char *id = exchange->request.id;

    if (next == 0)
        random_bytes(&next, sizeof(next));
    if (given && is_sane_id(given))
        memcpy(id, given, strlen(given) + 1);
    else
        snprintf(id, sizeof(exchange->request.id), "%016" PRIx64, next++);
}

int request_parse(struct http_exchange *exchange, const char *method, struct error *err)
{
    char *query = strchr(exchange->target, '?');

    if (query)
        *query++ = '\0';
    copy_request(exchange, method);
    choose_id(exchange);
    if (read_framing(&exchange->request, err) < 0) {
        exchange->broken_framing = true;
        return -1;
    }
    if (exchange->target[0] != '/' || has_control(exchange->target))
        return error_set(err, ERR_INVALID_ARGUMENT, "the request's target is not a path");
    if (query && !uri_query_parse(&exchange->request.query, query))
        return error_set(err, ERR_INVALID_ARGUMENT,
                         "the query has a broken percent escape or a NUL");
    return 0;
}

const struct http_request *http_request(const struct http_exchange *exchange)
{
    return &exchange->request;
}

const char *http_header(const struct http_exchange *exchange, const char *name)
{
    for (size_t i = 0; i < exchange->request.header_count; i++)
        if (strcasecmp(exchange->headers[i].name, name) == 0)
            return exchange->headers[i].value;
    return NULL;
}
