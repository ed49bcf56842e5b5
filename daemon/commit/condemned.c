#include "daemon/commit/condemned.h"

#include <inttypes.h>

#include "daemon/commit/ledger.h"
#include "lib/clock.h"
#include "lib/parallel.h"
#include "proto/file_keys.h"

/* Loading again forgets the marks that have expired. */
#define RELOAD_MS MS_PER_HOUR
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
    mark_set_done(&condemned->marks);
    *condemned = (struct condemned){0};
}

static bool has_key(const struct condemned *set, struct span key)
{
    return set->marks.count > 0 && mark_set_has(&set->marks, condemned_mark(key));
}

static void insert_all(struct condemned *set, const struct buf *marks)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= marks->length; at += sizeof(uint64_t)) {
        uint64_t mark = 0;
        memcpy(&mark, marks->data + at, sizeof(mark));
        mark_set_add(&set->marks, mark);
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
    struct mark_set marks;
};

static void references_done(struct references *references)
{
    mark_set_done(&references->marks);
}

static void note_reference(void *marks, struct span key)
{
    mark_set_add(marks, condemned_mark(key));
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
        if (mark_set_has(&references.marks, mark)) {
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
    if (ledger->condemned.marks.count == 0)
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
