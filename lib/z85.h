/* Z85, ZeroMQ's Base85: five characters spell four bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define Z85_ALPHABET \
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

/* Writes `length` / 5 * 4 bytes. False unless the text is whole groups, each within 32 bits. */
bool z85_decode(const char *text, size_t length, unsigned char *out);
