/* Holds, which keep maintenance off a table for a while, and pins, which keep a version readable.
 * They belong to a location, so they outlast a table's name. For the loop thread. */
#pragma once

#include "daemon/maintenance/jobs/jobs.h"
#include "daemon/state/upkeep.h"

/* Of each kind, on one table. */
#define RESTRAINTS_MAX 1000

struct restraints;

/* `changed` hears of each location whose restraints have changed. */
int restraints_open(const struct services *services,
                    void (*changed)(void *context, const char *location), void *context,
                    struct restraints **ret_restraints, struct error *err);
/* To be called every so often: it ends those that have expired, and carries on with new pins. */
void restraints_tick(struct restraints *restraints);
void restraints_stop(struct restraints *restraints);
bool restraints_busy(const struct restraints *restraints);
void restraints_free(struct restraints *restraints);

/* "hold" or "pin". */
const char *restraint_kind_name(enum restraint_kind kind);

/* Those in force, by name. NULL comes before the first and after the last. */
const struct restraint *restraints_next(const struct restraints *restraints, const char *location,
                                        enum restraint_kind kind, const struct restraint *previous);
/* A new array, ascending and without repeats. */
json_t *restraints_pinned_versions(const struct restraints *restraints, const char *location);

/* Whether the table has a hold of a principal other than `exempt`, which may be NULL; says whose.
 */
bool restraints_hold_off(const struct restraints *restraints, const char *location,
                         const char *exempt, struct buf *reason);
/* Whether a hold, or a pin that is being made, bars the job; says which. */
bool restraints_bar(const struct restraints *restraints, const struct job *job, struct buf *reason);

/* One of `restraint` and `err` is NULL. It may be called before the call that takes it returns. */
typedef void restraint_fn(void *context, const struct restraint *restraint,
                          const struct error *err);

/* Makes or renews `wanted` for its principal, who may write to the table called `table`. `done`
 * hears once it is durable and in effect: a hold has stopped the jobs that it bars, and a pin's
 * version has been found readable. */
void restraints_place(struct restraints *restraints, const char *table,
                      const struct restraint *wanted, restraint_fn *done, void *context);
/* Removes the one with the kind, location and name of `which`, if `principal` made it or is an
 * admin of the table. */
void restraints_lift(struct restraints *restraints, const struct principal *principal,
                     const struct restraint *which, restraint_fn *done, void *context);

bool restraints_is_changing(const struct restraints *restraints, const struct restraint *which);
/* Puts into effect what the database has taken from a mirror. It must not be changing. */
void restraints_recover(struct restraints *restraints, const struct restraint *restraint,
                        bool removed);
