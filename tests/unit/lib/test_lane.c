#include "lib/lane.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/parallel.h"
#include "tests/unit/unit.h"

#define JOBS 500
#define THREADS 4

struct job {
    int order; /* in which the work ran, from 1 */
    pid_t thread;
    int niceness;
    bool done;
};

static uv_loop_t loop;
static struct lane *lane;
static struct job jobs[JOBS];
static atomic_int started;
static pthread_barrier_t meeting;

static void work(void *context)
{
    struct job *job = context;

    job->order = ++started;
    job->thread = gettid();
    job->niceness = getpriority(PRIO_PROCESS, gettid());
}

/* It ends only if THREADS jobs run at once. */
static void meet(void *context)
{
    work(context);
    pthread_barrier_wait(&meeting);
}

static void done(void *context)
{
    struct job *job = context;

    ck_assert(job->order > 0 && !job->done && gettid() == getpid() && job->thread != getpid());
    job->done = true;
}

static void open_lane(unsigned threads_max, int niceness)
{
    memset(jobs, 0, sizeof(jobs));
    started = 0;
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    lane = lane_new(&loop, threads_max, niceness);
}

static void finish_lane(void)
{
    while (lane_pending(lane) > 0)
        uv_run(&loop, UV_RUN_ONCE);
    lane_free(lane);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    for (size_t i = 0; i < JOBS; i++)
        ck_assert(jobs[i].done);
}

START_TEST(one_thread_keeps_order_and_is_nice_alone)
{
    int niceness = getpriority(PRIO_PROCESS, gettid());

    open_lane(1, 3);
    for (size_t i = 0; i < JOBS; i++)
        lane_run(lane, work, done, &jobs[i]);
    ck_assert(lane_pending(lane) == JOBS && !jobs[0].done);
    finish_lane();
    for (int i = 0; i < JOBS; i++)
        ck_assert(jobs[i].order == i + 1 && jobs[i].niceness == MIN(niceness + 3, 19));
    ck_assert_int_eq(getpriority(PRIO_PROCESS, gettid()), niceness);
}

static size_t count_threads(void)
{
    size_t count = 0;

    for (size_t i = 0; i < JOBS; i++) {
        size_t first = 0;
        while (jobs[first].thread != jobs[i].thread)
            first++;
        count += first == i;
    }
    return count;
}

START_TEST(as_many_threads_run_as_allowed_and_no_more)
{
    pthread_barrier_init(&meeting, NULL, THREADS);
    open_lane(THREADS, 0);
    for (size_t i = 0; i < JOBS; i++)
        lane_run(lane, meet, done, &jobs[i]);
    finish_lane();
    ck_assert_uint_eq(count_threads(), THREADS);
    pthread_barrier_destroy(&meeting);
}

static void done_then_next(void *context)
{
    struct job *job = context;

    done(job);
    if (job + 1 < jobs + JOBS)
        lane_run(lane, work, done_then_next, job + 1);
}

START_TEST(a_completion_may_start_another_job)
{
    open_lane(THREADS, 0);
    lane_run(lane, work, done_then_next, jobs);
    finish_lane();
    ck_assert_int_eq(jobs[JOBS - 1].order, JOBS);
}

static void meet_at(UNUSED void *context, size_t index)
{
    meet(&jobs[index]);
}

START_TEST(a_parallel_run_takes_each_index_once)
{
    memset(jobs, 0, sizeof(jobs));
    started = 0;
    pthread_barrier_init(&meeting, NULL, THREADS);
    run_in_parallel(0, THREADS, meet_at, NULL);
    run_in_parallel(JOBS, THREADS, meet_at, NULL);
    ck_assert(started == JOBS && count_threads() == THREADS);
    pthread_barrier_destroy(&meeting);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, one_thread_keeps_order_and_is_nice_alone);
    tcase_add_test(tests, as_many_threads_run_as_allowed_and_no_more);
    tcase_add_test(tests, a_completion_may_start_another_job);
    tcase_add_test(tests, a_parallel_run_takes_each_index_once);
}
