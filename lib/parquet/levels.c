#include "lib/parquet/levels.h"

#include "lib/parquet/batch.h"

void levels_start_v2(struct levels *levels, uint8_t max, struct input in)
{
    *levels = (struct levels){.max = max, .rle = rle_start(in, bits_needed(max))};
}

int levels_start_v1(struct levels *levels, uint8_t max, enum encoding encoding, size_t count,
                    struct input *page, struct error *err)
{
    struct input in = input_of("", 0);
    bool fits;

    if (max == 0)
        fits = true;
    else if (encoding == ENCODING_RLE)
        fits = input_take_sized(page, &in);
    else if (encoding == ENCODING_BIT_PACKED)
        fits = input_take(page, ((uint64_t)count * bits_needed(max) + 7) / 8, &in);
    else
        return unreadable(err, "encoding %d is not supported for levels", (int)encoding);
    if (!fits)
        return unreadable(err, "a page is too short for its levels");
    levels_start_v2(levels, max, in);
    levels->is_bit_packed = encoding == ENCODING_BIT_PACKED;
    return 0;
}

/* Unlike everything else in the format, these have their highest bit first. */
static void read_bit_packed(struct rle *rle, size_t wanted, struct rle_piece *piece)
{
    piece->count = MIN(wanted, RLE_PIECE_VALUES_MAX);
    piece->repeats = false;
    piece->highest = 0;
    for (size_t i = 0; i < piece->count; i++) {
        uint32_t level = 0;

        for (unsigned n = 0; n < rle->width; n++, rle->bit++)
            level = level << 1 | (rle->in.at[rle->bit / 8] >> (7 - rle->bit % 8) & 1);
        piece->values[i] = level;
        piece->highest = MAX(piece->highest, level);
    }
}

static void narrow(const uint32_t *restrict levels, size_t count, uint8_t *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (uint8_t)levels[i];
}

int levels_read(struct levels *levels, size_t count, uint8_t *out, struct level_tally *ret_tally,
                struct error *err)
{
    const uint8_t max = levels->max;
    struct level_tally tally = {.all_equal = true};
    struct rle_piece piece;

    if (max == 0) {
        *ret_tally = (struct level_tally){count, count, true};
        return 0;
    }
    for (size_t done = 0; done < count; done += piece.count) {
        if (levels->is_bit_packed)
            read_bit_packed(&levels->rle, count - done, &piece);
        else if (!rle_read(&levels->rle, count - done, &piece))
            return unreadable(err, "a page has fewer levels than it claims");
        if (piece.highest > max)
            return unreadable(err, "a level is %u where the schema allows %u", piece.highest, max);
        if (piece.repeats) {
            memset(out + done, (int)piece.highest, piece.count);
            tally.zeros += piece.highest == 0 ? piece.count : 0;
            tally.maxima += piece.highest == max ? piece.count : 0;
        } else {
            narrow(piece.values, piece.count, out + done);
            tally.zeros += count_level(out + done, piece.count, 0);
            tally.maxima += count_level(out + done, piece.count, max);
        }
        tally.all_equal &= piece.repeats && out[done] == out[0];
    }
    *ret_tally = tally;
    return 0;
}
