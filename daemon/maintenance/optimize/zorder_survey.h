/* What must be known of a bin before its rows can be put in order. */
#pragma once

#include "daemon/maintenance/optimize/bin_shares.h"
#include "proto/optimize/key_sample.h"

/* Reads the columns to cluster by, and offers every live row to the sample. */
int zorder_sample_keys(const struct rewrite *rewrite, const struct bin_shares *shares,
                       struct key_sample *sample, struct error *err);

/* About what the bin's `rows` will take in new files. Its own bytes are a poor guide, since its
 * files may be tiny, have another codec or hold deleted rows; so some rows are written on trial. */
int zorder_estimate_bytes(const struct rewrite *rewrite, const struct bin *bin,
                          struct allowance allowance, int64_t rows, double *ret_bytes,
                          struct error *err);
