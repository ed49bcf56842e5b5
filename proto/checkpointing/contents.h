/* What goes into the checkpoint of a snapshot, and the JSON files that go with it. */
#pragma once

#include "proto/checkpoint.h"
#include "proto/snapshot_state.h"

struct checkpoint_contents {
    struct snapshot *snapshot; /* with tombstones */
    bool is_v2;
    /* The actions' JSON, with the fields that engines insist on filled in. */
    struct buf protocol;
    struct buf metadata;
    /* What is no newer than these has expired. */
    int64_t tombstone_cutoff_ms;
    int64_t transaction_cutoff_ms;
    bool transactions_expire;
};

/* Fails with ERR_UNSUPPORTED_FEATURE, naming the feature, unless deltad knows all that a checkpoint
 * of the table must hold. Either way, call checkpoint_contents_done(). */
int checkpoint_contents_init(struct checkpoint_contents *contents, struct snapshot *snapshot,
                             int64_t now_ms, struct error *err);
void checkpoint_contents_done(struct checkpoint_contents *contents);

/* The entries from which the actions of `kind` come: adds, removes, transactions or domains. */
const struct live_set *checkpoint_entries(const struct checkpoint_contents *contents,
                                          enum action_kind kind);
/* Whether an unpacked one of those belongs in the checkpoint. */
bool checkpoint_keeps(const struct checkpoint_contents *contents, enum action_kind kind,
                      const struct live_entry *entry);

/* Appends the top-level file of a V2 checkpoint, less its `sidecar` actions, and returns how many
 * actions that is. */
int64_t checkpoint_write_manifest(const struct checkpoint_contents *contents, struct buf *out);
void checkpoint_write_sidecar(const char *name, int64_t size_bytes, int64_t modified_ms,
                              struct buf *out);

/* Appends the version checksum file. `stamp_ms` is the commit's in-commit timestamp. */
void checkpoint_write_checksum(const struct checkpoint_contents *contents, int64_t stamp_ms,
                               struct buf *out);

/* Equal within one process for snapshots with the same schema, features, files, deletion vectors,
 * sizes and domains. */
uint64_t snapshot_fingerprint(const struct snapshot *snapshot);

/* Appends the `_last_checkpoint` file. */
void last_checkpoint_write(const struct checkpoint_facts *facts, struct buf *out);
/* Whether one that any writer made says nothing against `facts`. */
bool last_checkpoint_agrees(struct span text, const struct checkpoint_facts *facts);
