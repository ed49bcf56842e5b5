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

/* `replay` is new. Fails, naming the file, with ERR_UNREADABLE_PARQUET if it is damaged as Parquet,
 * and with ERR_CORRUPT_LOG if its actions are wrong or lack protocol or metadata. A source's own
 * error keeps its kind. After a failure the replay can only be freed. */
int replay_checkpoint(struct replay *replay, const struct checkpoint_files *files,
                      struct error *err);
