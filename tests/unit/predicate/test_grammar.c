#include "proto/predicate/parser.h"
#include "tests/unit/predicate/table.h"

static bool holds(const char *text)
{
    return condition_keeps(text, "{'p_n':'5','p_s':'it\\u0027s'}", NULL);
}

static void assert_refused(const char *text, const char *message)
{
    struct predicate *predicate = NULL;
    struct error err;

    assert_fails(condition_parse(text, &predicate, &err), ERR_INVALID_ARGUMENT, message);
}

START_TEST(operators_bind_as_in_sql)
{
    ck_assert(holds("TRUE or true AND false"));
    ck_assert(!holds("(TRUE OR TRUE) AND FALSE"));
    ck_assert(!holds("NOT FALSE AND FALSE"));
    ck_assert(holds("not not P_N between 1 and +5 and\n\tp_s='it''s'"));
    ck_assert(holds("NOT (NULL AND FALSE)"));
    ck_assert(!holds("NOT (NULL OR FALSE)"));
    ck_assert(holds("1 = 1 AND 'a' < 'b' AND NULL IS NULL AND 5 BETWEEN p_n AND p_n"));
    ck_assert(!holds("1 = 0 OR 1 != 1 OR 'a' > 'b' OR 6 IN (p_n) OR 1 IS NULL"));
}
END_TEST

START_TEST(a_refusal_names_the_place_and_the_cause)
{
    static const char *const examples[][2] = {
        {"", "at the end of the condition: expected a column or a literal"},
        {"s = 'é' OR no = 1",
         "character 12 of the condition, near \"no = 1\": the table has no column 'no'"},
        {"mapped.no = 1", "'mapped' has no field 'no'"},
        {"n.no = 1", "'n' has no field 'no'"},
        {"mapped. = 1", "expected the name of a field"},
        {"n IN (1, 'x')", "near \"'x')\": 'x' does not fit 'n', whose type is long"},
        {"n = TRUE", "does not fit"},
        {"x = '0x10'", "does not fit"},
        {"t > 5", "does not fit"},
        {"s = DATE '2026-01-02'", "does not fit"},
        {"l = '2026-01-02 10:00:00+02:00'", "does not fit"},
        {"list = 1", "whose type is array"},
        {"date = DATE '2026-02-30'", "expected a date"},
        {"t = TIMESTAMP 'noon'", "expected a timestamp"},
        {"l = TIMESTAMP_NTZ '2026-01-02 10:00Z'", "has no zone"},
        {"year(t) = 2026", "functions are not supported"},
        {"n + 1 = 2", "near \"+ 1 = 2\": expected a comparison"},
        {"n = 1; n", "this symbol is not supported"},
        {"n = 1 n", "expected AND, OR or the end"},
        {"n = 1e", "this is not a number"},
        {"n = -i", "expected a number"},
        {"s = 'a''", "the quote is never closed"},
        {"(n = 1", "expected AND, OR or ')'"},
        {"n IN ()", "expected a column or a literal"},
        {"n IN (1 2)", "expected ',' or ')'"},
        {"n BETWEEN 1 OR 2", "expected the AND of BETWEEN"},
        {"n NOT NULL", "expected IN, BETWEEN or LIKE"},
        {"n IS 1", "expected NULL"},
        {"n LIKE '1%'", "LIKE needs a string column"},
        {"n AND b", "this is not a boolean"},
        {"s = '\xFF'", "not valid UTF-8"},
    };

    for (size_t i = 0; i < ARRAY_LEN(examples); i++)
        assert_refused(examples[i][0], examples[i][1]);
}
END_TEST

static char *repeated(const char *head, const char *part, size_t count, const char *tail)
{
    struct buf text = {0};

    buf_puts(&text, head);
    while (count-- > 0)
        buf_puts(&text, part);
    buf_puts(&text, tail);
    return buf_take(&text);
}

START_TEST(chains_may_be_long_but_not_deep)
{
    CLEANUP(freep) char *any = repeated("", "p_n = 1 OR ", 20000, "p_n = 5");
    CLEANUP(freep) char *all = repeated("", "n=1 AND p_n=5 AND ", 10000, "p_n = 6");
    CLEANUP(freep) char *list = repeated("p_n NOT IN (", "9, 1, ", 20000, "5)");
    CLEANUP(freep) char *deepest = repeated("", "NOT ", PREDICATE_DEPTH_MAX, "TRUE");
    CLEANUP(freep) char *too_deep = repeated("", "(", PREDICATE_DEPTH_MAX + 1, "TRUE");
    CLEANUP(freep) char *too_long = repeated("b", " ", PREDICATE_BYTES_MAX, "");

    ck_assert(holds(any));
    ck_assert(!holds(all));
    ck_assert(!holds(list));
    ck_assert(holds(deepest));
    assert_refused(too_deep, "nested more than 200 levels");
    assert_refused(too_long, "longer than 262144 bytes");
}
END_TEST

START_TEST(a_condition_cut_anywhere_parses_or_is_refused)
{
    static const char whole[] = "NOT (mapped.`inner` NOT IN (-1.5e+3, NULL) OR s LIKE 'a''%') AND "
                                "t BETWEEN DATE '2026-01-02' AND '2027-01-02' AND \"n\" <=> .5";

    for (size_t length = 0; length < sizeof(whole); length++) {
        CLEANUP(predicate_freep) struct predicate *predicate = NULL;
        CLEANUP(freep) char *text = xmemdup(whole, length);
        struct error err;

        if (condition_parse(text, &predicate, &err) < 0)
            ck_assert_msg(whole[length] && strstr(err.message, "of the condition"), "%s", text);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, operators_bind_as_in_sql);
    tcase_add_test(tests, a_refusal_names_the_place_and_the_cause);
    tcase_add_test(tests, chains_may_be_long_but_not_deep);
    tcase_add_test(tests, a_condition_cut_anywhere_parses_or_is_refused);
}
