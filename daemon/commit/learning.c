#include "daemon/commit/learning.h"

#include <string.h>

#include "daemon/commit/submission.h"

#define LEARN_MS_MAX 1000
/* A slice ends with the version that passes this. */
#define LEARN_RECEIPTS_MAX 4096

/* What one call has read. */
struct slice {
    const struct ledger *ledger;
    int64_t deadline_ms;
    struct seen_version last;
    struct receipt *receipts;
    size_t count;
    size_t capacity;
};

static void slice_done(struct slice *slice)
{
    free(slice->receipts);
}

static bool read_hex(const char *text, unsigned char *out, size_t length)
{
    if (!text || strlen(text) != 2 * length)
        return false;
    for (size_t i = 0; i < length; i++) {
        int high = hex_digit(text[2 * i]);
        int low = hex_digit(text[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        out[i] = (unsigned char)(high * 16 + low);
    }
    return true;
}

/* `entry` is one of `deltad.commits`. Anyone may have written it, so a bad one is passed over. */
static void learn_entry(struct slice *slice, const json_t *entry, struct receipt receipt)
{
    const char *principal = json_get_text(entry, "principal");
    const char *key = json_get_text(entry, "idempotencyKey");
    const char *key_hex = json_get_text(entry, "idempotencyKeyHex");
    unsigned char exact_key[IDEMPOTENCY_KEY_BYTES_MAX + 1] = {0};

    if (!principal ||
        !read_hex(json_get_text(entry, "requestDigest"), receipt.content.bytes, DIGEST_BYTES))
        return;
    if (key_hex && read_hex(key_hex, exact_key, MIN(strlen(key_hex) / 2, sizeof(exact_key) - 1)))
        key = (const char *)exact_key;
    receipt.token = token_of(slice->ledger->log.table, principal, key, &receipt.content);
    slice->receipts = array_grow(slice->receipts, slice->count, &slice->capacity, sizeof(receipt));
    slice->receipts[slice->count++] = receipt;
}

static int learn_commit(struct slice *slice, int64_t version, struct stored_object *commit,
                        struct error *err)
{
    json_auto_t *info = commit_info_read(buf_text(&commit->head), commit->head.length);
    const json_t *entry = NULL;
    size_t index = 0;

    if (info && !json_object_get(info, "deltad"))
        return 0;
    if (stored_object_read_all(commit, err) < 0)
        return -1;
    if (!info)
        info = commit_info_read(buf_text(&commit->head), commit->head.length);

    const struct receipt receipt = {.version = version,
                                    .commit = digest_of(commit->head.data, commit->head.length)};
    const json_t *entries = json_object_get(json_object_get(info, "deltad"), "commits");
    json_array_foreach (entries, index, entry)
        learn_entry(slice, entry, receipt);
    return 0;
}

static int visit_commit(void *context, int64_t version, struct stored_object *commit,
                        struct error *err)
{
    struct slice *slice = context;
    struct sequencer_host *host = slice->ledger->host;

    if (learn_commit(slice, version, commit, err) < 0)
        return -1;
    slice->last =
        (struct seen_version){version, log_anchor_of(version, &commit->head, &commit->info).mark};
    return slice->count >= LEARN_RECEIPTS_MAX || host->steady_ms(host) >= slice->deadline_ms;
}

/* Whether the version is still in the log, and a retry of it is still to be known. The newest count
 * whatever the store's clock says. */
static int is_in_window(const struct ledger *ledger, int64_t version, bool *ret_inside,
                        struct error *err)
{
    int64_t later = ledger->head.version - version;
    struct log_anchor anchor;

    if (table_log_anchor(&ledger->log, version, &anchor, err) < 0)
        return -1;
    int64_t age_ms = ledger->host->wall_ms(ledger->host) - anchor.info.modified_ms;
    *ret_inside = anchor.has_commit &&
                  (later < LEARN_VERSIONS_MAX ||
                   age_ms <= (later < RECEIPTS_MAX ? RECEIPT_AGE_MS_MAX : RECEIPT_AGE_MS_MIN));
    return 0;
}

/* The first unseen version in the window, or the one after the head. */
static int find_first(const struct ledger *ledger, int64_t *ret_first, struct error *err)
{
    const struct seen_version *seen = &ledger->seen;
    struct log_anchor anchor = {0};
    int64_t low = 0;
    int64_t high = ledger->head.version + 1;

    /* Other bytes at the version last seen mean that the table was made anew. */
    if (seen->version < ledger->head.version) {
        if (table_log_anchor(&ledger->log, seen->version, &anchor, err) < 0)
            return -1;
        if (!anchor.has_commit || seen_is_at(seen, &anchor))
            low = seen->version + 1;
    }
    for (int64_t probe = low; low < high; probe = low + (high - low) / 2) {
        bool inside = false;
        if (is_in_window(ledger, probe, &inside, err) < 0)
            return -1;
        if (inside)
            high = probe;
        else
            low = probe + 1;
    }
    *ret_first = low;
    return 0;
}

enum learning learn_receipts(struct ledger *ledger, struct error *err)
{
    struct sequencer_host *host = ledger->host;
    struct journal *journal = host->journal;
    const struct log_anchor *head = &ledger->head;
    CLEANUP(slice_done)
    struct slice slice = {.ledger = ledger, .last = {head->version, head->mark}};
    int64_t first = 0;

    if (!ledger->seen_known &&
        journal->find_seen(journal, ledger->log.table, &ledger->seen, err) < 0)
        return LEARNING_FAILED;
    ledger->seen_known = true;
    if (head->version == NO_VERSION || seen_is_at(&ledger->seen, head))
        return LEARNT_NOTHING;
    if (find_first(ledger, &first, err) < 0)
        return LEARNING_FAILED;

    int64_t last = first + MIN(head->version - first, LEARN_VERSIONS_MAX - 1);
    slice.deadline_ms = host->steady_ms(host) + LEARN_MS_MAX;
    if (table_log_read(&ledger->log, first, last, visit_commit, &slice, err) < 0) {
        if (err->kind != ERR_NOT_FOUND)
            return LEARNING_FAILED;
        /* It is being cleaned up, or has a hole. The next search starts at what is missing. */
        if (slice.last.version == head->version) {
            ledger->head_known = false;
            return LEARNT_PART;
        }
    }
    if (journal->learn(journal, ledger->log.table, &slice.last, slice.receipts, slice.count, err) <
        0)
        return LEARNING_FAILED;
    ledger->seen = slice.last;
    if (seen_is_at(&ledger->seen, head))
        return slice.count > 0 ? LEARNT_RECEIPTS : LEARNT_NOTHING;
    if (slice.last.version == head->version)
        ledger->head_known = false; /* the table was replaced meanwhile */
    return LEARNT_PART;
}
