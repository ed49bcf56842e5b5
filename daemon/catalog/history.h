/* Pages of a table's versions, as JSON arrays. Calls block. */
#pragma once

#include "daemon/catalog/table_log.h"

/* A page ends early rather than grow beyond this, but has at least one version. */
#define PAGE_BYTES_MAX (32 * MIB)

/* What `commitInfo` says of up to `limit` versions, from `newest` down. *ret_next is where the next
 * page starts, or NO_VERSION. */
int history_page(const struct table_log *log, int64_t newest, int64_t limit, struct buf *out,
                 int64_t *ret_next, struct error *err);

/* The actions of the versions `first` to `last`, which is not past the newest. *ret_next is the
 * version after the page. Fails with ERR_VERSION_NOT_FOUND if `first` has been cleaned up. */
int changes_page(const struct table_log *log, int64_t first, int64_t last, struct buf *out,
                 int64_t *ret_next, struct error *err);
