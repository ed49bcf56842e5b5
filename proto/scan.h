/* A JSON scanner that checks the whole grammar and builds nothing: it yields spans of its input.
 * Unlike jansson it takes numbers of any size, `\u0000` and lone surrogates, as engines do. */
#pragma once

#include <string.h>

#include "lib/json.h"
#include "lib/span.h"

#define SCAN_DEPTH_MAX 512

/* After the first problem every call returns false. */
struct scan {
    const char *at;
    const char *end;
    const char *problem;
    unsigned depth;
    bool opened; /* the last thing read was a `{` */
};

struct scan scan_start(struct span text);
/* Enters an object. Then call scan_key() until it is false, reading one value after each key. */
bool scan_object(struct scan *scan);
/* *ret_key has its quotes. False at the object's end, which it leaves, or on a problem. */
bool scan_key(struct scan *scan, struct span *ret_key);
bool scan_value(struct scan *scan, struct span *ret_value);
/* The first byte of what comes next, or 0 at the end. */
char scan_peek(struct scan *scan);
/* Whether all went well and only white space is left. */
bool scan_finish(struct scan *scan);

/* The functions below take values that the scanner has accepted, or absent ones. */

static inline bool value_is_string(struct span value)
{
    return value.length > 0 && value.data[0] == '"';
}

static inline bool value_is_object(struct span value)
{
    return value.length > 0 && value.data[0] == '{';
}

/* Null or absent. */
static inline bool value_is_null(struct span value)
{
    return value.length == 0 || value.data[0] == 'n';
}

static inline bool value_is_true(struct span value)
{
    return value.length > 0 && value.data[0] == 't';
}

static inline bool value_is_false(struct span value)
{
    return value.length > 0 && value.data[0] == 'f';
}

/* False unless it is an integer within range. */
bool value_to_int64(struct span value, int64_t *ret_number);
/* A string's content: a part of `string`, or of `scratch` if it has escapes. It may hold NUL, and
 * none follows it. A lone surrogate becomes U+FFFD. */
struct span value_text(struct span string, struct buf *scratch);
/* The last member called `name`. Absent if there is none, or if `object` is no object. */
struct span value_member(struct span object, const char *name);
/* Sets `count` elements to the array's first. Those that it lacks are absent. */
void value_elements(struct span array, struct span *elements, size_t count);

#define UTF8_BYTES_MAX 4

/* Writes one code point, and returns its end. */
char *utf8_put(char *to, unsigned point);

/* Parses any JSON text, or returns NULL. What jansson cannot hold is replaced: a number out of its
 * range by a string of the same digits, and `\u0000` or a lone surrogate by U+FFFD. */
json_t *json_parse_lenient(struct span text);
