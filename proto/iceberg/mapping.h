/* A Delta table's columns as Iceberg sees them: field ids, schema, name mapping and partition spec.
 *
 * An export makes a mapping, shows it the footer of each data file that no kept manifest lists
 * (iceberg_mapping_admit), and only then asks for the name mapping, the last id and the state.
 * Every refusal is an ERR_UNSUPPORTED_FEATURE that gives the reason and the remedy. */
#pragma once

#include "lib/parquet/schema.h"
#include "proto/table_config.h"

#define ICEBERG_PARTITION_ID_FIRST 1000
/* The remedy for a file that is refused. */
#define ICEBERG_REWRITE "; rewrite the table's files with `deltactl optimize --zorder-by COLUMN`"

/* Always the identity of a top-level column. */
struct iceberg_partition_field {
    int32_t field_id;
    int32_t source_id;
    const char *name;      /* any text, so not always a name that Avro allows */
    struct data_type type; /* primitive; TYPE_INTEGER also for a byte or a short */
};

struct iceberg_known;

struct iceberg_mapping {
    struct table_config *config;
    json_t *schema;         /* {"type": "struct", "fields": [...]}, without `schema-id` */
    json_t *partition_spec; /* the array that is a spec's `fields` */
    struct iceberg_partition_field *partition_fields; /* in that order */
    size_t partition_count;
    int32_t last_partition_id;
    /* Whether the previous export's manifests hold under this mapping. As a rule they do when
     * columns were only added, dropped, renamed or moved. If not, its schemas and snapshots must go
     * too. */
    bool keeps_manifests;

    struct iceberg_known *known; /* private */
};

/* `previous` is the iceberg_mapping_state() of the same table's last export, or NULL. One that
 * makes no sense counts as NULL. Keeps a reference to `config`. */
int iceberg_mapping_new(struct table_config *config, const json_t *previous,
                        struct iceberg_mapping **ret_mapping, struct error *err);
void iceberg_mapping_free(struct iceberg_mapping *mapping);
DEFINE_CLEANUP(struct iceberg_mapping *, iceberg_mapping_free)

/* Refuses a data file in which Iceberg readers would find other values than Delta readers, and
 * notes the names in it that the name mapping must cover. `root` is the file's Parquet schema. The
 * caller adds the file's path to the error. Threads may call this at once. */
int iceberg_mapping_admit(struct iceberg_mapping *mapping, const struct parquet_node *root,
                          struct error *err);

int32_t iceberg_mapping_last_column_id(const struct iceberg_mapping *mapping);
/* A new array, whose text is the property `schema.name-mapping.default`. */
json_t *iceberg_mapping_names(const struct iceberg_mapping *mapping);
/* A new object, for the export to store. */
json_t *iceberg_mapping_state(const struct iceberg_mapping *mapping);
