#include "daemon/maintenance/data/upload.h"

#include <inttypes.h>

#include "daemon/maintenance/data/split.h"

#define THREADED_ROWS_MIN 1024

int upload_open(struct upload *upload, const struct task *task, struct error *err)
{
    CLEANUP(freep) char *path = xasprintf("%s/input", task->scratch);

    upload->task = task;
    if (scratch_file_open(&upload->bytes, path, "the uploaded file", err) < 0 ||
        parquet_open(&upload->bytes.source, &upload->file, err) < 0)
        return -1;
    if (upload->file->row_count > UPLOAD_ROWS_MAX)
        return error_set(err, ERR_TOO_LARGE,
                         "the file has %" PRId64 " rows, and the limit is %" PRId64,
                         upload->file->row_count, UPLOAD_ROWS_MAX);
    if (upload->file->row_count > 0 && upload->file->column_count == 0)
        return error_set(err, ERR_SCHEMA_MISMATCH, "the file has rows but no columns");
    return 0;
}

void upload_done(struct upload *upload)
{
    parquet_close(TAKE(upload->file));
    scratch_file_done(&upload->bytes);
}

static int copy_rows(const struct upload *upload, struct row_reader *reader,
                     struct data_output *output, struct error *err)
{
    const struct task *task = upload->task;
    struct data_limits limits = data_limits_for(task, 1);
    CLEANUP(data_writer_freep)
    struct data_writer *writer = output ? data_writer_new(output, NULL, limits) : NULL;
    struct row_range range = {0};
    struct row_request request = {.ranges = &range, .range_count = 1};

    while (range.end < upload->file->row_count) {
        range = row_reader_step(reader, range.end, limits.step_bytes);
        request.threads = range.end - range.first >= THREADED_ROWS_MIN ? task->threads : 1;
        if ((writer && data_writer_begin(writer, &request.sink, err) < 0) ||
            row_reader_read(reader, &request, err) < 0 ||
            (writer && data_writer_end(writer, err) < 0))
            return -1;
        task_progress(task, "reading rows", range.end, upload->file->row_count);
    }
    return writer ? data_writer_finish(writer, err) : 0;
}

int upload_write(const struct upload *upload, const struct layout *layout,
                 struct data_output *output, struct error *err)
{
    CLEANUP(row_reader_freep) struct row_reader *reader = NULL;

    if (row_reader_new(layout, upload->file, FILE_UPLOADED, &reader, err) < 0)
        return -1;
    if (layout->config->partition_count == 0)
        return copy_rows(upload, reader, output, err);
    return split_rows(upload->task, layout, reader, upload->file->row_count, output, err);
}
