/* The short spelling of a Delta schema:
 *
 *     id:long not null, price:decimal(10,2), tags:array<string>, at:struct<x:double,y:double> */
#pragma once

#include "lib/json.h"

/* Gives a Delta struct that the caller releases. deltad judges the names of primitive types. */
int columns_parse(const char *text, json_t **ret_schema, struct error *err);

/* Appends the short spelling of a Delta type. */
void columns_format_type(struct buf *out, const json_t *type);
