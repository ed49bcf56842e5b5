#include "lib/parquet/encode.h"

/* Shorter runs cost more in headers, and in compression, than they save. */
#define RUN_VALUES_MIN 16
/* Some readers hold a whole packed run. */
#define PACKED_VALUES_MAX 4096
#define MINIBLOCK_VALUES 32
#define MINIBLOCKS 4
#define BLOCK_VALUES ((size_t)MINIBLOCKS * MINIBLOCK_VALUES)

SPECIALISED uint64_t value_at(const void *values, size_t index, size_t size)
{
    const uint8_t *at = (const uint8_t *)values + index * size;

    return size == 1 ? *at : size == 4 ? load_u32(at) : load_u64(at);
}

SPECIALISED uint64_t join_four(const void *values, size_t first, size_t size, unsigned width)
{
    return value_at(values, first, size) | value_at(values, first + 1, size) << width |
           (value_at(values, first + 2, size) | value_at(values, first + 3, size) << width)
               << 2 * width;
}

/* Pads with zeros to a whole group. */
SPECIALISED void pack(struct buf *out, const void *values, size_t count, size_t size,
                      unsigned width)
{
    size_t length = (count + GROUP_VALUES - 1) / GROUP_VALUES * width;
    char *at = buf_reserve(out, length + sizeof(uint64_t));
    const char *end = at + length;
    uint64_t word = 0;
    unsigned filled = 0;
    size_t done = 0;

    /* Half a group of narrow values, and the bits left over, fit in a word. */
    for (; width <= 14 && done + GROUP_VALUES <= count; done += GROUP_VALUES, at += width) {
        uint64_t low = join_four(values, done, size, width);
        uint64_t high = join_four(values, done + 4, size, width) << width % 2 * 4;

        high |= low >> width / 2 * 8;
        memcpy(at, &low, sizeof(low));
        memcpy(at + width / 2, &high, sizeof(high));
    }
    for (size_t i = done; i < count; i++) {
        uint64_t value = value_at(values, i, size);

        word |= value << filled;
        filled += width;
        if (filled >= 64) {
            memcpy(at, &word, sizeof(word));
            at += sizeof(word);
            filled -= 64;
            word = filled ? value >> (width - filled) : 0;
        }
    }
    for (; at < end; at += sizeof(word), word = 0)
        memcpy(at, &word, sizeof(word));
    buf_commit(out, length);
}

SPECIALISED size_t run_length(const uint8_t *values, size_t count, size_t size)
{
    size_t at = size, end = count * size;

    while (at + 8 <= end && load_u64(values + at) == load_u64(values + at - size))
        at += 8;
    while (at < end && value_at(values + at, 0, size) == value_at(values, 0, size))
        at += size;
    return at / size;
}

SPECIALISED void encode_hybrid(struct buf *out, const uint8_t *values, size_t count, size_t size,
                               unsigned width)
{
    for (size_t at = 0; at < count;) {
        size_t start = at, run = 0;

        while (at < count && at - start < PACKED_VALUES_MAX) {
            const uint8_t *next = values + at * size;

            if (count - at >= RUN_VALUES_MIN && load_u64(next) == load_u64(next + size) &&
                memcmp(next, next + size, (RUN_VALUES_MIN - 1) * size) == 0) {
                run = run_length(next, count - at, size);
                break;
            }
            at = MIN(at + GROUP_VALUES, count);
        }
        if (at > start) {
            put_varint(out, (at - start + GROUP_VALUES - 1) / GROUP_VALUES << 1 | 1);
            pack(out, values + start * size, at - start, size, width);
        }
        if (run > 0) {
            put_varint(out, run << 1);
            buf_append(out, values + at * size, (width + 7) / 8);
            at += run;
        }
    }
}

void encode_levels(struct buf *out, const uint8_t *levels, size_t count, unsigned width)
{
    encode_hybrid(out, levels, count, sizeof(*levels), width);
}

void encode_indices(struct buf *out, const uint32_t *indices, size_t count, unsigned width)
{
    encode_hybrid(out, (const uint8_t *)indices, count, sizeof(*indices), width);
}

void encode_booleans(struct buf *out, const uint8_t *values, size_t count)
{
    pack(out, values, count, sizeof(*values), 1);
}

/* Differences wrap around in the integers' own width. */
SPECIALISED int64_t wrapped(uint64_t value, size_t size)
{
    return size == 4 ? (int32_t)value : (int64_t)value;
}

/* `values` starts with the one before the block's first. */
SPECIALISED void encode_block(struct buf *out, const void *values, size_t count, size_t size)
{
    uint64_t deltas[BLOCK_VALUES] = {0};
    uint8_t widths[MINIBLOCKS] = {0};
    int64_t least = INT64_MAX;

    for (size_t i = 0; i < count; i++) {
        int64_t delta = wrapped(value_at(values, i + 1, size) - value_at(values, i, size), size);

        deltas[i] = (uint64_t)delta;
        least = MIN(least, delta);
    }
    for (size_t start = 0; start < count; start += MINIBLOCK_VALUES) {
        uint64_t bits = 0;

        for (size_t i = start; i < MIN(start + MINIBLOCK_VALUES, count); i++)
            bits |= deltas[i] -= (uint64_t)least;
        widths[start / MINIBLOCK_VALUES] = (uint8_t)bits_needed(bits);
    }
    put_varint(out, zigzag(least));
    buf_append(out, widths, sizeof(widths));
    for (size_t i = 0; i < MINIBLOCKS; i++)
        if (widths[i] > 0)
            pack(out, deltas + i * MINIBLOCK_VALUES, MINIBLOCK_VALUES, sizeof(*deltas), widths[i]);
}

void encode_deltas(struct buf *out, const void *values, size_t count, size_t size)
{
    put_varint(out, BLOCK_VALUES);
    put_varint(out, MINIBLOCKS);
    put_varint(out, count);
    put_varint(out, zigzag(wrapped(value_at(values, 0, size), size)));
    for (size_t at = 0; at + 1 < count; at += BLOCK_VALUES) {
        const char *block = (const char *)values + at * size;
        size_t length = MIN(count - 1 - at, BLOCK_VALUES);

        if (size == 4)
            encode_block(out, block, length, 4);
        else
            encode_block(out, block, length, 8);
    }
}
