#include "proto/predicate/value.h"

#include <math.h>
#include <strings.h>

#include "lib/clock.h"
#include "lib/text.h"
#include "proto/predicate/number.h"

#define NUMBER_MAX ((__int128)(~(unsigned __int128)0 >> 1))
#define SCALAR_BYTES_MAX 512

/* A double prints in at most this many digits. */
#define DOUBLE_DIGITS_MAX 17
/* A writer that converts to a double, scales and prints keeps at least this many of the 53 bits. */
#define DOUBLE_BITS_KEPT 49

#define ZONE_OFFSET_US_MAX (18 * 60 * US_PER_MINUTE)
/* Until 1973 some zones had offsets with seconds, which Spark leaves out of a bound. */
#define ODD_OFFSETS_END_US (1096 * US_PER_DAY)

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

/* A number or a time with a terminator, for the C library. */
struct scalar {
    char text[SCALAR_BYTES_MAX];
};

static bool scalar_copy(struct span text, struct scalar *scalar)
{
    if (text.length == 0 || text.length >= sizeof(scalar->text) ||
        memchr(text.data, '\0', text.length))
        return false;
    memcpy(scalar->text, text.data, text.length);
    scalar->text[text.length] = '\0';
    return true;
}

int value_compare(const struct value *a, const struct value *b)
{
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;

    size_t shared = MIN(a->text.length, b->text.length);
    int order = shared > 0 ? memcmp(a->text.data, b->text.data, shared) : 0;
    if (order != 0)
        return order;
    if (a->text.length < b->text.length)
        return a->above ? 1 : -1;
    if (a->text.length > b->text.length)
        return b->above ? -1 : 1;
    return a->above - b->above;
}

static struct interval between(__int128 low, __int128 high)
{
    return (struct interval){{.number = low}, {.number = high}};
}

static void widen(struct interval *interval, __int128 margin)
{
    interval->low.number -= margin;
    interval->high.number += margin;
}

struct interval interval_whole(const struct domain *domain)
{
    if (type_is_real(domain->type.kind))
        return between(-RANK_INFINITY, RANK_INFINITY);
    if (domain->type.kind == TYPE_BOOLEAN)
        return between(false, true);
    return between(-NUMBER_MAX, NUMBER_MAX);
}

static bool spells(struct span text, const char *word)
{
    return text.length == strlen(word) && strncasecmp(text.data, word, text.length) == 0;
}

static bool read_boolean(struct span text, struct interval *ret_interval)
{
    bool yes = spells(text, "true") || spells(text, "1");

    *ret_interval = between(yes, yes);
    return yes || spells(text, "false") || spells(text, "0");
}

static int64_t rank_of(double real)
{
    double size = fabs(real);
    int64_t bits = 0;

    if (isnan(real))
        return RANK_NAN;
    memcpy(&bits, &size, sizeof(bits));
    return real < 0 ? -bits : bits;
}

/* A text such as 0.1 names one float and another double. */
static bool read_real(struct span text, bool as_float, bool as_double,
                      struct interval *ret_interval)
{
    struct scalar scalar;
    char *end = NULL;

    if (!scalar_copy(text, &scalar) || strpbrk(scalar.text, "xX("))
        return false;
    int64_t one = rank_of(as_float ? strtof(scalar.text, &end) : strtod(scalar.text, &end));
    int64_t other = as_float && as_double ? rank_of(strtod(scalar.text, NULL)) : one;
    *ret_interval = between(MIN(one, other), MAX(one, other));
    return *end == '\0';
}

static bool read_stored_real(const struct domain *domain, struct span text,
                             struct interval *ret_interval)
{
    bool is_float = domain->type.kind == TYPE_FLOAT;

    return read_real(text, is_float || domain->was_float, !is_float, ret_interval);
}

static bool read_exact(struct span text, int scale, struct interval *ret_interval)
{
    struct scaled number;

    if (!scaled_parse(text, scale, &number))
        return false;
    ret_interval->low = (struct value){.number = number.floor, .above = !number.exact};
    ret_interval->high = ret_interval->low;
    return true;
}

/* Writers print integers in full, but delta-rs takes decimals through a double. */
static bool may_be_rounded(struct data_type type, struct span text, const struct scaled *number)
{
    struct scaled whole;

    if (type.kind != TYPE_DECIMAL)
        return !number->plain;
    if (!number->exact || number->significant_digits <= DOUBLE_DIGITS_MAX)
        return true;
    return scaled_parse(text, 0, &whole) && whole.exact &&
           (__int128)(double)whole.floor == whole.floor;
}

static bool read_exact_bound(struct data_type type, struct span text, struct interval *ret_interval)
{
    struct scaled number;

    if (!scaled_parse(text, type.scale, &number) || (!number.exact && type.kind != TYPE_DECIMAL))
        return false;
    *ret_interval = between(number.nearest, number.nearest);
    if (may_be_rounded(type, text, &number))
        widen(ret_interval, MAX(number.nearest, -number.nearest) >> DOUBLE_BITS_KEPT);
    /* A decimal cast to 64 bits stops at these. */
    if (type.kind == TYPE_DECIMAL && spells(text, "9223372036854775807"))
        ret_interval->high.number = NUMBER_MAX;
    if (type.kind == TYPE_DECIMAL && spells(text, "-9223372036854775808"))
        ret_interval->low.number = -NUMBER_MAX;
    return true;
}

static bool has_offset(const char *text, const struct parsed_time *time)
{
    static const char *const utc[] = {"Z", "z", "UTC", "utc", "+00", "+0000", "+00:00"};

    for (size_t i = 0; i < ARRAY_LEN(utc); i++)
        if (text_ends_with(text, utc[i]))
            return false;
    return time->has_zone;
}

static bool read_time_literal(enum type_kind type, enum literal_kind kind, const char *text,
                              struct interval *ret_interval)
{
    const char *point = strchr(text, '.');
    struct parsed_time time;

    if (!time_parse(text, &time) || (type != TYPE_TIMESTAMP && has_offset(text, &time)))
        return false;
    *ret_interval = between(time.epoch_us, time.epoch_us);
    /* Some engines drop the digits beyond microseconds, and some drop a string's time of day. */
    ret_interval->high.above = point && strspn(point + 1, "0123456789") > strlen("ffffff");
    if (type == TYPE_DATE && kind == LITERAL_STRING)
        ret_interval->low.number -= (time.epoch_us % US_PER_DAY + US_PER_DAY) % US_PER_DAY;
    return true;
}

static bool read_stored_time(enum type_kind type, struct span text, struct interval *ret_interval)
{
    struct parsed_time time;
    struct scalar scalar;

    if (!scalar_copy(text, &scalar) || !time_parse(scalar.text, &time) ||
        (type == TYPE_DATE && time.has_time))
        return false;
    *ret_interval = between(time.epoch_us, time.epoch_us);
    if (type == TYPE_TIMESTAMP ? !time.has_zone : has_offset(scalar.text, &time))
        widen(ret_interval, ZONE_OFFSET_US_MAX);
    else if (time.epoch_us < ODD_OFFSETS_END_US && has_offset(scalar.text, &time))
        widen(ret_interval, US_PER_MINUTE);
    return true;
}

static bool read_timestamp_bound(enum type_kind type, struct span text,
                                 struct interval *ret_interval)
{
    if (!read_stored_time(type, text, ret_interval))
        return false;
    if ((int64_t)ret_interval->high.number % US_PER_MS != 0)
        return true;
    ret_interval->high.number += US_PER_MS - 1;
    /* A division cuts towards zero, which before 1970 is upwards. */
    if (ret_interval->low.number <= 0)
        ret_interval->low.number -= US_PER_MS - 1;
    return true;
}

static bool cut_suffix(struct span *text, const char *suffix)
{
    size_t length = strlen(suffix);

    if (text->length < length || memcmp(text->data + text->length - length, suffix, length) != 0)
        return false;
    text->length -= length;
    return true;
}

/* The log does not say at what length a writer cut its strings, so any bound may be a prefix. What
 * Spark appends to a maximum does not always sort above what it cut. */
static struct interval string_bound(struct span text)
{
    /* Older Spark can cut a surrogate pair in two, and writes the half as a question mark. */
    cut_suffix(&text, "?" REPLACEMENT_CHARACTER);
    while (cut_suffix(&text, REPLACEMENT_CHARACTER) || cut_suffix(&text, "\x7F") ||
           cut_suffix(&text, "\xF4\x8F\xBF\xBF"))
        continue;
    return (struct interval){{.text = text}, {.text = text, .above = true}};
}

bool interval_of_literal(const struct domain *domain, enum literal_kind kind, const char *text,
                         struct interval *ret_interval)
{
    enum type_kind type = domain->type.kind;
    bool untyped = kind == LITERAL_STRING || kind == LITERAL_NUMBER;
    struct span span = span_of(text);

    if (type_is_integer(type) || type == TYPE_DECIMAL)
        return untyped && read_exact(span, domain->type.scale, ret_interval);
    if (type_is_real(type))
        return untyped && read_real(span, type == TYPE_FLOAT, true, ret_interval);
    if (type == TYPE_BOOLEAN)
        return read_boolean(span, ret_interval);
    if (type == TYPE_DATE || type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMP_NTZ)
        return read_time_literal(type, kind, text, ret_interval);
    *ret_interval = (struct interval){{.text = span}, {.text = span}};
    return untyped && (type == TYPE_STRING || type == TYPE_BINARY);
}

bool interval_of_partition(const struct domain *domain, struct span text,
                           struct interval *ret_interval)
{
    enum type_kind type = domain->type.kind;

    if (type_is_integer(type) || type == TYPE_DECIMAL)
        return read_exact(text, domain->type.scale, ret_interval) && !ret_interval->low.above;
    if (type_is_real(type))
        return read_stored_real(domain, text, ret_interval);
    if (type == TYPE_BOOLEAN)
        return read_boolean(text, ret_interval);
    if (type == TYPE_DATE || type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMP_NTZ)
        return read_stored_time(type, text, ret_interval);
    *ret_interval = (struct interval){{.text = text}, {.text = text}};
    return type == TYPE_STRING || type == TYPE_BINARY;
}

bool interval_of_bound(const struct domain *domain, struct span text, struct interval *ret_interval)
{
    enum type_kind type = domain->type.kind;

    if (type_is_integer(type) || type == TYPE_DECIMAL)
        return read_exact_bound(domain->type, text, ret_interval);
    if (type == TYPE_TIMESTAMP || type == TYPE_TIMESTAMP_NTZ)
        return read_timestamp_bound(type, text, ret_interval);
    if (type != TYPE_STRING)
        return interval_of_partition(domain, text, ret_interval);
    *ret_interval = string_bound(text);
    return true;
}
