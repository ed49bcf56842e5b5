/* Finds and fetches a file's footer. */
#include <inttypes.h>

#include "lib/parquet/footer.h"

#define MAGIC_ENCRYPTED "PARE"
#define TRAILER_BYTES (4 + MAGIC_BYTES) /* the footer's length, then the magic */

PARQUET_ERROR_KINDS(ERROR_KIND_DEFINE)

static int read_tail(struct parquet_file *file, struct error *err)
{
    const struct byte_source *source = file->source;

    if (source->size < MAGIC_BYTES + TRAILER_BYTES)
        return unreadable(err, "%" PRId64 " bytes are too few for a Parquet file", source->size);

    bool is_small = source->size <= (int64_t)PARQUET_SMALL_FILE_BYTES;
    size_t length = is_small ? (size_t)source->size : PARQUET_TAIL_BYTES;

    if (source->read(source, source->size - (int64_t)length, length, &file->tail, err) < 0)
        return -1;

    const char *magic = file->tail.data + length - MAGIC_BYTES;

    if (memcmp(magic, MAGIC_ENCRYPTED, MAGIC_BYTES) == 0)
        return unreadable(err, "it is encrypted, which is not supported");
    if (memcmp(magic, MAGIC, MAGIC_BYTES) != 0)
        return unreadable(err, "it does not end with " MAGIC ", so it is cut short or not Parquet");
    return 0;
}

static int read_footer(struct parquet_file *file, struct error *err)
{
    const struct byte_source *source = file->source;
    size_t held = file->tail.length - TRAILER_BYTES;
    size_t length = load_u32(file->tail.data + held);

    if ((int64_t)length > source->size - MAGIC_BYTES - TRAILER_BYTES)
        return unreadable(err, "a footer of %zu bytes does not fit in the file", length);
    if (length > PARQUET_FOOTER_BYTES_MAX)
        return unreadable(err, "the footer has %zu bytes, and the limit is %zu", length,
                          PARQUET_FOOTER_BYTES_MAX);
    if (length <= held)
        return footer_parse(input_of(file->tail.data + held - length, length), file, err);

    struct buf *footer = &file->footer;
    int64_t offset = source->size - TRAILER_BYTES - (int64_t)length;

    buf_reserve(footer, length);
    if (source->read(source, offset, length - held, footer, err) < 0)
        return -1;
    buf_append(footer, file->tail.data, held);
    return footer_parse(input_of(footer->data, length), file, err);
}

int parquet_open(const struct byte_source *source, struct parquet_file **ret_file,
                 struct error *err)
{
    CLEANUP(parquet_closep) struct parquet_file *file = xcalloc(1, sizeof(*file));

    file->source = source;
    if (read_tail(file, err) < 0 || read_footer(file, err) < 0)
        return error_wrap(err, "%.600s", source->name);
    *ret_file = TAKE(file);
    return 0;
}

void parquet_close(struct parquet_file *file)
{
    if (!file)
        return;
    footer_done(file);
    buf_done(&file->footer);
    buf_done(&file->tail);
    free(file);
}
