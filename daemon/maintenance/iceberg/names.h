/* The names of the files in a table's `_iceberg` folder. No name is ever written twice.
 *
 *   <sequence>-<version>-<digest>.metadata.json
 *   manifests/<job>-<snapshot>-<number>.avro
 *
 * The first two numbers count down, so that a listing starts with the newest export, and the digest
 * is of the file's bytes. */
#pragma once

#include "daemon/catalog/table_log.h"
#include "lib/text.h"

#define EXPORT_FOLDER "_iceberg"
#define EXPORT_MANIFESTS_FOLDER EXPORT_FOLDER "/manifests"
/* Of sequence numbers and snapshot ids. Every JSON parser holds it exactly. */
#define EXPORT_NUMBER_MAX ((INT64_C(1) << 53) - 1)

/* The numbers of a snapshot's files. */
enum {
    EXPORT_LIST,
    EXPORT_INDEX, /* see proto/iceberg/index.h */
    EXPORT_FIRST_MANIFEST,
};

/* The caller frees all three. */
char *export_metadata_url(const char *table, int64_t sequence, int64_t version,
                          const struct buf *bytes);
char *export_avro_url(const char *table, const char *job, int64_t snapshot_id, size_t number);
char *export_index_url(const char *list_url);

/* Whether `url`, which may be NULL, is such a file of this table. */
bool export_is_metadata_url(const char *table, const char *url);
bool export_is_avro_url(const char *table, const char *url);

/* Of a metadata file. */
int64_t export_sequence_of(const char *url);

/* Adds the URLs of the newest metadata files, newest first, until there are `count`. */
int export_list_newest(const struct table_log *log, size_t count, struct text_list *urls,
                       struct error *err);
