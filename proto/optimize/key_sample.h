/* An even sample of rows, of bounded size, with the values of the columns to cluster by. */
#pragma once

#include "proto/data/row_block.h"
#include "proto/optimize/sort_key.h"

#define KEY_SAMPLE_ROWS_MAX 65536
/* A longer string is cut, so strings that differ only after it are not told apart. */
#define KEY_SAMPLE_VALUE_BYTES_MAX 256

struct key_sample;

/* `columns` are a data file's, outside any array or map; they must outlive the sample. It and its
 * ranks take about `bytes_max`. */
struct key_sample *key_sample_new(const struct layout *layout, const size_t *columns, size_t count,
                                  size_t bytes_max);
void key_sample_free(struct key_sample *sample);
DEFINE_CLEANUP(struct key_sample *, key_sample_free)

/* Offers the block's rows, numbered from `first`. No two rows may have one number. The numbers
 * alone choose the rows, so the order of the calls does not matter, and threads may call at once.
 */
void key_sample_offer(struct key_sample *sample, const struct row_block *block, uint64_t first);

struct ranked_value {
    struct sort_key key;
    uint32_t row;       /* of the sample */
    uint32_t rank, end; /* how many of the sample's values are less; and less or equal */
};

struct ranked_column {
    size_t column;
    struct key_order order;
    struct ranked_value *values; /* ascending */
};

struct ranks {
    int64_t offered_rows;
    size_t row_count; /* of the sample */
    struct ranked_column *columns;
    size_t column_count;
};

/* Ends the sampling. Call it once. The ranks are the sample's. */
const struct ranks *key_sample_rank(struct key_sample *sample);
