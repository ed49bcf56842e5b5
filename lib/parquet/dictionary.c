#include "lib/parquet/dictionary.h"

#include "lib/parquet/batch.h"

#define SLOTS_MIN 64
#define RUN_VALUES 64
#define CACHED_ENTRIES 4096
#define ODD_CONSTANT UINT64_C(0x9e3779b97f4a7c15)

void dictionary_done(struct dictionary *dictionary)
{
    buf_done(&dictionary->plain);
    free(dictionary->offsets);
    free(dictionary->slots);
    free(dictionary->numbers);
    *dictionary = (struct dictionary){.leaf = dictionary->leaf, .seed = dictionary->seed};
}

size_t dictionary_memory(const struct dictionary *dictionary)
{
    return dictionary->plain.length + dictionary->slot_count * sizeof(*dictionary->slots) +
           dictionary->number_count * sizeof(*dictionary->numbers) +
           (dictionary->offsets ? dictionary->count * sizeof(*dictionary->offsets) : 0);
}

static bool has_byte_arrays(const struct dictionary *dictionary)
{
    return dictionary->leaf->type >= PARQUET_BYTE_ARRAY;
}

static inline uint64_t mix(uint64_t a, uint64_t b)
{
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* With the length, these tell apart all values of up to 16 bytes. */
struct ends {
    uint64_t first, last;
};

SPECIALISED struct ends ends_of(const char *data, size_t length)
{
    const uint8_t *at = (const uint8_t *)data;

    if (length >= 8)
        return (struct ends){load_u64(at), load_u64(at + length - 8)};
    if (length >= 4)
        return (struct ends){load_u32(at), load_u32(at + length - 4)};
    if (length > 0)
        return (struct ends){at[0] | (uint64_t)at[length / 2] << 8, at[length - 1]};
    return (struct ends){0, 0};
}

SPECIALISED uint32_t hash_of(struct parquet_bytes value, struct ends ends, uint64_t seed)
{
    uint64_t state = seed + value.length * ODD_CONSTANT;

    for (size_t at = 8; at + 8 < value.length; at += 8)
        state = mix(state ^ load_u64(value.data + at), ODD_CONSTANT);
    return (uint32_t)mix(mix(state ^ ends.first, ~seed ^ ends.last), ODD_CONSTANT);
}

/* `size` is 0 for byte arrays. */
SPECIALISED struct parquet_bytes entry_at(const struct dictionary *dictionary, size_t index,
                                          size_t size)
{
    if (size > 0)
        return (struct parquet_bytes){dictionary->plain.data + index * size, size};

    size_t prefix = dictionary->leaf->type == PARQUET_BYTE_ARRAY ? sizeof(uint32_t) : 0;
    size_t start = dictionary->offsets[index] + prefix;

    return (struct parquet_bytes){dictionary->plain.data + start,
                                  dictionary->offsets[index + 1] - start};
}

SPECIALISED bool is_same(struct parquet_bytes entry, struct parquet_bytes value, struct ends ends)
{
    if (entry.length != value.length)
        return false;

    struct ends held = ends_of(entry.data, value.length);

    return held.first == ends.first && held.last == ends.last &&
           (value.length <= 16 || memcmp(entry.data + 8, value.data + 8, value.length - 16) == 0);
}

/* A small table is kept sparse, since a collision costs a mispredicted branch. */
static size_t entries_max(size_t slot_count)
{
    return slot_count <= 8192 ? slot_count / 4 : slot_count / 2;
}

static void grow(struct dictionary *dictionary)
{
    size_t count = MAX(dictionary->slot_count * 2, SLOTS_MIN);
    struct dictionary_slot *slots = xcalloc(count, sizeof(*slots));

    for (size_t i = 0; i < dictionary->slot_count; i++) {
        size_t at = dictionary->slots[i].hash & (count - 1);

        if (dictionary->slots[i].number == 0)
            continue;
        while (slots[at].number != 0)
            at = (at + 1) & (count - 1);
        slots[at] = dictionary->slots[i];
    }
    free(dictionary->slots);
    dictionary->slots = slots;
    dictionary->slot_count = count;
    if (has_byte_arrays(dictionary)) {
        dictionary->offsets =
            xreallocarray(dictionary->offsets, entries_max(count) + 1, sizeof(uint32_t));
        dictionary->offsets[0] = 0;
    }
}

static uint32_t insert(struct dictionary *dictionary, struct dictionary_slot *slot, uint32_t hash,
                       struct parquet_bytes value)
{
    uint32_t length = (uint32_t)value.length;
    uint32_t index = (uint32_t)dictionary->count++;

    *slot = (struct dictionary_slot){hash, index + 1};
    if (dictionary->leaf->type == PARQUET_BYTE_ARRAY)
        buf_append(&dictionary->plain, &length, sizeof(length));
    buf_append(&dictionary->plain, value.data, value.length);
    if (dictionary->offsets)
        dictionary->offsets[index + 1] = (uint32_t)dictionary->plain.length;
    if (dictionary->count == entries_max(dictionary->slot_count))
        grow(dictionary);
    return index;
}

SPECIALISED struct dictionary_slot *slot_at(const struct dictionary *dictionary, size_t at)
{
    return &dictionary->slots[at & (dictionary->slot_count - 1)];
}

SPECIALISED uint32_t index_of(struct dictionary *dictionary, struct parquet_bytes value,
                              uint32_t hash, size_t size)
{
    struct ends ends = ends_of(value.data, value.length);

    for (size_t at = hash;; at++) {
        struct dictionary_slot *slot = slot_at(dictionary, at);

        if (slot->number == 0)
            return insert(dictionary, slot, hash, value);
        if (slot->hash == hash &&
            is_same(entry_at(dictionary, slot->number - 1, size), value, ends))
            return slot->number - 1;
    }
}

SPECIALISED struct parquet_bytes value_at(const void *values, size_t at, size_t size)
{
    if (size == 0)
        return ((const struct parquet_bytes *)values)[at];
    return (struct parquet_bytes){(const char *)values + at * size, size};
}

/* A lookup in a large dictionary misses the cache twice, at its slot and at its entry. So a run of
 * values takes each step together. `places` picks the values, or is NULL for all in turn. */
SPECIALISED void add_values(struct dictionary *dictionary, const void *values,
                            const uint32_t *places, size_t count, size_t size,
                            uint32_t *ret_indices)
{
    for (size_t first = 0; first < count; first += RUN_VALUES) {
        size_t length = MIN(count - first, RUN_VALUES);
        struct parquet_bytes run[RUN_VALUES];
        uint32_t hashes[RUN_VALUES];

        for (size_t i = 0; i < length; i++) {
            run[i] = value_at(values, places ? places[first + i] : first + i, size);
            hashes[i] = hash_of(run[i], ends_of(run[i].data, run[i].length), dictionary->seed);
            __builtin_prefetch(slot_at(dictionary, hashes[i]));
        }
        for (size_t i = 0; size > 0 && dictionary->count > CACHED_ENTRIES && i < length; i++)
            __builtin_prefetch(
                entry_at(dictionary, MAX(slot_at(dictionary, hashes[i])->number, 1) - 1, size)
                    .data);
        for (size_t i = 0; i < length; i++)
            ret_indices[first + i] = index_of(
                dictionary, (struct parquet_bytes){run[i].data, size ? size : run[i].length},
                hashes[i], size);
    }
}

static void add_any_values(struct dictionary *dictionary, const void *values,
                           const uint32_t *places, size_t count, uint32_t *ret_indices)
{
    if (dictionary->slot_count == 0)
        grow(dictionary);
    if (has_byte_arrays(dictionary))
        add_values(dictionary, values, places, count, 0, ret_indices);
    else if (fixed_value_size(dictionary->leaf->type) == sizeof(uint32_t))
        add_values(dictionary, values, places, count, sizeof(uint32_t), ret_indices);
    else
        add_values(dictionary, values, places, count, sizeof(uint64_t), ret_indices);
}

void dictionary_add(struct dictionary *dictionary, const void *values, size_t count,
                    uint32_t *ret_indices)
{
    add_any_values(dictionary, values, NULL, count, ret_indices);
}

void dictionary_add_indexed(struct dictionary *dictionary, const struct parquet_batch *batch,
                            size_t first, size_t count, uint32_t *ret_indices)
{
    const uint32_t *indices = batch->dictionary.indices + first;
    const char *values =
        (const char *)batch->values.any + first * fixed_value_size(dictionary->leaf->type);
    uint32_t places[DICTIONARY_INDEXED_MAX] = {0};
    size_t unmet = 0;

    assert(count > 0 && count <= DICTIONARY_INDEXED_MAX);
    if (dictionary->source_serial != batch->dictionary.serial) {
        free(dictionary->numbers);
        dictionary->numbers = xcalloc(batch->dictionary.count, sizeof(*dictionary->numbers));
        dictionary->number_count = batch->dictionary.count;
        dictionary->source_serial = batch->dictionary.serial;
    }

    uint32_t *numbers = dictionary->numbers;

    /* Whether an entry is new cannot be predicted, so their places are listed without a branch. */
    for (size_t i = 0; i < count; i++) {
        uint32_t is_new = numbers[indices[i]] == 0;

        places[unmet] = (uint32_t)i;
        unmet += is_new;
        numbers[indices[i]] += is_new;
    }
    add_any_values(dictionary, values, places, unmet, ret_indices);
    for (size_t i = 0; i < unmet; i++)
        numbers[indices[places[i]]] = ret_indices[i] + 1;
    for (size_t i = 0; i < count; i++)
        ret_indices[i] = numbers[indices[i]] - 1;
}

void dictionary_get(const struct dictionary *dictionary, const uint32_t *indices, size_t count,
                    void *ret_values)
{
    size_t size = fixed_value_size(dictionary->leaf->type);

    for (size_t i = 0; i < count; i++) {
        if (has_byte_arrays(dictionary))
            ((struct parquet_bytes *)ret_values)[i] = entry_at(dictionary, indices[i], 0);
        else
            memcpy((char *)ret_values + i * size, entry_at(dictionary, indices[i], size).data,
                   size);
    }
}
