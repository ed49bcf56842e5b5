/* Rows gather in a block. Whenever that is full, each partition's rows go to the disk in runs. At
 * the end, each partition is written from its runs and its rows in the block. So the input is read
 * once, and a partition gets one file however its rows are scattered. */
#include "daemon/maintenance/data/split.h"

#include <stdatomic.h>
#include <string.h>

#include "daemon/maintenance/data/spill.h"
#include "lib/map.h"
#include "lib/parallel.h"
#include "proto/data/partition_text.h"
#include "proto/data/row_block.h"

#define BLOCK_BYTES_MAX (128 * MIB)
#define MEMORY_PER_BLOCK_BYTE 8
#define STEPS_PER_BLOCK 8
#define FIRST_STEP_ROWS 64
#define WRITERS_MAX 8
#define MEMORY_PER_WRITER (96 * MIB)

struct partition {
    json_t *values;
    uint32_t *rows; /* in the block */
    size_t row_count, row_capacity;
    struct spill_run *runs;
    size_t run_count, run_capacity;
};

struct split {
    const struct task *task;
    const struct layout *layout;
    struct data_output *output;
    struct row_block *block;
    struct spill *spill;

    struct partition **partitions;
    size_t count, capacity;
    struct map by_key;
    struct parquet_bytes *values; /* of the row at hand */
    struct buf key;

    struct data_limits limits;
    atomic_size_t written;
};

static void split_done(struct split *split)
{
    for (size_t i = 0; i < split->count; i++) {
        json_decref(split->partitions[i]->values);
        free(split->partitions[i]->rows);
        free(split->partitions[i]->runs);
        free(split->partitions[i]);
    }
    free(split->partitions);
    map_done(&split->by_key);
    free(split->values);
    buf_done(&split->key);
    row_block_free(split->block);
    spill_free(split->spill);
}

static int add_partition(struct split *split, struct partition **ret_partition, struct error *err)
{
    json_t *values = NULL;

    if (split->count == SPLIT_PARTITIONS_MAX)
        return error_set(err, ERR_TOO_LARGE,
                         "the file has rows for over %d partitions; send it in parts",
                         SPLIT_PARTITIONS_MAX);
    if (partition_values_spell(split->layout, split->values, &values, err) < 0)
        return -1;

    struct partition *partition = xcalloc(1, sizeof(*partition));
    partition->values = values;
    split->partitions =
        array_grow(split->partitions, split->count, &split->capacity, sizeof(*split->partitions));
    split->partitions[split->count++] = partition;
    map_put(&split->by_key, split->key.data, partition);
    *ret_partition = partition;
    return 0;
}

static int place_row(struct split *split, size_t row, struct error *err)
{
    const struct layout *layout = split->layout;

    buf_truncate(&split->key, 0);
    for (size_t i = 0; i < layout->config->partition_count; i++) {
        struct parquet_bytes value =
            row_block_value(split->block, layout->partition_columns[i], row);

        split->values[i] = value;
        hex_encode(value.data, value.length, buf_reserve(&split->key, 2 * value.length));
        buf_commit(&split->key, 2 * value.length);
        buf_putc(&split->key, '/');
    }

    struct partition *partition = map_get(&split->by_key, split->key.data);
    if (!partition && add_partition(split, &partition, err) < 0)
        return -1;
    partition->rows = array_grow(partition->rows, partition->row_count, &partition->row_capacity,
                                 sizeof(*partition->rows));
    partition->rows[partition->row_count++] = (uint32_t)row;
    return 0;
}

/* Small partitions spend their time waiting for the store, so there are more than threads. */
static unsigned writers_for(const struct task *task, size_t partitions)
{
    size_t writers = MIN(task->memory_bytes / MEMORY_PER_WRITER, WRITERS_MAX);

    writers = MIN(writers, partitions);
    return (unsigned)MAX(writers, 1);
}

/* Sends one step of a writer from the partition's rows in the block, and moves *at past it. */
static int send_step(const struct split *split, const struct partition *partition, size_t *at,
                     const struct row_sink *sink, struct error *err)
{
    const uint32_t *rows = partition->rows + *at;
    size_t count =
        row_block_fit(split->block, rows, partition->row_count - *at, split->limits.step_bytes);

    *at += count;
    return row_block_send(split->block, rows, count, sink, err);
}

static int spill_block(struct split *split, struct error *err)
{
    if (!split->spill && spill_new(split->task, split->layout, &split->spill, err) < 0)
        return -1;

    const struct row_sink sink = spill_sink(split->spill);
    for (size_t i = 0; i < split->count; i++) {
        struct partition *partition = split->partitions[i];

        for (size_t at = 0; at < partition->row_count;) {
            partition->runs = array_grow(partition->runs, partition->run_count,
                                         &partition->run_capacity, sizeof(*partition->runs));
            if (send_step(split, partition, &at, &sink, err) < 0 ||
                spill_end_run(split->spill, &partition->runs[partition->run_count++], err) < 0)
                return -1;
        }
        free(TAKE(partition->rows));
        partition->row_count = partition->row_capacity = 0;
    }
    row_block_clear(split->block);
    return 0;
}

static int gather(struct split *split, struct row_reader *reader, int64_t row_count,
                  struct error *err)
{
    size_t block_bytes = MIN(split->task->memory_bytes / MEMORY_PER_BLOCK_BYTE, BLOCK_BYTES_MAX);
    size_t step_bytes = block_bytes / STEPS_PER_BLOCK;
    int64_t step_rows = FIRST_STEP_ROWS;
    struct row_range range = {0};
    const struct row_request request = {&range, 1, row_block_sink(split->block),
                                        split->task->threads};

    while (range.end < row_count) {
        if (row_block_bytes(split->block) >= block_bytes && spill_block(split, err) < 0)
            return -1;
        size_t row = row_block_rows(split->block);
        size_t before = row_block_bytes(split->block);

        range = row_reader_step(reader, range.end, step_bytes);
        range.end = range.first + MIN(range.end - range.first, step_rows);
        if (row_reader_read(reader, &request, err) < 0)
            return -1;
        for (; row < row_block_rows(split->block); row++)
            if (place_row(split, row, err) < 0)
                return -1;

        /* The block holds every null and each repeat of a string, which a file need not. */
        size_t taken = row_block_bytes(split->block) - before;
        int64_t fitting = (range.end - range.first) * (int64_t)step_bytes / (int64_t)taken;
        step_rows = MAX(MIN(fitting, 2 * step_rows), 1);
        task_progress(split->task, "reading rows", range.end, row_count);
    }
    return 0;
}

static int write_partition(const struct split *split, const struct partition *partition,
                           struct error *err)
{
    CLEANUP(data_writer_freep)
    struct data_writer *writer = data_writer_new(split->output, partition->values, split->limits);
    struct row_sink sink;

    for (size_t i = 0; i < partition->run_count; i++)
        if (data_writer_begin(writer, &sink, err) < 0 ||
            spill_send(split->spill, partition->runs[i], &sink, err) < 0 ||
            data_writer_end(writer, err) < 0)
            return -1;
    for (size_t at = 0; at < partition->row_count;)
        if (data_writer_begin(writer, &sink, err) < 0 ||
            send_step(split, partition, &at, &sink, err) < 0 || data_writer_end(writer, err) < 0)
            return -1;
    return data_writer_finish(writer, err);
}

static int write_one(void *context, size_t index, struct error *err)
{
    struct split *split = context;

    if (write_partition(split, split->partitions[index], err) < 0)
        return -1;
    task_progress(split->task, "writing partitions", (int64_t)++split->written,
                  (int64_t)split->count);
    return 0;
}

int split_rows(const struct task *task, const struct layout *layout, struct row_reader *reader,
               int64_t row_count, struct data_output *output, struct error *err)
{
    CLEANUP(split_done)
    struct split split = {
        .task = task,
        .layout = layout,
        .output = output,
        .block = row_block_new(layout),
        .values = xcalloc(layout->config->partition_count, sizeof(*split.values)),
        .limits = data_limits_for(task, writers_for(task, SIZE_MAX)),
    };

    if (gather(&split, reader, row_count, err) < 0)
        return -1;

    unsigned writers = writers_for(task, split.count);
    split.limits = data_limits_for(task, writers);
    return try_in_parallel(split.count, writers, write_one, &split, err);
}
