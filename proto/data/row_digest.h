/* Hashes the levels and values of a data file's columns, to tell whether a rewrite kept its rows.
 * How the rows fall into batches, files and dictionaries makes no difference. It is made to catch
 * faults, not forgeries. */
#pragma once

#include "proto/data/rows.h"

enum row_order {
    ROWS_IN_ORDER,
    /* It still notices values that moved between rows. It holds about 16 bytes for each row by
     * which one column is ahead of another. */
    ROWS_IN_ANY_ORDER,
};

struct row_digest;

/* The layout must outlive it. */
struct row_digest *row_digest_new(const struct layout *layout, enum row_order order);
void row_digest_free(struct row_digest *digest);
DEFINE_CLEANUP(struct row_digest *, row_digest_free)

/* It takes different columns from several threads at once, passes over those that a data file
 * leaves out, and never fails. The calls below are for when every column has all its rows. */
struct row_sink row_digest_sink(struct row_digest *digest);

/* Counts in the rows of `part`. Both are of rows in any order; `digest` takes no batches itself. */
void row_digest_merge(struct row_digest *digest, const struct row_digest *part);

int64_t row_digest_rows(const struct row_digest *digest);

/* Fails with ERR_INTERNAL, saying what differs. Both have the same layout and order. */
int row_digest_compare(const struct row_digest *input, const struct row_digest *output,
                       struct error *err);
