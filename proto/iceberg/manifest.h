/* Writes Iceberg v2 manifests and manifest lists, and reads the manifests back. They list live data
 * files only: a file that has gone has no entry. */
#pragma once

#include "proto/iceberg/data_file.h"
#include "proto/iceberg/index.h"

/* A manifest is full at either; the bytes are counted before compression. */
#define MANIFEST_FILES_MAX 4096
#define MANIFEST_BYTES_MAX (8 * MIB)
/* An export has one partition spec. */
#define ICEBERG_SPEC_ID 0

/* The snapshot that is being written. */
struct iceberg_target {
    const struct iceberg_mapping *mapping;
    int64_t snapshot_id;
    int64_t sequence;
    int64_t schema_id;
};

struct iceberg_entry {
    int64_t snapshot_id, sequence; /* of the snapshot that added the file */
    struct span data_file;         /* in Avro; the rest is read from it */
    struct span url, partition;
    struct iceberg_totals totals;
};

/* The entries of one manifest. `{0}` is an empty one. */
struct iceberg_entries {
    struct avro_file file;
    struct iceberg_entry *items;
    size_t count, capacity;
};

/* False if it is damaged. Either way, call iceberg_entries_done(). */
bool iceberg_entries_read(const struct iceberg_mapping *mapping, const struct buf *bytes,
                          struct iceberg_entries *entries);
void iceberg_entries_done(struct iceberg_entries *entries);

/* A manifest in the making. `target` must outlive it. */
struct manifest_draft;

struct manifest_draft *manifest_draft_new(const struct iceberg_target *target);
void manifest_draft_free(struct manifest_draft *draft);
DEFINE_CLEANUP(struct manifest_draft *, manifest_draft_free)

/* A file that the target adds. Its record count must be known. */
void manifest_draft_add(struct manifest_draft *draft, const char *url, int64_t size,
                        const struct iceberg_data_file *file);
/* A file of an earlier snapshot. */
void manifest_draft_keep(struct manifest_draft *draft, const struct iceberg_entry *entry);
bool manifest_draft_is_full(const struct manifest_draft *draft);
/* Once, after at least one file. `out` is empty, and gets the bytes that belong at `url`. */
struct iceberg_manifest manifest_draft_finish(struct manifest_draft *draft, const char *url,
                                              struct buf *out);

void iceberg_list_write(const struct iceberg_target *target, const struct iceberg_index *index,
                        struct buf *out);
