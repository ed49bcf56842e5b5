/* Work on one bin from several threads, where the order of its rows does not matter. */
#pragma once

#include "daemon/maintenance/optimize/bin.h"

/* One worker's part of an allowance that is divided among as many as it can feed, up to `wanted`.
 */
struct allowance allowance_divide(struct allowance whole, size_t wanted, unsigned *ret_workers);

/* The bin's files in runs of about equal bytes, one for each worker. */
struct bin_shares {
    struct bin *bins; /* without their `bytes` */
    unsigned count;
    struct allowance allowance; /* of each */
};

struct bin_shares bin_shares_of(const struct bin *bin, struct allowance allowance);
void bin_shares_done(struct bin_shares *shares);
