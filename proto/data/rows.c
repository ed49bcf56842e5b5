#include "proto/data/rows.h"

#include <string.h>

#include "lib/parallel.h"
#include "lib/parquet/batch.h"
#include "proto/data/binding.h"
#include "proto/data/cursor.h"
#include "proto/data/nesting.h"

#define FIRST_STEP_ROWS 64
/* A smaller chunk's distinct strings fit the writer's dictionary, however often they occur. */
#define SMALL_CHUNK_BYTES ((int64_t)MIB)

struct column_state {
    size_t string_bytes; /* in the last request */
    struct cursor cursor;
    struct nesting nesting;
};

struct row_reader {
    bool repeats_count;
    const struct layout *layout;
    const struct parquet_file *file;
    struct bound_column *bound;
    struct column_state *states;
    size_t step_group; /* of the last step */
    int64_t step_group_start;
    int64_t last_rows, most_rows; /* of a request */
};

/* One request. */
struct pass {
    struct row_reader *reader;
    const struct row_request *request;
};

/* One column's part in it. */
struct column_pass {
    size_t column;
    const struct bound_column *bound;
    struct column_state *state;
    const struct row_sink *sink;
    uint8_t repetition[PARQUET_BATCH_SLOTS_MAX], definition[PARQUET_BATCH_SLOTS_MAX];
    struct buf values;
};

int row_reader_new(const struct layout *layout, const struct parquet_file *file,
                   enum file_origin origin, struct row_reader **ret_reader, struct error *err)
{
    struct bound_column *bound = NULL;

    if (binding_new(layout, file, origin, &bound, err) < 0)
        return -1;

    struct row_reader *reader = xmalloc(sizeof(*reader));
    *reader = (struct row_reader){.layout = layout, .file = file, .bound = bound};
    reader->states = xcalloc(layout->column_count, sizeof(*reader->states));
    for (size_t i = 0; i < layout->column_count; i++) {
        reader->states[i].cursor = (struct cursor){.file = file, .column = bound[i].source};
        nesting_start(&reader->states[i].nesting, layout, i);
    }
    *ret_reader = reader;
    return 0;
}

void row_reader_free(struct row_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->layout->column_count; i++)
        cursor_done(&reader->states[i].cursor);
    binding_free(reader->bound, reader->layout->column_count);
    free(reader->states);
    free(reader);
}

/* Keeps the slots that concern a missing field. */
static void drop_inner_slots(struct column_pass *pass, struct parquet_batch *batch)
{
    size_t kept = 0;

    for (size_t i = 0; i < batch->count; i++) {
        pass->repetition[kept] = batch->repetition[i];
        pass->definition[kept] = batch->definition[i];
        kept += batch->repetition[i] <= pass->bound->repetition_max;
    }
    batch->count = kept;
    batch->repetition = pass->repetition;
    batch->definition = pass->definition;
}

static int translate_levels(struct column_pass *pass, struct parquet_batch *batch,
                            struct error *err)
{
    const uint8_t *levels = pass->bound->levels;
    size_t count = batch->uniform ? 1 : batch->count;

    for (size_t i = 0; i < count; i++) {
        uint8_t level = batch->definition[i];

        if (levels[level] == LEVEL_REFUSED)
            return error_set(err, ERR_SCHEMA_MISMATCH,
                             "column '%.300s' is NOT NULL, but the file has a null in it",
                             pass->bound->null_fields[level]->path);
        pass->definition[i] = levels[level];
    }
    memset(pass->definition + count, pass->definition[0], batch->count - count);
    batch->definition = pass->definition;
    return 0;
}

static int conform(struct column_pass *pass, struct parquet_batch batch, struct error *err)
{
    const struct bound_column *bound = pass->bound;

    if (bound->is_missing) {
        batch.value_count = 0;
        if (!batch.uniform)
            drop_inner_slots(pass, &batch);
        if (batch.count == 0)
            return 0;
    }
    if ((!bound->same_levels && translate_levels(pass, &batch, err) < 0) ||
        nesting_add(&pass->state->nesting, &batch, err) < 0)
        return -1;
    if (bound->cast.run &&
        bound->cast.run(&bound->cast, &batch, &pass->values, &batch.values.any, err) < 0)
        return -1;
    if (pass->state->nesting.field->node->type == PARQUET_BYTE_ARRAY)
        for (size_t i = 0; i < batch.value_count; i++)
            pass->state->string_bytes += batch.values.bytes[i].length;
    return pass->sink->write ? pass->sink->write(pass->sink->context, pass->column, &batch, err)
                             : 0;
}

static int make_nulls(struct column_pass *pass, struct row_range range, struct error *err)
{
    static const uint8_t zeros[PARQUET_BATCH_SLOTS_MAX];
    struct parquet_batch batch = {
        .repetition = zeros, .definition = zeros, .uniform = true, .values.any = zeros};

    for (int64_t left = range.end - range.first; left > 0; left -= (int64_t)batch.count) {
        batch.count = (size_t)MIN(left, PARQUET_BATCH_SLOTS_MAX);
        if (conform(pass, batch, err) < 0)
            return -1;
    }
    return 0;
}

static int read_range(struct column_pass *pass, struct row_range range, struct error *err)
{
    struct cursor *cursor = &pass->state->cursor;
    struct parquet_batch batch;
    int result = 0;

    if (pass->bound->source == NO_SOURCE)
        return make_nulls(pass, range, err);
    if (cursor_skip(cursor, range.first, err) < 0)
        return -1;
    while ((result = cursor_read(cursor, range.end, &batch, err)) > 0)
        if (conform(pass, batch, err) < 0)
            return -1;
    return result;
}

static int read_column(void *context, size_t column, struct error *err)
{
    struct pass *pass = context;
    const struct row_request *request = pass->request;
    struct column_pass own = {.column = column,
                              .bound = &pass->reader->bound[column],
                              .state = &pass->reader->states[column],
                              .sink = &request->sink};
    int result = 0;

    own.state->string_bytes = 0;
    for (size_t i = 0; i < request->range_count && result >= 0; i++)
        result = read_range(&own, request->ranges[i], err);
    buf_done(&own.values);
    return result;
}

int row_reader_read(struct row_reader *reader, const struct row_request *request, struct error *err)
{
    struct pass pass = {.reader = reader, .request = request};
    size_t count = reader->layout->column_count;

    reader->last_rows = 0;
    for (size_t i = 0; i < request->range_count; i++)
        reader->last_rows += request->ranges[i].end - request->ranges[i].first;
    reader->most_rows = MAX(reader->most_rows, reader->last_rows);
    if (try_in_parallel(count, MAX(request->threads, 1), read_column, &pass, err) < 0)
        return -1;
    for (size_t i = 1; i < count; i++)
        if (nesting_compare(&reader->states[i - 1].nesting, &reader->states[i].nesting, err) < 0)
            return -1;
    return 0;
}

/* A dictionary's strings count once, so they may take far more. */
static double row_bytes(const struct row_reader *reader, const struct parquet_row_group *group)
{
    double bytes = 0;

    for (size_t i = 0; i < reader->file->column_count; i++) {
        const struct parquet_chunk *chunk = &group->chunks[i];
        size_t width = fixed_value_size(reader->file->columns[i]->type);

        bytes += MAX((double)chunk->uncompressed_bytes, (double)chunk->slot_count * (double)width);
    }
    return MAX(bytes / (double)group->row_count, (double)reader->layout->column_count);
}

static bool has_many_strings(const struct parquet_file *file, const struct parquet_row_group *group)
{
    for (size_t i = 0; i < file->column_count; i++)
        if (file->columns[i]->type == PARQUET_BYTE_ARRAY &&
            group->chunks[i].uncompressed_bytes > SMALL_CHUNK_BYTES)
            return true;
    return false;
}

/* Steps start small, and follow what the strings are seen to take. */
static int64_t paced_rows(const struct row_reader *reader, size_t bytes)
{
    double most = MAX(2 * (double)reader->most_rows, FIRST_STEP_ROWS);
    double seen = 0;

    for (size_t i = 0; i < reader->layout->column_count; i++)
        seen += (double)reader->states[i].string_bytes;
    return (int64_t)(seen > 0 ? MIN(most, (double)reader->last_rows * (double)bytes / seen) : most);
}

struct row_range row_reader_step(struct row_reader *reader, int64_t first, size_t bytes)
{
    const struct parquet_row_group *groups = reader->file->row_groups;

    while (reader->step_group_start + groups[reader->step_group].row_count <= first)
        reader->step_group_start += groups[reader->step_group++].row_count;

    const struct parquet_row_group *group = &groups[reader->step_group];
    int64_t left = reader->step_group_start + group->row_count - first;
    int64_t rows = (int64_t)((double)bytes / row_bytes(reader, group));
    if (reader->repeats_count || has_many_strings(reader->file, group))
        rows = MIN(rows, paced_rows(reader, bytes));
    return (struct row_range){first, first + MIN(left, MAX(rows, 1))};
}

void row_reader_count_repeats(struct row_reader *reader)
{
    reader->repeats_count = true;
}
