/* What a transaction holds, for the rest of proto/. It does not change once parsed. */
#pragma once

#include "lib/map.h"
#include "proto/action.h"
#include "proto/transaction.h"

#define NO_NUMBER (-1)

/* An add, remove or cdc action. */
struct file_change {
    enum action_kind kind;
    size_t index; /* among the request's actions */
    char *key;    /* see path.h */
    char *path_json;
    char *fields_json; /* the members that are written as given, without braces */
    json_t *partition_values;
    bool data_change;
    bool needs_time;
    bool has_stats;
    struct buf vector_id; /* empty without a deletion vector */
    char *vector_key;     /* of its file, or NULL */
    int64_t deleted_rows;
    int64_t num_records;        /* or NO_NUMBER */
    int64_t base_row_id;        /* or NO_NUMBER */
    int64_t row_commit_version; /* or NO_NUMBER */
};

/* Any other action but commitInfo. */
struct other_change {
    enum action_kind kind;
    size_t index;
    json_t *body;
};

struct transaction {
    struct transaction_traits traits;
    char *table;

    struct file_change *files;
    size_t file_count;
    struct other_change *others;
    size_t other_count;

    /* These point into the arrays: by file key, appId and domain. */
    struct map adds;
    struct map removes;
    struct map change_files;
    struct map applications;
    struct map domains;
    const struct other_change *metadata;
    const struct other_change *protocol;

    bool adds_data; /* it has an add, or a remove, with dataChange true */
    bool removes_data;
    bool blind_append;
    bool by_worker;

    bool read_whole_table;
    struct map read_files; /* by file key */
    json_t *read_partitions;

    struct buf other_lines; /* its txn and domainMetadata actions, as in the log */
    json_t *commit_info;    /* the caller's, or NULL */
    char *operation;
    char *principal;
    int64_t added_files;
    int64_t removed_files;
    char *history_entry; /* JSON, for commitInfo */
};

/* Says which action `err` is about, and gives -1. */
static inline int blame_action(struct error *err, size_t index, enum action_kind kind)
{
    return error_wrap(err, "actions[%zu] (%s)", index, action_name(kind));
}
