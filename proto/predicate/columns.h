/* The columns that a condition names, and what one file's add action says of each. An action is
 * scanned only as far as the questions asked of it need. */
#pragma once

#include "lib/text.h"
#include "proto/predicate/value.h"
#include "proto/table_config.h"

#define PREDICATE_COLUMNS_MAX 1024

/* What the rows of a file may hold. A flag is false only where that is certain. */
struct contents {
    bool nulls;
    bool nans;
    bool values; /* any others, which lie within `range` */
    struct interval range;
};

struct member;

struct column {
    struct domain domain;
    bool is_partition;
    const json_t *field;

    /* The rest is private. */
    bool is_cast;
    struct member *member;
    uint64_t file_number; /* that `contents` is of */
    struct contents contents;
    struct buf low_text, high_text;
};

/* Of a struct's field. */
struct domain domain_of_field(const json_t *field);

struct columns;

/* Keeps a reference to `config`. */
struct columns *columns_new(struct table_config *config);
void columns_free(struct columns *columns);

/* `path` has a name for each level. The same column gives the same pointer. */
int columns_bind(struct columns *columns, const struct text_list *path, struct column **ret_column,
                 struct error *err);
/* A string column cast to double. */
struct column *columns_cast(struct columns *columns, const struct column *column);

/* Moves on to another file. `action` is borrowed until the next one. */
void columns_open(struct columns *columns, struct span action);
const struct contents *columns_read(struct columns *columns, struct column *column);
