/* The daemon's side of task_commit(), task_put(), task_condemn() and task_permit(). */
#pragma once

#include "daemon/maintenance/jobs/attempt.h"

/* For the attempt's thread: does what the worker asks, and answers. Fails as wire_send() does. */
int relay_worker_request(struct attempt *attempt, const struct message *request, int socket);
