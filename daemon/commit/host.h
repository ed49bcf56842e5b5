/* The world as the sequencer sees it. The daemon hands it real stores, threads and clocks; the
 * simulation hands it ones that a seed controls. */
#pragma once

#include "daemon/catalog/cache.h"
#include "daemon/commit/journal.h"
#include "lib/lane.h"
#include "lib/store/probe.h"

/* Whether deltad is a table's catalog, as the feature `catalogManaged` means it. */
enum management {
    MANAGEMENT_NONE,
    MANAGEMENT_STAGED, /* it will be, once the table has its version 0 and its name */
    MANAGEMENT_FULL,
};

struct sequencer_host {
    struct journal *journal;
    struct snapshot_cache *cache;
    /* How long after it was sent an unanswered PUT may still land. */
    int64_t put_life_ms;

    /* On any thread. */
    int64_t (*steady_ms)(struct sequencer_host *host);
    int64_t (*wall_ms)(struct sequencer_host *host);
    /* Whether deltad may write to the table now, and how. May block. */
    int (*permit)(struct sequencer_host *host, const char *table,
                  enum store_condition *ret_condition, struct error *err);

    /* On the loop. */
    int (*find_store)(struct sequencer_host *host, const char *table, struct store **ret_store,
                      struct error *err);
    /* Fails if the table is to take no new commit. */
    int (*check_open)(struct sequencer_host *host, const char *table, struct error *err);
    /* May be NULL, if no table is managed. */
    enum management (*management_of)(struct sequencer_host *host, const char *table);
    /* Whether a deletion of files that were condemned may yet take effect. */
    bool (*is_deleting)(struct sequencer_host *host, const char *table);
    /* As lane_run(). Work that `replays` a log must not take a thread from other commits. */
    void (*run)(struct sequencer_host *host, const char *table, bool replays, lane_fn *work,
                lane_fn *done, void *context);
    /* Asks for a call of sequencer_tick() in a few milliseconds. */
    void (*request_tick)(struct sequencer_host *host);
    void (*head_seen)(struct sequencer_host *host, const char *table, int64_t version);
    /* `version` is the newest found to have been written around deltad. May be NULL. */
    void (*bypass_seen)(struct sequencer_host *host, const char *table, int64_t version);
};
