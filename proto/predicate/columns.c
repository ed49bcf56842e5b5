#include "proto/predicate/columns.h"

enum section {
    SECTION_PARTITION,
    SECTION_MIN,
    SECTION_MAX,
    SECTION_NULL_COUNT,
    SECTION_COUNT,
};

/* The physical names that are wanted, as a tree like the statistics'. */
struct member {
    struct span name;
    struct member *first_child, *sibling;
    struct span values[SECTION_COUNT];
};

struct columns {
    struct table_config *config;
    struct column **items;
    size_t count, capacity;
    struct member root;

    uint64_t file_number;
    struct scan action;
    bool partitions_read, stats_read;
    struct span stats;   /* unescaped */
    int64_t num_records; /* negative if unknown */
    struct buf stats_text, key_text;
};

struct columns *columns_new(struct table_config *config)
{
    struct columns *columns = xcalloc(1, sizeof(*columns));

    columns->config = table_config_ref(config);
    return columns;
}

static void members_free(struct member *member)
{
    while (member) {
        struct member *sibling = member->sibling;

        members_free(member->first_child);
        free(member);
        member = sibling;
    }
}

void columns_free(struct columns *columns)
{
    if (!columns)
        return;
    for (size_t i = 0; i < columns->count; i++) {
        buf_done(&columns->items[i]->low_text);
        buf_done(&columns->items[i]->high_text);
        free(columns->items[i]);
    }
    free(columns->items);
    members_free(columns->root.first_child);
    buf_done(&columns->stats_text);
    buf_done(&columns->key_text);
    table_config_unref(columns->config);
    free(columns);
}

static struct member *member_find(const struct member *parent, struct span name)
{
    struct member *child = parent->first_child;

    while (child && !span_equal(child->name, name))
        child = child->sibling;
    return child;
}

static struct member *member_want(struct member *parent, const char *name)
{
    struct member *child = member_find(parent, span_of(name));

    if (child)
        return child;
    child = xcalloc(1, sizeof(*child));
    *child = (struct member){.name = span_of(name), .sibling = parent->first_child};
    parent->first_child = child;
    return child;
}

struct domain domain_of_field(const json_t *field)
{
    struct domain domain = {.type = data_type_of(json_object_get(field, "type"))};
    const char *declared = json_string_value(field_metadata(field, COLUMN_DECLARED_TYPE));
    const json_t *changes = field_metadata(field, COLUMN_TYPE_CHANGES);

    for (size_t i = 0; i < json_array_size(changes); i++)
        domain.was_float |=
            text_equal(json_get_text(json_array_get(changes, i), "fromType"), "float");
    /* Writers spell bytes in several ways, and Spark pads what it compares with a CHAR(n). */
    domain.unordered = domain.type.kind == TYPE_BINARY || field_metadata(field, "__COLLATIONS") ||
                       (declared && text_after(declared, "char"));
    return domain;
}

static struct column *column_intern(struct columns *columns, const struct column *wanted)
{
    for (size_t i = 0; i < columns->count; i++)
        if (columns->items[i]->field == wanted->field &&
            columns->items[i]->is_cast == wanted->is_cast)
            return columns->items[i];

    struct column *column = xmalloc(sizeof(*column));
    *column = *wanted;
    columns->items =
        array_grow(columns->items, columns->count, &columns->capacity, sizeof(*columns->items));
    columns->items[columns->count++] = column;
    return column;
}

int columns_bind(struct columns *columns, const struct text_list *path, struct column **ret_column,
                 struct error *err)
{
    const struct table_config *config = columns->config;
    struct column wanted = {.member = &columns->root};
    const json_t *type = config->schema;

    for (size_t i = 0; i < path->count; i++) {
        wanted.field = struct_field(type, path->items[i]);
        if (!wanted.field && i == 0)
            return error_set(err, ERR_INVALID_ARGUMENT, "the table has no column '%.200s'",
                             path->items[i]);
        if (!wanted.field)
            return error_set(err, ERR_INVALID_ARGUMENT, "'%.200s' has no field '%.200s'",
                             path->items[i - 1], path->items[i]);
        wanted.member =
            member_want(wanted.member, field_physical_name(wanted.field, config->mapping));
        type = json_object_get(wanted.field, "type");
    }
    wanted.domain = domain_of_field(wanted.field);
    for (size_t i = 0; i < config->partition_count && path->count == 1; i++)
        wanted.is_partition |=
            text_equal(config->partition_columns[i].physical_name, wanted.member->name.data);

    struct column *column = column_intern(columns, &wanted);
    if (columns->count > PREDICATE_COLUMNS_MAX)
        return error_set(err, ERR_INVALID_ARGUMENT, "a condition may name at most %d columns",
                         PREDICATE_COLUMNS_MAX);
    *ret_column = column;
    return 0;
}

struct column *columns_cast(struct columns *columns, const struct column *column)
{
    struct column wanted = {
        .domain = {.type = {.kind = TYPE_DOUBLE}, .unordered = !column->is_partition},
        .is_partition = column->is_partition,
        .field = column->field,
        .is_cast = true,
        .member = column->member,
    };

    return column_intern(columns, &wanted);
}

/* Clears the sections from `first` up to `last`. */
static void forget(struct columns *columns, enum section first, enum section last)
{
    for (size_t i = 0; i < columns->count; i++)
        for (enum section section = first; section <= last; section++)
            columns->items[i]->member->values[section] = (struct span){0};
}

void columns_open(struct columns *columns, struct span action)
{
    columns->file_number++;
    columns->partitions_read = columns->stats_read = false;
    columns->stats = (struct span){0};
    columns->action = scan_start(action);
    scan_object(&columns->action);
    forget(columns, SECTION_PARTITION, SECTION_NULL_COUNT);
}

/* Reads one value, and notes where the wanted members within it are. */
static void read_member(struct columns *columns, struct scan *scan, struct member *member,
                        enum section section)
{
    struct span span;

    if (!member || !member->first_child || scan_peek(scan) != '{') {
        scan_value(scan, member ? &member->values[section] : &span);
        return;
    }
    scan_object(scan);
    while (scan_key(scan, &span))
        read_member(columns, scan, member_find(member, value_text(span, &columns->key_text)),
                    section);
}

/* Reads the string of statistics and unescapes it in one pass, as its many quotes make that most
 * of the work. False, having read nothing, if it has any escape but `\"` and `\\`. */
static bool take_simple_string(struct scan *scan, struct buf *text)
{
    const char *end = scan->end;

    buf_truncate(text, 0);
    char *start = buf_reserve(text, (size_t)(end - scan->at));
    char *out = start;
    for (const char *at = scan->at + 1; at < end; *out++ = *at++) {
        if (*at == '"') {
            buf_commit(text, (size_t)(out - start));
            scan->at = at + 1;
            return true;
        }
        if (*at == '\\' && (++at == end || (*at != '"' && *at != '\\')))
            break;
    }
    return false;
}

static bool take_stats(struct columns *columns)
{
    struct scan *scan = &columns->action;
    struct span value;

    if (scan_peek(scan) == '"' && take_simple_string(scan, &columns->stats_text)) {
        columns->stats = span_of_buf(&columns->stats_text);
        return true;
    }
    if (!scan_value(scan, &value))
        return false;
    if (value_is_string(value))
        columns->stats = value_text(value, &columns->stats_text);
    return true;
}

/* Reads the action's next field. False if there is none. */
static bool read_field(struct columns *columns)
{
    struct scan *scan = &columns->action;
    struct span span;

    if (!scan_key(scan, &span))
        return false;
    if (span_equal(span, span_of("\"stats\"")))
        return take_stats(columns);
    if (!span_equal(span, span_of("\"partitionValues\"")))
        return scan_value(scan, &span);
    read_member(columns, scan, &columns->root, SECTION_PARTITION);
    columns->partitions_read = true;
    return true;
}

static void read_stats(struct columns *columns)
{
    struct span span;

    columns->stats_read = true;
    columns->num_records = -1;
    while (columns->stats.length == 0 && read_field(columns))
        continue;

    struct scan scan = scan_start(columns->stats);
    scan_object(&scan);
    while (scan_key(&scan, &span)) {
        bool is_count = span_equal(span, span_of("\"numRecords\""));

        if (span_equal(span, span_of("\"minValues\"")))
            read_member(columns, &scan, &columns->root, SECTION_MIN);
        else if (span_equal(span, span_of("\"maxValues\"")))
            read_member(columns, &scan, &columns->root, SECTION_MAX);
        else if (span_equal(span, span_of("\"nullCount\"")))
            read_member(columns, &scan, &columns->root, SECTION_NULL_COUNT);
        else if (scan_value(&scan, &span) && is_count)
            value_to_int64(span, &columns->num_records);
    }
    if (!scan_finish(&scan))
        forget(columns, SECTION_MIN, SECTION_NULL_COUNT);
}

static void learn_from_partition(struct column *column)
{
    struct span value = column->member->values[SECTION_PARTITION];
    struct contents *contents = &column->contents;
    struct interval range;

    if (span_equal(value, span_of("null")) || span_equal(value, span_of("\"\""))) {
        contents->values = contents->nans = false;
        return;
    }
    if (!value_is_string(value))
        return;

    struct span text = value_text(value, &column->low_text);
    /* Hive's name for null, which conversions have let into logs. Engines differ on it. */
    if (span_equal(text, span_of(NULL_FOLDER)) ||
        !interval_of_partition(&column->domain, text, &range))
        return;
    contents->nulls = false;
    contents->nans &= range.low.number == RANK_NAN;
    contents->values = !contents->nans;
    if (!column->domain.unordered)
        contents->range = range;
}

static bool read_bound(const struct column *column, enum section section, struct buf *scratch,
                       struct interval *ret_interval)
{
    const struct domain *domain = &column->domain;
    struct span value = column->member->values[section];

    if (value_is_null(value) || domain->unordered)
        return false;
    if (value_is_string(value))
        value = value_text(value, scratch);
    else if (domain->type.kind == TYPE_STRING)
        return false;
    return interval_of_bound(domain, value, ret_interval) &&
           !(type_is_real(domain->type.kind) && ret_interval->low.number == RANK_NAN);
}

/* Bounds never rule out NaN: Parquet's statistics, from which many writers take them, ignore it. */
static void learn_from_bounds(struct column *column)
{
    struct interval range = column->contents.range;
    struct interval bound;

    if (read_bound(column, SECTION_MIN, &column->low_text, &bound))
        range.low = bound.low;
    if (read_bound(column, SECTION_MAX, &column->high_text, &bound))
        range.high = bound.high;
    if (value_compare(&range.low, &range.high) <= 0)
        column->contents.range = range;
}

/* Only none and all say anything, and these two hold with deletion vectors and wide bounds too. */
static void learn_from_null_count(struct column *column, int64_t num_records)
{
    const struct span *values = column->member->values;
    enum type_kind kind = column->domain.type.kind;
    int64_t count = 0;

    /* Of a nested value, some writers count the nulls inside. */
    if (kind == TYPE_STRUCT || kind == TYPE_ARRAY || kind == TYPE_MAP || kind == TYPE_VARIANT ||
        column->is_cast || !value_to_int64(values[SECTION_NULL_COUNT], &count) || count < 0)
        return;
    column->contents.nulls = count > 0;
    if (count == num_records && value_is_null(values[SECTION_MIN]) &&
        value_is_null(values[SECTION_MAX]))
        column->contents.values = column->contents.nans = false;
}

const struct contents *columns_read(struct columns *columns, struct column *column)
{
    if (column->file_number == columns->file_number)
        return &column->contents;
    column->file_number = columns->file_number;
    column->contents = (struct contents){
        .nulls = true,
        .nans = type_is_real(column->domain.type.kind),
        .values = true,
        .range = interval_whole(&column->domain),
    };

    if (column->is_partition) {
        while (!columns->partitions_read && read_field(columns))
            continue;
        learn_from_partition(column);
    } else {
        if (!columns->stats_read)
            read_stats(columns);
        learn_from_bounds(column);
        learn_from_null_count(column, columns->num_records);
    }
    return &column->contents;
}
