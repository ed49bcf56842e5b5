/* The short spelling of a Delta schema:
 *
 *     id:long not null, price:decimal(10,2), tags:array<string>, at:struct<x:double,y:double> */
#pragma once

#include "lib/json.h"

enum column_naming {
    COLUMN_NAMES,
    COLUMN_PATHS, /* `a.b.c` gives the field `c` with the `parent` "a.b" */
};

/* Gives a Delta struct that the caller releases. deltad judges the names of primitive types.
 * `option` is for the error. */
int columns_parse(const char *option, const char *text, enum column_naming naming,
                  json_t **ret_schema, struct error *err);

/* Appends the short spelling of a Delta type. */
void columns_format_type(struct buf *out, const json_t *type);
