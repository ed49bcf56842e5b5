/* What restraints.c, which keeps them, shares with placing.c, which changes them. */
#pragma once

#include <sys/queue.h>

#include "daemon/maintenance/schedule/restraints.h"
#include "lib/map.h"

struct kept {
    struct restraint restraint; /* its strings follow */
    bool changing;              /* it stays until that is over, even if it expires */
    struct kept *next;          /* of the same location, by name */
    char texts[];
};

struct restraints {
    const struct services *services;
    struct map by_location; /* the first struct kept */
    struct lane *lane;
    int64_t next_expiry_ms;
    bool stopping;
    size_t changes;
    LIST_HEAD(, change) parked; /* new pins, until no request to delete can be under way */
    void (*changed)(void *context, const char *location);
    void *context;
};

bool restraint_has_expired(const struct restraint *restraint, int64_t now_ms);

struct kept *kept_new(const struct restraint *restraint);
struct kept *kept_find(const struct restraints *restraints, const struct restraint *which);
void kept_link(struct restraints *restraints, struct kept *kept);
/* The caller frees it. */
void kept_unlink(struct restraints *restraints, struct kept *kept);

void placing_expire(struct restraints *restraints, struct kept *kept);
/* Carries on with the parked changes that can. */
void placing_resume(struct restraints *restraints);
