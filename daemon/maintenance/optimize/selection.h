/* Which live files a pass is about. */
#pragma once

#include "daemon/maintenance/optimize/campaign.h"

/* Offers the pass's packing the files that `where` leaves; for a purge, those of them that have a
 * deletion vector or a dropped column. */
int selection_offer(struct pass *pass, struct error *err);
