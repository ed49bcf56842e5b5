/* A shape says how a part of a checkpoint's schema becomes JSON, and which columns that takes. It
 * covers what actions are made of: structs, and maps and lists of single values. */
#pragma once

#include "proto/column_slice.h"
#include "proto/scalar_json.h"

/* The leaves that shapes need. A row is read from slices in the same order. */
struct leaf_list {
    const struct parquet_node **items;
    size_t count;
    size_t capacity;
};

enum shape_kind {
    SHAPE_SCALAR,
    SHAPE_STRUCT,
    SHAPE_LIST,
    SHAPE_MAP,
};

struct shape {
    enum shape_kind kind;
    enum scalar_use use;
    const struct parquet_node *node;
    struct buf label;  /* `,"name":` */
    size_t first_leaf; /* in the list; the others that it needs follow */
    size_t leaf_count;

    uint8_t item_level;               /* the definition level at which a list or map has an item */
    const struct parquet_node *key;   /* of a map */
    const struct parquet_node *value; /* of a list or map; NULL for a map of keys only */
    struct shape *members;            /* of a struct, linked by `next` */
    struct shape *next;
};

/* Adds the leaves that it needs to `leaves`. If `only` is given, a struct keeps just the members
 * that it names, up to a NULL. Returns NULL if `node` is NULL or none of it can be written.
 *
 * With SCALAR_MINIMUM, `node` is a file's statistics: `maxValues` is written with SCALAR_MAXIMUM,
 * and variants, lists, maps and structs with nothing in them are left out. */
struct shape *shape_new(const struct parquet_node *node, const char *const *only,
                        enum scalar_use use, struct leaf_list *leaves);
void shape_free(struct shape *shape);

/* NULL if there is none. */
const struct shape *shape_member(const struct shape *shape, const char *name);

/* Whether the value is not null. `shape` may be NULL. */
static inline bool shape_present(const struct shape *shape, const struct column_slice *slices,
                                 size_t row)
{
    return shape &&
           slice_row_definition(&slices[shape->first_leaf], row) >= shape->node->definition_level;
}

/* Returns 1, or 0 having written nothing if the value is null or left out. Null members are left
 * out, but for partition values. Fails with ERR_CORRUPT_LOG. */
int shape_write(const struct shape *shape, const struct column_slice *slices, size_t row,
                struct buf *out, struct error *err);
/* The same, with the label before it. `shape` may be NULL. */
int shape_write_member(const struct shape *shape, const struct column_slice *slices, size_t row,
                       struct buf *out, struct error *err);
