/* The running daemon: its parts put together, and taken apart in order. */
#pragma once

#include "daemon/config/config.h"

/* Serves until SIGTERM or SIGINT, then lets the requests in hand finish. */
int daemon_run(const struct config *config, struct error *err);
