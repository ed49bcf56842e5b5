/* The commit that exchanges files for others with the same rows, described as Spark's are. */
#pragma once

#include "proto/optimize/clustering.h"
#include "proto/optimize/input_file.h"

struct exchange_counts {
    int64_t files_removed, files_added;
    int64_t bytes_removed, bytes_added;
    int64_t vectors_removed;
};

/* The caller sets the first three, and zeroes the rest. */
struct exchange {
    bool purges;
    const char *where; /* or NULL */
    const struct clustering *clustering;

    json_t *actions;
    struct exchange_counts counts;
};

/* `new` is an array of `{"add": ...}`. */
void exchange_add(struct exchange *exchange, const struct input_files *old, json_t *new);
/* A new body for a commit request. Something must have been added. */
json_t *exchange_request(const struct exchange *exchange, int64_t read_version);
void exchange_done(struct exchange *exchange);
