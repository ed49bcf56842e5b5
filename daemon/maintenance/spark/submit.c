/* spark-submit stays in the worker's process group, which the daemon kills however the attempt
 * ends. So nothing here has to stop it. */
#include "daemon/maintenance/spark/submit.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/embedded.h"
#include "daemon/maintenance/worker/confine.h"
#include "lib/clock.h"
#include "lib/log.h"

/* In the scratch folder. */
#define JOB_FILE "deltad_optimize.py"
#define REQUEST_FILE "request.json"
#define PROGRESS_FILE "progress"
#define RESULT_FILE "result.json"

#define LOOK_INTERVAL_MS 100
#define OUTPUT_BYTES_KEPT (64 * KIB)
#define LINES_LOGGED 40
#define TAIL_BYTES_MAX 880
#define LINE_SEPARATOR " | "

static int write_file(const char *path, const char *text, struct error *err)
{
    FILE *file = fopen(path, "we");
    bool written = file && fputs(text, file) >= 0;

    if ((file && fclose(file) != 0) || !written)
        return error_set(err, ERR_STATE_UNAVAILABLE, "writing %s: %s", path, strerror(errno));
    return 0;
}

/* NULL if it is not there, or is not JSON. */
static json_t *read_report(const struct task *task, const char *name)
{
    CLEANUP(freep) char *path = xasprintf("%s/%s", task->scratch, name);

    return json_load_file(path, 0, NULL);
}

/* Returns an errno value. */
static int spawn(char *const *arguments, const char *folder, int output, pid_t *ret_pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t every_signal;

    sigfillset(&every_signal);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &every_signal);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    int code = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (code == 0)
        code = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (code == 0)
        code = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (code == 0)
        code = posix_spawn_file_actions_addchdir_np(&actions, folder);
    if (code == 0)
        code = posix_spawnp(ret_pid, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

struct child {
    pid_t pid;
    int pipe; /* its output; -1 once that has ended */
    struct buf output;
    bool output_cut; /* at its start */
};

static void child_done(struct child *child)
{
    if (child->pipe >= 0)
        close(child->pipe);
    buf_done(&child->output);
}

static int start(const struct task *task, const json_t *request, struct child *child,
                 struct error *err)
{
    const struct text_list *command = &task->spark->command;
    CLEANUP(freep) char *job_path = xasprintf("%s/" JOB_FILE, task->scratch);
    CLEANUP(freep) char *request_path = xasprintf("%s/" REQUEST_FILE, task->scratch);
    CLEANUP(freep) char **arguments = xcalloc(command->count + 3, sizeof(*arguments));
    CLEANUP(buf_done) struct buf text = {0};
    int ends[2];

    json_append(&text, request);
    if (write_file(job_path, embedded_spark_job, err) < 0 ||
        write_file(request_path, buf_text(&text), err) < 0)
        return -1;
    memcpy(arguments, command->items, command->count * sizeof(*arguments));
    arguments[command->count] = job_path;
    arguments[command->count + 1] = request_path;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, ERR_UNAVAILABLE, "making a pipe: %s", strerror(errno));
    child->pipe = ends[0];
    confine_lift();
    int code = spawn(arguments, task->scratch, ends[1], &child->pid);
    close(ends[1]);
    if (code != 0)
        return error_set(err, ERR_SPARK_FAILED, "cannot run %s, the command in [spark]: %s",
                         arguments[0], strerror(code));
    return 0;
}

/* Returns whether there was any. */
static bool read_output(struct child *child, int wait_ms)
{
    struct buf *output = &child->output;

    if (poll(&(struct pollfd){child->pipe, POLLIN, 0}, 1, wait_ms) <= 0)
        return false;
    ssize_t got = TEMP_FAILURE_RETRY(
        read(child->pipe, buf_reserve(output, OUTPUT_BYTES_KEPT), OUTPUT_BYTES_KEPT));
    buf_commit(output, (size_t)MAX(got, 0));
    if (got <= 0) {
        close(child->pipe);
        child->pipe = -1;
    }
    if (output->length > OUTPUT_BYTES_KEPT) {
        memmove(output->data, output->data + output->length - OUTPUT_BYTES_KEPT, OUTPUT_BYTES_KEPT);
        buf_truncate(output, OUTPUT_BYTES_KEPT);
        child->output_cut = true;
    }
    return got > 0;
}

static void relay_progress(const struct task *task)
{
    json_auto_t *tasks = read_report(task, PROGRESS_FILE);

    task_progress(task, tasks ? "running Spark's tasks" : "starting Spark",
                  json_integer_value(json_object_get(tasks, "done")),
                  json_integer_value(json_object_get(tasks, "total")));
    task_still_waiting(task);
}

/* The end of the output does not tell, since the child's own children may hold it open. */
static int await_exit(const struct task *task, struct child *child, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + task->spark->timeout_ms;
    int status = 0;

    while (waitpid(child->pid, &status, WNOHANG) == 0) {
        if (clock_steady_ms() >= deadline_ms)
            return error_set(err, ERR_SPARK_FAILED,
                             "Spark was ended after %g s, the timeout in [spark]",
                             (double)task->spark->timeout_ms / MS_PER_SECOND);
        relay_progress(task);
        read_output(child, LOOK_INTERVAL_MS);
    }
    read_output(child, 0); /* all that a pipe holds */
    if (WIFSIGNALED(status))
        return error_set(err, ERR_SPARK_FAILED, "spark-submit was ended by signal %d",
                         WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        return error_set(err, ERR_SPARK_FAILED, "spark-submit exited with status %d",
                         WEXITSTATUS(status));
    return 0;
}

/* Looks in the original, so that secrets which overlap are all found. */
static void blank_out(const struct buf *original, const char *secret, char *copy)
{
    const char *text = buf_text(original);
    size_t length = secret ? strlen(secret) : 0;

    for (const char *at = text;
         length > 0 && (at = memmem(at, original->length - (size_t)(at - text), secret, length));
         at++)
        memset(copy + (at - text), '*', length);
}

static void printable_lines(const struct task *task, const struct child *child,
                            struct text_list *lines)
{
    static const char *const variables[] = {"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
                                            "DELTAD_TOKEN"};
    const struct buf *output = &child->output;
    CLEANUP(freep) char *text = xmemdup(buf_text(output), output->length);
    char *rest = text;

    for (size_t i = 0; i < task->secrets->count; i++)
        blank_out(output, task->secrets->items[i], text);
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        blank_out(output, getenv(variables[i]), text);
    for (size_t i = 0; i < output->length; i++)
        if (text[i] != '\n' && ((unsigned char)text[i] < ' ' || text[i] == '\x7f'))
            text[i] = ' ';
    utf8_repair(text);
    if (child->output_cut)
        strsep(&rest, "\n"); /* it may start within a secret */
    while (rest) {
        const char *line = text_trim(strsep(&rest, "\n"));
        if (*line)
            text_list_add(lines, xstrdup(line));
    }
}

/* Adds the last lines of the output to the error, and writes more of them to the log. */
static int explain(const struct task *task, const struct child *child, struct error *err)
{
    CLEANUP(text_list_done) struct text_list lines = {0};
    CLEANUP(buf_done) struct buf message = {0};

    printable_lines(task, child, &lines);
    for (size_t i = lines.count - MIN(lines.count, LINES_LOGGED); i < lines.count; i++)
        log_warning("Spark: %s", lines.items[i]);

    size_t first = lines.count;
    for (size_t bytes = 0; first > 0; first--) {
        bytes += strlen(lines.items[first - 1]) + strlen(LINE_SEPARATOR);
        if (bytes > TAIL_BYTES_MAX && first < lines.count)
            break;
    }
    buf_puts(&message, err->message);
    for (size_t i = first; i < lines.count; i++)
        buf_printf(&message, "%s%s", i == first ? "; its output ends: " : LINE_SEPARATOR,
                   lines.items[i]);
    return error_set(err, ERR_SPARK_FAILED, "%s", buf_text(&message));
}

int spark_submit(const struct task *task, const json_t *request, json_t **ret_result,
                 struct error *err)
{
    CLEANUP(child_done) struct child child = {.pipe = -1};

    if (start(task, request, &child, err) < 0)
        return -1;
    if (await_exit(task, &child, err) < 0)
        return explain(task, &child, err);
    json_auto_t *result = read_report(task, RESULT_FILE);
    if (!json_is_object(result)) {
        error_format(err, ERR_SPARK_FAILED,
                     "spark-submit left no result; the driver must run in client mode");
        return explain(task, &child, err);
    }
    *ret_result = TAKE(result);
    return 0;
}
