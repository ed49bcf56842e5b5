/* What a rewrite needs of the add action of a file that it reads. A bin has up to thousands, and
 * their whole actions would take over ten times the memory. */
#pragma once

#include "proto/row_tracking.h"

struct input_file {
    char *path;   /* as in the log */
    int64_t size; /* at least 1 */
    int64_t rows; /* by its statistics, or negative */
    struct row_ids ids;
    json_t *vector; /* its `deletionVector`, or NULL */
};

/* `{0}` has none. */
struct input_files {
    struct input_file *items;
    size_t count, capacity;
};

/* `add` is the body of an add action. */
void input_files_add(struct input_files *files, const json_t *add);
void input_files_done(struct input_files *files);
