/* Feeds a file to a replay, piece by piece. Workers take pieces in turn, read their actions at the
 * same time, and apply them in the file's order. */
#pragma once

#include "proto/replay.h"

#define FEED_WORKERS_MAX 2

struct feed {
    /* Moves the next piece to the worker's own place. Returns 1, or 0 when none is left. Calls do
     * not overlap, and none follows a failure. */
    int (*take)(void *context, size_t worker, struct error *err);
    /* Calls `visit` with each action of the worker's piece. */
    int (*read)(void *context, size_t worker, action_visitor *visit, void *visit_context,
                struct error *err);
    void *context;
    unsigned workers; /* with 1, no thread is started */
};

/* Fails with the error of the earliest piece that has one. */
int feed_run(const struct feed *feed, struct replay *replay, struct error *err);

/* Feeds a file of JSON lines. Errors name the line, but not the file. */
int feed_lines(const struct byte_source *source, unsigned workers, struct replay *replay,
               struct error *err);

enum row_actions {
    ROWS_ALL,
    ROWS_ONLY_FILES,
};

/* Feeds a Parquet checkpoint or sidecar. Tombstones are read only for a replay that keeps them.
 * Errors name the file. */
int feed_rows(const struct byte_source *source, enum row_actions actions, struct replay *replay,
              struct error *err);
