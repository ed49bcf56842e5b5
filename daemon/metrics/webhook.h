/* Posts a notice of each failed job to the configured URL, one at a time and in order. Notices are
 * kept in memory alone. For the loop thread. */
#pragma once

#include "daemon/maintenance/jobs/jobs.h"

struct webhook;

struct webhook_stats {
    uint64_t delivered;
    uint64_t dropped;
};

/* Copies `config`. Without a URL it sends nothing. */
struct webhook *webhook_new(uv_loop_t *loop, const struct webhook_config *config);

void webhook_job_failed(struct webhook *webhook, const struct job *job);
struct webhook_stats webhook_stats(const struct webhook *webhook);

/* Drops what waits. Once the loop has run and webhook_busy() is false, webhook_free() may follow.
 */
void webhook_stop(struct webhook *webhook);
bool webhook_busy(const struct webhook *webhook);
void webhook_free(struct webhook *webhook);
