/* Compresses and decompresses pages with the system's libraries. */
#pragma once

#include "lib/parquet/bits.h"

/* Replaces what `out` holds with exactly `length` bytes, or fails. Neither `length` nor the input
 * is above PARQUET_PAGE_BYTES_MAX. */
int codec_decompress(enum parquet_codec codec, struct input in, size_t length, struct buf *out,
                     struct error *err);

/* For one thread at a time. `state` starts as NULL. */
struct compressor {
    enum parquet_codec codec; /* snappy or zstd */
    int level;
    void *state;
};

void compressor_done(struct compressor *compressor);
/* Replaces what `out` holds. */
void codec_compress(struct compressor *compressor, const struct buf *in, struct buf *out);
