/* The order of a column's values: null first, NaN last, and strings by their bytes. */
#pragma once

#include <endian.h>
#include <math.h>
#include <string.h>

#include "lib/parquet/parquet.h"

struct key_order {
    enum parquet_type type; /* fixed-length byte arrays are decimals */
    /* What most byte arrays begin with. It makes comparing them quicker, and changes no outcome. */
    struct parquet_bytes prefix;
};

struct sort_key {
    uint64_t head;              /* if two heads differ, they decide */
    struct parquet_bytes value; /* NULL `data` for null; the length of a number is 0 */
};

#define SORT_KEY_SIGN ((uint64_t)1 << 63)

static inline uint64_t head_of_bytes(const char *data, size_t length)
{
    uint64_t head = 0;

    if (length >= sizeof(head)) {
        memcpy(&head, data, sizeof(head));
        return be64toh(head);
    }
    for (size_t i = 0; i < length; i++)
        head |= (uint64_t)(uint8_t)data[i] << (56 - 8 * i);
    return head;
}

static inline uint64_t head_of_text(struct parquet_bytes prefix, struct parquet_bytes text)
{
    int order = prefix.length ? memcmp(text.data, prefix.data, MIN(text.length, prefix.length)) : 0;

    if (order != 0 || text.length < prefix.length)
        return order > 0 ? UINT64_MAX : 0;
    return head_of_bytes(text.data + prefix.length, text.length - prefix.length);
}

static inline uint64_t head_of_number(enum parquet_type type, const char *data)
{
    int32_t int32;
    uint64_t bits;
    float narrow;
    double real;

    switch (type) {
    case PARQUET_BOOLEAN:
        return (uint8_t)*data;
    case PARQUET_INT32:
        memcpy(&int32, data, sizeof(int32));
        return (uint64_t)(int64_t)int32 ^ SORT_KEY_SIGN;
    case PARQUET_FLOAT:
        memcpy(&narrow, data, sizeof(narrow));
        real = narrow;
        break;
    case PARQUET_DOUBLE:
        memcpy(&real, data, sizeof(real));
        break;
    default:
        memcpy(&bits, data, sizeof(bits));
        return bits ^ SORT_KEY_SIGN;
    }
    if (isnan(real))
        return UINT64_MAX;
    memcpy(&bits, &real, sizeof(bits));
    return real < 0 ? ~bits : bits | SORT_KEY_SIGN;
}

/* `value` is as row_block_value() gives it, and must outlive the key. */
static inline struct sort_key sort_key_of(const struct key_order *order, struct parquet_bytes value)
{
    if (!value.data)
        return (struct sort_key){0};
    if (order->type == PARQUET_BYTE_ARRAY)
        return (struct sort_key){head_of_text(order->prefix, value), value};
    if (order->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
        return (struct sort_key){head_of_bytes(value.data, value.length) ^ SORT_KEY_SIGN, value};
    return (struct sort_key){head_of_number(order->type, value.data), {value.data, 0}};
}

/* Negative, zero or positive, for keys of one order. */
static inline int sort_key_compare(const struct sort_key *a, const struct sort_key *b)
{
    if (a->head != b->head)
        return (a->head > b->head) - (a->head < b->head);
    if (!a->value.data || !b->value.data)
        return !!a->value.data - !!b->value.data;

    int order = memcmp(a->value.data, b->value.data, MIN(a->value.length, b->value.length));
    return order ? order
                 : (a->value.length > b->value.length) - (a->value.length < b->value.length);
}
