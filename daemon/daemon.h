/* The running daemon: its parts put together, and taken apart in order. */
#pragma once

#include "daemon/config/config.h"

/* Serves until SIGTERM or SIGINT, then lets the requests in hand finish. SIGHUP loads the
 * configuration again with `overrides`. */
int daemon_run(const struct config *config, const struct config_overrides *overrides,
               struct error *err);
