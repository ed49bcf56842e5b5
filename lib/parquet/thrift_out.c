#include "lib/parquet/thrift_out.h"

#include <assert.h>

#define ID_STEP_MAX 15

static void put_field(struct thrift_out *out, int id, enum thrift_type type)
{
    if (id == THRIFT_ITEM)
        return;

    int step = id - out->last_ids[out->depth];

    out->last_ids[out->depth] = id;
    if (step <= ID_STEP_MAX) {
        buf_putc(out->buf, (char)((unsigned)step << 4 | type));
    } else {
        buf_putc(out->buf, (char)type);
        put_varint(out->buf, zigzag(id));
    }
}

void thrift_put_bool(struct thrift_out *out, int id, bool value)
{
    put_field(out, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_put_i8(struct thrift_out *out, int id, int8_t value)
{
    put_field(out, id, THRIFT_I8);
    buf_putc(out->buf, (char)value);
}

void thrift_put_i32(struct thrift_out *out, int id, int32_t value)
{
    put_field(out, id, THRIFT_I32);
    put_varint(out->buf, zigzag(value));
}

void thrift_put_i64(struct thrift_out *out, int id, int64_t value)
{
    put_field(out, id, THRIFT_I64);
    put_varint(out->buf, zigzag(value));
}

void thrift_put_bytes(struct thrift_out *out, int id, struct parquet_bytes value)
{
    put_field(out, id, THRIFT_BINARY);
    put_varint(out->buf, value.length);
    buf_append(out->buf, value.data, value.length);
}

void thrift_put_text(struct thrift_out *out, int id, const char *text)
{
    thrift_put_bytes(out, id, (struct parquet_bytes){text, strlen(text)});
}

void thrift_put_list(struct thrift_out *out, int id, enum thrift_type item_type, size_t count)
{
    put_field(out, id, THRIFT_LIST);
    buf_putc(out->buf, (char)(MIN(count, THRIFT_COUNT_FOLLOWS) << 4 | item_type));
    if (count >= THRIFT_COUNT_FOLLOWS)
        put_varint(out->buf, count);
}

void thrift_begin(struct thrift_out *out, int id)
{
    put_field(out, id, THRIFT_STRUCT);
    assert(out->depth + 1 < THRIFT_OUT_DEPTH_MAX);
    out->last_ids[++out->depth] = 0;
}

void thrift_end(struct thrift_out *out)
{
    buf_putc(out->buf, THRIFT_STOP);
    out->depth--;
}
