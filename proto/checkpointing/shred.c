#include "proto/checkpointing/shred.h"

#include "proto/checkpointing/typed.h"

struct shredded_column {
    struct buf repetition;
    struct buf definition;
    size_t value_count;
    struct buf values;  /* their plain bytes, end to end */
    struct buf strings; /* for bytes, a `struct parquet_bytes` each, whose `data` is set last */
};

void shredder_init(struct shredder *shredder, const struct checkpoint_layout *layout)
{
    *shredder = (struct shredder){
        .layout = layout,
        .columns = xcalloc(layout->root.column_count, sizeof(*shredder->columns)),
        .members = xcalloc(layout->slot_count, sizeof(*shredder->members)),
    };
}

void shredder_done(struct shredder *shredder)
{
    for (size_t i = 0; i < shredder->layout->root.column_count; i++) {
        buf_done(&shredder->columns[i].repetition);
        buf_done(&shredder->columns[i].definition);
        buf_done(&shredder->columns[i].values);
        buf_done(&shredder->columns[i].strings);
    }
    free(shredder->columns);
    free(shredder->members);
    buf_done(&shredder->scratch);
    buf_done(&shredder->copied);
}

void shredder_start(struct shredder *shredder, enum action_kind kind)
{
    size_t hint = 0;

    shredder->action = slot_child(&shredder->layout->root, span_of(action_name(kind)), &hint);
    shredder->rows = 0;
    for (size_t i = 0; i < shredder->layout->root.column_count; i++) {
        struct shredded_column *column = &shredder->columns[i];

        buf_truncate(&column->repetition, 0);
        buf_truncate(&column->definition, 0);
        buf_truncate(&column->values, 0);
        buf_truncate(&column->strings, 0);
        column->value_count = 0;
    }
}

static void put_nulls(struct shredder *shredder, const struct slot *slot, int level)
{
    for (size_t i = 0; i < slot->column_count; i++)
        buf_putc(&shredder->columns[slot->first_column + i].definition, (char)level);
}

/* Counts in the value that `values` holds from `start` on. */
static void end_value(struct shredded_column *column, size_t start, bool is_bytes, int level)
{
    struct parquet_bytes bytes = {.length = column->values.length - start};

    if (is_bytes)
        buf_append(&column->strings, &bytes, sizeof(bytes));
    column->value_count++;
    buf_putc(&column->definition, (char)level);
}

/* Like Spark, this takes any other value's JSON for its text. */
static struct span text_of(struct shredder *shredder, struct span value)
{
    return value_is_string(value) ? value_text(value, &shredder->scratch) : value;
}

/* Repetition levels are 0 until one is not, so only collections write them. */
static void put_item(struct shredder *shredder, struct shredded_column *column, struct span value,
                     bool is_first, int level)
{
    size_t start = column->values.length;

    while (column->repetition.length < column->definition.length)
        buf_putc(&column->repetition, 0);
    buf_putc(&column->repetition, (char)!is_first);
    if (value_is_null(value)) {
        buf_putc(&column->definition, (char)(level - 1));
        return;
    }
    struct span text = text_of(shredder, value);
    buf_append(&column->values, text.data, text.length);
    end_value(column, start, true, level);
}

static void shred_map(struct shredder *shredder, const struct slot *slot, struct span map)
{
    struct shredded_column *columns = &shredder->columns[slot->first_column];
    struct scan scan = scan_start(map);
    struct span key;
    struct span value;
    size_t count = 0;

    scan_object(&scan);
    for (; scan_key(&scan, &key) && scan_value(&scan, &value); count++) {
        put_item(shredder, &columns[0], key, count == 0, slot->level + 1);
        put_item(shredder, &columns[1], value, count == 0, slot->level + 2);
    }
    if (count == 0)
        put_nulls(shredder, slot, slot->level);
}

static void shred_list(struct shredder *shredder, const struct slot *slot, struct span list)
{
    struct scan scan = scan_start(list);
    struct span item;
    size_t count = 0;

    /* Each step passes the opening bracket or a comma. */
    for (; scan_peek(&scan) && scan.at++ && scan_value(&scan, &item); count++)
        put_item(shredder, &shredder->columns[slot->first_column], item, count == 0,
                 slot->level + 2);
    if (count == 0)
        put_nulls(shredder, slot, slot->level);
}

static bool shred_scalar(struct shredder *shredder, const struct slot *slot, struct span value)
{
    struct shredded_column *column = &shredder->columns[slot->first_column];
    struct span text = text_of(shredder, value);
    size_t start = column->values.length;

    if (slot->use == SCALAR_PARTITION && text.length == 0) {
        put_nulls(shredder, slot, slot->level - 1);
        return true;
    }
    if (slot->use != SCALAR_FIELD && slot->use != SCALAR_PARTITION &&
        slot->domain.type.kind == TYPE_STRING && !value_is_string(value))
        return false;
    if (!typed_write(&slot->domain, slot->use, text, &column->values))
        return false;
    end_value(column, start, typed_is_bytes(slot->domain.type), slot->level);
    return true;
}

static int shred(struct shredder *shredder, const struct slot *slot, struct span value,
                 bool is_lenient, struct error *err);

/* Sets the member of each of the slot's children. Of two with one name, the last counts. */
static void find_members(struct shredder *shredder, const struct slot *slot, struct span object)
{
    struct scan scan = scan_start(object);
    struct span key;
    struct span value;
    size_t hint = 0;

    for (size_t i = 0; i < slot->child_count; i++)
        shredder->members[slot->children[i].number] = (struct span){0};
    scan_object(&scan);
    while (scan_key(&scan, &key) && scan_value(&scan, &value)) {
        struct span name = value_text(key, &shredder->scratch);
        const struct slot *child = slot_child(slot, name, &hint);

        if (child && !child->copy_of)
            shredder->members[child->number] = value;
        /* Typed copies come last. */
        for (size_t i = slot->child_count; i-- > 0 && slot->children[i].copy_of;)
            if (span_equal(name, span_of(slot->children[i].copy_of)))
                shredder->members[slot->children[i].number] = value;
    }
}

static int shred_struct(struct shredder *shredder, const struct slot *slot, struct span object,
                        bool is_lenient, struct error *err)
{
    find_members(shredder, slot, object);
    for (size_t i = 0; i < slot->child_count; i++) {
        const struct slot *child = &slot->children[i];
        struct span value = shredder->members[child->number];
        bool is_statistics = child->copy_of && child->use != SCALAR_PARTITION;

        if (child->copy_of)
            value = slot_copied_value(value, &shredder->copied);
        if (shred(shredder, child, value, is_lenient || is_statistics, err) < 0)
            return -1;
    }
    return 0;
}

static int shred(struct shredder *shredder, const struct slot *slot, struct span value,
                 bool is_lenient, struct error *err)
{
    enum type_kind kind = slot->domain.type.kind;

    if (slot->fallback && value_is_null(value))
        value = span_of(slot->fallback);
    if (kind == TYPE_STRUCT && value_is_object(value))
        return shred_struct(shredder, slot, value, is_lenient, err);
    if (value_is_null(value)) {
        put_nulls(shredder, slot, slot->level - 1);
    } else if (kind == TYPE_MAP && value_is_object(value)) {
        shred_map(shredder, slot, value);
    } else if (kind == TYPE_ARRAY && value.data[0] == '[') {
        shred_list(shredder, slot, value);
    } else if (!typed_has_column(slot->domain.type) || !shred_scalar(shredder, slot, value)) {
        if (!is_lenient)
            return error_set(err, ERR_CORRUPT_LOG, "'%.200s' must be of type %s, not %.*s",
                             slot->name, data_type_text(slot->domain.type).text,
                             (int)MIN(value.length, 100), value.data);
        put_nulls(shredder, slot, slot->level - 1);
    }
    return 0;
}

int shredder_add(struct shredder *shredder, struct span body, struct error *err)
{
    shredder->rows++;
    return shred(shredder, shredder->action, body, false, err);
}

static const uint8_t *pad_levels(struct buf *levels, size_t count)
{
    size_t missing = count - levels->length;

    memset(buf_reserve(levels, missing), 0, missing);
    buf_commit(levels, missing);
    return (const uint8_t *)levels->data;
}

static struct parquet_batch batch_of(struct shredded_column *column, size_t rows)
{
    /* The columns of other actions have nothing yet. */
    size_t count = MAX(column->definition.length, rows);
    struct parquet_bytes *strings = (struct parquet_bytes *)column->strings.data;
    const char *at = buf_text(&column->values);
    struct parquet_batch batch = {
        .count = count,
        .repetition = pad_levels(&column->repetition, count),
        .definition = pad_levels(&column->definition, count),
        .value_count = column->value_count,
        .values.any = column->strings.length > 0 ? (const void *)strings : at,
    };

    batch.uniform = count == rows && memcmp(batch.definition, batch.definition + 1, count - 1) == 0;
    for (size_t i = 0; i < column->strings.length / sizeof(*strings); i++) {
        strings[i].data = at;
        at += strings[i].length;
    }
    return batch;
}

int shredder_write(struct shredder *shredder, struct parquet_writer *writer, struct error *err)
{
    for (size_t i = 0; shredder->rows > 0 && i < shredder->layout->root.column_count; i++) {
        struct parquet_batch batch = batch_of(&shredder->columns[i], shredder->rows);

        if (parquet_write(writer, i, &batch, err) < 0)
            return -1;
    }
    return 0;
}
