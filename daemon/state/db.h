/* The one SQLite connection and the thread that owns it. Writes that arrive together share a
 * transaction and so one fsync, each under its own savepoint. One connection also rules out the
 * WAL-reset race of SQLite 3.7.0 to 3.51.2, which needs two. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "daemon/errors.h"
#include "lib/digest.h"

struct db;

enum db_mode {
    DB_READ,  /* sees what is durable */
    DB_WRITE, /* durable once it has finished */
    DB_LAZY,  /* a write that nobody awaits: it rides with the next, and is freed with free() */
};

struct db_op {
    enum db_mode mode;
    int (*run)(struct db *db, void *context, struct error *err); /* on the database's thread */
    void *context;

    STAILQ_ENTRY(db_op) link;
    bool finished;
    int result;
    struct error err;
};

int db_open(const char *path, struct db **ret_db, struct error *err);
void db_close(struct db *db);

void db_submit(struct db *db, struct db_op *op);
int db_await(struct db *db, struct db_op *op, struct error *err);
/* Both at once. */
int db_call(struct db *db, enum db_mode mode, int (*run)(struct db *, void *, struct error *),
            void *context, struct error *err);

/* The rest is for an op's `run`. */

sqlite3 *db_connection(struct db *db);

struct db_value {
    enum {
        DB_NULL,
        DB_INTEGER,
        DB_TEXT,
        DB_BLOB
    } type;
    int64_t number; /* the integer, or a blob's length */
    const void *data;
};

#define DB_INT(value)                         \
    {                                         \
        .type = DB_INTEGER, .number = (value) \
    }
#define DB_STRING(value)                 \
    {                                    \
        .type = DB_TEXT, .data = (value) \
    }
#define DB_BYTES(bytes, length)                                       \
    {                                                                 \
        .type = DB_BLOB, .data = (bytes), .number = (int64_t)(length) \
    }
#define DB_DIGEST(digest) DB_BYTES((digest).bytes, DIGEST_BYTES)
#define DB_VALUES(...) ((const struct db_value[]){__VA_ARGS__})

struct db_query {
    const char *sql;               /* one statement; it is prepared once and kept */
    const struct db_value *values; /* one for each parameter */
    void (*row)(void *context, sqlite3_stmt *row);
    void *context;
};

int db_query(struct db *db, const struct db_query *query, struct error *err);
/* For a statement that gives no rows. */
int db_execute(struct db *db, const char *sql, const struct db_value *values, struct error *err);
/* Any number of statements, without parameters. */
int db_script(struct db *db, const char *sql, struct error *err);

/* From any other thread: an op that is one query. */
int db_call_query(struct db *db, enum db_mode mode, const struct db_query *query,
                  struct error *err);

/* Two `row` functions. They set an int64_t to the first column, and a bool to true. */
void db_row_integer(void *number, sqlite3_stmt *row);
void db_row_exists(void *exists, sqlite3_stmt *row);

/* "" for NULL. */
const char *db_column_text(sqlite3_stmt *row, int column);
/* All zero unless the column has a digest's length. */
struct digest db_column_digest(sqlite3_stmt *row, int column);
