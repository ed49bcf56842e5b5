/* Reads the input as a log file, and holds the scanner and each action against jansson. */
#include "proto/action.h"
#include "tests/fuzz/fuzz.h"

static json_t *parse(struct span text)
{
    return json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

static struct span text_of(const json_t *string)
{
    return (struct span){json_string_value(string), json_string_length(string)};
}

static void compare_value(struct span value, json_t *expected, unsigned depth)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    int64_t number = 0;
    const char *key;
    json_t *member;

    REQUIRE(value.length > 0);
    REQUIRE(value_is_null(value) == json_is_null(expected));
    REQUIRE(value_is_true(value) == json_is_true(expected));
    REQUIRE(value_is_false(value) == json_is_false(expected));
    REQUIRE(value_is_object(value) == json_is_object(expected));
    REQUIRE(value_is_string(value) == json_is_string(expected));
    REQUIRE(value_to_int64(value, &number) == json_is_integer(expected));
    REQUIRE(number == json_integer_value(expected));
    if (value_is_string(value))
        REQUIRE(span_equal(value_text(value, &scratch), text_of(expected)));
    /* Each level scans its part again. */
    if (depth > 0)
        json_object_foreach (expected, key, member)
            compare_value(value_member(value, key), member, depth - 1);
}

/* The scanner takes all that jansson does, and more only where scan.h says so. */
static void compare_line(struct span line)
{
    json_auto_t *expected = parse(line);
    json_auto_t *lenient = json_parse_lenient(line);
    struct scan scan = scan_start(line);
    struct span value;
    bool accepted = scan_value(&scan, &value) && scan_finish(&scan);

    REQUIRE(accepted == (lenient != NULL));
    if (accepted && expected)
        compare_value(value, expected, 4);
    /* jansson overlooks a NUL after a number or a word. */
    if (!accepted && expected && !memchr(line.data, '\0', line.length))
        REQUIRE(json_deeper_than(expected, SCAN_DEPTH_MAX - 1));
}

static void compare_rows(const struct action *action, const json_t *body)
{
    const json_t *text = json_object_get(body, "stats");
    const json_t *vector = json_object_get(body, "deletionVector");

    REQUIRE(action->rows >= -1);
    if (!json_is_string(text)) {
        REQUIRE(action->rows == -1);
        return;
    }

    json_auto_t *stats =
        json_loadb(json_string_value(text), json_string_length(text), JSON_REJECT_DUPLICATES, NULL);
    if (stats && action->rows >= 0)
        REQUIRE(action->rows + json_integer_value(json_object_get(vector, "cardinality")) ==
                json_integer_value(json_object_get(stats, "numRecords")));
}

static void compare_file(const struct action *action, const json_t *body)
{
    const json_t *vector = json_object_get(body, "deletionVector");

    REQUIRE(span_equal(action->subject, text_of(json_object_get(body, "path"))));
    REQUIRE(action->data_change == !json_is_false(json_object_get(body, "dataChange")));
    REQUIRE((action->vector_type != 0) == json_is_object(vector));
    if (action->vector_type) {
        REQUIRE(span_equal((struct span){&action->vector_type, 1},
                           text_of(json_object_get(vector, "storageType"))));
        REQUIRE(
            span_equal(action->vector_place, text_of(json_object_get(vector, "pathOrInlineDv"))));
    }
    if (action->kind == ACTION_ADD) {
        REQUIRE(action->number == json_integer_value(json_object_get(body, "size")));
        compare_rows(action, body);
    }
}

static int compare_action(UNUSED void *context, const struct action *action,
                          UNUSED struct error *err)
{
    json_auto_t *lenient = json_parse_lenient(action->body);
    json_auto_t *body = parse(action->body);

    REQUIRE(lenient);
    if (!body)
        return 0;
    if (action_is_file(action->kind))
        compare_file(action, body);
    if (action->kind == ACTION_DOMAIN_METADATA)
        REQUIRE(span_equal(action->subject, text_of(json_object_get(body, "domain"))));
    if (action->kind == ACTION_TXN) {
        REQUIRE(span_equal(action->subject, text_of(json_object_get(body, "appId"))));
        REQUIRE(action->number == json_integer_value(json_object_get(body, "version")));
    }
    return 0;
}

bool fuzz_one(struct span input)
{
    struct error err;

    for (struct span rest = input; rest.length > 0;)
        compare_line(take_line(&rest));
    return actions_read(input, compare_action, NULL, &err) == 0 || refused(&err, ERR_CORRUPT_LOG);
}
