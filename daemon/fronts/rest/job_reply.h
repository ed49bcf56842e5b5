/* Jobs in the replies of other routes. */
#pragma once

#include "daemon/fronts/call.h"
#include "daemon/maintenance/jobs/jobs.h"

/* Replies with the job and its whole result. */
void reply_job(struct front_call *call, unsigned status, const struct job *job);

/* A job_fn for jobs_submit(), whose context is the call. */
void reply_submitted(void *call, const struct job *job, const struct error *err);
/* Replies with an open file, which it takes, read on the jobs' file lane. */
void reply_file(struct front_call *call, const char *content_type, int file);

/* How many of the jobs that the caller may see are in each state. */
json_t *describe_job_counts(const struct front_call *call);
