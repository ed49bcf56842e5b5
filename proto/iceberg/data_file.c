/* Bounds come from proto/predicate, whose intervals allow for all that writers cut and round. */
#include "proto/iceberg/data_file.h"

#include <math.h>

#include "lib/clock.h"
#include "proto/predicate/columns.h"

#define MEASURED_COLUMNS_MAX 200
#define STRING_BOUND_BYTES_MAX 64

/* A column whose statistics are passed on. */
struct measured {
    int32_t field_id;
    struct column *column;
    struct buf lower, upper;
};

struct iceberg_describer {
    const struct iceberg_mapping *mapping;
    struct columns *columns;
    struct measured measured[MEASURED_COLUMNS_MAX];
    struct iceberg_metrics metrics[MEASURED_COLUMNS_MAX];
    size_t measured_count;
    struct iceberg_value *partition;
    struct buf *partition_bytes;
    struct buf text, scratch;
};

/* Finds the primitive fields outside lists and maps in an Iceberg struct. */
static void find_measured(struct iceberg_describer *describer, const json_t *type,
                          struct text_list *path)
{
    const json_t *fields = json_object_get(type, "fields");

    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        const json_t *inner = json_object_get(field, "type");
        struct column *column = NULL;
        struct error ignored;

        if (describer->measured_count == MEASURED_COLUMNS_MAX)
            return;
        text_list_add(path, xstrdup(field_name(field)));
        if (!json_is_string(inner))
            find_measured(describer, inner, path);
        else if (columns_bind(describer->columns, path, &column, &ignored) == 0 &&
                 !column->is_partition)
            describer->measured[describer->measured_count++] = (struct measured){
                .field_id = (int32_t)json_integer_value(json_object_get(field, "id")),
                .column = column,
            };
        free(path->items[--path->count]);
    }
}

struct iceberg_describer *iceberg_describer_new(const struct iceberg_mapping *mapping)
{
    struct iceberg_describer *describer = xcalloc(1, sizeof(*describer));
    CLEANUP(text_list_done) struct text_list path = {0};

    describer->mapping = mapping;
    describer->columns = columns_new(mapping->config);
    describer->partition = xcalloc(mapping->partition_count + 1, sizeof(*describer->partition));
    describer->partition_bytes = xcalloc(mapping->partition_count + 1, sizeof(struct buf));
    find_measured(describer, mapping->schema, &path);
    return describer;
}

void iceberg_describer_free(struct iceberg_describer *describer)
{
    if (!describer)
        return;
    for (size_t i = 0; i < describer->measured_count; i++) {
        buf_done(&describer->measured[i].lower);
        buf_done(&describer->measured[i].upper);
    }
    for (size_t i = 0; i < describer->mapping->partition_count; i++)
        buf_done(&describer->partition_bytes[i]);
    free(describer->partition_bytes);
    free(describer->partition);
    buf_done(&describer->text);
    buf_done(&describer->scratch);
    columns_free(describer->columns);
    free(describer);
}

static struct iceberg_value bytes_value(const void *data, size_t length, struct buf *out)
{
    buf_truncate(out, 0);
    buf_append(out, data, length);
    return (struct iceberg_value){.bytes = span_of_buf(out)};
}

/* Null if the type has no such value. A decimal is big-endian and as short as it can be. */
static struct iceberg_value decimal_value(int precision, __int128 number, struct buf *out)
{
    unsigned char bytes[sizeof(number)];
    size_t first = sizeof(bytes);
    __int128 limit = 1;

    for (int i = 0; i < precision; i++)
        limit *= 10;
    if (number <= -limit || number >= limit)
        return (struct iceberg_value){0};
    for (__int128 rest = number;; rest >>= 8) {
        bytes[--first] = (unsigned char)rest;
        if (rest >= INT8_MIN && rest <= INT8_MAX)
            break;
    }

    struct iceberg_value value = bytes_value(bytes + first, sizeof(bytes) - first, out);
    value.number = number;
    return value;
}

static struct iceberg_value little_endian(uint64_t bits, size_t width, struct buf *out)
{
    unsigned char bytes[sizeof(bits)];

    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = (unsigned char)(bits >> 8 * i);
    return bytes_value(bytes, width, out);
}

/* Of a `number` as proto/predicate has it. Null if the type has no such value. */
static struct iceberg_value number_value(struct data_type type, __int128 number, struct buf *out)
{
    bool is_wide =
        type.kind == TYPE_LONG || type.kind == TYPE_TIMESTAMP || type.kind == TYPE_TIMESTAMP_NTZ;
    int64_t highest = is_wide ? INT64_MAX : INT32_MAX;
    size_t width = is_wide ? sizeof(int64_t) : sizeof(int32_t);

    if (type.kind == TYPE_DECIMAL)
        return decimal_value(type.precision, number, out);
    if (type.kind == TYPE_DATE)
        number /= US_PER_DAY;
    if (number > highest || number < -highest - 1)
        return (struct iceberg_value){0};

    struct iceberg_value value =
        little_endian((uint64_t)number, type.kind == TYPE_BOOLEAN ? 1 : width, out);
    value.number = number;
    return value;
}

static struct iceberg_value real_value(enum type_kind kind, double real, struct buf *out)
{
    float single = (float)real;
    uint32_t single_bits = 0;
    uint64_t bits = 0;

    memcpy(&single_bits, &single, sizeof(single));
    memcpy(&bits, &real, sizeof(real));
    return kind == TYPE_FLOAT ? little_endian(single_bits, sizeof(single), out)
                              : little_endian(bits, sizeof(real), out);
}

static double real_of(enum type_kind kind, const struct iceberg_value *value)
{
    uint64_t bits = 0;
    float single = 0;
    double real = 0;

    for (size_t i = value->bytes.length; i > 0; i--)
        bits = bits << 8 | (unsigned char)value->bytes.data[i - 1];
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof(single));
    memcpy(&real, &bits, sizeof(real));
    return kind == TYPE_FLOAT ? single : real;
}

/* Iceberg sorts -0 below 0, and the two share a rank. */
static struct iceberg_value real_lower_bound(enum type_kind kind, __int128 rank, struct buf *out)
{
    int64_t bits = (int64_t)(rank < 0 ? -rank : rank);
    double size = 0;

    if (bits >= RANK_INFINITY)
        return (struct iceberg_value){0};
    memcpy(&size, &bits, sizeof(size));
    return real_value(kind, rank <= 0 ? -size : size, out);
}

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* A start of the bound, in whole characters. Null if there is no bound, or it is not text. */
static struct iceberg_value string_prefix(struct span text, struct buf *out)
{
    size_t length = MIN(text.length, STRING_BOUND_BYTES_MAX);

    while (length > 0 && length < text.length && is_continuation(text.data[length]))
        length--;
    if (length == 0 || !utf8_valid(text.data, length))
        return (struct iceberg_value){0};
    return bytes_value(text.data, length, out);
}

/* A string above all that start as `text` does: its last character that can be raised, raised. */
static struct iceberg_value string_upper_bound(struct span text, struct buf *out)
{
    for (size_t end = string_prefix(text, out).bytes.length; end > 0;) {
        unsigned char *last = (unsigned char *)&out->data[end - 1];

        if (*last != 0x7F && *last != 0xBF) {
            ++*last;
            buf_truncate(out, end);
            return (struct iceberg_value){.bytes = span_of_buf(out)};
        }
        while (is_continuation(out->data[--end]))
            continue;
    }
    return (struct iceberg_value){0};
}

static struct iceberg_metrics measure(struct iceberg_describer *describer,
                                      struct measured *measured, int64_t record_count)
{
    const struct contents *contents = columns_read(describer->columns, measured->column);
    const struct domain *domain = &measured->column->domain;
    const struct interval *range = &contents->range;
    struct iceberg_metrics metrics = {measured->field_id, .null_count = contents->nulls ? -1 : 0};

    if (!contents->values) {
        metrics.null_count = record_count;
    } else if (domain->unordered) {
        return metrics;
    } else if (domain->type.kind == TYPE_STRING) {
        metrics.lower = string_prefix(range->low.text, &measured->lower);
        metrics.upper = string_upper_bound(range->high.text, &measured->upper);
    } else if (type_is_real(domain->type.kind)) {
        /* No upper bound: the log does not count NaNs, which some readers sort above it. */
        metrics.lower = real_lower_bound(domain->type.kind, range->low.number, &measured->lower);
    } else {
        metrics.lower = number_value(domain->type, range->low.number, &measured->lower);
        metrics.upper = number_value(domain->type, range->high.number, &measured->upper);
    }
    return metrics;
}

/* `text` is not empty. Null if it is no value of the type. A timestamp without a zone is in UTC. */
static struct iceberg_value partition_value(struct iceberg_describer *describer,
                                            struct data_type type, const struct buf *text,
                                            struct buf *out)
{
    const char *string = buf_text(text);
    struct parsed_time time;
    struct interval exact;

    if (type.kind == TYPE_STRING || type.kind == TYPE_BINARY)
        return bytes_value(string, text->length, out);
    buf_truncate(&describer->scratch, 0);
    if (strlen(string) != text->length ||
        !partition_value_canonical(type, string, &describer->scratch))
        return (struct iceberg_value){0};
    if (type_is_real(type.kind))
        return real_value(
            type.kind, type.kind == TYPE_FLOAT ? strtof(string, NULL) : strtod(string, NULL), out);
    if (type.kind >= TYPE_DATE && time_parse(string, &time))
        return number_value(type, time.epoch_us, out);
    if (interval_of_partition(&(struct domain){.type = type}, span_of_buf(text), &exact))
        return number_value(type, exact.low.number, out);
    return (struct iceberg_value){0};
}

static int read_partition(struct iceberg_describer *describer, const struct action *add,
                          struct error *err)
{
    const struct table_config *config = describer->mapping->config;

    for (size_t i = 0; i < config->partition_count; i++) {
        const struct partition_column *column = &config->partition_columns[i];
        struct span value = value_member(add->partition_values, column->physical_name);

        describer->partition[i] = (struct iceberg_value){0};
        if (value_is_null(value) || span_equal(value, span_of("\"\"")))
            continue;
        if (value_is_string(value))
            value = value_text(value, &describer->scratch);
        bytes_value(value.data, value.length, &describer->text);
        describer->partition[i] = partition_value(describer, column->type, &describer->text,
                                                  &describer->partition_bytes[i]);
        if (!describer->partition[i].bytes.data)
            return error_set(err, ERR_UNSUPPORTED_FEATURE,
                             "'%.100s' is not a valid %s for the partition column '%.200s'; "
                             "remove the file and add it with a valid value",
                             buf_text(&describer->text), column->type_name, column->name);
    }
    return 0;
}

static int describe(struct iceberg_describer *describer, const struct action *add,
                    struct iceberg_data_file *ret_file, struct error *err)
{
    struct iceberg_data_file file = {MAX(add->rows, -1), describer->partition, describer->metrics,
                                     0};

    if (add->vector_type)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "a deletion vector hides rows that Iceberg readers would return; run "
                         "`deltactl purge` on the table");
    if (read_partition(describer, add, err) < 0)
        return -1;
    columns_open(describer->columns, add->body);
    for (size_t i = 0; i < describer->measured_count; i++) {
        struct iceberg_metrics metrics =
            measure(describer, &describer->measured[i], file.record_count);

        if (metrics.null_count >= 0 || metrics.lower.bytes.data || metrics.upper.bytes.data)
            describer->metrics[file.metrics_count++] = metrics;
    }
    *ret_file = file;
    return 0;
}

static int name_file(const struct action *add, struct error *err)
{
    return error_wrap(err, "file '%.*s'", (int)MIN(add->subject.length, 300), add->subject.data);
}

int iceberg_describe(struct iceberg_describer *describer, const struct action *add,
                     struct iceberg_data_file *ret_file, struct error *err)
{
    return describe(describer, add, ret_file, err) < 0 ? name_file(add, err) : 0;
}

bool iceberg_has_int96(const struct parquet_node *node)
{
    for (size_t i = 0; i < node->child_count; i++)
        if (iceberg_has_int96(&node->children[i]))
            return true;
    return node->type == PARQUET_INT96;
}

/* A bound that the log lacks lies beyond any 64-bit number. */
static bool is_beyond_nanoseconds(const struct value *bound)
{
    __int128 size = bound->number < 0 ? -bound->number : bound->number;

    return size > INT64_MAX / 1000 && size <= INT64_MAX;
}

int iceberg_check_int96(struct iceberg_describer *describer, const struct action *add,
                        struct error *err)
{
    for (size_t i = 0; i < describer->measured_count; i++) {
        struct column *column = describer->measured[i].column;
        const struct interval *range = &columns_read(describer->columns, column)->range;

        if (column->domain.type.kind != TYPE_TIMESTAMP ||
            (!is_beyond_nanoseconds(&range->low) && !is_beyond_nanoseconds(&range->high)))
            continue;
        error_format(err, ERR_UNSUPPORTED_FEATURE,
                     "column '%.300s' holds an INT96 time outside the years 1677 to 2262, which "
                     "some Iceberg readers turn into another time" ICEBERG_REWRITE,
                     field_name(column->field));
        return name_file(add, err);
    }
    return 0;
}

int iceberg_value_compare(struct data_type type, const struct iceberg_value *a,
                          const struct iceberg_value *b)
{
    if (type.kind == TYPE_STRING || type.kind == TYPE_BINARY)
        return value_compare(&(struct value){.text = a->bytes}, &(struct value){.text = b->bytes});
    if (!type_is_real(type.kind))
        return (a->number > b->number) - (a->number < b->number);

    double x = real_of(type.kind, a), y = real_of(type.kind, b);
    return x == y ? !signbit(x) - !signbit(y) : (x > y) - (x < y);
}

bool iceberg_value_is_nan(struct data_type type, const struct iceberg_value *value)
{
    return type_is_real(type.kind) && isnan(real_of(type.kind, value));
}
