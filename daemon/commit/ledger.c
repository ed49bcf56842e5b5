/* A claim's life, and what a crash at each step leaves behind:
 *
 *   1. Recorded in the journal, while a listing confirms the head. If either fails, it is released.
 *      After a crash it is rolled forward, which is allowed: nobody was told that it failed.
 *   2. Sent. From here it is never released unless the store refused it outright, because the PUT
 *      may land later. Every further attempt sends the same bytes.
 *   3. Ended, by what the log shows: published, lost or abandoned. If a crash loses the ending,
 *      rolling forward reads the log and comes to the same one. */
#include "daemon/commit/ledger.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "lib/log.h"

#define HEAD_TRUST_MS 1000

static int64_t now_ms(const struct ledger *ledger)
{
    return ledger->host->steady_ms(ledger->host);
}

static void move_head(struct ledger *ledger, const struct log_anchor *head)
{
    if (ledger->head_known && head->version > ledger->head.version) {
        if (ledger->bypassed == 0)
            log_warning("%s: version %" PRId64 " was written around deltad", ledger->log.table,
                        head->version);
        ledger->bypassed += (uint64_t)(head->version - ledger->head.version);
        ledger->bypassed_version = head->version;
    }
    ledger->head = *head;
    ledger->head_known = true;
    ledger->trusted_until_ms = 0;
}

void ledger_set_head(struct ledger *ledger, const struct log_anchor *head, int64_t listed_ms)
{
    move_head(ledger, head);
    ledger->trusted_until_ms = listed_ms + HEAD_TRUST_MS;
}

int ledger_refresh(struct ledger *ledger, struct error *err)
{
    int64_t listed_ms = now_ms(ledger);
    struct log_anchor head = ledger->head;
    struct log_tail tail;

    ledger->trusted_until_ms = 0;
    if (table_log_check(&ledger->log, ledger->head_known ? &head : NULL, &tail, err) < 0)
        return -1;
    bool moved = !tail.intact || tail.rewritten || tail.newest != head.version;
    if (!moved)
        head.info = tail.info;
    else if (table_log_anchor(&ledger->log, tail.newest, &head, err) < 0)
        return -1;
    ledger_set_head(ledger, &head, listed_ms);
    return moved;
}

static void expect_stray_put(struct ledger *ledger)
{
    struct sequencer_host *host = ledger->host;

    ledger->stray =
        (struct stray_put){ledger->claim->version, host->wall_ms(host) + host->put_life_ms};
    ledger->stray_known = true;
}

static int64_t stray_life_left_ms(const struct ledger *ledger, int64_t version)
{
    return version > ledger->stray.version
               ? 0
               : ledger->stray.until_ms - ledger->host->wall_ms(ledger->host);
}

void ledger_recover(struct ledger *ledger, struct claim *claim)
{
    assert(!ledger->claim);
    ledger->claim = claim;
    ledger->claim_inherited = true;
    expect_stray_put(ledger);
}

static void end_claim(struct ledger *ledger, enum claim_end end)
{
    struct journal *journal = ledger->host->journal;
    struct error ignored;

    /* If the stray PUT cannot be recorded, the claim left in the journal stands in for it. */
    if (stray_life_left_ms(ledger, ledger->claim->version) <= 0 ||
        journal->keep_stray(journal, ledger->log.table, &ledger->stray, &ignored) == 0)
        journal->end_claim(journal, ledger->claim, end);
    claim_free(TAKE(ledger->claim));
    ledger->claim_inherited = false;
}

static enum publish_result end_published(struct ledger *ledger, const struct store_info *info)
{
    struct claim *claim = ledger->claim;

    ledger->head = log_anchor_of(claim->version, &claim->bytes, info);
    claim->mark = ledger->head.mark;
    if (claim->version == 0 ||
        (ledger->seen_known && seen_is_at(&ledger->seen, &claim->previous))) {
        ledger->seen = (struct seen_version){claim->version, claim->mark};
        ledger->seen_known = true;
    }
    ledger->head_known = true;
    /* What an earlier run wrote, that run has counted. */
    ledger->published += !ledger->claim_inherited;
    cache_advance(ledger->host->cache, claim->table, &claim->previous, &ledger->head,
                  &claim->bytes);
    end_claim(ledger, CLAIM_PUBLISHED);
    return PUBLISH_DONE;
}

/* Ends the claim by the commit `found` at its version. */
static enum publish_result end_by_comparing(struct ledger *ledger, const struct found_commit *found)
{
    if (digest_equal(&found->digest, &ledger->claim->digest))
        return end_published(ledger, &found->anchor.info);
    move_head(ledger, &found->anchor);
    end_claim(ledger, CLAIM_LOST);
    return PUBLISH_OVERTAKEN;
}

static void abandon(struct ledger *ledger, const char *reason)
{
    log_warning("%s: abandoning the claim on version %" PRId64 ": %s", ledger->log.table,
                ledger->claim->version, reason);
    ledger->head_known = false;
    end_claim(ledger, CLAIM_ABANDONED);
}

static enum publish_result leave_pending(struct ledger *ledger, struct error *err)
{
    ledger->trusted_until_ms = 0;
    error_format(err, ERR_COMMIT_OUTCOME_UNKNOWN,
                 "version %" PRId64 " of %s may or may not be in the log yet; send the same "
                 "request again to find out (%s)",
                 ledger->claim->version, ledger->log.table, err->message);
    return PUBLISH_FAILED;
}

/* Sets *sent if the PUT may have taken effect, or may yet. */
static int put_claim(struct ledger *ledger, struct store_info *ret_info, bool *sent,
                     struct error *err)
{
    const struct claim *claim = ledger->claim;
    CLEANUP(freep) char *url = log_commit_url(claim->table, claim->version);
    CLEANUP(freep) const char **headers = xcalloc(claim->headers.count + 1, sizeof(char *));
    enum store_condition condition = CONDITION_IGNORED;

    /* Asked at the last moment: a new owner counts on no PUT starting after the lease has ended. */
    if (ledger->host->permit(ledger->host, claim->table, &condition, err) < 0)
        return -1;
    for (size_t i = 0; i < claim->headers.count; i++)
        headers[i] = claim->headers.items[i];

    struct store_write write = {
        .url = url,
        .data = claim->bytes.data,
        .length = claim->bytes.length,
        .if_absent = condition != CONDITION_REJECTED,
        .headers = headers,
    };
    int result = store_put(ledger->log.store, &write, err);
    if (write.unanswered)
        expect_stray_put(ledger);
    /* "It exists" may be the answer to a resend of our own. */
    *sent |= write.unanswered || result == 0 || err->kind == ERR_ALREADY_EXISTS;
    *ret_info = write.info;
    return result;
}

static enum publish_result send_claim(struct ledger *ledger, bool sent, struct error *err)
{
    struct store_info info;
    struct found_commit found;
    struct error unread;

    ledger->claim_inherited = false;
    if (put_claim(ledger, &info, &sent, err) == 0)
        return end_published(ledger, &info);
    if (!sent) {
        end_claim(ledger, CLAIM_RELEASED);
        return PUBLISH_FAILED;
    }
    if (table_log_find(&ledger->log, ledger->claim->version, &found, &unread) < 0)
        return leave_pending(ledger, err);
    if (found.anchor.has_commit)
        return end_by_comparing(ledger, &found);

    /* A PUT that the store will never take as it is must not hold the table for ever. */
    bool hopeless = err->kind == ERR_INVALID_ARGUMENT || err->kind == ERR_TOO_LARGE;
    leave_pending(ledger, err);
    if (hopeless)
        abandon(ledger, "the store refuses it as invalid");
    return PUBLISH_FAILED;
}

int ledger_roll_forward(struct ledger *ledger, struct error *err)
{
    const struct claim *claim = ledger->claim;
    struct found_commit found;
    struct log_tail tail;

    if (!claim)
        return 0;
    if (table_log_check(&ledger->log, &claim->previous, &tail, err) < 0 ||
        table_log_find(&ledger->log, claim->version, &found, err) < 0)
        return leave_pending(ledger, err);

    if (found.anchor.has_commit && (tail.intact || digest_equal(&found.digest, &claim->digest))) {
        end_by_comparing(ledger, &found);
        return 0;
    }
    if (tail.intact && tail.newest == claim->previous.version)
        return send_claim(ledger, true, err) == PUBLISH_FAILED ? -1 : 0;

    abandon(ledger, "the log is no longer the one it was made for");
    return 0;
}

/* A version that was sent only comes up again if its claim was abandoned or its table made anew. A
 * stray PUT could then replace the new commit. */
int ledger_check_no_stray_put(struct ledger *ledger, struct error *err)
{
    struct journal *journal = ledger->host->journal;

    if (!ledger->stray_known &&
        journal->find_stray(journal, ledger->log.table, &ledger->stray, err) < 0)
        return -1;
    ledger->stray_known = true;
    int64_t left_ms = stray_life_left_ms(ledger, ledger->head.version + 1);
    if (left_ms <= 0)
        return 0;
    return error_set(err, ERR_UNAVAILABLE,
                     "an earlier, unanswered write to the log of %s could still land; "
                     "try again in %" PRId64 " s",
                     ledger->log.table, left_ms / 1000 + 1);
}

enum publish_result ledger_publish(struct ledger *ledger, struct claim *claim,
                                   const struct receipt *receipts, size_t receipt_count,
                                   struct error *err)
{
    struct journal *journal = ledger->host->journal;
    enum store_condition condition = CONDITION_IGNORED;

    assert(ledger->head_known && !ledger->claim);
    claim->table = xstrdup(ledger->log.table);
    claim->version = ledger->head.version + 1;
    claim->previous = ledger->head;
    if (ledger->host->permit(ledger->host, claim->table, &condition, err) < 0 ||
        ledger_check_no_stray_put(ledger, err) < 0) {
        claim_free(claim);
        return PUBLISH_FAILED;
    }

    bool trusted = condition == CONDITION_HONOURED && !ledger->log.store->is_local &&
                   now_ms(ledger) < ledger->trusted_until_ms;
    ledger->claim = claim;
    struct journal_write *write = journal->begin_claim(journal, claim, receipts, receipt_count);
    int moved = trusted ? 0 : ledger_refresh(ledger, err);
    int recorded = journal->await_claim(journal, write, err);
    if (moved == 0 && recorded == 0)
        return send_claim(ledger, false, err);

    end_claim(ledger, CLAIM_RELEASED);
    return moved < 0 || recorded < 0 ? PUBLISH_FAILED : PUBLISH_OVERTAKEN;
}
