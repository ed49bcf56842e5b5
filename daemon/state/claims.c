#include "daemon/state/claims.h"

#include <string.h>

#include "lib/clock.h"

struct journal_write {
    struct db_op op;
    const struct db_journal *journal;
    const struct claim *claim;
    const struct receipt *receipts;
    size_t receipt_count;
};

static struct db *db_of(struct journal *journal)
{
    return CONTAINER_OF(journal, struct db_journal, journal)->db;
}

static int mark_receipts_of_claim(struct db *db, const char *table, enum receipt_standing standing,
                                  struct error *err)
{
    return db_execute(db,
                      "UPDATE receipts SET standing = ?2 WHERE location = ?1"
                      " AND version = (SELECT version FROM claims WHERE location = ?1)",
                      DB_VALUES(DB_STRING(table), DB_INT(standing)), err);
}

static int insert_claim(struct db *db, const struct claim *claim, struct error *err)
{
    const struct db_value previous = DB_DIGEST(claim->previous.mark);
    CLEANUP(buf_done) struct buf headers = {0};

    text_list_pack(&claim->headers, &headers);
    return db_execute(db, "INSERT OR REPLACE INTO claims VALUES (?, ?, ?, ?, ?, ?, ?)",
                      DB_VALUES(DB_STRING(claim->table), DB_INT(claim->version),
                                claim->previous.has_commit ? previous : (struct db_value){0},
                                DB_STRING(claim->previous.info.etag),
                                DB_BYTES(headers.data, headers.length), DB_DIGEST(claim->digest),
                                DB_BYTES(claim->bytes.data, claim->bytes.length)),
                      err);
}

/* Looks at a few more of the oldest than were just added, so the cost stays with the writes. Those
 * of a claim that has not ended stay, however long the store is down. */
static int prune_receipts(struct db *db, const struct journal_write *write, int64_t now_ms,
                          struct error *err)
{
    return db_execute(db,
                      "DELETE FROM receipts"
                      " WHERE id IN (SELECT id FROM receipts r WHERE NOT EXISTS"
                      "   (SELECT 1 FROM claims c"
                      "    WHERE c.location = r.location AND c.version = r.version)"
                      "   ORDER BY id LIMIT ?)"
                      " AND (created_ms < ?"
                      "   OR (created_ms < ? AND id <= (SELECT max(id) FROM receipts) - ?))",
                      DB_VALUES(DB_INT((int64_t)write->receipt_count + 8),
                                DB_INT(now_ms - write->journal->receipt_age_ms_max),
                                DB_INT(now_ms - write->journal->receipt_age_ms_min),
                                DB_INT(write->journal->receipts_max)),
                      err);
}

static int record_claim(struct db *db, void *context, struct error *err)
{
    const struct journal_write *write = context;
    const struct claim *claim = write->claim;
    int64_t now_ms = clock_wall_ms();

    if (mark_receipts_of_claim(db, claim->table, RECEIPT_UNSETTLED, err) < 0 ||
        insert_claim(db, claim, err) < 0)
        return -1;
    for (size_t i = 0; i < write->receipt_count; i++) {
        const struct receipt *receipt = &write->receipts[i];
        if (db_execute(db,
                       "INSERT OR REPLACE INTO receipts (token, content_digest, location, version,"
                       " commit_digest, created_ms) VALUES (?, ?, ?, ?, ?, ?)",
                       DB_VALUES(DB_DIGEST(receipt->token), DB_DIGEST(receipt->content),
                                 DB_STRING(claim->table), DB_INT(claim->version),
                                 DB_DIGEST(claim->digest), DB_INT(now_ms)),
                       err) < 0)
            return -1;
    }
    return prune_receipts(db, write, now_ms, err);
}

static struct journal_write *begin_claim(struct journal *journal, const struct claim *claim,
                                         const struct receipt *receipts, size_t receipt_count)
{
    struct journal_write *write = xmalloc(sizeof(*write));

    *write = (struct journal_write){
        .op = {.mode = DB_WRITE, .run = record_claim, .context = write},
        .journal = CONTAINER_OF(journal, struct db_journal, journal),
        .claim = claim,
        .receipts = receipts,
        .receipt_count = receipt_count,
    };
    db_submit(db_of(journal), &write->op);
    return write;
}

static int await_claim(struct journal *journal, struct journal_write *write, struct error *err)
{
    int result = db_await(db_of(journal), &write->op, err);

    free(write);
    return result;
}

struct ending {
    struct db_op op;
    enum claim_end end;
    int64_t version;
    struct digest digest;
    struct digest mark;
    struct digest previous_mark;
    char table[];
};

static int put_seen(struct db *db, const char *table, const struct seen_version *seen,
                    struct error *err)
{
    return db_execute(db, "INSERT OR REPLACE INTO seen_versions VALUES (?, ?, ?)",
                      DB_VALUES(DB_STRING(table), DB_INT(seen->version), DB_DIGEST(seen->mark)),
                      err);
}

static int advance_seen(struct db *db, const struct ending *ending, struct error *err)
{
    if (ending->version == 0)
        return put_seen(db, ending->table, &(struct seen_version){0, ending->mark}, err);
    return db_execute(db,
                      "UPDATE seen_versions SET version = ?2, mark = ?3"
                      " WHERE location = ?1 AND version = ?2 - 1 AND mark = ?4",
                      DB_VALUES(DB_STRING(ending->table), DB_INT(ending->version),
                                DB_DIGEST(ending->mark), DB_DIGEST(ending->previous_mark)),
                      err);
}

static int record_end(struct db *db, void *context, struct error *err)
{
    const struct ending *ending = context;
    const struct db_value *claim =
        DB_VALUES(DB_STRING(ending->table), DB_INT(ending->version), DB_DIGEST(ending->digest));

    if (ending->end == CLAIM_PUBLISHED && advance_seen(db, ending, err) < 0)
        return -1;
    if (ending->end == CLAIM_ABANDONED &&
        mark_receipts_of_claim(db, ending->table, RECEIPT_ABANDONED, err) < 0)
        return -1;
    if ((ending->end == CLAIM_LOST || ending->end == CLAIM_RELEASED) &&
        db_execute(db,
                   "DELETE FROM receipts WHERE location = ? AND version = ? AND commit_digest = ?",
                   claim, err) < 0)
        return -1;
    return db_execute(db, "DELETE FROM claims WHERE location = ? AND version = ? AND digest = ?",
                      claim, err);
}

static void end_claim(struct journal *journal, const struct claim *claim, enum claim_end end)
{
    size_t table_size = strlen(claim->table) + 1;
    struct ending *ending = xmalloc(sizeof(*ending) + table_size);
    bool lazy = end == CLAIM_PUBLISHED;
    struct error ignored;

    *ending = (struct ending){
        .op = {.mode = lazy ? DB_LAZY : DB_WRITE, .run = record_end, .context = ending},
        .end = end,
        .version = claim->version,
        .digest = claim->digest,
        .mark = claim->mark,
        .previous_mark = claim->previous.mark,
    };
    memcpy(ending->table, claim->table, table_size);
    db_submit(db_of(journal), &ending->op);
    if (!lazy) {
        db_await(db_of(journal), &ending->op, &ignored);
        free(ending);
    }
}

struct receipt_search {
    struct receipt *receipts;
    size_t count;
};

static void read_receipt(void *context, sqlite3_stmt *row)
{
    struct receipt *receipt = context;

    receipt->content = db_column_digest(row, 0);
    receipt->version = sqlite3_column_int64(row, 1);
    receipt->commit = db_column_digest(row, 2);
    receipt->standing = sqlite3_column_int(row, 3);
}

static int search_receipts(struct db *db, void *context, struct error *err)
{
    const struct receipt_search *search = context;

    for (size_t i = 0; i < search->count; i++) {
        struct receipt *receipt = &search->receipts[i];
        const struct db_query query = {
            "SELECT content_digest, version, commit_digest, standing FROM receipts WHERE token = ?",
            DB_VALUES(DB_DIGEST(receipt->token)), read_receipt, receipt};

        receipt->version = NO_VERSION;
        if (db_query(db, &query, err) < 0)
            return -1;
    }
    return 0;
}

static int find_receipts(struct journal *journal, struct receipt *receipts, size_t count,
                         struct error *err)
{
    return db_call(db_of(journal), DB_READ, search_receipts,
                   &(struct receipt_search){receipts, count}, err);
}

static int has_receipt(struct journal *journal, const char *table, int64_t version,
                       const struct digest *commit, bool *ret_found, struct error *err)
{
    const struct db_query query = {
        "SELECT 1 FROM receipts WHERE location = ? AND version = ? AND commit_digest = ? LIMIT 1",
        DB_VALUES(DB_STRING(table), DB_INT(version), DB_DIGEST(*commit)), db_row_exists, ret_found};

    *ret_found = false;
    return db_call_query(db_of(journal), DB_READ, &query, err);
}

static int keep_stray(struct journal *journal, const char *table, const struct stray_put *stray,
                      struct error *err)
{
    const struct db_query prune = {.sql = "DELETE FROM stray_puts WHERE until_ms < ?",
                                   .values = DB_VALUES(DB_INT(clock_wall_ms()))};
    const struct db_query insert = {
        .sql = "INSERT OR REPLACE INTO stray_puts VALUES (?, ?, ?)",
        .values = DB_VALUES(DB_STRING(table), DB_INT(stray->version), DB_INT(stray->until_ms))};

    if (db_call_query(db_of(journal), DB_WRITE, &prune, err) < 0)
        return -1;
    return db_call_query(db_of(journal), DB_WRITE, &insert, err);
}

static void read_stray(void *stray, sqlite3_stmt *row)
{
    *(struct stray_put *)stray =
        (struct stray_put){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
}

static int find_stray(struct journal *journal, const char *table, struct stray_put *stray,
                      struct error *err)
{
    const struct db_query query = {"SELECT version, until_ms FROM stray_puts WHERE location = ?",
                                   DB_VALUES(DB_STRING(table)), read_stray, stray};

    return db_call_query(db_of(journal), DB_READ, &query, err);
}

static void read_column(sqlite3_stmt *row, int column, struct buf *out)
{
    const void *bytes = sqlite3_column_blob(row, column);

    buf_append(out, bytes, (size_t)sqlite3_column_bytes(row, column));
}

struct condemnation {
    const char *table;
    int64_t now_ms;
    const struct buf *marks;
};

static int record_condemnation(struct db *db, void *context, struct error *err)
{
    const struct condemnation *condemnation = context;
    const struct buf *marks = condemnation->marks;

    if (db_execute(db,
                   "DELETE FROM condemnations WHERE created_ms < ?"
                   " AND id IN (SELECT id FROM condemnations ORDER BY id LIMIT 16)",
                   DB_VALUES(DB_INT(condemnation->now_ms - CONDEMNED_MS)), err) < 0)
        return -1;
    return db_execute(db,
                      "INSERT INTO condemnations (location, created_ms, marks) VALUES (?, ?, ?)",
                      DB_VALUES(DB_STRING(condemnation->table), DB_INT(condemnation->now_ms),
                                DB_BYTES(marks->data, marks->length)),
                      err);
}

static int condemn(struct journal *journal, const char *table, int64_t now_ms,
                   const struct buf *marks, struct error *err)
{
    const struct condemnation condemnation = {table, now_ms, marks};

    return db_call(db_of(journal), DB_WRITE, record_condemnation, (void *)&condemnation, err);
}

static void read_marks(void *marks, sqlite3_stmt *row)
{
    read_column(row, 0, marks);
}

static int find_condemned(struct journal *journal, const char *table, int64_t since_ms,
                          struct buf *marks, struct error *err)
{
    const struct db_query query = {
        "SELECT marks FROM condemnations WHERE location = ? AND created_ms >= ?",
        DB_VALUES(DB_STRING(table), DB_INT(since_ms)), read_marks, marks};

    return db_call_query(db_of(journal), DB_READ, &query, err);
}

static void read_claim(void *claims, sqlite3_stmt *row)
{
    struct claim *claim = xcalloc(1, sizeof(*claim));
    CLEANUP(buf_done) struct buf headers = {0};

    claim->table = xstrdup(db_column_text(row, 0));
    claim->version = sqlite3_column_int64(row, 1);
    claim->previous.version = claim->version - 1;
    claim->previous.has_commit = sqlite3_column_type(row, 2) != SQLITE_NULL;
    claim->previous.mark = db_column_digest(row, 2);
    snprintf(claim->previous.info.etag, STORE_ETAG_BYTES_MAX, "%s", db_column_text(row, 3));
    read_column(row, 4, &headers);
    text_list_unpack(&headers, &claim->headers);
    claim->digest = db_column_digest(row, 5);
    read_column(row, 6, &claim->bytes);
    claim_list_add(claims, claim);
}

static int load_claims(struct journal *journal, struct claim_list *claims, struct error *err)
{
    const struct db_query query = {"SELECT location, version, previous_mark, previous_etag,"
                                   " headers, digest, bytes FROM claims",
                                   NULL, read_claim, claims};

    if (db_call_query(db_of(journal), DB_READ, &query, err) < 0)
        return -1;
    for (size_t i = 0; i < claims->count; i++) {
        const struct claim *claim = claims->items[i];
        struct digest actual = digest_of(claim->bytes.data, claim->bytes.length);
        if (!digest_equal(&actual, &claim->digest))
            return error_set(err, ERR_STATE_UNAVAILABLE,
                             "the database is damaged: the claim on %s does not match its digest",
                             claim->table);
    }
    return 0;
}

static void read_seen(void *seen, sqlite3_stmt *row)
{
    *(struct seen_version *)seen =
        (struct seen_version){sqlite3_column_int64(row, 0), db_column_digest(row, 1)};
}

static int find_seen(struct journal *journal, const char *table, struct seen_version *ret_seen,
                     struct error *err)
{
    const struct db_query query = {"SELECT version, mark FROM seen_versions WHERE location = ?",
                                   DB_VALUES(DB_STRING(table)), read_seen, ret_seen};

    *ret_seen = (struct seen_version){.version = NO_VERSION};
    return db_call_query(db_of(journal), DB_READ, &query, err);
}

struct lesson {
    struct journal_write write; /* without a claim */
    const char *table;
    const struct seen_version *seen;
};

static int record_lesson(struct db *db, void *context, struct error *err)
{
    const struct lesson *lesson = context;
    int64_t now_ms = clock_wall_ms();

    for (size_t i = 0; i < lesson->write.receipt_count; i++) {
        const struct receipt *receipt = &lesson->write.receipts[i];
        if (db_execute(db,
                       "INSERT OR REPLACE INTO receipts (token, content_digest, location, version,"
                       " commit_digest, created_ms) SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE NOT EXISTS"
                       " (SELECT 1 FROM receipts WHERE token = ?1 AND commit_digest = ?5)",
                       DB_VALUES(DB_DIGEST(receipt->token), DB_DIGEST(receipt->content),
                                 DB_STRING(lesson->table), DB_INT(receipt->version),
                                 DB_DIGEST(receipt->commit), DB_INT(now_ms)),
                       err) < 0)
            return -1;
    }
    if (put_seen(db, lesson->table, lesson->seen, err) < 0)
        return -1;
    return prune_receipts(db, &lesson->write, now_ms, err);
}

static int learn(struct journal *journal, const char *table, const struct seen_version *seen,
                 const struct receipt *receipts, size_t count, struct error *err)
{
    struct lesson lesson = {
        .write = {.journal = CONTAINER_OF(journal, struct db_journal, journal),
                  .receipts = receipts,
                  .receipt_count = count},
        .table = table,
        .seen = seen,
    };

    return db_call(db_of(journal), DB_WRITE, record_lesson, &lesson, err);
}

void db_journal_init(struct db_journal *journal, struct db *db)
{
    *journal = (struct db_journal){
        .journal = {begin_claim, await_claim, end_claim, find_receipts, has_receipt, keep_stray,
                    find_stray, condemn, find_condemned, load_claims, find_seen, learn},
        .db = db,
        .receipt_age_ms_max = RECEIPT_AGE_MS_MAX,
        .receipt_age_ms_min = RECEIPT_AGE_MS_MIN,
        .receipts_max = RECEIPTS_MAX,
    };
}
