/* Table features, and the `protocol` action that says which ones a table supports. */
#pragma once

#include "lib/json.h"
#include "proto/errors.h"

#define READER_VERSION_FEATURES 3
#define WRITER_VERSION_FEATURES 7

/* Bits: a set of features is an unsigned. */
enum feature {
    FEATURE_APPEND_ONLY = BIT(0),
    FEATURE_INVARIANTS = BIT(1),
    FEATURE_CHECK_CONSTRAINTS = BIT(2),
    FEATURE_CHANGE_DATA_FEED = BIT(3),
    FEATURE_GENERATED_COLUMNS = BIT(4),
    FEATURE_COLUMN_MAPPING = BIT(5),
    FEATURE_IDENTITY_COLUMNS = BIT(6),
    FEATURE_COLUMN_DEFAULTS = BIT(7),
    FEATURE_DELETION_VECTORS = BIT(8),
    FEATURE_ROW_TRACKING = BIT(9),
    FEATURE_TIMESTAMP_NTZ = BIT(10),
    FEATURE_DOMAIN_METADATA = BIT(11),
    FEATURE_V2_CHECKPOINT = BIT(12),
    FEATURE_ICEBERG_COMPAT_V1 = BIT(13),
    FEATURE_ICEBERG_COMPAT_V2 = BIT(14),
    FEATURE_CLUSTERING = BIT(15),
    FEATURE_VACUUM_PROTOCOL_CHECK = BIT(16),
    FEATURE_IN_COMMIT_TIMESTAMP = BIT(17),
    FEATURE_TYPE_WIDENING = BIT(18),
    FEATURE_VARIANT = BIT(19),
    FEATURE_VARIANT_SHREDDING = BIT(20),
    FEATURE_CHECKPOINT_PROTECTION = BIT(21),
    FEATURE_CATALOG_MANAGED = BIT(22), /* only where deltad is the catalog: see managed.h */
};

/* Rules about rows, which only an engine that reads the rows can enforce. */
#define FEATURES_ROW_RULES                                                        \
    (FEATURE_INVARIANTS | FEATURE_CHECK_CONSTRAINTS | FEATURE_GENERATED_COLUMNS | \
     FEATURE_IDENTITY_COLUMNS)
#define FEATURES_ICEBERG (FEATURE_ICEBERG_COMPAT_V1 | FEATURE_ICEBERG_COMPAT_V2)

/* The metadata domain in which FEATURE_CLUSTERING keeps its columns. */
#define CLUSTERING_DOMAIN "delta.clustering"

/* 0 for one that deltad does not know. `name` may be NULL. */
unsigned feature_by_name(const char *name);
/* The name of the first feature in a set that is not empty. */
const char *feature_name(unsigned features);
/* The feature that the property `key` switches on when it is `true`, or 0. */
unsigned feature_by_switch(const char *key);

struct protocol {
    int64_t reader_version;
    int64_t writer_version;
    unsigned features; /* the known ones that it lists, or that its versions imply */
};

struct protocol protocol_of(const json_t *action);

/* These fail with ERR_UNSUPPORTED_FEATURE, naming a version or feature that deltad lacks. */
int protocol_check_readable(const json_t *action, struct error *err);
int protocol_check_writable(const json_t *action, struct error *err);

/* Checks an action that deltad is asked to write: its versions and lists must agree. */
int protocol_check_new(const json_t *action, struct error *err);

/* The lowest protocol with at least the versions and features of `wanted`. The caller releases it.
 */
json_t *protocol_choose(struct protocol wanted);

/* Adds `features` to the lists that `action` has. */
void protocol_list_features(json_t *action, unsigned features);
