/* Records never move, and only their `ended_step` changes, so walking them takes no lock. The index
 * does change: the writer locks to change it, and readers lock to probe it. */
#include "proto/live_set.h"

#include <pthread.h>
#include <stdatomic.h>

#define FIRST_CHUNK_RECORDS 16U
#define CHUNKS_MAX 28
#define RECORDS_MAX (1U << 30)
#define PREFETCH_ENTRIES 8
#define COMPACT_BATCH_BYTES MIB
#define SLOTS_MIN 16
/* Below this, ended entries cost less than moving away from them. */
#define COMPACT_ENDED_MIN 64
#define NEVER UINT64_MAX

/* Records are referred to by number: their position plus one, with 0 for none. */
struct record {
    struct packed_entry entry;
    _Atomic uint64_t ended_step;
    uint32_t previous; /* the record that had this key before */
};

struct slot {
    uint32_t hash;
    uint32_t newest;
};

struct live_storage {
    atomic_size_t references;
    struct record *chunks[CHUNKS_MAX]; /* each twice as long as the one before */
    struct live_block *blocks;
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
    return live_entry_of(&record->entry);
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
    set->total -= record->entry.number;
    set->rows -= MAX(record->entry.rows, 0);
    set->uncounted -= record->entry.rows < 0;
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

static struct record *append_record(struct live_set *set, const struct packed_entry *entry)
{
    struct live_storage *storage = set->storage;
    unsigned chunk = chunk_of(set->appended);

    if (!storage->chunks[chunk])
        storage->chunks[chunk] =
            xreallocarray(NULL, (size_t)FIRST_CHUNK_RECORDS << chunk, sizeof(struct record));

    struct record *record = record_at(storage, ++set->appended);
    *record = (struct record){.entry = *entry, .ended_step = NEVER};
    set->memory_bytes += sizeof(*record);
    set->count++;
    set->total += entry->number;
    set->rows += MAX(entry->rows, 0);
    set->uncounted += entry->rows < 0;
    return record;
}

static void put_packed(struct live_set *set, const struct packed_entry *entry)
{
    struct live_storage *storage = set->storage;
    struct record *record = append_record(set, entry);
    struct slot *slot = find_slot(storage, entry_of(record).key, entry->hash);

    record->previous = slot->newest;
    if (!slot->newest)
        storage->key_count++;
    else if (is_live(record_at(storage, slot->newest), set->step + 1))
        end_record(set, record_at(storage, slot->newest));

    pthread_mutex_lock(&storage->index_lock);
    *slot = (struct slot){.hash = entry->hash, .newest = set->appended};
    pthread_mutex_unlock(&storage->index_lock);
}

bool live_set_put_batch(struct live_set *set, struct live_batch *batch)
{
    if (batch->count == 0)
        return true;
    if (set->appended + batch->count > RECORDS_MAX)
        return false;
    if (!set->storage) {
        set->storage = xcalloc(1, sizeof(*set->storage));
        atomic_init(&set->storage->references, 1);
        pthread_mutex_init(&set->storage->index_lock, NULL);
    }
    struct live_storage *storage = set->storage;
    set->memory_bytes += sizeof(*batch->block) + batch->block->length;
    batch->block->next = storage->blocks;
    storage->blocks = TAKE(batch->block);

    for (size_t i = 0; i < batch->count; i++) {
        if (storage->key_count >= storage->slot_count / 2)
            grow_index(set);
        /* In a large set each slot is a cache miss, which the entries before it can hide. */
        uint32_t ahead = batch->entries[MIN(i + PREFETCH_ENTRIES, batch->count - 1)].hash;
        __builtin_prefetch(&storage->slots[ahead & (storage->slot_count - 1)]);
        put_packed(set, &batch->entries[i]);
    }
    batch->count = batch->packed_count = 0;
    return true;
}

bool live_set_put(struct live_set *set, const struct live_entry *entry)
{
    CLEANUP(live_batch_done) struct live_batch batch = {0};

    if (!live_batch_add(&batch, entry))
        return false;
    live_batch_finish(&batch);
    return live_set_put_batch(set, &batch);
}

void live_set_remove(struct live_set *set, struct span key, struct span variant)
{
    uint32_t newest = set->storage ? find_slot(set->storage, key, live_key_hash(key))->newest : 0;

    if (!newest || newest > set->sealed)
        return;
    struct record *record = record_at(set->storage, newest);
    if (is_live(record, set->step + 1) && span_equal(entry_of(record).variant, variant))
        end_record(set, record);
}

/* Each entry fitted a batch once, so it does again: alone, if it is large. */
static struct live_set compacted(const struct live_set *set)
{
    CLEANUP(unpacker_done) struct unpacker unpacker = {0};
    CLEANUP(live_batch_done) struct live_batch batch = {0};
    struct live_set compact = {0};
    struct live_entry entry;

    for (size_t cursor = 0; live_set_next(set, &cursor, &entry);) {
        live_entry_unpack(&entry, &unpacker);
        if (batch.bytes.length < COMPACT_BATCH_BYTES && live_batch_add(&batch, &entry))
            continue;
        live_batch_finish(&batch);
        live_set_put_batch(&compact, &batch);
        live_batch_add(&batch, &entry);
    }
    live_batch_finish(&batch);
    live_set_put_batch(&compact, &batch);
    return compact;
}

void live_set_seal(struct live_set *set)
{
    uint32_t ended = set->appended - set->count;

    set->step++;
    if (ended > set->count && ended >= COMPACT_ENDED_MIN) {
        struct live_set compact = compacted(set);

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
    uint32_t hash = live_key_hash(key);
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
        struct live_block *block = storage->blocks;
        storage->blocks = block->next;
        free(block);
    }
    pthread_mutex_destroy(&storage->index_lock);
    free(storage->slots);
    free(storage);
}
