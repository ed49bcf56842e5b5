#include "lib/parquet/deltas.h"

bool deltas_start(struct deltas *deltas, struct input in)
{
    uint64_t block_values, miniblocks, count, first;

    if (!input_varint(&in, &block_values) || !input_varint(&in, &miniblocks) ||
        !input_varint(&in, &count) || !input_varint(&in, &first))
        return false;
    if (block_values == 0 || block_values > INT32_MAX || miniblocks == 0 ||
        miniblocks > block_values || block_values % (miniblocks * 8) != 0)
        return false;
    /* The first value is read as a miniblock that holds one difference of zero. */
    *deltas = (struct deltas){
        .in = in,
        .miniblock_values = block_values / miniblocks,
        .block_miniblocks = miniblocks,
        .unopened = count > 0 ? count - 1 : 0,
        .last = unzigzag(first),
        .widths = input_of(in.at, 0),
        .packed = in,
        .left = count > 0,
    };
    return true;
}

static bool open_block(struct deltas *deltas)
{
    uint64_t min_delta;

    if (!input_varint(&deltas->in, &min_delta))
        return false;
    deltas->min_delta = unzigzag(min_delta);
    return input_take(&deltas->in, deltas->block_miniblocks, &deltas->widths);
}

bool deltas_open_miniblock(struct deltas *deltas)
{
    if (deltas->unopened == 0 || (input_left(&deltas->widths) == 0 && !open_block(deltas)))
        return false;

    unsigned width = *deltas->widths.at++;
    uint64_t count = MIN(deltas->unopened, deltas->miniblock_values);

    /* Some writers leave out the padding of the last miniblock. */
    if (width > 64 || (count * width + 7) / 8 > input_left(&deltas->in))
        return false;
    deltas->packed = deltas->in;
    deltas->in.at += MIN(deltas->miniblock_values / 8 * width, input_left(&deltas->in));
    deltas->width = width;
    deltas->bit = 0;
    deltas->left = count;
    deltas->unopened -= count;
    return true;
}

bool deltas_read(struct deltas *deltas, size_t count, uint64_t *out)
{
    for (size_t done = 0; done < count;) {
        if (deltas->left == 0 && !deltas_open_miniblock(deltas))
            return false;

        struct deltas at = *deltas; /* which `out` cannot overlap, so it stays in registers */
        size_t taken = MIN(count - done, at.left);

        for (size_t end = done + taken; done < end; done++, at.bit += at.width)
            out[done] = at.last += at.min_delta + input_bits(&at.packed, at.bit, at.width);
        deltas->last = at.last;
        deltas->bit = at.bit;
        deltas->left -= taken;
    }
    return true;
}

bool deltas_rest(const struct deltas *deltas, struct input *ret_rest)
{
    struct deltas ahead = *deltas;

    while (ahead.unopened > 0)
        if (!deltas_open_miniblock(&ahead))
            return false;
    *ret_rest = ahead.in;
    return true;
}
