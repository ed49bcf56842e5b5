#include "lib/parquet/thrift.h"

static void fail(struct thrift *in, bool ran_out)
{
    if (!in->failed)
        in->ran_out = ran_out;
    in->failed = true;
    in->input.at = in->input.end;
}

static void expect(struct thrift *in, bool condition)
{
    if (!condition)
        fail(in, false);
}

static struct input take(struct thrift *in, uint64_t length)
{
    struct input part = input_of("", 0);

    if (!input_take(&in->input, length, &part))
        fail(in, true);
    return part;
}

static uint8_t read_byte(struct thrift *in)
{
    struct input part = take(in, 1);

    return in->failed ? 0 : *part.at;
}

static uint64_t read_varint(struct thrift *in)
{
    uint64_t value = 0;

    if (!input_varint(&in->input, &value))
        fail(in, input_left(&in->input) == 0);
    return value;
}

/* Each item takes at least a byte. */
static size_t checked_count(struct thrift *in, uint64_t count)
{
    if (count > input_left(&in->input))
        fail(in, true);
    return in->failed ? 0 : count;
}

static size_t read_list_header(struct thrift *in, uint8_t *ret_type)
{
    uint8_t header = read_byte(in);
    uint64_t count = header >> 4;

    *ret_type = header & 0x0f;
    return checked_count(in, count == THRIFT_COUNT_FOLLOWS ? read_varint(in) : count);
}

bool thrift_next(struct thrift *in, struct thrift_field *field)
{
    uint8_t header = read_byte(in);
    int step = header >> 4;

    field->type = header & 0x0f;
    if (field->type == THRIFT_STOP)
        return false;
    field->id = (int16_t)(step ? field->id + step : (int64_t)unzigzag(read_varint(in)));
    return !in->failed;
}

static void skip_value(struct thrift *in, uint8_t type, unsigned depth);

static void skip_field(struct thrift *in, const struct thrift_field *field, unsigned depth)
{
    /* A boolean field has its value in its header, unlike a boolean in a list. */
    if (field->type != THRIFT_TRUE && field->type != THRIFT_FALSE)
        skip_value(in, field->type, depth);
}

static void skip_list(struct thrift *in, unsigned depth)
{
    uint8_t type;

    for (size_t left = read_list_header(in, &type); left > 0 && !in->failed; left--)
        skip_value(in, type, depth);
}

static void skip_map(struct thrift *in, unsigned depth)
{
    size_t left = checked_count(in, read_varint(in));
    uint8_t types = left > 0 ? read_byte(in) : 0;

    for (; left > 0 && !in->failed; left--) {
        skip_value(in, types >> 4, depth);
        skip_value(in, types & 0x0f, depth);
    }
}

static void skip_value(struct thrift *in, uint8_t type, unsigned depth)
{
    expect(in, depth < THRIFT_DEPTH_MAX);
    switch (type) {
    case THRIFT_TRUE:
    case THRIFT_FALSE:
    case THRIFT_I8:
        take(in, 1);
        break;
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64:
        read_varint(in);
        break;
    case THRIFT_DOUBLE:
        take(in, 8);
        break;
    case THRIFT_UUID:
        take(in, 16);
        break;
    case THRIFT_BINARY:
        take(in, read_varint(in));
        break;
    case THRIFT_LIST:
    case THRIFT_SET:
        skip_list(in, depth + 1);
        break;
    case THRIFT_MAP:
        skip_map(in, depth + 1);
        break;
    case THRIFT_STRUCT:
        for (struct thrift_field field = {0}; thrift_next(in, &field);)
            skip_field(in, &field, depth + 1);
        break;
    default:
        fail(in, false);
    }
}

void thrift_skip(struct thrift *in, const struct thrift_field *field)
{
    skip_field(in, field, 0);
}

bool thrift_bool(struct thrift *in, const struct thrift_field *field)
{
    expect(in, field->type == THRIFT_TRUE || field->type == THRIFT_FALSE);
    return field->type == THRIFT_TRUE;
}

int64_t thrift_i64(struct thrift *in, const struct thrift_field *field)
{
    if (field->type == THRIFT_I8)
        return (int8_t)read_byte(in);
    expect(in, field->type >= THRIFT_I16 && field->type <= THRIFT_I64);
    return (int64_t)unzigzag(read_varint(in));
}

int32_t thrift_i32(struct thrift *in, const struct thrift_field *field)
{
    int64_t value = thrift_i64(in, field);

    expect(in, value >= INT32_MIN && value <= INT32_MAX);
    return in->failed ? 0 : (int32_t)value;
}

struct parquet_bytes thrift_bytes(struct thrift *in, const struct thrift_field *field)
{
    expect(in, field->type == THRIFT_BINARY);
    struct input part = take(in, read_varint(in));

    return (struct parquet_bytes){(const char *)part.at, input_left(&part)};
}

void thrift_struct(struct thrift *in, const struct thrift_field *field)
{
    expect(in, field->type == THRIFT_STRUCT);
}

size_t thrift_struct_list(struct thrift *in, const struct thrift_field *field)
{
    uint8_t type;

    expect(in, field->type == THRIFT_LIST);
    size_t count = read_list_header(in, &type);

    expect(in, count == 0 || type == THRIFT_STRUCT);
    return in->failed ? 0 : count;
}
