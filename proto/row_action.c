#include "proto/row_action.h"

#include <inttypes.h>

static const char *const other_actions[ROW_OTHER_ACTIONS] = {
    "protocol", "metaData", "txn", "domainMetadata", "checkpointMetadata", "sidecar",
};

static const char *const add_fields[] = {
    "path",
    "partitionValues",
    "size",
    "modificationTime",
    "dataChange",
    "stats",
    "tags",
    "deletionVector",
    "baseRowId",
    "defaultRowCommitVersion",
    "clusteringProvider",
    NULL,
};

static const char *const remove_fields[] = {
    "path", "deletionTimestamp", "dataChange", "extendedFileMetadata",    "partitionValues",
    "size", "deletionVector",    "baseRowId",  "defaultRowCommitVersion", NULL,
};

static bool is_text(const struct shape *shape)
{
    return shape && shape->kind == SHAPE_SCALAR && shape->node->type == PARQUET_BYTE_ARRAY;
}

int row_layout_init(struct row_layout *layout, const struct parquet_node *root,
                    enum row_actions actions, bool with_tombstones, struct error *err)
{
    const struct parquet_node *add = parquet_child(root, "add");
    struct leaf_list *leaves = &layout->leaves;

    for (size_t i = 0; actions == ROWS_ALL && i < ROW_OTHER_ACTIONS; i++)
        layout->others[i] =
            shape_new(parquet_child(root, other_actions[i]), NULL, SCALAR_FIELD, leaves);
    if (with_tombstones)
        layout->remove =
            shape_new(parquet_child(root, "remove"), remove_fields, SCALAR_FIELD, leaves);
    /* A writer that infers types gives a column of nulls no fields. */
    if (add && add->logical.kind == PARQUET_LOGICAL_NULL)
        add = NULL;
    layout->add = shape_new(add, add_fields, SCALAR_FIELD, leaves);
    layout->plain_leaf_count = leaves->count;
    if (!add)
        return 0;

    layout->path = shape_member(layout->add, "path");
    if (!is_text(layout->path))
        return error_set(err, ERR_CORRUPT_LOG, "the column 'add' has no string called 'path'");
    layout->size = shape_member(layout->add, "size");
    layout->vector = shape_member(layout->add, "deletionVector");
    layout->stats.field = shape_member(layout->add, "stats");
    layout->stats.parsed =
        shape_new(parquet_child(add, "stats_parsed"), NULL, SCALAR_MINIMUM, leaves);
    layout->partition_values.field = shape_member(layout->add, "partitionValues");
    layout->partition_values.parsed =
        shape_new(parquet_child(add, "partitionValues_parsed"), NULL, SCALAR_PARTITION, leaves);
    return 0;
}

void row_layout_done(struct row_layout *layout)
{
    for (size_t i = 0; i < ROW_OTHER_ACTIONS; i++)
        shape_free(layout->others[i]);
    shape_free(layout->remove);
    shape_free(layout->add);
    shape_free(layout->stats.parsed);
    shape_free(layout->partition_values.parsed);
    free(layout->leaves.items);
}

bool row_piece_needs(const struct row_layout *layout, const struct row_piece *piece,
                     const struct parsed_field *field)
{
    for (size_t row = 0; field->parsed && row < piece->count; row++)
        if (shape_present(layout->path, piece->slices, row) &&
            !shape_present(field->field, piece->slices, row))
            return true;
    return false;
}

/* Absent unless it is a string. */
static struct span text_at(const struct shape *shape, const struct row_piece *piece, size_t row)
{
    if (!is_text(shape) || !shape_present(shape, piece->slices, row))
        return (struct span){0};
    return slice_value(&piece->slices[shape->first_leaf], row);
}

/* Some writers fill a struct's required fields with blanks where they mean that it is null. */
static bool has_vector(const struct shape *vector, const struct row_piece *piece, size_t row)
{
    if (!shape_present(vector, piece->slices, row))
        return false;
    for (const struct shape *member = vector->members; member; member = member->next)
        if (text_at(member, piece, row).length > 0)
            return true;
    return false;
}

static int write_partition_values(const struct parsed_field *values, struct row_piece *piece,
                                  size_t row, struct error *err)
{
    const struct shape *shape =
        shape_present(values->field, piece->slices, row) ? values->field : values->parsed;

    buf_puts(&piece->line, ",\"partitionValues\":");
    int written = shape_write(shape, piece->slices, row, &piece->line, err);
    if (written == 0)
        buf_puts(&piece->line, "{}");
    return written;
}

/* Statistics that are not UTF-8 are left out, since mending them could move a bound. */
static int write_stats(const struct parsed_field *stats, struct row_piece *piece, size_t row,
                       int64_t *ret_rows, struct error *err)
{
    struct span text = text_at(stats->field, piece, row);
    size_t start = piece->line.length;

    if (!shape_present(stats->field, piece->slices, row)) {
        buf_truncate(&piece->stats, 0);
        if (shape_write(stats->parsed, piece->slices, row, &piece->stats, err) < 0)
            return -1;
        text = span_of_buf(&piece->stats);
    }
    buf_puts(&piece->line, ",\"stats\":");
    if (text.length > 0 && string_write(&piece->line, text))
        *ret_rows = stats_num_records(text);
    else
        buf_truncate(&piece->line, start);
    return 0;
}

static int64_t size_at(const struct shape *size, const struct row_piece *piece, size_t row)
{
    int64_t number = -1;

    if (shape_present(size, piece->slices, row) && size->kind == SHAPE_SCALAR &&
        size->node->type == PARQUET_INT64)
        memcpy(&number, slice_value(&piece->slices[size->first_leaf], row).data, sizeof(number));
    return number;
}

static int read_add(const struct row_layout *layout, struct row_piece *piece, size_t row,
                    action_visitor *visit, void *context, struct error *err)
{
    struct action action = {
        .kind = ACTION_ADD, .number = size_at(layout->size, piece, row), .rows = -1};
    struct span path = text_at(layout->path, piece, row);
    bool with_vector = has_vector(layout->vector, piece, row);
    struct buf *line = &piece->line;

    buf_truncate(line, 0);
    buf_puts(line, "{\"add\":{\"path\":");
    size_t path_start = line->length + 1;
    if (!string_write(line, path))
        return error_set(err, ERR_CORRUPT_LOG, "add: 'path' is not valid UTF-8");
    bool is_escaped = line->length - path_start - 1 != path.length;

    if (write_partition_values(&layout->partition_values, piece, row, err) < 0)
        return -1;
    for (const struct shape *member = layout->add->members; member; member = member->next) {
        if (member == layout->path || member == layout->partition_values.field ||
            member == layout->stats.field || (member == layout->vector && !with_vector))
            continue;
        if (shape_write_member(member, piece->slices, row, line, err) < 0)
            return -1;
    }
    if (write_stats(&layout->stats, piece, row, &action.rows, err) < 0)
        return -1;
    buf_puts(line, "}}");

    /* The usual add needs no parsing to be understood. */
    if (with_vector || is_escaped || path.length == 0 || action.number < 0)
        return actions_read_line(span_of_buf(line), visit, context, err);
    size_t body_start = strlen("{\"add\":");
    action.body = (struct span){line->data + body_start, line->length - body_start - 1};
    action.subject = (struct span){line->data + path_start, path.length};
    return visit(context, &action, err);
}

/* Where a writer made the action's struct required, it is absent in rows that have no fields. */
static int read_other(const struct shape *shape, struct row_piece *piece, size_t row,
                      action_visitor *visit, void *context, struct error *err)
{
    struct buf *line = &piece->line;

    buf_truncate(line, 0);
    int written = shape_write_member(shape, piece->slices, row, line, err);
    if (written <= 0)
        return written;
    if (line->length == shape->label.length + strlen("{}"))
        return 0;
    line->data[0] = '{';
    buf_putc(line, '}');
    return actions_read_line(span_of_buf(line), visit, context, err);
}

static int read_remove(const struct shape *remove, struct row_piece *piece, size_t row,
                       action_visitor *visit, void *context, struct error *err)
{
    const struct shape *vector = shape_member(remove, "deletionVector");
    struct buf *line = &piece->line;

    if (!shape_present(remove, piece->slices, row) ||
        text_at(shape_member(remove, "path"), piece, row).length == 0)
        return 0;
    buf_truncate(line, 0);
    for (const struct shape *member = remove->members; member; member = member->next)
        if ((member != vector || has_vector(vector, piece, row)) &&
            shape_write_member(member, piece->slices, row, line, err) < 0)
            return -1;
    line->data[0] = '{';
    buf_putc(line, '}');
    return actions_read_file(ACTION_REMOVE, span_of_buf(line), visit, context, err);
}

static bool has_other_fields(const struct shape *shape, const struct row_piece *piece, size_t row)
{
    for (const struct shape *member = shape->members; member; member = member->next)
        if (shape_present(member, piece->slices, row))
            return true;
    return false;
}

static int read_row(const struct row_layout *layout, const struct shape *shape,
                    struct row_piece *piece, size_t row, action_visitor *visit, void *context,
                    struct error *err)
{
    if (shape == layout->remove)
        return read_remove(shape, piece, row, visit, context, err);
    if (shape != layout->add)
        return read_other(shape, piece, row, visit, context, err);
    if (shape_present(layout->path, piece->slices, row))
        return read_add(layout, piece, row, visit, context, err);
    if (has_other_fields(shape, piece, row))
        return error_set(err, ERR_CORRUPT_LOG, "add: 'path' must be a string");
    return 0;
}

int row_piece_read(const struct row_layout *layout, struct row_piece *piece, action_visitor *visit,
                   void *context, struct error *err)
{
    const struct shape *files[] = {layout->add, layout->remove};

    for (size_t i = 0; i < ROW_OTHER_ACTIONS + ARRAY_LEN(files); i++) {
        const struct shape *shape =
            i < ROW_OTHER_ACTIONS ? layout->others[i] : files[i - ROW_OTHER_ACTIONS];

        if (!shape ||
            piece->slices[shape->first_leaf].definition_max < shape->node->definition_level)
            continue;
        for (size_t row = 0; row < piece->count; row++)
            if (read_row(layout, shape, piece, row, visit, context, err) < 0)
                return error_wrap(err, "row %" PRId64, piece->rows_before + (int64_t)row + 1);
    }
    return 0;
}
