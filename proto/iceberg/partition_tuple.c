#include "proto/iceberg/partition_tuple.h"

#include "proto/iceberg/avro_schemas.h"
#include "proto/iceberg/index.h"

/* A value that owns its bytes. */
struct bound {
    struct iceberg_value value;
    struct buf bytes;
};

struct field_summary {
    bool has_null, has_nan;
    struct bound lower, upper;
};

struct partition_summary {
    const struct iceberg_mapping *mapping;
    struct field_summary fields[];
};

enum spelling {
    AS_NUMBER,
    AS_BYTES,
    AS_FIXED,   /* its bytes as they are, without a length */
    AS_DECIMAL, /* big-endian, without a length */
};

struct form {
    enum spelling spelling;
    size_t width; /* of a number, in Iceberg's binary form; else in Avro */
};

static struct form form_of(struct data_type type)
{
    switch (type.kind) {
    case TYPE_STRING:
    case TYPE_BINARY:
        return (struct form){AS_BYTES, 0};
    case TYPE_BOOLEAN:
        return (struct form){AS_FIXED, 1};
    case TYPE_FLOAT:
        return (struct form){AS_FIXED, sizeof(float)};
    case TYPE_DOUBLE:
        return (struct form){AS_FIXED, sizeof(double)};
    case TYPE_DECIMAL:
        return (struct form){AS_DECIMAL, iceberg_decimal_bytes(type.precision)};
    case TYPE_INTEGER:
    case TYPE_DATE:
        return (struct form){AS_NUMBER, sizeof(int32_t)};
    default:
        return (struct form){AS_NUMBER, sizeof(int64_t)};
    }
}

void partition_tuple_write(const struct iceberg_mapping *mapping,
                           const struct iceberg_value *values, struct buf *out)
{
    for (size_t i = 0; i < mapping->partition_count; i++) {
        struct form form = form_of(mapping->partition_fields[i].type);
        const struct iceberg_value *value = &values[i];

        avro_put_long(out, value->bytes.data != NULL);
        if (!value->bytes.data)
            continue;
        if (form.spelling == AS_NUMBER)
            avro_put_long(out, (int64_t)value->number);
        else if (form.spelling == AS_BYTES)
            avro_put_bytes(out, value->bytes.data, value->bytes.length);
        else if (form.spelling == AS_FIXED)
            buf_append(out, value->bytes.data, value->bytes.length);
        else
            for (size_t left = form.width; left > 0; left--)
                buf_putc(out, (char)(value->number >> 8 * (left - 1)));
    }
}

/* Iceberg's binary form has no bytes that only repeat the sign. */
static struct iceberg_value decimal_of(struct span bytes)
{
    const signed char *data = (const signed char *)bytes.data;
    __int128 number = data[0] < 0 ? -1 : 0;
    size_t first = 0;

    for (size_t i = 0; i < bytes.length; i++)
        number = number * 256 + (unsigned char)data[i];
    while (first + 1 < bytes.length && data[first] == (data[first + 1] < 0 ? -1 : 0))
        first++;
    return (struct iceberg_value){{bytes.data + first, bytes.length - first}, number};
}

/* The value may point into `room`, which takes an int64_t. */
static struct iceberg_value read_value(struct data_type type, struct avro_cursor *cursor,
                                       char *room)
{
    struct form form = form_of(type);

    if (avro_get_long(cursor) == 0)
        return (struct iceberg_value){0};
    if (form.spelling == AS_BYTES)
        return (struct iceberg_value){.bytes = avro_get_span(cursor)};
    if (form.spelling == AS_NUMBER) {
        int64_t number = avro_get_long(cursor);

        for (size_t i = 0; i < form.width; i++)
            room[i] = (char)(number >> 8 * i);
        return (struct iceberg_value){{room, form.width}, number};
    }
    struct span bytes = {avro_get_fixed(cursor, form.width), form.width};

    if (!bytes.data)
        return (struct iceberg_value){0};
    if (form.spelling == AS_DECIMAL)
        return decimal_of(bytes);
    return (struct iceberg_value){bytes, type.kind == TYPE_BOOLEAN && *bytes.data};
}

struct span partition_tuple_take(const struct iceberg_mapping *mapping, struct avro_cursor *cursor)
{
    const char *start = cursor->at;
    char room[sizeof(int64_t)];

    for (size_t i = 0; i < mapping->partition_count; i++)
        read_value(mapping->partition_fields[i].type, cursor, room);
    return (struct span){start, (size_t)(cursor->at - start)};
}

struct partition_summary *partition_summary_new(const struct iceberg_mapping *mapping)
{
    struct partition_summary *summary =
        xcalloc(1, sizeof(*summary) + mapping->partition_count * sizeof(*summary->fields));

    summary->mapping = mapping;
    return summary;
}

void partition_summary_free(struct partition_summary *summary)
{
    for (size_t i = 0; summary && i < summary->mapping->partition_count; i++) {
        buf_done(&summary->fields[i].lower.bytes);
        buf_done(&summary->fields[i].upper.bytes);
    }
    free(summary);
}

/* `side` is -1 for a lower bound, and 1 for an upper. */
static void widen(struct bound *bound, int side, struct data_type type,
                  const struct iceberg_value *value)
{
    if (bound->value.bytes.data && side * iceberg_value_compare(type, value, &bound->value) <= 0)
        return;
    buf_truncate(&bound->bytes, 0);
    buf_append(&bound->bytes, value->bytes.data, value->bytes.length);
    bound->value = (struct iceberg_value){span_of_buf(&bound->bytes), value->number};
}

void partition_summary_note(struct partition_summary *summary, struct span tuple)
{
    struct avro_cursor cursor = avro_cursor_of(tuple.data, tuple.length);
    char room[sizeof(int64_t)];

    for (size_t i = 0; i < summary->mapping->partition_count; i++) {
        struct data_type type = summary->mapping->partition_fields[i].type;
        struct iceberg_value value = read_value(type, &cursor, room);
        struct field_summary *field = &summary->fields[i];

        if (!value.bytes.data) {
            field->has_null = true;
        } else if (iceberg_value_is_nan(type, &value)) {
            field->has_nan = true;
        } else {
            widen(&field->lower, -1, type, &value);
            widen(&field->upper, 1, type, &value);
        }
    }
}

static void put_bound(struct buf *out, const struct bound *bound)
{
    avro_put_long(out, bound->value.bytes.data != NULL);
    if (bound->value.bytes.data)
        avro_put_bytes(out, bound->bytes.data, bound->bytes.length);
}

void partition_summary_write(const struct partition_summary *summary, struct buf *out)
{
    size_t count = summary->mapping->partition_count;

    if (count > 0)
        avro_put_long(out, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        const struct field_summary *field = &summary->fields[i];

        buf_putc(out, (char)field->has_null);
        avro_put_long(out, 1);
        buf_putc(out, (char)field->has_nan);
        put_bound(out, &field->lower);
        put_bound(out, &field->upper);
    }
    avro_put_long(out, 0);
}
