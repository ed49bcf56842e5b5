/* A managed table begins staged: it has an id and a fresh folder, where its stager writes version
 * 0, and then it is finalized. Staging holds no name, so of two who stage one, the first to
 * finalize gets it. For the loop thread. Each `done` is called once, perhaps before the call
 * returns, and its `table` is NULL after a failure. */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/services.h"
#include "lib/clock.h"

/* After this long it can no longer be written or finalized, and goes the way of a dropped table. */
#define STAGING_LIFE_MS (48 * MS_PER_HOUR)
/* In a storage. It holds a folder for each managed table, named by the table's id. */
#define MANAGED_FOLDER "_managed"

/* `name` is complete, and the principal needs write on it. Fails with ERR_TABLE_ALREADY_EXISTS. */
void staging_create(const struct services *services, const struct principal *principal,
                    const char *name, catalog_done_fn *done, void *context);

/* These return NULL unless there is one that has not expired. */
const struct table *staging_by_id(const struct catalog *catalog, const char *id);
const struct table *staging_at(const struct catalog *catalog, const char *location);
const struct table *staging_containing(const struct catalog *catalog, const char *location);

/* Fails with ERR_TABLE_NOT_FOUND at the location of a table that is neither live nor staged. */
int staging_check_open(const struct catalog *catalog, const char *location, struct error *err);

/* Fails with ERR_PERMISSION_DENIED unless the principal staged it and may still write its name.
 * authorize() lets such a principal read and write the location. */
int staging_authorize(const struct principal *principal, const struct table *staged,
                      struct error *err);

/* Makes it a live table under the name that it was staged with, if staging_authorize() agrees.
 * Fails with ERR_TABLE_ALREADY_EXISTS, and with ERR_INVALID_ARGUMENT while it has no version 0;
 * or as managed_check_new() does. */
void staging_finalize(const struct services *services, const struct principal *principal,
                      const struct table *staged, catalog_done_fn *done, void *context);
