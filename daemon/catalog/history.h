/* A page of a table's history. */
#pragma once

#include "daemon/catalog/table_log.h"

/* A page ends early rather than grow beyond this. */
#define HISTORY_PAGE_BYTES_MAX (32 * MIB)

/* Appends a JSON array of up to `limit` versions, from `newest` down. *ret_next is where the next
 * page starts, or NO_VERSION. Blocks. */
int history_page(const struct table_log *log, int64_t newest, int64_t limit, struct buf *out,
                 int64_t *ret_next, struct error *err);
