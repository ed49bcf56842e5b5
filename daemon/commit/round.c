/* No refusal rests on a remembered head: the store confirms it first. Success needs no such care,
 * since publishing confirms the head anyway. */
#include "daemon/commit/round.h"

#include <inttypes.h>

#include "daemon/commit/retries.h"
#include "lib/map.h"
#include "proto/managed.h"

/* Each version after the one read is fetched while the table's other commits wait. */
#define READ_VERSIONS_BEHIND_MAX 10000

static bool is_outage(const struct error *err)
{
    return err->kind->status >= 500;
}

int round_confirm_head(struct round *round, struct error *err)
{
    if (round->head_confirmed)
        return 0;
    round->head_confirmed = true;
    return ledger_refresh(round->ledger, err);
}

int round_load_base(struct round *round, struct table_state *base, struct error *err)
{
    struct ledger *ledger = round->ledger;
    struct sequencer_host *host = ledger->host;

    if (cache_peek(host->cache, ledger->log.table, base) && ledger->head_known &&
        log_anchor_same_object(&base->anchor, &ledger->head))
        return 0;
    table_state_done(base);

    int64_t listed_ms = host->steady_ms(host);
    if (cache_load(host->cache, &ledger->log, base, err) < 0)
        return -1;
    ledger_set_head(ledger, &base->anchor, listed_ms);
    round->head_confirmed = true;
    return 0;
}

static void refuse_open(struct round *round, const struct error *refusal)
{
    for (size_t i = 0; i < round->count; i++)
        if (round->items[i]->verdict == VERDICT_OPEN)
            submission_refuse(round->items[i], refusal);
}

/* Not a failure of the round: what else is queued may be a retry or a drain. */
static int refuse_closed(struct round *round)
{
    refuse_open(round, &round->closed);
    return 0;
}

static int publish_put(struct round *round, struct submission *put, struct error *err)
{
    const struct receipt receipt = receipt_for(put);

    if (condemned_check(round->ledger, put, round->deleting, err) < 0)
        return -1;
    struct claim *claim = xcalloc(1, sizeof(*claim));
    buf_append(&claim->bytes, put->bytes.data, put->bytes.length);
    claim->digest = put->digest;
    for (size_t i = 0; i < put->headers.count; i++)
        text_list_add(&claim->headers, xstrdup(put->headers.items[i]));

    enum publish_result result = ledger_publish(round->ledger, claim, &receipt, 1, err);
    if (result == PUBLISH_DONE)
        submission_accept(put, put->version, round->ledger->head.info.etag);
    return result == PUBLISH_FAILED ? -1 : 0;
}

/* Returns 1 if the put no longer follows the head. */
static int check_management(struct round *round, const struct submission *put, struct error *err)
{
    CLEANUP(table_state_done) struct table_state base = {0};

    if (round->management == MANAGEMENT_NONE)
        return managed_check_absent(put->outline.protocol, err);
    if (round->management == MANAGEMENT_STAGED && put->version == 0)
        return 0;
    if (round->management == MANAGEMENT_STAGED)
        return error_set(err, ERR_INVALID_COMMIT,
                         "%s is staged, and takes only version 0 until its table is created",
                         put->table);
    if (!put->by_catalog)
        return error_set(err, ERR_UNSUPPORTED_FEATURE,
                         "%s is a managed table (feature 'catalogManaged'): commit to it by name, "
                         "through the Unity Catalog API or POST /v1/tables/{name}/commits",
                         put->table);
    if (round_load_base(round, &base, err) < 0)
        return -1;
    if (base.anchor.version != put->version - 1)
        return 1;
    return managed_check_commit(base.snapshot, &put->outline, err);
}

/* It stays open if the head turns out to be another. */
static int judge_next_version(struct round *round, struct submission *put, struct error *err)
{
    struct error refusal;
    int result = check_management(round, put, &refusal);

    if (result >= 0)
        return result == 0 ? publish_put(round, put, err) : 0;
    int moved = is_outage(&refusal) ? 0 : round_confirm_head(round, err);
    if (moved != 0)
        return MIN(moved, 0);
    *err = refusal;
    return -1;
}

static int version_exists(const struct submission *put, struct error *err)
{
    return error_set(err, ERR_VERSION_EXISTS,
                     "version %" PRId64 " of %s is another writer's commit", put->version,
                     put->table);
}

/* The put's token is unknown and `found` has its version. The same bytes there are its own, from
 * before the journal's memory, unless the journal knows them as another writer's. */
static int judge_taken_version(struct round *round, struct submission *put,
                               const struct found_commit *found, struct error *err)
{
    struct journal *journal = round->ledger->host->journal;
    bool anothers = !digest_equal(&found->digest, &put->digest);
    /* An engine copies a staged commit into the log, not knowing that deltad has. */
    bool is_backfill = round->management == MANAGEMENT_FULL;

    if (!anothers && !put->accept_identical && !is_backfill &&
        journal->has_receipt(journal, put->table, put->version, &put->digest, &anothers, err) < 0)
        return -1;
    if (anothers)
        return version_exists(put, err);
    submission_accept(put, put->version, found->anchor.info.etag);
    return 0;
}

static int judge_put(struct round *round, struct submission *put, struct error *err)
{
    struct ledger *ledger = round->ledger;
    struct found_commit found = {0};

    if (!ledger->head_known && round_confirm_head(round, err) < 0)
        return -1;
    int unsure = put->token_in_log ? rule_out_retries(round, err) : 0;
    if (unsure != 0)
        return MIN(unsure, 0);
    if (put->version > ledger->head.version && round->closed.kind)
        return refuse_closed(round);
    if (put->version == ledger->head.version + 1)
        return judge_next_version(round, put, err);

    if (put->version <= ledger->head.version &&
        table_log_find(&ledger->log, put->version, &found, err) < 0)
        return -1;
    if (found.anchor.has_commit)
        return judge_taken_version(round, put, &found, err);

    int moved = round_confirm_head(round, err);
    if (moved != 0)
        return MIN(moved, 0);
    if (put->version <= ledger->head.version)
        return version_exists(put, err); /* it has been cleaned from the log */
    return error_set(err, ERR_VERSION_GAP,
                     "version %" PRId64 " would leave a gap: the next version of %s is %" PRId64,
                     put->version, put->table, ledger->head.version + 1);
}

struct conflict_check {
    const struct transaction *transaction;
    const struct snapshot *latest;
    struct map *moved;
};

static int check_winner(void *context, int64_t version, struct stored_object *commit,
                        struct error *err)
{
    const struct conflict_check *check = context;

    if (stored_object_read_all(commit, err) < 0)
        return -1;
    const struct log_commit winner = {version, commit->info.modified_ms, buf_text(&commit->head),
                                      commit->head.length};
    return transaction_check_conflict(check->transaction, check->latest, &winner, check->moved,
                                      err);
}

static int check_conflicts(const struct table_log *log, const struct table_state *base,
                           const struct transaction *transaction, struct error *err)
{
    CLEANUP(map_done) struct map moved = {0};
    struct conflict_check check = {transaction, base->snapshot, &moved};
    int64_t read = transaction_traits(transaction)->read_version;
    int64_t head = base->anchor.version;

    if (read == NO_READ_VERSION)
        return 0;
    if (read > head)
        return error_set(err, ERR_INVALID_COMMIT,
                         "read_version %" PRId64 " does not exist; the newest is %" PRId64, read,
                         head);
    if (head - read > READ_VERSIONS_BEHIND_MAX)
        return error_set(err, ERR_READ_VERSION_TOO_OLD,
                         "read_version %" PRId64 " is over %d versions old; read the table again",
                         read, READ_VERSIONS_BEHIND_MAX);
    if (table_log_read(log, read + 1, head, check_winner, &check, err) == 0)
        return 0;
    if (err->kind == ERR_NOT_FOUND)
        return error_set(err, ERR_READ_VERSION_TOO_OLD,
                         "the commits after read_version %" PRId64 " have been cleaned from the "
                         "log; read the table again",
                         read);
    return -1;
}

/* The commits of one round, sorted by what a draft made of them. */
struct batch {
    struct draft *draft;
    struct submission **members;
    size_t member_count;
    struct submission **refused; /* each with its `refusal` filled in, but no verdict yet */
    size_t refused_count;
    struct map tokens; /* of the members */
};

static void batch_done(struct batch *batch)
{
    draft_free(batch->draft);
    free(batch->members);
    free(batch->refused);
    map_done(&batch->tokens);
}

static int offer(struct round *round, const struct table_state *base, struct batch *batch,
                 struct submission *commit, struct error *err)
{
    struct digest_text token = digest_hex(&commit->token);
    enum draft_result result = DRAFT_REFUSED;

    /* A retry that caught up with its original finds the receipt in the next round. */
    if (commit->token_kind != TOKEN_NONE && map_get(&batch->tokens, token.text))
        return 0;
    if (check_conflicts(&round->ledger->log, base, commit->transaction, err) == 0 &&
        condemned_check(round->ledger, commit, round->deleting, err) == 0)
        result = draft_add(batch->draft, commit->transaction, err);

    if (result == DRAFT_ADDED) {
        batch->members[batch->member_count++] = commit;
        map_put(&batch->tokens, token.text, commit);
    } else if (result == DRAFT_REFUSED) {
        if (is_outage(err))
            return -1;
        commit->refusal = *err;
        batch->refused[batch->refused_count++] = commit;
    }
    return 0;
}

static int publish_batch(struct ledger *ledger, const struct batch *batch, struct error *err)
{
    CLEANUP(freep) struct receipt *receipts = xcalloc(batch->member_count, sizeof(*receipts));
    struct claim *claim = xcalloc(1, sizeof(*claim));
    size_t receipt_count = 0;

    draft_write(batch->draft, &claim->bytes);
    claim->digest = digest_of(claim->bytes.data, claim->bytes.length);
    for (size_t i = 0; i < batch->member_count; i++)
        if (batch->members[i]->token_kind != TOKEN_NONE)
            receipts[receipt_count++] = receipt_for(batch->members[i]);

    enum publish_result result = ledger_publish(ledger, claim, receipts, receipt_count, err);
    for (size_t i = 0; result == PUBLISH_DONE && i < batch->member_count; i++)
        submission_accept(batch->members[i], ledger->head.version, ledger->head.info.etag);
    return result == PUBLISH_FAILED ? -1 : 0;
}

static int judge_commits(struct round *round, struct error *err)
{
    struct sequencer_host *host = round->ledger->host;
    CLEANUP(table_state_done) struct table_state base = {0};
    CLEANUP(batch_done) struct batch batch = {0};

    if (round_load_base(round, &base, err) < 0)
        return -1;
    if (round->management != MANAGEMENT_FULL &&
        managed_check_absent(snapshot_summary(base.snapshot)->protocol, err) < 0)
        return -1;
    int unsure = rule_out_retries(round, err);
    if (unsure != 0)
        return MIN(unsure, 0);
    batch.draft = draft_new(base.snapshot, host->wall_ms(host));
    batch.members = xcalloc(round->count, sizeof(*batch.members));
    batch.refused = xcalloc(round->count, sizeof(*batch.refused));
    for (size_t i = 0; i < round->count; i++)
        if (round->items[i]->verdict == VERDICT_OPEN &&
            offer(round, &base, &batch, round->items[i], err) < 0)
            return -1;

    int moved = batch.refused_count > 0 ? round_confirm_head(round, err) : 0;
    if (moved != 0)
        return MIN(moved, 0);
    for (size_t i = 0; i < batch.refused_count; i++)
        batch.refused[i]->verdict = VERDICT_REFUSED;
    return batch.member_count > 0 ? publish_batch(round->ledger, &batch, err) : 0;
}

static int judge_closed_commits(struct round *round, struct error *err)
{
    int unsure = rule_out_retries_afresh(round, err);

    return unsure != 0 ? MIN(unsure, 0) : refuse_closed(round);
}

/* Its token is unknown, and without its bytes nothing shows whose the version is. */
static int judge_recall(struct round *round, struct submission *recall, struct error *err)
{
    if (recall->version == NO_VERSION) {
        int unsure = rule_out_retries_afresh(round, err);
        if (unsure != 0)
            return MIN(unsure, 0);
        return error_set(err, ERR_NOT_FOUND, "no commit to %s has this key", recall->table);
    }
    if (round_confirm_head(round, err) < 0)
        return -1;
    if (recall->version <= round->ledger->head.version) {
        error_format(
            &recall->refusal, ERR_COMMIT_OUTCOME_UNKNOWN,
            "version %" PRId64
            " of %s exists, but whether it is this commit cannot be told; see the table's history",
            recall->version, recall->table);
        recall->verdict = VERDICT_REFUSED;
        return 0;
    }
    return error_set(err, ERR_NOT_FOUND, "version %" PRId64 " of %s has not been committed",
                     recall->version, recall->table);
}

static int judge_drain(struct round *round, struct submission *drain, struct error *err)
{
    if (round_confirm_head(round, err) < 0 || ledger_check_no_stray_put(round->ledger, err) < 0)
        return -1;
    submission_accept(drain, round->ledger->head.version, "");
    return 0;
}

/* A claim's files are live: judge() has ended it, and no stray PUT can land. */
static int judge_condemnation(struct round *round, struct submission *condemnation,
                              struct error *err)
{
    struct ledger *ledger = round->ledger;
    enum store_condition condition = CONDITION_IGNORED;

    if (round->closed.kind)
        return refuse_closed(round);
    if (ledger->host->permit(ledger->host, ledger->log.table, &condition, err) < 0 ||
        round_confirm_head(round, err) < 0 || ledger_check_no_stray_put(ledger, err) < 0 ||
        condemned_add(ledger, condemnation, err) < 0)
        return -1;
    submission_accept(condemnation, ledger->head.version, "");
    return 0;
}

static bool any_open(const struct round *round)
{
    for (size_t i = 0; i < round->count; i++)
        if (round->items[i]->verdict == VERDICT_OPEN)
            return true;
    return false;
}

/* A failure is the verdict on every submission still open. */
static int judge(struct round *round, struct error *err)
{
    if (ledger_roll_forward(round->ledger, err) < 0)
        return -1;
    if (round->count > 0 && answer_retries(round, err) < 0)
        return -1;
    if (!any_open(round))
        return 0;
    switch (round->items[0]->kind) {
    case SUBMISSION_PUT:
        return judge_put(round, round->items[0], err);
    case SUBMISSION_RECALL:
        return judge_recall(round, round->items[0], err);
    case SUBMISSION_DRAIN:
        return judge_drain(round, round->items[0], err);
    case SUBMISSION_CONDEMN:
        return judge_condemnation(round, round->items[0], err);
    default:
        return round->closed.kind ? judge_closed_commits(round, err) : judge_commits(round, err);
    }
}

void round_run(struct round *round)
{
    if (judge(round, &round->err) == 0)
        return;
    round->outage = is_outage(&round->err);
    refuse_open(round, &round->err);
}
