/* Recently used snapshots, within a memory budget. Any thread may call. One
 * thread at a time loads or advances a table; others that need the result wait for it. */
#pragma once

#include "daemon/catalog/loader.h"

struct snapshot_cache;

/* The snapshot used last is kept even if it alone is over the budget. */
struct snapshot_cache *cache_new(size_t budget_bytes);
void cache_free(struct snapshot_cache *cache);

struct cache_stats {
    size_t bytes;
    size_t budget_bytes;
    size_t entries;
    uint64_t hits;   /* loads that began from a cached snapshot */
    uint64_t misses; /* loads that replayed a log */
    uint64_t evictions;
};

struct cache_stats cache_stats(struct snapshot_cache *cache);

/* The table's newest state, at least as new as the log was when the call began. Blocks. */
int cache_load(struct snapshot_cache *cache, const struct table_log *log,
               struct table_state *ret_state, struct error *err);

/* One version of the table, checked against the log if it is cached. Blocks. */
int cache_load_version(struct snapshot_cache *cache, const struct table_log *log, int64_t version,
                       struct table_state *ret_state, struct error *err);

/* Whether that version, or for NEWEST_VERSION any head, is cached. Never waits for a load. */
bool cache_has(struct snapshot_cache *cache, const char *table, int64_t version);

/* The head that is cached, without asking the store. Never waits for a load. */
bool cache_peek(struct snapshot_cache *cache, const char *table, struct table_state *ret_state);

/* Applies the commit just published as `anchor`, if the cache stands on `previous`. Never waits for
 * a load: what it skips, the next cache_load() reads from the store. */
void cache_advance(struct snapshot_cache *cache, const char *table,
                   const struct log_anchor *previous, const struct log_anchor *anchor,
                   const struct buf *bytes);
