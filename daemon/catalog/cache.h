/* The newest snapshots of recently used tables, within a memory budget. Any thread may call. One
 * thread at a time loads or advances a table; others that need the result wait for it. */
#pragma once

#include "daemon/catalog/loader.h"

struct snapshot_cache;

/* The table used last is kept even if it alone is over the budget. */
struct snapshot_cache *cache_new(size_t budget_bytes);
void cache_free(struct snapshot_cache *cache);

/* The table's newest state, at least as new as the log was when the call began. Blocks. */
int cache_load(struct snapshot_cache *cache, const struct table_log *log,
               struct table_state *ret_state, struct error *err);

/* What is cached, without asking the store. Never waits for a load. `ret_state` may be NULL. */
bool cache_peek(struct snapshot_cache *cache, const char *table, struct table_state *ret_state);

/* Applies the commit just published as `anchor`, if the cache stands on `previous`. Never waits for
 * a load: what it skips, the next cache_load() reads from the store. */
void cache_advance(struct snapshot_cache *cache, const char *table,
                   const struct log_anchor *previous, const struct log_anchor *anchor,
                   const struct buf *bytes);
