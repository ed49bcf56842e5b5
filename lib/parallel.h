/* Parallel work that can fail, for blocking code that is already off the loop. */
#pragma once

#include "lib/error.h"

typedef int fallible_work(void *context, size_t index, struct error *err);

/* As run_in_parallel(), but nothing more is begun after a failure, and the first is returned. */
int try_in_parallel(size_t count, unsigned threads, fallible_work *work, void *context,
                    struct error *err);
