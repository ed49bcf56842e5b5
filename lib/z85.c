#include "lib/z85.h"

#include <stdint.h>
#include <string.h>

bool z85_decode(const char *text, size_t length, unsigned char *out)
{
    static const char alphabet[] = Z85_ALPHABET;

    if (length % 5 != 0)
        return false;
    for (size_t group = 0; group < length; group += 5) {
        uint64_t value = 0;

        for (size_t i = group; i < group + 5; i++) {
            const char *digit = memchr(alphabet, text[i], sizeof(alphabet) - 1);
            if (!digit)
                return false;
            value = value * 85 + (uint64_t)(digit - alphabet);
        }
        if (value > UINT32_MAX)
            return false;
        for (int shift = 24; shift >= 0; shift -= 8)
            *out++ = (unsigned char)(value >> shift);
    }
    return true;
}
