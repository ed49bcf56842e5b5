/* The Parquet file that came with a job. */
#pragma once

#include "daemon/maintenance/data/data_file.h"
#include "daemon/maintenance/data/scratch_file.h"

/* A few bytes can claim any number, and each takes time. */
#define UPLOAD_ROWS_MAX INT64_C(4000000000)

/* It must not move once it is open. `{0}` is a closed one. */
struct upload {
    const struct task *task;
    struct scratch_file bytes;
    struct parquet_file *file;
};

int upload_open(struct upload *upload, const struct task *task, struct error *err);
void upload_done(struct upload *upload);

/* Checks every row against the layout, and writes it to `output`. For a table without partitions
 * that may be NULL. */
int upload_write(const struct upload *upload, const struct layout *layout,
                 struct data_output *output, struct error *err);
