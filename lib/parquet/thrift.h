/* Reads Thrift's compact protocol. The first fault sets `failed`, after which everything reads as
 * zero or empty and every struct ends, so a caller checks once, when it is done:
 *
 *     for (struct thrift_field field = {0}; thrift_next(in, &field);)
 *         if (field.id == 1)
 *             count = thrift_i32(in, &field);
 *         else
 *             thrift_skip(in, &field);
 */
#pragma once

#include "lib/parquet/bits.h"

#define THRIFT_DEPTH_MAX 64
#define THRIFT_COUNT_FOLLOWS 15 /* in place of a list's count */

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_I8,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

struct thrift {
    struct input input;
    bool failed;
    bool ran_out; /* the fault was that the input ended */
};

struct thrift_field {
    int16_t id;
    uint8_t type;
};

/* Steps to the next field of a struct, whose value must then be read or skipped. */
bool thrift_next(struct thrift *in, struct thrift_field *field);
void thrift_skip(struct thrift *in, const struct thrift_field *field);

/* A field of another type is a fault. */
bool thrift_bool(struct thrift *in, const struct thrift_field *field);
int32_t thrift_i32(struct thrift *in, const struct thrift_field *field);
int64_t thrift_i64(struct thrift *in, const struct thrift_field *field);
struct parquet_bytes thrift_bytes(struct thrift *in, const struct thrift_field *field);
/* Its fields follow. */
void thrift_struct(struct thrift *in, const struct thrift_field *field);
/* How many structs follow, which is no more than there are bytes left. */
size_t thrift_struct_list(struct thrift *in, const struct thrift_field *field);
