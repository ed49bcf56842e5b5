/* In order, a column is three streams of bytes: its two kinds of level, and its values. In any
 * order, each slot adds to a sum for its row; a complete row's sum is mixed and added to a total.
 */
#include "proto/data/row_digest.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lib/parquet/batch.h"

#define MIXER UINT64_C(0x9E3779B97F4A7C15)

struct column_digest {
    XXH3_state_t *repetition, *definition, *values; /* in order */
    uint64_t sum, slot_in_row;                      /* in any order */
    int64_t rows;                                   /* that have begun */
};

struct row_digest {
    const struct layout *layout;
    enum row_order order;
    struct column_digest *columns;

    pthread_mutex_t lock; /* over what follows, and the columns' `rows` in any order */
    uint64_t *open;       /* sums of the rows from number `closed` on */
    size_t open_capacity;
    int64_t closed;
    uint64_t closed_sum;
};

static XXH3_state_t *stream_new(void)
{
    XXH3_state_t *stream = XXH3_createState();

    if (!stream)
        abort();
    XXH3_64bits_reset(stream);
    return stream;
}

struct row_digest *row_digest_new(const struct layout *layout, enum row_order order)
{
    struct row_digest *digest = xmalloc(sizeof(*digest));

    *digest = (struct row_digest){.layout = layout, .order = order};
    digest->columns = xcalloc(layout->file_column_count, sizeof(*digest->columns));
    pthread_mutex_init(&digest->lock, NULL);
    for (size_t i = 0; order == ROWS_IN_ORDER && i < layout->file_column_count; i++)
        digest->columns[i] = (struct column_digest){
            .repetition = stream_new(), .definition = stream_new(), .values = stream_new()};
    return digest;
}

void row_digest_free(struct row_digest *digest)
{
    if (!digest)
        return;
    for (size_t i = 0; digest->order == ROWS_IN_ORDER && i < digest->layout->file_column_count;
         i++) {
        XXH3_freeState(digest->columns[i].repetition);
        XXH3_freeState(digest->columns[i].definition);
        XXH3_freeState(digest->columns[i].values);
    }
    pthread_mutex_destroy(&digest->lock);
    free(digest->columns);
    free(digest->open);
    free(digest);
}

/* No two inputs give the same result. */
static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * MIXER;
    value = (value ^ value >> 29) * MIXER;
    return value ^ value >> 32;
}

/* A word for each value: its bits, or the hash of a byte array. It leaves a batch's indices alone,
 * so as to check the writer's use of them. */
static void value_words(const struct parquet_node *leaf, const struct parquet_batch *batch,
                        uint64_t *words)
{
    size_t count = batch->value_count;

    if (leaf->type >= PARQUET_BYTE_ARRAY)
        for (size_t i = 0; i < count; i++)
            words[i] = XXH3_64bits(batch->values.bytes[i].data, batch->values.bytes[i].length);
    else if (leaf->type == PARQUET_BOOLEAN)
        for (size_t i = 0; i < count; i++)
            words[i] = batch->values.booleans[i];
    else if (fixed_value_size(leaf->type) == 4)
        for (size_t i = 0; i < count; i++)
            words[i] = load_u32((const char *)batch->values.any + 4 * i);
    else if (count > 0)
        memcpy(words, batch->values.any, count * sizeof(*words));
}

static size_t rows_begun(const struct parquet_node *leaf, const struct parquet_batch *batch)
{
    if (batch->uniform || leaf->repetition_level == 0)
        return batch->count;
    return count_level(batch->repetition, batch->count, 0);
}

static void add_in_order(struct column_digest *column, const struct parquet_node *leaf,
                         const struct parquet_batch *batch)
{
    uint64_t words[PARQUET_BATCH_SLOTS_MAX];

    column->rows += (int64_t)rows_begun(leaf, batch);
    if (leaf->repetition_level > 0)
        XXH3_64bits_update(column->repetition, batch->repetition, batch->count);
    XXH3_64bits_update(column->definition, batch->definition, batch->count);
    if (leaf->type < PARQUET_BYTE_ARRAY) {
        XXH3_64bits_update(column->values, batch->values.any,
                           batch->value_count * fixed_value_size(leaf->type));
        return;
    }
    value_words(leaf, batch, words);
    XXH3_64bits_update(column->values, words, batch->value_count * sizeof(*words));
}

/* Closes the rows that no column can add to, and makes room for those before `end`. */
static void make_room(struct row_digest *digest, int64_t end)
{
    int64_t complete = INT64_MAX;

    for (size_t i = 0; i < digest->layout->file_column_count; i++)
        complete = MIN(complete, digest->columns[i].rows - 1);

    size_t done = (size_t)MAX(complete - digest->closed, 0);
    size_t kept = digest->open_capacity - done;
    for (size_t i = 0; i < done; i++)
        digest->closed_sum += mix(digest->open[i]);
    if (done > 0)
        memmove(digest->open, digest->open + done, kept * sizeof(uint64_t));
    digest->closed += (int64_t)done;

    size_t wanted = 2 * (size_t)(end - digest->closed);
    if (wanted > digest->open_capacity) {
        digest->open = xreallocarray(digest->open, wanted, sizeof(uint64_t));
        digest->open_capacity = wanted;
    }
    memset(digest->open + kept, 0, (digest->open_capacity - kept) * sizeof(uint64_t));
}

/* sums[0] is for the row that began earlier, and the rest for the `rows` new ones. */
static void add_to_rows(struct row_digest *digest, struct column_digest *column,
                        const uint64_t *sums, size_t rows)
{
    pthread_mutex_lock(&digest->lock);
    int64_t end = column->rows + (int64_t)rows;
    if ((size_t)(end - digest->closed) > digest->open_capacity)
        make_room(digest, end);

    uint64_t *open = digest->open + (column->rows - digest->closed);
    if (column->rows > 0)
        open[-1] += sums[0];
    for (size_t i = 0; i < rows; i++)
        open[i] += sums[i + 1];
    column->rows = end;
    pthread_mutex_unlock(&digest->lock);
}

/* What sets a slot apart from others with its value. */
static uint64_t slot_key(size_t column, uint64_t slot_in_row, unsigned repetition,
                         unsigned definition)
{
    return (mix(column + 1) + (slot_in_row << 16 | repetition << 8 | definition)) * MIXER;
}

static void add_in_any_order(struct row_digest *digest, size_t number,
                             const struct parquet_node *leaf, const struct parquet_batch *batch)
{
    struct column_digest *column = &digest->columns[number];
    uint64_t words[PARQUET_BATCH_SLOTS_MAX], sums[PARQUET_BATCH_SLOTS_MAX + 1];
    uint64_t slot = column->slot_in_row, total = 0;
    size_t rows = 0;

    value_words(leaf, batch, words);
    sums[0] = 0;
    if (leaf->repetition_level == 0 && batch->value_count == batch->count) {
        uint64_t key = slot_key(number, 0, 0, leaf->definition_level);

        for (; rows < batch->count; rows++)
            total += sums[rows + 1] = mix(words[rows] ^ key);
    } else {
        memset(sums + 1, 0, batch->count * sizeof(*sums));
        for (size_t i = 0, value = 0; i < batch->count; i++) {
            bool begins_row = batch->repetition[i] == 0;
            bool has_value =
                batch->definition[i] == leaf->definition_level && value < batch->value_count;
            uint64_t word = has_value ? words[value++] : 0;

            rows += begins_row;
            slot = begins_row ? 0 : slot + 1;
            word = mix(word ^ slot_key(number, slot, batch->repetition[i], batch->definition[i]));
            sums[rows] += word;
            total += word;
        }
    }
    column->slot_in_row = slot;
    column->sum += total;
    add_to_rows(digest, column, sums, rows);
}

static int add_batch(void *context, size_t column, const struct parquet_batch *batch,
                     UNUSED struct error *err)
{
    struct row_digest *digest = context;
    const struct parquet_node *leaf = digest->layout->columns[column]->node;

    assert(batch->count <= PARQUET_BATCH_SLOTS_MAX && leaf->type != PARQUET_INT96);
    if (column >= digest->layout->file_column_count)
        return 0;
    if (digest->order == ROWS_IN_ORDER)
        add_in_order(&digest->columns[column], leaf, batch);
    else
        add_in_any_order(digest, column, leaf, batch);
    return 0;
}

struct row_sink row_digest_sink(struct row_digest *digest)
{
    return (struct row_sink){add_batch, digest};
}

int64_t row_digest_rows(const struct row_digest *digest)
{
    return digest->columns->rows;
}

static uint64_t column_hash(const struct row_digest *digest, size_t number)
{
    const struct column_digest *column = &digest->columns[number];

    if (digest->order == ROWS_IN_ANY_ORDER)
        return column->sum;
    return XXH3_64bits_digest(column->values) + mix(XXH3_64bits_digest(column->definition) +
                                                    mix(XXH3_64bits_digest(column->repetition)));
}

/* A row that has not begun has the sum 0, which mixes to 0. */
static uint64_t rows_hash(const struct row_digest *digest)
{
    uint64_t sum = digest->closed_sum;

    for (size_t i = 0; i < digest->open_capacity; i++)
        sum += mix(digest->open[i]);
    return sum;
}

void row_digest_merge(struct row_digest *digest, const struct row_digest *part)
{
    for (size_t i = 0; i < digest->layout->file_column_count; i++) {
        digest->columns[i].sum += part->columns[i].sum;
        digest->columns[i].rows += part->columns[i].rows;
    }
    digest->closed_sum += rows_hash(part);
}

int row_digest_compare(const struct row_digest *input, const struct row_digest *output,
                       struct error *err)
{
    for (size_t i = 0; i < input->layout->file_column_count; i++) {
        const char *path = input->layout->columns[i]->path;

        if (input->columns[i].rows != output->columns[i].rows)
            return error_set(err, ERR_INTERNAL,
                             "column '%.300s' has %" PRId64 " rows in the output, but %" PRId64
                             " in the input",
                             path, output->columns[i].rows, input->columns[i].rows);
        if (column_hash(input, i) != column_hash(output, i))
            return error_set(err, ERR_INTERNAL,
                             "column '%.300s' differs between the input and the output", path);
    }
    if (rows_hash(input) != rows_hash(output))
        return error_set(err, ERR_INTERNAL, "values have moved between rows in the output");
    return 0;
}
