#include "lib/location.h"

#include "lib/uri.h"
#include "tests/unit/unit.h"

START_TEST(spellings_of_a_place_are_one_location)
{
    static const char *const spellings[][2] = {
        {"s3://b", "s3://b"},
        {"S3A://b/T//", "s3://b/T"},
        {"s3n://b/a%2Fb c", "s3://b/a%2Fb c"},
        {"s3://b/..a/.b", "s3://b/..a/.b"},
        {"/srv/t/", "file:///srv/t"},
        {"file:/srv", "file:///srv"},
        {"file:///srv", "file:///srv"},
        {"file://localhost/srv", "file:///srv"},
    };
    struct error err;

    for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
        CLEANUP(freep) char *location = NULL;
        assert_ok(location_parse(spellings[i][0], &location, &err));
        ck_assert_str_eq(location, spellings[i][1]);
    }
}

START_TEST(what_is_no_location_is_refused)
{
    static const char *const refused[][2] = {
        {"", "neither"},
        {"t", "neither"},
        {"gs://b", "neither"},
        {"s3://", "no bucket"},
        {"/", "no bucket"},
        {"s3:///t", "segment"},
        {"s3://b//t", "segment"},
        {"s3://b/t/..", "segment"},
        {"/a/./b", "segment"},
        {"file://host/a", "location"},
        {"s3://b:1/t", "bucket's name"},
        {"/\xFF", "UTF-8"},
    };
    CLEANUP(freep) char *too_long = xasprintf("/%0*d", LOCATION_BYTES_MAX, 0);
    char *location = NULL;
    struct error err;

    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_fails(location_parse(refused[i][0], &location, &err), ERR_INVALID_ARGUMENT,
                     refused[i][1]);
    assert_fails(location_parse(too_long, &location, &err), ERR_INVALID_ARGUMENT, "at most");
    ck_assert_ptr_null(location);
}

START_TEST(containment_goes_by_whole_segments)
{
    ck_assert_str_eq(location_relative("s3://b/t", "s3://b/t"), "");
    ck_assert_str_eq(location_relative("s3://b", "s3://b/t/f"), "t/f");
    ck_assert(!location_contains("s3://b/t", "s3://b/t2") &&
              !location_contains("s3://b/t", "s3://b"));
    ck_assert(location_overlaps("s3://b/t", "s3://b") && !location_overlaps("s3://b", "s3://bb"));
    ck_assert(path_has_segment("a/..", "..") && path_has_segment("../a", ".."));
    ck_assert(!path_has_segment("a../..b", "..") && path_has_segment("a/", ""));
}

START_TEST(every_byte_survives_encoding)
{
    CLEANUP(buf_done) struct buf encoded = {0};
    char bytes[256] = "";

    uri_encode(&encoded, "a-._~/ +=%\xC3\xA9", "/");
    ck_assert_str_eq(encoded.data, "a-._~/%20%2B%3D%25%C3%A9");
    for (int i = 1; i < 256; i++)
        bytes[i - 1] = (char)i;
    buf_truncate(&encoded, 0);
    uri_encode(&encoded, bytes, "");
    CLEANUP(freep) char *decoded = uri_decode(encoded.data, encoded.length);
    ck_assert_str_eq(decoded, bytes);
}

START_TEST(decoding_happens_once_and_refuses_broken_escapes)
{
    static const char *const broken[] = {"%", "%4", "%4g", "a%00"};
    CLEANUP(freep) char *decoded = uri_decode("00%253a+%2f", 11);

    ck_assert_str_eq(decoded, "00%3a+/");
    for (size_t i = 0; i < ARRAY_LEN(broken); i++)
        ck_assert_ptr_null(uri_decode(broken[i], strlen(broken[i])));
    ck_assert_ptr_null(uri_decode("%41", 2));
}

START_TEST(a_query_is_split_before_it_is_decoded)
{
    CLEANUP(uri_query_done) struct uri_query query = {0};

    ck_assert(uri_query_parse(&query, "&a=1%262+%2B&&flag&b=x=y&a=2&c%3D="));
    ck_assert_uint_eq(query.count, 5);
    ck_assert_str_eq(uri_query_get(&query, "a"), "1&2 +");
    ck_assert_str_eq(uri_query_get(&query, "flag"), "");
    ck_assert_str_eq(uri_query_get(&query, "b"), "x=y");
    ck_assert_str_eq(uri_query_get(&query, "c="), "");
    ck_assert_ptr_null(uri_query_get(&query, "c"));
    ck_assert(!uri_query_parse(&query, "d=%"));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, spellings_of_a_place_are_one_location);
    tcase_add_test(tests, what_is_no_location_is_refused);
    tcase_add_test(tests, containment_goes_by_whole_segments);
    tcase_add_test(tests, every_byte_survives_encoding);
    tcase_add_test(tests, decoding_happens_once_and_refuses_broken_escapes);
    tcase_add_test(tests, a_query_is_split_before_it_is_decoded);
}
