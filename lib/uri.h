/* Percent-encoding and query strings. */
#pragma once

#include <stdbool.h>

#include "lib/buf.h"

/* Appends `text` with every byte escaped but the unreserved ones of RFC 3986 and those in `keep`
 * ("/" for a path, "" for a query value). This is also the form that SigV4 signs. */
void uri_encode(struct buf *out, const char *text, const char *keep);

/* Decodes once; `+` stays. Returns NULL for a broken escape or a NUL. The caller frees it. */
char *uri_decode(const char *text, size_t length);

struct uri_parameter {
    char *name;
    char *value; /* "" when there is no `=` */
};

/* Decoded parameters in the order sent. `{0}` is an empty query. */
struct uri_query {
    struct uri_parameter *items;
    size_t count;
    size_t capacity;
};

/* Splits, then decodes each side once, with `+` as a space. False if uri_decode() refuses one. */
bool uri_query_parse(struct uri_query *query, const char *raw);
/* Adds copies of both. */
void uri_query_add(struct uri_query *query, const char *name, const char *value);
/* The first value of `name`, or NULL. */
const char *uri_query_get(const struct uri_query *query, const char *name);
void uri_query_done(struct uri_query *query);
