/* What a snapshot holds, for the rest of proto/. */
#pragma once

#include "proto/live_set.h"
#include "proto/snapshot.h"
#include "proto/table_config.h"

struct snapshot {
    atomic_size_t references;
    char *table;
    struct snapshot_summary summary;
    struct table_config *config;
    struct live_set files;        /* by path_key() */
    struct live_set transactions; /* by appId */
    struct live_set domains;
    bool keeps_tombstones;
    /* By path_key(), whose length is the entry's number, then a NUL and the vector's id if there is
     * one. An entry stays when its file is added again: see snapshot_is_tombstone(). */
    struct live_set tombstones;
};

/* Whether the file of an entry of `tombstones` is still removed. */
bool snapshot_is_tombstone(const struct snapshot *snapshot, const struct live_entry *entry);
