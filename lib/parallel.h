/* Work on several threads, for blocking code that is already off the loop. */
#pragma once

#include "lib/error.h"

/* Calls `work(context, i)` for each i below `count` on up to `threads_max` threads, the caller's
 * among them, and waits for all. */
void run_in_parallel(size_t count, unsigned threads_max, void (*work)(void *context, size_t index),
                     void *context);

typedef int fallible_work(void *context, size_t index, struct error *err);

/* As run_in_parallel(), but nothing more is begun after a failure, and the first is returned. */
int try_in_parallel(size_t count, unsigned threads, fallible_work *work, void *context,
                    struct error *err);
