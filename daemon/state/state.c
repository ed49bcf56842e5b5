#include "daemon/state/state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/state/claims.h"
#include "daemon/state/schema.h"

struct state {
    int directory; /* holds the lock */
    struct db *db;
    struct db_journal journal;
    char *daemon_id;
    char *daemon_secret;
};

static void sync_folder(const char *path)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

/* Fails with errno set. */
static int make_folders(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (!slash || access(path, F_OK) == 0)
        return 0;
    CLEANUP(freep) char *parent = xmemdup(path, MAX((size_t)(slash - path), 1));
    if (make_folders(parent) < 0 || (mkdir(path, 0777) < 0 && errno != EEXIST))
        return -1;
    sync_folder(parent);
    return 0;
}

static int lock_directory(struct state *state, const char *path, struct error *err)
{
    if (make_folders(path) == 0)
        state->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (state->directory >= 0 && flock(state->directory, LOCK_EX | LOCK_NB) == 0)
        return 0;
    return error_set(err, ERR_STATE_UNAVAILABLE, "%s",
                     errno == EWOULDBLOCK ? "another deltad is using it" : strerror(errno));
}

/* Claims hold commits, with their statistics. SQLite gives its other files this one's mode. */
static int create_private(const char *path, struct error *err)
{
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (file < 0)
        return error_set(err, ERR_STATE_UNAVAILABLE, "%s: %s", path, strerror(errno));
    close(file);
    return 0;
}

static void read_daemon_id(void *context, sqlite3_stmt *row)
{
    struct state *state = context;

    state->daemon_id = xstrdup(db_column_text(row, 0));
    state->daemon_secret = xstrdup(db_column_text(row, 1));
}

int state_open(const char *data_dir, struct state **ret_state, struct error *err)
{
    CLEANUP(state_closep) struct state *state = xcalloc(1, sizeof(*state));
    CLEANUP(freep) char *path = xasprintf("%s/deltad.db", data_dir);
    const struct db_query id = {"SELECT id, secret FROM daemon, daemon_secret LIMIT 1", NULL,
                                read_daemon_id, state};

    state->directory = -1;
    if (lock_directory(state, data_dir, err) < 0 || create_private(path, err) < 0 ||
        db_open(path, &state->db, err) < 0 ||
        schema_migrate(state->db, &state_migrations, err) < 0 ||
        db_call_query(state->db, DB_READ, &id, err) < 0)
        return error_wrap(err, "data directory %s", data_dir);
    if (!state->daemon_id)
        return error_set(err, ERR_STATE_UNAVAILABLE, "%s is damaged: it has no daemon id", path);
    fsync(state->directory);
    db_journal_init(&state->journal, state->db);
    *ret_state = TAKE(state);
    return 0;
}

void state_close(struct state *state)
{
    if (!state)
        return;
    db_close(state->db);
    if (state->directory >= 0)
        close(state->directory);
    free(state->daemon_id);
    free(state->daemon_secret);
    free(state);
}

const char *state_daemon_id(const struct state *state)
{
    return state->daemon_id;
}

const char *state_daemon_secret(const struct state *state)
{
    return state->daemon_secret;
}

struct db *state_db(struct state *state)
{
    return state->db;
}

struct journal *state_journal(struct state *state)
{
    return &state->journal.journal;
}

int state_receipts_since(struct state *state, int64_t *ret_epoch_ms, struct error *err)
{
    /* Receipts go from the oldest, so while the first is there none has gone. */
    const struct db_query query = {
        "SELECT iif(id = 1, 0, created_ms) FROM receipts ORDER BY id LIMIT 1", NULL, db_row_integer,
        ret_epoch_ms};

    *ret_epoch_ms = 0;
    return db_call_query(state->db, DB_READ, &query, err);
}

struct table_visitor {
    void (*visit)(void *context, const struct table_record *table);
    void *context;
};

static void read_table(void *context, sqlite3_stmt *row)
{
    const struct table_visitor *visitor = context;
    const struct table_record table = {
        .name = db_column_text(row, 0),
        .location = db_column_text(row, 1),
        .version = sqlite3_column_int64(row, 2),
        .mode = sqlite3_column_int(row, 3),
        .adopted_version = sqlite3_column_int64(row, 4),
        .created_here = sqlite3_column_int(row, 5),
        .id = db_column_text(row, 6),
        .managed = sqlite3_column_int(row, 7),
        .created_ms = sqlite3_column_int64(row, 8),
        .revision = sqlite3_column_int64(row, 9),
    };

    visitor->visit(visitor->context, &table);
}

int state_load_tables(struct state *state,
                      void (*visit)(void *context, const struct table_record *table), void *context,
                      struct error *err)
{
    const struct db_query query = {"SELECT name, location, version, mode, adopted_version, "
                                   "created_here, id, managed, created_ms, revision "
                                   "FROM tables ORDER BY name",
                                   NULL, read_table, &(struct table_visitor){visit, context}};

    return db_call_query(state->db, DB_READ, &query, err);
}

struct version_note {
    struct db_op op;
    int64_t version;
    char location[];
};

static int record_version(struct db *db, void *context, struct error *err)
{
    const struct version_note *note = context;

    return db_execute(db, "UPDATE tables SET version = ? WHERE location = ?",
                      DB_VALUES(DB_INT(note->version), DB_STRING(note->location)), err);
}

void state_note_version(struct state *state, const char *location, int64_t version)
{
    size_t location_size = strlen(location) + 1;
    struct version_note *note = xmalloc(sizeof(*note) + location_size);

    note->op = (struct db_op){.mode = DB_LAZY, .run = record_version, .context = note};
    note->version = version;
    memcpy(note->location, location, location_size);
    db_submit(state->db, &note->op);
}
