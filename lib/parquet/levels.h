/* Decodes the repetition or the definition levels of a page. */
#pragma once

#include "lib/parquet/encoding.h"
#include "lib/parquet/rle.h"

struct levels {
    uint8_t max;
    bool is_bit_packed; /* the deprecated encoding, which uses only `in` and `bit` of `rle` */
    struct rle rle;
};

/* What a caller would otherwise go through the levels again for. */
struct level_tally {
    size_t zeros;
    size_t maxima;
    bool all_equal; /* false promises nothing */
};

/* Takes `count` levels off the front of a v1 page. */
int levels_start_v1(struct levels *levels, uint8_t max, enum encoding encoding, size_t count,
                    struct input *page, struct error *err);
void levels_start_v2(struct levels *levels, uint8_t max, struct input in);

/* Reads no more in all than the page has slots. Where `max` is 0 it leaves `out` as it is. */
int levels_read(struct levels *levels, size_t count, uint8_t *out, struct level_tally *ret_tally,
                struct error *err);
