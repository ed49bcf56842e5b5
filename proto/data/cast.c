#include "proto/data/cast.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/parquet/batch.h"
#include "lib/parquet/footer_stats.h"
#include "lib/text.h"

/* From these on, Spark's old hybrid calendar agrees with today's: 1582-10-15 and 1900-01-01. */
#define CALENDARS_AGREE_DAY (-141427)
#define CALENDARS_AGREE_MICROS (-25567 * US_PER_DAY)

static __int128_t power_of_ten(int exponent)
{
    __int128_t power = 1;

    while (exponent-- > 0)
        power *= 10;
    return power;
}

static bool is_timestamp(enum type_kind kind)
{
    return kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMP_NTZ;
}

static bool is_unsigned(const struct parquet_node *leaf)
{
    return leaf->logical.kind == PARQUET_LOGICAL_INTEGER && !leaf->logical.is_signed;
}

static bool load_number(const struct parquet_node *leaf, const struct parquet_batch *batch,
                        size_t i, __int128_t *ret_number)
{
    switch (leaf->type) {
    case PARQUET_INT32:
        *ret_number = batch->values.int32s[i];
        if (is_unsigned(leaf))
            *ret_number = (uint32_t)*ret_number;
        return true;
    case PARQUET_INT64:
        *ret_number = batch->values.int64s[i];
        if (is_unsigned(leaf))
            *ret_number = (uint64_t)*ret_number;
        return true;
    case PARQUET_INT96:
        *ret_number = parquet_int96_micros(&batch->values.int96s[i]);
        return true;
    default:
        return load_long_decimal(batch->values.bytes[i], ret_number);
    }
}

/* The digits of long decimals follow the `count` values. */
static void store_number(const struct parquet_node *leaf, __int128_t number, void *values, size_t i,
                         size_t count)
{
    if (leaf->type == PARQUET_INT32) {
        ((int32_t *)values)[i] = (int32_t)number;
    } else if (leaf->type == PARQUET_INT64) {
        ((int64_t *)values)[i] = (int64_t)number;
    } else if (leaf->type == PARQUET_DOUBLE) {
        ((double *)values)[i] = (double)(int64_t)number;
    } else {
        struct parquet_bytes *all = values;
        size_t length = (size_t)leaf->type_length;
        char *digits = (char *)(all + count) + i * length;

        all[i] = (struct parquet_bytes){digits, length};
        for (__uint128_t bits = (__uint128_t)number; length > 0; bits >>= 8)
            digits[--length] = (char)bits;
    }
}

static int refuse_value(const struct cast *cast, const char *fault, struct error *err)
{
    return error_set(err, ERR_SCHEMA_MISMATCH, "column '%.300s' (%s) has a value %s",
                     cast->to->path, data_type_text(cast->to->type).text, fault);
}

static int cast_numbers(const struct cast *cast, const struct parquet_batch *batch,
                        struct buf *room, const void **ret_values, struct error *err)
{
    const struct parquet_node *leaf = cast->to->node;
    size_t count = batch->value_count;
    void *values =
        buf_reserve(room, count * (sizeof(struct parquet_bytes) + (size_t)leaf->type_length));

    for (size_t i = 0; i < count; i++) {
        __int128_t number = 0;
        bool fits = load_number(cast->from, batch, i, &number);

        if (cast->from_nanos) {
            int64_t rest = (int64_t)number % 1000;
            if (rest != 0 && cast->origin == FILE_UPLOADED)
                return refuse_value(cast, "finer than a microsecond; round it first", err);
            number = (int64_t)number / 1000 - (rest < 0);
        } else if (cast->factor != 1) {
            fits &= !__builtin_mul_overflow(number, cast->factor, &number);
        }
        if (fits && number < cast->least && cast->old_calendar)
            return refuse_value(cast, "so old that Spark's legacy calendar shifts it", err);
        if (!fits || number < cast->least || number > cast->most)
            return refuse_value(cast, "that does not fit", err);
        store_number(leaf, number, values, i, count);
    }
    *ret_values = values;
    return 0;
}

static float load_half(const char *bytes)
{
    unsigned bits = (unsigned char)bytes[0] | (unsigned)(unsigned char)bytes[1] << 8;
    int exponent = (int)(bits >> 10 & 31);
    unsigned fraction = bits & 1023;
    float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                 : exponent == 0 ? ldexpf((float)fraction, -24)
                                 : ldexpf((float)(fraction + 1024), exponent - 25);

    return bits >> 15 ? -size : size;
}

static int cast_reals(const struct cast *cast, const struct parquet_batch *batch, struct buf *room,
                      const void **ret_values, UNUSED struct error *err)
{
    void *values = buf_reserve(room, batch->value_count * sizeof(double));

    for (size_t i = 0; i < batch->value_count; i++) {
        float real = cast->from->type == PARQUET_FLOAT ? batch->values.floats[i]
                                                       : load_half(batch->values.bytes[i].data);
        if (cast->to->type.kind == TYPE_FLOAT)
            ((float *)values)[i] = real;
        else
            ((double *)values)[i] = real;
    }
    *ret_values = values;
    return 0;
}

static bool is_ascii(struct parquet_bytes text)
{
    uint64_t seen = 0;
    size_t at = 0;

    for (uint64_t word = 0; at + sizeof(word) <= text.length; at += sizeof(word)) {
        memcpy(&word, text.data + at, sizeof(word));
        seen |= word;
    }
    for (; at < text.length; at++)
        seen |= (unsigned char)text.data[at];
    return !(seen & UINT64_C(0x8080808080808080));
}

static int64_t count_characters(struct parquet_bytes text)
{
    int64_t count = 0;

    for (size_t i = 0; i < text.length; i++)
        count += (text.data[i] & 0xC0) != 0x80;
    return count;
}

static int check_strings(const struct cast *cast, const struct parquet_batch *batch,
                         UNUSED struct buf *room, const void **ret_values, struct error *err)
{
    int64_t most = cast->origin == FILE_UPLOADED ? cast->to->characters_max : 0;

    for (size_t i = 0; i < batch->value_count; i++) {
        struct parquet_bytes text = batch->values.bytes[i];

        if (!is_ascii(text) && !utf8_valid(text.data, text.length))
            return refuse_value(cast, "that is not valid UTF-8", err);
        if (most > 0 && (int64_t)text.length > most && count_characters(text) > most)
            return error_set(err, ERR_SCHEMA_MISMATCH,
                             "column '%.300s' takes at most %" PRId64
                             " characters, and a value has %" PRId64,
                             cast->to->path, most, count_characters(text));
    }
    *ret_values = batch->values.any;
    return 0;
}

static bool is_safe(const struct file_type *from, struct data_type to)
{
    static const int digits[] = {
        [TYPE_BYTE] = 3, [TYPE_SHORT] = 5, [TYPE_INTEGER] = 10, [TYPE_LONG] = 19};

    if (type_is_integer(from->type.kind) && to.kind == TYPE_DECIMAL)
        return to.precision - to.scale >= digits[from->type.kind];
    /* INT96 does not say whether it has a zone. */
    if (from->node->type == PARQUET_INT96)
        return is_timestamp(to.kind);
    return data_type_equal(from->type, to) || data_type_widens(from->type, to);
}

/* Engines have written these pairs, and read them by the table's type. */
static bool is_misannotated(struct data_type from, struct data_type to)
{
    return (type_is_integer(from.kind) && type_is_integer(to.kind)) ||
           (is_timestamp(from.kind) && is_timestamp(to.kind)) ||
           (from.kind == TYPE_DECIMAL && to.kind == TYPE_DECIMAL && from.scale <= to.scale) ||
           (from.kind == TYPE_BINARY && to.kind == TYPE_STRING) ||
           (from.kind == TYPE_STRING && to.kind == TYPE_BINARY);
}

static __int128_t highest_value(struct data_type type)
{
    switch (type.kind) {
    case TYPE_BYTE:
        return INT8_MAX;
    case TYPE_SHORT:
        return INT16_MAX;
    case TYPE_INTEGER:
    case TYPE_DATE:
        return INT32_MAX;
    case TYPE_DECIMAL:
        return power_of_ten(type.precision) - 1;
    default:
        return INT64_MAX;
    }
}

static void choose_numbers(const struct parquet_file *file, struct data_type from,
                           struct cast *cast)
{
    const struct parquet_node *leaf = cast->to->node;
    struct data_type to = cast->to->type;

    cast->factor = power_of_ten(to.scale - from.scale);
    cast->most = highest_value(to);
    cast->least = -cast->most - (to.kind != TYPE_DECIMAL);
    cast->from_nanos = cast->from->logical.unit == PARQUET_NANOS;
    if (cast->from->logical.unit == PARQUET_MILLIS)
        cast->factor = 1000;
    if (from.kind == TYPE_DATE && to.kind != TYPE_DATE)
        cast->factor = US_PER_DAY;

    cast->old_calendar = (from.kind == TYPE_DATE || is_timestamp(from.kind)) &&
                         footer_has_old_calendar(file, cast->from->type == PARQUET_INT96);
    if (cast->old_calendar)
        cast->least =
            from.kind == TYPE_DATE ? CALENDARS_AGREE_DAY * cast->factor : CALENDARS_AGREE_MICROS;

    bool same_form = cast->from->type == leaf->type && cast->factor == 1 && !cast->from_nanos &&
                     !is_unsigned(cast->from) &&
                     (leaf->type != PARQUET_FIXED_LEN_BYTE_ARRAY ||
                      cast->from->type_length == leaf->type_length);
    bool fills_its_bits = to.kind > TYPE_SHORT && to.kind != TYPE_DECIMAL;
    bool trusted = cast->origin == FILE_STORED && highest_value(from) <= cast->most;

    if (!same_form || cast->old_calendar || !(fills_its_bits || trusted))
        cast->run = cast_numbers;
}

bool cast_choose(const struct parquet_file *file, enum file_origin origin,
                 const struct file_type *from, const struct layout_field *to, struct cast *ret_cast)
{
    struct cast cast = {.from = from->node, .to = to, .origin = origin};
    enum type_kind kind = from->type.kind;

    if (!is_safe(from, to->type) &&
        !(origin == FILE_STORED && is_misannotated(from->type, to->type)))
        return false;
    if (to->type.kind == TYPE_STRING)
        cast.run = origin == FILE_UPLOADED || kind != TYPE_STRING ? check_strings : NULL;
    else if (kind == TYPE_FLOAT || kind == TYPE_DOUBLE)
        cast.run = from->node->type != to->node->type ? cast_reals : NULL;
    else if (to->type.kind != TYPE_BINARY && to->type.kind != TYPE_BOOLEAN)
        choose_numbers(file, from->type, &cast);
    *ret_cast = cast;
    return true;
}
