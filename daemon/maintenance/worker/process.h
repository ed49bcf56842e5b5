/* A worker process, as the daemon sees it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/error.h"

struct worker_process {
    pid_t pid;
    int socket; /* a send or a receive that stands still for `silence_ms_max` fails */
};

/* The worker is killed if the calling thread ends. One that `runs_programs` gets the whole
 * environment, and a process group of its own. */
int process_spawn(int64_t silence_ms_max, bool runs_programs, struct worker_process *ret_process,
                  struct error *err);

/* Closes the socket, waits for the process, and gives its status as waitpid() does. */
int process_reap(const struct worker_process *process);

/* Fills `err` for a worker that ended with `status` before it had answered. */
void process_explain(int status, size_t memory_bytes, struct error *err);
