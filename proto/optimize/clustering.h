/* The columns by which OPTIMIZE orders rows, and the marks that it leaves on the files. Files that
 * were ordered together are a cube. The marks are Spark's, so each knows the other's work. */
#pragma once

#include "proto/data/layout.h"
#include "proto/snapshot.h"

#define CLUSTERING_COLUMNS_MAX 8

/* `{0}` stands for no order. */
struct clustering {
    size_t columns[CLUSTERING_COLUMNS_MAX]; /* the layout's */
    size_t count;
    json_t *names;
    bool is_the_tables; /* they are its clustering columns */
};

/* Checks what needs no table. `zorder_by` is an array, or NULL. */
int clustering_check_names(const json_t *zorder_by, struct error *err);
/* The table's clustering columns, else those of `zorder_by`, which has passed the check. */
int clustering_choose(const struct snapshot *snapshot, const struct layout *layout,
                      const json_t *zorder_by, struct clustering *clustering, struct error *err);
void clustering_done(struct clustering *clustering);

enum file_order {
    ORDER_NONE,
    ORDER_WANTED,
    ORDER_OTHER_COLUMNS,
    ORDER_OTHER_PROVIDER, /* the specification forbids clustering it again */
};

/* Reads the marks of an add action. Unless there are none, it appends the cube's id to `cube`. */
enum file_order clustering_of_file(const struct clustering *clustering, struct span add,
                                   struct buf *cube);

/* These mark an array of `{"add": ...}`: as a new cube, or as `original`, an add's body, is. */
void clustering_mark(const struct clustering *clustering, json_t *actions);
void clustering_inherit(const json_t *original, json_t *actions);
