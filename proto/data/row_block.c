#include "proto/data/row_block.h"

#include <string.h>

#include "lib/parquet/values.h"

/* Where a row begins. */
struct row_start {
    uint32_t slot, value;
};

struct block_column {
    const struct parquet_node *leaf;
    size_t width; /* of a value in a batch */
    struct buf starts;
    struct buf repetition, definition;
    size_t value_count;
    struct buf values;
    struct buf ends; /* of byte arrays within `values`, as size_t */
};

struct row_block {
    const struct layout *layout;
    struct block_column *columns;
};

/* A batch in the making. */
struct gathered {
    size_t count, value_count;
    uint8_t repetition[PARQUET_BATCH_SLOTS_MAX], definition[PARQUET_BATCH_SLOTS_MAX];
    struct parquet_bytes values[PARQUET_BATCH_SLOTS_MAX]; /* or any narrower type */
};

static bool holds_bytes(const struct block_column *column)
{
    return column->leaf->type >= PARQUET_BYTE_ARRAY;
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

void row_block_clear(struct row_block *block)
{
    for (size_t i = 0; i < block->layout->column_count; i++) {
        struct block_column *column = &block->columns[i];

        buf_done(&column->starts);
        buf_done(&column->repetition);
        buf_done(&column->definition);
        buf_done(&column->values);
        buf_done(&column->ends);
        column->value_count = 0;
    }
}

void row_block_free(struct row_block *block)
{
    if (!block)
        return;
    row_block_clear(block);
    free(block->columns);
    free(block);
}

static void add_starts(struct block_column *column, const struct parquet_batch *batch)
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
}

static int add_batch(void *context, size_t number, const struct parquet_batch *batch,
                     struct error *err)
{
    struct row_block *block = context;
    struct block_column *column = &block->columns[number];

    if (column->definition.length + batch->count > UINT32_MAX)
        return error_set(err, ERR_TOO_LARGE, "column '%.300s' has too many values in a few rows",
                         block->layout->columns[number]->path);
    add_starts(column, batch);
    buf_append(&column->repetition, batch->repetition, batch->count);
    buf_append(&column->definition, batch->definition, batch->count);
    column->value_count += batch->value_count;
    if (!holds_bytes(column)) {
        buf_append(&column->values, batch->values.any, batch->value_count * column->width);
        return 0;
    }
    for (size_t i = 0; i < batch->value_count; i++) {
        buf_append(&column->values, batch->values.bytes[i].data, batch->values.bytes[i].length);
        buf_append(&column->ends, &column->values.length, sizeof(size_t));
    }
    return 0;
}

struct row_sink row_block_sink(struct row_block *block)
{
    return (struct row_sink){add_batch, block};
}

size_t row_block_rows(const struct row_block *block)
{
    return block->columns->starts.length / sizeof(struct row_start);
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

static struct row_start start_of(const struct block_column *column, size_t row)
{
    if (row * sizeof(struct row_start) < column->starts.length)
        return ((const struct row_start *)(const void *)column->starts.data)[row];
    return (struct row_start){(uint32_t)column->definition.length, (uint32_t)column->value_count};
}

static struct parquet_bytes value_at(const struct block_column *column, size_t index)
{
    const size_t *ends = (const void *)column->ends.data;

    if (!holds_bytes(column))
        return (struct parquet_bytes){column->values.data + index * column->width, column->width};
    size_t start = index > 0 ? ends[index - 1] : 0;
    return (struct parquet_bytes){buf_text(&column->values) + start, ends[index] - start};
}

struct parquet_bytes row_block_value(const struct row_block *block, size_t column, size_t row)
{
    const struct block_column *held = &block->columns[column];
    struct row_start start = start_of(held, row);

    if ((uint8_t)held->definition.data[start.slot] != held->leaf->definition_level)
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

/* Takes the slot at `at`, and moves that on. */
static void gather_slot(const struct block_column *column, struct row_start *at,
                        struct gathered *out)
{
    uint8_t level = (uint8_t)column->definition.data[at->slot];

    out->repetition[out->count] = (uint8_t)column->repetition.data[at->slot++];
    out->definition[out->count++] = level;
    if (level != column->leaf->definition_level)
        return;

    struct parquet_bytes value = value_at(column, at->value++);
    if (holds_bytes(column))
        out->values[out->value_count++] = value;
    else
        memcpy((char *)out->values + out->value_count++ * value.length, value.data, value.length);
}

static int send_gathered(struct gathered *out, size_t column, const struct row_sink *sink,
                         struct error *err)
{
    const struct parquet_batch batch = {.count = out->count,
                                        .repetition = out->repetition,
                                        .definition = out->definition,
                                        .value_count = out->value_count,
                                        .values.any = out->values};

    out->count = out->value_count = 0;
    return batch.count > 0 ? sink->write(sink->context, column, &batch, err) : 0;
}

int row_block_send(const struct row_block *block, const uint32_t *rows, size_t count,
                   const struct row_sink *sink, struct error *err)
{
    CLEANUP(freep) struct gathered *out = xmalloc(sizeof(*out));

    out->count = out->value_count = 0;
    for (size_t number = 0; number < block->layout->file_column_count; number++) {
        const struct block_column *column = &block->columns[number];

        for (size_t i = 0; i < count; i++) {
            uint32_t end = start_of(column, (size_t)rows[i] + 1).slot;

            for (struct row_start at = start_of(column, rows[i]); at.slot < end;) {
                gather_slot(column, &at, out);
                if (out->count == PARQUET_BATCH_SLOTS_MAX &&
                    send_gathered(out, number, sink, err) < 0)
                    return -1;
            }
        }
        if (send_gathered(out, number, sink, err) < 0)
            return -1;
    }
    return 0;
}
