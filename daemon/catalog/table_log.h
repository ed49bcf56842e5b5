/* Reads a table's `_delta_log` from its store. Calls block. */
#pragma once

#include "daemon/errors.h"
#include "lib/digest.h"
#include "lib/store/object.h"
#include "proto/segment.h"
#include "proto/snapshot.h"

struct table_log {
    struct store *store;
    const char *table; /* its location */
};

/* One version as it was seen, by which to tell later whether the log is still the same one. */
struct log_anchor {
    int64_t version;
    bool has_commit; /* false for NO_VERSION, and where only a checkpoint is left */
    /* Of the commit's bytes; of a large one's size and first bytes, so that one request takes it.
     */
    struct digest mark;
    int64_t stamp_ms; /* its in-commit timestamp, or NO_STAMP */
    struct store_info info;
};

/* `head` has the commit's first SERIES_HEAD_BYTES_MIN bytes, or more. */
struct log_anchor log_anchor_of(int64_t version, const struct buf *head,
                                const struct store_info *info);
bool log_anchor_equal(const struct log_anchor *a, const struct log_anchor *b);
/* Whether the anchor is of the object that a listing showed; `listed` is NULL if it showed none. */
bool log_anchor_was_listed(const struct log_anchor *anchor, const struct log_file *listed);
/* Equal, and not written again in between. Without a commit that cannot be told, so it is false. */
bool log_anchor_same_object(const struct log_anchor *a, const struct log_anchor *b);

/* When a version was committed. */
struct version_time {
    int64_t epoch_ms;
    const char *source; /* "commit" or "file" */
};

/* By the in-commit timestamp, unless that is NO_STAMP. */
struct version_time version_time_of(int64_t stamp_ms, int64_t modified_ms);

/* What has become of a log since an anchor was taken. */
struct log_tail {
    bool intact;    /* the anchor's version is there with the same bytes */
    bool rewritten; /* though as another object: the versions before it may differ */
    int64_t newest;
    struct store_info info; /* of the newest commit */
};

/* Costs one listing from the anchor on, while that is intact. `known` is NULL if nothing is. */
int table_log_check(const struct table_log *log, const struct log_anchor *known,
                    struct log_tail *ret_tail, struct error *err);

/* The newest version or NO_VERSION. It is found sooner if version `likely` still exists. */
int table_log_newest(const struct table_log *log, int64_t likely, int64_t *ret_newest,
                     struct error *err);

/* Reads a version to take its anchor. A missing commit is no error: see `has_commit`. */
int table_log_anchor(const struct table_log *log, int64_t version, struct log_anchor *ret_anchor,
                     struct error *err);

struct found_commit {
    struct log_anchor anchor;
    struct digest digest; /* of all its bytes */
};

/* The same, but reads the whole commit. */
int table_log_find(const struct table_log *log, int64_t version, struct found_commit *ret_found,
                   struct error *err);

/* Adds the commits, checkpoints and compactions of versions `first` to `last`. */
int table_log_list(const struct table_log *log, int64_t first, int64_t last,
                   struct log_files *files, struct error *err);

/* Returns 0 to go on, or more to stop early. */
typedef int log_commit_fn(void *context, int64_t version, struct stored_object *commit,
                          struct error *err);

/* Shows `visit` the commits `first` to `last` in order. A missing one fails with ERR_NOT_FOUND. */
int table_log_read(const struct table_log *log, int64_t first, int64_t last, log_commit_fn *visit,
                   void *context, struct error *err);
