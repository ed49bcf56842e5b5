#include "daemon/state/db.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "lib/map.h"

#define LAZY_DELAY_NS (100 * NS_PER_MS)

STAILQ_HEAD(op_queue, db_op);

struct db {
    sqlite3 *connection;
    struct map statements;
    bool failing; /* so that a full disk is logged once */
    pthread_t thread;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t submitted;
    pthread_cond_t finished;
    struct op_queue reads;
    struct op_queue writes;
    bool writes_due;
    struct timespec lazy_deadline;
    bool closing;
};

static int fail(struct db *db, struct error *err)
{
    int code = sqlite3_errcode(db->connection);
    int cause = code == SQLITE_IOERR ? sqlite3_system_errno(db->connection) : 0;

    return error_set(err, ERR_STATE_UNAVAILABLE, "the database in the data directory: %s%s%s",
                     sqlite3_errmsg(db->connection), cause ? ": " : "",
                     cause ? strerror(cause) : "");
}

sqlite3 *db_connection(struct db *db)
{
    return db->connection;
}

static int bind_value(sqlite3_stmt *statement, int index, const struct db_value *value)
{
    switch (value->type) {
    case DB_INTEGER:
        return sqlite3_bind_int64(statement, index, value->number);
    case DB_TEXT:
        return sqlite3_bind_text(statement, index, value->data, -1, SQLITE_STATIC);
    case DB_BLOB:
        return sqlite3_bind_blob64(statement, index, value->data ? value->data : "",
                                   (sqlite3_uint64)value->number, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

int db_query(struct db *db, const struct db_query *query, struct error *err)
{
    sqlite3_stmt *statement = map_get(&db->statements, query->sql);
    int code = SQLITE_OK;

    if (!statement) {
        if (sqlite3_prepare_v3(db->connection, query->sql, -1, SQLITE_PREPARE_PERSISTENT,
                               &statement, NULL) != SQLITE_OK)
            return fail(db, err);
        map_put(&db->statements, query->sql, statement);
    }
    int parameters = query->values ? sqlite3_bind_parameter_count(statement) : 0;
    for (int i = 0; i < parameters && code == SQLITE_OK; i++)
        code = bind_value(statement, i + 1, &query->values[i]);
    while (code == SQLITE_OK || code == SQLITE_ROW) {
        code = sqlite3_step(statement);
        if (code == SQLITE_ROW && query->row)
            query->row(query->context, statement);
    }

    int result = code == SQLITE_DONE ? 0 : fail(db, err);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return result;
}

int db_execute(struct db *db, const char *sql, const struct db_value *values, struct error *err)
{
    return db_query(db, &(struct db_query){.sql = sql, .values = values}, err);
}

int db_script(struct db *db, const char *sql, struct error *err)
{
    return sqlite3_exec(db->connection, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : fail(db, err);
}

void db_row_integer(void *number, sqlite3_stmt *row)
{
    *(int64_t *)number = sqlite3_column_int64(row, 0);
}

void db_row_exists(void *exists, UNUSED sqlite3_stmt *row)
{
    *(bool *)exists = true;
}

const char *db_column_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);

    return text ? text : "";
}

struct digest db_column_digest(sqlite3_stmt *row, int column)
{
    const void *bytes = sqlite3_column_blob(row, column);
    struct digest digest = {0};

    if (sqlite3_column_bytes(row, column) == DIGEST_BYTES)
        memcpy(digest.bytes, bytes, DIGEST_BYTES);
    return digest;
}

/* Fails only if the whole transaction is spoilt; the op's own failure is its result. */
static int run_under_savepoint(struct db *db, struct db_op *op, struct error *err)
{
    if (db_execute(db, "SAVEPOINT op", NULL, err) < 0)
        return -1;
    op->result = op->run(db, op->context, &op->err);
    if (op->result < 0) {
        /* A full disk or an I/O error can roll back the ops before this one too. */
        if (sqlite3_get_autocommit(db->connection)) {
            *err = op->err;
            return -1;
        }
        if (db_execute(db, "ROLLBACK TO op", NULL, err) < 0)
            return -1;
    }
    return db_execute(db, "RELEASE op", NULL, err);
}

static int run_transaction(struct db *db, struct op_queue *writes, struct error *err)
{
    struct db_op *op = NULL;

    if (db_execute(db, "BEGIN IMMEDIATE", NULL, err) < 0)
        return -1;
    STAILQ_FOREACH (op, writes, link)
        if (run_under_savepoint(db, op, err) < 0)
            return -1;
    return db_execute(db, "COMMIT", NULL, err);
}

static void run_writes(struct db *db, struct op_queue *writes)
{
    struct db_op *op = NULL;
    struct error err;
    bool failed = run_transaction(db, writes, &err) < 0;

    if (failed && !db->failing)
        log_error("%s", err.message);
    db->failing = failed;
    if (!failed)
        return;
    STAILQ_FOREACH (op, writes, link) {
        op->result = -1;
        op->err = err;
    }
    if (!sqlite3_get_autocommit(db->connection))
        db_execute(db, "ROLLBACK", NULL, &err);
}

/* With the lock held, which it lets go of while it works. */
static void run_queue(struct db *db, struct op_queue *queue)
{
    struct op_queue ops = STAILQ_HEAD_INITIALIZER(ops);
    struct db_op *op = NULL;

    STAILQ_CONCAT(&ops, queue);
    pthread_mutex_unlock(&db->lock);
    if (queue == &db->writes) {
        run_writes(db, &ops);
    } else {
        STAILQ_FOREACH (op, &ops, link)
            op->result = op->run(db, op->context, &op->err);
    }
    pthread_mutex_lock(&db->lock);

    for (struct db_op *next = STAILQ_FIRST(&ops); next;) {
        op = next;
        next = STAILQ_NEXT(op, link);
        op->finished = true;
        if (op->mode == DB_LAZY)
            free(op);
    }
    pthread_cond_broadcast(&db->finished);
}

static void *serve(void *context)
{
    struct db *db = context;

    pthread_mutex_lock(&db->lock);
    while (!db->closing || !STAILQ_EMPTY(&db->writes)) {
        if (!STAILQ_EMPTY(&db->reads))
            run_queue(db, &db->reads);

        if (!STAILQ_EMPTY(&db->writes) && (db->writes_due || db->closing)) {
            db->writes_due = false;
            run_queue(db, &db->writes);
        } else if (!STAILQ_EMPTY(&db->reads) || db->closing) {
            continue;
        } else if (STAILQ_EMPTY(&db->writes)) {
            pthread_cond_wait(&db->submitted, &db->lock);
        } else if (pthread_cond_clockwait(&db->submitted, &db->lock, CLOCK_MONOTONIC,
                                          &db->lazy_deadline) != 0) {
            db->writes_due = true;
        }
    }
    pthread_mutex_unlock(&db->lock);
    return NULL;
}

void db_submit(struct db *db, struct db_op *op)
{
    pthread_mutex_lock(&db->lock);
    if (op->mode == DB_LAZY && STAILQ_EMPTY(&db->writes)) {
        struct timespec *deadline = &db->lazy_deadline;
        clock_gettime(CLOCK_MONOTONIC, deadline);
        deadline->tv_sec += (deadline->tv_nsec + LAZY_DELAY_NS) / NS_PER_SECOND;
        deadline->tv_nsec = (deadline->tv_nsec + LAZY_DELAY_NS) % NS_PER_SECOND;
    }
    db->writes_due |= op->mode == DB_WRITE;
    STAILQ_INSERT_TAIL(op->mode == DB_READ ? &db->reads : &db->writes, op, link);
    pthread_mutex_unlock(&db->lock);
    pthread_cond_signal(&db->submitted);
}

int db_await(struct db *db, struct db_op *op, struct error *err)
{
    pthread_mutex_lock(&db->lock);
    while (!op->finished)
        pthread_cond_wait(&db->finished, &db->lock);
    pthread_mutex_unlock(&db->lock);
    if (op->result < 0)
        *err = op->err;
    return op->result;
}

int db_call(struct db *db, enum db_mode mode, int (*run)(struct db *, void *, struct error *),
            void *context, struct error *err)
{
    struct db_op op = {.mode = mode, .run = run, .context = context};

    db_submit(db, &op);
    return db_await(db, &op, err);
}

static int run_query(struct db *db, void *query, struct error *err)
{
    return db_query(db, query, err);
}

int db_call_query(struct db *db, enum db_mode mode, const struct db_query *query, struct error *err)
{
    return db_call(db, mode, run_query, (void *)query, err);
}

static int connect_and_start(struct db *db, const char *path, struct error *err)
{
    /* NORMAL would lose the last transactions at a power failure, and with them a claim whose PUT
     * was sent. The size limit gives back the room that one huge commit took in the WAL.
     * The cache is small because it never shrinks, and the kernel keeps the same pages. */
    static const char settings[] = "PRAGMA busy_timeout = 2000;"
                                   "PRAGMA journal_mode = WAL;"
                                   "PRAGMA synchronous = FULL;"
                                   "PRAGMA journal_size_limit = 67108864;"
                                   "PRAGMA temp_store = MEMORY;"
                                   "PRAGMA secure_delete = OFF;"
                                   "PRAGMA cache_size = -1024;";
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;

    if (sqlite3_open_v2(path, &db->connection, flags, NULL) != SQLITE_OK)
        return fail(db, err);
    if (db_script(db, settings, err) < 0)
        return -1;
    int cause = pthread_create(&db->thread, NULL, serve, db);
    if (cause != 0)
        return error_set(err, ERR_STATE_UNAVAILABLE, "starting a thread: %s", strerror(cause));
    return 0;
}

int db_open(const char *path, struct db **ret_db, struct error *err)
{
    struct db *db = xcalloc(1, sizeof(*db));

    pthread_mutex_init(&db->lock, NULL);
    pthread_cond_init(&db->submitted, NULL);
    pthread_cond_init(&db->finished, NULL);
    STAILQ_INIT(&db->reads);
    STAILQ_INIT(&db->writes);
    if (connect_and_start(db, path, err) < 0) {
        sqlite3_close(db->connection);
        free(db);
        return -1;
    }
    *ret_db = db;
    return 0;
}

void db_close(struct db *db)
{
    size_t cursor = 0;

    if (!db)
        return;
    pthread_mutex_lock(&db->lock);
    db->closing = true;
    pthread_cond_signal(&db->submitted);
    pthread_mutex_unlock(&db->lock);
    pthread_join(db->thread, NULL);

    for (sqlite3_stmt *statement; (statement = map_next(&db->statements, &cursor));)
        sqlite3_finalize(statement);
    map_done(&db->statements);
    sqlite3_close(db->connection);
    free(db);
}
