#include "daemon/commit/sequencer.h"

#include <assert.h>

#include "daemon/commit/round.h"
#include "daemon/commit/turns.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/map.h"

#define ROLL_FORWARD_DELAY_MS_MIN 250
#define ROLL_FORWARD_DELAY_MS_MAX 4000
/* Then the table's head is forgotten, and costs one listing of its log to find again. */
#define IDLE_MS_MAX (15 * MS_PER_MINUTE)

TAILQ_HEAD(submissions, submission);

struct table_queue {
    struct sequencer *sequencer;
    char *table;
    struct submissions waiting;
    size_t queued;
    struct turns turns;

    /* While a round runs, its thread has the ledger and the verdicts. */
    bool running;
    struct round round;
    struct ledger ledger;

    /* What the loop knows of the ledger, or has to tell it. */
    bool distrusted;
    bool claim_pending;
    int64_t claim_version;
    int64_t claim_pending_from_ms;
    int64_t roll_forward_at_ms;
    int64_t roll_forward_delay_ms;
    uint64_t published;
    uint64_t bypassed;

    TAILQ_ENTRY(table_queue) link;
    bool busy; /* which of the two lists it is on */
    int64_t idle_from_ms;
};

TAILQ_HEAD(table_queues, table_queue);

struct sequencer {
    struct sequencer_host *host;
    struct map queues;
    struct table_queues busy;
    struct table_queues idle; /* the longest idle first */
    size_t queued_bytes;
    struct sequencer_stats stats;
    bool stopping;
};

static void advance(struct table_queue *queue);

static int64_t now_ms(const struct sequencer *sequencer)
{
    return sequencer->host->steady_ms(sequencer->host);
}

static void queue_free(struct table_queue *queue)
{
    assert(!queue->running && queue->queued == 0);
    claim_free(queue->ledger.claim);
    condemned_done(&queue->ledger.condemned);
    free(queue->table);
    free(queue);
}

static void forget_idle_queues(struct sequencer *sequencer)
{
    int64_t cutoff_ms = now_ms(sequencer) - IDLE_MS_MAX;

    for (struct table_queue *queue; (queue = TAILQ_FIRST(&sequencer->idle));) {
        if (queue->idle_from_ms > cutoff_ms)
            break;
        TAILQ_REMOVE(&sequencer->idle, queue, link);
        map_remove(&sequencer->queues, queue->table);
        queue_free(queue);
    }
}

static struct table_queue *find_queue(struct sequencer *sequencer, const char *table)
{
    struct table_queue *queue = map_get(&sequencer->queues, table);

    if (queue)
        return queue;
    forget_idle_queues(sequencer);
    queue = xcalloc(1, sizeof(*queue));
    queue->sequencer = sequencer;
    queue->table = xstrdup(table);
    TAILQ_INIT(&queue->waiting);
    queue->ledger = (struct ledger){.host = sequencer->host, .log.table = queue->table};
    queue->idle_from_ms = now_ms(sequencer);
    map_put(&sequencer->queues, table, queue);
    TAILQ_INSERT_TAIL(&sequencer->idle, queue, link);
    return queue;
}

static void list_as_busy_or_idle(struct table_queue *queue)
{
    struct sequencer *sequencer = queue->sequencer;
    bool busy = queue->running || queue->queued > 0 || queue->claim_pending;

    if (busy != queue->busy) {
        TAILQ_REMOVE(queue->busy ? &sequencer->busy : &sequencer->idle, queue, link);
        TAILQ_INSERT_TAIL(busy ? &sequencer->busy : &sequencer->idle, queue, link);
        queue->busy = busy;
        queue->idle_from_ms = now_ms(sequencer);
    }
    if (busy)
        sequencer->host->request_tick(sequencer->host);
}

static size_t size_of(const struct submission *submission)
{
    return submission->transaction ? transaction_traits(submission->transaction)->size_bytes
                                   : submission->bytes.length;
}

static void enqueue(struct table_queue *queue, struct submission *submission, bool at_front)
{
    if (at_front)
        TAILQ_INSERT_HEAD(&queue->waiting, submission, link);
    else
        TAILQ_INSERT_TAIL(&queue->waiting, submission, link);
    queue->queued++;
    queue->sequencer->stats.queued++;
    queue->sequencer->queued_bytes += size_of(submission);
}

static struct submission *dequeue(struct table_queue *queue, struct submission *submission)
{
    TAILQ_REMOVE(&queue->waiting, submission, link);
    queue->queued--;
    queue->sequencer->stats.queued--;
    queue->sequencer->queued_bytes -= size_of(submission);
    return submission;
}

/* `err` is NULL to tell the submission's accepted version. */
static void answer(struct submission *submission, const struct error *err)
{
    commit_done_fn *done = TAKE(submission->done);

    if (done && err)
        done(submission->context, &(struct commit_answer){.err = err});
    else if (done)
        done(submission->context, &(struct commit_answer){.version = submission->accepted_version,
                                                          .etag = submission->etag,
                                                          .condemned = &submission->keys});
}

static void turn_away(struct submission *submission, const struct error *err)
{
    answer(submission, err);
    submission_free(submission);
}

/* Refuses those in the queue that arrived by `cutoff_ms`. An answer may submit anew. */
static void refuse_queued(struct table_queue *queue, int64_t cutoff_ms, const struct error *err)
{
    struct submissions refused = TAILQ_HEAD_INITIALIZER(refused);

    for (struct submission *at = TAILQ_FIRST(&queue->waiting), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        if (at->arrived_ms <= cutoff_ms) {
            dequeue(queue, at);
            TAILQ_INSERT_TAIL(&refused, at, link);
        }
    }
    for (struct submission *at = TAILQ_FIRST(&refused), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        turn_away(at, err);
    }
}

static void note_claim(struct table_queue *queue)
{
    struct sequencer *sequencer = queue->sequencer;
    bool pending = queue->ledger.claim != NULL;

    if (pending &&
        (!queue->claim_pending || queue->claim_version != queue->ledger.claim->version)) {
        queue->claim_version = queue->ledger.claim->version;
        queue->claim_pending_from_ms = now_ms(sequencer);
    }
    if (pending != queue->claim_pending) {
        sequencer->stats.pending_claims += pending ? 1 : (size_t)-1;
        queue->claim_pending = pending;
        queue->roll_forward_delay_ms = ROLL_FORWARD_DELAY_MS_MIN;
    }
    queue->roll_forward_at_ms = now_ms(sequencer) + queue->roll_forward_delay_ms;
    queue->roll_forward_delay_ms = MIN(queue->roll_forward_delay_ms * 2, ROLL_FORWARD_DELAY_MS_MAX);
}

static void collect_ledger(struct table_queue *queue)
{
    struct sequencer *sequencer = queue->sequencer;
    const struct ledger *ledger = &queue->ledger;

    sequencer->stats.versions += ledger->published - queue->published;
    sequencer->stats.bypassed += ledger->bypassed - queue->bypassed;
    if (ledger->bypassed > queue->bypassed && sequencer->host->bypass_seen)
        sequencer->host->bypass_seen(sequencer->host, queue->table, ledger->bypassed_version);
    queue->published = ledger->published;
    queue->bypassed = ledger->bypassed;
    note_claim(queue);
    if (ledger->head_known && ledger->head.version != NO_VERSION)
        sequencer->host->head_seen(sequencer->host, queue->table, ledger->head.version);
}

static bool is_overdue(const struct sequencer *sequencer, const struct submission *submission)
{
    return now_ms(sequencer) - submission->arrived_ms >= TURN_WAIT_MS_MAX;
}

static void deliver_verdict(struct table_queue *queue, struct submission *submission)
{
    struct sequencer *sequencer = queue->sequencer;
    const struct error *err = submission->verdict == VERDICT_REFUSED ? &submission->refusal : NULL;

    if (submission->done &&
        (submission->kind == SUBMISSION_PUT || submission->kind == SUBMISSION_COMMIT)) {
        sequencer->stats.acknowledged += !err;
        sequencer->stats.conflicts += err && err->kind->status == ERR_VERSION_EXISTS->status;
        /* The loser of a create does not try the next version. */
        if (err && err->kind == ERR_VERSION_EXISTS && submission->version > 0 &&
            !is_overdue(sequencer, submission))
            turns_refused(&queue->turns, &submission->outline.writer, now_ms(sequencer));
    }
    turn_away(submission, err);
}

static void finish_round(void *context)
{
    struct table_queue *queue = context;
    struct round *round = &queue->round;
    size_t count = round->count;

    collect_ledger(queue);
    round->count = 0;
    for (size_t i = count; i-- > 0;)
        if (round->items[i]->verdict == VERDICT_OPEN && round->items[i]->done)
            enqueue(queue, TAKE(round->items[i]), !round->yields);
    if (round->outage) {
        if (count > 0)
            log_warning("%s", round->err.message);
        refuse_queued(queue, INT64_MAX, &round->err);
    }
    for (size_t i = 0; i < count; i++)
        if (round->items[i])
            deliver_verdict(queue, round->items[i]);
    free(TAKE(round->items));
    queue->running = false;
    advance(queue);
}

static void work_round(void *context)
{
    round_run(&((struct table_queue *)context)->round);
}

/* Moves `first` into the round, and with it the queue's other blind appends if it is one. */
static void gather(struct table_queue *queue, struct submission *first)
{
    struct round *round = &queue->round;
    size_t room = submission_is_batchable(first) ? MIN(queue->queued, BATCH_COMMITS_MAX) : 1;
    size_t bytes = size_of(first);

    round->items = xcalloc(room, sizeof(*round->items));
    round->items[round->count++] = dequeue(queue, first);
    for (struct submission *at = TAILQ_FIRST(&queue->waiting), *next; at && round->count < room;
         at = next) {
        next = TAILQ_NEXT(at, link);
        if (submission_is_batchable(at) && bytes + size_of(at) <= BATCH_BYTES_MAX) {
            bytes += size_of(at);
            round->items[round->count++] = dequeue(queue, at);
        }
    }
}

/* `first` is NULL for a round that only rolls the claim forward. */
static void start_round(struct table_queue *queue, struct submission *first)
{
    struct sequencer_host *host = queue->sequencer->host;

    queue->round = (struct round){.ledger = &queue->ledger};
    host->check_open(host, queue->table, &queue->round.closed);
    if (host->management_of)
        queue->round.management = host->management_of(host, queue->table);
    bool needs_snapshot =
        first &&
        (first->transaction || (first->by_catalog && queue->round.management == MANAGEMENT_FULL));
    bool replays = needs_snapshot && !cache_has(host->cache, queue->table, NEWEST_VERSION);
    queue->round.deleting = host->is_deleting(host, queue->table);
    if (first)
        gather(queue, first);
    if (queue->distrusted)
        queue->ledger.trusted_until_ms = 0;
    queue->distrusted = false;
    queue->running = true;
    host->run(host, queue->table, replays, work_round, finish_round, queue);
}

/* Whose turn it is, if anyone's. */
static struct submission *next_up(struct table_queue *queue)
{
    struct submission *first = TAILQ_FIRST(&queue->waiting);

    if (!first || !turns_must_wait(&queue->turns, now_ms(queue->sequencer)))
        return first;
    while (first && !is_overdue(queue->sequencer, first))
        first = TAILQ_NEXT(first, link);
    return first;
}

static void advance(struct table_queue *queue)
{
    struct sequencer *sequencer = queue->sequencer;
    struct error err;

    if (sequencer->stopping) {
        error_format(&err, ERR_UNAVAILABLE, "deltad is stopping");
        refuse_queued(queue, INT64_MAX, &err);
    } else if (!queue->running) {
        struct submission *first = next_up(queue);
        if (first || (queue->claim_pending && now_ms(sequencer) >= queue->roll_forward_at_ms))
            start_round(queue, first);
    }
    list_as_busy_or_idle(queue);
}

static int check_room(const struct table_queue *queue, const struct submission *submission,
                      struct error *err)
{
    if (queue->queued >= QUEUED_PER_TABLE_MAX)
        return error_set(err, ERR_UNAVAILABLE, "%d commits are already waiting for %s",
                         QUEUED_PER_TABLE_MAX, queue->table);
    if (queue->sequencer->queued_bytes + size_of(submission) > QUEUED_BYTES_MAX)
        return error_set(err, ERR_UNAVAILABLE, "%zu MiB of commits are already waiting",
                         queue->sequencer->queued_bytes / MIB);
    return 0;
}

static int open_queue(struct sequencer *sequencer, const char *table,
                      struct table_queue **ret_queue, struct error *err)
{
    struct store *store = NULL;

    if (sequencer->host->find_store(sequencer->host, table, &store, err) < 0)
        return -1;
    *ret_queue = find_queue(sequencer, table);
    if (!(*ret_queue)->ledger.log.store)
        (*ret_queue)->ledger.log.store = store;
    return 0;
}

void sequencer_submit(struct sequencer *sequencer, struct submission *submission,
                      commit_done_fn *done, void *context)
{
    struct table_queue *queue = NULL;
    struct error err;

    submission->done = done;
    submission->context = context;
    submission->arrived_ms = now_ms(sequencer);
    if (open_queue(sequencer, submission->table, &queue, &err) < 0 ||
        check_room(queue, submission, &err) < 0) {
        turn_away(submission, &err);
        return;
    }
    bool has_turn =
        submission->kind == SUBMISSION_PUT &&
        turns_arrived(&queue->turns, &submission->outline.writer, submission->arrived_ms);
    enqueue(queue, submission, has_turn);
    advance(queue);
}

void sequencer_distrust(struct sequencer *sequencer, const char *table)
{
    struct table_queue *queue = map_get(&sequencer->queues, table);

    if (queue)
        queue->distrusted = true;
}

static void enforce_deadlines(struct table_queue *queue)
{
    static const struct error err = {
        ERR_COMMIT_OUTCOME_UNKNOWN,
        "the commit has not finished in time; send the same request again to learn its outcome"};
    int64_t cutoff_ms = now_ms(queue->sequencer) - ANSWER_MS_MAX;

    for (size_t i = 0; i < queue->round.count; i++)
        if (queue->round.items[i]->arrived_ms <= cutoff_ms)
            answer(queue->round.items[i], &err);
    refuse_queued(queue, cutoff_ms, &err);
}

void sequencer_tick(struct sequencer *sequencer)
{
    for (struct table_queue *queue = TAILQ_FIRST(&sequencer->busy), *next; queue; queue = next) {
        enforce_deadlines(queue);
        next = TAILQ_NEXT(queue, link);
        advance(queue);
    }
}

static void recover_claim(struct sequencer *sequencer, struct claim *claim)
{
    struct table_queue *queue = NULL;
    struct error err;

    if (open_queue(sequencer, claim->table, &queue, &err) < 0) {
        log_warning("a commit stays pending until its storage is configured again: %s",
                    err.message);
        claim_free(claim);
        return;
    }
    ledger_recover(&queue->ledger, claim);
    note_claim(queue);
    queue->roll_forward_at_ms = 0;
    list_as_busy_or_idle(queue);
}

int sequencer_open(struct sequencer_host *host, struct sequencer **ret_sequencer, struct error *err)
{
    struct claim_list claims = {0};
    struct sequencer *sequencer = xcalloc(1, sizeof(*sequencer));

    sequencer->host = host;
    TAILQ_INIT(&sequencer->busy);
    TAILQ_INIT(&sequencer->idle);
    int result = host->journal->load_claims(host->journal, &claims, err);
    for (size_t i = 0; i < claims.count; i++)
        recover_claim(sequencer, claims.items[i]);
    free(claims.items);
    if (result < 0)
        sequencer_free(sequencer);
    else
        *ret_sequencer = sequencer;
    return result;
}

const struct sequencer_stats *sequencer_stats(const struct sequencer *sequencer)
{
    return &sequencer->stats;
}

void sequencer_visit_claims(const struct sequencer *sequencer, claim_visitor *visit, void *context)
{
    const struct table_queue *queue;

    TAILQ_FOREACH (queue, &sequencer->busy, link)
        if (queue->claim_pending)
            visit(context, queue->table, queue->claim_version,
                  now_ms(sequencer) - queue->claim_pending_from_ms);
}

void sequencer_stop(struct sequencer *sequencer)
{
    sequencer->stopping = true;
    sequencer_tick(sequencer);
}

void sequencer_free(struct sequencer *sequencer)
{
    size_t cursor = 0;

    if (!sequencer)
        return;
    for (struct table_queue *queue; (queue = map_next(&sequencer->queues, &cursor));)
        queue_free(queue);
    map_done(&sequencer->queues);
    free(sequencer);
}
