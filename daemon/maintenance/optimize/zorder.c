/* A distribution sort in three passes:
 *
 * 1. The keys are read and sampled, and a curve is laid through the sample.
 * 2. Each share of the bin is read in blocks, whose rows go to the disk, cell by cell.
 * 3. Each box of the curve is written from its cells.
 *
 * The rows of a cell are in no order, so no cell has to fit in memory, however many keys are equal.
 */
#include "daemon/maintenance/optimize/zorder.h"

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/maintenance/data/spill.h"
#include "daemon/maintenance/optimize/bin_reader.h"
#include "daemon/maintenance/optimize/zorder_survey.h"
#include "lib/parallel.h"
#include "proto/optimize/curve.h"

#define MEMORY_PER_SAMPLE_BYTE 8
#define MEMORY_PER_BLOCK_BYTE 8
#define BLOCK_BYTES_MAX (16 * MIB)
#define STEPS_PER_BLOCK 4
/* A row's cell, and its place in the order. */
#define SORT_BYTES_PER_ROW (2 * sizeof(uint32_t))

/* With fewer sampled rows to a box, boxes would be too uneven; then each gets several files. */
#define BOX_SAMPLE_ROWS_MIN 32
/* More cells than boxes order the rows within a file, but cut a block into smaller batches. */
#define CELLS_WANTED 256
#define CELL_ROWS_MIN 16
#define BATCH_BYTES_WANTED (4 * KIB)

/* A box that should take up to this many times the target is one file, unless it passes the next
 * multiple after all. */
#define WHOLE_BOX_TARGETS 1.25
#define FILE_TARGETS_MAX 1.5
#define STEP_BYTES_MAX (4 * MIB)
#define STEP_BYTES_MIN (4 * KIB)

/* The rows of one share. */
struct pile {
    struct spill *spill;
    struct spill_run *chains; /* by cell */
};

struct zorder {
    const struct rewrite *rewrite;
    const struct bin *bin;
    struct bin_shares shares;
    struct key_sample *sample;
    struct curve *curve;
    double file_bytes; /* what the curve's files should take */
    struct pile *piles;

    struct data_output *output;
    unsigned threads;
    struct data_limits limits;
    atomic_uint writers_busy;

    pthread_mutex_t lock; /* over these two */
    struct row_digest *input;
    json_t *adds;
};

static void zorder_done(struct zorder *zorder)
{
    for (unsigned i = 0; zorder->piles && i < zorder->shares.count; i++) {
        spill_free(zorder->piles[i].spill);
        free(zorder->piles[i].chains);
    }
    free(zorder->piles);
    curve_free(zorder->curve);
    key_sample_free(zorder->sample);
    bin_shares_done(&zorder->shares);
}

static size_t block_bytes(const struct zorder *zorder)
{
    return MIN(zorder->shares.allowance.memory_bytes / MEMORY_PER_BLOCK_BYTE, BLOCK_BYTES_MAX);
}

static int lay_curve(struct zorder *zorder, struct allowance allowance, struct error *err)
{
    const struct rewrite *rewrite = zorder->rewrite;
    double bytes;

    zorder->sample = key_sample_new(rewrite->layout, rewrite->order_columns, rewrite->order_count,
                                    allowance.memory_bytes / MEMORY_PER_SAMPLE_BYTE);
    if (zorder_sample_keys(rewrite, &zorder->shares, zorder->sample, err) < 0)
        return -1;

    const struct ranks *ranks = key_sample_rank(zorder->sample);
    if (zorder_estimate_bytes(rewrite, zorder->bin, allowance, ranks->offered_rows, &bytes, err) <
        0)
        return -1;

    size_t boxes_max = MAX(ranks->row_count / BOX_SAMPLE_ROWS_MIN, 1);
    size_t files = (size_t)MIN(bytes / (double)rewrite->target_bytes + 1, (double)boxes_max);
    size_t cells = block_bytes(zorder) / BATCH_BYTES_WANTED / rewrite->layout->file_column_count;

    cells = MIN(cells, MIN(CELLS_WANTED, ranks->row_count / CELL_ROWS_MIN));
    zorder->file_bytes = bytes / (double)files;
    zorder->curve = curve_new(ranks, files, MAX(cells, files));
    return 0;
}

/* Returns the block's rows in the order of their cells, and sets where each cell's rows end. */
static uint32_t *sort_block(const struct curve *curve, const struct row_block *block, size_t *ends)
{
    size_t count = row_block_rows(block);
    CLEANUP(freep) uint32_t *cells = xreallocarray(NULL, count, sizeof(*cells));
    uint32_t *rows = xreallocarray(NULL, count, sizeof(*rows));

    curve_locate(curve, block, cells);
    for (size_t row = 0; row < count; row++)
        ends[cells[row]]++;
    for (size_t cell = 0, start = 0; cell < curve->cell_count; cell++) {
        size_t size = ends[cell];

        ends[cell] = start;
        start += size;
    }
    for (size_t row = 0; row < count; row++)
        rows[ends[cells[row]]++] = (uint32_t)row;
    return rows;
}

/* A link is at most about a writer's step, since files and row groups end only between steps. */
static int spill_block(const struct zorder *zorder, const struct row_block *block,
                       struct pile *pile, struct error *err)
{
    const struct curve *curve = zorder->curve;
    CLEANUP(freep) size_t *ends = xcalloc(curve->cell_count, sizeof(*ends));
    CLEANUP(freep) uint32_t *rows = sort_block(curve, block, ends);
    const struct row_sink sink = spill_sink(pile->spill);
    size_t link_rows = zorder->limits.step_bytes * row_block_rows(block) / row_block_bytes(block);

    for (size_t cell = 0, at = 0; cell < curve->cell_count; cell++) {
        while (at < ends[cell]) {
            size_t count = MIN(ends[cell] - at, MAX(link_rows, 1));

            if (row_block_send(block, rows + at, count, &sink, err) < 0 ||
                spill_end_link(pile->spill, &pile->chains[cell], err) < 0)
                return -1;
            at += count;
        }
    }
    return 0;
}

static int send_to_both(void *context, size_t column, const struct parquet_batch *batch,
                        struct error *err)
{
    const struct row_sink *sinks = context;

    if (sinks[0].write(sinks[0].context, column, batch, err) < 0)
        return -1;
    return sinks[1].write(sinks[1].context, column, batch, err);
}

static int spill_share(void *context, size_t index, struct error *err)
{
    struct zorder *zorder = context;
    const struct rewrite *rewrite = zorder->rewrite;
    struct pile *pile = &zorder->piles[index];
    CLEANUP(bin_reader_freep)
    struct bin_reader *reader =
        bin_reader_new(rewrite, &zorder->shares.bins[index], NULL, zorder->shares.allowance);
    CLEANUP(row_block_freep) struct row_block *block = row_block_new(rewrite->layout);
    CLEANUP(row_digest_freep)
    struct row_digest *digest = row_digest_new(rewrite->layout, ROWS_IN_ANY_ORDER);
    struct row_sink sinks[] = {row_digest_sink(digest), row_block_sink(block)};
    const struct row_sink sink = {send_to_both, sinks};

    pile->chains = xcalloc(zorder->curve->cell_count, sizeof(*pile->chains));
    if (spill_new(rewrite->task, rewrite->layout, &pile->spill, err) < 0)
        return -1;
    bin_reader_count_repeats(reader);
    for (int more = 1; more;) {
        more = bin_reader_step(reader, block_bytes(zorder) / STEPS_PER_BLOCK, &sink, err);
        if (more < 0)
            return -1;

        size_t rows = row_block_rows(block);
        size_t bytes = row_block_bytes(block) + rows * SORT_BYTES_PER_ROW;
        if (rows == 0 || (more && bytes < block_bytes(zorder)))
            continue;
        if (spill_block(zorder, block, pile, err) < 0)
            return -1;
        row_block_clear(block);
    }
    pthread_mutex_lock(&zorder->lock);
    row_digest_merge(zorder->input, digest);
    pthread_mutex_unlock(&zorder->lock);
    return 0;
}

/* The threads that have no box of their own help with the columns of the others. */
static int write_step(struct zorder *zorder, struct spill_load *load, struct data_writer *writer,
                      struct error *err)
{
    unsigned threads = MAX(zorder->threads / zorder->writers_busy, 1);
    struct row_sink sink;

    if (load->batches.length == 0)
        return 0;
    if (data_writer_begin(writer, &sink, err) < 0 ||
        spill_load_send(load, zorder->rewrite->layout, threads, &sink, err) < 0)
        return -1;
    return data_writer_end(writer, err);
}

static int write_cells(struct zorder *zorder, const struct curve_box *box,
                       struct data_writer *writer, struct error *err)
{
    CLEANUP(spill_load_done) struct spill_load load = {0};

    for (size_t cell = box->first_cell; cell < box->end_cell; cell++) {
        for (unsigned i = 0; i < zorder->shares.count; i++) {
            struct spill_run *chain = &zorder->piles[i].chains[cell];

            while (chain->end > 0) {
                if (spill_load_link(zorder->piles[i].spill, chain, &load, err) < 0)
                    return -1;
                if (load.batches.length >= zorder->limits.step_bytes &&
                    write_step(zorder, &load, writer, err) < 0)
                    return -1;
            }
        }
    }
    return write_step(zorder, &load, writer, err) < 0 ? -1 : data_writer_finish(writer, err);
}

static int write_box(void *context, size_t index, struct error *err)
{
    struct zorder *zorder = context;
    const struct curve_box *box = &zorder->curve->boxes[index];
    double target = (double)zorder->rewrite->target_bytes;
    struct data_limits limits = zorder->limits;

    if (box->files * zorder->file_bytes <= target * WHOLE_BOX_TARGETS)
        limits.file_bytes = (int64_t)MIN(target * FILE_TARGETS_MAX, (double)(INT64_MAX / 2));
    CLEANUP(data_writer_freep)
    struct data_writer *writer =
        data_writer_new(zorder->output, zorder->bin->partition_values, limits);

    zorder->writers_busy++;
    int result = write_cells(zorder, box, writer, err);
    zorder->writers_busy--;

    pthread_mutex_lock(&zorder->lock);
    json_array_extend(zorder->adds, data_writer_adds(writer));
    pthread_mutex_unlock(&zorder->lock);
    return result;
}

static struct data_limits writer_limits(const struct rewrite *rewrite, struct allowance allowance)
{
    struct data_limits limits = data_limits_within(allowance.memory_bytes);
    size_t step_bytes = MAX((size_t)rewrite->target_bytes / 4, STEP_BYTES_MIN);

    limits.step_bytes = MIN(limits.step_bytes, MIN(step_bytes, STEP_BYTES_MAX));
    limits.file_bytes = rewrite->target_bytes;
    return limits;
}

int zorder_write(const struct rewrite *rewrite, const struct bin *bin, struct allowance allowance,
                 struct row_digest *input, struct data_output *output, json_t *adds,
                 struct error *err)
{
    CLEANUP(zorder_done)
    struct zorder zorder = {.rewrite = rewrite,
                            .bin = bin,
                            .shares = bin_shares_of(bin, allowance),
                            .output = output,
                            .threads = allowance.threads,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .input = input,
                            .adds = adds};
    unsigned readers = zorder.shares.count, writers;

    if (lay_curve(&zorder, allowance, err) < 0)
        return -1;
    zorder.limits =
        writer_limits(rewrite, allowance_divide(allowance, zorder.curve->box_count, &writers));
    zorder.piles = xcalloc(readers, sizeof(*zorder.piles));
    if (try_in_parallel(readers, readers, spill_share, &zorder, err) < 0)
        return -1;
    return try_in_parallel(zorder.curve->box_count, writers, write_box, &zorder, err);
}
