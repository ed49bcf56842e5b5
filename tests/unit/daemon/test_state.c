/* The SQLite state: migrations, and the journal's contract. */
#include <stdio.h>
#include <unistd.h>

#include "daemon/state/claims.h"
#include "daemon/state/schema.h"
#include "tests/unit/unit.h"

#define TABLE "s3://lake/it's"

static char *folder;
static char *path;
static struct db *db;
static struct db_journal kept;
static struct journal *const journal = &kept.journal;
static struct error err;

static void open_database(void)
{
    assert_ok(db_open(path, &db, &err));
    assert_ok(schema_migrate(db, &state_migrations, &err));
    db_journal_init(&kept, db);
}

static void reopen(void)
{
    db_close(db);
    open_database();
}

static void set_up(void)
{
    folder = xstrdup("/tmp/deltad-state-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    path = xasprintf("%s/deltad.db", folder);
    open_database();
}

static void tear_down(void)
{
    db_close(db);
    ck_assert_int_eq(unlink(path), 0);
    ck_assert_int_eq(rmdir(folder), 0);
    free(path);
    free(folder);
}

static struct digest digest_of_text(const char *text)
{
    return digest_of(text, strlen(text));
}

/* Records a claim with one receipt, whose token is that of `text`. */
static struct claim *record(const char *table, int64_t version, const char *text)
{
    const struct receipt receipt = {.token = digest_of_text(text),
                                    .content = digest_of_text("asked")};
    struct claim *claim = xmalloc(sizeof(*claim));

    *claim = (struct claim){
        .table = xstrdup(table),
        .version = version,
        .digest = digest_of_text(text),
        .previous = {version - 1, version > 0, digest_of_text("before"), NO_STAMP, {.etag = "tag"}},
    };
    buf_puts(&claim->bytes, text);
    text_list_add(&claim->headers, xstrdup("write-id"));
    text_list_add(&claim->headers, xstrdup(""));
    assert_ok(
        journal->await_claim(journal, journal->begin_claim(journal, claim, &receipt, 1), &err));
    return claim;
}

static void record_and_end(int64_t version, const char *text, enum claim_end end)
{
    CLEANUP(claim_freep) struct claim *claim = record(TABLE, version, text);

    journal->end_claim(journal, claim, end);
}

static struct receipt find(const char *text)
{
    struct receipt receipt = {.token = digest_of_text(text)};

    assert_ok(journal->find_receipts(journal, &receipt, 1, &err));
    return receipt;
}

START_TEST(a_claim_survives_a_restart_whole)
{
    CLEANUP(claim_freep) struct claim *claim = record(TABLE, _i, "bytes\n");
    struct claim_list claims = {0};

    reopen();
    assert_ok(journal->load_claims(journal, &claims, &err));
    ck_assert_uint_eq(claims.count, 1);
    CLEANUP(claim_freep) struct claim *loaded = claims.items[0];
    free(claims.items);
    ck_assert_str_eq(loaded->table, TABLE);
    ck_assert_int_eq(loaded->version, _i);
    ck_assert_str_eq(loaded->bytes.data, "bytes\n");
    ck_assert(log_anchor_equal(&loaded->previous, &claim->previous));
    ck_assert_str_eq(loaded->previous.info.etag, "tag");
    ck_assert_uint_eq(loaded->headers.count, 2);
    ck_assert_str_eq(loaded->headers.items[0], "write-id");
}
END_TEST

START_TEST(a_damaged_claim_is_never_published)
{
    struct claim_list claims = {0};

    claim_free(record(TABLE, 1, "bytes\n"));
    assert_ok(db_call_query(db, DB_WRITE,
                            &(struct db_query){.sql = "UPDATE claims SET bytes = x'00'"}, &err));
    assert_fails(journal->load_claims(journal, &claims, &err), ERR_STATE_UNAVAILABLE, "damaged");
    claim_free(claims.items[0]);
    free(claims.items);
}
END_TEST

START_TEST(receipts_follow_the_end_of_their_claim)
{
    struct digest published = digest_of_text("published");
    struct claim_list claims = {0};
    bool found = false;

    record_and_end(1, "lost", CLAIM_LOST);
    record_and_end(2, "released", CLAIM_RELEASED);
    record_and_end(3, "abandoned", CLAIM_ABANDONED);
    claim_free(record(TABLE, 4, "replaced"));
    record_and_end(5, "published", CLAIM_PUBLISHED);
    reopen();

    ck_assert_int_eq(find("lost").version, NO_VERSION);
    ck_assert_int_eq(find("released").version, NO_VERSION);
    ck_assert_int_eq(find("abandoned").standing, RECEIPT_ABANDONED);
    ck_assert_int_eq(find("replaced").standing, RECEIPT_UNSETTLED);
    struct receipt receipt = find("published");
    ck_assert_int_eq(receipt.standing, RECEIPT_SOUND);
    ck_assert_int_eq(receipt.version, 5);
    ck_assert(digest_equal(&receipt.commit, &published));
    assert_ok(journal->has_receipt(journal, TABLE, 5, &published, &found, &err));
    ck_assert(found);
    assert_ok(journal->has_receipt(journal, TABLE, 4, &published, &found, &err));
    ck_assert(!found);
    assert_ok(journal->load_claims(journal, &claims, &err));
    ck_assert_uint_eq(claims.count, 0);
}
END_TEST

START_TEST(old_receipts_go_but_not_those_of_a_pending_claim)
{
    char text[32];

    kept.receipts_max = 3;
    if (_i == 1)
        kept.receipt_age_ms_min = -1000;
    else if (_i == 0)
        kept.receipt_age_ms_max = -1000;
    claim_free(record("s3://lake/stuck", 1, "pending"));
    for (int version = 1; version <= 6; version++) {
        snprintf(text, sizeof(text), "commit %d", version);
        record_and_end(version, text, CLAIM_PUBLISHED);
    }
    ck_assert_int_eq(find("pending").version, 1);
    ck_assert_int_eq(find("commit 3").version, _i == 2 ? 3 : NO_VERSION);
    ck_assert_int_eq(find("commit 4").version, _i ? 4 : NO_VERSION);
    ck_assert_int_eq(find("commit 6").version, 6);
}
END_TEST

START_TEST(a_stray_put_is_kept_until_its_time_is_over)
{
    struct stray_put found = {0};

    assert_ok(journal->keep_stray(journal, "s3://lake/past", &(struct stray_put){1, 1000}, &err));
    assert_ok(journal->keep_stray(journal, TABLE, &(struct stray_put){7, INT64_MAX}, &err));
    reopen();
    assert_ok(journal->find_stray(journal, "s3://lake/past", &found, &err));
    ck_assert_int_eq(found.until_ms, 0);
    assert_ok(journal->find_stray(journal, TABLE, &found, &err));
    ck_assert_int_eq(found.version, 7);
    ck_assert_int_eq(found.until_ms, INT64_MAX);
}
END_TEST

/* Today's steps and then `extra`. */
static int migrate_further(const char *extra)
{
    CLEANUP(freep) const char **steps = xcalloc(state_migrations.count + 1, sizeof(*steps));

    memcpy(steps, state_migrations.steps, state_migrations.count * sizeof(*steps));
    steps[state_migrations.count] = extra;
    return schema_migrate(db, &(struct migrations){steps, state_migrations.count + 1}, &err);
}

START_TEST(a_migration_is_taken_once_and_whole_or_not_at_all)
{
    record_and_end(1, "kept", CLAIM_PUBLISHED);
    assert_fails(migrate_further("DELETE FROM receipts; nonsense"), ERR_STATE_UNAVAILABLE,
                 "migrating");
    assert_ok(schema_migrate(db, &state_migrations, &err));

    assert_ok(migrate_further("ALTER TABLE receipts ADD COLUMN later TEXT"));
    assert_ok(migrate_further("ALTER TABLE receipts ADD COLUMN later TEXT"));
    ck_assert_int_eq(find("kept").version, 1);
    assert_fails(schema_migrate(db, &state_migrations, &err), ERR_STATE_UNAVAILABLE,
                 "newer deltad");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_claim_survives_a_restart_whole, 0, 2);
    tcase_add_test(tests, a_stray_put_is_kept_until_its_time_is_over);
    tcase_add_test(tests, a_damaged_claim_is_never_published);
    tcase_add_test(tests, receipts_follow_the_end_of_their_claim);
    tcase_add_loop_test(tests, old_receipts_go_but_not_those_of_a_pending_claim, 0, 3);
    tcase_add_test(tests, a_migration_is_taken_once_and_whole_or_not_at_all);
}
