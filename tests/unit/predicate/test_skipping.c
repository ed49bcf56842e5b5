#include "tests/unit/predicate/table.h"

#define CONDITIONS_MAX 16

/* Ten rows. */
#define STATS(column, min, max, nulls)                                                   \
    "{'numRecords':10,'minValues':{'" column "':" min "},'maxValues':{'" column "':" max \
    "},'nullCount':{'" column "':" #nulls "}}"

struct example {
    const char *file;
    const char *kept[CONDITIONS_MAX];
    const char *skipped[CONDITIONS_MAX];
};

static const struct example by_stats[] = {
    /* Integers, and three-valued logic. */
    {STATS("n", "10", "20", 0),
     {"n = 10", "n == 20", "n <= 10", "n >= 20", "n != 10", "n < 10.5", "19.5 < n", "n = '15'",
      "n = 1.5e1", "n IN (1, 15, NULL)", "n < 1e99", "n = i", "n BETWEEN 20 AND 30",
      "NOT n <=> NULL", "n IN (1, i)"},
     {"n = 9", "n < 10", "n > 20", "21 <= n", "n >= 20.5", "n = 15.5", "n IS NULL", "n = NULL",
      "NOT n = NULL", "n IN (21, 9, -15)", "n NOT IN (1, NULL)", "n NOT BETWEEN 10 AND 20",
      "NOT (n >= 10 OR i = 1)", "n <=> NULL", "n > 1e99"}},
    {STATS("n", "-1", "-1", 3),
     {"n IS NULL", "n IS NOT NULL", "NOT n <=> -1", "n != -1.5", "n > -1.5", "n < -.5"},
     {"n <> -1", "n NOT IN (3, -1)", "n < -1.5", "n > -0.5", "n <=> 1"}},
    {STATS("n", "9007199254740993", "9007199254740993", 0),
     {"n = 9007199254740993", "n > 9007199254740992"},
     {"n = 9007199254740992", "n > 9007199254740993"}},
    {STATS("n", "9.007199254740992e15", "9.007199254740992e15", 0),
     {"n = 9007199254740993"},
     {"n = 9007199254750000"}},

    /* Null counts. */
    {"{'numRecords':10,'nullCount':{'n':10,'x':10,'list':10,'mapped':0,'col-1':{'col-2':10}}}",
     {"n IS NULL", "NOT n <=> 1", "list IS NOT NULL", "mapped IS NOT NULL", "mapped IS NULL"},
     {"n = 1", "n != 1", "NOT n < 1", "n IS NOT NULL", "x > 1", "mapped.inner = 1"}},
    {"{'numRecords':10,'tightBounds':false,'nullCount':{'n':9,'i':10,'s':0,'x':11,'f':-1}}",
     {"n IS NULL", "n IS NOT NULL", "x = 1", "f IS NULL"},
     {"i IS NOT NULL", "s IS NULL"}},

    /* Statistics that are missing, partial or malformed. */
    {NULL, {"n = 1", "n IS NULL", "n IS NOT NULL", "s < ''", "NOT b"}, {"n = NULL"}},
    {"", {"n = 1"}, {0}},
    {"{'minValues':null,'maxValues':{'n':5},'nullCount':{'n':0}}", {"n = -9"}, {"n = 6"}},
    {"{'nullCount':{'n':0},'maxValues':{'n':5},", {"n = 6", "n IS NULL"}, {0}},
    {STATS("n", "'low'", "[5]", null), {"n = 1", "n = 9", "n IS NULL"}, {0}},
    {STATS("n", "20", "10", 0), {"n = 15", "n = 5"}, {0}},
    {STATS("n", "1", "5", 10), {"n = 3"}, {"n = 6"}},
    {STATS("s", "1", "5", 0), {"s = 'z'"}, {0}},

    /* Names. */
    {STATS("col-1", "{'col-2':1}", "{'col-2':5}", {}),
     {"mapped.inner = 5"},
     {"MAPPED.`Inner` = 6"}},
    {STATS("mapped", "{'inner':1}", "{'inner':5}", {}), {"mapped.inner = 6"}, {0}},
    {STATS("a.b `c`", "1", "5", 0), {"n = 6"}, {"`a.b ``c``` = 6", "\"A.b `c`\" = 6"}},
    {STATS("\\u006e", "1", "5", 0), {"n = 5"}, {"n = 6"}},

    /* Strings. */
    {STATS("s", "'bb'", "'dd'", 0),
     {"s = 'ddzz'", "s > 'dd'", "s <= 'bb'", "s LIKE 'ddd%'", "s LIKE 'b%'", "s LIKE '%a'",
      "s LIKE 'b\\_%'", "s NOT LIKE 'b%'", "s = 1"},
     {"s = 'de'", "s < 'bb'", "s = 'b'", "s >= 'é'", "s LIKE 'a%'", "s LIKE 'de_'", "s LIKE 'b'",
      "s NOT LIKE '%'", "s = 'it''s'"}},
    {STATS("s", "'ab'", "'ab'", 0), {"s != 'ab'", "s NOT LIKE 'a_'"}, {"s NOT LIKE 'a%'"}},
    {STATS("s", "'a'", "'ab?\\ufffd'", 0), {"s = 'ab😀'"}, {"s = 'ac'"}},
    {STATS("s", "'a'", "'ab\\ufffd'", 0), {"s = 'ab😀'"}, {"s = 'ac'"}},
    {STATS("s", "'a'", "'ab\\u007f'", 0), {"s = 'abé'"}, {"s = 'ac'"}},
    {STATS("s", "'ab\\ufffd'", "'ab\\ud83d'", 0), {"s = 'abé'", "s = 'ab😀'"}, {"s = 'aa'"}},
    {STATS("s", "'\\ud83d\\ude00'", "'😁'", 0), {"s = '😀'"}, {"s <= 'ｚ'"}},
    {"{\n'minValues':{'s':'b'}}", {"s = 'b'"}, {"s = 'a'"}},
    {STATS("s", "''", "''", 0), {"s = 'z'"}, {"s < ''"}},
    {STATS("collated", "'a'", "'b'", 0), {"collated = 'A'"}, {"collated IS NULL"}},
    {STATS("padded", "'a  '", "'a  '", 0), {"padded = 'a'"}, {0}},
    {STATS("bytes", "'YQ=='", "'YQ=='", 0), {"bytes = 'a'"}, {"bytes IS NULL"}},
    {STATS("b", "false", "false", 1), {"NOT b", "b = 'false'", "b < TRUE"}, {"b", "b != FALSE"}},

    /* Floating point. */
    {STATS("x", "1.0", "2.0", 0),
     {"x > 5", "x != 1", "x = 'NaN'", "NOT x < 5", "NOT x > 0", "x BETWEEN 2 AND 3"},
     {"x = 5", "x < 1", "x IN (0.5, 2.5)", "x BETWEEN 5 AND 9", "x > 5 AND x <= 'Infinity'"}},
    {STATS("x", "1.0", "'NaN'", 0), {"x = 5", "x = 'Infinity'"}, {"x < 1"}},
    {STATS("x", "'NaN'", "'NaN'", 0), {"x = 5"}, {"x IS NULL"}},
    {STATS("x", "'-Infinity'", "-0.0", 0), {"x = 0", "x < -1e308"}, {"x = 1e-300"}},
    {STATS("x", "0.0", "null", 0), {"x = -0.0", "x = 1e308"}, {"x < 0"}},
    {STATS("x", "0.1", "0.1", 0), {"x = 0.1"}, {"x = 0.10000000149011612", "x < 0.1"}},
    {STATS("f", "0.1", "0.1", 0), {"f = 0.1", "f = 0.10000000149011612"}, {"f < 0.1", "f = 0.2"}},
    {STATS("f", "0.699999988079071", "0.7", 0), {"f < 0.7", "f = 0.7"}, {"f < 0.6999"}},
    {STATS("wide", "0.1", "0.1", 0), {"wide = 0.1", "wide = 0.10000000149011612"}, {"wide = 0.2"}},

    /* Decimals. */
    {STATS("d", "12345678901234567890123456789012345678", "12345678901234567890123456789012345678",
           0),
     {"d = 12345678901234567890123456789012345678"},
     {"d = 12345678901234567890123456789012345679", "d < 12345678901234567890123456789012345678"}},
    {STATS("d", "1.2345678901234568e+37", "1.2345678901234568e+37", 0),
     {"d = 12345678901234567890123456789012345678", "d = 12345678901234568100000000000000000000"},
     {"d > 1.234567890124e37"}},
    {STATS("d", "1000000000000000000", "1e38", 0), {"d = 999999999999999999"}, {"d < 9e17"}},
    {STATS("d", "123456789012345664", "123456789012345664", 0), {"d = 123456789012345670"}, {0}},
    {STATS("d", "-9223372036854775808", "9223372036854775807", 0), {"d = 1e30", "d = -1e30"}, {0}},
    {STATS("e", "0E-10", "0.29999999999999993", 0),
     {"e = 0", "e = 0.3", "e > 0.29999999999999"},
     {"e < 0", "e > 0.3", "e = 1e-11"}},
    {STATS("e", "1", "5", 0), {"e = 5.0"}, {"e > 5", "e <= 0.9999999999"}},

    /* Times. */
    {STATS("date", "'2026-01-02'", "'2026-01-04'", 0),
     {"date = DATE '2026-01-04'", "date = '2026-01-04 10:00:00'",
      "date < TIMESTAMP '2026-01-02 00:00:01'"},
     {"date > '2026-01-04'", "date < date '2026-1-2'", "date >= TIMESTAMP '2026-01-04 00:00:01'"}},
    {STATS("t", "'2026-01-02T10:00:00.807Z'", "'2026-01-02T12:00:00.807+02:00'", 0),
     {"t = '2026-01-02 10:00:00.807999'", "t = TIMESTAMP '2026-01-02T05:00:00.807-05:00'"},
     {"t >= '2026-01-02 10:00:00.808'", "t < '2026-01-02 10:00:00.807'", "t < DATE '2026-01-02'"}},
    {STATS("t", "'1969-12-31T23:59:59.999Z'", "'1970-01-01T00:00:00.000001Z'", 0),
     {"t = '1969-12-31 23:59:59.998001'"},
     {"t = '1969-12-31 23:59:59.998'", "t > '1970-01-01 00:00:00.000001'"}},
    {STATS("t", "'1880-01-01T00:00:00.000-07:52'", "'1880-01-01T00:00:00.000-07:52'", 0),
     {"t = '1880-01-01 07:52:58'"},
     {"t = '1880-01-01 07:54:00'"}},
    {STATS("l", "'2026-01-02'", "'2026-01-04'", 0),
     {"l = TIMESTAMP_NTZ '2026-01-04 00:00:00'"},
     {"l > '2026-01-04 00:00:01'", "l < '2026-01-02'"}},
};

static const struct example by_partition[] = {
    {"{'p_n':'5','col-3':'7','p_b':'true'}",
     {"p_n = 5", "p_mapped = 7", "p_b", "p_n = 6 OR n = 1", "p_s = 'absent'", "p_s IS NULL"},
     {"p_n != 5", "p_n IS NULL", "p_mapped > 7", "NOT p_b", "n = 1 AND p_n = 6"}},
    {"{'p_n':null,'p_s':'','p_x':''}",
     {"p_n IS NULL", "p_s IS NULL", "NOT p_n <=> 1"},
     {"p_n = 1", "NOT p_n = 1", "p_s = ''", "p_s IS NOT NULL", "p_x > 1"}},
    {"{'p_n':'five','p_s':'__HIVE_DEFAULT_PARTITION__'}", {"p_n = 1", "p_s IS NULL"}, {0}},
    {"{'p_s':'ab'}", {"p_s LIKE 'a%'"}, {"p_s != 'ab'", "p_s > 'ab'", "p_s LIKE 'abc%'"}},
    {"{'p_s':'04'}", {"p_s = 4", "p_s != 4", "p_s IN (4, 'x')"}, {"p_s = '4'", "p_s IN (3, 5)"}},
    {"{'p_x':'NaN'}", {"p_x > 1", "p_x = 'NaN'", "p_x != 1"}, {"p_x < 1", "p_x = 1"}},
    {"{'p_x':'1.0E10'}", {"p_x = 10000000000"}, {"p_x > 1e10", "p_x != 1e10"}},
    {"{'p_e':'0E-10'}", {"p_e = 0"}, {"p_e != 0"}},
    {"{'p_bytes':'\\\\u0061'}", {"p_bytes = 'a'"}, {"p_bytes IS NULL"}},
    {"{'p_t':'2026-01-02 00:00:00','p_l':'2026-01-02 00:00:00'}",
     {"p_t = '2026-01-01 10:00:00'", "p_t = '2026-01-02 12:00:00'", "p_t != '2026-01-02'"},
     {"p_t >= '2026-01-03'", "p_l != '2026-01-02'"}},
    {"{'p_t':'2026-01-02T00:00:00.000000Z'}", {"p_t = '2026-01-02'"}, {"p_t > '2026-01-02'"}},
};

static void check_example(const struct example *example, const char *values, const char *stats)
{
    for (size_t i = 0; i < CONDITIONS_MAX && example->kept[i]; i++)
        ck_assert_msg(condition_keeps(example->kept[i], values, stats), "%s skips %s",
                      example->kept[i], example->file);
    for (size_t i = 0; i < CONDITIONS_MAX && example->skipped[i]; i++)
        ck_assert_msg(!condition_keeps(example->skipped[i], values, stats), "%s keeps %s",
                      example->skipped[i], example->file);
}

START_TEST(statistics_skip_only_what_cannot_match)
{
    check_example(&by_stats[_i], "{}", by_stats[_i].file);
}
END_TEST

START_TEST(partition_values_skip_only_what_cannot_match)
{
    check_example(&by_partition[_i], by_partition[_i].file, NULL);
}
END_TEST

START_TEST(kept_lines_stay_whole_and_learn_nothing_from_others)
{
#define LOW "{\"stats\":\"{\\\"maxValues\\\":{\\\"n\\\":1}}\"}\n"
#define HIGH "{\"stats\":\"{\\\"maxValues\\\":{\\\"n\\\":9}}\"}\n"
#define OTHER "{\"partitionValues\":{\"p_n\":\"2\"}}\n"
#define BARE "{\"path\":\"f\"}\n"
    CLEANUP(predicate_freep) struct predicate *predicate = NULL;
    CLEANUP(buf_done) struct buf lines = {0};
    struct error err;

    assert_ok(condition_parse("n > 5 AND p_n = 1", &predicate, &err));
    predicate_filter(predicate, &lines);
    buf_puts(&lines, LOW BARE HIGH OTHER BARE LOW "not JSON\n" LOW);
    predicate_filter(predicate, &lines);
    ck_assert_str_eq(buf_text(&lines), BARE HIGH BARE "not JSON\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, statistics_skip_only_what_cannot_match, 0, ARRAY_LEN(by_stats));
    tcase_add_loop_test(tests, partition_values_skip_only_what_cannot_match, 0,
                        ARRAY_LEN(by_partition));
    tcase_add_test(tests, kept_lines_stay_whole_and_learn_nothing_from_others);
}
