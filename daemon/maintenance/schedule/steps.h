/* The kinds of scheduled work: when a table needs each, and what a finished job teaches. These only
 * reckon; windows, failures and holds are the plan's business. */
#pragma once

#include "daemon/maintenance/jobs/jobs.h"
#include "daemon/maintenance/schedule/dossier.h"

/* A table that has been surveyed, at one time. */
struct outlook {
    const struct policy_config *policy;
    const struct dossier *dossier;
    const json_t *pins; /* versions, ascending */
    int64_t now_ms;
};

struct need {
    int64_t at_ms; /* when it is due if the table stays as it is, or NEVER */
    struct buf reason;
    json_t *request; /* the job's; NULL for an empty one */
};

void need_done(struct need *need);
/* Moves a need that would come sooner to `at_ms`, and then adds to its reason. */
void need_delay(struct need *need, const struct outlook *outlook, int64_t at_ms, const char *format,
                ...) PRINTF_LIKE(4, 5);

struct step_type {
    const char *name;     /* of its task type, and of its switch in a [policy] */
    size_t switch_offset; /* in struct policy_config */
    bool prompt;          /* readers gain by it at once, so it ignores the window */
    /* `need` comes with NEVER. */
    void (*assess)(const struct outlook *outlook, struct need *need);
    /* From a job that succeeded and was no dry run, whoever asked for it. May be NULL. */
    void (*learn)(struct dossier *dossier, const struct job *job, const json_t *pins);
};

extern const struct step_type step_types[STEP_COUNT];

/* STEP_COUNT if the job is of no step, as a direct one is: the scheduler never hears of its end. */
enum step step_of(const struct job *job);
bool step_is_enabled(enum step step, const struct policy_config *policy);
/* A step that is off by default is mentioned only where a policy asks for it. */
bool step_is_shown(enum step step, const struct policy_config *policy);

/* How many commits call for a checkpoint. */
int64_t checkpoint_threshold(const struct policy_config *policy, const struct log_facts *facts);
/* From when an OPTIMIZE is unlikely to be in the way of a MERGE, UPDATE or DELETE. */
int64_t quiet_from_ms(const struct policy_config *policy, const struct log_facts *facts);
