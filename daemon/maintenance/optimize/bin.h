/* What OPTIMIZE and purge rewrite at a time. */
#pragma once

#include "daemon/maintenance/worker/task.h"
#include "proto/data/layout.h"
#include "proto/optimize/input_file.h"

/* Files of one partition. */
struct bin {
    json_t *partition_values;
    const struct input_file *files;
    size_t count;
    int64_t bytes;
};

/* What all bins of a job share. It never changes. */
struct rewrite {
    const struct task *task;
    const struct snapshot *snapshot;
    const struct layout *layout; /* from rewrite_layout() */
    int64_t target_bytes;
    const size_t *order_columns; /* the layout's columns to cluster by */
    size_t order_count;          /* 0: rows keep their order */
};

/* One bin's share of the task's means. */
struct allowance {
    unsigned threads;
    size_t memory_bytes;
};
