/* The route table and its handlers. */
#pragma once

#include "daemon/commit/request.h"
#include "daemon/fronts/call.h"

struct route {
    const char *method;
    const char *path; /* with at most one `{slot}` */
    enum route_access access;
    const char *query; /* the parameters it takes, each followed by a space */
    size_t body_bytes_max;
    call_handler *handle;
};

extern const struct route routes[];
extern const size_t route_count;

struct rest_call {
    struct front_call base;
    const struct route *route; /* NULL if there is none for the request */
};

static inline struct rest_call *rest_of(const struct front_call *call)
{
    return CONTAINER_OF(call, struct rest_call, base);
}

/* In tracing.c. */
extern const struct trace_front rest_trace_front;

/* service.c */
call_handler get_index, get_health, get_readiness, get_openapi, get_status, post_takeover;
/* dashboard.c */
call_handler get_root, get_dashboard_file;
/* monitoring.c */
call_handler get_metrics, get_overview;
/* backup.c */
call_handler post_backup;
/* tables.c */
call_handler get_tables, post_table, get_table, delete_table;
/* dropped.c */
call_handler get_dropped, post_undrop;
/* discover.c */
call_handler post_discover;
/* snapshots.c */
call_handler get_snapshot, get_files;
/* audit.c */
call_handler get_audit;
/* health.c */
call_handler get_table_health;
/* versions.c */
call_handler get_history, get_changes;
/* cutover.c */
call_handler post_freeze, post_unfreeze, post_adopt, post_release, get_bypasses, post_probe;
/* commits.c */
call_handler post_commit, put_log, post_dynamodb;
/* append.c */
call_handler post_append;
/* edits.c */
call_handler post_restore, post_alter;
/* convert.c */
call_handler post_convert;
/* jobs.c */
call_handler post_job, get_jobs, get_job, post_cancel;
/* plans.c */
call_handler get_plan, get_table_plan;
/* restraints.c */
call_handler get_holds, post_hold, delete_hold, get_pins, post_pin, delete_pin;

/* Sets `storage` from the path's {name}, for its admin. */
int call_find_storage(struct front_call *call, struct error *err);
/* Sets *ret_key to the request's Idempotency-Key, or NULL. */
int call_idempotency_key(const struct front_call *call, const char **ret_key, struct error *err);

/* A commit_done_fn whose context is the call. */
void reply_committed(void *call, const struct commit_answer *answer);

json_t *describe_table(const struct table *table);
/* Replies with the table, or with `err` unless that is NULL. */
void reply_table_change(struct front_call *call, unsigned status, const struct table *table,
                        const struct error *err);

/* The first table after `name` that the caller may read, or NULL. */
const struct table *next_readable_table(const struct front_call *call, const char *name);

int64_t count_readable_tables(const struct front_call *call);
/* Sets `asked.limit`, and `name` to the name after which the page starts. */
int call_read_table_page(struct front_call *call, struct error *err);
typedef json_t *table_describer(const struct front_call *call, const struct table *table);
int reply_table_page(struct front_call *call, table_describer *describe);
