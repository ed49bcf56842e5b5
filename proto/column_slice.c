#include "proto/column_slice.h"

#define BYTES_PER_SLOT (sizeof(uint8_t) + sizeof(uint32_t))

void column_slice_done(struct column_slice *slice)
{
    free(slice->definition);
    free(slice->value_ends);
    free(slice->row_starts);
    buf_done(&slice->values);
}

static struct span batch_value(const struct column_cutter *cutter, size_t index)
{
    static const uint8_t widths[PARQUET_GROUP] = {
        [PARQUET_BOOLEAN] = sizeof(uint8_t), [PARQUET_INT32] = sizeof(int32_t),
        [PARQUET_INT64] = sizeof(int64_t),   [PARQUET_INT96] = sizeof(struct parquet_int96),
        [PARQUET_FLOAT] = sizeof(float),     [PARQUET_DOUBLE] = sizeof(double),
    };
    size_t width = widths[cutter->leaf->type];

    if (width > 0)
        return (struct span){(const char *)cutter->batch.values.any + index * width, width};
    struct parquet_bytes bytes = cutter->batch.values.bytes[index];
    return (struct span){bytes.data, bytes.length};
}

static int spend(size_t *bytes_left, size_t bytes, struct error *err)
{
    if (bytes > *bytes_left)
        return error_set(err, ERR_CORRUPT_LOG, "its rows are too large to read");
    *bytes_left -= bytes;
    return 0;
}

/* Counts the next slots of the batch that belong to the first `wanted` rows of the slice, of which
 * *rows have begun. */
static size_t count_slots(const struct column_cutter *cutter, struct column_slice *slice,
                          size_t wanted, size_t *rows)
{
    size_t left = cutter->batch.count - cutter->slot;
    size_t count = 0;

    if (!slice->row_starts) {
        count = MIN(left, wanted - *rows);
        *rows += count;
        return count;
    }
    for (; count < left; count++) {
        if (cutter->batch.repetition[cutter->slot + count] > 0)
            continue;
        if (*rows == wanted)
            break;
        slice->row_starts[(*rows)++] = (uint32_t)(slice->slot_count + count);
    }
    return count;
}

static int copy_slots(struct column_cutter *cutter, struct column_slice *slice, size_t count,
                      size_t *bytes_left, struct error *err)
{
    if (spend(bytes_left, count * BYTES_PER_SLOT, err) < 0)
        return -1;
    if (slice->slot_count + count > slice->slot_capacity) {
        slice->slot_capacity = MAX(slice->slot_count + count, slice->slot_capacity * 2);
        slice->definition = xreallocarray(slice->definition, slice->slot_capacity, 1);
        slice->value_ends =
            xreallocarray(slice->value_ends, slice->slot_capacity, sizeof(*slice->value_ends));
    }
    const uint8_t *levels = cutter->batch.definition + cutter->slot;
    uint32_t *ends = slice->value_ends + slice->slot_count;
    uint32_t end = (uint32_t)slice->values.length;

    memcpy(slice->definition + slice->slot_count, levels, count);
    slice->slot_count += count;
    cutter->slot += count;
    if (cutter->batch.uniform && cutter->batch.value_count == 0) {
        slice->definition_max = MAX(slice->definition_max, levels[0]);
        for (size_t i = 0; i < count; i++)
            ends[i] = end;
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        slice->definition_max = MAX(slice->definition_max, levels[i]);
        if (levels[i] == cutter->leaf->definition_level) {
            struct span value = batch_value(cutter, cutter->value++);
            if (spend(bytes_left, value.length, err) < 0)
                return -1;
            buf_append(&slice->values, value.data, value.length);
        }
        ends[i] = (uint32_t)slice->values.length;
    }
    return 0;
}

static int cut_next(struct column_cutter *cutter, size_t wanted, struct column_slice *slice,
                    size_t *bytes_left, struct error *err)
{
    size_t rows = 0;

    slice->slot_count = 0;
    slice->definition_max = 0;
    buf_reserve(&slice->values, 0);
    buf_truncate(&slice->values, 0);
    if (cutter->leaf->repetition_level > 0 && !slice->row_starts)
        slice->row_starts = xcalloc(SLICE_ROWS_MAX + 1, sizeof(*slice->row_starts));

    /* A repeated column's row is known to have ended only when the next begins. */
    while (rows < wanted || slice->row_starts) {
        if (cutter->slot == cutter->batch.count) {
            int result = parquet_read(cutter->reader, &cutter->batch, err);
            if (result < 0)
                return -1;
            cutter->slot = cutter->value = 0;
            if (result == 0) {
                cutter->batch.count = 0;
                break;
            }
        }
        size_t count = count_slots(cutter, slice, wanted, &rows);
        if (count == 0)
            break;
        if (copy_slots(cutter, slice, count, bytes_left, err) < 0)
            return -1;
    }
    if (rows < wanted)
        return error_set(err, ERR_CORRUPT_LOG, "column '%.100s' ends early", cutter->leaf->name);
    if (slice->row_starts)
        slice->row_starts[rows] = (uint32_t)slice->slot_count;
    cutter->rows_cut += (int64_t)rows;
    return 0;
}

int column_cut(struct column_cutter *cutter, int64_t first, size_t count,
               struct column_slice *slice, size_t *bytes_left, struct error *err)
{
    while (cutter->rows_cut < first) {
        size_t skipped = (size_t)MIN(first - cutter->rows_cut, SLICE_ROWS_MAX);
        size_t allowance = *bytes_left;

        if (cut_next(cutter, skipped, slice, &allowance, err) < 0)
            return -1;
    }
    return cut_next(cutter, count, slice, bytes_left, err);
}
