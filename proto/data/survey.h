/* What a Parquet file brings to a table that takes it as it is, without rewriting it. */
#pragma once

#include "lib/parquet/parquet.h"
#include "proto/schema.h"

struct file_survey {
    json_t *schema;
    int64_t row_count;
    char *stats; /* for its add action */
};

/* Refuses a type that engines would not read in place as its Delta type. `properties` choose the
 * indexed columns, and the keys of `partition` are not among those. It only reads its arguments. */
int file_survey_take(const struct parquet_file *file, json_t *properties, const json_t *partition,
                     struct file_survey *ret_survey, struct error *err);
void file_survey_done(struct file_survey *survey);

/* As schema_merge(), but refuses names that differ only in case: some engines would read the
 * column of one file as nulls. */
int file_survey_merge(json_t *schema, const struct file_survey *survey, struct error *err);
