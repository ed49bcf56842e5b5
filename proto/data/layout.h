/* How a table's rows lie in the data files that deltad writes. A layout never changes, so threads
 * may share it. */
#pragma once

#include "lib/parquet/schema.h"
#include "proto/table_config.h"

/* A struct's field, a part of an array or a map, or a half of a variant. */
struct layout_field {
    const char *name; /* in the table's schema */
    char *path;       /* those names from the top, joined with dots */
    struct data_type type;
    bool nullable;
    bool has_default;
    bool is_hidden;
    int64_t characters_max; /* of a char or varchar; else 0 */

    const struct parquet_node *node; /* NULL for void */
    const struct layout_field *parent;
    struct layout_field *children; /* of an array or a map, in the order of `type_parts` */
    size_t child_count;
};

struct layout {
    struct table_config *config;
    struct layout_field top;

    /* The leaves: a data file's, then the partition columns that a data file leaves out. */
    const struct layout_field **columns;
    size_t column_count;
    size_t column_capacity;
    size_t file_column_count;
    size_t *partition_columns; /* where each of the table's is among `columns` */

    struct parquet_node file_root; /* a data file's schema, with levels and column numbers */
    struct parquet_node root;      /* the same with all of `columns` */

    /* NULL, but a reader of stored files may set it in a shallow copy, with an item for each column
     * of a data file. A top-level field that has no wanted column is then not read. */
    const bool *wanted_columns;
};

/* `hidden` names more nullable columns of type long, such as those that keep row ids; it ends with
 * NULL, or is NULL. They follow the table's. Fails with ERR_INVALID_SCHEMA if no data file can hold
 * the table's rows. */
int layout_new(struct table_config *config, const char *const *hidden, struct layout **ret_layout,
               struct error *err);
void layout_free(struct layout *layout);
DEFINE_CLEANUP(struct layout *, layout_free)
