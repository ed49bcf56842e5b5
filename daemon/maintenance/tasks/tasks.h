/* The types of task, each in the file of its name. */
#pragma once

#include "daemon/maintenance/worker/task.h"

extern const struct task_type task_checkpoint, task_cleanup, task_vacuum, task_check;
extern const struct task_type task_restore, task_append, task_inspect, task_convert;
extern const struct task_type task_properties, task_optimize, task_purge;
