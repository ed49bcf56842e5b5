/* A table's properties: the `configuration` object of its metadata. */
#pragma once

#include "proto/feature.h"

#define PROPERTY_MAPPING_MODE "delta.columnMapping.mode"
#define PROPERTY_MAX_COLUMN_ID "delta.columnMapping.maxColumnId"
#define PROPERTY_ISOLATION_LEVEL "delta.isolationLevel"
#define PROPERTY_ROW_TRACKING_SUSPENDED "delta.rowTrackingSuspended"
#define PROPERTY_TIMESTAMPS_SINCE_VERSION "delta.inCommitTimestampEnablementVersion"
#define PROPERTY_TIMESTAMPS_SINCE_TIME "delta.inCommitTimestampEnablementTimestamp"
#define PROPERTY_CONSTRAINT_PREFIX "delta.constraints."
#define PROPERTY_FEATURE_PREFIX "delta.feature."

enum column_mapping {
    MAPPING_NONE,
    MAPPING_NAME,
    MAPPING_ID,
};

/* Whether the property has this value, in any case. */
bool property_is(const json_t *properties, const char *key, const char *value);
/* `fallback` if it is absent or no integer. */
int64_t property_number(const json_t *properties, const char *key, int64_t fallback);

enum column_mapping properties_mapping(const json_t *properties);
/* The features that the properties put to use. */
unsigned properties_features(const json_t *properties);

/* Fails on a value that would stop engines from using the table. Puts values such as `TRUE` in
 * their usual case, the only one that delta-rs heeds. */
int properties_complete(json_t *properties, struct error *err);
