/* Waiting for a table to reach a version. A commit through deltad ends the wait at once; one
 * written around it is found by polling, once for all who wait on the table. For the loop thread.
 */
#pragma once

#include "daemon/services.h"
#include "daemon/storage/storage.h"

#define WATCH_POLL_MS 500

struct watches;

struct watches *watches_new(const struct services *services);
/* Ends every wait, now and to come. */
void watches_stop(struct watches *watches);
/* After watches_stop(), once the storages' lanes are idle. */
void watches_free(struct watches *watches);

struct wait {
    struct storage *storage;
    const char *table;
    int64_t version;
    int64_t timeout_ms;
    /* Called once, perhaps at once: the version has been seen, or the time is up. */
    void (*over)(void *context);
    void *context;
};

void watches_wait(struct watches *watches, const struct wait *wait);

/* The table's newest version is `version`. */
void watches_notify(struct watches *watches, const char *table, int64_t version);
