/* A table's protocol and metadata, parsed once and shared by the snapshots that have them. It is
 * immutable and reference-counted. */
#pragma once

#include <stdatomic.h>

#include "proto/partition.h"

struct table_config {
    atomic_size_t references;
    json_t *protocol_action;
    json_t *metadata_action;
    struct protocol protocol;
    json_t *properties; /* may be NULL */
    json_t *schema;     /* NULL if it is not JSON */
    struct schema_traits schema_traits;
    unsigned used;   /* the features that schema and properties ask for */
    unsigned active; /* those of them that the protocol supports */
    enum column_mapping mapping;
    struct partition_column *partition_columns;
    size_t partition_count;
    struct error unwritable; /* why deltad cannot write to the table; no kind if it can */
    size_t memory_bytes;
};

/* Takes whatever an engine wrote, and keeps references to both bodies. */
struct table_config *table_config_new(json_t *protocol, json_t *metadata);
struct table_config *table_config_ref(struct table_config *config);
void table_config_unref(struct table_config *config);
DEFINE_CLEANUP(struct table_config *, table_config_unref)

int table_config_check_writable(const struct table_config *config, struct error *err);

/* By its name, or else its physical name. NULL if there is none. */
const struct partition_column *table_config_partition_column(const struct table_config *config,
                                                             const char *name);

/* The place of a field of the schema among the partition columns, or else their count. */
size_t partition_number(const struct table_config *config, const json_t *field);

static inline bool is_partition_field(const struct table_config *config, const json_t *field)
{
    return partition_number(config, field) < config->partition_count;
}
