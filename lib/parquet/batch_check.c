#include "lib/parquet/batch_check.h"

#include "lib/parquet/bits.h"

#define EACH_BYTE UINT64_C(0x0101010101010101)

size_t count_level(const uint8_t *levels, size_t count, uint8_t level)
{
    size_t found = 0, at = 0;

    for (; at + 8 <= count; at += 8) {
        uint64_t word = load_u64(levels + at) ^ level * EACH_BYTE;
        uint64_t nonzero = (((word & 0x7f * EACH_BYTE) + 0x7f * EACH_BYTE) | word) >> 7 & EACH_BYTE;

        found += 8 - (nonzero * EACH_BYTE >> 56);
    }
    for (; at < count; at++)
        found += levels[at] == level;
    return found;
}

static bool levels_fit(const struct parquet_node *leaf, const struct parquet_batch *batch,
                       uint8_t previous)
{
    /* A further item of a repeated node needs the node to be present, here and in the slot before.
     * No definition level reaches UINT8_MAX. */
    uint8_t needed[UINT8_MAX + 1];
    bool faulty = false;

    memset(needed, UINT8_MAX, sizeof(needed));
    needed[0] = 0;
    for (const struct parquet_node *node = leaf; node->parent; node = node->parent)
        if (node->repetition == PARQUET_REPEATED)
            needed[node->repetition_level] = node->definition_level;
    for (size_t i = 0; i < batch->count; i++) {
        uint8_t level = batch->definition[i];

        faulty |= level > leaf->definition_level;
        faulty |= MIN(level, previous) < needed[batch->repetition[i]];
        previous = level;
    }
    return !faulty;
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
