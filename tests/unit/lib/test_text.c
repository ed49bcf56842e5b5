#include "lib/text.h"

#include <jansson.h>

#include "lib/buf.h"
#include "tests/unit/unit.h"

START_TEST(prefixes_suffixes_and_trimming)
{
    char padded[] = " \t a b\r\n";
    char blank[] = "  ";

    ck_assert(text_equal(NULL, NULL) && !text_equal("", NULL) && !text_equal("a", "A"));
    ck_assert_str_eq(text_after("abc", "ab"), "c");
    ck_assert_ptr_null(text_after("ab", "abc"));
    ck_assert(text_ends_with("abc", "bc") && text_ends_with("", "") && !text_ends_with("c", "bc"));
    ck_assert_str_eq(text_trim(padded), "a b");
    ck_assert_str_eq(text_trim(blank), "");
}

START_TEST(integers_are_strict)
{
    static const char *const refused[] = {"",
                                          "-",
                                          "+1",
                                          " 1",
                                          "1 ",
                                          "1.0",
                                          "0x1",
                                          "--1",
                                          "9223372036854775808",
                                          "-9223372036854775809"};
    int64_t value = 0;

    ck_assert(text_to_int64("9223372036854775807", &value) && value == INT64_MAX);
    ck_assert(text_to_int64("-9223372036854775808", &value) && value == INT64_MIN);
    ck_assert(text_to_int64("010", &value) && value == 10);
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        ck_assert_msg(!text_to_int64(refused[i], &value) && value == 10, "'%s'", refused[i]);
}

/* jansson's own check is the judge, on every run of four bytes from the edges of the encoding. */
START_TEST(utf8_agrees_with_jansson)
{
    static const char edges[] = "a\x7F\x80\x8F\x90\x9F\xA0\xBF\xC1\xC2\xDF\xE0\xED\xEF\xF0\xF4\xF5";
    const size_t base = sizeof(edges); /* the terminator makes the shorter runs */

    for (size_t n = 0; n < base * base * base * base; n++) {
        char text[5] = "";
        for (size_t i = 0, rest = n; i < 4; i++, rest /= base)
            text[i] = edges[rest % base];
        json_auto_t *judged = json_string(text);
        bool agrees = utf8_valid(text, strlen(text)) == (judged != NULL);

        utf8_repair(text);
        json_auto_t *repaired = json_string(text);
        if (!agrees || !repaired || (judged && !json_equal(judged, repaired)))
            ck_abort_msg("run %zu", n);
    }
}

START_TEST(repair_replaces_only_the_bad_bytes)
{
    char text[] = "\xC3\xA9\xFFz\xE2\x82";

    utf8_repair(text);
    ck_assert_str_eq(text, "\xC3\xA9?z??");
}

START_TEST(hex_digits)
{
    char text[7];

    hex_encode("\x00\x9A\xFF", 3, text);
    ck_assert_str_eq(text, "009aff");
    ck_assert(hex_digit('9') == 9 && hex_digit('a') == 10 && hex_digit('F') == 15);
    ck_assert(hex_digit('g') < 0 && hex_digit('\0') < 0 && hex_digit('\xE1') < 0);
}

START_TEST(lists_grow_and_sort_by_bytes)
{
    CLEANUP(text_list_done) struct text_list list = {0};

    text_list_sort(&list);
    text_list_add(&list, xstrdup("\xC3\xA9"));
    for (int i = 99; i >= 0; i--)
        text_list_add(&list, xasprintf("%02d", i));
    text_list_sort(&list);
    ck_assert_str_eq(list.items[7], "07");
    ck_assert_str_eq(list.items[100], "\xC3\xA9");
    ck_assert(text_list_has(&list, "42") && !text_list_has(&list, "4"));
}

START_TEST(a_buffer_is_always_terminated)
{
    CLEANUP(buf_done) struct buf buf = {0};

    ck_assert_str_eq(buf_text(&buf), "");
    for (size_t length = 1; length < 300; length++) {
        buf_printf(&buf, "%zu", length % 10);
        ck_assert_uint_eq(strlen(buf.data), length);
    }
    buf_truncate(&buf, 3);
    CLEANUP(freep) char *taken = buf_take(&buf);
    CLEANUP(freep) char *nothing = buf_take(&buf);
    ck_assert_str_eq(taken, "123");
    ck_assert_str_eq(nothing, "");
}

START_TEST(an_error_keeps_its_kind_when_wrapped)
{
    struct error err;

    ck_assert_int_eq(error_set(&err, ERR_NOT_FOUND, "no %s", "file"), -1);
    ck_assert_int_eq(error_wrap(&err, "version %d", 3), -1);
    ck_assert_str_eq(err.message, "version 3: no file");
    ck_assert(text_equal(err.kind->code, "NOT_FOUND") && err.kind->status == 404);
    error_format(&err, ERR_INTERNAL, "(%s)", err.message);
    ck_assert_str_eq(err.message, "(version 3: no file)");
}

START_TEST(a_long_error_is_cut_to_valid_utf8)
{
    CLEANUP(buf_done) struct buf accents = {0};
    struct error err;

    while (accents.length < 2 * ERROR_MESSAGE_BYTES_MAX)
        buf_puts(&accents, "\xC3\xA9");
    error_format(&err, ERR_INTERNAL, "%s", buf_text(&accents));
    ck_assert_uint_eq(strlen(err.message), ERROR_MESSAGE_BYTES_MAX - 1);
    ck_assert(utf8_valid(err.message, strlen(err.message)));

    error_format(&err, ERR_INTERNAL, "the cause");
    error_prefix(&err, "%s", buf_text(&accents));
    ck_assert(text_ends_with(err.message, ": the cause"));
    ck_assert(utf8_valid(err.message, strlen(err.message)));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, prefixes_suffixes_and_trimming);
    tcase_add_test(tests, integers_are_strict);
    tcase_add_test(tests, utf8_agrees_with_jansson);
    tcase_add_test(tests, repair_replaces_only_the_bad_bytes);
    tcase_add_test(tests, hex_digits);
    tcase_add_test(tests, lists_grow_and_sort_by_bytes);
    tcase_add_test(tests, a_buffer_is_always_terminated);
    tcase_add_test(tests, an_error_keeps_its_kind_when_wrapped);
    tcase_add_test(tests, a_long_error_is_cut_to_valid_utf8);
}
