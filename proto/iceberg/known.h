/* Private to the mapping: every field that the table or its data files are known to have.
 *
 * They form a tree in the shape of Iceberg's name mapping. An entry has `field-id`, `names` with
 * the physical name first, and `fields` if it is nested. A field of the table also has its Delta
 * `type`. An entry without one is a stray: only data files have it. pyiceberg fails on a file with
 * a field that the name mapping lacks. */
#pragma once

#include <pthread.h>

#include "proto/field_index.h"
#include "proto/iceberg/mapping.h"

/* Ids that neither Delta nor a file's writer is likely to give out. They end where those of
 * derived_part_id() begin. */
#define SPARE_ID_FIRST (1 << 29)
/* Iceberg reserves those above. */
#define FIELD_ID_MAX (INT32_MAX - 200)

struct iceberg_known {
    pthread_mutex_t lock;
    json_t *root;      /* an entry for the whole row */
    json_t *live_ids;  /* a set: the ids of the table's fields */
    json_t *stray_ids; /* a set: other ids that data files or strays have */
    int32_t last_column_id;
    int32_t next_spare_id;
    struct field_index index; /* of `root` */
    struct map admitted;      /* a set: the outlines of the Parquet schemas that have passed */
};

bool id_set_has(const json_t *set, int64_t id);
void id_set_add(json_t *set, int64_t id);

int32_t entry_id(const json_t *entry);
json_t *entry_fields(const json_t *entry);
bool entry_is_stray(const json_t *entry);
bool entry_has_name(const json_t *entry, const char *name);
/* `entry` is a child of `parent`. */
void entry_add_name(struct field_index *index, const json_t *parent, json_t *entry,
                    const char *name);

/* Adds a stray to `parent`, which owns it. */
json_t *entry_add(json_t *parent, int32_t id, const char *name);
/* The child with this name, preferring the same case, or NULL. `parent` may be NULL. */
json_t *entry_by_name(struct field_index *index, const json_t *parent, const char *name);
json_t *entry_by_id(struct field_index *index, const json_t *parent, int32_t id);

int32_t known_spare_id(struct iceberg_known *known);
