/* The configured storages: each one's store, its lanes, and what is known about it. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/errors.h"
#include "lib/lane.h"

#define STORAGE_PRIVATE_FOLDER "_deltad"

struct storage {
    const struct storage_config *config;
    struct store *store;
    /* Each storage has its own, so that one that is down holds up no other. */
    struct lane *commit_lane; /* the sequencer's alone */
    struct lane *read_lane;   /* replay, listings and all other blocking calls to the store */
    struct owner *owner;
};

struct storages {
    struct storage *items;
    size_t count;
};

/* Opens each store and starts to establish ownership in the background. */
int storages_open(uv_loop_t *loop, const struct config *config, const char *daemon_id,
                  struct storages **ret_storages, struct error *err);
/* Stops the background work; storages_busy() then tells when storages_free() may follow. */
void storages_stop(struct storages *storages);
bool storages_busy(const struct storages *storages);
void storages_free(struct storages *storages);

/* The storage that contains `location`; else ERR_LOCATION_OUTSIDE_STORAGE. */
int storages_find(const struct storages *storages, const char *location,
                  struct storage **ret_storage, struct error *err);

/* Whether `location` is inside the storage's private folder. */
bool storage_is_private(const struct storage *storage, const char *location);
