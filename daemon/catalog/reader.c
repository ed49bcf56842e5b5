#include "daemon/catalog/reader.h"

#include <inttypes.h>
#include <sys/queue.h>

#include "daemon/catalog/cache.h"
#include "daemon/catalog/catalog.h"
#include "daemon/catalog/managed.h"
#include "daemon/catalog/time_travel.h"
#include "lib/map.h"
#include "proto/managed.h"

struct waiter {
    STAILQ_ENTRY(waiter) link;
    snapshot_ready_fn *ready;
    void *context;
};

STAILQ_HEAD(waiters, waiter);

/* The fetches of one query, one after another. */
struct shared_fetch {
    struct readers *readers;
    char *key;
    char *table;
    struct snapshot_query query;
    struct waiters served;
    /* The running fetch may have listed the log before these came, so they get the next. */
    struct waiters next;

    int64_t catalog_version; /* when the fetch began */
    struct table_state state;
    int result;
    struct error err;
};

struct readers {
    const struct services *services;
    struct map fetches;
};

struct readers *readers_new(const struct services *services)
{
    struct readers *readers = xcalloc(1, sizeof(*readers));

    readers->services = services;
    return readers;
}

void readers_free(struct readers *readers)
{
    if (!readers)
        return;
    map_done(&readers->fetches);
    free(readers);
}

static int fetch(struct snapshot_cache *cache, const struct snapshot_query *query,
                 struct table_state *ret_state, struct error *err)
{
    const struct table_log log = {query->storage->store, query->table};
    CLEANUP(table_state_done) struct table_state newest = {0};
    int64_t version = query->at;

    if (!query->by_time && version == NEWEST_VERSION)
        return cache_load(cache, &log, ret_state, err);
    if (query->by_time && (cache_load(cache, &log, &newest, err) < 0 ||
                           table_version_at(&log, &newest, query->at, &version, err) < 0))
        return -1;
    return cache_load_version(cache, &log, version, ret_state, err);
}

static void work(void *context)
{
    struct shared_fetch *shared = context;

    shared->result =
        fetch(shared->readers->services->cache, &shared->query, &shared->state, &shared->err);
}

static void start_fetch(struct shared_fetch *shared);

static int check_management(const struct shared_fetch *shared, struct error *err)
{
    if (managed_check_absent(snapshot_summary(shared->state.snapshot)->protocol, err) == 0 ||
        catalog_managed_at(shared->readers->services->catalog, shared->table))
        return 0;
    return error_wrap(err, "table %s", shared->table);
}

static void finish_fetch(void *context)
{
    struct shared_fetch *shared = context;
    bool found = shared->result == 0 && check_management(shared, &shared->err) == 0;

    if (found && !shared->query.by_time && shared->query.at == NEWEST_VERSION)
        catalog_note_listing(shared->readers->services->catalog, shared->table,
                             shared->catalog_version, shared->state.anchor.version);
    for (struct waiter *waiter; (waiter = STAILQ_FIRST(&shared->served));) {
        STAILQ_REMOVE_HEAD(&shared->served, link);
        waiter->ready(waiter->context, found ? &shared->state : NULL, found ? NULL : &shared->err);
        free(waiter);
    }
    table_state_done(&shared->state);

    if (!STAILQ_EMPTY(&shared->next)) {
        start_fetch(shared);
        return;
    }
    map_remove(&shared->readers->fetches, shared->key);
    free(shared->key);
    free(shared->table);
    free(shared);
}

static void start_fetch(struct shared_fetch *shared)
{
    const struct services *services = shared->readers->services;
    const struct snapshot_query *query = &shared->query;
    const struct table *table = catalog_containing(services->catalog, shared->table);
    bool cached = !query->by_time && cache_has(services->cache, shared->table, query->at);

    shared->catalog_version = table ? table->version : NO_VERSION;
    STAILQ_CONCAT(&shared->served, &shared->next);
    lane_run(cached ? query->storage->read_lane : query->storage->replay_lane, work, finish_fetch,
             shared);
}

static void join_fetch(struct readers *readers, const struct snapshot_query *query,
                       snapshot_ready_fn *ready, void *context)
{
    CLEANUP(freep)
    char *key = xasprintf("%d %" PRId64 " %s", query->by_time, query->at, query->table);
    struct shared_fetch *shared = map_get(&readers->fetches, key);
    struct waiter *waiter = xmalloc(sizeof(*waiter));
    bool running = shared != NULL;

    if (!shared) {
        shared = xmalloc(sizeof(*shared));
        *shared = (struct shared_fetch){
            .readers = readers, .key = TAKE(key), .table = xstrdup(query->table), .query = *query};
        shared->query.table = shared->table;
        STAILQ_INIT(&shared->served);
        STAILQ_INIT(&shared->next);
        map_put(&readers->fetches, shared->key, shared);
    }
    *waiter = (struct waiter){.ready = ready, .context = context};
    STAILQ_INSERT_TAIL(&shared->next, waiter, link);
    if (!running)
        start_fetch(shared);
}

/* A query by time starts from the newest snapshot. It waits for that here, not on a thread. */
struct time_query {
    struct readers *readers;
    struct snapshot_query query;
    snapshot_ready_fn *ready;
    void *context;
};

static void newest_ready(void *context, UNUSED const struct table_state *state,
                         const struct error *err)
{
    struct time_query *later = context;

    if (err)
        later->ready(later->context, NULL, err);
    else
        join_fetch(later->readers, &later->query, later->ready, later->context);
    free((char *)later->query.table);
    free(later);
}

void readers_get(struct readers *readers, const struct snapshot_query *query,
                 snapshot_ready_fn *ready, void *context)
{
    if (!query->by_time) {
        join_fetch(readers, query, ready, context);
        return;
    }
    struct time_query *later = xmalloc(sizeof(*later));
    *later = (struct time_query){readers, *query, ready, context};
    later->query.table = xstrdup(query->table);
    join_fetch(readers,
               &(struct snapshot_query){query->storage, query->table, false, NEWEST_VERSION},
               newest_ready, later);
}
