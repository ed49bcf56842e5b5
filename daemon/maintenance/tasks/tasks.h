/* The types of task, each in the file of its name. */
#pragma once

#include "daemon/maintenance/worker/task.h"

extern const struct task_type task_checkpoint, task_cleanup, task_vacuum, task_check;
extern const struct task_type task_restore, task_append, task_inspect, task_convert;
extern const struct task_type task_properties, task_optimize, task_purge, task_spark_optimize;
extern const struct task_type task_erase, task_iceberg;

/* Each type in turn, and then NULL. */
const struct task_type *task_type_at(size_t index);

/* `type`, unless the policy hands that request to Spark. `policy` may be NULL. */
const struct task_type *task_type_by_policy(const struct task_type *type, const json_t *request,
                                            const struct policy_config *policy);
