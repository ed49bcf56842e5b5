#include "proto/data/hive.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/text.h"
#include "proto/partition.h"

#define DATE_LENGTH (sizeof("2000-01-01") - 1)

bool hive_is_hidden(const char *key)
{
    for (const char *part = key;; part++) {
        size_t length = strcspn(part, "/");
        bool is_partition = part[length] == '/' && memchr(part, '=', length);

        if (*part == '.' || (*part == '_' && !is_partition))
            return true;
        part += length;
        if (*part == '\0')
            return text_ends_with(key, "._COPYING_");
    }
}

/* A `%` that starts no escape stands for itself. False if the result is not text. */
static bool unescape(const char *at, const char *end, struct buf *out)
{
    for (; at < end; at++) {
        if (*at == '%' && end - at > 2 && hex_digit(at[1]) >= 0 && hex_digit(at[2]) >= 0) {
            buf_putc(out, (char)(hex_digit(at[1]) * 16 + hex_digit(at[2])));
            at += 2;
        } else {
            buf_putc(out, *at);
        }
    }
    return strlen(buf_text(out)) == out->length && utf8_valid(buf_text(out), out->length);
}

int hive_partition_parse(const char *key, json_t **ret_values, struct error *err)
{
    json_auto_t *values = json_object();

    for (const char *end; (end = strchr(key, '/')); key = end + 1) {
        CLEANUP(buf_done) struct buf name = {0};
        CLEANUP(buf_done) struct buf value = {0};
        const char *equals = memchr(key, '=', (size_t)(end - key));

        if (!equals || equals == key)
            continue;
        if (!unescape(key, equals, &name) || !unescape(equals + 1, end, &value))
            return error_set(err, ERR_INVALID_ARGUMENT,
                             "a folder's name has an escape for NUL, or for what is not UTF-8");
        if (json_object_get(values, name.data))
            return error_set(err, ERR_SCHEMA_MISMATCH, "its folders name the column '%.200s' twice",
                             name.data);
        bool is_null = value.length == 0 || text_equal(value.data, NULL_FOLDER);
        json_object_set_new(values, name.data, is_null ? json_null() : json_string(value.data));
    }
    *ret_values = TAKE(values);
    return 0;
}

static bool gives_back(enum type_kind kind, const char *text)
{
    json_auto_t *spelled = hive_value_spell((struct data_type){.kind = kind}, text);

    return text_equal(json_string_value(spelled), text);
}

enum type_kind hive_type_widen(enum type_kind so_far, const char *text)
{
    bool is_first = so_far == TYPE_VOID;

    if ((is_first || so_far == TYPE_INTEGER) && gives_back(TYPE_INTEGER, text))
        return TYPE_INTEGER;
    if ((is_first || type_is_integer(so_far)) && gives_back(TYPE_LONG, text))
        return TYPE_LONG;
    if ((is_first || so_far == TYPE_DATE) && gives_back(TYPE_DATE, text))
        return TYPE_DATE;
    return TYPE_STRING;
}

/* `canonical` is 0, or digits and a power of ten that the scale can hold. */
static json_t *spell_decimal(const char *canonical, int scale)
{
    CLEANUP(buf_done) struct buf digits = {0};
    bool negative = *canonical == '-';
    const char *first = canonical + negative;
    int count = (int)strcspn(first, "e");
    int zeros = first[count] ? (int)strtol(first + count + 1, NULL, 10) + scale : 0;

    for (int length = count + zeros; length <= scale; length++)
        buf_putc(&digits, '0');
    buf_append(&digits, first, (size_t)count);
    while (zeros-- > 0)
        buf_putc(&digits, '0');
    int whole = (int)digits.length - scale;
    return json_sprintf("%s%.*s%s%s", negative ? "-" : "", whole, digits.data, scale ? "." : "",
                        digits.data + whole);
}

static json_t *spell_time(enum type_kind kind, const char *text)
{
    struct parsed_time time;

    if (!time_parse(text, &time) || (time.has_zone && kind != TYPE_TIMESTAMP))
        return NULL;
    int64_t micros = (time.epoch_us % 1000000 + 1000000) % 1000000;
    struct time_text second = time_format((time.epoch_us - micros) / 1000);

    /* Engines read only years of four digits. */
    if (strchr(second.text, 'T') != second.text + DATE_LENGTH || second.text[0] == '-')
        return NULL;
    second.text[DATE_LENGTH] = '\0';
    if (kind == TYPE_DATE)
        return json_string(second.text);
    return json_sprintf("%s%c%.8s.%06" PRId64 "%s", second.text, kind == TYPE_TIMESTAMP ? 'T' : ' ',
                        second.text + DATE_LENGTH + 1, micros, kind == TYPE_TIMESTAMP ? "Z" : "");
}

static json_t *spell_real(const char *text)
{
    double value = strtod(text, NULL);

    if (isinf(value))
        return json_string(value < 0 ? "-Infinity" : "Infinity");
    return json_string(isnan(value) ? "NaN" : text);
}

json_t *hive_value_spell(struct data_type type, const char *text)
{
    CLEANUP(buf_done) struct buf canonical = {0};

    if (!partition_value_canonical(type, text, &canonical))
        return NULL;
    switch (type.kind) {
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return spell_real(text);
    case TYPE_DECIMAL:
        return spell_decimal(buf_text(&canonical), type.scale);
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        return spell_time(type.kind, text);
    case TYPE_BOOLEAN:
        return json_string(canonical.data[0] == 't' ? "true" : "false");
    default:
        return json_string(buf_text(&canonical));
    }
}
