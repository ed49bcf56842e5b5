/* Reads the layout that Hive gives a folder of data files. A `key` is a file's path below it. */
#pragma once

#include "proto/schema.h"

/* Whether engines pass the file over: a part of its path starts with `.`, or with `_` and is no
 * partition's folder, or it is still being copied. */
bool hive_is_hidden(const char *key);

/* A new object with a string or null for each `name=value` folder of `key`, outermost first. */
int hive_partition_parse(const char *key, json_t **ret_values, struct error *err);

/* Widens the type of a column, which starts as TYPE_VOID, so that it gives `text` back exactly. */
enum type_kind hive_type_widen(enum type_kind so_far, const char *text);

/* A new string: a folder's value as the log spells that type. NULL if it is no value of it. */
json_t *hive_value_spell(struct data_type type, const char *text);
