/* What keeps a worker out of the way of the daemon and the rest of the machine. */
#pragma once

#include "lib/error.h"

/* Makes this process die with the daemon, yield the CPU and the disk, and be the kernel's first
 * choice when memory is short. It must have one thread. */
void confine_process(void);

/* From now on, needing more ends the process with WORKER_EXIT_OUT_OF_MEMORY. */
int confine_memory(size_t cap_bytes, struct error *err);
