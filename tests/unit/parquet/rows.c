#include "tests/unit/parquet/rows.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#define DECIMAL_BYTES 32

struct cursor {
    struct parquet_reader *reader;
    struct parquet_batch batch;
    size_t slot, value;
    bool ended;
};

struct printer {
    struct cursor *cursors;
    FILE *out;
    struct error *err;
    bool failed;
};

void print_columns(const struct parquet_file *file, FILE *out)
{
    static const char *const types[] = {"BOOLEAN", "INT32",  "INT64",      "INT96",
                                        "FLOAT",   "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"};
    static const char *const kinds[] = {
        "None",     "String", "Map",  "List", "Enum", "Decimal", "Date",    "Time",    "Timestamp",
        "Interval", "Int",    "Null", "JSON", "BSON", "UUID",    "Float16", "Variant", "Other"};
    static const char *const units[] = {"", "milliseconds", "microseconds", "nanoseconds"};
    json_t *columns = json_array();

    for (size_t i = 0; i < file->column_count; i++) {
        const struct parquet_node *leaf = file->columns[i];
        const struct parquet_logical *logical = &leaf->logical;
        CLEANUP(buf_done) struct buf path = {0};

        parquet_node_path(&path, leaf);
        json_array_append_new(
            columns, json_pack("{ss ss si si so? s{ss si si ss sb si sb}}", "path", buf_text(&path),
                               "type", types[leaf->type], "definition", leaf->definition_level,
                               "repetition", leaf->repetition_level, "id",
                               leaf->has_field_id ? json_integer(leaf->field_id) : NULL, "logical",
                               "Type", kinds[logical->kind], "precision", logical->precision,
                               "scale", logical->scale, "timeUnit", units[logical->unit],
                               "isAdjustedToUTC", logical->is_utc, "bitWidth", logical->bit_width,
                               "isSigned", logical->is_signed));
    }
    json_dumpf(columns, out, JSON_COMPACT);
    fputc('\n', out);
    json_decref(columns);
}

static void check_promises(const struct parquet_batch *batch)
{
    for (size_t i = 0; batch->uniform && i < batch->count; i++)
        if (batch->repetition[i] != 0 || batch->definition[i] != batch->definition[0])
            abort();
}

/* The column's cursor on its next slot, or NULL at the end or after a failure. */
static struct cursor *peek(struct printer *printer, size_t column)
{
    struct cursor *cursor = &printer->cursors[column];

    if (!printer->failed && !cursor->ended && cursor->slot == cursor->batch.count) {
        int status = parquet_read(cursor->reader, &cursor->batch, printer->err);

        printer->failed = status < 0;
        cursor->ended = status <= 0;
        cursor->slot = cursor->value = 0;
        if (status > 0)
            check_promises(&cursor->batch);
    }
    return printer->failed || cursor->ended ? NULL : cursor;
}

static void disagree(struct printer *printer)
{
    if (!printer->failed)
        error_format(printer->err, ERR_UNREADABLE_PARQUET, "the columns' levels disagree");
    printer->failed = true;
}

static void print_hex(FILE *out, struct parquet_bytes bytes, bool is_decimal)
{
    const unsigned char *data = (const unsigned char *)bytes.data;

    fputc('"', out);
    for (size_t i = bytes.length; is_decimal && i < DECIMAL_BYTES; i++)
        fputs(bytes.length > 0 && data[0] >= 0x80 ? "ff" : "00", out);
    for (size_t i = 0; i < bytes.length; i++) {
        putc_unlocked("0123456789abcdef"[data[i] >> 4], out);
        putc_unlocked("0123456789abcdef"[data[i] & 15], out);
    }
    fputc('"', out);
}

static void print_integer(FILE *out, const struct parquet_node *leaf, int64_t value)
{
    uint64_t big_endian = __builtin_bswap64((uint64_t)value);

    if (leaf->logical.kind == PARQUET_LOGICAL_DECIMAL)
        print_hex(out, (struct parquet_bytes){(const char *)&big_endian, 8}, true);
    else if (leaf->logical.kind == PARQUET_LOGICAL_INTEGER && !leaf->logical.is_signed)
        fprintf(out, "%" PRIu64, leaf->type == PARQUET_INT32 ? (uint32_t)value : (uint64_t)value);
    else
        fprintf(out, "%" PRId64, value);
}

static void print_leaf(struct printer *printer, const struct parquet_node *leaf)
{
    struct cursor *cursor = peek(printer, leaf->first_column);

    if (!cursor || cursor->batch.definition[cursor->slot++] != leaf->definition_level) {
        disagree(printer);
        return;
    }

    const struct parquet_batch *batch = &cursor->batch;
    size_t i = cursor->value++;

    if (leaf->type == PARQUET_BOOLEAN)
        fputs(batch->values.booleans[i] ? "true" : "false", printer->out);
    else if (leaf->type == PARQUET_INT32 || leaf->type == PARQUET_FLOAT)
        print_integer(printer->out, leaf, batch->values.int32s[i]);
    else if (leaf->type == PARQUET_INT64 || leaf->type == PARQUET_DOUBLE)
        print_integer(printer->out, leaf, batch->values.int64s[i]);
    else if (leaf->type == PARQUET_INT96)
        print_integer(printer->out, leaf, parquet_int96_micros(&batch->values.int96s[i]));
    else
        print_hex(printer->out, batch->values.bytes[i],
                  leaf->logical.kind == PARQUET_LOGICAL_DECIMAL);
}

/* If `node` is absent here, passes the one slot that says so in each of its columns. */
static bool skip_if_absent(struct printer *printer, const struct parquet_node *node)
{
    struct cursor *first = node->column_count > 0 ? peek(printer, node->first_column) : NULL;

    if (first && first->batch.definition[first->slot] >= node->definition_level)
        return false;
    for (size_t i = 0; i < node->column_count; i++) {
        struct cursor *cursor = peek(printer, node->first_column + i);

        if (!cursor || cursor->batch.definition[cursor->slot++] >= node->definition_level)
            disagree(printer);
    }
    return true;
}

static void print_field(struct printer *printer, const struct parquet_node *node);
static void print_present(struct printer *printer, const struct parquet_node *node);

/* Each item is `first`, or a pair if there is a `second`. */
static void print_items(struct printer *printer, const struct parquet_node *repeated,
                        const struct parquet_node *first, const struct parquet_node *second)
{
    fputc('[', printer->out);
    for (bool more = !skip_if_absent(printer, repeated); more;) {
        if (second) {
            fputc('[', printer->out);
            print_field(printer, first);
            fputc(',', printer->out);
            print_field(printer, second);
            fputc(']', printer->out);
        } else if (first == repeated) {
            print_present(printer, first);
        } else {
            print_field(printer, first);
        }

        struct cursor *next = peek(printer, repeated->first_column);

        more = next && next->batch.repetition[next->slot] == repeated->repetition_level;
        if (more)
            fputc(',', printer->out);
    }
    fputc(']', printer->out);
}

static void print_struct(struct printer *printer, const struct parquet_node *group)
{
    fputc('{', printer->out);
    for (size_t i = 0; i < group->child_count; i++) {
        /* No test has a name that needs escaping. */
        fputs(i > 0 ? ",\"" : "\"", printer->out);
        fputs(group->children[i].name, printer->out);
        fputs("\":", printer->out);
        print_field(printer, &group->children[i]);
    }
    fputc('}', printer->out);
}

static void print_present(struct printer *printer, const struct parquet_node *node)
{
    struct parquet_list list;
    struct parquet_map map;

    if (node->type != PARQUET_GROUP)
        print_leaf(printer, node);
    else if (parquet_as_list(node, &list))
        print_items(printer, list.repeated, list.element, NULL);
    else if (parquet_as_map(node, &map))
        print_items(printer, map.repeated, map.key, map.value);
    else
        print_struct(printer, node);
}

static void print_field(struct printer *printer, const struct parquet_node *node)
{
    if (node->repetition == PARQUET_REPEATED)
        print_items(printer, node, node, NULL);
    else if (skip_if_absent(printer, node))
        fputs("null", printer->out);
    else
        print_present(printer, node);
}

static int print_row_group(const struct parquet_file *file, size_t group, FILE *out,
                           struct error *err)
{
    CLEANUP(freep) struct cursor *cursors = xcalloc(file->column_count + 1, sizeof(*cursors));
    struct printer printer = {cursors, out, err, false};

    for (size_t i = 0; i < file->column_count; i++)
        cursors[i].reader = parquet_reader_new(file, group, i);
    for (int64_t row = 0; row < file->row_groups[group].row_count && !printer.failed; row++) {
        print_struct(&printer, file->root);
        fputc('\n', out);
    }
    for (size_t i = 0; i < file->column_count; i++) {
        if (peek(&printer, i))
            disagree(&printer);
        parquet_reader_free(cursors[i].reader);
    }
    return printer.failed ? -1 : 0;
}

int print_rows(const struct parquet_file *file, FILE *out, struct error *err)
{
    for (size_t group = 0; group < file->row_group_count; group++)
        if (print_row_group(file, group, out, err) < 0)
            return -1;
    return 0;
}
