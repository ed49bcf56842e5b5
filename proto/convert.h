/* CONVERT TO DELTA: version 0 of a table whose Parquet files are there already. */
#pragma once

#include "lib/parquet/parquet.h"
#include "proto/data/survey.h"
#include "proto/transaction.h"

#define CONVERT_FILES_MAX 500000

struct convert_file {
    char *key; /* its path below the table */
    int64_t size;
    int64_t modified_ms;
    json_t *partition; /* as its folders spell it */
    struct file_survey survey;
};

struct conversion {
    json_t *declared;   /* `partition_columns` of the request, or NULL */
    json_t *properties; /* as the log spells them */
    json_t *schema;     /* of the files merged so far */
    struct convert_file *files;
    size_t file_count, file_capacity;
    int64_t rows, bytes;
    size_t stats_bytes;
};

/* Reads `{partition_columns?: [{name, type}], properties?}`, which must outlive the conversion,
 * and checks all that needs no file. `conversion` starts as `{0}`, and needs conversion_done()
 * after a failure too. */
int conversion_begin(struct conversion *conversion, const json_t *request, struct error *err);
void conversion_done(struct conversion *conversion);

/* These are called in this order for each file. Their errors name it. */
int conversion_add(struct conversion *conversion, const char *key, int64_t size,
                   int64_t modified_ms, struct error *err);
/* Threads may survey different files at once. */
int conversion_survey(struct conversion *conversion, size_t index, const struct parquet_file *file,
                      struct error *err);
int conversion_merge(struct conversion *conversion, size_t index, struct error *err);

/* Appends the commit's bytes. It is called once, and there is at least one file. */
int conversion_write(struct conversion *conversion, const char *table, const struct author *author,
                     int64_t now_ms, struct buf *out, struct error *err);

/* What a conversion by `author`, who has a key, counted: `{files, rows, bytes}`, which the caller
 * releases. NULL if `commit` is not that conversion's version 0. */
json_t *conversion_recognize(struct span commit, const struct author *author);
