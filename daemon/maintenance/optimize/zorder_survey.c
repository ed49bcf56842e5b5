#include "daemon/maintenance/optimize/zorder_survey.h"

#include "daemon/maintenance/data/data_file.h"
#include "daemon/maintenance/optimize/bin_reader.h"
#include "lib/parallel.h"
#include "lib/parquet/writer.h"

#define STEP_BYTES_MAX (16 * MIB)
#define MEMORY_PER_STEP_BYTE 16
/* Each share numbers its rows from a multiple of this. */
#define SHARE_ROWS_MAX ((uint64_t)1 << 48)
#define TRIAL_FILES 16
/* About how many bytes of rows in memory make a byte of a file. */
#define PLAIN_PER_WRITTEN_BYTE 4

struct sampling {
    const struct rewrite *rewrite;
    const struct bin_shares *shares;
    const bool *is_key;
    struct key_sample *sample;
};

static size_t step_bytes(struct allowance allowance)
{
    return MIN(allowance.memory_bytes / MEMORY_PER_STEP_BYTE, STEP_BYTES_MAX);
}

static int sample_share(void *context, size_t index, struct error *err)
{
    const struct sampling *sampling = context;
    struct allowance allowance = sampling->shares->allowance;
    CLEANUP(bin_reader_freep)
    struct bin_reader *reader = bin_reader_new(sampling->rewrite, &sampling->shares->bins[index],
                                               sampling->is_key, allowance);
    CLEANUP(row_block_freep) struct row_block *block = row_block_new(sampling->rewrite->layout);
    const struct row_sink sink = row_block_sink(block);

    bin_reader_count_repeats(reader);
    for (uint64_t row = index * SHARE_ROWS_MAX;; row_block_clear(block)) {
        int result = bin_reader_step(reader, step_bytes(allowance), &sink, err);

        if (result <= 0)
            return result;
        key_sample_offer(sampling->sample, block, row);
        row += row_block_rows(block);
    }
}

int zorder_sample_keys(const struct rewrite *rewrite, const struct bin_shares *shares,
                       struct key_sample *sample, struct error *err)
{
    CLEANUP(freep) bool *is_key = xcalloc(rewrite->layout->column_count, sizeof(*is_key));
    struct sampling sampling = {rewrite, shares, is_key, sample};

    for (size_t i = 0; i < rewrite->order_count; i++)
        is_key[rewrite->order_columns[i]] = true;
    return try_in_parallel(shares->count, shares->count, sample_share, &sampling, err);
}

static int discard_bytes(UNUSED void *context, UNUSED const void *data, UNUSED size_t length,
                         UNUSED struct error *err)
{
    return 0;
}

static int write_column(void *writer, size_t column, const struct parquet_batch *batch,
                        struct error *err)
{
    return parquet_write(writer, column, batch, err);
}

/* A small file compresses less well, so a trial is no larger than a file. */
static size_t trial_bytes(const struct rewrite *rewrite, struct allowance allowance)
{
    double file_plain_bytes = (double)rewrite->target_bytes * PLAIN_PER_WRITTEN_BYTE;

    return (size_t)MIN((double)step_bytes(allowance), file_plain_bytes);
}

/* Gives the writer the file's first live rows. */
static int try_file(const struct rewrite *rewrite, const struct input_file *file, size_t bytes,
                    struct allowance allowance, struct parquet_writer *writer, struct error *err)
{
    const struct bin part = {.files = file, .count = 1};
    const struct row_sink sink = {write_column, writer};
    CLEANUP(bin_reader_freep)
    struct bin_reader *reader = bin_reader_new(rewrite, &part, NULL, allowance);

    return bin_reader_step(reader, MAX(bytes, 1), &sink, err);
}

int zorder_estimate_bytes(const struct rewrite *rewrite, const struct bin *bin,
                          struct allowance allowance, int64_t rows, double *ret_bytes,
                          struct error *err)
{
    CLEANUP(parquet_writer_freep) struct parquet_writer *writer = NULL;
    const struct parquet_writer_options options = {.root = &rewrite->layout->file_root,
                                                   .codec = data_codec(rewrite->layout->config),
                                                   .sink = {.write = discard_bytes}};
    size_t files = bin->count, trials = MIN(files, TRIAL_FILES);

    /* It makes one file, whatever a trial would show. */
    if (bin->bytes < rewrite->target_bytes / 2) {
        *ret_bytes = (double)bin->bytes;
        return 0;
    }
    if (parquet_writer_new(&options, &writer, err) < 0)
        return -1;
    for (size_t i = 0; i < trials; i++)
        if (try_file(rewrite, &bin->files[(2 * i + 1) * files / (2 * trials)],
                     trial_bytes(rewrite, allowance) / trials, allowance, writer, err) < 0)
            return -1;
    if (parquet_end_row_group(writer, err) < 0)
        return -1;

    int64_t tried = parquet_writer_rows(writer);
    *ret_bytes = tried > 0 ? (double)parquet_writer_bytes(writer) / (double)tried * (double)rows
                           : (double)bin->bytes;
    return 0;
}
