#include "proto/scalar_json.h"

#include <endian.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "lib/byte_mask.h"
#include "lib/clock.h"
#include "lib/parquet/batch.h"
#include "lib/text.h"
#include "proto/schema.h"

#define CONTROL_ESCAPE_BYTES 6
#define NUMBER_BYTES_MAX 48
#define JULIAN_EPOCH_DAY 2440588
/* 0001-01-01 and 9999-12-31, as days since the epoch. */
#define DAY_MIN (-719162)
#define DAY_MAX 2932896
/* Below this, a double times a million is still an exact integer's neighbour. */
#define SHORT_REAL_MAX 1e9

/* For ASCII without control characters, which is nearly all text in a log. Returns how much of
 * `text` it took. */
static size_t write_printable(struct buf *out, struct span text)
{
    char *start = buf_reserve(out, 2 * text.length);
    char *to = start;
    size_t at = 0;

    for (; text.length - at >= BLOCK_BYTES; at += BLOCK_BYTES, to += BLOCK_BYTES) {
        const char *from = text.data + at;
        byte_block block = block_at(from);
        unsigned escaped = mask_of((block == '"') | (block == '\\'));

        if (mask_unprintable(block) || (escaped && text.length - at < 2 * BLOCK_BYTES))
            break;
        memcpy(to, from, BLOCK_BYTES);
        for (; escaped; escaped &= escaped - 1) {
            *(to++ + mask_first(escaped)) = '\\';
            memcpy(to + mask_first(escaped), from + mask_first(escaped), BLOCK_BYTES);
        }
    }
    buf_commit(out, (size_t)(to - start));
    return at;
}

bool string_write(struct buf *out, struct span text)
{
    size_t before = out->length;
    unsigned char seen = 0;

    buf_putc(out, '"');
    size_t at = write_printable(out, text);
    struct span rest = {text.data + at, text.length - at};
    char *start = buf_reserve(out, CONTROL_ESCAPE_BYTES * rest.length + 1);
    char *to = start;

    for (size_t i = 0; i < rest.length; i++) {
        unsigned char byte = (unsigned char)rest.data[i];

        seen |= byte;
        if (byte < ' ') {
            hex_encode(&byte, 1, mempcpy(to, "\\u00", strlen("\\u00")));
            to += CONTROL_ESCAPE_BYTES;
            continue;
        }
        if (byte == '"' || byte == '\\')
            *to++ = '\\';
        *to++ = (char)byte;
    }
    *to++ = '"';
    buf_commit(out, (size_t)(to - start));
    if (seen < 0x80 || utf8_valid(rest.data, rest.length))
        return true;
    buf_truncate(out, before);
    return false;
}

/* Engines let any bytes into a string, and mend them in the same way when they write JSON. */
static void write_mended(struct buf *out, struct span text)
{
    CLEANUP(buf_done) struct buf mended = {0};

    for (size_t at = 0; at < text.length;) {
        size_t longest = MIN(text.length - at, 4);
        size_t length = 1;

        while (length <= longest && !utf8_valid(text.data + at, length))
            length++;
        if (length <= longest)
            buf_append(&mended, text.data + at, length);
        else
            buf_puts(&mended, "\xEF\xBF\xBD");
        at += length <= longest ? length : 1;
    }
    string_write(out, span_of_buf(&mended));
}

/* `scale` is at most DECIMAL_DIGITS_MAX. */
static void write_decimal(struct buf *out, __int128_t unscaled, int scale)
{
    char text[NUMBER_BYTES_MAX];
    char *end = text + sizeof(text);
    char *at = end;
    __uint128_t large = unscaled < 0 ? -(__uint128_t)unscaled : (__uint128_t)unscaled;

    for (; large > UINT64_MAX; large /= 10)
        *--at = (char)('0' + large % 10);
    for (uint64_t small = (uint64_t)large; small > 0 || end - at <= scale; small /= 10)
        *--at = (char)('0' + small % 10);
    if (unscaled < 0)
        buf_putc(out, '-');
    buf_append(out, at, (size_t)(end - at - scale));
    if (scale > 0) {
        buf_putc(out, '.');
        buf_append(out, end - scale, (size_t)scale);
    }
}

/* A float comes here widened, so its digits are right for a column that has become a double too. */
static bool write_real(struct buf *out, double real, enum scalar_use use)
{
    if (!isfinite(real)) {
        const char *infinity = real < 0 ? "-Infinity" : "Infinity";
        if (use == SCALAR_PARTITION)
            buf_puts(out, isnan(real) ? "NaN" : infinity);
        return use == SCALAR_PARTITION;
    }
    if (real == 0) {
        buf_puts(out, signbit(real) ? "-0.0" : "0.0");
        return true;
    }
    /* Division rounds as parsing does, so if it gives the value back, the short digits will. */
    if (fabs(real) < SHORT_REAL_MAX) {
        int64_t unscaled = (int64_t)(real * 1e6 + (real < 0 ? -0.5 : 0.5));
        int scale = 6;

        if ((double)unscaled / 1e6 == real) {
            for (; scale > 1 && unscaled % 10 == 0; scale--)
                unscaled /= 10;
            write_decimal(out, unscaled, scale);
            return true;
        }
    }
    char *text = buf_reserve(out, NUMBER_BYTES_MAX);
    buf_commit(out, (size_t)snprintf(text, NUMBER_BYTES_MAX, "%.17g", real));
    return true;
}

static char *put_digits(char *to, char before, int64_t number, int width)
{
    *to++ = before;
    for (int i = width - 1; i >= 0; i--, number /= 10)
        to[i] = (char)('0' + number % 10);
    return to + width;
}

enum moment_form {
    MOMENT_DATE,
    MOMENT_UTC,
    MOMENT_LOCAL,
    MOMENT_LOCAL_PARTITION,
};

static bool write_moment(struct buf *out, __int128_t micros, enum moment_form form)
{
    if (micros < DAY_MIN * US_PER_DAY || micros >= (DAY_MAX + 1) * US_PER_DAY)
        return false;
    int64_t fraction = ((int64_t)micros - DAY_MIN * US_PER_DAY) % US_PER_SECOND;
    time_t seconds = ((int64_t)micros - fraction) / US_PER_SECOND;
    char text[NUMBER_BYTES_MAX];
    struct tm parts;

    gmtime_r(&seconds, &parts);
    char *to = put_digits(text, '"', parts.tm_year + 1900, 4);
    to = put_digits(to, '-', parts.tm_mon + 1, 2);
    to = put_digits(to, '-', parts.tm_mday, 2);
    if (form != MOMENT_DATE) {
        to = put_digits(to, form == MOMENT_LOCAL_PARTITION ? ' ' : 'T', parts.tm_hour, 2);
        to = put_digits(to, ':', parts.tm_min, 2);
        to = put_digits(to, ':', parts.tm_sec, 2);
        to = put_digits(to, '.', fraction, 6);
        if (fraction % 1000 == 0 && form != MOMENT_LOCAL_PARTITION)
            to -= 3;
    }
    if (form == MOMENT_UTC)
        *to++ = 'Z';
    *to++ = '"';
    buf_append(out, text, (size_t)(to - text));
    return true;
}

/* Delta's timestamps end at microseconds, so finer ones are rounded outwards. */
static __int128_t micros_of_nanos(int64_t nanos, enum scalar_use use)
{
    int64_t rest = nanos % 1000;

    return nanos / 1000 + (use == SCALAR_MAXIMUM ? rest > 0 : -(rest < 0));
}

static bool write_timestamp(struct buf *out, struct parquet_logical logical, int64_t number,
                            enum scalar_use use)
{
    enum moment_form local = use == SCALAR_PARTITION ? MOMENT_LOCAL_PARTITION : MOMENT_LOCAL;
    __int128_t micros = number;

    if (logical.unit == PARQUET_MILLIS)
        micros *= 1000;
    else if (logical.unit == PARQUET_NANOS)
        micros = micros_of_nanos(number, use);
    return write_moment(out, micros, logical.is_utc ? MOMENT_UTC : local);
}

static bool write_int96(struct buf *out, struct span value, enum scalar_use use)
{
    uint64_t nanos = 0;
    uint32_t julian_day = 0;

    memcpy(&nanos, value.data, sizeof(nanos));
    memcpy(&julian_day, value.data + sizeof(nanos), sizeof(julian_day));
    __int128_t day = (__int128_t)le32toh(julian_day) - JULIAN_EPOCH_DAY;
    return write_moment(out, day * US_PER_DAY + micros_of_nanos((int64_t)le64toh(nanos), use),
                        MOMENT_UTC);
}

static bool write_integer(struct buf *out, const struct parquet_node *leaf, int64_t number,
                          enum scalar_use use)
{
    struct parquet_logical logical = leaf->logical;
    uint64_t bits = leaf->type == PARQUET_INT32 ? (uint32_t)number : (uint64_t)number;

    switch (logical.kind) {
    case PARQUET_LOGICAL_NONE:
        write_decimal(out, number, 0);
        return true;
    case PARQUET_LOGICAL_INTEGER:
        write_decimal(out, logical.is_signed ? (__int128_t)number : (__int128_t)bits, 0);
        return true;
    case PARQUET_LOGICAL_DECIMAL:
        if (logical.scale <= DECIMAL_DIGITS_MAX)
            write_decimal(out, number, logical.scale);
        return logical.scale <= DECIMAL_DIGITS_MAX;
    case PARQUET_LOGICAL_DATE:
        return write_moment(out, (__int128_t)number * US_PER_DAY, MOMENT_DATE);
    case PARQUET_LOGICAL_TIMESTAMP:
        /* Some writers give a field such as `modificationTime` this type. */
        if (use != SCALAR_FIELD || logical.unit != PARQUET_MILLIS)
            return write_timestamp(out, logical, number, use);
        write_decimal(out, number, 0);
        return true;
    default:
        return false;
    }
}

static bool write_long_decimal(struct buf *out, struct span value, int scale)
{
    __int128_t unscaled = 0;

    if (scale > DECIMAL_DIGITS_MAX ||
        !load_long_decimal((struct parquet_bytes){value.data, value.length}, &unscaled))
        return false;
    write_decimal(out, unscaled, scale);
    return true;
}

static bool write_bytes(struct buf *out, const struct parquet_node *leaf, struct span value,
                        enum scalar_use use)
{
    if (leaf->logical.kind == PARQUET_LOGICAL_DECIMAL)
        return write_long_decimal(out, value, leaf->logical.scale);
    if (use == SCALAR_MINIMUM || use == SCALAR_MAXIMUM)
        return leaf->logical.kind == PARQUET_LOGICAL_STRING && string_write(out, value);
    if (!string_write(out, value))
        write_mended(out, value);
    return true;
}

static bool write_value(struct buf *out, const struct parquet_node *leaf, struct span value,
                        enum scalar_use use)
{
    union {
        int32_t int32;
        int64_t int64;
        float single;
        double real;
    } number = {0};

    memcpy(&number, value.data, MIN(value.length, sizeof(number)));
    switch (leaf->type) {
    case PARQUET_BOOLEAN:
        buf_puts(out, value.data[0] ? "true" : "false");
        return true;
    case PARQUET_INT32:
        return write_integer(out, leaf, number.int32, use);
    case PARQUET_INT64:
        return write_integer(out, leaf, number.int64, use);
    case PARQUET_INT96:
        return write_int96(out, value, use);
    case PARQUET_FLOAT:
        return write_real(out, number.single, use);
    case PARQUET_DOUBLE:
        return write_real(out, number.real, use);
    default:
        return write_bytes(out, leaf, value, use);
    }
}

bool scalar_write(struct buf *out, const struct parquet_node *leaf, struct span value,
                  enum scalar_use use)
{
    size_t start = out->length;

    if (!write_value(out, leaf, value, use))
        return false;
    if (use == SCALAR_PARTITION && out->data[start] != '"') {
        size_t length = out->length - start;

        buf_puts(out, "\"\"");
        memmove(out->data + start + 1, out->data + start, length);
        out->data[start] = '"';
    }
    return true;
}
