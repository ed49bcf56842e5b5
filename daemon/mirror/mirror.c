#include "daemon/catalog/catalog.h"
#include "daemon/mirror/internal.h"
#include "lib/log.h"

#define TICK_MS 250

static void tend(void *context)
{
    struct mirror *mirror = context;
    struct error err;
    int result = mirror->needs_tending ? mirror_tend(mirror, &err) : 0;

    if (result == 0 && mirror->policies && !mirror->policies_written) {
        result = policies_write(mirror, &err);
        mirror->policies_written = result == 0;
    }
    if (result < 0 && !mirror->failing)
        log_warning("the catalog mirror of storage %s will be tried again: %s",
                    mirror->storage->config->name, err.message);
    mirror->failing = result < 0;
}

static void tended(void *mirror)
{
    ((struct mirror *)mirror)->tending = false;
}

/* They can change with a reload. */
static void note_policies(struct mirror *mirror, const struct config *config)
{
    if (config->policy_count == 0 && !mirror->policies)
        return;
    json_auto_t *policies = policies_describe(config);

    if (json_equal(policies, mirror->policies))
        return;
    json_decref(mirror->policies);
    mirror->policies = TAKE(policies);
    mirror->policies_written = false;
}

static void tick(uv_timer_t *timer)
{
    struct mirrors *mirrors = timer->data;

    for (size_t i = 0; i < mirrors->count; i++) {
        struct mirror *mirror = &mirrors->items[i];

        mirror_apply_recovered(mirror);
        if (mirror->tending || owner_status(mirror->storage->owner).ownership != OWNERSHIP_OWNED)
            continue;
        note_policies(mirror, mirrors->services->config);
        mirror->tending = mirror->needs_tending || (mirror->policies && !mirror->policies_written);
        if (mirror->tending)
            lane_run(mirrors->lane, tend, tended, mirror);
    }
}

struct mirrors *mirrors_new(const struct services *services)
{
    struct mirrors *mirrors = xcalloc(1, sizeof(*mirrors));

    mirrors->services = services;
    mirrors->count = services->storages->count;
    mirrors->items = xcalloc(mirrors->count, sizeof(*mirrors->items));
    mirrors->lane = lane_new(services->loop, (unsigned)mirrors->count, 0);
    for (size_t i = 0; i < mirrors->count; i++) {
        struct mirror *mirror = &mirrors->items[i];

        mirror->mirrors = mirrors;
        mirror->storage = &services->storages->items[i];
        mirror->state = catalog_state(services->catalog);
        mirror->doubtful = json_array();
        pthread_mutex_init(&mirror->writing, NULL);
        pthread_mutex_init(&mirror->lock, NULL);
        STAILQ_INIT(&mirror->queue);
        owner_set_catch_up(mirror->storage->owner, mirror_catch_up, mirror);
    }
    catalog_set_mirrors(services->catalog, mirrors);
    uv_timer_init(services->loop, &mirrors->timer);
    mirrors->timer.data = mirrors;
    uv_timer_start(&mirrors->timer, tick, TICK_MS, TICK_MS);
    return mirrors;
}

void mirrors_stop(struct mirrors *mirrors)
{
    uv_close((uv_handle_t *)&mirrors->timer, NULL);
}

bool mirrors_busy(const struct mirrors *mirrors)
{
    return lane_pending(mirrors->lane) > 0;
}

void mirrors_free(struct mirrors *mirrors)
{
    if (!mirrors)
        return;
    for (size_t i = 0; i < mirrors->count; i++) {
        json_decref(mirrors->items[i].doubtful);
        json_decref(mirrors->items[i].recovered);
        json_decref(mirrors->items[i].policies);
    }
    lane_free(mirrors->lane);
    free(mirrors->items);
    free(mirrors);
}

int mirrors_check_whole(struct mirrors *mirrors, const struct storage *storage, struct error *err)
{
    struct mirror *mirror = &mirrors->items[storage - mirrors->services->storages->items];

    pthread_mutex_lock(&mirror->lock);
    bool damaged = mirror->damage.kind != NULL;
    if (damaged)
        *err = mirror->damage;
    pthread_mutex_unlock(&mirror->lock);
    return damaged ? -1 : 0;
}
