#include "proto/data/nesting.h"

#define MIXER UINT64_C(0x9E3779B97F4A7C15)

/* NULL if the two have no level in common. */
static const struct parquet_node *shared_group(const struct layout *layout, size_t left)
{
    const struct parquet_node *group = layout->columns[left]->node;

    while (group && group->first_column + group->column_count <= left + 1)
        group = group->parent;
    return group && group->definition_level > 0 ? group : NULL;
}

void nesting_start(struct nesting *nesting, const struct layout *layout, size_t column)
{
    *nesting = (struct nesting){
        .field = layout->columns[column],
        .with_previous.group = column > 0 ? shared_group(layout, column - 1) : NULL,
        .with_next.group = shared_group(layout, column),
    };
    for (const struct parquet_node *node = nesting->field->node; node; node = node->parent)
        if (node->repetition == PARQUET_REPEATED)
            nesting->item_levels[node->repetition_level] = node->definition_level;
}

/* Only changes are hashed, with their places, so that a uniform batch costs one step. */
static void trace_add(struct level_trace *at, const struct parquet_batch *batch)
{
    struct level_trace trace = *at;
    size_t count = batch->uniform ? 1 : batch->count;

    if (!trace.group)
        return;
    for (size_t i = 0; i < count; i++) {
        if (batch->repetition[i] > trace.group->repetition_level)
            continue;
        unsigned levels = (unsigned)batch->repetition[i] << 8 |
                          MIN(batch->definition[i], trace.group->definition_level);
        if (levels != trace.last) {
            trace.hash = (trace.hash ^ (trace.slots << 16 | levels)) * MIXER;
            trace.hash ^= trace.hash >> 32;
            trace.last = levels;
        }
        trace.slots++;
    }
    trace.slots += batch->count - count;
    *at = trace;
}

/* A slot that continues a list is an item of it, and so is the slot before. */
static bool lists_are_sound(const struct nesting *nesting, const struct parquet_batch *batch)
{
    uint8_t before = nesting->last_definition;
    bool sound = true;

    for (size_t i = 0; i < batch->count; i++) {
        sound &= MIN(before, batch->definition[i]) >= nesting->item_levels[batch->repetition[i]];
        before = batch->definition[i];
    }
    return sound;
}

int nesting_add(struct nesting *nesting, const struct parquet_batch *batch, struct error *err)
{
    if (nesting->field->node->repetition_level > 0 && !batch->uniform &&
        !lists_are_sound(nesting, batch))
        return error_set(err, ERR_UNREADABLE_PARQUET,
                         "the levels of column '%.300s' continue a list that is empty or null",
                         nesting->field->path);
    nesting->last_definition = batch->definition[batch->count - 1];
    trace_add(&nesting->with_previous, batch);
    trace_add(&nesting->with_next, batch);
    return 0;
}

int nesting_compare(const struct nesting *left, const struct nesting *right, struct error *err)
{
    if (left->with_next.slots == right->with_previous.slots &&
        left->with_next.hash == right->with_previous.hash)
        return 0;
    return error_set(err, ERR_UNREADABLE_PARQUET,
                     "the levels of columns '%.300s' and '%.300s' disagree about what holds both",
                     left->field->path, right->field->path);
}
