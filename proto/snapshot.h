/* The state of a table at one version, and the replay that makes it.
 *
 * A snapshot is immutable and reference-counted: any thread may read it while another advances the
 * table. Successive snapshots share their files, so advancing costs what the commit costs, whatever
 * the size of the table. Replay reads what any engine wrote, and ignores what it does not know. */
#pragma once

#include "lib/json.h"
#include "lib/source.h"
#include "proto/action.h"

struct snapshot;

struct snapshot_summary {
    int64_t version;
    int64_t timestamp_ms; /* the in-commit timestamp where enabled, else the file's time */
    json_t *protocol;     /* the actions' bodies; never modify them */
    json_t *metadata;
    int64_t num_files;
    int64_t size_bytes;
    int64_t num_records;              /* less deleted rows; -1 if some live file does not say */
    bool in_commit_timestamps;        /* active at this version */
    int64_t timestamps_since_version; /* where they began; 0 if the table does not say */
};

/* One file of the log, as read from the store. */
struct log_commit {
    int64_t version;
    int64_t modified_ms;
    const char *data;
    size_t length;
};

struct replay;

/* `table` is the location against which paths resolve. */
struct replay *replay_new(const char *table);
/* Makes a new replay, and those that continue it, keep the table's tombstones. */
void replay_keep_tombstones(struct replay *replay);
/* Makes it read each add in full, but keep only its path, size and vector. The snapshot is then
 * good for nothing but its summary and snapshot_fingerprint(). */
void replay_drop_add_bodies(struct replay *replay);
/* Continues from `base`. A snapshot is continued at most once, by one thread at a time. It stays
 * readable whatever becomes of the replay. */
struct replay *replay_from(struct snapshot *base);

/* Commits come in order, from version 0 or from where the replay began. These fail with
 * ERR_CORRUPT_LOG, naming the line. After a failure the replay can only be freed. */
int replay_commit(struct replay *replay, const struct log_commit *commit, struct error *err);
/* One commit (`first` == `last`) or one log compaction file, read in pieces from start to end.
 * Errors name the file, and a source's own error keeps its kind. */
int replay_json(struct replay *replay, int64_t first, int64_t last,
                const struct byte_source *source, struct error *err);

/* The time of the version reached. If the last file replayed was a commit with an in-commit
 * timestamp, and the table has them on, that timestamp counts instead. */
void replay_set_timestamp(struct replay *replay, int64_t timestamp_ms);
/* Fails with ERR_CORRUPT_LOG without protocol or metadata, and with ERR_UNSUPPORTED_FEATURE. */
int replay_finish(struct replay *replay, struct snapshot **ret_snapshot, struct error *err);
void replay_free(struct replay *replay);
DEFINE_CLEANUP(struct replay *, replay_free)

/* The snapshot after `commit`, the next version. It uses up `base` as replay_from() does, even if
 * it fails. */
int snapshot_advance(struct snapshot *base, const struct log_commit *commit,
                     struct snapshot **ret_snapshot, struct error *err);

struct snapshot *snapshot_ref(struct snapshot *snapshot);
void snapshot_unref(struct snapshot *snapshot);
DEFINE_CLEANUP(struct snapshot *, snapshot_unref)

const struct snapshot_summary *snapshot_summary(const struct snapshot *snapshot);

/* New objects: {appId: version}, and {domain: configuration}. */
json_t *snapshot_transactions(const struct snapshot *snapshot);
json_t *snapshot_domains(const struct snapshot *snapshot);

/* Roughly the bytes that the snapshot keeps alive. */
size_t snapshot_memory(const struct snapshot *snapshot);

/* Appends live files to `out`, one add action's fields a line, until it has grown by about
 * `bytes_wanted`. Start with *cursor = 0. Returns false once there are no more. */
bool snapshot_write_files(const struct snapshot *snapshot, size_t *cursor, size_t bytes_wanted,
                          struct buf *out);

/* Visits the add action of each live file. A visitor's failure ends the walk. */
int snapshot_each_file(const struct snapshot *snapshot, action_visitor *visit, void *context,
                       struct error *err);
/* The same for the newest remove action of each path and deletion vector that is not live, however
 * old it is; but what the checkpoint that the replay began from had dropped is gone. The snapshot's
 * replay must have kept tombstones. */
int snapshot_each_tombstone(const struct snapshot *snapshot, action_visitor *visit, void *context,
                            struct error *err);
