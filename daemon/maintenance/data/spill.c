/* A run is a series of LZ4 frames, each of whole batches. Only this process reads them. */
#include "daemon/maintenance/data/spill.h"

#include <inttypes.h>
#include <lz4.h>
#include <string.h>
#include <unistd.h>

#include "daemon/maintenance/data/scratch_file.h"
#include "lib/parquet/values.h"
#include "lib/random.h"

#define FRAME_BYTES (256 * KIB)

struct frame_header {
    int32_t packed_bytes, plain_bytes;
};

/* The values follow it, then both levels, then the bytes of byte arrays, then padding. */
struct batch_header {
    size_t column, count, value_count;
};

struct spill {
    const struct layout *layout;
    struct scratch_file file;
    int64_t run_start;
    struct buf plain, packed;
};

int spill_new(const struct task *task, const struct layout *layout, struct spill **ret_spill,
              struct error *err)
{
    CLEANUP(spill_freep) struct spill *spill = xcalloc(1, sizeof(*spill));
    CLEANUP(freep) char *path = xasprintf("%s/%s", task->scratch, random_uuid().text);

    spill->layout = layout;
    if (scratch_file_create(&spill->file, path, "rows that wait for memory", err) < 0)
        return -1;
    unlink(path);
    *ret_spill = TAKE(spill);
    return 0;
}

void spill_free(struct spill *spill)
{
    if (!spill)
        return;
    scratch_file_done(&spill->file);
    buf_done(&spill->plain);
    buf_done(&spill->packed);
    free(spill);
}

static int end_frame(struct spill *spill, struct error *err)
{
    if (spill->plain.length == 0)
        return 0;
    if (spill->plain.length > LZ4_MAX_INPUT_SIZE || spill->file.source.size > SPILL_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE,
                         "the rows are too large to put in order: the limit is %" PRId64
                         " GiB of temporary space",
                         SPILL_BYTES_MAX >> 30);

    struct frame_header header = {.plain_bytes = (int32_t)spill->plain.length};
    int room = LZ4_compressBound(header.plain_bytes);
    char *frame = buf_reserve(&spill->packed, sizeof(header) + (size_t)room);

    header.packed_bytes =
        LZ4_compress_default(spill->plain.data, frame + sizeof(header), header.plain_bytes, room);
    memcpy(frame, &header, sizeof(header));
    buf_truncate(&spill->plain, 0);
    return scratch_file_append(&spill->file, frame, sizeof(header) + (size_t)header.packed_bytes,
                               err);
}

static size_t padding(size_t length)
{
    return (0 - length) % _Alignof(struct batch_header);
}

static int add_batch(void *context, size_t column, const struct parquet_batch *batch,
                     struct error *err)
{
    static const char zeros[_Alignof(struct batch_header)];
    struct spill *spill = context;
    struct buf *out = &spill->plain;
    enum parquet_type type = spill->layout->columns[column]->node->type;
    const struct batch_header header = {column, batch->count, batch->value_count};

    buf_append(out, &header, sizeof(header));
    buf_append(out, batch->values.any, batch->value_count * fixed_value_size(type));
    buf_append(out, batch->repetition, batch->count);
    buf_append(out, batch->definition, batch->count);
    for (size_t i = 0; type >= PARQUET_BYTE_ARRAY && i < batch->value_count; i++)
        buf_append(out, batch->values.bytes[i].data, batch->values.bytes[i].length);
    buf_append(out, zeros, padding(out->length));
    return out->length >= FRAME_BYTES ? end_frame(spill, err) : 0;
}

struct row_sink spill_sink(struct spill *spill)
{
    return (struct row_sink){add_batch, spill};
}

int spill_end_run(struct spill *spill, struct spill_run *ret_run, struct error *err)
{
    if (end_frame(spill, err) < 0)
        return -1;
    *ret_run = (struct spill_run){spill->run_start, spill->file.source.size};
    spill->run_start = ret_run->end;
    return 0;
}

static int send_frame(const struct spill *spill, char *frame, size_t length,
                      const struct row_sink *sink, struct error *err)
{
    for (char *at = frame; at < frame + length; at += padding((size_t)(at - frame))) {
        const struct batch_header *header = (void *)at;
        enum parquet_type type = spill->layout->columns[header->column]->node->type;
        struct parquet_bytes *values = (void *)(at + sizeof(*header));

        at += sizeof(*header) + header->value_count * fixed_value_size(type);
        const struct parquet_batch batch = {.count = header->count,
                                            .repetition = (uint8_t *)at,
                                            .definition = (uint8_t *)at + header->count,
                                            .value_count = header->value_count,
                                            .values.any = values};
        at += 2 * header->count;
        for (size_t i = 0; type >= PARQUET_BYTE_ARRAY && i < header->value_count; i++) {
            values[i].data = at;
            at += values[i].length;
        }
        if (sink->write(sink->context, header->column, &batch, err) < 0)
            return -1;
    }
    return 0;
}

int spill_send(const struct spill *spill, struct spill_run run, const struct row_sink *sink,
               struct error *err)
{
    const struct byte_source *source = &spill->file.source;
    CLEANUP(buf_done) struct buf packed = {0};
    CLEANUP(buf_done) struct buf plain = {0};
    struct frame_header header;

    for (int64_t at = run.start; at < run.end; at += (int64_t)packed.length) {
        buf_truncate(&packed, 0);
        if (source->read(source, at, sizeof(header), &packed, err) < 0)
            return -1;
        memcpy(&header, packed.data, sizeof(header));
        if (source->read(source, at + (int64_t)sizeof(header), (size_t)header.packed_bytes, &packed,
                         err) < 0)
            return -1;

        char *frame = buf_reserve(&plain, (size_t)header.plain_bytes);
        if (LZ4_decompress_safe(packed.data + sizeof(header), frame, header.packed_bytes,
                                header.plain_bytes) != header.plain_bytes)
            return error_set(err, ERR_INTERNAL, "the file of %s is damaged", source->name);
        if (send_frame(spill, frame, (size_t)header.plain_bytes, sink, err) < 0)
            return -1;
    }
    return 0;
}
