#include "daemon/catalog/watch.h"

#include <sys/queue.h>

#include "daemon/catalog/catalog.h"
#include "lib/map.h"

struct watcher {
    LIST_ENTRY(watcher) link;
    int64_t version;
    uv_timer_t deadline;
    void (*over)(void *context);
    void *context;
};

/* One table's. It goes at the first poll that finds it without watchers. */
struct watch {
    struct watches *watches;
    char *table;
    struct storage *storage;
    LIST_HEAD(, watcher) watchers;
    uv_timer_t poll_timer;
    bool polling;
    int64_t newest; /* the poll's own */
};

struct watches {
    const struct services *services;
    struct map tables;
    bool stopped;
};

static void free_owner(uv_handle_t *handle)
{
    free(handle->data);
}

static void end_wait(struct watcher *watcher)
{
    LIST_REMOVE(watcher, link);
    uv_close((uv_handle_t *)&watcher->deadline, free_owner);
    watcher->over(watcher->context);
}

static void time_out(uv_timer_t *timer)
{
    end_wait(timer->data);
}

static void wake(struct watch *watch, int64_t version)
{
    for (struct watcher *watcher = LIST_FIRST(&watch->watchers), *next; watcher; watcher = next) {
        next = LIST_NEXT(watcher, link);
        if (watcher->version <= version)
            end_wait(watcher);
    }
}

static void close_watch(struct watch *watch)
{
    free(watch->table);
    uv_close((uv_handle_t *)&watch->poll_timer, free_owner);
}

static void poll_store(void *context)
{
    struct watch *watch = context;
    struct error ignored; /* the watchers meet it themselves when their time is up */

    table_log_newest(&(struct table_log){watch->storage->store, watch->table}, watch->newest,
                     &watch->newest, &ignored);
}

static void polled(void *context)
{
    struct watch *watch = context;

    watch->polling = false;
    wake(watch, watch->newest);
}

static void poll_due(uv_timer_t *timer)
{
    struct watch *watch = timer->data;

    if (watch->polling)
        return;
    if (LIST_EMPTY(&watch->watchers)) {
        map_remove(&watch->watches->tables, watch->table);
        close_watch(watch);
        return;
    }
    watch->polling = true;
    lane_run(watch->storage->read_lane, poll_store, polled, watch);
}

static struct watch *find_watch(struct watches *watches, const struct wait *wait, int64_t newest)
{
    struct watch *watch = map_get(&watches->tables, wait->table);

    if (watch)
        return watch;
    watch = xmalloc(sizeof(*watch));
    *watch = (struct watch){.watches = watches,
                            .table = xstrdup(wait->table),
                            .storage = wait->storage,
                            .newest = newest};
    uv_timer_init(watches->services->loop, &watch->poll_timer);
    watch->poll_timer.data = watch;
    uv_timer_start(&watch->poll_timer, poll_due, WATCH_POLL_MS, WATCH_POLL_MS);
    map_put(&watches->tables, wait->table, watch);
    return watch;
}

void watches_wait(struct watches *watches, const struct wait *wait)
{
    const struct table *table = catalog_containing(watches->services->catalog, wait->table);

    /* The version may have been committed since the caller looked. */
    if (watches->stopped || !table || table->version >= wait->version) {
        wait->over(wait->context);
        return;
    }
    struct watch *watch = find_watch(watches, wait, table->version);
    struct watcher *watcher = xmalloc(sizeof(*watcher));

    *watcher =
        (struct watcher){.version = wait->version, .over = wait->over, .context = wait->context};
    LIST_INSERT_HEAD(&watch->watchers, watcher, link);
    uv_timer_init(watches->services->loop, &watcher->deadline);
    watcher->deadline.data = watcher;
    uv_timer_start(&watcher->deadline, time_out, (uint64_t)wait->timeout_ms, 0);
}

void watches_notify(struct watches *watches, const char *table, int64_t version)
{
    struct watch *watch = map_get(&watches->tables, table);

    if (watch)
        wake(watch, version);
}

struct watches *watches_new(const struct services *services)
{
    struct watches *watches = xcalloc(1, sizeof(*watches));

    watches->services = services;
    return watches;
}

void watches_stop(struct watches *watches)
{
    size_t cursor = 0;

    watches->stopped = true;
    for (struct watch *watch; (watch = map_next(&watches->tables, &cursor));)
        wake(watch, INT64_MAX);
}

void watches_free(struct watches *watches)
{
    size_t cursor = 0;

    if (!watches)
        return;
    for (struct watch *watch; (watch = map_next(&watches->tables, &cursor));)
        close_watch(watch);
    map_done(&watches->tables);
    free(watches);
}
