#include "proto/data/stats.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "lib/map.h"
#include "lib/parquet/bounds.h"
#include "lib/text.h"
#include "proto/data/file_type.h"
#include "proto/scalar_json.h"

#define INDEXED_COLUMNS_DEFAULT 32
#define STRING_CHARACTERS_DEFAULT 32
/* Follows each name in a path, since a name may hold a dot. */
#define NAME_END '\x1f'

enum section {
    SECTION_MIN,
    SECTION_MAX,
    SECTION_NULLS,
    SECTION_COUNT,
};

struct walk {
    const struct table_config *config;
    const struct file_stats *stats;
    int64_t columns_left; /* of those indexed for coming first */
    int64_t characters_max;
    struct map named, clustering; /* sets of paths: folded logical ones, and physical ones */
    struct buf logical_path, physical_path;
    struct buf sections[SECTION_COUNT]; /* members, each with a comma after it */
};

/* Reads a list such as: a, b.c, `d.e` */
static void note_named_columns(struct walk *walk, const char *list)
{
    CLEANUP(freep) char *folded = name_fold_case(list);
    CLEANUP(buf_done) struct buf path = {0};
    bool is_quoted = false;

    for (const char *at = folded;; at++) {
        if (*at == '`' && is_quoted && at[1] == '`') {
            buf_putc(&path, *at++);
        } else if (*at == '`') {
            is_quoted = !is_quoted;
        } else if (*at == '\0' || (!is_quoted && *at == ',')) {
            buf_putc(&path, NAME_END);
            map_put(&walk->named, path.data, walk);
            buf_truncate(&path, 0);
            if (*at == '\0')
                return;
        } else if (!is_quoted && *at == '.') {
            buf_putc(&path, NAME_END);
        } else if (is_quoted || !isspace((unsigned char)*at)) {
            buf_putc(&path, *at);
        }
    }
}

static void extend_path(struct buf *path, const char *name)
{
    buf_puts(path, name ? name : "");
    buf_putc(path, NAME_END);
}

json_t *stats_clustering_columns(const struct snapshot *snapshot)
{
    json_auto_t *domains = snapshot_domains(snapshot);
    const char *text = json_get_text(domains, CLUSTERING_DOMAIN);
    json_auto_t *clustering = text ? json_loads(text, 0, NULL) : NULL;

    return json_incref(json_object_get(clustering, "clusteringColumns"));
}

static void note_clustering_columns(struct walk *walk, const json_t *columns)
{
    for (size_t i = 0; i < json_array_size(columns); i++) {
        CLEANUP(buf_done) struct buf path = {0};
        const json_t *column = json_array_get(columns, i);

        if (json_is_string(column))
            extend_path(&path, json_string_value(column));
        for (size_t j = 0; j < json_array_size(column); j++)
            extend_path(&path, json_string_value(json_array_get(column, j)));
        map_put(&walk->clustering, buf_text(&path), walk);
    }
}

static bool write_text(struct buf *out, struct span text, int64_t characters, enum scalar_use use)
{
    CLEANUP(buf_done) struct buf prefix = {0};
    size_t length = 0;

    while (length < text.length && ((text.data[length] & 0xc0) == 0x80 || characters-- > 0))
        length++;
    buf_append(&prefix, text.data, length);
    if (!utf8_valid(buf_text(&prefix), length) ||
        (use == SCALAR_MAXIMUM && length < text.length && !parquet_bound_raise(&prefix, true)))
        return false;
    return string_write(out, (struct span){buf_text(&prefix), prefix.length});
}

/* Engines keep milliseconds when they rewrite statistics, and some then forget that a maximum may
 * have been rounded down. Rounded outwards here, it loses nothing there. */
static bool write_timestamp(struct buf *out, const struct parquet_node *leaf, struct span value,
                            enum scalar_use use)
{
    static const int64_t per_millisecond[] = {
        [PARQUET_MILLIS] = 1, [PARQUET_MICROS] = 1000, [PARQUET_NANOS] = 1000000};
    int64_t scale = per_millisecond[leaf->logical.unit];
    struct parquet_node in_millis = *leaf;
    int64_t number;

    memcpy(&number, value.data, sizeof(number));
    number = number / scale + (use == SCALAR_MAXIMUM ? number % scale > 0 : -(number % scale < 0));
    in_millis.logical.unit = PARQUET_MILLIS;
    return scalar_write(out, &in_millis, (struct span){(const char *)&number, sizeof(number)}, use);
}

static bool write_bound(const struct walk *walk, struct buf *out, const struct file_type *held,
                        struct parquet_bytes bound, enum scalar_use use)
{
    struct span value = {bound.data, bound.length};

    if (!bound.data)
        return false;
    if (held->type.kind == TYPE_STRING)
        return write_text(out, value, walk->characters_max, use);
    if (held->node->logical.kind == PARQUET_LOGICAL_TIMESTAMP)
        return write_timestamp(out, held->node, value, use);
    return scalar_write(out, held->node, value, use);
}

/* Whether engines keep bounds for the column, and read the file's own type as they do its. */
static bool takes_bounds(enum type_kind column, enum type_kind held)
{
    if (column == TYPE_BOOLEAN || column == TYPE_BINARY)
        return false;
    return column == held || (column == TYPE_DOUBLE && held == TYPE_FLOAT) ||
           (type_is_integer(column) && type_is_integer(held) && held < column);
}

static void write_key(struct buf *out, const char *name)
{
    string_write(out, span_of(name));
    buf_putc(out, ':');
}

static void write_leaf(struct walk *walk, const char *name, enum type_kind kind,
                       const struct parquet_node *leaf)
{
    const struct parquet_column_stats *column = &walk->stats->columns[leaf->first_column];
    struct buf *least = &walk->sections[SECTION_MIN], *greatest = &walk->sections[SECTION_MAX];
    size_t least_length = least->length, greatest_length = greatest->length;
    struct file_type held = file_type_of(leaf);

    if (column->null_count >= 0 && column->null_count <= walk->stats->row_count) {
        write_key(&walk->sections[SECTION_NULLS], name);
        buf_printf(&walk->sections[SECTION_NULLS], "%" PRId64 ",", column->null_count);
    }
    if (column->may_have_nan || !takes_bounds(kind, held.type.kind))
        return;
    write_key(least, name);
    write_key(greatest, name);
    if (write_bound(walk, least, &held, column->min, SCALAR_MINIMUM) &&
        write_bound(walk, greatest, &held, column->max, SCALAR_MAXIMUM)) {
        buf_putc(least, ',');
        buf_putc(greatest, ',');
    } else {
        buf_truncate(least, least_length);
        buf_truncate(greatest, greatest_length);
    }
}

/* Makes the members from `start` on one member, unless there are none. */
static void enclose(struct buf *section, size_t start, const char *name)
{
    if (section->length == start)
        return;
    CLEANUP(freep) char *members = xmemdup(section->data + start, section->length - start - 1);

    buf_truncate(section, start);
    write_key(section, name);
    buf_printf(section, "{%s},", members);
}

static void walk_struct(struct walk *walk, const json_t *type, const struct parquet_node *group,
                        bool is_named);

/* `node` is NULL if the file lacks the field. */
static void walk_field(struct walk *walk, const json_t *field, const struct parquet_node *node,
                       bool is_named)
{
    const char *name = field_physical_name(field, walk->config->mapping);
    const json_t *type = json_object_get(field, "type");
    enum type_kind kind = data_type_of(type).kind;
    size_t starts[SECTION_COUNT];

    is_named = is_named || map_get(&walk->named, walk->logical_path.data) ||
               map_get(&walk->clustering, walk->physical_path.data);
    if (kind != TYPE_STRUCT) {
        bool is_indexed = walk->columns_left-- > 0 || is_named;

        if (is_indexed && kind != TYPE_UNKNOWN && kind < TYPE_VARIANT && node &&
            node->type != PARQUET_GROUP && node->repetition_level == 0)
            write_leaf(walk, name, kind, node);
        return;
    }
    for (size_t i = 0; i < SECTION_COUNT; i++)
        starts[i] = walk->sections[i].length;
    walk_struct(walk, type, node, is_named);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        enclose(&walk->sections[i], starts[i], name);
}

static void walk_struct(struct walk *walk, const json_t *type, const struct parquet_node *group,
                        bool is_named)
{
    const json_t *fields = json_object_get(type, "fields");
    size_t logical_length = walk->logical_path.length, physical_length = walk->physical_path.length;
    size_t next = 0; /* a file nearly always has its fields in the table's order */

    for (size_t i = 0; i < json_array_size(fields); i++) {
        const json_t *field = json_array_get(fields, i);
        const char *name = field_physical_name(field, walk->config->mapping);

        if (is_partition_field(walk->config, field))
            continue;
        CLEANUP(freep) char *folded = name_fold_case(field_name(field));
        bool is_next =
            group && next < group->child_count && text_equal(group->children[next].name, name);
        const struct parquet_node *node =
            is_next ? &group->children[next++] : parquet_child(group, name);

        extend_path(&walk->logical_path, folded);
        extend_path(&walk->physical_path, name);
        walk_field(walk, field, node, is_named);
        buf_truncate(&walk->logical_path, logical_length);
        buf_truncate(&walk->physical_path, physical_length);
    }
}

void stats_write(const struct table_config *config, const struct file_stats *stats, struct buf *out)
{
    static const char *const names[] = {"minValues", "maxValues", "nullCount"};
    const char *named = json_get_text(config->properties, "delta.dataSkippingStatsColumns");
    int64_t indexed = property_number(config->properties, "delta.dataSkippingNumIndexedCols",
                                      INDEXED_COLUMNS_DEFAULT);
    struct walk walk = {
        .config = config,
        .stats = stats,
        .columns_left = indexed < 0 ? INT64_MAX : indexed,
        .characters_max = property_number(
            config->properties, "delta.dataSkippingStringPrefixLength", STRING_CHARACTERS_DEFAULT),
    };

    walk.characters_max = MAX(walk.characters_max, 0);
    if (named) {
        walk.columns_left = 0;
        note_named_columns(&walk, named);
    }
    note_clustering_columns(&walk, stats->clustering_columns);
    walk_struct(&walk, config->schema, stats->root, false);
    buf_printf(out, "{\"numRecords\":%" PRId64 ",", stats->row_count);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        enclose(&walk.sections[i], 0, names[i]);
        buf_puts(out, buf_text(&walk.sections[i]));
        buf_done(&walk.sections[i]);
    }
    out->data[out->length - 1] = '}';
    map_done(&walk.named);
    map_done(&walk.clustering);
    buf_done(&walk.logical_path);
    buf_done(&walk.physical_path);
}
