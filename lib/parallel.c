#include "lib/parallel.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "lib/alloc.h"

struct parallel_run {
    void (*work)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
};

static void *take_indices(void *context)
{
    struct parallel_run *run = context;

    for (size_t index = run->next++; index < run->count; index = run->next++)
        run->work(run->context, index);
    return NULL;
}

void run_in_parallel(size_t count, unsigned threads_max, void (*work)(void *context, size_t index),
                     void *context)
{
    struct parallel_run run = {.work = work, .context = context, .count = count};
    CLEANUP(freep) pthread_t *helpers = xcalloc(threads_max, sizeof(*helpers));
    size_t started = 0;

    while (started + 1 < MIN(count, threads_max) &&
           pthread_create(&helpers[started], NULL, take_indices, &run) == 0)
        started++;
    take_indices(&run);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}

struct trying {
    fallible_work *work;
    void *context;
    atomic_bool failed;
    struct error *err;
};

static void try_one(void *context, size_t index)
{
    struct trying *trying = context;
    struct error err;

    if (!trying->failed && trying->work(trying->context, index, &err) < 0 &&
        !atomic_exchange(&trying->failed, true))
        *trying->err = err;
}

int try_in_parallel(size_t count, unsigned threads, fallible_work *work, void *context,
                    struct error *err)
{
    struct trying trying = {.work = work, .context = context, .err = err};

    run_in_parallel(count, threads, try_one, &trying);
    return trying.failed ? -1 : 0;
}
