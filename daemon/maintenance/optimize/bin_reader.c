#include "daemon/maintenance/optimize/bin_reader.h"

#include "daemon/maintenance/optimize/fetcher.h"

#define MEMORY_PER_FETCHED_BYTE 8
#define STEP_RANGES_MAX 16384
#define THREADED_ROWS_MIN 1024

/* A hidden column's value for the rows that the file gives none: `base + stride * row`. */
struct row_default {
    bool is_known;
    int64_t base, stride;

    /* Where the column has got to in the step. */
    const struct row_range *range;
    int64_t row;
};

enum {
    HIDDEN_ROW_ID,
    HIDDEN_COMMIT_VERSION,
    HIDDEN_COUNT
};

struct bin_reader {
    struct layout layout; /* a shallow copy, with the wanted columns */
    const struct bin *bin;
    unsigned threads;
    bool repeats_count;
    struct fetcher *fetcher;
    size_t files_begun;

    /* Of the open file. */
    struct bin_file *file;
    struct row_reader *rows;
    int64_t next_row;
    struct row_default defaults[HIDDEN_COUNT];

    /* Of the step. */
    const struct row_sink *sink;
    struct row_range *ranges;
    size_t range_count, range_capacity;
};

struct bin_reader *bin_reader_new(const struct rewrite *rewrite, const struct bin *bin,
                                  const bool *wanted_columns, struct allowance allowance)
{
    struct bin_reader *reader = xmalloc(sizeof(*reader));

    *reader = (struct bin_reader){
        .layout = *rewrite->layout,
        .bin = bin,
        .threads = allowance.threads,
        .fetcher = fetcher_new(&rewrite->task->log, bin, !wanted_columns,
                               allowance.memory_bytes / MEMORY_PER_FETCHED_BYTE),
    };
    reader->layout.wanted_columns = wanted_columns;
    return reader;
}

static void close_file(struct bin_reader *reader)
{
    row_reader_free(TAKE(reader->rows));
    bin_file_free(TAKE(reader->file));
}

void bin_reader_free(struct bin_reader *reader)
{
    if (!reader)
        return;
    close_file(reader);
    fetcher_free(reader->fetcher);
    free(reader->ranges);
    free(reader);
}

void bin_reader_count_repeats(struct bin_reader *reader)
{
    reader->repeats_count = true;
}

static struct row_default default_from(int64_t base, int64_t stride)
{
    return (struct row_default){.is_known = base != NO_NUMBER, .base = base, .stride = stride};
}

static int open_next_file(struct bin_reader *reader, struct error *err)
{
    reader->files_begun++;
    if (fetcher_take(reader->fetcher, &reader->file, err) < 0)
        return -1;

    const struct bin_file *file = reader->file;
    reader->next_row = 0;
    reader->defaults[HIDDEN_ROW_ID] = default_from(file->input->ids.base, 1);
    reader->defaults[HIDDEN_COMMIT_VERSION] = default_from(file->input->ids.commit_version, 0);
    if (reader->defaults[HIDDEN_ROW_ID].base > INT64_MAX - file->parquet->row_count)
        return error_set(err, ERR_CORRUPT_LOG, "its baseRowId leaves no room for its rows");
    if (file->parquet->row_count == 0)
        return 0;
    return row_reader_new(&reader->layout, file->parquet, FILE_STORED, &reader->rows, err);
}

static int write_with_defaults(struct bin_reader *reader, size_t column,
                               const struct parquet_batch *batch, struct row_default *fill,
                               struct error *err)
{
    uint8_t present[PARQUET_BATCH_SLOTS_MAX];
    int64_t values[PARQUET_BATCH_SLOTS_MAX];
    const int64_t *stored = batch->values.int64s;
    const struct parquet_batch filled = {.count = batch->count,
                                         .repetition = batch->repetition,
                                         .definition = present,
                                         .uniform = true,
                                         .value_count = batch->count,
                                         .values.int64s = values};

    for (size_t i = 0; i < batch->count; i++, fill->row++) {
        if (fill->row == fill->range->end)
            fill->row = (++fill->range)->first;
        values[i] = batch->definition[i] ? *stored++ : fill->base + fill->stride * fill->row;
        present[i] = 1;
    }
    return reader->sink->write(reader->sink->context, column, &filled, err);
}

static int write_column(void *context, size_t column, const struct parquet_batch *batch,
                        struct error *err)
{
    struct bin_reader *reader = context;
    const struct layout *layout = &reader->layout;
    size_t count = layout->file_column_count;

    if (column >= count || (layout->wanted_columns && !layout->wanted_columns[column]))
        return 0;
    if (layout->columns[column]->is_hidden) {
        struct row_default *fill = &reader->defaults[column + HIDDEN_COUNT - count];

        if (fill->is_known)
            return write_with_defaults(reader, column, batch, fill, err);
    }
    return reader->sink->write(reader->sink->context, column, batch, err);
}

/* Goes past the next rows of the file, and returns how many of them are live. */
static int64_t choose_ranges(struct bin_reader *reader, size_t bytes)
{
    struct deletion_vector *vector = reader->file->vector;
    struct row_range rest = row_reader_step(reader->rows, reader->next_row, bytes);
    int64_t rows = 0;

    for (reader->range_count = 0; rest.first < rest.end && reader->range_count < STEP_RANGES_MAX;) {
        struct row_range live = vector ? deletion_vector_next_live(vector, rest) : rest;

        rest.first = live.end;
        if (live.first == live.end)
            break;
        reader->ranges =
            array_grow(reader->ranges, reader->range_count, &reader->range_capacity, sizeof(live));
        reader->ranges[reader->range_count++] = live;
        rows += live.end - live.first;
    }
    reader->next_row = rest.first;
    return rows;
}

static int read_ranges(struct bin_reader *reader, int64_t rows, struct error *err)
{
    const struct row_request request = {.ranges = reader->ranges,
                                        .range_count = reader->range_count,
                                        .sink = {write_column, reader},
                                        .threads = rows >= THREADED_ROWS_MIN ? reader->threads : 1};

    for (size_t i = 0; i < HIDDEN_COUNT; i++) {
        reader->defaults[i].range = reader->ranges;
        reader->defaults[i].row = reader->ranges->first;
    }
    return row_reader_read(reader->rows, &request, err);
}

static int step(struct bin_reader *reader, size_t bytes, struct error *err)
{
    for (;;) {
        if (reader->file && reader->next_row < reader->file->parquet->row_count) {
            if (reader->repeats_count)
                row_reader_count_repeats(reader->rows);

            int64_t rows = choose_ranges(reader, bytes);

            if (rows > 0)
                return read_ranges(reader, rows, err) < 0 ? -1 : 1;
            continue;
        }
        close_file(reader);
        if (reader->files_begun == reader->bin->count)
            return 0;
        if (open_next_file(reader, err) < 0)
            return -1;
    }
}

int bin_reader_step(struct bin_reader *reader, size_t bytes, const struct row_sink *sink,
                    struct error *err)
{
    reader->sink = sink;
    int result = step(reader, bytes, err);

    if (result >= 0)
        return result;
    return error_wrap(err, "file '%.300s'", reader->bin->files[reader->files_begun - 1].path);
}
