/* A checkpoint in the job's scratch folder. Engines use a checkpoint as soon as it has its name,
 * and log cleanup trusts it, so it is written here and read back before the store sees any of it.
 */
#pragma once

#include "daemon/maintenance/worker/task.h"
#include "proto/checkpointing/contents.h"

struct draft_file {
    struct byte_source source; /* its name is the path below `_delta_log` */
    int fd;
    int64_t offset;
};

/* `{0}` is an empty one. */
struct checkpoint_draft {
    bool is_open;
    int fd;
    int64_t size_bytes;
    struct draft_file **files; /* any sidecars, then the checkpoint's own file */
    size_t count;
    size_t capacity;

    struct checkpoint_facts facts; /* but for the time of a V2 checkpoint's file */
    uint64_t fingerprint;
};

int checkpoint_draft_write(struct checkpoint_draft *draft, const struct task *task,
                           const struct checkpoint_contents *contents, struct error *err);
/* Loads the table from the draft, and fails unless that gives what was to be written. This takes as
 * much memory as the table's snapshot, so let go of that first. */
int checkpoint_draft_verify(struct checkpoint_draft *draft, const struct task *task,
                            struct error *err);
void checkpoint_draft_done(struct checkpoint_draft *draft);
