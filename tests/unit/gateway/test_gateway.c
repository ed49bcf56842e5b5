/* The signed requests here are the worked examples of Amazon's SigV4 documentation. */
#include "daemon/errors.h"
#include "daemon/fronts/gateway/operation.h"
#include "daemon/fronts/gateway/payload.h"
#include "daemon/fronts/gateway/s3_error.h"
#include "lib/parquet/parquet.h"
#include "tests/unit/unit.h"

#define SECRET "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"
#define CREDENTIAL "AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request"
#define SIGNED_AT "20130524T000000Z"
#define SIGNED_MS INT64_C(1369353600000)
#define AUTHORIZATION(names, signature) \
    "AWS4-HMAC-SHA256 Credential=" CREDENTIAL ",SignedHeaders=" names ",Signature=" signature
#define REQUEST(verb, path, list)                                                                \
    {                                                                                            \
        .method = (verb), .raw_path = (path), .headers = (list), .header_count = ARRAY_LEN(list) \
    }

static struct error err;

static const struct http_header get_headers[] = {
    {"Host", "examplebucket.s3.amazonaws.com"},
    {"Range", "bytes=0-9"},
    {"x-amz-content-sha256", SIGV4_EMPTY_PAYLOAD},
    {"X-Amz-Date", SIGNED_AT},
    {"Authorization",
     AUTHORIZATION("host;range;x-amz-content-sha256;x-amz-date",
                   "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41")},
    {"x-amz-meta-added", "later"},
};

static int check_signature(const struct http_request *request, const char *secret, int64_t now_ms)
{
    CLEANUP(signature_done) struct signature signature = {0};

    if (signature_parse(&signature, &s3_signing, request, now_ms, &err) < 0)
        return -1;
    return signature_verify(&signature, request, secret, NULL, &err);
}

START_TEST(a_signed_header_binds_the_request)
{
    struct http_request request = REQUEST("GET", "/test.txt", get_headers);

    assert_fails(check_signature(&request, SECRET, SIGNED_MS), ERR_S3_ACCESS_DENIED,
                 "x-amz-meta-added is not signed");
    request.header_count--;
    assert_ok(check_signature(&request, SECRET, SIGNED_MS + CLOCK_SKEW_MS_MAX));
    assert_fails(check_signature(&request, "other", SIGNED_MS), ERR_S3_BAD_SIGNATURE, "secret");
    assert_fails(check_signature(&request, SECRET, SIGNED_MS + CLOCK_SKEW_MS_MAX + 1),
                 ERR_S3_CLOCK_SKEW, "2013-05-24");
    assert_fails(check_signature(&request, SECRET, SIGNED_MS - CLOCK_SKEW_MS_MAX - 1),
                 ERR_S3_CLOCK_SKEW, "2013-05-24");

    request.raw_path = "/test%2Etxt";
    assert_ok(check_signature(&request, SECRET, SIGNED_MS));
    request.raw_path = "/test%252Etxt";
    assert_fails(check_signature(&request, SECRET, SIGNED_MS), ERR_S3_BAD_SIGNATURE, "");
    request.raw_path = "/test.txt";
    request.method = "DELETE";
    assert_fails(check_signature(&request, SECRET, SIGNED_MS), ERR_S3_BAD_SIGNATURE, "");
    request.header_count--;
    assert_fails(check_signature(&request, SECRET, SIGNED_MS), ERR_S3_ACCESS_DENIED, "not signed");
}
END_TEST

START_TEST(a_presigned_url_lasts_as_long_as_it_says)
{
    static const struct http_header headers[] = {{"Host", "examplebucket.s3.amazonaws.com"}};
    struct http_request request = REQUEST("GET", "/test.txt", headers);
    const int64_t last_ms = SIGNED_MS + 86400 * 1000;

    ck_assert(uri_query_parse(
        &request.query,
        "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=" CREDENTIAL "&X-Amz-Date=" SIGNED_AT
        "&X-Amz-Expires=86400&X-Amz-SignedHeaders=host"
        "&X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"));
    assert_ok(check_signature(&request, SECRET, last_ms));
    assert_fails(check_signature(&request, SECRET, last_ms + 1), ERR_S3_ACCESS_DENIED, "expired");
    uri_query_add(&request.query, "versionId", "1");
    assert_fails(check_signature(&request, SECRET, SIGNED_MS), ERR_S3_BAD_SIGNATURE, "");
    uri_query_done(&request.query);
}
END_TEST

START_TEST(every_cut_of_an_authorization_header_is_refused)
{
    struct http_header headers[ARRAY_LEN(get_headers) - 1];
    struct http_request request = REQUEST("GET", "/test.txt", headers);
    const char *whole = get_headers[4].value;

    memcpy(headers, get_headers, sizeof(headers));
    for (size_t length = 0; length < strlen(whole); length++) {
        CLEANUP(freep) char *cut = xmemdup(whole, length);

        headers[4].value = cut;
        ck_assert_int_lt(check_signature(&request, SECRET, SIGNED_MS), 0);
        ck_assert_uint_eq(err.kind->status / 100, 4);
    }
}
END_TEST

static const struct http_header chunked_headers[] = {
    {"Host", "s3.amazonaws.com"},
    {"x-amz-date", SIGNED_AT},
    {"x-amz-storage-class", "REDUCED_REDUNDANCY"},
    {"x-amz-content-sha256", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"},
    {"Content-Encoding", "aws-chunked"},
    {"x-amz-decoded-content-length", "66560"},
    {"x-amz-trailer", "x-amz-checksum-crc32c"},
    {"Authorization",
     AUTHORIZATION("content-encoding;host;x-amz-content-sha256;x-amz-date;"
                   "x-amz-decoded-content-length;x-amz-storage-class;x-amz-trailer",
                   "106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e")},
};

static void append_chunk(struct buf *body, size_t length, const char *signature)
{
    buf_printf(body, "%zx;chunk-signature=%s\r\n", length, signature);
    memset(buf_reserve(body, length), 'a', length);
    buf_commit(body, length);
    buf_puts(body, length > 0 ? "\r\n" : "");
}

static struct buf chunked_body(void)
{
    struct buf body = {0};

    append_chunk(&body, 65536, "b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2");
    append_chunk(&body, 1024, "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7");
    append_chunk(&body, 0, "2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992");
    buf_puts(&body, "x-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:"
                    "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n\r\n");
    return body;
}

/* Feeds `body` in pieces of `step` bytes, and appends its data to `out`. */
static int decode(const struct http_request *request, struct span body, size_t step,
                  struct buf *out)
{
    CLEANUP(signature_done) struct signature signature = {0};
    CLEANUP(payload_done) struct payload payload = {0};

    if (request_header(request, "Authorization")) {
        assert_ok(signature_parse(&signature, &s3_signing, request, SIGNED_MS, &err));
        assert_ok(signature_verify(&signature, request, SECRET, NULL, &err));
    }
    if (payload_init(&payload, request, &signature, &err) < 0)
        return -1;
    buf_truncate(out, 0);
    for (size_t at = 0; at < body.length; at += step) {
        struct span input = {body.data + at, MIN(step, body.length - at)}, data;
        while (input.length > 0) {
            if (payload_read(&payload, &input, &data, &err) < 0)
                return -1;
            buf_append(out, data.data, data.length);
        }
    }
    return payload_finish(&payload, &err);
}

START_TEST(signed_chunks_decode_however_they_are_split)
{
    const struct http_request request =
        REQUEST("PUT", "/examplebucket/chunkObject.txt", chunked_headers);
    CLEANUP(buf_done) struct buf body = chunked_body();
    CLEANUP(buf_done) struct buf out = {0};

    for (size_t step = 1; step < 2 * body.length; step += step / 2 + 1) {
        assert_ok(decode(&request, (struct span){body.data, body.length}, step, &out));
        ck_assert_uint_eq(out.length, 66560);
        ck_assert_uint_eq(strspn(out.data, "a"), 66560);
    }
}
END_TEST

START_TEST(no_changed_or_missing_byte_of_signed_chunks_passes)
{
    const struct http_request request =
        REQUEST("PUT", "/examplebucket/chunkObject.txt", chunked_headers);
    CLEANUP(buf_done) struct buf body = chunked_body();
    CLEANUP(buf_done) struct buf out = {0};

    /* The final blank line means nothing. Within the long chunk, a sample will do. */
    for (size_t at = 0; at<body.length - 2; at += at> 100 && at < 65000 ? 499 : 1) {
        ck_assert_int_lt(decode(&request, (struct span){body.data, at}, 4096, &out), 0);
        body.data[at] ^= 0x40;
        ck_assert_int_lt(decode(&request, (struct span){body.data, body.length}, 4096, &out), 0);
        body.data[at] ^= 0x40;
    }
}
END_TEST

START_TEST(the_encoder_gives_the_length_it_promised)
{
    static const size_t lengths[] = {1, 256 * KIB - 1, 256 * KIB, 256 * KIB + 1, MIB};
    static const struct http_header headers[] = {
        {"x-amz-content-sha256", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"},
        {"x-amz-trailer", "x-amz-checksum-crc32"},
    };
    const struct http_request request = REQUEST("PUT", "/b/k", headers);
    const size_t length = lengths[_i];
    CLEANUP(freep) char *data = xmalloc(length);
    CLEANUP(buf_done) struct buf body = {0};
    CLEANUP(buf_done) struct buf out = {0};
    struct chunked_encoder encoder = {.remaining_bytes = (int64_t)length};
    struct checksum *crc = checksum_new(headers[1].value);

    for (size_t at = 0; at < length; at++)
        data[at] = (char)(at % 251);
    for (size_t at = 0; at < length; at += 100000)
        chunked_encode(&encoder, (struct span){data + at, MIN(100000, length - at)}, &body);
    checksum_add(crc, data, length);
    chunked_encode_trailer(headers[1].value, checksum_finish(crc).text, &body);
    ck_assert_int_eq(body.length, chunked_encoded_length((int64_t)length, headers[1].value,
                                                         checksum_text_length(crc)));
    checksum_free(crc);
    assert_ok(decode(&request, (struct span){body.data, body.length}, 777, &out));
    ck_assert(out.length == length && memcmp(out.data, data, length) == 0);
}
END_TEST

START_TEST(checksums_give_their_published_check_values)
{
    static const char *const values[][2] = {
        {"Content-MD5", "JfnnlDI7RTiF9RgfG2JNCw=="},
        {"x-amz-checksum-crc32", "y/Q5Jg=="},
        {"x-amz-checksum-crc32c", "4waSgw=="},
        {"x-amz-checksum-crc64nvme", "rosUhgp5mIg="},
        {"x-amz-checksum-sha1", "98O8HYCOBHMq32eZZczDTKeuNEE="},
        {"x-amz-checksum-sha256", "FeKw08M4keuw8e9gnsQZQgwg4yDOlMZfvIwzEkSOsiU="},
    };
    CLEANUP(buf_done) struct buf out = {0};

    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        const struct http_header headers[] = {{values[i][0], values[i][1]}};
        struct http_request request = REQUEST("PUT", "/b/k", headers);

        request.content_length = 9;
        for (size_t step = 1; step <= 9; step++)
            assert_ok(decode(&request, (struct span){"123456789", 9}, step, &out));
        assert_fails(decode(&request, (struct span){"123456780", 9}, 9, &out), ERR_S3_BAD_DIGEST,
                     "");
    }
}
END_TEST

static int parse_change(const char *raw_path, struct target *target, bool *ret_canonical)
{
    target_done(target);
    if (target_parse_path(target, raw_path, &err) < 0)
        return -1;
    return target_check_change(target, ret_canonical, &err);
}

START_TEST(a_key_has_one_spelling)
{
    static const char *const refused[] = {
        "//k",
        "/b//k",
        "/b/a//k",
        "/b/k//",
        "/b/./k",
        "/b/a/%2E%2E/k",
        "/b/a%2F..",
        "/b/a%5Ck",
        "/b/k%00x",
        "/b/k%2",
        "/b/%FF",
        "/../k",
        "/b/t/_delta_log/1.json/",
        "/b/t/_delta_log/00000000000000000001.json/x",
    };
    CLEANUP(target_done) struct target target = {0};
    bool canonical;

    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_fails(parse_change(refused[i], &target, &canonical), ERR_S3_INVALID_ARGUMENT, "");

    assert_ok(parse_change("/b/t/a%3D00%253A+b/", &target, &canonical));
    ck_assert_str_eq(target.key, "t/a=00%3A+b/");
    ck_assert_str_eq(target.location, "s3://b/t/a=00%3A+b");
    ck_assert_ptr_null(target.table);

    assert_ok(parse_change("/b/t%2F%5Fdelta_log/00000000000000000007.json", &target, &canonical));
    ck_assert_str_eq(target.table, "s3://b/t");
    ck_assert(canonical && target.version == 7);
    assert_ok(parse_change("/b/t/_delta_log/7.json", &target, &canonical));
    ck_assert(target.table && !canonical);
}
END_TEST

START_TEST(a_prefix_needs_the_folder_that_holds_all_its_matches)
{
    static const char *const cases[][2] = {
        {"", "s3://b"}, {"t", "s3://b"}, {"t/", "s3://b/t"}, {"t/u/part-", "s3://b/t/u"}};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        CLEANUP(target_done) struct target folder = {0};
        assert_ok(target_from_prefix(&folder, "b", cases[i][0], &err));
        ck_assert_str_eq(folder.location, cases[i][1]);
    }
}
END_TEST

/* The operation's name, or the code of its refusal. */
static const char *classify(const char *method, const char *path, const char *raw_query,
                            const char *header)
{
    const struct http_header headers[] = {{header, "b/source"}};
    struct http_request request = REQUEST(method, path, headers);
    CLEANUP(target_done) struct target target = {0};
    CLEANUP(uri_query_done) struct uri_query query = {0};
    CLEANUP(header_list_done) struct header_list selected = {0};
    const struct operation *operation = NULL;

    ck_assert(uri_query_parse(&request.query, raw_query));
    assert_ok(target_parse_path(&target, path, &err));
    bool served = operation_classify(&request, &target, &operation, &err) == 0 &&
                  operation_select(operation, &request, &query, &selected, &err) == 0;
    uri_query_done(&request.query);
    ck_assert_ptr_null(header_list_get(&selected, "x-minio-force-delete"));
    return served ? operation->name : err.kind->code;
}

START_TEST(only_listed_requests_are_served)
{
    static const char *const cases[][5] = {
        {"GET", "/", "x-id=ListBuckets", "accept", "ListBuckets"},
        {"GET", "/b/", "list-type=2&prefix=t", "accept", "ListObjects"},
        {"GET", "/b", "uploads", "accept", "ListMultipartUploads"},
        {"GET", "/b/k", "versionId=1", "range", "GetObject"},
        {"PUT", "/b/k", "", "x-amz-copy-source", "CopyObject"},
        {"PUT", "/b/k", "uploadId=u&partNumber=1", "x-amz-copy-source", "UploadPartCopy"},
        {"DELETE", "/b/k", "", "x-minio-force-delete", "DeleteObject"},
        {"DELETE", "/b/k", "uploadId=u", "accept", "AbortMultipartUpload"},
        {"DELETE", "/b/k", "uploadId=", "accept", "NoSuchUpload"},
        {"PUT", "/b/k", "uploadId=u", "accept", "InvalidArgument"},
        {"GET", "/b", "prefix=a/&prefix=b/", "accept", "InvalidArgument"},
        {"GET", "/b", "PREFIX=a/", "accept", "NotImplemented"},
        {"GET", "/b", "versions", "accept", "NotImplemented"},
        {"PUT", "/b", "policy", "accept", "NotImplemented"},
        {"POST", "/b", "", "accept", "NotImplemented"},
        {"DELETE", "/b", "", "accept", "NotImplemented"},
        {"DELETE", "/b/k", "versionId=1", "accept", "NotImplemented"},
        {"PUT", "/b/k", "partNumber=1", "accept", "NotImplemented"},
        {"PUT", "/b/k", "renameObject", "x-amz-rename-source", "NotImplemented"},
        {"PUT", "/b/k", "", "x-amz-write-offset-bytes", "NotImplemented"},
        {"PUT", "/b/k", "", "X-Amz-Meta-Snowball-Auto-Extract", "NotImplemented"},
        {"PUT", "/b/k", "", "X-Amz-Acl", "NotImplemented"},
        {"POST", "/b/k", "uploads&uploadId=u", "accept", "NotImplemented"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        ck_assert_str_eq(classify(cases[i][0], cases[i][1], cases[i][2], cases[i][3]), cases[i][4]);
}
END_TEST

#define LIST(name, status) ERR_##name,

START_TEST(only_a_taken_version_looks_like_a_conflict)
{
    static const struct error_kind *const kinds[] = {BASE_ERROR_KINDS(LIST) PROTO_ERROR_KINDS(
        LIST) DAEMON_ERROR_KINDS(LIST) PARQUET_ERROR_KINDS(LIST)};

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        unsigned status = s3_error_kind(kinds[i])->status;

        ck_assert_int_eq(status == 409 || status == 412, kinds[i] == ERR_VERSION_EXISTS);
        ck_assert_int_eq(status == 503, kinds[i]->status == 503);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_signed_header_binds_the_request);
    tcase_add_test(tests, a_presigned_url_lasts_as_long_as_it_says);
    tcase_add_test(tests, every_cut_of_an_authorization_header_is_refused);
    tcase_add_test(tests, signed_chunks_decode_however_they_are_split);
    tcase_add_test(tests, no_changed_or_missing_byte_of_signed_chunks_passes);
    tcase_add_loop_test(tests, the_encoder_gives_the_length_it_promised, 0, 5);
    tcase_add_test(tests, checksums_give_their_published_check_values);
    tcase_add_test(tests, a_key_has_one_spelling);
    tcase_add_test(tests, a_prefix_needs_the_folder_that_holds_all_its_matches);
    tcase_add_test(tests, only_listed_requests_are_served);
    tcase_add_test(tests, only_a_taken_version_looks_like_a_conflict);
}
