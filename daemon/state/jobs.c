#include "daemon/state/jobs.h"

#include "daemon/state/db.h"

/* Commits share the database's thread, and get their turn after so many. */
#define DROPS_PER_WRITE_MAX 100

struct job_visitor {
    void (*visit)(void *context, const struct job_record *job);
    void *context;
};

struct drops {
    char *const *ids;
    size_t count;
};

static void read_job(void *context, sqlite3_stmt *row)
{
    const struct job_visitor *visitor = context;
    const struct job_record job = {
        .number = sqlite3_column_int64(row, 0),
        .id = db_column_text(row, 1),
        .type = db_column_text(row, 2),
        .table = db_column_text(row, 3),
        .location = db_column_text(row, 4),
        .principal = db_column_text(row, 5),
        .scheduled = sqlite3_column_int(row, 6),
        .request = db_column_text(row, 7),
        .token = db_column_text(row, 8),
        .state = (unsigned)sqlite3_column_int(row, 9),
        .attempts = (unsigned)sqlite3_column_int(row, 10),
        .created_ms = sqlite3_column_int64(row, 11),
        .started_ms = sqlite3_column_int64(row, 12),
        .finished_ms = sqlite3_column_int64(row, 13),
        .deleting_until_ms = sqlite3_column_int64(row, 14),
        .result = db_column_text(row, 15),
        .has_result_file = sqlite3_column_int(row, 16),
        .error_code = db_column_text(row, 17),
        .error_status = (unsigned)sqlite3_column_int(row, 18),
        .error_message = db_column_text(row, 19),
        .request_id = db_column_text(row, 20),
    };

    visitor->visit(visitor->context, &job);
}

int state_load_jobs(struct state *state, void (*visit)(void *context, const struct job_record *job),
                    void *context, struct error *err)
{
    const struct db_query query = {"SELECT * FROM jobs ORDER BY number", NULL, read_job,
                                   &(struct job_visitor){visit, context}};

    return db_call_query(state_db(state), DB_READ, &query, err);
}

int state_put_job(struct state *state, const struct job_record *job, struct error *err)
{
    const struct db_query query = {
        .sql = "INSERT OR REPLACE INTO jobs "
               "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        .values = DB_VALUES(
            DB_INT(job->number), DB_STRING(job->id), DB_STRING(job->type), DB_STRING(job->table),
            DB_STRING(job->location), DB_STRING(job->principal), DB_INT(job->scheduled),
            DB_STRING(job->request), DB_STRING(job->token), DB_INT(job->state),
            DB_INT(job->attempts), DB_INT(job->created_ms), DB_INT(job->started_ms),
            DB_INT(job->finished_ms), DB_INT(job->deleting_until_ms), DB_STRING(job->result),
            DB_INT(job->has_result_file), DB_STRING(job->error_code), DB_INT(job->error_status),
            DB_STRING(job->error_message), DB_STRING(job->request_id)),
    };

    return db_call_query(state_db(state), DB_WRITE, &query, err);
}

static int drop_jobs(struct db *db, void *context, struct error *err)
{
    const struct drops *drops = context;

    for (size_t i = 0; i < drops->count; i++)
        if (db_execute(db, "DELETE FROM jobs WHERE id = ?", DB_VALUES(DB_STRING(drops->ids[i])),
                       err) < 0)
            return -1;
    return 0;
}

int state_drop_jobs(struct state *state, const struct text_list *ids, struct error *err)
{
    for (size_t at = 0; at < ids->count; at += DROPS_PER_WRITE_MAX) {
        struct drops drops = {&ids->items[at], MIN(ids->count - at, DROPS_PER_WRITE_MAX)};
        if (db_call(state_db(state), DB_WRITE, drop_jobs, &drops, err) < 0)
            return -1;
    }
    return 0;
}
