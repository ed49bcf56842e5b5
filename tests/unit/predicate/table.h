/* One table with a column of every type. In the JSON that tests pass, ' stands for ". */
#pragma once

#include "proto/predicate/predicate.h"
#include "tests/unit/unit.h"

/* With column mapping, in which only `mapped` and `p_mapped` have other physical names. */
struct table_config *condition_table_new(void);
int condition_parse(const char *text, struct predicate **ret_predicate, struct error *err);

/* Whether the condition keeps a file. `stats` may be NULL. */
bool condition_keeps(const char *text, const char *partition_values, const char *stats);
