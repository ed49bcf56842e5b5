/* Finds the checkpoints that a log has, and keeps `_last_checkpoint` true. */
#pragma once

#include "daemon/maintenance/worker/task.h"

/* Returns 1 if the log has a readable checkpoint of just that version, else 0. If one is listed,
 * this costs a load of the table. */
int checkpoint_find(const struct table_log *log, int64_t version,
                    struct checkpoint_facts *ret_facts, struct error *err);

/* Points at the checkpoint, or at a newer one that has appeared. A pointer to a newer one stays,
 * and so does one that agrees with `facts`, unless the checkpoint `is_new`. */
int checkpoint_point(const struct task *task, const struct checkpoint_facts *facts, bool is_new,
                     struct error *err);

/* Call this before replacing a file of `_delta_log`. On a local disk Hadoop keeps a hidden checksum
 * beside each file that it wrote, and refuses a file that no longer matches. */
int log_forget_hadoop_checksum(const struct table_log *log, const char *name, struct error *err);
