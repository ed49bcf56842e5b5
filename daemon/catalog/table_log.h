/* Reads a table's `_delta_log` from its store. Calls block. */
#pragma once

#include "daemon/errors.h"
#include "lib/digest.h"
#include "lib/store/store.h"
#include "proto/log_name.h"
#include "proto/snapshot.h"

/* The head of a log that is empty. */
#define NO_VERSION (-1)

struct table_log {
    struct store *store;
    const char *table; /* its location */
};

/* One version as it was seen, by which to tell later whether the log is still the same one. */
struct log_anchor {
    int64_t version;
    bool has_commit;      /* false for NO_VERSION, and where only a checkpoint is left */
    struct digest digest; /* of the commit's bytes */
    struct store_info info;
};

bool log_anchor_equal(const struct log_anchor *a, const struct log_anchor *b);

/* What has become of a log since an anchor was taken. */
struct log_tail {
    bool intact; /* the anchor's version is there as it was */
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

struct log_file {
    struct log_name name;
    struct store_info info;
};

struct log_files {
    struct log_file *items; /* in order of version */
    size_t count;
    size_t capacity;
};

/* Adds the commits and checkpoints of versions `first` to `last`. */
int table_log_list(const struct table_log *log, int64_t first, int64_t last,
                   struct log_files *files, struct error *err);
void log_files_done(struct log_files *files);

typedef int log_commit_fn(void *context, const struct log_commit *commit,
                          const struct store_info *info, struct error *err);

/* Shows `visit` the commits `first` to `last` in order, fetching several at a time, until it fails.
 * A missing one fails with ERR_NOT_FOUND. */
int table_log_read(const struct table_log *log, int64_t first, int64_t last, log_commit_fn *visit,
                   void *context, struct error *err);
