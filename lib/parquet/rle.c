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

static void unpack(struct rle *rle, struct rle_piece *piece)
{
    const struct input packed = rle->packed;
    const unsigned width = MIN(rle->width, RLE_WIDTH_BITS_MAX);
    uint64_t bit = rle->bit;
    uint32_t highest = 0;

    for (size_t i = 0; i < piece->count; i++, bit += width) {
        uint32_t value = (uint32_t)input_bits(&packed, bit, width);

        piece->values[i] = value;
        highest = MAX(highest, value);
    }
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
