/* Records never move, and only their `ended_step` changes, so walking them takes no lock. The index
 * does change: the writer locks to change it, and readers lock to probe it. */
#include "proto/live_set.h"

#include <pthread.h>
#include <stdatomic.h>

#include "lib/map.h"

#define FIRST_CHUNK_RECORDS 16U
#define CHUNKS_MAX 28
#define RECORDS_MAX (1U << 30)
#define ENTRY_BYTES_MAX (1U << 30)
#define BLOCK_BYTES_MIN KIB
#define BLOCK_BYTES_MAX MIB
#define SLOTS_MIN 16
/* Below this, ended entries cost less than moving away from them. */
#define COMPACT_ENDED_MIN 64
#define NEVER UINT64_MAX

/* Records are referred to by number: their position plus one, with 0 for none. */
struct record {
    const char *bytes; /* the body, the variant, then the key unless the body holds it */
    int64_t number;
    int64_t rows;
    _Atomic uint64_t ended_step;
    uint32_t body_length;
    uint32_t variant_length;
    uint32_t key_offset;
    uint32_t key_length;
    uint32_t previous; /* the record that had this key before */
};

struct slot {
    uint32_t hash;
    uint32_t newest;
};

struct block {
    struct block *next;
    size_t capacity;
    size_t used;
    char bytes[];
};

struct live_storage {
    atomic_size_t references;
    struct record *chunks[CHUNKS_MAX]; /* each twice as long as the one before */
    struct block *blocks;
    pthread_mutex_t index_lock;
    struct slot *slots; /* open addressing, at most half full */
    size_t slot_count;
    size_t key_count;
};

static unsigned chunk_of(uint32_t position)
{
    return 31U - (unsigned)__builtin_clz(position / FIRST_CHUNK_RECORDS + 1);
}

static struct record *record_at(const struct live_storage *storage, uint32_t number)
{
    uint32_t position = number - 1;
    unsigned chunk = chunk_of(position);

    return &storage->chunks[chunk][position - FIRST_CHUNK_RECORDS * (BIT(chunk) - 1)];
}

static struct live_entry entry_of(const struct record *record)
{
    return (struct live_entry){
        .key = {record->bytes + record->key_offset, record->key_length},
        .variant = {record->bytes + record->body_length, record->variant_length},
        .body = {record->bytes, record->body_length},
        .number = record->number,
        .rows = record->rows,
    };
}

/* A change marks a record with the step that sealing will start, which no older copy reaches. */
static bool is_live(const struct record *record, uint64_t step)
{
    return atomic_load_explicit(&record->ended_step, memory_order_relaxed) > step;
}

static void end_record(struct live_set *set, struct record *record)
{
    atomic_store_explicit(&record->ended_step, set->step + 1, memory_order_relaxed);
    set->count--;
    set->total -= record->number;
    set->rows -= MAX(record->rows, 0);
    set->uncounted -= record->rows < 0;
}

static uint32_t hash_key(struct span key)
{
    return (uint32_t)hash_bytes(key.data, key.length);
}

/* The slot of `key`, or the free one where it belongs. */
static struct slot *find_slot(const struct live_storage *storage, struct span key, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct slot *slot = &storage->slots[at & (storage->slot_count - 1)];
        if (!slot->newest ||
            (slot->hash == hash && span_equal(entry_of(record_at(storage, slot->newest)).key, key)))
            return slot;
    }
}

static void grow_index(struct live_set *set)
{
    struct live_storage *storage = set->storage;
    size_t count = MAX(storage->slot_count * 2, SLOTS_MIN);
    struct slot *slots = xcalloc(count, sizeof(*slots));
    struct slot *old = storage->slots;

    for (size_t i = 0; i < storage->slot_count; i++) {
        if (!old[i].newest)
            continue;
        size_t at = old[i].hash & (count - 1);
        while (slots[at].newest)
            at = (at + 1) & (count - 1);
        slots[at] = old[i];
    }
    set->memory_bytes += (count - storage->slot_count) * sizeof(*slots);

    pthread_mutex_lock(&storage->index_lock);
    storage->slots = slots;
    storage->slot_count = count;
    pthread_mutex_unlock(&storage->index_lock);
    free(old);
}

static char *allocate_bytes(struct live_set *set, size_t length)
{
    struct block *block = set->storage->blocks;

    if (!block || block->capacity - block->used < length) {
        size_t usual = block ? MIN(block->capacity * 2, BLOCK_BYTES_MAX) : BLOCK_BYTES_MIN;
        size_t capacity = MAX(usual, length);

        block = xmalloc(sizeof(*block) + capacity);
        *block = (struct block){.next = set->storage->blocks, .capacity = capacity};
        set->storage->blocks = block;
        set->memory_bytes += capacity;
    }
    block->used += length;
    return block->bytes + block->used - length;
}

static char *copy_span(char *to, struct span from)
{
    return from.length > 0 ? mempcpy(to, from.data, from.length) : to;
}

static struct record *append_record(struct live_set *set, const struct live_entry *entry)
{
    struct live_storage *storage = set->storage;
    unsigned chunk = chunk_of(set->appended);
    size_t key_offset = (uintptr_t)entry->key.data - (uintptr_t)entry->body.data;
    bool key_in_body = key_offset < entry->body.length;
    size_t length = entry->body.length + entry->variant.length;
    char *bytes = allocate_bytes(set, length + (key_in_body ? 0 : entry->key.length));
    char *end = copy_span(copy_span(bytes, entry->body), entry->variant);

    if (!key_in_body)
        copy_span(end, entry->key);
    if (!storage->chunks[chunk])
        storage->chunks[chunk] =
            xreallocarray(NULL, (size_t)FIRST_CHUNK_RECORDS << chunk, sizeof(struct record));

    struct record *record = record_at(storage, ++set->appended);
    *record = (struct record){
        .bytes = bytes,
        .number = entry->number,
        .rows = entry->rows,
        .ended_step = NEVER,
        .body_length = (uint32_t)entry->body.length,
        .variant_length = (uint32_t)entry->variant.length,
        .key_offset = (uint32_t)(key_in_body ? key_offset : length),
        .key_length = (uint32_t)entry->key.length,
    };
    set->memory_bytes += sizeof(*record);
    set->count++;
    set->total += entry->number;
    set->rows += MAX(entry->rows, 0);
    set->uncounted += entry->rows < 0;
    return record;
}

bool live_set_put(struct live_set *set, const struct live_entry *entry)
{
    if (set->appended >= RECORDS_MAX ||
        entry->body.length + entry->variant.length + entry->key.length > ENTRY_BYTES_MAX)
        return false;
    if (!set->storage) {
        set->storage = xcalloc(1, sizeof(*set->storage));
        atomic_init(&set->storage->references, 1);
        pthread_mutex_init(&set->storage->index_lock, NULL);
    }
    struct live_storage *storage = set->storage;
    if (storage->key_count >= storage->slot_count / 2)
        grow_index(set);

    uint32_t hash = hash_key(entry->key);
    /* In a large set the slot is a cache miss, which copying the entry can hide. */
    __builtin_prefetch(&storage->slots[hash & (storage->slot_count - 1)]);
    struct record *record = append_record(set, entry);
    struct slot *slot = find_slot(storage, entry->key, hash);

    record->previous = slot->newest;
    if (!slot->newest)
        storage->key_count++;
    else if (is_live(record_at(storage, slot->newest), set->step + 1))
        end_record(set, record_at(storage, slot->newest));

    pthread_mutex_lock(&storage->index_lock);
    *slot = (struct slot){.hash = hash, .newest = set->appended};
    pthread_mutex_unlock(&storage->index_lock);
    return true;
}

void live_set_remove(struct live_set *set, struct span key, struct span variant)
{
    uint32_t newest = set->storage ? find_slot(set->storage, key, hash_key(key))->newest : 0;

    if (!newest || newest > set->sealed)
        return;
    struct record *record = record_at(set->storage, newest);
    if (is_live(record, set->step + 1) && span_equal(entry_of(record).variant, variant))
        end_record(set, record);
}

void live_set_seal(struct live_set *set)
{
    uint32_t ended = set->appended - set->count;

    set->step++;
    if (ended > set->count && ended >= COMPACT_ENDED_MIN) {
        struct live_set compact = {0};
        struct live_entry entry;

        for (size_t cursor = 0; live_set_next(set, &cursor, &entry);)
            live_set_put(&compact, &entry);
        live_set_done(set);
        *set = compact;
    }
    set->sealed = set->appended;
}

bool live_set_find(const struct live_set *set, struct span key, struct live_entry *ret_entry)
{
    struct live_storage *storage = set->storage;

    if (set->count == 0)
        return false;
    uint32_t hash = hash_key(key);
    pthread_mutex_lock(&storage->index_lock);
    uint32_t number = find_slot(storage, key, hash)->newest;
    pthread_mutex_unlock(&storage->index_lock);

    while (number > set->appended)
        number = record_at(storage, number)->previous;
    if (!number || !is_live(record_at(storage, number), set->step))
        return false;
    *ret_entry = entry_of(record_at(storage, number));
    return true;
}

bool live_set_next(const struct live_set *set, size_t *cursor, struct live_entry *ret_entry)
{
    while (*cursor < set->appended) {
        const struct record *record = record_at(set->storage, (uint32_t)(++*cursor));
        if (is_live(record, set->step)) {
            *ret_entry = entry_of(record);
            return true;
        }
    }
    return false;
}

struct live_set live_set_share(const struct live_set *set)
{
    if (set->storage)
        atomic_fetch_add(&set->storage->references, 1);
    return *set;
}

void live_set_done(struct live_set *set)
{
    struct live_storage *storage = set->storage;

    *set = (struct live_set){0};
    if (!storage || atomic_fetch_sub(&storage->references, 1) > 1)
        return;
    for (size_t i = 0; i < CHUNKS_MAX; i++)
        free(storage->chunks[i]);
    while (storage->blocks) {
        struct block *block = storage->blocks;
        storage->blocks = block->next;
        free(block);
    }
    pthread_mutex_destroy(&storage->index_lock);
    free(storage->slots);
    free(storage);
}
