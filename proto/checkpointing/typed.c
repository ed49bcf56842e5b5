#include "proto/checkpointing/typed.h"

#include <math.h>

#include "lib/clock.h"
#include "proto/data/leaf_type.h"

#define LONG_DECIMAL_BYTES 16

bool typed_has_column(struct data_type type)
{
    return leaf_physical_type(type) != PARQUET_GROUP;
}

bool typed_is_bytes(struct data_type type)
{
    enum parquet_type physical = leaf_physical_type(type);

    return physical == PARQUET_BYTE_ARRAY || physical == PARQUET_FIXED_LEN_BYTE_ARRAY;
}

static int integer_bits(struct data_type type)
{
    if (type.kind == TYPE_BYTE || type.kind == TYPE_SHORT)
        return type.kind == TYPE_BYTE ? 8 : 16;
    return leaf_physical_type(type) == PARQUET_INT32 ? 32 : 64;
}

void typed_describe(struct data_type type, struct parquet_node *leaf)
{
    leaf_describe(type, leaf);
    if (leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
        leaf->type_length = LONG_DECIMAL_BYTES;
}

static bool fits(struct data_type type, __int128 number)
{
    __int128 limit = 1;

    if (type.kind != TYPE_DECIMAL) {
        limit <<= integer_bits(type) - 1;
        return number >= -limit && number < limit;
    }
    for (int i = 0; i < type.precision; i++)
        limit *= 10;
    return number > -limit && number < limit;
}

static bool write_number(struct data_type type, __int128 number, struct buf *out)
{
    enum parquet_type physical = leaf_physical_type(type);

    if (!fits(type, number))
        return false;
    if (physical == PARQUET_BOOLEAN)
        buf_putc(out, (char)number);
    else if (physical == PARQUET_INT32)
        buf_append(out, &(int32_t){(int32_t)number}, sizeof(int32_t));
    else if (physical == PARQUET_INT64)
        buf_append(out, &(int64_t){(int64_t)number}, sizeof(int64_t));
    else
        for (int i = LONG_DECIMAL_BYTES; i-- > 0;)
            buf_putc(out, (char)((unsigned __int128)number >> (8 * i)));
    return true;
}

static void write_real(enum type_kind kind, int64_t rank, bool has_minus, struct buf *out)
{
    int64_t bits = rank < 0 ? -rank : rank;
    double real = NAN;

    if (rank != RANK_NAN) {
        memcpy(&real, &bits, sizeof(real));
        real = has_minus ? -real : real;
    }
    if (kind == TYPE_FLOAT)
        buf_append(out, &(float){(float)real}, sizeof(float));
    else
        buf_append(out, &real, sizeof(real));
}

static bool read_number(const struct domain *domain, enum scalar_use use, struct span text,
                        __int128 *ret_number)
{
    struct interval range;
    int64_t number = 0;

    if (type_is_integer(domain->type.kind) && value_to_int64(text, &number) &&
        !span_equal(text, span_of("-"))) {
        *ret_number = number;
        return true;
    }
    if (use == SCALAR_MINIMUM || use == SCALAR_MAXIMUM) {
        if (!interval_of_bound(domain, text, &range))
            return false;
        *ret_number = use == SCALAR_MINIMUM ? range.low.number : range.high.number;
        return true;
    }
    if (!interval_of_partition(domain, text, &range))
        return false;
    /* For a time without a zone, the middle is its reading in UTC. */
    *ret_number = range.low.number + (range.high.number - range.low.number) / 2;
    return true;
}

bool typed_write(const struct domain *domain, enum scalar_use use, struct span text,
                 struct buf *out)
{
    enum type_kind kind = domain->type.kind;
    __int128 number = 0;

    if (kind == TYPE_STRING || kind == TYPE_BINARY) {
        buf_append(out, text.data, text.length);
        return true;
    }
    if (!read_number(domain, use, text, &number))
        return false;
    if (!type_is_real(kind))
        return write_number(domain->type, kind == TYPE_DATE ? number / US_PER_DAY : number, out);
    if (number == RANK_NAN && use != SCALAR_PARTITION)
        return false;
    write_real(kind, (int64_t)number, text.data[0] == '-', out);
    return true;
}
