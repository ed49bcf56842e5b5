/* What restraints.c, which keeps them, shares with placing.c, which changes them. */
#pragma once

#include <sys/queue.h>

#include "daemon/maintenance/schedule/restraints.h"
#include "lib/map.h"

struct restraint_node {
    struct restraint restraint;  /* its strings follow */
    bool changing;               /* it stays until that is over, even if it expires */
    struct restraint_node *next; /* of the same location, by name */
    char texts[];
};

struct restraints {
    const struct services *services;
    struct map by_location; /* the first struct restraint_node */
    struct lane *lane;
    int64_t next_expiry_ms;
    bool stopping;
    size_t changes;
    LIST_HEAD(, change) parked; /* new pins, until no request to delete can be under way */
    void (*changed)(void *context, const char *location);
    void *context;
};

bool restraint_has_expired(const struct restraint *restraint, int64_t now_ms);

struct restraint_node *restraint_node_new(const struct restraint *restraint);
struct restraint_node *restraint_node_find(const struct restraints *restraints,
                                           const struct restraint *which);
void restraint_node_link(struct restraints *restraints, struct restraint_node *node);
/* The caller frees it. */
void restraint_node_unlink(struct restraints *restraints, struct restraint_node *node);

void placing_expire(struct restraints *restraints, struct restraint_node *node);
/* Carries on with the parked changes that can. */
void placing_resume(struct restraints *restraints);
