#include "daemon/maintenance/optimize/rewrite.h"

#include "daemon/maintenance/optimize/bin_reader.h"
#include "daemon/maintenance/optimize/zorder.h"
#include "proto/data/row_digest.h"
#include "proto/row_tracking.h"

static int layout_with_row_ids(struct table_config *config, struct layout **ret_layout,
                               struct error *err)
{
    const char *const hidden[] = {json_get_text(config->properties, PROPERTY_ROW_ID_COLUMN),
                                  json_get_text(config->properties, PROPERTY_ROW_VERSION_COLUMN),
                                  NULL};

    if (!(config->active & FEATURE_ROW_TRACKING))
        return layout_new(config, NULL, ret_layout, err);
    if (!hidden[0] || !hidden[1])
        return error_set(err, ERR_CORRUPT_LOG,
                         "row tracking is enabled, but the table lacks the property %s",
                         hidden[0] ? PROPERTY_ROW_VERSION_COLUMN : PROPERTY_ROW_ID_COLUMN);
    return layout_new(config, hidden, ret_layout, err);
}

/* The schema is read with U+FFFD for a NUL or half a surrogate pair. No file has a column of that
 * name, so its values would become null. */
static int check_names(const struct layout *layout, struct error *err)
{
    const char *text = json_get_text(layout->config->metadata_action, "schemaString");
    json_auto_t *exact = json_loads(text, JSON_DECODE_INT_AS_REAL, NULL);

    for (size_t i = 0; !exact && i < layout->file_column_count; i++)
        for (const struct parquet_node *node = layout->columns[i]->node; node->parent;
             node = node->parent)
            if (strstr(node->name, "\uFFFD"))
                return error_set(err, ERR_UNSUPPORTED_FEATURE,
                                 "the name of column '%.300s' has a NUL, or is not Unicode",
                                 layout->columns[i]->path);
    return 0;
}

int rewrite_layout(struct table_config *config, struct layout **ret_layout, struct error *err)
{
    CLEANUP(layout_freep) struct layout *layout = NULL;

    if (layout_with_row_ids(config, &layout, err) < 0 || check_names(layout, err) < 0)
        return -1;
    *ret_layout = TAKE(layout);
    return 0;
}

/* One bin on its way. */
struct bin_run {
    const struct rewrite *rewrite;
    struct allowance allowance;
    struct data_limits limits;
    json_t *written; /* the bodies of the new add actions */
    struct row_sink digest_sink, writer_sink;
};

static int digest_and_write(void *context, size_t column, const struct parquet_batch *batch,
                            struct error *err)
{
    const struct bin_run *run = context;

    if (run->digest_sink.write(run->digest_sink.context, column, batch, err) < 0)
        return -1;
    return run->writer_sink.write(run->writer_sink.context, column, batch, err);
}

static int copy_rows(struct bin_run *run, const struct bin *bin, struct data_output *output,
                     struct error *err)
{
    CLEANUP(data_writer_freep)
    struct data_writer *writer = data_writer_new(output, bin->partition_values, run->limits);
    CLEANUP(bin_reader_freep)
    struct bin_reader *reader = bin_reader_new(run->rewrite, bin, NULL, run->allowance);
    const struct row_sink sink = {digest_and_write, run};

    for (;;) {
        if (data_writer_begin(writer, &run->writer_sink, err) < 0)
            return -1;
        int result = bin_reader_step(reader, run->limits.step_bytes, &sink, err);
        if (result == 0)
            break;
        if (result < 0 || data_writer_end(writer, err) < 0)
            return -1;
    }
    if (data_writer_finish(writer, err) < 0)
        return -1;
    json_array_extend(run->written, data_writer_adds(writer));
    return 0;
}

static int read_back(const struct bin_run *run, struct row_digest *digest, struct error *err)
{
    CLEANUP(input_files_done) struct input_files files = {0};

    for (size_t i = 0; i < json_array_size(run->written); i++)
        input_files_add(&files, json_array_get(run->written, i));

    const struct bin written = {.files = files.items, .count = files.count};
    const struct row_sink sink = row_digest_sink(digest);
    CLEANUP(bin_reader_freep)
    struct bin_reader *reader = bin_reader_new(run->rewrite, &written, NULL, run->allowance);
    int more = 1;

    while (more > 0)
        more = bin_reader_step(reader, run->limits.step_bytes, &sink, err);
    return more;
}

int rewrite_bin(const struct rewrite *rewrite, const struct bin *bin, struct allowance allowance,
                struct data_output *output, int64_t *ret_rows, struct error *err)
{
    bool clusters = rewrite->order_count > 0;
    enum row_order order = clusters ? ROWS_IN_ANY_ORDER : ROWS_IN_ORDER;
    CLEANUP(row_digest_freep) struct row_digest *before = row_digest_new(rewrite->layout, order);
    CLEANUP(row_digest_freep) struct row_digest *after = row_digest_new(rewrite->layout, order);
    json_auto_t *written = json_array();
    struct bin_run run = {.rewrite = rewrite,
                          .allowance = allowance,
                          .limits = data_limits_within(allowance.memory_bytes),
                          .written = written,
                          .digest_sink = row_digest_sink(before)};

    /* A compaction that split off a remainder would leave a small file for the next. */
    run.limits.file_bytes = INT64_MAX;
    if ((clusters ? zorder_write(rewrite, bin, allowance, before, output, written, err)
                  : copy_rows(&run, bin, output, err)) < 0)
        return -1;
    if (read_back(&run, after, err) < 0 || row_digest_compare(before, after, err) < 0) {
        /* No input is to blame. */
        if (err->kind->status < ERR_INTERNAL->status)
            err->kind = ERR_INTERNAL;
        return error_wrap(err, "reading the new files back");
    }
    *ret_rows = row_digest_rows(before);
    return 0;
}
