/* Builds snapshots from a table's log. Calls block. */
#pragma once

#include "daemon/catalog/table_log.h"
#include "proto/checkpoint.h"

/* A snapshot with the version of the log that it stands on. */
struct table_state {
    struct snapshot *snapshot;
    struct log_anchor anchor;
};

void table_state_done(struct table_state *state);

/* By the version's in-commit timestamp where the table has them. */
struct version_time table_state_time(const struct table_state *state);

#define NEWEST_VERSION INT64_MAX

/* Fails with ERR_TABLE_NOT_FOUND for an empty log, and with ERR_VERSION_NOT_FOUND. A checkpoint or
 * compaction file that cannot be read is passed over if the log has another way to the version. */
int table_load(const struct table_log *log, int64_t version, struct table_state *ret_state,
               struct error *err);
/* The same, with tombstones: see snapshot_each_tombstone(). table_catch_up() keeps them up. */
int table_load_whole(const struct table_log *log, int64_t version, struct table_state *ret_state,
                     struct error *err);
/* The same, and describes the checkpoint that it began from. Without one, its version is
 * NO_VERSION. */
int table_load_with_origin(const struct table_log *log, int64_t version,
                           struct table_state *ret_state, struct checkpoint_facts *ret_origin,
                           struct error *err);

/* Moves `state` forward to `version`. A failure leaves it as it was, or without a snapshot. */
int table_catch_up(const struct table_log *log, struct table_state *state, int64_t version,
                   struct error *err);
/* Brings `state`, which may have no snapshot yet, to the newest version. It loads the table anew if
 * that is no longer the same one. */
int table_refresh(const struct table_log *log, struct table_state *state, struct error *err);

/* From now on this process loads no version with the feature `catalogManaged`. It is for a worker,
 * whose one table is not managed, before it starts a thread. The daemon checks table by table. */
void table_loads_refuse_managed(void);
/* Fails on a `protocol` action that this rules out. */
int table_loads_check(const json_t *protocol, struct error *err);

/* Fills in the error for a location whose log is empty. */
int table_not_found(const char *location, struct error *err);
