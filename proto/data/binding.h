/* Where in a Parquet file each column of a layout is, and what must be done to it. */
#pragma once

#include "proto/data/cast.h"

#define NO_SOURCE SIZE_MAX
#define LEVEL_REFUSED UINT8_MAX

struct bound_column {
    /* The file's column. For a field that the file lacks, it is one beside it whose levels show
     * where the nulls go; or NO_SOURCE, if there is just one for each row. */
    size_t source;
    bool is_missing;
    uint8_t repetition_max; /* slots above it are the source's own, and are passed over */
    bool same_levels;       /* `levels` changes nothing */
    /* For each of the source's definition levels: the layout's, or LEVEL_REFUSED for a null where
     * none may be, and then the field that it would be in. */
    uint8_t *levels;
    const struct layout_field **null_fields;
    struct cast cast;
};

/* Gives a new array with an item for each of the layout's columns. Fails with ERR_SCHEMA_MISMATCH,
 * naming the column and both types, or with ERR_UNSUPPORTED_FEATURE. */
int binding_new(const struct layout *layout, const struct parquet_file *file,
                enum file_origin origin, struct bound_column **ret_columns, struct error *err);
void binding_free(struct bound_column *columns, size_t count);
