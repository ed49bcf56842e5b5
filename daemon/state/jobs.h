/* The records of durable jobs. Calls block, and fail with ERR_STATE_UNAVAILABLE. */
#pragma once

#include "daemon/state/state.h"
#include "lib/text.h"

/* A text that is absent is "", and a time 0. */
struct job_record {
    int64_t number; /* grows with time */
    const char *id;
    const char *type;
    const char *table;
    const char *location;
    const char *principal;
    const char *request_id;
    bool scheduled;
    const char *request; /* JSON */
    const char *token;
    unsigned state; /* enum job_state */
    unsigned attempts;
    int64_t created_ms, started_ms, finished_ms;
    int64_t deleting_until_ms;
    const char *result; /* JSON */
    bool has_result_file;
    const char *error_code;
    unsigned error_status;
    const char *error_message;
};

/* In the order of their numbers. */
int state_load_jobs(struct state *state, void (*visit)(void *context, const struct job_record *job),
                    void *context, struct error *err);
/* Adds the job, or replaces its record. */
int state_put_job(struct state *state, const struct job_record *job, struct error *err);
int state_drop_jobs(struct state *state, const struct text_list *ids, struct error *err);
