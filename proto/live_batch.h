/* Entries on their way into a live set, in the form in which it keeps them.
 *
 * Bodies are most of a table's memory and are much alike, so neighbours are compressed together, in
 * packs small enough that getting one body back costs about as much as parsing it. Keys stay plain.
 * A batch knows no set, so several threads can each fill one. */
#pragma once

#include "proto/scan.h"

/* The bytes of one batch. */
struct live_block {
    struct live_block *next;
    size_t length;
    char bytes[];
};

struct packed_entry {
    const struct live_block *block;
    int64_t number;
    int64_t rows;
    uint32_t hash;       /* of the key */
    uint32_t key_offset; /* in the block; the variant follows the key */
    uint32_t key_length;
    uint32_t variant_length;
    uint32_t pack_offset; /* in the block */
    uint32_t body_offset; /* in the pack, once decompressed */
    uint32_t body_length;
    uint32_t key_place; /* where the key was cut out of the body; 0 if it was not */
};

struct live_entry {
    struct span key;
    struct span variant; /* what else a removal must match: a file's deletion vector id */
    struct span body;    /* the action's JSON; absent in a set's entry until live_entry_unpack() */
    int64_t number;      /* a file's size, a transaction's version */
    int64_t rows;        /* a file's, less the deleted ones; negative if unknown */
    const struct packed_entry *packed;
};

/* `{0}` is an empty one. */
struct live_batch {
    struct packed_entry *entries;
    size_t count;
    size_t capacity;
    size_t packed_count;
    struct buf bytes;
    struct buf bodies; /* of the entries not packed yet */
    struct live_block *block;
};

/* Copies `entry` in. False if the batch cannot hold it. */
bool live_batch_add(struct live_batch *batch, const struct live_entry *entry);
/* Makes the block, unless there are no entries. Nothing can be added until the batch is put. */
void live_batch_finish(struct live_batch *batch);
void live_batch_done(struct live_batch *batch);

uint32_t live_key_hash(struct span key);

static inline struct live_entry live_entry_of(const struct packed_entry *packed)
{
    const char *key = packed->block->bytes + packed->key_offset;

    return (struct live_entry){
        .key = {key, packed->key_length},
        .variant = {key + packed->key_length, packed->variant_length},
        .number = packed->number,
        .rows = packed->rows,
        .packed = packed,
    };
}

/* Remembers the last pack, so it must not outlive the sets that it is used on. `{0}` is new. */
struct unpacker {
    const char *pack;
    struct buf bodies;
    struct buf body;
};

/* Sets entry->body. It and the key then last until the unpacker is used again. */
void live_entry_unpack(struct live_entry *entry, struct unpacker *unpacker);
void unpacker_done(struct unpacker *unpacker);
