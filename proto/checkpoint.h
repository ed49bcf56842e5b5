/* Starts a replay from a checkpoint of any kind: classic, multi-part or V2. */
#pragma once

#include "lib/source.h"
#include "lib/text.h"
#include "proto/snapshot.h"

#define CHECKPOINT_NAME_BYTES_MAX 80

/* What `_last_checkpoint` says of a checkpoint. The counts take in its sidecars. */
struct checkpoint_facts {
    int64_t version;
    int64_t actions; /* tombstones count only in a replay that keeps them */
    int64_t add_files;
    int64_t size_bytes;
    uint32_t parts; /* 0 unless its files are named as parts */
    struct {
        char name[CHECKPOINT_NAME_BYTES_MAX]; /* empty unless it is named with a UUID */
        int64_t size_bytes;
        int64_t modified_ms;
    } v2;
};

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

    /* If set, it gets the version and the three counts, and zeros for the rest. */
    struct checkpoint_facts *facts;
};

/* `replay` is new. Fails, naming the file, with ERR_UNREADABLE_PARQUET if it is damaged as Parquet,
 * and with ERR_CORRUPT_LOG if its actions are wrong or lack protocol or metadata. A source's own
 * error keeps its kind. After a failure the replay can only be freed. */
int replay_checkpoint(struct replay *replay, const struct checkpoint_files *files,
                      struct error *err);

/* The same, but only adds the names of the sidecars to `names`, and opens none of them. Afterwards
 * the replay can only be freed. */
int checkpoint_list_sidecars(struct replay *replay, const struct checkpoint_files *files,
                             struct text_list *names, struct error *err);
