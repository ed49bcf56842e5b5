/* The state of a table at one version, and the replay that makes it.
 *
 * A snapshot is immutable and reference-counted: any thread may read it while another advances the
 * table. Successive snapshots share their files, so advancing costs what the commit costs, whatever
 * the size of the table. Replay reads what any engine wrote, and ignores what it does not know. */
#pragma once

#include "lib/json.h"
#include "proto/errors.h"

struct snapshot;

struct snapshot_summary {
    int64_t version;
    int64_t timestamp_ms; /* the in-commit timestamp where enabled, else the file's time */
    json_t *protocol;     /* the actions' bodies; never modify them */
    json_t *metadata;
    int64_t num_files;
    int64_t size_bytes;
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
/* Commits come in order, from version 0. Fails with ERR_CORRUPT_LOG, naming the line. */
int replay_commit(struct replay *replay, const struct log_commit *commit, struct error *err);
/* Fails with ERR_CORRUPT_LOG without protocol or metadata, and with ERR_UNSUPPORTED_FEATURE. */
int replay_finish(struct replay *replay, struct snapshot **ret_snapshot, struct error *err);
void replay_free(struct replay *replay);
DEFINE_CLEANUP(struct replay *, replay_free)

/* The snapshot after `commit`, the next version. A snapshot is advanced at most once, by one thread
 * at a time. A failure leaves `base` readable, but it must not be advanced again. */
int snapshot_advance(struct snapshot *base, const struct log_commit *commit,
                     struct snapshot **ret_snapshot, struct error *err);

struct snapshot *snapshot_ref(struct snapshot *snapshot);
void snapshot_unref(struct snapshot *snapshot);
DEFINE_CLEANUP(struct snapshot *, snapshot_unref)

const struct snapshot_summary *snapshot_summary(const struct snapshot *snapshot);

/* Roughly the bytes that the snapshot keeps alive. */
size_t snapshot_memory(const struct snapshot *snapshot);

/* Appends live files to `out`, one add action's fields a line, until it has grown by about
 * `bytes_wanted`. Start with *cursor = 0. Returns false once there are no more. */
bool snapshot_write_files(const struct snapshot *snapshot, size_t *cursor, size_t bytes_wanted,
                          struct buf *out);
