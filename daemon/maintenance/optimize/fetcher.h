/* Opens a bin's files in order. Where the store is far away, threads fetch the next ones while the
 * caller works. */
#pragma once

#include "daemon/maintenance/optimize/bin_file.h"

struct fetcher;

/* The files that wait, and the last one taken, hold about `memory_bytes` at most. With `whole`, a
 * file that fits is fetched in one request. */
struct fetcher *fetcher_new(const struct table_log *log, const struct bin *bin, bool whole,
                            size_t memory_bytes);
/* Waits for the requests that are under way. */
void fetcher_free(struct fetcher *fetcher);

/* Once for each file. The caller frees the file before it takes another. */
int fetcher_take(struct fetcher *fetcher, struct bin_file **ret_file, struct error *err);
