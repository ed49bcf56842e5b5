/* Reads the actions of a log file, asking of each only what replay needs. */
#pragma once

#include "proto/errors.h"
#include "proto/scan.h"

enum action_kind {
    ACTION_ADD,
    ACTION_REMOVE,
    ACTION_CDC,
    ACTION_METADATA,
    ACTION_PROTOCOL,
    ACTION_TXN,
    ACTION_DOMAIN_METADATA,
    ACTION_COMMIT_INFO,
    ACTION_UNKNOWN,
};

static inline bool action_is_file(enum action_kind kind)
{
    return kind == ACTION_ADD || kind == ACTION_REMOVE || kind == ACTION_CDC;
}

enum action_kind action_kind_of(struct span name);
/* As in the log. Not for ACTION_UNKNOWN. */
const char *action_name(enum action_kind kind);

/* Its spans last until the visitor returns. */
struct action {
    enum action_kind kind;
    struct span name;    /* only of ACTION_UNKNOWN */
    struct span body;    /* the JSON value under the action's name */
    struct span subject; /* unescaped: a file's `path`, a txn's `appId`, a `domain` */
    int64_t number;      /* an add's `size`, a txn's `version` */

    /* Of file actions. */
    bool data_change;
    struct span partition_values; /* a JSON value, or absent */
    char vector_type;             /* the deletion vector's `storageType`, or 0 without one */
    struct span vector_place;     /* its `pathOrInlineDv`, unescaped */
    struct span vector_id;        /* its unique id; empty without one */
    int64_t rows; /* an add's `numRecords` less its vector's `cardinality`; -1 if unknown */
};

typedef int action_visitor(void *context, const struct action *action, struct error *err);

/* Visits each action in order, skipping blank lines and null members. Fails with ERR_CORRUPT_LOG or
 * the visitor's error, naming the line. */
int actions_read(struct span data, action_visitor *visit, void *context, struct error *err);

/* The same for a piece of a file, which ends where a line does. */
int actions_read_piece(struct span data, size_t lines_before, action_visitor *visit, void *context,
                       struct error *err);
/* The same for one line, which errors do not name. */
int actions_read_line(struct span line, action_visitor *visit, void *context, struct error *err);
/* The same for the body of one add, remove or cdc. */
int actions_read_file(enum action_kind kind, struct span body, action_visitor *visit, void *context,
                      struct error *err);

/* The `numRecords` in the text of a file's statistics, or -1. */
int64_t stats_num_records(struct span stats);

/* Appends a deletion vector's unique id. `offset` is negative if the vector has none. */
void vector_id_write(struct buf *out, char type, struct span place, int64_t offset);

/* Appends an action as a line of the log. */
void action_write(enum action_kind kind, const json_t *body, struct buf *out);
