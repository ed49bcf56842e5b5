#include "daemon/maintenance/worker/confine.h"

#include <errno.h>
#include <jansson.h>
#include <linux/ioprio.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/maintenance/worker/wire.h"

#define NICENESS 10
#define IO_LEVEL_LOWEST 7
/* A stack counts in full towards the cap, used or not. */
#define THREAD_STACK_BYTES MIB

void confine_process(void)
{
    FILE *score = fopen("/proc/self/oom_score_adj", "we");

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "deltad-worker");
    /* A terminal sends these to the whole group, and they are the daemon's to act on. */
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);

    /* A sandbox may refuse any of these, and the job is still worth doing. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0,
            IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, IO_LEVEL_LOWEST));
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

static void exit_out_of_memory(void)
{
    _exit(WORKER_EXIT_OUT_OF_MEMORY);
}

#ifdef __SANITIZE_ADDRESS__

/* ASan maps terabytes, which no RLIMIT_DATA allows, so the cap is on the heap that it counts. */
size_t __sanitizer_get_current_allocated_bytes(void);
int __sanitizer_install_malloc_and_free_hooks(void (*allocated)(const volatile void *, size_t),
                                              void (*freed)(const volatile void *));

static size_t heap_bytes_max;

static void allocated(UNUSED const volatile void *memory, size_t size)
{
    static _Thread_local size_t unchecked_bytes;

    unchecked_bytes += size;
    if (unchecked_bytes < MIB)
        return;
    unchecked_bytes = 0;
    if (__sanitizer_get_current_allocated_bytes() > heap_bytes_max)
        exit_out_of_memory();
}

static void freed(UNUSED const volatile void *memory)
{
}

static int set_cap(size_t cap_bytes, UNUSED bool liftable)
{
    heap_bytes_max = cap_bytes;
    __sanitizer_install_malloc_and_free_hooks(allocated, freed);
    return 0;
}

#else

static int set_cap(size_t cap_bytes, bool liftable)
{
    struct rlimit limit;
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    if (getrlimit(RLIMIT_DATA, &limit) < 0)
        return -1;
    limit.rlim_cur = MIN(limit.rlim_max, cap_bytes);
    if (!liftable)
        limit.rlim_max = limit.rlim_cur;
    return setrlimit(RLIMIT_DATA, &limit);
}

#endif

int confine_memory(size_t cap_bytes, bool liftable, struct error *err)
{
    alloc_on_exhaustion(exit_out_of_memory);
    /* jansson would otherwise leave out what it has no room for. */
    json_set_alloc_funcs(xmalloc, free);
    if (set_cap(cap_bytes, liftable) < 0)
        return error_set(err, ERR_INTERNAL, "capping the worker's memory: %s", strerror(errno));
    return 0;
}

void confine_lift(void)
{
    struct rlimit limit;

    /* It would leave the children behind. The channel notices the daemon's end instead. */
    prctl(PR_SET_PDEATHSIG, 0);
    if (getrlimit(RLIMIT_DATA, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_DATA, &limit);
    }
}

void confine_exit_orphaned(void)
{
    if (getpgrp() == getpid())
        kill(0, SIGKILL);
    _exit(EXIT_FAILURE);
}
