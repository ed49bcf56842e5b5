/* Decompresses Snappy's raw format, which most Parquet files are in. Debian 12's library calls
 * memmove() for every few bytes, and takes several times as long. */
#pragma once

#include "lib/parquet/bits.h"

/* False unless `in` is well formed and holds exactly `length` bytes. */
bool unsnappy(struct input in, char *out, size_t length);
