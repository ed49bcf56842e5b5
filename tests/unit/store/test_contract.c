/* What lib/store/store.h promises of every driver. tests/test_stores.py runs it on S3 servers. */
#include <stdio.h>

#include "lib/clock.h"
#include "lib/parallel.h"
#include "lib/store/probe.h"
#include "lib/text.h"
#include "tests/unit/store/fixture.h"

static bool keep_first(void *context, const struct store_entry *entry)
{
    struct store_info *info = context;

    ck_assert_str_eq(info->etag, "");
    *info = entry->info;
    return false;
}

START_TEST(put_stat_get_and_list_agree)
{
    CLEANUP(buf_done) struct buf out = {0};
    struct store_info infos[4] = {put_text("a", "hello")};

    put_text("b", "not visited");
    buf_puts(&out, "before ");
    assert_ok(store_stat(store, at("a"), &infos[1], &err));
    assert_ok(store_get(store, at("a"), NULL, &out, &infos[2], &err));
    struct store_listing listing = {.folder = folder, .visit = keep_first, .context = &infos[3]};
    assert_ok(store_list(store, &listing, &err));

    ck_assert_str_eq(out.data, "before hello");
    ck_assert(*infos[0].etag && !strchr(infos[0].etag, '"'));
    for (size_t i = 0; i < ARRAY_LEN(infos); i++) {
        ck_assert_int_eq(infos[i].size, 5);
        ck_assert_str_eq(infos[i].etag, infos[0].etag);
        ck_assert_int_lt(llabs(infos[i].modified_ms - clock_wall_ms()), 300000);
    }
}
END_TEST

START_TEST(other_bytes_get_another_etag)
{
    CLEANUP(text_list_done) struct text_list etags = {0};

    for (char text[] = "a"; text[0] < 'k'; text[0]++) {
        struct store_info info = put_text("a", text);
        ck_assert(!text_list_has(&etags, info.etag));
        text_list_add(&etags, xstrdup(info.etag));
        ck_assert_str_eq(get_text("a", NULL), text);
    }
}
END_TEST

START_TEST(absent_objects_are_not_found)
{
    static const char *const names[] = {"none", "none/below", "folder", "folder/object/below"};
    CLEANUP(buf_done) struct buf out = {0};
    struct store_range range = {3, 4};

    ck_assert_str_eq(list_names(NULL, true), "");
    put_text("folder/object", "x");
    buf_puts(&out, "kept");
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const char *url = at(names[i]);
        assert_fails(store_stat(store, url, NULL, &err), ERR_NOT_FOUND, url);
        assert_fails(store_get(store, url, NULL, &out, NULL, &err), ERR_NOT_FOUND, url);
        assert_fails(store_get(store, url, &range, &out, NULL, &err), ERR_NOT_FOUND, url);
        assert_ok(store_remove(store, &url, 1, &err));
    }
    ck_assert_str_eq(out.data, "kept");
    ck_assert_str_eq(list_names(NULL, true), "folder/object");
}
END_TEST

START_TEST(ranges_are_cut_at_the_end)
{
    static const struct {
        const char *content;
        struct store_range range;
        const char *wanted;
    } cases[] = {
        {"0123456789", {0, 1}, "0"},
        {"0123456789", {2, 3}, "234"},
        {"0123456789", {8, 50}, "89"},
        {"0123456789", {7, INT64_MAX}, "789"},
        {"0123456789", {10, 1}, ""},
        {"0123456789", {500, 5}, ""},
        {"", {0, 1}, ""},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        CLEANUP(buf_done) struct buf out = {0};
        struct store_info written = put_text("a", cases[i].content);
        struct store_info info;

        assert_ok(store_get(store, at("a"), &cases[i].range, &out, &info, &err));
        ck_assert_str_eq(buf_text(&out), cases[i].wanted);
        ck_assert_int_eq(info.size, written.size);
        ck_assert_str_eq(info.etag, written.etag);
    }
    ck_assert_str_eq(get_text("a", NULL), "");
    assert_fails(store_get(store, at("a"), &(struct store_range){0}, &(struct buf){0}, NULL, &err),
                 ERR_INVALID_ARGUMENT, "range");
}
END_TEST

START_TEST(awkward_names_round_trip)
{
    /* In byte order. */
    static const char *const names[] = {
        " lead",
        "100%",
        "<a>&amp;'\"",
        "a b",
        "a%20b",
        "a%2Fb",
        "a+b",
        "at=00%3A00/f",
        "at=00:00/f",
        "one\ttab",
        "q?x=1#y;",
        "tail ",
        "~!$()*,@[]^",
        "\xc3\xa9t\xc3\xa9",
        "\xf0\x9f\x90\x9f",
    };
    CLEANUP(buf_done) struct buf joined = {0};
    const char *urls[ARRAY_LEN(names)];

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        put_text(names[i], names[i]);
        urls[i] = at(names[i]);
        buf_printf(&joined, "%s%s", i > 0 ? "|" : "", names[i]);
    }
    ck_assert_str_eq(list_names(NULL, true), joined.data);
    const char *rest = joined.data;
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        rest += strlen(names[i]) + (i + 1 < ARRAY_LEN(names));
        ck_assert_str_eq(get_text(names[i], NULL), names[i]);
        ck_assert_str_eq(list_names(names[i], true), rest);
    }
    assert_ok(store_remove(store, urls, ARRAY_LEN(urls), &err));
    ck_assert_str_eq(list_names(NULL, true), "");
}
END_TEST

START_TEST(listings_are_in_byte_order)
{
    static const char *const names[] = {"t0", "t/b/c", "t-1", "t/a", "T", "u v+%/w", ".hidden"};

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        put_text(names[i], "x");
    ck_assert_str_eq(list_names(NULL, true), ".hidden|T|t-1|t/a|t/b/c|t0|u v+%/w");
    ck_assert_str_eq(list_names(NULL, false), ".hidden|T|t-1|t/|t0|u v+%/");
    ck_assert_str_eq(list_names("t", true), "t-1|t/a|t/b/c|t0|u v+%/w");
    ck_assert_str_eq(list_names("t-1", true), "t/a|t/b/c|t0|u v+%/w");
    ck_assert_str_eq(list_names("t/a", true), "t/b/c|t0|u v+%/w");
    ck_assert_str_eq(list_names("t", false), "t-1|t0|u v+%/");
    ck_assert_str_eq(list_names("v", true), "");

    /* A folder does not take in a sibling that starts with its name. */
    CLEANUP(freep) char *outer = folder;
    folder = xasprintf("%s/t", outer);
    ck_assert_str_eq(list_names(NULL, false), "a|b/");
}
END_TEST

static void put_numbered(void *context, size_t index)
{
    struct store_write write = {.url = ((const char **)context)[index]};
    struct error own;

    if (store_put(store, &write, &own) < 0)
        ck_abort_msg("%s", own.message);
}

START_TEST(more_than_a_page_is_listed_and_removed)
{
    const char *urls[1030];
    const size_t name_at = strlen(folder) + 1;
    CLEANUP(buf_done) struct buf joined = {0};

    for (size_t i = 0; i < ARRAY_LEN(urls); i++) {
        char name[16];
        snprintf(name, sizeof(name), "%04zu +", i);
        urls[i] = at(name);
        buf_printf(&joined, "%s%s", i > 0 ? "|" : "", name);
    }
    run_in_parallel(ARRAY_LEN(urls), 8, put_numbered, urls);
    ck_assert(text_equal(list_names(NULL, false), joined.data));
    ck_assert(text_equal(list_names(urls[4] + name_at, true), strstr(joined.data, "0005")));

    urls[7] = at("never written");
    assert_ok(store_remove(store, urls, ARRAY_LEN(urls), &err));
    ck_assert_str_eq(list_names(NULL, true), "0007 +");
}
END_TEST

START_TEST(uploads_appear_only_when_finished)
{
    static const size_t sizes[] = {0, 1000, 16 * MIB + 5};
    const size_t piece = 3 * MIB + 1;
    size_t size = sizes[_i];
    CLEANUP(freep) char *data = xmalloc(size + 1);
    CLEANUP(buf_done) struct buf out = {0};
    CLEANUP(store_upload_freep) struct store_upload *upload = NULL;

    for (size_t i = 0; i < size; i++)
        data[i] = (char)(i % 251);
    assert_ok(store_upload_begin(store, at("a b/big"), &upload, &err));
    for (size_t done = 0; done < size; done += piece)
        assert_ok(store_upload_write(upload, data + done, MIN(piece, size - done), &err));
    ck_assert_str_eq(list_names(NULL, true), "");
    assert_ok(store_upload_finish(upload, &err));
    assert_fails(store_upload_write(upload, "x", 1, &err), ERR_INTERNAL, "already");

    assert_ok(store_get(store, at("a b/big"), NULL, &out, NULL, &err));
    ck_assert_uint_eq(out.length, size);
    ck_assert(memcmp(buf_text(&out), data, size) == 0);
}
END_TEST

START_TEST(a_discarded_upload_changes_nothing)
{
    CLEANUP(freep) char *data = xcalloc(9, MIB);
    struct store_upload *upload = NULL;

    put_text("a", "old");
    assert_ok(store_upload_begin(store, at("a"), &upload, &err));
    assert_ok(store_upload_write(upload, data, 9 * MIB, &err));
    store_upload_free(upload);
    ck_assert_str_eq(get_text("a", NULL), "old");
}
END_TEST

START_TEST(the_probe_tells_what_if_absent_does)
{
    bool is_ignored = text_equal(getenv("STORE_CONDITION"), "ignored");
    enum store_condition condition;

    assert_ok(store_probe(store, folder, &condition, &err));
    ck_assert_str_eq(list_names(NULL, true), "");
    /* "in-turn" is a store that looks and then writes, which a race may or may not expose. */
    if (!text_equal(getenv("STORE_CONDITION"), "in-turn"))
        ck_assert_int_eq(condition, is_ignored ? CONDITION_IGNORED : CONDITION_HONOURED);

    assert_ok(put_if_absent("a", "first"));
    if (is_ignored)
        assert_ok(put_if_absent("a", "second"));
    else
        assert_fails(put_if_absent("a", "second"), ERR_ALREADY_EXISTS, at("a"));
    ck_assert_str_eq(get_text("a", NULL), is_ignored ? "second" : "first");
}
END_TEST

START_TEST(urls_outside_the_root_are_refused)
{
    static const char *const endings[] = {"-sibling/a", "/../a", "/a//b", "/a/", "/./a"};
    struct store_upload *upload = NULL;

    put_text("a", "x");
    for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
        CLEANUP(freep) char *url = xasprintf("%s%s", store->root, endings[i]);
        const struct error_kind *kind = ERR_INVALID_ARGUMENT;
        const char *urls[] = {at("a"), url};

        assert_fails(store_stat(store, url, NULL, &err), kind, "inside");
        assert_fails(store_get(store, url, NULL, &(struct buf){0}, NULL, &err), kind, "inside");
        assert_fails(store_put(store, &(struct store_write){.url = url}, &err), kind, "inside");
        assert_fails(store_list(store, &(struct store_listing){.folder = url}, &err), kind,
                     "inside");
        assert_fails(store_remove(store, urls, ARRAY_LEN(urls), &err), kind, "inside");
        assert_fails(store_upload_begin(store, url, &upload, &err), kind, "inside");
    }
    const char *root = store->root;
    assert_fails(store_remove(store, &root, 1, &err), ERR_INVALID_ARGUMENT, "inside");
    ck_assert_str_eq(get_text("a", NULL), "x");
}
END_TEST

void add_tests(TCase *tests)
{
    add_store_fixture(tests);
    tcase_add_test(tests, put_stat_get_and_list_agree);
    tcase_add_test(tests, other_bytes_get_another_etag);
    tcase_add_test(tests, absent_objects_are_not_found);
    tcase_add_test(tests, ranges_are_cut_at_the_end);
    tcase_add_test(tests, awkward_names_round_trip);
    tcase_add_test(tests, listings_are_in_byte_order);
    tcase_add_loop_test(tests, uploads_appear_only_when_finished, 0, 3);
    tcase_add_test(tests, a_discarded_upload_changes_nothing);
    tcase_add_test(tests, the_probe_tells_what_if_absent_does);
    tcase_add_test(tests, urls_outside_the_root_are_refused);
    if (!getenv("STORE_FEW_OBJECTS"))
        tcase_add_test(tests, more_than_a_page_is_listed_and_removed);
}
