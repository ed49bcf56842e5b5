#include "daemon/maintenance/jobs/attempt.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/catalog/managed.h"
#include "daemon/maintenance/jobs/folders.h"
#include "daemon/maintenance/jobs/relay.h"
#include "daemon/maintenance/worker/process.h"
#include "lib/clock.h"

/* A worker that neither computes nor makes progress for so many times `store_timeout` has hung. */
#define SILENT_TIMEOUTS_MAX 60

static bool runs_spark(const struct attempt *attempt)
{
    return attempt->order.job->type->traits & TASK_RUNS_SPARK;
}

static void pack_for_spark(const struct config *config, struct buf *command, struct buf *secrets)
{
    CLEANUP(text_list_done) struct text_list list = {0};

    config_list_secrets(config, &list);
    text_list_pack(&list, secrets);
    text_list_pack(&config->spark.command, command);
}

static int send_start(const struct attempt *attempt, int socket, const char *scratch)
{
    const struct attempt_order *order = &attempt->order;
    const struct maintenance_config *config = &order->services->config->maintenance;
    const struct s3_options *s3 = &order->storage->config->s3;
    const struct start_terms terms = {
        .log_format = log_get_format(),
        .memory_bytes = config->worker_memory_bytes,
        .store_timeout_ms = s3->timeout_ms,
        .addressing = s3->addressing,
        .threads = config->worker_threads,
        .durable = order->durable,
        .managed = attempt->managed,
        .submitted_ms = order->job->created_ms,
        .spark_timeout_ms = order->services->config->spark.timeout_ms,
    };
    CLEANUP(buf_done) struct buf command = {0};
    CLEANUP(buf_done) struct buf secrets = {0};

    if (runs_spark(attempt))
        pack_for_spark(order->services->config, &command, &secrets);
    const struct outgoing start = {
        MESSAGE_START,
        {
            [START_TERMS] = PART_VALUE(terms),
            [START_ID] = part_of_text(order->job->id),
            [START_TYPE] = part_of_text(order->job->type->name),
            [START_PRINCIPAL] = part_of_text(order->principal->name),
            [START_LOCATION] = part_of_text(order->job->location),
            [START_REQUEST] = part_of_buf(&attempt->request),
            [START_PINS] = part_of_buf(&attempt->pins),
            [START_SCRATCH] = part_of_text(scratch),
            [START_STORAGE_URL] = part_of_text(order->storage->config->url),
            [START_ENDPOINT] = part_of_text(s3->endpoint),
            [START_REGION] = part_of_text(s3->region),
            [START_CA_FILE] = part_of_text(s3->ca_file),
            [START_ACCESS_KEY_ID] = part_of_text(s3->access_key_id),
            [START_SECRET_ACCESS_KEY] = part_of_text(s3->secret_access_key),
            [START_SESSION_TOKEN] = part_of_text(s3->session_token),
            [START_SPARK_COMMAND] = part_of_buf(&command),
            [START_SECRETS] = part_of_buf(&secrets),
        },
    };

    return wire_send(socket, &start);
}

static void note_signs(struct attempt *attempt, const struct message *message)
{
    struct store *store = attempt->order.storage->store;
    struct vital_signs signs;

    if (!message_value(message, 0, &signs, sizeof(signs)))
        return;
    signs.progress.phase[sizeof(signs.progress.phase) - 1] = '\0';
    utf8_repair(signs.progress.phase);
    store->requests += signs.requests;
    store->errors += signs.errors;
    if (signs.throttled_ms > store->throttled_ms)
        store->throttled_ms = signs.throttled_ms;
    pthread_mutex_lock(&attempt->lock);
    attempt->progress = signs.progress;
    pthread_mutex_unlock(&attempt->lock);
}

static int take_result(struct attempt *attempt, const struct message *message, const char *scratch,
                       struct error *err)
{
    CLEANUP(freep) char *written = xasprintf("%s/" WORKER_RESULT_FILE, scratch);
    CLEANUP(freep)
    char *kept = result_path(attempt->order.services->config->data_dir, attempt->order.job->id);
    const struct buf *text = &message->parts[0];
    unsigned char shortened = 0;

    message_value(message, 1, &shortened, sizeof(shortened));
    if (shortened && rename(written, kept) < 0)
        return error_set(err, ERR_STATE_UNAVAILABLE, "keeping %s: %s", kept, strerror(errno));
    attempt->has_result_file = shortened;
    if (json_parse_object(buf_text(text), text->length, &attempt->result, err) < 0)
        return error_wrap(err, "the worker's result");
    return 0;
}

/* Serves the worker until its socket fails, as it does when the worker exits. Returns errno. */
static int converse(struct attempt *attempt, int socket, const char *scratch)
{
    int result = send_start(attempt, socket, scratch);

    while (result == 0) {
        CLEANUP(message_done) struct message message = {0};
        if (wire_receive(socket, &message) < 0)
            return errno;
        if (message.kind == MESSAGE_ALIVE)
            note_signs(attempt, &message);
        else if (message.kind == MESSAGE_RESULT && !attempt->result)
            take_result(attempt, &message, scratch, &attempt->failure);
        else if (message.kind == MESSAGE_ERROR)
            message_error(&message, &attempt->failure);
        else
            result = relay_worker_request(attempt, &message, socket);
    }
    return errno;
}

static void kill_worker(const struct attempt *attempt, pid_t pid)
{
    kill(runs_spark(attempt) ? -pid : pid, SIGKILL);
}

/* With the lock held. */
static void kill_if_asked(const struct attempt *attempt)
{
    if (attempt->killed && attempt->pid != 0)
        kill_worker(attempt, attempt->pid);
}

static void set_pid(struct attempt *attempt, pid_t pid)
{
    pthread_mutex_lock(&attempt->lock);
    attempt->pid = pid;
    kill_if_asked(attempt);
    pthread_mutex_unlock(&attempt->lock);
}

static void run_worker(struct attempt *attempt, const char *scratch)
{
    const struct config *config = attempt->order.services->config;
    int64_t silence_ms_max = SILENT_TIMEOUTS_MAX * config->store_timeout_ms;
    struct worker_process process;

    if (process_spawn(silence_ms_max, runs_spark(attempt), &process, &attempt->failure) < 0)
        return;
    set_pid(attempt, process.pid);
    int cause = converse(attempt, process.socket, scratch);
    /* This does not change the status of a process that is already exiting. */
    kill_worker(attempt, process.pid);
    set_pid(attempt, 0);
    int status = process_reap(&process);

    if (attempt->result || attempt->failure.kind)
        return;
    if (cause == EAGAIN)
        error_format(&attempt->failure, ERR_WORKER_LOST,
                     "the worker was ended after %g s without progress",
                     (double)silence_ms_max / 1000);
    else if (cause == EMSGSIZE)
        error_format(&attempt->failure, ERR_TOO_LARGE, "the worker's answer is too long");
    else
        process_explain(status, config->maintenance.worker_memory_bytes, &attempt->failure);
}

static void attend(void *context)
{
    struct attempt *attempt = context;
    const struct attempt_order *order = &attempt->order;
    CLEANUP(freep) char *scratch = scratch_path(order->services->config->data_dir, order->job->id);
    CLEANUP(freep) char *input = xasprintf("%s/input", scratch);

    if (mkdir(scratch, 0700) < 0 || (order->input_path && rename(order->input_path, input) < 0))
        error_format(&attempt->failure, ERR_STATE_UNAVAILABLE, "preparing %s: %s", scratch,
                     strerror(errno));
    else
        run_worker(attempt, scratch);
    remove_tree(scratch);
}

static void free_closed(uv_handle_t *handle)
{
    struct attempt *attempt = handle->data;

    buf_done(&attempt->request);
    buf_done(&attempt->pins);
    json_decref(attempt->result);
    pthread_cond_destroy(&attempt->changed);
    pthread_mutex_destroy(&attempt->lock);
    free(attempt);
}

static void attended(void *context)
{
    struct attempt *attempt = context;

    attempt->order.ended(attempt->order.context);
    uv_close((uv_handle_t *)&attempt->wake_loop, free_closed);
}

static void take_errand(uv_async_t *handle)
{
    struct attempt *attempt = handle->data;

    pthread_mutex_lock(&attempt->lock);
    lane_fn *errand = TAKE(attempt->errand);
    pthread_mutex_unlock(&attempt->lock);
    if (errand)
        errand(attempt->errand_context);
}

struct attempt *attempt_start(struct lane *lane, const struct attempt_order *order,
                              const json_t *pins)
{
    struct attempt *attempt = xcalloc(1, sizeof(*attempt));

    attempt->order = *order;
    attempt->managed = catalog_managed_at(order->services->catalog, order->job->location) != NULL;
    json_append(&attempt->request, order->job->request);
    for (size_t i = 0; i < json_array_size(pins); i++) {
        int64_t version = json_integer_value(json_array_get(pins, i));
        buf_append(&attempt->pins, &version, sizeof(version));
    }
    pthread_mutex_init(&attempt->lock, NULL);
    pthread_cond_init(&attempt->changed, NULL);
    uv_async_init(order->services->loop, &attempt->wake_loop, take_errand);
    attempt->wake_loop.data = attempt;
    lane_run(lane, attend, attended, attempt);
    return attempt;
}

void attempt_kill(struct attempt *attempt)
{
    pthread_mutex_lock(&attempt->lock);
    attempt->killed = true;
    kill_if_asked(attempt);
    pthread_cond_signal(&attempt->changed);
    pthread_mutex_unlock(&attempt->lock);
}

struct progress attempt_progress(struct attempt *attempt)
{
    pthread_mutex_lock(&attempt->lock);
    struct progress progress = attempt->progress;
    pthread_mutex_unlock(&attempt->lock);
    return progress;
}

void attempt_run_errand(struct attempt *attempt, lane_fn *errand, void *context)
{
    pthread_mutex_lock(&attempt->lock);
    attempt->errand = errand;
    attempt->errand_context = context;
    attempt->errand_done = false;
    uv_async_send(&attempt->wake_loop);
    while (!attempt->errand_done)
        pthread_cond_wait(&attempt->changed, &attempt->lock);
    pthread_mutex_unlock(&attempt->lock);
}

void attempt_errand_done(struct attempt *attempt)
{
    pthread_mutex_lock(&attempt->lock);
    attempt->errand_done = true;
    pthread_cond_signal(&attempt->changed);
    pthread_mutex_unlock(&attempt->lock);
}

bool attempt_pause(struct attempt *attempt, int64_t duration_ms)
{
    struct timespec deadline;
    int code = 0;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + duration_ms * NS_PER_MS;
    deadline = (struct timespec){deadline.tv_sec + nanoseconds / NS_PER_SECOND,
                                 nanoseconds % NS_PER_SECOND};
    pthread_mutex_lock(&attempt->lock);
    while (!attempt->killed && code != ETIMEDOUT)
        code =
            pthread_cond_clockwait(&attempt->changed, &attempt->lock, CLOCK_MONOTONIC, &deadline);
    bool killed = attempt->killed;
    pthread_mutex_unlock(&attempt->lock);
    return !killed;
}
