/* Turns the rows of a checkpoint into the actions that a commit would hold. */
#pragma once

#include "proto/feed.h"
#include "proto/row_shape.h"

#define ROW_OTHER_ACTIONS 6

/* A typed copy of a field of an add, which is read only for rows that lack the field. */
struct parsed_field {
    const struct shape *field;
    struct shape *parsed;
};

/* Any shape is NULL if the file lacks it. */
struct row_layout {
    struct leaf_list leaves;
    size_t plain_leaf_count; /* those of the parsed fields come after these */
    struct shape *others[ROW_OTHER_ACTIONS];
    struct shape *remove;
    struct shape *add;
    const struct shape *path;
    const struct shape *size;
    const struct shape *vector;
    struct parsed_field stats;
    struct parsed_field partition_values;
};

/* Fails with ERR_CORRUPT_LOG if the file has adds in a form that cannot be read. Either way, call
 * row_layout_done(). */
int row_layout_init(struct row_layout *layout, const struct parquet_node *root,
                    enum row_actions actions, bool with_tombstones, struct error *err);
void row_layout_done(struct row_layout *layout);

struct row_piece {
    struct column_slice *slices; /* one for each leaf */
    size_t count;
    int64_t rows_before; /* in the file */
    struct buf line;
    struct buf stats;
};

/* Whether the slices of field->parsed are needed, going by the plain ones. */
bool row_piece_needs(const struct row_layout *layout, const struct row_piece *piece,
                     const struct parsed_field *field);

/* Errors name the row. */
int row_piece_read(const struct row_layout *layout, struct row_piece *piece, action_visitor *visit,
                   void *context, struct error *err);
