#include "proto/read_set.h"

static bool canonical(const struct partition_column *column, const json_t *value, struct buf *out)
{
    CLEANUP(buf_done) struct buf spelled = {0};

    if (json_is_string(value) || json_is_null(value))
        return partition_value_canonical(column->type, json_string_value(value), out);
    json_append(&spelled, value);
    return partition_value_canonical(column->type, buf_text(&spelled), out);
}

int read_partitions_check(const json_t *partitions, const struct table_config *config,
                          struct error *err)
{
    CLEANUP(buf_done) struct buf ignored = {0};
    json_t *selector = NULL;
    const char *name = NULL;
    json_t *value = NULL;
    size_t i = 0;

    json_array_foreach (partitions, i, selector) {
        json_object_foreach (selector, name, value) {
            const struct partition_column *column = table_config_partition_column(config, name);
            if (!column)
                return error_set(err, ERR_INVALID_COMMIT,
                                 "'read': partitions[%zu]: '%.200s' is not a partition column", i,
                                 name);
            if (!canonical(column, value, &ignored))
                return error_set(err, ERR_INVALID_COMMIT,
                                 "'read': partitions[%zu]: '%.200s' must be a valid %s", i, name,
                                 column->type_name);
        }
    }
    return 0;
}

static bool surely_differs(const struct partition_column *column, const json_t *wanted,
                           const json_t *file_values)
{
    const json_t *actual = column ? json_object_get(file_values, column->physical_name) : NULL;
    CLEANUP(buf_done) struct buf one = {0};
    CLEANUP(buf_done) struct buf other = {0};

    return actual && canonical(column, wanted, &one) && canonical(column, actual, &other) &&
           !span_equal(span_of_buf(&one), span_of_buf(&other));
}

bool read_partitions_match(const json_t *partitions, const struct table_config *config,
                           struct span partition_values)
{
    if (json_array_size(partitions) == 0)
        return false;
    json_auto_t *file_values = json_parse_lenient(partition_values);
    json_t *selector = NULL;
    const char *name = NULL;
    json_t *wanted = NULL;
    size_t i = 0;

    json_array_foreach (partitions, i, selector) {
        bool matches = true;
        json_object_foreach (selector, name, wanted)
            matches = matches && !surely_differs(table_config_partition_column(config, name),
                                                 wanted, file_values);
        if (matches)
            return true;
    }
    return false;
}

bool partitions_differ(const struct table_config *config, const json_t *one, struct span other)
{
    json_auto_t *other_values = json_parse_lenient(other);

    for (size_t i = 0; i < config->partition_count; i++) {
        const struct partition_column *column = &config->partition_columns[i];
        const json_t *value = json_object_get(one, column->physical_name);
        if (value && surely_differs(column, value, other_values))
            return true;
    }
    return false;
}
