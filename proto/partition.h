/* Partition values, which the log holds as strings. NULL and "" both stand for null. */
#pragma once

#include "proto/schema.h"

/* The value in the name of a null partition's folder. */
#define NULL_FOLDER "__HIVE_DEFAULT_PARTITION__"

struct partition_column {
    const char *name;
    const char *physical_name; /* the key in `partitionValues` */
    const char *type_name;
    struct data_type type;
    bool nullable;
    const json_t *field; /* in the schema */
};

/* Appends a text that is the same for all spellings of a value, and empty for null. False if `text`
 * is no value of the type. A timestamp without a zone is taken as UTC. */
bool partition_value_canonical(struct data_type type, const char *text, struct buf *out);

/* Checks the `partitionValues` of a file to be written: one for each column and no more, each
 * spelled as engines read it. Fails with ERR_INVALID_COMMIT. */
int partition_values_check(const struct partition_column *columns, size_t count,
                           const json_t *values, struct error *err);
