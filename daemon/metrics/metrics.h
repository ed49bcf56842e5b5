/* What the daemon counts as it works, in memory and from its start. For the loop thread. What other
 * parts already know, such as the length of a queue, is asked of them when someone looks. */
#pragma once

#include "daemon/commit/request.h"
#include "daemon/maintenance/jobs/jobs.h"
#include "daemon/metrics/series.h"
#include "lib/clock.h"
#include "lib/map.h"

/* For how long a version written around deltad needs attention. */
#define BYPASS_RECENT_MS MS_PER_HOUR

struct front_tally {
    struct latencies commits;
    uint64_t conflicts;
    uint64_t refusals; /* the request's fault */
    uint64_t failures; /* deltad's, or a store's */
};

/* The last that was noticed of a table. */
struct bypass {
    int64_t version;
    int64_t noticed_ms; /* by the steady clock */
    char location[];
};

struct job_tally {
    uint64_t ended[JOB_CANCELLED + 1];
};

struct metrics {
    struct front_tally fronts[FRONT_COUNT];
    struct series quarter_hour;
    struct series day;
    struct map bypasses; /* by location */
    int64_t bypasses_pruned_ms;
    struct map jobs; /* by the name of their type */
};

struct metrics *metrics_new(void);
void metrics_free(struct metrics *metrics);

/* A commit request has its answer: `err`, or NULL if it is in the log. */
void metrics_note_commit(struct metrics *metrics, enum commit_front front, uint64_t duration_us,
                         const struct error *err);
void metrics_note_bypass(struct metrics *metrics, const char *location, int64_t version);
/* A durable job has ended for good. */
void metrics_note_job(struct metrics *metrics, const struct job *job);

bool bypass_is_recent(const struct bypass *bypass);
