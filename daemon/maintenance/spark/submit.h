/* Runs the configured spark-submit, for a task of TASK_RUNS_SPARK. */
#pragma once

#include "daemon/maintenance/worker/task.h"

/* Runs clients/spark/optimize.py on `request`, and gives the object that it left. Fails with
 * ERR_SPARK_FAILED and the end of the output. The caller releases *ret_result. */
int spark_submit(const struct task *task, const json_t *request, json_t **ret_result,
                 struct error *err);
