#include "daemon/maintenance/worker/channel.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/commit/request.h"
#include "daemon/maintenance/worker/confine.h"
#include "daemon/maintenance/worker/task.h"

#define REPORT_INTERVAL_MS 200
/* A task that has used less of the CPU since the last report is only waiting. */
#define WORK_US_MIN 2000

static struct {
    pthread_mutex_t socket_lock; /* held from a request to its answer */
    pthread_mutex_t progress_lock;
    struct progress progress;
    atomic_bool waiting;
    struct store *store;
    pthread_t reporter;
    int closing; /* an eventfd */
} channel = {.socket_lock = PTHREAD_MUTEX_INITIALIZER, .progress_lock = PTHREAD_MUTEX_INITIALIZER};

static int64_t cpu_us(clockid_t clock)
{
    struct timespec used;

    clock_gettime(clock, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static bool signs_equal(const struct vital_signs *a, const struct vital_signs *b)
{
    return text_equal(a->progress.phase, b->progress.phase) &&
           a->progress.done == b->progress.done && a->progress.total == b->progress.total &&
           a->throttled_ms == b->throttled_ms;
}

/* The daemon takes a long silence for a hang. */
static void *report(UNUSED void *context)
{
    struct pollfd watched[] = {{WORKER_SOCKET_FD, POLLRDHUP, 0}, {channel.closing, POLLIN, 0}};
    struct vital_signs told = {0};
    int64_t told_work_us = 0;

    while (!watched[1].revents) {
        if (poll(watched, ARRAY_LEN(watched), REPORT_INTERVAL_MS) > 0 && watched[0].revents)
            confine_exit_orphaned();
        int64_t work_us = cpu_us(CLOCK_PROCESS_CPUTIME_ID) - cpu_us(CLOCK_THREAD_CPUTIME_ID);
        pthread_mutex_lock(&channel.progress_lock);
        struct vital_signs signs = {.progress = channel.progress,
                                    .throttled_ms = channel.store->throttled_ms};
        pthread_mutex_unlock(&channel.progress_lock);
        bool waiting = atomic_exchange(&channel.waiting, false);
        bool is_last = watched[1].revents != 0;
        if (!waiting && !is_last && signs_equal(&signs, &told) &&
            work_us - told_work_us < WORK_US_MIN)
            continue;

        signs.errors = atomic_exchange(&channel.store->errors, 0);
        signs.requests = atomic_exchange(&channel.store->requests, 0);
        told = signs;
        told_work_us = work_us;
        pthread_mutex_lock(&channel.socket_lock);
        wire_send(WORKER_SOCKET_FD, &(struct outgoing){MESSAGE_ALIVE, {PART_VALUE(signs)}});
        pthread_mutex_unlock(&channel.socket_lock);
    }
    return NULL;
}

int channel_open(struct store *store, struct error *err)
{
    channel.store = store;
    channel.closing = eventfd(0, EFD_CLOEXEC);
    int code = channel.closing < 0 ? errno : pthread_create(&channel.reporter, NULL, report, NULL);
    if (code != 0)
        return error_set(err, ERR_UNAVAILABLE, "starting a worker's thread: %s", strerror(code));
    return 0;
}

void channel_close(void)
{
    eventfd_write(channel.closing, 1);
    pthread_join(channel.reporter, NULL);
    close(channel.closing);
}

void task_progress(UNUSED const struct task *task, const char *phase, int64_t done, int64_t total)
{
    pthread_mutex_lock(&channel.progress_lock);
    if (!text_equal(channel.progress.phase, phase))
        snprintf(channel.progress.phase, sizeof(channel.progress.phase), "%s", phase);
    channel.progress.done = done;
    channel.progress.total = total;
    pthread_mutex_unlock(&channel.progress_lock);
}

void task_still_waiting(UNUSED const struct task *task)
{
    channel.waiting = true;
}

static int ask(const struct outgoing *request, struct message *answer, struct error *err)
{
    if (request->parts[0].length > COMMIT_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE, "a commit has at most %zu MiB",
                         COMMIT_BYTES_MAX / MIB);
    pthread_mutex_lock(&channel.socket_lock);
    if (wire_send(WORKER_SOCKET_FD, request) < 0 || wire_receive(WORKER_SOCKET_FD, answer) < 0)
        confine_exit_orphaned();
    pthread_mutex_unlock(&channel.socket_lock);
    return answer->kind == MESSAGE_GRANTED ? 0 : message_error(answer, err);
}

int task_commit(UNUSED const struct task *task, const struct task_commit *commit,
                int64_t *ret_version, struct error *err)
{
    CLEANUP(message_done) struct message answer = {0};
    CLEANUP(buf_done) struct buf body = {0};

    json_append(&body, commit->body);
    const struct outgoing request = {MESSAGE_COMMIT,
                                     {part_of_buf(&body),
                                      part_of_text(commit->idempotency_key),
                                      {commit->content, sizeof(*commit->content)}}};
    if (ask(&request, &answer, err) < 0)
        return -1;
    message_value(&answer, 0, ret_version, sizeof(*ret_version));
    return 0;
}

int task_put_keyed(UNUSED const struct task *task, const struct keyed_put *put,
                   int64_t *ret_version, struct error *err)
{
    CLEANUP(message_done) struct message answer = {0};
    const struct outgoing request = {MESSAGE_PUT,
                                     {part_of_buf(put->bytes),
                                      part_of_text(put->idempotency_key),
                                      {put->content, sizeof(*put->content)},
                                      PART_VALUE(put->version)}};

    if (ask(&request, &answer, err) < 0)
        return -1;
    message_value(&answer, 0, ret_version, sizeof(*ret_version));
    return 0;
}

int task_put(const struct task *task, int64_t version, const struct buf *bytes, struct error *err)
{
    return task_put_keyed(task, &(struct keyed_put){.version = version, .bytes = bytes}, &version,
                          err);
}

int task_condemn(UNUSED const struct task *task, const struct log_anchor *plan,
                 struct text_list *keys, struct error *err)
{
    CLEANUP(message_done) struct message answer = {0};
    CLEANUP(buf_done) struct buf packed = {0};

    text_list_pack(keys, &packed);
    if (ask(&(struct outgoing){MESSAGE_CONDEMN, {part_of_buf(&packed), PART_VALUE(*plan)}}, &answer,
            err) < 0)
        return -1;
    text_list_done(keys);
    *keys = (struct text_list){0};
    text_list_unpack(&answer.parts[1], keys);
    return 0;
}

int task_permit(UNUSED const struct task *task, struct error *err)
{
    CLEANUP(message_done) struct message answer = {0};

    return ask(&(struct outgoing){.kind = MESSAGE_PERMIT}, &answer, err);
}
