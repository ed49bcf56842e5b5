/* Writes Thrift's compact protocol. `{buf}` starts inside a struct, which thrift_end() closes. */
#pragma once

#include "lib/parquet/thrift.h"

#define THRIFT_OUT_DEPTH_MAX 8
/* In place of a field's id: the value is the next item of a list. */
#define THRIFT_ITEM 0

struct thrift_out {
    struct buf *buf;
    int depth;
    int last_ids[THRIFT_OUT_DEPTH_MAX];
};

/* The ids of a struct must rise. */
void thrift_put_bool(struct thrift_out *out, int id, bool value);
void thrift_put_i8(struct thrift_out *out, int id, int8_t value);
void thrift_put_i32(struct thrift_out *out, int id, int32_t value);
void thrift_put_i64(struct thrift_out *out, int id, int64_t value);
void thrift_put_bytes(struct thrift_out *out, int id, struct parquet_bytes value);
void thrift_put_text(struct thrift_out *out, int id, const char *text);
/* Its items follow. */
void thrift_put_list(struct thrift_out *out, int id, enum thrift_type item_type, size_t count);

/* Around the fields of a struct. */
void thrift_begin(struct thrift_out *out, int id);
void thrift_end(struct thrift_out *out);
