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
struct flight {
    struct readers *readers;
    char *key;
    char *table;
    struct snapshot_query query;
    struct waiters aboard;
    /* The running fetch may have listed the log before these came, so they get the next. */
    struct waiters next;

    int64_t catalog_version; /* when the fetch began */
    struct table_state state;
    int result;
    struct error err;
};

struct readers {
    const struct services *services;
    struct map flights;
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
    map_done(&readers->flights);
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
    struct flight *flight = context;

    flight->result =
        fetch(flight->readers->services->cache, &flight->query, &flight->state, &flight->err);
}

static void take_off(struct flight *flight);

static int check_management(const struct flight *flight, struct error *err)
{
    if (managed_check_absent(snapshot_summary(flight->state.snapshot)->protocol, err) == 0 ||
        catalog_managed_at(flight->readers->services->catalog, flight->table))
        return 0;
    return error_wrap(err, "table %s", flight->table);
}

static void land(void *context)
{
    struct flight *flight = context;
    bool found = flight->result == 0 && check_management(flight, &flight->err) == 0;

    if (found && !flight->query.by_time && flight->query.at == NEWEST_VERSION)
        catalog_note_listing(flight->readers->services->catalog, flight->table,
                             flight->catalog_version, flight->state.anchor.version);
    for (struct waiter *waiter; (waiter = STAILQ_FIRST(&flight->aboard));) {
        STAILQ_REMOVE_HEAD(&flight->aboard, link);
        waiter->ready(waiter->context, found ? &flight->state : NULL, found ? NULL : &flight->err);
        free(waiter);
    }
    table_state_done(&flight->state);

    if (!STAILQ_EMPTY(&flight->next)) {
        take_off(flight);
        return;
    }
    map_remove(&flight->readers->flights, flight->key);
    free(flight->key);
    free(flight->table);
    free(flight);
}

static void take_off(struct flight *flight)
{
    const struct services *services = flight->readers->services;
    const struct snapshot_query *query = &flight->query;
    const struct table *table = catalog_containing(services->catalog, flight->table);
    bool cached = !query->by_time && cache_has(services->cache, flight->table, query->at);

    flight->catalog_version = table ? table->version : NO_VERSION;
    STAILQ_CONCAT(&flight->aboard, &flight->next);
    lane_run(cached ? query->storage->read_lane : query->storage->replay_lane, work, land, flight);
}

static void join_flight(struct readers *readers, const struct snapshot_query *query,
                        snapshot_ready_fn *ready, void *context)
{
    CLEANUP(freep)
    char *key = xasprintf("%d %" PRId64 " %s", query->by_time, query->at, query->table);
    struct flight *flight = map_get(&readers->flights, key);
    struct waiter *waiter = xmalloc(sizeof(*waiter));
    bool running = flight != NULL;

    if (!flight) {
        flight = xmalloc(sizeof(*flight));
        *flight = (struct flight){
            .readers = readers, .key = TAKE(key), .table = xstrdup(query->table), .query = *query};
        flight->query.table = flight->table;
        STAILQ_INIT(&flight->aboard);
        STAILQ_INIT(&flight->next);
        map_put(&readers->flights, flight->key, flight);
    }
    *waiter = (struct waiter){.ready = ready, .context = context};
    STAILQ_INSERT_TAIL(&flight->next, waiter, link);
    if (!running)
        take_off(flight);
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
        join_flight(later->readers, &later->query, later->ready, later->context);
    free((char *)later->query.table);
    free(later);
}

void readers_get(struct readers *readers, const struct snapshot_query *query,
                 snapshot_ready_fn *ready, void *context)
{
    if (!query->by_time) {
        join_flight(readers, query, ready, context);
        return;
    }
    struct time_query *later = xmalloc(sizeof(*later));
    *later = (struct time_query){readers, *query, ready, context};
    later->query.table = xstrdup(query->table);
    join_flight(readers,
                &(struct snapshot_query){query->storage, query->table, false, NEWEST_VERSION},
                newest_ready, later);
}
