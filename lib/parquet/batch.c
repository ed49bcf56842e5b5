#include "lib/parquet/batch.h"

#include "lib/clock.h"

/* Counts that fit a byte are added many at a time. */
#define BLOCK_LEVELS 240
#define JULIAN_DAY_OF_EPOCH 2440588

int64_t parquet_int96_micros(const struct parquet_int96 *value)
{
    int64_t days = (int64_t)(int32_t)load_u32(value->bytes + 8) - JULIAN_DAY_OF_EPOCH;
    int64_t nanos;

    memcpy(&nanos, value->bytes, sizeof(nanos));
    /* Spark wraps around when it writes the farthest dates, and wrapping again restores them. */
    return (int64_t)((uint64_t)days * (uint64_t)US_PER_DAY +
                     (uint64_t)(nanos / 1000 - (nanos % 1000 < 0)));
}

size_t count_level(const uint8_t *levels, size_t count, uint8_t level)
{
    size_t found = 0;

    for (size_t start = 0; start < count; start += BLOCK_LEVELS) {
        size_t end = MIN(start + BLOCK_LEVELS, count);
        uint8_t in_block = 0;

        for (size_t i = start; i < end; i++)
            in_block += levels[i] == level;
        found += in_block;
    }
    return found;
}

bool levels_continue_soundly(const struct parquet_node *leaf, const struct parquet_batch *batch,
                             uint8_t previous)
{
    const uint8_t *repetition = batch->repetition, *definition = batch->definition;
    uint8_t faulty = 0;

    for (const struct parquet_node *node = leaf; node->parent; node = node->parent) {
        uint8_t continues = node->repetition_level, present = node->definition_level;

        if (node->repetition != PARQUET_REPEATED)
            continue;
        faulty |= repetition[0] == continues && MIN(definition[0], previous) < present;
        for (size_t i = 1; i < batch->count; i++)
            faulty |= (repetition[i] == continues) &
                      ((definition[i] < present) | (definition[i - 1] < present));
    }
    return !faulty;
}

static uint8_t highest_level(const uint8_t *levels, size_t count)
{
    uint8_t highest = 0;

    for (size_t i = 0; i < count; i++)
        highest = MAX(highest, levels[i]);
    return highest;
}

static bool levels_fit(const struct parquet_node *leaf, const struct parquet_batch *batch,
                       uint8_t previous)
{
    return highest_level(batch->repetition, batch->count) <= leaf->repetition_level &&
           highest_level(batch->definition, batch->count) <= leaf->definition_level &&
           levels_continue_soundly(leaf, batch, previous);
}

static int check_values(const struct parquet_node *leaf, const struct parquet_batch *batch,
                        struct error *err)
{
    size_t count = batch->value_count;

    if (leaf->type == PARQUET_BOOLEAN && count_level(batch->values.booleans, count, 0) +
                                                 count_level(batch->values.booleans, count, 1) !=
                                             count)
        return error_set(err, ERR_INVALID_ARGUMENT, "a boolean is neither 0 nor 1");
    for (size_t i = 0; leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY && i < count; i++)
        if (batch->values.bytes[i].length != (size_t)leaf->type_length)
            return error_set(err, ERR_INVALID_ARGUMENT, "a value has %zu bytes instead of %d",
                             batch->values.bytes[i].length, (int)leaf->type_length);
    return 0;
}

int batch_check(const struct parquet_node *leaf, const struct parquet_batch *batch,
                uint8_t *last_definition, struct error *err)
{
    uint8_t highest = leaf->definition_level;

    if (batch->uniform ? batch->definition[0] > highest
                       : !levels_fit(leaf, batch, *last_definition))
        return error_set(err, ERR_INVALID_ARGUMENT, "a slot has levels that cannot occur there");

    size_t defined = !batch->uniform ? count_level(batch->definition, batch->count, highest)
                     : batch->definition[0] == highest ? batch->count
                                                       : 0;

    if (defined != batch->value_count)
        return error_set(err, ERR_INVALID_ARGUMENT, "the levels call for %zu values, not %zu",
                         defined, batch->value_count);
    *last_definition = batch->definition[batch->uniform ? 0 : batch->count - 1];
    return check_values(leaf, batch, err);
}
