/* Snapshots for the fronts. However many ask for the same one at once, one thread fetches it. For
 * the loop thread. */
#pragma once

#include "daemon/catalog/loader.h"
#include "daemon/services.h"
#include "daemon/storage/storage.h"

struct readers;

struct readers *readers_new(const struct services *services);
/* Once the storages' lanes are idle. */
void readers_free(struct readers *readers);

struct snapshot_query {
    struct storage *storage;
    const char *table;
    bool by_time;
    int64_t at; /* a version or NEWEST_VERSION; or milliseconds since the epoch */
};

/* One of `state` and `err` is NULL. To keep the snapshot, take a reference. */
typedef void snapshot_ready_fn(void *context, const struct table_state *state,
                               const struct error *err);

/* What it gives is at least as new as the log was at this call. `ready` is never called before
 * this returns. */
void readers_get(struct readers *readers, const struct snapshot_query *query,
                 snapshot_ready_fn *ready, void *context);
