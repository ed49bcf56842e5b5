/* Two daemons that sequence one storage would each think themselves alone, so a record in the
 * storage names the one that may write. The owner reads the record again and again; a read that
 * still names it renews its lease. Calls may come from any thread. */
#pragma once

#include "daemon/errors.h"
#include "lib/store/probe.h"

struct owner;

struct owner_terms {
    const char *daemon_id;
    int64_t lease_ms;
    int64_t put_life_ms; /* how long after it was permitted a PUT may still land */
};

enum ownership {
    OWNERSHIP_STARTING,
    OWNERSHIP_OWNED,
    OWNERSHIP_UNREACHABLE,
    OWNERSHIP_OTHER_OWNER,
    OWNERSHIP_TAKING_OVER,
};

const char *ownership_name(enum ownership ownership);

struct owner_status {
    enum ownership ownership;
    struct error problem; /* unless owned */
    bool has_rival; /* another daemon has owned the storage since this one did, as far as known */
    bool probed;
    enum store_condition condition;
};

/* The record goes in `folder`. `name` is the storage's, for messages. */
struct owner *owner_new(struct store *store, const char *name, const char *folder,
                        const struct owner_terms *terms);
void owner_free(struct owner *owner);

/* Called, with a check's I/O, each time the storage has become this daemon's, and before it counts
 * as owned. Returns 0 when it may, 1 to be asked again, or -1. It must not call owner_permit(). */
typedef int owner_catch_up_fn(void *context, struct error *err);
/* Before the first check. */
void owner_set_catch_up(struct owner *owner, owner_catch_up_fn *catch_up, void *context);

/* Reads the record, and writes it if there is none. Probes the store first, once. Blocks. */
void owner_check(struct owner *owner);

/* Whether a PUT may be sent now. Blocks for a check if the lease has run out. */
int owner_permit(struct owner *owner, enum store_condition *ret_condition, struct error *err);

/* Writes the record over another daemon's. Writing is permitted once the other's lease and the life
 * of its last PUT have passed. Blocks, but not for that. */
int owner_take_over(struct owner *owner, struct error *err);

/* These do not block. */
bool owner_holds_lease(struct owner *owner);
struct owner_status owner_status(struct owner *owner);
