/* The values and levels of a `struct parquet_batch`, for all who make or take one. */
#pragma once

#include "lib/parquet/bits.h"

/* How many bytes a value of this type takes in a batch. */
static inline size_t fixed_value_size(enum parquet_type type)
{
    switch (type) {
    case PARQUET_BOOLEAN:
        return 1;
    case PARQUET_INT32:
    case PARQUET_FLOAT:
        return 4;
    case PARQUET_INT64:
    case PARQUET_DOUBLE:
        return 8;
    case PARQUET_INT96:
        return sizeof(struct parquet_int96);
    default:
        return sizeof(struct parquet_bytes);
    }
}

/* Big-endian two's complement, of any length. False if it is empty or needs over 128 bits. */
static inline bool load_long_decimal(struct parquet_bytes value, __int128_t *ret_number)
{
    const unsigned char *bytes = (const unsigned char *)value.data;
    __int128_t number = value.length > 0 && (bytes[0] & 0x80) ? -1 : 0;

    for (size_t i = 0; i < value.length; i++) {
        if (number >> 119 != number >> 127)
            return false;
        number = number * 256 + bytes[i];
    }
    *ret_number = number;
    return value.length > 0;
}

/* Whether the batch can follow in a column. `*last_definition` is the level of the chunk's last
 * slot, or 0 if it has none, and is updated. */
int batch_check(const struct parquet_node *leaf, const struct parquet_batch *batch,
                uint8_t *last_definition, struct error *err);

size_t count_level(const uint8_t *levels, size_t count, uint8_t level);

/* Whether each further item of a repeated node finds the node present, in its slot and in the one
 * before. `previous` is the definition level before the batch's first. */
bool levels_continue_soundly(const struct parquet_node *leaf, const struct parquet_batch *batch,
                             uint8_t previous);
