/* A node of a Parquet file seen as a Delta type, whichever of the format's layouts it has. */
#pragma once

#include "lib/parquet/schema.h"
#include "proto/schema.h"

struct file_type {
    /* The narrowest that holds every value. TYPE_UNKNOWN if Delta has none. */
    struct data_type type;
    const struct parquet_node *node;
    /* In a slot with at least this definition level the value is not null. */
    uint8_t present_level;

    /* Of an array or a map. The parts are indexed as `type_parts` is; a map may lack its value. */
    const struct parquet_node *repeated;
    const struct parquet_node *parts[TYPE_PART_COUNT];
};

/* Of the root, or of a struct's field. */
struct file_type file_type_of(const struct parquet_node *node);
/* Of a part that `collection` has. */
struct file_type file_type_part(const struct file_type *collection, size_t part);

/* Its name as a schema spells it, or Parquet's for a type that Delta lacks. */
struct type_text file_type_text(const struct file_type *type);
