/* The names of the files in `_delta_log`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LOG_FOLDER "_delta_log"

enum log_file_kind {
    LOG_FILE_OTHER,
    LOG_FILE_COMMIT,          /* N.json */
    LOG_FILE_CHECKPOINT,      /* N.checkpoint.parquet */
    LOG_FILE_CHECKPOINT_PART, /* N.checkpoint.PART.PARTS.parquet */
    LOG_FILE_CHECKPOINT_UUID, /* N.checkpoint.UUID.json or .parquet */
    LOG_FILE_COMPACTION,      /* N.LAST.compacted.json */
    LOG_FILE_CHECKSUM,        /* N.crc */
};

struct log_name {
    enum log_file_kind kind;
    int64_t version;
    int64_t last_version; /* of a compaction */
    uint32_t part, parts; /* of a checkpoint's part, from 1 */
};

/* Classifies a name inside `_delta_log`. Versions are below INT64_MAX, so adding one is safe. */
struct log_name log_name_parse(const char *name);

static inline bool log_name_is_checkpoint(const struct log_name *name)
{
    return name->kind == LOG_FILE_CHECKPOINT || name->kind == LOG_FILE_CHECKPOINT_PART ||
           name->kind == LOG_FILE_CHECKPOINT_UUID;
}

/* `<table>/_delta_log/N.json`. The caller frees it. */
char *log_commit_url(const char *table, int64_t version);

/* If the location `url` is a commit's file, gives its table, which the caller frees, and version.
 * Like engines, this takes any number of digits for N; only 20 make it `canonical`. */
bool log_commit_url_parse(const char *url, char **ret_table, int64_t *ret_version,
                          bool *ret_canonical);
