#include "proto/data/nesting.h"

#include "lib/parquet/batch_check.h"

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
}

/* Whether every slot has the group, which is in no list. */
static bool is_always_present(const struct parquet_node *group, const struct parquet_batch *batch)
{
    uint8_t lowest = UINT8_MAX;

    if (group->repetition_level > 0)
        return false;
    for (size_t i = 0; i < batch->count; i++)
        lowest = MIN(lowest, batch->definition[i]);
    return lowest >= group->definition_level;
}

/* Only changes are hashed, with their places, so that a run of equal levels costs one step. It has
 * no branch, since levels cannot be predicted. */
static inline void trace_run(struct level_trace *trace, unsigned levels, size_t count)
{
    uint64_t counts = count > 0 ? UINT64_MAX : 0, differs = levels != trace->last ? UINT64_MAX : 0;
    uint64_t hash = (trace->slots << 16 | levels) * MIXER;

    trace->hash += (hash ^ hash >> 32) * MIXER & counts & differs;
    trace->last ^= (trace->last ^ levels) & counts;
    trace->slots += count;
}

static void trace_add(struct level_trace *at, const struct parquet_batch *batch)
{
    const struct parquet_node *group = at->group;
    struct level_trace trace = *at;

    if (!group)
        return;
    if (batch->uniform)
        trace_run(&trace, MIN(batch->definition[0], group->definition_level), batch->count);
    else if (is_always_present(group, batch))
        trace_run(&trace, group->definition_level, count_level(batch->repetition, batch->count, 0));
    else
        for (size_t i = 0; i < batch->count; i++)
            trace_run(&trace,
                      (unsigned)batch->repetition[i] << 8 |
                          MIN(batch->definition[i], group->definition_level),
                      batch->repetition[i] <= group->repetition_level);
    *at = trace;
}

int nesting_add(struct nesting *nesting, const struct parquet_batch *batch, struct error *err)
{
    if (nesting->field->node->repetition_level > 0 && !batch->uniform &&
        !levels_continue_soundly(nesting->field->node, batch, nesting->last_definition))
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
