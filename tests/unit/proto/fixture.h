/* A table in memory. In the JSON that tests pass, ' stands for " and ` for \". */
#pragma once

#include "proto/create.h"
#include "tests/unit/unit.h"

#define TABLE "s3://lake/t"
#define NOW_MS 5000
#define VERSIONS_MAX 16

/* A column, and a schema of columns. */
#define COLUMN(name, type) "{'name':'" name "','type':'" type "'}"
#define STRUCT(columns) "{'type':'struct','fields':[" columns "]}"

struct table {
    struct snapshot *head;
    struct buf log[VERSIONS_MAX];
};

/* The caller frees the results. */
char *requote(const char *text);
json_t *parse_json(const char *text);

/* Advances a xorshift generator and gives a number below `bound`. */
size_t roll(uint64_t *seed, size_t bound);

/* `partition_columns` and `properties` may be NULL. */
int table_create(struct table *table, const char *schema, const char *partition_columns,
                 const char *properties, struct error *err);
void table_done(struct table *table);

/* Appends a version as an engine would. Its file's time is its version. */
int table_put(struct table *table, const char *lines, struct error *err);
int table_publish(struct table *table, const struct draft *draft, struct error *err);

int request_parse(const char *request, struct transaction **ret_transaction, struct error *err);
/* Parses a request, checks it for conflicts, and publishes it. */
int table_commit(struct table *table, const char *request, struct error *err);

/* Asserts that the newest version's bytes contain `text`. */
void assert_logged(const struct table *table, const char *text);
