/* The schema of a Parquet file, as the tree that was written. Its leaves are the columns.
 *
 * Each slot of a column has two levels. Along the path to the leaf, a node is present in the slot
 * if the slot's definition level is at least the node's. The slot starts a new row if its
 * repetition level is 0, and otherwise a new item of the repeated node that has that level. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/buf.h"

/* The first two enumerations have the numbers of the format. */
enum parquet_type {
    PARQUET_BOOLEAN,
    PARQUET_INT32,
    PARQUET_INT64,
    PARQUET_INT96,
    PARQUET_FLOAT,
    PARQUET_DOUBLE,
    PARQUET_BYTE_ARRAY,
    PARQUET_FIXED_LEN_BYTE_ARRAY,
    PARQUET_GROUP, /* not a leaf */
};

enum parquet_repetition {
    PARQUET_REQUIRED,
    PARQUET_OPTIONAL,
    PARQUET_REPEATED,
};

enum parquet_logical_kind {
    PARQUET_LOGICAL_NONE,
    PARQUET_LOGICAL_STRING,
    PARQUET_LOGICAL_MAP,
    PARQUET_LOGICAL_LIST,
    PARQUET_LOGICAL_ENUM,
    PARQUET_LOGICAL_DECIMAL,
    PARQUET_LOGICAL_DATE,
    PARQUET_LOGICAL_TIME,
    PARQUET_LOGICAL_TIMESTAMP,
    PARQUET_LOGICAL_INTERVAL,
    PARQUET_LOGICAL_INTEGER,
    PARQUET_LOGICAL_NULL,
    PARQUET_LOGICAL_JSON,
    PARQUET_LOGICAL_BSON,
    PARQUET_LOGICAL_UUID,
    PARQUET_LOGICAL_FLOAT16,
    PARQUET_LOGICAL_VARIANT,
    PARQUET_LOGICAL_OTHER, /* unknown here, or unfit for the physical type; the values still read */
};

enum parquet_time_unit {
    PARQUET_MILLIS = 1,
    PARQUET_MICROS,
    PARQUET_NANOS,
};

/* A converted type is given as the logical type that replaced it. */
struct parquet_logical {
    enum parquet_logical_kind kind;
    int32_t precision, scale;    /* DECIMAL: 0 <= scale <= precision */
    enum parquet_time_unit unit; /* TIME, TIMESTAMP */
    bool is_utc;                 /* TIME, TIMESTAMP */
    int bit_width;               /* INTEGER */
    bool is_signed;              /* INTEGER */
};

struct parquet_node {
    char *name; /* valid UTF-8 */
    enum parquet_repetition repetition;
    enum parquet_type type;
    int32_t type_length; /* FIXED_LEN_BYTE_ARRAY: bytes in a value */
    struct parquet_logical logical;
    bool has_field_id;
    int32_t field_id;

    /* Both count the node itself, so a leaf's are the greatest that its column holds. */
    uint8_t definition_level;
    uint8_t repetition_level;

    /* The columns at or below the node. A leaf is column number `first_column`. A group may have
     * none. */
    size_t first_column;
    size_t column_count;

    const struct parquet_node *parent; /* NULL at the root */
    struct parquet_node *children;
    size_t child_count;
};

/* Frees a tree in which each name, and each array of children, is an allocation. Not a file's. */
void parquet_node_done(struct parquet_node *node);

/* The first child called `name`, or NULL. `group` may be NULL or a leaf. */
const struct parquet_node *parquet_child(const struct parquet_node *group, const char *name);

/* Appends the names from below the root down to `node`, joined with dots. */
void parquet_node_path(struct buf *out, const struct parquet_node *node);

/* In a slot whose definition level reaches that of `repeated` there is an item. One level below,
 * the list or map is empty; further below, it or something around it is null. */
struct parquet_list {
    const struct parquet_node *repeated;
    const struct parquet_node *element; /* `repeated` itself in the legacy layouts */
};

struct parquet_map {
    const struct parquet_node *repeated;
    const struct parquet_node *key;
    const struct parquet_node *value; /* NULL if the map has keys only */
};

/* Whether `node` is annotated as a list, in the standard layout or a legacy one. A repeated field
 * that no list or map accounts for is a list too, with itself as `repeated` and `element`; this
 * function does not report that case, so that it can be asked about an element in turn. */
bool parquet_as_list(const struct parquet_node *node, struct parquet_list *ret_list);
/* Whether `node` is annotated as a map, in the standard layout or a legacy one. */
bool parquet_as_map(const struct parquet_node *node, struct parquet_map *ret_map);
