/* What the fronts work with. daemon.c makes one, which outlives them all. */
#pragma once

#include <uv.h>

#include "daemon/config/config.h"

struct services {
    uv_loop_t *loop;
    /* A reload puts another here, which differs only in its principals and policies. Those
     * before it stay valid, and so does every pointer into them. */
    const struct config *_Atomic config;
    struct reloader *reloader;
    struct storages *storages;
    struct catalog *catalog;
    struct mirrors *mirrors;
    struct snapshot_cache *cache;
    struct readers *readers;
    struct memos *memos;
    struct exports *exports;
    struct watches *watches;
    struct sequencer *sequencer;
    struct jobs *jobs;
    struct scheduler *scheduler;
    struct metrics *metrics;
    struct webhook *webhook;
    struct audit *audit;     /* NULL once deltad is taken apart */
    struct lane *parse_lane; /* for parsing requests too large for the loop; never for I/O */
    int64_t started_ms;
    unsigned gateway_port; /* the one that was bound */
};
