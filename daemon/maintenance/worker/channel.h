/* A worker's end of its socket, which the calls of task.h share. */
#pragma once

#include "daemon/maintenance/worker/wire.h"

/* Starts the thread that tells the daemon of progress, use of the CPU and throttling by `store`,
 * and ends the process when the daemon has gone. */
int channel_open(struct store *store, struct error *err);
/* Ends that thread, after a last report. */
void channel_close(void);
