/* Schemas in short. Fields are `name=physical#id:type`, with spaces between them. The physical name
 * and the id may be left out. A `!` before the colon makes a field required, and a `*` repeated. A
 * type is as Delta spells it, or `struct{...}`, `array{...}` or `map{...}`. */
#pragma once

#include "proto/iceberg/mapping.h"
#include "tests/unit/proto/fixture.h"

struct sketch {
    const char *fields;     /* an array has its element, and a map its key and value */
    const char *partitions; /* a JSON array, or NULL */
    const char *mode;       /* of column mapping, or NULL */
    const char *feature;    /* one more reader feature, or NULL */
};

/* Replaces *mapping, which may be NULL, as the next export would. */
int remap(struct iceberg_mapping **mapping, struct sketch sketch, struct error *err);

/* `fields` is the Parquet tree, with its repeated groups. */
int admit(struct iceberg_mapping *mapping, const char *fields, struct error *err);
