/* What keeps a worker out of the way of the daemon and the rest of the machine. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

/* Makes this process die with the daemon, yield the CPU and the disk, and be the kernel's first
 * choice when memory is short. It must have one thread. */
void confine_process(void);

/* From now on, needing more ends the process with WORKER_EXIT_OUT_OF_MEMORY. */
int confine_memory(size_t cap_bytes, bool liftable, struct error *err);
/* Before the worker starts another program, which is not to inherit a `liftable` cap. */
void confine_lift(void);

/* The daemon has gone. Ends the worker, and the process group if it leads one. */
_Noreturn void confine_exit_orphaned(void);
