/* Decides what each table needs, and submits the jobs. For the loop thread. */
#pragma once

#include "daemon/services.h"

struct scheduler;

/* The catalog, the storages and the jobs must be open, and the loop must not have run since the
 * jobs were: a job that resumes has to meet its table's holds and pins. */
int scheduler_open(struct services *services, struct scheduler **ret_scheduler, struct error *err);
/* Starts nothing more. The loop must then run while the scheduler is busy. */
void scheduler_stop(struct scheduler *scheduler);
bool scheduler_busy(const struct scheduler *scheduler);
/* Once the jobs are no longer busy, and before the catalog is freed. It takes NULL. */
void scheduler_free(struct scheduler *scheduler);
