/* A table's properties: the `configuration` object of its metadata. */
#pragma once

#include "lib/clock.h"
#include "proto/feature.h"

#define PROPERTY_MAPPING_MODE "delta.columnMapping.mode"
#define PROPERTY_MAX_COLUMN_ID "delta.columnMapping.maxColumnId"
#define PROPERTY_ISOLATION_LEVEL "delta.isolationLevel"
#define PROPERTY_ROW_TRACKING_SUSPENDED "delta.rowTrackingSuspended"
#define PROPERTY_TIMESTAMPS_SINCE_VERSION "delta.inCommitTimestampEnablementVersion"
#define PROPERTY_TIMESTAMPS_SINCE_TIME "delta.inCommitTimestampEnablementTimestamp"
#define PROPERTY_CHECKPOINT_POLICY "delta.checkpointPolicy"
#define PROPERTY_CHECKPOINT_INTERVAL "delta.checkpointInterval"
#define PROPERTY_PROTECTED_BEFORE "delta.requireCheckpointProtectionBeforeVersion"
#define PROPERTY_STATS_AS_JSON "delta.checkpoint.writeStatsAsJson"
#define PROPERTY_STATS_AS_STRUCT "delta.checkpoint.writeStatsAsStruct"
#define PROPERTY_LOG_CLEANUP "delta.enableExpiredLogCleanup"
#define PROPERTY_LOG_RETENTION "delta.logRetentionDuration"
#define PROPERTY_FILE_RETENTION "delta.deletedFileRetentionDuration"
#define PROPERTY_TRANSACTION_RETENTION "delta.setTransactionRetentionDuration"
#define PROPERTY_CONSTRAINT_PREFIX "delta.constraints."
#define PROPERTY_FEATURE_PREFIX "delta.feature."

/* Longer durations count as this one, which can be added to any real time. */
#define DURATION_MS_MAX (INT64_MAX / 4)
#define LOG_RETENTION_MS_DEFAULT (30 * MS_PER_DAY)
#define FILE_RETENTION_MS_DEFAULT (7 * MS_PER_DAY)
#define TRANSACTION_RETENTION_MS_DEFAULT DURATION_MS_MAX

enum column_mapping {
    MAPPING_NONE,
    MAPPING_NAME,
    MAPPING_ID,
};

/* Whether the property has this value, in any case. */
bool property_is(const json_t *properties, const char *key, const char *value);
/* `fallback` if it is absent or no integer. */
int64_t property_number(const json_t *properties, const char *key, int64_t fallback);
/* Reads `[interval] N unit [N unit ...]`, and gives `fallback_ms` only if the property is absent.
 * Fails with ERR_INVALID_ARGUMENT on any other value, a negative one, and months or years. */
int property_duration_ms(const json_t *properties, const char *key, int64_t fallback_ms,
                         int64_t *ret_ms, struct error *err);

enum column_mapping properties_mapping(const json_t *properties);
/* The features that the properties put to use. */
unsigned properties_features(const json_t *properties);

/* Fails on a value that would stop engines from using the table. Puts values such as `TRUE` in
 * their usual case, the only one that delta-rs heeds. */
int properties_complete(json_t *properties, struct error *err);
