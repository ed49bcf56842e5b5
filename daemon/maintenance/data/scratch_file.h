/* A short-lived file in the data directory. Calls block, and fail with ERR_UNAVAILABLE. */
#pragma once

#include "lib/source.h"

/* No such file grows once the disk has less than this free, so that commits can go on. */
#define SCRATCH_RESERVE_BYTES (256 * MIB)

/* It must not move while its source is in use. `{0}` is a closed one. */
struct scratch_file {
    struct byte_source source; /* its size grows with the file */
    int fd;
};

/* Messages call it `label`, which must outlive it. */
int scratch_file_open(struct scratch_file *file, const char *path, const char *label,
                      struct error *err);
int scratch_file_create(struct scratch_file *file, const char *path, const char *label,
                        struct error *err);
void scratch_file_done(struct scratch_file *file);

int scratch_file_append(struct scratch_file *file, const void *data, size_t length,
                        struct error *err);
