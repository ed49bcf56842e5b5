#include "proto/column_slice.h"

#include "lib/parquet/batch.h"

#define BYTES_PER_SLOT (sizeof(uint8_t) + sizeof(uint32_t))

void column_slice_done(struct column_slice *slice)
{
    free(slice->definition);
    free(slice->value_ends);
    free(slice->row_starts);
    buf_done(&slice->values);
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

/* Copies the values of `count` slots, and notes where each slot's ends. */
static int copy_values(struct column_cutter *cutter, struct buf *out, const uint8_t *levels,
                       size_t count, uint32_t *ends, size_t *bytes_left, struct error *err)
{
    const uint8_t present = cutter->leaf->definition_level;
    const bool is_bytes = cutter->leaf->type >= PARQUET_BYTE_ARRAY;
    const size_t width = fixed_value_size(cutter->leaf->type);
    const size_t value_count = count_level(levels, count, present);
    const struct parquet_bytes *arrays = cutter->batch.values.bytes;
    size_t bytes = is_bytes ? 0 : value_count * width;
    size_t end = out->length;

    for (size_t i = 0; is_bytes && i < value_count; i++)
        bytes += arrays[cutter->value + i].length;
    if (spend(bytes_left, bytes, err) < 0)
        return -1;

    char *to = buf_reserve(out, bytes);

    if (!is_bytes && bytes > 0)
        memcpy(to, (const char *)cutter->batch.values.any + cutter->value * width, bytes);
    for (size_t i = 0, next = cutter->value; i < count; i++) {
        if (levels[i] == present && is_bytes) {
            to = copy_value(to, arrays[next].data, arrays[next].length);
            end += arrays[next++].length;
        } else if (levels[i] == present) {
            end += width;
        }
        ends[i] = (uint32_t)end;
    }
    buf_commit(out, bytes);
    cutter->value += value_count;
    return 0;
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

    uint8_t highest = slice->definition_max;

    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, levels[i]);
    slice->definition_max = highest;
    return copy_values(cutter, &slice->values, levels, count, ends, bytes_left, err);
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
