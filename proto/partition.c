#include "proto/partition.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "lib/clock.h"
#include "lib/text.h"

#define DIGITS "0123456789"
#define EXPONENT_MAX 10000

static const char *skip_plus(const char *text)
{
    return text + (text[0] == '+' && isdigit((unsigned char)text[1]));
}

static bool canonical_integer(enum type_kind kind, const char *text, struct buf *out)
{
    static const int64_t highest[] = {[TYPE_BYTE] = INT8_MAX,
                                      [TYPE_SHORT] = INT16_MAX,
                                      [TYPE_INTEGER] = INT32_MAX,
                                      [TYPE_LONG] = INT64_MAX};
    int64_t value = 0;

    if (!text_to_int64(skip_plus(text), &value) || value > highest[kind] ||
        value < -highest[kind] - 1)
        return false;
    buf_printf(out, "%" PRId64, value);
    return true;
}

static bool canonical_real(enum type_kind kind, const char *text, struct buf *out)
{
    char *end = NULL;
    double value = kind == TYPE_FLOAT ? strtof(text, &end) : strtod(text, &end);
    bool in_digits = text[strspn(text, DIGITS "+-.eE")] == '\0';

    /* strtod() also takes spaces, hexadecimal, `nan(...)` and numbers that overflow. */
    if (*end != '\0' || in_digits != (bool)isfinite(value) || strpbrk(text, " \t\n\v\f\r(xX"))
        return false;
    if (isnan(value))
        buf_puts(out, "nan");
    else
        buf_printf(out, "%a", value == 0 ? 0.0 : value);
    return true;
}

/* As the significant digits and a power of ten. */
static bool canonical_decimal(struct data_type type, const char *text, struct buf *out)
{
    CLEANUP(buf_done) struct buf digits = {0};
    bool negative = *text == '-';
    int64_t exponent = 0;

    text += negative || *text == '+';
    size_t whole = strspn(text, DIGITS);
    buf_append(&digits, text, whole);
    text += whole + (text[whole] == '.');
    size_t fraction = strspn(text, DIGITS);
    buf_append(&digits, text, fraction);
    text += fraction;
    if (digits.length == 0)
        return false;
    if (*text != '\0' &&
        (tolower((unsigned char)*text) != 'e' || !text_to_int64(skip_plus(text + 1), &exponent) ||
         exponent < -EXPONENT_MAX || exponent > EXPONENT_MAX))
        return false;

    const char *first = digits.data + strspn(digits.data, "0");
    int64_t count = (int64_t)strlen(first);
    for (exponent -= (int64_t)fraction; count > 0 && first[count - 1] == '0'; count--)
        exponent++;
    if (count == 0) {
        buf_putc(out, '0');
        return true;
    }
    if (-exponent > type.scale || count + exponent > type.precision - type.scale)
        return false;
    buf_printf(out, "%s%.*se%" PRId64, negative ? "-" : "", (int)count, first, exponent);
    return true;
}

static bool canonical_time(enum type_kind kind, const char *text, struct buf *out)
{
    struct parsed_time time;

    if (!time_parse(text, &time) || (kind == TYPE_DATE && time.has_time))
        return false;
    buf_printf(out, "%" PRId64, time.epoch_us);
    return true;
}

bool partition_value_canonical(struct data_type type, const char *text, struct buf *out)
{
    if (!text || *text == '\0')
        return true;
    switch (type.kind) {
    case TYPE_BYTE:
    case TYPE_SHORT:
    case TYPE_INTEGER:
    case TYPE_LONG:
        return canonical_integer(type.kind, text, out);
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return canonical_real(type.kind, text, out);
    case TYPE_DECIMAL:
        return canonical_decimal(type, text, out);
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        return canonical_time(type.kind, text, out);
    case TYPE_BOOLEAN:
        buf_putc(out, (char)tolower((unsigned char)*text));
        return strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0;
    case TYPE_STRING:
    case TYPE_BINARY:
        buf_puts(out, text);
        return true;
    default:
        return false;
    }
}

/* What follows a start of the given shape, in which `0` stands for any digit, or NULL. */
static const char *after_shape(const char *text, const char *shape)
{
    for (; *shape; shape++, text++)
        if (*shape == '0' ? !isdigit((unsigned char)*text) : *text != *shape)
            return NULL;
    return text;
}

static bool is_timestamp_ending(const char *rest, const char *zone)
{
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, DIGITS);
    return text_equal(rest, zone);
}

/* delta-rs reads a decimal only if it is written with the column's scale. */
static bool has_scale(const char *text, int scale)
{
    const char *point = strchr(text, '.');
    const char *power = strpbrk(text, "eE");
    int64_t exponent = 0;

    if (power && !text_to_int64(skip_plus(power + 1), &exponent))
        return false;
    return (point ? (int64_t)strspn(point + 1, DIGITS) : 0) - exponent == scale;
}

/* Engines read fewer spellings than compare equal. Returns the one to use, or NULL if a valid
 * `text` has it. */
static const char *spelling_wanted(struct data_type type, const char *text)
{
    bool local = is_timestamp_ending(after_shape(text, "0000-00-00 00:00:00"), "");

    switch (type.kind) {
    case TYPE_DATE:
        return after_shape(text, "0000-00-00") ? NULL : "YYYY-MM-DD";
    case TYPE_TIMESTAMP_NTZ:
        return local ? NULL : "YYYY-MM-DD HH:MM:SS[.ffffff]";
    case TYPE_TIMESTAMP:
        if (local || is_timestamp_ending(after_shape(text, "0000-00-00T00:00:00"), "Z"))
            return NULL;
        return "YYYY-MM-DDTHH:MM:SS[.ffffff]Z or YYYY-MM-DD HH:MM:SS[.ffffff]";
    case TYPE_DECIMAL:
        return has_scale(text, type.scale) ? NULL : "a number with exactly the type's scale";
    default:
        return NULL;
    }
}

static int check_value(const struct partition_column *column, const json_t *value,
                       struct error *err)
{
    CLEANUP(buf_done) struct buf canonical = {0};
    const char *text = json_string_value(value);

    if (!value)
        return error_set(err, ERR_INVALID_COMMIT, "the key '%.200s' is missing",
                         column->physical_name);
    if (!text || *text == '\0')
        return column->nullable ? 0 : error_set(err, ERR_INVALID_COMMIT, "it cannot be null");
    if (!partition_value_canonical(column->type, text, &canonical))
        return error_set(err, ERR_INVALID_COMMIT, "'%.100s' is not a valid %s", text,
                         column->type_name);

    const char *wanted = spelling_wanted(column->type, text);
    if (wanted)
        return error_set(err, ERR_INVALID_COMMIT, "write the %s '%.100s' as %s", column->type_name,
                         text, wanted);
    return 0;
}

int partition_values_check(const struct partition_column *columns, size_t count,
                           const json_t *values, struct error *err)
{
    const char *key = NULL;
    json_t *value = NULL;

    for (size_t i = 0; i < count; i++)
        if (check_value(&columns[i], json_object_get(values, columns[i].physical_name), err) < 0)
            return error_wrap(err, "'partitionValues': partition column '%.200s'", columns[i].name);
    if (json_object_size(values) == count)
        return 0;

    json_object_foreach ((json_t *)values, key, value) {
        size_t i = 0;
        while (i < count && !text_equal(columns[i].physical_name, key))
            i++;
        if (i == count)
            return error_set(err, ERR_INVALID_COMMIT,
                             "'partitionValues': '%.200s' is not a partition column", key);
    }
    return 0;
}
