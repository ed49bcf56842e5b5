/* A lane runs blocking work on its own threads and reports back on the loop. Work that must not
 * wait for other work gets a lane to itself. Threads start on demand and end when idle. */
#pragma once

#include <stddef.h>
#include <uv.h>

struct lane;

typedef void lane_fn(void *context);

/* `niceness` is added to the threads' nice value: 0, or more for work that may yield the CPU. */
struct lane *lane_new(uv_loop_t *loop, unsigned threads_max, int niceness);

/* Calls `work` on a thread, then `done` on the loop, never before returning. Loop thread only. */
void lane_run(struct lane *lane, lane_fn *work, lane_fn *done, void *context);

/* How many jobs have not had their `done` yet. */
size_t lane_pending(const struct lane *lane);

/* The lane must have nothing pending. Its memory goes when the loop next runs. */
void lane_free(struct lane *lane);
