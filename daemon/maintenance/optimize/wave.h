/* A wave is the bins that are rewritten side by side, and then committed together. */
#pragma once

#include "daemon/maintenance/optimize/campaign.h"

/* Goes through the pass's bins until they are done or the pass is outdated. */
int waves_run(struct pass *pass, struct error *err);
