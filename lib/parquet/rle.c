#include "lib/parquet/rle.h"

static bool start_run(struct rle *rle)
{
    uint64_t header;

    if (!input_varint(&rle->in, &header) || header > UINT32_MAX)
        return false;
    rle->run_left = header >> 1;
    if (!(header & 1)) {
        struct input value;
        unsigned length = (rle->width + 7) / 8;

        if (!input_take(&rle->in, length, &value))
            return false;
        rle->repeats = true;
        rle->value = (uint32_t)input_bits(&value, 0, length * 8);
    } else if (rle->width == 0) {
        rle->repeats = true;
        rle->value = 0;
        rle->run_left *= 8;
    } else {
        /* Some writers leave out the padding of the last group of eight. */
        uint64_t length = MIN(rle->run_left * rle->width, input_left(&rle->in));

        rle->repeats = false;
        rle->packed = rle->in;
        rle->bit = 0;
        rle->run_left = length * 8 / rle->width;
        rle->in.at += length;
    }
    return true;
}

/* Eight values take `width` bytes, and up to eight more are loaded. */
SPECIALISED void unpack_groups(const uint8_t *in, size_t groups, unsigned width, uint32_t *out)
{
    for (; groups > 0; groups--, in += width, out += GROUP_VALUES) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < GROUP_VALUES; i++)
            out[i] = (uint32_t)(load_u64(in + i * width / 8) >> i * width % 8 &
                                ((UINT64_C(1) << width) - 1));
    }
}

/* The usual widths get loops of their own, in which every shift is a constant. */
static void unpack_any_groups(const uint8_t *in, size_t groups, unsigned width, uint32_t *out)
{
#define WIDTH(bits)                           \
    case bits:                                \
        unpack_groups(in, groups, bits, out); \
        return
    switch (width) {
        WIDTH(1);
        WIDTH(2);
        WIDTH(3);
        WIDTH(4);
        WIDTH(5);
        WIDTH(6);
        WIDTH(7);
        WIDTH(8);
        WIDTH(9);
        WIDTH(10);
        WIDTH(11);
        WIDTH(12);
        WIDTH(13);
        WIDTH(14);
        WIDTH(15);
        WIDTH(16);
    default:
        unpack_groups(in, groups, width, out);
    }
#undef WIDTH
}

static void unpack(struct rle *rle, struct rle_piece *piece)
{
    const struct input packed = rle->packed;
    const unsigned width = MIN(rle->width, RLE_WIDTH_BITS_MAX);
    const size_t count = piece->count;
    uint64_t bit = rle->bit;
    uint32_t highest = 0;
    size_t done = 0;

    for (; done < count && bit % 8 != 0; done++, bit += width)
        piece->values[done] = (uint32_t)input_bits(&packed, bit, width);

    size_t groups = (count - done) / GROUP_VALUES;

    while (groups > 0 && bit / 8 + groups * width + sizeof(uint64_t) > input_left(&packed))
        groups--;
    unpack_any_groups(packed.at + bit / 8, groups, width, piece->values + done);
    bit += groups * GROUP_VALUES * width;
    for (done += groups * GROUP_VALUES; done < count; done++, bit += width)
        piece->values[done] = (uint32_t)input_bits(&packed, bit, width);
    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, piece->values[i]);
    piece->highest = highest;
    rle->bit = bit;
}

bool rle_read(struct rle *rle, size_t wanted, struct rle_piece *piece)
{
    while (rle->run_left == 0)
        if (!start_run(rle))
            return false;
    piece->count = MIN(wanted, rle->run_left);
    piece->repeats = rle->repeats;
    if (rle->repeats) {
        piece->values[0] = piece->highest = rle->value;
    } else {
        piece->count = MIN(piece->count, RLE_PIECE_VALUES_MAX);
        unpack(rle, piece);
    }
    rle->run_left -= piece->count;
    return true;
}
