/* A SQL condition on a table's rows, used to skip the files that cannot hold a match. */
#pragma once

#include "proto/snapshot.h"

/* For one thread at a time. */
struct predicate;

/* Binds `text` to the snapshot's columns. Fails with ERR_INVALID_ARGUMENT, naming the place. */
int predicate_parse(const char *text, const struct snapshot *snapshot,
                    struct predicate **ret_predicate, struct error *err);
void predicate_free(struct predicate *predicate);
DEFINE_CLEANUP(struct predicate *, predicate_free)

/* `lines` is what snapshot_write_files() wrote. Takes out the files in which no row can match, and
 * never one in which a row could. */
void predicate_filter(struct predicate *predicate, struct buf *lines);
