#include "proto/data/cursor.h"

#include "lib/parquet/batch.h"

void cursor_done(struct cursor *cursor)
{
    parquet_reader_free(TAKE(cursor->reader));
}

/* Takes slots off the front of `rest`, up to the one that would begin `end_row`. */
static struct parquet_batch cut(struct cursor *cursor, int64_t end_row)
{
    const struct parquet_node *leaf = cursor->file->columns[cursor->column];
    struct parquet_batch *rest = &cursor->rest;
    struct parquet_batch front = *rest;
    int64_t row = cursor->row, starts = 0;

    if (rest->uniform || leaf->repetition_level == 0) {
        front.count = (size_t)MIN((int64_t)rest->count, end_row - row);
        row += (int64_t)front.count;
    } else if ((starts = (int64_t)count_level(rest->repetition, rest->count, 0)) <= end_row - row) {
        row += starts;
    } else {
        for (front.count = 0; front.count < rest->count; front.count++) {
            bool begins_row = rest->repetition[front.count] == 0;
            if (begins_row && row == end_row)
                break;
            row += begins_row;
        }
    }
    cursor->row = row;

    if (rest->value_count == rest->count) {
        front.value_count = front.count;
    } else if (front.count < rest->count) {
        front.value_count = count_level(front.definition, front.count, leaf->definition_level);
    }
    rest->count -= front.count;
    rest->repetition += front.count;
    rest->definition += front.count;
    rest->value_count -= front.value_count;
    rest->values.any =
        (const char *)rest->values.any + front.value_count * fixed_value_size(leaf->type);
    if (rest->dictionary.indices)
        rest->dictionary.indices += front.value_count;
    return front;
}

/* Returns 1 with slots in `rest`, or 0 having let go of the chunk. */
static int refill(struct cursor *cursor, struct error *err)
{
    int result = cursor->rest.count > 0 ? 1 : parquet_read(cursor->reader, &cursor->rest, err);

    if (result == 0)
        cursor_done(cursor);
    return result;
}

static int advance(struct cursor *cursor, int64_t end_row, bool skipping,
                   struct parquet_batch *ret_batch, struct error *err)
{
    for (;;) {
        int result = cursor->reader ? refill(cursor, err) : 0;
        if (result < 0)
            return -1;
        if (result > 0) {
            *ret_batch = cut(cursor, end_row);
            return ret_batch->count > 0;
        }
        if (cursor->row == end_row)
            return 0;

        size_t group = cursor->next_group++;
        int64_t rows = cursor->file->row_groups[group].row_count;
        if (rows == 0 || (skipping && rows <= end_row - cursor->row))
            cursor->row += rows;
        else
            cursor->reader = parquet_reader_new(cursor->file, group, cursor->column);
    }
}

int cursor_read(struct cursor *cursor, int64_t end_row, struct parquet_batch *ret_batch,
                struct error *err)
{
    return advance(cursor, end_row, false, ret_batch, err);
}

int cursor_skip(struct cursor *cursor, int64_t end_row, struct error *err)
{
    struct parquet_batch batch;
    int result = cursor->row < end_row;

    while (result > 0)
        result = advance(cursor, end_row, true, &batch, err);
    return result;
}
