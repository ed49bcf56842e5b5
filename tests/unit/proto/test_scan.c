/* The scanner, with jansson as the judge. */
#include "lib/text.h"
#include "proto/action.h"
#include "proto/scalar_json.h"
#include "tests/unit/proto/fixture.h"

#define ROUNDS 60000

static void write_value(uint64_t *seed, int depth, struct buf *out);

static void write_string(uint64_t *seed, struct buf *out)
{
    static const char *const pieces[] = {
        "a",       "plain text", "\\\"",           "\\\\", "\\n", "\\/",        "\\u0041",
        "\\u00e9", "\\u20AC",    "\\ud83d\\ude00", "é",    "€",   "\U0001F600", "\x7f"};

    buf_putc(out, '"');
    for (size_t count = roll(seed, 5); count > 0; count--)
        buf_puts(out, pieces[roll(seed, ARRAY_LEN(pieces))]);
    buf_putc(out, '"');
}

static void write_container(uint64_t *seed, int depth, bool object, struct buf *out)
{
    buf_putc(out, object ? '{' : '[');
    for (size_t i = 0, count = roll(seed, 4); i < count; i++) {
        buf_puts(out, i ? "," : "");
        if (object) {
            write_string(seed, out);
            buf_puts(out, roll(seed, 4) ? ":" : " :\t");
        }
        write_value(seed, depth + 1, out);
    }
    buf_putc(out, object ? '}' : ']');
}

static void write_value(uint64_t *seed, int depth, struct buf *out)
{
    static const char *const atoms[] = {"true", "false", " null ", "0",      "-0",
                                        "12",   "-1.50", "2e10",   "1E-3\r", "9223372036854775807"};
    size_t choice = roll(seed, depth < 3 ? 4 : 2);

    if (choice == 0)
        buf_puts(out, atoms[roll(seed, ARRAY_LEN(atoms))]);
    else if (choice == 1)
        write_string(seed, out);
    else
        write_container(seed, depth, choice == 2, out);
}

static void mutate(uint64_t *seed, struct buf *text)
{
    static const char syntax[] = "{}[]\",:\\u0-.e d";

    ck_assert_ptr_nonnull(text->data);
    size_t at = roll(seed, text->length);
    size_t choice = roll(seed, 4);

    if (choice == 0) {
        text->data[at] = (char)(1 + roll(seed, 255));
    } else if (choice == 1) {
        text->data[at] = syntax[roll(seed, strlen(syntax))];
    } else if (text->length > 1) {
        memmove(text->data + at, text->data + at + 1, text->length - at);
        buf_truncate(text, choice == 2 ? text->length - 1 : MAX(at, 1));
    }
}

static void compare_members(struct span text, json_t *object)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    const char *key = NULL;
    json_t *member = NULL;

    json_object_foreach (object, key, member) {
        struct span value = value_member(text, key);
        int64_t number = 0;
        bool same = value.data && value_to_int64(value, &number) == json_is_integer(member) &&
                    number == json_integer_value(member);

        if (same && json_is_string(member))
            same = span_equal(value_text(value, &scratch),
                              (struct span){json_string_value(member), json_string_length(member)});
        if (!same)
            ck_abort_msg("member %s of %.*s", key, (int)text.length, text.data);
    }
}

static bool is_limit_of_jansson(const json_error_t *why)
{
    return json_error_code(why) == json_error_numeric_overflow ||
           json_error_code(why) == json_error_null_byte_in_key ||
           strstr(why->text, "invalid Unicode");
}

START_TEST(agrees_with_jansson_on_random_and_mutated_text)
{
    uint64_t seed = 20260102;
    int accepted = 0;

    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(buf_done) struct buf text = {0};
        json_error_t why;
        struct span value;

        write_container(&seed, 0, true, &text);
        for (size_t count = roll(&seed, 3); count > 0; count--)
            mutate(&seed, &text);
        /* With no terminator, the sanitizer sees any read past the end. */
        CLEANUP(freep) char *exact = memcpy(xmalloc(text.length), text.data, text.length);
        struct span span = {exact, text.length};
        struct scan scan = scan_start(span);
        bool valid = scan_value(&scan, &value) && scan_finish(&scan);
        json_auto_t *judged =
            json_loadb(exact, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &why);
        json_auto_t *lenient = json_parse_lenient(span);

        if (valid != (lenient != NULL) ||
            (valid != (judged != NULL) && (judged || !is_limit_of_jansson(&why))))
            ck_abort_msg("round %d: %s", round, text.data);
        compare_members(span, judged);
        accepted += valid;
    }
    ck_assert(accepted > ROUNDS / 4 && accepted < ROUNDS * 3 / 4);
}
END_TEST

/* Long enough to cross the blocks in which strings are read and written. */
START_TEST(long_strings_come_back_as_they_were_written)
{
    static const char *const pieces[] = {"\"", "a", "\"\"", "seven..", "\\", "\\\"", "\n", "é"};
    uint64_t seed = 11;

    for (int round = 0; round < ROUNDS / 10; round++) {
        CLEANUP(buf_done) struct buf text = {0};
        CLEANUP(buf_done) struct buf written = {0};
        CLEANUP(buf_done) struct buf scratch = {0};
        size_t choices = 1 + roll(&seed, ARRAY_LEN(pieces));
        struct span value;

        for (size_t count = roll(&seed, 80); count > 0; count--)
            buf_puts(&text, pieces[roll(&seed, choices)]);
        CLEANUP(freep) char *plain = xmemdup(buf_text(&text), text.length);
        bool is_written = string_write(&written, (struct span){plain, text.length});
        CLEANUP(freep) char *exact = xmemdup(buf_text(&written), written.length);
        json_auto_t *judged = json_loads(exact, JSON_DECODE_ANY, NULL);
        struct scan scan = scan_start((struct span){exact, written.length});

        if (!is_written || !text_equal(json_string_value(judged), plain) ||
            !scan_value(&scan, &value) || !scan_finish(&scan) ||
            !span_equal(value_text(value, &scratch), span_of(plain)))
            ck_abort_msg("round %d: %s", round, exact);
    }
}
END_TEST

static int count_action(void *count, UNUSED const struct action *action, UNUSED struct error *err)
{
    ++*(int *)count;
    return 0;
}

START_TEST(a_mutated_add_is_read_only_if_it_is_json)
{
    CLEANUP(freep)
    char *line = requote("{'add':{'path':'a\\u0020b','size':12,'stats':'{`n`:1}','deletionVector':"
                         "{'storageType':'u','pathOrInlineDv':'x','offset':1}},'remove':null}");
    uint64_t seed = 7;
    int accepted = 0;

    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(buf_done) struct buf text = {0};
        struct error err;
        json_error_t why;

        buf_puts(&text, line);
        mutate(&seed, &text);
        if (actions_read(span_of_buf(&text), count_action, &accepted, &err) < 0)
            continue;
        json_auto_t *judged = json_loads(text.data, JSON_ALLOW_NUL, &why);
        if (!judged && !is_limit_of_jansson(&why))
            ck_abort_msg("round %d: %s", round, text.data);
    }
    ck_assert_int_gt(accepted, ROUNDS / 20);
}
END_TEST

START_TEST(replaces_what_jansson_cannot_hold)
{
    CLEANUP(freep)
    char *text = requote("{'n':[99999999999999999999,1e999,7],'k\\u0000':'\\ud800\\\\u0000'}");
    json_auto_t *parsed = json_parse_lenient(span_of(text));
    json_auto_t *wanted =
        parse_json("{'n':['99999999999999999999','1e999',7],'k\\ufffd':'\\ufffd\\\\u0000'}");

    ck_assert(json_equal(parsed, wanted));
}
END_TEST

START_TEST(bounds_depth)
{
    CLEANUP(buf_done) struct buf text = {0};
    struct span value;

    for (int i = 0; i < 100000; i++)
        buf_puts(&text, "[{\"a\":");
    struct scan scan = scan_start(span_of_buf(&text));
    ck_assert(!scan_value(&scan, &value));
    ck_assert_str_eq(scan.problem, "values are nested too deeply");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, agrees_with_jansson_on_random_and_mutated_text);
    tcase_add_test(tests, a_mutated_add_is_read_only_if_it_is_json);
    tcase_add_test(tests, replaces_what_jansson_cannot_hold);
    tcase_add_test(tests, long_strings_come_back_as_they_were_written);
    tcase_add_test(tests, bounds_depth);
}
