#include "proto/data/leaf_type.h"

/* The fewest bytes whose two's complement holds the digits. */
static int32_t decimal_bytes(int precision)
{
    __uint128_t limit = 1;
    int32_t bytes = 1;

    for (int i = 0; i < precision; i++)
        limit *= 10;
    while (limit >> (8 * bytes - 1) > 0)
        bytes++;
    return bytes;
}

static struct parquet_logical logical_type(struct data_type type)
{
    switch (type.kind) {
    case TYPE_BYTE:
    case TYPE_SHORT:
        return (struct parquet_logical){PARQUET_LOGICAL_INTEGER,
                                        .bit_width = type.kind == TYPE_BYTE ? 8 : 16,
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

void leaf_describe(struct data_type type, struct parquet_node *leaf)
{
    leaf->type = leaf_physical_type(type);
    leaf->logical = logical_type(type);
    if (leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
        leaf->type_length = decimal_bytes(type.precision);
}
