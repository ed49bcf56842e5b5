/* Literals, bounds and partition values, brought into one order for each type.
 *
 * Wherever engines or writers may mean different values by one text, it reads as the interval that
 * holds them all. */
#pragma once

#include "proto/scan.h"
#include "proto/schema.h"

/* How a column's values are ordered. */
struct domain {
    struct data_type type;
    bool was_float; /* a double whose older files hold floats */
    bool unordered; /* its comparisons do not follow the order of its bounds */
};

/* A string has `text`. Anything else has `number`: an integer, a decimal without its point, a time
 * in microseconds, or the rank of a double. */
struct value {
    __int128 number;
    struct span text;
    bool above; /* between this number and the next, or after all strings that start so */
};

struct interval {
    struct value low, high;
};

enum literal_kind {
    LITERAL_NULL,
    LITERAL_BOOLEAN,
    LITERAL_NUMBER,
    LITERAL_STRING,
    LITERAL_DATE,
    LITERAL_TIMESTAMP,
};

/* NaN ranks above infinity, and the two zeros rank the same. */
#define RANK_INFINITY INT64_C(0x7FF0000000000000)
#define RANK_NAN (RANK_INFINITY + 1)

static inline bool type_is_real(enum type_kind kind)
{
    return kind == TYPE_FLOAT || kind == TYPE_DOUBLE;
}

/* Negative, zero or positive. */
int value_compare(const struct value *a, const struct value *b);

/* Holds every value of the domain but NaN. */
struct interval interval_whole(const struct domain *domain);

/* These are false if `text` is no value of the domain. A string's interval borrows from `text`. */
bool interval_of_literal(const struct domain *domain, enum literal_kind kind, const char *text,
                         struct interval *ret_interval);
bool interval_of_partition(const struct domain *domain, struct span text,
                           struct interval *ret_interval);
/* What a member of `minValues` or `maxValues` may have been before its writer cut or rounded it. */
bool interval_of_bound(const struct domain *domain, struct span text,
                       struct interval *ret_interval);
