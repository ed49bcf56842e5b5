/* The hints of a Delta Sharing query, by which a reply may leave files out. */
#pragma once

#include "proto/snapshot.h"

/* Of `predicateHints`; the rest are ignored. */
#define SQL_HINTS_MAX 64

/* For one thread at a time. */
struct hints;

/* Takes `predicateHints`, `jsonPredicateHints` and `limitHint` from a request's body, and ignores
 * those that it cannot use. */
struct hints *hints_new(const json_t *request, const struct snapshot *snapshot);
void hints_free(struct hints *hints);

/* `lines` is what snapshot_write_files() wrote. Takes out the files in which no row can match. */
void hints_filter(struct hints *hints, struct buf *lines);

/* Counts an add that the reply has. */
void hints_count(struct hints *hints, const struct action *add);
/* Whether those counted surely hold as many rows as the client will read. */
bool hints_satisfied(const struct hints *hints);
