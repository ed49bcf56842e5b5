/* The rules of the feature `catalogManaged`: a table whose catalog decides each commit. */
#pragma once

#include "proto/outline.h"
#include "proto/snapshot.h"

#define MANAGED_ID_PROPERTY "io.unitycatalog.tableId"

/* For a table whose catalog is not deltad. Fails with ERR_UNSUPPORTED_FEATURE if the `protocol`
 * action, which may be NULL, has the feature. */
int managed_check_absent(const json_t *protocol, struct error *err);

/* Checks a staged table, to which the catalog gave `id`, before it gets its name. */
int managed_check_new(const struct snapshot *table, const char *id, struct error *err);

/* A table neither gains nor loses the feature, and one that has it keeps its id and its in-commit
 * timestamps. These are the bodies of the actions in force at the version after `base`. */
int managed_check_change(const struct snapshot *base, const json_t *protocol,
                         const json_t *metadata, struct error *err);

/* Checks an engine's commit as the version after `base`. */
int managed_check_commit(const struct snapshot *base, const struct outline *commit,
                         struct error *err);

/* Fails unless `name` is "<version, in 20 digits>.<UUID>.json". */
int managed_check_staged_name(const char *name, int64_t version, struct error *err);
