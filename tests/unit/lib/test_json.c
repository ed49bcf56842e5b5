#include "lib/json.h"

#include "tests/unit/unit.h"

static struct error err;

static int parse(const char *text, json_t **ret_object)
{
    return json_parse_object(text, strlen(text), ret_object, &err);
}

START_TEST(an_object_is_written_back_compactly)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_auto_t *object = NULL;

    assert_ok(
        parse("\xEF\xBB\xBF{ \"b\": [9007199254740993, null],\r\n \"a\": \"\\n\" }", &object));
    json_append(&text, object);
    ck_assert_str_eq(text.data, "{\"b\":[9007199254740993,null],\"a\":\"\\n\"}");
}

START_TEST(bad_json_is_named)
{
    static const char *const refused[][2] = {
        {"", "found nothing"},
        {"[]", "expected a JSON object"},
        {"{}{}", "invalid JSON"},
        {"{\n\"a\":}", "line 2"},
        {"{\"a\":1,\"a\":2}", "duplicate"},
        {"{\"a\":\"\\u0000\"}", "\\u0000"},
        {"{\"a\":\"\xFF\"}", "invalid JSON"},
        {"{\"a\":99999999999999999999}", "too big"},
    };
    json_t *object = NULL;

    for (size_t i = 0; i < ARRAY_LEN(refused); i++)
        assert_fails(parse(refused[i][0], &object), ERR_INVALID_ARGUMENT, refused[i][1]);
    assert_fails(json_parse_object("\xFF\xFE{\0}\0", 6, &object, &err), ERR_INVALID_ARGUMENT,
                 "UTF-16");
    ck_assert_ptr_null(object);
}

/* Each level also has brackets and escapes inside a string, which must not count. */
static int parse_nested(int depth)
{
    CLEANUP(buf_done) struct buf text = {0};
    json_auto_t *object = NULL;

    for (int i = 0; i < depth; i++)
        buf_puts(&text, "{\"\\\"[[\\\\\":");
    buf_putc(&text, '1');
    for (int i = 0; i < depth; i++)
        buf_putc(&text, '}');
    return parse(buf_text(&text), &object);
}

START_TEST(depth_is_bounded)
{
    assert_ok(parse_nested(JSON_DEPTH_MAX));
    assert_fails(parse_nested(JSON_DEPTH_MAX + 1), ERR_INVALID_ARGUMENT, "nested deeper");
}

START_TEST(members_are_read_by_type)
{
    json_auto_t *object = NULL;
    json_t *member = NULL;
    const char *text = NULL;
    int64_t number = 5;
    bool flag = true;

    assert_ok(parse("{\"s\":\"0\",\"i\":0,\"r\":1.0,\"f\":false,\"n\":null,\"a\":[]}", &object));
    assert_ok(json_read_int(object, "n", JSON_OPTIONAL, &number, &err));
    assert_fails(json_read_int(object, "n", JSON_REQUIRED, &number, &err), ERR_INVALID_ARGUMENT,
                 "'n' is missing");
    assert_fails(json_read_int(object, "s", JSON_OPTIONAL, &number, &err), ERR_INVALID_ARGUMENT,
                 "'s' must be an integer");
    assert_fails(json_read_int(object, "r", JSON_OPTIONAL, &number, &err), ERR_INVALID_ARGUMENT,
                 "'r'");
    assert_fails(json_read_object(object, "a", JSON_OPTIONAL, &member, &err), ERR_INVALID_ARGUMENT,
                 "an object");
    ck_assert(number == 5 && !member);

    assert_ok(json_read_int(object, "i", JSON_REQUIRED, &number, &err));
    assert_ok(json_read_bool(object, "f", JSON_REQUIRED, &flag, &err));
    assert_ok(json_read_text(object, "s", JSON_REQUIRED, &text, &err));
    assert_ok(json_read_array(object, "a", JSON_REQUIRED, &member, &err));
    ck_assert(number == 0 && !flag && strcmp(text, "0") == 0 && json_is_array(member));
    ck_assert(!json_get_text(object, "i") && !json_get_text(NULL, "s"));
}

START_TEST(an_unknown_key_is_named_beside_the_known)
{
    static const char *const known[] = {"a", "b", NULL};
    json_auto_t *object = json_pack("{si}", "b", 1);

    assert_ok(json_check_keys(object, known, &err));
    json_object_set_new(object, "c", json_null());
    assert_fails(json_check_keys(object, known, &err), ERR_INVALID_ARGUMENT,
                 "'c'; the fields are a, b");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_object_is_written_back_compactly);
    tcase_add_test(tests, bad_json_is_named);
    tcase_add_test(tests, depth_is_bounded);
    tcase_add_test(tests, members_are_read_by_type);
    tcase_add_test(tests, an_unknown_key_is_named_beside_the_known);
}
