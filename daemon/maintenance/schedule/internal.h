/* What the parts of the scheduler share. Times are by the wall clock unless they say otherwise. */
#pragma once

#include <sys/queue.h>

#include "daemon/maintenance/schedule/restraints.h"
#include "daemon/maintenance/schedule/scheduler.h"
#include "daemon/maintenance/schedule/steps.h"
#include "daemon/storage/storage.h"
#include "lib/map.h"

/* What there is only so much of. A backlog for one never holds up the others. */
enum room {
    ROOM_PROMPT_SURVEY, /* of a table that has just changed, or that somebody asks about */
    ROOM_ROUTINE_SURVEY,
    ROOM_PROMPT_JOB,
    ROOM_ROUTINE_JOB,
    ROOM_EXPORT_JOB, /* prompt too, but it may wait for a worker, and a checkpoint must not */
    ROOM_COUNT,
};

#define SURVEYS_PER_ROOM 2

/* A registered table that has a policy, or had one before a reload. */
struct tracked_table {
    struct scheduler *scheduler;
    char *location;
    const struct policy_config *policy;
    struct dossier dossier;

    int64_t look_ms;     /* when to consider it again */
    unsigned awaits;     /* bits of the rooms whose freeing is a reason too */
    unsigned submitting; /* bits of steps */
    bool dropped;        /* it is freed once nothing is under way */

    bool surveying;
    bool touched;   /* it has changed, or been asked about, since the last survey began */
    bool wanted;    /* a plan waits for a survey to begin */
    bool answering; /* or for this one to end */
    bool recut;     /* see struct survey */
    int64_t surveyed_ms;
    int64_t rest_ms;    /* the least time from that to the next survey */
    int64_t routine_ms; /* when to look for commits written around deltad */
    int64_t survey_failures;
    char *survey_failure;
};

struct storage_health {
    bool usable;
    int64_t throttled_since_ms; /* by the steady clock; 0 while it is not throttling */
};

struct scheduler {
    const struct services *services;
    struct restraints *restraints;
    struct map tracked_tables;             /* by location */
    struct storage_health *storage_health; /* one for each storage */
    struct lane *lane;                     /* for surveys */
    size_t taken[ROOM_COUNT];
    size_t under_way; /* surveys and submissions */
    size_t cursor;    /* where in `tracked_tables` the next pass starts */
    uv_timer_t pass_timer;
    uv_timer_t pulse_timer;
    LIST_HEAD(, refresh) refreshes;
    struct buf reason;           /* the last one given to the queue */
    size_t erasure_steps;        /* under way */
    struct map erasures_put_off; /* by location: until when */
    bool stopping;
};

/* scheduler.c */

/* Has the tracked table considered again shortly. */
void tracked_wake(struct tracked_table *tracked);
/* A survey or a submission has ended. The tracked table may be gone afterwards. */
void tracked_release(struct tracked_table *tracked);
void tracked_save(const struct tracked_table *tracked);

/* surveying.c */

/* When the table should next be surveyed, unless a plan wants it sooner. */
int64_t tracked_next_survey_ms(const struct tracked_table *tracked, const struct table *table);
bool tracked_is_stale(const struct tracked_table *tracked, const struct table *table);
void tracked_survey(struct tracked_table *tracked, const struct table *table, enum room room);
/* Answers the calls of scheduler_refresh() that have no more to wait for. */
void refreshes_settle(struct scheduler *scheduler);

/* erasing.c */

/* Takes the next step for one table whose files are due to be deleted. */
void erasures_tick(struct scheduler *scheduler);
void erasure_ended(struct scheduler *scheduler, const struct job *job);
void erasures_done(struct scheduler *scheduler);

/* plan.c */

/* NULL if none applies. */
const struct policy_config *policy_for(const struct config *config, const struct table *table);
bool storage_is_throttling(const struct scheduler *scheduler, const struct storage *storage);
/* Whether something keeps all scheduled work off the table now; says what. */
bool plan_find_obstacle(const struct scheduler *scheduler, const struct table *table,
                        struct buf *reason);
/* The same for a job that the scheduler has submitted, to which its step's rules apply too. */
bool plan_bars(const struct scheduler *scheduler, const struct job *job, struct buf *reason);
/* Fills a `{0}` need, with the policy's switch and window and with past failures taken in. */
void plan_step(const struct tracked_table *tracked, enum step step, int64_t now_ms,
               struct need *need);
/* The job of that step which has not ended, whoever asked for it, or NULL. */
const struct job *plan_find_job(const struct tracked_table *tracked, enum step step);

/* Doubles from `first_ms` with each failure in a row, up to `most_ms`. */
int64_t backoff_ms(int64_t failures, int64_t first_ms, int64_t most_ms);
