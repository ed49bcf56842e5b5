#include "lib/parquet/bounds.h"

#include <math.h>

#include "lib/parquet/batch.h"
#include "lib/text.h"

#define CODE_POINT_MAX 0x10ffff
#define SURROGATE_FIRST 0xd800
#define SURROGATE_END 0xe000

enum parquet_order parquet_order_of(const struct parquet_node *leaf)
{
    enum parquet_logical_kind kind = leaf->logical.kind;

    if (kind == PARQUET_LOGICAL_OTHER || kind == PARQUET_LOGICAL_INTERVAL ||
        kind == PARQUET_LOGICAL_FLOAT16 || kind == PARQUET_LOGICAL_NULL)
        return PARQUET_ORDER_NONE;
    switch (leaf->type) {
    case PARQUET_BOOLEAN:
        return PARQUET_ORDER_SIGNED;
    case PARQUET_INT32:
    case PARQUET_INT64:
        return kind == PARQUET_LOGICAL_INTEGER && !leaf->logical.is_signed ? PARQUET_ORDER_UNSIGNED
                                                                           : PARQUET_ORDER_SIGNED;
    case PARQUET_FLOAT:
    case PARQUET_DOUBLE:
        return PARQUET_ORDER_FLOAT;
    case PARQUET_BYTE_ARRAY:
    case PARQUET_FIXED_LEN_BYTE_ARRAY:
        return kind == PARQUET_LOGICAL_DECIMAL ? PARQUET_ORDER_BIG_INTEGER : PARQUET_ORDER_BYTES;
    default:
        return PARQUET_ORDER_NONE;
    }
}

void parquet_bounds_done(struct parquet_bounds *bounds)
{
    buf_done(&bounds->min);
    buf_done(&bounds->max);
}

static struct parquet_bytes bytes_of(const struct buf *buf)
{
    return (struct parquet_bytes){buf_text(buf), buf->length};
}

static inline bool bytes_below(struct parquet_bytes a, struct parquet_bytes b)
{
    size_t shared = MIN(a.length, b.length);

    for (size_t at = 0; at + 8 <= MIN(shared, 32); at += 8) {
        uint64_t one = load_u64(a.data + at), other = load_u64(b.data + at);

        if (one != other)
            return __builtin_bswap64(one) < __builtin_bswap64(other);
    }

    int order = shared ? memcmp(a.data, b.data, shared) : 0;

    return order ? order < 0 : a.length < b.length;
}

/* Byte number `index` of the integer, once it is widened to `length` bytes and made unsigned. */
static unsigned widened_byte(struct parquet_bytes value, size_t length, size_t index)
{
    size_t padding = length - value.length;
    unsigned sign = value.length > 0 && (value.data[0] & 0x80) ? 0xff : 0;
    unsigned byte = index < padding ? sign : (uint8_t)value.data[index - padding];

    return index == 0 ? byte ^ 0x80 : byte;
}

static bool big_integer_below(struct parquet_bytes a, struct parquet_bytes b)
{
    size_t length = MAX(a.length, b.length);

    for (size_t i = 0; i < length; i++)
        if (widened_byte(a, length, i) != widened_byte(b, length, i))
            return widened_byte(a, length, i) < widened_byte(b, length, i);
    return false;
}

SPECIALISED double float_at(const char *at, size_t size)
{
    float narrow;
    double wide;

    if (size == sizeof(narrow)) {
        memcpy(&narrow, at, sizeof(narrow));
        return narrow;
    }
    memcpy(&wide, at, sizeof(wide));
    return wide;
}

/* Rises with the integer. */
SPECIALISED uint64_t integer_rank(const char *at, size_t size, enum parquet_order order)
{
    uint64_t value = size == 1 ? (uint8_t)*at : size == 4 ? load_u32(at) : load_u64(at);
    unsigned sign_bit = size == 1 ? 7 : size == 4 ? 31 : 63;

    return value ^ (uint64_t)(order == PARQUET_ORDER_SIGNED) << sign_bit;
}

static bool is_below(enum parquet_order order, struct parquet_bytes a, struct parquet_bytes b)
{
    switch (order) {
    case PARQUET_ORDER_BYTES:
        return bytes_below(a, b);
    case PARQUET_ORDER_BIG_INTEGER:
        return big_integer_below(a, b);
    case PARQUET_ORDER_FLOAT:
        return float_at(a.data, a.length) < float_at(b.data, b.length);
    default:
        return integer_rank(a.data, a.length, order) < integer_rank(b.data, b.length, order);
    }
}

static bool is_string(const struct parquet_node *leaf)
{
    return leaf->type == PARQUET_BYTE_ARRAY && leaf->logical.kind != PARQUET_LOGICAL_DECIMAL;
}

static bool is_usable(const struct parquet_node *leaf, size_t length)
{
    if (parquet_order_of(leaf) == PARQUET_ORDER_NONE)
        return false;
    if (leaf->type == PARQUET_BYTE_ARRAY)
        return is_string(leaf) || (length > 0 && length <= PARQUET_BOUND_BYTES_MAX);
    if (leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
        return length == (size_t)leaf->type_length && length <= PARQUET_BOUND_BYTES_MAX;
    return length == fixed_value_size(leaf->type);
}

static void replace(struct buf *bound, struct parquet_bytes value)
{
    buf_truncate(bound, 0);
    buf_append(bound, value.data, value.length);
}

static void add_plain(struct parquet_bounds *bounds, struct parquet_bytes value)
{
    enum parquet_order order = parquet_order_of(bounds->leaf);

    if (!is_usable(bounds->leaf, value.length)) {
        bounds->is_unknown = true;
        return;
    }
    if (order == PARQUET_ORDER_FLOAT && isnan(float_at(value.data, value.length))) {
        bounds->has_nan = true;
        return;
    }
    /* The byte beyond the limit shows that there was more. */
    value.length = MIN(value.length, PARQUET_BOUND_BYTES_MAX + 1);
    if (!bounds->has_values || is_below(order, value, bytes_of(&bounds->min)))
        replace(&bounds->min, value);
    if (!bounds->has_values || is_below(order, bytes_of(&bounds->max), value))
        replace(&bounds->max, value);
    bounds->has_values = true;
}

void parquet_bounds_add_range(struct parquet_bounds *bounds, struct parquet_bytes min,
                              struct parquet_bytes max)
{
    add_plain(bounds, min);
    add_plain(bounds, max);
    if (!bounds->is_unknown && is_below(parquet_order_of(bounds->leaf), max, min))
        bounds->is_unknown = true;
}

SPECIALISED void add_integers(struct parquet_bounds *bounds, const char *values, size_t count,
                              size_t size, enum parquet_order order)
{
    uint64_t ranks[2] = {UINT64_MAX, 0};

    for (size_t i = 0; i < count; i++) {
        uint64_t rank = integer_rank(values + i * size, size, order);

        ranks[0] = MIN(ranks[0], rank);
        ranks[1] = MAX(ranks[1], rank);
    }
    for (size_t i = 0; i < ARRAY_LEN(ranks); i++) {
        uint64_t value = integer_rank((const char *)&ranks[i], size, order);

        add_plain(bounds, (struct parquet_bytes){(const char *)&value, size});
    }
}

SPECIALISED void add_floats(struct parquet_bounds *bounds, const char *values, size_t count,
                            size_t size)
{
    double least = NAN, greatest = NAN;

    for (size_t i = 0; i < count; i++) {
        double value = float_at(values + i * size, size);

        if (value >= least && value <= greatest)
            continue;
        if (isnan(value)) {
            bounds->has_nan = true;
        } else {
            least = least < value ? least : value;
            greatest = greatest > value ? greatest : value;
        }
    }

    const double wide[] = {least, greatest};
    const float narrow[] = {(float)least, (float)greatest};
    const char *ends = size == sizeof(float) ? (const char *)narrow : (const char *)wide;

    add_plain(bounds, (struct parquet_bytes){ends, size});
    add_plain(bounds, (struct parquet_bytes){ends + size, size});
}

SPECIALISED void add_byte_arrays(struct parquet_bounds *bounds, const struct parquet_bytes *values,
                                 size_t count,
                                 bool (*below)(struct parquet_bytes, struct parquet_bytes))
{
    struct parquet_bytes least = values[0], greatest = values[0];

    for (size_t i = 1; i < count; i++) {
        if (below(greatest, values[i]))
            greatest = values[i];
        else if (below(values[i], least))
            least = values[i];
    }
    add_plain(bounds, least);
    add_plain(bounds, greatest);
}

void parquet_bounds_add(struct parquet_bounds *bounds, const void *values, size_t count)
{
    enum parquet_order order = parquet_order_of(bounds->leaf);
    enum parquet_type type = bounds->leaf->type;

    if (count == 0)
        return;
    if (order == PARQUET_ORDER_NONE)
        bounds->is_unknown = true;
    else if (order == PARQUET_ORDER_BYTES)
        add_byte_arrays(bounds, values, count, bytes_below);
    else if (order == PARQUET_ORDER_BIG_INTEGER)
        add_byte_arrays(bounds, values, count, big_integer_below);
    else if (type == PARQUET_FLOAT)
        add_floats(bounds, values, count, sizeof(float));
    else if (type == PARQUET_DOUBLE)
        add_floats(bounds, values, count, sizeof(double));
    else if (type == PARQUET_INT32)
        add_integers(bounds, values, count, sizeof(int32_t), order);
    else if (type == PARQUET_INT64)
        add_integers(bounds, values, count, sizeof(int64_t), order);
    else
        add_integers(bounds, values, count, sizeof(uint8_t), order);
}

void parquet_bounds_merge(struct parquet_bounds *bounds, const struct parquet_bounds *other)
{
    bounds->is_unknown |= other->is_unknown;
    bounds->has_nan |= other->has_nan;
    if (other->has_values) {
        add_plain(bounds, bytes_of(&other->min));
        add_plain(bounds, bytes_of(&other->max));
    }
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static uint32_t pop_character(struct buf *text)
{
    size_t start = text->length - 1;

    while (continues_character(text->data[start]))
        start--;

    size_t length = text->length - start;
    uint32_t point = (uint8_t)text->data[start] & (length == 1 ? 0x7fU : 0x7fU >> length);

    for (size_t i = 1; i < length; i++)
        point = point << 6 | (text->data[start + i] & 0x3f);
    buf_truncate(text, start);
    return point;
}

static void push_character(struct buf *text, uint32_t point)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    unsigned following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    buf_putc(text, (char)(leads[following] | point >> (6 * following)));
    while (following-- > 0)
        buf_putc(text, (char)(0x80 | (point >> (6 * following) & 0x3f)));
}

bool parquet_bound_raise(struct buf *prefix, bool is_text)
{
    is_text = is_text && utf8_valid(buf_text(prefix), prefix->length);
    while (is_text && prefix->length > 0) {
        uint32_t point = pop_character(prefix) + 1;

        if (point <= CODE_POINT_MAX) {
            push_character(prefix, point == SURROGATE_FIRST ? SURROGATE_END : point);
            return true;
        }
    }
    for (; prefix->length > 0; buf_truncate(prefix, prefix->length - 1))
        if (++((uint8_t *)prefix->data)[prefix->length - 1] != 0)
            return true;
    return false;
}

static bool cut(struct buf *bound, bool is_text)
{
    size_t length = PARQUET_BOUND_BYTES_MAX;

    if (bound->length <= length)
        return false;
    while (is_text && length > 0 && continues_character(bound->data[length]))
        length--;
    buf_truncate(bound, length);
    return true;
}

static void sign_zero(struct buf *bound, bool negative)
{
    if (float_at(bound->data, bound->length) == 0)
        ((uint8_t *)bound->data)[bound->length - 1] = negative ? 0x80 : 0;
}

struct parquet_column_stats parquet_bounds_close(struct parquet_bounds *bounds, int64_t null_count)
{
    struct parquet_column_stats stats = {.null_count = null_count, .may_have_nan = bounds->has_nan};
    enum parquet_logical_kind kind = bounds->leaf->logical.kind;
    /* Old writers did not mark their text, and a table may still declare it so. */
    bool is_text = kind != PARQUET_LOGICAL_BSON;

    if (!bounds->has_values || bounds->is_unknown)
        return stats;
    if (parquet_order_of(bounds->leaf) == PARQUET_ORDER_FLOAT) {
        sign_zero(&bounds->min, true);
        sign_zero(&bounds->max, false);
    }
    bounds->min_is_cut = cut(&bounds->min, is_text);
    bounds->max_is_cut = cut(&bounds->max, is_text);
    stats.min = bytes_of(&bounds->min);
    if (!bounds->max_is_cut || parquet_bound_raise(&bounds->max, is_text))
        stats.max = bytes_of(&bounds->max);
    return stats;
}
