#include "proto/live_batch.h"

#include <assert.h>
#include <lz4.h>

#include "lib/map.h"

#define BATCH_BYTES_MAX (1024 * MIB)
#define LZ4_ACCELERATION 4
#define PACK_BYTES (16 * KIB)
/* Less than this has too few repeats to be worth compressing. */
#define COMPRESS_BYTES_MIN KIB

/* Starts each pack, unaligned. */
struct pack_header {
    uint32_t plain_length;
    uint32_t compressed_length; /* 0 if the bodies follow as they are */
};

uint32_t live_key_hash(struct span key)
{
    return (uint32_t)hash_bytes(key.data, key.length);
}

static void pack_bodies(struct live_batch *batch)
{
    struct pack_header header = {.plain_length = (uint32_t)batch->bodies.length};
    int length = (int)header.plain_length;
    char *pack = buf_reserve(&batch->bytes, sizeof(header) + (size_t)LZ4_compressBound(length));
    const char *bodies = buf_text(&batch->bodies);

    if (header.plain_length >= COMPRESS_BYTES_MIN)
        header.compressed_length = (uint32_t)LZ4_compress_fast(
            bodies, pack + sizeof(header), length, LZ4_compressBound(length), LZ4_ACCELERATION);
    if (header.compressed_length == 0)
        memcpy(pack + sizeof(header), bodies, header.plain_length);
    memcpy(pack, &header, sizeof(header));

    while (batch->packed_count < batch->count)
        batch->entries[batch->packed_count++].pack_offset = (uint32_t)batch->bytes.length;
    buf_commit(&batch->bytes, sizeof(header) + (header.compressed_length ? header.compressed_length
                                                                         : header.plain_length));
    buf_truncate(&batch->bodies, 0);
}

bool live_batch_add(struct live_batch *batch, const struct live_entry *entry)
{
    struct span body = entry->body;
    struct span key = entry->key;
    size_t place = (uintptr_t)key.data - (uintptr_t)body.data;
    bool cuts_key = place > 0 && place < body.length && key.length <= body.length - place;

    if (batch->bytes.length + body.length + key.length + entry->variant.length > BATCH_BYTES_MAX)
        return false;
    if (batch->count == batch->capacity)
        batch->entries =
            array_grow(batch->entries, batch->count, &batch->capacity, sizeof(*batch->entries));
    batch->entries[batch->count++] = (struct packed_entry){
        .number = entry->number,
        .rows = entry->rows,
        .hash = live_key_hash(key),
        .key_offset = (uint32_t)batch->bytes.length,
        .key_length = (uint32_t)key.length,
        .variant_length = (uint32_t)entry->variant.length,
        .body_offset = (uint32_t)batch->bodies.length,
        .body_length = (uint32_t)(body.length - (cuts_key ? key.length : 0)),
        .key_place = cuts_key ? (uint32_t)place : 0,
    };
    buf_append(&batch->bytes, key.data, key.length);
    buf_append(&batch->bytes, entry->variant.data, entry->variant.length);
    buf_append(&batch->bodies, body.data, cuts_key ? place : body.length);
    if (cuts_key)
        buf_append(&batch->bodies, key.data + key.length, body.length - place - key.length);
    if (batch->bodies.length >= PACK_BYTES)
        pack_bodies(batch);
    return true;
}

void live_batch_finish(struct live_batch *batch)
{
    if (batch->count == 0)
        return;
    if (batch->packed_count < batch->count)
        pack_bodies(batch);
    batch->block = xmalloc(sizeof(*batch->block) + batch->bytes.length);
    *batch->block = (struct live_block){.length = batch->bytes.length};
    memcpy(batch->block->bytes, batch->bytes.data, batch->bytes.length);
    buf_truncate(&batch->bytes, 0);
    for (size_t i = 0; i < batch->count; i++)
        batch->entries[i].block = batch->block;
}

void live_batch_done(struct live_batch *batch)
{
    free(batch->entries);
    free(batch->block);
    buf_done(&batch->bytes);
    buf_done(&batch->bodies);
    *batch = (struct live_batch){0};
}

/* Gives at least the first `needed` bytes of the pack's bodies. */
static const char *open_pack(struct unpacker *unpacker, const char *pack, size_t needed)
{
    struct buf *bodies = &unpacker->bodies;
    struct pack_header header;

    memcpy(&header, pack, sizeof(header));
    if (header.compressed_length == 0)
        return pack + sizeof(header);
    if (unpacker->pack == pack && bodies->length >= needed)
        return buf_text(bodies);

    /* A second visit to a pack is most likely a walk through all of it. */
    int wanted = (int)(unpacker->pack == pack ? header.plain_length : needed);
    buf_truncate(bodies, 0);
    int length = LZ4_decompress_safe_partial(
        pack + sizeof(header), buf_reserve(bodies, header.plain_length),
        (int)header.compressed_length, wanted, (int)header.plain_length);
    assert(length >= wanted);
    buf_commit(bodies, (size_t)length);
    unpacker->pack = pack;
    return bodies->data;
}

void live_entry_unpack(struct live_entry *entry, struct unpacker *unpacker)
{
    const struct packed_entry *packed = entry->packed;
    const char *body = open_pack(unpacker, packed->block->bytes + packed->pack_offset,
                                 packed->body_offset + packed->body_length) +
                       packed->body_offset;
    struct buf *whole = &unpacker->body;

    buf_truncate(whole, 0);
    buf_append(whole, body, packed->key_place);
    if (packed->key_place > 0)
        buf_append(whole, packed->block->bytes + packed->key_offset, packed->key_length);
    buf_append(whole, body + packed->key_place, packed->body_length - packed->key_place);
    entry->body = span_of_buf(whole);
    /* With the key inside the body, a batch can cut it out again. */
    if (packed->key_place > 0)
        entry->key.data = whole->data + packed->key_place;
}

void unpacker_done(struct unpacker *unpacker)
{
    buf_done(&unpacker->bodies);
    buf_done(&unpacker->body);
}
