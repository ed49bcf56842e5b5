/* A table as the /delta/v1 routes spell it. */
#pragma once

#include "daemon/fronts/api/call.h"

/* Changes with the table's metadata and protocol, and not with its rows. */
struct digest_text delta_etag(const struct snapshot *snapshot);

/* The caller releases *ret_columns. Fails with ERR_CORRUPT_LOG. */
int delta_columns(const struct snapshot *snapshot, json_t **ret_columns, struct error *err);

/* Replies with the table at `location`, as `state` has it. */
call_handler reply_delta_table;
