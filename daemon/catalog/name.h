/* Table names: `catalog.schema.table`, in lower case. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"

#define NAME_PART_BYTES_MAX 255

/* Completes `orders` to `main.default.orders` and `sales.orders` to `main.sales.orders`, and folds
 * case. A part has letters, digits, `_` and `-`. The caller frees *ret_name. */
int table_name_parse(const char *text, char **ret_name, struct error *err);

/* Whether it is `catalog` or `catalog.schema`, in lower case. */
bool namespace_name_is_valid(const char *name);

/* Reads a name, `catalog.schema.*`, `catalog.*` or `*`. A pattern with a star becomes the prefix
 * before it. The caller frees *ret_pattern. */
int table_pattern_parse(const char *text, char **ret_pattern, struct error *err);
/* Whether it was written with a star. */
bool table_pattern_is_prefix(const char *pattern);
bool table_pattern_matches(const char *pattern, const char *name);

/* The name for a table at `path` inside the storage called `storage`. The caller frees it. */
char *table_name_from_path(const char *storage, const char *path);
