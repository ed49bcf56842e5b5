#include "daemon/maintenance/schedule/scheduler.h"

#include "lib/lane.h"

#define SURVEY_THREADS_MAX 4

struct scheduler {
    struct services *services;
    struct lane *lane;
    bool stopping;
};

int scheduler_open(struct services *services, struct scheduler **ret_scheduler,
                   UNUSED struct error *err)
{
    struct scheduler *scheduler = xcalloc(1, sizeof(*scheduler));

    scheduler->services = services;
    scheduler->lane = lane_new(services->loop, SURVEY_THREADS_MAX, 0);
    *ret_scheduler = scheduler;
    return 0;
}

void scheduler_stop(struct scheduler *scheduler)
{
    scheduler->stopping = true;
}

bool scheduler_busy(const struct scheduler *scheduler)
{
    return lane_pending(scheduler->lane) > 0;
}

void scheduler_free(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    lane_free(scheduler->lane);
    free(scheduler);
}
