#include "lib/json.h"

#include <string.h>

#include "lib/text.h"

static bool too_deep(const char *text, size_t length)
{
    bool in_string = false;
    int depth = 0;

    for (size_t i = 0; i < length && depth <= JSON_DEPTH_MAX; i++) {
        if (text[i] == '"')
            in_string = !in_string;
        else if (in_string)
            i += text[i] == '\\';
        else
            depth += (text[i] == '{' || text[i] == '[') - (text[i] == '}' || text[i] == ']');
    }
    return depth > JSON_DEPTH_MAX;
}

int json_parse_object(const char *text, size_t length, json_t **ret_object, struct error *err)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);
    json_error_t why;

    if (length >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0) {
        text += mark;
        length -= mark;
    }
    if (length == 0)
        return error_set(err, ERR_INVALID_ARGUMENT, "expected a JSON object, found nothing");
    if (memchr(text, '\0', MIN(length, 4)))
        return error_set(err, ERR_INVALID_ARGUMENT, "JSON must be UTF-8; this looks like UTF-16");
    if (too_deep(text, length))
        return error_set(err, ERR_INVALID_ARGUMENT, "JSON is nested deeper than %d levels",
                         JSON_DEPTH_MAX);

    json_auto_t *value = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &why);
    if (!value && json_error_code(&why) == json_error_null_character)
        return error_set(err, ERR_INVALID_ARGUMENT, "line %d: a string holds \\u0000", why.line);
    if (!value)
        return error_set(err, ERR_INVALID_ARGUMENT, "invalid JSON at line %d, column %d: %s",
                         why.line, why.column, why.text);
    if (!json_is_object(value))
        return error_set(err, ERR_INVALID_ARGUMENT, "expected a JSON object");
    *ret_object = TAKE(value);
    return 0;
}

static int append_piece(const char *piece, size_t length, void *out)
{
    buf_append(out, piece, length);
    return 0;
}

void json_append(struct buf *out, const json_t *value)
{
    json_dump_callback(value, append_piece, out, JSON_COMPACT | JSON_ENCODE_ANY);
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Leaves *ret_member as it is for an absent optional member. JSON_TRUE stands for both booleans. */
static int read_member(const json_t *object, const char *key, enum json_need need, json_type type,
                       json_t **ret_member, struct error *err)
{
    static const char *const type_names[] = {
        [JSON_OBJECT] = "an object",   [JSON_ARRAY] = "an array",     [JSON_STRING] = "a string",
        [JSON_INTEGER] = "an integer", [JSON_TRUE] = "true or false",
    };
    json_t *member = json_object_get(object, key);

    if (!member || json_is_null(member)) {
        if (need == JSON_OPTIONAL)
            return 0;
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' is missing; it must be %s", key,
                         type_names[type]);
    }
    if ((json_is_false(member) ? JSON_TRUE : json_typeof(member)) != type)
        return error_set(err, ERR_INVALID_ARGUMENT, "'%s' must be %s", key, type_names[type]);
    *ret_member = member;
    return 0;
}

int json_read_text(const json_t *object, const char *key, enum json_need need,
                   const char **ret_value, struct error *err)
{
    json_t *member = NULL;
    int result = read_member(object, key, need, JSON_STRING, &member, err);

    if (member)
        *ret_value = json_string_value(member);
    return result;
}

int json_read_int(const json_t *object, const char *key, enum json_need need, int64_t *ret_value,
                  struct error *err)
{
    json_t *member = NULL;
    int result = read_member(object, key, need, JSON_INTEGER, &member, err);

    if (member)
        *ret_value = json_integer_value(member);
    return result;
}

int json_read_bool(const json_t *object, const char *key, enum json_need need, bool *ret_value,
                   struct error *err)
{
    json_t *member = NULL;
    int result = read_member(object, key, need, JSON_TRUE, &member, err);

    if (member)
        *ret_value = json_is_true(member);
    return result;
}

int json_read_array(const json_t *object, const char *key, enum json_need need, json_t **ret_value,
                    struct error *err)
{
    return read_member(object, key, need, JSON_ARRAY, ret_value, err);
}

int json_read_object(const json_t *object, const char *key, enum json_need need, json_t **ret_value,
                     struct error *err)
{
    return read_member(object, key, need, JSON_OBJECT, ret_value, err);
}

int json_check_keys(const json_t *object, const char *const *known, struct error *err)
{
    const char *key = NULL;
    json_t *member = NULL;

    json_object_foreach ((json_t *)object, key, member) {
        const char *const *match = known;
        while (*match && strcmp(*match, key) != 0)
            match++;
        if (*match)
            continue;

        CLEANUP(buf_done) struct buf names = {0};
        for (match = known; *match; match++)
            buf_printf(&names, "%s%s", match == known ? "" : ", ", *match);
        return error_set(err, ERR_INVALID_ARGUMENT, "unknown field '%.100s'; the fields are %s",
                         key, buf_text(&names));
    }
    return 0;
}

bool json_deeper_than(const json_t *value, int levels)
{
    const char *key = NULL;
    json_t *member = NULL;
    size_t i = 0;

    json_array_foreach (value, i, member)
        if (json_deeper_than(member, levels - 1))
            return true;
    json_object_foreach ((json_t *)value, key, member)
        if (json_deeper_than(member, levels - 1))
            return true;
    return levels < 0;
}

struct digest json_digest(const json_t *value)
{
    CLEANUP(freep) char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);

    return digest_of(text, text ? strlen(text) : 0);
}
