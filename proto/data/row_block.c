#include "proto/data/row_block.h"

#include <string.h>

#include "lib/parquet/batch.h"

/* How many rows ahead of a gather their values are asked for. */
#define PREFETCH_ROWS 16

/* Where a row begins. */
struct row_start {
    uint32_t slot, value;
};

struct block_column {
    const struct parquet_node *leaf;
    size_t width; /* of a value in a batch */
    size_t row_count, value_count;
    struct buf values;
    struct buf ends; /* of byte arrays within `values`, as size_t */

    /* These stay empty while the column is dense: see is_dense(). */
    struct buf starts;
    struct buf repetition, definition;
};

struct row_block {
    const struct layout *layout;
    struct block_column *columns;
};

/* A batch in the making. */
struct gathered {
    size_t count, value_count;
    uint8_t repetition[PARQUET_BATCH_SLOTS_MAX], definition[PARQUET_BATCH_SLOTS_MAX];
    uint32_t places[PARQUET_BATCH_SLOTS_MAX];             /* of its values, among the column's */
    struct parquet_bytes values[PARQUET_BATCH_SLOTS_MAX]; /* or any narrower type */
};

static bool holds_bytes(const struct block_column *column)
{
    return column->leaf->type >= PARQUET_BYTE_ARRAY;
}

/* Whether each row has just one slot, and that has a value. */
static bool is_dense(const struct block_column *column)
{
    return column->definition.length == 0;
}

struct row_block *row_block_new(const struct layout *layout)
{
    struct row_block *block = xmalloc(sizeof(*block));

    *block = (struct row_block){layout, xcalloc(layout->column_count, sizeof(*block->columns))};
    for (size_t i = 0; i < layout->column_count; i++) {
        block->columns[i].leaf = layout->columns[i]->node;
        block->columns[i].width = fixed_value_size(layout->columns[i]->node->type);
    }
    return block;
}

/* The next rows are likely to need the same room. */
static void empty_buffer(struct buf *buffer)
{
    if (buffer->length > buffer->capacity / 3)
        buf_truncate(buffer, 0);
    else
        buf_done(buffer);
}

static void release_columns(struct row_block *block, void (*release)(struct buf *buffer))
{
    for (size_t i = 0; i < block->layout->column_count; i++) {
        struct block_column *column = &block->columns[i];

        release(&column->starts);
        release(&column->repetition);
        release(&column->definition);
        release(&column->values);
        release(&column->ends);
        column->row_count = column->value_count = 0;
    }
}

void row_block_clear(struct row_block *block)
{
    release_columns(block, empty_buffer);
}

void row_block_free(struct row_block *block)
{
    if (!block)
        return;
    release_columns(block, buf_done);
    free(block->columns);
    free(block);
}

/* Gives the rows of a dense column their starts and levels. */
static void spell_out_levels(struct block_column *column)
{
    size_t rows = column->row_count;
    struct row_start *starts = (void *)buf_reserve(&column->starts, rows * sizeof(*starts));

    for (uint32_t row = 0; row < rows; row++)
        starts[row] = (struct row_start){row, row};
    memset(buf_reserve(&column->repetition, rows), 0, rows);
    memset(buf_reserve(&column->definition, rows), column->leaf->definition_level, rows);
    buf_commit(&column->starts, rows * sizeof(*starts));
    buf_commit(&column->repetition, rows);
    buf_commit(&column->definition, rows);
}

static void add_levels(struct block_column *column, const struct parquet_batch *batch)
{
    struct row_start *starts = (void *)buf_reserve(&column->starts, batch->count * sizeof(*starts));
    struct row_start at = {(uint32_t)column->definition.length, (uint32_t)column->value_count};
    size_t rows = 0;

    for (size_t i = 0; i < batch->count; i++, at.slot++) {
        starts[rows] = at;
        rows += batch->repetition[i] == 0;
        at.value += batch->definition[i] == column->leaf->definition_level;
    }
    buf_commit(&column->starts, rows * sizeof(*starts));
    buf_append(&column->repetition, batch->repetition, batch->count);
    buf_append(&column->definition, batch->definition, batch->count);
    column->row_count += rows;
}

static void add_byte_arrays(struct block_column *column, const struct parquet_bytes *values,
                            size_t count)
{
    size_t *ends = (void *)buf_reserve(&column->ends, count * sizeof(*ends));
    size_t bytes = 0;

    for (size_t i = 0; i < count; i++) {
        bytes += values[i].length;
        ends[i] = column->values.length + bytes;
    }

    char *to = buf_reserve(&column->values, bytes);
    for (size_t i = 0; i < count; i++)
        to = copy_value(to, values[i].data, values[i].length);
    buf_commit(&column->values, bytes);
    buf_commit(&column->ends, count * sizeof(*ends));
}

static int add_batch(void *context, size_t number, const struct parquet_batch *batch,
                     struct error *err)
{
    struct row_block *block = context;
    struct block_column *column = &block->columns[number];

    if (MAX(column->definition.length, column->row_count) + batch->count > UINT32_MAX)
        return error_set(err, ERR_TOO_LARGE, "column '%.300s' has too many values in a few rows",
                         block->layout->columns[number]->path);
    if (is_dense(column) && column->leaf->repetition_level == 0 &&
        batch->value_count == batch->count) {
        column->row_count += batch->count;
    } else {
        if (is_dense(column))
            spell_out_levels(column);
        add_levels(column, batch);
    }
    column->value_count += batch->value_count;
    if (holds_bytes(column))
        add_byte_arrays(column, batch->values.bytes, batch->value_count);
    else
        buf_append(&column->values, batch->values.any, batch->value_count * column->width);
    return 0;
}

struct row_sink row_block_sink(struct row_block *block)
{
    return (struct row_sink){add_batch, block};
}

size_t row_block_rows(const struct row_block *block)
{
    size_t rows = 0;

    for (size_t i = 0; i < block->layout->column_count && rows == 0; i++)
        rows = block->columns[i].row_count;
    return rows;
}

size_t row_block_bytes(const struct row_block *block)
{
    size_t bytes = 0;

    for (size_t i = 0; i < block->layout->column_count; i++) {
        const struct block_column *column = &block->columns[i];
        bytes += column->starts.length + 2 * column->definition.length + column->values.length +
                 column->ends.length;
    }
    return bytes;
}

static inline struct row_start start_of(const struct block_column *column, size_t row)
{
    if (is_dense(column))
        return (struct row_start){(uint32_t)row, (uint32_t)row};
    if (row < column->row_count)
        return ((const struct row_start *)(const void *)column->starts.data)[row];
    return (struct row_start){(uint32_t)column->definition.length, (uint32_t)column->value_count};
}

static inline struct parquet_bytes value_at(const struct block_column *column, size_t index)
{
    const size_t *ends = (const void *)column->ends.data;

    if (!holds_bytes(column))
        return (struct parquet_bytes){column->values.data + index * column->width, column->width};
    size_t start = index > 0 ? ends[index - 1] : 0;
    return (struct parquet_bytes){column->values.data + start, ends[index] - start};
}

struct parquet_bytes row_block_value(const struct row_block *block, size_t column, size_t row)
{
    const struct block_column *held = &block->columns[column];
    struct row_start start = start_of(held, row);

    if (!is_dense(held) &&
        (uint8_t)held->definition.data[start.slot] != held->leaf->definition_level)
        return (struct parquet_bytes){0};
    return value_at(held, start.value);
}

static size_t value_offset(const struct block_column *column, size_t index)
{
    const size_t *ends = (const void *)column->ends.data;

    return index * column->width + (holds_bytes(column) && index > 0 ? ends[index - 1] : 0);
}

static size_t row_bytes(const struct row_block *block, size_t row)
{
    size_t bytes = 0;

    for (size_t i = 0; i < block->layout->file_column_count; i++) {
        const struct block_column *column = &block->columns[i];
        struct row_start start = start_of(column, row), end = start_of(column, row + 1);

        bytes += end.slot - start.slot;
        bytes += value_offset(column, end.value) - value_offset(column, start.value);
    }
    return bytes;
}

size_t row_block_fit(const struct row_block *block, const uint32_t *rows, size_t count,
                     size_t bytes)
{
    size_t taken = 0;

    for (size_t sum = 0; taken < count && (taken == 0 || sum < bytes); taken++)
        sum += row_bytes(block, rows[taken]);
    return taken;
}

static void gather_values(const struct block_column *column, const uint32_t *places, size_t count,
                          void *out)
{
    const char *from = column->values.data;

    if (holds_bytes(column))
        for (size_t i = 0; i < count; i++) {
            struct parquet_bytes value = value_at(column, places[i]);

            __builtin_prefetch(value.data);
            ((struct parquet_bytes *)out)[i] = value;
        }
    else if (column->width == 8)
        for (size_t i = 0; i < count; i++)
            memcpy((char *)out + 8 * i, from + (size_t)8 * places[i], 8);
    else if (column->width == 4)
        for (size_t i = 0; i < count; i++)
            memcpy((char *)out + 4 * i, from + (size_t)4 * places[i], 4);
    else
        for (size_t i = 0; i < count; i++)
            memcpy((char *)out + column->width * i, from + column->width * places[i],
                   column->width);
}

static int send_gathered(const struct row_block *block, size_t number, struct gathered *out,
                         const struct row_sink *sink, struct error *err)
{
    const struct block_column *column = &block->columns[number];
    const struct parquet_batch batch = {.count = out->count,
                                        .repetition = out->repetition,
                                        .definition = out->definition,
                                        .uniform = is_dense(column),
                                        .value_count = out->value_count,
                                        .values.any = out->values};

    gather_values(column, out->places, out->value_count, out->values);
    out->count = out->value_count = 0;
    return batch.count > 0 ? sink->write(sink->context, number, &batch, err) : 0;
}

static int send_dense(const struct row_block *block, size_t number, const uint32_t *rows,
                      size_t count, struct gathered *out, const struct row_sink *sink,
                      struct error *err)
{
    for (size_t first = 0; first < count; first += PARQUET_BATCH_SLOTS_MAX) {
        out->count = out->value_count = MIN(count - first, PARQUET_BATCH_SLOTS_MAX);
        memset(out->repetition, 0, out->count);
        memset(out->definition, block->columns[number].leaf->definition_level, out->count);
        memcpy(out->places, rows + first, out->count * sizeof(*rows));
        if (send_gathered(block, number, out, sink, err) < 0)
            return -1;
    }
    return 0;
}

static int send_slots(const struct row_block *block, size_t number, const uint32_t *rows,
                      size_t count, struct gathered *out, const struct row_sink *sink,
                      struct error *err)
{
    const struct block_column *column = &block->columns[number];
    const struct row_start *starts = (const void *)column->starts.data;

    for (size_t i = 0; i < count; i++) {
        uint32_t end = start_of(column, (size_t)rows[i] + 1).slot;

        if (i + PREFETCH_ROWS < count)
            __builtin_prefetch(&starts[rows[i + PREFETCH_ROWS]]);
        for (struct row_start at = starts[rows[i]]; at.slot < end; at.slot++) {
            uint8_t level = (uint8_t)column->definition.data[at.slot];
            bool has_value = level == column->leaf->definition_level;

            out->repetition[out->count] = (uint8_t)column->repetition.data[at.slot];
            out->definition[out->count++] = level;
            out->places[out->value_count] = at.value;
            out->value_count += has_value;
            at.value += has_value;
            if (out->count == PARQUET_BATCH_SLOTS_MAX &&
                send_gathered(block, number, out, sink, err) < 0)
                return -1;
        }
    }
    return send_gathered(block, number, out, sink, err);
}

int row_block_send(const struct row_block *block, const uint32_t *rows, size_t count,
                   const struct row_sink *sink, struct error *err)
{
    CLEANUP(freep) struct gathered *out = xmalloc(sizeof(*out));

    out->count = out->value_count = 0;
    for (size_t i = 0; i < block->layout->file_column_count; i++)
        if ((is_dense(&block->columns[i]) ? send_dense : send_slots)(block, i, rows, count, out,
                                                                     sink, err) < 0)
            return -1;
    return 0;
}
