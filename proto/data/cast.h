/* Turns the values of a file's column into those of a table's, or says why one does not fit. */
#pragma once

#include "lib/parquet/parquet.h"
#include "proto/data/file_type.h"
#include "proto/data/layout.h"

enum file_origin {
    /* A user's: columns go by their logical names in any case, each must be the table's, its type
     * must be sure to fit, and every value is checked. */
    FILE_UPLOADED,
    /* One of the table's: columns go by physical name or field id, dropped ones are passed over,
     * and a value that already has the table's form is kept without a look. */
    FILE_STORED,
};

struct cast {
    /* NULL where the values pass as they are. Sets *ret_values to the batch's own, or to new ones
     * in `room`. Fails with ERR_SCHEMA_MISMATCH. */
    int (*run)(const struct cast *cast, const struct parquet_batch *batch, struct buf *room,
               const void **ret_values, struct error *err);

    const struct parquet_node *from;
    const struct layout_field *to;
    enum file_origin origin;
    /* Integers, decimals, dates and timestamps are all scaled and bounded integers. */
    __int128_t factor, least, most;
    bool from_nanos;
    bool old_calendar;
};

/* False if the table's primitive column cannot take that type. */
bool cast_choose(const struct parquet_file *file, enum file_origin origin,
                 const struct file_type *from, const struct layout_field *to,
                 struct cast *ret_cast);
