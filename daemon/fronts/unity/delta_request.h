/* The body of a /delta/v1 update: what it requires, and what it asks for. */
#pragma once

#include "daemon/fronts/unity/commits.h"

enum update_action {
    UPDATE_ADD_COMMIT,
    UPDATE_PUBLISHED_VERSION,
    UPDATE_SNAPSHOT_VERSION,
    UPDATE_SET_PROPERTIES,
    UPDATE_REMOVE_PROPERTIES,
    UPDATE_COMMENT,
    UPDATE_COLUMNS,
    UPDATE_PARTITION_COLUMNS,
    UPDATE_PROTOCOL,
    UPDATE_SET_DOMAINS,
    UPDATE_REMOVE_DOMAINS,
    UPDATE_ACTION_COUNT,
};

/* It borrows from the body. */
struct table_update {
    const char *uuid;
    const char *etag;                    /* or NULL */
    json_t *values[UPDATE_ACTION_COUNT]; /* each action's one argument; NULL if not asked for */
    struct named_commit commit;
};

int table_update_read(const json_t *body, struct table_update *update, struct error *err);

/* For an update that describes no commit of its sender's. *ret_changes, which the caller releases,
 * is for alter_request(), and empty if the table is as asked. Fails if the update differs from the
 * table in more than properties and comment. */
int table_update_compare(const struct table_update *update, const struct snapshot *snapshot,
                         json_t **ret_changes, struct error *err);
