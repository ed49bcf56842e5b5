/* Starts a replay from a checkpoint of any kind: classic, multi-part or V2. */
#pragma once

#include "lib/source.h"
#include "proto/snapshot.h"

struct checkpoint_files {
    int64_t version;
    const struct byte_source *parts;
    size_t part_count;
    bool is_json; /* a V2 checkpoint's top-level file may be */

    /* Opens a file of `_delta_log/_sidecars` by its decoded name. The source lasts until the next
     * call, or until the checkpoint has been read. */
    int (*open_sidecar)(void *context, const char *name, struct byte_source *ret_source,
                        struct error *err);
    void *context;
};

/* `replay` is new. Fails with ERR_CORRUPT_LOG, naming the file, if the checkpoint is damaged or
 * lacks protocol or metadata; a source's own error passes through with its kind. After a failure
 * the replay can only be freed. */
int replay_checkpoint(struct replay *replay, const struct checkpoint_files *files,
                      struct error *err);
