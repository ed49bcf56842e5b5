#include "daemon/storage/storage.h"

#include "lib/clock.h"
#include "lib/location.h"
#include "lib/store/file.h"

/* So many tables of a storage commit at the same instant; more wait their turn. */
#define COMMIT_THREADS_MAX 128
#define COLD_COMMIT_THREADS_MAX 32
#define READ_THREADS_MAX 32
#define LINK_THREADS_MAX 32
/* Each may hold a table of some hundred megabytes. */
#define REPLAY_THREADS_MAX 8
#define READ_NICENESS 5
#define REPLAY_NICENESS 10
#define CHECKS_PER_LEASE 3
#define RECHECK_MS_MAX 500
#define FIRST_CHECK_MS_MAX 1000

static void check_ownership(uv_timer_t *timer);

static void work_check(void *storage)
{
    owner_check(((struct storage *)storage)->owner);
}

static void schedule_check(void *context)
{
    struct storage *storage = context;
    int64_t delay_ms = storage->lease_ms / CHECKS_PER_LEASE;

    if (owner_status(storage->owner).ownership != OWNERSHIP_OWNED)
        delay_ms = MIN(delay_ms, RECHECK_MS_MAX);
    if (!storage->stopped)
        uv_timer_start(&storage->check_timer, check_ownership, (uint64_t)delay_ms, 0);
}

static void check_ownership(uv_timer_t *timer)
{
    struct storage *storage = timer->data;

    lane_run(storage->commit_lane, work_check, schedule_check, storage);
}

int storage_open_store(const struct storage_config *config, struct store **ret_store,
                       struct error *err)
{
    if (text_after(config->url, "s3://"))
        return s3_store_new(config->url, &config->s3, ret_store, err);
    *ret_store = file_store_new(config->url);
    return 0;
}

static void start_storage(uv_loop_t *loop, struct storage *storage, const struct owner_terms *terms)
{
    storage->private_folder = xasprintf("%s/" STORAGE_PRIVATE_FOLDER, storage->config->url);
    storage->commit_lane = lane_new(loop, COMMIT_THREADS_MAX, 0);
    storage->cold_commit_lane = lane_new(loop, COLD_COMMIT_THREADS_MAX, READ_NICENESS);
    storage->replay_lane = lane_new(loop, REPLAY_THREADS_MAX, REPLAY_NICENESS);
    storage->read_lane = lane_new(loop, READ_THREADS_MAX, READ_NICENESS);
    storage->link_lane = lane_new(loop, LINK_THREADS_MAX, REPLAY_NICENESS);
    storage->owner =
        owner_new(storage->store, storage->config->name, storage->private_folder, terms);
    storage->lease_ms = terms->lease_ms;
    uv_timer_init(loop, &storage->check_timer);
    storage->check_timer.data = storage;
}

int storages_open(uv_loop_t *loop, const struct config *config, const char *daemon_id,
                  struct storages **ret_storages, struct error *err)
{
    struct storages *storages = xcalloc(1, sizeof(*storages));

    storages->items = xcalloc(config->storage_count, sizeof(*storages->items));
    storages->count = config->storage_count;
    /* A PUT's last attempt starts within one timeout and is given up within another. */
    storages->put_life_ms = 2 * config->store_timeout_ms;
    for (size_t i = 0; i < storages->count; i++) {
        storages->items[i].config = &config->storages[i];
        if (storage_open_store(&config->storages[i], &storages->items[i].store, err) < 0) {
            storages_free(storages);
            return error_wrap(err, "storage %s", config->storages[i].name);
        }
    }

    const struct owner_terms terms = {daemon_id, config->owner_lease_ms, storages->put_life_ms};
    for (size_t i = 0; i < storages->count; i++)
        start_storage(loop, &storages->items[i], &terms);
    *ret_storages = storages;
    return 0;
}

void storages_stop(struct storages *storages)
{
    for (size_t i = 0; i < storages->count; i++) {
        storages->items[i].stopped = true;
        uv_close((uv_handle_t *)&storages->items[i].check_timer, NULL);
    }
}

bool storages_busy(const struct storages *storages)
{
    for (size_t i = 0; i < storages->count; i++)
        if (lane_pending(storages->items[i].commit_lane) > 0 ||
            lane_pending(storages->items[i].cold_commit_lane) > 0 ||
            lane_pending(storages->items[i].replay_lane) > 0 ||
            lane_pending(storages->items[i].link_lane) > 0 ||
            lane_pending(storages->items[i].read_lane) > 0)
            return true;
    return false;
}

void storages_free(struct storages *storages)
{
    if (!storages)
        return;
    for (size_t i = 0; i < storages->count; i++) {
        struct storage *storage = &storages->items[i];
        lane_free(storage->commit_lane);
        lane_free(storage->cold_commit_lane);
        lane_free(storage->replay_lane);
        lane_free(storage->read_lane);
        lane_free(storage->link_lane);
        owner_free(storage->owner);
        store_free(storage->store);
        free(storage->private_folder);
    }
    free(storages->items);
    free(storages);
}

int storages_find(const struct storages *storages, const char *location,
                  struct storage **ret_storage, struct error *err)
{
    for (size_t i = 0; i < storages->count; i++) {
        if (location_contains(storages->items[i].config->url, location)) {
            *ret_storage = &storages->items[i];
            return 0;
        }
    }
    return error_set(err, ERR_LOCATION_OUTSIDE_STORAGE,
                     "%s is outside every [storage] in deltad's configuration", location);
}

bool storage_is_private(const struct storage *storage, const char *location)
{
    return location_contains(storage->private_folder, location);
}

int storages_check_ready(const struct storages *storages, struct error *err)
{
    for (size_t i = 0; i < storages->count; i++)
        if (owner_status(storages->items[i].owner).ownership != OWNERSHIP_OWNED)
            return error_set(err, ERR_UNAVAILABLE,
                             "deltad may not write to storage %s; /v1/status says why",
                             storages->items[i].config->name);
    return 0;
}

bool storages_starting(const struct storages *storages)
{
    for (size_t i = 0; i < storages->count; i++)
        if (owner_status(storages->items[i].owner).ownership == OWNERSHIP_STARTING)
            return true;
    return false;
}

void storages_check_first(struct storages *storages)
{
    int64_t deadline_ms = clock_steady_ms() + FIRST_CHECK_MS_MAX;

    for (size_t i = 0; i < storages->count; i++)
        check_ownership(&storages->items[i].check_timer);
    while (storages_starting(storages) && clock_steady_ms() < deadline_ms)
        clock_sleep_ms(1);
}

int storage_check_recovered(const struct storage *storage, struct error *err)
{
    if (storage->recovering)
        return error_set(err, ERR_UNAVAILABLE, "the catalog of storage %s is being recovered",
                         storage->config->name);
    return 0;
}

int storages_check_names(const struct storages *storages, const char *location, struct error *err)
{
    for (size_t i = 0; i < storages->count; i++) {
        const struct storage *storage = &storages->items[i];

        if (location && !location_contains(storage->config->url, location))
            continue;
        if (storage_check_recovered(storage, err) < 0)
            return -1;
        struct owner_status status = owner_status(storage->owner);
        /* Beside another owner reads work, and a store that is down holds up no other. */
        if (status.ownership == OWNERSHIP_TAKING_OVER ||
            (location && !storage->reconciled &&
             (status.ownership == OWNERSHIP_STARTING ||
              status.ownership == OWNERSHIP_UNREACHABLE))) {
            *err = status.problem;
            return -1;
        }
    }
    return 0;
}
