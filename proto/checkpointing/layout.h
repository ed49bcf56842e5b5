/* The columns of a checkpoint, and which part of an action's JSON each one takes. */
#pragma once

#include "lib/parquet/schema.h"
#include "proto/predicate/value.h"
#include "proto/scalar_json.h"
#include "proto/snapshot_state.h"

/* Every slot is optional. A list holds strings, and so do a map's keys and values. */
struct slot {
    const char *name; /* borrowed from the table's config, or static */
    size_t name_length;
    struct domain domain;
    enum scalar_use use;
    const char *fallback; /* the JSON to write for null, where engines need a value */
    /* A typed copy takes the member that has this name instead. A string there holds its JSON. */
    const char *copy_of;
    bool is_wanted;

    struct slot *children;
    size_t child_count;
    size_t child_capacity;

    size_t number; /* below the layout's `slot_count` */
    size_t first_column;
    size_t column_count;
    uint8_t level; /* the definition level at which it is not null */
};

struct checkpoint_layout {
    struct slot root; /* its children are the actions */
    size_t slot_count;
    struct parquet_node schema;
};

/* With `only_files`, that of a sidecar. Where the table wants typed statistics it reads those of
 * every file, to give a column to each that occurs. It must not outlive the snapshot. */
void checkpoint_layout_init(struct checkpoint_layout *layout, const struct snapshot *snapshot,
                            bool only_files);
void checkpoint_layout_done(struct checkpoint_layout *layout);

/* The child with this name, or NULL. `*hint` speeds up a search for names in order; start at 0. */
struct slot *slot_child(const struct slot *slot, struct span name, size_t *hint);

/* The object that a typed copy takes from `member`; absent if there is none. */
struct span slot_copied_value(struct span member, struct buf *scratch);
