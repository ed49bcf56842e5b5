#include "proto/checkpointing/layout.h"

#include "proto/checkpointing/typed.h"
#include "proto/predicate/columns.h"

struct member {
    const char *name;
    enum type_kind kind;
    const char *fallback;
    const struct member *members; /* up to one without a name */
};

static const struct member vector_members[] = {
    {"storageType", .kind = TYPE_STRING}, {"pathOrInlineDv", .kind = TYPE_STRING},
    {"offset", .kind = TYPE_INTEGER},     {"sizeInBytes", .kind = TYPE_INTEGER},
    {"cardinality", .kind = TYPE_LONG},   {0},
};

static const struct member add_members[] = {
    {"path", .kind = TYPE_STRING},
    {"partitionValues", TYPE_MAP, .fallback = "{}"},
    {"size", .kind = TYPE_LONG},
    {"modificationTime", TYPE_LONG, .fallback = "0"},
    {"dataChange", TYPE_BOOLEAN, .fallback = "true"},
    {"tags", .kind = TYPE_MAP},
    {"deletionVector", TYPE_STRUCT, .members = vector_members},
    {"baseRowId", .kind = TYPE_LONG},
    {"defaultRowCommitVersion", .kind = TYPE_LONG},
    {"clusteringProvider", .kind = TYPE_STRING},
    {0},
};

static const struct member remove_members[] = {
    {"path", .kind = TYPE_STRING},
    {"deletionTimestamp", .kind = TYPE_LONG},
    {"dataChange", TYPE_BOOLEAN, .fallback = "true"},
    {"extendedFileMetadata", .kind = TYPE_BOOLEAN},
    {"partitionValues", .kind = TYPE_MAP},
    {"size", .kind = TYPE_LONG},
    {"deletionVector", TYPE_STRUCT, .members = vector_members},
    {"baseRowId", .kind = TYPE_LONG},
    {"defaultRowCommitVersion", .kind = TYPE_LONG},
    {0},
};

static const struct member format_members[] = {
    {"provider", .kind = TYPE_STRING},
    {"options", .kind = TYPE_MAP},
    {0},
};

static const struct member metadata_members[] = {
    {"id", .kind = TYPE_STRING},
    {"name", .kind = TYPE_STRING},
    {"description", .kind = TYPE_STRING},
    {"format", TYPE_STRUCT, .members = format_members},
    {"schemaString", .kind = TYPE_STRING},
    {"partitionColumns", .kind = TYPE_ARRAY},
    {"configuration", .kind = TYPE_MAP},
    {"createdTime", .kind = TYPE_LONG},
    {0},
};

static const struct member protocol_members[] = {
    {"minReaderVersion", .kind = TYPE_INTEGER},
    {"minWriterVersion", .kind = TYPE_INTEGER},
    {"readerFeatures", .kind = TYPE_ARRAY},
    {"writerFeatures", .kind = TYPE_ARRAY},
    {0},
};

static const struct member transaction_members[] = {
    {"appId", .kind = TYPE_STRING},
    {"version", .kind = TYPE_LONG},
    {"lastUpdated", .kind = TYPE_LONG},
    {0},
};

static const struct member domain_members[] = {
    {"domain", .kind = TYPE_STRING},
    {"configuration", .kind = TYPE_STRING},
    {"removed", TYPE_BOOLEAN, .fallback = "false"},
    {0},
};

static const struct member file_actions[] = {
    {"add", TYPE_STRUCT, .members = add_members},
    {"remove", TYPE_STRUCT, .members = remove_members},
    {0},
};

static const struct member other_actions[] = {
    {"metaData", TYPE_STRUCT, .members = metadata_members},
    {"protocol", TYPE_STRUCT, .members = protocol_members},
    {"txn", TYPE_STRUCT, .members = transaction_members},
    {"domainMetadata", TYPE_STRUCT, .members = domain_members},
    {0},
};

/* The result lasts until `parent` gets another child. */
static struct slot *add_slot(struct slot *parent, const char *name, enum type_kind kind)
{
    parent->children = array_grow(parent->children, parent->child_count, &parent->child_capacity,
                                  sizeof(*parent->children));
    struct slot *slot = &parent->children[parent->child_count++];

    *slot = (struct slot){.name = name,
                          .name_length = strlen(name),
                          .domain.type.kind = kind,
                          .use = parent->use,
                          .is_wanted = parent->is_wanted};
    return slot;
}

static void slot_done(struct slot *slot)
{
    for (size_t i = 0; i < slot->child_count; i++)
        slot_done(&slot->children[i]);
    free(slot->children);
}

struct slot *slot_child(const struct slot *slot, struct span name, size_t *hint)
{
    for (size_t tried = 0; tried < slot->child_count; tried++) {
        if (*hint >= slot->child_count)
            *hint = 0;
        struct slot *child = &slot->children[(*hint)++];
        if (span_equal(name, (struct span){child->name, child->name_length}))
            return child;
    }
    return NULL;
}

struct span slot_copied_value(struct span member, struct buf *scratch)
{
    if (!value_is_string(member))
        return value_is_object(member) ? member : (struct span){0};
    struct scan scan = scan_start(value_text(member, scratch));
    struct span value;

    return scan_value(&scan, &value) && scan_finish(&scan) && value_is_object(value)
               ? value
               : (struct span){0};
}

static void add_members_to(struct slot *parent, const struct member *members)
{
    for (const struct member *member = members; member && member->name; member++) {
        struct slot *slot = add_slot(parent, member->name, member->kind);

        slot->fallback = member->fallback;
        add_members_to(slot, member->members);
    }
}

/* Mirrors the fields of a struct type under `parent`, as bounds or else as counts. */
static void add_columns(struct slot *parent, const json_t *type, enum column_mapping mapping)
{
    json_t *field = NULL;
    size_t i = 0;

    json_array_foreach (json_object_get(type, "fields"), i, field) {
        const char *name = field_physical_name(field, mapping);
        struct domain domain = domain_of_field(field);

        if (domain.type.kind == TYPE_STRUCT)
            add_columns(add_slot(parent, name, TYPE_STRUCT), json_object_get(field, "type"),
                        mapping);
        else if (parent->use == SCALAR_FIELD)
            add_slot(parent, name, TYPE_LONG);
        else if (typed_has_column(domain.type) && domain.type.kind != TYPE_BINARY)
            add_slot(parent, name, domain.type.kind)->domain = domain;
    }
}

static void want_present(struct slot *slot, struct span value, struct buf *scratch)
{
    struct scan scan = scan_start(value);
    struct span key;
    size_t hint = 0;

    slot->is_wanted |= !value_is_null(value);
    if (slot->child_count == 0 || !scan_object(&scan))
        return;
    while (scan_key(&scan, &key) && scan_value(&scan, &value)) {
        struct slot *child = slot_child(slot, value_text(key, scratch), &hint);
        if (child)
            want_present(child, value, scratch);
    }
}

static void add_typed_stats(struct slot *add, const struct snapshot *snapshot)
{
    static const struct {
        const char *name;
        enum scalar_use use;
    } parts[] = {
        {"minValues", SCALAR_MINIMUM}, {"maxValues", SCALAR_MAXIMUM}, {"nullCount", SCALAR_FIELD}};
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    CLEANUP(buf_done) struct buf text = {0};
    CLEANUP(buf_done) struct buf scratch = {0};
    struct slot *stats = add_slot(add, "stats_parsed", TYPE_STRUCT);
    struct live_entry file;

    stats->copy_of = "stats";
    add_slot(stats, "numRecords", TYPE_LONG);
    stats->is_wanted = false;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        struct slot *part = add_slot(stats, parts[i].name, TYPE_STRUCT);

        part->use = parts[i].use;
        add_columns(part, snapshot->config->schema, snapshot->config->mapping);
    }
    add_slot(stats, "tightBounds", TYPE_BOOLEAN);
    stats->is_wanted = true;
    for (size_t cursor = 0; live_set_next(&snapshot->files, &cursor, &file);) {
        live_entry_unpack(&file, &unpacker);
        want_present(stats, slot_copied_value(value_member(file.body, "stats"), &text), &scratch);
    }
}

static void add_typed_partition_values(struct slot *add, const struct table_config *config)
{
    struct slot *values = add_slot(add, "partitionValues_parsed", TYPE_STRUCT);

    values->copy_of = "partitionValues";
    values->use = SCALAR_PARTITION;
    for (size_t i = 0; i < config->partition_count; i++) {
        const struct partition_column *column = &config->partition_columns[i];

        if (typed_has_column(column->type))
            add_slot(values, column->physical_name, column->type.kind)->domain.type = column->type;
    }
}

/* Drops what is not wanted, and structs left empty, which Parquet cannot hold. */
static void prune(struct slot *slot)
{
    size_t kept = 0;

    for (size_t i = 0; i < slot->child_count; i++) {
        struct slot *child = &slot->children[i];

        prune(child);
        if (child->is_wanted && (child->domain.type.kind != TYPE_STRUCT || child->child_count > 0))
            slot->children[kept++] = *child;
        else
            slot_done(child);
    }
    slot->child_count = kept;
}

static void make_group(struct parquet_node *node, size_t child_count)
{
    node->type = PARQUET_GROUP;
    node->children = xcalloc(child_count, sizeof(*node->children));
    node->child_count = child_count;
}

static void name_node(struct parquet_node *node, const char *name,
                      enum parquet_repetition repetition)
{
    node->name = xstrdup(name);
    node->repetition = repetition;
}

static void make_collection(struct parquet_node *node, bool is_map)
{
    node->logical.kind = is_map ? PARQUET_LOGICAL_MAP : PARQUET_LOGICAL_LIST;
    make_group(node, 1);
    struct parquet_node *item = node->children;

    name_node(item, is_map ? "key_value" : "list", PARQUET_REPEATED);
    make_group(item, 1 + is_map);
    if (is_map)
        name_node(&item->children[0], "key", PARQUET_REQUIRED);
    name_node(&item->children[is_map], is_map ? "value" : "element", PARQUET_OPTIONAL);
    for (size_t i = 0; i < item->child_count; i++)
        typed_describe((struct data_type){.kind = TYPE_STRING}, &item->children[i]);
}

/* Numbers the slot, whose level and first column are set, and describes it in `node`. */
static void place(struct checkpoint_layout *layout, struct slot *slot, struct parquet_node *node)
{
    enum type_kind kind = slot->domain.type.kind;

    slot->number = layout->slot_count++;
    name_node(node, slot->name, slot->level > 0 ? PARQUET_OPTIONAL : PARQUET_REQUIRED);
    if (kind == TYPE_STRUCT) {
        make_group(node, slot->child_count);
    } else {
        slot->column_count = kind == TYPE_MAP ? 2 : 1;
        if (kind == TYPE_MAP || kind == TYPE_ARRAY)
            make_collection(node, kind == TYPE_MAP);
        else
            typed_describe(slot->domain.type, node);
    }
    for (size_t i = 0; i < slot->child_count; i++) {
        struct slot *child = &slot->children[i];

        child->level = (uint8_t)(slot->level + 1);
        child->first_column = slot->first_column + slot->column_count;
        place(layout, child, &node->children[i]);
        slot->column_count += child->column_count;
    }
}

void checkpoint_layout_init(struct checkpoint_layout *layout, const struct snapshot *snapshot,
                            bool only_files)
{
    const json_t *properties = snapshot->config->properties;
    bool as_json = !property_is(properties, PROPERTY_STATS_AS_JSON, "false");
    /* Spark's default is true, so one who turns the JSON off there still has statistics. */
    bool as_struct = as_json ? property_is(properties, PROPERTY_STATS_AS_STRUCT, "true")
                             : !property_is(properties, PROPERTY_STATS_AS_STRUCT, "false");

    *layout = (struct checkpoint_layout){
        .root = {.name = "checkpoint", .domain.type.kind = TYPE_STRUCT, .is_wanted = true}};
    add_members_to(&layout->root, file_actions);
    struct slot *add = layout->root.children;

    if (as_json)
        add_slot(add, "stats", TYPE_STRING);
    if (as_struct) {
        add_typed_partition_values(add, snapshot->config);
        add_typed_stats(add, snapshot);
    }
    if (!only_files)
        add_members_to(&layout->root, other_actions);
    prune(&layout->root);
    place(layout, &layout->root, &layout->schema);
}

void checkpoint_layout_done(struct checkpoint_layout *layout)
{
    slot_done(&layout->root);
    parquet_node_done(&layout->schema);
}
