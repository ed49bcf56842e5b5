/* The Iceberg metadata of a table's newest version, exported first if need be. However many ask for
 * one table at once, they share one look at the store and one job. For the loop thread. */
#pragma once

#include "daemon/maintenance/iceberg/current.h"
#include "daemon/services.h"
#include "daemon/storage/storage.h"

struct exports;

struct exports *exports_new(const struct services *services);
/* Once the storages' lanes and the jobs are idle. */
void exports_free(struct exports *exports);

struct export_query {
    struct storage *storage;
    const char *name;
    const char *location;
};

/* One of `export` and `err` is NULL. */
typedef void export_ready_fn(void *context, const struct iceberg_export *export,
                             const struct error *err);

/* What it gives is at least as new as the log was at this call. It authorizes nothing: the job runs
 * as deltad itself. `ready` is never called before this returns. */
void exports_get(struct exports *exports, const struct export_query *query, export_ready_fn *ready,
                 void *context);
