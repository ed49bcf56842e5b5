/* What an S3 reply means. */
#include <stdio.h>

#include "lib/clock.h"
#include "lib/store/s3_internal.h"
#include "lib/text.h"

#define SIGNATURE_DIGITS ((size_t)DIGEST_BYTES * 2)

struct meaning {
    const struct error_kind *kind;
    enum s3_verdict verdict;
};

/* The codes that say more than their status, or that come inside a 200. */
static const struct {
    const char *code;
    struct meaning meaning;
} known_codes[] = {
    {"ConditionalRequestConflict", {ERR_STORE_UNAVAILABLE, S3_TRY_AGAIN}},
    {"OperationAborted", {ERR_STORE_UNAVAILABLE, S3_TRY_AGAIN}},
    {"RequestTimeout", {ERR_STORE_UNAVAILABLE, S3_TRY_AGAIN}},
    {"IncompleteBody", {ERR_STORE_UNAVAILABLE, S3_TRY_AGAIN}},
    {"BadDigest", {ERR_STORE_UNAVAILABLE, S3_TRY_AGAIN}},
    {"XAmzContentSHA256Mismatch", {ERR_STORE_UNAVAILABLE, S3_TRY_AGAIN}},
    {"SlowDown", {ERR_STORE_UNAVAILABLE, S3_TRY_AGAIN}},
    {"QuotaExceeded", {ERR_STORE_UNAVAILABLE, S3_FAILED}},
    {"XMinioAdminBucketQuotaExceeded", {ERR_STORE_UNAVAILABLE, S3_FAILED}},
    {"ExpiredToken", {ERR_STORE_REFUSED, S3_RENEW_CREDENTIALS}},
    {"InvalidToken", {ERR_STORE_REFUSED, S3_RENEW_CREDENTIALS}},
    {"InvalidAccessKeyId", {ERR_STORE_REFUSED, S3_RENEW_CREDENTIALS}},
    {"TokenRefreshRequired", {ERR_STORE_REFUSED, S3_RENEW_CREDENTIALS}},
    {"AccessDenied", {ERR_STORE_REFUSED, S3_FAILED}},
    {"EntityTooSmall", {ERR_STORE_REFUSED, S3_FAILED}},
    {"InvalidPart", {ERR_STORE_REFUSED, S3_FAILED}},
    {"InvalidRequest", {ERR_STORE_REFUSED, S3_FAILED}},
    {"NoSuchBucket", {ERR_STORE_REFUSED, S3_FAILED}},
    {"NoSuchUpload", {ERR_STORE_REFUSED, S3_FAILED}},
    {"EntityTooLarge", {ERR_TOO_LARGE, S3_FAILED}},
    {"KeyTooLongError", {ERR_INVALID_ARGUMENT, S3_FAILED}},
    {"MetadataTooLarge", {ERR_INVALID_ARGUMENT, S3_FAILED}},
    {"XMinioInvalidObjectName", {ERR_INVALID_ARGUMENT, S3_FAILED}},
};

static struct meaning meaning_of(const struct s3_store_call *call)
{
    long status = call->status;

    for (size_t i = 0; i < ARRAY_LEN(known_codes); i++)
        if (strcmp(call->code, known_codes[i].code) == 0)
            return known_codes[i].meaning;
    /* A bare 404 may be a proxy's, or about the bucket. */
    if (status == 404 && strcmp(call->code, "NoSuchKey") == 0)
        return (struct meaning){ERR_NOT_FOUND, S3_FAILED};
    if (status == 412)
        return (struct meaning){ERR_ALREADY_EXISTS, S3_FAILED};
    if (status < 300 || status == 408 || status == 429 || (status >= 500 && status != 501))
        return (struct meaning){ERR_STORE_UNAVAILABLE, S3_TRY_AGAIN};
    return (struct meaning){ERR_STORE_REFUSED, S3_FAILED};
}

void s3_set_etag(struct store_info *info, const char *etag)
{
    etag = etag ? etag + (*etag == '"') : "";
    snprintf(info->etag, sizeof(info->etag), "%.*s", (int)strcspn(etag, "\""), etag);
}

/* `bytes FIRST-LAST/SIZE` */
static void read_content_range(const char *header, struct s3_store_call *call)
{
    CLEANUP(freep) char *copy = xstrdup(header ? text_after(header, "bytes ") : NULL);
    char *rest = copy;
    const char *first = strsep(&rest, "-");

    if (strsep(&rest, "/") && rest && text_to_int64(rest, &call->info.size))
        text_to_int64(first, &call->range_offset);
}

static void read_headers(struct channel *channel, struct s3_store_call *call)
{
    curl_off_t length = -1;

    call->info = (struct store_info){.size = -1};
    call->range_offset = -1;
    if (call->status == 206) {
        read_content_range(channel_header(channel, "Content-Range"), call);
    } else {
        curl_easy_getinfo(channel->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
        call->info.size = length;
    }
    s3_set_etag(&call->info, channel_header(channel, "ETag"));

    const char *modified = channel_header(channel, "Last-Modified");
    time_t seconds = modified ? curl_getdate(modified, NULL) : 0;
    call->info.modified_ms = MAX(seconds, 0) * MS_PER_SECOND;
    const char *mark = channel_header(channel, S3_UPLOAD_MARK_HEADER);
    snprintf(call->upload_mark, sizeof(call->upload_mark), "%s", mark ? mark : "");
}

/* The document itself if it is an error, else the first key that a bulk delete failed on. */
static const struct xml_node *find_error(const struct xml_node *root)
{
    if (root && strcmp(root->name, "Error") == 0)
        return root;
    const struct xml_node *error = xml_child(root, "Error");
    while (error && text_equal(xml_text(error, "Code"), "NoSuchKey"))
        error = xml_next(error);
    return error;
}

static void mask_signatures(char *text)
{
    while (*text) {
        size_t length = strspn(text, "0123456789abcdef");
        if (length >= SIGNATURE_DIGITS)
            memset(text, '*', length);
        text += MAX(length, 1);
    }
}

/* An error's other elements echo the signed request, token included, so they are never quoted. */
static void describe(struct buf *out, const struct s3_store *s3, struct channel *channel,
                     const struct s3_store_call *call, const struct xml_node *error)
{
    const char *message = xml_text(error, "Message");
    const char *key = error != call->xml ? xml_text(error, "Key") : NULL;
    const char *region = channel_header(channel, "x-amz-bucket-region");

    buf_printf(out, "the store answered %ld", call->status);
    if (*call->code)
        buf_printf(out, " %s", call->code);
    if (key)
        buf_printf(out, " for '%s'", key);
    if (!region)
        region = xml_text(error, "Region");
    if (region && *region && strcmp(region, s3->region) != 0)
        buf_printf(out, " (the bucket is in region '%s', not '%s')", region, s3->region);
    if (message && *message)
        buf_printf(out, ": %s", message);
    else if (!error && call->status < 300)
        buf_printf(out, " without a complete %s", call->document);
}

enum s3_verdict s3_reply_read(const struct s3_store *s3, const struct credentials *credentials,
                              struct channel *channel, const char *body, size_t length,
                              struct s3_store_call *call, struct error *err)
{
    bool is_2xx = call->status >= 200 && call->status < 300;
    CLEANUP(buf_done) struct buf text = {0};
    struct error ignored; /* a body that is not XML leaves the status to speak */

    if (length > 0 && !(is_2xx && call->object))
        xml_parse(body, length, &call->xml, &ignored);
    const struct xml_node *error = find_error(call->xml);
    if (is_2xx && !error &&
        (!call->document || (call->xml && strcmp(call->xml->name, call->document) == 0))) {
        read_headers(channel, call);
        return S3_SUCCEEDED;
    }

    const char *code = xml_text(error, "Code");
    snprintf(call->code, sizeof(call->code), "%s", code ? code : "");
    describe(&text, s3, channel, call, error);
    mask_secret(text.data, credentials->session_token);
    mask_secret(text.data, credentials->secret_access_key);
    mask_signatures(text.data);

    struct meaning meaning = meaning_of(call);
    error_format(err, meaning.kind, "%s", text.data);
    return meaning.verdict;
}
