#include "daemon/maintenance/optimize/bin_file.h"

#include <inttypes.h>

#include "lib/location.h"
#include "proto/vector_file.h"

#define OPEN_FILE_BYTES (32 * KIB) /* a parsed footer, and a vector's bits */

size_t bin_file_memory(const struct input_file *input, bool whole)
{
    size_t size = (size_t)input->size;
    json_int_t vector_bytes = json_integer_value(json_object_get(input->vector, "sizeInBytes"));

    return OPEN_FILE_BYTES + (size_t)MIN(MAX(vector_bytes, 0), VECTOR_BYTES_MAX) +
           (size <= PARQUET_SMALL_FILE_BYTES ? size : PARQUET_TAIL_BYTES + (whole ? size : 0));
}

/* A log may name any file, and a copy would show it to whoever may read this table. */
static int locate(const struct table_log *log, struct file_key key, char **ret_url,
                  struct error *err)
{
    CLEANUP(freep) char *path = xmemdup(key.text.data, key.text.length);

    if (key.foreign || path_has_segment(path, "..") || path_has_segment(path, ""))
        return error_set(err, ERR_UNSUPPORTED_FEATURE, "'%.400s' is no file inside the table",
                         path);
    *ret_url = xasprintf("%s/%s", log->table, path);
    return 0;
}

static int blame_log_if_absent(const char *url, struct error *err)
{
    if (err->kind != ERR_NOT_FOUND)
        return -1;
    return error_set(err, ERR_CORRUPT_LOG, "the store does not have %.600s", url);
}

static int open_data(const struct table_log *log, struct bin_file *file, bool whole,
                     struct error *err)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct stored_object *object = &file->object;
    struct file_key key = path_key(log->table, span_of(file->input->path), &scratch);
    int64_t size = file->input->size;
    bool is_small = size <= (int64_t)PARQUET_SMALL_FILE_BYTES;
    size_t head_bytes = whole || (is_small && !log->store->is_local) ? (size_t)size : 1;
    char *url = NULL;

    if (locate(log, key, &url, err) < 0)
        return -1;
    if (stored_object_open(object, log->store, url, head_bytes, err) < 0)
        return blame_log_if_absent(object->url, err);
    if (object->info.size != size)
        return error_set(err, ERR_CORRUPT_LOG,
                         "it has %" PRId64 " bytes, but the log says %" PRId64, object->info.size,
                         size);
    if (!whole && head_bytes == 1)
        buf_done(&object->head);
    if (parquet_open(&object->source, &file->parquet, err) < 0)
        return -1;
    if (is_small)
        buf_done(&object->head); /* the Parquet file has its own copy */

    int64_t rows = file->input->rows;
    if (rows >= 0 && rows != file->parquet->row_count)
        return error_set(err, ERR_CORRUPT_LOG, "it has %" PRId64 " rows, but the log says %" PRId64,
                         file->parquet->row_count, rows);
    return 0;
}

static int fetch_frame(const struct table_log *log, const struct vector_descriptor *descriptor,
                       struct buf *frame, struct error *err)
{
    const struct action action = {.vector_type = descriptor->type,
                                  .vector_place = span_of(descriptor->place)};
    const struct store_range range = {descriptor->offset, descriptor->bytes + VECTOR_FRAME_BYTES};
    CLEANUP(buf_done) struct buf scratch = {0};
    CLEANUP(freep) char *url = NULL;
    struct file_key key;

    if (!vector_file_key(log->table, &action, &scratch, &key))
        return 0;
    if (key.text.length == 0)
        return error_set(err, ERR_CORRUPT_LOG, "'%.200s' names no file", descriptor->place);
    if (locate(log, key, &url, err) < 0)
        return -1;
    if (store_get(log->store, url, &range, frame, NULL, err) < 0)
        return blame_log_if_absent(url, err);
    return 0;
}

static int open_vector(const struct table_log *log, struct bin_file *file, struct error *err)
{
    const json_t *json = file->input->vector;
    CLEANUP(buf_done) struct buf frame = {0};
    struct vector_descriptor descriptor;

    if (!json)
        return 0;
    if (vector_descriptor_read(json, &descriptor, err) < 0 ||
        fetch_frame(log, &descriptor, &frame, err) < 0 ||
        deletion_vector_new(&descriptor, &frame, file->parquet->row_count, &file->vector, err) < 0)
        return error_wrap(err, "its deletion vector");
    return 0;
}

int bin_file_open(const struct table_log *log, const struct input_file *input, bool whole,
                  struct bin_file **ret_file, struct error *err)
{
    CLEANUP(bin_file_freep) struct bin_file *file = xcalloc(1, sizeof(*file));

    file->input = input;
    if (open_data(log, file, whole, err) < 0 || open_vector(log, file, err) < 0)
        return -1;
    *ret_file = TAKE(file);
    return 0;
}

void bin_file_free(struct bin_file *file)
{
    if (!file)
        return;
    deletion_vector_free(file->vector);
    parquet_close(file->parquet);
    stored_object_done(&file->object);
    free(file);
}
