/* Finds the Iceberg metadata that the `iceberg` job has written for a table. Calls block, and write
 * nothing. */
#pragma once

#include "daemon/catalog/table_log.h"
#include "proto/iceberg/index.h"

/* Raise it when what is written changes its meaning: older exports are then made anew. */
#define EXPORT_FORMAT "1"
#define EXPORT_FORMAT_PROPERTY "deltad.format"
/* The keys of a snapshot's summary that say what it shows. */
#define EXPORT_VERSION_KEY "delta-version"
#define EXPORT_COMMIT_KEY "deltad-commit"
#define EXPORT_INDEX_KEY "deltad-index" /* the digest of its index */
#define EXPORT_FILE_BYTES_MAX (64 * MIB)

/* One metadata file. `{0}` stands for none. */
struct iceberg_export {
    char *location;
    json_t *metadata;
    int64_t version;  /* of the Delta table */
    json_t *snapshot; /* the current one, a part of `metadata`; it has a manifest list of ours */
};

void iceberg_export_done(struct iceberg_export *export);

/* Returns 1 with the export of exactly the log's newest commit, or 0 if the store has none that can
 * be used, and the job must run. It costs a few small requests, whatever the table's size. */
int iceberg_export_current(const struct table_log *log, struct iceberg_export *ret_export,
                           struct error *err);

/* Reads the `metadata_location` of a job's result, which on a busy table may be current no longer.
 * Fails with ERR_NOT_FOUND if that is gone, damaged or not this table's. */
int iceberg_export_read(const struct table_log *log, const char *location,
                        struct iceberg_export *ret_export, struct error *err);

/* Reads any file of an export. One that is too large to be ours is ERR_NOT_FOUND too. */
int iceberg_file_read(const struct table_log *log, const char *url, struct buf *out,
                      struct error *err);

/* Reads the index of one of an export's `snapshots`. Fails with ERR_NOT_FOUND as above. */
int iceberg_snapshot_index(const struct table_log *log, const json_t *snapshot,
                           struct iceberg_index *ret_index, struct error *err);

/* Tells a version from that of any other table, even one made at the same place with the same
 * commit. `ret_anchor` may be NULL. */
int iceberg_commit_id(const struct table_log *log, int64_t version, struct digest_text *ret_id,
                      struct log_anchor *ret_anchor, struct error *err);

/* Returns 1 if the log still has the very commit that `export` shows, else 0. */
int iceberg_export_in_log(const struct table_log *log, const struct iceberg_export *export,
                          struct error *err);
