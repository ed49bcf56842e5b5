/* Uploads of any size. One that fits in a part is a plain PUT; a larger one is a multipart upload.
 */
#include <stdio.h>

#include "lib/log.h"
#include "lib/random.h"
#include "lib/store/s3_internal.h"

#define PARTS_MAX 10000
/* Parts double in size every so often, so that S3's limit on their number allows over 800 GiB. */
#define PART_BYTES_FIRST (8 * MIB)
#define PART_BYTES_MAX (128 * MIB)
#define PARTS_PER_DOUBLING 1000

struct s3_upload {
    struct store_upload upload;
    char *url;
    char *id; /* while the store holds an open multipart upload */
    struct uuid_text mark;
    struct buf part;
    unsigned parts_sent;
    struct buf manifest; /* the body that completes the upload, so far */
};

static struct s3_upload *upload_of(struct store_upload *base)
{
    return CONTAINER_OF(base, struct s3_upload, upload);
}

/* Runs `call` on the upload's object, and within the multipart upload if one is open. */
static int run(const struct s3_upload *upload, struct s3_store_call *call, struct uri_query *query,
               struct error *err)
{
    if (query && upload->id)
        uri_query_add(query, "uploadId", upload->id);
    call->request.key = s3_key(upload->upload.store, upload->url);
    call->request.query = query;
    return s3_store_call_run(s3_of(upload->upload.store), call, err);
}

static int open_multipart(struct s3_upload *upload, struct error *err)
{
    const struct sigv4_header mark = {S3_UPLOAD_MARK_HEADER, upload->mark.text};
    CLEANUP(uri_query_done) struct uri_query query = {0};
    CLEANUP(s3_store_call_done)
    struct s3_store_call call = {
        .request = {.method = "POST", .headers = &mark, .header_count = 1},
        .document = "InitiateMultipartUploadResult",
    };

    uri_query_add(&query, "uploads", "");
    if (run(upload, &call, &query, err) < 0)
        return -1;
    const char *id = xml_text(call.xml, "UploadId");
    if (!id || !*id)
        return error_set(err, ERR_STORE_UNAVAILABLE, "the store gave the upload no id");
    upload->id = xstrdup(id);
    buf_puts(&upload->manifest,
             "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    return 0;
}

static int send_part(struct s3_upload *upload, struct error *err)
{
    CLEANUP(uri_query_done) struct uri_query query = {0};
    CLEANUP(s3_store_call_done)
    struct s3_store_call call = {
        .request = {.method = "PUT"},
        .body = upload->part.data,
        .body_length = upload->part.length,
    };
    char number[16];

    if (upload->parts_sent == PARTS_MAX)
        return error_set(err, ERR_TOO_LARGE, "an upload has at most %d parts", PARTS_MAX);
    if (!upload->id && open_multipart(upload, err) < 0)
        return -1;
    snprintf(number, sizeof(number), "%u", upload->parts_sent + 1);
    uri_query_add(&query, "partNumber", number);
    if (run(upload, &call, &query, err) < 0)
        return -1;

    buf_printf(&upload->manifest, "<Part><PartNumber>%s</PartNumber><ETag>\"", number);
    xml_escape(&upload->manifest, call.info.etag);
    buf_puts(&upload->manifest, "\"</ETag></Part>");
    upload->parts_sent++;
    buf_truncate(&upload->part, 0);
    return 0;
}

static bool has_landed(const struct s3_upload *upload)
{
    CLEANUP(s3_store_call_done) struct s3_store_call call = {.request = {.method = "HEAD"}};
    struct error ignored;

    return run(upload, &call, NULL, &ignored) == 0 &&
           strcmp(call.upload_mark, upload->mark.text) == 0;
}

static int complete(struct s3_upload *upload, struct error *err)
{
    const struct sigv4_header type = {"Content-Type", "application/xml"};
    CLEANUP(uri_query_done) struct uri_query query = {0};

    buf_puts(&upload->manifest, "</CompleteMultipartUpload>");
    CLEANUP(s3_store_call_done)
    struct s3_store_call call = {
        .request = {.method = "POST", .headers = &type, .header_count = 1},
        .body = upload->manifest.data,
        .body_length = upload->manifest.length,
        .document = "CompleteMultipartUploadResult",
    };
    /* When an unanswered attempt did complete the upload, the next one no longer finds it. */
    if (run(upload, &call, &query, err) < 0 &&
        !(call.unanswered && call.status == 404 && has_landed(upload)))
        return -1;
    free(TAKE(upload->id));
    return 0;
}

int s3_upload_begin(struct store *store, const char *url, struct store_upload **ret_upload,
                    UNUSED struct error *err)
{
    struct s3_upload *upload = xcalloc(1, sizeof(*upload));

    upload->upload.store = store;
    upload->url = xstrdup(url);
    upload->mark = random_uuid();
    *ret_upload = &upload->upload;
    return 0;
}

int s3_upload_write(struct store_upload *base, const void *data, size_t length, struct error *err)
{
    struct s3_upload *upload = upload_of(base);

    for (size_t done = 0; done < length;) {
        size_t part_bytes =
            MIN(PART_BYTES_FIRST << (upload->parts_sent / PARTS_PER_DOUBLING), PART_BYTES_MAX);
        size_t taken = MIN(length - done, part_bytes - upload->part.length);

        /* A full part waits for more bytes, so the last part is never empty. */
        if (taken == 0 && send_part(upload, err) < 0)
            return -1;
        buf_append(&upload->part, (const char *)data + done, taken);
        done += taken;
    }
    return 0;
}

int s3_upload_finish(struct store_upload *base, struct error *err)
{
    struct s3_upload *upload = upload_of(base);
    struct store_write whole = {
        .url = upload->url, .data = upload->part.data, .length = upload->part.length};

    if (!upload->id)
        return s3_put(base->store, &whole, err);
    return send_part(upload, err) < 0 ? -1 : complete(upload, err);
}

void s3_upload_free(struct store_upload *base)
{
    struct s3_upload *upload = upload_of(base);

    if (upload->id) {
        CLEANUP(uri_query_done) struct uri_query query = {0};
        CLEANUP(s3_store_call_done) struct s3_store_call call = {.request = {.method = "DELETE"}};
        struct error err;

        if (run(upload, &call, &query, &err) < 0 && call.status != 404)
            log_warning("the parts of an upload to %s stay in the store: %s", upload->url,
                        err.message);
    }
    buf_done(&upload->manifest);
    buf_done(&upload->part);
    free(upload->id);
    free(upload->url);
    free(upload);
}
