/* The inside of a replay, for the readers of each kind of log file. */
#pragma once

#include "proto/action.h"
#include "proto/snapshot_state.h"

struct replay {
    struct snapshot *next; /* in the making, and seen by nobody else */
    json_t *protocol;
    json_t *metadata;
    bool has_commit_timestamp; /* of the last commit */
    int64_t commit_timestamp_ms;
    int64_t action_count; /* fed so far */
    bool drops_add_bodies;

    /* If set, it sees the actions of ACTION_UNKNOWN, in order. */
    action_visitor *visit_unknown;
    void *unknown_context;
};

/* Applies any action but an add, whose `subject` is already its key. */
int replay_apply(struct replay *replay, const struct action *action, struct error *err);
/* What was applied since the last step becomes `version`. */
void replay_end_step(struct replay *replay, int64_t version);
