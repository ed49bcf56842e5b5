/* Jobs: job.c submits and follows them, and job_result.c prints what they did. */
#pragma once

#include "daemon/ctl/request.h"

/* The options of every command that submits a job. */
#define JOB_OPTIONS \
    {"no-wait", NULL, "print the job's id once it is queued, and return", false}, KEY_OPTION

/* Submits `request` and, unless --no-wait, goes on as job_finish(). */
int job_submit(const struct invocation *invocation, const char *target, const json_t *request,
               struct error *err);
/* The same for the table in the first operand. The job's type is the command's name. */
int job_submit_for_table(const struct invocation *invocation, const struct field *fields,
                         struct error *err);

/* Waits until *job has ended, replacing it as it changes. It outlasts a restart of deltad that
 * takes less than the client's timeout. */
int job_await(struct client *client, json_t **job, struct error *err);
/* Waits, then prints the job with `print`. Fails if it failed, was cancelled or found damage. */
int job_finish(const struct invocation *invocation, json_t **job, reply_printer *print,
               struct error *err);

/* Why it waits, how far it is, or why it failed; NULL if none of these. The caller frees it. */
char *job_activity(const json_t *job);
/* Prints nothing unless it has succeeded. */
void job_print_result(const json_t *job);
