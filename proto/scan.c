#include "proto/scan.h"

#include <math.h>

#include "lib/byte_mask.h"
#include "lib/text.h"

#define REPLACEMENT_CHARACTER 0xFFFDU
#define UNICODE_ESCAPE_LENGTH 6

static bool fail(struct scan *scan, const char *problem)
{
    if (!scan->problem)
        scan->problem = problem;
    scan->at = scan->end;
    return false;
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

struct scan scan_start(struct span text)
{
    const char *data = text.data ? text.data : "";

    return (struct scan){.at = data, .end = data + text.length};
}

char scan_peek(struct scan *scan)
{
    for (; scan->at < scan->end; scan->at++) {
        char byte = *scan->at;
        if (byte > ' ' || (byte != ' ' && byte != '\t' && byte != '\r' && byte != '\n'))
            return byte;
    }
    return '\0';
}

static bool take(struct scan *scan, char wanted)
{
    if (scan_peek(scan) != wanted)
        return false;
    scan->at++;
    return true;
}

/* Skips towards the first quote, backslash, control character or byte beyond ASCII. It passes most
 * escaped quotes too, of which statistics have one every few bytes. */
static inline const char *skip_plain(const char *at, const char *end)
{
    for (; end - at >= BLOCK_BYTES; at += BLOCK_BYTES) {
        byte_block block = block_at(at);
        unsigned quotes = mask_of(block == '"'), slashes = mask_of(block == '\\');
        unsigned pairs = slashes & quotes >> 1;
        unsigned stops = (quotes ^ pairs << 1) | (slashes ^ pairs) | mask_unprintable(block);

        if (stops)
            return at + mask_first(stops);
    }
    while (at < end && *at != '"' && *at != '\\' && (signed char)*at >= ' ')
        at++;
    return at;
}

/* The code unit of the `\uXXXX` at `at`, or -1. */
static int code_unit(const char *at, const char *end)
{
    int unit = 0;

    if (end - at < UNICODE_ESCAPE_LENGTH || at[0] != '\\' || at[1] != 'u')
        return -1;
    for (int i = 2; i < UNICODE_ESCAPE_LENGTH; i++) {
        int digit = hex_digit(at[i]);
        if (digit < 0)
            return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

/* What a backslash and `letter` stand for, or 0. */
static char short_escape(char letter)
{
    static const char meanings[256] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
    };

    return meanings[(unsigned char)letter];
}

static bool scan_string(struct scan *scan)
{
    const char *at = scan->at + 1;
    const char *end = scan->end;

    while ((at = skip_plain(at, end)) < end) {
        if (*at == '"') {
            scan->at = at + 1;
            return true;
        }
        if (*at == '\\') {
            if (end - at >= 2 && short_escape(at[1]))
                at += 2;
            else if (code_unit(at, end) >= 0)
                at += UNICODE_ESCAPE_LENGTH;
            else
                return fail(scan, "a string has an invalid escape");
            continue;
        }

        const char *run = at;
        while (at < end && (signed char)*at < 0)
            at++;
        if (at == run)
            return fail(scan, "a string has a control character");
        if (!utf8_valid(run, (size_t)(at - run)))
            return fail(scan, "a string is not valid UTF-8");
    }
    return fail(scan, "a string does not end");
}

static bool take_digits(struct scan *scan)
{
    const char *start = scan->at;

    while (scan->at < scan->end && is_digit(*scan->at))
        scan->at++;
    return scan->at > start;
}

/* Unlike take(), this skips no white space. */
static bool take_either(struct scan *scan, char one, char other)
{
    if (scan->at == scan->end || (*scan->at != one && *scan->at != other))
        return false;
    scan->at++;
    return true;
}

static bool scan_number(struct scan *scan)
{
    take_either(scan, '-', '-');
    if (!take_either(scan, '0', '0') && !take_digits(scan))
        return fail(scan, "expected a value");
    if (take_either(scan, '.', '.') && !take_digits(scan))
        return fail(scan, "a number has no digits after its point");
    if (!take_either(scan, 'e', 'E'))
        return true;
    take_either(scan, '+', '-');
    return take_digits(scan) || fail(scan, "a number has no digits in its exponent");
}

static bool scan_word(struct scan *scan, const char *word)
{
    size_t length = strlen(word);

    if ((size_t)(scan->end - scan->at) < length || memcmp(scan->at, word, length) != 0)
        return fail(scan, "expected a value");
    scan->at += length;
    return true;
}

static bool descend(struct scan *scan)
{
    scan->at++;
    return ++scan->depth <= SCAN_DEPTH_MAX || fail(scan, "values are nested too deeply");
}

bool scan_object(struct scan *scan)
{
    if (scan_peek(scan) != '{')
        return fail(scan, "expected an object");
    scan->opened = true;
    return descend(scan);
}

bool scan_key(struct scan *scan, struct span *ret_key)
{
    bool first = scan->opened;

    scan->opened = false;
    if (take(scan, '}')) {
        scan->depth--;
        return false;
    }
    if (!first && !take(scan, ','))
        return fail(scan, "expected ',' or '}'");
    if (scan_peek(scan) != '"')
        return fail(scan, "expected a key");
    const char *start = scan->at;
    if (!scan_string(scan))
        return false;
    *ret_key = (struct span){start, (size_t)(scan->at - start)};
    return take(scan, ':') || fail(scan, "expected ':'");
}

static bool skip_value(struct scan *scan);

static bool skip_object(struct scan *scan)
{
    struct span key;

    scan_object(scan);
    while (scan_key(scan, &key))
        skip_value(scan);
    return !scan->problem;
}

static bool skip_array(struct scan *scan)
{
    if (!descend(scan))
        return false;
    if (scan_peek(scan) != ']')
        while (skip_value(scan) && take(scan, ','))
            continue;
    scan->depth--;
    return take(scan, ']') || fail(scan, "expected ',' or ']'");
}

static bool skip_value(struct scan *scan)
{
    switch (scan_peek(scan)) {
    case '"':
        return scan_string(scan);
    case '{':
        return skip_object(scan);
    case '[':
        return skip_array(scan);
    case 't':
        return scan_word(scan, "true");
    case 'f':
        return scan_word(scan, "false");
    case 'n':
        return scan_word(scan, "null");
    default:
        return scan_number(scan);
    }
}

bool scan_value(struct scan *scan, struct span *ret_value)
{
    scan_peek(scan);
    const char *start = scan->at;

    if (!skip_value(scan))
        return false;
    *ret_value = (struct span){start, (size_t)(scan->at - start)};
    return true;
}

bool scan_finish(struct scan *scan)
{
    scan_peek(scan);
    return scan->at == scan->end ? !scan->problem : fail(scan, "more follows the value");
}

bool value_to_int64(struct span value, int64_t *ret_number)
{
    if (value.length == 0)
        return false;
    bool negative = value.data[0] == '-';
    int64_t number = 0;

    for (size_t i = negative; i < value.length; i++) {
        int digit = value.data[i] - '0';
        if (!is_digit(value.data[i]) || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, negative ? -digit : digit, &number))
            return false;
    }
    *ret_number = number;
    return true;
}

/* Reads one `\u` escape, or a surrogate pair of them. */
static unsigned take_code_point(const char **at, const char *end)
{
    int unit = code_unit(*at, end);

    *at += UNICODE_ESCAPE_LENGTH;
    if (unit < 0xD800 || unit > 0xDFFF)
        return (unsigned)unit;
    int low = code_unit(*at, end);
    if (unit > 0xDBFF || low < 0xDC00 || low > 0xDFFF)
        return REPLACEMENT_CHARACTER;
    *at += UNICODE_ESCAPE_LENGTH;
    return (unsigned)(0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00));
}

char *utf8_put(char *to, unsigned point)
{
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    *to++ = (char)(leads[following] | point >> (6 * following));
    while (following-- > 0)
        *to++ = (char)(0x80 | (point >> (6 * following) & 0x3F));
    return to;
}

/* Copies up to a backslash or to `end`, and undoes most escaped quotes on the way. It may write as
 * many bytes as are left to read. */
static const char *copy_unescaped(char **out, const char *at, const char *end)
{
    char *to = *out;

    while (end - at >= 2 * BLOCK_BYTES) {
        byte_block block = block_at(at);
        unsigned slashes = mask_of(block == '\\');
        unsigned others = slashes & ~mask_of(block_at(at + 1) == '"');

        if (others)
            break;
        memcpy(to, at, BLOCK_BYTES);
        for (; slashes; slashes &= slashes - 1, to--)
            memcpy(to + mask_first(slashes), at + mask_first(slashes) + 1, BLOCK_BYTES);
        to += BLOCK_BYTES;
        at += BLOCK_BYTES;
    }
    while (at < end && *at != '\\')
        *to++ = *at++;
    *out = to;
    return at;
}

struct span value_text(struct span string, struct buf *scratch)
{
    const char *at = string.data + 1;
    const char *end = string.data + string.length - 1;

    if (!memchr(at, '\\', (size_t)(end - at)))
        return (struct span){at, (size_t)(end - at)};
    buf_truncate(scratch, 0);
    /* No escape is shorter than what it stands for. */
    char *to = buf_reserve(scratch, string.length);
    for (;;) {
        at = copy_unescaped(&to, at, end);
        if (at >= end)
            break;
        if (at[1] == 'u') {
            to = utf8_put(to, take_code_point(&at, end));
        } else {
            *to++ = short_escape(at[1]);
            at += 2;
        }
    }
    buf_commit(scratch, (size_t)(to - scratch->data));
    return span_of_buf(scratch);
}

struct span value_member(struct span object, const char *name)
{
    CLEANUP(buf_done) struct buf scratch = {0};
    struct scan scan = scan_start(object);
    struct span found = {0};
    struct span key;
    struct span value;

    scan_object(&scan);
    while (scan_key(&scan, &key) && scan_value(&scan, &value))
        if (span_equal(value_text(key, &scratch), span_of(name)))
            found = value;
    return found;
}

void value_elements(struct span array, struct span *elements, size_t count)
{
    struct scan scan = scan_start(array);

    for (size_t i = 0; i < count; i++)
        if (!take(&scan, i == 0 ? '[' : ',') || !scan_value(&scan, &elements[i]))
            elements[i] = (struct span){0};
}

static void copy_string_for_jansson(struct span string, struct buf *out)
{
    const char *end = string.data + string.length;

    for (const char *at = string.data; at < end;) {
        const char *start = at;
        if (code_unit(at, end) < 0) {
            at += *at == '\\' ? 2 : 1;
        } else {
            unsigned point = take_code_point(&at, end);
            if (point == 0 || point == REPLACEMENT_CHARACTER) {
                buf_puts(out, "\uFFFD");
                continue;
            }
        }
        buf_append(out, start, (size_t)(at - start));
    }
}

static void copy_number_for_jansson(struct span number, struct buf *out)
{
    CLEANUP(freep) char *digits = xmemdup(number.data, number.length);
    int64_t integer = 0;
    bool fits =
        strpbrk(digits, ".eE") ? isfinite(strtod(digits, NULL)) : value_to_int64(number, &integer);

    buf_printf(out, fits ? "%s" : "\"%s\"", digits);
}

json_t *json_parse_lenient(struct span text)
{
    struct scan scan = scan_start(text);
    struct span value;

    if (!scan_value(&scan, &value) || !scan_finish(&scan))
        return NULL;
    json_t *parsed = json_loadb(text.data, text.length, JSON_DECODE_ANY, NULL);
    if (parsed)
        return parsed;

    CLEANUP(buf_done) struct buf copy = {0};
    scan = scan_start(text);
    for (char next = 0; (next = scan_peek(&scan));) {
        if (next == '"' && scan_value(&scan, &value))
            copy_string_for_jansson(value, &copy);
        else if ((next == '-' || is_digit(next)) && scan_value(&scan, &value))
            copy_number_for_jansson(value, &copy);
        else
            buf_putc(&copy, *scan.at++);
    }
    return json_loadb(buf_text(&copy), copy.length, JSON_DECODE_ANY, NULL);
}
