#include "lib/parallel.h"

#include <stdatomic.h>
#include <stdbool.h>

#include "lib/lane.h"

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
