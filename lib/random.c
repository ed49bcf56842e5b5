#include "lib/random.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/text.h"

void random_bytes(void *out, size_t length)
{
    arc4random_buf(out, length);
}

uint64_t random_below(uint64_t bound)
{
    uint64_t value = 0;

    random_bytes(&value, sizeof(value));
    return value % bound;
}

struct uuid_text random_uuid(void)
{
    unsigned char bytes[16];
    char hex[sizeof(bytes) * 2 + 1];
    struct uuid_text out;

    random_bytes(bytes, sizeof(bytes));
    bytes[6] = (bytes[6] & 0x0F) | 0x40;
    bytes[8] = (bytes[8] & 0x3F) | 0x80;
    hex_encode(bytes, sizeof(bytes), hex);
    snprintf(out.text, sizeof(out.text), "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12,
             hex + 16, hex + 20);
    return out;
}
