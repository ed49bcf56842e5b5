#include "daemon/ctl/columns.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "daemon/ctl/errors.h"
#include "lib/text.h"

#define TYPE_DEPTH_MAX 64
#define SPACES " \t\r\n"
#define PUNCTUATION ":,<>()`" SPACES

/* SQL's names for Delta's types. */
static const char *const aliases[][2] = {
    {"bigint", "long"},  {"int", "integer"},  {"smallint", "short"},
    {"tinyint", "byte"}, {"bool", "boolean"},
};

/* Functions that fail return NULL or false, and leave in `expected` what should stand at `at`. */
struct scanner {
    const char *at;
    const char *expected;
    enum column_naming naming;
};

static bool take(struct scanner *in, const char *token)
{
    in->at += strspn(in->at, SPACES);
    in->expected = token;
    if (strncasecmp(in->at, token, strlen(token)) != 0)
        return false;
    in->at += strlen(token);
    return true;
}

static char *take_until(struct scanner *in, const char *stops, const char *what)
{
    bool quoted = take(in, "`");
    size_t length = strcspn(in->at, quoted ? "`" : stops);
    CLEANUP(freep) char *word = xmemdup(in->at, length);

    in->at += length;
    in->expected = what;
    return length > 0 && (!quoted || take(in, "`")) ? TAKE(word) : NULL;
}

static char *take_word(struct scanner *in, const char *what)
{
    return take_until(in, PUNCTUATION, what);
}

/* Returns the last name of a path, and leaves those before it in `parent`. */
static char *take_path(struct scanner *in, struct buf *parent)
{
    for (;;) {
        CLEANUP(freep) char *name = take_until(in, "." PUNCTUATION, "a column's name");
        if (!name || !take(in, "."))
            return TAKE(name);
        const char *quote = strchr(name, '.') ? "`" : "";
        buf_printf(parent, "%s%s%s%s", parent->length > 0 ? "." : "", quote, name, quote);
    }
}

static json_t *take_type(struct scanner *in, int depth);

static json_t *take_fields(struct scanner *in, int depth)
{
    json_auto_t *fields = json_array();

    do {
        CLEANUP(buf_done) struct buf parent = {0};
        bool is_path = depth == 0 && in->naming == COLUMN_PATHS;
        CLEANUP(freep)
        char *name = is_path ? take_path(in, &parent) : take_word(in, "a column's name");
        if (!name)
            return NULL;
        take(in, ":");
        json_auto_t *type = take_type(in, depth);
        if (!type)
            return NULL;
        bool required = take(in, "not");
        if (required && !take(in, "null"))
            return NULL;
        json_array_append_new(fields,
                              json_pack("{ss sO sb s{} ss*}", "name", name, "type", type,
                                        "nullable", !required, "metadata", "parent", parent.data));
    } while (take(in, ","));
    return json_pack("{ss sO}", "type", "struct", "fields", fields);
}

/* What stands between the angle brackets after `kind`. */
static json_t *take_nested(struct scanner *in, const char *kind, int depth)
{
    if (strcmp(kind, "struct") == 0)
        return take_fields(in, depth);

    json_auto_t *first = take_type(in, depth);
    if (first && strcmp(kind, "array") == 0)
        return json_pack("{ss sO sb}", "type", kind, "elementType", first, "containsNull", true);
    json_auto_t *second = first && take(in, ",") ? take_type(in, depth) : NULL;
    if (!second)
        return NULL;
    return json_pack("{ss sO sO sb}", "type", kind, "keyType", first, "valueType", second,
                     "valueContainsNull", true);
}

static json_t *take_decimal(struct scanner *in)
{
    CLEANUP(freep) char *precision = take(in, "(") ? take_word(in, "a precision") : NULL;

    if (!precision)
        return NULL;
    CLEANUP(freep) char *scale = take(in, ",") ? take_word(in, "a scale") : xstrdup("0");
    return scale && take(in, ")") ? json_sprintf("decimal(%s,%s)", precision, scale) : NULL;
}

static json_t *take_type(struct scanner *in, int depth)
{
    in->expected = "a type that is nested less deeply";
    CLEANUP(freep) char *word = depth < TYPE_DEPTH_MAX ? take_word(in, "a type") : NULL;

    if (!word)
        return NULL;
    for (char *at = word; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (strcmp(word, "decimal") == 0)
        return take_decimal(in);
    if (strcmp(word, "array") == 0 || strcmp(word, "map") == 0 || strcmp(word, "struct") == 0) {
        json_auto_t *type = take(in, "<") ? take_nested(in, word, depth + 1) : NULL;
        return type && take(in, ">") ? TAKE(type) : NULL;
    }
    for (size_t i = 0; i < ARRAY_LEN(aliases); i++)
        if (strcmp(word, aliases[i][0]) == 0)
            return json_string(aliases[i][1]);
    return json_string(word);
}

int columns_parse(const char *option, const char *text, enum column_naming naming,
                  json_t **ret_schema, struct error *err)
{
    struct scanner in = {.at = text, .naming = naming};
    json_auto_t *schema = take_fields(&in, 0);

    if (!schema || *in.at != '\0') {
        const char *quote = strchr(in.expected, ' ') ? "" : "'";
        return error_set(err, ERR_USAGE, "--%s: expected %s%s%s after '%.*s'", option, quote,
                         in.expected, quote, (int)(in.at - text), text);
    }
    *ret_schema = TAKE(schema);
    return 0;
}

void columns_format_type(struct buf *out, const json_t *type)
{
    const char *kind = json_get_text(type, "type");
    json_t *field = NULL;
    size_t index = 0;

    if (!kind) {
        buf_puts(out, json_is_string(type) ? json_string_value(type) : "?");
        return;
    }
    buf_printf(out, "%s<", kind);
    if (strcmp(kind, "array") == 0)
        columns_format_type(out, json_object_get(type, "elementType"));
    if (strcmp(kind, "map") == 0) {
        columns_format_type(out, json_object_get(type, "keyType"));
        buf_putc(out, ',');
        columns_format_type(out, json_object_get(type, "valueType"));
    }
    json_array_foreach (json_object_get(type, "fields"), index, field) {
        const char *name = json_get_text(field, "name");
        buf_printf(out, "%s%s:", index > 0 ? "," : "", name ? name : "?");
        columns_format_type(out, json_object_get(field, "type"));
        if (json_is_false(json_object_get(field, "nullable")))
            buf_puts(out, " not null");
    }
    buf_putc(out, '>');
}
