/* Each row draws a lot from its number, and is kept if that is within a limit. Whenever the sample
 * is full, the limit is halved. */
#include "proto/optimize/key_sample.h"

#include <pthread.h>

/* What a value costs beside its bytes, with room for sorting and for the curve's lists. */
#define VALUE_OVERHEAD_BYTES 128
#define ROWS_MIN 64

struct sampled_row {
    uint64_t lot;
    size_t bytes;
    struct parquet_bytes values[]; /* their bytes follow */
};

struct key_sample {
    pthread_mutex_t lock;
    size_t bytes, bytes_max;
    uint64_t lot_max;
    struct sampled_row **rows;
    size_t capacity;
    struct ranks ranks;
};

struct key_sample *key_sample_new(const struct layout *layout, const size_t *columns, size_t count,
                                  size_t bytes_max)
{
    struct key_sample *sample = xmalloc(sizeof(*sample));
    struct ranked_column *ranked = xcalloc(count, sizeof(*ranked));

    for (size_t i = 0; i < count; i++) {
        ranked[i].column = columns[i];
        ranked[i].order.type = layout->columns[columns[i]]->node->type;
    }
    *sample = (struct key_sample){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .bytes_max = bytes_max,
                                  .lot_max = UINT64_MAX,
                                  .ranks = {.columns = ranked, .column_count = count}};
    return sample;
}

void key_sample_free(struct key_sample *sample)
{
    if (!sample)
        return;
    for (size_t i = 0; i < sample->ranks.row_count; i++)
        free(sample->rows[i]);
    for (size_t i = 0; i < sample->ranks.column_count; i++)
        free(sample->ranks.columns[i].values);
    free(sample->ranks.columns);
    free(sample->rows);
    free(sample);
}

/* The mixing step of SplitMix64. */
static uint64_t draw_lot(uint64_t number)
{
    uint64_t lot = (number + 1) * 0x9e3779b97f4a7c15;

    lot = (lot ^ lot >> 30) * 0xbf58476d1ce4e5b9;
    lot = (lot ^ lot >> 27) * 0x94d049bb133111eb;
    return lot ^ lot >> 31;
}

static struct sampled_row *copy_row(const struct ranks *ranks, const struct row_block *block,
                                    size_t row)
{
    size_t bytes = sizeof(struct sampled_row) + ranks->column_count * sizeof(struct parquet_bytes);

    for (size_t i = 0; i < ranks->column_count; i++)
        bytes += MIN(row_block_value(block, ranks->columns[i].column, row).length,
                     KEY_SAMPLE_VALUE_BYTES_MAX);

    struct sampled_row *copy = xcalloc(1, bytes);
    char *to = (char *)(copy->values + ranks->column_count);

    copy->bytes = bytes + ranks->column_count * VALUE_OVERHEAD_BYTES;
    for (size_t i = 0; i < ranks->column_count; i++) {
        struct parquet_bytes value = row_block_value(block, ranks->columns[i].column, row);

        if (!value.data)
            continue;
        copy->values[i] = (struct parquet_bytes){to, MIN(value.length, KEY_SAMPLE_VALUE_BYTES_MAX)};
        to = mempcpy(to, value.data, copy->values[i].length);
    }
    return copy;
}

static void thin_out(struct key_sample *sample)
{
    size_t kept = 0;

    sample->lot_max /= 2;
    for (size_t i = 0; i < sample->ranks.row_count; i++) {
        if (sample->rows[i]->lot <= sample->lot_max) {
            sample->rows[kept++] = sample->rows[i];
        } else {
            sample->bytes -= sample->rows[i]->bytes;
            free(sample->rows[i]);
        }
    }
    sample->ranks.row_count = kept;
}

static bool is_full(const struct key_sample *sample)
{
    size_t rows = sample->ranks.row_count;

    return rows > KEY_SAMPLE_ROWS_MAX || (rows > ROWS_MIN && sample->bytes > sample->bytes_max);
}

void key_sample_offer(struct key_sample *sample, const struct row_block *block, uint64_t first)
{
    struct ranks *ranks = &sample->ranks;
    size_t rows = row_block_rows(block);

    pthread_mutex_lock(&sample->lock);
    ranks->offered_rows += (int64_t)rows;
    for (size_t row = 0; row < rows; row++) {
        uint64_t lot = draw_lot(first + row);

        if (lot > sample->lot_max)
            continue;

        struct sampled_row *copy = copy_row(ranks, block, row);
        copy->lot = lot;
        sample->bytes += copy->bytes;
        sample->rows =
            array_grow(sample->rows, ranks->row_count, &sample->capacity, sizeof(*sample->rows));
        sample->rows[ranks->row_count++] = copy;
        while (is_full(sample))
            thin_out(sample);
    }
    pthread_mutex_unlock(&sample->lock);
}

static struct parquet_bytes common_prefix(const struct key_sample *sample, size_t index)
{
    struct parquet_bytes prefix = {0};

    for (size_t row = 0; row < sample->ranks.row_count; row++) {
        struct parquet_bytes value = sample->rows[row]->values[index];
        size_t same = 0;

        if (!value.data)
            continue;
        if (!prefix.data)
            prefix = value;
        while (same < MIN(prefix.length, value.length) && prefix.data[same] == value.data[same])
            same++;
        prefix.length = same;
    }
    return prefix;
}

static int compare_values(const void *a, const void *b)
{
    return sort_key_compare(&((const struct ranked_value *)a)->key,
                            &((const struct ranked_value *)b)->key);
}

static void rank_column(struct key_sample *sample, size_t index)
{
    struct ranked_column *column = &sample->ranks.columns[index];
    uint32_t count = (uint32_t)sample->ranks.row_count;
    struct ranked_value *values = xcalloc(count + 1, sizeof(*values));

    if (column->order.type == PARQUET_BYTE_ARRAY)
        column->order.prefix = common_prefix(sample, index);
    for (uint32_t row = 0; row < count; row++) {
        values[row].key = sort_key_of(&column->order, sample->rows[row]->values[index]);
        values[row].row = row;
    }
    qsort(values, count, sizeof(*values), compare_values);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_values(&values[first], &values[end]) == 0)
            end++;
        for (uint32_t i = first; i < end; i++) {
            values[i].rank = first;
            values[i].end = end;
        }
    }
    column->values = values;
}

const struct ranks *key_sample_rank(struct key_sample *sample)
{
    for (size_t i = 0; i < sample->ranks.column_count; i++)
        rank_column(sample, i);
    return &sample->ranks;
}
