#include "lib/lane.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/alloc.h"

#define THREAD_IDLE_SECONDS_MAX 60

struct lane_job {
    STAILQ_ENTRY(lane_job) link;
    lane_fn *work;
    lane_fn *done;
    void *context;
};

STAILQ_HEAD(job_queue, lane_job);

struct lane {
    uv_async_t wake_loop;
    size_t pending;
    unsigned threads_max;
    int niceness;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    struct job_queue waiting;
    struct job_queue finished;
    unsigned unfinished; /* jobs waiting or running */
    unsigned threads;
    pthread_t last_ended; /* each thread that ends joins the one before */
    bool any_ended;
    bool closing;
};

/* With the lock held. NULL tells the thread to end. */
static struct lane_job *await_job(struct lane *lane)
{
    struct timespec deadline;
    int result = 0;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += THREAD_IDLE_SECONDS_MAX;
    while (STAILQ_EMPTY(&lane->waiting) && !lane->closing && result != ETIMEDOUT)
        result = pthread_cond_clockwait(&lane->changed, &lane->lock, CLOCK_MONOTONIC, &deadline);

    struct lane_job *job = STAILQ_FIRST(&lane->waiting);
    if (job)
        STAILQ_REMOVE_HEAD(&lane->waiting, link);
    return job;
}

static void *serve(void *context)
{
    struct lane *lane = context;

    /* On Linux the nice value belongs to the thread. */
    if (lane->niceness != 0)
        setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + lane->niceness);

    pthread_mutex_lock(&lane->lock);
    for (struct lane_job *job = await_job(lane); job; job = await_job(lane)) {
        pthread_mutex_unlock(&lane->lock);
        job->work(job->context);
        pthread_mutex_lock(&lane->lock);
        lane->unfinished--;
        STAILQ_INSERT_TAIL(&lane->finished, job, link);
        uv_async_send(&lane->wake_loop);
    }
    if (lane->any_ended)
        pthread_join(lane->last_ended, NULL);
    lane->last_ended = pthread_self();
    lane->any_ended = true;
    lane->threads--;
    if (lane->closing)
        pthread_cond_broadcast(&lane->changed);
    pthread_mutex_unlock(&lane->lock);
    return NULL;
}

static void report_finished(uv_async_t *handle)
{
    struct lane *lane = handle->data;
    struct job_queue finished = STAILQ_HEAD_INITIALIZER(finished);

    pthread_mutex_lock(&lane->lock);
    STAILQ_CONCAT(&finished, &lane->finished);
    pthread_mutex_unlock(&lane->lock);

    for (struct lane_job *job = STAILQ_FIRST(&finished), *next; job; job = next) {
        next = STAILQ_NEXT(job, link);
        lane->pending--;
        job->done(job->context);
        free(job);
    }
}

struct lane *lane_new(uv_loop_t *loop, unsigned threads_max, int niceness)
{
    struct lane *lane = xcalloc(1, sizeof(*lane));

    lane->threads_max = threads_max;
    lane->niceness = niceness;
    pthread_mutex_init(&lane->lock, NULL);
    pthread_cond_init(&lane->changed, NULL);
    STAILQ_INIT(&lane->waiting);
    STAILQ_INIT(&lane->finished);
    if (uv_async_init(loop, &lane->wake_loop, report_finished) < 0)
        abort();
    lane->wake_loop.data = lane;
    return lane;
}

void lane_run(struct lane *lane, lane_fn *work, lane_fn *done, void *context)
{
    struct lane_job *job = xmalloc(sizeof(*job));
    pthread_t thread;

    *job = (struct lane_job){.work = work, .done = done, .context = context};
    lane->pending++;

    pthread_mutex_lock(&lane->lock);
    STAILQ_INSERT_TAIL(&lane->waiting, job, link);
    lane->unfinished++;
    if (lane->threads < MIN(lane->unfinished, lane->threads_max) &&
        pthread_create(&thread, NULL, serve, lane) == 0)
        lane->threads++;
    if (lane->threads == 0)
        abort(); /* as out of memory: nothing would ever run the job */
    pthread_mutex_unlock(&lane->lock);
    pthread_cond_signal(&lane->changed);
}

size_t lane_pending(const struct lane *lane)
{
    return lane->pending;
}

static void free_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void lane_free(struct lane *lane)
{
    if (!lane)
        return;
    assert(lane->pending == 0);

    pthread_mutex_lock(&lane->lock);
    lane->closing = true;
    pthread_cond_broadcast(&lane->changed);
    while (lane->threads > 0)
        pthread_cond_wait(&lane->changed, &lane->lock);
    pthread_mutex_unlock(&lane->lock);
    if (lane->any_ended)
        pthread_join(lane->last_ended, NULL);
    uv_close((uv_handle_t *)&lane->wake_loop, free_closed);
}
