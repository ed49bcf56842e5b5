/* The Parquet leaf that deltad writes for a primitive Delta type: the reverse of file_type.h. */
#pragma once

#include "lib/parquet/schema.h"
#include "proto/schema.h"

/* TYPE_STRUCT and the like have PARQUET_GROUP. */
static inline enum parquet_type leaf_physical_type(struct data_type type)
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

/* Sets the leaf's type and annotation. A long decimal gets the fewest bytes that hold it. */
void leaf_describe(struct data_type type, struct parquet_node *leaf);
