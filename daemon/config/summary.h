/* What `deltad --check-config` prints. */
#pragma once

#include "daemon/config/config.h"

/* To standard output, and with no secret. */
void config_print_summary(const struct config *config);
