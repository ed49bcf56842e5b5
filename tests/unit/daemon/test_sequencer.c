/* Single stories in the simulated world: what the random runs cannot judge, or would rarely meet.
 */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/commit/learning.h"
#include "daemon/commit/turns.h"
#include "tests/unit/daemon/requests.h"
#include "tests/unit/unit.h"

#define ONE_ADD                                                                   \
    "{\"actions\":[{\"add\":{\"path\":\"one\",\"partitionValues\":{},\"size\":1," \
    "\"modificationTime\":1,\"dataChange\":true}}]}"

struct outcome {
    struct world *world;
    bool answered;
    const char *code; /* "OK" on success */
    int64_t version;
    int64_t at_ms;
    size_t condemned;
};

static void note(void *context, const struct commit_answer *answer)
{
    struct outcome *outcome = context;

    *outcome = (struct outcome){outcome->world,
                                true,
                                answer->err ? answer->err->kind->code : "OK",
                                answer->version,
                                outcome->world->now_ms,
                                answer->condemned ? answer->condemned->count : 0};
}

static void submit(struct world *world, struct submission *submission, struct outcome *outcome)
{
    *outcome = (struct outcome){.world = world};
    sequencer_submit(world->sequencer, submission, note, outcome);
}

static struct outcome await(struct outcome *outcome)
{
    while (!outcome->answered)
        world_run(outcome->world);
    return *outcome;
}

static struct outcome ask(struct world *world, struct submission *submission)
{
    struct outcome outcome;

    submit(world, submission, &outcome);
    return await(&outcome);
}

#define assert_answer(world, submission, wanted_code)   \
    do {                                                \
        const char *code = ask(world, submission).code; \
        ck_assert_str_eq(code, wanted_code);            \
    } while (0)

#define assert_version(world, submission, wanted_version) \
    do {                                                  \
        struct outcome got = ask(world, submission);      \
        ck_assert_str_eq(got.code, "OK");                 \
        ck_assert_int_eq(got.version, wanted_version);    \
    } while (0)

static void create_directly(struct world *world, const char *table_id)
{
    CLEANUP(freep) char *text = first_commit(table_id);

    ck_assert(world_write(world, 0, text));
}

static void write_directly(struct world *world, const char *file)
{
    CLEANUP(freep) char *text = engine_commit(file);

    ck_assert(world_write(world, world_head(world) + 1, text));
}

static struct world *world_with_table(bool conditional)
{
    struct world *world = world_new(1, conditional);

    create_directly(world, "one");
    return world;
}

static void restart(struct world *world)
{
    world->crashed = true;
    world_run(world);
}

static unsigned adds_of(const struct world *world, const char *file)
{
    int64_t version = 0;

    return count_in_log(world, "add", file, &version);
}

START_TEST(a_put_takes_only_the_next_version)
{
    CLEANUP(world_freep) struct world *world = world_with_table(_i);

    assert_answer(world, put_file(2, "early"), "VERSION_GAP");
    assert_version(world, put_file(1, "a"), 1);
    assert_answer(world, put_file(1, "b"), "VERSION_EXISTS");
    assert_version(world, put_file(1, "a"), 1);
    ck_assert_int_eq(world_head(world), 1);
}
END_TEST

START_TEST(the_same_bytes_from_another_writer_conflict)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);
    CLEANUP(freep) char *text = engine_commit("a");

    assert_version(world, put_text("one", 1, text, "write-1"), 1);
    assert_answer(world, put_text("two", 1, text, "write-1"), "VERSION_EXISTS");
    assert_answer(world, put_text("one", 1, text, "write-2"), "VERSION_EXISTS");
    assert_answer(world, put_text("one", 2, text, "write-1"), "IDEMPOTENCY_KEY_REUSED");

    struct submission *recovery = put_text("two", 1, text, NULL);
    recovery->accept_identical = true;
    assert_version(world, recovery, 1);
}
END_TEST

static struct submission *recall(int64_t version, const char *token)
{
    const struct principal who = {.name = "engine"};

    return submission_for_recall(&(struct put_request){
        .principal = &who, .table = TABLE, .version = version, .token = token});
}

START_TEST(a_retry_without_its_bytes_is_known_by_its_token)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);
    CLEANUP(freep) char *text = engine_commit("a");

    world->next_put_fault = PUT_VANISHES;
    assert_answer(world, put_text("engine", 1, text, "mine"), "COMMIT_OUTCOME_UNKNOWN");
    restart(world);
    assert_version(world, recall(1, "mine"), 1);
    assert_answer(world, recall(1, "other"), "COMMIT_OUTCOME_UNKNOWN");
    assert_answer(world, recall(2, "other"), "NOT_FOUND");
    assert_answer(world, recall(2, "mine"), "IDEMPOTENCY_KEY_REUSED");
}
END_TEST

START_TEST(a_lost_journal_loses_no_commit)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);

    assert_version(world, put_file(1, "a"), 1);
    world_wipe_journal(world);
    restart(world);
    assert_answer(world, put_file(1, "b"), "VERSION_EXISTS");
    assert_version(world, put_file(1, "a"), 1);
}
END_TEST

static void write_many_directly(struct world *world, int count)
{
    for (int i = 0; i < count; i++) {
        CLEANUP(freep) char *file = xasprintf("direct-%" PRId64, world_head(world));
        write_directly(world, file);
    }
}

START_TEST(keys_are_learnt_across_slices_and_only_once)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);

    assert_version(world, append_file("a"), 1);
    assert_version(world, commit_json(ONE_ADD, "\xff"), 2);
    write_many_directly(world, 2 * LEARN_VERSIONS_MAX);
    assert_version(world, append_file("b"), 2 * LEARN_VERSIONS_MAX + 3);
    world_wipe_journal(world);
    restart(world);
    assert_version(world, append_file("b"), 2 * LEARN_VERSIONS_MAX + 3);
    assert_version(world, commit_json(ONE_ADD, "\xff"), 2);
    assert_answer(world, commit_json(ONE_ADD, "b"), "IDEMPOTENCY_KEY_REUSED");

    world->gets = 0;
    assert_answer(world, append_file("c"), "OK");
    ck_assert_uint_eq(world->gets, 0);
}
END_TEST

START_TEST(versions_older_than_the_retry_window_are_not_read)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);

    write_many_directly(world, 4 * LEARN_VERSIONS_MAX);
    world->now_ms += RECEIPT_AGE_MS_MAX + 1;
    int64_t version = ask(world, append_file("a")).version;
    write_many_directly(world, LEARN_VERSIONS_MAX);
    assert_answer(world, append_file("b"), "OK");
    world_wipe_journal(world);
    restart(world);
    assert_answer(world, commit_json(ONE_ADD, NULL), "OK"); /* loads the snapshot */

    world->gets = 0;
    assert_version(world, append_file("a"), version);
    ck_assert_uint_lt(world->gets, 2 * (uintmax_t)LEARN_VERSIONS_MAX);
}
END_TEST

START_TEST(an_old_journal_does_not_take_a_new_table_for_seen)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);
    CLEANUP(world_freep) struct world *backup = world_new(0, false);

    assert_version(world, append_file("old"), 1);
    world_copy_journal(backup, world);
    world_drop_table(world);
    create_directly(world, "two");
    assert_version(world, append_file("a"), 1);
    write_many_directly(world, _i);
    world_copy_journal(world, backup);
    restart(world);
    assert_version(world, append_file("a"), 1);
}
END_TEST

START_TEST(a_claim_is_rolled_forward_without_its_client)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);

    world->next_put_fault = PUT_VANISHES;
    assert_answer(world, append_file("a"), "COMMIT_OUTCOME_UNKNOWN");
    ck_assert_uint_eq(adds_of(world, "a"), 0);
    if (_i)
        restart(world);
    world_run_for(world, 1000);
    ck_assert_uint_eq(adds_of(world, "a"), 1);
    assert_version(world, append_file("a"), 1);
}
END_TEST

START_TEST(a_refused_put_does_not_hold_the_table)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);

    world->next_put_fault = PUT_REFUSED;
    assert_answer(world, put_file(1, "a"), "STORE_REFUSED");
    assert_version(world, put_file(1, "b"), 1);
}
END_TEST

START_TEST(a_claim_that_can_never_be_published_does_not_hold_the_table)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);

    world->next_put_fault = PUT_VANISHES;
    assert_answer(world, put_file(1, "a"), "COMMIT_OUTCOME_UNKNOWN");
    world->next_put_fault = PUT_INVALID;
    world_run_for(world, PUT_LIFE_MS);
    assert_version(world, put_file(1, "b"), 1);
}
END_TEST

START_TEST(a_claim_is_abandoned_when_its_table_is_made_anew)
{
    CLEANUP(world_freep) struct world *world = world_with_table(_i);

    world->next_put_fault = PUT_VANISHES;
    assert_answer(world, append_file("old"), "COMMIT_OUTCOME_UNKNOWN");
    world_drop_table(world);
    create_directly(world, "two");
    world_run_for(world, PUT_LIFE_MS);
    assert_version(world, append_file("new"), 1);
    assert_answer(world, append_file("old"), "COMMIT_OUTCOME_UNKNOWN");
    ck_assert_uint_eq(adds_of(world, "old"), 0);
}
END_TEST

START_TEST(a_stray_put_cannot_overwrite_a_new_tables_commit)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);

    world->next_put_fault = PUT_RESENT_DELAYED;
    assert_version(world, put_file(1, "old"), 1);
    if (_i) {
        claim_free(TAKE(world->claim));
        restart(world);
    }
    world_drop_table(world);
    create_directly(world, "two");
    assert_answer(world, put_file(1, "new"), "UNAVAILABLE");
    world_run_for(world, PUT_LIFE_MS);
    assert_answer(world, put_file(1, "new"), "VERSION_EXISTS");
}
END_TEST

START_TEST(a_retry_is_answered_after_its_version_is_cleaned_up)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);

    assert_version(world, append_file("a"), 1);
    assert_version(world, append_file("b"), 2);
    world_delete(world, 0);
    world_delete(world, 1);
    assert_version(world, append_file("a"), 1);
    assert_answer(world, put_file(1, "late"), "VERSION_EXISTS");
    ck_assert_ptr_null(world->log[1]);
}
END_TEST

START_TEST(a_commit_written_around_deltad_is_followed)
{
    CLEANUP(world_freep) struct world *world = world_with_table(_i);

    assert_version(world, append_file("a"), 1);
    write_directly(world, "direct-1");
    assert_version(world, append_file("b"), 3);
    write_directly(world, "direct-2");
    assert_answer(world, put_file(4, "c"), "VERSION_EXISTS");
    ck_assert_uint_eq(sequencer_stats(world->sequencer)->bypassed, 2);
}
END_TEST

START_TEST(only_a_conditional_store_is_spared_listings)
{
    CLEANUP(world_freep) struct world *world = world_with_table(_i);

    assert_version(world, put_file(1, "a"), 1);
    world->listings = 0;
    assert_version(world, put_file(2, "b"), 2);
    ck_assert_uint_eq(world->listings, _i ? 0 : 1);

    world->listings = 0;
    sequencer_distrust(world->sequencer, TABLE);
    assert_version(world, put_file(3, "c"), 3);
    world_run_for(world, 1000);
    assert_version(world, put_file(4, "d"), 4);
    ck_assert_uint_eq(world->listings, 2);
}
END_TEST

/* The first has a round to itself, and `count` more wait behind it. The caller frees them. */
static struct outcome *submit_appends(struct world *world, size_t count)
{
    struct outcome *outcomes = xcalloc(count + 1, sizeof(*outcomes));
    char file[32];

    for (size_t i = 0; i <= count; i++) {
        snprintf(file, sizeof(file), "file-%zu", i);
        submit(world, append_file(file), &outcomes[i]);
    }
    return outcomes;
}

START_TEST(an_append_beyond_a_full_version_takes_the_next)
{
    CLEANUP(freep) struct outcome *outcomes = NULL;
    CLEANUP(world_freep) struct world *world = world_with_table(true);

    outcomes = submit_appends(world, BATCH_COMMITS_MAX + 1);
    ck_assert_int_eq(await(&outcomes[1]).version, 2);
    ck_assert_int_eq(await(&outcomes[BATCH_COMMITS_MAX]).version, 2);
    ck_assert_int_eq(await(&outcomes[BATCH_COMMITS_MAX + 1]).version, 3);
}
END_TEST

START_TEST(a_commit_beyond_a_full_queue_is_refused_at_once)
{
    CLEANUP(freep) struct outcome *outcomes = NULL;
    CLEANUP(world_freep) struct world *world = world_with_table(true);

    outcomes = submit_appends(world, QUEUED_PER_TABLE_MAX + 1);
    ck_assert(!outcomes[QUEUED_PER_TABLE_MAX].answered);
    ck_assert(outcomes[QUEUED_PER_TABLE_MAX + 1].answered);
    ck_assert_str_eq(outcomes[QUEUED_PER_TABLE_MAX + 1].code, "UNAVAILABLE");
}
END_TEST

static struct submission *padded_append(const char *file, size_t padding)
{
    CLEANUP(freep)
    char *body = xasprintf("{\"actions\":[{\"add\":{\"path\":\"%s\",\"partitionValues\":{},"
                           "\"size\":1,\"modificationTime\":1,\"dataChange\":true,"
                           "\"tags\":{\"padding\":\"%*s\"}}}]}",
                           file, (int)padding, "");

    return commit_json(body, file);
}

static struct submission *append_of_size(const char *file, size_t bytes)
{
    CLEANUP(submission_freep) struct submission *bare = padded_append(file, 0);

    return padded_append(file, bytes - transaction_traits(bare->transaction)->size_bytes);
}

START_TEST(appends_share_a_version_up_to_16_mib)
{
    CLEANUP(world_freep) struct world *world = world_with_table(true);
    struct outcome first, large, small;

    submit(world, append_file("first"), &first);
    submit(world, append_of_size("large", 15 * MIB), &large);
    submit(world, append_of_size("small", MIB + (size_t)_i), &small);
    ck_assert_int_eq(await(&large).version, 2);
    ck_assert_int_eq(await(&small).version, 2 + _i);
    ck_assert_uint_eq(adds_of(world, "large"), 1);
    ck_assert_uint_eq(adds_of(world, "small"), 1);
}
END_TEST

/* Its bytes are never touched, since its version leaves a gap. So they take no memory. */
static struct submission *early_put_of_size(size_t bytes)
{
    struct submission *put = put_file(100, "early");

    buf_done(&put->bytes);
    buf_reserve(&put->bytes, bytes);
    buf_commit(&put->bytes, bytes);
    return put;
}

static void keep_refusal(void *err, const struct commit_answer *answer)
{
    *(struct error *)err = *answer->err;
}

START_TEST(commits_of_2_gib_may_wait)
{
    CLEANUP(world_freep) struct world *world = world_with_table(true);
    struct outcome running, waiting[8];
    struct error refusal = {0};

    submit(world, append_file("running"), &running);
    for (size_t i = 0; i < ARRAY_LEN(waiting); i++)
        submit(world, early_put_of_size(256 * MIB), &waiting[i]);
    sequencer_submit(world->sequencer, early_put_of_size(1), keep_refusal, &refusal);
    ck_assert_ptr_eq(refusal.kind, ERR_UNAVAILABLE);
    ck_assert_str_eq(refusal.message, "2048 MiB of commits are already waiting");

    for (size_t i = 0; i < ARRAY_LEN(waiting); i++)
        ck_assert_str_eq(await(&waiting[i]).code, "VERSION_GAP");
    assert_version(world, append_file("later"), 2);
}
END_TEST

START_TEST(appends_that_wait_together_share_a_version)
{
    CLEANUP(world_freep) struct world *world = world_with_table(true);
    struct outcome outcomes[6];

    submit(world, append_file("first"), &outcomes[0]);
    submit(world, append_file("a"), &outcomes[1]);
    submit(world,
           commit_json("{\"batch\":false,\"actions\":[{\"txn\":{\"appId\":\"x\",\"version\":1}}]}",
                       NULL),
           &outcomes[2]);
    submit(world, append_file("b"), &outcomes[3]);
    submit(world, append_file("a"), &outcomes[4]);
    submit(world,
           commit_json("{\"actions\":[{\"add\":{\"path\":\"c\",\"size\":1,"
                       "\"partitionValues\":{\"none\":\"1\"}}}]}",
                       NULL),
           &outcomes[5]);

    static const int64_t versions[] = {1, 2, 3, 2, 2};
    for (size_t i = 0; i < ARRAY_LEN(versions); i++)
        ck_assert_int_eq(await(&outcomes[i]).version, versions[i]);
    ck_assert_str_eq(await(&outcomes[5]).code, "INVALID_COMMIT");
    ck_assert_uint_eq(adds_of(world, "a"), 1);
}
END_TEST

START_TEST(a_refused_writer_holds_the_next_version)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);
    struct outcome newcomer;

    assert_version(world, put_file(1, "winner"), 1);
    assert_answer(world, put_file(1, "loser"), "VERSION_EXISTS");
    submit(world, _i ? append_file("newcomer") : put_file(2, "newcomer"), &newcomer);
    world_run_for(world, 200);
    ck_assert(!newcomer.answered);
    assert_version(world, put_file(2, "loser"), 2);
    await(&newcomer);
    ck_assert_str_eq(newcomer.code, _i ? "OK" : "VERSION_EXISTS");
}
END_TEST

START_TEST(writers_that_never_retry_cost_a_bounded_wait)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);
    struct outcome outcomes[50];
    char file[32];

    assert_version(world, put_file(1, "winner"), 1);
    int64_t began_ms = world->now_ms;
    for (size_t i = 0; i < ARRAY_LEN(outcomes); i++) {
        snprintf(file, sizeof(file), "loser-%zu", i);
        submit(world, put_file(1, file), &outcomes[i]);
    }
    assert_version(world, append_file("patient"), 2);
    ck_assert_int_lt(world->now_ms - began_ms, 2 * TURN_IDLE_MS_MAX);
}
END_TEST

START_TEST(a_writer_stuck_on_one_version_does_not_starve_others)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);
    struct outcome other;

    assert_version(world, put_file(1, "winner"), 1);
    assert_answer(world, put_file(1, "stuck"), "VERSION_EXISTS");
    submit(world, append_file("other"), &other);
    for (int i = 0; i < 4; i++)
        assert_answer(world, put_file(1, "stuck"), "VERSION_EXISTS");
    ck_assert(other.answered);
}
END_TEST

static void stall(struct world *world)
{
    world->now_ms += ANSWER_MS_MAX / 2;
}

START_TEST(a_slow_commit_is_answered_as_unknown_and_lands_once)
{
    CLEANUP(world_freep) struct world *world = world_with_table(false);

    world->meanwhile = stall;
    assert_answer(world, append_file("a"), "COMMIT_OUTCOME_UNKNOWN");
    world->meanwhile = NULL;
    assert_version(world, append_file("a"), 1);
    ck_assert_uint_eq(adds_of(world, "a"), 1);
}
END_TEST

static void write_at_step(struct world *world)
{
    unsigned *steps_left = world->context;

    if ((*steps_left)-- == 0)
        write_directly(world, "theirs");
}

START_TEST(a_version_taken_during_a_retry_is_not_mistaken_for_one_cleaned_up)
{
    CLEANUP(world_freep) struct world *world = world_with_table(true);
    unsigned steps_left = (unsigned)_i;

    world->next_put_fault = PUT_REFUSED;
    assert_answer(world, append_file("a"), "STORE_REFUSED");
    /* As if the journal had failed to release the claim. */
    struct memory_receipt *kept = &world->receipts[world->receipt_count - 1];
    kept->erased = false;
    kept->receipt.standing = RECEIPT_SOUND;

    world->context = &steps_left;
    world->meanwhile = write_at_step;
    assert_answer(world, append_file("a"), "OK");
    ck_assert_uint_eq(adds_of(world, "a"), 1);
}
END_TEST

static struct log_anchor plan_now(struct world *world)
{
    struct log_anchor plan;
    struct error err;

    assert_ok(table_log_anchor(&(struct table_log){&world->store, TABLE}, world_head(world), &plan,
                               &err));
    return plan;
}

static struct submission *condemn_file(const struct log_anchor *plan, const char *file)
{
    struct text_list keys = {0};

    text_list_add(&keys, xstrdup(file));
    return submission_for_condemn(TABLE, plan, &keys);
}

START_TEST(a_condemned_file_cannot_be_added_even_after_a_restart)
{
    CLEANUP(world_freep) struct world *world = world_with_table(_i);
    struct log_anchor plan = plan_now(world);

    world->deleting = true;
    ck_assert_uint_eq(ask(world, condemn_file(&plan, "a b")).condemned, 1);
    assert_answer(world, append_file("a%20b"), "FILE_CONDEMNED");
    restart(world);
    assert_answer(world, put_file(1, "s3a://lake/t/a%20b"), "FILE_CONDEMNED");
    assert_version(world, append_file("a"), 1);
}
END_TEST

START_TEST(a_file_named_since_the_plan_is_spared)
{
    CLEANUP(world_freep) struct world *world = world_with_table(_i);
    struct log_anchor plan = plan_now(world);

    write_directly(world, "theirs");
    assert_version(world, append_file("ours"), 2);
    world->next_put_fault = PUT_VANISHES;
    assert_answer(world, append_file("pending"), "COMMIT_OUTCOME_UNKNOWN");

    const char *const files[] = {"pending", "ours", "theirs", "orphan"};
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        struct outcome outcome = ask(world, condemn_file(&plan, files[i]));
        ck_assert_str_eq(outcome.code, "OK");
        ck_assert_uint_eq(outcome.condemned, text_equal(files[i], "orphan"));
    }
}
END_TEST

START_TEST(a_plan_for_another_table_condemns_nothing)
{
    CLEANUP(world_freep) struct world *world = world_with_table(_i);
    struct log_anchor plan = plan_now(world);

    assert_version(world, append_file("a"), 1);
    world_drop_table(world);
    create_directly(world, "two");
    assert_answer(world, condemn_file(&plan, "b"), "TABLE_CHANGED");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_put_takes_only_the_next_version, 0, 2);
    tcase_add_test(tests, the_same_bytes_from_another_writer_conflict);
    tcase_add_test(tests, a_retry_without_its_bytes_is_known_by_its_token);
    tcase_add_test(tests, a_lost_journal_loses_no_commit);
    tcase_add_loop_test(tests, a_claim_is_rolled_forward_without_its_client, 0, 2);
    tcase_add_test(tests, a_refused_put_does_not_hold_the_table);
    tcase_add_test(tests, a_claim_that_can_never_be_published_does_not_hold_the_table);
    tcase_add_loop_test(tests, a_claim_is_abandoned_when_its_table_is_made_anew, 0, 2);
    tcase_add_loop_test(tests, a_stray_put_cannot_overwrite_a_new_tables_commit, 0, 2);
    tcase_add_test(tests, a_retry_is_answered_after_its_version_is_cleaned_up);
    tcase_add_loop_test(tests, a_commit_written_around_deltad_is_followed, 0, 2);
    tcase_add_test(tests, keys_are_learnt_across_slices_and_only_once);
    tcase_add_test(tests, versions_older_than_the_retry_window_are_not_read);
    tcase_add_loop_test(tests, an_old_journal_does_not_take_a_new_table_for_seen, 0, 2);
    tcase_add_loop_test(tests, only_a_conditional_store_is_spared_listings, 0, 2);
    tcase_add_test(tests, an_append_beyond_a_full_version_takes_the_next);
    tcase_add_test(tests, a_commit_beyond_a_full_queue_is_refused_at_once);
    tcase_add_loop_test(tests, appends_share_a_version_up_to_16_mib, 0, 2);
    tcase_add_test(tests, commits_of_2_gib_may_wait);
    tcase_add_test(tests, appends_that_wait_together_share_a_version);
    tcase_add_loop_test(tests, a_refused_writer_holds_the_next_version, 0, 2);
    tcase_add_test(tests, writers_that_never_retry_cost_a_bounded_wait);
    tcase_add_test(tests, a_writer_stuck_on_one_version_does_not_starve_others);
    tcase_add_test(tests, a_slow_commit_is_answered_as_unknown_and_lands_once);
    tcase_add_loop_test(tests, a_condemned_file_cannot_be_added_even_after_a_restart, 0, 2);
    tcase_add_loop_test(tests, a_file_named_since_the_plan_is_spared, 0, 2);
    tcase_add_loop_test(tests, a_plan_for_another_table_condemns_nothing, 0, 2);
    tcase_add_loop_test(tests, a_version_taken_during_a_retry_is_not_mistaken_for_one_cleaned_up, 0,
                        12);
}
