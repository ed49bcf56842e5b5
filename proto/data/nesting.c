#include "proto/data/nesting.h"

#include "lib/parquet/batch.h"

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
    XXH64_reset(&nesting->with_previous.levels, 0);
    XXH64_reset(&nesting->with_next.levels, 0);
}

static void trace_add(struct level_trace *trace, const struct parquet_node *leaf,
                      const struct parquet_batch *batch)
{
    uint16_t levels[PARQUET_BATCH_SLOTS_MAX];
    const size_t count = batch->count;
    size_t kept = 0;

    if (!trace->group)
        return;

    const uint8_t repeated = trace->group->repetition_level;
    const uint8_t present = trace->group->definition_level;

    assert(count <= ARRAY_LEN(levels));
    for (size_t i = 0; i < count; i++)
        levels[i] = (uint16_t)(batch->repetition[i] << 8 | MIN(batch->definition[i], present));
    /* Further items of lists inside the group do not concern it. */
    if (leaf->repetition_level == repeated)
        kept = count;
    else
        for (size_t i = 0; i < count; i++) {
            levels[kept] = levels[i];
            kept += batch->repetition[i] <= repeated;
        }
    XXH64_update(&trace->levels, levels, kept * sizeof(*levels));
}

int nesting_add(struct nesting *nesting, const struct parquet_batch *batch, struct error *err)
{
    if (nesting->field->node->repetition_level > 0 && !batch->uniform &&
        !levels_continue_soundly(nesting->field->node, batch, nesting->last_definition))
        return error_set(err, ERR_UNREADABLE_PARQUET,
                         "the levels of column '%.300s' continue a list that is empty or null",
                         nesting->field->path);
    nesting->last_definition = batch->definition[batch->count - 1];
    trace_add(&nesting->with_previous, nesting->field->node, batch);
    if (nesting->with_next.group == nesting->with_previous.group)
        nesting->with_next = nesting->with_previous;
    else
        trace_add(&nesting->with_next, nesting->field->node, batch);
    return 0;
}

int nesting_compare(const struct nesting *left, const struct nesting *right, struct error *err)
{
    if (XXH64_digest(&left->with_next.levels) == XXH64_digest(&right->with_previous.levels))
        return 0;
    return error_set(err, ERR_UNREADABLE_PARQUET,
                     "the levels of columns '%.300s' and '%.300s' disagree about what holds both",
                     left->field->path, right->field->path);
}
