/* A run is a series of LZ4 frames, each of whole batches. A link is a run, and after it the place
 * of the link before. Only this process reads them. */
#include "daemon/maintenance/data/spill.h"

#include <inttypes.h>
#include <lz4.h>
#include <string.h>
#include <unistd.h>

#include "daemon/maintenance/data/scratch_file.h"
#include "lib/parallel.h"
#include "lib/parquet/values.h"
#include "lib/random.h"

#define FRAME_BYTES (256 * KIB)
/* It gives up some bytes for speed, most of all on values that do not compress. */
#define LZ4_ACCELERATION 32

struct frame_header {
    int32_t packed_bytes, plain_bytes;
};

/* It is followed by the values, or the 32-bit lengths of byte arrays; then both levels, unless the
 * batch is uniform; then the bytes of byte arrays; then padding. */
struct batch_header {
    size_t bytes; /* with all that */
    size_t column;
    const struct batch_header *next; /* of the column, once its load is being sent */
    uint32_t count, value_count;
    bool uniform;
    uint8_t definition; /* of the first slot */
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

    header.packed_bytes = LZ4_compress_fast(spill->plain.data, frame + sizeof(header),
                                            header.plain_bytes, room, LZ4_ACCELERATION);
    memcpy(frame, &header, sizeof(header));
    buf_truncate(&spill->plain, 0);
    return scratch_file_append(&spill->file, frame, sizeof(header) + (size_t)header.packed_bytes,
                               err);
}

static size_t stored_value_size(enum parquet_type type)
{
    return type >= PARQUET_BYTE_ARRAY ? sizeof(uint32_t) : fixed_value_size(type);
}

static void put_byte_arrays(struct buf *out, size_t lengths_at, const struct parquet_batch *batch)
{
    const struct parquet_bytes *values = batch->values.bytes;
    uint32_t *lengths = (void *)(out->data + lengths_at);
    size_t bytes = 0;

    for (size_t i = 0; i < batch->value_count; i++) {
        lengths[i] = (uint32_t)values[i].length;
        bytes += values[i].length;
    }

    char *to = buf_reserve(out, bytes);
    for (size_t i = 0; i < batch->value_count; i++)
        to = copy_value(to, values[i].data, values[i].length);
    buf_commit(out, bytes);
}

static int add_batch(void *context, size_t column, const struct parquet_batch *batch,
                     struct error *err)
{
    static const char zeros[_Alignof(struct batch_header)];
    struct spill *spill = context;
    struct buf *out = &spill->plain;
    enum parquet_type type = spill->layout->columns[column]->node->type;
    size_t start = out->length, value_bytes = batch->value_count * stored_value_size(type);
    struct batch_header *header = (void *)buf_reserve(out, sizeof(*header) + value_bytes);

    assert(batch->count <= PARQUET_BATCH_SLOTS_MAX);
    memset(header, 0, sizeof(*header));
    header->column = column;
    header->count = (uint32_t)batch->count;
    header->value_count = (uint32_t)batch->value_count;
    header->uniform = batch->uniform;
    header->definition = batch->definition[0];
    if (type < PARQUET_BYTE_ARRAY && value_bytes > 0)
        memcpy(header + 1, batch->values.any, value_bytes);
    buf_commit(out, sizeof(*header) + value_bytes);
    if (!batch->uniform) {
        buf_append(out, batch->repetition, batch->count);
        buf_append(out, batch->definition, batch->count);
    }
    if (type >= PARQUET_BYTE_ARRAY)
        put_byte_arrays(out, start + sizeof(*header), batch);
    buf_append(out, zeros, (0 - out->length) % sizeof(zeros));
    header = (void *)(out->data + start);
    header->bytes = out->length - start;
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

int spill_end_link(struct spill *spill, struct spill_run *chain, struct error *err)
{
    const struct spill_run older = *chain;

    if (spill_end_run(spill, chain, err) < 0 ||
        scratch_file_append(&spill->file, &older, sizeof(older), err) < 0)
        return -1;
    spill->run_start = spill->file.source.size;
    return 0;
}

void spill_load_done(struct spill_load *load)
{
    buf_done(&load->batches);
    buf_done(&load->packed);
}

/* Adds the frame at *at to the load, and moves *at past it. */
static int load_frame(const struct spill *spill, int64_t *at, struct spill_load *load,
                      struct error *err)
{
    const struct byte_source *source = &spill->file.source;
    struct buf *packed = &load->packed;
    struct frame_header header;

    buf_truncate(packed, 0);
    if (source->read(source, *at, sizeof(header), packed, err) < 0)
        return -1;
    memcpy(&header, packed->data, sizeof(header));
    if (source->read(source, *at + (int64_t)sizeof(header), (size_t)header.packed_bytes, packed,
                     err) < 0)
        return -1;
    *at += (int64_t)packed->length;

    char *frame = buf_reserve(&load->batches, (size_t)header.plain_bytes);
    if (LZ4_decompress_safe(packed->data + sizeof(header), frame, header.packed_bytes,
                            header.plain_bytes) != header.plain_bytes)
        return error_set(err, ERR_INTERNAL, "the file of %s is damaged", source->name);
    buf_commit(&load->batches, (size_t)header.plain_bytes);
    return 0;
}

int spill_load_link(const struct spill *spill, struct spill_run *chain, struct spill_load *load,
                    struct error *err)
{
    const struct byte_source *source = &spill->file.source;

    for (int64_t at = chain->start; at < chain->end;)
        if (load_frame(spill, &at, load, err) < 0)
            return -1;
    buf_truncate(&load->packed, 0);
    if (source->read(source, chain->end, sizeof(*chain), &load->packed, err) < 0)
        return -1;
    memcpy(chain, load->packed.data, sizeof(*chain));
    return 0;
}

/* What the threads that send a load share. */
struct sending {
    const struct layout *layout;
    const struct row_sink *sink;
    const struct batch_header **firsts; /* by column */
};

/* Room for what a stored batch leaves out. */
struct batch_room {
    uint8_t definition[PARQUET_BATCH_SLOTS_MAX];
    struct parquet_bytes values[PARQUET_BATCH_SLOTS_MAX];
};

static struct parquet_batch unpack_batch(const struct batch_header *header, enum parquet_type type,
                                         struct batch_room *room)
{
    static const uint8_t zeros[PARQUET_BATCH_SLOTS_MAX];
    const uint32_t *lengths = (const void *)(header + 1);
    const char *at = (const char *)(header + 1) + header->value_count * stored_value_size(type);
    struct parquet_batch batch = {.count = header->count,
                                  .repetition = zeros,
                                  .definition = room->definition,
                                  .uniform = header->uniform,
                                  .value_count = header->value_count,
                                  .values.any = header + 1};

    if (header->uniform) {
        memset(room->definition, header->definition, batch.count);
    } else {
        batch.repetition = (const uint8_t *)at;
        batch.definition = batch.repetition + batch.count;
        at += 2 * batch.count;
    }
    if (type < PARQUET_BYTE_ARRAY)
        return batch;
    for (size_t i = 0; i < batch.value_count; at += lengths[i++])
        room->values[i] = (struct parquet_bytes){at, lengths[i]};
    batch.values.bytes = room->values;
    return batch;
}

static int send_column(void *context, size_t column, struct error *err)
{
    struct sending *sending = context;
    enum parquet_type type = sending->layout->columns[column]->node->type;
    CLEANUP(freep) struct batch_room *room = xmalloc(sizeof(*room));

    for (const struct batch_header *at = sending->firsts[column]; at; at = at->next) {
        const struct parquet_batch batch = unpack_batch(at, type, room);

        if (sending->sink->write(sending->sink->context, column, &batch, err) < 0)
            return -1;
    }
    return 0;
}

int spill_load_send(struct spill_load *load, const struct layout *layout, unsigned threads,
                    const struct row_sink *sink, struct error *err)
{
    CLEANUP(freep)
    const struct batch_header **firsts = xcalloc(layout->column_count, sizeof(*firsts));
    CLEANUP(freep) struct batch_header **lasts = xcalloc(layout->column_count, sizeof(*lasts));
    struct sending sending = {.layout = layout, .sink = sink, .firsts = firsts};

    for (size_t at = 0; at < load->batches.length;) {
        struct batch_header *header = (void *)(load->batches.data + at);

        if (lasts[header->column])
            lasts[header->column]->next = header;
        else
            firsts[header->column] = header;
        lasts[header->column] = header;
        at += header->bytes;
    }
    int result = try_in_parallel(layout->column_count, threads, send_column, &sending, err);
    buf_truncate(&load->batches, 0);
    return result;
}

int spill_send(const struct spill *spill, struct spill_run run, const struct row_sink *sink,
               struct error *err)
{
    CLEANUP(spill_load_done) struct spill_load load = {0};

    for (int64_t at = run.start; at < run.end;)
        if (load_frame(spill, &at, &load, err) < 0 ||
            spill_load_send(&load, spill->layout, 1, sink, err) < 0)
            return -1;
    return 0;
}
