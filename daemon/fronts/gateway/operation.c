#include "daemon/fronts/gateway/operation.h"

#include <string.h>

#include "daemon/fronts/gateway/checksum.h"
#include "daemon/fronts/gateway/s3_error.h"
#include "daemon/fronts/signature.h"

#define READ_PARAMETERS                                                         \
    "versionId partNumber response-cache-control response-content-disposition " \
    "response-content-encoding response-content-language response-content-type response-expires"
#define LIST_PARAMETERS                                                                        \
    "list-type prefix delimiter max-keys encoding-type marker continuation-token start-after " \
    "fetch-owner"
#define LIST_UPLOADS_PARAMETERS \
    "uploads prefix delimiter max-uploads encoding-type key-marker upload-id-marker"

#define CONDITIONS "if-match if-none-match "
#define READ_HEADERS \
    CONDITIONS "if-modified-since if-unmodified-since if-range range x-amz-checksum-mode"
#define DIGESTS "content-md5 x-amz-sdk-checksum-algorithm " CHECKSUM_HEADERS " "
#define ATTRIBUTES                                                                              \
    "content-type content-encoding content-language content-disposition cache-control expires " \
    "x-amz-meta-* x-amz-storage-class x-amz-server-side-encryption "                            \
    "x-amz-server-side-encryption-aws-kms-key-id x-amz-server-side-encryption-context "         \
    "x-amz-server-side-encryption-bucket-key-enabled "
#define SOURCE_CONDITIONS                                         \
    "x-amz-copy-source-if-match x-amz-copy-source-if-none-match " \
    "x-amz-copy-source-if-modified-since x-amz-copy-source-if-unmodified-since "

/* MinIO would unpack such an object, as an archive, onto whatever keys it names. */
#define REFUSED_METADATA "x-amz-meta-snowball-* x-amz-meta-minio-snowball-*"

/* These end at the gateway. */
#define OWN_HEADERS                                                                      \
    "x-amz-date x-amz-content-sha256 x-amz-security-token x-amz-decoded-content-length " \
    "x-amz-trailer x-amz-user-agent x-amz-api-version x-amz-te x-amz-checksum-mode " DIGESTS
#define OWN_PARAMETERS "x-id x-amz-checksum-mode"

/* The first that fits is chosen. */
static const struct operation operations[OP_COUNT] = {
    {OP_LIST_BUCKETS, "ListBuckets", "GET", SCOPE_SERVICE, VERB_READ, NULL, false, "max-buckets",
     ""},
    {OP_GET_BUCKET_LOCATION, "GetBucketLocation", "GET", SCOPE_BUCKET, VERB_READ, "location", false,
     "location", ""},
    {OP_LIST_UPLOADS, "ListMultipartUploads", "GET", SCOPE_BUCKET, VERB_READ, "uploads", false,
     LIST_UPLOADS_PARAMETERS, ""},
    {OP_LIST_OBJECTS, "ListObjects", "GET", SCOPE_BUCKET, VERB_READ, NULL, false, LIST_PARAMETERS,
     ""},
    {OP_HEAD_BUCKET, "HeadBucket", "HEAD", SCOPE_BUCKET, VERB_READ, NULL, false, "", ""},
    {OP_CREATE_BUCKET, "CreateBucket", "PUT", SCOPE_BUCKET, VERB_WRITE, NULL, false, "", ""},
    {OP_DELETE_OBJECTS, "DeleteObjects", "POST", SCOPE_BUCKET, VERB_WRITE, "delete", false,
     "delete", ""},
    {OP_LIST_PARTS, "ListParts", "GET", SCOPE_OBJECT, VERB_READ, "uploadId", false,
     "uploadId max-parts part-number-marker", ""},
    {OP_GET_OBJECT, "GetObject", "GET", SCOPE_OBJECT, VERB_READ, NULL, false, READ_PARAMETERS,
     READ_HEADERS},
    {OP_HEAD_OBJECT, "HeadObject", "HEAD", SCOPE_OBJECT, VERB_READ, NULL, false, READ_PARAMETERS,
     READ_HEADERS},
    {OP_COPY_PART, "UploadPartCopy", "PUT", SCOPE_OBJECT, VERB_WRITE, "uploadId", true,
     "uploadId partNumber", SOURCE_CONDITIONS "x-amz-copy-source-range"},
    {OP_UPLOAD_PART, "UploadPart", "PUT", SCOPE_OBJECT, VERB_WRITE, "uploadId", false,
     "uploadId partNumber", DIGESTS},
    {OP_COPY_OBJECT, "CopyObject", "PUT", SCOPE_OBJECT, VERB_WRITE, NULL, true, "",
     CONDITIONS ATTRIBUTES SOURCE_CONDITIONS "x-amz-metadata-directive x-amz-checksum-algorithm"},
    {OP_PUT_OBJECT, "PutObject", "PUT", SCOPE_OBJECT, VERB_WRITE, NULL, false, "",
     CONDITIONS ATTRIBUTES DIGESTS},
    {OP_CREATE_UPLOAD, "CreateMultipartUpload", "POST", SCOPE_OBJECT, VERB_WRITE, "uploads", false,
     "uploads", ATTRIBUTES "x-amz-checksum-algorithm x-amz-checksum-type"},
    {OP_COMPLETE_UPLOAD, "CompleteMultipartUpload", "POST", SCOPE_OBJECT, VERB_WRITE, "uploadId",
     false, "uploadId",
     CONDITIONS CHECKSUM_HEADERS " content-type x-amz-checksum-type x-amz-mp-object-size"},
    {OP_ABORT_UPLOAD, "AbortMultipartUpload", "DELETE", SCOPE_OBJECT, VERB_WRITE, "uploadId", false,
     "uploadId", ""},
    {OP_DELETE_OBJECT, "DeleteObject", "DELETE", SCOPE_OBJECT, VERB_WRITE, NULL, false, "",
     "if-match"},
};

int operation_classify(const struct http_request *request, const struct target *target,
                       const struct operation **ret_operation, struct error *err)
{
    static const char *const scope_names[] = {"the service", "a bucket", "an object"};
    enum operation_scope scope =
        *target->key ? SCOPE_OBJECT : (*target->bucket ? SCOPE_BUCKET : SCOPE_SERVICE);
    bool copies = request_header(request, "x-amz-copy-source");

    for (size_t i = 0; i < ARRAY_LEN(operations); i++) {
        const struct operation *operation = &operations[i];

        if (text_equal(operation->method, request->method) && operation->scope == scope &&
            operation->copies == copies &&
            (!operation->selector || uri_query_get(&request->query, operation->selector))) {
            *ret_operation = operation;
            return 0;
        }
    }
    return error_set(err, ERR_S3_NOT_IMPLEMENTED, "the gateway does not serve this %s on %s",
                     request->method, scope_names[scope]);
}

/* Exactly so: to a store, `PREFIX` would be no prefix at all, or a second one. */
static bool parameter_listed(const char *words, const char *name)
{
    return word_listed(words, name) && strstr(words, name);
}

/* To a store, an upload's part without its id or number is a plain write of the key. */
static int check_upload_parameters(const struct operation *operation, const struct uri_query *query,
                                   struct error *err)
{
    const char *number = uri_query_get(query, "partNumber");
    bool is_part = operation->id == OP_UPLOAD_PART || operation->id == OP_COPY_PART;
    int64_t value;

    if (text_equal(uri_query_get(query, "uploadId"), ""))
        return error_set(err, ERR_S3_NO_SUCH_UPLOAD, "uploadId is empty");
    if (is_part && (!number || !text_to_int64(number, &value) || value < 1))
        return error_set(err, ERR_S3_INVALID_ARGUMENT, "partNumber must be 1 or more");
    return 0;
}

static int select_parameters(const struct operation *operation, const struct uri_query *sent,
                             struct uri_query *query, struct error *err)
{
    for (size_t i = 0; i < sent->count; i++) {
        const char *name = sent->items[i].name;

        if (signature_owns_parameter(name) || word_listed(OWN_PARAMETERS, name))
            continue;
        if (!parameter_listed(operation->parameters, name))
            return error_set(err, ERR_S3_NOT_IMPLEMENTED,
                             "the gateway does not serve %s with the query parameter '%s'",
                             operation->method, name);
        if (uri_query_get(query, name))
            return error_set(err, ERR_S3_INVALID_ARGUMENT, "the query has '%s' twice", name);
        uri_query_add(query, name, sent->items[i].value);
    }
    return check_upload_parameters(operation, query, err);
}

/* `aws-chunked` describes the request, and the other codings describe the object. */
static void add_content_encoding(struct header_list *headers, const char *value)
{
    CLEANUP(freep) char *codings = xstrdup(value);
    CLEANUP(buf_done) struct buf kept = {0};

    for (char *rest = codings; rest;) {
        const char *coding = text_trim(strsep(&rest, ","));
        if (*coding && !word_listed("aws-chunked", coding))
            buf_printf(&kept, "%s%s", kept.length > 0 ? "," : "", coding);
    }
    if (kept.length > 0)
        header_list_add(headers, "content-encoding", kept.data);
}

int operation_select(const struct operation *operation, const struct http_request *request,
                     struct uri_query *query, struct header_list *headers, struct error *err)
{
    if (select_parameters(operation, &request->query, query, err) < 0)
        return -1;
    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];

        /* These grant nobody but the bucket's owner anything, and many clients send one. */
        if (word_listed("x-amz-acl", header->name) &&
            word_listed("private bucket-owner-full-control", header->value))
            continue;
        if (word_listed(REFUSED_METADATA, header->name) ||
            !word_listed(operation->headers, header->name)) {
            if (word_listed("x-amz-*", header->name) &&
                !word_listed(OWN_HEADERS "x-amz-copy-source", header->name))
                return error_set(err, ERR_S3_NOT_IMPLEMENTED,
                                 "the gateway does not serve %s with the header %s",
                                 operation->name, header->name);
        } else if (word_listed("content-encoding", header->name)) {
            add_content_encoding(headers, header->value);
        } else {
            header_list_add(headers, header->name, header->value);
        }
    }
    return 0;
}
