/* One file of a bin, opened, with its deletion vector. */
#pragma once

#include "daemon/maintenance/optimize/bin.h"
#include "lib/store/object.h"
#include "proto/data/deletion_vector.h"

struct bin_file {
    const struct input_file *input;
    struct stored_object object;
    struct parquet_file *parquet;
    struct deletion_vector *vector; /* or NULL */
};

/* With `whole`, one request brings all its bytes. A file or vector that is absent, or is not what
 * the log says, fails with ERR_CORRUPT_LOG. */
int bin_file_open(const struct table_log *log, const struct input_file *input, bool whole,
                  struct bin_file **ret_file, struct error *err);
void bin_file_free(struct bin_file *file);
DEFINE_CLEANUP(struct bin_file *, bin_file_free)

/* About how much memory it takes once it is open. */
size_t bin_file_memory(const struct input_file *input, bool whole);
