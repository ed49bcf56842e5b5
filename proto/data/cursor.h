/* Goes forward through one column of a file, across its row groups, and stops at any row. */
#pragma once

#include "lib/parquet/parquet.h"

/* Starts as `{.file = file, .column = column}`. It holds no chunk between row groups. */
struct cursor {
    const struct parquet_file *file;
    size_t column;

    int64_t row; /* how many have begun */
    size_t next_group;
    struct parquet_reader *reader;
    struct parquet_batch rest;
};

void cursor_done(struct cursor *cursor);

/* As parquet_read(), but returns 0 once the rows before `end_row` are complete. The file has that
 * many. */
int cursor_read(struct cursor *cursor, int64_t end_row, struct parquet_batch *ret_batch,
                struct error *err);
/* Passes over the rows before `end_row`. Whole row groups are not even fetched. */
int cursor_skip(struct cursor *cursor, int64_t end_row, struct error *err);
