/* Numbers the distinct values of a column chunk, in the order in which they come. */
#pragma once

#include "lib/parquet/bits.h"

#define DICTIONARY_INDEXED_MAX 1024

struct dictionary_slot {
    uint32_t hash;
    uint32_t number; /* the index plus one, or 0 if the slot is free */
};

/* `{leaf, seed}` is an empty one. Not for booleans or INT96. */
struct dictionary {
    const struct parquet_node *leaf;
    uint64_t seed; /* random, so that no file can be made to collide */
    size_t count;
    struct buf plain;  /* the values, as the dictionary page holds them */
    uint32_t *offsets; /* of each byte array in `plain`, and of the end */
    struct dictionary_slot *slots;
    size_t slot_count;

    uint64_t source_serial; /* of the last batch that had indices */
    uint32_t *numbers;      /* for each of those: the index here plus one, or 0 if not yet met */
    size_t number_count;
};

/* Leaves it empty. */
void dictionary_done(struct dictionary *dictionary);
size_t dictionary_memory(const struct dictionary *dictionary);

/* `values` as in a batch. The dictionary must stay below 4 GB. */
void dictionary_add(struct dictionary *dictionary, const void *values, size_t count,
                    uint32_t *ret_indices);
/* The same for 1 to DICTIONARY_INDEXED_MAX values of a batch that has indices, from number
 * `first`. It looks each entry of that dictionary up once, and takes only those that occur. */
void dictionary_add_indexed(struct dictionary *dictionary, const struct parquet_batch *batch,
                            size_t first, size_t count, uint32_t *ret_indices);
/* The reverse. Byte arrays point into the dictionary. */
void dictionary_get(const struct dictionary *dictionary, const uint32_t *indices, size_t count,
                    void *ret_values);
