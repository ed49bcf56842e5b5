/* Splits actions of one kind into the columns of a checkpoint. */
#pragma once

#include "lib/parquet/writer.h"
#include "proto/checkpointing/layout.h"

struct shredded_column;

/* One thread uses it at a time. */
struct shredder {
    const struct checkpoint_layout *layout;
    const struct slot *action;
    size_t rows;

    struct shredded_column *columns;
    struct span *members; /* by slot number */
    struct buf scratch;
    struct buf copied;
};

void shredder_init(struct shredder *shredder, const struct checkpoint_layout *layout);
void shredder_done(struct shredder *shredder);

/* Forgets the rows so far. Those to come are of `kind`, which the layout has. */
void shredder_start(struct shredder *shredder, enum action_kind kind);
/* `body` is valid JSON. Fails with ERR_CORRUPT_LOG if a field has the wrong type, after which the
 * shredder must be started again. Statistics that cannot be read are left out instead. */
int shredder_add(struct shredder *shredder, struct span body, struct error *err);
/* Adds the rows to every column of `writer`. Call it once for each start. */
int shredder_write(struct shredder *shredder, struct parquet_writer *writer, struct error *err);
