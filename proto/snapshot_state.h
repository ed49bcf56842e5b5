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
};
