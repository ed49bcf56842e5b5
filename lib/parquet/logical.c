#include "lib/parquet/logical.h"

#define CONVERTED_MAP_KEY_VALUE 2

/* By the field's number in the LogicalType union. */
static const enum parquet_logical_kind logical_kinds[] = {
    [1] = PARQUET_LOGICAL_STRING,   [2] = PARQUET_LOGICAL_MAP,       [3] = PARQUET_LOGICAL_LIST,
    [4] = PARQUET_LOGICAL_ENUM,     [5] = PARQUET_LOGICAL_DECIMAL,   [6] = PARQUET_LOGICAL_DATE,
    [7] = PARQUET_LOGICAL_TIME,     [8] = PARQUET_LOGICAL_TIMESTAMP, [9] = PARQUET_LOGICAL_OTHER,
    [10] = PARQUET_LOGICAL_INTEGER, [11] = PARQUET_LOGICAL_NULL,     [12] = PARQUET_LOGICAL_JSON,
    [13] = PARQUET_LOGICAL_BSON,    [14] = PARQUET_LOGICAL_UUID,     [15] = PARQUET_LOGICAL_FLOAT16,
    [16] = PARQUET_LOGICAL_VARIANT,
};

/* In the order of the ConvertedType enumeration. */
static const struct parquet_logical converted_types[] = {
    {.kind = PARQUET_LOGICAL_STRING},
    {.kind = PARQUET_LOGICAL_MAP},
    {.kind = PARQUET_LOGICAL_MAP},
    {.kind = PARQUET_LOGICAL_LIST},
    {.kind = PARQUET_LOGICAL_ENUM},
    {.kind = PARQUET_LOGICAL_DECIMAL},
    {.kind = PARQUET_LOGICAL_DATE},
    {.kind = PARQUET_LOGICAL_TIME, .unit = PARQUET_MILLIS, .is_utc = true},
    {.kind = PARQUET_LOGICAL_TIME, .unit = PARQUET_MICROS, .is_utc = true},
    {.kind = PARQUET_LOGICAL_TIMESTAMP, .unit = PARQUET_MILLIS, .is_utc = true},
    {.kind = PARQUET_LOGICAL_TIMESTAMP, .unit = PARQUET_MICROS, .is_utc = true},
    {.kind = PARQUET_LOGICAL_INTEGER, .bit_width = 8},
    {.kind = PARQUET_LOGICAL_INTEGER, .bit_width = 16},
    {.kind = PARQUET_LOGICAL_INTEGER, .bit_width = 32},
    {.kind = PARQUET_LOGICAL_INTEGER, .bit_width = 64},
    {.kind = PARQUET_LOGICAL_INTEGER, .bit_width = 8, .is_signed = true},
    {.kind = PARQUET_LOGICAL_INTEGER, .bit_width = 16, .is_signed = true},
    {.kind = PARQUET_LOGICAL_INTEGER, .bit_width = 32, .is_signed = true},
    {.kind = PARQUET_LOGICAL_INTEGER, .bit_width = 64, .is_signed = true},
    {.kind = PARQUET_LOGICAL_JSON},
    {.kind = PARQUET_LOGICAL_BSON},
    {.kind = PARQUET_LOGICAL_INTERVAL},
};

/* Gives 0 for a unit that is unknown here. */
static enum parquet_time_unit parse_unit(struct thrift *in, const struct thrift_field *holder)
{
    enum parquet_time_unit unit = 0;

    thrift_struct(in, holder);
    for (struct thrift_field field = {0}; thrift_next(in, &field); thrift_skip(in, &field))
        if (field.id >= PARQUET_MILLIS && field.id <= PARQUET_NANOS)
            unit = (enum parquet_time_unit)field.id;
    return unit;
}

static void parse_parameters(struct thrift *in, struct parquet_logical *logical)
{
    bool is_decimal = logical->kind == PARQUET_LOGICAL_DECIMAL;
    bool is_integer = logical->kind == PARQUET_LOGICAL_INTEGER;
    bool is_time =
        logical->kind == PARQUET_LOGICAL_TIME || logical->kind == PARQUET_LOGICAL_TIMESTAMP;

    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        if (is_decimal && field.id == 1)
            logical->scale = thrift_i32(in, &field);
        else if (is_decimal && field.id == 2)
            logical->precision = thrift_i32(in, &field);
        else if (is_integer && field.id == 1)
            logical->bit_width = thrift_i32(in, &field);
        else if (is_integer && field.id == 2)
            logical->is_signed = thrift_bool(in, &field);
        else if (is_time && field.id == 1)
            logical->is_utc = thrift_bool(in, &field);
        else if (is_time && field.id == 2)
            logical->unit = parse_unit(in, &field);
        else
            thrift_skip(in, &field);
    }
}

struct parquet_logical logical_parse(struct thrift *in)
{
    struct parquet_logical logical = {0};

    for (struct thrift_field field = {0}; thrift_next(in, &field);) {
        if (field.id > 0 && (size_t)field.id < ARRAY_LEN(logical_kinds)) {
            logical = (struct parquet_logical){.kind = logical_kinds[field.id]};
            thrift_struct(in, &field);
            parse_parameters(in, &logical);
        } else {
            logical = (struct parquet_logical){.kind = PARQUET_LOGICAL_OTHER};
            thrift_skip(in, &field);
        }
    }
    return logical;
}

static bool is_fixed(const struct parquet_node *node, int32_t length)
{
    return node->type == PARQUET_FIXED_LEN_BYTE_ARRAY && node->type_length == length;
}

bool logical_fits(const struct parquet_logical *logical, const struct parquet_node *node)
{
    enum parquet_type type = node->type;
    int bits = logical->bit_width;

    switch (logical->kind) {
    case PARQUET_LOGICAL_STRING:
    case PARQUET_LOGICAL_ENUM:
    case PARQUET_LOGICAL_JSON:
    case PARQUET_LOGICAL_BSON:
        return type == PARQUET_BYTE_ARRAY;
    case PARQUET_LOGICAL_MAP:
    case PARQUET_LOGICAL_LIST:
    case PARQUET_LOGICAL_VARIANT:
        return type == PARQUET_GROUP;
    case PARQUET_LOGICAL_DECIMAL:
        return logical->precision > 0 && logical->scale >= 0 &&
               logical->scale <= logical->precision &&
               (type == PARQUET_INT32 || type == PARQUET_INT64 || type == PARQUET_BYTE_ARRAY ||
                type == PARQUET_FIXED_LEN_BYTE_ARRAY);
    case PARQUET_LOGICAL_DATE:
        return type == PARQUET_INT32;
    case PARQUET_LOGICAL_TIME:
        return logical->unit &&
               type == (logical->unit == PARQUET_MILLIS ? PARQUET_INT32 : PARQUET_INT64);
    case PARQUET_LOGICAL_TIMESTAMP:
        return logical->unit && type == PARQUET_INT64;
    case PARQUET_LOGICAL_INTEGER:
        return (type == PARQUET_INT64 && bits == 64) ||
               (type == PARQUET_INT32 && (bits == 8 || bits == 16 || bits == 32));
    case PARQUET_LOGICAL_INTERVAL:
        return is_fixed(node, 12);
    case PARQUET_LOGICAL_UUID:
        return is_fixed(node, 16);
    case PARQUET_LOGICAL_FLOAT16:
        return is_fixed(node, 2);
    case PARQUET_LOGICAL_NULL:
        return type != PARQUET_GROUP;
    default:
        return false;
    }
}

static struct parquet_logical from_converted(const struct annotations *annotations)
{
    struct parquet_logical logical = {.kind = PARQUET_LOGICAL_OTHER};
    int32_t number = annotations->converted_type;

    if (number >= 0 && (size_t)number < ARRAY_LEN(converted_types))
        logical = converted_types[number];
    if (logical.kind == PARQUET_LOGICAL_DECIMAL) {
        logical.precision = annotations->precision;
        logical.scale = annotations->scale;
    }
    return logical;
}

struct parquet_logical logical_resolve(const struct annotations *annotations,
                                       const struct parquet_node *node)
{
    struct parquet_logical logical = annotations->logical;

    /* Inside a map it marks the entries. Anywhere else it stands for MAP. */
    if (annotations->converted_type == CONVERTED_MAP_KEY_VALUE &&
        node->parent->logical.kind == PARQUET_LOGICAL_MAP)
        return (struct parquet_logical){0};
    /* parquet-java writes the null type beside a converted type that has no successor. */
    if (annotations->converted_type != CONVERTED_TYPE_NONE &&
        (!logical_fits(&logical, node) || logical.kind == PARQUET_LOGICAL_NULL))
        logical = from_converted(annotations);
    if (logical.kind == PARQUET_LOGICAL_NONE || logical_fits(&logical, node))
        return logical;
    return (struct parquet_logical){.kind = PARQUET_LOGICAL_OTHER};
}

/* As the format asks, a local time gets the converted type of a UTC one. */
int32_t logical_converted_type(const struct parquet_logical *logical)
{
    for (size_t i = 0; i < ARRAY_LEN(converted_types); i++) {
        const struct parquet_logical *known = &converted_types[i];

        if (known->kind == logical->kind && (!known->unit || known->unit == logical->unit) &&
            (!known->bit_width ||
             (known->bit_width == logical->bit_width && known->is_signed == logical->is_signed)))
            return (int32_t)i;
    }
    return CONVERTED_TYPE_NONE;
}

static void put_parameters(struct thrift_out *out, const struct parquet_logical *logical)
{
    switch (logical->kind) {
    case PARQUET_LOGICAL_DECIMAL:
        thrift_put_i32(out, 1, logical->scale);
        thrift_put_i32(out, 2, logical->precision);
        break;
    case PARQUET_LOGICAL_TIME:
    case PARQUET_LOGICAL_TIMESTAMP:
        thrift_put_bool(out, 1, logical->is_utc);
        thrift_begin(out, 2);
        thrift_begin(out, (int)logical->unit);
        thrift_end(out);
        thrift_end(out);
        break;
    case PARQUET_LOGICAL_INTEGER:
        thrift_put_i8(out, 1, (int8_t)logical->bit_width);
        thrift_put_bool(out, 2, logical->is_signed);
        break;
    case PARQUET_LOGICAL_VARIANT:
        thrift_put_i8(out, 1, 1);
        break;
    default:
        break;
    }
}

void logical_put(struct thrift_out *out, int id, const struct parquet_logical *logical)
{
    for (size_t i = 1; i < ARRAY_LEN(logical_kinds); i++) {
        if (logical_kinds[i] == logical->kind && logical->kind != PARQUET_LOGICAL_OTHER) {
            thrift_begin(out, id);
            thrift_begin(out, (int)i);
            put_parameters(out, logical);
            thrift_end(out);
            thrift_end(out);
        }
    }
}
