/* What a manifest says of one data file, taken from its add action. */
#pragma once

#include "proto/action.h"
#include "proto/iceberg/mapping.h"

struct iceberg_value {
    /* Iceberg's binary form of a single value. NULL `data` for a null, or a bound left out. */
    struct span bytes;
    /* Also, of a boolean or an integer, a date (days), a timestamp (microseconds) or a decimal
     * (unscaled). Avro spells a float, a double, a string and binary with `bytes`. */
    __int128 number;
};

struct iceberg_metrics {
    int32_t field_id;
    /* -1 if unknown. If known, the column's value count is the file's record count. */
    int64_t null_count;
    struct iceberg_value lower, upper; /* either may be left out */
};

struct iceberg_data_file {
    int64_t record_count;                  /* -1 if the log does not say */
    const struct iceberg_value *partition; /* one for each of the mapping's partition fields */
    const struct iceberg_metrics *metrics; /* of the columns of which something is known */
    size_t metrics_count;
};

/* Belongs to one thread at a time. `mapping` must outlive it. */
struct iceberg_describer;

struct iceberg_describer *iceberg_describer_new(const struct iceberg_mapping *mapping);
void iceberg_describer_free(struct iceberg_describer *describer);
DEFINE_CLEANUP(struct iceberg_describer *, iceberg_describer_free)

/* *ret_file lasts until the next call, and no longer than `add`. Refuses a file with a deletion
 * vector, or a partition value that is not of its column's type. The error names the file. */
int iceberg_describe(struct iceberg_describer *describer, const struct action *add,
                     struct iceberg_data_file *ret_file, struct error *err);

/* Whether a Parquet schema has a timestamp in the old INT96 form, which is Spark's default. */
bool iceberg_has_int96(const struct parquet_node *node);
/* For such a file, right after iceberg_describe(). Refuses it if its statistics show a time that 64
 * bits of nanoseconds cannot hold: readers built on Arrow turn that into another time. */
int iceberg_check_int96(struct iceberg_describer *describer, const struct action *add,
                        struct error *err);

/* The order of two values of a type that are neither null nor NaN, for a manifest's summary of its
 * partitions: negative, zero or positive. */
int iceberg_value_compare(struct data_type type, const struct iceberg_value *a,
                          const struct iceberg_value *b);
bool iceberg_value_is_nan(struct data_type type, const struct iceberg_value *value);
