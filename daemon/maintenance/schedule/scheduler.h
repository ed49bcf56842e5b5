/* Decides what each table needs, and submits the jobs. For the loop thread. */
#pragma once

#include "daemon/catalog/catalog.h"
#include "daemon/services.h"
#include "lib/json.h"

struct scheduler;

/* The catalog, the storages and the jobs must be open, and the loop must not have run since the
 * jobs were: a job that resumes has to meet its table's holds and pins. */
int scheduler_open(struct services *services, struct scheduler **ret_scheduler, struct error *err);
/* Starts nothing more. The loop must then run while the scheduler is busy. */
void scheduler_stop(struct scheduler *scheduler);
bool scheduler_busy(const struct scheduler *scheduler);
/* Once the jobs are no longer busy, and before the catalog is freed. It takes NULL. */
void scheduler_free(struct scheduler *scheduler);

/* The configuration has other policies. Jobs that are running go on. */
void scheduler_policies_changed(struct scheduler *scheduler);

struct restraints *scheduler_restraints(const struct scheduler *scheduler);

/* Surveys those of the tables at `locations` that are known to have changed, or with `all` each of
 * them. `done` is called once that is over or has taken too long, perhaps at once. It takes the
 * list's items. */
void scheduler_refresh(struct scheduler *scheduler, struct text_list *locations, bool all,
                       void (*done)(void *context), void *context);
/* What would be done to the table next and why, as the API shows it. */
json_t *scheduler_plan(const struct scheduler *scheduler, const struct table *table);
/* [{type, failures, message}] for each kind of scheduled job whose last run on the table failed. */
json_t *scheduler_failures(const struct scheduler *scheduler, const struct table *table);
