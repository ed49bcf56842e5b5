#include "daemon/commit/live_host.h"

#include <assert.h>

#include "daemon/catalog/catalog.h"
#include "daemon/catalog/managed.h"
#include "daemon/catalog/staging.h"
#include "daemon/catalog/watch.h"
#include "daemon/commit/sequencer.h"
#include "daemon/maintenance/jobs/jobs.h"
#include "daemon/metrics/metrics.h"
#include "daemon/storage/storage.h"
#include "lib/clock.h"

#define TICK_MS 25

static struct live_host *live_of(struct sequencer_host *host)
{
    return CONTAINER_OF(host, struct live_host, host);
}

/* For a table that find_store() has accepted. */
static struct storage *storage_of(struct sequencer_host *host, const char *table)
{
    struct storage *storage = NULL;
    struct error err;

    storages_find(live_of(host)->services->storages, table, &storage, &err);
    assert(storage);
    return storage;
}

static int64_t steady_ms(UNUSED struct sequencer_host *host)
{
    return clock_steady_ms();
}

static int64_t wall_ms(UNUSED struct sequencer_host *host)
{
    return clock_wall_ms();
}

static int permit(struct sequencer_host *host, const char *table,
                  enum store_condition *ret_condition, struct error *err)
{
    return owner_permit(storage_of(host, table)->owner, ret_condition, err);
}

static int find_store(struct sequencer_host *host, const char *table, struct store **ret_store,
                      struct error *err)
{
    struct storage *storage = NULL;

    if (storages_find(live_of(host)->services->storages, table, &storage, err) < 0)
        return -1;
    *ret_store = storage->store;
    return 0;
}

static int check_open(struct sequencer_host *host, const char *location, struct error *err)
{
    const struct table *table = catalog_at(live_of(host)->services->catalog, location);
    struct storage *storage = NULL;

    if (storages_find(live_of(host)->services->storages, location, &storage, err) < 0 ||
        storage_check_recovered(storage, err) < 0 ||
        staging_check_open(live_of(host)->services->catalog, location, err) < 0)
        return -1;
    return table ? table_check_open(table, err) : 0;
}

static enum management management_of(struct sequencer_host *host, const char *location)
{
    const struct table *table = catalog_managed_at(live_of(host)->services->catalog, location);

    if (!table)
        return MANAGEMENT_NONE;
    return table->phase == TABLE_STAGED ? MANAGEMENT_STAGED : MANAGEMENT_FULL;
}

static bool is_deleting(struct sequencer_host *host, const char *table)
{
    return jobs_may_be_deleting(live_of(host)->services->jobs, table);
}

static void run(struct sequencer_host *host, const char *table, bool replays, lane_fn *work,
                lane_fn *done, void *context)
{
    struct storage *storage = storage_of(host, table);

    lane_run(replays ? storage->cold_commit_lane : storage->commit_lane, work, done, context);
}

static void tick(uv_timer_t *timer)
{
    sequencer_tick(CONTAINER_OF(timer, struct live_host, timer)->services->sequencer);
}

static void request_tick(struct sequencer_host *host)
{
    uv_timer_t *timer = &live_of(host)->timer;

    if (!uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, tick, TICK_MS, 0);
}

static void head_seen(struct sequencer_host *host, const char *table, int64_t version)
{
    const struct services *services = live_of(host)->services;

    catalog_note_version(services->catalog, table, version);
    watches_notify(services->watches, table, version);
}

static void bypass_seen(struct sequencer_host *host, const char *table, int64_t version)
{
    metrics_note_bypass(live_of(host)->services->metrics, table, version);
}

void live_host_init(struct live_host *live, const struct services *services,
                    struct journal *journal)
{
    live->services = services;
    live->host = (struct sequencer_host){
        .journal = journal,
        .cache = services->cache,
        .put_life_ms = services->storages->put_life_ms,
        .steady_ms = steady_ms,
        .wall_ms = wall_ms,
        .permit = permit,
        .find_store = find_store,
        .check_open = check_open,
        .management_of = management_of,
        .is_deleting = is_deleting,
        .run = run,
        .request_tick = request_tick,
        .head_seen = head_seen,
        .bypass_seen = bypass_seen,
    };
    uv_timer_init(services->loop, &live->timer);
}

void live_host_done(struct live_host *live)
{
    if (live->services)
        uv_close((uv_handle_t *)&live->timer, NULL);
}
