#include "daemon/commit/condemned.h"

#include <inttypes.h>

#include "daemon/commit/ledger.h"
#include "proto/file_keys.h"

/* Loading again forgets the marks that have expired. */
#define RELOAD_MS (INT64_C(3600) * 1000)
#define LOOKUP_THREADS_MAX 16

uint64_t condemned_mark(struct span key)
{
    struct digest digest = digest_of(key.data, key.length);
    uint64_t mark = 0;

    memcpy(&mark, digest.bytes, sizeof(mark));
    return mark ? mark : 1;
}

void condemned_done(struct condemned *condemned)
{
    free(condemned->slots);
    *condemned = (struct condemned){0};
}

/* Where the mark is, or would go. */
static uint64_t *slot_of(const struct condemned *set, uint64_t mark)
{
    size_t at = mark & (set->capacity - 1);

    while (set->slots[at] != 0 && set->slots[at] != mark)
        at = (at + 1) & (set->capacity - 1);
    return &set->slots[at];
}

static bool has_key(const struct condemned *set, struct span key)
{
    return set->count > 0 && *slot_of(set, condemned_mark(key)) != 0;
}

static void grow(struct condemned *set)
{
    CLEANUP(freep) uint64_t *old = set->slots;
    size_t old_capacity = set->capacity;

    set->capacity = MAX(old_capacity * 2, 64);
    set->slots = xcalloc(set->capacity, sizeof(*set->slots));
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i] != 0)
            *slot_of(set, old[i]) = old[i];
}

static void insert(struct condemned *set, uint64_t mark)
{
    if (set->count >= set->capacity / 4 * 3)
        grow(set);
    uint64_t *slot = slot_of(set, mark);
    set->count += *slot == 0;
    *slot = mark;
}

static void insert_all(struct condemned *set, const struct buf *marks)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= marks->length; at += sizeof(uint64_t)) {
        uint64_t mark = 0;
        memcpy(&mark, marks->data + at, sizeof(mark));
        insert(set, mark);
    }
}

static int load(struct ledger *ledger, struct error *err)
{
    struct sequencer_host *host = ledger->host;
    struct condemned *set = &ledger->condemned;
    CLEANUP(buf_done) struct buf marks = {0};

    if (host->steady_ms(host) < set->reload_at_ms)
        return 0;
    if (host->journal->find_condemned(host->journal, ledger->log.table,
                                      host->wall_ms(host) - CONDEMNED_MS, &marks, err) < 0)
        return -1;
    condemned_done(set);
    insert_all(set, &marks);
    set->reload_at_ms = host->steady_ms(host) + RELOAD_MS;
    return 0;
}

struct references {
    const char *table;
    struct condemned marks;
};

static void references_done(struct references *references)
{
    condemned_done(&references->marks);
}

static void note_reference(void *marks, struct span key)
{
    insert(marks, condemned_mark(key));
}

static int read_references(void *context, UNUSED int64_t version, struct stored_object *commit,
                           struct error *err)
{
    struct references *references = context;

    if (stored_object_read_all(commit, err) < 0)
        return -1;
    return commit_each_key(references->table, span_of_buf(&commit->head), KEYS_NAMED,
                           note_reference, &references->marks, err);
}

static int check_plan(const struct ledger *ledger, const struct log_anchor *plan, struct error *err)
{
    struct log_tail tail = {.intact = log_anchor_same_object(plan, &ledger->head)};

    if (!tail.intact && table_log_check(&ledger->log, plan, &tail, err) < 0)
        return -1;
    if (!tail.intact || plan->version == NO_VERSION || plan->version > ledger->head.version)
        return error_set(err, ERR_TABLE_CHANGED,
                         "version %" PRId64 " of %s is no longer the one that the job planned for",
                         plan->version, ledger->log.table);
    return 0;
}

int condemned_add(struct ledger *ledger, struct submission *condemnation, struct error *err)
{
    struct sequencer_host *host = ledger->host;
    struct text_list *keys = &condemnation->keys;
    CLEANUP(references_done) struct references references = {.table = ledger->log.table};
    CLEANUP(buf_done) struct buf marks = {0};
    size_t kept = 0;

    if (load(ledger, err) < 0 || check_plan(ledger, &condemnation->plan, err) < 0 ||
        table_log_read(&ledger->log, condemnation->plan.version + 1, ledger->head.version,
                       read_references, &references, err) < 0)
        return -1;
    for (size_t i = 0; i < keys->count; i++) {
        uint64_t mark = condemned_mark(span_of(keys->items[i]));
        if (references.marks.count > 0 && *slot_of(&references.marks, mark) != 0) {
            free(keys->items[i]);
            continue;
        }
        keys->items[kept++] = keys->items[i];
        buf_append(&marks, &mark, sizeof(mark));
    }
    keys->count = kept;
    insert_all(&ledger->condemned, &marks);
    if (kept == 0)
        return 0;
    return host->journal->condemn(host->journal, ledger->log.table, host->wall_ms(host), &marks,
                                  err);
}

struct lookups {
    const struct ledger *ledger;
    struct text_list keys; /* up to one more than the limit */
    struct error *failures;
};

static void lookups_done(struct lookups *lookups)
{
    text_list_done(&lookups->keys);
    free(lookups->failures);
}

static void note_if_condemned(void *context, struct span key)
{
    struct lookups *lookups = context;

    if (lookups->keys.count <= CONDEMNED_LOOKUPS_MAX && has_key(&lookups->ledger->condemned, key))
        text_list_add(&lookups->keys, xmemdup(key.data, key.length));
}

static void look_up(void *context, size_t index)
{
    struct lookups *lookups = context;
    const struct table_log *log = &lookups->ledger->log;
    CLEANUP(freep) char *url = xasprintf("%s/%s", log->table, lookups->keys.items[index]);
    struct store_info info;
    struct error err;

    if (store_stat(log->store, url, &info, &err) < 0)
        lookups->failures[index] = err;
}

int condemned_check(struct ledger *ledger, const struct submission *submission, bool deleting,
                    struct error *err)
{
    CLEANUP(lookups_done) struct lookups lookups = {.ledger = ledger};
    const struct text_list *keys = &lookups.keys;

    if (load(ledger, err) < 0)
        return -1;
    if (ledger->condemned.count == 0)
        return 0;
    if (submission->transaction)
        transaction_each_key(submission->transaction, note_if_condemned, &lookups);
    else if (commit_each_key(submission->table, span_of_buf(&submission->bytes), KEYS_ADDED,
                             note_if_condemned, &lookups, err) < 0)
        return -1;
    if (keys->count == 0)
        return 0;
    if (deleting || keys->count > CONDEMNED_LOOKUPS_MAX)
        return error_set(err, ERR_FILE_CONDEMNED,
                         "the commit adds '%.500s', which VACUUM has deleted or is about to",
                         keys->items[0]);

    lookups.failures = xcalloc(keys->count, sizeof(*lookups.failures));
    run_in_parallel(keys->count, LOOKUP_THREADS_MAX, look_up, &lookups);
    for (size_t i = 0; i < keys->count; i++) {
        if (lookups.failures[i].kind == ERR_NOT_FOUND)
            return error_set(err, ERR_FILE_CONDEMNED,
                             "the commit adds '%.500s', which VACUUM has deleted", keys->items[i]);
        if (lookups.failures[i].kind) {
            *err = lookups.failures[i];
            return -1;
        }
    }
    return 0;
}
