/* Writes single Parquet values as the log spells them in JSON. */
#pragma once

#include "lib/parquet/schema.h"
#include "proto/scan.h"

enum scalar_use {
    SCALAR_FIELD,     /* of an action: bytes are text, however they are annotated */
    SCALAR_MINIMUM,   /* never rounded up */
    SCALAR_MAXIMUM,   /* never rounded down */
    SCALAR_PARTITION, /* always a string */
};

/* `value` is as slice_value() gives it. Returns false, having written nothing, if there is no safe
 * spelling: for a bound that is binary, not finite or not UTF-8, a year beyond 1 to 9999, or a type
 * that Delta lacks. */
bool scalar_write(struct buf *out, const struct parquet_node *leaf, struct span value,
                  enum scalar_use use);

/* Appends a JSON string. Returns false, having written nothing, unless `text` is valid UTF-8. */
bool string_write(struct buf *out, struct span text);
