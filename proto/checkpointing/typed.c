#include "proto/checkpointing/typed.h"

#include <math.h>

#include "lib/clock.h"

#define LONG_DECIMAL_BYTES 16

/* TYPE_STRUCT and the like have PARQUET_GROUP. */
static enum parquet_type physical_type(struct data_type type)
{
    switch (type.kind) {
    case TYPE_BOOLEAN:
        return PARQUET_BOOLEAN;
    case TYPE_BYTE:
    case TYPE_SHORT:
    case TYPE_INTEGER:
    case TYPE_DATE:
        return PARQUET_INT32;
    case TYPE_LONG:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        return PARQUET_INT64;
    case TYPE_FLOAT:
        return PARQUET_FLOAT;
    case TYPE_DOUBLE:
        return PARQUET_DOUBLE;
    case TYPE_STRING:
    case TYPE_BINARY:
        return PARQUET_BYTE_ARRAY;
    case TYPE_DECIMAL:
        if (type.precision > INT64_DIGITS_MAX)
            return PARQUET_FIXED_LEN_BYTE_ARRAY;
        return type.precision > INT32_DIGITS_MAX ? PARQUET_INT64 : PARQUET_INT32;
    default:
        return PARQUET_GROUP;
    }
}

bool typed_has_column(struct data_type type)
{
    return physical_type(type) != PARQUET_GROUP;
}

bool typed_is_bytes(struct data_type type)
{
    enum parquet_type physical = physical_type(type);

    return physical == PARQUET_BYTE_ARRAY || physical == PARQUET_FIXED_LEN_BYTE_ARRAY;
}

static int integer_bits(struct data_type type)
{
    if (type.kind == TYPE_BYTE || type.kind == TYPE_SHORT)
        return type.kind == TYPE_BYTE ? 8 : 16;
    return physical_type(type) == PARQUET_INT32 ? 32 : 64;
}

static struct parquet_logical logical_type(struct data_type type)
{
    switch (type.kind) {
    case TYPE_BYTE:
    case TYPE_SHORT:
        return (struct parquet_logical){PARQUET_LOGICAL_INTEGER, .bit_width = integer_bits(type),
                                        .is_signed = true};
    case TYPE_DECIMAL:
        return (struct parquet_logical){PARQUET_LOGICAL_DECIMAL, .precision = type.precision,
                                        .scale = type.scale};
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        return (struct parquet_logical){PARQUET_LOGICAL_TIMESTAMP, .unit = PARQUET_MICROS,
                                        .is_utc = type.kind == TYPE_TIMESTAMP};
    case TYPE_DATE:
        return (struct parquet_logical){.kind = PARQUET_LOGICAL_DATE};
    case TYPE_STRING:
        return (struct parquet_logical){.kind = PARQUET_LOGICAL_STRING};
    default:
        return (struct parquet_logical){0};
    }
}

void typed_describe(struct data_type type, struct parquet_node *leaf)
{
    leaf->type = physical_type(type);
    leaf->logical = logical_type(type);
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
    enum parquet_type physical = physical_type(type);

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
