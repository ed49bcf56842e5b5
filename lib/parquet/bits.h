/* The integers and bit fields that the format is made of, and the error for when they are wrong. */
#pragma once

#include <string.h>

#include "lib/parquet/parquet.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied as they are stored");

#define MAGIC "PAR1"
#define MAGIC_BYTES 4 /* at each end of a file */

#define GROUP_VALUES 8 /* a packed run is made of these */

/* For a loop that is compiled once for each size of value that its callers give as a constant. */
#define SPECIALISED static inline __attribute__((always_inline))

#define unreadable(err, ...) error_set(err, ERR_UNREADABLE_PARQUET, __VA_ARGS__)

/* Bytes that are yet to be read. */
struct input {
    const uint8_t *at;
    const uint8_t *end;
};

static inline struct input input_of(const void *data, size_t length)
{
    return (struct input){data, (const uint8_t *)data + length};
}

static inline size_t input_left(const struct input *in)
{
    return (size_t)(in->end - in->at);
}

/* Splits the next `length` bytes off, if there are so many. */
static inline bool input_take(struct input *in, uint64_t length, struct input *ret_part)
{
    if (length > input_left(in))
        return false;
    *ret_part = input_of(in->at, length);
    in->at += length;
    return true;
}

static inline uint64_t load_u64(const void *at)
{
    uint64_t value;

    memcpy(&value, at, sizeof(value));
    return value;
}

static inline uint32_t load_u32(const void *at)
{
    uint32_t value;

    memcpy(&value, at, sizeof(value));
    return value;
}

/* mempcpy() for values, most of which are too short to be worth a call. */
static inline char *copy_value(char *to, const char *from, size_t length)
{
    if (length > 32) {
        memcpy(to, from, length);
    } else if (length >= 16) {
        memcpy(to, from, 16);
        memcpy(to + length - 16, from + length - 16, 16);
    } else if (length >= 8) {
        memcpy(to, from, 8);
        memcpy(to + length - 8, from + length - 8, 8);
    } else {
        for (size_t i = 0; i < length; i++)
            to[i] = from[i];
    }
    return to + length;
}

/* Splits off a part that follows its length in four bytes. */
static inline bool input_take_sized(struct input *in, struct input *ret_part)
{
    struct input length;

    return input_take(in, 4, &length) && input_take(in, load_u32(length.at), ret_part);
}

static inline bool input_varint(struct input *in, uint64_t *ret_value)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *ret_value = value;
            return true;
        }
    }
    return false;
}

static inline void put_varint(struct buf *out, uint64_t value)
{
    char bytes[10];
    size_t length = 0;

    for (; value >= 0x80; value >>= 7)
        bytes[length++] = (char)(value | 0x80);
    bytes[length++] = (char)value;
    buf_append(out, bytes, length);
}

static inline unsigned bits_needed(uint64_t highest)
{
    return highest ? 64 - (unsigned)__builtin_clzll(highest) : 0;
}

static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline uint64_t unzigzag(uint64_t value)
{
    return (value >> 1) ^ (0 - (value & 1));
}

/* The `width` bits (up to 64) from bit number `bit`, lowest first. They must lie inside `in`. */
static inline uint64_t input_bits(const struct input *in, uint64_t bit, unsigned width)
{
    const uint8_t *at = in->at + bit / 8;
    unsigned shift = bit % 8;
    uint64_t word = 0;

    if (in->end - at >= 8)
        memcpy(&word, at, 8);
    else
        for (unsigned i = 0; at + i < in->end; i++)
            word |= (uint64_t)at[i] << (8 * i);
    word >>= shift;
    if (width <= 56)
        return word & ((UINT64_C(1) << width) - 1);
    if (shift > 0 && shift + width > 64)
        word |= (uint64_t)at[8] << (64 - shift);
    return word & (UINT64_MAX >> (64 - width));
}
