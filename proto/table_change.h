/* The rules for a transaction's protocol and metaData actions. */
#pragma once

#include "proto/snapshot_state.h"
#include "proto/transaction_state.h"

/* Checks them against `base`, and gives the configuration of the next version, with the properties
 * that a writer must keep filled in. `timestamp_ms` is that version's in-commit timestamp, should
 * it need one. The caller releases *ret_config. */
int table_change_apply(const struct snapshot *base, const struct transaction *transaction,
                       int64_t timestamp_ms, struct table_config **ret_config, struct error *err);

/* Fails on an active feature that rules out any write by deltad. */
int table_check_honoured(const struct table_config *config, struct error *err);
/* Fails on partition columns that the table's features rule out. */
int table_check_partitioning(const struct table_config *config, struct error *err);
