/* Finds the files of `_delta_log` that log cleanup may delete. Calls block. */
#pragma once

#include "daemon/maintenance/deleting/retention.h"

/* In the order in which they are deleted. */
enum litter_kind {
    LITTER_AUXILIARY, /* checksums, compactions, and temporary and staged files */
    LITTER_COMMIT,
    LITTER_CHECKPOINT,
    LITTER_SIDECAR,
    LITTER_KIND_COUNT,
};

struct litter_file {
    char *key; /* a path below the table */
    int64_t size;
    enum litter_kind kind;
};

/* Oldest version first. `{0}` is an empty one. */
struct litter {
    struct litter_file *files;
    size_t count;
    size_t capacity;
    struct error sidecars_spared; /* why no sidecar may go; no kind otherwise */
};

/* `cut` is the version of the checkpoint with which the log is to start, or NO_VERSION. */
int litter_find(struct litter *litter, const struct inventory *inventory, int64_t cut,
                struct error *err);
void litter_done(struct litter *litter);

static inline int64_t midnight_before(int64_t time_ms)
{
    return time_ms - (time_ms % MS_PER_DAY + MS_PER_DAY) % MS_PER_DAY;
}
