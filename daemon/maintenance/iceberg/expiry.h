/* Deletes the files in `_iceberg` that no reader needs any more. Calls block.
 *
 * The floor is the metadata file that was the newest a grace ago. Every export since has only the
 * floor's files and younger ones, because a job starts over if another publishes first. So what is
 * older than the floor and no part of it can go: replaced files, and those of jobs that died. */
#pragma once

#include "daemon/maintenance/worker/task.h"
#include "lib/clock.h"

#define EXPORT_GRACE_MS MS_PER_HOUR

/* Deletes nothing if the floor or the newest export cannot be read. Adds to *deleted. */
int iceberg_expire(const struct task *task, int64_t *deleted, struct error *err);
