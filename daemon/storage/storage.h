/* The configured storages: each one's store, its lanes, and what is known about it. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/errors.h"
#include "daemon/storage/owner.h"
#include "lib/lane.h"

#define STORAGE_PRIVATE_FOLDER "_deltad"

struct storage {
    const struct storage_config *config;
    struct store *store;
    char *private_folder;
    /* Each storage has its own, so that one that is down holds up no other. */
    struct lane *commit_lane;      /* the sequencer's alone */
    struct lane *cold_commit_lane; /* its too, for rounds that must replay a log first */
    struct lane *replay_lane;      /* readers' replays */
    struct lane *link_lane;        /* downloads through file links */
    struct lane *read_lane;        /* all other blocking calls to the store */
    size_t link_bytes;             /* what those downloads hold; for the loop thread */
    struct owner *owner;
    _Atomic bool reconciled; /* this run has been level with the catalog's mirror */
    _Atomic bool recovering; /* the mirror has records that are not in effect yet */

    int64_t lease_ms;
    uv_timer_t check_timer;
    bool stopped;
};

struct storages {
    struct storage *items;
    size_t count;
    /* How long after it was permitted a PUT may still land. */
    int64_t put_life_ms;
};

/* A store alone, for a worker. */
int storage_open_store(const struct storage_config *config, struct store **ret_store,
                       struct error *err);

int storages_open(uv_loop_t *loop, const struct config *config, const char *daemon_id,
                  struct storages **ret_storages, struct error *err);
/* Starts to establish ownership in the background. It is for just before the loop first runs, and
 * waits up to a second, so that the first requests find their names confirmed. */
void storages_check_first(struct storages *storages);
/* Whether one has not been tried yet. */
bool storages_starting(const struct storages *storages);
/* Stops the background work; once the loop has run and storages_busy() is false, storages_free()
 * may follow. */
void storages_stop(struct storages *storages);
bool storages_busy(const struct storages *storages);
void storages_free(struct storages *storages);

/* The storage that contains `location`; else ERR_LOCATION_OUTSIDE_STORAGE. */
int storages_find(const struct storages *storages, const char *location,
                  struct storage **ret_storage, struct error *err);

/* Whether `location` is inside the storage's private folder. */
bool storage_is_private(const struct storage *storage, const char *location);

/* Fails, saying why, unless deltad owns every storage. */
int storages_check_ready(const struct storages *storages, struct error *err);

int storage_check_recovered(const struct storage *storage, struct error *err);
/* Fails with a 503 while the names at `location` may be behind the catalog's mirror. With NULL,
 * while a mirror that is about to be read may add names. */
int storages_check_names(const struct storages *storages, const char *location, struct error *err);
