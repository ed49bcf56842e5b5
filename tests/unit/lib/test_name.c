#include "daemon/catalog/name.h"

#include "tests/unit/unit.h"

static struct error err;

START_TEST(a_name_is_completed_and_folded)
{
    static const char *const names[][2] = {
        {"Orders", "main.default.orders"}, {"sales.t-1", "main.sales.t-1"}, {"A.b_.3", "a.b_.3"}};

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        CLEANUP(freep) char *name = NULL;
        assert_ok(table_name_parse(names[i][0], &name, &err));
        ck_assert_str_eq(name, names[i][1]);
    }
}

START_TEST(what_is_no_name_is_refused)
{
    static const char *const refused[] = {"",        ".",   "a.",  ".a", "a..b",
                                          "a.b.c.d", "a b", "a/b", "*",  "\xC3\xA9"};
    CLEANUP(freep) char *too_long = xasprintf("%0*d", NAME_PART_BYTES_MAX + 1, 0);
    CLEANUP(freep) char *name = NULL;

    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_fails(table_name_parse(refused[i], &name, &err), ERR_INVALID_ARGUMENT,
                     "no table name");
    assert_fails(table_name_parse(too_long, &name, &err), ERR_INVALID_ARGUMENT, "no table name");
    assert_ok(table_name_parse(too_long + 1, &name, &err));
}

static bool matches(const char *text, const char *name)
{
    CLEANUP(freep) char *pattern = NULL;

    assert_ok(table_pattern_parse(text, &pattern, &err));
    return table_pattern_matches(pattern, name);
}

START_TEST(patterns_match_whole_parts)
{
    static const char *const refused[] = {"**",  ".*",    "a*",      "a.b*",   "*.a",
                                          "*.*", "a.*.b", "a.b.c.*", "a.b.*.*"};
    char *pattern = NULL;

    ck_assert(matches("*", "a.b.c") && matches("A.*", "a.b.c") && matches("a.*.*", "a.b.c"));
    ck_assert(matches("a.b.*", "a.b.c") && matches("t", "main.default.t"));
    ck_assert(!matches("a.*", "ab.b.c") && !matches("a.b.*", "a.bc.c") &&
              !matches("a.b.c", "a.b.cd"));
    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_fails(table_pattern_parse(refused[i], &pattern, &err), ERR_INVALID_ARGUMENT,
                     "no table pattern");
}

START_TEST(a_name_made_from_a_path_is_a_valid_name)
{
    CLEANUP(freep) char *long_path = xasprintf("%0300d/%0300d/x/y/%0300d", 1, 2, 3);
    const char *const paths[][3] = {
        {"lake", "", "main.default.lake"},
        {"my.lake", "", "main.default.my_lake"},
        {"lake", "Orders.delta", "main.default.orders_delta"},
        {"lake", "sales/t 1", "main.sales.t_1"},
        {"lake", "a/b/c", "a.b.c"},
        {"lake", "a/b/c/d", "main.a_b_c.d"},
        {"lake", "\xC3\xA9/x", NULL},
        {"lake", long_path, NULL},
    };

    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        CLEANUP(freep) char *made = table_name_from_path(paths[i][0], paths[i][1]);
        CLEANUP(freep) char *parsed = NULL;
        assert_ok(table_name_parse(made, &parsed, &err));
        ck_assert_str_eq(made, paths[i][2] ? paths[i][2] : parsed);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_name_is_completed_and_folded);
    tcase_add_test(tests, what_is_no_name_is_refused);
    tcase_add_test(tests, patterns_match_whole_parts);
    tcase_add_test(tests, a_name_made_from_a_path_is_a_valid_name);
}
