#include "proto/sharing/hints.h"

#include <strings.h>

#include "lib/text.h"
#include "proto/predicate/predicate.h"
#include "proto/snapshot_state.h"

#define NO_LIMIT (-1)

struct hints {
    struct predicate *predicates[SQL_HINTS_MAX + 1];
    size_t count;
    int64_t rows_wanted;
};

static void write_quoted(struct buf *sql, char quote, const char *text)
{
    buf_putc(sql, quote);
    for (; *text; text++) {
        if (*text == quote)
            buf_putc(sql, quote);
        buf_putc(sql, *text);
    }
    buf_putc(sql, quote);
}

/* A leaf is cast to its `valueType`. Statistics say nothing of a cast that changes the order. */
static bool has_type(const json_t *leaf, enum type_kind kind)
{
    static const char *const names[] = {
        [TYPE_FLOAT] = "float",  [TYPE_DOUBLE] = "double", [TYPE_STRING] = "string",
        [TYPE_BOOLEAN] = "bool", [TYPE_DATE] = "date",     [TYPE_TIMESTAMP] = "timestamp"};
    const char *name = json_get_text(leaf, "valueType");

    if (type_is_integer(kind))
        return text_equal(name, "int") || text_equal(name, "long");
    return name && kind < ARRAY_LEN(names) && text_equal(name, names[kind]);
}

/* NULL unless `leaf` is a column of the table. */
static const json_t *field_of(const json_t *schema, const json_t *leaf)
{
    const char *name = json_get_text(leaf, "name");

    return name && text_equal(json_get_text(leaf, "op"), "column") ? struct_field(schema, name)
                                                                   : NULL;
}

static bool write_null_test(const json_t *schema, const json_t *children, struct buf *sql)
{
    const json_t *field = field_of(schema, json_array_get(children, 0));

    if (!field || json_array_size(children) != 1)
        return false;
    write_quoted(sql, '`', field_name(field));
    buf_puts(sql, " IS NULL");
    return true;
}

/* The protocol does not say what `not` makes of a comparison with null. Here that comparison is
 * false rather than unknown, which keeps the files of either reading. */
static bool write_comparison(const json_t *schema, const char *op, const json_t *children,
                             struct buf *sql)
{
    /* The second sign is for a literal on the left. */
    static const struct {
        const char *op;
        const char *signs[2];
    } comparisons[] = {
        {"equal", {"=", "="}},
        {"lessThan", {"<", ">"}},
        {"lessThanOrEqual", {"<=", ">="}},
        {"greaterThan", {">", "<"}},
        {"greaterThanOrEqual", {">=", "<="}},
    };
    size_t side = field_of(schema, json_array_get(children, 0)) ? 0 : 1;
    const json_t *column = json_array_get(children, side);
    const json_t *literal = json_array_get(children, 1 - side);
    const json_t *field = field_of(schema, column);
    const char *value = json_get_text(literal, "value");
    enum type_kind kind = data_type_of(json_object_get(field, "type")).kind;

    if (json_array_size(children) != 2 || !value ||
        !text_equal(json_get_text(literal, "op"), "literal") || !has_type(column, kind) ||
        !has_type(literal, kind))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(comparisons); i++) {
        if (!text_equal(op, comparisons[i].op))
            continue;
        buf_putc(sql, '(');
        write_quoted(sql, '`', field_name(field));
        buf_puts(sql, " IS NOT NULL AND ");
        write_quoted(sql, '`', field_name(field));
        buf_printf(sql, " %s ", comparisons[i].signs[side]);
        write_quoted(sql, '\'', value);
        buf_putc(sql, ')');
        return true;
    }
    return false;
}

/* A part that cannot be used becomes whichever constant keeps every file. */
static void write_condition(const json_t *schema, const json_t *node, bool negated, struct buf *sql)
{
    const char *op = json_get_text(node, "op");
    const json_t *children = json_object_get(node, "children");
    size_t count = json_array_size(children);

    if (text_equal(op, "not") && count == 1) {
        buf_puts(sql, "NOT ");
        write_condition(schema, json_array_get(children, 0), !negated, sql);
    } else if ((text_equal(op, "and") || text_equal(op, "or")) && count > 0) {
        for (size_t i = 0; i < count; i++) {
            if (i == 0)
                buf_putc(sql, '(');
            else
                buf_printf(sql, " %s ", op);
            write_condition(schema, json_array_get(children, i), negated, sql);
        }
        buf_putc(sql, ')');
    } else if (text_equal(op, "isNull") ? !write_null_test(schema, children, sql)
                                        : !write_comparison(schema, op, children, sql)) {
        buf_puts(sql, negated ? "FALSE" : "TRUE");
    }
}

static void add_condition(struct hints *hints, const char *sql, const struct snapshot *snapshot)
{
    struct error ignored;

    if (predicate_parse(sql, snapshot, &hints->predicates[hints->count], &ignored) == 0)
        hints->count++;
}

/* Spark escapes with backslashes, and prints a timestamp in a zone that it does not name. */
static bool is_unambiguous(const char *sql)
{
    return !strchr(sql, '\\') && !strcasestr(sql, "TIMESTAMP '");
}

struct hints *hints_new(const json_t *request, const struct snapshot *snapshot)
{
    const json_t *sql_hints = json_object_get(request, "predicateHints");
    const json_t *json_hint = json_object_get(request, "jsonPredicateHints");
    const json_t *limit = json_object_get(request, "limitHint");
    struct hints *hints = xcalloc(1, sizeof(*hints));
    json_t *tree = NULL;
    struct error ignored;

    for (size_t i = 0; i < MIN(json_array_size(sql_hints), SQL_HINTS_MAX); i++) {
        const char *sql = json_string_value(json_array_get(sql_hints, i));
        if (sql && is_unambiguous(sql))
            add_condition(hints, sql, snapshot);
    }
    if (json_is_string(json_hint) &&
        json_parse_object(json_string_value(json_hint), json_string_length(json_hint), &tree,
                          &ignored) == 0) {
        CLEANUP(buf_done) struct buf sql = {0};

        write_condition(snapshot->config->schema, tree, false, &sql);
        add_condition(hints, buf_text(&sql), snapshot);
        json_decref(tree);
    }

    /* The limit is of matching rows, and statistics do not say how many of a file's match. */
    bool filters = (json_hint && !json_is_null(json_hint)) || json_array_size(sql_hints) > 0 ||
                   (sql_hints && !json_is_null(sql_hints) && !json_is_array(sql_hints));
    hints->rows_wanted = json_is_integer(limit) && !filters ? json_integer_value(limit) : NO_LIMIT;
    return hints;
}

void hints_free(struct hints *hints)
{
    for (size_t i = 0; hints && i < hints->count; i++)
        predicate_free(hints->predicates[i]);
    free(hints);
}

void hints_filter(struct hints *hints, struct buf *lines)
{
    for (size_t i = 0; i < hints->count; i++)
        predicate_filter(hints->predicates[i], lines);
}

void hints_count(struct hints *hints, const struct action *add)
{
    if (hints->rows_wanted > 0 && add->rows > 0)
        hints->rows_wanted -= MIN(add->rows, hints->rows_wanted);
}

bool hints_satisfied(const struct hints *hints)
{
    return hints->rows_wanted == 0;
}
