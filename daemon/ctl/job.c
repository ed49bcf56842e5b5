#include "daemon/ctl/job.h"

#include <stdio.h>
#include <string.h>

#include "daemon/ctl/errors.h"
#include "daemon/ctl/output.h"
#include "daemon/ctl/terminal.h"
#include "lib/clock.h"

/* deltad answers as soon as the job ends, so these only set how fresh the display is. */
#define POLL_S_TERMINAL 1
#define POLL_S_PLAIN 5
#define RECONNECT_MS 250
#define FOLLOW_HINT "follow it with 'deltactl jobs %s', or stop it with 'deltactl cancel %s'"

struct display {
    bool redraws;
    char *last_notice;
};

static void display_done(struct display *display)
{
    terminal_erase();
    terminal_note_on_interrupt(NULL);
    free(display->last_notice);
}

/* Off a terminal, a notice is printed once. */
static void display_notice(struct display *display, const char *text)
{
    CLEANUP(buf_done) struct buf shown = {0};

    if (display->redraws) {
        terminal_show(text);
    } else if (!text_equal(text, display->last_notice)) {
        escape_text(&shown, text, strlen(text));
        fprintf(stderr, "%s\n", buf_text(&shown));
        free(display->last_notice);
        display->last_notice = xstrdup(text);
    }
}

static bool is_in_state(const json_t *job, const char *state)
{
    return text_equal(json_get_text(job, "state"), state);
}

static int64_t progress_number(const json_t *job, const char *key)
{
    return json_integer_value(json_object_get(json_object_get(job, "progress"), key));
}

char *job_activity(const json_t *job)
{
    const char *waiting = json_get_text(job, "waiting");
    const char *phase = json_get_text(json_object_get(job, "progress"), "phase");
    const char *failure = json_get_text(json_object_get(job, "error"), "message");
    long long done = progress_number(job, "done"), total = progress_number(job, "total");

    if (waiting && failure)
        return xasprintf("waiting: %s (%s)", waiting, failure);
    if (waiting)
        return xasprintf("waiting: %s", waiting);
    if (!phase || !is_in_state(job, "running"))
        return xstrdup(failure);
    if (total > 0)
        return xasprintf("%s: %lld of %lld", phase, done, total);
    return done > 0 ? xasprintf("%s: %lld", phase, done) : xstrdup(phase);
}

static void display_job(struct display *display, const json_t *job)
{
    CLEANUP(freep) char *activity = job_activity(job);
    bool waits = json_get_text(job, "waiting") != NULL;
    int64_t total = progress_number(job, "total");

    if (display->redraws && !waits && activity && total > 0)
        terminal_show_bar(progress_number(job, "done"), total, activity);
    else if (display->redraws || waits)
        display_notice(display, activity ? activity : json_get_text(job, "state"));
}

static int check_is_job(const json_t *reply, struct error *err)
{
    if (!json_get_text(reply, "id") || !json_get_text(reply, "state"))
        return error_set(err, ERR_INTERNAL, "the reply is not a job");
    return 0;
}

static int refresh(struct client *client, struct display *display, json_t **job, struct error *err)
{
    int wait_s = display->redraws ? POLL_S_TERMINAL : POLL_S_PLAIN;
    int64_t deadline_ms =
        clock_steady_ms() + (client_options(client).timeout_s + wait_s) * MS_PER_SECOND;
    json_auto_t *reply = NULL;

    CLEANUP(freep) char *query = xasprintf("?wait=%d", wait_s);
    CLEANUP(freep) char *target = named_target("/v1/jobs/", json_get_text(*job, "id"), query);
    const struct call call = {.method = "GET", .target = target, .wait_s = wait_s};
    while (client_call(client, &call, &reply, err) < 0) {
        if (err->kind != ERR_UNAVAILABLE || clock_steady_ms() >= deadline_ms)
            return -1;
        display_notice(display, "waiting for deltad to answer again");
        clock_sleep_ms(RECONNECT_MS);
    }
    if (check_is_job(reply, err) < 0)
        return -1;
    json_decref(*job);
    *job = TAKE(reply);
    return 0;
}

int job_await(struct client *client, json_t **job, struct error *err)
{
    CLEANUP(display_done) struct display display = {.redraws = terminal_redraws()};

    if (check_is_job(*job, err) < 0)
        return -1;
    CLEANUP(freep) char *id = xstrdup(json_get_text(*job, "id"));
    CLEANUP(freep) char *note = xasprintf("the job goes on; " FOLLOW_HINT, id, id);
    terminal_note_on_interrupt(note);
    while (is_in_state(*job, "queued") || is_in_state(*job, "running")) {
        display_job(&display, *job);
        if (refresh(client, &display, job, err) < 0)
            return error_wrap(err, "lost sight of the job; " FOLLOW_HINT, id, id);
    }
    return 0;
}

int job_finish(const struct invocation *invocation, json_t **job, reply_printer *print,
               struct error *err)
{
    if (job_await(invocation->client, job, err) < 0)
        return -1;
    print_reply(invocation, *job, print);
    if (is_in_state(*job, "cancelled"))
        return error_set(err, ERR_CANCELLED, "job %s was cancelled", json_get_text(*job, "id"));
    if (!is_in_state(*job, "succeeded")) {
        error_of_failure(json_object_get(*job, "error"), err);
        return error_wrap(err, "job %s failed", json_get_text(*job, "id"));
    }
    if (!json_is_false(json_object_get(json_object_get(*job, "result"), "healthy")))
        return 0;
    const json_t *version = json_object_get(json_object_get(*job, "request"), "version");
    if (version)
        return error_set(err, ERR_UNHEALTHY, "version %lld cannot be read",
                         json_integer_value(version));
    return error_set(err, ERR_UNHEALTHY, "the table is damaged");
}

static void print_id(const json_t *job)
{
    CLEANUP(freep) char *id = show_value(json_object_get(job, "id"));

    puts(id);
}

int job_submit(const struct invocation *invocation, const char *target, const json_t *request,
               struct error *err)
{
    struct call call = {.target = target, .doubt = "the job may or may not have been queued"};
    json_auto_t *job = NULL;

    if (option_key(invocation, &call.idempotency_key, err) < 0)
        return -1;
    terminal_note_on_interrupt("the job may have been queued; see 'deltactl jobs'");
    if (client_post(invocation->client, call, request, &job, err) < 0 || check_is_job(job, err) < 0)
        return -1;
    if (!option_text(invocation, "no-wait"))
        return job_finish(invocation, &job, job_print_result, err);
    print_reply(invocation, job, print_id);
    return 0;
}

int job_submit_for_table(const struct invocation *invocation, const struct field *fields,
                         struct error *err)
{
    CLEANUP(freep) char *target = operand_target(invocation, "/v1/tables/", "/jobs");
    json_auto_t *request = NULL;

    if (request_of_options(invocation, fields, &request, err) < 0)
        return -1;
    json_object_set_new(request, "type", json_string(invocation->command->name));
    return job_submit(invocation, target, request, err);
}
