/* Decompresses pages with the system's libraries. */
#pragma once

#include "lib/parquet/bits.h"

/* Replaces what `out` holds with exactly `length` bytes, or fails. Neither `length` nor the input
 * is above PARQUET_PAGE_BYTES_MAX. */
int codec_decompress(enum parquet_codec codec, struct input in, size_t length, struct buf *out,
                     struct error *err);
