/* Reading, writing and deleting whole objects. */
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>

#include "lib/clock.h"
#include "lib/store/s3_internal.h"
#include "lib/text.h"

#define DELETE_KEYS_MAX 1000

/* S3 refuses a range that starts past the end, and then does not describe the object. */
static int describe_past_end(struct s3_store *s3, const struct s3_store_call *refused,
                             int64_t offset, struct store_info *ret_info, struct error *err)
{
    CLEANUP(s3_store_call_done)
    struct s3_store_call call = {
        .request = {.method = "HEAD", .key = refused->request.key},
        .deadline_ms = refused->deadline_ms,
    };

    if (s3_store_call_run(s3, &call, err) < 0 && call.status != 404)
        return -1;
    if (call.status == 404 || call.info.size < 0 || call.info.size > offset)
        return error_set(err, ERR_STORE_UNAVAILABLE, "the object changed while it was read");
    *ret_info = call.info;
    return 0;
}

/* For a store that answered a ranged request with the whole object, which is at `start`. */
static void cut_to_range(struct buf *out, size_t start, const struct store_range *range)
{
    size_t size = out->length - start;
    size_t offset = MIN((size_t)range->offset, size);
    size_t length = MIN((size_t)range->length, size - offset);

    if (length > 0)
        memmove(out->data + start, out->data + start + offset, length);
    buf_truncate(out, start + length);
}

int s3_get(struct store *store, const char *url, const struct store_range *range, struct buf *out,
           struct store_info *ret_info, struct error *err)
{
    char wanted[64] = "";
    const struct sigv4_header header = {"Range", wanted};
    size_t start = out->length;
    CLEANUP(s3_store_call_done)
    struct s3_store_call call = {
        .request = {.method = "GET", .key = s3_key(store, url), .headers = &header},
        .object = out,
    };

    if (range) {
        int64_t last = range->offset + MIN(range->length - 1, INT64_MAX - range->offset);
        snprintf(wanted, sizeof(wanted), "bytes=%" PRId64 "-%" PRId64, range->offset, last);
        call.request.header_count = 1;
    }
    if (s3_store_call_run(s3_of(store), &call, err) < 0)
        return range && call.status == 416
                   ? describe_past_end(s3_of(store), &call, range->offset, ret_info, err)
                   : -1;

    int64_t received = (int64_t)(out->length - start);
    if (call.status != 206) {
        call.info.size = received;
        if (range)
            cut_to_range(out, start, range);
    } else if (!range || call.range_offset != range->offset || call.info.size < range->offset ||
               received != MIN(range->length, call.info.size - range->offset)) {
        return error_set(err, ERR_STORE_UNAVAILABLE, "the store sent another range than was asked");
    }
    *ret_info = call.info;
    return 0;
}

/* A GET of one byte costs what a HEAD does, and its 404 says whether key or bucket is missing. */
int s3_stat(struct store *store, const char *url, struct store_info *ret_info, struct error *err)
{
    CLEANUP(buf_done) struct buf byte = {0};

    return s3_get(store, url, &(struct store_range){.length = 1}, &byte, ret_info, err);
}

/* SigV4 signs a run of blanks as one space, but Garage checks it as sent. */
static char *fold_blanks(const char *value)
{
    struct buf folded = {0};

    sigv4_canonical_value(&folded, value);
    return buf_take(&folded);
}

int s3_put(struct store *store, struct store_write *write, struct error *err)
{
    CLEANUP(text_list_done) struct text_list texts = {0};

    for (const char *const *pair = write->headers; pair && *pair; pair += 2) {
        text_list_add(&texts, xstrdup(pair[0]));
        text_list_add(&texts, fold_blanks(pair[1]));
    }
    size_t count = texts.count / 2;
    CLEANUP(freep) struct sigv4_header *headers = xcalloc(count + 1, sizeof(*headers));
    for (size_t i = 0; i < count; i++)
        headers[i] = (struct sigv4_header){texts.items[2 * i], texts.items[2 * i + 1]};
    if (write->if_absent)
        headers[count++] = (struct sigv4_header){"If-None-Match", "*"};

    CLEANUP(s3_store_call_done)
    struct s3_store_call call = {
        .request = {"PUT", s3_key(store, write->url), .headers = headers, .header_count = count},
        .body = write->data,
        .body_length = write->length,
    };
    int result = s3_store_call_run(s3_of(store), &call, err);
    write->unanswered = call.unanswered;
    if (result < 0)
        return -1;
    write->info = call.info;
    write->info.size = (int64_t)write->length;
    write->info.modified_ms = clock_wall_ms();
    return 0;
}

static int remove_one(struct store *store, const char *url, struct error *err)
{
    CLEANUP(s3_store_call_done)
    struct s3_store_call call = {.request = {.method = "DELETE", .key = s3_key(store, url)}};

    if (s3_store_call_run(s3_of(store), &call, err) < 0 && err->kind != ERR_NOT_FOUND)
        return error_wrap(err, "%s", url);
    return 0;
}

static int remove_batch(struct store *store, const char *const *urls, size_t count,
                        struct error *err)
{
    CLEANUP(uri_query_done) struct uri_query query = {0};
    CLEANUP(buf_done) struct buf body = {0};
    unsigned char md5[EVP_MAX_MD_SIZE];
    char md5_text[2 * EVP_MAX_MD_SIZE];
    size_t md5_length = 0;

    buf_puts(&body,
             "<Delete xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"><Quiet>true</Quiet>");
    for (size_t i = 0; i < count; i++) {
        buf_puts(&body, "<Object>");
        xml_element(&body, "Key", s3_key(store, urls[i]));
        buf_puts(&body, "</Object>");
    }
    buf_puts(&body, "</Delete>");
    if (!EVP_Q_digest(NULL, "MD5", "-fips", body.data, body.length, md5, &md5_length))
        return error_set(err, ERR_INTERNAL, "OpenSSL offers no MD5, which a bulk delete needs");
    EVP_EncodeBlock((unsigned char *)md5_text, md5, (int)md5_length);
    uri_query_add(&query, "delete", "");

    const struct sigv4_header headers[] = {{"Content-MD5", md5_text},
                                           {"Content-Type", "application/xml"}};
    CLEANUP(s3_store_call_done)
    struct s3_store_call call = {
        .request = {"POST", "", &query, headers, .header_count = ARRAY_LEN(headers)},
        .body = body.data,
        .body_length = body.length,
        .document = "DeleteResult",
    };
    return s3_store_call_run(s3_of(store), &call, err);
}

/* XML cannot carry every key, and a server that trims its text would delete another one. */
static bool survives_xml(const char *key)
{
    for (const char *at = key; *at; at++)
        if ((unsigned char)*at < ' ')
            return false;
    return utf8_valid(key, strlen(key)) && *key != ' ' && !text_ends_with(key, " ") &&
           !strstr(key, "\xEF\xBF\xBE") && !strstr(key, "\xEF\xBF\xBF");
}

int s3_remove(struct store *store, const char *const *urls, size_t count, struct error *err)
{
    const char *batch[DELETE_KEYS_MAX];
    size_t held = 0;

    for (size_t i = 0; i < count; i++) {
        if (count > 1 && survives_xml(s3_key(store, urls[i])))
            batch[held++] = urls[i];
        else if (remove_one(store, urls[i], err) < 0)
            return -1;
        if (held == DELETE_KEYS_MAX || (held > 0 && i + 1 == count)) {
            if (remove_batch(store, batch, held, err) < 0)
                return -1;
            held = 0;
        }
    }
    return 0;
}
