/* XML, SigV4 and the addressing of requests. Nothing here is sent. */
#include "lib/store/s3.h"
#include "lib/store/s3_request.h"
#include "lib/text.h"
#include "lib/xml.h"
#include "tests/unit/unit.h"

static struct error err;

static int parse_only(const char *text, size_t length)
{
    CLEANUP(xml_freep) struct xml_node *root = NULL;

    return xml_parse(text, length, &root, &err);
}

START_TEST(xml_round_trips)
{
    const char *awkward = " <a>&amp;\"'\r\n\t]]>\xc3\xa9 ";
    CLEANUP(xml_freep) struct xml_node *root = NULL;
    CLEANUP(buf_done) struct buf text = {0};

    buf_puts(&text, " \n<?xml version=\"1.0\"?><s3:List xmlns:s3=\"urn:x\">");
    xml_element(&text, "Key", awkward);
    buf_puts(&text, "<Other/><Key><![CDATA[<b>]]></Key></s3:List>");
    assert_ok(xml_parse(text.data, text.length, &root, &err));
    ck_assert_str_eq(root->name, "List");
    ck_assert_str_eq(xml_text(root, "Key"), awkward);
    ck_assert_str_eq(xml_text(root, "Other"), "");
    ck_assert_str_eq(xml_next(xml_child(root, "Key"))->text, "<b>");
    ck_assert_ptr_null(xml_text(xml_child(root, "None"), "Key"));

    for (size_t length = 0; length < text.length; length++)
        assert_fails(parse_only(text.data, length), ERR_INVALID_ARGUMENT, "malformed");
}
END_TEST

START_TEST(xml_is_bounded)
{
    const char *doctype = "<!DOCTYPE a [<!ENTITY e \"x\">]><a>&e;</a>";
    CLEANUP(buf_done) struct buf text = {0};

    assert_fails(parse_only(doctype, strlen(doctype)), ERR_INVALID_ARGUMENT, "DOCTYPE");
    for (int i = 0; i < XML_DEPTH_MAX; i++)
        buf_puts(&text, "<a>");
    buf_puts(&text, "<a/>");
    assert_fails(parse_only(text.data, text.length), ERR_TOO_LARGE, "nested");
    buf_truncate(&text, strlen("<a>"));
    for (int i = 0; i < XML_ELEMENTS_MAX; i++)
        buf_puts(&text, "<a/>");
    assert_fails(parse_only(text.data, text.length), ERR_TOO_LARGE, "elements");
    CLEANUP(freep) char *huge = xcalloc(XML_BYTES_MAX + 1, 1);
    assert_fails(parse_only(huge, XML_BYTES_MAX + 1), ERR_TOO_LARGE, "bytes");
}
END_TEST

START_TEST(sigv4_times_are_strict)
{
    static const char *const wrong[] = {"",
                                        "20130230T000000Z",
                                        "20130524T000000",
                                        "20130524 000000Z",
                                        "2013-05-24T00:00",
                                        "20130524T240000Z"};
    int64_t epoch_ms = 0;

    ck_assert(sigv4_time_parse("20130524T010203Z", &epoch_ms));
    ck_assert_int_eq(epoch_ms, 1369357323000);
    for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
        ck_assert_msg(!sigv4_time_parse(wrong[i], &epoch_ms), "accepted '%s'", wrong[i]);
}
END_TEST

static struct digest from_hex(const char *text)
{
    struct digest digest;

    for (size_t i = 0; i < DIGEST_BYTES; i++)
        digest.bytes[i] = (unsigned char)(hex_digit(text[2 * i]) * 16 + hex_digit(text[2 * i + 1]));
    return digest;
}

/* The values are those of the examples in the Amazon S3 API reference. */
START_TEST(sigv4_signs_chunks_and_trailers)
{
    const struct sigv4_scope scope = {"20130524T000000Z", "us-east-1", "s3"};
    const char *trailer = "x-amz-checksum-crc32c:sOO8/Q==\n";
    struct digest key = sigv4_key("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", &scope);
    CLEANUP(freep) char *data = memset(xmalloc(64 * KIB), 'a', 64 * KIB);

    struct digest hash = digest_of(data, 64 * KIB);
    struct digest last =
        from_hex("4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9");
    last = sigv4_sign_chunk(&key, &scope, &last, &hash);
    ck_assert(
        sigv4_matches(&last, "ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648"));
    ck_assert(
        !sigv4_matches(&last, "ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288649"));
    ck_assert(!sigv4_matches(&last, "ad80"));

    hash = digest_of(trailer, strlen(trailer));
    last = from_hex("2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992");
    last = sigv4_sign_trailer(&key, &scope, &last, &hash);
    ck_assert(
        sigv4_matches(&last, "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435"));
}
END_TEST

static int host_of(const char *root, struct s3_options options, const struct sigv4_header *header,
                   struct buf *out)
{
    CLEANUP(store_freep) struct store *store = NULL;
    struct s3_request request = {"GET", "a", .headers = header, .header_count = header ? 1 : 0};
    struct curl_slist *headers = NULL;

    options.access_key_id = "id";
    options.secret_access_key = "secret";
    if (s3_store_new(root, &options, &store, &err) < 0)
        return -1;
    CURL *curl = curl_easy_init();
    int result = s3_request_prepare(store, &request, curl, &headers, &err);
    for (const struct curl_slist *line = headers; line; line = line->next)
        if (text_after(line->data, "Host: "))
            buf_puts(out, text_after(line->data, "Host: "));
    curl_slist_free_all(headers);
    curl_easy_cleanup(curl);
    return result;
}

START_TEST(buckets_are_addressed_by_host_or_path)
{
    static const struct {
        const char *root;
        struct s3_options options;
        const char *host;
    } cases[] = {
        {"s3://b/p", {.region = "eu-west-1"}, "b.s3.eu-west-1.amazonaws.com"},
        {"s3://b.c", {.region = "eu-west-1"}, "s3.eu-west-1.amazonaws.com"},
        {"s3://b",
         {NULL, "cn-north-1", .addressing = S3_ADDRESSING_PATH},
         "s3.cn-north-1.amazonaws.com.cn"},
        {"s3://b", {"http://localhost:9/", .region = "r"}, "localhost:9"},
        {"s3://b", {"https://localhost", "r", .addressing = S3_ADDRESSING_VIRTUAL}, "b.localhost"},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        CLEANUP(buf_done) struct buf host = {0};
        assert_ok(host_of(cases[i].root, cases[i].options, NULL, &host));
        ck_assert_str_eq(buf_text(&host), cases[i].host);
    }
}
END_TEST

START_TEST(bad_options_and_headers_are_refused)
{
    static const struct {
        struct s3_options options;
        struct sigv4_header header;
        const char *message;
    } cases[] = {
        {{.endpoint = "localhost:9"}, .message = "http://"},
        {{.endpoint = "http://localhost/bucket"}, .message = "no path"},
        {{.endpoint = "http://me:secret@localhost"}, .message = "user"},
        {{.endpoint = "http://localhost:99999"}, .message = "port"},
        {{"http://127.0.0.1:9", .addressing = S3_ADDRESSING_VIRTUAL}, .message = "with a name"},
        {{.region = "a/b"}, .message = "region"},
        {{.ca_file = "/no/such.pem"}, .message = "ca_file"},
        {.header = {"x-amz-meta-a", "1\r\nx-amz-acl: public-read"}, .message = "control"},
        {.header = {"x-amz-meta-a: b", "1"}, .message = "name"},
    };
    CLEANUP(buf_done) struct buf host = {0};

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_fails(host_of("s3://b", cases[i].options, &cases[i].header, &host),
                     ERR_INVALID_ARGUMENT, cases[i].message);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, xml_round_trips);
    tcase_add_test(tests, xml_is_bounded);
    tcase_add_test(tests, sigv4_times_are_strict);
    tcase_add_test(tests, sigv4_signs_chunks_and_trailers);
    tcase_add_test(tests, buckets_are_addressed_by_host_or_path);
    tcase_add_test(tests, bad_options_and_headers_are_refused);
}
