/* The sequencer's host in the running daemon: the storages' lanes, the loop's timer, real clocks.
 */
#pragma once

#include "daemon/commit/host.h"
#include "daemon/services.h"

struct live_host {
    struct sequencer_host host;
    const struct services *services;
    uv_timer_t timer;
};

/* `services` has all but its sequencer, which must be there before the loop runs. */
void live_host_init(struct live_host *live, const struct services *services,
                    struct journal *journal);
/* `live` must last until the loop has run again. */
void live_host_done(struct live_host *live);
