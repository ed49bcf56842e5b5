/* The route table and its handlers. */
#pragma once

#include "daemon/commit/request.h"
#include "daemon/fronts/rest/call.h"

enum route_access {
    ACCESS_PUBLIC,
    ACCESS_PRINCIPAL, /* the handler authorizes */
    ACCESS_READ_TABLE,
    ACCESS_WRITE_TABLE,
    ACCESS_ADMIN_TABLE,
};

struct route {
    const char *method;
    const char *path; /* with at most one `{slot}` */
    enum route_access access;
    const char *query; /* the parameters it takes, each followed by a space */
    size_t body_bytes_max;
    rest_handler *handle;
};

extern const struct route routes[];
extern const size_t route_count;

/* service.c */
rest_handler get_index, get_health, get_readiness, get_openapi, get_status, post_takeover;
/* dashboard.c */
rest_handler get_root, get_dashboard_file;
/* monitoring.c */
rest_handler get_metrics, get_overview;
/* backup.c */
rest_handler post_backup;
/* tables.c */
rest_handler get_tables, post_table, get_table, delete_table;
/* dropped.c */
rest_handler get_dropped, post_undrop;
/* discover.c */
rest_handler post_discover;
/* snapshots.c */
rest_handler get_snapshot, get_files;
/* audit.c */
rest_handler get_audit;
/* health.c */
rest_handler get_table_health;
/* versions.c */
rest_handler get_history, get_changes;
/* cutover.c */
rest_handler post_freeze, post_unfreeze, post_adopt, post_release, get_bypasses, post_probe;
/* commits.c */
rest_handler post_commit, put_log, post_dynamodb;
/* append.c */
rest_handler post_append;
/* edits.c */
rest_handler post_restore, post_alter;
/* convert.c */
rest_handler post_convert;
/* jobs.c */
rest_handler post_job, get_jobs, get_job, post_cancel;
/* upkeep.c */
rest_handler get_plan, get_table_plan, get_holds, post_hold, delete_hold, get_pins, post_pin,
    delete_pin;

#define PAGE_ENTRIES_MAX 1000

/* Sets *ret_key to the request's Idempotency-Key, or NULL. */
int call_idempotency_key(const struct rest_call *call, const char **ret_key, struct error *err);

/* A commit_done_fn whose context is the call. */
void reply_committed(void *call, const struct commit_answer *answer);

/* Sets `state` to the version that the query asks for, or the newest, and calls `then`. */
int call_with_snapshot(struct rest_call *call, rest_handler *then, struct error *err);

json_t *describe_table(const struct table *table);
/* Replies with the table, or with `err` unless that is NULL. */
void reply_table_change(struct rest_call *call, unsigned status, const struct table *table,
                        const struct error *err);

/* What dropping a table takes beyond the grant to write it. */
int call_authorize_drop(const struct rest_call *call, const struct table *table, struct error *err);

/* The first table after `name` that the caller may read, or NULL. */
const struct table *next_readable_table(const struct rest_call *call, const char *name);

/* Sets `asked.limit`, and `name` to the name after which the page starts. */
int call_read_table_page(struct rest_call *call, struct error *err);
typedef json_t *table_describer(const struct rest_call *call, const struct table *table);
int reply_table_page(struct rest_call *call, table_describer *describe);
