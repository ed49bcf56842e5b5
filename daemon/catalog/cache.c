#include "daemon/catalog/cache.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

#include "lib/map.h"

/* Readers come back for the version that they were just told of. Such a snapshot shares its files
 * with the head, and so costs next to nothing. */
#define PAST_HEADS_MAX 64

struct entry {
    TAILQ_ENTRY(entry) link;
    char *key;                /* the location for a head, else as version_key() */
    struct table_state state; /* no snapshot during the first load */
    struct table_state *past; /* the heads before it, the oldest first */
    size_t past_count;
    size_t past_capacity;
    size_t bytes;
    /* The same while `state` only moves forward through one log. */
    uint64_t lineage;
    bool held; /* a thread is loading or advancing it */
};

struct snapshot_cache {
    size_t budget_bytes;
    _Atomic uint64_t hits, misses;
    pthread_mutex_t lock; /* guards what follows; never held during I/O or replay */
    pthread_cond_t released;
    struct map entries;
    TAILQ_HEAD(, entry) by_use; /* the least recent first */
    size_t bytes;
    uint64_t lineages;
    uint64_t evictions;
};

/* A copy of an entry; lineage 0 if there is none. */
struct view {
    struct table_state state;
    uint64_t lineage;
};

static void view_done(struct view *view)
{
    table_state_done(&view->state);
}

struct snapshot_cache *cache_new(size_t budget_bytes)
{
    struct snapshot_cache *cache = xcalloc(1, sizeof(*cache));

    cache->budget_bytes = budget_bytes;
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->released, NULL);
    TAILQ_INIT(&cache->by_use);
    return cache;
}

struct cache_stats cache_stats(struct snapshot_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    struct cache_stats stats = {.bytes = cache->bytes,
                                .budget_bytes = cache->budget_bytes,
                                .entries = cache->entries.count,
                                .hits = cache->hits,
                                .misses = cache->misses,
                                .evictions = cache->evictions};
    pthread_mutex_unlock(&cache->lock);
    return stats;
}

/* A view that was replayed just now has no lineage yet. */
static void count_load(struct snapshot_cache *cache, const struct view *view)
{
    if (view->lineage == 0)
        cache->misses++;
    else
        cache->hits++;
}

/* With the lock held. */
static void unlink_entry(struct snapshot_cache *cache, struct entry *entry)
{
    map_remove(&cache->entries, entry->key);
    TAILQ_REMOVE(&cache->by_use, entry, link);
    cache->bytes -= entry->bytes;
}

static void forget_past(struct table_state *past, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_state_done(&past[i]);
    free(past);
}

static void entry_free(struct entry *entry)
{
    forget_past(entry->past, entry->past_count);
    table_state_done(&entry->state);
    free(entry->key);
    free(entry);
}

void cache_free(struct snapshot_cache *cache)
{
    size_t cursor = 0;

    if (!cache)
        return;
    for (struct entry *entry; (entry = map_next(&cache->entries, &cursor));)
        entry_free(entry);
    map_done(&cache->entries);
    free(cache);
}

/* With the lock held. */
static struct view use_entry(struct snapshot_cache *cache, struct entry *entry)
{
    if (!entry || !entry->state.snapshot)
        return (struct view){0};
    TAILQ_REMOVE(&cache->by_use, entry, link);
    TAILQ_INSERT_TAIL(&cache->by_use, entry, link);
    snapshot_ref(entry->state.snapshot);
    return (struct view){entry->state, entry->lineage};
}

static struct view look(struct snapshot_cache *cache, const char *key)
{
    pthread_mutex_lock(&cache->lock);
    struct view view = use_entry(cache, map_get(&cache->entries, key));
    pthread_mutex_unlock(&cache->lock);
    return view;
}

/* Waits for the sole right to change an entry. */
static struct entry *hold(struct snapshot_cache *cache, const char *key, struct view *ret_view)
{
    struct entry *entry = NULL;

    pthread_mutex_lock(&cache->lock);
    while ((entry = map_get(&cache->entries, key)) && entry->held)
        pthread_cond_wait(&cache->released, &cache->lock);
    if (!entry) {
        entry = xcalloc(1, sizeof(*entry));
        entry->key = xstrdup(key);
        map_put(&cache->entries, key, entry);
        TAILQ_INSERT_TAIL(&cache->by_use, entry, link);
    }
    entry->held = true;
    *ret_view = use_entry(cache, entry);
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

/* Takes out one entry if the cache is over its budget. */
static struct entry *pick_victim(struct snapshot_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    struct entry *victim = cache->bytes > cache->budget_bytes ? TAILQ_FIRST(&cache->by_use) : NULL;
    while (victim && victim->held)
        victim = TAILQ_NEXT(victim, link);
    if (victim && !TAILQ_NEXT(victim, link))
        victim = NULL;
    if (victim) {
        unlink_entry(cache, victim);
        cache->evictions++;
    }
    pthread_mutex_unlock(&cache->lock);
    return victim;
}

/* With the lock held. Takes the entry's snapshot. */
static void retire_head(struct entry *entry)
{
    if (entry->past_count == PAST_HEADS_MAX) {
        table_state_done(&entry->past[0]);
        memmove(entry->past, entry->past + 1, --entry->past_count * sizeof(*entry->past));
    }
    entry->past =
        array_grow(entry->past, entry->past_count, &entry->past_capacity, sizeof(*entry->past));
    entry->past[entry->past_count++] =
        (struct table_state){TAKE(entry->state.snapshot), entry->state.anchor};
}

/* Stores `view` in a held entry, or drops the entry if the view has no snapshot. A view of lineage
 * 0 starts a new one. Snapshots are freed outside the lock, as a large one takes a while. */
static void release(struct snapshot_cache *cache, struct entry *entry, const struct view *view)
{
    struct entry old = {0};
    size_t bytes = view->state.snapshot ? snapshot_memory(view->state.snapshot) : 0;

    pthread_mutex_lock(&cache->lock);
    unlink_entry(cache, entry);
    if (view->state.snapshot) {
        /* A snapshot that is smaller than the last has moved its files elsewhere. */
        if (view->lineage == 0 || bytes < entry->bytes) {
            old = *entry;
            entry->past = NULL;
            entry->past_count = entry->past_capacity = 0;
        } else if (entry->state.snapshot != view->state.snapshot) {
            retire_head(entry);
        } else {
            old.state = entry->state;
        }
        entry->state = view->state;
        snapshot_ref(entry->state.snapshot);
        entry->bytes = bytes;
        entry->lineage = view->lineage != 0 ? view->lineage : ++cache->lineages;
        entry->held = false;
        map_put(&cache->entries, entry->key, entry);
        TAILQ_INSERT_TAIL(&cache->by_use, entry, link);
        cache->bytes += bytes;
    }
    pthread_cond_broadcast(&cache->released);
    pthread_mutex_unlock(&cache->lock);

    table_state_done(&old.state);
    forget_past(old.past, old.past_count);
    if (!view->state.snapshot)
        entry_free(entry);
    for (struct entry *victim; (victim = pick_victim(cache));)
        entry_free(victim);
}

/* Brings a held entry's view up to `tail`, which was listed from an anchor of the same lineage. */
static int renew(const struct table_log *log, const struct log_tail *tail, struct view *view,
                 struct error *err)
{
    if (tail->intact) {
        if (table_catch_up(log, &view->state, tail->newest, err) == 0)
            return 0;
        if (err->kind == ERR_STORE_UNAVAILABLE || err->kind == ERR_STORE_REFUSED)
            return -1;
    }
    view_done(view);
    view->lineage = 0;
    return table_load(log, NEWEST_VERSION, &view->state, err);
}

/* Returns 1 if another thread replaced the entry meanwhile, so that the listing says nothing. */
static int try_load(struct snapshot_cache *cache, const struct table_log *log,
                    struct table_state *ret_state, struct error *err)
{
    CLEANUP(view_done) struct view view = look(cache, log->table);
    uint64_t listed_lineage = view.lineage;
    struct log_tail tail = {0};

    if (view.state.snapshot && table_log_check(log, &view.state.anchor, &tail, err) < 0)
        return -1;
    tail.intact &= !tail.rewritten && view.state.anchor.has_commit;
    if (!tail.intact || tail.newest != view.state.anchor.version) {
        view_done(&view);
        struct entry *entry = hold(cache, log->table, &view);
        if (!view.state.snapshot)
            tail.intact = false;
        bool replaced = view.state.snapshot && view.lineage != listed_lineage;
        int result = replaced ? 1 : renew(log, &tail, &view, err);
        release(cache, entry, &view);
        if (result != 0)
            return result;
    }
    count_load(cache, &view);
    /* A listing tells a commit's time more finely than a GET or our own PUT does. */
    if (tail.intact && tail.newest == view.state.anchor.version)
        view.state.anchor.info.modified_ms = tail.info.modified_ms;
    *ret_state = (struct table_state){TAKE(view.state.snapshot), view.state.anchor};
    return 0;
}

int cache_load(struct snapshot_cache *cache, const struct table_log *log,
               struct table_state *ret_state, struct error *err)
{
    int result = 1;

    while (result > 0)
        result = try_load(cache, log, ret_state, err);
    return result;
}

static char *version_key(const char *table, int64_t version)
{
    return xasprintf("%" PRId64 " %s", version, table);
}

/* The head or one before it if that is the version, else the version's own entry. */
static struct view look_for_version(struct snapshot_cache *cache, const char *table,
                                    int64_t version)
{
    CLEANUP(freep) char *key = version_key(table, version);
    struct view view = {0};

    pthread_mutex_lock(&cache->lock);
    struct entry *head = map_get(&cache->entries, table);
    if (head && (version == NEWEST_VERSION || head->state.anchor.version == version))
        view = use_entry(cache, head);
    for (size_t i = 0; head && !view.state.snapshot && i < head->past_count; i++)
        if (head->past[i].anchor.version == version)
            view.state =
                (struct table_state){snapshot_ref(head->past[i].snapshot), head->past[i].anchor};
    if (!view.state.snapshot)
        view = use_entry(cache, map_get(&cache->entries, key));
    pthread_mutex_unlock(&cache->lock);
    return view;
}

/* Empties the view unless the log still has the very object that it stands on. */
static int verify(const struct table_log *log, struct view *view, struct error *err)
{
    CLEANUP(log_files_done) struct log_files listed = {0};
    struct log_anchor *anchor = &view->state.anchor;
    struct log_anchor now;

    if (!view->state.snapshot)
        return 0;
    if (table_log_anchor(log, anchor->version, &now, err) < 0 ||
        (!log->store->is_local &&
         table_log_list(log, anchor->version, anchor->version, &listed, err) < 0))
        return -1;
    const struct log_file *file = log_files_find(&listed, anchor->version);
    if (log_anchor_same_object(anchor, &now))
        anchor->info.modified_ms = file ? file->modified_ms : now.info.modified_ms;
    else
        view_done(view);
    return 0;
}

int cache_load_version(struct snapshot_cache *cache, const struct table_log *log, int64_t version,
                       struct table_state *ret_state, struct error *err)
{
    CLEANUP(view_done) struct view view = look_for_version(cache, log->table, version);
    CLEANUP(freep) char *key = version_key(log->table, version);

    if (verify(log, &view, err) < 0)
        return -1;
    if (view.state.snapshot) {
        cache->hits++;
    } else {
        cache->misses++;
        struct entry *entry = hold(cache, key, &view);
        int result = verify(log, &view, err);
        if (result == 0 && !view.state.snapshot)
            result = table_load(log, version, &view.state, err);
        release(cache, entry, &view);
        if (result < 0)
            return -1;
    }
    *ret_state = (struct table_state){TAKE(view.state.snapshot), view.state.anchor};
    return 0;
}

bool cache_has(struct snapshot_cache *cache, const char *table, int64_t version)
{
    CLEANUP(view_done) struct view view = look_for_version(cache, table, version);

    return view.state.snapshot != NULL;
}

bool cache_peek(struct snapshot_cache *cache, const char *table, struct table_state *ret_state)
{
    *ret_state = look(cache, table).state;
    return ret_state->snapshot != NULL;
}

void cache_advance(struct snapshot_cache *cache, const char *table,
                   const struct log_anchor *previous, const struct log_anchor *anchor,
                   const struct buf *bytes)
{
    const struct log_commit commit = {anchor->version, anchor->info.modified_ms, bytes->data,
                                      bytes->length};
    CLEANUP(view_done) struct view view = {0};
    struct snapshot *next = NULL;
    struct error ignored; /* whoever reads the table next is told */

    pthread_mutex_lock(&cache->lock);
    struct entry *entry = map_get(&cache->entries, table);
    if (entry && !entry->held && log_anchor_same_object(&entry->state.anchor, previous)) {
        entry->held = true;
        view = use_entry(cache, entry);
    }
    pthread_mutex_unlock(&cache->lock);
    if (!view.state.snapshot)
        return;

    snapshot_advance(view.state.snapshot, &commit, &next, &ignored);
    view_done(&view);
    view.state = (struct table_state){next, *anchor};
    release(cache, entry, &view);
}
