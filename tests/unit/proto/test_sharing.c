#include "proto/sharing/capabilities.h"
#include "proto/sharing/hints.h"
#include "proto/snapshot_state.h"
#include "tests/unit/proto/fixture.h"

START_TEST(capabilities_are_read_in_any_case_and_spacing)
{
    struct capabilities client;
    struct error err;

    assert_ok(capabilities_parse(NULL, &client, &err));
    ck_assert(client.formats == RESPONSE_PARQUET && client.features == 0 && !client.end_stream);
    assert_ok(capabilities_parse(";;odd; asyncquery=true; ResponseFormat = csv, DELTA ;"
                                 "readerFeatures=deletionvectors,,future, TimestampNtz;"
                                 "includeEndStreamAction=True",
                                 &client, &err));
    ck_assert_uint_eq(client.formats, RESPONSE_DELTA);
    ck_assert_uint_eq(client.features, FEATURE_DELETION_VECTORS | FEATURE_TIMESTAMP_NTZ);
    ck_assert(client.end_stream);
    assert_fails(capabilities_parse("responseformat=", &client, &err), ERR_INVALID_ARGUMENT,
                 "parquet or delta");
}
END_TEST

#define EITHER (RESPONSE_PARQUET | RESPONSE_DELTA)

static const struct {
    struct capabilities client;
    unsigned supported;
    unsigned needs;
    enum response_format format;
} choices[] = {
    {{RESPONSE_DELTA, 0, false}, 0, 0, RESPONSE_DELTA},
    {{EITHER, FEATURES_READING, false}, FEATURE_COLUMN_MAPPING, 0, RESPONSE_PARQUET},
    {{EITHER, FEATURES_READING, false}, FEATURE_VARIANT, FEATURE_VARIANT, RESPONSE_DELTA},
    {{EITHER, FEATURES_READING, false}, FEATURE_DELETION_VECTORS, 0, RESPONSE_DELTA},
    {{EITHER, 0, false}, FEATURE_DELETION_VECTORS, 0, RESPONSE_PARQUET},
    {{RESPONSE_PARQUET, FEATURES_READING, false}, FEATURE_DELETION_VECTORS, 0, RESPONSE_PARQUET},
};

START_TEST(the_format_is_the_plainest_that_will_do)
{
    const struct table_config config = {.protocol.features = choices[_i].supported};
    enum response_format format = RESPONSE_PARQUET;
    struct error err;

    assert_ok(
        sharing_choose_format(&choices[_i].client, &config, choices[_i].needs, &format, &err));
    ck_assert_uint_eq(format, choices[_i].format);
}
END_TEST

#define ODD_NAME "a.b` OR `c"

/* Whether the request's hints keep a file of a table whose one column is its partition's. */
static bool keeps(const char *type, const char *value, json_t *owned_request)
{
    json_auto_t *request = owned_request;
    json_auto_t *protocol = parse_json("{'minReaderVersion':1,'minWriterVersion':2}");
    json_auto_t *metadata = json_pack(
        "{so s[s]}", "schemaString",
        json_sprintf("{\"type\":\"struct\",\"fields\":[{\"name\":\"%s\",\"type\":\"%s\"}]}",
                     ODD_NAME, type),
        "partitionColumns", ODD_NAME);
    json_auto_t *add = json_pack("{ss s{ss?}}", "path", "f", "partitionValues", ODD_NAME, value);
    CLEANUP(table_config_unrefp) struct table_config *config = table_config_new(protocol, metadata);
    struct hints *hints = hints_new(request, &(struct snapshot){.config = config});
    CLEANUP(buf_done) struct buf line = {0};

    json_append(&line, add);
    buf_putc(&line, '\n');
    hints_filter(hints, &line);
    hints_free(hints);
    return line.length > 0;
}

static json_t *request_for_equal(const char *type, const char *value, bool negated)
{
    json_auto_t *tree = json_pack("{ss s[{ss ss ss} {ss ss ss}]}", "op", "equal", "children", "op",
                                  "column", "name", ODD_NAME, "valueType", type, "op", "literal",
                                  "value", value, "valueType", type);
    CLEANUP(buf_done) struct buf text = {0};

    if (negated)
        tree = json_pack("{ss s[o]}", "op", "not", "children", tree);
    json_append(&text, tree);
    return json_pack("{ss}", "jsonPredicateHints", buf_text(&text));
}

static const struct {
    const char *type;
    const char *value_type;
    const char *value;
    const char *other;
} typed[] = {
    {"boolean", "bool", "true", "false"},
    {"short", "int", "-7", "7"},
    {"long", "long", "9007199254740993", "9007199254740992"},
    {"float", "float", "0.5", "0.25"},
    {"double", "double", "1e300", "1e299"},
    {"string", "string", "x' OR 'a\\", "x"},
    {"date", "date", "2026-01-02", "2026-01-03"},
    {"timestamp", "timestamp", "2026-01-02T03:04:05Z", "2026-01-02T03:04:06Z"},
};

START_TEST(a_json_hint_compares_each_type)
{
    const char *type = typed[_i].type;
    const char *value_type = typed[_i].value_type;
    const char *value = typed[_i].value;

    ck_assert(keeps(type, value, request_for_equal(value_type, value, false)));
    ck_assert(!keeps(type, typed[_i].other, request_for_equal(value_type, value, false)));
    ck_assert(!keeps(type, NULL, request_for_equal(value_type, value, false)));
    ck_assert(keeps(type, typed[_i].other, request_for_equal(value_type, value, true)));
    ck_assert(keeps(type, NULL, request_for_equal(value_type, value, true)));
}
END_TEST

START_TEST(a_json_hint_that_casts_its_column_is_ignored)
{
    ck_assert(keeps("string", "01", request_for_equal("int", "1", false)));
    ck_assert(keeps("long", "1", request_for_equal("string", "01", true)));
}
END_TEST

static json_t *request_for_sql(const char *literal, size_t hints_before)
{
    json_t *list = json_array();

    while (json_array_size(list) < hints_before)
        json_array_append_new(list, json_string("TRUE"));
    json_array_append_new(list, json_sprintf("`a.b`` OR ``c` = %s", literal));
    return json_pack("{so}", "predicateHints", list);
}

START_TEST(an_sql_timestamp_of_unknown_zone_is_ignored)
{
    const char *noon = "2026-01-02T12:00:00Z";

    ck_assert(!keeps("timestamp", noon, request_for_sql("'2026-01-02T13:00:00Z'", 0)));
    ck_assert(keeps("timestamp", noon, request_for_sql("TIMESTAMP '2026-01-02 13:00:00'", 0)));
}
END_TEST

START_TEST(sql_hints_past_the_limit_are_ignored)
{
    ck_assert(!keeps("long", "1", request_for_sql("2", SQL_HINTS_MAX - 1)));
    ck_assert(keeps("long", "1", request_for_sql("2", SQL_HINTS_MAX)));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, capabilities_are_read_in_any_case_and_spacing);
    tcase_add_loop_test(tests, the_format_is_the_plainest_that_will_do, 0, ARRAY_LEN(choices));
    tcase_add_loop_test(tests, a_json_hint_compares_each_type, 0, ARRAY_LEN(typed));
    tcase_add_test(tests, a_json_hint_that_casts_its_column_is_ignored);
    tcase_add_test(tests, an_sql_timestamp_of_unknown_zone_is_ignored);
    tcase_add_test(tests, sql_hints_past_the_limit_are_ignored);
}
