#include "tests/unit/parquet/copy.h"

#include <stdio.h>

#include "lib/parallel.h"

#define COPY_THREADS 2

struct column_copy {
    const struct parquet_file *file;
    struct parquet_writer *writer;
    size_t first_group, end_group;
    int status;
    struct error err;
};

static int write_stream(void *context, const void *data, size_t length, struct error *err)
{
    if (fwrite(data, 1, length, context) != length)
        return error_set(err, ERR_STORE_UNAVAILABLE, "the disk is full");
    return 0;
}

static int copy_chunk(struct column_copy *copy, size_t group, size_t column)
{
    CLEANUP(parquet_reader_freep)
    struct parquet_reader *reader = parquet_reader_new(copy->file, group, column);
    struct parquet_batch batch;
    int status;

    while ((status = parquet_read(reader, &batch, &copy->err)) > 0)
        if (parquet_write(copy->writer, column, &batch, &copy->err) < 0)
            return -1;
    return status;
}

static void copy_column(void *context, size_t column)
{
    struct column_copy *copy = (struct column_copy *)context + column;

    for (size_t group = copy->first_group; group < copy->end_group && copy->status == 0; group++)
        copy->status = copy_chunk(copy, group, column);
}

static int copy_rows(const struct parquet_file *file, struct parquet_writer *writer, size_t merged,
                     struct error *err)
{
    CLEANUP(freep) struct column_copy *copies = xcalloc(file->column_count, sizeof(*copies));

    for (size_t first = 0; first < file->row_group_count; first += merged) {
        for (size_t i = 0; i < file->column_count; i++)
            copies[i] = (struct column_copy){
                file, writer, first, .end_group = MIN(first + merged, file->row_group_count)};
        run_in_parallel(file->column_count, COPY_THREADS, copy_column, copies);
        for (size_t i = 0; i < file->column_count; i++) {
            if (copies[i].status < 0) {
                *err = copies[i].err;
                return -1;
            }
        }
        if (parquet_end_row_group(writer, err) < 0)
            return -1;
    }
    return parquet_finish(writer, err);
}

int copy_file(const struct parquet_file *file, const char *path,
              struct parquet_writer_options options, size_t merged, struct error *err)
{
    CLEANUP(parquet_writer_freep) struct parquet_writer *writer = NULL;
    FILE *out = fopen(path, "we");

    if (!out)
        abort();
    options.root = file->root;
    options.properties = file->properties;
    options.property_count = file->property_count;
    options.sink = (struct parquet_sink){write_stream, out};

    int status = parquet_writer_new(&options, &writer, err);

    if (status == 0)
        status = copy_rows(file, writer, merged, err);
    if (status == 0 && (parquet_writer_bytes(writer) != ftell(out) ||
                        parquet_writer_rows(writer) != file->row_count))
        abort();
    fclose(out);
    return status;
}
