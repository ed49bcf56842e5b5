/* Reads a decimal number of any length without rounding it through a double. */
#pragma once

#include "proto/scan.h"

struct scaled {
    __int128 floor;   /* it stops at ±10^38, beyond every value of every type */
    __int128 nearest; /* likewise */
    bool exact;
    bool plain; /* written with neither point nor exponent */
    size_t significant_digits;
};

/* The number times 10^scale. False unless `text` is digits with an optional sign, point and
 * exponent. */
bool scaled_parse(struct span text, int scale, struct scaled *ret_number);
