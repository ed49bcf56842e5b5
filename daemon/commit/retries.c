#include "daemon/commit/retries.h"

#include <inttypes.h>

#include "daemon/commit/learning.h"

struct receipt receipt_for(const struct submission *submission)
{
    return (struct receipt){.token = submission->token, .content = submission->content};
}

/* A commit that is missing was cleaned up only if the head had reached it before we looked. */
static int find_settled(struct round *round, int64_t version, struct found_commit *found,
                        struct error *err)
{
    const struct ledger *ledger = round->ledger;

    if (table_log_find(&ledger->log, version, found, err) < 0)
        return -1;
    if (found->anchor.has_commit)
        return 0;
    if (round_confirm_head(round, err) < 0)
        return -1;
    return version <= ledger->head.version ? table_log_find(&ledger->log, version, found, err) : 0;
}

/* Answers a submission whose token is known, unless the log shows that it did not land.
 * `found` is the log's commit at the receipt's version. */
static int answer_retry(struct round *round, struct submission *submission,
                        const struct receipt *receipt, const struct found_commit *found,
                        struct error *err)
{
    struct error refusal;
    bool in_log = found->anchor.has_commit && digest_equal(&found->digest, &receipt->commit);
    bool cleaned_up = !found->anchor.has_commit && receipt->version <= round->ledger->head.version;
    if (!in_log && !cleaned_up && receipt->standing != RECEIPT_ABANDONED)
        return 0;

    if (in_log && submission->token_kind == TOKEN_TENTATIVE) {
        CLEANUP(table_state_done) struct table_state base = {0};
        if (round_confirm_head(round, err) < 0 || round_load_base(round, &base, err) < 0)
            return -1;
        if (!transaction_adds_are_live(submission->transaction, base.snapshot))
            return 0;
    }

    if (!in_log && receipt->standing != RECEIPT_SOUND) {
        error_format(&refusal, ERR_COMMIT_OUTCOME_UNKNOWN,
                     "this request was to be version %" PRId64 ", but the log has since been "
                     "replaced or cleaned up, and whether it landed cannot be told",
                     receipt->version);
        submission_refuse(submission, &refusal);
    } else if (submission->kind == SUBMISSION_RECALL && submission->version != NO_VERSION
                   ? receipt->version != submission->version
                   : !digest_equal(&receipt->content, &submission->content)) {
        error_format(&refusal, ERR_IDEMPOTENCY_KEY_REUSED,
                     "this key was used for other content, committed as version %" PRId64
                     "; a new commit needs a new key",
                     receipt->version);
        submission_refuse(submission, &refusal);
    } else {
        submission_accept(submission, receipt->version, found->anchor.info.etag);
    }
    return 0;
}

int answer_retries(struct round *round, struct error *err)
{
    struct journal *journal = round->ledger->host->journal;
    CLEANUP(freep) struct receipt *receipts = xcalloc(round->count, sizeof(*receipts));
    CLEANUP(freep) struct found_commit *found = xcalloc(round->count, sizeof(*found));
    size_t found_count = 0;

    for (size_t i = 0; i < round->count; i++)
        receipts[i] = receipt_for(round->items[i]);
    if (journal->find_receipts(journal, receipts, round->count, err) < 0)
        return -1;

    for (size_t i = 0; i < round->count; i++) {
        if (round->items[i]->token_kind == TOKEN_NONE || receipts[i].version == NO_VERSION)
            continue;
        /* Retries of one batch come together: read its version once. */
        size_t at = 0;
        while (at < found_count && found[at].anchor.version != receipts[i].version)
            at++;
        if (at == found_count &&
            find_settled(round, receipts[i].version, &found[found_count++], err) < 0)
            return -1;
        if (answer_retry(round, round->items[i], &receipts[i], &found[at], err) < 0)
            return -1;
    }
    return 0;
}

/* To add a live file again changes nothing, so a tentative token is not worth reading the log. */
static bool may_be_unknown_retry(const struct round *round)
{
    for (size_t i = 0; i < round->count; i++) {
        const struct submission *item = round->items[i];
        if (item->verdict == VERDICT_OPEN &&
            (item->token_kind == TOKEN_GIVEN || item->token_kind == TOKEN_DERIVED))
            return true;
    }
    return false;
}

int rule_out_retries(struct round *round, struct error *err)
{
    if (!may_be_unknown_retry(round))
        return 0;
    enum learning learning = learn_receipts(round->ledger, err);
    round->yields = learning == LEARNT_PART;
    return learning == LEARNING_FAILED ? -1 : learning != LEARNT_NOTHING;
}

int rule_out_retries_afresh(struct round *round, struct error *err)
{
    if (!may_be_unknown_retry(round))
        return 0;
    return round_confirm_head(round, err) < 0 ? -1 : rule_out_retries(round, err);
}
