/* From a point in time to a version. */
#pragma once

#include "daemon/catalog/loader.h"

/* Reads a time as people type it; see `timestamp` in openapi.yaml. */
int timestamp_parse(const char *text, int64_t *ret_epoch_ms, struct error *err);

/* The version that was current at `epoch_ms`, up to `newest`. Before the oldest that can be built
 * it fails with ERR_VERSION_NOT_FOUND, giving the range there is. Blocks. */
int table_version_at(const struct table_log *log, const struct table_state *newest,
                     int64_t epoch_ms, int64_t *ret_version, struct error *err);
/* The first version that was committed at `epoch_ms` or later. Fails with ERR_VERSION_NOT_FOUND if
 * there is none yet, or if it may have been cleaned up. Blocks. */
int table_version_since(const struct table_log *log, const struct table_state *newest,
                        int64_t epoch_ms, int64_t *ret_version, struct error *err);
