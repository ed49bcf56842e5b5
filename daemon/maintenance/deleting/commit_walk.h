/* Reads the actions of a run of commits, each in pieces, so that a commit may be of any size. */
#pragma once

#include "daemon/maintenance/worker/task.h"

struct commit_walk {
    const struct task *task;
    action_visitor *visit;
    void *context;
    /* If set, it is called after each commit's actions. */
    void (*finished)(void *context, int64_t version);
    /* Set by the walk: the commit that it is at, or at which it ended. */
    struct log_anchor anchor;
};

/* A missing commit fails with ERR_STORE_UNAVAILABLE, since the caller has seen it listed. */
int commits_walk(struct commit_walk *walk, int64_t first, int64_t last, struct error *err);
