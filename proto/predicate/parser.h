/* The grammar of a condition, as docs/filtering.md gives it. */
#pragma once

#include "proto/predicate/tree.h"

#define PREDICATE_BYTES_MAX (256 * KIB)
/* Of parentheses and NOT. A chain of AND or OR, or a list, counts as one level. */
#define PREDICATE_DEPTH_MAX 200

/* Adds the nodes to `tree` and gives their root, or fails with NULL and ERR_INVALID_ARGUMENT. */
struct node *parse_condition(struct tree *tree, const char *text, struct error *err);
