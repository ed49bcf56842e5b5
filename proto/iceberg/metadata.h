/* An Iceberg v2 table's metadata file. */
#pragma once

#include "lib/clock.h"
#include "proto/iceberg/manifest.h"

/* Earlier snapshots are kept so far. The age is well within VACUUM's least safe retention. */
#define SNAPSHOTS_MAX 10
#define SNAPSHOT_AGE_MS_MAX MS_PER_DAY

/* The id of the mapping's schema. `previous` is the last metadata, or NULL. */
int64_t iceberg_schema_id(const struct iceberg_mapping *mapping, const json_t *previous);

struct iceberg_revision {
    const struct iceberg_target *target;
    const char *location; /* of the table */
    const char *list_url;
    json_t *summary;
    int64_t commit_ms, now_ms;
    /* The metadata whose snapshots the target follows, or NULL if none of them may stay. */
    const json_t *parent;
};

/* A new object. The target is the last of its `snapshots`. */
json_t *iceberg_metadata_new(const struct iceberg_revision *revision);
