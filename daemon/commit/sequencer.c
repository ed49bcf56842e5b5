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

/* One table's queue. */
struct line {
    struct sequencer *sequencer;
    char *table;
    struct submissions queue;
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

    TAILQ_ENTRY(line) link;
    bool busy; /* which of the two lists it is on */
    int64_t idle_from_ms;
};

TAILQ_HEAD(lines, line);

struct sequencer {
    struct sequencer_host *host;
    struct map lines;
    struct lines busy;
    struct lines idle; /* the longest idle first */
    size_t queued_bytes;
    struct sequencer_stats stats;
    bool stopping;
};

static void advance(struct line *line);

static int64_t now_ms(const struct sequencer *sequencer)
{
    return sequencer->host->steady_ms(sequencer->host);
}

static void line_free(struct line *line)
{
    assert(!line->running && line->queued == 0);
    claim_free(line->ledger.claim);
    condemned_done(&line->ledger.condemned);
    free(line->table);
    free(line);
}

static void forget_idle_lines(struct sequencer *sequencer)
{
    int64_t cutoff_ms = now_ms(sequencer) - IDLE_MS_MAX;

    for (struct line *line; (line = TAILQ_FIRST(&sequencer->idle));) {
        if (line->idle_from_ms > cutoff_ms)
            break;
        TAILQ_REMOVE(&sequencer->idle, line, link);
        map_remove(&sequencer->lines, line->table);
        line_free(line);
    }
}

static struct line *find_line(struct sequencer *sequencer, const char *table)
{
    struct line *line = map_get(&sequencer->lines, table);

    if (line)
        return line;
    forget_idle_lines(sequencer);
    line = xcalloc(1, sizeof(*line));
    line->sequencer = sequencer;
    line->table = xstrdup(table);
    TAILQ_INIT(&line->queue);
    line->ledger = (struct ledger){.host = sequencer->host, .log.table = line->table};
    line->idle_from_ms = now_ms(sequencer);
    map_put(&sequencer->lines, table, line);
    TAILQ_INSERT_TAIL(&sequencer->idle, line, link);
    return line;
}

static void file_line(struct line *line)
{
    struct sequencer *sequencer = line->sequencer;
    bool busy = line->running || line->queued > 0 || line->claim_pending;

    if (busy != line->busy) {
        TAILQ_REMOVE(line->busy ? &sequencer->busy : &sequencer->idle, line, link);
        TAILQ_INSERT_TAIL(busy ? &sequencer->busy : &sequencer->idle, line, link);
        line->busy = busy;
        line->idle_from_ms = now_ms(sequencer);
    }
    if (busy)
        sequencer->host->request_tick(sequencer->host);
}

static size_t size_of(const struct submission *submission)
{
    return submission->transaction ? transaction_traits(submission->transaction)->size_bytes
                                   : submission->bytes.length;
}

static void enqueue(struct line *line, struct submission *submission, bool at_front)
{
    if (at_front)
        TAILQ_INSERT_HEAD(&line->queue, submission, link);
    else
        TAILQ_INSERT_TAIL(&line->queue, submission, link);
    line->queued++;
    line->sequencer->stats.queued++;
    line->sequencer->queued_bytes += size_of(submission);
}

static struct submission *dequeue(struct line *line, struct submission *submission)
{
    TAILQ_REMOVE(&line->queue, submission, link);
    line->queued--;
    line->sequencer->stats.queued--;
    line->sequencer->queued_bytes -= size_of(submission);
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
static void refuse_queued(struct line *line, int64_t cutoff_ms, const struct error *err)
{
    struct submissions refused = TAILQ_HEAD_INITIALIZER(refused);

    for (struct submission *at = TAILQ_FIRST(&line->queue), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        if (at->arrived_ms <= cutoff_ms) {
            dequeue(line, at);
            TAILQ_INSERT_TAIL(&refused, at, link);
        }
    }
    for (struct submission *at = TAILQ_FIRST(&refused), *next; at; at = next) {
        next = TAILQ_NEXT(at, link);
        turn_away(at, err);
    }
}

static void note_claim(struct line *line)
{
    struct sequencer *sequencer = line->sequencer;
    bool pending = line->ledger.claim != NULL;

    if (pending && (!line->claim_pending || line->claim_version != line->ledger.claim->version)) {
        line->claim_version = line->ledger.claim->version;
        line->claim_pending_from_ms = now_ms(sequencer);
    }
    if (pending != line->claim_pending) {
        sequencer->stats.pending_claims += pending ? 1 : (size_t)-1;
        line->claim_pending = pending;
        line->roll_forward_delay_ms = ROLL_FORWARD_DELAY_MS_MIN;
    }
    line->roll_forward_at_ms = now_ms(sequencer) + line->roll_forward_delay_ms;
    line->roll_forward_delay_ms = MIN(line->roll_forward_delay_ms * 2, ROLL_FORWARD_DELAY_MS_MAX);
}

static void collect_ledger(struct line *line)
{
    struct sequencer *sequencer = line->sequencer;
    const struct ledger *ledger = &line->ledger;

    sequencer->stats.versions += ledger->published - line->published;
    sequencer->stats.bypassed += ledger->bypassed - line->bypassed;
    if (ledger->bypassed > line->bypassed && sequencer->host->bypass_seen)
        sequencer->host->bypass_seen(sequencer->host, line->table, ledger->bypassed_version);
    line->published = ledger->published;
    line->bypassed = ledger->bypassed;
    note_claim(line);
    if (ledger->head_known && ledger->head.version != NO_VERSION)
        sequencer->host->head_seen(sequencer->host, line->table, ledger->head.version);
}

static bool is_overdue(const struct sequencer *sequencer, const struct submission *submission)
{
    return now_ms(sequencer) - submission->arrived_ms >= TURN_WAIT_MS_MAX;
}

static void deliver_verdict(struct line *line, struct submission *submission)
{
    struct sequencer *sequencer = line->sequencer;
    const struct error *err = submission->verdict == VERDICT_REFUSED ? &submission->refusal : NULL;

    if (submission->done &&
        (submission->kind == SUBMISSION_PUT || submission->kind == SUBMISSION_COMMIT)) {
        sequencer->stats.acknowledged += !err;
        sequencer->stats.conflicts += err && err->kind->status == ERR_VERSION_EXISTS->status;
        /* The loser of a create does not try the next version. */
        if (err && err->kind == ERR_VERSION_EXISTS && submission->version > 0 &&
            !is_overdue(sequencer, submission))
            turns_refused(&line->turns, &submission->outline.writer, now_ms(sequencer));
    }
    turn_away(submission, err);
}

static void finish_round(void *context)
{
    struct line *line = context;
    struct round *round = &line->round;
    size_t count = round->count;

    collect_ledger(line);
    round->count = 0;
    for (size_t i = count; i-- > 0;)
        if (round->items[i]->verdict == VERDICT_OPEN && round->items[i]->done)
            enqueue(line, TAKE(round->items[i]), !round->yields);
    if (round->outage) {
        if (count > 0)
            log_warning("%s", round->err.message);
        refuse_queued(line, INT64_MAX, &round->err);
    }
    for (size_t i = 0; i < count; i++)
        if (round->items[i])
            deliver_verdict(line, round->items[i]);
    free(TAKE(round->items));
    line->running = false;
    advance(line);
}

static void work_round(void *context)
{
    round_run(&((struct line *)context)->round);
}

/* Moves `first` into the round, and with it the queue's other blind appends if it is one. */
static void gather(struct line *line, struct submission *first)
{
    struct round *round = &line->round;
    size_t room = submission_is_batchable(first) ? MIN(line->queued, BATCH_COMMITS_MAX) : 1;
    size_t bytes = size_of(first);

    round->items = xcalloc(room, sizeof(*round->items));
    round->items[round->count++] = dequeue(line, first);
    for (struct submission *at = TAILQ_FIRST(&line->queue), *next; at && round->count < room;
         at = next) {
        next = TAILQ_NEXT(at, link);
        if (submission_is_batchable(at) && bytes + size_of(at) <= BATCH_BYTES_MAX) {
            bytes += size_of(at);
            round->items[round->count++] = dequeue(line, at);
        }
    }
}

/* `first` is NULL for a round that only rolls the claim forward. */
static void start_round(struct line *line, struct submission *first)
{
    struct sequencer_host *host = line->sequencer->host;

    line->round = (struct round){.ledger = &line->ledger};
    host->check_open(host, line->table, &line->round.closed);
    if (host->management_of)
        line->round.management = host->management_of(host, line->table);
    bool needs_snapshot =
        first &&
        (first->transaction || (first->by_catalog && line->round.management == MANAGEMENT_FULL));
    bool replays = needs_snapshot && !cache_has(host->cache, line->table, NEWEST_VERSION);
    line->round.deleting = host->is_deleting(host, line->table);
    if (first)
        gather(line, first);
    if (line->distrusted)
        line->ledger.trusted_until_ms = 0;
    line->distrusted = false;
    line->running = true;
    host->run(host, line->table, replays, work_round, finish_round, line);
}

/* Whose turn it is, if anyone's. */
static struct submission *next_up(struct line *line)
{
    struct submission *first = TAILQ_FIRST(&line->queue);

    if (!first || !turns_must_wait(&line->turns, now_ms(line->sequencer)))
        return first;
    while (first && !is_overdue(line->sequencer, first))
        first = TAILQ_NEXT(first, link);
    return first;
}

static void advance(struct line *line)
{
    struct sequencer *sequencer = line->sequencer;
    struct error err;

    if (sequencer->stopping) {
        error_format(&err, ERR_UNAVAILABLE, "deltad is stopping");
        refuse_queued(line, INT64_MAX, &err);
    } else if (!line->running) {
        struct submission *first = next_up(line);
        if (first || (line->claim_pending && now_ms(sequencer) >= line->roll_forward_at_ms))
            start_round(line, first);
    }
    file_line(line);
}

static int check_room(const struct line *line, const struct submission *submission,
                      struct error *err)
{
    if (line->queued >= QUEUED_PER_TABLE_MAX)
        return error_set(err, ERR_UNAVAILABLE, "%d commits are already waiting for %s",
                         QUEUED_PER_TABLE_MAX, line->table);
    if (line->sequencer->queued_bytes + size_of(submission) > QUEUED_BYTES_MAX)
        return error_set(err, ERR_UNAVAILABLE, "%zu MiB of commits are already waiting",
                         line->sequencer->queued_bytes / MIB);
    return 0;
}

static int open_line(struct sequencer *sequencer, const char *table, struct line **ret_line,
                     struct error *err)
{
    struct store *store = NULL;

    if (sequencer->host->find_store(sequencer->host, table, &store, err) < 0)
        return -1;
    *ret_line = find_line(sequencer, table);
    if (!(*ret_line)->ledger.log.store)
        (*ret_line)->ledger.log.store = store;
    return 0;
}

void sequencer_submit(struct sequencer *sequencer, struct submission *submission,
                      commit_done_fn *done, void *context)
{
    struct line *line = NULL;
    struct error err;

    submission->done = done;
    submission->context = context;
    submission->arrived_ms = now_ms(sequencer);
    if (open_line(sequencer, submission->table, &line, &err) < 0 ||
        check_room(line, submission, &err) < 0) {
        turn_away(submission, &err);
        return;
    }
    bool has_turn =
        submission->kind == SUBMISSION_PUT &&
        turns_arrived(&line->turns, &submission->outline.writer, submission->arrived_ms);
    enqueue(line, submission, has_turn);
    advance(line);
}

void sequencer_distrust(struct sequencer *sequencer, const char *table)
{
    struct line *line = map_get(&sequencer->lines, table);

    if (line)
        line->distrusted = true;
}

static void enforce_deadlines(struct line *line)
{
    static const struct error err = {
        ERR_COMMIT_OUTCOME_UNKNOWN,
        "the commit has not finished in time; send the same request again to learn its outcome"};
    int64_t cutoff_ms = now_ms(line->sequencer) - ANSWER_MS_MAX;

    for (size_t i = 0; i < line->round.count; i++)
        if (line->round.items[i]->arrived_ms <= cutoff_ms)
            answer(line->round.items[i], &err);
    refuse_queued(line, cutoff_ms, &err);
}

void sequencer_tick(struct sequencer *sequencer)
{
    for (struct line *line = TAILQ_FIRST(&sequencer->busy), *next; line; line = next) {
        enforce_deadlines(line);
        next = TAILQ_NEXT(line, link);
        advance(line);
    }
}

static void recover_claim(struct sequencer *sequencer, struct claim *claim)
{
    struct line *line = NULL;
    struct error err;

    if (open_line(sequencer, claim->table, &line, &err) < 0) {
        log_warning("a commit stays pending until its storage is configured again: %s",
                    err.message);
        claim_free(claim);
        return;
    }
    ledger_recover(&line->ledger, claim);
    note_claim(line);
    line->roll_forward_at_ms = 0;
    file_line(line);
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
    const struct line *line;

    TAILQ_FOREACH (line, &sequencer->busy, link)
        if (line->claim_pending)
            visit(context, line->table, line->claim_version,
                  now_ms(sequencer) - line->claim_pending_from_ms);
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
    for (struct line *line; (line = map_next(&sequencer->lines, &cursor));)
        line_free(line);
    map_done(&sequencer->lines);
    free(sequencer);
}
